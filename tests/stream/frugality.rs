//! What a stream spends on a trickle, and holds when its items turn large.

use std::sync::mpsc;

use super::common::until;
use super::*;

/// Enough quick items for the default window to reach its full size.
const QUICK: usize = 10_000;
const LARGE: usize = 100;

/// What a large item takes to fill.
fn fill() {
    thread::sleep(Duration::from_micros(300));
}

/// Checks that only a few large items for each thread were alive at once, while `run` passed
/// `QUICK` empty items and `LARGE` from the census through a stream.
fn assert_few_live(run: impl Fn(Mode, &Census) + Send + 'static) {
    watchdog(move || {
        for threads in [1, 2] {
            for mode in MODES {
                let census = Census::default();
                pool(threads).install(|| run(mode, &census));
                assert_eq!((census.born.load(SeqCst), census.alive.load(SeqCst)), (LARGE, 0));
                let peak = census.peak.load(SeqCst);
                assert!(peak <= 48, "{peak} at once on {threads} threads, {mode:?}");
            }
        }
    });
}

fn make(census: &Census, n: usize) -> Option<Item<'_>> {
    (n >= QUICK).then(|| (fill(), census.items().next()).1)?
}

fn use_slowly(item: Option<Item>) {
    item.inspect(|_| (0..2).for_each(|_| fill()));
}

#[test]
fn few_large_items_are_pulled_after_quick_ones() {
    assert_few_live(|mode, census| {
        let source = (0..QUICK + LARGE).map(|n| make(census, n));
        mode.stream(source).map(use_slowly).for_each(drop);
    });
}

#[test]
fn few_large_results_are_made_after_quick_ones() {
    assert_few_live(|mode, census| {
        mode.stream(0..QUICK + LARGE).map(|n| make(census, n)).for_each(use_slowly);
    });
}

#[test]
fn few_large_items_wait_for_a_serial_stage_after_quick_ones() {
    assert_few_live(|mode, census| {
        let items = mode.stream(0..QUICK + LARGE).map(|n| make(census, n));
        items.serial(use_slowly).for_each(drop);
    });
}

#[test]
fn few_large_results_are_made_after_quick_items_that_were_filtered_out() {
    assert_few_live(|mode, census| {
        let items = mode.stream(0..QUICK + LARGE).filter(|&n| n >= QUICK).serial(|n| n);
        items.map(|n| make(census, n)).for_each(use_slowly);
    });
}

#[test]
fn items_that_turn_slow_all_run_while_the_source_waits_for_them() {
    at_each_size(|pool, _| {
        let done = AtomicUsize::new(0);
        let end = std::iter::from_fn(|| (until(|| done.load(SeqCst) == QUICK + LARGE), None).1);
        let items = stream((0..QUICK + LARGE).chain(end)).map(|n| {
            (n >= QUICK).then(fill);
            done.fetch_add(1, SeqCst);
        });
        assert_eq!(pool.install(|| items.collect::<Vec<_>>()).len(), QUICK + LARGE);
    });
}

#[test]
fn the_window_grows_again_after_slow_items() {
    watchdog(|| {
        let (pulled, mut delivered) = (Cell::new(0), 0);
        let source = (0..).inspect(|_| pulled.set(pulled.get() + 1));
        let items = stream(source).map(|n| (QUICK..QUICK + LARGE).contains(&n).then(fill));
        let sink = |_| {
            delivered += 1;
            let has_grown = delivered > 2 * QUICK && pulled.get() > delivered + 64;
            if has_grown { Err(()) } else { Ok(()) }
        };
        assert_eq!(pool(2).install(|| items.try_for_each(sink)), Err(()));
    });
}

#[test]
fn the_caller_runs_a_trickle_of_quick_items_and_wakes_no_worker() {
    watchdog(|| {
        for is_live in [false, true] {
            let (pool, caller) = (pool(4), thread::current().id());
            let (sender, receiver) = mpsc::channel();
            let trickle = thread::spawn(move || {
                for n in 0..100 {
                    thread::sleep(Duration::from_millis(2));
                    sender.send(n).unwrap();
                }
            });
            let items = Mode { is_live, is_unordered: false }.stream(receiver.into_iter());
            let runners: Vec<_> = pool.install(|| items.map(|_| thread::current().id()).collect());
            trickle.join().unwrap();
            let handed_over = runners.iter().filter(|&&runner| runner != caller).count();
            assert!(runners.len() == 100 && handed_over < 50, "{handed_over}, live: {is_live}");
        }
    });
}

#[test]
fn the_caller_runs_only_the_first_slow_item_after_a_trickle_alone() {
    watchdog(|| {
        let (pool, caller) = (pool(3), thread::current().id());
        let holds_up_the_source = |&first: &usize| {
            let pulled = AtomicUsize::new(0);
            let source = (0..first + 3).inspect(|&n| {
                (n < first).then(fill);
                pulled.store(n, SeqCst);
            });
            let items = stream(source).window(8).map(|n| {
                (n >= first).then(fill);
                n == first + 1 && thread::current().id() == caller && pulled.load(SeqCst) == n
            });
            pool.install(|| items.collect::<Vec<_>>()).contains(&true)
        };
        // Each place in a lap of pulls. A worker may not yet have timed the first slow item.
        assert!((16..24).filter(holds_up_the_source).count() < 4);
    });
}

#[test]
fn an_item_of_a_live_trickle_starts_while_the_sink_blocks() {
    at_each_size(|pool, _| {
        let (in_sink, last_ran) = (Gate::default(), Gate::default());
        let pause = |&n: &u32| if n == 30 { in_sink.wait() } else { (0..3).for_each(|_| fill()) };
        let items = stream((0..=30).inspect(pause)).live().map(|n| {
            (n == 30).then(|| last_ran.open());
            n
        });
        let sink = |n| _ = (n == 29).then(|| (in_sink.open(), last_ran.wait()));
        pool.install(|| items.for_each(sink));
    });
}
