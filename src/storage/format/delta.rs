//! Delta files: one JSON object, in which what is empty is left out.

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;
use serde_json::{Map, Value as Plain, json};

use super::records::{self, Corners, Transform};
use super::tree::{Json, Object, Parsed};
use super::values::{self, Bytes};
use super::{FORMAT, malformed, snapshot, take_preamble, text, write_json};
use crate::changes::delta::{Delta, Edit, Edits, HeaderEdits, Modification};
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
    modified: Vec<Plain>,
    #[serde(flatten)]
    rest: Map<String, Plain>,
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
        let edits = |edits: &Edits<String>| without_empty([("set", json!(edits.set)), ("unset", json!(edits.unset))]);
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

fn without_empty<const N: usize>(parts: [(&str, Plain); N]) -> Map<String, Plain> {
    let is_empty =
        |part: &Plain| part.as_array().is_some_and(Vec::is_empty) || part.as_object().is_some_and(Map::is_empty);
    parts.into_iter().filter(|(_, part)| !is_empty(part)).map(|(name, part)| (name.to_owned(), part)).collect()
}

fn given<const N: usize>(parts: [(&str, Option<Plain>); N]) -> Map<String, Plain> {
    parts.into_iter().filter_map(|(name, part)| Some((name.to_owned(), part?))).collect()
}

fn header_json(edits: &HeaderEdits) -> Map<String, Plain> {
    given([
        ("map", edits.map.as_ref().map(|map| json!(map))),
        ("world", edits.world.as_ref().map(|world| json!(world))),
        ("session", edits.session.as_ref().map(|session| json!(session))),
        ("adapters", edits.adapters.as_ref().map(|adapters| json!(adapters))),
        ("partial", edits.partial.map(|partial| json!(partial.then_some(true)))),
        ("sliced", edits.sliced.map(|sliced| json!(sliced.then_some(true)))),
    ])
}

fn modification_json(edits: &Modification) -> Plain {
    let mut set = given([
        ("type", edits.kind.as_ref().map(|kind| json!(kind))),
        ("label", edits.label.as_ref().map(|label| json!(label.as_ref().map(|label| Bytes(label))))),
        ("parent", edits.parent.as_ref().map(|parent| json!(parent))),
        ("transform", edits.transform.map(|transform| json!(transform.and_then(Transform::new)))),
        ("bounds", edits.bounds.map(|bounds| json!(bounds.map(Corners::from)))),
        ("extra", edits.extra.clone().map(|extra| json!(extra.map(Value::Table)))),
    ]);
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
    object.finish().map(|()| delta)
}

/// `null` unsets.
fn edit<'a, T>(object: &mut Object<'a>, key: &'static str, read: fn(Json<'a>, &str) -> Parsed<T>) -> Parsed<Edit<T>> {
    let read = |json| if matches!(json, Json::Null) { Ok(None) } else { read(json, key).map(Some) };
    object.take_nullable(key).map(read).transpose()
}

fn header_edits(json: Json<'_>, name: &str) -> Parsed<HeaderEdits> {
    let mut object = json.object(name)?;
    let edits = HeaderEdits {
        map: edit(&mut object, "map", Json::text)?.map(|map| map.ok_or("the map cannot be unset")).transpose()?,
        world: edit(&mut object, "world", Json::text)?,
        session: edit(&mut object, "session", Json::text)?,
        adapters: edit(&mut object, "adapters", snapshot::adapters)?.map(Option::unwrap_or_default),
        partial: edit(&mut object, "partial", Json::plain)?.map(Option::unwrap_or_default),
        sliced: edit(&mut object, "sliced", Json::plain)?.map(Option::unwrap_or_default),
    };
    // The count is always that of the result.
    object.take_nullable("objects");
    object.finish().map(|()| edits)
}

fn value_edits(json: Json<'_>, name: &str) -> Parsed<Edits<String>> {
    let mut object = json.object(name)?;
    let set = object.optional("set", values::values)?.unwrap_or_default();
    if let Some((id, _)) = set.iter().find(|(_, value)| value.depth() > MAX_DEPTH) {
        return Err(format!("{id} is nested more than {MAX_DEPTH} deep"));
    }
    let unset = object.each("unset", |json| json.text("an id"))?;
    object.finish().map(|()| Edits { set, unset })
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
            "label" => edits.label = Some(None),
            "parent" => edits.parent = Some(None),
            "transform" => edits.transform = Some(None),
            "bounds" => edits.bounds = Some(None),
            "extra" => edits.extra = Some(None),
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
    object.finish().map(|()| edits)
}
