//! An answer under `/api/`, which is always JSON.

use axum::body::Bytes;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::json;

use crate::{CommandLine, Error, Refused, SnapshotError, StoreError, Warning};

#[derive(Debug, Clone)]
pub(super) struct Reply {
    pub status: StatusCode,
    /// One line.
    pub body: Bytes,
}

pub(super) fn words(warnings: &[Warning]) -> Vec<String> {
    warnings.iter().map(Warning::to_string).collect()
}

impl Reply {
    pub fn of(value: &impl Serialize) -> Self {
        Self { status: StatusCode::OK, body: serde_json::to_vec(value).expect("results always serialise").into() }
    }

    /// In the form of the command line's errors.
    pub fn failure(status: StatusCode, kind: &str, message: impl Into<String>, hint: &str) -> Self {
        Self { status, ..Self::of(&json!({ "error": { "kind": kind, "message": message.into(), "hint": hint } })) }
    }

    pub fn bad_request(message: impl ToString) -> Self {
        Self::failure(StatusCode::BAD_REQUEST, "usage", message.to_string(), "docs/api.md describes each request.")
    }

    pub fn not_found(message: &str, hint: &str) -> Self {
        Self::failure(StatusCode::NOT_FOUND, "not_found", message, hint)
    }

    /// Adds what the command line would warn of, if anything.
    pub fn with_notices(self, warnings: &[Warning]) -> Self {
        if warnings.is_empty() {
            return self;
        }
        let mut json = self.value();
        json["notices"] = words(warnings).into();
        Self::of(&json)
    }

    pub fn value(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

impl From<Error> for Reply {
    fn from(error: Error) -> Self {
        let status = match error.first_failure() {
            Error::Usage { .. } | Error::Store(StoreError::BadTag(_)) => StatusCode::BAD_REQUEST,
            Error::Refused(Refused::NotAllowed(_)) => StatusCode::FORBIDDEN,
            Error::Store(StoreError::NotFound { .. }) | Error::Snapshot(SnapshotError::NotPresent(_)) => {
                StatusCode::NOT_FOUND
            }
            Error::Refused(_) | Error::Store(StoreError::NothingToUndo) => StatusCode::CONFLICT,
            cause if cause.agent_fault().is_some() => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self { status, ..Self::of(&error.to_json(&CommandLine::default())) }
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        (self.status, [(header::CONTENT_TYPE, "application/json")], self.body).into_response()
    }
}
