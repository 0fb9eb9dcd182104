//! The plan of an undo: a restore of the last operation's safety Version, narrowed to what that operation touched.

use foldhash::HashMap;

use super::adapt::{Adapted, adapt_differing};
use super::proposal::{Planned, Purpose, Reversal};
use super::read::{Coverage, Upgraded, read, upgrade};
use crate::advice::Warning;
use crate::changes::diff::{Aliases, Comparer, Diff, diff_selected};
use crate::changes::plan::{RestoreOptions, Source, plan_restore};
use crate::error::{Result, StoreError};
use crate::model::filter::Filter;
use crate::model::{Header, Place, RecordRef, Snapshot};
use crate::storage::store::{OperationKind, OperationState, Store, UndoRecord};
use crate::worlds::World;

pub(super) fn propose_undo(world: &mut dyn World, store: &mut Store, place: &Place, filter: Filter) -> Result<Planned> {
    let read_at = store.operation_mark()?;
    let undone = store.last_operation(place)?.ok_or(StoreError::NothingToUndo)?;
    let UndoRecord { trace, left, tracking_before } = store.undo_record(&undone)?;
    let safety = store.snapshot(&store.version(undone.safety)?)?;
    let Upgraded { snapshot: safety, warnings } = upgrade(world, &safety, &filter)?;
    let is_whole = !filter.is_partial() && filter.adapters().is_empty();
    let coverage = Coverage { adapters: safety.header.adapters.keys().cloned().collect(), recover: trace.kept_files };
    let now = read(world, &coverage)?;

    let mut touched = trace.touched;
    let unconfirmed = left.records.packed().filter(|record| trace.unconfirmed.contains(record.id));
    touched.extend(look_alikes(unconfirmed, &safety, &now.snapshot));
    let filter = filter.whole(safety.records.packed().chain(now.snapshot.records.packed())).within(touched);
    let mut aliases = Aliases::default();
    for (old, new) in &trace.renamed {
        if now.snapshot.records.contains(new) {
            aliases.bind(old, new);
        }
    }
    // Of an operation that did not finish, it is not known what it left.
    let changed_since = match undone.state {
        OperationState::Done => changes_since(world, left, &now.snapshot, &filter)?,
        _ => Diff::default(),
    };

    let Adapted { snapshot: safety, unfit } = adapt_differing(world, safety, &now.snapshot, &aliases)?;
    let kernel = if is_whole { trace.kernel } else { Vec::new() };
    let options = RestoreOptions {
        filter,
        kernel,
        replace: trace.replaced,
        unfit,
        unvalidated: true,
        ..RestoreOptions::default()
    };
    let source = Source::new(place.clone(), Some(undone.safety));
    let mut plan = plan_restore(&safety, source, &now, aliases, &options)?;
    for warning in warnings {
        plan.warn(warning);
    }
    let puts_files_back = trace.kept_files && is_whole;
    if puts_files_back {
        plan.warn(Warning::PutsFilesBack);
    }

    let tracking = if is_whole { tracking_before } else { store.tracking(place)? };
    let description = match undone.kind {
        OperationKind::Undo => format!("undo of an undo, back to Version {}", undone.safety),
        _ => format!("undo of the {}", undone.description),
    };
    let purpose = Purpose::Undo(Box::new(Reversal { undone, changed_since, puts_files_back }));
    Ok(Planned { plan, world: now, read_at, description, purpose, tracking, coverage, mends_source: false })
}

fn changes_since(world: &mut dyn World, left: Snapshot, now: &Snapshot, filter: &Filter) -> Result<Diff> {
    // What an operation left is stored with no adapters' stamps, without which nothing would be compared.
    let header = Header { resources: left.header.resources, ..now.header.clone() };
    let left = adapt_differing(world, Snapshot { header, ..left }, now, &Aliases::default())?.snapshot;
    Ok(diff_selected(&left, now, filter, &Aliases::default())?)
}

/// New objects that equal a creation whose reply was lost. With no id to go by, these are what it may have made.
fn look_alikes<'a>(creations: impl Iterator<Item = RecordRef<'a>>, before: &Snapshot, now: &Snapshot) -> Vec<String> {
    // Grouped by their whole x, so that each object is compared with its neighbours only.
    let mut by_column: HashMap<i64, Vec<RecordRef<'_>>> = HashMap::default();
    for creation in creations {
        by_column.entry(column(creation)).or_default().push(creation);
    }
    if by_column.is_empty() {
        return Vec::new();
    }

    let aliases = Aliases::default();
    let comparer = Comparer::new(&before.header, &now.header, &aliases);
    let mut alike = Vec::new();
    for object in now.records.packed().filter(|object| !before.records.contains(object.id)) {
        let mut nearby = (-1..=1).filter_map(|shift| by_column.get(&column(object).saturating_add(shift))).flatten();
        // The parent may differ, since it may have got a new id too.
        let is_alike = nearby.any(|creation| {
            creation.adapter() == object.adapter()
                && comparer.fields(*creation, object).iter().all(|field| field.path == "parent")
        });
        if is_alike {
            alike.push(object.id.to_owned());
        }
    }
    alike
}

fn column(record: RecordRef<'_>) -> i64 {
    record.pos().map_or(0, |pos| pos[0].floor() as i64)
}
