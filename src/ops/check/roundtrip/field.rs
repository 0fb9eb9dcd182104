//! One value in a record, and other values that it might be given.

use std::fmt;

use crate::changes::stored::numbers_in;
use crate::model::{Key, Record, Table, Value};

/// How many members of a list are tried.
const LIST_MEMBERS: f64 = 4.0;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Field {
    /// One axis of the position.
    Pos(usize),
    Ang(usize),
    Property(Vec<Key>),
}

impl Field {
    /// Each axis of a record's transform, and each of its properties that is no table.
    pub fn all_of(record: &Record) -> Vec<Self> {
        let mut fields = Self::axes_of(record);
        gather(&record.properties, &mut Vec::new(), &mut |keys, value| {
            let is_far_in_list = matches!(keys.last(), Some(Key::Number(index)) if *index > LIST_MEMBERS);
            if !is_far_in_list && value.as_table().is_none() {
                fields.push(Self::Property(keys.to_vec()));
            }
            !is_far_in_list
        });
        fields
    }

    /// The outermost of a record's fields whose paths are `wanted`.
    pub fn outermost(record: &Record, wanted: &dyn Fn(&str) -> bool) -> Vec<Self> {
        let mut fields = Self::axes_of(record);
        fields.retain(|field| wanted(&field.to_string()));
        gather(&record.properties, &mut Vec::new(), &mut |keys, _| {
            let field = Self::Property(keys.to_vec());
            let is_wanted = wanted(&field.to_string());
            if is_wanted {
                fields.push(field);
            }
            !is_wanted
        });
        fields
    }

    fn axes_of(record: &Record) -> Vec<Self> {
        let pos = record.pos.iter().flat_map(|_| (0..3).map(Self::Pos));
        pos.chain(record.ang.iter().flat_map(|_| (0..3).map(Self::Ang))).collect()
    }

    /// The last name on the way to a property.
    pub fn name(&self) -> Option<&str> {
        let Self::Property(keys) = self else { return None };
        keys.iter().rev().find_map(Key::as_str)
    }

    pub fn get(&self, record: &Record) -> Option<Value> {
        match self {
            Self::Pos(axis) => Some(record.pos?[*axis].into()),
            Self::Ang(axis) => Some(record.ang?[*axis].into()),
            Self::Property(keys) => {
                let first = record.properties.get(keys[0].clone());
                keys[1..].iter().fold(first, |value, key| value?.get(key.clone())).cloned()
            }
        }
    }

    pub fn set(&self, record: &mut Record, value: Option<Value>) {
        let (triple, axis) = match self {
            Self::Pos(axis) => (&mut record.pos, *axis),
            Self::Ang(axis) => (&mut record.ang, *axis),
            Self::Property(keys) => return set_in(&mut record.properties, keys, value),
        };
        match value.as_ref().and_then(Value::as_number) {
            Some(number) => triple.get_or_insert_default()[axis] = number,
            None => *triple = None,
        }
    }
}

/// As in a diff, which does not name axes.
impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys = match self {
            Self::Pos(_) => return f.write_str("transform.pos"),
            Self::Ang(_) => return f.write_str("transform.ang"),
            Self::Property(keys) => keys,
        };
        f.write_str("properties")?;
        keys.iter().try_for_each(|key| match key {
            Key::String(name) => write!(f, ".{name}"),
            Key::Number(index) => write!(f, "[{index}]"),
        })
    }
}

/// `visit` gives whether to go into the value.
fn gather(table: &Table, keys: &mut Vec<Key>, visit: &mut dyn FnMut(&[Key], &Value) -> bool) {
    for (key, value) in table.iter() {
        keys.push(key.clone());
        if visit(keys, value)
            && let Value::Table(inner) = value
        {
            gather(inner, keys, visit);
        }
        keys.pop();
    }
}

fn set_in(table: &mut Table, keys: &[Key], value: Option<Value>) {
    let member = match (&keys[1..], table.remove(keys[0].clone())) {
        ([], _) => value,
        (_, None) if value.is_none() => None,
        (rest, inner) => {
            let mut inner = if let Some(Value::Table(inner)) = inner { inner } else { Table::new() };
            set_in(&mut inner, rest, value);
            Some(inner.into())
        }
    };
    if let Some(member) = member {
        table.insert(keys[0].clone(), member);
    }
}

/// Values of the same sort, the likeliest to be accepted first. Large steps are for those that are rounded or unique.
pub(super) fn near(value: &Value) -> Vec<Value> {
    const STEPS: [f64; 4] = [1.0, -1.0, 128.0, -0.25];
    match value {
        Value::Bool(truth) => vec![(!truth).into()],
        Value::Number(number) => STEPS.map(|step| (number + step).into()).into(),
        Value::Vector(triple) => STEPS.map(|step| Value::Vector(triple.map(|part| part + step))).into(),
        Value::Angle(triple) => STEPS.map(|step| Value::Angle(triple.map(|part| part + step))).into(),
        Value::String(text) => {
            let mut texts: Vec<Value> = Vec::new();
            let is_numeric = numbers_in(value).is_some() || text.iter().all(u8::is_ascii_digit);
            if let Some(digit) = text.iter().position(u8::is_ascii_digit).filter(|_| is_numeric) {
                let other = if text[digit] == b'7' { b'8' } else { b'7' };
                texts.push(Value::String([&text[..digit], &[other], &text[digit + 1..]].concat().into()));
            }
            texts.push(Value::String([text.as_slice(), b"x"].concat().into()));
            // For a text that is as long as it may be.
            texts.extend(text.get(1..).map(|rest| Value::String([b"x", rest].concat().into())));
            texts
        }
        Value::Table(_) => Vec::new(),
    }
}
