use mapledger::{Bounds, Header, Record, Refused, Scope, Snapshot, Table, UnmatchedReason, Value, diff};

use crate::support::{header, snapshot};

fn thing() -> Record {
    Record::new("a:1", "thing")
}

fn edited(edit: impl FnOnce(&mut Record)) -> Record {
    let mut record = thing();
    edit(&mut record);
    record
}

fn paths(before: Record, after: Record) -> Vec<String> {
    let changed = diff(&snapshot([before]), &snapshot([after])).unwrap().changed;
    changed.into_iter().flat_map(|change| change.fields).map(|field| field.path).collect()
}

fn same(before: impl Into<Value>, after: impl Into<Value>) -> bool {
    paths(thing().with("p", before), thing().with("p", after)).is_empty()
}

fn unmatched(before: (Header, Vec<Record>), after: (Header, Vec<Record>)) -> Vec<(String, UnmatchedReason)> {
    let diff = diff(&Snapshot::new(before.0, before.1).unwrap(), &Snapshot::new(after.0, after.1).unwrap()).unwrap();
    assert!(diff.is_empty() || diff.unmatched.is_empty(), "{diff:?}");
    diff.unmatched.into_iter().map(|unmatched| (unmatched.id, unmatched.reason)).collect()
}

#[test]
fn an_unstable_id_is_a_removal_and_an_addition() {
    let diff = diff(&snapshot([thing().at([1.0; 3])]), &snapshot([Record::new("a:2", "thing").at([1.0; 3])])).unwrap();
    assert_eq!((Vec::from_iter(diff.removed.ids()), Vec::from_iter(diff.added.ids())), (vec!["a:1"], vec!["a:2"]));
}

#[test]
fn a_position_is_equal_within_a_hundredth_on_each_axis() {
    assert!(paths(thing().at([100.0, 0.1, -5.0]), thing().at([100.01, 0.11, -5.01])).is_empty());
    assert_eq!(paths(thing().at([100.0, 0.0, 0.0]), thing().at([100.0, 0.0, 0.011])), ["transform.pos"]);
    assert_eq!(paths(thing().at([0.0; 3]), thing().at([360.0, 0.0, 0.0])), ["transform.pos"]);
}

#[test]
fn an_angle_wraps() {
    let turned = |yaw| edited(|record| record.ang = Some([0.0, yaw, 0.0]));
    for (a, b, is_same) in [(359.999, 0.001, true), (-180.0, 180.0, true), (720.0, -0.01, true), (0.0, 359.989, false)]
    {
        assert_eq!(paths(turned(a), turned(b)).is_empty(), is_same, "{a} {b}");
        assert_eq!(same(Value::Angle([a, 0.0, 0.0]), Value::Angle([b, 0.0, 0.0])), is_same, "{a} {b}");
    }
}

#[test]
fn one_orientation_is_equal_only_for_an_adapter_that_opts_in() {
    let [a, b, c] =
        [[90.0, -90.0, 180.0], [90.0, 90.0, 0.0], [90.0, 91.0, 0.0]].map(|ang| edited(|record| record.ang = Some(ang)));
    assert_eq!(paths(a.clone(), b.clone()), ["transform.ang"]);
    let mut opted_in = header();
    opted_in.adapters.get_mut("a").unwrap().orientation = true;
    let [a, b, c] = [a, b, c].map(|record| Snapshot::new(opted_in.clone(), [record]).unwrap());
    assert_eq!([diff(&a, &b).unwrap().len(), diff(&a, &c).unwrap().len()], [0, 1]);
}

#[test]
fn half_a_transform_that_appears_is_a_change() {
    assert_eq!(paths(thing(), thing().at([0.0; 3])), ["transform.pos"]);
    assert_eq!(paths(edited(|record| record.ang = Some([0.0; 3])), thing()), ["transform.ang"]);
}

#[test]
fn numbers_have_tolerance_but_never_wrap() {
    assert!(
        same(1, 1.0)
            && same(0.3, 0.31)
            && same(0.0, -0.0)
            && same(f64::NAN, f64::NAN)
            && same(f64::INFINITY, f64::INFINITY)
    );
    assert!(!same(0.3, 0.311) && !same(0, 360) && !same(f64::NAN, 0) && !same(f64::INFINITY, f64::NEG_INFINITY));
    assert!(
        same(Value::Vector([0.0; 3]), Value::Vector([0.01; 3]))
            && !same(Value::Vector([0.0; 3]), Value::Vector([360.0; 3]))
    );
}

#[test]
fn a_change_of_lua_type_is_a_change() {
    let xyz: Table = [("x", 0), ("y", 0), ("z", 0)].into_iter().collect();
    assert!(!same(1, "1") && !same("a", "A") && !same(Value::Vector([0.0; 3]), xyz));
    assert!(!same(Value::Vector([0.0; 3]), Value::Angle([0.0; 3])));
    assert_eq!(paths(thing().with("p", false), thing()), ["properties.p"]);
    assert_eq!(paths(thing(), thing().with("p", Table::new())), ["properties.p"]);
}

#[test]
fn tables_are_compared_key_by_key_and_a_number_is_not_its_text() {
    let slots = |name| thing().with("slots", Table::list([Table::from_iter([("name", name)]).into()]));
    assert_eq!(paths(slots("dirt"), slots("gold")), ["properties.slots[1].name"]);
    let by_number = thing().with("p", Table::from_iter([(1, true)]));
    assert_eq!(
        paths(by_number, thing().with("p", Table::from_iter([("1", true)]))),
        ["properties.p[1]", "properties.p.1"]
    );
}

#[test]
fn label_bounds_and_extra_are_no_change_but_a_parent_is() {
    let decorated = edited(|record| {
        (record.label, record.extra) = (Some("North".into()), Some(Table::from_iter([("timer", 3)])));
        record.bounds = Some(Bounds { min: [0.0; 3], max: [1.0; 3] });
    });
    assert!(paths(thing(), decorated).is_empty());
    assert_eq!(paths(thing(), edited(|record| record.parent = Some("a:2".into()))), ["parent"]);
}

#[test]
fn another_type_is_a_replacement_unless_one_is_unreadable() {
    let is_replacement = |a, b| {
        diff(&snapshot([Record::new("a:1", a)]), &snapshot([Record::new("a:1", b)])).unwrap().changed[0].replacement
    };
    assert!(
        is_replacement("door", "lamp")
            && !is_replacement("door", "unreadable")
            && !is_replacement("unreadable", "door")
    );
}

#[test]
fn session_scope_on_either_side_is_unmatched_across_sessions_and_worlds() {
    let side = |scope, world: &str, session: &str| {
        let mut header = header();
        (header.adapters.get_mut("a").unwrap().scope, header.world, header.session) =
            (scope, Some(world.into()), Some(session.into()));
        (header, vec![thing()])
    };
    let cross = [("a:1".to_owned(), UnmatchedReason::CrossSession)];
    assert_eq!(unmatched(side(Scope::Session, "w", "1"), side(Scope::Persistent, "w", "2")), cross);
    assert_eq!(unmatched(side(Scope::Session, "w", "1"), side(Scope::Session, "v", "1")), cross);
    assert_eq!(unmatched(side(Scope::Session, "w", "1"), side(Scope::Session, "w", "1")), []);
    assert_eq!(unmatched(side(Scope::Persistent, "w", "1"), side(Scope::Persistent, "w", "2")), []);
}

#[test]
fn what_the_other_side_did_not_look_at_is_unmatched() {
    let missing = [("a:1".to_owned(), UnmatchedReason::AdapterMissing)];
    assert_eq!(unmatched((header(), vec![thing()]), (Header::new("arena"), vec![])), missing);
    let mut covering = header();
    covering.adapters.get_mut("a").unwrap().cover = Some(vec![Bounds { min: [0.0; 3], max: [9.0; 3] }]);
    assert_eq!(unmatched((covering.clone(), vec![]), (header(), vec![thing().at([10.0; 3])])), missing);
    assert_eq!(unmatched((covering, vec![]), (header(), vec![thing().at([9.0; 3])])), []);
}

#[test]
fn maps_must_match_whatever_their_case() {
    let of = |map| Snapshot::new(Header::new(map), []).unwrap();
    assert!(diff(&of("RP_Town"), &of("rp_town")).is_ok());
    assert!(matches!(diff(&of("rp_town"), &of("rp_city")), Err(Refused::CrossMap(..))));
}

#[test]
fn resources_are_diffed_and_kernel_state_is_not() {
    let with = |number: i32| {
        let mut header = header();
        header.resources.insert("a:score".into(), number.into());
        header.kernel.insert("a:tick".into(), number.into());
        Snapshot::new(header, []).unwrap()
    };
    let resources = diff(&with(1), &with(2)).unwrap().resources;
    assert_eq!(Vec::from_iter(resources.iter().map(|change| change.id.as_str())), ["a:score"]);
}
