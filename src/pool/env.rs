//! Settings from the environment.

use std::env;

use super::builder::check_size;
use super::{BuildError, Pinning};

pub(super) fn threads() -> Result<Option<usize>, BuildError> {
    read("LEAFCUTTER_THREADS", "a whole number from 1 to 4096", |text| {
        check_size(text.parse().ok()?).ok()
    })
}

pub(crate) fn pinning() -> Result<Option<Pinning>, BuildError> {
    read("LEAFCUTTER_PINNING", Pinning::SYNTAX, Pinning::parse)
}

/// An empty variable counts as unset.
fn read<T>(
    name: &'static str,
    expected: &'static str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, BuildError> {
    let value = env::var_os(name).unwrap_or_default().to_string_lossy().into_owned();
    match value.trim() {
        "" => Ok(None),
        text => parse(text).map(Some).ok_or(BuildError::Variable { name, value, expected }),
    }
}
