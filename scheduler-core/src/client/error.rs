use std::error::Error;

use reqwest::{Response, header::LOCATION};

use crate::model::Problem;

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// The scheduler refused, and said why.
    #[error(transparent)]
    Problem(Problem),
    /// Something else answered, such as a proxy or a host that is still waking the server.
    #[error("the host answered {status}{}", location.as_ref().map(|it| format!(", pointing to {it}")).unwrap_or_default())]
    Status { status: reqwest::StatusCode, location: Option<String> },
    #[error("the answer is not a scheduler's: {0}")]
    Answer(#[from] serde_json::Error),
    #[error("{}", root_cause(.0))]
    Transport(#[from] reqwest::Error),
    #[error("the connection was closed")]
    Disconnected,
}

impl ClientError {
    pub(super) async fn from_answer(response: Response) -> Self {
        let status = response.status();
        let location =
            response.headers().get(LOCATION).and_then(|it| it.to_str().ok()).map(str::to_owned);
        response.json().await.map_or(Self::Status { status, location }, Self::Problem)
    }

    /// The HTTP status, if there was an answer.
    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Problem(problem) => Some(problem.status),
            Self::Status { status, .. } => Some(status.as_u16()),
            _ => None,
        }
    }
}

/// reqwest's own message is only "error sending request".
fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
