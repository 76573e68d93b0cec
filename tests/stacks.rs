//! Callers with small stacks, deep nests, and stackful coroutines.

mod common;

use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread::{self, ThreadId};

use common::child::{Child, in_child};
use common::{SIZES, Stuck, let_sleep, pool, watchdog};
use leafcutter::prelude::*;
use leafcutter::{CancelToken, Group, Pool, join, scope, stream};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// Uses so many bytes of stack, and returns 1.
fn dig(bytes: usize) -> usize {
    fn down_to(floor: usize) -> usize {
        let frame = black_box([1u8; 4 * KIB]);
        if frame.as_ptr().addr() > floor { down_to(floor) * usize::from(frame[7]) } else { 1 }
    }
    down_to((&raw const bytes).addr() - bytes)
}

fn on_stack<R: Send>(bytes: usize, f: impl FnOnce() -> R + Send) -> R {
    let builder = thread::Builder::new().stack_size(bytes);
    thread::scope(|s| builder.spawn_scoped(s, f).unwrap().join().unwrap())
}

/// Runs `task` through every interface whose tasks a caller may run, and checks that each ran.
fn through_each_call(task: &(impl Fn() -> usize + Sync)) {
    assert_eq!(join(task, task), (1, 1));
    assert_eq!((0..9).into_par_iter().map(|_| task()).sum::<usize>(), 9);
    let done = AtomicUsize::new(0);
    let count = || _ = done.fetch_add(task(), Ordering::Relaxed);
    scope(|s| {
        (0..3).for_each(|_| s.spawn(|s| s.spawn(|_| count())));
        join(count, count);
        scope(|inner| inner.spawn(|_| count()));
    });
    assert_eq!(done.into_inner(), 6);
    let tasks = || stream(0..2).map(|_| task()).serial(|one| one * task());
    for tasks in [tasks(), tasks().unordered(), tasks().live()] {
        assert_eq!(tasks.map(|one| one * task()).collect::<Vec<_>>(), [1, 1]);
    }
    let errors = Group::new().run_all(|g| (0..3).for_each(|_| g.spawn(|| Err(task()))));
    assert_eq!(errors, [(0, 1), (1, 1), (2, 1)]);
}

fn ids_of_a_join() -> (ThreadId, ThreadId) {
    (thread::current().id(), join(|| thread::current().id(), || ()).0)
}

#[test]
fn tasks_have_the_configured_stack_whoever_calls() {
    watchdog(|| {
        for threads in SIZES {
            let pool = Pool::builder().threads(threads).stack_size(48 * MIB).build().unwrap();
            let_sleep(&pool);
            pool.install(|| through_each_call(&|| dig(32 * MIB)));
        }
    });
}

#[test]
fn the_global_pool_keeps_its_stack_size_too() {
    in_child(|| {
        Pool::builder().stack_size(48 * MIB).build_global().unwrap();
        through_each_call(&|| dig(32 * MIB));
    });
}

#[test]
fn a_larger_rust_min_stack_holds_for_tasks() {
    Child::new().env("RUST_MIN_STACK", 48 * MIB).run(|| through_each_call(&|| dig(32 * MIB)));
}

#[test]
fn a_small_thread_leaves_its_tasks_to_workers() {
    // A process of its own, as glibc may give a thread the larger stack of an earlier one.
    in_child(|| {
        for threads in SIZES {
            let pool = pool(threads);
            on_stack(256 * KIB, || pool.install(|| through_each_call(&|| dig(MIB))));
        }
    });
}

#[test]
fn a_thread_of_the_usual_size_runs_tasks_until_it_is_deep() {
    fn when_deep(floor: usize) -> (ThreadId, ThreadId) {
        let frame = black_box([0u8; 4 * KIB]);
        let ids = if frame.as_ptr().addr() > floor { when_deep(floor) } else { ids_of_a_join() };
        black_box((&frame, ids)).1
    }
    in_child(|| {
        on_stack(2 * MIB, || {
            let (caller, runner) = ids_of_a_join();
            assert_eq!(caller, runner);
            let (caller, runner) = when_deep((&raw const caller).addr() - MIB);
            assert_ne!(caller, runner);
        });
    });
}

#[test]
fn a_small_thread_does_not_wait_for_stuck_workers() {
    watchdog(|| {
        let pool = pool(1);
        let _stuck = Stuck::workers(&pool, 1);
        on_stack(256 * KIB, || pool.install(|| through_each_call(&|| dig(MIB))));
    });
}

#[test]
fn a_small_thread_runs_its_tasks_once_the_pool_has_no_threads() {
    watchdog(|| {
        let pool = pool(2);
        pool.shutdown();
        on_stack(256 * KIB, || pool.install(|| through_each_call(&|| 1)));
    });
}

#[test]
fn tasks_start_while_the_body_of_a_small_thread_waits_and_their_panics_reach_it() {
    watchdog(|| {
        let pool = pool(1);
        let_sleep(&pool);
        let call = || {
            pool.scope(|s| {
                let (sender, receiver) = mpsc::channel();
                s.spawn(move |_| sender.send(dig(MIB)).unwrap());
                assert_eq!(receiver.recv(), Ok(1));
                s.spawn(|_| std::panic::resume_unwind(Box::new(7)));
            });
        };
        let caught = || std::panic::catch_unwind(std::panic::AssertUnwindSafe(call));
        assert_eq!(on_stack(256 * KIB, caught).unwrap_err().downcast_ref(), Some(&7));
    });
}

/// The limits are what rayon takes.
#[test]
#[cfg(all(target_arch = "x86_64", not(debug_assertions), not(feature = "tracing")))]
fn nests_are_no_deeper_than_on_rayon() {
    fn here() -> usize {
        black_box(&raw const *black_box(&black_box(0u8))).addr()
    }
    fn scopes(depth: u32) -> usize {
        let mut deepest = 0;
        if depth == 0 {
            return here();
        }
        scope(|s| s.spawn(|_| deepest = scopes(depth - 1)));
        deepest
    }
    fn joins(depth: u32) -> usize {
        if depth == 0 { here() } else { join(|| joins(depth - 1), || ()).0 }
    }
    fn loops(depth: u32) -> usize {
        if depth == 0 {
            return here();
        }
        (0..2_u32).into_par_iter().map(|at| if at == 0 { loops(depth - 1) } else { 0 }).sum()
    }
    watchdog(|| {
        let pool = pool(1);
        for (nest, limit) in [(scopes as fn(u32) -> usize, 288), (joins, 208), (loops, 656)] {
            let bytes = pool.run(|| (nest(100) - nest(1100)) / 1000);
            assert!(bytes <= limit, "{bytes} bytes for each level, and not {limit}");
        }
    });
}

mod coroutines {
    use corosensei::{Coroutine, CoroutineResult};

    use super::*;

    /// A call that suspends its coroutine in the middle.
    type Call = fn(&Pool, &dyn Fn());

    const CALLS: [Call; 4] = [
        |_, suspend| scope(|s| (s.spawn(|_| ()), suspend(), s.spawn(|_| ())).0),
        |pool, suspend| pool.install(suspend),
        |_, suspend| CancelToken::new().run(suspend),
        |_, suspend| stream(0..1).map(|n| n).for_each(|_| suspend()),
    ];

    fn suspended_in(call: Call) -> Coroutine<(), (), ()> {
        let mut coroutine =
            Coroutine::new(move |yielder, ()| call(&pool(2), &|| yielder.suspend(())));
        assert_eq!(coroutine.resume(()), CoroutineResult::Yield(()));
        coroutine
    }

    /// Runs `test` on a caller or a worker of the global pool.
    fn on_side(is_worker: bool, test: impl FnOnce() + Send) {
        if is_worker { leafcutter::global().run(test) } else { test() }
    }

    #[test]
    fn calls_that_end_in_order_work() {
        watchdog(|| {
            for is_worker in [false, true] {
                on_side(is_worker, || {
                    let suspended =
                        Vec::from_iter(CALLS.iter().chain(&CALLS).copied().map(suspended_in));
                    through_each_call(&|| 1);
                    for mut coroutine in suspended.into_iter().rev() {
                        assert_eq!(coroutine.resume(()), CoroutineResult::Return(()));
                    }
                });
            }
        });
    }

    #[test]
    fn calls_that_end_out_of_order_abort_and_say_why() {
        for (at, first) in CALLS.into_iter().enumerate() {
            for (second, is_worker) in [(first, false), (first, true), (CALLS[at ^ 1], true)] {
                let stderr = Child::new().run_to_abort(move || {
                    on_side(is_worker, || {
                        let (mut first, _second) = (suspended_in(first), suspended_in(second));
                        first.resume(());
                    });
                });
                stderr.inspect(|text| assert!(text.contains("stackful coroutine"), "{at}: {text}"));
            }
        }
    }
}
