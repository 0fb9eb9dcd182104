//! A reply, as events. It is a stream: a table is a record, and a string names an event whose payload follows.

use bstr::ByteSlice;

use super::convert::{Converted, Fault, whole};
use super::record::{RecordPacker, corners, id_of};
use super::wire::{Head, Token, WireReader};
use crate::advice::Hint;
use crate::error::{AdapterError, AdapterFault, AgentFault, Error, Result};
use crate::model::packed::Packed;
use crate::model::{Bounds, KeyPath, RecordRef, Secrets, Table, Value, id};

/// How much of a record an error shows.
const SHOWN_CHARACTERS: usize = 1000;

pub(crate) enum ReplyEvent<'a> {
    Record(RecordRef<'a>),
    /// The boxes that an adapter looked in.
    Cover(&'a str, Vec<Bounds>),
    Resource(String, Value),
    Definition(Value),
    Warning(String),
    /// What an adapter in a running game passed to `print`.
    Printed(String),
    /// An adapter says that this source of its is not there, and need not be.
    Unsaved(&'a str, String),
    /// An adapter in a running game asked for a mod's storage, which the server has just saved.
    NeedsStorage(String),
    /// What a request of the check's came to.
    Answer(Value),
    /// `place` or `adapt` refused the next record.
    Refused(String),
    /// A step ended, or with no index an adapter's `finish`.
    Ended(Box<Ending>),
    /// The capture took more than one server step.
    Sliced,
}

/// How a step or a `finish` ended.
pub(crate) struct Ending {
    pub adapter: String,
    pub index: Option<usize>,
    /// The id that the step's object has now.
    pub present: Option<String>,
    /// The bound ids that the callback asked `ctx.resolve` for.
    pub resolved: Vec<String>,
    pub failure: Option<AdapterError>,
}

#[derive(Default)]
pub(super) struct Parser {
    packer: RecordPacker,
    secrets: Secrets,
    /// Whose records these are.
    pub adapter: String,
    /// The event whose payload comes next, perhaps in the next piece.
    pending_event: Option<Vec<u8>>,
    is_done: bool,
}

pub(super) fn garbled(what: &str) -> Error {
    Error::agent(AgentFault::Protocol, format!("the adapters' reply holds {what}"), Hint::InstallAgent)
}

fn nonsense() -> Error {
    garbled("bytes that make no sense")
}

fn text(value: &Value, key: &str) -> Option<String> {
    as_text(value.get(key)?)
}

fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(bytes) => Some(bytes.to_str_lossy().into_owned()),
        _ => None,
    }
}

impl Parser {
    pub fn new(secrets: Secrets) -> Self {
        Self { secrets, ..Self::default() }
    }

    pub fn feed(&mut self, piece: &[u8], on_event: &mut dyn FnMut(ReplyEvent<'_>) -> Result<()>) -> Result<()> {
        let mut reader = WireReader(piece);
        while !reader.0.is_empty() {
            match (reader.token().ok_or_else(nonsense)?, self.pending_event.take()) {
                (token, Some(name)) => self.event(&name, &mut reader, token, on_event)?,
                (Token::String(name), None) => self.pending_event = Some(name.to_vec()),
                (Token::Table(head), None) => {
                    let start = reader.clone();
                    match self.packer.record(&self.adapter, &mut reader, head) {
                        Ok(record) => on_event(ReplyEvent::Record(record))?,
                        Err(fault) => {
                            let record = self.value(&mut start.clone(), Token::Table(head)).ok().flatten();
                            return Err(self.refuse(*fault, id_of(&self.adapter, start, head), record.as_ref()));
                        }
                    }
                }
                _ => return Err(nonsense()),
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        if !self.is_done {
            return Err(garbled("no end"));
        }
        Ok(())
    }

    fn refuse(&self, fault: Fault, id: Option<String>, record: Option<&Value>) -> Error {
        let Fault::Invalid { path, problem, hint } = fault else { return nonsense() };
        let mut error = AdapterError::new(AdapterFault::InvalidRecord, &self.adapter, problem);
        if let Some(hint) = hint {
            error = error.with_hint(hint);
        }
        let record = record.map(|record| shown(record, &self.adapter, &self.secrets));
        AdapterError { id, path: Some(path), record, ..error }.into()
    }

    fn value(&mut self, reader: &mut WireReader<'_>, token: Token<'_>) -> Converted<Option<Value>> {
        let mut packed = Vec::new();
        self.packer.values.value(reader, token, &KeyPath::Root(""), 0, &mut packed)?;
        Ok(Packed(&packed).unpack())
    }

    fn event(
        &mut self,
        name: &[u8],
        reader: &mut WireReader<'_>,
        token: Token<'_>,
        on_event: &mut dyn FnMut(ReplyEvent<'_>) -> Result<()>,
    ) -> Result<()> {
        if name == b"cover"
            && let Token::Table(head) = token
        {
            let boxes = boxes(reader, head).map_err(|fault| self.refuse(*fault, None, None))?;
            return on_event(ReplyEvent::Cover(&self.adapter, boxes));
        }
        // A resource's value is the whole payload, so that it may be as deep as a property table.
        let resource = name.strip_prefix(b"resource ").map(|name| id::join(&self.adapter, &name.to_str_lossy()));
        let payload = self
            .value(reader, token)
            .map_err(|fault| self.refuse(*fault, resource.clone(), None))?
            .ok_or_else(nonsense)?;
        if let Some(id) = resource {
            return on_event(ReplyEvent::Resource(id, payload));
        }
        match name {
            b"adapter" => self.adapter = as_text(&payload).ok_or_else(nonsense)?,
            b"definition" => on_event(ReplyEvent::Definition(payload))?,
            b"warning" => on_event(ReplyEvent::Warning(as_text(&payload).ok_or_else(nonsense)?))?,
            b"print" => on_event(ReplyEvent::Printed(as_text(&payload).ok_or_else(nonsense)?))?,
            b"unsaved" => on_event(ReplyEvent::Unsaved(&self.adapter, as_text(&payload).ok_or_else(nonsense)?))?,
            b"needs_storage" => on_event(ReplyEvent::NeedsStorage(mod_name(&payload).ok_or_else(nonsense)?))?,
            b"answer" => on_event(ReplyEvent::Answer(payload))?,
            b"refused" => on_event(ReplyEvent::Refused(as_text(&payload).ok_or_else(nonsense)?))?,
            b"sliced" => on_event(ReplyEvent::Sliced)?,
            b"step" | b"finished" => {
                on_event(ReplyEvent::Ended(Box::new(ending(&payload, &self.secrets).ok_or_else(nonsense)?)))?
            }
            b"failed" => return Err(failure(&payload, &self.secrets).into()),
            b"done" => self.is_done = true,
            _ => return Err(nonsense()),
        }
        Ok(())
    }
}

fn boxes(reader: &mut WireReader<'_>, mut head: Head) -> Converted<Vec<Bounds>> {
    let mut boxes = Vec::new();
    while let Token::Number(_) = whole(reader.key(&mut head))? {
        let token = whole(reader.token())?;
        boxes.extend(Bounds::around(corners(reader, token, "cover")?));
    }
    Ok(boxes)
}

/// It becomes part of a path.
fn mod_name(payload: &Value) -> Option<String> {
    as_text(payload).filter(|name| name.chars().all(|letter| letter.is_alphanumeric() || letter == '_'))
}

/// `extra` is left out, since it may hold the stored text, secrets and all.
fn shown(record: &Value, adapter: &str, secrets: &Secrets) -> String {
    let mut record = secrets.mask(&id::join(adapter, ""), "properties", record);
    if let Value::Table(fields) = &mut record {
        fields.remove("extra");
    }
    let mut text = record.to_string();
    if let Some((end, _)) = text.char_indices().nth(SHOWN_CHARACTERS) {
        text.replace_range(end.., "...");
    }
    text
}

fn traceback(payload: &Value, callback: Option<&str>) -> Vec<String> {
    let frames: Vec<&Value> =
        payload.get("frames").and_then(Value::as_table).into_iter().flat_map(Table::values).collect();
    let line = |(index, frame): (usize, &&Value)| {
        let place = text(frame, "place")?;
        // Lua names a function by how it was called, which for the outermost is the runner's doing.
        let name = if index + 1 == frames.len() { callback.map(str::to_owned) } else { text(frame, "name") };
        Some(name.map_or_else(|| place.clone(), |name| format!("{place}: in {name}")))
    };
    frames.iter().enumerate().filter_map(line).collect()
}

fn ending(payload: &Value, secrets: &Secrets) -> Option<Ending> {
    let adapter = text(payload, "adapter")?;
    let resolved =
        payload.get("resolved")?.as_table()?.iter().filter_map(|(key, _)| Some(id::join(&adapter, key.as_str()?)));
    Some(Ending {
        index: payload.get("index").and_then(Value::as_number).map(|index| (index as usize).wrapping_sub(1)),
        present: text(payload, "id").map(|local| id::join(&adapter, &local)),
        resolved: resolved.collect(),
        failure: payload.get("failure").map(|payload| failure(payload, secrets)),
        adapter,
    })
}

fn failure(payload: &Value, secrets: &Secrets) -> AdapterError {
    let adapter = text(payload, "adapter").unwrap_or_default();
    let callback = text(payload, "callback");
    let kind = text(payload, "kind").unwrap_or_default();
    let message = text(payload, "message").unwrap_or_default();
    let fault = match kind.as_str() {
        "limit_exceeded" => AdapterFault::Limit,
        _ if callback.as_deref() == Some("load") => AdapterFault::Invalid,
        "not_ready" => AdapterFault::NotReady,
        "invalid_record" | "returned_records" => AdapterFault::InvalidRecord,
        "stale_object" => AdapterFault::Stale,
        _ => AdapterFault::Raised,
    };
    let error = AdapterError {
        traceback: traceback(payload, callback.as_deref()),
        record: payload.get("record").map(|record| shown(record, &adapter, secrets)),
        callback,
        id: text(payload, "id").map(|local| id::join(&adapter, &local)),
        path: text(payload, "path").filter(|path| !path.is_empty()),
        ..AdapterError::new(fault, &adapter, message)
    };
    match text(payload, "hint") {
        Some(hint) => error.with_hint(hint),
        None if kind == "invalid_store" => error.with_hint("Mend the declaration. docs/stores.md lists its keys."),
        None if kind == "returned_records" => {
            error.with_hint("Hand each record to ctx.emit(record), and return nothing.")
        }
        None => error,
    }
}
