//! Version control for the objects in a game server's world.
//!
//! Data flows one way. [`take`] reads a [`World`] into a [`Snapshot`], which a [`Store`] keeps as a Version.
//! [`diff()`] compares two snapshots, [`plan()`] says what would make a world match one, and [`restore`] carries
//! that out and verifies it. A [`Delta`] is an exact difference that travels as a file.
//!
//! A world is a [`SavedWorld`] with Lua adapters, or a program's own state behind the [`World`] trait.
//!
//! ```
//! use mapledger::{RestoreOptions, SavedWorld, Script, Store};
//!
//! let adapter = r#"
//!     local function put(ctx, record) ctx.files.write("sign.txt", record.properties.text) end
//!     return { id = "signs", scope = "persistent", update = put, capture = function(ctx)
//!         ctx.emit({ localId = "gate", type = "sign", properties = { text = ctx.files.read("sign.txt") } })
//!     end }"#;
//! let folder = tempfile::tempdir()?;
//! let sign = folder.path().join("sign.txt");
//! let mut world = SavedWorld::new(folder.path(), "village").adapter(Script::from_source("signs.lua", adapter));
//! let mut store = Store::in_memory()?;
//!
//! std::fs::write(&sign, "Welcome")?;
//! store.save("auto", &mapledger::take(&mut world)?)?;
//! std::fs::write(&sign, "Go away")?;
//!
//! let saved = store.load("auto")?;
//! mapledger::restore(&mut world, &mut store, &saved, &RestoreOptions::default())?;
//! assert_eq!(std::fs::read_to_string(&sign)?, "Welcome");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod check;
/// The command line, for the binary alone. It is no part of the library's API.
#[doc(hidden)]
pub mod cli;
mod delta;
mod diff;
mod durable;
mod error;
mod format;
mod host;
mod live;
mod model;
mod ops;
mod plan;
mod project;
mod registry;
mod report;
mod saved;
mod schema;
mod script;
mod select;
mod spelling;
mod store;
#[cfg(test)]
mod testing;
mod world;

pub use delta::Delta;
pub use diff::{Change, Diff, FieldChange, ResourceChange, Unmatched, UnmatchedReason, diff};
pub use error::{AdapterError, AdapterFault, Error, Issue, Refused, Result, SnapshotError, StoreError, WorldError};
pub use host::Limits;
pub use model::{AdapterStamp, Bounds, Header, Key, Record, Records, Scope, Snapshot, Table, Value, VersionId};
pub use ops::{apply, plan, restore, take, undo};
pub use plan::{Op, Outcome, Plan, Refusal, RefusalReason, Report, RestoreOptions, Step, StepResult};
pub use registry::{Adapter, Registry, Resource};
pub use saved::SavedWorld;
pub use script::Script;
pub use select::Filter;
pub use store::{Event, EventKind, Origin, Store, Version};
pub use world::{Action, Batch, World, Written};
