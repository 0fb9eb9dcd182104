//! Which member of a saved table has become which, when a write may have reordered, renumbered or renamed them.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};

use crate::model::tolerance::same_number;
use crate::model::{Key, Table, Value};

/// How many members that share a rare value with another are compared with it.
const MOST_CANDIDATES: usize = 32;

type Member<'a> = (&'a Key, &'a Value);

#[derive(Default)]
pub(super) struct Pairs<'a> {
    /// Under the key that it had before.
    pub both: Vec<(&'a Key, &'a Value, &'a Value)>,
    pub only_before: Vec<Member<'a>>,
    pub only_after: Vec<Member<'a>>,
}

pub(super) fn pair_members<'a>(before: &'a Table, after: &'a Table) -> Pairs<'a> {
    let is_tuple = before.len() == after.len() && is_of_numbers(before);
    let holds_its_place = |key: &Key| is_tuple || !is_position(key);
    let mut pairs = Pairs::default();
    for (key, value) in before.iter() {
        match after.get(key.clone()).filter(|_| holds_its_place(key)) {
            Some(now) => pairs.both.push((key, value, now)),
            None => pairs.only_before.push((key, value)),
        }
    }
    pairs
        .only_after
        .extend(after.iter().filter(|(key, _)| !holds_its_place(key) || before.get((*key).clone()).is_none()));
    pairs.pair_equal();
    pairs.pair_alike();
    pairs
}

/// Also the `"4"` of a list that was saved with a hole in it.
fn is_position(key: &Key) -> bool {
    key.as_str().is_none_or(|name| name.bytes().all(|byte| byte.is_ascii_digit()))
}

fn is_of_numbers(table: &Table) -> bool {
    table.is_list() && table.values().all(|value| value.as_number().is_some())
}

/// A plain value under a new name is another key, not the same one moved.
fn may_move((key, value): Member<'_>) -> bool {
    is_position(key) || value.as_table().is_some()
}

impl Pairs<'_> {
    fn pair_equal(&mut self) {
        let mut waiting: HashMap<u64, VecDeque<usize>> = HashMap::default();
        for (index, &member) in self.only_after.iter().enumerate().filter(|(_, member)| may_move(**member)) {
            waiting.entry(fingerprint(member.1)).or_default().push_back(index);
        }
        self.pair_by(|(_, value), _| waiting.get_mut(&fingerprint(value))?.pop_front());
    }

    /// Takes the member that shares the most values, if that is a third of them; or else the one in the same place.
    fn pair_alike(&mut self) {
        let leaves: Vec<HashSet<u64>> = self.only_after.iter().map(|(_, value)| leaves_of(value).collect()).collect();
        let mut holders: HashMap<u64, Vec<usize>> = HashMap::default();
        for (index, leaves) in leaves.iter().enumerate() {
            for &leaf in leaves {
                holders.entry(leaf).or_default().push(index);
            }
        }
        self.pair_by(|(_, value), taken| {
            let own: Vec<u64> = leaves_of(value).collect();
            let mut rarest_first: Vec<&Vec<usize>> = own.iter().filter_map(|leaf| holders.get(leaf)).collect();
            rarest_first.sort_by_key(|holders| holders.len());
            let candidates = rarest_first.into_iter().flatten().filter(|index| !taken.contains(*index));
            let shared = |index: usize| own.iter().filter(|leaf| leaves[index].contains(leaf)).count();
            let best =
                candidates.take(MOST_CANDIDATES).copied().min_by_key(|&index| std::cmp::Reverse(shared(index)))?;
            (value.as_table().is_some() && 3 * shared(best) >= own.len()).then_some(best)
        });

        let keys: Vec<&Key> = self.only_after.iter().map(|(key, _)| *key).collect();
        self.pair_by(|(key, value), _| keys.binary_search(&key).ok().filter(|_| value.as_table().is_none()));
    }

    /// `choose` gives a member's partner among `only_after`, and is told which of those are taken.
    fn pair_by(&mut self, mut choose: impl FnMut(Member<'_>, &HashSet<usize>) -> Option<usize>) {
        let mut taken = HashSet::default();
        for member in std::mem::take(&mut self.only_before) {
            match if may_move(member) { choose(member, &taken) } else { None } {
                Some(index) => {
                    taken.insert(index);
                    self.both.push((member.0, member.1, self.only_after[index].1));
                }
                None => self.only_before.push(member),
            }
        }
        let members = std::mem::take(&mut self.only_after).into_iter().enumerate();
        self.only_after = members.filter(|(index, _)| !taken.contains(index)).map(|(_, member)| member).collect();
    }
}

/// The same for two values that differ only in the order of their lists.
pub(super) fn fingerprint(value: &Value) -> u64 {
    let Value::Table(table) = value else { return leaf_hash(0, value) };
    let members = table.iter().map(|(key, member)| hash((step(table, key), fingerprint(member))));
    members.fold(0, u64::wrapping_add)
}

/// A hash of each plain value, with the names on the way to it.
fn leaves_of(value: &Value) -> impl Iterator<Item = u64> {
    let mut leaves = Vec::new();
    let mut pending = vec![(0, value)];
    while let Some((path, value)) = pending.pop() {
        match value {
            Value::Table(table) => {
                pending.extend(table.iter().map(|(key, member)| (hash((path, step(table, key))), member)))
            }
            leaf => leaves.push(leaf_hash(path, leaf)),
        }
    }
    leaves.into_iter()
}

/// What a key adds to a path: nothing, if it is only a position.
fn step(table: &Table, key: &Key) -> u64 {
    match key {
        Key::String(name) if !is_position(key) => hash(name),
        Key::Number(index) if table.len() <= 4 && is_of_numbers(table) => index.to_bits(),
        _ => 0,
    }
}

fn leaf_hash(path: u64, leaf: &Value) -> u64 {
    let hundredths = |number: f64| ((number * 100.0).round() + 0.0).to_bits();
    match (leaf, numbers_in(leaf)) {
        (Value::Number(number), _) => hash((path, hundredths(*number))),
        (_, Some(numbers)) => hash((path, numbers.into_iter().map(hundredths).collect::<Vec<_>>())),
        (Value::String(text), _) => hash((path, text)),
        _ => hash((path, leaf.to_string(), ())),
    }
}

fn hash(value: impl std::hash::Hash) -> u64 {
    FixedState::default().hash_one(value)
}

pub(super) fn same_leaf(before: &Value, after: &Value) -> bool {
    let punctuation = |text: &Value| text.as_str().map(|text| text.replace(|mark| !"[]{}()".contains(mark), ""));
    match (before, after, numbers_in(before).zip(numbers_in(after))) {
        (Value::Number(before), Value::Number(after), _) => same_number(*before, *after),
        (_, _, Some((old, new))) => {
            old.len() == new.len()
                && old.into_iter().zip(new).all(|(old, new)| same_number(old, new))
                && punctuation(before) == punctuation(after)
        }
        _ => before == after,
    }
}

/// The numbers in a text that is nothing else, such as `[1 2.5 3]`. Bare digits may be an id, and so are only text.
pub(crate) fn numbers_in(value: &Value) -> Option<Vec<f64>> {
    let text = value.as_str().filter(|text| text.contains(['.', ' ', ';', ',']))?;
    let parts = text.split(|mark| " ;,[]{}()".contains(mark)).filter(|part| !part.is_empty());
    let number = |part: &str| part.parse::<f64>().ok().filter(|number| number.abs() < 1e12);
    parts.map(number).collect::<Option<Vec<f64>>>().filter(|numbers| !numbers.is_empty())
}
