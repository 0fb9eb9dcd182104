//! The Lua thread: makes the state, and gives `lua/host/main.lua` the few things that only Rust can do.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};

use bstr::BString;
use mlua::{
    FromLuaMulti, Function, HookTriggers, IntoLua, IntoLuaMulti, Lua, LuaOptions, StdLib, Table, Value, Variadic,
    VmState,
};

use super::codecs::add_codecs;
use super::files::add_files;
use super::{Disk, DiskError, LuaMessage, Parameter, Setup, SqlQuery, Stat};
use crate::worlds::live::Game;
use crate::worlds::script::RUNTIME;

/// The Lua thread's line to the thread that waits for it.
#[derive(Clone)]
pub(super) struct Caller {
    pub outbox: SyncSender<LuaMessage>,
    /// Set once the request is given up. From then on no `pcall` catches an error, and the disk is out of reach.
    pub stop: Arc<AtomicBool>,
}

impl Caller {
    fn send(&self, message: LuaMessage) -> mlua::Result<()> {
        self.outbox.send(message).map_err(mlua::Error::runtime)
    }

    fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    fn stop_for_lack_of_memory(&self) {
        self.stop.store(true, Ordering::Relaxed);
        drop(self.send(LuaMessage::OutOfMemory));
    }
}

/// Answers requests until the caller hangs up or Lua fails.
pub(super) fn serve(setup: &Setup, inbox: &Receiver<Vec<u8>>, caller: &Caller) {
    let Err(error) = answer_requests(setup, inbox, caller) else { return };
    if is_out_of_memory(&error) {
        caller.stop_for_lack_of_memory();
    } else {
        // The lines after the first are a traceback.
        let cause = error.to_string().lines().next().unwrap_or_default().to_owned();
        drop(caller.send(LuaMessage::Crashed(cause)));
    }
}

fn answer_requests(setup: &Setup, inbox: &Receiver<Vec<u8>>, caller: &Caller) -> mlua::Result<()> {
    let libraries = StdLib::STRING | StdLib::TABLE | StdLib::MATH | StdLib::BIT | StdLib::OS | StdLib::JIT;
    let lua = Lua::new_with(libraries, LuaOptions::default())?;
    if !setup.is_short_lived {
        make_stoppable(&lua, caller.clone())?;
    }
    let require = install_require(&lua)?;
    let sandbox: Table = require.call("host.sandbox")?;
    let answered = run_main(&lua, &require.call("host.main")?, setup, inbox, caller);
    // Raising an error takes memory too, so the one that arrives here need not name the cause.
    lua.set_memory_limit(0)?;
    if sandbox.get("is_out_of_memory")? {
        return Err(mlua::Error::MemoryError(String::new()));
    }
    answered
}

fn run_main(lua: &Lua, main: &Function, setup: &Setup, inbox: &Receiver<Vec<u8>>, caller: &Caller) -> mlua::Result<()> {
    let answer: Function = main.call(bridge(lua, setup, caller)?)?;
    for request in inbox {
        answer.call::<()>(lua.create_string(request)?)?;
        caller.send(LuaMessage::Answered)?;
    }
    Ok(())
}

fn is_out_of_memory(error: &mlua::Error) -> bool {
    match error {
        mlua::Error::MemoryError(_) => true,
        mlua::Error::CallbackError { cause, .. } => is_out_of_memory(cause),
        _ => false,
    }
}

/// Has Lua look at the stop flag now and then. Compiled loops never call a hook, so this turns the JIT off.
fn make_stoppable(lua: &Lua, caller: Caller) -> mlua::Result<()> {
    lua.load("jit.off()").exec()?;
    lua.set_global_hook(HookTriggers::new().every_nth_instruction(10_000), move |_, _| {
        if caller.is_stopped() { Err(mlua::Error::runtime("stopped")) } else { Ok(VmState::Continue) }
    })
}

/// Installs a `require` over the embedded modules.
fn install_require(lua: &Lua) -> mlua::Result<Function> {
    let loaded = lua.create_table()?;
    let preloaded: Table = lua.named_registry_value("_PRELOAD")?;
    loaded.set("string.buffer", preloaded.get::<Function>("string.buffer")?.call::<Value>(())?)?;
    let require = lua.create_function(move |lua, name: String| {
        if !loaded.contains_key(name.as_str())? {
            let path = name.replace('.', "/");
            let (_, source) =
                RUNTIME.iter().find(|(known, _)| *known == path).ok_or_else(|| mlua::Error::runtime(&name))?;
            loaded.set(name.as_str(), lua.load(*source).set_name(format!("={path}")).eval::<Value>()?)?;
        }
        loaded.get::<Value>(name)
    })?;
    lua.globals().set("require", &require)?;
    Ok(require)
}

/// The table that `lua/host/main.lua` knows as `mapledger.Bridge`.
fn bridge(lua: &Lua, setup: &Setup, caller: &Caller) -> mlua::Result<Table> {
    let bridge = lua.create_table()?;
    add_settings(lua, &bridge, setup)?;
    add_files(lua, &bridge, setup)?;
    add_codecs(lua, &bridge, setup.limits.memory)?;
    add_messages(lua, &bridge, caller, setup.limits.memory)?;
    add_disk(lua, &bridge, &SharedDisk { disk: setup.disk.clone(), caller: caller.clone() })?;
    Ok(bridge)
}

fn add_settings(lua: &Lua, bridge: &Table, setup: &Setup) -> mlua::Result<()> {
    // A Luanti world that is only ever read as saved data need not have said what it is.
    let games: &[&str] = if setup.game == Game::Luanti { &["luanti"] } else { &["gmod", "luanti"] };
    bridge.set("games", games)?;
    if let Some(conditions) = &setup.conditions {
        bridge.set("conditions", lua.create_string(conditions)?)?;
    }
    bridge.set("map", setup.map.as_str())
}

fn add_messages(lua: &Lua, bridge: &Table, caller: &Caller, memory_limit: usize) -> mlua::Result<()> {
    add_function(lua, bridge, "deliver", caller, |_, caller, piece: BString| {
        caller.send(LuaMessage::Piece(piece.into()))
    })?;
    add_function(lua, bridge, "enter", caller, move |lua, caller, adapter: String| {
        // What earlier adapters still hold does not count against this one.
        let ceiling = lua.used_memory() + memory_limit;
        lua.set_memory_limit(ceiling)?;
        caller.send(LuaMessage::Entered(adapter))?;
        Ok(ceiling)
    })?;
    add_function(lua, bridge, "print", caller, |_, caller, line: BString| caller.send(LuaMessage::Printed(line)))?;
    add_function(lua, bridge, "is_stopped", caller, |_, caller, ()| Ok(caller.is_stopped()))
}

/// Adds a function that has a copy of `state` to itself.
pub(super) fn add_function<S: Clone + 'static, A: FromLuaMulti, R: IntoLuaMulti>(
    lua: &Lua,
    bridge: &Table,
    name: &str,
    state: &S,
    function: impl Fn(&Lua, &S, A) -> mlua::Result<R> + 'static,
) -> mlua::Result<()> {
    let state = state.clone();
    bridge.set(name, lua.create_function(move |lua, arguments| function(lua, &state, arguments))?)
}

#[derive(Clone)]
struct SharedDisk {
    disk: Arc<Mutex<dyn Disk>>,
    caller: Caller,
}

impl SharedDisk {
    fn tell(&self, note: impl FnOnce(&mut dyn Disk)) {
        let mut disk = self.disk.lock().unwrap_or_else(PoisonError::into_inner);
        if !self.caller.is_stopped() {
            note(&mut *disk);
        }
    }

    fn with<T: IntoLua>(&self, lua: &Lua, work: impl FnOnce(&mut dyn Disk) -> Result<T, DiskError>) -> DiskReply {
        let failure = |message: &str, is_from_sqlite| (Value::Nil, Some(message.to_owned()), is_from_sqlite);
        let mut disk = self.disk.lock().unwrap_or_else(PoisonError::into_inner);
        // A thread that was given up on may still be running. It must not touch what the next one stages.
        if self.caller.is_stopped() {
            return failure("stopped", false);
        }
        // The results are strings and tables, which only a lack of memory keeps out of Lua.
        match work(&mut *disk).and_then(|value| value.into_lua(lua).map_err(|_| DiskError::OutOfMemory)) {
            Ok(value) => (value, None, false),
            Err(DiskError::Raise(message)) => failure(&message, false),
            Err(DiskError::Query(message)) => failure(&message, true),
            Err(DiskError::OutOfMemory) => {
                self.caller.stop_for_lack_of_memory();
                failure("stopped", false)
            }
        }
    }
}

/// The result; or else nil, a message that Lua raises as a plain string, and whether that is SQLite's own.
type DiskReply = (Value, Option<String>, bool);

impl IntoLua for Stat {
    fn into_lua(self, lua: &Lua) -> mlua::Result<Value> {
        let table = lua.create_table_from([("size", self.size), ("time", self.time)])?;
        table.set("is_folder", self.is_folder)?;
        Ok(Value::Table(table))
    }
}

/// Whether the error that is being handled came from a call of `error` or `assert`.
fn is_raised_deliberately(lua: &Lua) -> mlua::Result<bool> {
    let raisers: [Function; 2] = [lua.globals().get("error")?, lua.globals().get("assert")?];
    // The levels before the raiser's are this function and the error handler.
    Ok((0..4).any(|level| lua.inspect_stack(level, |frame| raisers.contains(&frame.function())) == Some(true)))
}

fn add_disk(lua: &Lua, bridge: &Table, shared: &SharedDisk) -> mlua::Result<()> {
    let mut database = String::new();
    shared.tell(|disk| {
        disk.note_starting();
        database = disk.database_name();
    });
    bridge.set("database", database)?;
    add_function(lua, bridge, "note_started", shared, |_, shared, ()| {
        shared.tell(|disk| disk.note_started());
        Ok(())
    })?;
    add_function(lua, bridge, "note_entered", shared, |_, shared, ()| {
        shared.tell(|disk| disk.note_adapter_entered());
        Ok(())
    })?;
    add_function(lua, bridge, "note_raised", shared, |lua, shared, ()| {
        let is_deliberate = is_raised_deliberately(lua)?;
        shared.tell(|disk| disk.note_adapter_raised(is_deliberate));
        Ok(())
    })?;
    add_function(lua, bridge, "read", shared, |lua, shared, path: String| {
        Ok(shared.with(lua, |disk| Ok(disk.read(&path)?.map(BString::from))))
    })?;
    add_function(lua, bridge, "list", shared, |lua, shared, path: String| {
        Ok(shared.with(lua, |disk| disk.list(&path)))
    })?;
    add_function(lua, bridge, "stat", shared, |lua, shared, path: String| {
        Ok(shared.with(lua, |disk| disk.stat(&path)))
    })?;
    add_function(lua, bridge, "write", shared, |lua, shared, (path, content): (String, Option<BString>)| {
        Ok(shared.with(lua, |disk| disk.write(&path, content.map(Into::into)).map(|()| Value::Nil)))
    })?;
    add_function(lua, bridge, "sql", shared, |lua, shared, arguments: (bool, bool, String, Variadic<Value>)| {
        let (may_write, as_text, text, values) = arguments;
        Ok(shared.with(lua, |disk| {
            let parameters = values.iter().map(parameter).collect::<Result<_, _>>().map_err(DiskError::Raise)?;
            disk.sql(SqlQuery { text: &text, parameters, may_write, as_text }, &shared.caller.stop).map(BString::from)
        }))
    })
}

fn parameter(value: &Value) -> Result<Parameter, String> {
    Ok(match value {
        Value::Nil => Parameter::Null,
        Value::Boolean(truth) => Parameter::Number(u8::from(*truth).into()),
        Value::Integer(number) => Parameter::Number(*number as f64),
        Value::Number(number) if number.is_nan() => {
            return Err("ctx.sql cannot bind NaN, which SQLite would store as NULL".to_owned());
        }
        Value::Number(number) => Parameter::Number(*number),
        Value::String(text) => Parameter::Text(text.as_bytes().to_vec()),
        // What `ctx.blob` makes.
        Value::Table(table) if let Ok(Value::String(bytes)) = table.raw_get("blob") => {
            Parameter::Blob(bytes.as_bytes().to_vec())
        }
        other => return Err(format!("ctx.sql cannot bind a {}", other.type_name())),
    })
}
