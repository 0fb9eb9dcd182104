//! The Rust end of the conversation with Lua adapters, which is the same in the host and in a game.
//!
//! A [`Runtime`] carries bytes to `lua/shared/runner.lua` and back. `wire` is their encoding, `request` and
//! `reply` their meaning, `convert` and `record` the one strict way from Lua into the model, and `definition`
//! judges an adapter's table. `docs/protocol.md` describes the conversation.

mod convert;
mod definition;
mod glua;
mod record;
mod reply;
mod request;
mod source;
#[cfg(test)]
mod tests;
pub(crate) mod wire;
mod write;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use convert::decode_value;
pub use source::Script;
pub(crate) use source::{BUNDLED, RUNTIME};

use crate::advice::Warning;
use crate::changes::plan::{Placed, Placement};
use crate::error::{AdapterError, AdapterFault, Error, Result};
use crate::model::packed::pack;
use crate::model::registry::Registry;
use crate::model::spelling::{nearest, suggest};
use crate::model::{Bounds, Header, Record, Records, RecordsBuilder, Snapshot, UNREADABLE, Value, id};
use reply::Event;
use wire::Fields;

/// Somewhere that the shared runner runs.
pub(crate) trait Runtime {
    /// Sends a request, and hands over the reply in pieces that each hold whole values.
    fn call(&mut self, request: &[u8], receive: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>;
}

/// How far some long work has come.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Progress {
    /// So many objects are read.
    Reading(usize),
    /// So many steps are done, of so many.
    Writing(usize, usize),
}

pub(crate) type OnProgress = std::sync::Arc<dyn Fn(Progress) + Send + Sync>;

/// A world's adapters, wherever they run.
pub(crate) struct Scripts<R> {
    pub runtime: R,
    /// The world, map and session that snapshots are stamped with.
    pub header: Header,
    pub options: BTreeMap<String, Value>,
    /// A hash of each adapter file, by name.
    pub hashes: BTreeMap<String, String>,
    /// Whether adapters that need the running game count as installed.
    pub is_live: bool,
    pub progress: Option<OnProgress>,
    /// Every adapter that loaded.
    declared: Option<Registry>,
    /// Every warning so far, so that none is given twice.
    warnings: Vec<Warning>,
    /// How many of them have been taken.
    taken_warnings: usize,
    adapter_warnings: BTreeSet<String>,
}

impl<R: Runtime> Scripts<R> {
    pub fn new(runtime: R, header: Header, is_live: bool) -> Self {
        let (options, hashes) = Default::default();
        Self {
            runtime,
            header,
            options,
            hashes,
            is_live,
            progress: None,
            declared: None,
            warnings: Vec::new(),
            taken_warnings: 0,
            adapter_warnings: BTreeSet::new(),
        }
    }

    pub fn warn(&mut self, warning: Warning) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub fn take_warnings(&mut self) -> Vec<Warning> {
        let first_new = std::mem::replace(&mut self.taken_warnings, self.warnings.len());
        self.warnings[first_new..].to_vec()
    }

    fn request(&self, op: &str) -> Fields {
        request::base(op, &self.header, &self.options)
    }

    /// Sends a request and passes on each event of the reply. A failure in it becomes the error.
    fn converse(&mut self, request: Fields, mut on_event: impl FnMut(Event<'_>) -> Result<()>) -> Result<()> {
        let (mut parser, mut warnings) = (reply::Parser::default(), Vec::new());
        let called = self.runtime.call(&request.finish(), &mut |piece| {
            parser.feed(piece, &mut |event| match event {
                Event::Warning(warning) => {
                    warnings.push(warning);
                    Ok(())
                }
                event => on_event(event),
            })
        });
        for text in warnings {
            // There may be one for each object, which is too many to search a list for.
            if self.adapter_warnings.insert(text.clone()) {
                self.warnings.push(Warning::Text(text));
            }
        }
        match called {
            // A runtime that only sees bytes cannot tell whose they were.
            Err(Error::Adapter(error)) if error.adapter.is_empty() => {
                Err(AdapterError { adapter: parser.adapter, ..*error }.into())
            }
            called => called.and_then(|()| parser.finish()),
        }
    }

    /// Every adapter that loaded, installed or not.
    pub fn declared(&mut self) -> Result<&Registry> {
        if self.declared.is_none() {
            let mut declared = Registry::new();
            self.converse(self.request("describe"), |event| match event {
                Event::Definition(definition) => definition::register(&definition, &mut declared),
                _ => Ok(()),
            })?;
            for (id, adapter) in &mut declared {
                let text = self.hashes.get(&adapter.file).map_or("", String::as_str);
                let hash = blake3::hash(&[text.as_bytes(), &pack(self.options.get(id))].concat());
                adapter.fingerprint = hash.to_hex()[..16].to_owned();
            }
            self.check_options(&declared)?;
            self.declared = Some(declared);
        }
        Ok(self.declared.get_or_insert_default())
    }

    fn check_options(&self, declared: &Registry) -> Result<()> {
        let without_options = || declared.keys().filter(|id| !self.options.contains_key(*id)).map(String::as_str);
        // Options that resemble no adapter belong to one that was taken out, and do no harm.
        for name in self.options.keys().filter(|name| !declared.contains_key(*name)) {
            if let Some(meant) = nearest(name, without_options()).filter(|meant| strsim::jaro(name, meant) > 0.9) {
                return Err(Error::project(
                    format!("there are options for `{name}`, which is no adapter"),
                    format!("Did you mean `{meant}`?"),
                ));
            }
        }
        Ok(())
    }

    pub fn registry(&mut self) -> Result<Registry> {
        let mut registry = self.declared()?.clone();
        registry.retain(|_, adapter| self.is_live || !adapter.live_only);
        Ok(registry)
    }

    /// The ids among `wanted` that are installed; all if none is named.
    pub fn installed(&mut self, wanted: &[String]) -> Result<Vec<String>> {
        Ok(self.registry()?.into_keys().filter(|id| wanted.is_empty() || wanted.contains(id)).collect())
    }

    /// Captures exactly these adapters.
    pub fn capture(&mut self, adapters: &[String], atomic: bool) -> Result<Snapshot> {
        let registry = self.registry()?;
        let mut header = self.header.clone();
        header.adapters = adapters.iter().map(|id| (id.clone(), registry[id].stamp.clone())).collect();
        let (mut records, mut unreadable) = (RecordsBuilder::default(), Vec::new());
        let mut request = self.request("capture");
        request.put("adapters", adapters).put("atomic", atomic);
        let progress = self.progress.clone();
        self.converse(request, |event| {
            let stray = |adapter: &str| reply::garbled(&format!("data of adapter {adapter}, which was not asked"));
            match event {
                Event::Record(record) if header.flaw_in(record.id).is_some() => return Err(stray(record.adapter())),
                Event::Record(record) => {
                    unreadable.extend((record.kind() == UNREADABLE).then(|| record.id.to_owned()));
                    if let Some(report) = progress.as_ref().filter(|_| records.len() % 512 == 0) {
                        report(Progress::Reading(records.len()));
                    }
                    records.push(record);
                }
                Event::Cover(adapter, boxes) => {
                    header.adapters.get_mut(adapter).ok_or_else(|| stray(adapter))?.cover = Some(tidy(boxes))
                }
                Event::Resource(id, value) => {
                    let declared =
                        registry.get(id::adapter(&id)).and_then(|adapter| adapter.resources.get(id::local(&id)));
                    let is_kernel = declared
                        .filter(|_| header.flaw_in(&id).is_none())
                        .ok_or_else(|| stray(id::adapter(&id)))?
                        .kernel;
                    (if is_kernel { &mut header.kernel } else { &mut header.resources }).insert(id, value);
                }
                Event::Sliced => header.sliced = true,
                _ => {}
            }
            Ok(())
        })?;
        if !unreadable.is_empty() {
            unreadable.sort();
            self.warn(Warning::Unreadable(unreadable));
        }
        let records = records.finish().map_err(|id| {
            let error = AdapterError::new(AdapterFault::DuplicateId, id::adapter(&id), "two records have this id");
            AdapterError { callback: Some("capture".to_owned()), id: Some(id), ..error }
        })?;
        Ok(Snapshot { header, records })
    }

    /// Sets how the clock, the generator and `pairs` behave from now on, and perhaps runs the fixture's timers.
    pub fn provoke(&mut self, conditions: Fields, timers: bool) -> Result<()> {
        self.converse(self.request("provoke").with("conditions", conditions).with("timers", timers), |_| Ok(()))
    }

    pub fn upgrade(&mut self, adapter: &str, from: u32, records: &Records) -> Result<Vec<Record>> {
        let mut request = self.request("upgrade");
        request.put("from", f64::from(from));
        Ok(self.rewrite(request, adapter, records)?.into_iter().flatten().collect())
    }

    pub fn place(&mut self, adapter: &str, records: &Records, placement: &Placement) -> Result<Vec<Placed>> {
        let mut request = self.request("place");
        request.put("placement", request::placement(placement));
        self.rewrite(request, adapter, records)
    }

    fn rewrite(&mut self, mut request: Fields, adapter: &str, records: &Records) -> Result<Vec<Placed>> {
        request.put("adapter", adapter).put("records", wire::List(records.packed().map(request::record)));
        let mut rewritten = Vec::new();
        self.converse(request, |event| {
            match event {
                Event::Record(record) => rewritten.push(Ok(record.unpack())),
                Event::Refused(reason) => rewritten.push(Err(reason)),
                _ => {}
            }
            Ok(())
        })?;
        if rewritten.len() == records.len() {
            Ok(rewritten)
        } else {
            Err(reply::garbled("the wrong number of records"))
        }
    }
}

/// The same cover always gives the same bytes, in whatever order its boxes were named.
fn tidy(mut boxes: Vec<Bounds>) -> Vec<Bounds> {
    boxes.sort_by(|a, b| (a.min, a.max).partial_cmp(&(b.min, b.max)).expect("corners are finite"));
    boxes.dedup();
    boxes
}

/// Fails unless each of `wanted` is one of `known`.
pub(crate) fn require_adapters<'a>(wanted: &[String], known: impl Iterator<Item = &'a String>) -> Result<()> {
    let known: BTreeSet<&str> = known.map(String::as_str).collect();
    match wanted.iter().find(|id| !known.contains(id.as_str())) {
        Some(id) => Err(Error::usage(format!("there is no adapter `{id}` here"), suggest(id, known))),
        None => Ok(()),
    }
}
