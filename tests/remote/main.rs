//! Servers that are reached over SFTP, and backups to them: against OpenSSH and rclone, on loopback.

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/sftp.rs"]
mod sftp;
#[path = "../suite/support/mod.rs"]
#[allow(dead_code, reason = "the suite uses the rest")]
mod support;

mod addons;
mod backup;
mod format_2;
mod login;
mod prompts;
mod reading;
mod writing;

use common::Project;
use sftp::SftpServer;

/// The demo's server, captured as Version 1 through `server` and then griefed. The project's `server/` is that folder.
fn rented(server: &SftpServer) -> Project {
    let demo = Project::empty();
    demo.ok("demo .");
    demo.ok("restore 1 --yes");
    let project = Project::empty();
    let upload = || {
        for (name, content) in support::files_in(&demo.path("server")) {
            project.write(&format!("server/{}", name.display()), content);
        }
    };
    upload();
    project.ok(&format!("init {} {}", server.address(&project.path("server")), server.flags()));
    project.ok("capture");
    demo.ok("restore 2 --yes");
    upload();
    project
}

fn without_key(project: &Project) {
    let text = project.read("mapledger.toml");
    project
        .write("mapledger.toml", text.lines().filter(|line| !line.starts_with("key =")).collect::<Vec<_>>().join("\n"));
}

fn both_servers() -> [SftpServer; 2] {
    [SftpServer::openssh(""), SftpServer::rclone()]
}
