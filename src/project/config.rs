//! The content of `mapledger.toml`. `docs/reference.md` lists its keys.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Component, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Deserializer, de};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::PROJECT_FILE;
use crate::advice::Hint;
use crate::error::{Error, Result};
use crate::model::spelling::suggest;
use crate::model::{Table, Value, same_map};
use crate::storage::format::text::line_at;
use crate::worlds::host::Limits;
use crate::worlds::live::Game;

const WORLD_KEYS: [&str; 10] =
    ["path", "map", "adapters", "database", "game", "live", "fixture", "session", "options", "budget_ms"];
const BACKSLASH_HINT: &str = r"Write paths with /, or in single quotes: 'server\garrysmod'.";

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    worlds: BTreeMap<String, Spanned<WorldConfig>>,
    #[serde(default)]
    limits: LimitsConfig,
}

#[derive(Default, Deserialize)]
struct LimitsConfig {
    seconds: Option<Positive>,
    memory_mb: Option<Positive>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct WorldConfig {
    #[serde(skip)]
    pub name: String,
    pub path: ConfigPath,
    pub map: Option<Maps>,
    pub adapters: Vec<ConfigPath>,
    #[serde(deserialize_with = "inside_path")]
    pub database: Option<PathBuf>,
    pub game: Game,
    pub live: bool,
    pub fixture: Option<ConfigPath>,
    pub session: Option<String>,
    pub options: BTreeMap<String, Options>,
    pub budget_ms: Option<Positive>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "expected a map's name, or a list of names")]
pub(crate) enum Maps {
    One(String),
    List(Vec<String>),
}

/// A path with forward slashes, whichever kind it was written with.
#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct ConfigPath(pub String);

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub(crate) struct Positive(pub f64);

#[derive(Debug, Deserialize)]
#[serde(try_from = "toml::Table")]
pub(crate) struct Options(pub Table);

impl TryFrom<String> for ConfigPath {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        match path.contains(char::is_control) {
            true => Err(format!("a backslash in double quotes made a control character of the path {path:?}")),
            false => Ok(Self(path.replace('\\', "/"))),
        }
    }
}

impl TryFrom<f64> for Positive {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        (number > 0.0 && number <= 1e9)
            .then_some(Self(number))
            .ok_or("expected a number above 0, and at most a billion")
    }
}

impl TryFrom<toml::Table> for Options {
    type Error = String;

    fn try_from(table: toml::Table) -> Result<Self, String> {
        let table: Table =
            table.into_iter().map(|(key, value)| Ok((key, option(value)?))).collect::<Result<_, String>>()?;
        if table.depth() > 32 { Err("options are nested more than 32 deep".to_owned()) } else { Ok(Self(table)) }
    }
}

fn option(value: toml::Value) -> Result<Value, String> {
    Ok(match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) if number.unsigned_abs() > 1 << 53 => {
            return Err(format!("{number} has more digits than a Lua number holds; write it as a string"));
        }
        toml::Value::Integer(number) => (number as f64).into(),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(truth) => truth.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(list) => Table::list(list.into_iter().map(option).collect::<Result<Vec<_>, _>>()?).into(),
        toml::Value::Table(table) => Options::try_from(table)?.0.into(),
    })
}

fn inside_path<'de, D: Deserializer<'de>>(parser: D) -> Result<Option<PathBuf>, D::Error> {
    let path = PathBuf::from(ConfigPath::deserialize(parser)?.0);
    let parts = || path.components().filter(|part| *part != Component::CurDir);
    let is_inside = parts().count() > 0 && parts().all(|part| matches!(part, Component::Normal(_)));
    is_inside
        .then(|| Some(parts().collect()))
        .ok_or_else(|| de::Error::custom("the database must be a file inside the world's `path`"))
}

impl WorldConfig {
    pub fn maps(&self) -> &[String] {
        match &self.map {
            Some(Maps::One(map)) => std::slice::from_ref(map),
            Some(Maps::List(maps)) => maps,
            None => &[],
        }
    }

    /// The map as this world spells it, if it is one of its own.
    pub fn own_map(&self, map: &str) -> Option<&String> {
        self.maps().iter().find(|own| same_map(own, map))
    }
}

pub(super) fn parse(text: &str) -> Result<(Vec<WorldConfig>, Limits)> {
    let at = |span: Option<Range<usize>>, problem: &str, hint: Hint| {
        let line = span.map(|span| format!(", line {}", line_at(text.as_bytes(), span.start))).unwrap_or_default();
        Error::project(format!("{PROJECT_FILE}{line}: {problem}"), hint)
    };
    let invalid = |error: toml::de::Error| {
        let line = error.span().and_then(|span| text.lines().nth(line_at(text.as_bytes(), span.start) - 1));
        let hint = if line.is_some_and(|line| line.contains('\\')) { BACKSLASH_HINT } else { "Mend that line." };
        at(error.span(), error.message(), hint.into())
    };
    if let Some((key, known)) = unknown_key(DeTable::parse(text).map_err(invalid)?.get_ref()) {
        return Err(at(
            Some(key.span()),
            &format!("unknown key `{}`", key.get_ref()),
            suggest(key.get_ref(), known.iter().copied()).into(),
        ));
    }
    let file: File = toml::from_str(text).map_err(invalid)?;
    let mut worlds: Vec<_> = file.worlds.into_iter().collect();
    worlds.sort_by_key(|(_, world)| world.span().start);
    if worlds.is_empty() {
        return Err(at(None, "it names no world", Hint::AddWorld));
    }
    let named = |(name, world): (String, Spanned<WorldConfig>)| {
        let (span, maps) = (world.span(), world.get_ref().maps());
        match (1..maps.len()).find(|&index| maps[..index].iter().any(|earlier| same_map(earlier, &maps[index]))) {
            Some(index) => Err(at(
                Some(span),
                &format!("the map {} is listed twice", maps[index]),
                "Letter case does not tell maps apart.".into(),
            )),
            None => Ok(WorldConfig { name, ..world.into_inner() }),
        }
    };
    let mut limits = Limits::default();
    limits = file.limits.seconds.map_or(limits, |seconds| limits.time(Duration::from_secs_f64(seconds.0)));
    limits = file.limits.memory_mb.map_or(limits, |megabytes| limits.memory_mb(megabytes.0.ceil() as usize));
    Ok((worlds.into_iter().map(named).collect::<Result<_>>()?, limits))
}

/// The first unknown key, with the keys that could stand in its place.
fn unknown_key(file: &DeTable<'_>) -> Option<(Spanned<String>, &'static [&'static str])> {
    fn inner<'a, 'b>(value: &'a Spanned<DeValue<'b>>) -> Option<&'a DeTable<'b>> {
        value.get_ref().as_table()
    }
    let worlds = file.get("worlds").and_then(inner).into_iter().flat_map(|worlds| worlds.values()).filter_map(inner);
    let limits = file.get("limits").and_then(inner).map(|limits| (limits, &["seconds", "memory_mb"][..]));
    let mut tables = [(file, &["worlds", "limits"][..])]
        .into_iter()
        .chain(limits)
        .chain(worlds.map(|world| (world, &WORLD_KEYS[..])));
    tables.find_map(|(table, known)| {
        let key = table.keys().find(|key| !known.contains(&key.get_ref().as_ref()))?;
        Some((Spanned::new(key.span(), key.get_ref().to_string()), known))
    })
}
