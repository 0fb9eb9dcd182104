//! Snapshot files: a header, then one record a line.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::Not;
use std::path::Path;

use rayon::prelude::*;
use serde::Serialize;
use serde::de::IgnoredAny;

use super::lines::write_line;
use super::map_pieces::is_piece_line;
use super::tree::{Json, Parsed};
use super::values::{self, Values};
use super::{FORMAT, malformed, records, take_preamble, text, write_in_parallel, write_json};
use crate::error::{Result, SnapshotError};
use crate::model::spelling::count;
use crate::model::{AdapterStamp, Header, RecordBuf, RecordsBuilder, Snapshot, id, parents_first};

/// How many lines one thread takes at a time.
const LINES_PER_TASK: usize = 1024;

#[derive(Serialize)]
struct HeaderLine<'a> {
    mapledger: u32,
    kind: &'static str,
    map: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    world: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    session: Option<&'a str>,
    adapters: &'a BTreeMap<String, AdapterStamp>,
    resources: &'a Values,
    kernel: &'a Values,
    #[serde(skip_serializing_if = "Not::not")]
    partial: bool,
    #[serde(skip_serializing_if = "Not::not")]
    sliced: bool,
    objects: usize,
}

/// A line that is not blank.
struct NumberedLine<'a> {
    /// Counted from 1.
    number: usize,
    text: &'a str,
}

impl<'a> NumberedLine<'a> {
    fn json(&self) -> Parsed<Json<'a>> {
        Json::parse(self.text).map_err(|(_, problem)| problem)
    }

    fn record(&self) -> Parsed<RecordBuf> {
        records::record(self.json()?, "a record")
    }

    fn error(&self, file: &str, problem: String) -> SnapshotError {
        malformed(file, Some(self.number), problem)
    }
}

/// What is wrong with a file that another tool has saved as ordinary JSON, whose first line is then no header.
fn wrong_layout(content: &str) -> Option<&'static str> {
    let content = content.trim_start();
    if content.starts_with('[') {
        return Some("it is a JSON array, but a snapshot is one object a line; `jq -c '.[]'` makes it that");
    }
    let mut values = serde_json::Deserializer::from_str(content).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    if !content[..values.byte_offset()].contains('\n') {
        return None;
    }
    Some("its JSON is spread over several lines, but a snapshot is one object a line; `jq -c .` makes it that")
}

impl Snapshot {
    /// Reads a snapshot file.
    pub fn read_file(path: impl AsRef<Path>) -> Result<Self> {
        let bytes = text::read_limited(path.as_ref(), text::MAX_DATA_BYTES)?;
        Ok(Self::parse(&path.as_ref().display().to_string(), bytes)?)
    }

    /// Parses the content of a snapshot file. Errors call it `name`.
    pub fn parse(name: &str, content: impl Into<Vec<u8>>) -> Result<Self, SnapshotError> {
        Self::parse_text(name, &text::decode(name, content.into())?)
    }

    /// The pieces of a whole map are passed over. They belong in a store, and `map_pieces` reads them.
    pub(crate) fn parse_text(name: &str, content: &str) -> Result<Self, SnapshotError> {
        let numbered = content.lines().zip(1..).map(|(text, number)| NumberedLine { number, text });
        let lines: Vec<NumberedLine<'_>> =
            numbered.filter(|line| !line.text.trim().is_empty() && !is_piece_line(line.text)).collect();
        let [first, lines @ ..] = lines.as_slice() else {
            return Err(malformed(name, None, "it is empty".to_owned()));
        };
        let (header, objects) = first
            .json()
            .and_then(header)
            .map_err(|problem| first.error(name, wrong_layout(content).map_or(problem, str::to_owned)))?;

        // All parts are collected before any is looked at, so that the error is always that of the earliest line.
        let parts: Vec<_> = lines.par_chunks(LINES_PER_TASK).map(|lines| parse_records(name, &header, lines)).collect();
        let mut builder = RecordsBuilder::default();
        for part in parts {
            builder.append(part?);
        }
        if let Some(objects) = objects
            && objects != lines.len()
        {
            let cause = if lines.len() < objects { "it is cut short" } else { "lines were added" };
            let problem =
                format!("the header says {}, but the file has {}: {cause}", count(objects, "object"), lines.len());
            return Err(lines.last().unwrap_or(first).error(name, problem));
        }
        let records = builder.finish().map_err(|id| {
            let line = lines.iter().rfind(|line| line.record().is_ok_and(|record| record.id == id));
            malformed(name, line.map(|line| line.number), format!("{id} appears twice"))
        })?;
        Ok(Self { header, records })
    }

    /// Writes it as a snapshot file. Equal snapshots give equal bytes.
    pub fn write(&self, out: impl Write) -> io::Result<()> {
        self.write_in_order((0..self.records.len()).collect(), out)
    }

    /// Like [`write`](Self::write), but keeps the order of the file or the delta that the records came from.
    pub fn write_unsorted(&self, out: impl Write) -> io::Result<()> {
        self.write_in_order(self.records.arrival_order(), out)
    }

    fn write_in_order(&self, order: Vec<usize>, mut out: impl Write) -> io::Result<()> {
        write_snapshot(&mut out, &self.header, &parents_first(&self.records, order), |buffer, indexes| {
            for &index in indexes {
                write_line(buffer, self.records.at(index))?;
            }
            Ok(())
        })
    }
}

fn parse_records(file: &str, header: &Header, lines: &[NumberedLine<'_>]) -> Result<RecordsBuilder, SnapshotError> {
    let mut builder = RecordsBuilder::default();
    for line in lines {
        let record = line.record().map_err(|problem| line.error(file, problem))?;
        if let Some(flaw) = header.flaw_in(&record.id) {
            return Err(line.error(file, format!("{} {flaw}", record.id)));
        }
        builder.push(record.as_ref());
    }
    Ok(builder)
}

/// Writes a snapshot file with a line for each of `items`. `lines` formats a run of them.
pub(crate) fn write_snapshot<T: Sync>(
    mut out: &mut dyn Write,
    header: &Header,
    items: &[T],
    lines: impl Fn(&mut Vec<u8>, &[T]) -> io::Result<()> + Sync,
) -> io::Result<()> {
    let first_line = HeaderLine {
        mapledger: FORMAT,
        kind: "snapshot",
        map: &header.map,
        world: header.world.as_deref(),
        session: header.session.as_deref(),
        adapters: &header.adapters,
        resources: &header.resources,
        kernel: &header.kernel,
        partial: header.partial,
        sliced: header.sliced,
        objects: items.len(),
    };
    let mut buffer = Vec::new();
    write_json(&mut buffer, &first_line)?;
    out.write_all(&buffer)?;
    write_in_parallel(&mut out, items, lines)?;
    out.flush()
}

pub(super) fn adapters(json: Json<'_>, name: &str) -> Parsed<BTreeMap<String, AdapterStamp>> {
    let mut stamps = BTreeMap::new();
    for (adapter, json) in json.members(name)? {
        if !id::is_adapter_name(&adapter) {
            return Err(format!("`{adapter}` cannot be an adapter's id"));
        }
        stamps.insert(adapter.to_string(), json.plain(&format!("{name}.{adapter}"))?);
    }
    Ok(stamps)
}

/// The header, and how many records it says will follow.
fn header(json: Json<'_>) -> Parsed<(Header, Option<usize>)> {
    let mut object = json.object("the header")?;
    take_preamble(&mut object, "snapshot")?;
    let header = Header {
        map: object.required("map", Json::text)?,
        world: object.plain("world")?,
        session: object.plain("session")?,
        adapters: object.required("adapters", adapters)?,
        resources: object.optional("resources", values::values)?.unwrap_or_default(),
        kernel: object.optional("kernel", values::values)?.unwrap_or_default(),
        partial: object.plain("partial")?.unwrap_or_default(),
        sliced: object.plain("sliced")?.unwrap_or_default(),
    };
    let objects = object.plain("objects")?;
    object.finish()?;
    // Building a snapshot checks the header's resources.
    let checked = Snapshot::new(header, []).map_err(|error| error.to_string())?;
    Ok((checked.header, objects))
}
