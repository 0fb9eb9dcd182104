//! Adapters that lie on the server, with their addons.

use serde_json::json;

use crate::both_servers;
use crate::common::*;

const SHIPPED: &str = "addons/turret_pack/mapledger/adapter.lua";

#[test]
fn a_shipped_adapter_is_offered_and_follows_its_addon() {
    for server in both_servers() {
        let host = Project::empty();
        host.database("sv.db").execute("CREATE TABLE x(y)", []).unwrap();
        host.write("addons/packed.gma", "");
        host.write("addons/library/lua/turrets/kind.lua", "local word = include('word.lua') return word");
        host.write("addons/library/lua/turrets/word.lua", "return 'gun'");
        host.write(
            SHIPPED,
            "local kind = include('turrets/kind.lua')
            return { id = 'turrets', scope = 'persistent', capture = function(ctx) ctx.emit({ localId = 1, type = kind }) end }",
        );
        let project = Project::empty();
        let offered = json!([{ "id": "turrets", "addon": "turret_pack", "file": SHIPPED }]);
        assert_eq!(
            project.json(&format!("init {} {}", server.address(host.root()), server.flags()))["shipped"],
            offered
        );
        assert_eq!(project.json("adapter list")["shipped"], offered);
        project.ok("adapter add turrets");
        assert_eq!(project.json("adapter list")["shipped"], json!([]));
        project.ok("capture");
        assert_eq!(pluck(&project.json("show")["objects"], &["type"]), ["gun"]);

        host.edit("addons/library/lua/turrets/word.lua", "gun", "cannon");
        host.edit(SHIPPED, "localId = 1", "localId = 22");
        assert_eq!(pluck(&project.json("status")["added"], &["id", "type"]), ["turrets:22 cannon"]);
        std::fs::remove_dir_all(host.path("addons/turret_pack")).unwrap();
        assert_has(project.run("status").stderr, "is gone with its addon");
    }
}
