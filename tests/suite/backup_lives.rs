//! The objects of a backup, against those that have since been given their ids.

use crate::common::*;
use crate::support::props::*;
use crate::support::*;

/// Copies the server's database to a backup of that day.
fn back_up(project: &Project, file: &str, day: &str) {
    project.write(file, project.bytes("main/sv.db"));
    project.date(file, day);
}

/// Two backups of a fountain and a bench, between which the fountain was painted. Then the server was wiped.
fn wiped_after_two_backups() -> Project {
    let project = prop_servers();
    let town = project.site("main", "town");
    town.add("fountain");
    town.add("bench");
    back_up(&project, "monday.db", "2021-07-19");
    town.paint("fountain", 1);
    back_up(&project, "tuesday.db", "2021-07-20");
    town.delete("fountain");
    town.delete("bench");
    project
}

#[test]
fn what_was_built_since_a_wipe_is_not_overwritten_by_a_backup() {
    for (imports, monday, tuesday) in [(true, "@2021-07-20", "@2021-07-21"), (false, "monday.db", "tuesday.db")] {
        let project = wiped_after_two_backups();
        let town = project.site("main", "town");
        town.capture();
        town.add("house");
        if imports {
            town.json("import monday.db tuesday.db");
        }
        town.json(&format!("restore {monday} --keep-added --yes"));
        assert_eq!(town.listing(), ["1 house", "2 bench", "3 fountain"]);
        assert_eq!(steps(&town.json(&format!("plan {monday} --keep-added"))), [""; 0]);

        town.paint("bench", 7);
        town.capture();
        town.json(&format!("restore {tuesday} --keep-added --yes"));
        assert_eq!(town.listing(), ["1 house", "2 bench", "3 fountain"]);
        assert_eq!([town.props()["fountain"].skin, town.props()["bench"].skin], [1, 0]);
    }
}

#[test]
fn a_backup_of_the_wiped_server_shows_the_gap_too() {
    let project = wiped_after_two_backups();
    let town = project.site("main", "town");
    back_up(&project, "wednesday.db", "2021-07-21");
    town.add("house");
    let today = town.capture();
    town.json("import monday.db tuesday.db wednesday.db");

    let history = pluck(&town.json("history permaprops:1")["entries"], &["change", "life"]);
    assert_eq!(history, ["added 1", "changed 1", "removed 1", "added 2"]);
    assert_eq!(town.json(&format!("diff @2021-07-20 {today}"))["changed"][0]["reused"], true);
    assert_eq!(town.json("diff @2021-07-20 @2021-07-21")["changed"][0].get("reused"), None);
    let found = pluck(&town.json("find permaprops:1")["objects"], &["id", "present"]);
    assert_eq!(found, ["permaprops:1 false", "permaprops:1 true"]);
    town.json("restore @2021-07-21 --keep-added --yes");
    assert_eq!(town.listing(), ["1 house", "2 bench", "3 fountain"]);
    town.capture();
    assert_eq!(pluck(&town.json("find fountain")["objects"], &["id", "present"]), ["permaprops:3 true"]);
}

#[test]
fn two_objects_that_only_backups_saw_under_one_id_both_come_back() {
    let project = wiped_after_two_backups();
    let town = project.site("main", "town");
    back_up(&project, "wednesday.db", "2021-07-21");
    town.add("house");
    back_up(&project, "thursday.db", "2021-07-22");
    town.delete("house");
    town.json("import monday.db wednesday.db thursday.db");
    for backup in ["@2021-07-23", "@2021-07-20", "thursday.db", "tuesday.db"] {
        town.json(&format!("restore {backup} --keep-added --yes"));
    }
    assert_eq!(town.listing(), ["1 house", "2 bench", "3 fountain"]);
}

#[test]
fn a_later_import_does_not_double_what_was_brought_back() {
    let project = wiped_after_two_backups();
    let town = project.site("main", "town");
    town.json("restore monday.db --yes");
    town.json("import monday.db tuesday.db");
    for backup in ["@2021-07-20", "@2021-07-21", "monday.db"] {
        town.json(&format!("restore {backup} --keep-added --yes"));
        assert_eq!(town.listing(), ["1 fountain", "2 bench"], "{backup}");
    }
}

#[test]
fn a_backup_that_was_put_back_by_hand_has_the_same_objects() {
    let project = wiped_after_two_backups();
    let town = project.site("main", "town");
    town.capture();
    project.write("main/sv.db", project.bytes("tuesday.db"));
    town.capture();
    town.paint("bench", 7);
    town.json("import monday.db tuesday.db");
    assert_eq!(
        steps(&town.json("restore @2021-07-20 --keep-added --yes")),
        ["update permaprops:1", "update permaprops:2"]
    );
}

#[test]
fn a_backup_made_between_captures_has_their_objects() {
    let project = prop_servers();
    let town = project.site("main", "town");
    town.add("fountain");
    project.at("2021-07-18T12:00", "capture");
    town.paint("fountain", 1);
    back_up(&project, "monday.db", "2021-07-19");
    town.delete("fountain");
    project.at("2021-07-20T12:00", "capture");
    town.add("house");
    for version in ["monday.db", "1"] {
        town.json(&format!("restore {version} --keep-added --yes"));
        assert_eq!(town.listing(), ["1 house", "2 fountain"], "{version}");
    }
}
