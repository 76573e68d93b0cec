//! Progress bars count finished items.
#![cfg(feature = "indicatif")]

mod common;

use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use common::work::Count;
use common::{Stuck, from_each_side, pool, until, watchdog};
use indicatif::ProgressBar;
use leafcutter::prelude::*;
use leafcutter::stream;

/// Where a new bar stands after `job`.
fn position_after(job: impl FnOnce(ProgressBar)) -> u64 {
    let bar = ProgressBar::hidden();
    job(bar.clone());
    assert!(!bar.is_finished(), "the bar is the caller's to finish");
    bar.position()
}

/// Takes longer than a batch may.
fn slow_item() {
    let start = Instant::now();
    until(|| start.elapsed() > Duration::from_micros(100));
}

#[test]
fn loops_count_each_item_that_passes() {
    from_each_side(|_, _| {
        for len in [0, 1, 127, 10_000u64] {
            let all = || (0..len).into_par_iter();
            let sum = (0..len).sum::<u64>();
            assert_eq!(all().progress().sum::<u64>(), sum);
            assert_eq!(all().filter(|_| true).progress().sum::<u64>(), sum);

            let collect =
                |bar| assert!(all().progress_with(bar).collect::<Vec<_>>().into_iter().eq(0..len));
            let zip = |bar| all().progress_with(bar).enumerate().zip(all()).for_each(drop);
            let fold = |bar| all().progress_with(bar).fold(|| (), |(), _| ()).for_each(drop);
            let then_filter = |bar| all().progress_with(bar).filter(|_| false).for_each(drop);
            let search = |bar| assert!(all().progress_with(bar).all(|n| n < len));
            let jobs: [&dyn Fn(ProgressBar); 5] = [&collect, &zip, &fold, &then_filter, &search];
            assert_eq!(jobs.map(position_after), [len; 5]);

            let odd = |bar| all().filter(|n| n % 2 == 1).progress_with(bar).for_each(drop);
            let twice = |bar| all().flat_map_iter(|n| [n, n]).progress_with(bar).for_each(drop);
            assert_eq!((position_after(odd), position_after(twice)), (len / 2, 2 * len));
        }
    });
}

#[test]
fn a_loop_that_stops_early_counts_only_what_finished() {
    from_each_side(|_, _| {
        let finished = Count::default();
        let items = |bar| (0..100_000).into_par_iter().progress_with(bar);
        let found =
            position_after(|bar| assert!(items(bar).any(|n| finished.bump() > 0 && n == 700)));
        assert_eq!(found, finished.get() as u64);

        let finished = Count::default();
        let item =
            |n| if n == 700 { panic::resume_unwind(Box::new(())) } else { _ = finished.bump() };
        let panicked = position_after(|bar| {
            assert!(panic::catch_unwind(AssertUnwindSafe(|| items(bar).for_each(item))).is_err());
        });
        assert_eq!(panicked, finished.get() as u64);

        let before = finished.get();
        let panicked = position_after(|bar| {
            let search = || {
                items(bar).any(|n| {
                    item(n);
                    false
                })
            };
            assert!(panic::catch_unwind(AssertUnwindSafe(search)).is_err());
        });
        assert_eq!(panicked, (finished.get() - before) as u64);
    });
}

#[test]
fn slow_items_count_one_by_one_as_they_finish() {
    watchdog(|| {
        let (pool, bar) = (pool(1), ProgressBar::hidden());
        let _stuck = Stuck::workers(&pool, 1);
        let item = |finished| {
            slow_item();
            assert_eq!(bar.position(), finished);
        };
        pool.install(|| {
            (0..20u64).into_par_iter().progress_with(bar.clone()).for_each(item);
            stream(20..40).progress_with(bar.clone()).map(|n| n).for_each(item);
        });
        assert_eq!(bar.position(), 40);
    });
}

#[test]
fn streams_count_delivered_items() {
    from_each_side(|_, _| {
        let mut sum = 0;
        stream((0..100).filter(|n| n % 2 == 0)).map(|n| n).progress().for_each(|n| sum += n);
        assert_eq!(sum, 2450);
        let source = || stream(0..3000);
        for stream in [source(), source().unordered(), source().live()] {
            assert_eq!(
                position_after(|bar| stream.map(|n| n).progress_with(bar).for_each(drop)),
                3000
            );
        }
        let stopped = position_after(|bar| {
            let endless = stream(0..).progress_with(bar).map(|n| n);
            assert_eq!(endless.try_for_each(|n| if n < 700 { Ok(()) } else { Err(n) }), Err(700));
        });
        assert_eq!(stopped, 700);
    });
}

#[test]
fn a_stream_that_waits_for_input_shows_all_it_has_delivered() {
    watchdog(|| {
        let (bar, (sender, receiver)) = (ProgressBar::hidden(), mpsc::channel());
        (0..1001).for_each(|n| sender.send(n).unwrap());
        std::thread::scope(|threads| {
            threads.spawn(|| {
                until(|| bar.position() == 1001);
                drop(sender);
            });
            stream(receiver).live().map(|n| n).progress_with(bar.clone()).for_each(drop);
        });
        assert_eq!(bar.position(), 1001);
    });
}
