//! Why a pool could not be built.

use std::{error, fmt, io};

/// Why a [`ThreadPool`](crate::ThreadPool) could not be built.
#[derive(Debug)]
pub struct ThreadPoolBuildError(pub(crate) Cause);

#[derive(Debug)]
pub(crate) enum Cause {
    GlobalExists,
    ThreadTaken,
    Io(io::Error),
}

impl fmt::Display for ThreadPoolBuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            // Programs compare this text, so it is the one that they expect.
            Cause::GlobalExists => {
                f.write_str("The global thread pool has already been initialized.")
            }
            Cause::ThreadTaken => {
                f.write_str("use_current_thread needs a thread that works for no other pool")
            }
            Cause::Io(error) => error.fmt(f),
        }
    }
}

impl error::Error for ThreadPoolBuildError {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        match &self.0 {
            Cause::Io(error) => Some(error),
            Cause::GlobalExists | Cause::ThreadTaken => None,
        }
    }
}
