//! `adapter new`: a working adapter, its fixture, and what editors need to check it.

use std::path::PathBuf;

use super::{PROJECT_FILE, Project, WorldConfig};
use crate::error::{Error, Result};
use crate::model::id;
use crate::storage::durable;
use crate::storage::format::text;
use crate::worlds::live::Game;
use crate::worlds::script::RUNTIME;

struct Template {
    adapter: &'static str,
    fixture: &'static str,
    /// The definitions that are of the other game.
    needless_types: &'static str,
}

const GMOD: Template = Template {
    adapter: include_str!("template/gmod_adapter.lua"),
    fixture: include_str!("template/gmod_fixture.lua"),
    needless_types: "types/luanti",
};
const LUANTI: Template = Template {
    adapter: include_str!("template/luanti_adapter.lua"),
    fixture: include_str!("template/luanti_fixture.lua"),
    needless_types: "types/gmod",
};
const FIXTURE: &str = "fixture.lua";
const LUARC: &str = "{\n  \"runtime.version\": \"LuaJIT\",\n  \"runtime.nonstandardSymbol\": [\"!=\", \"&&\", \"||\", \"!\", \"//\", \"/**/\", \"continue\"],\n  \"workspace.library\": [\"types\"]\n}\n";

/// Returns the files that it wrote or added to, relative to the project. `taken` are the ids that the world has.
pub(crate) fn new_adapter(project: &Project, world: &WorldConfig, name: &str, taken: &[String]) -> Result<Vec<String>> {
    if !id::is_adapter_name(name) {
        return Err(Error::usage(
            format!("`{name}` cannot be an adapter's id"),
            "An id matches [a-z][a-z0-9_]*, such as `turrets`.",
        ));
    }
    let file = format!("adapters/{name}.lua");
    if project.root.join(&file).exists() || taken.iter().any(|id| id == name) {
        return Err(Error::project(format!("there already is an adapter `{name}`"), "Choose another id."));
    }
    let global = camel_case(name);
    let fill = |template: &str| template.replace("new_adapter", name).replace("NewAdapter", &global).into_bytes();

    let template = if world.game == Game::Luanti { LUANTI } else { GMOD };
    let mut files = vec![
        (file.clone(), fill(template.adapter)),
        (FIXTURE.to_owned(), with_fixture(project.root.join(FIXTURE), fill(template.fixture))?),
    ];
    for (path, source) in RUNTIME.iter().filter(|(path, _)| path.starts_with("types/")) {
        if *path != template.needless_types {
            files.push((format!("{path}.lua"), (*source).into()));
        }
    }
    if !project.root.join(".luarc.json").exists() {
        files.push((".luarc.json".to_owned(), LUARC.into()));
    }
    let mut edit = project.edit(world)?;
    if !world.adapters.iter().any(|entry| project.root.join(&entry.0) == project.root.join("adapters")) {
        edit.add_adapter(&file);
    }
    // Any other fixture may be an addon's own code, which is not ours to add to.
    if !world.fixtures().iter().any(|fixture| fixture.trimmed() == FIXTURE) {
        edit.add_fixture(FIXTURE);
    }
    for (name, content) in &files {
        durable::write(&project.root.join(name), content)?;
    }
    edit.save()?;
    Ok(files.into_iter().map(|(name, _)| name).chain([PROJECT_FILE.to_owned()]).collect())
}

/// `street_lamps` as `StreetLamps`. An underscore with no word after it stays.
fn camel_case(id: &str) -> String {
    let mut camel = String::new();
    for word in id.split('_') {
        let (initial, rest) = word.split_at_checked(1).unwrap_or(("_", ""));
        camel.push_str(&initial.to_uppercase());
        camel.push_str(rest);
    }
    camel
}

/// The new part goes first, since an existing fixture may end in `return`.
fn with_fixture(path: PathBuf, mut new: Vec<u8>) -> Result<Vec<u8>> {
    if path.exists() {
        new.push(b'\n');
        new.extend(text::tidy(&path.display().to_string(), text::read_limited(&path, text::MAX_SOURCE_BYTES)?)?);
    }
    Ok(new)
}
