//! Posts alerts from a thread of its own, so that a dead webhook delays nothing.

use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

use serde_json::json;
use ureq::Error::{ConnectionFailed, HostNotFound, Io, StatusCode, Timeout};

use crate::Warning;
use crate::cli::output::Stderr;
use crate::workspace::Observer;

const MAX_WAITING: usize = 100;
const ANSWER_TIME: Duration = Duration::from_secs(10);
/// Before each further try.
const PAUSES: [Duration; 2] = [Duration::from_secs(3), Duration::from_secs(30)];

pub(super) struct Webhook {
    /// Each is an address and a text.
    queue: SyncSender<(String, String)>,
    stderr: Stderr,
}

impl Webhook {
    pub fn start(stderr: Stderr) -> Self {
        let (queue, waiting) = mpsc::sync_channel::<(String, String)>(MAX_WAITING);
        let webhook = Self { queue, stderr: stderr.clone() };
        std::thread::spawn(move || {
            for (address, text) in waiting {
                if let Err(error) = deliver(&address, &text) {
                    stderr.warning(&Warning::AlertNotSent(cause(&error)));
                }
            }
        });
        webhook
    }

    pub fn post(&self, address: String, text: String) {
        if self.queue.try_send((address, text)).is_err() {
            self.stderr.warning(&Warning::AlertNotSent("too many wait for it already".to_owned()));
        }
    }
}

fn deliver(address: &str, text: &str) -> Result<(), ureq::Error> {
    let agent: ureq::Agent =
        ureq::Agent::config_builder().timeout_global(Some(ANSWER_TIME)).max_redirects(0).build().into();
    let body = json!({ "content": text, "username": "mapledger", "allowed_mentions": { "parse": [] } }).to_string();
    let mut pauses = PAUSES.into_iter();
    loop {
        let sent = agent.post(address).content_type("application/json").send(&body).map(drop);
        let may_pass =
            matches!(sent, Err(StatusCode(429 | 500..) | Io(_) | Timeout(_) | HostNotFound | ConnectionFailed));
        match pauses.next().filter(|_| may_pass) {
            Some(pause) => std::thread::sleep(pause),
            None => return sent,
        }
    }
}

/// The address is a secret, and some errors repeat it.
fn cause(error: &ureq::Error) -> String {
    match error {
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => "its address is not one".to_owned(),
        other => other.to_string(),
    }
}
