//! Follows the server's events, and reconnects by itself.

use std::{sync::Arc, time::Duration};

use futures_util::StreamExt;
use jiff::SignedDuration;
use parking_lot::Mutex;
use scheduler_core::{
    client::{Client, ClientError},
    model::Event,
};
use tokio::time::sleep;

use super::{Failure, call, local_now};

const RETRY_EVERY: Duration = Duration::from_secs(1);
/// A dead connection and an unwell server send no event, so the server is also asked.
const ASK_EVERY: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Link {
    #[default]
    Live,
    Lost(Failure),
}

/// Which changes on the server make an answer stale.
#[derive(Clone, Copy, PartialEq)]
pub enum Follows {
    Everything,
    Edits,
}

#[derive(Default)]
pub struct Shared {
    pub link: Link,
    pub clock_ahead: SignedDuration,
    changes: u64,
    /// The count of those that were not just about runs.
    edits: u64,
    /// Whether a frame has seen the latest change. Until one has, more changes need no new frame.
    noted: bool,
}

impl Shared {
    /// A number that grows with every change on the server that a frame has not seen yet.
    pub fn take_note(&mut self, follows: Follows) -> u64 {
        self.noted = true;
        if follows == Follows::Edits { self.edits } else { self.changes }
    }

    fn change(&mut self, window: &egui::Context) {
        if std::mem::take(&mut self.noted) {
            self.changes += 1;
            // A busy server then costs a few frames a second.
            window.request_repaint_after(Duration::from_millis(120));
        }
    }
}

pub async fn watch(client: Client, shared: Arc<Mutex<Shared>>, window: egui::Context) {
    let set_link = |link| {
        if std::mem::replace(&mut shared.lock().link, Link::clone(&link)) != link {
            window.request_repaint();
        }
    };
    loop {
        let listen = async {
            let mut events = std::pin::pin!(call(client.watch_events()).await?);
            set_link(Link::Live);
            loop {
                let event = events.next().await.ok_or(ClientError::Disconnected)??;
                let mut shared = shared.lock();
                shared.edits += u64::from(!matches!(event, Event::Run { .. }));
                shared.change(&window);
            }
        };
        let ask = async {
            let mut unwell = None;
            loop {
                let status = call(client.get_status()).await?;
                let ahead = status.now.duration_since(local_now());
                // Less than a second is only the time that the answer took.
                shared.lock().clock_ahead =
                    if ahead.as_secs() == 0 { SignedDuration::ZERO } else { ahead };
                if std::mem::replace(&mut unwell, status.unwell) != unwell {
                    shared.lock().change(&window);
                }
                sleep(ASK_EVERY).await;
            }
        };
        let Err(failure): Result<std::convert::Infallible, Failure> = tokio::select! {
            ended = listen => ended,
            ended = ask => ended,
        };
        set_link(Link::Lost(failure));
        sleep(RETRY_EVERY).await;
    }
}
