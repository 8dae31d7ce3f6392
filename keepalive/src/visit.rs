//! One visit: wake the server, and stay while it has work.

use std::time::Duration;

use scheduler_core::{
    client::{Client, ClientError, Url},
    model::Activity,
};
use tokio::time::{Instant, sleep, timeout};

use crate::failure::Failure;

/// How long a host that takes connections may need to start the server.
const COLD_START: Duration = Duration::from_secs(120);
/// How long a host may take none. A server that is restarting refuses them for a moment.
const NO_CONNECTION: Duration = Duration::from_secs(13);
/// Proxies cut off a request that is silent for 30 s or more, so a long wait takes several.
const LONGEST_HOLD: Duration = Duration::from_secs(25);
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// Returns the work that the server last reported, which it does only to a token.
pub async fn visit(
    client: &Client,
    url: &Url,
    wait: Duration,
) -> Result<Option<Activity>, Failure> {
    let mut activity = call(client, url, Duration::ZERO).await?;
    let leave_at = Instant::now() + wait;
    while activity.is_some_and(|activity| activity.busy) && Instant::now() < leave_at {
        let next_call = sleep(RETRY_PAUSE.min(wait) / 10);
        activity = call(client, url, (leave_at - Instant::now()).min(LONGEST_HOLD)).await?;
        next_call.await;
    }
    Ok(activity)
}

/// One answer of the server, waiting out a host that is still starting it.
async fn call(client: &Client, url: &Url, hold: Duration) -> Result<Option<Activity>, Failure> {
    // The URL may hold a password.
    let server = url.origin().ascii_serialization();
    let began = Instant::now();
    loop {
        let answer = timeout(COLD_START + hold, client.keep_alive(Some(hold.into()))).await;
        let error = match answer {
            Ok(Ok(answer)) => return Ok(answer.activity),
            Ok(Err(error)) => error,
            Err(_) => {
                return Err(Failure::Unreachable(format!(
                    "{server} is unreachable: it did not answer in time"
                )));
            }
        };
        let patience = match (&error, error.status()) {
            (_, Some(401 | 403)) => {
                return Err(Failure::Refused(format!("{server} refused the token: {error}")));
            }
            (ClientError::Problem(_), Some(503)) => {
                return Err(Failure::Unwell(format!("{server} is unwell: {error}")));
            }
            (ClientError::Transport(error), _) if error.is_connect() => NO_CONNECTION,
            (_, Some(408 | 429 | 500..) | None) => COLD_START,
            _ => Duration::ZERO,
        };
        if began.elapsed() >= patience {
            return Err(Failure::Unreachable(format!("{server} is unreachable: {error}")));
        }
        sleep(RETRY_PAUSE).await;
    }
}
