//! `/ml` and `--take-back`, with real clients joined to a real server.

use serde_json::json;

use crate::activity::{start, world};
use crate::client::{Client, Key, WELCOME};
use crate::common::*;
use crate::server::*;

const RANKS: &str = "in_game = true\n[worlds.main.ranks]\n\
    moderator = { radius = 20, age = '1d', count = 50 }\nowner = { own_area = true }\n";

fn grant(server: &mut Server, name: &str, privileges: &str) {
    server.lua(&format!("core.set_player_privs('{name}', core.string_to_privs('interact, shout, {privileges}'))"));
}

fn watch(project: &Project) -> Process {
    let watch = Process::of(project, "watch --every 1h");
    eventually("watch captures", || project.json("log")["versions"] != json!([]));
    watch
}

#[test]
fn one_of_two_players_work_is_undone_from_the_chat() {
    let project = world("'luanti_map'", RANKS);
    let mut server = start(&project, binary(), WELCOME);
    // A house whose front wall gives way at a touch.
    server.lua("fill('default:wood', -3, 0, 0, 3, 2, 4) fill('air', -2, 0, 1, 2, 1, 3) fill('vessels:steel_bottle', -2, 1, 0, -1, 1, 0)");
    let mut ann = Client::join(&project, &mut server, "ann");
    let mut bob = Client::join(&project, &mut server, "bob");
    grant(&mut server, "bob", "mapledger_look, mapledger_moderator");
    bob.say(&mut server, "/ml restore 1h", "`mapledger watch` is not running");
    let _watch = watch(&project);

    ann.face(&mut server, [-2, 1, 0], "");
    ann.press_until(Key::Dig, || server.lua("return node(-2, 1, 0)") == "air");
    ann.face(&mut server, [0, 1, 0], "default:cobble");
    ann.press_until(Key::Place, || server.lua("return node(0, 1, -1)") == "default:cobble");
    bob.face(&mut server, [2, 1, 0], "default:brick");
    bob.press_until(Key::Place, || server.lua("return node(2, 1, -1)") == "default:brick");

    ann.say(&mut server, "/ml restore 1h by bob", "You may not do that: it takes the privilege mapledger_moderator");
    ann.say(&mut server, "/ml inspect", "You may not inspect");
    ann.face(&mut server, [10, 1, -5], "");
    bob.say(&mut server, "/ml inspect", "Inspecting is on");
    server.lua("player('bob'):set_pos(at(0, -0.5, -3))");
    bob.press_until(Key::Dig, || bob.chat().iter().any(|line| line.contains("ago: ann placed default:cobble")));
    bob.say(&mut server, "/ml inspect", "Inspecting is off");

    bob.say(&mut server, "/ml restore 1h 21", "the rank moderator may restore within a radius of at most 20");
    bob.say(&mut server, "/ml restore 2d", "the rank moderator may restore at most 1 day back");
    let preview = bob.say(&mut server, "/ml restore 1h 10 by ann", "/ml confirm applies this");
    assert_has(preview, "2 nodes to restore in 1 place");
    // What she does after the preview is not in it.
    server.lua("place('ann', 'default:cobble', -3, -1, -3)");
    ann.say(&mut server, "/ml confirm", "You may not do that");
    bob.say(&mut server, "/ml confirm", "Applied and verified 2 nodes");
    let house = "return table.concat({ node(-2, 1, 0), node(0, 1, -1), node(2, 1, -1), node(-3, 0, -3) }, ' ')";
    assert_eq!(server.lua(house), "vessels:steel_bottle air default:brick default:cobble");
    assert_eq!(project.json("log")["operations"][0]["actor"], "bob in the game");
    assert!(!ann.chat().concat().contains("nodes"), "{:#?}", ann.chat());

    bob.say(&mut server, "/ml undo", "/ml confirm applies this");
    grant(&mut server, "bob", "mapledger_look");
    bob.say(&mut server, "/ml confirm", "You may not do that");
    grant(&mut server, "bob", "mapledger_moderator");
    bob.say(&mut server, "/ml confirm", "Applied and verified 2 nodes");
    assert_eq!(server.lua(house), "air default:cobble default:brick default:cobble");
    bob.say(&mut server, "/ml capture", "Stored Version");
    server.lua("fill('default:glass', -3, 5, -3, 4, 5, 4)");
    bob.say(&mut server, "/ml restore 1h", "at most 50 nodes and objects at once, and this is 68");
    assert!(!server.log().contains("ERROR"), "{}", server.log());
}

#[test]
fn an_owner_restores_their_own_area_but_never_its_inventories() {
    let project = world("'luanti_map'", RANKS);
    let plot = "areas = { areas = { { owner = 'ann', pos1 = vector.new(-4, -4, -8), pos2 = vector.new(4, 4, 4) } } }";
    add_mod(&project.path("main"), "areas", plot);
    let mut server = start(&project, binary(), WELCOME);
    server.lua(
        "fill('default:wood', 3, 0, 0, 6, 0, 0) chest('default:diamond 9', 0, 0, 2) chest('default:mese 9', 1, 0, 2)",
    );
    let mut ann = Client::join(&project, &mut server, "ann");
    grant(&mut server, "ann", "mapledger_owner");
    let _watch = watch(&project);
    server.lua(
        "fill('air', 3, 0, 0, 6, 0, 0) take('cy', 1, 0, 0, 2) put('air', 1, 0, 2) chest('default:apple', 2, 0, 2)",
    );

    ann.say(&mut server, "/ml capture", "only staff may capture");
    ann.say(&mut server, "/ml restore 1h", "/ml confirm applies this");
    ann.say(&mut server, "/ml confirm", "Applied and verified 3 nodes");
    assert_eq!(
        server.lua("return node(4, 0, 0) .. ' ' .. node(5, 0, 0) .. ' ' .. node(1, 0, 2)"),
        "default:wood air default:chest"
    );
    let chests = "local held = '' for x = 0, 2 do held = held .. inventory(x, 0, 2):get_stack('main', 1):to_string() .. ';' end return held";
    assert_eq!(server.lua(chests), ";;default:apple;");

    // The undo would take the chest away, with what has been put into it.
    server.lua("give('ann', 'default:gold_ingot', 1, 1, 0, 2)");
    ann.say(&mut server, "/ml undo", "the rank owner may restore no inventories");
    ann.face(&mut server, [10, 1, 0], "");
    ann.say(&mut server, "/ml restore 1h", "only within a protected area of yours");
}

#[test]
fn what_a_restore_puts_back_is_taken_from_the_thief_and_an_undo_returns_it() {
    let project = world("'luanti_map'", "");
    let mut server = start(&project, binary(), WELCOME);
    server
        .lua("chest('default:diamond 9', 0, 0, 2) inventory(0, 0, 2):set_stack('main', 2, 'default:pick_steel 1 777')");
    server.lua("put('default:stone_with_mese', 2, 0, 2)");
    let ann = Client::join(&project, &mut server, "ann");
    project.ok("capture");
    server.lua("take('ann', 1, 0, 0, 2) take('ann', 2, 0, 0, 2) dig('ann', 2, 0, 2) player('ann'):get_inventory():remove_item('main', 'default:diamond 4')");
    let pockets = "local held = {} for _, stack in ipairs(player('ann'):get_inventory():get_list('main')) do
        held[#held + 1] = not stack:is_empty() and stack:to_string() or nil end table.sort(held) return table.concat(held, ', ')";
    let loot = "default:diamond 5, default:mese_crystal, default:pick_steel 1 777";
    assert_eq!(server.lua(pockets), loot);

    let restored = project.ok("restore 1 --by ann --take-back --yes");
    assert_has(&restored, "Took from ann: 5 default:diamond, 1 default:mese_crystal, 1 default:pick_steel.");
    assert_has(&restored, "Not found on ann: 4 default:diamond.");
    assert_eq!(server.lua(pockets), "");
    assert_has(project.ok("undo --yes"), "Returned to ann: 5 default:diamond");
    assert_eq!(server.lua(pockets), loot);

    drop(ann);
    server.lua("core.kick_player('ann') wait_for(function() return not core.get_player_by_name('ann') end)");
    assert_has(project.ok("undo --yes"), "ann is away, and loses the items at the next login");
    server.restart();
    server.lua(include_str!("lua/players.lua"));
    let _ann = Client::join(&project, &mut server, "ann");
    assert_eq!(server.lua(pockets), "");
    assert_has(project.run("capture").stderr, "ann no longer had 4 default:diamond");
    project.ok("undo --yes");
    assert_eq!(server.lua(pockets), loot);

    // With room for one stack, two stay owed. Taking again must take that one, and forget neither.
    project.ok("undo --yes");
    let room = |slots: u32| format!("player('ann'):get_inventory():set_size('main', {slots})");
    server.lua(&room(1));
    assert_has(project.ok("undo --yes"), "No room");
    project.ok("undo --yes");
    assert_eq!(server.lua(pockets), "");
    server.lua(&room(32));
    project.ok("undo --yes");
    assert_eq!(server.lua(pockets), loot);
}
