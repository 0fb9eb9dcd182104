//! A record as JSON.

use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::tree::{Json, JsonObject, Parsed};
use super::values::{self, Number};
use crate::changes::delta::Pose;
use crate::model::{Bounds, Record, RecordBuf, RecordRef, Records};

pub(crate) type Triple = [Number; 3];

#[derive(serde::Serialize)]
pub(crate) struct Transform {
    #[serde(skip_serializing_if = "Option::is_none")]
    pos: Option<Triple>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ang: Option<Triple>,
}

#[derive(serde::Serialize)]
pub(super) struct Corners {
    min: Triple,
    max: Triple,
}

impl Transform {
    /// From a position and an angle. `None` if the record has neither.
    pub fn new(halves: [Option<[f64; 3]>; 2]) -> Option<Self> {
        let [pos, ang] = halves.map(|half| half.map(|triple| triple.map(Number)));
        if pos.is_none() && ang.is_none() { None } else { Some(Self { pos, ang }) }
    }
}

impl From<Bounds> for Corners {
    fn from(bounds: Bounds) -> Self {
        Self { min: bounds.min.map(Number), max: bounds.max.map(Number) }
    }
}

impl Serialize for RecordRef<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let fields = self.fields();
        let (properties, extra) = fields.properties_and_extra();
        let mut out = out.serialize_struct("Record", 8)?;
        out.serialize_field("id", self.id)?;
        for (name, value) in [("type", fields.kind), ("label", fields.label), ("parent", fields.parent)] {
            if !value.is_nil() {
                out.serialize_field(name, &value)?;
            }
        }
        if let Some(transform) = Transform::new([fields.pos.triple(), fields.ang.triple()]) {
            out.serialize_field("transform", &transform)?;
        }
        if let Some(bounds) = fields.bounds() {
            out.serialize_field("bounds", &Corners::from(bounds))?;
        }
        out.serialize_field("properties", &properties)?;
        if !extra.is_nil() {
            out.serialize_field("extra", &extra)?;
        }
        out.end()
    }
}

impl Serialize for RecordBuf {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.as_ref().serialize(out)
    }
}

/// A list of records, each as in a snapshot file.
impl Serialize for Records {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.packed())
    }
}

pub(super) fn record(json: Json<'_>, name: &str) -> Parsed<RecordBuf> {
    let mut object = json.object(name)?;
    let id = object.required("id", Json::text)?;
    let record = record_fields(&id, object).map_err(|problem| format!("{id}: {problem}"))?;
    match record.flaw() {
        Some(flaw) => Err(format!("{id} {flaw}")),
        None => Ok(record.pack()),
    }
}

fn record_fields(id: &str, mut object: JsonObject<'_>) -> Parsed<Record> {
    let Pose { pos, ang } = object.optional("transform", transform)?.unwrap_or_default();
    let record = Record {
        id: id.to_owned(),
        kind: object.required("type", Json::text)?,
        parent: object.optional("parent", Json::text)?,
        pos,
        ang,
        properties: object.optional("properties", values::table)?.unwrap_or_default(),
        label: object.optional("label", values::bytes)?,
        bounds: object.optional("bounds", bounds)?,
        extra: object.optional("extra", values::table)?,
    };
    object.finish()?;
    Ok(record)
}

pub(super) fn transform(json: Json<'_>, name: &str) -> Parsed<Pose> {
    let mut object = json.object(name)?;
    let pose = Pose { pos: object.optional("pos", values::triple)?, ang: object.optional("ang", values::triple)? };
    object.finish()?;
    Ok(pose)
}

pub(super) fn bounds(json: Json<'_>, name: &str) -> Parsed<Bounds> {
    let mut object = json.object(name)?;
    let bounds = Bounds { min: object.required("min", values::triple)?, max: object.required("max", values::triple)? };
    object.finish()?;
    Ok(bounds)
}
