//! Comparisons as text: each map that has something to show, and then the verdict on them all.

use super::Text;
use super::objects::{changes, counts, title, total_counts, verdict};
use super::styles::BOLD;
use crate::changes::diff::Diff;
use crate::model::spelling::{count, some_of};
use crate::workspace::{Comparison, Comparisons};

pub(crate) fn comparisons(text: &mut Text, comparisons: &Comparisons) {
    if let [only] = comparisons.maps.as_slice() {
        listing(text, only);
    } else {
        for comparison in comparisons.maps.iter().filter(|comparison| has_lines(&comparison.diff)) {
            listing(text, comparison);
            text.line(counts(&comparison.diff)).end();
        }
    }
    text.line(conclusion(comparisons));
}

fn has_lines(diff: &Diff) -> bool {
    !diff.is_empty() || !diff.unmatched.is_empty()
}

fn listing(text: &mut Text, comparison: &Comparison) {
    text.secrets = comparison.secrets.clone();
    text.add(BOLD, title(comparison)).end();
    changes(text, &comparison.diff);
}

fn conclusion(Comparisons { maps, left_out, .. }: &Comparisons) -> String {
    let diffs: Vec<&Diff> = maps.iter().map(|comparison| &comparison.diff).collect();
    let is_all_alike = diffs.iter().all(|diff| !has_lines(diff) && diff.not_compared.is_empty());
    let looked_at = match maps.as_slice() {
        [only] => only.after.header.map.clone(),
        _ => count(maps.len(), "map"),
    };
    let differing = diffs.iter().filter(|diff| !diff.is_empty()).count();
    let found = if maps[0].selects_nothing {
        verdict(&maps[0])
    } else if is_all_alike && !left_out.is_empty() {
        format!("Nothing differs on {looked_at}.")
    } else if maps.len() == 1 {
        counts(diffs[0])
    } else if is_all_alike {
        format!("No differences on {looked_at}.")
    } else {
        format!("On {differing} of {looked_at}: {}", total_counts(&diffs))
    };
    found + &not_looked_at(left_out)
}

/// A further sentence, if maps were left out. It is on standard output, where the verdict is.
pub(super) fn not_looked_at(left_out: &[String]) -> String {
    if left_out.is_empty() { String::new() } else { format!(" Not looked at: {}.", some_of(left_out)) }
}
