//! Looks for links that stay on an id which their target no longer has.

use std::collections::BTreeMap;

use super::RoundTrip;
use super::rotation::is_link;
use crate::changes::identity::FreeIds;
use crate::changes::plan::StepData;
use crate::changes::stored::for_each_leaf;
use crate::error::Result;
use crate::model::{Record, Value, id};
use crate::ops::check::kinds::FindingKind;

/// Small numbers are ids by chance as often as not. Such a key is taken for a link if its name has one of these.
const LINK_WORDS: [&str; 16] = [
    "id",
    "to",
    "from",
    "link",
    "links",
    "linked",
    "target",
    "targets",
    "next",
    "parent",
    "dest",
    "destination",
    "pair",
    "partner",
    "exit",
    "ref",
];

impl RoundTrip<'_> {
    /// Creates all objects under other ids, as when strangers have taken theirs.
    pub(super) fn try_new_ids(&mut self) -> Result<()> {
        let stamp = &self.adapter.stamp;
        if !(self.adapter.can_remove && self.adapter.can_create) || !stamp.reuses_ids && stamp.links.is_empty() {
            return Ok(());
        }
        let original = self.original.clone();
        self.restart()?;
        if self.go_to(&self.state_of(&[]))?.is_err() {
            return Ok(());
        }
        let mut plan = self.plan(&original, Default::default())?;
        let mut free_ids = FreeIds::new(&original.records, &original.records);
        for step in &mut plan.steps {
            if let StepData::Create { target, .. } = &mut step.data {
                target.id = free_ids.like(&step.id);
                plan.aliases.bind(&step.id, &target.id);
            }
        }
        // An id may mean something to the addon, so only the links are judged.
        let Ok(moved) = self.carry_out(&plan)? else {
            self.remark("links were not tried on new ids, since `create` does not take any");
            return Ok(());
        };
        for issue in &moved.mismatches {
            if issue.path == "parent" || is_link(&self.adapter, &issue.path) {
                let message = format!("once its target has a new id, it {}", issue.message);
                let hint = "Write the link in `create` and in `update`, as ctx.resolve gives it.".to_owned();
                self.note(FindingKind::StaleLink, Some(&issue.id), Some(&issue.path), message, hint);
            }
        }
        self.judge_links();
        Ok(())
    }

    /// Notes the keys that held other objects' ids, and hold them still although those have new ones.
    pub(super) fn judge_links(&mut self) -> bool {
        if self.aliases.iter().all(|(recorded, present)| recorded == present) {
            return true;
        }
        let mut stale = Vec::new();
        for (path, holders) in self.undeclared_links() {
            for (holder, target) in holders {
                let object = self.aliases.present(&holder).and_then(|id| self.now.snapshot.records.get(id));
                let is_left = |object: Record| leaves(&object).contains(&(path.clone(), target.clone()));
                if let Some(present) = self.aliases.bound(&target).filter(|present| *present != target)
                    && object.is_some_and(is_left)
                {
                    stale.push((holder, path.clone(), format!("it still names {target}, which is now {present}")));
                }
            }
        }
        for (holder, path, message) in &stale {
            let key = path.split_once('.').map_or("", |(_, key)| key);
            let hint =
                format!("Keep it in `properties`, declare links = {{ {key:?} }}, and write it through ctx.resolve.");
            self.note(FindingKind::StaleLink, Some(holder), Some(path), message.clone(), hint);
        }
        stale.is_empty()
    }

    /// By path, each holder and its target, where every value is the id of another object.
    fn undeclared_links(&self) -> BTreeMap<String, Vec<(String, String)>> {
        let mut by_path: BTreeMap<String, Vec<(String, String)>> = BTreeMap::new();
        for record in self.original.records.iter() {
            for (path, target) in leaves(&record) {
                by_path.entry(path).or_default().push((record.id.clone(), target));
            }
        }
        by_path.retain(|path, holders| {
            holders.retain(|(_, target)| !["", "0", "-1"].contains(&id::local(target)));
            let is_distinctive =
                |(_, target): &(String, String)| id::local(target).parse::<u32>().map_or(true, |id| id > 20);
            holders.iter().all(|(holder, target)| holder != target && self.original.records.contains(target))
                && (holders.iter().any(is_distinctive) || is_named_as_link(path))
                && !is_link(&self.adapter, path)
        });
        by_path
    }
}

fn is_named_as_link(path: &str) -> bool {
    let mut words = path.split(|letter: char| !letter.is_alphabetic()).skip(1);
    words.any(|word| LINK_WORDS.contains(&word.to_lowercase().as_str()) || word.ends_with("Id") || word.ends_with("ID"))
}

/// Each text and number of a record as a full id, under its last name.
fn leaves(record: &Record) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for (root, table) in [("properties", Some(&record.properties)), ("extra", record.extra.as_ref())] {
        for (key, value) in table.into_iter().flat_map(|table| table.iter()) {
            let outer = key.as_str().unwrap_or_default();
            for_each_leaf(value, outer, &mut |name, leaf| {
                let local = match leaf {
                    Value::Number(number) => number.to_string(),
                    Value::String(text) => text.to_string(),
                    _ => return,
                };
                let path = if name == outer { format!("{root}.{outer}") } else { format!("{root}.{outer}.{name}") };
                found.push((path, id::join(id::adapter(&record.id), &local)));
            });
        }
    }
    found
}
