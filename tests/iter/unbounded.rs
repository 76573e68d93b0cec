//! Sources that are endless, of unknown length, or too long to count.

use std::panic::catch_unwind;
use std::sync::{Barrier, mpsc};

use leafcutter::iter::{once, repeat};

use super::common::work::{caught, throw};
use super::*;

#[test]
fn endless_loops_end_when_they_have_enough() {
    at_each_size(|pool, _| {
        pool.install(|| {
            assert_eq!(repeat(0.5).take_any(1000).sum::<f64>(), 500.0);
            assert_eq!(repeat(1).take_any(2).chain(once(2)).collect::<Vec<_>>(), [1, 1, 2]);
            assert_eq!(repeat(()).flat_map(|()| repeat(1)).take_any(9).count(), 9);
            assert_eq!(once(()).flat_map_iter(|()| 0..).take_any(9).count(), 9);
            assert_eq!(repeat(None::<u8>).while_some().count(), 0);
            let low: Vec<_> = (0..u64::MAX).into_par_iter().take_any_while(|&n| n < 99).collect();
            assert!(low.iter().all(|&n| n < 99));
        });
    });
}

#[test]
fn a_bridge_yields_each_item_once_on_all_threads() {
    at_each_size(|pool, threads| {
        let mut all: Vec<_> = pool.install(|| (0..5000).par_bridge().collect());
        all.sort();
        assert!(all.into_iter().eq(0..5000));
        let barrier = Barrier::new(threads);
        pool.install(|| (0..threads).par_bridge().for_each(|_| _ = barrier.wait()));
    });
}

#[test]
fn a_bridge_holds_no_item_back() {
    at_each_size(|pool, _| {
        let (sender, receiver) = mpsc::channel();
        sender.send(0).unwrap();
        let fed_back = receiver.into_iter().take(300).par_bridge();
        pool.install(|| fed_back.for_each(|n| _ = sender.send(n + 1)));
    });
}

#[test]
fn an_endless_bridge_ends_at_a_match_an_error_or_a_panic() {
    at_each_size(|pool, _| {
        pool.install(|| {
            let only_match = || (0_u64..).par_bridge().filter(|&n| n == 3000);
            assert_eq!(only_match().find_first(|_| true), Some(3000));
            assert_eq!(only_match().try_for_each(Err), Err(3000));
            assert_eq!(only_match().take_any(1).count(), 1);
            assert_eq!(caught::<u64, _>(|| only_match().for_each(throw)), 3000);
            let failing = (0_u64..).inspect(|&n| _ = (n == 3000).then(|| throw(n)));
            assert_eq!(caught::<u64, _>(|| failing.par_bridge().count()), 3000);
        });
    });
}

#[test]
fn a_bridge_asks_for_nothing_after_the_end() {
    at_each_size(|pool, _| {
        let mut calls = 0;
        let unfused = std::iter::from_fn(|| {
            calls += 1;
            (calls != 100).then_some(())
        });
        assert_eq!(pool.install(|| unfused.par_bridge().count()), 99);
        assert_eq!(calls, 100);
    });
}

#[test]
fn a_range_of_2_to_the_64_items_is_right_or_panics() {
    at_each_size(|pool, _| {
        pool.install(|| {
            assert_eq!((0..=u128::MAX).into_par_iter().find_last(|_| true), Some(u128::MAX));
            assert_eq!((i128::MIN..0).into_par_iter().find_first(|_| true), Some(i128::MIN));
            assert_eq!((0..=u64::MAX).into_par_iter().find_first(|&n| n > 9), Some(10));
            assert_eq!(
                (0..u64::MAX).into_par_iter().map(|n| n).step_by(1 << 30).rev().take(1).count(),
                1
            );
        });
    });
    let all = || (0..=u64::MAX).into_par_iter();
    let misuses: [&(dyn Fn() + std::panic::RefUnwindSafe); 4] = [
        &|| _ = all().step_by(3),
        &|| _ = all().enumerate().rev(),
        &|| _ = all().chain([0]).any(|_| true),
        &|| _ = all().find_last(|_| true),
    ];
    for misuse in misuses {
        let payload = catch_unwind(misuse).unwrap_err();
        let text = payload.downcast_ref::<String>().map(String::as_str);
        assert!(text.or(payload.downcast_ref().copied()).unwrap().contains("length overflow"));
    }
}

#[test]
fn a_resize_does_not_move_the_items_after_a_bridge() {
    /// Shrinks the pool when it is dropped.
    struct Shrinks<'a>(&'a leafcutter::Pool);
    impl Drop for Shrinks<'_> {
        fn drop(&mut self) {
            self.0.resize(1).unwrap();
        }
    }
    at_each_size(|pool, _| {
        // `take` drops its surplus after the loop has been measured, and before the bridge opens.
        let none = vec![Shrinks(pool)].into_par_iter().take(0).map(|_| 0);
        let all = none.chain((1..2).par_bridge().chain(2..4));
        assert_eq!(pool.install(|| all.collect::<Vec<_>>()), [1, 2, 3]);
    });
}
