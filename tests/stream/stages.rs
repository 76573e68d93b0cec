//! Streams of several stages.

use std::collections::HashSet;
use std::sync::Barrier;
use std::sync::atomic::AtomicBool;

use leafcutter::Cancelled;

use super::common::{Stuck, until};
use super::*;

#[test]
fn stages_give_what_the_iterators_methods_do() {
    watchdog(|| {
        let pools = SIZES.map(pool);
        let config = Config { cases: 100, rng_seed: RngSeed::Fixed(9), ..Config::default() };
        let inputs = prop::collection::vec(any::<u16>(), 0..600);
        let window = prop::option::of(prop_oneof![1..9usize, 1..700usize, Just(usize::MAX)]);
        let cases = (inputs, window, 1..5u64, 0..SIZES.len(), 0..MODES.len());
        let widen = |input: &u16| {
            if input.is_multiple_of(64) {
                thread::yield_now();
            }
            u64::from(*input)
        };
        // Each result depends on all earlier items and on their order.
        let running_hash = |mut hash: u64| {
            move |n: u64| {
                hash = (hash.wrapping_mul(31) ^ n) % 1_000_003;
                hash
            }
        };
        let outcome = TestRunner::new(config).run(&cases, |(inputs, window, keep, size, mode)| {
            let (mode, is_kept) = (MODES[mode], |n: &u64| n.is_multiple_of(keep));
            let halve = |n: u64| (!n.is_multiple_of(7)).then_some(n / 2);
            let expected = inputs.iter().map(widen).filter(is_kept).map(running_hash(1));
            let expected = expected.map(running_hash(2)).filter_map(halve).map(running_hash(3));
            let mut expected: Vec<_> = expected.filter(is_kept).map(|n| n.to_string()).collect();
            let stream = window.into_iter().fold(mode.stream(inputs.iter()), Stream::window);
            let stream = stream.map(widen).filter(is_kept).serial(running_hash(1));
            let stream = stream.serial(running_hash(2)).filter_map(halve).serial(running_hash(3));
            let stream = stream.filter(is_kept).map_init(|| (), |(), n| n.to_string());
            let mut results: Vec<_> = pools[size].install(|| stream.collect());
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
fn a_stream_needs_no_map() {
    in_each_mode(|mode, _| {
        let mut seen = Vec::new();
        mode.stream(0..500).for_each(|n| seen.push(n));
        let doubles: Vec<_> = mode.stream(500..999).serial(|n| (seen.push(n), 2 * n).1).collect();
        assert!(seen.into_iter().eq(0..999) && doubles.into_iter().eq((1000..1998).step_by(2)));
        assert_eq!(mode.stream(0..0).serial(|n| n).collect::<Vec<u8>>().len(), 0);
        assert!(
            mode.stream(0..500).filter(|_| false).serial(|n| n).collect::<Vec<u32>>().is_empty()
        );
    });
}

#[test]
fn a_stream_without_stages_delivers_each_item_before_the_next_pull() {
    let delivered = Cell::new(0);
    let source = (0..100).inspect(|&n| assert_eq!(n, delivered.get()));
    stream(source).for_each(|_| delivered.set(delivered.get() + 1));
    assert_eq!(delivered.get(), 100);
}

#[test]
fn adjacent_stages_run_on_one_thread() {
    in_each_mode(|mode, _| {
        let here = || thread::current().id();
        let ids = mode.stream(0..500).map(|_| here()).filter(|&id| id == here());
        let same = ids.map_init(|| (), |(), id| id).filter_map(|id| (id == here()).then_some(1));
        assert_eq!(same.collect::<Vec<u8>>().len(), 500);
    });
}

#[test]
fn one_window_bounds_many_stages() {
    in_each_mode(|mode, _| {
        for window in [1, 2, 7] {
            let census = Census::default();
            let items = mode.stream(census.items().take(300)).window(window);
            let items = items.map(|it| it).serial(|it| it).filter(|it| it.0 % 3 > 0);
            let items = items.serial(|it| it).map(|it| it).serial(|it| it).map(|it| it);
            assert_eq!(items.serial(|it| it).map(|it| it.0).collect::<HashSet<_>>().len(), 200);
            assert!(census.peak.load(SeqCst) <= window, "{mode:?}");
            assert_eq!(census.alive.load(SeqCst), 0);
        }
    });
}

#[test]
fn the_other_stages_go_on_beside_a_serial_one() {
    watchdog(|| {
        // Four stages are each in one item at once, while the caller is in the source.
        let (meeting, has_met) = (Barrier::new(4), Gate::default());
        let meet_at = |at| {
            let (meeting, has_met) = (&meeting, &has_met);
            move |n| {
                if n == at {
                    meeting.wait();
                    has_met.open();
                }
                n
            }
        };
        let source = (0..4).chain(std::iter::from_fn(|| (has_met.wait(), None).1));
        let items = stream(source).window(5).map(meet_at(3)).serial(meet_at(2));
        let items = items.serial(meet_at(1)).map(meet_at(0));
        assert_eq!(pool(5).install(|| items.collect::<Vec<_>>()), [0, 1, 2, 3]);
    });
}

#[test]
fn a_blocked_serial_stage_holds_back_no_earlier_item_even_after_quick_ones() {
    watchdog(|| {
        let (pool, caller) = (pool(3), thread::current().id());
        let delivered = AtomicUsize::new(0);
        let items = stream(0..10_000).map(|n| n).serial(|n| {
            if n % 1009 == 1008 && thread::current().id() != caller {
                until(|| delivered.load(SeqCst) == n);
            }
        });
        pool.install(|| items.map(|()| ()).for_each(|()| _ = delivered.fetch_add(1, SeqCst)));
        assert_eq!(delivered.load(SeqCst), 10_000);
    });
}

#[test]
fn the_caller_runs_all_stages_alone_when_every_worker_is_stuck() {
    at_each_size(|pool, threads| {
        let _stuck = Stuck::workers(pool, threads);
        for mode in MODES {
            let items = mode.stream(0..500).map(|_| fib(3)).serial(|n| n + fib(3)).map(|n| n + 1);
            assert_eq!(pool.install(|| items.collect::<Vec<_>>()), [5; 500]);
        }
    });
}

#[test]
fn map_init_makes_one_value_for_each_thread_and_drops_it_once() {
    in_each_mode(|mode, _| {
        let (census, threads) = (Census::default(), Mutex::new(HashSet::new()));
        let init = || (census.items().next(), AtomicBool::new(false));
        let use_alone = |(_, is_in_use): &mut (_, AtomicBool), n: u32| {
            assert!(!is_in_use.swap(true, SeqCst));
            threads.lock().unwrap().insert(thread::current().id());
            thread::yield_now();
            is_in_use.store(false, SeqCst);
            n
        };
        mode.stream(0..0).map_init(init, use_alone).for_each(drop);
        assert_eq!(census.born.load(SeqCst), 0);
        mode.stream(0..500).map_init(init, use_alone).for_each(drop);
        assert!((1..=threads.lock().unwrap().len()).contains(&census.born.load(SeqCst)));
        assert_eq!(census.alive.load(SeqCst), 0);
    });
}

#[test]
fn collecting_into_a_result_stops_an_endless_source_at_the_first_error() {
    in_each_mode(|mode, _| {
        let census = Census::default();
        let items = mode.stream(census.items()).map(|it| it).serial(|it| it);
        let outcome: Result<Vec<_>, _> =
            items.map(|it| if it.0 == 70 { Err(it.0) } else { Ok(it) }).collect();
        assert_eq!((outcome.err(), census.alive.load(SeqCst)), (Some(70), 0));
    });
}

#[test]
fn a_pulled_item_runs_while_a_collection_blocks() {
    struct Waiting;
    impl<'a> FromIterator<&'a Gate> for Waiting {
        fn from_iter<I: IntoIterator<Item = &'a Gate>>(gates: I) -> Waiting {
            gates.into_iter().for_each(Gate::wait);
            Waiting
        }
    }
    at_each_size(|pool, _| {
        let (pulled, ran) = (Gate::default(), Gate::default());
        let source = (0..2).inspect(|&n| _ = (n == 1).then(|| pulled.open()));
        let items = stream(source).live().map(|n| {
            if n == 0 {
                pulled.wait()
            } else {
                ran.open()
            }
            &ran
        });
        let Waiting = pool.install(|| items.collect());
    });
}

#[test]
fn a_panic_in_any_of_many_stages_resumes_and_drops_each_value_once() {
    in_each_mode(|mode, _| {
        for stage in ["init", "map", "filter", "first serial", "second serial", "last map"] {
            for at in [0, 700] {
                let (census, scratch) = (Census::default(), Census::default());
                let check = |item: &Item, here| fail_if(here == stage && item.0 == at, here);
                let init = || (fail_if(stage == "init", stage), scratch.items().next());
                let payload = catch_unwind(AssertUnwindSafe(|| {
                    mode.stream(census.items())
                        .map_init(init, |_, it| (check(&it, "map"), it).1)
                        .filter(|it| (check(it, "filter"), it.0 % 3 < 2).1)
                        .serial(|it| (check(&it, "first serial"), it).1)
                        .serial(|it| (check(&it, "second serial"), it).1)
                        .map(|it| (check(&it, "last map"), it).1)
                        .collect::<Vec<_>>()
                }));
                assert_eq!(payload.err().unwrap().downcast_ref(), Some(&stage), "{mode:?}");
                assert_eq!([&census, &scratch].map(|it| it.alive.load(SeqCst)), [0, 0], "{stage}");
            }
        }
    });
}

#[test]
fn serial_stages_inherit_the_pool_and_the_token() {
    in_each_mode(|mode, threads| {
        let token = CancelToken::new();
        token.cancel();
        let look = |_| (current_num_threads(), join(checkpoint, checkpoint).1);
        let seen: Vec<_> = token.run(|| mode.stream(0..100).map(|n| n).serial(look).collect());
        assert_eq!(seen, [(threads, Err(Cancelled)); 100]);
    });
}

#[test]
fn the_results_of_a_burst_are_delivered_before_the_pull_after_the_next() {
    watchdog(|| {
        let (done, delivered) = (AtomicUsize::new(0), Cell::new(0));
        let source = (0..5).inspect(|&n| match n {
            3 => (until(|| done.load(SeqCst) == 3), thread::sleep(Duration::from_millis(2))).1,
            // The third may not quite have been ready.
            4 => assert!(delivered.get() >= 2),
            _ => {}
        });
        // Serial, so that an item is ready before the next is done.
        let items = stream(source).window(5).serial(|_| done.fetch_add(1, SeqCst));
        pool(2).install(|| items.for_each(|_| delivered.set(delivered.get() + 1)));
    });
}

#[test]
fn a_slow_sink_does_not_empty_the_window_of_a_quick_source() {
    watchdog(|| {
        for window in [4, 24] {
            let (pulled, done, mut starved) = (Cell::new(0), AtomicUsize::new(0), 0);
            let source = (0..).take_while(|&n| n < 12 * window);
            let items = stream(source.inspect(|_| pulled.set(pulled.get() + 1))).window(window);
            // Too slow for the caller to run them as a trickle.
            let items = items.map(|n| {
                thread::sleep(Duration::from_micros(300));
                done.fetch_add(1, SeqCst);
                n
            });
            pool(2).install(|| {
                items.for_each(|n| {
                    until(|| done.load(SeqCst) == pulled.get());
                    thread::sleep(Duration::from_millis(1));
                    starved += usize::from(pulled.get() == n + 1);
                });
            });
            // A caller that delivered all before it pulled would be alone with one of each window.
            assert!(starved < 9, "{starved} items were alone in a window of {window}");
        }
    });
}
