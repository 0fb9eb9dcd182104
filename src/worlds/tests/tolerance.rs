use bstr::BString;
use mlua::{Function, Lua};
use serde::Deserialize;

use super::{agent_lua, persistent, snapshot};
use crate::changes::diff::diff;
use crate::model::tolerance::TOLERANCE;
use crate::model::{AdapterStamp, Record, Value};
use crate::worlds::script::wire::WireTable;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ToleranceTable {
    number: Vec<ToleranceCase<f64>>,
    position: Vec<ToleranceCase<[f64; 3]>>,
    angle: Vec<ToleranceCase<[f64; 3]>>,
    orientation: Vec<ToleranceCase<[f64; 3]>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct ToleranceCase<T> {
    a: T,
    b: T,
    same: bool,
}

const GUARD: &str = r#"
    local expected, found, tolerance, orientation = ...
    local function decode(bytes)
      return (require("agent.unwire")(bytes, 1, require("shared.geometry"), function() end))
    end
    local step, angles = { current = decode(expected) }, orientation and "orientation" or nil
    local passed, problem = pcall(require("agent.guard"), step, decode(found), tolerance, angles)
    assert(passed or problem.kind == "stale_object", problem)
    return passed"#;

fn same_in_lua(lua: &Lua, old: &Record, new: &Record, orientation: bool) -> bool {
    let guard: Function = lua.load(GUARD).into_function().unwrap();
    guard.call((encode(old), encode(new), TOLERANCE, orientation)).unwrap()
}

fn encode(record: &Record) -> BString {
    let transform = WireTable::default()
        .with("pos", record.pos.map(Value::Vector).as_ref())
        .with("ang", record.ang.map(Value::Angle).as_ref());
    let properties = Value::Table(record.properties.clone());
    WireTable::default().with("transform", transform).with("properties", &properties).finish().into()
}

fn same_in_rust(old: &Record, new: &Record, orientation: bool) -> bool {
    let stamp = AdapterStamp { orientation, ..persistent() };
    diff(&snapshot(stamp.clone(), [old.clone()]), &snapshot(stamp, [new.clone()])).unwrap().is_empty()
}

/// `record` puts one side of a case into a record.
fn check<T: Copy + std::fmt::Debug>(cases: &[ToleranceCase<T>], orientation: bool, record: impl Fn(T) -> Record) {
    let lua = agent_lua();
    for case in cases {
        for (old, new) in [(record(case.a), record(case.b)), (record(case.b), record(case.a))] {
            assert_eq!(same_in_rust(&old, &new, orientation), case.same, "Rust: {case:?}");
            assert_eq!(same_in_lua(&lua, &old, &new, orientation), case.same, "Lua: {case:?}");
        }
    }
}

fn thing() -> Record {
    Record::new("a:1", "thing")
}

#[test]
fn the_diff_and_the_agents_guard_follow_the_table() {
    let table: ToleranceTable = toml::from_str(include_str!("../../../tests/rules/tolerance.toml")).unwrap();
    check(&table.number, false, |number| thing().with("value", number));
    check(&table.position, false, |pos| thing().at(pos));
    check(&table.position, false, |pos| thing().with("value", Value::Vector(pos)));
    check(&table.orientation, true, |ang| Record { ang: Some(ang), ..thing() });
    check(&table.angle, false, |ang| Record { ang: Some(ang), ..thing() });
    // An adapter's `angles` does not reach into properties.
    check(&table.angle, true, |ang| thing().with("value", Value::Angle(ang)));
}
