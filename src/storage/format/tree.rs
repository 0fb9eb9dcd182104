//! JSON, parsed more strictly than `serde_json::Value` is: no key twice, and no integer that loses digits.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, DeserializeOwned, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use crate::model::spelling::suggest;

/// Room for the deepest value that a record may hold, at three levels for each `$table`.
const MAX_NESTING: usize = 256;

/// The error is a problem that the caller places in its file.
pub(super) type Parsed<T> = Result<T, String>;

#[derive(Debug)]
pub(super) enum Json<'a> {
    Null,
    Bool(bool),
    Number(f64),
    Text(Cow<'a, str>),
    List(Vec<Json<'a>>),
    Object(Members<'a>),
}

pub(super) type Members<'a> = Vec<(Cow<'a, str>, Json<'a>)>;

/// An object whose keys are taken one by one, so that any left over are known to be unknown.
pub(super) struct JsonObject<'a> {
    members: Members<'a>,
    asked: Vec<&'static str>,
}

impl<'a> Json<'a> {
    /// The error has the line, within `text`.
    pub fn parse(text: &'a str) -> Result<Self, (usize, String)> {
        let mut parser = serde_json::Deserializer::from_str(text);
        parser.disable_recursion_limit();
        Nesting(0).deserialize(&mut parser).and_then(|json| parser.end().map(|()| json)).map_err(|error| {
            let message = error.to_string();
            let cause =
                if error.is_eof() { "the JSON is cut short" } else { message.split(" at line ").next().unwrap_or("") };
            (error.line(), format!("{cause} (column {})", error.column()))
        })
    }

    /// Lua's JSON writers cannot tell an empty object from an empty list, so here and in `list` either will do.
    pub fn members(self, name: &str) -> Parsed<Members<'a>> {
        match self {
            Self::Object(members) => Ok(members),
            Self::List(list) if list.is_empty() => Ok(Vec::new()),
            _ => Err(format!("{name} must be an object")),
        }
    }

    pub fn object(self, name: &str) -> Parsed<JsonObject<'a>> {
        Ok(JsonObject { members: self.members(name)?, asked: Vec::new() })
    }

    pub fn list(self, name: &str) -> Parsed<Vec<Self>> {
        match self {
            Self::List(list) => Ok(list),
            Self::Object(members) if members.is_empty() => Ok(Vec::new()),
            _ => Err(format!("{name} must be a list")),
        }
    }

    pub fn text(self, name: &str) -> Parsed<String> {
        if let Self::Text(text) = self { Ok(text.into_owned()) } else { Err(format!("{name} must be a string")) }
    }

    /// Hands a part with no Lua values in it to serde.
    pub fn plain<T: DeserializeOwned>(self, name: &str) -> Parsed<T> {
        T::deserialize(self.into_plain()).map_err(|error| format!("{name}: {error}"))
    }

    fn into_plain(self) -> serde_json::Value {
        match self {
            Self::Null => serde_json::Value::Null,
            Self::Bool(truth) => truth.into(),
            // Serde takes no float where it wants an integer.
            Self::Number(number) if (number as u32 as f64).to_bits() == number.to_bits() => (number as u32).into(),
            Self::Number(number) => number.into(),
            Self::Text(text) => text.into(),
            Self::List(list) => list.into_iter().map(Self::into_plain).collect(),
            Self::Object(members) => members.into_iter().map(|(key, json)| (key, json.into_plain())).collect(),
        }
    }
}

impl<'a> JsonObject<'a> {
    /// A key's value, `null` included.
    pub fn take_nullable(&mut self, key: &'static str) -> Option<Json<'a>> {
        self.asked.push(key);
        let index = self.members.iter().position(|(found, _)| found == key)?;
        Some(self.members.swap_remove(index).1)
    }

    pub fn optional<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(Json<'a>, &str) -> Parsed<T>,
    ) -> Parsed<Option<T>> {
        self.take_nullable(key).filter(|json| !matches!(json, Json::Null)).map(|json| read(json, key)).transpose()
    }

    pub fn required<T>(&mut self, key: &'static str, read: impl FnOnce(Json<'a>, &str) -> Parsed<T>) -> Parsed<T> {
        self.optional(key, read)?.ok_or_else(|| format!("`{key}` is missing"))
    }

    pub fn plain<T: DeserializeOwned>(&mut self, key: &'static str) -> Parsed<Option<T>> {
        self.optional(key, Json::plain)
    }

    /// Reads each entry of a list that may be absent.
    pub fn each<T>(&mut self, key: &'static str, read: impl Fn(Json<'a>) -> Parsed<T>) -> Parsed<Vec<T>> {
        let entries = self.optional(key, Json::list)?.unwrap_or_default().into_iter().zip(1..);
        entries
            .map(|(json, place)| read(json).map_err(|problem| format!("entry {place} of {key}: {problem}")))
            .collect()
    }

    /// Hands the keys that have not been taken to serde.
    pub fn deserialize_rest<T: DeserializeOwned>(self) -> Parsed<T> {
        T::deserialize(Json::Object(self.members).into_plain()).map_err(|error| error.to_string())
    }

    /// Fails if a key is left that nobody asked for.
    pub fn finish(self) -> Parsed<()> {
        match self.members.first() {
            Some((key, _)) => Err(format!("unknown key `{key}`. {}", suggest(key, self.asked))),
            None => Ok(()),
        }
    }
}

/// Parses one value that is so many levels deep.
#[derive(Clone, Copy)]
struct Nesting(usize);

impl Nesting {
    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        if self.0 < MAX_NESTING { Ok(Self(self.0 + 1)) } else { Err(E::custom("the JSON is nested too deep")) }
    }
}

/// An integer as a double, unless that would change its digits.
fn exact_number<'a, E: de::Error>(integer: i128) -> Result<Json<'a>, E> {
    let number = integer as f64;
    // The second form is how JavaScript spells a large double.
    if number as i128 == integer || number.to_string() == integer.to_string() {
        return Ok(Json::Number(number));
    }
    Err(E::custom(format!("{integer} has more digits than a number holds; write it as a string")))
}

impl<'a> de::Deserialize<'a> for Json<'a> {
    fn deserialize<D: de::Deserializer<'a>>(parser: D) -> Result<Self, D::Error> {
        Nesting(0).deserialize(parser)
    }
}

impl<'a> DeserializeSeed<'a> for Nesting {
    type Value = Json<'a>;

    fn deserialize<D: de::Deserializer<'a>>(self, parser: D) -> Result<Json<'a>, D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for Nesting {
    type Value = Json<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Json<'a>, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Json<'a>, E> {
        Ok(Json::Bool(truth))
    }

    fn visit_i64<E: de::Error>(self, integer: i64) -> Result<Json<'a>, E> {
        exact_number(integer.into())
    }

    fn visit_u64<E: de::Error>(self, integer: u64) -> Result<Json<'a>, E> {
        exact_number(integer.into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Json<'a>, E> {
        Ok(Json::Number(number))
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Json<'a>, E> {
        Ok(Json::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Json<'a>, E> {
        Ok(Json::Text(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<Json<'a>, A::Error> {
        let inner = self.deeper()?;
        let mut list = Vec::new();
        while let Some(json) = items.next_element_seed(inner)? {
            list.push(json);
        }
        Ok(Json::List(list))
    }

    fn visit_map<A: MapAccess<'a>>(self, mut entries: A) -> Result<Json<'a>, A::Error> {
        let inner = self.deeper()?;
        let mut members = Members::new();
        while let Some((Json::Text(key), json)) = entries.next_entry_seed(inner, inner)? {
            members.push((key, json));
        }
        members.sort_by(|a, b| a.0.cmp(&b.0));
        match members.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => Err(de::Error::custom(format!("the key `{}` appears twice", pair[0].0))),
            None => Ok(Json::Object(members)),
        }
    }
}
