//! The Luanti setting `areas.filename`, which moves the file of the `areas` mod.
//!
//! A world does not say which settings file its server uses, so this looks in the usual places.

use std::fs;
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;

use super::WorldConfig;
use crate::advice::Warning;
use crate::model::Value;
use crate::model::spelling::with_slashes;
use crate::storage::format::luanti::setting;

pub(super) const ADAPTER: &str = "luanti_areas";
const DEFAULT_FILE: &str = "areas.dat";
/// Where the agent notes the setting that the server last started with.
const AGENT_NOTE: &str = "mapledger.conf";

pub(super) struct AreasSetting {
    /// The settings file that has it.
    settings: PathBuf,
    value: PathBuf,
    /// The file's path in the world's folder, if it is in there.
    pub in_world: Option<PathBuf>,
}

impl AreasSetting {
    pub fn find(world: &Path) -> Option<Self> {
        let world = dunce::canonicalize(world).ok()?;
        settings_files(&world).into_iter().find_map(|settings| {
            let value = setting(&fs::read(&settings).ok()?, "areas.filename")?.to_path_lossy().into_owned();
            Some(Self { in_world: inside(&world, &value), settings, value })
        })
    }

    /// What the adapter's option `file` has to be, unless the default will do or no value would.
    pub fn option(&self) -> Option<String> {
        let file = self.in_world.as_ref().filter(|file| *file != Path::new(DEFAULT_FILE))?;
        Some(with_slashes(file))
    }

    pub fn into_warning(self) -> Warning {
        Warning::AreasFileMoved { settings: self.settings, file: self.value, in_world: self.in_world }
    }
}

/// The warning to give if, on saved data, the world's adapter would use another file than the mod does.
pub(super) fn wrong_file(world: &WorldConfig, folder: &Path) -> Option<Warning> {
    if !world.adapters.iter().any(|entry| entry.0 == ADAPTER) {
        return None;
    }
    let setting = AreasSetting::find(folder)?;
    let option = world.options.get(ADAPTER).and_then(|options| options.0.get("file")).and_then(Value::as_str);
    let used = tidy(Path::new(option.unwrap_or(DEFAULT_FILE)));
    if setting.in_world == Some(used) { None } else { Some(setting.into_warning()) }
}

/// The likeliest first. The agent's note is last, since the settings may have been edited after it was written.
pub(super) fn settings_files(world: &Path) -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = world.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|ending| ending == "conf") && !file.ends_with(AGENT_NOTE));
    files.sort();
    // The engine keeps minetest.conf beside its `worlds` folder.
    files.extend(world.ancestors().skip(1).take(2).map(|folder| folder.join("minetest.conf")));
    if world.starts_with("/var/games/minetest-server") {
        files.push("/etc/minetest/minetest.conf".into());
    }
    files.push(world.join(AGENT_NOTE));
    files
}

/// A relative path starts where the server is run, which is taken to be the folder above the world from which it leads
/// into the world, or else the world itself if the file is there.
fn inside(world: &Path, file: &Path) -> Option<PathBuf> {
    let from = |start: &Path| {
        let path = tidy(&start.join(file));
        // The file itself may be lost, but a link on the way to its folder still has to be followed.
        let folder = dunce::canonicalize(path.parent()?).ok()?;
        Some(folder.strip_prefix(world).ok()?.join(path.file_name()?))
    };
    let from_above = world.ancestors().skip(1).find_map(from);
    from_above.or_else(|| from(world).filter(|path| world.join(path).exists()))
}

fn tidy(path: &Path) -> PathBuf {
    path.components().filter(|part| *part != Component::CurDir).collect()
}
