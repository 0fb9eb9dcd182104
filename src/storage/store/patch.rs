//! The exact difference between two rows of packed values.
//!
//! A patch is itself a row, with one value for each of the old row's:
//!
//! - [`KEEP`] leaves the old value as it is. Trailing `KEEP`s are left out.
//! - A [`MERGE`] table edits the old table. It has only the keys that differ: nil deletes a key, and any other value
//!   is a patch for it.
//! - Anything else replaces the old value.
//!
//! From `"lamp", { hp = 5, on = true }` to `"lamp", { hp = 7 }`, the patch is `KEEP, MERGE { hp = 7, on = nil }`.

use crate::model::packed::{END, KEEP, MERGE, NIL, Packed, TABLE};

/// Appends the patch from `old` to `new`, which have the same number of values.
pub(super) fn create(mut old: &[u8], mut new: &[u8], out: &mut Vec<u8>) {
    // Stopping once the rest is equal is what leaves out the trailing `KEEP`s.
    while old != new {
        let old_value = Packed::take(&mut old);
        let new_value = Packed::take(&mut new);
        if old_value == new_value {
            out.push(KEEP);
        } else {
            create_value(old_value, new_value, out);
        }
    }
}

fn create_value(old: Packed<'_>, new: Packed<'_>, out: &mut Vec<u8>) {
    if old.tag() != TABLE || new.tag() != TABLE {
        out.extend_from_slice(new.0);
        return;
    }
    out.push(MERGE);
    // A key that one side lacks is nil there, so a deleted key comes out as nil.
    for (key, old_value, new_value) in old.entries().join(new.entries()) {
        if old_value != new_value {
            out.extend_from_slice(key.0);
            create_value(old_value, new_value, out);
        }
    }
    out.push(END);
}

/// Appends the patched row.
pub(super) fn apply(mut old: &[u8], mut patch: &[u8], out: &mut Vec<u8>) {
    while !patch.is_empty() {
        apply_value(Packed::take(&mut old), Packed::take(&mut patch), out);
    }
    out.extend_from_slice(old);
}

fn apply_value(old: Packed<'_>, patch: Packed<'_>, out: &mut Vec<u8>) {
    match patch.tag() {
        KEEP => out.extend_from_slice(old.0),
        MERGE => apply_merge(old, patch, out),
        _ => out.extend_from_slice(patch.0),
    }
}

/// Both tables are in key order, so one pass through each gives the new table in key order too.
fn apply_merge(old: Packed<'_>, edits: Packed<'_>, out: &mut Vec<u8>) {
    out.push(TABLE);
    let mut old_entries = old.entries().peekable();
    for (edited_key, edit) in edits.entries() {
        while let Some((key, value)) = old_entries.next_if(|(key, _)| key.cmp_key(edited_key).is_lt()) {
            out.extend_from_slice(key.0);
            out.extend_from_slice(value.0);
        }
        let old_value = old_entries.next_if(|(key, _)| *key == edited_key).map_or(Packed::NIL, |(_, value)| value);
        if edit.tag() != NIL {
            out.extend_from_slice(edited_key.0);
            apply_value(old_value, edit, out);
        }
    }
    for (key, value) in old_entries {
        out.extend_from_slice(key.0);
        out.extend_from_slice(value.0);
    }
    out.push(END);
}
