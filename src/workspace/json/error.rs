//! An error as JSON.

use serde::Serialize;

use super::plan::PlanJson;
use crate::advice::{CommandLine, sentences};
use crate::changes::merge::Conflict;
use crate::changes::plan::Refusal;
use crate::error::{Error, Issue, Refused};

#[derive(Serialize)]
struct FailureJson<'a> {
    error: ErrorJson<'a>,
    /// A plan that was tried stands beside its error.
    #[serde(flatten)]
    tried: Option<PlanJson<'a>>,
}

#[derive(Serialize, Default)]
struct ErrorJson<'a> {
    kind: &'static str,
    message: String,
    hint: String,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    issues: &'a [Issue],
    #[serde(skip_serializing_if = "Option::is_none")]
    refused: Option<&'a [Refusal]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    conflicts: Option<&'a [Conflict]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    adapter: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    callback: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    traceback: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    record: Option<&'a str>,
}

impl Error {
    /// The error as `--json` prints it, with the commands in its hint spelt by `line`.
    pub fn to_json(&self, line: &CommandLine) -> impl Serialize + use<'_> {
        let mut error = ErrorJson {
            kind: self.kind(),
            message: self.to_string(),
            hint: sentences(&self.hints(), line),
            issues: self.issues(),
            ..ErrorJson::default()
        };
        match self.first_failure() {
            Self::Refused(Refused::Objects(refused)) => error.refused = Some(refused),
            Self::Refused(Refused::Drift { token, .. }) => error.token = Some(token),
            Self::Refused(Refused::Conflicts(conflicts)) => error.conflicts = Some(conflicts),
            Self::Adapter(failure) => {
                error.adapter = Some(&failure.adapter);
                error.callback = failure.callback.as_deref();
                error.id = failure.id.as_deref();
                error.path = failure.path.as_deref();
                error.traceback = &failure.traceback;
                error.record = failure.record.as_deref();
            }
            _ => {}
        }
        let tried = match self {
            Self::Incomplete { report, maps, .. } => Some(PlanJson::of_failure(report, maps)),
            _ => None,
        };
        FailureJson { error, tried }
    }
}
