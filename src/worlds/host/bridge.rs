//! The Lua thread: makes the state, and gives `lua/host/main.lua` the few things that only Rust can do.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};

use bstr::BString;
use mlua::chunk::ChunkMode;
use mlua::{Function, HookTriggers, Lua, LuaOptions, StdLib, Table, Value, Variadic, VmState};

use super::{Disk, Message, Parameter, Query, Setup};
use crate::worlds::script::{RUNTIME, Script};

pub(super) fn serve(setup: &Setup, inbox: &Receiver<Vec<u8>>, outbox: &SyncSender<Message>, stop: &Arc<AtomicBool>) {
    let serve = || -> mlua::Result<()> {
        let libraries = StdLib::STRING | StdLib::TABLE | StdLib::MATH | StdLib::BIT | StdLib::OS | StdLib::JIT;
        let lua = Lua::new_with(libraries, LuaOptions::default())?;
        if !setup.is_short_lived {
            make_stoppable(&lua, stop.clone())?;
        }
        let main: Function = require(&lua, "host.main")?;
        let answer: Function = main.call(bridge(&lua, setup, outbox, stop)?)?;
        for request in inbox {
            answer.call::<()>(lua.create_string(request)?)?;
            drop(outbox.send(Message::Answered));
        }
        Ok(())
    };
    if let Err(error) = serve() {
        let text = error.to_string();
        let cause = text.lines().next().unwrap_or_default().to_owned();
        drop(outbox.send(if text.contains("not enough memory") {
            Message::OutOfMemory
        } else {
            Message::Crashed(cause)
        }));
    }
}

/// Compiled loops never call a hook, so the JIT has to go.
fn make_stoppable(lua: &Lua, stop: Arc<AtomicBool>) -> mlua::Result<()> {
    lua.load("jit.off()").exec()?;
    lua.set_global_hook(HookTriggers::new().every_nth_instruction(10_000), move |_, _| {
        match stop.load(Ordering::Relaxed) {
            true => Err(mlua::Error::runtime("stopped")),
            false => Ok(VmState::Continue),
        }
    })
}

/// Installs a `require` over the embedded modules, and loads one with it.
fn require(lua: &Lua, name: &str) -> mlua::Result<Function> {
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
    require.call(name)
}

fn bridge(lua: &Lua, setup: &Setup, outbox: &SyncSender<Message>, stop: &Arc<AtomicBool>) -> mlua::Result<Table> {
    let bridge = lua.create_table()?;
    let compile = |script: &Script| source(lua, script);
    bridge.set("adapters", setup.adapters.iter().map(compile).collect::<mlua::Result<Vec<_>>>()?)?;
    bridge.set("map", setup.map.as_str())?;
    bridge.set("fixture", setup.fixture.as_ref().map(compile).transpose()?)?;
    bridge.set("conditions", setup.conditions.as_ref().map(|bytes| lua.create_string(bytes)).transpose()?)?;

    let sender = outbox.clone();
    let deliver =
        move |_: &Lua, piece: BString| sender.send(Message::Piece(piece.into())).map_err(mlua::Error::runtime);
    bridge.set("deliver", lua.create_function(deliver)?)?;
    let (sender, memory) = (outbox.clone(), setup.limits.memory);
    let enter = move |lua: &Lua, adapter: String| {
        lua.set_memory_limit(lua.used_memory() + memory)?;
        sender.send(Message::Entered(adapter)).map_err(mlua::Error::runtime)
    };
    bridge.set("enter", lua.create_function(enter)?)?;
    let stopped = stop.clone();
    bridge.set("is_stopped", lua.create_function(move |_, ()| Ok(stopped.load(Ordering::Relaxed)))?)?;
    let printer = setup.printer.clone();
    let print = move |_: &Lua, line: BString| {
        printer.iter().for_each(|print| print(&line.to_string()));
        Ok(())
    };
    bridge.set("print", lua.create_function(print)?)?;
    let files: BTreeSet<String> =
        setup.adapters.iter().chain(&setup.fixture).map(|script| format!("@{}", script.name)).collect();
    bridge.set("locate", lua.create_function(move |lua, ()| Ok(locate(lua, &files)))?)?;
    add_disk(lua, &bridge, &setup.disk, stop)?;
    Ok(bridge)
}

fn source(lua: &Lua, script: &Script) -> mlua::Result<Table> {
    let source = lua.create_table_from([("name", script.name.as_str())])?;
    match lua.load(&script.code).set_name(format!("@{}", script.name)).set_mode(ChunkMode::Text).into_function() {
        Ok(chunk) => source.set("chunk", chunk)?,
        Err(mlua::Error::SyntaxError { message, .. }) => source.set("problem", message)?,
        Err(error) => source.set("problem", error.to_string())?,
    }
    Ok(source)
}

/// The file and line of the innermost call in one of `files`.
fn locate(lua: &Lua, files: &BTreeSet<String>) -> Option<String> {
    let frame = |level| {
        lua.inspect_stack(level, |frame| {
            let file = frame.source().source.filter(|file| files.contains(&**file))?;
            Some(format!("{}:{}", &file[1..], frame.current_line()?))
        })
    };
    (0..32).map_while(frame).flatten().next()
}

/// Each function returns its value, or nil and a message, which Lua raises as a plain string.
fn add_disk(lua: &Lua, bridge: &Table, disk: &Arc<Mutex<dyn Disk>>, stop: &Arc<AtomicBool>) -> mlua::Result<()> {
    fn on_disk<T>(
        shared: &Shared,
        work: impl FnOnce(&mut dyn Disk) -> Result<T, String>,
    ) -> mlua::Result<Result<T, String>> {
        let mut disk = shared.0.lock().unwrap_or_else(PoisonError::into_inner);
        // A thread that was given up on must not touch what its successor stages.
        Ok(if shared.1.load(Ordering::Relaxed) { Err("stopped".to_owned()) } else { work(&mut *disk) })
    }
    type Shared = (Arc<Mutex<dyn Disk>>, Arc<AtomicBool>);
    let [reading, listing, writing, querying]: [Shared; 4] = std::array::from_fn(|_| (disk.clone(), stop.clone()));

    let read = move |_: &Lua, path: String| on_disk(&reading, |disk| Ok(disk.read(&path)?.map(BString::from)));
    bridge.set("read", lua.create_function(read)?)?;
    bridge.set("list", lua.create_function(move |_, path: String| on_disk(&listing, |disk| disk.list(&path)))?)?;
    let write = move |_: &Lua, (path, content): (String, Option<BString>)| {
        on_disk(&writing, |disk| disk.write(&path, content.map(Into::into)))
    };
    bridge.set("write", lua.create_function(write)?)?;
    let sql = move |_: &Lua, (may_write, text, values): (bool, String, Variadic<Value>)| {
        on_disk(&querying, |disk| {
            let parameters = values.iter().map(parameter).collect::<Result<_, _>>()?;
            disk.sql(Query { text: &text, parameters, may_write }, &querying.1).map(BString::from)
        })
    };
    bridge.set("sql", lua.create_function(sql)?)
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
        Value::String(text) => Parameter::Bytes(text.as_bytes().to_vec()),
        other => return Err(format!("ctx.sql cannot bind a {}", other.type_name())),
    })
}
