//! `examples/simulation`: an exact round trip, through another process.

use crate::common::*;
use crate::support::*;

fn run_to(project: &Project, tick: u32) -> String {
    let lua = mlua::Lua::new();
    lua.globals().set("arg", [tick.to_string(), project.path("save.txt").display().to_string()]).unwrap();
    lua.load(project.read("game.lua")).exec().unwrap();
    project.read("save.txt")
}

/// The project at tick 200, with tick 100 in the slot `auto`, and the saves at both.
fn played() -> (Project, String, String) {
    let project = Project::copy_of(&in_repository("examples/simulation"));
    let middle = run_to(&project, 100);
    project.ok("capture --tag auto");
    let end = run_to(&project, 200);
    (project, middle, end)
}

fn part(save: &str, kernel: bool) -> Vec<&str> {
    save.lines().filter(|line| (line.starts_with("tick") || line.starts_with("rng")) == kernel).collect()
}

#[test]
fn with_kernel_state_the_future_repeats_exactly() {
    for rebuild in ["", "--rebuild"] {
        let (project, middle, end) = played();
        project.ok(&format!("restore auto --yes --kernel sim:tick --kernel sim:rng {rebuild}"));
        assert_eq!(project.read("save.txt"), middle);
        assert_eq!(run_to(&project, 200), end);
    }
}

#[test]
fn without_it_the_objects_and_the_score_come_back_alone() {
    let (project, middle, end) = played();
    assert_ne!(part(&middle, false), part(&end, false));
    project.ok("restore auto --yes");
    let save = project.read("save.txt");
    assert_eq!((part(&save, false), part(&save, true)), (part(&middle, false), part(&end, true)));
}

#[test]
fn each_piece_of_kernel_state_comes_back_alone_and_undo_returns_it() {
    for (name, index) in [("rng", 0), ("tick", 1)] {
        let (project, middle, end) = played();
        assert_eq!(
            steps(&project.json(&format!("restore auto --yes --kernel sim:{name} --id none"))),
            [format!("set sim:{name}")]
        );
        assert_eq!(project.read("save.txt"), end.replace(part(&end, true)[index], part(&middle, true)[index]));
        project.ok("undo --yes");
        assert_eq!(project.read("save.txt"), end);
        project.fails(2, "usage", "plan auto --kernel sim:tock");
    }
}
