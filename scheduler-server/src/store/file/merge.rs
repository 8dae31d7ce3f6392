//! What a hand edit means for each task. Pure.

use crate::store::{Digest, ServerState};

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Unchanged,
    /// Add, replace or remove the task, as the file says.
    TakeFile,
    /// The API changed the task after the editor read the file, so that version stays.
    KeepApi,
}

/// The revision that the file's editor had seen. A file that does not say, or that comes from
/// another installation, is as current as a file can be: it has all that was ever written to disk.
pub fn base_revision(in_file: Option<u64>, server: &ServerState) -> u64 {
    let written = server.file.map_or(0, |file| file.revision);
    in_file.filter(|revision| *revision <= server.revision).unwrap_or(written)
}

/// Judges one name. A digest is `None` where the task is absent or removed.
pub fn judge(
    in_file: Option<Digest>,
    stored: Option<Digest>,
    changed_by_api_at: u64,
    base: u64,
) -> Verdict {
    if in_file == stored {
        Verdict::Unchanged
    } else if changed_by_api_at > base {
        Verdict::KeepApi
    } else {
        Verdict::TakeFile
    }
}
