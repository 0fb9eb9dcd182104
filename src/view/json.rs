//! What `--json` prints. Scripts rely on these keys, so they are only ever added to.

use std::io::{self, Write};

use jiff::tz::TimeZone;
use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};
use serde_json::{Value as Plain, json};

use super::listings;
use crate::changes::diff::{Change, Diff, FieldChange};
use crate::changes::plan::{Op, Outcome, Plan, Refusal, Report, StepResult};
use crate::error::{Error, Refused};
use crate::model::registry::Adapter;
use crate::model::{Records, Snapshot, Value, VersionId};
use crate::ops::Planned;
use crate::storage::format::{Bytes, Number, Transform, Values, write_in_parallel, write_json, write_line};
use crate::storage::store::{Event, Operation, Origin, Version};

/// A list, made as it is written.
struct Each<'a, T, V>(&'a [T], fn(&'a T) -> V);

impl<T, V: Serialize> Serialize for Each<'_, T, V> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.0.iter().map(self.1))
    }
}

/// A change of one value. An absent side has no key.
struct Sides<'a> {
    name: (&'static str, &'a str),
    sides: [&'a Option<Value>; 2],
}

impl Serialize for Sides<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut out = out.serialize_map(None)?;
        out.serialize_entry(self.name.0, self.name.1)?;
        for (key, side) in ["before", "after"].into_iter().zip(self.sides) {
            match side {
                // As in a record, where a transform's halves are plain lists.
                Some(Value::Vector(triple) | Value::Angle(triple))
                    if self.name.0 == "path" && self.name.1.starts_with("transform.") =>
                {
                    out.serialize_entry(key, &triple.map(Number))?;
                }
                Some(value) => out.serialize_entry(key, value)?,
                None => {}
            }
        }
        out.end()
    }
}

fn fields(fields: &[FieldChange]) -> Each<'_, FieldChange, Sides<'_>> {
    Each(fields, |field| Sides { name: ("path", &field.path), sides: [&field.before, &field.after] })
}

fn change(change: &Change) -> impl Serialize {
    #[derive(Serialize)]
    struct Shape<'a, F> {
        id: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        present: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        label: Option<Bytes<'a>>,
        replacement: bool,
        fields: F,
    }
    let label = change.label.as_ref().map(|label| Bytes(label));
    Shape {
        id: &change.id,
        present: change.present.as_deref(),
        label,
        replacement: change.replacement,
        fields: fields(&change.fields),
    }
}

/// Writes a diff, with its long lists formatted on all cores.
pub(crate) fn write_diff(out: &mut impl Write, diff: &Diff) -> io::Result<()> {
    let resources =
        diff.resources.iter().map(|change| Sides { name: ("id", &change.id), sides: [&change.before, &change.after] });
    write_list(out, r#"{"added":"#, &Vec::from_iter(diff.added.packed()), |buffer, &record| {
        write_line(buffer, record)
    })?;
    write_list(out, r#","removed":"#, &Vec::from_iter(diff.removed.packed()), |buffer, &record| {
        write_line(buffer, record)
    })?;
    write_list(out, r#","changed":"#, &diff.changed, |buffer, each| write_json(buffer, &change(each)))?;
    write_list(out, r#","unmatched":"#, &diff.unmatched, write_json)?;
    write_list(out, r#","resources":"#, &Vec::from_iter(resources), write_json)?;
    out.write_all(b"}\n")
}

/// `line` writes an item and a newline, which makes way for the comma.
fn write_list<T: Sync>(
    out: &mut impl Write,
    key: &str,
    items: &[T],
    line: impl Fn(&mut Vec<u8>, &T) -> io::Result<()> + Sync,
) -> io::Result<()> {
    write!(out, "{key}[")?;
    write_in_parallel(out, items, |buffer, run| {
        run.iter().try_for_each(|item| {
            buffer.extend((!std::ptr::eq(item, &items[0])).then_some(b','));
            line(buffer, item).map(|()| buffer.truncate(buffer.len() - 1))
        })
    })?;
    out.write_all(b"]")
}

fn diff(diff: &Diff) -> Plain {
    let mut text = Vec::new();
    write_diff(&mut text, diff).expect("memory takes any text");
    let mut parser = serde_json::Deserializer::from_slice(&text);
    parser.disable_recursion_limit();
    serde::Deserialize::deserialize(&mut parser).expect("it is JSON")
}

pub(crate) fn snapshot(snapshot: &Snapshot) -> impl Serialize {
    #[derive(Serialize)]
    struct Shape<'a, A> {
        map: &'a str,
        world: Option<&'a str>,
        session: Option<&'a str>,
        adapters: A,
        partial: bool,
        sliced: bool,
        objects: &'a Records,
        resources: &'a Values,
        kernel: &'a Values,
    }
    let Snapshot { header, records } = snapshot;
    Shape {
        map: &header.map,
        world: header.world.as_deref(),
        session: header.session.as_deref(),
        adapters: &header.adapters,
        partial: header.partial,
        sliced: header.sliced,
        objects: records,
        resources: &header.resources,
        kernel: &header.kernel,
    }
}

#[derive(Serialize)]
pub(crate) struct PlanShape<'a> {
    steps: Vec<StepShape<'a>>,
    refused: &'a [Refusal],
    warnings: Vec<&'a String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    safety: Option<Option<VersionId>>,
    #[serde(flatten)]
    extras: Option<Extras>,
}

/// What only some commands add to a plan.
#[derive(Serialize, Clone, Default)]
pub(crate) struct Extras {
    #[serde(skip_serializing_if = "Option::is_none")]
    drift: Option<Plain>,
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    changed_since: Vec<String>,
}

#[derive(Serialize)]
struct StepShape<'a> {
    op: Op,
    id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    present: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    irreversible: bool,
    #[serde(skip_serializing_if = "is_empty")]
    fields: Each<'a, FieldChange, Sides<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
}

fn is_empty<T, V>(list: &Each<'_, T, V>) -> bool {
    list.0.is_empty()
}

impl Extras {
    pub fn of(proposal: &Planned) -> Self {
        let drift = proposal.drift();
        let mut changed_since: Vec<String> =
            proposal.changed_since().into_iter().flat_map(Diff::ids).map(str::to_owned).collect();
        changed_since.sort();
        let token = drift.filter(|drift| !drift.diff.is_empty()).map(|drift| drift.token.clone());
        Self { drift: drift.map(|drift| diff(&drift.diff)), token, changed_since }
    }
}

pub(crate) fn plan<'a>(plan: &'a Plan, results: &'a [StepResult], extras: Extras) -> PlanShape<'a> {
    let step = |(index, step): (usize, &'a crate::changes::plan::Step)| {
        let result = results.get(index);
        let present = result.and_then(|result| result.present.as_deref()).unwrap_or(step.world_id());
        StepShape {
            op: step.op,
            id: &step.id,
            present: Some(present).filter(|present| *present != step.id),
            irreversible: step.irreversible,
            fields: fields(&step.fields),
            outcome: result.map(|result| result.outcome),
            error: result.and_then(|result| result.error.as_deref()),
        }
    };
    let steps = plan.steps.iter().enumerate().map(step).collect();
    PlanShape {
        steps,
        refused: &plan.refused,
        warnings: plan.warnings.iter().collect(),
        safety: None,
        extras: Some(extras),
    }
}

pub(crate) fn report(report: &Report, extras: Extras) -> PlanShape<'_> {
    let mut shape = PlanShape { safety: Some(report.safety), ..plan(&report.plan, &report.results, extras) };
    shape.warnings.extend(&report.warnings);
    shape
}

/// A plan that failed is there beside its error.
pub(crate) fn error(error: &Error) -> impl Serialize {
    #[derive(Serialize)]
    struct Shape<'a> {
        error: Plain,
        #[serde(flatten)]
        report: Option<PlanShape<'a>>,
    }
    let mut shape = json!({ "kind": error.kind(), "message": error.to_string(), "hint": error.hint() });
    match error.first_failure() {
        Error::Refused(Refused::Objects(refused)) => shape["refused"] = json!(refused),
        Error::Refused(Refused::Drift { token, .. }) => shape["token"] = json!(token),
        Error::Adapter(error) => {
            let site = [
                ("adapter", Some(&error.adapter)),
                ("callback", error.callback.as_ref()),
                ("id", error.id.as_ref()),
                ("path", error.path.as_ref()),
            ];
            site.into_iter()
                .filter_map(|(key, value)| Some((key, value?)))
                .for_each(|(key, value)| shape[key] = json!(value));
        }
        _ if error.issues().is_empty() => {}
        _ => shape["issues"] = json!(error.issues()),
    }
    Shape {
        error: shape,
        report: if let Error::Incomplete { report: tried, .. } = error {
            Some(report(tried, Extras::default()))
        } else {
            None
        },
    }
}

fn time(time: jiff::Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%dT%H:%M:%S%.3f%:z").to_string()
}

pub(crate) fn log(versions: &[Version], operations: &[Operation]) -> Plain {
    let version = |version: &Version| {
        let [added, changed, removed] = version.counts.into();
        json!({
            "version": version.id, "world": version.place.world, "map": version.place.map, "time": time(version.time),
            "tags": version.tags, "message": version.message, "origin": version.origin, "safety": version.origin == Origin::Safety,
            "sliced": version.sliced, "objects": version.objects, "added": added, "changed": changed, "removed": removed,
        })
    };
    let operation = |operation: &Operation| {
        json!({
            "kind": operation.kind, "description": operation.description, "world": operation.place.world, "map": operation.place.map,
            "time": time(operation.time), "safety": operation.safety, "steps": operation.steps, "state": operation.state,
        })
    };
    json!({ "versions": Vec::from_iter(versions.iter().map(version)), "operations": Vec::from_iter(operations.iter().map(operation)) })
}

pub(crate) fn history(id: &str, events: &[Event]) -> Plain {
    let entry = |event: &Event| {
        let mut entry = json!({ "version": event.version.id, "time": time(event.version.time), "change": event.kind, "fields": fields(&event.fields) });
        if let Some(record) = &event.record {
            entry["type"] = json!(record.kind);
            Transform::new([record.pos, record.ang])
                .into_iter()
                .for_each(|transform| entry["transform"] = json!(transform));
        }
        event.distance.into_iter().for_each(|distance| entry["distance"] = json!(Number(distance)));
        entry
    };
    let place = events.first().map(|event| &event.version.place);
    json!({ "id": id, "world": place.map(|place| &place.world), "map": place.map(|place| &place.map), "entries": Vec::from_iter(events.iter().map(entry)) })
}

pub(crate) fn adapter(id: &str, adapter: &Adapter) -> Plain {
    json!({
        "id": id, "file": adapter.file, "scope": adapter.stamp.scope, "version": adapter.stamp.version_number(),
        "live_only": adapter.live_only, "types": adapter.types.as_ref().map(|types| Vec::from_iter(types.keys())),
        "operations": listings::operations(adapter), "resources": Vec::from_iter(adapter.resources.keys()),
    })
}
