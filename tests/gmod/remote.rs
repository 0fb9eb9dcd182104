//! A running server that is reached over SFTP.

use serde_json::json;

use crate::activity::*;
use crate::common::*;
use crate::server::*;
use crate::sftp::*;

#[test]
fn the_agent_is_installed_and_a_running_server_is_restored() {
    for sftp in [SftpServer::openssh(""), SftpServer::rclone()] {
        let adapter = "return { id = 'notes', scope = 'persistent',
            capture = function(ctx)
                for _, row in ipairs(ctx.sql('SELECT text FROM notes')) do ctx.emit({ localId = row.text, type = 'note' }) end
            end,
            create = function(ctx, record) ctx.sql('INSERT INTO notes VALUES (?)', record.localId) end }";
        let project = project(&[], Some(adapter), "INSERT INTO notes VALUES ('a'), ('b')");
        std::fs::remove_dir_all(project.path("garrysmod/addons")).unwrap();
        sftp.take_over(&project, "garrysmod");
        project.fails(4, "agent_missing", "capture");
        project.ok("agent install");
        let mut server = Server::start(&project, "");
        assert_eq!(project.json("capture")["objects"], 2);

        server.sql("DELETE FROM notes WHERE text = 'a'");
        project.fails(3, "server_running", "restore 1 --offline --server-stopped --yes");
        let line = sftp.relay.measure(|| assert_has(project.ok("restore 1 --yes"), "Applied and verified"));
        assert_eq!(line.connections, 1);
        assert_eq!(server.lua("#sql.Query('SELECT * FROM notes')"), json!(2));

        project.append("custom.lua", "\n-- edited");
        assert_eq!(project.json("agent install")["loaded"], true);
    }
}

#[test]
fn notes_and_the_chat_reach_across() {
    for (sftp, can_blank) in [(SftpServer::openssh(""), true), (SftpServer::rclone(), false)] {
        let (project, mut server) = listening(&["gmod_props"], None, "", "");
        sftp.take_over(&project, "garrysmod");
        server.lua("crate = standin.prop('crate', 100, 0, 0)");
        let _watch = Watch::start(&project);
        play(&mut server, "standin.physgun(ann, crate, 150, 0, 0)");
        assert_has(authors(&project).concat(), "Ann Lee");
        say(&mut server, "bob", "/ml restore 1h", "/ml confirm");
        say(&mut server, "bob", "/ml confirm", "verified");
        assert_no_difference(&project.json("status 1"));
        assert_eq!(project.run(&format!("activity --forget {ANN}")).code == 0, can_blank);
        assert_eq!(project.json("activity")["notes"], json!([]));
    }
}
