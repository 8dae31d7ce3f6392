use axum::{
    extract::Request,
    http::{HeaderMap, StatusCode, header::AUTHORIZATION},
    middleware::Next,
    response::Response,
};
use sha2::{Digest, Sha256};

use super::{ApiError, Result, State};

/// Held as a hash, so that the time a comparison takes says nothing of the token.
pub struct AdminToken([u8; 32]);

impl AdminToken {
    pub fn new(token: &str) -> Self {
        Self(Sha256::digest(token).into())
    }

    /// Whether the request has the token. A wrong one is an error.
    pub fn is_in(&self, headers: &HeaderMap) -> Result<bool> {
        let Some(header) = headers.get(AUTHORIZATION) else { return Ok(false) };
        match header.to_str().ok().and_then(|text| text.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
                match Self::new(token.trim()).0 == self.0 {
                    true => Ok(true),
                    false => Err(ApiError::new(StatusCode::UNAUTHORIZED, "the token is wrong")),
                }
            }
            _ => Err(no_token()),
        }
    }
}

pub async fn require_token(api: State, request: Request, next: Next) -> Result<Response> {
    if api.token.is_in(request.headers())? { Ok(next.run(request).await) } else { Err(no_token()) }
}

fn no_token() -> ApiError {
    ApiError::new(
        StatusCode::UNAUTHORIZED,
        "send the header `Authorization: Bearer TOKEN`; the server names its token file when it starts",
    )
}
