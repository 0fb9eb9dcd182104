use std::collections::BTreeMap;

use bstr::{BString, ByteSlice};
use mlua::Function;
use serde::Deserialize;

use super::{agent_lua, persistent, snapshot};
use crate::changes::diff::Aliases;
use crate::changes::identity::Source;
use crate::changes::plan::{Plan, Reading, RestoreOptions, StepResult, plan_restore};
use crate::error::{Result, WorldError};
use crate::model::registry::{Adapter, Registry};
use crate::model::{Header, Record, Scope, id};
use crate::worlds::script::{Runtime, Scripts};
use crate::worlds::{Action, Batch, Written};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StepsTable {
    case: Vec<StepsCase>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct StepsCase {
    name: String,
    world: Vec<String>,
    target: Vec<String>,
    rebuild: bool,
    fails: Vec<String>,
    new_ids: BTreeMap<String, String>,
    calls: Vec<String>,
    results: Vec<String>,
}

/// What a runner did, in the words of the table.
#[derive(Debug, PartialEq)]
struct ObservedRun {
    calls: Vec<String>,
    results: Vec<String>,
}

impl ObservedRun {
    fn new(calls: Vec<String>, written: &Written) -> Self {
        Self { calls, results: written.results.iter().map(describe_result).collect() }
    }
}

fn describe_result(result: &StepResult) -> String {
    let outcome = format!("{:?}", result.outcome).to_lowercase();
    match &result.present {
        Some(present) => format!("{outcome} as {}", id::local(present)),
        None => outcome,
    }
}

fn parse_object(text: &str) -> Record {
    let (family, value) = text.split_once(" = ").unwrap_or((text, ""));
    let mut ids = family.split(" under ").map(|local| id::join("a", local));
    let record = Record::new(ids.next().unwrap(), "thing").with("value", value);
    Record { parent: ids.next(), ..record }
}

fn plan(case: &StepsCase) -> Plan {
    let world = Reading {
        snapshot: snapshot(persistent(), case.world.iter().map(|text| parse_object(text))),
        registry: Registry::from([("a".to_owned(), Adapter::new(Scope::Persistent))]),
    };
    let target = snapshot(persistent(), case.target.iter().map(|text| parse_object(text)));
    let source = Source::new(target.header.place(), None);
    let options = RestoreOptions::default().rebuild(case.rebuild);
    plan_restore(&target, source, &world, Aliases::default(), &options).unwrap()
}

fn run_in_rust(case: &StepsCase, batch: &Batch<'_>) -> ObservedRun {
    let mut calls = Vec::new();
    let written = batch.run(|action| {
        let (op, record) = match action {
            Action::Remove(record) => ("remove", record),
            Action::Create(record) => ("create", record),
            Action::Update(record) => ("update", record),
            Action::Set(..) => unreachable!("no case has a resource"),
        };
        let local = id::local(&record.id);
        let call = match &record.parent {
            Some(parent) => format!("{op} {local} under {}", id::local(parent)),
            None => format!("{op} {local}"),
        };
        calls.push(call.clone());
        if case.fails.contains(&call) {
            return Err(WorldError::Other("as the case asks".into()).into());
        }
        Ok(case.new_ids.get(local).map(|new| id::join("a", new)))
    });
    ObservedRun::new(calls, &written)
}

/// The shared runner with one adapter, which notes its calls in the global `CALLS`.
const RUNNER: &str = r#"
    local fails, new_ids, live = ...
    CALLS = {}
    local adapter = { id = "a" }
    for _, op in ipairs({ "create", "update", "remove" }) do
      adapter[op] = function(_, record)
        local call = op .. " " .. record.localId .. (record.parent and " under " .. record.parent or "")
        table.insert(CALLS, call)
        for _, failing in ipairs(fails) do assert(call ~= failing) end
        return new_ids[record.localId]
      end
    end
    local function nothing() end
    local reply = {}
    local platform = {
      live = live, files = {}, wait = nothing, pause = nothing, enter = nothing, locate = nothing, check_limits = nothing,
      send = function(value) table.insert(reply, (require("shared.wire").encode(value))) end,
    }
    local runner = require("shared.runner").new(platform, { { name = "a.lua", chunk = function() return adapter end } })
    return function(request)
      runner:answer((require("agent.unwire")(request, 1, require("shared.geometry"), nothing)))
      return table.concat(reply)
    end"#;

struct DirectRuntime(Function);

impl Runtime for DirectRuntime {
    fn call(&mut self, request: &[u8], receive: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        receive(&self.0.call::<BString>(request.as_bstr()).unwrap())
    }
}

fn run_in_lua(case: &StepsCase, batch: &Batch<'_>, is_live: bool) -> ObservedRun {
    let lua = agent_lua();
    let answer = lua.load(RUNNER).call((case.fails.clone(), case.new_ids.clone(), is_live)).unwrap();
    let written = Scripts::new(DirectRuntime(answer), Header::new("arena"), is_live).write(batch, &Default::default());
    ObservedRun::new(lua.globals().get("CALLS").unwrap(), &written)
}

#[test]
fn both_runners_follow_the_table() {
    let table: StepsTable = toml::from_str(include_str!("../../../tests/rules/steps.toml")).unwrap();
    let mut wrong = Vec::new();
    for case in table.case {
        let plan = plan(&case);
        let batch = Batch::new(&plan.steps, &plan.aliases);
        let expected = ObservedRun { calls: case.calls.clone(), results: case.results.clone() };
        for (runner, run) in [("Rust", run_in_rust(&case, &batch)), ("Lua", run_in_lua(&case, &batch, true))] {
            if run != expected {
                wrong.push(format!("{}, in {runner}: {run:?}", case.name));
            }
        }

        let first_failure = case.calls.iter().position(|call| case.fails.contains(call));
        let saved_calls = first_failure.map_or(&case.calls[..], |index| &case.calls[..=index]);
        let saved = run_in_lua(&case, &batch, false);
        if saved.calls != saved_calls {
            wrong.push(format!("{}, on saved data: {saved:?}", case.name));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
