//! What a proposal would do to files and rows.

use super::call::OpenWorld;
use super::{Answer, Proposal, Selection, Workspace};
use crate::advice::{Hint, Warning};
use crate::changes::stored::SourceChange;
use crate::error::{Error, Result};
use crate::model::Secrets;
use crate::ops::{self, Plans};

/// What a proposal's steps did to a scratch copy of the saved data.
#[derive(Debug)]
#[non_exhaustive]
pub struct Rehearsal {
    /// Each file and table that they wrote to.
    pub writes: Vec<SourceChange>,
    /// Whether the nodes of a whole map would be written too. They are in the plan, and not among the writes.
    pub writes_nodes: bool,
    /// What to mask when it is shown to people.
    pub secrets: Secrets,
}

impl Workspace {
    /// Runs a proposal's steps on a scratch copy. It warns if they would fail, or not verify. Nothing is changed.
    pub fn rehearse(&self, proposal: Proposal) -> Result<Answer<Rehearsal>> {
        let Proposal { maps, reach, opened, secrets, known_maps, .. } = proposal;
        let OpenWorld::Saved(mut world) = opened else {
            return Err(Error::usage("a running game has no scratch copy to show the writes on", Hint::CheckOffline));
        };
        let writes_nodes = maps.iter().any(|map| map.planned.plan.changed_nodes() > 0);
        let maps = maps.into_iter().map(|map| map.planned).collect();
        let plans = Plans { maps, is_joint: reach.is_of_all_maps, known_maps };
        self.answer(&Selection::default(), |call| {
            let (writes, staged) = ops::rehearse(&mut world, plans)?;
            if let Err(error) = staged {
                call.warnings.push(Warning::WouldFail { cause: error.to_string(), issues: error.issues().to_vec() });
            }
            Ok(Rehearsal { writes, writes_nodes, secrets })
        })
    }
}
