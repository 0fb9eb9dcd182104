//! The stores that the project file declares: what they cover, and each as the adapter that a modder would write.

use std::fmt::Write;

use super::discovery::matches_pattern;
use super::{FoundStore, PROJECT_FILE, WorldConfig};
use crate::changes::stored::SourceKind;
use crate::model::{Key, Table, Value};
use crate::worlds::script::Script;

/// An agent of the first release loads new adapters, but has no such functions until the server restarts.
const REQUIRE_STORES: &str = r#"assert(mapledger, "the agent is too old for declared stores: restart the server")"#;

fn text_of(declared: &Table, key: &str) -> Option<String> {
    if let Some(Value::String(text)) = declared.get(key) { Some(text.to_string()) } else { None }
}

/// Each by its id and its source alone.
pub(crate) fn declared_stores(world: &WorldConfig) -> Vec<FoundStore> {
    let sections = [(SourceKind::Table, "table", &world.tables), (SourceKind::File, "path", &world.files)];
    let mut stores = Vec::new();
    for (kind, source_key, section) in sections {
        for (id, declared) in section {
            let source = text_of(&declared.0, source_key);
            stores.push(FoundStore { id: id.clone(), ..FoundStore::new(kind, source.as_ref().unwrap_or(id)) });
        }
    }
    stores
}

impl FoundStore {
    fn lies_in(&self, source: &str) -> bool {
        match self.kind {
            SourceKind::Table => self.source.eq_ignore_ascii_case(source),
            SourceKind::File => self.source == source || matches_pattern(source, &self.files),
        }
    }
}

impl WorldConfig {
    /// The id of the declared store or the bundled adapter that covers one that was found.
    pub fn declaration_covering(&self, found: &FoundStore) -> Option<String> {
        let Some(wanted) = &found.declaration else { return self.lists_adapter(&found.id).then(|| found.id.clone()) };
        // Several stores can share a file. They are told apart by the keys on the way to their objects.
        let is_other_part = |objects: String| {
            let is_key = |step: &str| step != "*" && !step.starts_with('{');
            objects
                .split('.')
                .zip(wanted.objects.split('.'))
                .any(|(a, b)| a != b && is_key(a) && is_key(b) && !a.is_empty() && !b.is_empty())
        };
        let covers = |store: &FoundStore| {
            let declared = if store.kind == SourceKind::Table { &self.tables } else { &self.files };
            store.kind == found.kind
                && found.lies_in(&store.source)
                && !text_of(&declared[&store.id].0, "objects").is_some_and(is_other_part)
        };
        declared_stores(self).into_iter().find(covers).map(|store| store.id)
    }

    pub fn ignores(&self, found: &FoundStore) -> bool {
        let is_folder_of = |entry: &str| entry.ends_with('/') && found.source.starts_with(entry);
        self.ignore.iter().any(|entry| found.lies_in(entry) || is_folder_of(entry))
    }
}

pub(super) fn scripts(world: &WorldConfig) -> Vec<Script> {
    let mut scripts = Vec::new();
    for (id, declared) in &world.tables {
        scripts.push(script("tables", id, "sql_table", declared.0.clone()));
    }
    for (id, declared) in &world.files {
        let mut declaration = declared.0.clone();
        let is_beside = |other: &Table| other.get("path") == declared.0.get("path");
        let others = world.files.iter().filter(|(other_id, other)| *other_id != id && is_beside(&other.0));
        let beside = Table::list(others.map(|(_, other)| other.0.clone().into()));
        if !beside.is_empty() {
            declaration.insert("beside", beside);
        }
        scripts.push(script("files", id, "json_file", declaration));
    }
    scripts
}

fn script(section: &str, id: &str, builder: &str, mut declaration: Table) -> Script {
    // Who writes `id = "uid"` means the column, since the table's name is the adapter's id.
    if let Some(key) = declaration.insert("id", id)
        && declaration.get("key").is_none()
    {
        declaration.insert("key", key);
    }
    let mut code = format!("{REQUIRE_STORES} return mapledger.{builder}(");
    write_lua(&mut code, &declaration.into());
    Script::from_source(format!("[{section}.{id}] of {PROJECT_FILE}"), code + ")")
}

fn write_lua(code: &mut String, value: &Value) {
    match value {
        Value::String(text) => {
            code.push('"');
            for byte in text.iter() {
                write!(code, "\\{byte:03}").expect("a String takes any text");
            }
            code.push('"');
        }
        Value::Table(table) => {
            code.push('{');
            for (key, member) in table.iter() {
                if let Key::String(name) = key {
                    code.push('[');
                    write_lua(code, &Value::String(name.clone()));
                    code.push_str("]=");
                }
                write_lua(code, member);
                code.push(',');
            }
            code.push('}');
        }
        other => code.push_str(&other.to_string()),
    }
}
