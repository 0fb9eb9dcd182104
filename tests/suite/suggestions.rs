//! Each command that mapledger suggests is run as it was printed, from outside the project.
#![cfg(unix)]

use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::common::*;
use crate::support::*;

/// A project in a folder whose name needs quoting, and a shell in the folder above it.
struct Shell(Project);

impl Shell {
    fn new() -> Self {
        let outer = Project::empty();
        for (name, content) in files_in(things(json!({ "a": {}, "b": {} })).root()) {
            outer.write(&format!("my server/{}", name.display()), content);
        }
        Self(outer)
    }

    fn run(&self, line: &str) -> Run {
        let programs = Path::new(env!("CARGO_BIN_EXE_mapledger")).parent().unwrap();
        let mut shell = Command::new("/bin/sh");
        Run::of(shell.args(["-c", line]).env("PATH", programs).current_dir(self.0.root()).stdin(Stdio::null()))
    }

    fn mapledger(&self, arguments: &str) -> Run {
        self.run(&format!("mapledger -C 'my server' {arguments}"))
    }

    /// Runs the last command that `run` suggested, with `more` after it.
    #[track_caller]
    fn follow(&self, run: &Run, more: &str) -> String {
        let printed = format!("{}{}", run.stdout, run.stderr);
        let command = printed.rsplit('`').find(|part| part.starts_with("mapledger ")).expect(&printed);
        let followed = self.run(&format!("{command} {more}"));
        assert_eq!(followed.code, 0, "{command}: {followed:#?}");
        followed.stdout
    }

    fn set(&self, world: &str, content: &str) {
        self.0.write(&format!("my server/{world}/things.json"), content);
    }

    fn count(&self, world: &str) -> usize {
        self.0.things_of(&format!("my server/{world}")).as_object().unwrap().len()
    }
}

#[test]
fn the_undo_after_an_operation_is_of_the_place_that_it_wrote_to() {
    let shell = Shell::new();
    shell.mapledger("capture");
    shell.mapledger("capture --world other");
    shell.set("main", "{}");
    shell.mapledger("restore 1 --yes");
    shell.follow(&shell.mapledger("deploy 1 --to other --yes"), "--yes");
    assert_eq!((shell.count("main"), shell.count("other")), (2, 0));

    shell.set("other", r#"{"junk":{}}"#);
    shell.follow(&shell.mapledger("restore 2 --world other --yes"), "--yes");
    assert_eq!((shell.count("main"), shell.count("other")), (2, 1));

    shell.set("main", r#"{"lamp":{"pos":[0,0,0]}}"#);
    shell.mapledger("capture");
    let migrated = shell.mapledger("migrate latest --to other --to-map \"king's hill\" --yes");
    assert_eq!(shell.count("other"), 2);
    assert_has(shell.follow(&migrated, "--yes"), "other/king's hill");
    assert_eq!(shell.count("other"), 1);
}

#[test]
fn hints_and_warnings_keep_the_world_the_map_and_offline() {
    let shell = Shell::new();
    shell.0.append("my server/mapledger.toml", "live = true\n");
    shell.set("other", r#"{"a":{},"b":{},"c":{}}"#);
    let flags = "--world other --map island --offline";
    assert_has(shell.follow(&shell.mapledger(&format!("status {flags}")), ""), "Version 1 of other/island");

    shell.set("other", "{}");
    shell.follow(&shell.mapledger(&format!("capture {flags}")), "--yes");
    assert_eq!(shell.count("other"), 3);

    shell.set("other", "{ damaged");
    shell.follow(&shell.mapledger(&format!("restore 1 {flags} --yes")), "--yes");
    assert_eq!(shell.count("other"), 3);

    shell.set("other", "{}");
    shell.follow(&shell.mapledger(&format!("plan 1 {flags} --out 'my plan.json'")), "--yes");
    assert_eq!(shell.count("other"), 3);

    assert_has(shell.follow(&shell.mapledger("capture --world other"), ""), "other/addons/mapledger");
    assert_has(shell.follow(&shell.mapledger("show 99"), ""), "other/island");
}

#[test]
fn a_version_of_another_world_gets_the_deploy_that_works() {
    let shell = Shell::new();
    shell.mapledger("capture --tag good");
    shell.follow(&shell.mapledger("restore good --world other --yes"), "--yes");
    assert_eq!(shell.count("other"), 2);
}

#[test]
fn a_suggested_deploy_or_recovery_writes_no_more_than_was_asked() {
    let shell = Shell::new();
    shell.set("main", r#"{"a":{"pos":[-5,0,0]},"b":{"pos":[90,0,0]}}"#);
    shell.mapledger("capture");
    let flags = "--near '-5 0 0 10' --id 'things:*' --keep-added";
    let refused = shell.mapledger(&format!("restore 1 --world other {flags} --yes"));
    assert_has(&refused.stderr, " --keep-added ");
    shell.follow(&refused, "--yes");
    assert_eq!(shell.count("other"), 1);

    shell.set("main", "{ damaged");
    shell.follow(&shell.mapledger(&format!("plan 1 {flags}")), "--yes");
    assert_eq!(shell.count("main"), 1);
}

#[test]
fn a_deploy_onto_a_damaged_world_with_no_history_is_told_to_deploy_again() {
    let shell = Shell::new();
    shell.mapledger("capture");
    shell.set("other", "{ damaged");
    shell.follow(&shell.mapledger("deploy latest --to other --yes"), "--yes");
    assert_eq!(shell.count("other"), 2);
}

#[test]
fn a_page_has_the_flags_that_it_was_planned_with() {
    let shell = Shell::new();
    shell.set("other", r#"{"a":{}}"#);
    shell.mapledger("capture --world other --map island");
    let command_of = |arguments: &str| {
        assert_eq!(shell.mapledger(&format!("{arguments} --html page.html")).code, 0);
        let page = shell.0.read("page.html");
        let words: Vec<String> =
            serde_json::from_str(page.split(r#""command":"#).nth(1).unwrap().split(r#","trail""#).next().unwrap())
                .unwrap();
        words.join(" ")
    };
    assert_eq!(
        command_of("plan 1 --world other --map island --recover --rebuild"),
        "mapledger -C my server restore 1 --rebuild --recover --world other --map island"
    );
    assert_eq!(command_of("diff 1 1"), "mapledger -C my server restore 1 --world other --map island");
}

#[test]
fn what_find_suggests_brings_back_just_that_object_where_it_was() {
    let shell = Shell::new();
    let place = "--world other --map \"king's hill\"";
    for (id, lookalike) in [("it's $HOME *", "it's $HOME x"), ("a[1]{b,c}\\", "a1b"), ("bell\u{7}", "bells")] {
        let lost = json!({ id: { "text": "wanted", "parent": "post" }, "post": {}, lookalike: {} });
        shell.set("other", &lost.to_string());
        shell.mapledger(&format!("capture {place}"));
        shell.set("other", r#"{"new":{}}"#);
        shell.mapledger(&format!("capture {place}"));
        let expected = json!({ id: lost[id], "post": {}, "new": {} });

        let found = shell.mapledger("find WANTED --json").json();
        let object = found["objects"].as_array().unwrap().iter().find(|object| object["id"] == format!("things:{id}"));
        let command = object.unwrap()["command"].as_str().unwrap();
        assert_has(shell.mapledger("find WANTED").stdout, &format!("`{command}`"));
        let run = shell.run(&format!("{command} --yes"));
        assert_eq!(shell.0.things_of("my server/other"), expected, "{command}: {run:#?}");
    }
    assert_eq!(shell.count("main"), 2);
}

#[test]
fn find_suggests_a_copy_of_an_object_whose_session_has_ended() {
    let shell = Shell::new();
    shell.0.edit("my server/things.lua", "\"persistent\"", "\"session\"");
    shell.set("other", r#"{"post":{"pos":[0,0,0]},"lamp":{"pos":[0,0,9],"parent":"post"},"junk":{"pos":[1,1,1]}}"#);
    shell.mapledger("capture --world other --map island");
    shell.set("other", "{}");
    shell.follow(&shell.mapledger("find lamp"), "--yes");
    assert_eq!((shell.count("main"), shell.count("other")), (2, 2));
}
