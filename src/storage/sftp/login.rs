//! Connecting to a server, checking that it is the right one, and signing in.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use russh::client::{self, Handle, KeyboardInteractiveAuthResponse as Challenge};
use russh::keys::agent::client::{AgentClient, AgentStream};
use russh::keys::{self, HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKeyOrCertificate};

use super::{Address, wait};
use crate::error::RemoteError;

const USUAL_KEYS: [&str; 3] = ["id_ed25519", "id_ecdsa", "id_rsa"];
const ANSWER_TIME: Duration = Duration::from_secs(20);
const KEEPALIVE: Duration = Duration::from_secs(15);

/// What the user has to sign in to a server with, besides a key that the project file names. By default, nothing.
pub trait Keyring: Send + Sync {
    /// A password, or a key's passphrase. `question` says which, for a prompt.
    fn secret(&self, _question: &str) -> Option<String> {
        None
    }

    /// The socket of an SSH agent; on Windows, its pipe.
    fn agent(&self) -> Option<PathBuf> {
        None
    }

    /// Their home folder. Where no key is named, those in its `.ssh` that have no passphrase are tried.
    fn home(&self) -> Option<PathBuf> {
        None
    }
}

#[derive(Clone)]
pub(crate) struct Login {
    pub address: Address,
    pub key: Option<PathBuf>,
    /// Such as `SHA256:…`. With none, no server is trusted.
    pub host_key: Option<String>,
    pub keyring: Arc<dyn Keyring>,
}

pub(super) struct HostCheck {
    server: String,
    expected: Option<String>,
}

#[derive(Debug)]
pub(super) enum Failure {
    Ssh(russh::Error),
    Own(RemoteError),
}

impl From<russh::Error> for Failure {
    fn from(error: russh::Error) -> Self {
        Self::Ssh(error)
    }
}

impl client::Handler for HostCheck {
    type Error = Failure;

    async fn check_server_key(&mut self, key: &PublicKeyOrCertificate) -> Result<bool, Failure> {
        let found = match key {
            PublicKeyOrCertificate::PublicKey { key, .. } => key.fingerprint(HashAlg::Sha256).to_string(),
            PublicKeyOrCertificate::Certificate(signed) => signed.public_key().fingerprint(HashAlg::Sha256).to_string(),
        };
        let server = self.server.clone();
        match self.expected.clone() {
            Some(expected) if expected == found => Ok(true),
            Some(expected) => Err(Failure::Own(RemoteError::HostKeyChanged { server, expected, found })),
            None => Err(Failure::Own(RemoteError::HostKeyUnknown { server, found })),
        }
    }
}

impl Login {
    pub(super) fn unreachable(&self, cause: impl ToString) -> RemoteError {
        RemoteError::Unreachable { server: self.address.server(), cause: cause.to_string() }
    }

    /// Waits for one answer of the server. No prompt runs under this limit.
    pub(super) fn step<T, E: Into<Failure>>(&self, work: impl Future<Output = Result<T, E>>) -> Result<T, RemoteError> {
        match wait(async { tokio::time::timeout(ANSWER_TIME, work).await }).map(|done| done.map_err(Into::into)) {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(Failure::Own(error))) => Err(error),
            Ok(Err(Failure::Ssh(error))) => Err(self.unreachable(error)),
            Err(_) => Err(self.unreachable("it does not answer")),
        }
    }

    pub(super) fn connect(&self) -> Result<Handle<HostCheck>, RemoteError> {
        let Address { user, host, port, .. } = &self.address;
        let key = self.key.as_deref().map(|file| self.load(file)).transpose()?;
        let mut config = client::Config::default();
        config.nodelay = true;
        config.keepalive_interval = Some(KEEPALIVE);
        let check = HostCheck { server: self.address.server(), expected: self.host_key.clone() };
        let mut ssh = self.step(client::connect(Arc::new(config), (host.trim_matches(['[', ']']), *port), check))?;
        let is_in = match key {
            Some(key) => self.try_key(&mut ssh, key)?,
            None => self.try_agent(&mut ssh) || self.try_usual_keys(&mut ssh)?,
        };
        if is_in || self.try_password(&mut ssh)? {
            Ok(ssh)
        } else {
            Err(RemoteError::Denied { server: self.address.server(), user: user.clone() })
        }
    }

    fn load(&self, file: &Path) -> Result<PrivateKey, RemoteError> {
        let loaded = match keys::load_secret_key(file, None) {
            Err(keys::Error::KeyIsEncrypted | keys::Error::SshKey(keys::ssh_key::Error::Ppk(_))) => {
                keys::load_secret_key(
                    file,
                    self.keyring.secret(&format!("Passphrase of {}", file.display())).as_deref(),
                )
            }
            loaded => loaded,
        };
        loaded.map_err(|error| RemoteError::Key(file.to_owned(), error.to_string()))
    }

    fn hash_for(&self, ssh: &Handle<HostCheck>, key: &keys::PublicKey) -> Result<Option<HashAlg>, RemoteError> {
        if !key.algorithm().is_rsa() {
            return Ok(None);
        }
        Ok(self.step(ssh.best_supported_rsa_hash())?.flatten().or(Some(HashAlg::Sha256)))
    }

    fn try_key(&self, ssh: &mut Handle<HostCheck>, key: PrivateKey) -> Result<bool, RemoteError> {
        let hash = self.hash_for(ssh, key.public_key())?;
        let key = PrivateKeyWithHashAlg::new(Arc::new(key), hash);
        Ok(self.step(ssh.authenticate_publickey(&self.address.user, key))?.success())
    }

    fn try_usual_keys(&self, ssh: &mut Handle<HostCheck>) -> Result<bool, RemoteError> {
        let files = USUAL_KEYS.iter().filter_map(|name| Some(self.keyring.home()?.join(".ssh").join(name)));
        for key in files.filter_map(|file| keys::load_secret_key(file, None).ok()) {
            if self.try_key(ssh, key)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// An agent that is not there, or will not sign, only means that something else is tried.
    fn try_agent(&self, ssh: &mut Handle<HostCheck>) -> bool {
        let Some(mut agent) = self.keyring.agent().and_then(|socket| wait(connect_agent(&socket)).ok()) else {
            return false;
        };
        wait(agent.request_identities()).unwrap_or_default().iter().any(|identity| {
            let key = identity.public_key().into_owned();
            let Ok(hash) = self.hash_for(ssh, &key) else { return false };
            wait(ssh.authenticate_publickey_with(&self.address.user, key, hash, &mut agent))
                .is_ok_and(|done| done.success())
        })
    }

    fn try_password(&self, ssh: &mut Handle<HostCheck>) -> Result<bool, RemoteError> {
        let Address { user, host, .. } = &self.address;
        let Some(password) = self.keyring.secret(&format!("Password of {user}@{host}")) else { return Ok(false) };
        let methods = match self.step(ssh.authenticate_password(user, &password))? {
            client::AuthResult::Success => return Ok(true),
            client::AuthResult::Failure { remaining_methods, .. } => remaining_methods,
        };
        if methods.contains(&russh::MethodKind::Password) || !methods.contains(&russh::MethodKind::KeyboardInteractive)
        {
            return Ok(false);
        }
        // Such a server takes the password only as the answer to a question, and may then ask an empty one.
        let mut answers = Some(password);
        let mut challenge = self.step(ssh.authenticate_keyboard_interactive_start(user, None))?;
        while let Challenge::InfoRequest { prompts, .. } = &challenge {
            let Some(answer) = prompts.iter().map(|_| answers.take()).collect() else { return Ok(false) };
            challenge = self.step(ssh.authenticate_keyboard_interactive_respond(answer))?;
        }
        Ok(matches!(challenge, Challenge::Success))
    }
}

async fn connect_agent(socket: &Path) -> Result<AgentClient<impl AgentStream + Send + Unpin + use<>>, keys::Error> {
    #[cfg(unix)]
    return AgentClient::connect_uds(socket.to_owned()).await;
    #[cfg(windows)]
    return AgentClient::connect_named_pipe(socket.to_owned()).await;
}
