//! A clock that has gone back, or that ran ahead and was put right.

use serde_json::json;

use crate::common::*;
use crate::support::*;

/// Captures at each time a thing that holds its Version's number. Gives what each capture warned of, too.
fn captured_at(times: &[&str]) -> (Project, Vec<String>) {
    let project = things(json!({}));
    let mut warnings = Vec::new();
    for (number, time) in (1..).zip(times) {
        project.set(json!({ "a": { "number": number } }));
        warnings.push(project.at(time, "capture").stderr);
    }
    (project, warnings)
}

/// The number of the Version that a name stands for on a later day.
fn named(project: &Project, name: &str) -> u64 {
    let shown = project.at("2022-01-01T00:00", &format!("show {name} --json")).json();
    shown["objects"][0]["properties"]["number"].as_f64().unwrap() as u64
}

fn kept_by(project: &Project, rule: &str) -> Vec<u64> {
    project.at("2022-01-01T00:00", &format!("prune {rule} --yes"));
    project.version_numbers()
}

#[test]
fn a_capture_with_the_clock_behind_is_the_newest_and_names_no_earlier_time() {
    let (project, warnings) =
        captured_at(&["2021-06-01T12:00", "2021-06-02T12:00", "2021-06-03T12:00", "2020-01-01T00:00"]);
    assert_eq!(warnings[..3], [""; 3]);
    assert_has(&warnings[3], "the clock has gone back: it is 519 days behind the time of Version 3");

    assert_eq!(named(&project, "latest"), 4);
    assert_eq!(named(&project, "@2021-06-02T18:00"), 2);
    assert_eq!(named(&project, "@2021-06-03T12:00"), 3);
    assert_eq!(named(&project, "@2021-06-04"), 4);
    assert_has(project.run("show @2021-06-04").stderr, "Version 4 was stored after the clock had gone back");
    project.fails(4, "version_not_found", "show @2021-01-01");
    // The same holds while the clock is still behind.
    assert_has(project.at("2020-01-01T00:05", "show @2021-06-02T18:00").stdout, "Version 2");
    assert_has(project.at("2020-01-01T00:05", "show @1m").stdout, "Version 4");
}

#[test]
fn a_clock_that_went_back_costs_no_day_its_version() {
    for behind in ["2021-06-02T18:00", "2020-01-01T00:00"] {
        let (project, _) = captured_at(&["2021-06-01T12:00", "2021-06-02T12:00", "2021-06-03T12:00", behind]);
        assert_eq!(kept_by(&project, "--keep-daily 2"), [2, 3, 4]);
    }
}

#[test]
fn one_time_in_the_future_does_not_swallow_the_days_after_it() {
    let times = ["2021-06-01T12:00", "2030-01-01T00:00", "2021-06-03T12:00", "2021-06-04T12:00", "2021-06-05T12:00"];
    let (project, warnings) = captured_at(&times);
    assert_eq!(
        warnings.iter().map(|warning| warning.contains("clock")).collect::<Vec<_>>(),
        [false, false, true, false, false]
    );
    assert_eq!(named(&project, "@2021-06-02"), 1);
    assert_eq!(named(&project, "@2021-06-04T18:00"), 4);
    assert!(kept_by(&project, "--keep-daily 3").ends_with(&[3, 4, 5]));
}

#[test]
fn a_backup_is_placed_by_the_times_from_before_the_clock_went_back() {
    let (project, _) = captured_at(&["2021-06-01T12:00", "2021-06-03T12:00", "2020-01-01T00:00"]);
    project.write("old/things.json", json!({ "a": { "number": 4 } }).to_string());
    project.ok("import old --at 2021-06-02");
    assert_eq!(project.version_numbers(), [1, 4, 2, 3]);
    assert_eq!(named(&project, "@2021-06-02T18:00"), 4);
}

#[test]
fn a_time_that_the_clock_showed_twice_is_warned_of() {
    let (project, _) = captured_at(&["2021-06-01T12:00", "2021-06-03T12:00", "2021-06-02T12:00"]);
    assert_eq!(named(&project, "@2021-06-02T18:00"), 1);
    assert_has(project.run("show @2021-06-02T18:00").stderr, "Version 3 was stored after the clock had gone back");
    assert_eq!(project.run("show @2021-06-01T18:00").stderr, "");
}
