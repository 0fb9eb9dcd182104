//! A project with the agent installed, and the stand-in running on it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::common::*;

pub const MAP: &str = "RP_Town";

pub struct Server {
    process: Child,
    replies: BufReader<ChildStdout>,
}

/// A live world on an `sv.db` that this SQL fills. `custom` is the code of one more adapter.
pub fn project(bundled: &[&str], custom: Option<&str>, sql: &str) -> Project {
    let adapters = json!(bundled.iter().copied().chain(custom.map(|_| "custom.lua")).collect::<Vec<_>>());
    let project = Project::new(&format!(
        "[worlds.main]\npath = 'garrysmod'\nmap = '{MAP}'\nlive = true\nadapters = {adapters}\n"
    ));
    custom.inspect(|code| project.write("custom.lua", code));
    project
        .database("garrysmod/sv.db")
        .execute_batch(&format!("BEGIN; CREATE TABLE notes(text); {sql}; COMMIT"))
        .unwrap();
    project.ok("agent install");
    project
}

impl Server {
    /// `setup` is Lua that runs before the addons load.
    pub fn start(project: &Project, setup: &str) -> Self {
        let mut process = Command::new("luajit")
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/gmod/standin/main.lua"))
            .arg(project.path("garrysmod"))
            .args([MAP, setup])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("these tests need luajit, which tests/run installs");
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut server = Self { process, replies };
        assert_eq!(server.lua("standin.faults"), json!([]));
        server
    }

    /// Runs an expression or statements in the game, between two frames.
    #[track_caller]
    pub fn lua(&mut self, code: &str) -> Value {
        writeln!(self.process.stdin.as_ref().unwrap(), "{}", code.replace('\n', " ")).unwrap();
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        let reply: Value = serde_json::from_str(&line).expect("the stand-in has crashed");
        assert!(reply["error"].is_null(), "{code}: {reply}");
        reply["value"].clone()
    }

    /// Runs statements as a player who then leaves, so that the world is simulated once.
    #[track_caller]
    pub fn play(&mut self, code: &str) {
        self.lua(&format!("{code}; standin.run_physics() standin.end_tick()"));
    }

    #[track_caller]
    pub fn sql(&mut self, query: &str) {
        self.lua(&format!("assert(sql.Query([==[{query}]==]) ~= false, sql.LastError())"));
    }
}

/// Every test also proves that nothing happened which a real server would not stand.
impl Drop for Server {
    fn drop(&mut self) {
        let faults = if std::thread::panicking() { json!([]) } else { self.lua("standin.faults") };
        self.process.kill().unwrap();
        self.process.wait().unwrap();
        assert_eq!(faults, json!([]));
    }
}

#[track_caller]
pub fn assert_no_difference(diff: &Value) {
    for class in ["added", "removed", "changed", "unmatched"] {
        assert_eq!(diff[class], json!([]), "{diff:#}");
    }
}

/// What a command that must work tells the admin besides its result.
#[track_caller]
pub fn notices(project: &Project, arguments: &str) -> String {
    let run = project.run(arguments);
    assert_eq!(run.code, 0, "{run:#?}");
    run.stderr
}

/// Restores a Version, sees that doing so again has nothing to do, and gives the first report.
#[track_caller]
pub fn restore(project: &Project, version: u32) -> Value {
    let report = project.json(&format!("restore {version} --yes"));
    assert_eq!(project.json(&format!("restore {version} --yes"))["steps"], json!([]));
    report
}
