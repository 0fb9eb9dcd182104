//! What is asked at a terminal, which `script` provides.

use std::fs::File;
use std::io::Write;
use std::process::{Child, Command, Stdio};

use crate::common::*;
use crate::sftp::*;
use crate::{rented, without_key};

struct Terminal<'a> {
    project: &'a Project,
    process: Child,
}

impl<'a> Terminal<'a> {
    fn run(project: &'a Project, arguments: &str) -> Self {
        let mut script = Command::new("script");
        script.args(["-qefc", &format!("exec {} {arguments}", program().display()), "/dev/null"]);
        script.current_dir(project.root()).env_clear().env("HOME", project.path("home")).env("TERM", "dumb");
        let screen = File::create(project.path("screen")).unwrap();
        Self { project, process: script.stdin(Stdio::piped()).stdout(screen).spawn().unwrap() }
    }

    #[track_caller]
    fn shows(&self, text: &str) -> String {
        eventually(text, || self.project.read("screen").contains(text));
        self.project.read("screen")
    }

    #[track_caller]
    fn answer(&mut self, question: &str, answer: &str) {
        self.shows(question);
        // The prompt shows a moment before the echo is turned off.
        std::thread::sleep(std::time::Duration::from_millis(500));
        writeln!(self.process.stdin.as_ref().unwrap(), "{answer}").unwrap();
    }

    fn exit_code(mut self) -> Option<i32> {
        eventually("it ends", || self.process.try_wait().unwrap().is_some());
        self.process.wait().unwrap().code()
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

#[test]
fn init_asks_about_the_host_key_before_it_asks_for_the_password() {
    let server = SftpServer::rclone();
    let demo = Project::empty();
    demo.ok("demo .");
    let project = Project::empty();
    let init = format!("init {}", server.address(&demo.path("server")));
    let mut doubter = Terminal::run(&project, &init);
    doubter.answer(&server.host_key(), "n");
    assert_eq!(doubter.exit_code(), Some(3));
    assert!(!project.read("screen").contains("Password"));

    let mut terminal = Terminal::run(&project, &init);
    terminal.answer(&server.host_key(), "y");
    terminal.answer("Password of panel.1a@127.0.0.1", PASSWORD);
    assert_eq!(terminal.exit_code(), Some(0));
    assert!(!project.read("screen").contains(PASSWORD));
    assert_has(project.read("mapledger.toml"), &server.host_key());
}

#[test]
fn a_restore_that_lacks_the_admins_word_asks_nothing() {
    let server = SftpServer::openssh("");
    let project = rented(&server);
    assert_eq!(Terminal::run(&project, "restore 1").exit_code(), Some(3));
    assert!(!project.read("screen").contains("[y/N]"));
    let mut terminal = Terminal::run(&project, "restore 1 --server-stopped");
    terminal.answer("[y/N]", "y");
    terminal.shows("Applied and verified");
}

#[test]
fn watch_asks_once_for_all_its_captures() {
    let server = SftpServer::rclone();
    let project = rented(&server);
    without_key(&project);
    let mut terminal = Terminal::run(&project, "watch --every 1s");
    terminal.answer("Password", PASSWORD);
    terminal.shows("stored Version 2");
    project.database("server/garrysmod/sv.db").execute_batch("DELETE FROM permaprops WHERE id = 7").unwrap();
    assert_eq!(terminal.shows("stored Version 3").matches("Password").count(), 1);
    terminal.answer("", "\x03");
    assert_eq!(terminal.exit_code(), Some(0));
}
