//! Work that a caller produces bit by bit, with a bound on how much is under way.

mod buffer;
mod claim_time;
mod group;
pub(crate) mod helpers;
mod inlet;
mod live;
pub(crate) mod outbox;
mod outlet;
mod pace;
mod pipe;
#[cfg(feature = "indicatif")]
mod progress;
pub(crate) mod slots;
mod stream;
mod supply;
pub(crate) mod window;

pub use self::group::{Group, Spawner};
pub use self::stream::{Stream, stream};
use crate::flow::helpers::Helpers;
use crate::sched::{Producer, current};
use crate::{Scope, scope};

/// A scope whose body is the producer of `helpers`, and can wait for some of its tasks.
fn fed_scope<'scope, R>(
    helpers: &Helpers,
    body: impl FnOnce(&Scope<'scope>, &Producer<'_>) -> R,
) -> R {
    let is_nested = Producer::would_nest();
    scope(|scope| {
        helpers.producer.set(current::seat_address() as u64);
        // SAFETY: this is the scope's body.
        body(scope, &unsafe { Producer::new(scope.lane(), is_nested) })
    })
}
