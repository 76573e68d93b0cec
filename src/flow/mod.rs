//! Work that a caller produces bit by bit, with a bound on how much is under way.

pub(crate) mod brake;
mod claim_time;
mod group;
pub(crate) mod helpers;
mod inlet;
mod live;
pub(crate) mod outbox;
mod outlet;
mod pace;
mod parallel;
mod pipe;
mod port;
#[cfg(feature = "indicatif")]
mod progress;
mod pulls;
pub(crate) mod ring;
mod run;
mod serial;
mod shards;
pub(crate) mod slots;
mod stage;
mod stages;
mod step;
mod stream;
mod supply;

pub use self::group::{Group, Spawner};
pub use self::stages::Stages;
pub use self::stream::{Stream, stream};
use crate::Scope;
use crate::flow::helpers::Helpers;
use crate::pool::with_local;
use crate::sched::Producer;

/// A scope whose body is the producer of `helpers`, and can wait for some of its tasks.
fn producer_scope<'scope, R>(
    helpers: &Helpers,
    body: impl FnOnce(&Scope<'scope>, &Producer<'_>) -> R,
) -> R {
    with_local(|local| {
        helpers.producer.set(local.id as u64);
        Producer::scope(local, body)
    })
}

/// The id of a thread that runs a task.
#[inline]
fn thread_id() -> usize {
    crate::sched::current::local().map_or(usize::MAX, |local| local.id)
}
