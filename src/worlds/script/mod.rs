//! The Rust end of the conversation with Lua adapters, which is the same in the host and in a game.
//!
//! A [`Runtime`] carries bytes to `lua/shared/runner.lua` and back. `wire` is their encoding, `request` and
//! `reply` their meaning, `convert` and `record` the one strict way from Lua into the model, and `definition`
//! judges an adapter's table. `capture` and `write` are the two long requests. `docs/protocol.md` describes the
//! conversation.

mod capture;
mod convert;
mod definition;
mod glua;
mod options;
mod record;
mod reply;
mod request;
mod source;
#[cfg(test)]
mod tests;
mod trials;
pub(crate) mod wire;
mod write;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use convert::decode_value;
pub use source::Script;
pub(crate) use source::{BUNDLED, RUNTIME, SHIPPING_FOLDER, bundled_names};

use crate::advice::{Progress, Warning};
use crate::changes::plan::{Placed, Placement};
use crate::error::{AdapterError, Error, Result};
use crate::model::packed::pack;
use crate::model::registry::Registry;
use crate::model::spelling::{nearest, suggest};
use crate::model::terrain::{MAP_ADAPTER, NODES_ADAPTER};
use crate::model::{Header, Record, Records, Secrets, Value};
use crate::worlds::host::Printer;
use reply::ReplyEvent;
use wire::WireTable;

/// Somewhere that the shared runner runs.
pub(crate) trait Runtime {
    /// Sends a request, and hands over the reply in pieces that each hold whole values.
    fn call(&mut self, request: &[u8], receive: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>;
}

pub(crate) type OnProgress = std::sync::Arc<dyn Fn(Progress) + Send + Sync>;

/// A world's adapters, wherever they run.
pub(crate) struct Scripts<R> {
    pub runtime: R,
    /// The world, map and session that snapshots are stamped with.
    pub header: Header,
    pub options: BTreeMap<String, Value>,
    /// The keys that the project marks as secret in every adapter.
    pub secret: Vec<String>,
    /// A hash of each adapter file, by name.
    pub hashes: BTreeMap<String, String>,
    /// Whether adapters that need the running game count as installed.
    pub is_live: bool,
    pub progress: Option<OnProgress>,
    /// What to warn of whenever an adapter is read, by its id.
    pub caveats: BTreeMap<String, Warning>,
    /// Takes what adapters in a running game `print`. The host has its own.
    pub printer: Option<Printer>,
    /// The adapter files whose addons have been removed. A running game still has its copies, and must not load them.
    pub absent_files: Vec<String>,
    /// The live-only adapters that are being tried over a fixture.
    pub as_live: BTreeSet<String>,
    /// The adapters that load, but have nothing to do in this world, and so do not count as installed.
    pub idle: BTreeSet<String>,
    /// By adapter, the source that it has said is not there, in the last capture.
    pub unsaved: BTreeMap<String, String>,
    /// The mods whose storage adapters in a running game have asked for.
    pub needed_storage: Vec<String>,
    /// By mod, what is sent of that.
    pub storage: BTreeMap<String, Value>,
    /// What errors must not show of a record.
    secrets: Secrets,
    /// Every adapter that loaded.
    declared: Option<Registry>,
    /// Every warning so far, so that none is given twice.
    warnings: Vec<Warning>,
    /// How many of them have been taken.
    taken_warnings: usize,
    /// What adapters have passed to `ctx.warn`. There may be one for each object, too many to search a list for.
    adapter_warnings: BTreeSet<String>,
}

impl<R: Runtime> Scripts<R> {
    pub fn new(runtime: R, header: Header, is_live: bool) -> Self {
        Self {
            runtime,
            header,
            options: BTreeMap::new(),
            secret: Vec::new(),
            hashes: BTreeMap::new(),
            is_live,
            progress: None,
            caveats: BTreeMap::new(),
            printer: None,
            absent_files: Vec::new(),
            as_live: BTreeSet::new(),
            idle: BTreeSet::new(),
            unsaved: BTreeMap::new(),
            needed_storage: Vec::new(),
            storage: BTreeMap::new(),
            secrets: Secrets::default(),
            declared: None,
            warnings: Vec::new(),
            taken_warnings: 0,
            adapter_warnings: BTreeSet::new(),
        }
    }

    /// The same adapters on another map, in another runtime, with nothing to say of them.
    pub fn silent_twin(&self, runtime: R, map: &str) -> Self {
        Self {
            options: self.options.clone(),
            declared: self.declared.clone(),
            as_live: self.as_live.clone(),
            ..Self::new(runtime, Header { map: map.to_owned(), ..self.header.clone() }, self.is_live)
        }
    }

    pub fn warn(&mut self, warning: Warning) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// A mark for [`Self::forget_warnings_since`].
    pub fn warning_count(&self) -> usize {
        self.warnings.len()
    }

    pub fn forget_warnings_since(&mut self, count: usize) {
        self.warnings.truncate(count);
    }

    pub fn take_warnings(&mut self) -> Vec<Warning> {
        let first_new = std::mem::replace(&mut self.taken_warnings, self.warnings.len());
        self.warnings[first_new..].to_vec()
    }

    fn request(&self, op: &str) -> WireTable {
        request::base(op, &self.header, &self.options)
    }

    /// A request to one adapter. There may be one of these for each, so it leaves the others' options out.
    fn request_to(&self, adapter: &str, op: &str) -> WireTable {
        request::base(op, &self.header, self.options.get_key_value(adapter))
    }

    /// Sends a request and passes on each event of the reply. A failure in it becomes the error.
    fn converse(&mut self, request: WireTable, mut on_event: impl FnMut(ReplyEvent<'_>) -> Result<()>) -> Result<()> {
        let request = request
            .with("absent", self.absent_files.as_slice())
            .with("as_live", self.as_live.iter().map(|adapter| (adapter, true)).collect::<WireTable>())
            .with("storage", self.storage.iter().collect::<WireTable>());
        let mut parser = reply::Parser::new(self.secrets.clone());
        let mut warnings = Vec::new();
        let called = self.runtime.call(&request.finish(), &mut |piece| {
            parser.feed(piece, &mut |event| {
                match event {
                    ReplyEvent::Warning(warning) => warnings.push(warning),
                    ReplyEvent::Printed(line) => {
                        if let Some(print) = &self.printer {
                            print(&line);
                        }
                    }
                    ReplyEvent::Unsaved(adapter, source) => {
                        self.unsaved.entry(adapter.to_owned()).or_insert(source);
                    }
                    ReplyEvent::NeedsStorage(name) => self.needed_storage.push(name),
                    event => on_event(event)?,
                }
                Ok(())
            })
        });
        for text in warnings {
            if self.adapter_warnings.insert(text.clone()) {
                self.warnings.push(Warning::Text(text));
            }
        }
        match called {
            // The spool cannot tell which adapter made a reply too large, but the parser can.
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
                ReplyEvent::Definition(definition) => definition::register(&definition, &mut declared),
                _ => Ok(()),
            })?;
            for (id, adapter) in &mut declared {
                let text = self.hashes.get(&adapter.file).map_or("", String::as_str);
                let hash = blake3::hash(&[text.as_bytes(), &pack(self.options.get(id))].concat());
                adapter.stamp.secret.extend(self.secret.iter().cloned());
                adapter.fingerprint = hash.to_hex()[..16].to_owned();
                // Only an agent calls `read` before each write.
                adapter.is_guarded &= self.is_live;
                adapter.needs_stopped.take_if(|_| !self.is_live);
                self.secrets.mark(id, &adapter.stamp.secret);
            }
            self.check_options(&declared)?;
            for (id, adapter) in &declared {
                if let Some(options) = &adapter.options {
                    self.options.insert(id.clone(), options::complete(id, options, self.options.get(id))?.into());
                }
            }
            self.declared = Some(declared);
        }
        Ok(self.declared.get_or_insert_default())
    }

    fn check_options(&self, declared: &Registry) -> Result<()> {
        // Options that resemble no adapter belong to one that was taken out, and do no harm.
        for name in self.options.keys().filter(|name| !declared.contains_key(*name) && *name != MAP_ADAPTER) {
            let without_options = declared.keys().filter(|id| !self.options.contains_key(*id)).map(String::as_str);
            if let Some(meant) = nearest(name, without_options)
                && strsim::jaro(name, meant) > 0.9
            {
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
        registry.retain(|id, adapter| self.is_live || !adapter.live_only || self.as_live.contains(id));
        registry.retain(|id, _| !self.idle.contains(id));
        Ok(registry)
    }

    /// The adapters that cannot run here, since they need the running game.
    pub fn skipped(&mut self) -> Result<Vec<String>> {
        let installed = self.registry()?;
        let declared: Vec<String> = self.declared()?.keys().cloned().collect();
        Ok(declared.into_iter().filter(|id| !installed.contains_key(id) && !self.idle.contains(id)).collect())
    }

    /// The ids among `wanted` that are installed; all if none is named.
    pub fn installed(&mut self, wanted: &[String]) -> Result<Vec<String>> {
        let wanted: BTreeSet<&String> = wanted.iter().collect();
        Ok(self.registry()?.into_keys().filter(|id| wanted.is_empty() || wanted.contains(id)).collect())
    }

    /// The maps that the adapters find in their saved data. One that fails says why when it captures.
    pub fn maps(&mut self) -> Result<Vec<String>> {
        let mut maps = Vec::new();
        for (id, _) in self.registry()?.into_iter().filter(|(_, adapter)| adapter.can_list_maps) {
            if let Ok(Some(Value::Table(names))) = self.ask(self.request_to(&id, "maps").with("adapter", id.as_str())) {
                maps.extend(
                    names.values().filter_map(Value::as_str).filter(|name| !name.is_empty()).map(str::to_owned),
                );
            }
        }
        maps.sort();
        Ok(maps)
    }

    pub fn upgrade(&mut self, adapter: &str, from: u32, records: &Records) -> Result<Vec<Record>> {
        let mut request = self.request_to(adapter, "upgrade");
        request.put("from", f64::from(from));
        Ok(self.rewrite(request, adapter, records)?.into_iter().flatten().collect())
    }

    pub fn place(&mut self, adapter: &str, records: &Records, placement: &Placement) -> Result<Vec<Placed>> {
        let mut request = self.request_to(adapter, "place");
        request.put("placement", request::placement(placement));
        self.rewrite(request, adapter, records)
    }

    /// `is_recovered` if the adapter was taken as empty.
    pub fn adapt(&mut self, adapter: &str, records: &Records, is_recovered: bool) -> Result<Vec<Placed>> {
        let request =
            self.request_to(adapter, "adapt").with("recover", WireTable::default().with(adapter, is_recovered));
        self.rewrite(request, adapter, records)
    }

    /// Sends a request that one game's own part of the agent answers, and no adapter.
    pub fn ask_game(&mut self, op: &str, argument: &Value) -> Result<Option<Value>> {
        self.ask(self.request_to("", op).with("argument", argument))
    }

    /// Sends a request that is answered with one value.
    fn ask(&mut self, request: WireTable) -> Result<Option<Value>> {
        let mut answer = None;
        self.converse(request, |event| {
            if let ReplyEvent::Answer(value) = event {
                answer = Some(value);
            }
            Ok(())
        })?;
        Ok(answer)
    }

    /// Sends records through one of an adapter's callbacks, which gives back or refuses each.
    fn rewrite(&mut self, mut request: WireTable, adapter: &str, records: &Records) -> Result<Vec<Placed>> {
        request.put("adapter", adapter).put("records", wire::List(records.packed().map(request::record)));
        let mut rewritten = Vec::new();
        self.converse(request, |event| {
            match event {
                ReplyEvent::Record(record) => rewritten.push(Ok(record.unpack())),
                ReplyEvent::Refused(reason) => rewritten.push(Err(reason)),
                _ => {}
            }
            Ok(())
        })?;
        if rewritten.len() != records.len() {
            return Err(reply::garbled("the wrong number of records"));
        }
        Ok(rewritten)
    }
}

/// Fails unless each of `wanted` is one of `known`.
pub(crate) fn require_adapters<'a>(wanted: &[String], known: impl Iterator<Item = &'a String>) -> Result<()> {
    let known: BTreeSet<&str> = known.map(String::as_str).collect();
    match wanted.iter().find(|id| !known.contains(id.as_str())) {
        Some(id) if id == NODES_ADAPTER && known.contains(MAP_ADAPTER) => Err(Error::usage(
            format!("adapter {id} does not run here"),
            format!("Beside {MAP_ADAPTER}, it needs its option `regions` and the running game."),
        )),
        Some(id) => Err(Error::usage(format!("there is no adapter `{id}` here"), suggest(id, known))),
        None => Ok(()),
    }
}
