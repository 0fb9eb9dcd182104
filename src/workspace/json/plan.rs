//! A plan as JSON, before or after it is carried out.

use std::ops::Not;

use serde::{Serialize, Serializer};

use super::Each;
use super::diff::{FieldsJson, fields};
use crate::changes::diff::Diff;
use crate::changes::plan::{Op, Outcome, Plan, Refusal, Report, Step, StepResult};
use crate::model::VersionId;
use crate::workspace::proposal::Overwritten;
use crate::workspace::{OperationReport, Proposal};

#[derive(Serialize)]
pub(super) struct PlanJson<'a> {
    steps: Vec<StepJson<'a>>,
    refused: &'a [Refusal],
    warnings: Vec<&'a String>,
    /// Absent before the plan is tried, and null if it left the world unchanged.
    #[serde(skip_serializing_if = "Option::is_none")]
    safety: Option<Option<VersionId>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    drift: Option<&'a Diff>,
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    changed_since: &'a [String],
    #[serde(skip_serializing_if = "Not::not")]
    only_in_memory: bool,
}

#[derive(Serialize)]
struct StepJson<'a> {
    op: Op,
    id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    present: Option<&'a str>,
    #[serde(skip_serializing_if = "Not::not")]
    irreversible: bool,
    #[serde(skip_serializing_if = "Each::is_empty")]
    fields: FieldsJson<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
}

impl<'a> StepJson<'a> {
    fn new(step: &'a Step, result: Option<&'a StepResult>) -> Self {
        let present = result.and_then(|result| result.present.as_deref()).unwrap_or(step.world_id());
        Self {
            op: step.op,
            id: &step.id,
            present: if present == step.id { None } else { Some(present) },
            irreversible: step.irreversible,
            fields: fields(&step.fields),
            outcome: result.map(|result| result.outcome),
            error: result.and_then(|result| result.error.as_deref()),
        }
    }
}

impl<'a> PlanJson<'a> {
    fn new(plan: &'a Plan, results: &'a [StepResult]) -> Self {
        Self {
            steps: plan.steps.iter().enumerate().map(|(index, step)| StepJson::new(step, results.get(index))).collect(),
            refused: &plan.refused,
            warnings: plan.warnings.iter().collect(),
            safety: None,
            drift: None,
            token: None,
            changed_since: &[],
            only_in_memory: false,
        }
    }

    pub fn of_report(report: &'a Report) -> Self {
        let mut json = Self::new(&report.plan, &report.results);
        json.safety = Some(report.safety);
        json.warnings.extend(&report.warnings);
        json
    }

    fn with(self, overwritten: &'a Overwritten) -> Self {
        Self {
            drift: overwritten.drift.as_ref(),
            token: overwritten.token.as_deref(),
            changed_since: &overwritten.changed_since,
            ..self
        }
    }
}

impl Serialize for Proposal {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        PlanJson::new(self.plan(), &[]).with(&self.overwritten()).serialize(out)
    }
}

impl Serialize for OperationReport {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let json = PlanJson::of_report(&self.report).with(&self.overwritten);
        PlanJson { only_in_memory: self.is_only_in_memory, ..json }.serialize(out)
    }
}
