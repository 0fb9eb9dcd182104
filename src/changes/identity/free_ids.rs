//! New ids for objects whose own id another object holds.

use foldhash::{HashMap, HashSet};

use crate::model::{Records, id};

/// Hands out ids that neither the snapshot nor the world has.
pub(crate) struct FreeIds<'a> {
    recorded: &'a Records,
    world: &'a Records,
    given: HashSet<String>,
    /// For each adapter, the highest number in use.
    highest: HashMap<String, u64>,
}

impl<'a> FreeIds<'a> {
    pub fn new(recorded: &'a Records, world: &'a Records) -> Self {
        Self { recorded, world, given: HashSet::default(), highest: HashMap::default() }
    }

    /// A free id in the style of `taken`: a number for a number, since an addon may accept nothing else.
    pub fn like(&mut self, taken: &str) -> String {
        let free =
            if local_number(taken).is_some() { self.next_number(id::adapter(taken)) } else { self.with_suffix(taken) };
        self.given.insert(free.clone());
        free
    }

    fn next_number(&mut self, adapter: &str) -> String {
        let highest = self.highest.entry(adapter.to_owned()).or_insert_with(|| {
            let in_use = self.recorded.of_adapter(adapter).chain(self.world.of_adapter(adapter));
            in_use.filter_map(|record| local_number(record.id)).max().unwrap_or(0)
        });
        *highest += 1;
        id::join(adapter, &highest.to_string())
    }

    fn with_suffix(&self, taken: &str) -> String {
        (2_u64..)
            .map(|copy| format!("{taken}_{copy}"))
            .find(|id| !self.given.contains(id) && !self.recorded.contains(id) && !self.world.contains(id))
            .expect("the numbers never run out")
    }
}

/// The local id as a number, if it is one that Lua can count on from without losing digits.
fn local_number(id: &str) -> Option<u64> {
    id::local(id).parse().ok().filter(|&number| number < 1 << 52)
}
