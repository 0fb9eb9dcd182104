//! What is written into the project file for a store that was found.

use std::collections::BTreeSet;
use std::fmt::Write;

use toml_edit::{Array, Key, Value};

use super::FoundStore;
use crate::changes::stored::SourceKind;
use crate::model::spelling::{count, is_unprintable};
use crate::worlds::script::bundled_names;

/// The keys are those of docs/stores.md.
#[derive(Debug, Clone, Default)]
pub(crate) struct Declaration {
    pub format: Option<&'static str>,
    pub separator: Option<&'static str>,
    pub objects: String,
    pub map: Option<String>,
    pub key: Option<String>,
    pub kind: Option<String>,
    pub pos: Vec<String>,
    pub ang: Vec<String>,
    pub positions: Vec<String>,
    pub angles: Vec<String>,
    pub state: Vec<String>,
    pub secret: Vec<String>,
    pub reuses_ids: bool,
}

/// A key as one step of a dotted path.
pub(super) fn escape(key: &str) -> String {
    key.replace('.', r"\.")
}

impl Declaration {
    pub(super) fn whole() -> Self {
        Self { format: Some("whole"), ..Self::default() }
    }

    fn known_by(&self, source: &str) -> &'static str {
        match self.objects.rsplit('.').next() {
            _ if self.format == Some("whole") => "Each file is kept whole.",
            _ if self.key.is_some() => "Each is known by its `key`.",
            Some("{id}" | "{kind}") => "Each is known by its key in the file.",
            _ if source.contains("{id}") => "Each is known by its file's name.",
            _ if self.pos.is_empty() => "They have no ids, so an edit reads as a removal and an addition.",
            _ => "They have no ids, so a move reads as a removal and an addition.",
        }
    }

    fn entries(&self) -> Vec<(&'static str, Value)> {
        let list = |keys: &[String]| (!keys.is_empty()).then(|| keys.iter().collect::<Array>().into());
        let one_or_three = |keys: &[String]| if let [one] = keys { Some(one.into()) } else { list(keys) };
        let entries = [
            ("format", self.format.map(Value::from)),
            ("separator", self.separator.map(Value::from)),
            ("objects", Some(&self.objects).filter(|objects| !objects.is_empty()).map(Value::from)),
            ("map", self.map.as_ref().map(Value::from)),
            ("key", self.key.as_ref().map(Value::from)),
            ("reuses_ids", self.reuses_ids.then_some(true.into())),
            ("kind", self.kind.as_ref().map(Value::from)),
            ("pos", one_or_three(&self.pos)),
            ("ang", one_or_three(&self.ang)),
            ("positions", list(&self.positions)),
            ("angles", list(&self.angles)),
            ("state", list(&self.state)),
            ("secret", list(&self.secret)),
        ];
        entries.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }
}

impl FoundStore {
    /// Its table in the project file, under a comment. One that a bundled adapter is for needs none.
    pub(crate) fn to_toml(&self, world: &str) -> String {
        let Some(declaration) = &self.declaration else { return String::new() };
        let (section, source_key) =
            if self.kind == SourceKind::Table { ("tables", "table") } else { ("files", "path") };
        let noun = if declaration.format == Some("whole") { "file" } else { "object" };
        let maps = match self.maps.keys().collect::<Vec<_>>().as_slice() {
            [] => "any map so far".to_owned(),
            [only] => only.replace(is_unprintable, "?"),
            maps => count(maps.len(), "map"),
        };
        let comment =
            format!("Found {} on {maps}. {}", count(self.objects(), noun), declaration.known_by(&self.source));
        let mut text = format!("\n# {comment}\n[worlds.{}.{section}.{}]\n", Key::new(world), self.id);
        for (key, value) in [(source_key, Value::from(&self.source))].into_iter().chain(declaration.entries()) {
            writeln!(text, "{key} = {value}").expect("a String takes any text");
        }
        text
    }

    /// The words of its source that tell it from others, as an adapter's id.
    fn plain_id(&self) -> String {
        let mut name = self.source.clone();
        if self.kind == SourceKind::File {
            let path = name.strip_prefix("data/").unwrap_or(&name);
            name = path.rsplit_once('.').map_or(path, |(stem, _)| stem).to_owned();
            if let Some(plugin) = super::frameworks::plugin(&self.source) {
                name = format!("{}/{plugin}", name.split('/').next().unwrap_or_default());
            }
        }
        let name = ["{map}", "{kind}", "{id}"].iter().fold(name.to_lowercase(), |name, part| name.replace(part, "/"));
        words(&name)
    }
}

fn words(name: &str) -> String {
    let words =
        name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty() && word.len() < 17);
    let id = words.take(5).collect::<Vec<_>>().join("_").to_lowercase();
    if id.starts_with(|first: char| first.is_ascii_alphabetic()) { id } else { format!("store{id}") }
}

/// Gives an id that is not `taken` to each store that has none.
pub(crate) fn name_stores(stores: &mut [FoundStore], taken: impl IntoIterator<Item = String>) {
    let mut taken: BTreeSet<String> = taken.into_iter().chain(bundled_names().map(str::to_owned)).collect();
    let sources: Vec<String> = stores.iter().map(|store| store.source.clone()).collect();
    for store in stores.iter_mut().filter(|store| store.id.is_empty()) {
        let mut base = store.plain_id();
        if let Some(declaration) = &store.declaration
            && sources.iter().filter(|source| **source == store.source).count() > 1
            && let Some(key) = declaration.objects.split('.').find(|step| step.starts_with(char::is_alphabetic))
        {
            base = format!("{base}_{}", words(key));
        }
        let mut ids = std::iter::once(base.clone()).chain((2..).map(|number| format!("{base}_{number}")));
        store.id = ids.find(|id| taken.insert(id.clone())).expect("the numbers do not end");
    }
}
