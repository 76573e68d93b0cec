//! Work that a caller produces bit by bit, with a bound on how much is under way.

mod buffer;
mod claim_time;
mod group;
mod inlet;
mod live;
mod outlet;
mod pace;
mod pipe;
#[cfg(feature = "indicatif")]
mod progress;
mod stream;
mod supply;

pub use self::group::{Group, Spawner};
pub use self::stream::{Stream, stream};
use crate::raw::runners::Runners;
use crate::sched::{Feeder, current};
use crate::{Scope, scope};

/// A scope whose body is the producer of `runners`, and can wait for some of its tasks.
fn fed_scope<'scope, R>(
    runners: &Runners,
    body: impl FnOnce(&Scope<'scope>, &Feeder<'_>) -> R,
) -> R {
    let is_nested = Feeder::would_nest();
    scope(|scope| {
        runners.producer.set(current::seat_address() as u64);
        // SAFETY: this is the scope's body.
        body(scope, &unsafe { Feeder::new(scope.lane(), is_nested) })
    })
}
