//! What this user has to sign in to a server with.

use std::collections::BTreeMap;
use std::env;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::Keyring;

/// Where Windows' own OpenSSH agent listens.
const WINDOWS_AGENT: &str = r"\\.\pipe\openssh-ssh-agent";
/// How a worker, which cannot ask, learns what was typed to its parent.
const HANDED_DOWN: &str = "MAPLEDGER_TYPED_SECRETS";

/// Its clones share what is typed.
#[derive(Clone)]
pub(super) struct UserKeyring {
    /// By question, so that a broken connection does not ask again.
    typed: Arc<Mutex<BTreeMap<String, String>>>,
}

impl UserKeyring {
    pub fn from_environment() -> Self {
        let typed = env::var(HANDED_DOWN).ok().and_then(|json| serde_json::from_str(&json).ok());
        Self { typed: Arc::new(Mutex::new(typed.unwrap_or_default())) }
    }

    pub fn hand_down(&self, worker: &mut Command) {
        worker.env(HANDED_DOWN, serde_json::json!(*self.typed()).to_string());
    }

    fn typed(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.typed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Keyring for UserKeyring {
    fn secret(&self, question: &str) -> Option<String> {
        if let Some(given) = env::var("MAPLEDGER_SSH_PASSWORD").ok().filter(|given| !given.is_empty()) {
            return Some(given);
        }
        let mut typed = self.typed();
        if !typed.contains_key(question) && io::stdin().is_terminal() {
            let prompt = format!("{}: ", question.replace(char::is_control, "?"));
            typed.insert(question.to_owned(), rpassword::prompt_password(prompt).ok()?);
        }
        typed.get(question).cloned()
    }

    fn agent(&self) -> Option<PathBuf> {
        env::var_os("SSH_AUTH_SOCK").map(PathBuf::from).or_else(|| cfg!(windows).then(|| WINDOWS_AGENT.into()))
    }

    fn home(&self) -> Option<PathBuf> {
        env::home_dir()
    }
}
