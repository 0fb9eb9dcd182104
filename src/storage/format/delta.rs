//! Delta files: one JSON object, in which what is empty is left out.

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;
use serde_json::{Map, Value as JsonValue, json};

use super::records::{self, Corners, Transform};
use super::tree::{Json, JsonObject, Parsed};
use super::values::{self, Bytes};
use super::{FORMAT, malformed, snapshot, take_preamble, text, write_json};
use crate::changes::delta::{Delta, FieldEdit, HeaderEdits, Modification, TableEdits};
use crate::error::{Result, SnapshotError};
use crate::model::spelling::suggest;
use crate::model::{Key, MAX_DEPTH, RecordBuf, Table, Value};

#[derive(Serialize)]
struct DeltaFile<'a> {
    mapledger: u32,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    base: Option<&'a str>,
    destroyed: &'a [String],
    created: &'a [RecordBuf],
    modified: Vec<JsonValue>,
    #[serde(flatten)]
    rest: Map<String, JsonValue>,
}

impl Delta {
    /// Reads a delta file.
    pub fn read_file(path: impl AsRef<Path>) -> Result<Self> {
        let bytes = text::read_limited(path.as_ref(), text::MAX_DATA_BYTES)?;
        Ok(Self::parse(&path.as_ref().display().to_string(), bytes)?)
    }

    /// Parses the content of a delta file. Errors call it `name`.
    pub fn parse(name: &str, content: impl Into<Vec<u8>>) -> Result<Self, SnapshotError> {
        let content = text::decode(name, content.into())?;
        let json = Json::parse(&content).map_err(|(line, problem)| malformed(name, Some(line), problem))?;
        delta(json).map_err(|problem| malformed(name, None, problem))
    }

    /// Writes it as a delta file.
    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let edits =
            |edits: &TableEdits<String>| without_empty([("set", json!(edits.set)), ("unset", json!(edits.unset))]);
        let file = DeltaFile {
            mapledger: FORMAT,
            kind: "delta",
            base: self.base.as_deref(),
            destroyed: &self.destroyed,
            created: &self.created,
            modified: self.modified.iter().map(modification_json).collect(),
            rest: without_empty([
                ("resources", edits(&self.resources).into()),
                ("kernel", edits(&self.kernel).into()),
                ("header", header_json(&self.header).into()),
                ("unrooted", json!(self.unrooted)),
            ]),
        };
        let mut out = io::BufWriter::new(out);
        write_json(&mut out, &file)?;
        out.flush()
    }
}

/// An object of those parts that are not an empty list or object.
fn without_empty<const N: usize>(parts: [(&str, JsonValue); N]) -> Map<String, JsonValue> {
    let is_empty =
        |part: &JsonValue| part.as_array().is_some_and(Vec::is_empty) || part.as_object().is_some_and(Map::is_empty);
    parts.into_iter().filter(|(_, part)| !is_empty(part)).map(|(name, part)| (name.to_owned(), part)).collect()
}

/// An object of those parts that are `Some`.
fn given<const N: usize>(parts: [(&str, Option<JsonValue>); N]) -> Map<String, JsonValue> {
    parts.into_iter().filter_map(|(name, part)| Some((name.to_owned(), part?))).collect()
}

/// A flag that is off is absent from a header, so turning it off is unsetting it.
fn flag_json(is_on: bool) -> JsonValue {
    if is_on { JsonValue::Bool(true) } else { JsonValue::Null }
}

fn header_json(edits: &HeaderEdits) -> Map<String, JsonValue> {
    given([
        ("map", edits.map.as_ref().map(|map| json!(map))),
        ("world", edits.world.outcome().map(|world| json!(world))),
        ("session", edits.session.outcome().map(|session| json!(session))),
        ("adapters", edits.adapters.as_ref().map(|adapters| json!(adapters))),
        ("partial", edits.partial.map(flag_json)),
        ("sliced", edits.sliced.map(flag_json)),
    ])
}

fn modification_json(edits: &Modification) -> JsonValue {
    let mut set = given([
        ("type", edits.kind.as_ref().map(|kind| json!(kind))),
        ("label", edits.label.outcome().map(|label| json!(label.map(|label| Bytes(label))))),
        ("parent", edits.parent.outcome().map(|parent| json!(parent))),
        (
            "transform",
            edits.transform.outcome().map(|pose| json!(pose.and_then(|pose| Transform::new([pose.pos, pose.ang])))),
        ),
        ("bounds", edits.bounds.outcome().map(|bounds| json!(bounds.copied().map(Corners::from)))),
        ("extra", edits.extra.outcome().map(|extra| json!(extra.cloned().map(Value::Table)))),
    ]);
    // A field that ends up absent is listed under `unset` instead.
    let unset: Vec<String> = set.iter().filter(|(_, value)| value.is_null()).map(|(name, _)| name.clone()).collect();
    set.retain(|_, value| !value.is_null());
    let keys = edits.properties.unset.iter().map(|key| match key {
        Key::String(bytes) => json!(Bytes(bytes)),
        Key::Number(number) => json!(number),
    });
    let values = Value::Table(edits.properties.set.clone().into_iter().collect::<Table>());
    let properties = without_empty([("set", json!(values)), ("unset", keys.collect())]);
    let parts =
        [("id", json!(edits.id)), ("set", set.into()), ("unset", json!(unset)), ("properties", properties.into())];
    without_empty(parts).into()
}

fn delta(json: Json<'_>) -> Parsed<Delta> {
    let mut object = json.object("a delta")?;
    take_preamble(&mut object, "delta")?;
    let delta = Delta {
        base: object.plain("base")?,
        destroyed: object.each("destroyed", |json| json.text("an id"))?,
        created: object.each("created", |json| records::record(json, "a record"))?,
        modified: object.each("modified", modification)?,
        unrooted: object.plain("unrooted")?.unwrap_or_default(),
        resources: object.optional("resources", value_edits)?.unwrap_or_default(),
        kernel: object.optional("kernel", value_edits)?.unwrap_or_default(),
        header: object.optional("header", header_edits)?.unwrap_or_default(),
    };
    object.finish()?;
    Ok(delta)
}

/// `null` unsets.
fn edit<'a, T>(
    object: &mut JsonObject<'a>,
    key: &'static str,
    read: fn(Json<'a>, &str) -> Parsed<T>,
) -> Parsed<FieldEdit<T>> {
    Ok(match object.take_nullable(key) {
        None => FieldEdit::Keep,
        Some(Json::Null) => FieldEdit::Unset,
        Some(json) => FieldEdit::Set(read(json, key)?),
    })
}

/// The new value of a field that is never absent: unsetting it leaves its default.
fn or_default<T: Default>(edit: FieldEdit<T>) -> Option<T> {
    match edit {
        FieldEdit::Keep => None,
        FieldEdit::Unset => Some(T::default()),
        FieldEdit::Set(value) => Some(value),
    }
}

fn header_edits(json: Json<'_>, name: &str) -> Parsed<HeaderEdits> {
    let mut object = json.object(name)?;
    let edits = HeaderEdits {
        map: match edit(&mut object, "map", Json::text)? {
            FieldEdit::Keep => None,
            FieldEdit::Unset => return Err("the map cannot be unset".to_owned()),
            FieldEdit::Set(map) => Some(map),
        },
        world: edit(&mut object, "world", Json::text)?,
        session: edit(&mut object, "session", Json::text)?,
        adapters: or_default(edit(&mut object, "adapters", snapshot::adapters)?),
        partial: or_default(edit(&mut object, "partial", Json::plain)?),
        sliced: or_default(edit(&mut object, "sliced", Json::plain)?),
    };
    // A count of objects is allowed but ignored, since the result is counted anew.
    object.take_nullable("objects");
    object.finish()?;
    Ok(edits)
}

fn value_edits(json: Json<'_>, name: &str) -> Parsed<TableEdits<String>> {
    let mut object = json.object(name)?;
    let set = object.optional("set", values::values)?.unwrap_or_default();
    if let Some((id, _)) = set.iter().find(|(_, value)| value.depth() > MAX_DEPTH) {
        return Err(format!("{id} is nested more than {MAX_DEPTH} deep"));
    }
    let unset = object.each("unset", |json| json.text("an id"))?;
    object.finish()?;
    Ok(TableEdits { set, unset })
}

fn modification(json: Json<'_>) -> Parsed<Modification> {
    let mut object = json.object("a modification")?;
    let mut edits = Modification { id: object.required("id", Json::text)?, ..Modification::default() };
    if let Some(mut set) = object.optional("set", Json::object)? {
        edits.kind = set.optional("type", Json::text)?;
        edits.label = edit(&mut set, "label", values::bytes)?;
        edits.parent = edit(&mut set, "parent", Json::text)?;
        edits.transform = edit(&mut set, "transform", records::transform)?;
        edits.bounds = edit(&mut set, "bounds", records::bounds)?;
        edits.extra = edit(&mut set, "extra", values::table)?;
        set.finish()?;
    }
    for field in object.each("unset", |json| json.text("a field"))? {
        match field.as_str() {
            "label" => edits.label = FieldEdit::Unset,
            "parent" => edits.parent = FieldEdit::Unset,
            "transform" => edits.transform = FieldEdit::Unset,
            "bounds" => edits.bounds = FieldEdit::Unset,
            "extra" => edits.extra = FieldEdit::Unset,
            _ => {
                let hint = suggest(&field, ["label", "parent", "transform", "bounds", "extra"]);
                return Err(format!("`{field}` cannot be unset. {hint}"));
            }
        }
    }
    if let Some(mut properties) = object.optional("properties", Json::object)? {
        let set = properties.optional("set", values::table)?.unwrap_or_default();
        edits.properties.set = set.iter().map(|(key, value)| (key.clone(), value.clone())).collect();
        edits.properties.unset = properties.each("unset", |json| values::key(json, "a key"))?;
        properties.finish()?;
    }
    object.finish()?;
    Ok(edits)
}
