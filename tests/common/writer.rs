//! A game that writes to its database on a thread of its own, and never waits for a lock.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use rusqlite::Connection;

pub struct Writer {
    is_stopped: Arc<AtomicBool>,
    thread: JoinHandle<Writes>,
}

#[derive(Debug, Default)]
pub struct Writes {
    pub done: usize,
    pub refused: usize,
}

impl Writer {
    /// Runs `settings` once, and then `statements` as one transaction after each pause.
    pub fn start(database: &Path, settings: &str, statements: &str, pause: Duration) -> Self {
        let game = Connection::open(database).unwrap();
        game.busy_timeout(Duration::ZERO).unwrap();
        game.execute_batch(settings).unwrap();
        let transaction = format!("BEGIN; {statements}; COMMIT");
        let is_stopped = Arc::new(AtomicBool::new(false));
        let stop = is_stopped.clone();
        let thread = std::thread::spawn(move || {
            let mut writes = Writes::default();
            while !stop.load(Ordering::Relaxed) {
                if game.execute_batch(&transaction).is_ok() {
                    writes.done += 1;
                } else {
                    writes.refused += 1;
                    drop(game.execute_batch("ROLLBACK"));
                }
                std::thread::sleep(pause);
            }
            writes
        });
        Self { is_stopped, thread }
    }

    pub fn stop(self) -> Writes {
        self.is_stopped.store(true, Ordering::Relaxed);
        self.thread.join().unwrap()
    }
}
