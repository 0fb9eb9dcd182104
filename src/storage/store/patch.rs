//! The exact difference between two rows of packed values.
//!
//! A patch has one value for each of the row's: [`KEEP`], a new value, or a [`MERGE`] table that patches the
//! old table key by key, where nil deletes. Trailing `KEEP`s are left out.

use crate::model::packed::{END, KEEP, MERGE, NIL, Packed, TABLE};

/// Appends the patch from `old` to `new`, which have the same number of values.
pub(super) fn create(mut old: &[u8], mut new: &[u8], out: &mut Vec<u8>) {
    while old != new {
        match (Packed::take(&mut old), Packed::take(&mut new)) {
            (old, new) if old == new => out.push(KEEP),
            (old, new) => create_value(old, new, out),
        }
    }
}

fn create_value(old: Packed<'_>, new: Packed<'_>, out: &mut Vec<u8>) {
    if old.tag() != TABLE || new.tag() != TABLE {
        return out.extend_from_slice(new.0);
    }
    out.push(MERGE);
    for (key, old, new) in old.entries().join(new.entries()).filter(|(_, old, new)| old != new) {
        out.extend_from_slice(key.0);
        create_value(old, new, out);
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
        MERGE => {
            out.push(TABLE);
            let mut old_entries = old.entries().peekable();
            for (key, edit) in patch.entries() {
                while let Some((key, value)) = old_entries.next_if(|entry| entry.0.cmp_key(key).is_lt()) {
                    out.extend_from_slice(key.0);
                    out.extend_from_slice(value.0);
                }
                let old = old_entries.next_if(|entry| entry.0 == key).map_or(Packed::NIL, |entry| entry.1);
                if edit.tag() != NIL {
                    out.extend_from_slice(key.0);
                    apply_value(old, edit, out);
                }
            }
            old_entries.flat_map(|(key, value)| [key, value]).for_each(|kept| out.extend_from_slice(kept.0));
            out.push(END);
        }
        _ => out.extend_from_slice(patch.0),
    }
}
