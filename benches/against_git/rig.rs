//! The two contestants, and a stopwatch for whole processes.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use tempfile::TempDir;

pub const WORKLOAD: &str = include_str!("workload.lua");
const RUNS: usize = 5;

#[derive(Clone, Copy)]
pub struct Shape {
    pub objects: usize,
    pub varied: bool,
}

/// Runs a command that must work, with its output going to a file, and gives the milliseconds.
pub fn time(command: &mut Command, output: &Path) -> f64 {
    let (file, started) = (File::create(output).unwrap(), Instant::now());
    let status =
        command.stdout(file).stdin(Stdio::null()).status().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(status.success(), "{command:?}: {status}");
    started.elapsed().as_secs_f64() * 1000.0
}

/// The medians of two measurements that take turns, so that the machine's moods hit both.
pub fn race(mut ours: impl FnMut() -> f64, mut theirs: impl FnMut() -> f64) -> [f64; 2] {
    let (a, b): (Vec<f64>, Vec<f64>) = (0..RUNS).map(|_| (ours(), theirs())).unzip();
    [a, b].map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[RUNS / 2]
    })
}

pub fn size_of(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| size_of(&entry.unwrap().path())).sum(),
        Err(_) => path.metadata().unwrap().len(),
    }
}

pub struct Ledger {
    folder: TempDir,
    shape: Shape,
}

impl Ledger {
    pub fn new(shape: Shape) -> Self {
        let ledger = Self { folder: tempfile::tempdir().unwrap(), shape };
        fs::write(ledger.path("workload.lua"), WORKLOAD).unwrap();
        ledger.set_round(0);
        ledger
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn store(&self) -> PathBuf {
        self.path(".mapledger/store.db")
    }

    pub fn set_round(&self, round: usize) {
        let Shape { objects, varied } = self.shape;
        let options = format!("options.props = {{ n = {objects}, rounds = {round}, varied = {varied} }}");
        fs::write(
            self.path("mapledger.toml"),
            format!("[worlds.main]\nmap = 'bench'\nadapters = ['workload.lua']\n{options}"),
        )
        .unwrap();
    }

    pub fn run(&self, arguments: &str) -> f64 {
        time(
            Command::new(env!("CARGO_BIN_EXE_mapledger")).args(arguments.split(' ')).current_dir(&self.folder),
            &self.path("out"),
        )
    }

    pub fn capture(&self, round: usize) -> f64 {
        self.set_round(round);
        self.run("capture")
    }

    /// Times a capture, and then takes it back.
    pub fn try_capture(&self, round: usize) -> f64 {
        let before = fs::read(self.store()).unwrap();
        let time = self.capture(round);
        fs::write(self.store(), before).unwrap();
        File::open(self.store()).unwrap().sync_all().unwrap();
        time
    }

    /// In megabytes, by GNU time.
    pub fn peak_memory(&self, arguments: &str) -> f64 {
        let mut command = Command::new("time");
        command.args(["-f", "%M", "-o", "peak", env!("CARGO_BIN_EXE_mapledger")]).args(arguments.split(' '));
        time(command.current_dir(&self.folder), &self.path("out"));
        fs::read_to_string(self.path("peak")).unwrap().trim().parse::<f64>().unwrap() / 1000.0
    }
}

pub struct Git {
    folder: TempDir,
    shape: Shape,
}

impl Git {
    pub fn new(shape: Shape) -> Self {
        let git = Self { folder: tempfile::tempdir().unwrap(), shape };
        fs::write(git.path("workload.lua"), WORKLOAD).unwrap();
        fs::write(git.path("dump.lua"), include_str!("dump.lua")).unwrap();
        git.run("init -q --template=");
        git
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn run(&self, arguments: &str) -> f64 {
        let mut command = Command::new("git");
        command.args(["-c", "user.name=bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0"]);
        time(
            command.args(arguments.split(' ')).env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(&self.folder),
            &self.path("out"),
        )
    }

    /// Dumps, adds and commits, and tags the commit as `r<round>`.
    pub fn commit(&self, round: usize) -> f64 {
        let mut dump = Command::new("luajit");
        dump.args(["dump.lua", "workload.lua", &self.shape.objects.to_string(), &round.to_string()]);
        dump.args(self.shape.varied.then_some("varied")).current_dir(&self.folder);
        let time =
            time(&mut dump, &self.path("world.jsonl")) + self.run("add world.jsonl") + self.run("commit -q -m capture");
        self.run(&format!("tag r{round}"));
        time
    }

    /// Times a commit, and then takes it back with its objects, so that the next does the same work.
    pub fn try_commit(&self, round: usize) -> f64 {
        let time = self.commit(round);
        for step in [
            &format!("tag -d r{round}"),
            "reset -q HEAD~1",
            "update-ref -d ORIG_HEAD",
            "reflog expire --expire=now --all",
            "prune",
        ] {
            self.run(step);
        }
        time
    }
}
