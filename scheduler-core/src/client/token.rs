//! Where clients find their token.

use std::{fmt::Display, io, net::IpAddr, path::Path};

use reqwest::Url;

use crate::input::read_text;

const LOCAL_TOKEN_FILE: &str = "data/admin.token";

/// The token for the server at `url`: from `file`, else `SCHEDULER_TOKEN`, else [`local_token`].
pub fn find_token(url: &Url, file: Option<&Path>) -> io::Result<Option<String>> {
    let given = std::env::var("SCHEDULER_TOKEN").ok().filter(|token| !token.trim().is_empty());
    match (file, given) {
        (Some(file), _) => checked(file.display(), read_text(file)),
        (None, Some(token)) => checked("SCHEDULER_TOKEN", Ok(token)),
        (None, None) => local_token(url),
    }
}

/// The token in `./data/admin.token`, for a server on this machine and no other.
pub fn local_token(url: &Url) -> io::Result<Option<String>> {
    match is_loopback(url).then(|| read_text(Path::new(LOCAL_TOKEN_FILE))) {
        Some(Ok(text)) => checked(LOCAL_TOKEN_FILE, Ok(text)),
        _ => Ok(None),
    }
}

fn checked(source: impl Display, text: io::Result<String>) -> io::Result<Option<String>> {
    let token = text.and_then(|text| crate::input::token(&text).map_err(io::Error::other));
    token.map(Some).map_err(|error| io::Error::other(format!("{source}: {error}")))
}

pub(super) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::is_loopback;

    #[test]
    fn only_this_machine_counts_as_loopback() {
        let check = |host| is_loopback(&format!("http://{host}").parse().unwrap());
        assert!(["localhost", "127.0.0.2:1", "[::1]"].into_iter().all(check));
        assert!(
            !["localhost.example", "127.0.0.1.example", "localhost@example.com"]
                .into_iter()
                .any(check)
        );
    }
}
