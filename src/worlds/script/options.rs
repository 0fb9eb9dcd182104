//! The options that an adapter declares, and the project's values held against them.

use crate::error::{Error, Result};
use crate::model::packed::{Packed, pack};
use crate::model::registry::AdapterOption;
use crate::model::schema::{BadRule, Rule, named_entries};
use crate::model::spelling::suggest;
use crate::model::{KeyPath, Table, Value};
use std::collections::BTreeMap;

pub(super) fn parse(declared: &Value) -> Result<BTreeMap<String, AdapterOption>, BadRule> {
    let mut options = BTreeMap::new();
    for (name, declaration) in named_entries("options", declared)? {
        let mut rule = declaration.clone();
        let default = if let Value::Table(keys) = &mut rule { keys.remove("default") } else { None };
        let rule = Rule::parse(&format!("options.{name}"), &rule)?;
        if default.is_some()
            && let Some(problem) = first_problem(&rule, &format!("options.{name}.default"), default.as_ref())
        {
            return Err(BadRule { message: problem, hint: "Give it a default that keeps its rule.".to_owned() });
        }
        options.insert(name.to_owned(), AdapterOption { rule, default });
    }
    Ok(options)
}

/// The project's options for an adapter, with the defaults filled in.
pub(super) fn complete(
    adapter: &str,
    declared: &BTreeMap<String, AdapterOption>,
    given: Option<&Value>,
) -> Result<Table> {
    let mut options = given.and_then(Value::as_table).cloned().unwrap_or_default();
    for name in options.iter().filter_map(|(key, _)| key.as_str()) {
        if !declared.contains_key(name) {
            let hint = suggest(name, declared.keys().map(String::as_str));
            return Err(Error::project(format!("adapter {adapter} has no option `{name}`"), hint));
        }
    }
    for (name, AdapterOption { rule, default }) in declared {
        if let (None, Some(default)) = (options.get(name.as_str()), default) {
            options.insert(name.as_str(), default.clone());
        }
        if let Some(problem) = first_problem(rule, name, options.get(name.as_str())) {
            let hint = format!("Set it in the world's table options.{adapter}, in mapledger.toml.");
            return Err(Error::project(format!("of adapter {adapter}, the option {problem}"), hint));
        }
    }
    Ok(options)
}

fn first_problem(rule: &Rule, name: &str, value: Option<&Value>) -> Option<String> {
    let mut first = None;
    rule.check(&KeyPath::Root(name), Packed(&pack(value)), &mut |path, problem| {
        first.get_or_insert_with(|| format!("{path} {problem}"));
    });
    first
}
