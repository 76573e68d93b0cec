//! Owned work: submitted tasks, and the tokens that cancel work of any kind.

mod token;

pub use self::token::{CancelToken, Cancelled, checkpoint};
