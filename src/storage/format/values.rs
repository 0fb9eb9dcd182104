//! Lua values as JSON. What JSON lacks is tagged: `$vector`, `$angle`, `$number`, `$bytes` and `$table`.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bstr::BString;
use serde::ser::{Serialize, Serializer};

use super::tree::{Json, Members, Parsed};
use crate::model::packed::{Entries, Packed, View, pack};
use crate::model::{Key, Table, Value};

/// A double, written without a fraction where it is whole.
#[derive(Clone, Copy)]
pub(crate) struct Number(pub f64);

/// A byte string.
#[derive(Clone, Copy)]
pub(crate) struct Bytes<'a>(pub &'a [u8]);

/// Resources by id.
pub(crate) type Values = BTreeMap<String, Value>;

/// A table as a list of `[key, value]`, which is what `$table` holds.
struct Pairs<'a>(Entries<'a>);

fn tagged<S: Serializer>(out: S, tag: &str, content: impl Serialize) -> Result<S::Ok, S::Error> {
    out.collect_map([(tag, content)])
}

impl Number {
    /// The integer that it is, unless it is -0 or so large that not every integer near it is a double.
    #[inline]
    pub(super) fn whole(self) -> Option<i64> {
        let whole = self.0 as i64;
        ((whole as f64).to_bits() == self.0.to_bits() && whole.unsigned_abs() <= 1 << 53).then_some(whole)
    }
}

impl Serialize for Number {
    #[inline]
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match (self.whole(), self.0) {
            (Some(whole), _) => out.serialize_i64(whole),
            (_, number) if number.is_finite() => out.serialize_f64(number),
            (_, f64::INFINITY) => tagged(out, "$number", "inf"),
            (_, f64::NEG_INFINITY) => tagged(out, "$number", "-inf"),
            _ => tagged(out, "$number", "nan"),
        }
    }
}

impl Serialize for Bytes<'_> {
    #[inline]
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match str::from_utf8(self.0) {
            Ok(text) => out.serialize_str(text),
            Err(_) => tagged(out, "$bytes", BASE64_STANDARD.encode(self.0)),
        }
    }
}

impl Serialize for Pairs<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.0)
    }
}

fn has_plain_keys(mut entries: Entries<'_>) -> bool {
    entries.all(|(key, _)| is_plain_key(key))
}

/// Whether a key can stand in a JSON object as it is.
fn is_plain_key(key: Packed<'_>) -> bool {
    key.bytes().is_some_and(|name| name.first() != Some(&b'$') && (name.is_ascii() || str::from_utf8(name).is_ok()))
}

impl Serialize for Packed<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.view() {
            View::Nil => out.serialize_none(),
            View::Bool(truth) => out.serialize_bool(truth),
            View::Number(number) => Number(number).serialize(out),
            View::String(bytes) => Bytes(bytes).serialize(out),
            View::Vector(triple) => tagged(out, "$vector", triple.map(Number)),
            View::Angle(triple) => tagged(out, "$angle", triple.map(Number)),
            View::Table(entries) if has_plain_keys(entries) => out.collect_map(entries),
            View::Table(entries) if entries.is_list() => out.collect_seq(entries.map(|(_, value)| value)),
            View::Table(entries) => tagged(out, "$table", Pairs(entries)),
        }
    }
}

/// As in a snapshot file.
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Number(number) => Number(*number).serialize(out),
            Self::String(bytes) => Bytes(bytes).serialize(out),
            _ => Packed(&pack(Some(self))).serialize(out),
        }
    }
}

/// An error starts with `path`, followed by the way from there to the fault.
pub(super) fn value(json: Json<'_>, path: &str) -> Parsed<Value> {
    match json {
        Json::Null => Err(format!("{path} is null, which is no value; leave it out")),
        Json::Bool(truth) => Ok(truth.into()),
        Json::Number(number) => Ok(number.into()),
        Json::Text(text) => Ok(text.into_owned().into()),
        Json::List(list) => list_value(list, path),
        Json::Object(members) => object_value(members, path),
    }
}

fn list_value(list: Vec<Json<'_>>, path: &str) -> Parsed<Value> {
    // A member is read with no path, so that one is only spelt out if there is an error.
    let members = list
        .into_iter()
        .zip(1..)
        .map(|(json, index)| value(json, "").map_err(|problem| format!("{path}[{index}]{problem}")));
    Ok(Table::list(members.collect::<Parsed<Vec<_>>>()?).into())
}

fn object_value(mut members: Members<'_>, path: &str) -> Parsed<Value> {
    if members.iter().any(|(key, _)| key.starts_with('$')) {
        if members.len() > 1 {
            return Err(format!("{path} has a key that starts with $; use $table"));
        }
        let (tag, content) = members.remove(0);
        return untag(&tag, content, path);
    }
    let mut table = Table::new();
    for (key, json) in members {
        let member = value(json, "").map_err(|problem| format!("{path}.{key}{problem}"))?;
        table.insert(key.into_owned(), member);
    }
    Ok(table.into())
}

fn untag(tag: &str, content: Json<'_>, path: &str) -> Parsed<Value> {
    Ok(match (tag, content) {
        ("$vector", content) => Value::Vector(triple(content, path)?),
        ("$angle", content) => Value::Angle(triple(content, path)?),
        ("$number", Json::Text(name)) if name == "nan" => f64::NAN.into(),
        ("$number", Json::Text(name)) if name == "inf" => f64::INFINITY.into(),
        ("$number", Json::Text(name)) if name == "-inf" => f64::NEG_INFINITY.into(),
        ("$bytes", Json::Text(text)) => {
            Value::String(BASE64_STANDARD.decode(&*text).map_err(|_| format!("{path} is not valid base64"))?.into())
        }
        ("$table", content) => {
            let mut table = Table::new();
            for pair in content.list(path)? {
                let [name, json] =
                    pair.list(path)?.try_into().map_err(|_| format!("{path} needs [key, value] pairs"))?;
                if table.insert(key(name, path)?, value(json, path)?).is_some() {
                    return Err(format!("{path} has one key twice"));
                }
            }
            table.into()
        }
        _ => return Err(format!("{path} has a {tag} that is not a valid $vector, $angle, $number, $bytes or $table")),
    })
}

pub(super) fn key(json: Json<'_>, path: &str) -> Parsed<Key> {
    match value(json, path)? {
        Value::String(bytes) => Ok(Key::String(bytes)),
        Value::Number(number) if !number.is_nan() => Ok(Key::Number(number)),
        _ => Err(format!("{path} has a key that is neither a string nor a number")),
    }
}

pub(super) fn triple(json: Json<'_>, path: &str) -> Parsed<[f64; 3]> {
    let numbers = json.list(path).ok().and_then(|list| {
        list.into_iter().map(|json| value(json, path).ok()?.as_number()).collect::<Option<Vec<f64>>>()?.try_into().ok()
    });
    numbers.ok_or_else(|| format!("{path} must be a list of three numbers"))
}

pub(super) fn table(json: Json<'_>, path: &str) -> Parsed<Table> {
    if let Value::Table(table) = value(json, path)? { Ok(table) } else { Err(format!("{path} must be an object")) }
}

pub(super) fn bytes(json: Json<'_>, path: &str) -> Parsed<BString> {
    if let Value::String(bytes) = value(json, path)? { Ok(bytes) } else { Err(format!("{path} must be a string")) }
}

pub(super) fn values(json: Json<'_>, path: &str) -> Parsed<Values> {
    json.members(path)?.into_iter().map(|(id, json)| Ok((id.to_string(), value(json, &id)?))).collect()
}
