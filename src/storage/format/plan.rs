//! Plan files. Each step holds the state that it expects and the one to reach, so applying needs no Version.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::Not;
use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize, de};

use super::tree::{Json, Parsed};
use super::{FORMAT, malformed, records, take_preamble, text, values, write_json};
use crate::changes::diff::{Aliases, Comparer, FieldChange, value_changes};
use crate::changes::identity::Source;
use crate::changes::nodes::MapEdit;
use crate::changes::plan::{Layouts, Plan, PlannedFor, Refusal, Step, StepData};
use crate::error::Result;
use crate::model::links::Keys;
use crate::model::{Header, MAX_DEPTH, RecordBuf, RecordRef, Value};

#[derive(Serialize)]
struct PlanFile {
    mapledger: u32,
    kind: &'static str,
    #[serde(flatten)]
    body: PlanBody,
}

/// What follows the two keys that every file starts with.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct PlanBody {
    source: Source,
    #[serde(rename = "basis")]
    made_for: PlannedFor,
    /// Each is a recorded id, and the id that the world has the object under.
    bindings: Vec<(String, String)>,
    /// The recorded objects that are absent, and whose id another object holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    estranged: Vec<String>,
    /// By adapter, the keys that hold ids.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    links: BTreeMap<String, Keys>,
    /// By adapter, what the Version has of its files and tables besides the objects.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty", deserialize_with = "read_layouts")]
    layouts: Layouts,
    #[serde(default)]
    steps: Vec<StepEntry>,
    /// It names two trees in the project's `terrain.db`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    nodes: Option<MapEdit>,
    refused: Vec<Refusal>,
    /// The plans for the world's other maps. Only the outermost has any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    other_maps: Vec<Self>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
enum StepEntry {
    Remove {
        id: String,
        #[serde(default, skip_serializing_if = "Not::not")]
        irreversible: bool,
        #[serde(deserialize_with = "read_record")]
        expected: RecordBuf,
    },
    Create {
        id: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        replaces: Option<String>,
        #[serde(deserialize_with = "read_record")]
        record: RecordBuf,
    },
    Update {
        id: String,
        #[serde(deserialize_with = "read_record")]
        expected: RecordBuf,
        #[serde(deserialize_with = "read_record")]
        record: RecordBuf,
    },
    Set {
        id: String,
        #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "read_value")]
        before: Option<Value>,
        #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "read_value")]
        after: Option<Value>,
    },
}

fn read_record<'de, D: Deserializer<'de>>(parser: D) -> Result<RecordBuf, D::Error> {
    records::record(Json::deserialize(parser)?, "a step's record").map_err(de::Error::custom)
}

fn read_value<'de, D: Deserializer<'de>>(parser: D) -> Result<Option<Value>, D::Error> {
    let Some(json) = Option::<Json<'de>>::deserialize(parser)? else { return Ok(None) };
    let value = values::value(json, "a step's value").map_err(de::Error::custom)?;
    if value.depth() > MAX_DEPTH {
        return Err(de::Error::custom(format!("a step's value is nested more than {MAX_DEPTH} deep")));
    }
    Ok(Some(value))
}

fn read_layouts<'de, D: Deserializer<'de>>(parser: D) -> Result<Layouts, D::Error> {
    let layouts = values::values(Json::deserialize(parser)?, "layouts").map_err(de::Error::custom)?;
    if layouts.values().any(|layout| layout.depth() > MAX_DEPTH) {
        return Err(de::Error::custom(format!("a layout is nested more than {MAX_DEPTH} deep")));
    }
    Ok(layouts)
}

impl Plan {
    /// Reads a plan file of one map.
    pub fn read_file(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        let only: Result<[Self; 1], _> = read_plans(path.as_ref())?.try_into();
        let [plan] = only.map_err(|_| malformed(&name, None, "it has the plans of several maps".to_owned()))?;
        Ok(plan)
    }

    /// Writes it as a plan file.
    pub fn write(&self, out: impl Write) -> io::Result<()> {
        write_plans(out, self, [].into_iter())
    }
}

/// Writes the plans for several maps of one world as one file.
pub(crate) fn write_plans<'a>(out: impl Write, first: &Plan, others: impl Iterator<Item = &'a Plan>) -> io::Result<()> {
    let body = PlanBody { other_maps: others.map(PlanBody::of).collect(), ..PlanBody::of(first) };
    let mut out = io::BufWriter::new(out);
    write_json(&mut out, &PlanFile { mapledger: FORMAT, kind: "plan", body })?;
    out.flush()
}

/// The plan for each map that a file has, which is at least one.
pub(crate) fn read_plans(path: &Path) -> Result<Vec<Plan>> {
    let name = path.display().to_string();
    let content = text::decode(&name, text::read_limited(path, text::MAX_DATA_BYTES)?)?;
    let json = Json::parse(&content).map_err(|(line, problem)| malformed(&name, Some(line), problem))?;
    Ok(parse_plans(json).map_err(|problem| malformed(&name, None, problem))?)
}

impl PlanBody {
    fn of(plan: &Plan) -> Self {
        Self {
            source: plan.source.clone(),
            made_for: plan.made_for.clone(),
            bindings: plan.aliases.iter().map(|(recorded, present)| (recorded.into(), present.into())).collect(),
            estranged: plan.aliases.estranged().map(str::to_owned).collect(),
            links: plan.aliases.links().clone(),
            layouts: plan.layouts.clone(),
            steps: plan.steps.iter().map(StepEntry::new).collect(),
            nodes: plan.map_edit.clone(),
            refused: plan.refused.clone(),
            other_maps: Vec::new(),
        }
    }
}

fn parse_plans(json: Json<'_>) -> Parsed<Vec<Plan>> {
    let mut object = json.object("a plan")?;
    take_preamble(&mut object, "plan")
        .map_err(|problem| format!("{problem}; `mapledger plan V --out FILE` writes one"))?;
    let mut first: PlanBody = object.deserialize_rest()?;
    let others = std::mem::take(&mut first.other_maps);
    let mut plans: Vec<Plan> = Vec::new();
    for body in std::iter::once(first).chain(others) {
        let place = &body.made_for.place;
        if !body.other_maps.is_empty() || plans.iter().any(|plan| plan.made_for.place == *place) {
            return Err(format!("the plan for {place} is not as mapledger wrote it"));
        }
        plans.push(parse_plan(body)?);
    }
    Ok(plans)
}

fn parse_plan(body: PlanBody) -> Parsed<Plan> {
    let PlanBody { source, made_for, bindings, estranged, links, layouts, steps, nodes, refused, .. } = body;
    let mut aliases = Aliases::default();
    for (recorded, present) in &bindings {
        aliases.bind(recorded, present);
    }
    for recorded in &estranged {
        aliases.estrange(recorded);
    }
    for (adapter, keys) in links {
        aliases.add_links(&adapter, keys);
    }
    let steps: Vec<Step> = steps.into_iter().map(|entry| entry.into_step(&aliases)).collect();
    for (step, number) in steps.iter().zip(1..) {
        if !has_checked_adapter(step, &made_for) {
            let op = step.op.name();
            return Err(format!("entry {number} of steps: the {op} of {} is not as mapledger wrote it", step.id));
        }
    }
    Ok(Plan { steps, refused, aliases, layouts, map_edit: nodes, ..Plan::empty(source, made_for) })
}

/// Whether the step's records are all of one adapter, whose fingerprint the file holds for `apply` to check.
fn has_checked_adapter(step: &Step, made_for: &PlannedFor) -> bool {
    let mut records = step.expected().into_iter().chain(step.target());
    made_for.adapters.contains_key(step.adapter()) && records.all(|record| record.adapter() == step.adapter())
}

impl StepEntry {
    fn new(step: &Step) -> Self {
        let Step { id, irreversible, data, .. } = step.clone();
        match data {
            StepData::Remove { expected } => Self::Remove { id, irreversible, expected },
            StepData::Create { target, replaces } => Self::Create { id, replaces, record: target },
            StepData::Update { expected, target } => Self::Update { id, expected, record: target },
            StepData::Set { expected, wanted } => Self::Set { id, before: expected, after: wanted },
        }
    }

    /// The file does not list the fields that a step changes, so they are worked out again.
    fn into_step(self, aliases: &Aliases) -> Step {
        match self {
            Self::Remove { id, irreversible, expected } => {
                Step { irreversible, ..Step::new(&id, StepData::Remove { expected }) }
            }
            Self::Create { id, replaces, record } => Step::new(&id, StepData::Create { target: record, replaces }),
            Self::Update { id, expected, record } => {
                let header = Header::default();
                let recorded = RecordRef { id: &id, body: &record.body };
                let changes = Comparer::new(&header, &header, aliases).fields(recorded, expected.as_ref());
                let fields = changes.into_iter().map(FieldChange::reversed).collect();
                Step { fields, ..Step::new(&id, StepData::Update { expected, target: record }) }
            }
            Self::Set { id, before, after } => {
                let fields = value_changes("value", before.as_ref(), after.as_ref());
                Step { fields, ..Step::new(&id, StepData::Set { expected: before, wanted: after }) }
            }
        }
    }
}
