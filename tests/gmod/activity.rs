//! Who did what, and `/ml`.

use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::common::*;
use crate::server::*;

pub const ANN: &str = "76561198000000001";
const PLAYERS: &str = "ann, bob = standin.join('Ann Lee', 1), standin.join('Bob', 2, 'superadmin')";

pub fn listening(bundled: &[&str], custom: Option<&str>, sql: &str, setup: &str) -> (Project, Server) {
    let project = project(bundled, custom, sql);
    project.append("mapledger.toml", "activity = true\nin_game = true\n");
    project.ok("agent install");
    let mut server = Server::start(&project, setup);
    server.lua(&format!("standin.frame() {PLAYERS}"));
    (project, server)
}

/// Plays, and lets the server go on for two of its seconds.
pub fn play(server: &mut Server, code: &str) {
    server.lua(&format!("{code}; for _ = 1, 150 do standin.frame() end"));
}

/// By id, the names of whoever changed it.
pub fn authors(project: &Project) -> Vec<String> {
    let status = project.json("status");
    let line = |(id, authors): (&String, &Value)| format!("{id} {}", pluck(&authors["by"], &["name"]).join("+"));
    status["authors"].as_object().unwrap().iter().map(line).collect()
}

#[test]
fn props_are_followed_through_spawning_the_physgun_tools_and_removal() {
    let (project, mut server) = listening(&["gmod_props"], None, "", "");
    server.lua("props = {} for index = 1, 8 do props[index] = standin.prop('p' .. index, index, 0, 0) end");
    project.ok("capture");
    play(
        &mut server,
        "standin.spawn(ann, 'new', 0, 0, 0) standin.physgun(ann, props[1], 50, 0, 0)
         standin.tool(ann, 'colour', props[2], function(prop) prop:SetColor(Color(255, 0, 0)) end)
         standin.tool(ann, 'remover', props[3], standin.remover)
         standin.tool(ann, 'remover', props[4]) standin.frame() standin.frame() props[4]:Remove()
         hook.Run('PreUndo', { Owner = bob, Entities = { props[5] } }) props[5]:Remove()
         standin.physgun(ann, props[6], 60, 0, 0) standin.physgun(bob, props[6], 70, 0, 0)
         standin.physgun(ann, props[7], 80, 0, 0) hook.Run('PropBreak', NULL, props[7]) props[7]:Remove()",
    );
    let by_prop = ["10 Bob", "11 Ann Lee+Bob", "12 ", "14 Ann Lee", "6 Ann Lee", "7 Ann Lee", "8 Ann Lee", "9 "];
    assert_eq!(authors(&project), by_prop.map(|line| format!("gmod_props:{line}")));
    assert_has(project.ok("status"), &format!("by Ann Lee ({ANN})"));

    let restored = project.json(&format!("restore 1 --by {ANN} --yes"));
    let steps = ["remove gmod_props:14", "create gmod_props:8", "update gmod_props:6", "update gmod_props:7"];
    assert_eq!(pluck(&restored["steps"], &["op", "id"]), steps);
    assert_has(&restored["warnings"], "left out: gmod_props:11, gmod_props:12");
}

#[test]
fn a_restored_prop_is_its_owners_again_also_if_they_are_away() {
    let (project, mut server) = listening(&["gmod_props"], None, "", "standin.add_cppi()");
    server.lua("standin.spawn(ann, 'hers', 0, 0, 0) standin.spawn(bob, 'his', 0, 0, 0)");
    project.ok("capture");
    server.lua("standin.leave(ann)");
    assert_no_difference(&project.json("status"));
    play(&mut server, "standin.one('hers'):Remove() standin.one('his'):Remove()");
    restore(&project, 1);
    assert_eq!(server.lua("standin.one('his'):CPPIGetOwner() == bob and not standin.one('hers'):CPPIGetOwner()"), true);
    project.ok("capture");
    assert_has(project.ok("show latest --json"), ANN);
    assert_eq!(server.lua("ann = standin.join('Ann', 1) return standin.one('hers'):CPPIGetOwner() == ann"), true);
}

#[test]
fn permaprops_and_darkrps_doors_name_only_those_who_were_allowed() {
    let tables = r#"CREATE TABLE permaprops(id INTEGER NOT NULL, map TEXT NOT NULL, content TEXT NOT NULL, PRIMARY KEY(id));
        INSERT INTO permaprops VALUES (1, 'RP_Town', '{"Class":"prop_physics","Model":"models/a.mdl"}'),
          (2, 'RP_Town', '{"Class":"prop_physics","Model":"models/b.mdl"}'), (3, 'RP_Town', '{"Class":"prop_physics","Model":"models/c.mdl"}');
        CREATE TABLE darkrp_door(idx INTEGER, map, title, isLocked, isDisabled)"#;
    let (project, mut server) =
        listening(&["permaprops", "darkrp_doors"], None, tables, "standin.add_permaprops() standin.add_darkrp()");
    project.ok("capture");
    play(&mut server, "assert(standin.click(bob, 'RightClick', standin.one('a')))");
    play(
        &mut server,
        "assert(not standin.click(ann, 'RightClick', standin.one('c'))) standin.click(bob, 'Reload', standin.one('b'))",
    );
    play(&mut server, "standin.click(bob, 'LeftClick', standin.prop('d', 0, 0, 0)) net.Receivers.pp_info_send(0, ann)");
    play(
        &mut server,
        "standin.look_at(ann, ents.GetMapCreatedEntity(1301)) hook.Run('canChatCommand', ann, 'toggleownable', '')",
    );
    play(
        &mut server,
        "standin.look_at(bob, ents.GetMapCreatedEntity(1301)) hook.Run('canChatCommand', bob, 'toggleownable', '')
         sql.Query([[INSERT INTO darkrp_door VALUES (1301, 'rp_town', NULL, NULL, 1)]])",
    );
    assert_eq!(
        authors(&project),
        ["darkrp_doors:1301 Bob", "permaprops:1 Bob", "permaprops:2 Bob", "permaprops:4 Bob"]
    );
    play(&mut server, "net.Receivers.pp_info_send(0, bob)");
    let history = project.json("history permaprops:2");
    assert_eq!(pluck(&history["notes"], &["name", "did"]), ["Bob updated", "Bob erased"]);
    assert_has(project.run("activity --by ann").stderr, "nothing is noted of `ann`");
}

#[test]
fn a_listener_can_neither_raise_nor_answer_and_a_full_disk_is_a_gap() {
    let custom = "return { id = 'bells', scope = 'persistent', capture = function() end, listen = function(ctx)
        hook.Add('Ring', 'bells', function(who) ctx.note({ localId = 1, player = who, did = 'rang' }) return true end)
        hook.Add('Crack', 'bells', function() timer.Simple(0, function() error('late') end) error('cracked') end)
      end }";
    let (project, mut server) = listening(&[], Some(custom), "", "");
    play(&mut server, "standin.is_disk_full = true hook.Run('Ring', bob)");
    play(&mut server, "standin.is_disk_full = false hook.Run('Crack') hook.Run('Ring', ann) hook.Run('Ring', NULL)");
    let activity = project.json("activity");
    assert_eq!(pluck(&activity["notes"], &["player", "did"]), [format!("{ANN} rang")]);
    let causes = pluck(&activity["gaps"], &["cause"]).join(" ");
    assert!(causes.contains("listener_failed") && causes.contains("not_written"), "{causes}");
    assert_has(server.lua("standin.log"), "the listener of custom.lua failed: custom.lua:3: cracked");
}

pub struct Watch(Child);

impl Watch {
    pub fn start(project: &Project) -> Self {
        let watch =
            Self(project.command("watch --every 1h").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        eventually("watch captures", || project.json("log")["versions"] != json!([]));
        watch
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// Has a player type a line, and gives what they are told up to a line with this text.
#[track_caller]
pub fn say(server: &mut Server, player: &str, line: &str, answer: &str) -> String {
    assert_eq!(server.lua(&format!("hook.Run('PlayerSay', {player}, [==[{line}]==])")), "");
    hear(server, player, answer)
}

#[track_caller]
fn hear(server: &mut Server, player: &str, answer: &str) -> String {
    let mut heard = String::new();
    eventually(answer, || {
        let taken = format!("local chat = standin.chat({player}) return chat[1] and table.remove(chat, 1) or false");
        heard += &server.lua(&taken).as_str().map(|line| format!("{line}\n")).unwrap_or_default();
        heard.contains(answer)
    });
    heard
}

#[test]
fn cami_decides_at_each_use_and_a_preview_is_applied_only_while_it_holds() {
    let (project, mut server) = listening(&["gmod_props"], None, "", "standin.add_cami()");
    server.lua("near, far = standin.prop('near', 100, 0, 0), standin.prop('far', 2000, 0, 0)");
    let _watch = Watch::start(&project);
    server.lua("standin.physgun(ann, near, 200, 0, 0) standin.physgun(ann, far, 3000, 0, 0)");
    assert_eq!(server.lua("hook.Run('PlayerSay', bob, '/mlx hello') or 'public'"), "public");
    say(&mut server, "bob", "!ml restore 1h", "You may not do that");

    server.lua("standin.granted = { ['Bob mapledger_moderator'] = true, ['Bob mapledger_look'] = true }");
    say(&mut server, "bob", "/ml inspect", "Inspecting is on");
    server.lua("standin.look_at(bob, near) hook.Run('KeyPress', bob, IN_USE) hook.Run('KeyPress', ann, IN_USE)");
    hear(&mut server, "bob", &format!("ago: Ann Lee ({ANN}) moved models/near.mdl"));
    say(&mut server, "bob", "/ml restore 1h by ann lee", "/ml confirm applies this");
    server.lua("near:SetPos(Vector(300, 0, 0))");
    say(&mut server, "bob", "/ml confirm", "Nothing was changed");
    assert_has(say(&mut server, "bob", "/ml restore 1h by ann lee", "/ml confirm applies this"), "1 to update");
    say(&mut server, "bob", "/ml confirm", "Applied and verified 1 step");
    assert_eq!(server.lua("{ near:GetPos().x, far:GetPos().x }"), json!([100, 3000]));
    assert_eq!(server.lua("standin.chat(ann)"), json!([]));

    project.ok("restore 1 --yes");
    server.lua("standin.leave(bob) bob = standin.join('Bob', 2)");
    say(&mut server, "bob", "/ml undo", "the last restore here is not yours");
    let hostile = format!("/ml restore 1h by '); DROP--\u{1b}[31m{}", "é".repeat(70));
    assert_has(say(&mut server, "bob", &hostile, "nothing is noted of"), r"DROP--\u{1b}[31m");
    server.lua("for _ = 1, 30 do hook.Run('PlayerSay', ann, '/ml help') end");
    let chat = server.lua("table.concat(standin.chat(ann), '|')").to_string();
    assert!(chat.matches("/ml inspect").count() < 10 && chat.contains("too fast"), "{chat}");
}
