//! The rules that exist in both Rust and Lua. Each table in `tests/rules/` is run against both.

mod sql;
mod steps;
mod tolerance;

use mlua::Lua;

use super::script::RUNTIME;
use crate::model::{AdapterStamp, Header, Record, Scope, Snapshot};

fn source(module: &str) -> &'static str {
    RUNTIME.iter().find(|(path, _)| *path == module).unwrap().1
}

/// A Lua state whose `require` loads the embedded modules as the agent does.
fn agent_lua() -> Lua {
    let lua = Lua::new();
    let compile = lua.create_function(|lua, path: String| lua.load(source(&path)).set_name(path).into_function());
    let loader: mlua::Function = lua.load(source("agent/loader")).eval().unwrap();
    let require: mlua::Function = loader.call((compile.unwrap(), lua.globals())).unwrap();
    lua.globals().set("require", require).unwrap();
    lua
}

/// A snapshot by the one adapter `a`.
fn snapshot(stamp: AdapterStamp, records: impl IntoIterator<Item = Record>) -> Snapshot {
    let mut header = Header::new("arena");
    header.adapters.insert("a".to_owned(), stamp);
    Snapshot::new(header, records).unwrap()
}

fn persistent() -> AdapterStamp {
    AdapterStamp::new(Scope::Persistent)
}
