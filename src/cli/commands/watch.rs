use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use clap::Args;
use serde_json::{Value, json};

use crate::cli::watching::{Wakeup, Watcher};
use crate::cli::{Context, Ended, Exit};
use crate::error::{IoContext, Result};
use crate::view::listings::local_time;
use crate::worlds::saved::STATE_FOLDER;
use crate::worlds::script::require_adapters;

/// How long saved data must be left alone before it is captured.
const SETTLING: Duration = Duration::from_secs(1);

#[derive(Args)]
pub(in crate::cli) struct Watch {
    /// How often to capture, such as 30s, 5m or 1h
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = period)]
    every: Duration,
    /// Capture only this adapter
    #[arg(long, value_name = "ID")]
    adapter: Vec<String>,
    /// In a running game, take a single server step for each capture
    #[arg(long)]
    atomic: bool,
}

fn period(text: &str) -> Result<Duration, &'static str> {
    let duration =
        text.parse::<jiff::Span>().and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    duration
        .ok()
        .filter(jiff::SignedDuration::is_positive)
        .map(|duration| duration.unsigned_abs())
        .ok_or("expected a time such as 30s, 5m or 1h")
}

impl Watch {
    pub fn run(&self, context: &Context) -> Ended {
        let (project, world) = (context.project()?, context.world()?);
        let is_saved = !world.live || context.globals.offline;
        if let Ok(known) =
            project.saved_world(world, "", &context.access()).and_then(|mut saved| saved.scripts.declared().cloned())
        {
            require_adapters(&self.adapter, known.keys())?;
        }
        // Reading a database in WAL mode touches its -shm file.
        let is_data =
            |path: &Path| !path.iter().any(|part| part == STATE_FOLDER) && !path.to_string_lossy().ends_with("-shm");
        let mut watcher = Watcher::new(is_data)?;
        if let Some(Err(problem)) = is_saved.then(|| watcher.watch(&project.world_folder(world), true)) {
            context
                .out
                .warn(format_args!("only the schedule applies, since the world's files cannot be watched: {problem}"));
        }
        let (mut wakeup, mut due, mut last_failure) = (Wakeup::Due, Instant::now(), None);
        while wakeup != Wakeup::Signal {
            if wakeup == Wakeup::Due {
                due = Instant::now() + self.every;
            }
            let Some(outcomes) = self.capture(context, &watcher, &mut due)? else { break };
            for outcome in outcomes {
                let failure = outcome.get("error").cloned();
                let is_news =
                    !outcome["version"].is_null() || failure != std::mem::replace(&mut last_failure, failure.clone());
                // A line for every change of a file could itself change a file, and so go on for ever.
                if is_news || wakeup == Wakeup::Due && failure.is_some() {
                    log(context, outcome);
                }
            }
            wakeup = watcher.wait(Some(due), SETTLING);
        }
        Ok(Exit::Done)
    }

    /// The outcome for each map, or `None` on a signal.
    ///
    /// Each capture is a process of its own, so that over months no leak and no stuck adapter can add up.
    fn capture(&self, context: &Context, watcher: &Watcher, due: &mut Instant) -> Result<Option<Vec<Value>>> {
        let globals = &context.globals;
        let program = std::env::current_exe().when("find", Path::new("mapledger"))?;
        let mut command = Command::new(&program);
        command.arg("-C").arg(&context.project()?.root).args(["capture", "--if-changed", "--json"]);
        let named = [("world", &globals.world), ("map", &globals.map)]
            .into_iter()
            .filter_map(|(flag, name)| Some((flag, name.as_ref()?)));
        command.args(
            named
                .chain(self.adapter.iter().map(|adapter| ("adapter", adapter)))
                .map(|(flag, name)| format!("--{flag}={name}")),
        );
        command.args(globals.offline.then_some("--offline")).args(self.atomic.then_some("--atomic"));

        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().when("run", &program)?;
        let pipe = child.stdout.take().expect("it was piped");
        let reader = std::thread::spawn(move || serde_json::from_reader::<_, Value>(std::io::BufReader::new(pipe)));
        while !reader.is_finished() {
            match watcher.wait(Some(Instant::now() + Duration::from_millis(20)), Duration::ZERO) {
                // A capture may be killed at any moment: it is stored whole or not at all.
                Wakeup::Signal => return child.kill().and_then(|()| child.wait()).map(|_| None).when("end", &program),
                Wakeup::Changed => *due = (Instant::now() + SETTLING).min(*due),
                Wakeup::Due => {}
            }
        }
        let status = child.wait().when("wait for", &program)?;
        Ok(Some(match reader.join().ok().and_then(Result::ok) {
            Some(Value::Array(outcomes)) => outcomes,
            Some(outcome) => vec![outcome],
            None => vec![
                json!({ "error": { "kind": "capture_ended", "message": format!("the capture ended with {status}"), "hint": "" } }),
            ],
        }))
    }
}

fn log(context: &Context, outcome: Value) {
    let text_of = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let line = match (&outcome["version"], outcome.get("error")) {
        (_, Some(error)) => format!("failed: {}. {}", text_of(&error["message"]), text_of(&error["hint"])),
        (Value::Null, None) => format!("{} can be read again, and has not changed", text_of(&outcome["map"])),
        (version, None) => {
            let [objects, added, changed, removed] =
                ["objects", "added", "changed", "removed"].map(|key| &outcome[key]);
            format!(
                "stored Version {version} of {}: +{added} ~{changed} -{removed}, {objects} in all",
                text_of(&outcome["map"])
            )
        }
    };
    context.out.result(&outcome, |text| {
        text.line(format_args!("{}  {line}", local_time(jiff::Timestamp::now())));
    });
}
