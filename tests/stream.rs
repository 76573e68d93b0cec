//! What a stream delivers, how much it holds, and how it stops.

mod common;
#[path = "stream/frugality.rs"]
mod frugality;
#[path = "stream/stages.rs"]
mod stages;

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use common::{Gate, SIZES, at_each_size, pool, watchdog};
use leafcutter::{CancelToken, Stream, checkpoint, current_num_threads, join, stream};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

#[derive(Clone, Copy, Debug)]
struct Mode {
    is_live: bool,
    is_unordered: bool,
}

const MODES: [Mode; 4] = [
    Mode { is_live: false, is_unordered: false },
    Mode { is_live: false, is_unordered: true },
    Mode { is_live: true, is_unordered: false },
    Mode { is_live: true, is_unordered: true },
];

impl Mode {
    fn stream<I: Iterator<Item: Send> + Send>(self, source: I) -> Stream<I> {
        let stream = if self.is_live { stream(source).live() } else { stream(source) };
        if self.is_unordered { stream.unordered() } else { stream }
    }
}

fn in_each_mode(test: impl Fn(Mode, usize) + Send + 'static) {
    at_each_size(move |pool, threads| {
        MODES.into_iter().for_each(|mode| pool.install(|| test(mode, threads)));
    });
}

/// Counts the items that are alive. A double drop underflows, and so shows too.
#[derive(Default)]
struct Census {
    alive: AtomicUsize,
    peak: AtomicUsize,
    born: AtomicUsize,
}

struct Item<'a>(usize, &'a Census);

impl Census {
    fn items(&self) -> impl Iterator<Item = Item<'_>> {
        (0..).map(|number| {
            self.born.fetch_add(1, SeqCst);
            self.peak.fetch_max(self.alive.fetch_add(1, SeqCst) + 1, SeqCst);
            Item(number, self)
        })
    }
}

impl Drop for Item<'_> {
    fn drop(&mut self) {
        self.1.alive.fetch_sub(1, SeqCst);
    }
}

/// Panics without a message on the terminal.
fn fail_if(condition: bool, stage: &'static str) {
    if condition {
        resume_unwind(Box::new(stage));
    }
}

#[test]
fn results_equal_the_sequential_ones() {
    watchdog(|| {
        let pools = SIZES.map(pool);
        let config = Config { cases: 150, rng_seed: RngSeed::Fixed(4), ..Config::default() };
        let inputs = prop::collection::vec(any::<u16>(), 0..600);
        let window = prop::option::of(prop_oneof![1..9usize, 1..700usize, Just(usize::MAX)]);
        let cases = (inputs, window, 0..SIZES.len(), 0..MODES.len());
        let f = |input: &u16| {
            if input.is_multiple_of(64) {
                thread::yield_now();
            }
            input.to_string()
        };
        let outcome = TestRunner::new(config).run(&cases, |(inputs, window, size, mode)| {
            let (mode, mut results) = (MODES[mode], Vec::new());
            let mut expected: Vec<_> = inputs.iter().map(f).collect();
            let stream = window.into_iter().fold(mode.stream(inputs.iter()), Stream::window);
            pools[size].install(|| stream.map(f).for_each(|result| results.push(result)));
            if mode.is_unordered {
                results.sort();
                expected.sort();
            }
            prop_assert_eq!(results, expected);
            Ok(())
        });
        outcome.unwrap();
    });
}

#[test]
fn many_tiny_items_arrive_in_order() {
    at_each_size(|pool, _| {
        let mut expected = 0..200_000;
        let doubles = stream(expected.clone()).map(|n| 2 * n);
        pool.install(|| doubles.for_each(|double| assert_eq!(Some(double / 2), expected.next())));
        assert_eq!(expected.next(), None);
    });
}

#[test]
fn source_and_sink_stay_on_the_caller_and_the_source_ends_once() {
    at_each_size(|pool, _| {
        let (caller, pulls) = (thread::current().id(), Rc::new(Cell::new(0)));
        let source = std::iter::from_fn(|| {
            assert_eq!(thread::current().id(), caller);
            pulls.set(pulls.get() + 1);
            (pulls.get() != 100).then_some(())
        });
        let sink = |()| assert_eq!(thread::current().id(), caller);
        pool.install(|| stream(source).map(|()| ()).for_each(sink));
        assert_eq!(pulls.get(), 100);
    });
}

#[test]
fn no_more_items_are_alive_than_the_window() {
    in_each_mode(|mode, _| {
        for window in [1, 2, 7, 100] {
            let census = Census::default();
            mode.stream(census.items().take(1000)).window(window).map(|item| item).for_each(drop);
            assert!(census.peak.load(SeqCst) <= window, "{mode:?}");
            assert_eq!((census.born.load(SeqCst), census.alive.load(SeqCst)), (1000, 0));
        }
    });
}

#[test]
fn the_window_fills_behind_a_slow_item() {
    watchdog(|| {
        let (full, mut results) = (Gate::default(), Vec::new());
        let source = (0..200).inspect(|&n| {
            if n == 99 {
                full.open();
            }
        });
        let slow_first = stream(source).window(100).map(|n| {
            if n == 0 {
                full.wait();
            }
            n
        });
        pool(2).install(|| slow_first.for_each(|n| results.push(n)));
        assert!(results.into_iter().eq(0..200));
    });
}

#[test]
fn the_default_window_stays_small_if_any_stage_is_slow() {
    at_each_size(|pool, threads| {
        for slow_stage in 0..3 {
            let census = Census::default();
            let pass = |stage| {
                if stage == slow_stage {
                    thread::sleep(Duration::from_millis(1));
                }
            };
            let source = census.items().take(6 * threads + 10).inspect(|_| pass(0));
            pool.install(|| stream(source).map(|item| (pass(1), item)).for_each(|_| pass(2)));
            assert!(census.peak.load(SeqCst) <= 2 * threads, "stage {slow_stage}");
        }
    });
}

#[test]
fn the_default_window_has_a_bound() {
    at_each_size(|pool, threads| {
        let census = Census::default();
        pool.install(|| stream(census.items().take(50_000)).map(|item| item).for_each(drop));
        assert!(census.peak.load(SeqCst) <= 1024 * threads);
    });
}

#[test]
#[should_panic = "window must be at least 1"]
fn a_window_of_zero_panics() {
    let _ = stream(0..1).window(0);
}

#[test]
fn an_error_stops_an_endless_source() {
    in_each_mode(|mode, _| {
        let (census, mut delivered) = (Census::default(), 0);
        let outcome = mode.stream(census.items()).window(8).map(|item| item).try_for_each(|item| {
            assert!(mode.is_unordered || item.0 == delivered);
            delivered += 1;
            if delivered == 50 { Err("enough") } else { Ok(()) }
        });
        assert_eq!((outcome, delivered), (Err("enough"), 50));
        assert!(census.born.load(SeqCst) < 50 + 8, "{mode:?}");
        assert_eq!(census.alive.load(SeqCst), 0);
    });
}

#[test]
fn a_panic_in_any_stage_resumes_and_drops_each_item_once() {
    in_each_mode(|mode, _| {
        for (stage, at) in ["source", "f", "sink"].map(|s| [(s, 0), (s, 5), (s, 3000)]).concat() {
            let census = Census::default();
            let check = |item: &Item, here| fail_if(here == stage && item.0 == at, here);
            let payload = catch_unwind(AssertUnwindSafe(|| {
                mode.stream(census.items().inspect(|item| check(item, "source")))
                    .map(|item| (check(&item, "f"), item).1)
                    .for_each(|item| check(&item, "sink"));
            }));
            assert_eq!(payload.unwrap_err().downcast_ref(), Some(&stage), "{mode:?}");
            assert_eq!(census.alive.load(SeqCst), 0, "{mode:?}, {stage}");
        }
    });
}

#[test]
fn a_leftover_that_panics_in_its_destructor_does_not_hide_the_first_panic() {
    struct Bomb<'a>(Item<'a>);
    impl Drop for Bomb<'_> {
        fn drop(&mut self) {
            fail_if(self.0.0 == 1, "drop");
        }
    }
    at_each_size(|pool, _| {
        let census = Census::default();
        let source = census.items().inspect(|item| fail_if(item.0 == 3, "source")).map(Bomb);
        let gate = Gate::default();
        struct OpenOnDrop<'a>(&'a Gate);
        impl Drop for OpenOnDrop<'_> {
            fn drop(&mut self) {
                self.0.open();
            }
        }
        // Item 0 ends only once the source is gone, so that nothing is delivered.
        let opener = OpenOnDrop(&gate);
        let source = source.inspect(move |_| _ = &opener);
        let bombs = stream(source).window(8).map(|bomb| (gate.wait(), bomb));
        let payload = catch_unwind(AssertUnwindSafe(|| pool.install(|| bombs.for_each(drop))));
        assert_eq!(payload.unwrap_err().downcast_ref(), Some(&"source"));
        assert_eq!(census.alive.load(SeqCst), 0);
    });
}

fn fib(n: u32) -> u32 {
    if n < 2 {
        return n;
    }
    let (a, b) = join(|| fib(n - 1), || fib(n - 2));
    a + b
}

#[test]
fn every_stage_may_fork_and_stream_in_the_same_pool() {
    let test = |mode: Mode, threads| {
        let nested = move || {
            assert_eq!(current_num_threads(), threads);
            let mut sum = 0;
            stream(0..8).map(fib).for_each(|n| sum += n);
            sum
        };
        let mut total = 0;
        let source = (0..30).map(|_| nested());
        mode.stream(source).map(|n| n + nested()).for_each(|n| total += n + nested());
        assert_eq!(total, 30 * 3 * 33);
    };
    in_each_mode(test);
    at_each_size(move |pool, threads| {
        pool.run(|| MODES.into_iter().for_each(|mode| test(mode, threads)))
    });
}

#[test]
fn every_stage_inherits_the_token_and_no_item_is_skipped() {
    in_each_mode(|mode, _| {
        let token = CancelToken::new();
        for is_cancelled in [false, true] {
            let check = || assert_eq!(checkpoint().is_err(), is_cancelled);
            let mut delivered = 0;
            token.run(|| {
                mode.stream((0..200).map(|_| check())).map(|()| join(check, check)).for_each(
                    |_| {
                        check();
                        delivered += 1;
                    },
                );
            });
            assert_eq!(delivered, 200);
            token.cancel();
        }
    });
}

#[test]
fn a_token_in_the_source_or_sink_does_not_reach_the_items() {
    in_each_mode(|mode, _| {
        let token = CancelToken::new();
        token.cancel();
        let fork = || token.run(|| fib(6));
        mode.stream((0..200).map(|_| fork())).map(|_| checkpoint()).for_each(|result| {
            assert_eq!((result, fork()), (Ok(()), 8));
        });
    });
}

#[test]
fn one_thread_starts_items_in_order() {
    watchdog(|| {
        let (pool, started) = (pool(1), Mutex::new(Vec::new()));
        let record = |n| {
            started.lock().unwrap().push(n);
            thread::sleep(Duration::from_micros(50));
        };
        pool.run(|| stream(0..300).window(64).map(record).for_each(drop));
        assert!(started.lock().unwrap().iter().copied().eq(0..300));
    });
}
