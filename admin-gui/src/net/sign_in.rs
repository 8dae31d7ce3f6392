//! Finding a token for a server, and keeping it in the OS's keyring or nowhere.

use std::path::PathBuf;

use scheduler_core::{
    client::{Client, Url, find_token},
    input,
};
use tokio::task::spawn_blocking;

use super::{Failure, call};

const SERVICE: &str = "scheduler-admin";

/// Where the token is to come from.
#[derive(Clone)]
pub enum Token {
    Typed(String),
    /// From the command line's file or the environment, which are meant for the first server only;
    /// failing those, as [`Token::Known`].
    Given(Option<PathBuf>),
    /// From the keyring or, for a server on this machine, from its data folder.
    Known,
}

pub struct SignedIn {
    pub url: Url,
    pub client: Client,
    /// A typed token that no keyring took will be asked for again.
    pub will_ask_again: bool,
}

pub async fn sign_in(url: Url, token: Token) -> Result<SignedIn, Failure> {
    let found = |token: std::io::Result<Option<String>>| {
        token.map_err(|error| Failure::new("token", error))
    };
    let at_hand = match &token {
        Token::Typed(text) => {
            Some(input::token(text).map_err(|fault| Failure::new("token", fault))?)
        }
        Token::Given(file) => found(find_token(&url, file.as_deref()))?,
        Token::Known => found(scheduler_core::client::local_token(&url))?,
    };
    let mut result = verify(&url, at_hand.clone()).await;
    let is_refused = result.as_ref().is_err_and(|failure| failure.status == Some(401));
    if is_refused
        && matches!(token, Token::Known | Token::Given(None))
        && let Some(kept) = with_keyring(&url, keyring::Entry::get_password).await
    {
        result = verify(&url, Some(kept)).await;
    }
    let client = result?;
    let will_ask_again = match (token, at_hand) {
        (Token::Typed(_), Some(token)) => {
            with_keyring(&url, move |entry| entry.set_password(&token)).await.is_none()
        }
        _ => false,
    };
    Ok(SignedIn { url, client, will_ask_again })
}

pub async fn forget(url: Url) {
    with_keyring(&url, keyring::Entry::delete_credential).await;
}

async fn verify(url: &Url, token: Option<String>) -> Result<Client, Failure> {
    let cause = if token.is_some() {
        "the server refused this token"
    } else {
        "this server needs its token"
    };
    let client = Client::new(url.clone(), token)?;
    match call(client.get_status()).await {
        Err(Failure { status: Some(401), .. }) => {
            Err(Failure { status: Some(401), ..Failure::new("token", cause) })
        }
        answer => answer.map(|_| client),
    }
}

/// `None` if there is no keyring, or no entry in it.
async fn with_keyring<T: Send + 'static>(
    url: &Url,
    act: impl FnOnce(&keyring::Entry) -> keyring::Result<T> + Send + 'static,
) -> Option<T> {
    let account = url.to_string();
    spawn_blocking(move || act(&keyring::Entry::new(SERVICE, &account)?)).await.ok()?.ok()
}
