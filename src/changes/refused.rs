use crate::changes::plan::Refusal;
use crate::model::spelling::count;

/// Why an operation stopped before its first write.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Refused {
    /// The plan refuses some objects, and nobody said to apply the rest.
    #[error("the plan refuses {}", count(.0.len(), "object"))]
    Objects(Vec<Refusal>),
    /// The two sides are of these different maps.
    #[error("{0} and {1} are different maps")]
    CrossMap(String, String),
    /// The Version is of the first world, and the target is the second.
    #[error("that Version is of world {0}, not of {1}")]
    CrossWorld(String, String),
    /// The world is no longer as the plan expects.
    #[error("the plan is out of date: {0}")]
    StalePlan(String),
    /// The target of a deploy has changes of its own.
    #[error("the target has drifted: {} that no deploy made", count(*objects, "change"))]
    #[non_exhaustive]
    Drift {
        /// How many objects and resources differ.
        objects: usize,
        /// Stands for exactly this drift.
        token: String,
        /// A key that drifted on most objects, which points to a faulty adapter.
        common_path: Option<String>,
    },
    /// Saved data cannot be written while its server runs.
    #[error("the server is running, and would overwrite or ignore changes to its saved data")]
    ServerRunning,
    /// The admin did not say yes.
    #[error("not confirmed")]
    NotConfirmed,
}

impl Refused {
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Objects(_) => "refused",
            Self::CrossMap(..) => "cross_map",
            Self::CrossWorld(..) => "cross_world",
            Self::StalePlan(_) => "stale_plan",
            Self::Drift { .. } => "drift",
            Self::ServerRunning => "server_running",
            Self::NotConfirmed => "not_confirmed",
        }
    }

    pub(crate) fn hint(&self) -> String {
        match self {
            Self::Objects(refusals) => {
                let advice = refusals.first().map_or("", |refusal| refusal.reason.advice());
                format!("Nothing was changed. {advice} --skip-refused applies the rest.")
            }
            Self::CrossMap(..) => "To place objects on another map, use `mapledger migrate`.".to_owned(),
            Self::CrossWorld(_, target) => {
                format!("To make another world match it, use `mapledger deploy V --to {target}`.")
            }
            Self::StalePlan(_) => "Nothing was changed. Plan again to see the current steps.".to_owned(),
            Self::Drift { token, common_path, .. } => {
                let suspect = common_path.as_ref().map_or_else(String::new, |path| {
                    format!(" {path} drifts on most objects, so the adapter may be at fault: run `mapledger check`.")
                });
                format!("Nothing was changed. To overwrite the drift, add --ack-drift {token}.{suspect}")
            }
            Self::ServerRunning => {
                "Stop the server first, or go through its agent: live = true, and no --offline.".to_owned()
            }
            Self::NotConfirmed => "Nothing was changed. Answer y at the prompt, or pass --yes.".to_owned(),
        }
    }
}
