//! The keys whose values people are not shown, such as a keypad's password.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{AdapterStamp, Header, Key, Value, id};

/// What stands in a secret's place. Its length says nothing.
const MASK: &str = "********";

/// In place of an adapter's id, for keys that are secret in all of them.
const EVERY_ADAPTER: &str = "*";

/// The secret keys of each adapter. Their values are stored and restored like any other, and masked only when shown.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Secrets(BTreeMap<String, BTreeSet<String>>);

impl Secrets {
    /// The keys that a snapshot's adapters have marked.
    pub(crate) fn of(header: &Header) -> Self {
        let mut secrets = Self::default();
        for (adapter, stamp) in &header.adapters {
            secrets.mark(adapter, &stamp.secret);
        }
        secrets
    }

    pub(crate) fn mark<'a>(&mut self, adapter: &str, keys: impl IntoIterator<Item = &'a String>) {
        for key in keys {
            self.0.entry(adapter.to_owned()).or_default().insert(key.clone());
        }
    }

    pub(crate) fn mark_everywhere<'a>(&mut self, keys: impl IntoIterator<Item = &'a String>) {
        self.mark(EVERY_ADAPTER, keys);
    }

    pub(crate) fn add(&mut self, other: &Self) {
        for (adapter, keys) in &other.0 {
            self.mark(adapter, keys);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A value of an object or a resource with each secret in it masked. `path` is spelt as in a diff.
    pub fn mask(&self, id: &str, path: &str, value: &Value) -> Value {
        self.keys_of(id).fold(value.clone(), |value, keys| mask(keys, id, path, &value))
    }

    /// The same for a value in an addon's own file or row, which may be any adapter's.
    pub fn mask_saved(&self, path: &str, value: &Value) -> Value {
        self.0.values().fold(value.clone(), |value, keys| mask(keys, "", &format!("properties.{path}"), &value))
    }

    /// Whether the value at this path is a secret, or a part of one.
    pub(crate) fn hides(&self, id: &str, path: &str) -> bool {
        self.keys_of(id).any(|keys| is_secret(keys, id, path))
    }

    fn keys_of(&self, id: &str) -> impl Iterator<Item = &BTreeSet<String>> {
        [id::adapter(id), EVERY_ADAPTER].into_iter().filter_map(|adapter| self.0.get(adapter))
    }
}

impl Header {
    /// A value as a message shows it.
    pub(crate) fn show(&self, id: &str, path: &str, value: Option<&Value>) -> String {
        match (value, self.adapters.get(id::adapter(id))) {
            (None, _) => "nil".to_owned(),
            (Some(value), Some(stamp)) => mask(&stamp.secret, id, path, value).to_string(),
            (Some(value), None) => value.to_string(),
        }
    }
}

impl AdapterStamp {
    /// Whether the value at this path is a secret, or a part of one.
    pub(crate) fn is_secret(&self, id: &str, path: &str) -> bool {
        is_secret(&self.secret, id, path)
    }
}

fn mask(keys: &BTreeSet<String>, id: &str, path: &str, value: &Value) -> Value {
    if is_secret(keys, id, path) {
        return MASK.into();
    }
    let Value::Table(table) = value else { return value.clone() };
    let members = table.iter().map(|(key, member)| {
        let path = match key {
            Key::String(name) => format!("{path}.{name}"),
            Key::Number(index) => format!("{path}[{index}]"),
        };
        (key.clone(), mask(keys, id, &path, member))
    });
    Value::Table(members.collect())
}

/// A key is secret at any depth, and in any letter case: better one value too many masked than one too few.
fn is_secret(keys: &BTreeSet<String>, id: &str, path: &str) -> bool {
    let mut names = names_in(path);
    match names.first() {
        Some(&("type" | "parent" | "transform")) => return false,
        Some(&"properties") => {}
        // Any other path is within a resource, whose own name counts too.
        _ => names.insert(0, id::local(id)),
    }
    keys.iter().any(|key| {
        let secret = names_in(key);
        let is_it = |window: &[&str]| window.iter().zip(&secret).all(|(a, b)| a.eq_ignore_ascii_case(b));
        !secret.is_empty() && names.windows(secret.len()).any(is_it)
    })
}

fn names_in(path: &str) -> Vec<&str> {
    path.split(['.', '[', ']', '"']).filter(|name| !name.is_empty()).collect()
}
