//! What running work leaves for observers.

#[cfg(feature = "indicatif")]
pub(crate) mod meter;
#[cfg(feature = "tracing")]
pub(crate) mod span;
pub(crate) mod timeline;
