//! Reading what people wrote, and telling them what is wrong with it.

mod json;
mod spelling;

use std::{fmt, io, path::Path};

pub use json::{from_deserializer, from_json, line_of};
pub(crate) use json::{from_fields, nested};
pub use spelling::unknown;
pub(crate) use spelling::{keywords, text_form};

/// Why some input was refused: the field and the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Invalid {
    /// A path such as `triggers[0].every`; empty when the input as a whole is at fault.
    pub field: String,
    pub cause: String,
}

impl Invalid {
    pub fn new(field: impl Into<String>, cause: impl fmt::Display) -> Self {
        Self { field: field.into(), cause: cause.to_string() }
    }

    /// The same fault, seen from the object that holds `parent`.
    #[must_use]
    pub fn within(self, parent: impl fmt::Display) -> Self {
        let dot = if self.field.is_empty() || self.field.starts_with('[') { "" } else { "." };
        Self { field: format!("{parent}{dot}{}", self.field), cause: self.cause }
    }

    /// Refuses `field` for `cause` unless `holds`.
    pub fn unless(holds: bool, field: &str, cause: impl fmt::Display) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self::new(field, cause)) }
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.field.as_str() {
            "" => f.write_str(&self.cause),
            field => write!(f, "{field}: {}", self.cause),
        }
    }
}

/// Bytes as text: UTF-8, or whatever their byte order mark says.
pub fn decode(bytes: &[u8]) -> Result<std::borrow::Cow<'_, str>, Invalid> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        (text, encoding, true) => {
            let line = text.split('\u{fffd}').next().unwrap_or_default().split('\n').count();
            let name = encoding.name();
            Err(Invalid::new("", format!("line {line} is not valid {name}; save it as UTF-8")))
        }
    }
}

/// Reads a small text file that a person may have saved.
pub fn read_text(path: &Path) -> io::Result<String> {
    let bytes = std::fs::read(path)?;
    Ok(decode(&bytes).map_err(io::Error::other)?.into_owned())
}

/// A token as it was pasted or saved, without the space around it.
pub fn token(text: &str) -> Result<String, Invalid> {
    let token = text.trim();
    Invalid::unless(!token.is_empty(), "", "the token is empty")?;
    let fits_a_header = token.bytes().all(|byte| byte.is_ascii_graphic());
    Invalid::unless(fits_a_header, "", "a token is one word of printable ASCII characters")?;
    Ok(token.to_owned())
}
