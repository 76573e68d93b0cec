//! What the `try_` methods take for a success or a failure.

use std::ops::ControlFlow::{self, Break, Continue};
use std::task::Poll;

/// `Result`, `Option`, `ControlFlow`, and a `Poll` of a `Result` or of an optional one: the types
/// that `?` works on. Other crates cannot name it.
pub trait Try: Sized {
    /// What a success holds.
    type Output;

    fn success(output: Self::Output) -> Self;

    fn is_failure(&self) -> bool;

    /// A failure comes back as it is.
    fn into_output(self) -> Result<Self::Output, Self>;
}

impl<T, E> Try for Result<T, E> {
    type Output = T;

    fn success(output: T) -> Self {
        Ok(output)
    }

    fn is_failure(&self) -> bool {
        self.is_err()
    }

    fn into_output(self) -> Result<T, Self> {
        self.map_err(Err)
    }
}

impl<T> Try for Option<T> {
    type Output = T;

    fn success(output: T) -> Self {
        Some(output)
    }

    fn is_failure(&self) -> bool {
        self.is_none()
    }

    fn into_output(self) -> Result<T, Self> {
        self.ok_or(None)
    }
}

impl<B, T> Try for ControlFlow<B, T> {
    type Output = T;

    fn success(output: T) -> Self {
        Continue(output)
    }

    fn is_failure(&self) -> bool {
        self.is_break()
    }

    fn into_output(self) -> Result<T, Self> {
        match self {
            Continue(output) => Ok(output),
            failure @ Break(_) => Err(failure),
        }
    }
}

impl<T, E> Try for Poll<Result<T, E>> {
    type Output = Poll<T>;

    fn success(output: Poll<T>) -> Self {
        output.map(Ok)
    }

    fn is_failure(&self) -> bool {
        matches!(self, Poll::Ready(Err(_)))
    }

    fn into_output(self) -> Result<Poll<T>, Self> {
        Ok(self.map_err(|error| Poll::Ready(Err(error)))?)
    }
}

impl<T, E> Try for Poll<Option<Result<T, E>>> {
    type Output = Poll<Option<T>>;

    fn success(output: Poll<Option<T>>) -> Self {
        output.map(|item| item.map(Ok))
    }

    fn is_failure(&self) -> bool {
        matches!(self, Poll::Ready(Some(Err(_))))
    }

    fn into_output(self) -> Result<Poll<Option<T>>, Self> {
        Ok(self.map_err(|error| Poll::Ready(Some(Err(error))))?)
    }
}
