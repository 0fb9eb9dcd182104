//! The Lua files that users wrote: compiling them, finding those that they `include`, and their calls on the stack.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use mlua::chunk::ChunkMode;
use mlua::{Lua, Table};

use super::Setup;
use super::bridge::add_function;
use crate::storage::durable::folder_of;
use crate::storage::location::Location;
use crate::worlds::confine;
use crate::worlds::mirror::Mirror;
use crate::worlds::script::{SHIPPING_FOLDER, Script};

const MAX_LEVELS: usize = 64;
const MAX_FRAMES: usize = 16;

/// A call in a user's file.
struct Frame {
    file: String,
    line: usize,
    function: Option<String>,
}

/// Where each file that has been compiled lies, by its name.
#[derive(Clone, Default)]
struct Origins(Rc<RefCell<BTreeMap<String, PathBuf>>>);

impl Origins {
    fn note(&self, script: &Script) {
        if let Some(origin) = &script.origin {
            self.0.borrow_mut().insert(script.name.clone(), origin.clone());
        }
    }

    /// The folder of the innermost file on the stack.
    fn calling_folder(&self, lua: &Lua) -> Option<PathBuf> {
        let frame = frames(lua).into_iter().next()?;
        Some(folder_of(self.0.borrow().get(&frame.file)?).to_owned())
    }
}

pub(super) fn add_files(lua: &Lua, bridge: &Table, setup: &Setup) -> mlua::Result<()> {
    let origins = Origins::default();
    for (name, scripts) in [("adapters", &setup.adapters), ("fixtures", &setup.fixtures)] {
        let mut sources = Vec::new();
        for script in scripts {
            origins.note(script);
            sources.push(compile(lua, script)?);
        }
        bridge.set(name, sources)?;
    }

    let (world, mirror) = (setup.folder.clone(), setup.mirror.clone());
    add_function(lua, bridge, "include", &origins, move |lua, origins, name: String| {
        match find_included(&name, origins.calling_folder(lua).as_deref(), &world, mirror.as_deref()) {
            Ok(script) => {
                origins.note(&script);
                Ok(Ok(compile(lua, &script)?))
            }
            Err(problem) => Ok(Err(format!("include: {problem}"))),
        }
    })?;
    add_function(lua, bridge, "calling_mod", &origins, |lua, origins, ()| {
        Ok(origins.calling_folder(lua).and_then(|folder| mod_name(&folder)))
    })?;
    add_function(lua, bridge, "trace", &(), |lua, (), ()| {
        let as_table = |frame: Frame| {
            let place = format!("{}:{}", frame.file, frame.line);
            lua.create_table_from([("place", Some(place)), ("name", frame.function)])
        };
        frames(lua).into_iter().map(as_table).collect::<mlua::Result<Vec<Table>>>()
    })
}

/// A `mapledger.Source`: the script's chunk, or why it does not compile.
fn compile(lua: &Lua, script: &Script) -> mlua::Result<Table> {
    let source = lua.create_table_from([("name", script.name.as_str())])?;
    match lua.load(&script.code).set_name(format!("@{}", script.name)).set_mode(ChunkMode::Text).into_function() {
        Ok(chunk) => source.set("chunk", chunk)?,
        Err(mlua::Error::SyntaxError { message, .. }) => source.set("problem", message)?,
        Err(error) => source.set("problem", error.to_string())?,
    }
    Ok(source)
}

/// The innermost first. Only the names of users' chunks begin with `@`.
fn frames(lua: &Lua) -> Vec<Frame> {
    let levels = (0..MAX_LEVELS).map_while(|level| {
        lua.inspect_stack(level, |frame| {
            let file = frame.source().source?.strip_prefix('@')?.to_owned();
            Some(Frame { file, line: frame.current_line()?, function: frame.names().name.map(Into::into) })
        })
    });
    levels.flatten().take(MAX_FRAMES).collect()
}

/// The folder of the addon or mod that a file in `folder` belongs to.
fn addon_folder(folder: &Path) -> &Path {
    if folder.ends_with(SHIPPING_FOLDER) {
        return folder_of(folder);
    }
    folder.ancestors().find(|above| above.ends_with("lua")).map_or(folder, folder_of)
}

fn mod_name(folder: &Path) -> Option<String> {
    let root = folder.ancestors().find(|above| above.join("init.lua").is_file())?;
    let settings = std::fs::read_to_string(root.join("mod.conf")).unwrap_or_default();
    let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
    match pairs.find(|(key, _)| key.trim() == "name") {
        Some((_, name)) => Some(name.trim().to_owned()),
        None => Some(dunce::canonicalize(root).ok()?.file_name()?.to_str()?.to_owned()),
    }
}

/// Looks beside the calling file, and then, as the game does, in the `lua/` of its own addon and of all the others.
fn find_included(
    name: &str,
    calling_folder: Option<&Path>,
    world: &Path,
    mirror: Option<&Mirror>,
) -> Result<Script, String> {
    if !name.to_lowercase().ends_with(".lua") {
        return Err(format!("{name} is no .lua file"));
    }
    let mut roots: Vec<PathBuf> = Vec::new();
    if let Some(folder) = calling_folder {
        roots.extend([folder.to_owned(), addon_folder(folder).join("lua")]);
    }
    let origin = mirror.map_or_else(|| Location::from(world), |mirror| mirror.origin.clone());
    let addons = origin.join("addons").names().map_err(|error| error.to_string())?;
    roots.extend(addons.iter().map(|addon| world.join("addons").join(addon).join("lua")));
    roots.extend([world.join("lua"), world.join("gamemodes")]);
    if let Some(mirror) = mirror {
        let folders = roots.iter().filter_map(|root| root.strip_prefix(world).ok());
        let candidates: Vec<_> = folders.filter_map(|folder| confine(world, &folder.join(name)).ok()).collect();
        mirror.fetch_all(&candidates).map_err(|error| error.to_string())?;
    }

    for root in roots.iter().filter(|root| root.is_dir()) {
        let inside =
            confine(root, name.as_ref()).map_err(|_| format!("{name} leads out of the folders of Lua files"))?;
        if root.join(&inside).is_file() {
            return Script::read(&root.join(inside), name.to_owned()).map_err(|error| error.to_string());
        }
    }
    Err(format!("there is no {name} beside the calling file, nor in the lua/ folder of any addon"))
}
