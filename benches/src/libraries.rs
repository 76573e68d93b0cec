//! One module for each library. Each gives the same few names, and compiles the same workloads
//! against them.
#![allow(clippy::duplicate_mod, reason = "a workload is written once and built for each library")]

/// Gives every library's global pool this many threads, the caller's included. leafcutter and rayon
/// read theirs from the environment.
pub fn size_rivals(threads: usize) {
    let config = ::chili::Config { thread_count: threads.try_into().ok(), ..Default::default() };
    assert!(::chili::ThreadPool::with_config(config).set_global().is_ok(), "chili has started");
    #[cfg(feature = "forte")]
    ::forte::DEFAULT_POOL.resize_to(threads - 1);
    #[cfg(feature = "micropool")]
    ::micropool::ThreadPoolBuilder::default().num_threads(threads - 1).build_global();
}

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

#[cfg(feature = "forkunion")]
#[path = "workloads"]
pub mod forkunion {
    #[allow(dead_code, reason = "it cannot nest")]
    pub mod sums;

    use std::any::Any;
    use std::cell::RefCell;
    use std::ops::Range;
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

    use forkunion::{ThreadPool, Topology};

    /// One thread's sum, on its own cache line.
    #[derive(Default)]
    #[repr(align(128))]
    struct Part(AtomicU64);

    thread_local!(static POOL: RefCell<Option<(ThreadPool, Vec<Part>)>> = const { RefCell::new(None) });

    /// Ends the pool when it is dropped.
    struct Turn(#[allow(dead_code, reason = "it outlives the pool")] Topology);

    impl Drop for Turn {
        fn drop(&mut self) {
            POOL.take();
        }
    }

    /// Its idle workers spin, so they exist only during its own turns.
    pub fn start_for(library: &str) -> Box<dyn Any> {
        Box::new((library == "forkunion").then(|| {
            let (topology, threads) =
                (Topology::new().expect("a topology"), leafcutter::current_num_threads());
            let parts = (0..threads).map(|_| Part::default()).collect();
            POOL.set(Some((forkunion::spawn(&topology, threads), parts)));
            Turn(topology)
        }))
    }

    /// One slice for each thread, which is its fastest form and lets the compiler vectorise.
    #[inline]
    fn sum_slices(len: usize, sum: impl Fn(Range<usize>) -> u64 + Sync) -> u64 {
        POOL.with_borrow_mut(|pool| {
            let (pool, parts) = pool.as_mut().expect("it is ForkUnion's turn");
            forkunion::for_slices(pool, len, |prong, count| {
                let slice = prong.task_index..prong.task_index + count;
                parts[prong.thread_index].0.store(sum(slice), Relaxed);
            });
            parts.iter().take(len).map(|part| part.0.load(Relaxed)).sum()
        })
    }

    #[inline]
    fn sum_range(range: Range<usize>, f: impl Fn(usize) -> u64 + Copy + Sync) -> u64 {
        sum_slices(range.len(), |slice| slice.map(|at| f(range.start + at)).sum())
    }

    #[inline]
    fn sum_slice<T: Sync>(values: &[T], f: impl Fn(&T) -> u64 + Copy + Sync) -> u64 {
        sum_slices(values.len(), |slice| values[slice].iter().map(f).sum())
    }
}

#[cfg(feature = "orx-parallel")]
#[path = "workloads"]
pub mod orx {
    #[allow(dead_code, reason = "it sits out the nested cases")]
    pub mod sums;

    use orx_parallel::{IntoParIter, Par};
    mapped_sums!(
        |range| range.into_par().num_threads(leafcutter::current_num_threads()),
        |slice| slice.into_par().num_threads(leafcutter::current_num_threads())
    );
}
