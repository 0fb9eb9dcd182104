//! Files from public servers, in the folder that `MAPLEDGER_REAL_DATA` names.

use serde_json::{Value, json};

use crate::common::*;

fn real(name: &str) -> Vec<u8> {
    std::fs::read(std::path::Path::new(&std::env::var_os("MAPLEDGER_REAL_DATA").unwrap()).join(name)).unwrap()
}

/// `5.0` and `5` are one number to the game.
fn parsed(json: Value) -> Value {
    match json {
        Value::Number(number) => json!(number.as_f64()),
        Value::Array(list) => list.into_iter().map(parsed).collect(),
        Value::Object(members) => members.into_iter().map(|(key, member)| (key, parsed(member))).collect(),
        other => other,
    }
}

fn rows(project: &Project) -> Vec<(i64, String, Value)> {
    let database = project.database("garrysmod/sv.db");
    let mut select = database.prepare("SELECT id, map, content FROM permaprops ORDER BY id").unwrap();
    let row = |row: &rusqlite::Row<'_>| {
        Ok((row.get(0)?, row.get(1)?, parsed(serde_json::from_str(&row.get::<_, String>(2)?).unwrap())))
    };
    select.query_map([], row).unwrap().map(Result::unwrap).collect()
}

#[test]
#[ignore = "needs MAPLEDGER_REAL_DATA"]
fn a_real_servers_props_are_diffed_restored_and_recovered() {
    let project = Project::empty();
    project.write("garrysmod/sv.db", real("after.sv.db"));
    assert_eq!(
        pluck(&project.json("init garrysmod")["maps"], &["map", "objects"]),
        ["rp_city17_build210 8", "rp_city2_v4_finalb 6"]
    );
    for name in ["before.sv.db", "after.sv.db"] {
        project.write("garrysmod/sv.db", real(name));
        project.ok("capture");
    }
    project.json("diff 1 3 --map rp_city17_build210 --exit-code");
    // `init` wrote `all_maps`, so a Version stands for its whole capture.
    let diff = project.json("diff 1 3");
    assert_eq!(["added", "changed", "removed"].map(|class| ids(&diff[class]).len()), [6, 0, 0]);
    project.fails(3, "cross_map", "diff 3 4");

    let (original, edit) = (rows(&project), |sql| project.database("garrysmod/sv.db").execute_batch(sql).unwrap());
    edit(
        "DELETE FROM permaprops WHERE id IN (1, 2, 10);
         UPDATE permaprops SET content = json_set(content, '$.Pos', '[1 2 3]') WHERE id IN (3, 11);
         UPDATE permaprops SET content = json_set(content, '$.Color.r', 7) WHERE id IN (4, 12)",
    );
    for (what, steps) in [("3 --map rp_city17_build210", 4), ("3", 3), ("3", 0), ("4", 0)] {
        assert_eq!(ids(&project.json(&format!("restore {what} --yes"))["steps"]).len(), steps);
    }
    assert_eq!(rows(&project), original);

    edit("UPDATE permaprops SET content = json_set(content, '$.Class', 'gmod_lamp') WHERE id = 5");
    assert_eq!(
        pluck(&project.fails(3, "refused", "restore 3 --yes")["refused"], &["id", "reason"]),
        ["permaprops:5 type_replacement"]
    );

    std::fs::remove_file(project.path("garrysmod/sv.db")).unwrap();
    assert_has(project.fails(4, "adapter_failed", "restore 3 --yes"), "--recover");
    project.ok("restore 3 --yes --recover");
    assert_eq!(rows(&project), original);
    assert_eq!(project.json("check --roundtrip")["findings"], json!([]));
}

#[test]
#[ignore = "needs MAPLEDGER_REAL_DATA"]
fn real_areas_come_back_in_both_formats() {
    for (name, areas) in [("old-format.areas.dat", 11), ("json-format.areas.dat", 2)] {
        let project = Project::new("[worlds.main]\ngame = 'luanti'\nmap = 'town'\nadapters = ['luanti_areas']");
        project.write("areas.dat", real(name));
        assert_eq!(project.json("capture")["objects"], areas);
        assert_eq!(project.json("check --roundtrip")["findings"], json!([]));
        project.ok("restore 1 --yes --rebuild");
        project.ok("capture");
        assert_eq!(project.json("show latest")["objects"], project.json("show 1")["objects"]);
    }
}
