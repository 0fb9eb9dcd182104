//! Servers that are somewhere else, in the project file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;

use super::WorldConfig;
use super::config::ConfigPath;
use crate::error::{Error, Refused, Result};
use crate::model::terrain::MAP_FILE;
use crate::storage::location::Location;
use crate::storage::sftp::{Address, Keyring, Login};
use crate::worlds::live::STORAGE_DATABASE;
use crate::worlds::mirror::Mirror;
use crate::worlds::saved::STATE_FOLDER;

/// How to sign in to a server, and how to know it.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Ssh {
    /// The file of a private key: from the project's folder, or after `~/` from the user's home.
    #[serde(deserialize_with = "path")]
    pub key: Option<String>,
    /// The fingerprint of the server's key, such as `SHA256:…`.
    pub host_key: Option<String>,
}

/// What the user brings to the project's servers.
#[derive(Clone)]
pub(crate) struct Access {
    pub keyring: Arc<dyn Keyring>,
    /// Their word for it.
    pub is_server_stopped: bool,
}

impl Access {
    /// Fails if saved data is to be written where nobody has said that the server is stopped.
    pub fn require_word_for(&self, world: &Location) -> Result<()> {
        if world.is_remote() && !self.is_server_stopped { Err(Refused::ServerMayRun.into()) } else { Ok(()) }
    }
}

struct EmptyKeyring;

impl Keyring for EmptyKeyring {}

impl Default for Access {
    fn default() -> Self {
        Self { keyring: Arc::new(EmptyKeyring), is_server_stopped: false }
    }
}

impl std::fmt::Debug for Access {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Access").field("is_server_stopped", &self.is_server_stopped).finish_non_exhaustive()
    }
}

fn path<'de, D: serde::Deserializer<'de>>(parser: D) -> Result<Option<String>, D::Error> {
    ConfigPath::deserialize(parser).map(|path| Some(path.0))
}

pub(super) fn parse_address(text: &str) -> Result<Address> {
    Address::parse(text).map_err(|problem| Error::usage(problem, "It looks like sftp://user@host:2022/garrysmod."))
}

impl Ssh {
    pub(super) fn reach(&self, address: Address, project: &Path, access: &Access) -> Location {
        let key = self.key.as_ref().map(|key| match key.strip_prefix("~/").zip(access.keyring.home()) {
            Some((in_home, home)) => home.join(in_home),
            None => project.join(key),
        });
        let host_key = self.host_key.as_ref().map(|key| key.trim().trim_end_matches('=').to_owned());
        Location::on_server(Login { address, key, host_key, keyring: access.keyring.clone() })
    }
}

/// `database` is the one that `ctx.sql` opens.
pub(super) fn mirror(origin: Location, project: &Path, database: &Path) -> Mirror {
    // A Luanti world's map is named after its folder.
    let name = origin.name().file_name().and_then(|name| name.to_str().map(str::to_owned));
    let name = name.filter(|name| !name.contains([':', '~'])).unwrap_or_else(|| "world".to_owned());
    let databases = [database, MAP_FILE.as_ref(), STORAGE_DATABASE.as_ref()].map(PathBuf::from);
    Mirror::new(origin, &project.join(STATE_FOLDER), &name, databases.into())
}

impl WorldConfig {
    /// Works out where its `path` leads.
    pub(super) fn locate(&mut self, project: &Path, access: &Access) -> Result<()> {
        if !Address::is_meant(&self.path.0) {
            self.folder = project.join(&self.path.0).components().collect();
            self.origin = Location::from(&self.folder);
            return Ok(());
        }
        self.origin = self.ssh.reach(parse_address(&self.path.0)?, project, access);
        let mirror = mirror(self.origin.clone(), project, self.database_name());
        self.folder = mirror.folder.clone();
        self.mirror = Some(Arc::new(mirror));
        Ok(())
    }

    /// For a world that is somewhere else: connects, and brings the copies of these files up to date.
    pub fn fetch(&self, files: &[&Path]) -> Result<()> {
        let Some(mirror) = &self.mirror else { return Ok(()) };
        mirror.open()?;
        mirror.fetch_all(files)
    }
}
