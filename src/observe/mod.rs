//! Ways to see what a pool is doing, beyond [`Stats`](crate::Stats).
//!
//! | feature | adds |
//! |---|---|
//! | `prometheus` | `Metrics`, which exports the figures of any number of pools |
//! | `timeline` | `Recording`, of what each thread does, for Perfetto |
//! | `tracing` | no item: each task runs in the span where it was forked or submitted |
//! | `indicatif` | `progress` and `progress_with` on parallel iterators and streams |

#[cfg(feature = "prometheus")]
mod prometheus;
mod table;
#[cfg(feature = "timeline")]
mod timeline;

/// The version that progress bars must come from.
#[cfg(feature = "indicatif")]
pub use indicatif;
/// The version that [`Metrics`] registers with.
#[cfg(feature = "prometheus")]
pub use prometheus_client;

#[cfg(feature = "prometheus")]
pub use self::prometheus::{Metrics, NameTaken};
#[cfg(feature = "timeline")]
pub use self::timeline::{RecordError, Recording, Timeline};

#[cfg(all(doctest, feature = "indicatif", feature = "prometheus", feature = "timeline"))]
#[doc = include_str!("../../docs/observability.md")]
struct Manual;
