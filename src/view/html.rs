//! One self-contained page. Captured text reaches it only as JSON, which its script shows only as text.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bstr::ByteSlice;
use foldhash::HashSet;
use serde::Serialize;

use super::escapes::plain_text;
use super::local_time;
use super::nodes::{self, Tense};
use super::objects::{self, describe, field_parts, rounded};
use super::relief::picture;
use super::text::clean;
use crate::changes::diff::{FieldChange, value_changes};
use crate::changes::plan::{Op, UpAxis};
use crate::model::id::glob;
use crate::model::spelling::count;
use crate::model::{RecordRef, Records, Secrets, Snapshot, Table, Value};
use crate::storage::format::Number;
use crate::storage::store::{Event, EventKind};
use crate::workspace::{Comparison, History, Proposal, Tile};
use crate::{Cluster, NodeChanges};

const TEMPLATE: &str = include_str!("page/page.html");
const STYLE: &str = include_str!("page/page.css");
const SCRIPTS: [&str; 3] = [include_str!("page/map.js"), include_str!("page/table.js"), include_str!("page/main.js")];

type Spot = [Number; 2];

#[derive(Serialize)]
pub(crate) struct Page {
    title: String,
    summary: String,
    axes: [&'static str; 2],
    /// The words of the command that restores a selection, up to its `--id`s.
    command: Vec<String>,
    /// Whether the rows are the stages of one object, and so make a trail.
    trail: bool,
    rows: Vec<Row>,
    /// The unchanged objects: across, up, across, up and so on.
    background: Vec<Number>,
    /// A whole map, in squares.
    tiles: Vec<TilePicture>,
    #[serde(skip)]
    ground: [usize; 2],
    #[serde(skip)]
    secrets: Secrets,
}

#[derive(Serialize)]
struct TilePicture {
    /// The lowest node across, and up.
    corner: [i32; 2],
    size: i32,
    picture: String,
}

#[derive(Serialize, Default)]
struct Row {
    /// added, changed, removed, refused or unmatched: what it looks like.
    look: &'static str,
    /// What it is called.
    word: &'static str,
    id: String,
    /// The id as `--id` takes it, where that is another text.
    #[serde(skip_serializing_if = "Option::is_none")]
    glob: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    label: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    note: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<Spot>,
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<Spot>,
    fields: Vec<[String; 3]>,
    /// In a trail, the Version that has this stage.
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    /// For a cluster of nodes, its lowest corner and its highest.
    #[serde(skip_serializing_if = "Option::is_none")]
    corners: Option<[[i32; 3]; 2]>,
}

impl Page {
    pub fn new(title: &str, command: Vec<String>, up: UpAxis) -> Self {
        let ground = up.ground();
        Self {
            title: clean(title).into_owned(),
            summary: String::new(),
            axes: ground.map(|axis| ["X", "Y", "Z"][axis]),
            command: command.iter().map(|word| clean(word).into_owned()).collect(),
            trail: false,
            rows: vec![],
            background: vec![],
            tiles: vec![],
            ground,
            secrets: Secrets::default(),
        }
    }

    fn spot(&self, pos: Option<[f64; 3]>) -> Option<Spot> {
        pos.map(|pos| self.ground.map(|axis| Number(rounded(pos[axis]))))
    }

    fn row(
        &self,
        look: &'static str,
        word: &'static str,
        id: &str,
        record: Option<RecordRef<'_>>,
        fields: &[FieldChange],
    ) -> Row {
        let moved_from =
            fields.iter().find(|field| field.path == "transform.pos").and_then(|field| match field.before {
                Some(Value::Vector(pos)) => Some(pos),
                _ => None,
            });
        Row {
            look,
            word,
            id: clean(id).into_owned(),
            glob: Some(glob(id)).filter(|glob| glob != id),
            label: record
                .and_then(RecordRef::label)
                .map(|label| clean(&plain_text(&label).to_str_lossy()).into_owned())
                .unwrap_or_default(),
            note: record.map(|record| clean(&describe(record.kind(), record.pos())).into_owned()).unwrap_or_default(),
            from: self.spot(moved_from),
            at: self.spot(record.and_then(RecordRef::pos)),
            fields: fields
                .iter()
                .map(|field| field_parts(id, field, &self.secrets).map(|part| clean(&part).into_owned()))
                .collect(),
            version: None,
            corners: None,
        }
    }

    /// An object that comes or goes has its properties listed, since nothing else says what it is.
    fn whole(&self, look: &'static str, word: &'static str, id: &str, record: RecordRef<'_>) -> Row {
        let properties = record.fields().properties().unpack();
        let none = Some(Table::new().into());
        let (before, after) = if look == "removed" { (properties, none) } else { (none, properties) };
        self.row(look, word, id, Some(record), &value_changes("properties", before.as_ref(), after.as_ref()))
    }

    fn clusters(&self, changes: Option<&NodeChanges>, tense: Tense) -> Vec<Row> {
        let row = |cluster: &Cluster| {
            let (look, word) = match (cluster.lost_blocks, tense) {
                (0, Tense::Past) => ("changed", "changed"),
                (0, Tense::Planned) => ("changed", "update"),
                (_, Tense::Past) => ("removed", "removed"),
                (_, Tense::Planned) => ("added", "create"),
            };
            let summary = nodes::details(cluster, tense, 3).into_iter().map(|(label, line)| format!("{label}: {line}"));
            Row {
                look,
                word,
                id: nodes::heading(cluster, tense),
                note: clean(&summary.collect::<Vec<_>>().join("; ")).into_owned(),
                at: self.spot(Some([0, 1, 2].map(|axis| f64::from(cluster.min[axis] + cluster.max[axis]) / 2.0))),
                fields: nodes::table(cluster)
                    .into_iter()
                    .map(|row| row.map(|cell| clean(&cell).into_owned()))
                    .collect(),
                corners: Some([cluster.min, cluster.max]),
                ..Row::default()
            }
        };
        changes.into_iter().flat_map(|changes| &changes.clusters).map(row).collect()
    }

    /// Draws a whole map under the rows.
    pub fn on(self, tiles: &[Tile]) -> Self {
        let pictures =
            tiles.iter().map(|tile| TilePicture { corner: tile.corner, size: Tile::SIZE, picture: picture(tile) });
        Self { tiles: pictures.collect(), ..self }
    }

    fn over<'a>(mut self, rows: Vec<Row>, world: &Records, shown: impl Iterator<Item = &'a str>) -> Self {
        let shown: HashSet<&str> = shown.collect();
        let unchanged = world.packed().filter(|record| !shown.contains(record.id));
        self.background = unchanged.filter_map(|record| self.spot(record.pos())).flatten().collect();
        Self { rows, ..self }
    }

    pub fn of_comparison(mut self, comparison: &Comparison) -> Self {
        self.secrets = comparison.secrets.clone();
        let Comparison { diff, before, after, .. } = comparison;
        let mut rows = self.clusters(diff.nodes.as_ref(), Tense::Past);
        rows.extend(diff.removed.packed().map(|record| self.whole("removed", "removed", record.id, record)));
        for change in &diff.changed {
            let word = if change.replacement { "replaced" } else { "changed" };
            rows.push(self.row(
                "changed",
                word,
                &change.id,
                after.records.find(change.present.as_ref().unwrap_or(&change.id)),
                &change.fields,
            ));
        }
        for change in &diff.resources {
            rows.push(self.row(
                "changed",
                "changed",
                &change.id,
                None,
                &value_changes("", change.before.as_ref(), change.after.as_ref()),
            ));
        }
        rows.extend(diff.added.packed().map(|record| self.whole("added", "added", record.id, record)));
        for unmatched in &diff.unmatched {
            let record = after.records.find(&unmatched.id).or(before.records.find(&unmatched.id));
            rows.push(Row {
                note: unmatched.reason.name().to_owned(),
                ..self.row("unmatched", "unmatched", &unmatched.id, record, &[])
            });
        }
        let changed = diff.changed.iter().map(|change| change.present.as_deref().unwrap_or(&change.id));
        let shown = diff.added.ids().chain(changed).chain(diff.unmatched.iter().map(|unmatched| unmatched.id.as_str()));
        Self { summary: objects::verdict(comparison), ..self }.over(rows, &after.records, shown)
    }

    pub fn of_proposal(mut self, proposal: &Proposal, target: &Snapshot) -> Self {
        self.secrets = proposal.secrets().clone();
        let plan = proposal.plan();
        let world = proposal.world();
        let mut rows = self.clusters(plan.nodes.as_ref(), Tense::Planned);
        for refusal in &plan.refused {
            let record = target.records.find(&refusal.id).or(world.records.find(&refusal.id));
            let note = clean(&format!("{}: {}", refusal.reason.name(), refusal.detail)).into_owned();
            rows.push(Row { note, ..self.row("refused", "refused", &refusal.id, record, &[]) });
        }
        rows.extend(plan.steps.iter().map(|step| match (step.op, step.record()) {
            (Op::Remove, Some(record)) => self.whole("removed", "remove", &step.id, record),
            (Op::Create, Some(record)) => self.whole("added", "create", &step.id, record),
            (op, record) => self.row("changed", op.name(), &step.id, record, &step.fields),
        }));
        Self { summary: super::plan::counts(plan), ..self }.over(
            rows,
            &world.records,
            plan.steps.iter().map(|step| step.world_id()),
        )
    }

    pub fn of_history(mut self, History { id, events, secrets, zone, .. }: &History, world: &Snapshot) -> Self {
        self.secrets = secrets.clone();
        let row = |event: &Event| {
            let word = match event.kind {
                EventKind::Added => "added",
                EventKind::Changed => "changed",
                EventKind::Removed => "removed",
            };
            let record = event.record.as_ref().map(|record| record.pack());
            let row = self.row(word, word, id, record.as_ref().map(|record| record.as_ref()), &event.fields);
            Row {
                label: format!("Version {}, {}", event.version.id, local_time(event.version.time, zone)),
                version: Some(event.version.id.to_string()),
                ..row
            }
        };
        let rows = events.iter().map(row).collect();
        let travelled: f64 = events.iter().filter_map(|event| event.distance).sum();
        let summary = format!("{}; it moved {} in all.", count(events.len(), "event"), rounded(travelled));
        Self { summary, trail: true, ..self }.over(rows, &world.records, std::iter::once(id.as_str()))
    }

    pub fn render(&self) -> String {
        // With no `<` in it, nothing can end the element that holds it.
        let data = serde_json::to_string(self).expect("a page always serialises").replace('<', "\\u003c");
        let script = SCRIPTS.concat();
        // Only a script that names this runs, and captured text cannot, since it would have to hold its own hash.
        let nonce = BASE64_STANDARD.encode(&blake3::hash(data.as_bytes()).as_bytes()[..18]);
        let page = TEMPLATE.replace("{{nonce}}", &nonce).replace("{{style}}", STYLE).replace("{{script}}", &script);
        page.replacen("{{data}}", &data, 1)
    }
}
