//! Plan files. Each step holds the state that it expects and the one to reach, so applying needs no Version.

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;

use super::tree::{Json, Parsed};
use super::{FORMAT, malformed, records, take_preamble, text, values, write_json};
use crate::changes::diff::{Aliases, Comparer, FieldChange, value_changes};
use crate::changes::plan::{Op, Plan, PlannedFor, Refusal, Source, Step};
use crate::error::Result;
use crate::model::{Header, MAX_DEPTH, RecordBuf, Value, id};

#[derive(Serialize)]
struct PlanFile<'a> {
    mapledger: u32,
    kind: &'static str,
    source: &'a Source,
    basis: &'a PlannedFor,
    bindings: Vec<(&'a str, &'a str)>,
    steps: Vec<StepEntry<'a>>,
    refused: &'a [Refusal],
}

#[derive(Serialize)]
struct StepEntry<'a> {
    op: Op,
    id: &'a str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    irreversible: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    replaces: &'a Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expected: &'a Option<RecordBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    record: &'a Option<RecordBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    before: &'a Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after: &'a Option<Value>,
}

impl Plan {
    /// Reads a plan file.
    pub fn read_file(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        let content = text::decode(&name, text::read_limited(path.as_ref(), text::MAX_DATA_BYTES)?)?;
        let json = Json::parse(&content).map_err(|(line, problem)| malformed(&name, Some(line), problem))?;
        Ok(plan(json).map_err(|problem| malformed(&name, None, problem))?)
    }

    /// Writes it as a plan file.
    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let steps = self.steps.iter().map(|step| StepEntry {
            op: step.op,
            id: &step.id,
            irreversible: step.irreversible,
            replaces: &step.replaces,
            expected: &step.expected,
            record: &step.target,
            before: &step.values[0],
            after: &step.values[1],
        });
        let (source, basis, refused) = (&self.source, &self.made_for, &self.refused);
        let bindings = self.aliases.iter().collect();
        let file =
            PlanFile { mapledger: FORMAT, kind: "plan", source, basis, bindings, steps: steps.collect(), refused };
        let mut out = io::BufWriter::new(out);
        write_json(&mut out, &file)?;
        out.flush()
    }
}

fn plan(json: Json<'_>) -> Parsed<Plan> {
    let mut object = json.object("a plan")?;
    take_preamble(&mut object, "plan")
        .map_err(|problem| format!("{problem}; `mapledger plan V --out FILE` writes one"))?;
    let mut aliases = Aliases::default();
    for (recorded, present) in object.required("bindings", Json::plain::<Vec<(String, String)>>)? {
        aliases.bind(&recorded, &present);
    }
    let basis: PlannedFor = object.required("basis", Json::plain)?;
    let plan = Plan {
        steps: object.each("steps", |json| step(json, &aliases, &basis))?,
        refused: object.required("refused", Json::plain)?,
        warnings: Vec::new(),
        typed_warnings: Vec::new(),
        source: object.required("source", Json::plain)?,
        made_for: basis,
        aliases,
    };
    object.finish().map(|()| plan)
}

fn step(json: Json<'_>, aliases: &Aliases, basis: &PlannedFor) -> Parsed<Step> {
    let mut object = json.object("a step")?;
    let mut step = Step {
        irreversible: object.plain("irreversible")?.unwrap_or_default(),
        replaces: object.plain("replaces")?,
        expected: object.optional("expected", records::record)?,
        target: object.optional("record", records::record)?,
        values: [object.optional("before", values::value)?, object.optional("after", values::value)?],
        ..Step::new(object.required("op", Json::plain)?, &object.required("id", Json::text)?)
    };
    object.finish()?;
    let has_its_parts = (step.expected.is_some(), step.target.is_some())
        == (matches!(step.op, Op::Remove | Op::Update), matches!(step.op, Op::Create | Op::Update));
    let is_one_adapter =
        step.expected.iter().chain(&step.target).all(|record| id::adapter(&record.id) == step.adapter());
    let is_too_deep = step.values.iter().flatten().any(|value| value.depth() > MAX_DEPTH);
    if !has_its_parts || !is_one_adapter || is_too_deep || !basis.adapters.contains_key(step.adapter()) {
        return Err(format!("the {} of {} is not as mapledger wrote it", step.op.name(), step.id));
    }
    step.fields = match (step.recorded(), &step.expected) {
        (Some(wanted), Some(found)) => {
            let header = Header::default();
            Comparer::new(&header, &header, aliases)
                .fields(wanted, found.as_ref())
                .into_iter()
                .map(FieldChange::reversed)
                .collect()
        }
        _ => value_changes("value", step.values[0].as_ref(), step.values[1].as_ref()),
    };
    Ok(step)
}
