//! A list of numbers that are mostly consecutive.

use serde::{Deserialize, Serialize};

/// Each run's first and last number: `[[1, 1], [3, 7]]` is 1, 3, 4, 5, 6, 7. The runs need not ascend.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Runs(Vec<[u64; 2]>);

impl Runs {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = u64> {
        self.0.iter().flat_map(|&[first, last]| first..=last)
    }

    pub fn contains(&self, number: u64) -> bool {
        self.0.iter().any(|&[first, last]| (first..=last).contains(&number))
    }

    pub fn push(&mut self, number: u64) {
        match self.0.last_mut() {
            Some([_, last]) if *last + 1 == number => *last = number,
            _ => self.0.push([number; 2]),
        }
    }

    /// Puts `number` just before `next`, which must be in the list.
    pub fn insert_before(&mut self, next: u64, number: u64) {
        let before = self.iter().take_while(|&found| found != next);
        let rest = self.iter().skip_while(|&found| found != next);
        *self = before.chain([number]).chain(rest).collect();
    }
}

impl FromIterator<u64> for Runs {
    fn from_iter<I: IntoIterator<Item = u64>>(numbers: I) -> Self {
        let mut runs = Self::default();
        for number in numbers {
            runs.push(number);
        }
        runs
    }
}
