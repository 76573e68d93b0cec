//! The crate root under which `rayon-suite` builds rayon-core's unit tests. It gives them the
//! stand-in's interface, and the two private helpers that they call.
#![allow(dead_code, unused_imports)]

pub use rayon_core::*;

mod compile_fail;
#[cfg(test)]
mod test;

macro_rules! tests_of {
    ($($module:ident)*) => {$(
        #[cfg(test)]
        mod $module {
            use crate::unwind;
            use rayon_core::*;
            mod test;
        }
    )*};
}
tests_of!(broadcast join scope spawn thread_pool);

mod unwind {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    pub fn halt_unwinding<R>(f: impl FnOnce() -> R) -> std::thread::Result<R> {
        catch_unwind(AssertUnwindSafe(f))
    }
}

mod registry {
    /// The tests ignore both arguments.
    pub fn in_worker<R: Send>(f: impl FnOnce((), ()) -> R + Send) -> R {
        rayon_core::scope(|_| f((), ()))
    }
}
