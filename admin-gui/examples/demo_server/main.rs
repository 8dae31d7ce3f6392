//! A server with a made-up company's tasks and a day of their history, to try the app on.
//!
//! `cargo run -p admin-gui --example demo_server -- --data-dir EMPTY_FOLDER`

mod clock;
mod kinds;

use std::sync::Arc;

use clap::Parser;
use jiff::Timestamp;
use scheduler_core::{Result, client::Client, input::from_json, model::Definitions};
use scheduler_server::{Clock, Server, Settings};

use self::clock::StoryClock;

const FIRST_MORNING: &str = "2027-03-08T06:00:00+01:00";
const PRESENT: &str = "2027-03-09T14:22:20+01:00";

#[tokio::main]
async fn main() -> Result<()> {
    let (clock, present): (_, Timestamp) =
        (Arc::new(StoryClock::at(FIRST_MORNING.parse()?)), PRESENT.parse()?);
    let kinds = scheduler_server::built_in()
        .with::<kinds::Backup>()
        .with::<kinds::Report>()
        .with::<kinds::Import>();
    let settings = Settings { timezone: "Europe/Berlin".parse().ok(), ..Settings::parse() };
    let server = Server::start(settings, kinds.share(clock.clone()), clock.clone()).await?;
    let token = server.token_file().map(std::fs::read_to_string).transpose()?;
    let client = Client::new(server.url().parse()?, token.map(|token| token.trim().to_owned()))?;
    client
        .update_task_list(from_json::<Definitions>(include_str!("tasks.json"))?.tasks, false)
        .await?;
    client.pause_task("Newsletter digest").await?;

    // From one event to the next, each time waiting until all running work sleeps.
    loop {
        let activity = client.resume().await?.activity;
        if activity.running != clock.sleepers()
            || activity.next_due.is_some_and(|due| due <= clock.now())
        {
            continue;
        }
        match activity
            .next_due
            .into_iter()
            .chain(clock.next_alarm())
            .min()
            .filter(|next| *next < present)
        {
            Some(next) => clock.set(next),
            None => break,
        }
    }
    println!("{}", server.url());
    clock.run_from(present).await
}
