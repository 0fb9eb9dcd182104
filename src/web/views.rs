//! What the app's map and table show: the same pages that `--html` writes, a part at a time.

use serde::Serialize;
use serde_json::json;

use super::params::{Params, required};
use super::reply::words;
use crate::error::Result;
use crate::view::html::Page;
use crate::view::{self, activity};
use crate::workspace::{Answer, DiffRequest, History, Proposal, Query, Resolved, Workspace};
use crate::{Filter, NodeChanges, Note, Place, Records, Snapshot, UpAxis, VersionId, Warning};

const ROWS: usize = 500;
const MAX_ROWS: usize = 5000;
/// A square of 448 nodes around one change.
const TILES: usize = 49;

fn blank_page(workspace: &Workspace, title: &str, world: Option<&str>) -> Result<Page> {
    let worlds = workspace.worlds()?;
    let own = worlds.iter().find(|own| Some(own.name.as_str()) == world).or(worlds.first());
    Ok(Page::new(title, Vec::new(), own.map_or(UpAxis::Z, |own| own.up)))
}

fn one_page(page: Page, params: &Params) -> Page {
    page.paged(&params.text, params.offset, params.limit.unwrap_or(ROWS).min(MAX_ROWS))
}

/// `sides` are the later map, and perhaps the earlier.
fn on_map(
    workspace: &Workspace,
    page: Page,
    sides: [Option<&Snapshot>; 2],
    changes: Option<&NodeChanges>,
    filter: &Filter,
) -> Result<Page> {
    let [later, earlier] = sides.map(|side| match side.zip(changes) {
        Some((snapshot, changes)) => workspace.tiles(snapshot, changes, TILES).map(|tiles| tiles.value),
        None => Ok(Vec::new()),
    });
    Ok(page.on(&later?, &earlier?, filter))
}

fn stored(resolved: &Resolved) -> Option<serde_json::Value> {
    let Resolved::Stored(version) = resolved else { return None };
    // Its number alone would leave out the adapters that it borrows.
    let name = if version.lenders.is_empty() { version.id.to_string() } else { format!("@{}", version.time) };
    Some(
        json!({ "version": version.id, "name": name, "time": version.time, "tags": version.tags(), "message": version.message() }),
    )
}

/// Of Version `a` with Version `b`, or with the world as it is now.
pub(super) fn comparison(workspace: &Workspace, params: &Params) -> Result<impl Serialize + use<>> {
    let selection = &params.selection();
    let earlier = params.a.as_deref().unwrap_or("latest");
    let Answer { value: comparison, warnings } = match &params.b {
        Some(later) => {
            let request = DiffRequest {
                query: params.query()?,
                whole_snapshots: params.ground,
                ..DiffRequest::new(earlier, later.as_str())
            };
            workspace.diff(selection, &request)?
        }
        None => workspace.status(selection, &earlier.into(), &params.query()?)?,
    };
    let place = comparison.after.header.place();
    let page = blank_page(workspace, &view::objects::title(&comparison), Some(&place.world))?;
    let mut page = page.filtered_by(&params.filter_words()).of_comparison(&comparison);
    page = if params.ground {
        let sides = [Some(&comparison.after), Some(&comparison.before)];
        on_map(workspace, page, sides, comparison.diff.nodes.as_ref(), &comparison.filter)?
    } else {
        page.without_background()
    };
    Ok(json!({
        "world": place.world,
        "map": place.map,
        "earlier": stored(&comparison.earlier),
        "later": comparison.later.as_ref().and_then(stored),
        "page": one_page(page, params),
        "warnings": words(&warnings),
    }))
}

pub(super) fn history(workspace: &Workspace, params: &Params) -> Result<impl Serialize + use<>> {
    let Answer { value: history, warnings } =
        workspace.history(&params.selection(), required("id", params.id.first())?)?;
    let last = history.events.last().map(|event| &event.version);
    let page = blank_page(workspace, &history.id, last.map(|version| version.world()))?;
    let page = match last.filter(|_| params.ground) {
        Some(version) => surroundings(workspace, page, &history, version.id, params)?,
        None => page.of_history(&history, &Records::default()),
    };
    let note =
        |note: &Note| json!({ "time": note.time, "player": note.player.to_string(), "deed": activity::deed(note) });
    let elsewhere: Vec<&Place> =
        history.elsewhere.iter().filter_map(|events| Some(&events.first()?.version.place)).collect();
    Ok(json!({
        "id": history.id,
        "world": last.map(|version| version.world()),
        "map": last.map(|version| version.map()),
        "page": page.newest_first().paged("", params.offset, params.limit.unwrap_or(ROWS).min(MAX_ROWS)),
        "notes": history.notes.iter().rev().map(note).collect::<Vec<_>>(),
        "elsewhere": elsewhere,
        "warnings": words(&warnings),
    }))
}

/// An object's trail, over the world as its last Version has it.
fn surroundings(
    workspace: &Workspace,
    page: Page,
    history: &History,
    version: VersionId,
    params: &Params,
) -> Result<Page> {
    let world = workspace.show(&params.selection(), &version.into(), &Query::default())?.value.snapshot;
    let spot = history.events.iter().rev().find_map(|event| event.record.as_ref()?.pos).map(NodeChanges::around);
    on_map(workspace, page.of_history(history, &world.records), [Some(&world), None], spot.as_ref(), &Filter::default())
}

pub(super) fn plan(workspace: &Workspace, proposal: &Proposal, warnings: &[Warning]) -> Result<impl Serialize + use<>> {
    let map = &proposal.maps()[0];
    let page = blank_page(workspace, &view::plan::title(map), Some(&map.place().world))?;
    let page = page.of_proposal(proposal, map.source().map_or(map.world(), |(_, recorded)| recorded));
    let page = on_map(workspace, page, [Some(map.world()), None], map.plan().nodes.as_ref(), &map.filter)?;
    Ok(json!({
        "world": map.place().world,
        "map": map.place().map,
        "description": proposal.description(),
        "has_work": proposal.has_work(),
        "plan": proposal.masked_json(),
        "page": page.paged("", 0, MAX_ROWS),
        "overwrites": proposal.changed_since().map_or(0, |diff| diff.len()),
        "notices": words(warnings),
    }))
}
