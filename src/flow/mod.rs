//! Work that a caller produces bit by bit, with a bound on how much is under way.

mod buffer;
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
use crate::sched::Feeder;
use crate::{Scope, scope};

/// A scope whose body can wait for some of its tasks.
fn fed_scope<'scope, R>(body: impl FnOnce(&Scope<'scope>, &Feeder<'_>) -> R) -> R {
    let is_nested = Feeder::would_nest();
    // SAFETY: this is the scope's body.
    scope(|scope| body(scope, &unsafe { Feeder::new(scope.lane(), is_nested) }))
}
