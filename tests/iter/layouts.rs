//! Adaptors that move, join or nest the items of their base.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Barrier};

use leafcutter::iter::{Either, empty, once, repeat_n};

use super::common::work::{caught, throw};
use super::*;

#[track_caller]
fn same<T: PartialEq + std::fmt::Debug + Send>(
    parallel: impl ParallelIterator<Item = T>,
    sequential: impl IntoIterator<Item = T>,
) {
    assert_eq!(parallel.collect::<Vec<_>>(), Vec::from_iter(sequential));
}

#[test]
fn layouts_match_std() {
    for_inputs!(|values, par| {
        let seq = || values.iter().copied();
        let (some, step) = (values.len() / 3, values.len() % 5 + 1);
        same(par().rev().skip(some).take(some), seq().rev().skip(some).take(some));
        same(par().step_by(step).rev(), seq().step_by(step).rev());
        same(par().chunks(step), values.chunks(step).map(<[_]>::to_vec));
        same(par().chain(0..7).enumerate(), seq().chain(0..7).enumerate());
        same(par().by_uniform_blocks(some + 1), seq());
        same(par().by_exponential_blocks(), seq());
        same((par(), 0..50).into_par_iter(), seq().zip(0..50));
        let woven = seq().enumerate().flat_map(|(at, n)| [Some(n), (at < 50).then_some(0)]);
        let rest = std::iter::repeat_n(0, 50_usize.saturating_sub(values.len()));
        same(par().interleave(repeat_n(0, 50)), woven.flatten().chain(rest));
        same(par().intersperse(0), seq().flat_map(|n| [0, n]).skip(1));
        let is_rare = |n: &i64| n % 100 == 0;
        same(
            par().filter(is_rare).intersperse(1),
            seq().filter(is_rare).flat_map(|n| [1, n]).skip(1),
        );
        assert_eq!(par().cmp(par().rev()), seq().cmp(seq().rev()));
    });
}

#[test]
fn nested_loops_match_std() {
    for_inputs!(|values, par| {
        let seq = || values.iter().copied().flat_map(|n| 0..n % 9).flat_map(|n| n..3);
        let nested = || par().flat_map(|n| 0..n % 9).map(|n| n..3).flatten();
        same(nested().chain(once(9)), seq().chain([9]));
        same(nested().map_with(Cell::new(2), |k, n| k.get() * n), seq().map(|n| 2 * n));
        assert_eq!(nested().find_first(|&n| n == 2), seq().find(|&n| n == 2));
        assert_eq!(nested().take_any(99).count(), seq().take(99).count());
        assert_eq!(nested().skip_any(99).count(), seq().skip(99).count());
        let even = |n: i64| (n % 2 == 0).then_some(n);
        same(par().flat_map(even), values.iter().copied().filter_map(even));
        same(nested().map(even).flatten(), seq().filter_map(even));
        let either = |n| if n > 0 { Either::Left(once(n)) } else { Either::Right(empty()) };
        same(par().flat_map(either), values.iter().copied().filter(|&n| n > 0));
    });
}

#[test]
fn one_inner_loop_runs_on_all_threads() {
    at_each_size(|pool, threads| {
        let all = Barrier::new(threads);
        let nested = once(()).flat_map(Some).flat_map(|()| 0..threads);
        pool.install(|| nested.for_each(|_| _ = all.wait()));
    });
}

/// Runs a pipeline over owned items to its end, to a match and to a panic, and drops one unused.
fn drops_each_item_once<P: ParallelIterator>(build: impl Fn(Vec<Arc<()>>) -> P) {
    let token = Arc::new(());
    for len in [0, 1, 2, 700] {
        let fresh = || build(vec![token.clone(); len]);
        let seen = AtomicUsize::new(0);
        drop(fresh());
        fresh().for_each(drop);
        fresh().any(|_| true);
        let fails = |_| _ = (seen.fetch_add(1, Relaxed) == len / 9).then(|| throw(()));
        let _ = catch_unwind(AssertUnwindSafe(|| fresh().for_each(fails)));
        assert_eq!(Arc::strong_count(&token), 1, "{}", std::any::type_name::<P>());
    }
}

#[test]
fn a_panic_in_building_one_sides_state_drops_the_other_sides_items() {
    at_each_size(|pool, _| {
        let token = Arc::new(());
        let items = || vec![token.clone(); 9];
        let fails = || items().into_par_iter().map_init(|| throw(()), |(), item| item);
        pool.install(|| {
            caught::<(), _>(|| fails().zip(items()).count());
            caught::<(), _>(|| fails().chain(items()).with_min_len(18).count());
            caught::<(), _>(|| (fails(), items()).into_par_iter().count());
        });
        assert_eq!(Arc::strong_count(&token), 1);
    });
}

#[test]
fn items_that_are_passed_over_are_dropped_once() {
    at_each_size(|pool, _| {
        pool.install(|| {
            let par = Vec::into_par_iter;
            drops_each_item_once(|items| par(items).rev().take(300));
            drops_each_item_once(|items| par(items).skip(300).step_by(7).take(20));
            drops_each_item_once(|items| par(items).chunks(7).rev().zip(0..20));
            drops_each_item_once(|items| par(items.clone()).chain(items).take(900));
            drops_each_item_once(|items| par(items.clone()).skip(1).interleave(items).take(901));
            drops_each_item_once(|items| par(items.clone()).take(9).interleave_shortest(items));
            drops_each_item_once(|items| par(items).map(Some).intersperse(None).take(901));
            drops_each_item_once(|items| (items.clone(), 0..300, items).into_par_iter());
            drops_each_item_once(|items| par(items).flat_map(Some));
            drops_each_item_once(|items| par(items).by_uniform_blocks(90));
            drops_each_item_once(|items| par(items).flat_map(|it| [it.clone(), it]).take_any(900));
            drops_each_item_once(|items| [items.clone(), items].into_par_iter().take(1));
        });
    });
}
