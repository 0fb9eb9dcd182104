//! The model as Lua gets it. `lua/types/runtime.lua` has the same shapes from the other side.

use super::wire::{List, WireTable};
use crate::changes::plan::{Destination, Placement, Step};
use crate::model::{Header, RecordRef, Value, id};

pub(super) fn base<'a>(
    op: &str,
    header: &Header,
    options: impl IntoIterator<Item = (&'a String, &'a Value)>,
) -> WireTable {
    WireTable::default()
        .with("op", op)
        .with("map", header.map.as_str())
        .with("session", header.session.as_deref())
        .with("options", options.into_iter().collect::<WireTable>())
}

pub(super) fn record(record: RecordRef<'_>) -> WireTable {
    let fields = record.fields();
    let (properties, extra) = fields.properties_and_extra();
    let transform = if fields.pos.is_nil() && fields.ang.is_nil() {
        None
    } else {
        Some(WireTable::default().with("pos", fields.pos).with("ang", fields.ang))
    };
    let bounds = if fields.bounds().is_some() {
        Some(WireTable::default().with("min", fields.min).with("max", fields.max))
    } else {
        None
    };
    WireTable::default()
        .with("localId", id::local(record.id))
        .with("type", fields.kind)
        .with("parent", record.parent().map(id::local))
        .with("transform", transform)
        .with("label", fields.label)
        .with("bounds", bounds)
        .with("properties", properties)
        .with("extra", extra)
}

pub(super) fn step(step: &Step, needs: Vec<usize>) -> WireTable {
    WireTable::default()
        .with("op", step.op.name())
        .with("adapter", step.adapter())
        .with("id", id::local(&step.id))
        .with("record", step.target().map(record))
        .with("current", step.expected().map(record))
        .with("value", step.wanted_value())
        .with("needs", List(needs.into_iter().map(|index| index as f64 + 1.0)))
}

pub(super) fn placement(placement: &Placement) -> WireTable {
    let offset = match placement.destination {
        Destination::Offset(offset) => Some(Value::Vector(offset)),
        Destination::At(_) => None,
    };
    WireTable::default().with("yaw", placement.yaw).with("offset", offset.as_ref())
}
