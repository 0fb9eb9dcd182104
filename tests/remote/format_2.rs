//! What the first release of format 2 left on a server. `format-2/record-remote` says how it was made.

use serde_json::json;

use crate::common::*;
use crate::sftp::*;
use crate::support::*;

fn recorded() -> Project {
    Project::copy_of(&in_repository("tests/suite/format-2/remote"))
}

#[test]
fn an_interrupted_restore_is_ended_and_its_claim_released() {
    let (server, project) = (SftpServer::openssh(""), recorded());
    server.take_over(&project, "main");
    assert_eq!(files_in(&project.path("main")).len(), 3);
    project.ok("status 1 --exit-code");
    assert_eq!(files_in(&project.path("main")).len(), 1);
    project.ok("undo --yes --server-stopped");
    assert_eq!(project.things(), json!({ "a": { "n": 2 } }));
}

#[test]
fn a_backup_knows_its_own_history() {
    let (server, own) = (SftpServer::openssh(""), recorded());
    own.write("copy/.mapledger/backup.json", own.read("backup.json"));
    let backup = format!("backup {} {}", server.address(&own.path("copy")), server.flags());
    captured(json!({})).fails(3, "other_history", &backup);
    own.ok(&backup);
}
