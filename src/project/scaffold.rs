//! `adapter new`: a working adapter, its fixture, and what editors need to check it.

use std::path::PathBuf;

use toml_edit::{Array, DocumentMut};

use super::{PROJECT_FILE, Project, WorldConfig, read_project_file};
use crate::error::{Error, Result};
use crate::model::id;
use crate::storage::durable;
use crate::storage::format::text;
use crate::worlds::script::RUNTIME;

const ADAPTER: &str = include_str!("template/adapter.lua");
const FIXTURE: &str = include_str!("template/fixture.lua");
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

    let fixture = world.fixture.as_ref().map_or("fixture.lua", |fixture| &fixture.0);
    let mut files = vec![
        (file.clone(), fill(ADAPTER)),
        (fixture.to_owned(), with_fixture(project.root.join(fixture), fill(FIXTURE))?),
    ];
    for (path, source) in RUNTIME.iter().filter(|(path, _)| path.starts_with("types/")) {
        files.push((format!("{path}.lua"), (*source).into()));
    }
    if !project.root.join(".luarc.json").exists() {
        files.push((".luarc.json".to_owned(), LUARC.into()));
    }
    files.push((PROJECT_FILE.to_owned(), with_adapter(project, world, &file, fixture)?.into_bytes()));
    for (name, content) in &files {
        durable::write(&project.root.join(name), content)?;
    }
    Ok(files.into_iter().map(|(name, _)| name).collect())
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

/// The project file with the adapter and the fixture in it, and its comments kept.
fn with_adapter(project: &Project, world: &WorldConfig, file: &str, fixture: &str) -> Result<String> {
    let unreadable =
        |error: toml_edit::TomlError| Error::project(format!("{PROJECT_FILE}: {}", error.message()), "Mend it.");
    let mut document: DocumentMut = read_project_file(&project.root)?.parse().map_err(unreadable)?;
    let table = &mut document["worlds"][&world.name];
    let lists_whole_folder =
        world.adapters.iter().any(|entry| project.root.join(&entry.0) == project.root.join("adapters"));
    let adapters = table["adapters"].or_insert(toml_edit::value(Array::new()));
    if !lists_whole_folder && let Some(adapters) = adapters.as_array_mut() {
        adapters.push(file);
    }
    table["fixture"].or_insert(toml_edit::value(fixture));
    Ok(document.to_string())
}
