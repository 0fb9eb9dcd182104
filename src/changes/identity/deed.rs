//! What an operation does to lives.

use std::collections::{BTreeMap, BTreeSet};

use super::lives::{ALWAYS, Tenure};
use super::sighting::session_of;
use super::{Identities, Life, Lives, Source, State, derived_life};
use crate::model::links::Keys;
use crate::model::{Snapshot, VersionId, id};

/// An operation, as far as identity goes.
#[derive(Debug, Clone)]
pub(crate) struct Deed {
    pub source: Source,
    pub before: Snapshot,
    /// The world afterwards, if it is known.
    pub after: Option<Snapshot>,
    /// The ids that it freed.
    pub freed: BTreeSet<String>,
    /// The ids whose objects it changed.
    pub updated: Vec<String>,
    pub births: Vec<Birth>,
    /// By adapter, the keys that turned out to be links.
    pub links: BTreeMap<String, Keys>,
    /// For a deploy.
    pub sharing: Option<Sharing>,
    /// For an undo: what was known before the operation that it undoes.
    pub undoes_to: Option<Identities>,
}

/// An object that an operation put under an id.
#[derive(Debug, Clone)]
pub(crate) struct Birth {
    pub id: String,
    pub life: Life,
    pub state: State,
    /// False if the reply was lost. The object is then known by its state, should it turn up under this id.
    pub is_confirmed: bool,
}

/// What a deploy learns of how two places' objects belong together.
#[derive(Debug, Clone, Default)]
pub(crate) struct Sharing {
    /// The deployed adapters that reuse ids.
    pub adapters: BTreeSet<String>,
    /// The ids that this place has had and the source never has. What the source adds under one is another object.
    pub own_ids: BTreeSet<String>,
    /// The source's lives that were found here under another name, with that name.
    pub adopted: BTreeMap<Life, Life>,
}

impl Identities {
    /// Takes in an operation. `at` is the lowest rank that a Version of the world after it can have.
    pub fn record(&mut self, deed: &Deed, at: VersionId) {
        if let Some(earlier) = &deed.undoes_to {
            self.translations.take_choices_of(&earlier.translations);
        }
        if let Some(sharing) = &deed.sharing {
            let translated = self.translations.names();
            let own_ids = sharing.own_ids.iter().map(String::as_str).filter(|id| !translated.contains(id)).collect();
            self.lives.share(&sharing.adapters, &own_ids, &deed.before);
            self.translations.adopt(&deed.source.place, &sharing.adopted);
        }
        let born: BTreeSet<&Life> = deed.births.iter().map(|birth| &birth.life).collect();
        let mut set_apart = deed.source.set_apart.clone();
        set_apart.retain(|_, apart| born.contains(&apart.life));
        self.translations.choose(&deed.source, &deed.before.header.place(), set_apart);
        for (adapter, keys) in &deed.links {
            self.links.entry(adapter.clone()).or_default().extend(keys.iter().cloned());
        }
        self.lives.record(deed, at);
    }
}

impl Lives {
    /// The ids of an adapter that this place has had, of which `now` is a reading.
    pub fn ids_ever<'a>(&'a self, adapter: &'a str, now: &'a Snapshot) -> impl Iterator<Item = &'a str> {
        let listed = self.tenures.keys().map(String::as_str).filter(move |id| id::adapter(id) == adapter);
        listed.chain(now.records.of_adapter(adapter).map(|object| object.id))
    }

    pub fn is_shared(&self, adapter: &str) -> bool {
        self.shared.contains(adapter)
    }

    fn share(&mut self, adapters: &BTreeSet<String>, own_ids: &BTreeSet<&str>, world: &Snapshot) {
        for adapter in adapters {
            if self.shared.insert(adapter.clone()) {
                for object in world.records.of_adapter(adapter) {
                    self.list(object);
                }
            }
        }
        let place = world.header.place().to_string().to_lowercase();
        for tenure in self.tenures.values_mut().flatten().filter(|tenure| own_ids.contains(tenure.life.as_str())) {
            tenure.life = derived_life(&[&place, &tenure.life]);
        }
    }

    fn record(&mut self, deed: &Deed, at: VersionId) {
        let before = &deed.before;
        let is_reused = |id: &str| before.header.adapters.get(id::adapter(id)).is_some_and(|stamp| stamp.reuses_ids);
        // No Version shows these as the operation left them, so the log has to.
        for id in deed.freed.iter().chain(&deed.updated).filter(|id| is_reused(id)) {
            self.list_if_in(before, id);
        }
        for id in &deed.freed {
            self.close(id, at);
        }
        for birth in &deed.births {
            if birth.life != birth.id || is_reused(&birth.id) || self.lists(&birth.id) {
                self.record_birth(birth, deed, at);
            }
        }
        if let Some(after) = &deed.after {
            self.observe(Some(&before.records), after, at);
        }
    }

    fn list_if_in(&mut self, snapshot: &Snapshot, id: &str) {
        if let Some(object) = snapshot.records.find(id) {
            self.list(object);
        }
    }

    fn record_birth(&mut self, birth: &Birth, deed: &Deed, at: VersionId) {
        let Birth { id, life, state, .. } = birth;
        let session = session_of(&deed.before.header, id);
        let tenure = Tenure { is_placed: true, session, ..Tenure::new(life, at, Some(*state)) };
        self.list_if_in(&deed.before, id);
        if birth.is_confirmed {
            self.open(id, tenure);
        } else {
            let expected = Tenure { from: ALWAYS, until: Some(ALWAYS), ..tenure };
            self.tenures.entry(id.clone()).or_default().insert(0, expected);
        }

        // A life that is named after another id has left that, and a newcomer there must not be taken for it.
        let is_named_after_id = id::adapter(life) == id::adapter(id);
        let is_that_free = !deed.before.records.contains(life) || deed.freed.contains(life);
        if is_named_after_id && is_that_free && !self.lists(life) {
            self.tenures.insert(life.clone(), vec![Tenure { until: Some(at), ..Tenure::new(life, ALWAYS, None) }]);
        }
    }
}
