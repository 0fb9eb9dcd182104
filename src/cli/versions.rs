//! From what the admin typed to a snapshot: a stored Version, or a file.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use super::context::Context;
use crate::error::{Error, Result, StoreError};
use crate::model::{Place, Snapshot};
use crate::ops::Target;
use crate::project::Opened;
use crate::storage::store::{Name, Origin, Store, Version};

pub(super) enum Named {
    Stored(Box<Version>),
    File(PathBuf),
}

/// Looks names up. The project is opened only if a name needs it.
pub(super) struct Versions<'a> {
    context: &'a Context,
    store: OnceCell<Store>,
    /// What `latest` means, if a running game has said.
    place: Option<Place>,
}

impl Named {
    pub fn title(&self) -> String {
        match self {
            Self::Stored(version) => format!("Version {}", version.id),
            Self::File(path) => path.display().to_string(),
        }
    }

    /// A name that keeps its meaning.
    pub fn argument(&self) -> String {
        match self {
            Self::Stored(version) => version.id.to_string(),
            Self::File(path) => Path::new(".").join(path).display().to_string(),
        }
    }
}

impl<'a> Versions<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { context, store: OnceCell::new(), place: None }
    }

    pub fn store(&self) -> Result<&Store> {
        match self.store.get() {
            Some(store) => Ok(store),
            None => self.context.store().map(|store| self.store.get_or_init(|| store)),
        }
    }

    pub fn into_store(self) -> Result<Store> {
        self.store.into_inner().map_or_else(|| self.context.store(), Ok)
    }

    pub fn find(&self, typed: &str) -> Result<Named> {
        let file = self.context.input(typed.as_ref());
        let is_file = file.exists() && !file.is_dir();
        let stored = || {
            let store = self.store()?;
            let place = self.place.clone().map_or_else(|| self.context.place(store), Ok)?;
            store
                .resolve(&Name::parse(typed, store.now(), &jiff::tz::TimeZone::system())?, Some(&place))
                .map(Box::new)
                .map(Named::Stored)
        };
        if typed.contains(['/', '\\']) {
            return Ok(Named::File(file));
        }
        // A tag comes before a file of the same name.
        match stored() {
            Err(_)
                if is_file
                    && Name::parse(typed, jiff::Timestamp::UNIX_EPOCH, &jiff::tz::TimeZone::UTC)
                        .is_ok_and(|name| name.is_tag()) =>
            {
                Ok(Named::File(file))
            }
            Err(Error::Project { .. } | Error::Store(StoreError::NotFound { .. })) if typed.ends_with(".jsonl") => {
                Ok(Named::File(file))
            }
            found => found,
        }
    }

    pub fn load(&self, named: &Named) -> Result<Snapshot> {
        match named {
            Named::Stored(version) => self.store()?.snapshot(version),
            Named::File(path) => Snapshot::read_file(path),
        }
    }

    /// Two snapshots, perhaps without the records that are the same in both.
    pub fn differing_parts(&self, named: &[Named; 2]) -> Result<[Snapshot; 2]> {
        match named {
            [Named::Stored(before), Named::Stored(after)] => self.store()?.differing_parts([before, after]),
            [before, after] => Ok([self.load(before)?, self.load(after)?]),
        }
    }

    pub fn target(&self, named: &Named) -> Result<Target> {
        let (snapshot, project) = (self.load(named)?, self.context.project()?);
        let taken_as = match named {
            Named::Stored(version) if version.origin != Origin::Import => Some(version.id),
            _ => self.store()?.identify(&snapshot)?,
        };
        let own_world = snapshot.header.world.clone().filter(|world| project.world(Some(world)).is_ok());
        Ok(Target { snapshot, taken_as, own_world, name: named.title() })
    }

    /// A Version and the chosen world. The Version selects one of the world's maps, but a running game names its own.
    pub fn target_and_world(&mut self, typed: &str) -> Result<(Named, Target, Opened)> {
        let is_live = self.context.world()?.live && !self.context.globals.offline;
        let live = is_live.then(|| self.context.open(None)).transpose()?;
        self.place = live.as_ref().map(Opened::place);
        let named = self.find(typed)?;
        let target = self.target(&named)?;
        let opened = live.map_or_else(|| self.context.open(Some(&target.snapshot.header.map)), Ok)?;
        Ok((named, target, opened))
    }
}
