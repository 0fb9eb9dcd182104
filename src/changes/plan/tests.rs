use super::*;
use crate::changes::Refused;
use crate::model::registry::Adapter;
use crate::model::{AdapterStamp, Header, Record, Scope, Table};

fn thing(name: &str) -> Record {
    Record::new(id::join("a", name), "thing")
}

fn child(name: &str, parent: &str) -> Record {
    Record { parent: Some(id::join("a", parent)), ..thing(name) }
}

fn world(records: &[Record]) -> Reading {
    let mut header = Header::new("arena");
    header.adapters.insert("a".into(), AdapterStamp::new(Scope::Persistent));
    let registry = Registry::from([("a".into(), Adapter::new(Scope::Persistent))]);
    Reading { snapshot: Snapshot::new(header, records.to_vec()).unwrap(), registry }
}

/// The plan that takes a world from `now` to `wanted`, for the objects that the filter selects.
fn filtered_plan(now: &[Record], wanted: &[Record], filter: Filter) -> Plan {
    let target = world(wanted).snapshot;
    let source = Source::new(target.header.place(), None);
    plan_restore(&target, source, &world(now), Aliases::default(), &RestoreOptions::default().filter(filter)).unwrap()
}

fn plan(now: &[Record], wanted: &[Record]) -> Plan {
    filtered_plan(now, wanted, Filter::default())
}

fn steps(plan: &Plan) -> Vec<String> {
    plan.steps.iter().map(|step| format!("{} {}", step.op.name(), step.id)).collect()
}

fn refusals(plan: &Plan) -> Vec<String> {
    plan.refused.iter().map(|refusal| format!("{}: {}", refusal.id, refusal.detail)).collect()
}

fn why_stale(mut plan: Plan, world: &Reading) -> String {
    match plan.refresh(world) {
        Err(Refused::StalePlan(reason)) => reason,
        other => panic!("the plan should be stale, but got {other:?}"),
    }
}

#[test]
fn parents_are_created_before_their_children() {
    let plan = plan(&[], &[child("1", "2"), child("2", "3"), thing("3")]);
    assert_eq!(steps(&plan), ["create a:3", "create a:2", "create a:1"]);
}

#[test]
fn children_are_removed_before_their_parents() {
    let plan = plan(&[thing("1"), child("2", "1"), child("3", "2")], &[]);
    assert_eq!(steps(&plan), ["remove a:3", "remove a:2", "remove a:1"]);
}

#[test]
fn a_parent_is_removed_only_after_its_child_has_moved_away() {
    let plan = plan(&[thing("old"), child("lamp", "old"), thing("junk")], &[thing("new"), child("lamp", "new")]);
    assert_eq!(steps(&plan), ["remove a:junk", "create a:new", "update a:lamp", "remove a:old"]);
}

#[test]
fn a_missing_parent_refuses_all_that_would_hang_on_it() {
    let wanted = [thing("1"), child("2", "1"), child("3", "2")];
    let plan = filtered_plan(&[], &wanted, Filter::default().among(["a:2", "a:3"]));
    assert!(plan.steps.is_empty());
    assert_eq!(refusals(&plan), ["a:2: its parent would not be there", "a:3: its parent would not be there"]);
}

#[test]
fn a_child_that_stays_keeps_all_its_ancestors() {
    let now = [thing("1"), child("2", "1"), child("3", "2")];
    let plan = filtered_plan(&now, &[], Filter::default().among(["a:1", "a:2"]));
    assert!(plan.steps.is_empty());
    assert_eq!(refusals(&plan), ["a:1: an object that stays hangs on it", "a:2: an object that stays hangs on it"]);
}

#[test]
fn an_update_that_would_close_a_cycle_is_refused() {
    let now = [thing("1"), child("2", "1")];
    let plan = filtered_plan(&now, &[child("1", "2"), thing("2")], Filter::default().among(["a:1"]));
    assert_eq!(refusals(&plan), ["a:1: it would become its own ancestor"]);
}

#[test]
fn a_plan_stays_fresh_when_other_objects_change() {
    let mut plan = plan(&[thing("1"), thing("2")], &[thing("2")]);
    plan.refresh(&world(&[thing("1"), thing("2").with("ammo", 5), thing("3")])).unwrap();
    assert_eq!(steps(&plan), ["remove a:1"]);
}

#[test]
fn a_refresh_takes_in_the_extra_that_an_object_has_now() {
    let mut plan = plan(&[thing("1")], &[]);
    let now = Record { extra: Some(Table::from_iter([("skin", 2)])), ..thing("1") };
    plan.refresh(&world(std::slice::from_ref(&now))).unwrap();
    assert_eq!(plan.steps[0].expected().unwrap().unpack(), now);
}

#[test]
fn a_plan_is_stale_when_its_object_changes_goes_or_appears() {
    let removal = plan(&[thing("1")], &[]);
    assert_eq!(why_stale(removal.clone(), &world(&[thing("1").with("ammo", 5)])), "a:1 has changed in properties.ammo");
    assert_eq!(why_stale(removal, &world(&[])), "a:1 is gone");
    assert_eq!(why_stale(plan(&[], &[thing("1")]), &world(&[thing("1")])), "a:1 has appeared");
}

#[test]
fn a_removal_is_stale_when_its_object_gains_a_child() {
    let now = world(&[thing("1"), child("2", "1")]);
    assert_eq!(why_stale(plan(&[thing("1")], &[]), &now), "a:1: an object that stays hangs on it");
}

#[test]
fn a_plan_is_stale_when_its_adapter_changes() {
    let mut now = world(&[thing("1")]);
    now.registry.get_mut("a").unwrap().fingerprint = "edited".into();
    assert_eq!(why_stale(plan(&[thing("1")], &[]), &now), "adapter a or its options have changed");
}
