//! Adds to a world's table in the project file, and keeps the file's comments and layout.

use toml_edit::{Array, DocumentMut, Item, Value};

use super::{PROJECT_FILE, Project, WorldConfig, config, read_project_file};
use crate::error::{Error, Result};
use crate::storage::durable;

pub(crate) struct WorldEdit<'a> {
    project: &'a Project,
    world: &'a WorldConfig,
    document: DocumentMut,
}

impl Project {
    pub fn edit<'a>(&'a self, world: &'a WorldConfig) -> Result<WorldEdit<'a>> {
        let unreadable =
            |error: toml_edit::TomlError| Error::project(format!("{PROJECT_FILE}: {}", error.message()), "Mend it.");
        Ok(WorldEdit { project: self, world, document: read_project_file(&self.root)?.parse().map_err(unreadable)? })
    }
}

impl WorldEdit<'_> {
    fn table(&mut self) -> &mut Item {
        &mut self.document["worlds"][&self.world.name]
    }

    pub fn add_adapter(&mut self, entry: &str) {
        if let Some(adapters) = self.table()["adapters"].or_insert(toml_edit::value(Array::new())).as_array_mut() {
            adapters.push(entry);
        }
    }

    /// It goes last. One fixture is a string, and several are a list.
    pub fn add_fixture(&mut self, file: &str) {
        let earlier = self.world.fixtures();
        let files = earlier.iter().map(|path| path.0.as_str()).chain([file]);
        let value = if earlier.is_empty() { Value::from(file) } else { files.collect::<Array>().into() };
        self.table()["fixture"] = toml_edit::value(value);
    }

    /// The project as it would be, which is not yet saved.
    pub fn outcome(&self) -> Result<Project> {
        let (worlds, limits) = config::parse(&self.document.to_string())?;
        Ok(Project { root: self.project.root.clone(), worlds, limits })
    }

    /// Never writes a file that the next command could not read.
    pub fn save(&self) -> Result<()> {
        self.outcome()?;
        durable::write(&self.project.root.join(PROJECT_FILE), self.document.to_string().as_bytes())
    }
}
