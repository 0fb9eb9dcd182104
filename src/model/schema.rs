//! Rules for properties and resources, and the issues of a value that breaks them.

use std::collections::BTreeMap;

use crate::model::packed::{Packed, View, pack};
use crate::model::spelling::suggest;
use crate::model::{Key, KeyPath, Value};

const KINDS: [(&str, ValueKind); 7] = [
    ("string", ValueKind::String),
    ("number", ValueKind::Number),
    ("integer", ValueKind::Integer),
    ("boolean", ValueKind::Boolean),
    ("vector", ValueKind::Vector),
    ("angle", ValueKind::Angle),
    ("table", ValueKind::Table),
];
const RULE_KEYS: [&str; 7] = ["type", "optional", "min", "max", "one_of", "list_of", "fields"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum ValueKind {
    String,
    Number,
    Integer,
    Boolean,
    Vector,
    Angle,
    Table,
}

/// What one value must be.
#[derive(Debug, Clone, Default)]
pub(crate) struct Rule {
    kind: Option<ValueKind>,
    optional: bool,
    min: Option<f64>,
    max: Option<f64>,
    one_of: Option<Vec<Value>>,
    list_of: Option<Box<Rule>>,
    /// In key order, as a packed table is, so that one walk checks them all.
    fields: Vec<(Vec<u8>, Rule)>,
}

/// The rule for each type's properties.
pub(crate) type Types = BTreeMap<String, Rule>;

/// Why a value is no rule.
#[derive(Debug)]
pub(crate) struct BadRule {
    pub message: String,
    pub hint: String,
}

fn bad_rule(path: &str, problem: &str) -> BadRule {
    let hint =
        "A rule is a name such as \"number\" or \"string?\", or a table such as { type = \"integer\", min = 0 }.";
    BadRule { message: format!("{path} {problem}"), hint: hint.to_owned() }
}

pub(crate) fn named_entries<'a>(path: &str, table: &'a Value) -> Result<Vec<(&'a str, &'a Value)>, BadRule> {
    let entries = table.as_table().ok_or_else(|| bad_rule(path, "must be a table"))?.iter();
    let name = |key: &'a Key| key.as_str().ok_or_else(|| bad_rule(path, "must have names as its keys"));
    entries.map(|(key, value)| Ok((name(key)?, value))).collect()
}

pub(crate) fn parse_types(types: &Value) -> Result<Types, BadRule> {
    let mut rules = Types::new();
    for (name, fields) in named_entries("types", types)? {
        let fields = Rule::parse_fields(&format!("types.{name}"), fields)?;
        rules.insert(name.to_owned(), Rule { fields, ..Rule::default() });
    }
    Ok(rules)
}

impl Rule {
    pub fn parse(path: &str, value: &Value) -> Result<Self, BadRule> {
        let mut rule = Self::default();
        if value.as_table().is_none() {
            rule.set_kind(path, value)?;
            return Ok(rule);
        }
        for (key, setting) in named_entries(path, value)? {
            let path = format!("{path}.{key}");
            match (key, setting) {
                ("type", _) => rule.set_kind(&path, setting)?,
                ("optional", Value::Bool(optional)) => rule.optional |= optional,
                ("min", Value::Number(min)) => rule.min = Some(*min),
                ("max", Value::Number(max)) => rule.max = Some(*max),
                ("one_of", Value::Table(list)) if list.is_list() => {
                    rule.one_of = Some(list.values().cloned().collect())
                }
                ("list_of", _) => rule.list_of = Some(Box::new(Self::parse(&path, setting)?)),
                ("fields", _) => rule.fields = Self::parse_fields(&path, setting)?,
                _ if RULE_KEYS.contains(&key) => return Err(bad_rule(&path, "has a value of the wrong type")),
                _ => return Err(BadRule { hint: suggest(key, RULE_KEYS), ..bad_rule(&path, "is an unknown key") }),
            }
        }
        let needs_table = rule.list_of.is_some() || value.get("fields").is_some();
        let needs_number = rule.min.is_some() || rule.max.is_some();
        // A rule with no `type` has the one that its other keys imply.
        if needs_table {
            rule.kind.get_or_insert(ValueKind::Table);
        } else if needs_number {
            rule.kind.get_or_insert(ValueKind::Number);
        }
        if needs_table && rule.kind != Some(ValueKind::Table) {
            return Err(bad_rule(path, "has `fields` or `list_of`, which only a table can have"));
        }
        Ok(rule)
    }

    fn parse_fields(path: &str, fields: &Value) -> Result<Vec<(Vec<u8>, Self)>, BadRule> {
        let mut rules = Vec::new();
        for (name, rule) in named_entries(path, fields)? {
            rules.push((name.into(), Self::parse(&format!("{path}.{name}"), rule)?));
        }
        Ok(rules)
    }

    fn set_kind(&mut self, path: &str, value: &Value) -> Result<(), BadRule> {
        let spelt = value.as_str().ok_or_else(|| bad_rule(path, "is no rule"))?;
        let name = spelt.strip_suffix('?').unwrap_or(spelt);
        let Some((_, kind)) = KINDS.iter().find(|(known, _)| *known == name) else {
            let hint = suggest(name, KINDS.map(|(known, _)| known));
            return Err(BadRule { hint, ..bad_rule(path, &format!("names the unknown type `{name}`")) });
        };
        self.kind = Some(*kind);
        self.optional |= spelt.ends_with('?');
        Ok(())
    }

    /// The rule for a table's member.
    pub fn member(&self, key: &Key) -> Option<&Self> {
        match key {
            Key::Number(_) => self.list_of.as_deref(),
            Key::String(name) => self.fields.iter().find(|(field, _)| field == name.as_slice()).map(|(_, rule)| rule),
        }
    }

    pub fn field_names(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().filter_map(|(name, _)| str::from_utf8(name).ok())
    }

    /// Values that may well keep the rule.
    pub fn samples(&self) -> Vec<Value> {
        match (&self.one_of, self.kind) {
            (Some(choices), _) => choices.iter().take(4).cloned().collect(),
            (_, Some(ValueKind::Number | ValueKind::Integer)) => {
                self.min.into_iter().chain(self.max).chain([2.0]).map(Value::from).collect()
            }
            (_, Some(ValueKind::String)) => vec!["x".into()],
            (_, Some(ValueKind::Boolean)) => vec![true.into()],
            (_, Some(ValueKind::Vector)) => vec![Value::Vector([1.0, 2.0, 3.0])],
            (_, Some(ValueKind::Angle)) => vec![Value::Angle([0.0, 90.0, 0.0])],
            (_, Some(ValueKind::Table) | None) => Vec::new(),
        }
    }

    /// Reports every way in which `value` breaks the rule.
    pub fn check(&self, path: &KeyPath<'_>, value: Packed<'_>, report: &mut dyn FnMut(&KeyPath<'_>, String)) {
        let view = value.view();
        let fits = match (self.kind, view) {
            (_, View::Nil) if self.optional => return,
            (_, View::Nil) => return report(path, "is missing".to_owned()),
            // The cast is the quick test, and `fract` is for numbers too large for it.
            (Some(ValueKind::Integer), View::Number(number)) => number as i64 as f64 == number || number.fract() == 0.0,
            (None, _)
            | (Some(ValueKind::String), View::String(_))
            | (Some(ValueKind::Number), View::Number(_))
            | (Some(ValueKind::Boolean), View::Bool(_))
            | (Some(ValueKind::Vector), View::Vector(_))
            | (Some(ValueKind::Angle), View::Angle(_))
            | (Some(ValueKind::Table), View::Table(_)) => true,
            _ => false,
        };
        if !fits {
            let wanted = KINDS.iter().find(|(_, kind)| Some(*kind) == self.kind).map_or("", |(name, _)| name);
            let found = value.number().map_or_else(|| value.type_name().to_owned(), |number| number.to_string());
            return report(path, format!("must be of type {wanted}, not {found}"));
        }
        if self.min.is_some() || self.max.is_some() {
            self.check_range(path, view, report);
        }
        if let Some(choices) = &self.one_of {
            check_choice(choices, path, value, report);
        }
        if let View::Table(_) = view {
            self.check_members(path, value, report);
        }
    }

    /// `min` and `max` bound a number, a string's length in bytes, or a table's size.
    fn check_range(&self, path: &KeyPath<'_>, view: View<'_>, report: &mut dyn FnMut(&KeyPath<'_>, String)) {
        let (measure, verb) = match view {
            View::Number(number) => (number, "be"),
            View::String(bytes) => (bytes.len() as f64, "have a length of"),
            View::Table(entries) => (entries.count() as f64, "have a size of"),
            _ => return,
        };
        if let Some(min) = self.min.filter(|&min| measure < min || measure.is_nan()) {
            report(path, format!("must {verb} at least {min}, not {measure}"));
        } else if let Some(max) = self.max.filter(|&max| measure > max || measure.is_nan()) {
            report(path, format!("must {verb} at most {max}, not {measure}"));
        }
    }

    fn check_members(&self, path: &KeyPath<'_>, table: Packed<'_>, report: &mut dyn FnMut(&KeyPath<'_>, String)) {
        if let Some(rule) = &self.list_of {
            if !table.entries().is_list() {
                return report(path, "must be a list, with the keys 1 to n".to_owned());
            }
            for (key, member) in table.entries() {
                rule.check(&path.child(key), member, report);
            }
        }
        // The rules and the members are both in key order, so each search goes on where the last one stopped.
        let mut members = table.entries().filter_map(|(key, member)| Some((key.bytes()?, member))).peekable();
        for (name, rule) in &self.fields {
            let mut member = Packed::NIL;
            while let Some((key, value)) = members.next_if(|(key, _)| *key <= name.as_slice()) {
                if key == name.as_slice() {
                    member = value;
                    break;
                }
            }
            rule.check(&KeyPath::Name(path, name), member, report);
        }
    }
}

fn check_choice(
    choices: &[Value],
    path: &KeyPath<'_>,
    value: Packed<'_>,
    report: &mut dyn FnMut(&KeyPath<'_>, String),
) {
    let is_chosen = choices.iter().any(|choice| match (choice, value.view()) {
        (Value::Number(choice), View::Number(number)) => *choice == number,
        (Value::String(choice), View::String(bytes)) => choice == bytes,
        _ => pack(Some(choice)) == value.0,
    });
    if !is_chosen {
        let choices: Vec<String> = choices.iter().map(Value::to_string).collect();
        let found = value.unpack().map(|value| value.to_string()).unwrap_or_default();
        report(path, format!("must be one of {}, not {found}", choices.join(", ")));
    }
}
