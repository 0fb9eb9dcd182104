//! The Lua values that a property or a resource can have.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;

use bstr::BString;

/// How deep tables may nest in a property or a resource.
pub(crate) const MAX_DEPTH: usize = 64;

/// A property or resource. `==` is exact to the bit; tolerance belongs to [`diff`](crate::diff()).
#[derive(Debug, Clone)]
pub enum Value {
    /// True or false.
    Bool(bool),
    /// Any double, NaN and the infinities included.
    Number(f64),
    /// Any bytes.
    String(BString),
    /// x, y and z.
    Vector([f64; 3]),
    /// Pitch, yaw and roll, in degrees.
    Angle([f64; 3]),
    /// A Lua table.
    Table(Table),
}

/// A key of a [`Table`]. Numbers sort ahead of strings.
#[derive(Debug, Clone)]
pub enum Key {
    /// Any double but NaN.
    Number(f64),
    /// Any bytes.
    String(BString),
}

/// A Lua table, in key order. A list has the keys 1 to n.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Table(BTreeMap<Key, Value>);

impl Value {
    /// The number, if this is one.
    pub fn as_number(&self) -> Option<f64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    /// The text, if this is a string in UTF-8.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(bytes) = self { str::from_utf8(bytes).ok() } else { None }
    }

    /// The table, if this is one.
    pub fn as_table(&self) -> Option<&Table> {
        if let Self::Table(table) = self { Some(table) } else { None }
    }

    /// The value under `key`, if this is a table that has it.
    pub fn get(&self, key: impl Into<Key>) -> Option<&Self> {
        self.as_table()?.get(key)
    }

    /// How many tables deep it goes.
    pub(crate) fn depth(&self) -> usize {
        self.as_table().map_or(0, Table::depth)
    }
}

impl Table {
    /// An empty table.
    pub fn new() -> Self {
        Self::default()
    }

    /// A table with the keys 1 to n.
    pub fn list(values: impl IntoIterator<Item = Value>) -> Self {
        (1..).map(f64::from).zip(values).collect()
    }

    /// The value under `key`.
    pub fn get(&self, key: impl Into<Key>) -> Option<&Value> {
        self.0.get(&key.into())
    }

    /// Sets a key, and returns what it held.
    pub fn insert(&mut self, key: impl Into<Key>, value: impl Into<Value>) -> Option<Value> {
        self.0.insert(key.into(), value.into())
    }

    /// Unsets a key, and returns what it held.
    pub fn remove(&mut self, key: impl Into<Key>) -> Option<Value> {
        self.0.remove(&key.into())
    }

    /// The entries in key order.
    pub fn iter(&self) -> impl Iterator<Item = (&Key, &Value)> {
        self.0.iter()
    }

    /// How many keys it has.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether it has no keys.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn into_entries(self) -> impl Iterator<Item = (Key, Value)> {
        self.0.into_iter()
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &Value> {
        self.0.values()
    }

    pub(crate) fn is_list(&self) -> bool {
        self.0.keys().zip(1..).all(|(key, index)| *key == Key::Number(f64::from(index)))
    }

    pub(crate) fn depth(&self) -> usize {
        1 + self.values().map(Value::depth).max().unwrap_or(0)
    }
}

impl Key {
    /// The text, if this is a string in UTF-8.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(bytes) = self { str::from_utf8(bytes).ok() } else { None }
    }
}

/// A number's bits. Every NaN gets the same ones, so that equal content packs to equal bytes.
pub(crate) fn canonical_bits(number: f64) -> u64 {
    if number.is_nan() { 0x7ff8 << 48 } else { number.to_bits() }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Number(a), Self::Number(b)) => canonical_bits(*a) == canonical_bits(*b),
            (Self::String(a), Self::String(b)) => a == b,
            (Self::Vector(a), Self::Vector(b)) | (Self::Angle(a), Self::Angle(b)) => {
                a.map(canonical_bits) == b.map(canonical_bits)
            }
            (Self::Table(a), Self::Table(b)) => a == b,
            _ => false,
        }
    }
}

impl Ord for Key {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            // Adding zero makes -0 and 0 one key, as in Lua.
            (Self::Number(a), Self::Number(b)) => (a + 0.0).total_cmp(&(b + 0.0)),
            (Self::Number(_), Self::String(_)) => Ordering::Less,
            (Self::String(_), Self::Number(_)) => Ordering::Greater,
            (Self::String(a), Self::String(b)) => a.cmp(b),
        }
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Key {}

macro_rules! convert {
    ($target:ident: $($source:ty => $variant:ident),*) => {$(
        impl From<$source> for $target {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

convert!(Value: bool => Bool, f64 => Number, i32 => Number, &str => String, String => String, Table => Table);
convert!(Key: f64 => Number, i32 => Number, &str => String, String => String);

impl<K: Into<Key>, V: Into<Value>> FromIterator<(K, V)> for Table {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

/// As a Lua programmer would write it.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(truth) => write!(f, "{truth}"),
            Self::Number(number) if number.abs() >= 1e17 || number.abs() < 1e-7 && *number != 0.0 => {
                write!(f, "{number:e}")
            }
            Self::Number(number) => write!(f, "{number}"),
            Self::String(bytes) => write!(f, "{bytes:?}"),
            Self::Vector([x, y, z]) => write!(f, "Vector({x}, {y}, {z})"),
            Self::Angle([p, y, r]) => write!(f, "Angle({p}, {y}, {r})"),
            Self::Table(table) => write_table(f, table),
        }
    }
}

fn write_table(f: &mut fmt::Formatter<'_>, table: &Table) -> fmt::Result {
    let is_list = table.is_list();
    f.write_str("{")?;
    for (position, (key, value)) in table.iter().enumerate() {
        if position > 0 {
            f.write_str(", ")?;
        }
        match key {
            _ if is_list => write!(f, "{value}")?,
            Key::Number(index) => write!(f, "[{index}] = {value}")?,
            Key::String(name) => write!(f, "{name} = {value}")?,
        }
    }
    f.write_str("}")
}
