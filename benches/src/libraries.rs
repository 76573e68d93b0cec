//! One module for each library. Each gives the same few names, and compiles the same workloads
//! against them.
#![allow(clippy::duplicate_mod, reason = "a workload is written once and built for each library")]

/// For libraries whose `join` needs no handle.
macro_rules! plain_join {
    ($join:path) => {
        pub type Handle<'a, 's> = ();

        pub fn enter<R>(f: impl FnOnce(Handle) -> R) -> R {
            f(())
        }

        #[inline(always)]
        pub fn join<A: Send, B: Send>(
            (): Handle,
            a: impl FnOnce(Handle) -> A + Send,
            b: impl FnOnce(Handle) -> B + Send,
        ) -> (A, B) {
            $join(move || a(()), move || b(()))
        }
    };
}

/// Mapped sums, from how a library starts a loop over a range and over a slice.
macro_rules! mapped_sums {
    (|$range:ident| $over_range:expr, |$slice:ident| $over_slice:expr) => {
        #[inline]
        fn sum_range(
            $range: std::ops::Range<usize>,
            f: impl Fn(usize) -> u64 + Copy + Send + Sync,
        ) -> u64 {
            $over_range.map(f).sum()
        }

        #[inline]
        fn sum_slice<T: Sync>($slice: &[T], f: impl Fn(&T) -> u64 + Copy + Send + Sync) -> u64 {
            $over_slice.map(f).sum()
        }
    };
    () => {
        use self::prelude::*;
        mapped_sums!(|range| range.into_par_iter(), |slice| slice.par_iter());
    };
}

#[path = "workloads"]
pub mod serial {
    pub mod idioms;
    pub mod joins;
    pub mod loops;
    #[path = "in_turn.rs"]
    mod prelude;
    pub mod scopes;
    pub mod sums;

    fn in_turn<A, B>(a: impl FnOnce() -> A, b: impl FnOnce() -> B) -> (A, B) {
        (a(), b())
    }
    plain_join!(in_turn);
    mapped_sums!();

    pub struct Scope<'s>(std::marker::PhantomData<fn(&'s ()) -> &'s ()>);

    impl<'s> Scope<'s> {
        pub fn spawn(&self, task: impl FnOnce(&Scope<'s>) + Send + 's) {
            task(self);
        }
    }

    pub fn scope<'s, R>(body: impl FnOnce(&Scope<'s>) -> R) -> R {
        body(&Scope(std::marker::PhantomData))
    }
}

#[path = "workloads"]
pub mod leafcutter {
    pub mod idioms;
    pub mod joins;
    pub mod loops;
    pub mod scopes;
    pub mod sums;

    use leafcutter::prelude;
    pub use leafcutter::{Scope, scope};
    plain_join!(leafcutter::join);
    mapped_sums!();
}

#[path = "workloads"]
pub mod rayon {
    pub mod idioms;
    pub mod joins;
    pub mod loops;
    pub mod scopes;
    pub mod sums;

    use rayon::prelude;
    pub use rayon::{Scope, scope};
    plain_join!(rayon::join);
    mapped_sums!();
}

#[path = "workloads"]
pub mod chili {
    pub mod joins;

    pub type Handle<'a, 's> = &'a mut chili::Scope<'s>;

    pub fn enter<R>(f: impl FnOnce(Handle) -> R) -> R {
        f(&mut chili::Scope::global())
    }

    /// chili runs the second half first. Swapping gives every library one visiting order.
    #[inline(always)]
    pub fn join<A: Send, B: Send>(
        handle: Handle,
        a: impl FnOnce(Handle) -> A + Send,
        b: impl FnOnce(Handle) -> B + Send,
    ) -> (A, B) {
        let (b, a) = handle.join(b, a);
        (a, b)
    }
}

#[cfg(feature = "forte")]
#[path = "workloads"]
pub mod forte {
    pub mod joins;

    pub type Handle<'a, 's> = &'a forte::Worker;

    pub fn enter<R>(f: impl FnOnce(Handle) -> R) -> R {
        forte::DEFAULT_POOL.with_worker(f)
    }

    /// Like chili, forte runs the second half first.
    #[inline(always)]
    pub fn join<A: Send, B: Send>(
        handle: Handle,
        a: impl FnOnce(Handle) -> A + Send,
        b: impl FnOnce(Handle) -> B + Send,
    ) -> (A, B) {
        let (b, a) = handle.join(b, a);
        (a, b)
    }
}

#[cfg(feature = "micropool")]
#[path = "workloads"]
pub mod micropool {
    #[allow(dead_code, reason = "it sits out the nested cases")]
    pub mod sums;

    use micropool::iter::*;
    use micropool::split_by_threads;
    mapped_sums!(|range| range.into_par_iter().with_thread_pool(split_by_threads()), |slice| slice
        .par_iter()
        .with_thread_pool(split_by_threads()));
}

#[cfg(feature = "orx-parallel")]
#[path = "workloads"]
pub mod orx {
    #[allow(dead_code, reason = "it sits out the nested cases")]
    pub mod sums;

    use orx_parallel::{IntoParIter, Par};
    mapped_sums!(|range| range.into_par(), |slice| slice.into_par());
}
