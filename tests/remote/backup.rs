//! Backups of the history, to a server.

use serde_json::json;

use crate::both_servers;
use crate::common::*;
use crate::sftp::*;
use crate::support::*;

/// Its store has half a megabyte, and its `[backup]` leads through the server to its own `copy/`.
fn backed_up(server: &SftpServer) -> Project {
    let project = captured(incompressible_thing());
    let (address, key) = (server.address(&project.path("copy")), server.own.path("key"));
    let ssh = format!("ssh = {{ key = '{}', host_key = '{}' }}", key.display(), server.host_key());
    project.append("mapledger.toml", &format!("[backup]\nto = '{address}'\n{ssh}\n"));
    project.ok("backup");
    project
}

fn versions_in_copy(project: &Project) -> serde_json::Value {
    // Looking must not be what mends it.
    Project::copy_of(&project.path("copy")).json("verify")["checked"].take()
}

#[test]
fn only_new_pages_are_sent_where_the_server_can_take_them() {
    for (server, is_patched) in both_servers().iter().zip([true, false]) {
        let project = backed_up(server);
        assert_eq!(project.json("backup")["sent"], 0);
        project.ok("capture -m later");
        let sent = server.relay.measure(|| drop(project.ok("backup"))).bytes_up;
        assert_eq!(sent < 100_000, is_patched, "{sent}");
        assert_eq!(project.json("-C copy log"), project.json("log"));
        assert_eq!(versions_in_copy(&project), 2);
    }
}

#[test]
fn a_cut_at_any_request_leaves_a_sound_backup() {
    let server = SftpServer::openssh("");
    let project = backed_up(&server);
    let mut journals = 0;
    for (cut, versions) in (10..).step_by(3).zip(2..) {
        project.ok("capture");
        server.relay.set(Line { cut_at: Some(cut), ..Line::default() });
        let code = project.run("backup").code;
        server.relay.set(Line::default());
        journals += usize::from(project.path("copy/.mapledger/store.db-journal").exists());
        assert!([json!(versions - 1), json!(versions)].contains(&versions_in_copy(&project)), "cut {cut}");
        project.ok("backup");
        assert_eq!(versions_in_copy(&project), versions, "cut {cut}");
        if code == 0 {
            break;
        }
    }
    assert!(journals > 1, "{journals}");
}
