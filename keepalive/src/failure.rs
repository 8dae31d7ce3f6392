use std::{fmt, process::ExitCode};

/// Each has its own exit code, and one line that gives the cause.
pub enum Failure {
    Usage(String),
    Unreachable(String),
    Unwell(String),
    Refused(String),
}

impl Failure {
    pub fn usage(cause: impl fmt::Display) -> Self {
        Self::Usage(cause.to_string())
    }

    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self {
            Self::Usage(_) => 2,
            Self::Unreachable(_) => 3,
            Self::Unwell(_) => 4,
            Self::Refused(_) => 5,
        })
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Usage(line)
        | Self::Unreachable(line)
        | Self::Unwell(line)
        | Self::Refused(line)) = self;
        f.write_str(&line.replace(char::is_control, " "))
    }
}
