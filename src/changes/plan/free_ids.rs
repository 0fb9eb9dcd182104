use foldhash::{HashMap, HashSet};

use crate::model::{Records, id};

/// Hands out ids that neither side has.
pub(super) struct FreeIds<'a> {
    taken: [&'a Records; 2],
    given: HashSet<String>,
    /// For each adapter, the highest number in use.
    highest: HashMap<String, u64>,
}

impl<'a> FreeIds<'a> {
    pub fn new(taken: [&'a Records; 2]) -> Self {
        Self { taken, given: HashSet::default(), highest: HashMap::default() }
    }

    /// A free id in the style of `recorded`: a number for a number, since an addon may accept nothing else.
    pub fn like(&mut self, recorded: &str) -> String {
        let (adapter, taken) = (id::adapter(recorded), self.taken);
        let number = |id: &str| id::local(id).parse::<u64>().ok().filter(|&number| number < 1 << 52);
        let free = if number(recorded).is_some() {
            let in_use = || {
                taken
                    .iter()
                    .flat_map(|records| records.of_adapter(adapter))
                    .filter_map(|record| number(record.id))
                    .max()
            };
            let highest = self.highest.entry(adapter.to_owned()).or_insert_with(|| in_use().unwrap_or(0));
            *highest += 1;
            id::join(adapter, &highest.to_string())
        } else {
            let is_free = |id: &String| !self.given.contains(id) && !taken.iter().any(|records| records.contains(id));
            (2_u64..).map(|copy| format!("{recorded}_{copy}")).find(is_free).expect("the numbers never run out")
        };
        self.given.insert(free.clone());
        free
    }
}
