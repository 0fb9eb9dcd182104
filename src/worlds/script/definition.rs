//! Judges the table that an adapter file returns.

use crate::advice::Hint;
use crate::error::{AdapterError, AdapterFault, Result};
use crate::model::registry::{Adapter, Registry, Resource};
use crate::model::schema::{BadRule, Rule, parse_types};
use crate::model::spelling::suggest;
use crate::model::{AdapterStamp, Key, Scope, Table, Value, id};

const VALUES: [&str; 7] = ["id", "scope", "version", "live_only", "angles", "types", "resources"];
const CALLBACKS: [&str; 9] = ["capture", "ready", "read", "create", "update", "remove", "finish", "upgrade", "place"];

/// A Lua table with its functions listed apart.
struct Outline<'a> {
    path: String,
    values: &'a Table,
    functions: &'a Table,
}

/// What is wrong with an adapter's table.
struct Flaw {
    message: String,
    hint: Hint,
}

impl From<BadRule> for Flaw {
    fn from(rule: BadRule) -> Self {
        bad(rule.message, rule.hint)
    }
}

fn bad(message: String, hint: impl Into<Hint>) -> Flaw {
    Flaw { message, hint: hint.into() }
}

impl<'a> Outline<'a> {
    fn new(path: String, outline: Option<&'a Value>, values: &[&str], functions: &[&str]) -> Result<Self, Flaw> {
        let part = |name: &str| outline.and_then(|outline| outline.get(name)?.as_table());
        let Some((found_values, found_functions)) = part("values").zip(part("functions")) else {
            return Err(bad(
                format!("{} must be a table", path.trim_end_matches('.')),
                "A resource is { get = ..., set = ... }.",
            ));
        };
        for (found, allowed, problem) in
            [(found_values, values, "must be a function"), (found_functions, functions, "cannot be a function")]
        {
            let known = || values.iter().chain(functions).copied();
            let name = |key: &Key| key.as_str().unwrap_or("[a number]").to_owned();
            match found.iter().map(|(key, _)| name(key)).find(|name| !allowed.contains(&name.as_str())) {
                Some(name) if known().any(|known| known == name) => {
                    return Err(bad(format!("{path}{name} {problem}"), Hint::CompareWithNewAdapter));
                }
                Some(name) => {
                    return Err(Flaw {
                        message: format!("{path}{name} is an unknown key"),
                        hint: suggest(&name, known()).into(),
                    });
                }
                None => {}
            }
        }
        Ok(Self { path, values: found_values, functions: found_functions })
    }

    fn has(&self, function: &str) -> bool {
        self.functions.get(function).is_some()
    }

    fn optional<T>(&self, key: &str, expected: &str, read: impl Fn(&'a Value) -> Option<T>) -> Result<Option<T>, Flaw> {
        let wrong =
            |value| bad(format!("{}{key} must be {expected}, not {value}", self.path), Hint::CompareWithNewAdapter);
        self.values.get(key).map(|value| read(value).ok_or_else(|| wrong(value))).transpose()
    }

    fn flag(&self, key: &str) -> Result<bool, Flaw> {
        let read = |value: &Value| if let Value::Bool(truth) = value { Some(*truth) } else { None };
        Ok(self.optional(key, "true or false", read)?.unwrap_or_default())
    }
}

pub(super) fn register(definition: &Value, registry: &mut Registry) -> Result<()> {
    let file = definition.get("file").and_then(Value::as_str).unwrap_or_default();
    let invalid = |Flaw { message, hint }| AdapterError::new(AdapterFault::Invalid, file, message).with_hint(hint);
    let (id, adapter) = adapter(definition.get("outline")).map_err(invalid)?;
    match registry.insert(id.to_owned(), Adapter { file: file.to_owned(), ..adapter }) {
        Some(other) => Err(invalid(bad(
            format!("its id `{id}` is also that of {}", other.file),
            "Give each adapter an id of its own.",
        ))
        .into()),
        None => Ok(()),
    }
}

fn adapter(outline: Option<&Value>) -> Result<(&str, Adapter), Flaw> {
    let outline = Outline::new(String::new(), outline, &VALUES, &CALLBACKS)?;
    let id = outline
        .optional("id", "a name matching [a-z][a-z0-9_]*", |id| id.as_str().filter(|id| id::is_adapter_name(id)))?;
    let id = id.ok_or_else(|| bad("id is missing".to_owned(), Hint::CompareWithNewAdapter))?;
    let scopes = [Scope::Persistent, Scope::Session];
    let scope = outline.optional("scope", r#""persistent" or "session""#, |scope| {
        scopes.into_iter().find(|known| scope.as_str() == Some(known.name()))
    })?;
    let scope_hint =
        r#"Say scope = "persistent" if each localId names the same object after a restart, and "session" if not."#;
    let scope = scope.ok_or_else(|| bad("scope is missing".to_owned(), scope_hint))?;
    if !outline.has("capture") {
        return Err(bad("capture is missing".to_owned(), Hint::CompareWithNewAdapter));
    }
    let version = |value: &Value| {
        value.as_number().filter(|&number| f64::from(number as u32) == number).map(|number| number as u32)
    };
    let orientation =
        |value: &Value| ["components", "orientation"].iter().position(|name| value.as_str() == Some(name));
    let mut adapter = Adapter {
        stamp: AdapterStamp {
            version: outline.optional("version", "a whole number", version)?,
            orientation: outline.optional("angles", r#""components" or "orientation""#, orientation)? == Some(1),
            ..AdapterStamp::new(scope)
        },
        can_create: outline.has("create"),
        can_update: outline.has("update"),
        can_remove: outline.has("remove"),
        can_upgrade: outline.has("upgrade"),
        can_place: outline.has("place"),
        live_only: outline.flag("live_only")?,
        types: outline.values.get("types").map(parse_types).transpose()?,
        ..Adapter::new(scope)
    };
    for (name, resource) in outline.optional("resources", "a table", Value::as_table)?.into_iter().flat_map(Table::iter)
    {
        let name = name.as_str().filter(|name| !name.is_empty());
        let name =
            name.ok_or_else(|| bad("resources must have names as its keys".to_owned(), Hint::CompareWithNewAdapter))?;
        let outline =
            Outline::new(format!("resources.{name}."), Some(resource), &["schema", "kernel"], &["get", "set"])?;
        if !outline.has("get") {
            return Err(bad(format!("resources.{name}.get is missing"), "A resource is { get = ..., set = ... }."));
        }
        let schema = outline
            .values
            .get("schema")
            .map(|schema| Rule::parse(&format!("resources.{name}.schema"), schema))
            .transpose()?;
        adapter.resources.insert(
            name.to_owned(),
            Resource { kernel: outline.flag("kernel")?, read_only: !outline.has("set"), schema },
        );
    }
    Ok((id, adapter))
}
