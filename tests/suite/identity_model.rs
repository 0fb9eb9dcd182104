//! Seeded sequences of edits and operations, against a model that knows which prop is which.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::json;

use crate::common::*;
use crate::support::props::*;
use crate::support::*;

/// Each prop's skin, by its name.
type Skins = BTreeMap<String, i64>;

#[derive(Debug, Clone)]
enum Action {
    Add,
    Paint(Index),
    Delete(Index),
    DeleteNewest,
    /// The prop is captured, deleted, seen to be gone, and put back by hand.
    PutBack(Index),
    Capture,
    Restore {
        version: Index,
        only: Option<Index>,
        keep_added: bool,
    },
    Rebuild(Index),
    TakeBack([Index; 2]),
    Deploy(Index),
    Merge {
        version: Index,
        version_wins: bool,
    },
    Undo,
    Prune,
}

fn action() -> impl Strategy<Value = Action> {
    let index = any::<Index>;
    prop_oneof![
        6 => Just(Action::Add),
        2 => index().prop_map(Action::Paint),
        2 => index().prop_map(Action::Delete),
        5 => Just(Action::DeleteNewest),
        1 => index().prop_map(Action::PutBack),
        3 => Just(Action::Capture),
        6 => any::<(Index, Option<Index>, bool)>()
            .prop_map(|(version, only, keep_added)| Action::Restore { version, only, keep_added }),
        1 => index().prop_map(Action::Rebuild),
        2 => any::<[Index; 2]>().prop_map(Action::TakeBack),
        2 => index().prop_map(Action::Deploy),
        3 => any::<(Index, bool)>().prop_map(|(version, version_wins)| Action::Merge { version, version_wins }),
        3 => Just(Action::Undo),
        1 => Just(Action::Prune),
    ]
}

/// What the model knows of one map of one world.
#[derive(Default)]
struct Place {
    versions: Vec<(u64, BTreeMap<String, Prop>)>,
    /// What the last deploy brought.
    base: Skins,
    last_operation: Option<Operation>,
    /// Whether a prop was deleted, and no capture has seen that. Its id must not go to a new one before one has.
    has_unseen_gap: bool,
}

struct Operation {
    before: Skins,
    base_before: Skins,
    touched: BTreeSet<String>,
}

struct Model<'a> {
    project: &'a Project,
    places: [[Place; 2]; 2],
    /// Makes names and skins unique.
    counter: i64,
}

/// The indexes of a world and a map.
type At = (usize, usize);

fn skins(props: &BTreeMap<String, Prop>) -> Skins {
    props.iter().map(|(name, prop)| (name.clone(), prop.skin)).collect()
}

/// Each prop of the `sides`, as `choose` has it.
fn combined(sides: &[&Skins], choose: impl Fn(&String) -> Option<i64>) -> Skins {
    sides.iter().flat_map(|side| side.keys()).filter_map(|name| Some((name.clone(), choose(name)?))).collect()
}

fn merged(base: &Skins, version: &Skins, world: &Skins, version_wins: bool) -> Skins {
    combined(&[version, world], |name| {
        let [base, version, world] = [base, version, world].map(|side| side.get(name).copied());
        if version != base && (world == base || version_wins) { version } else { world }
    })
}

impl<'a> Model<'a> {
    /// Production begins as a deploy of staging.
    fn new(project: &'a Project) -> Self {
        let mut model = Self { project, places: Default::default(), counter: 0 };
        for map in [0, 1, 0, 0] {
            model.add((0, map));
        }
        for map in [0, 1] {
            let first = model.capture((0, map));
            model.deploy((1, map), first, "", |version, _, _| version.clone());
            model.capture((1, map));
        }
        model
    }

    fn site(&self, (world, map): At) -> Site<'a> {
        self.project.site(WORLDS[world], MAPS[map])
    }

    fn place(&mut self, (world, map): At) -> &mut Place {
        &mut self.places[world][map]
    }

    fn version(&mut self, at: At, index: Index) -> (u64, BTreeMap<String, Prop>) {
        index.get(&self.place(at).versions).clone()
    }

    fn play(&mut self, at @ (world, map): At, action: &Action) {
        let site = self.site(at);
        let props = site.props();
        let now = skins(&props);
        let names: Vec<&String> = props.keys().collect();
        self.counter += 1;
        match *action {
            Action::Paint(_) | Action::Delete(_) | Action::DeleteNewest | Action::PutBack(_) if props.is_empty() => {}
            Action::Add => self.add(at),
            Action::Paint(prop) => site.paint(names[prop.index(names.len())], self.counter),
            Action::Delete(prop) => self.delete(at, names[prop.index(names.len())]),
            Action::DeleteNewest => self.delete(at, names.iter().max_by_key(|name| props[**name].id).unwrap()),
            Action::PutBack(prop) => {
                let name = names[prop.index(names.len())];
                self.capture(at);
                self.delete(at, name);
                self.capture(at);
                site.insert(Some(props[name].id), name, props[name].skin);
            }
            Action::Capture => drop(self.capture(at)),
            Action::Restore { version, only, keep_added } => {
                let (number, recorded) = self.version(at, version);
                let ids: Vec<i64> = recorded.values().map(|prop| prop.id).collect();
                let only = only.filter(|_| !ids.is_empty()).map(|only| *only.get(&ids));
                let expected = combined(&[&skins(&recorded), &now], |name| {
                    let sides @ [record, prop] = [recorded.get(name), props.get(name)];
                    let is_selected = only.is_none_or(|id| sides.iter().flatten().any(|side| side.id == id));
                    let is_restored = is_selected && (record.is_some() || !keep_added);
                    if is_restored { record } else { prop }.map(|prop| prop.skin)
                });
                let filter = only.map_or(String::new(), |id| format!(" --id permaprops:{id}"));
                let flag = if keep_added { " --keep-added" } else { "" };
                self.operate_twice(at, &format!("restore {number}{filter}{flag}"), &expected);
            }
            Action::Rebuild(version) => {
                let (number, recorded) = self.version(at, version);
                if self.operate(at, &format!("restore {number} --rebuild"), &skins(&recorded)) {
                    self.place(at).last_operation.as_mut().unwrap().touched.extend(recorded.into_keys());
                }
            }
            Action::TakeBack(ends) => {
                let [(a, earlier), (b, later)] = ends.map(|end| self.version(at, end));
                let expected = merged(&skins(&later), &skins(&earlier), &now, false);
                self.operate_twice(at, &format!("restore {a} --changed-in {a}..{b} --skip-refused"), &expected);
            }
            Action::Deploy(version) => {
                let version = self.version((1 - world, map), version);
                let token = site.json(&format!("deploy {} --to {} --dry-run", version.0, site.world))["token"].take();
                let flags = token.as_str().map_or(String::new(), |token| format!(" --ack-drift {token}"));
                self.deploy(at, version, &flags, |version, _, _| version.clone());
            }
            Action::Merge { version, version_wins } => {
                let version = self.version((1 - world, map), version);
                let flags = format!(" --merge --prefer {}", if version_wins { "version" } else { "world" });
                self.deploy(at, version, &flags, |version, base, world| merged(base, version, world, version_wins));
            }
            Action::Undo => self.undo(at, &now),
            Action::Prune => self.prune(),
        }
    }

    fn add(&mut self, at: At) {
        if self.place(at).has_unseen_gap {
            self.capture(at);
        }
        self.counter += 1;
        self.site(at).add(&format!("p{}", self.counter));
    }

    fn delete(&mut self, at: At, name: &str) {
        self.site(at).delete(name);
        self.place(at).has_unseen_gap = true;
    }

    fn capture(&mut self, at: At) -> (u64, BTreeMap<String, Prop>) {
        let version = (self.site(at).capture(), self.site(at).props());
        self.place(at).versions.push(version.clone());
        self.place(at).has_unseen_gap = false;
        version
    }

    /// `expected` is given the Version, the base and the world.
    fn deploy(
        &mut self,
        at: At,
        (number, recorded): (u64, BTreeMap<String, Prop>),
        flags: &str,
        expected: impl Fn(&Skins, &Skins, &Skins) -> Skins,
    ) {
        let site = self.site(at);
        let expected = expected(&skins(&recorded), &self.place(at).base, &skins(&site.props()));
        self.operate_twice(at, &format!("deploy {number} --to {}{flags}", site.world), &expected);
        self.place(at).base = skins(&recorded);
    }

    fn undo(&mut self, at: At, now: &Skins) {
        let Some(Operation { before, base_before, touched }) = &self.place(at).last_operation else { return };
        let expected =
            combined(&[before, now], |name| if touched.contains(name) { before } else { now }.get(name).copied());
        let base = base_before.clone();
        self.operate(at, "undo", &expected);
        self.place(at).base = base;
    }

    fn prune(&mut self) {
        let dropped = self.project.json("prune --keep-last 3 --yes")["dropped"].take();
        for place in self.places.iter_mut().flatten() {
            place.versions.retain(|(number, _)| !dropped.as_array().unwrap().contains(&json!(number)));
        }
    }

    fn operate_twice(&mut self, at: At, command: &str, expected: &Skins) {
        self.operate(at, command, expected);
        assert!(!self.operate(at, command, expected), "a second `{command}` is not empty");
    }

    /// Gives whether it had any step.
    fn operate(&mut self, at @ (world, map): At, command: &str, expected: &Skins) -> bool {
        let [site, neighbour] = [map, 1 - map].map(|map| self.site((world, map)));
        let [before, beside] = [site, neighbour].map(|site| site.props());
        let report = site.json(&format!("{command} --yes"));
        assert_eq!(skins(&site.props()), *expected, "after `{command}` on {before:?}: {report}");
        assert_eq!(neighbour.props(), beside, "`{command}` touched another map");
        if steps(&report).is_empty() {
            return false;
        }
        let before = skins(&before);
        let names = before.keys().chain(expected.keys());
        let touched = names.filter(|name| before.get(*name) != expected.get(*name)).cloned().collect();
        let place = self.place(at);
        place.last_operation = Some(Operation { before, base_before: place.base.clone(), touched });
        true
    }
}

fn place() -> impl Strategy<Value = At> {
    (0..2_usize, prop_oneof![2 => Just(0), 1 => Just(1)])
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 150, ..seeded(10) })]

    #[test]
    fn nothing_is_doubled_or_lost(actions in prop::collection::vec((place(), action()), 0..90)) {
        let project = prop_servers();
        let mut model = Model::new(&project);
        for (at, action) in &actions {
            model.play(*at, action);
        }
        project.json("verify");
    }
}

#[test]
fn what_is_kept_about_identity_does_not_grow_with_repetition() {
    let project = prop_servers();
    let [town, forest] = MAPS.map(|map| project.site("main", map));
    let names: Vec<String> = (0..20).map(|number| format!("p{number}")).collect();
    names.iter().for_each(|name| town.add(name));
    town.json("capture --tag first");

    // Each round loses every prop, and gives their ids to another map.
    let kept_after = |rounds: usize| -> i64 {
        for _ in 0..rounds {
            for (name, prop) in town.props() {
                town.delete(&name);
                forest.insert(Some(prop.id), "stranger", 0);
            }
            town.capture();
            town.json("restore first --yes");
            town.json("restore first --yes --rebuild");
        }
        assert_eq!(town.props().len(), names.len());
        project.json("prune --keep-last 1 --yes");
        let store = project.database(".mapledger/store.db");
        store.query_row("SELECT sum(length(sealed)) FROM attachments", [], |row| row.get(0)).unwrap()
    };
    let (early, late) = (kept_after(3), kept_after(12));
    assert!(late < early * 11 / 10, "{early} bytes became {late}");
}
