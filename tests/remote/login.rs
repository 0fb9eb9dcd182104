//! Knowing the server, and signing in.

use std::process::Command;

use crate::common::*;
use crate::sftp::*;
use crate::support::*;
use crate::{rented, without_key};

#[test]
fn init_shows_the_host_key_and_a_changed_one_is_an_error() {
    let server = SftpServer::openssh("");
    let project = server_with(&[], "CREATE TABLE permaprops (id INTEGER, map TEXT, content TEXT)");
    let init = format!("init {} --key {}", server.address(&project.path("g")), server.own.path("key").display());
    let unasked = project.run(&init);
    assert_eq!(unasked.code, 3);
    assert_has(unasked.stderr, &server.host_key());
    project.fails(4, "host_key_changed", &format!("{init} --host-key SHA256:other --yes"));
    assert!(!project.path("mapledger.toml").exists());

    project.ok(&format!("{init} --yes"));
    project.ok("capture");
    project.edit("mapledger.toml", &server.host_key(), "SHA256:earlier");
    assert_has(&project.fails(4, "host_key_changed", "capture")["message"], &server.host_key());
    project.edit("mapledger.toml", "host_key =", "# host_key =");
    project.fails(4, "host_key_unknown", "status");
    assert_eq!(server.own.read("log").matches("Accepted").count(), 2);
}

#[test]
fn a_password_comes_from_the_environment_and_is_never_stored_or_shown() {
    let server = SftpServer::rclone();
    let project = rented(&server);
    without_key(&project);
    let with = |password: &str| Run::of(project.command("capture --json").env("MAPLEDGER_SSH_PASSWORD", password));
    project.fails(4, "login_failed", "capture");
    let tries = server.relay.measure(|| {
        let wrong = with("wr0ng");
        assert_eq!((wrong.code, format!("{wrong:?}").contains("wr0ng")), (4, false));
    });
    assert_eq!(tries.connections, 1);
    assert_eq!(with(PASSWORD).json()["version"], 2);
    assert!(files_in(project.root()).values().all(|content| !String::from_utf8_lossy(content).contains(PASSWORD)));

    let typed = project.run("init sftp://ann:hunter2@127.0.0.1:1/x --world other");
    project.edit("mapledger.toml", "@127", ":hunter2@127");
    for run in [typed, project.run("log")] {
        assert!(run.code != 0 && run.stderr.contains("password") && !run.stderr.contains("hunter2"), "{run:?}");
    }
}

#[test]
fn a_server_that_asks_for_the_password_gets_it() {
    let server = SftpServer::openssh_that_asks();
    let project = rented(&server);
    without_key(&project);
    let with = |password: &str| Run::of(project.command("capture").env("MAPLEDGER_SSH_PASSWORD", password));
    assert_eq!(with(PASSWORD).code, 0);
    assert_eq!(with("wr0ng").stderr.matches("does not let").count(), 1);
    assert_has(server.own.read("log"), "Accepted keyboard-interactive");
    project.fails(4, "login_failed", "watch");
}

#[test]
fn keys_of_each_kind_serve_with_a_passphrase_from_home_and_through_an_agent() {
    let server = SftpServer::openssh("");
    let project = rented(&server);
    without_key(&project);
    let allow = |key: &str| server.own.write("key.pub", project.read(&format!("{key}.pub")));
    std::fs::create_dir_all(project.path("home/.ssh")).unwrap();
    for kind in ["rsa", "ecdsa"] {
        let key = format!("home/.ssh/id_{kind}");
        make_key(&project.path(&key), kind, "");
        allow(&key);
        project.ok("status");
    }

    make_key(&project.path("held"), "ed25519", "");
    allow("held");
    project.fails(4, "login_failed", "status");
    let script = "ssh-add -q held && exec \"$0\" status";
    let mut agent = Command::new("ssh-agent");
    agent.args(["sh", "-c", script]).arg(program()).current_dir(project.root()).env("HOME", project.path("home"));
    assert_eq!(Run::of(&mut agent).code, 0);

    make_key(&project.path("home/locked"), "ed25519", PASSWORD);
    allow("home/locked");
    project.append("mapledger.toml", "\nkey = '~/locked'\n");
    assert_has(&project.fails(4, "login_failed", "status")["hint"], "passphrase");
    assert_eq!(Run::of(project.command("status").env("MAPLEDGER_SSH_PASSWORD", PASSWORD)).code, 0);
}

#[test]
fn a_key_of_putty_serves_with_its_passphrase() {
    let server = SftpServer::openssh("");
    let project = rented(&server);
    without_key(&project);
    project.write("passphrase", PASSWORD);
    let mut convert = Command::new("puttygen");
    convert.arg(server.own.path("key")).args(["-P", "--new-passphrase", "passphrase", "-o", "key.ppk"]);
    assert_eq!(Run::of(convert.current_dir(project.root())).code, 0);
    project.append("mapledger.toml", "\nkey = 'key.ppk'\n");
    project.fails(4, "login_failed", "status");
    assert_eq!(Run::of(project.command("status").env("MAPLEDGER_SSH_PASSWORD", PASSWORD)).code, 0);
}

#[test]
fn history_needs_no_server_and_a_lost_one_is_never_an_empty_world() {
    let server = SftpServer::openssh("");
    let project = rented(&server);
    project.ok("capture");
    std::fs::rename(project.path("server"), project.path("moved")).unwrap();
    project.fails(4, "world_missing", "capture");
    server.relay.set(Line { cut_at: Some(0), ..Line::default() });
    for command in ["capture", "capture --keep-going", "status", "survey", "restore 1 --recover --yes --server-stopped"]
    {
        project.fails(4, "server_unreachable", command);
    }
    let diff = project.run("diff 1 2 --json");
    assert_eq!(diff.json()["removed"].as_array().unwrap().len(), 4);
    assert!(!diff.stderr.contains("left out"), "{diff:?}");
    let line = server.relay.measure(|| {
        for command in ["log", "show 1", "export 1", "find bench", "tag good 1", "verify"] {
            project.ok(command);
        }
    });
    assert_eq!(line.connections, 0);
    assert_eq!(project.version_numbers(), [1, 2]);
}
