//! The model as Lua gets it. `lua/types/runtime.lua` has the same shapes from the other side.

use std::collections::BTreeMap;

use super::wire::{Fields, List};
use crate::changes::plan::{Destination, Placement, Step};
use crate::model::{Header, RecordRef, Value, id};

pub(super) fn base(op: &str, header: &Header, options: &BTreeMap<String, Value>) -> Fields {
    let request = Fields::default().with("op", op).with("map", header.map.as_str());
    request.with("session", header.session.as_deref()).with("options", options.iter().collect::<Fields>())
}

pub(super) fn record(record: RecordRef<'_>) -> Fields {
    let fields = record.fields();
    let (properties, extra) = fields.properties_and_extra();
    let pair = |names: [&str; 2], values: [_; 2]| names.into_iter().zip(values).collect::<Fields>();
    Fields::default()
        .with("localId", id::local(record.id))
        .with("type", fields.kind)
        .with("parent", record.parent().map(id::local))
        .with(
            "transform",
            (!fields.pos.is_nil() || !fields.ang.is_nil()).then(|| pair(["pos", "ang"], [fields.pos, fields.ang])),
        )
        .with("label", fields.label)
        .with("bounds", fields.bounds().map(|_| pair(["min", "max"], [fields.min, fields.max])))
        .with("properties", properties)
        .with("extra", extra)
}

pub(super) fn step((step, needs): (&Step, Vec<usize>)) -> Fields {
    Fields::default()
        .with("op", step.op.name())
        .with("adapter", step.adapter())
        .with("id", id::local(&step.id))
        .with("record", step.target().map(record))
        .with("current", step.expected().map(record))
        .with("value", step.wanted_value())
        .with("needs", List(needs.into_iter().map(|index| index as f64 + 1.0)))
}

pub(super) fn placement(placement: &Placement) -> Fields {
    let offset = match placement.destination {
        Destination::Offset(offset) => Some(Value::Vector(offset)),
        Destination::At(_) => None,
    };
    Fields::default().with("yaw", placement.yaw).with("offset", offset.as_ref())
}
