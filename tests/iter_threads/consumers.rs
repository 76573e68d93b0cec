//! Folds, reductions, searches and collectors: their results, and the work that they share or save.

use std::borrow::Cow;
use std::collections::{BTreeMap, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::ffi::{OsStr, OsString};
use std::ops::ControlFlow::{Break, Continue};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Barrier, Mutex};
use std::task::Poll;
use std::thread;

use leafcutter::iter::Either;
use leafcutter::prelude::*;

use crate::common::{Gate, at_each_size, pool, until, watchdog};
use crate::{Tracked, assert_fails, fail};

/// The numbers below `len`. It yields the CPU now and then, so that threads cut it in new places.
fn numbers(len: u32) -> impl IndexedParallelIterator<Item = u32> {
    (0..len).into_par_iter().inspect(|n| (n % 199 == 0).then(thread::yield_now).unwrap_or(()))
}

fn pushed<T>(mut vec: Vec<T>, item: T) -> Vec<T> {
    vec.push(item);
    vec
}

#[test]
fn every_fold_keeps_the_order_of_its_items() {
    at_each_size(|pool, _| {
        for len in [0, 1, 5, 3000] {
            let all: Vec<_> = (0..len).collect();
            let nested = || numbers(len).flat_map(|n| 2 * n..2 * n + 2).filter(|&n| n < len);
            pool.install(|| {
                let pieces: Vec<_> = numbers(len).fold_with(Vec::new(), pushed).collect();
                assert!(!pieces.is_empty() && pieces.concat() == all);
                let pieces: Vec<_> = nested().fold(Vec::new, pushed).collect();
                assert!(!pieces.is_empty() && pieces.concat() == all);
                let pieces = numbers(len).try_fold_with(Vec::new(), |v, n| Some(pushed(v, n)));
                assert_eq!(pieces.collect::<Option<Vec<_>>>().unwrap().concat(), all);
                let counts = nested().fold(|| 0, |count, _| count + 1);
                assert_eq!(counts.reduce_with(|a, b| a + b), Some(len));
                let chunks: Vec<_> = numbers(len).fold_chunks_with(7, Vec::new(), pushed).collect();
                assert!(chunks.iter().eq(all.chunks(7)));
            });
        }
    });
}

#[test]
fn a_fold_that_owns_memory_has_few_pieces_unless_limits_ask_for_more() {
    let lengths = |min, max| -> Vec<usize> {
        let limited = numbers(1000).with_min_len(min).with_max_len(max);
        limited.fold(Vec::new, pushed).map(|piece| piece.len()).collect()
    };
    at_each_size(move |pool, threads| {
        pool.install(|| {
            let most = if threads == 1 { 1 } else { 17 * threads };
            assert!(numbers(50_000).fold(Vec::new, pushed).count() <= most);
            assert!(lengths(300, usize::MAX).iter().all(|&len| len >= 300));
            assert!(lengths(1, 7).iter().all(|len| (1..=7).contains(len)));
            assert!(lengths(30, 100).iter().all(|len| (30..120).contains(len)));
        });
    });
    let rows = || (0..500).into_par_iter().flat_map(|_| 0..9).fold(Vec::new, pushed).count();
    assert_eq!(pool(1).install(rows), 1);
}

#[test]
fn a_failure_is_the_earliest_and_ends_an_endless_fold_or_reduction() {
    at_each_size(|pool, _| {
        let endless = || (0..u64::MAX).into_par_iter();
        let check = |n| if n >= 5000 { Err(n) } else { Ok(n) };
        pool.install(|| {
            assert_eq!(endless().map(check).try_reduce(|| 0, |a, b| Ok(a ^ b)), Err(5000));
            let plain = endless().try_fold(|| 0, |_, n| check(n));
            assert_eq!(plain.try_reduce_with(|a, _| Ok(a)), Some(Err(5000)));
            let owning = endless().try_fold(String::new, |text, n| check(n).map(|_| text));
            assert_eq!(owning.try_reduce(String::new, |a, _| Ok(a)), Err(5000));
            let nested = endless().flat_map(|_| endless()).map(check);
            assert_eq!(nested.try_reduce_with(|a, _| Ok(a)), Some(Err(5000)));
        });
    });
}

/// The first item waits for the second, which is so on another thread, and in the same leaf.
#[test]
fn a_fallible_reduction_splits_between_any_two_items_and_keeps_their_order() {
    watchdog(|| {
        let pool = pool(2);
        for bad in [0, 1, 2, 700, 5000] {
            let second_began = Gate::default();
            let check = |n: u32| {
                match n {
                    0 => second_began.wait(),
                    1 => second_began.open(),
                    _ => {}
                }
                if n >= bad { Err(n.to_string()) } else { Ok((n, n + 1)) }
            };
            let adjoin = |a: (_, _), b: (_, _)| if a.1 == b.0 { Ok((a.0, b.1)) } else { fail() };
            let whole = pool.install(|| numbers(5000).map(check).try_reduce_with(adjoin));
            assert_eq!(whole, Some(if bad < 5000 { Err(bad.to_string()) } else { Ok((0, 5000)) }));
        }
    });
}

#[test]
fn every_fallible_type_can_succeed_and_fail() {
    let bytes = |len| (0..len).into_par_iter().map(|_| Some(1_u8));
    assert_eq!(bytes(255).try_reduce(|| 0, u8::checked_add), Some(255));
    assert_eq!(bytes(256).try_reduce(|| 0, u8::checked_add), None);
    assert_eq!(bytes(0).try_reduce_with(u8::checked_add), None);
    let flow = |sum, n| if n == 70 { Break(n) } else { Continue(sum + n) };
    let flows = |len| numbers(len).try_fold(|| 0, flow).try_reduce(|| 0, |a, b| Continue(a + b));
    assert_eq!((flows(5), flows(99)), (Continue(10), Break(70)));
    let first =
        |polls: [Poll<Result<u8, u8>>; 2]| polls.into_par_iter().try_reduce_with(|a, _| a.map(Ok));
    assert_eq!(first([Poll::Pending, Poll::Ready(Ok(1))]), Some(Poll::Pending));
    assert_eq!(first([Poll::Pending, Poll::Ready(Err(2))]), Some(Poll::Ready(Err(2))));
    let items = [Poll::Ready(None), Poll::Ready(Some(Err::<u8, _>(3)))].into_par_iter();
    let first = items.try_reduce_with(|a, _| a.map(|item| item.map(Ok)));
    assert_eq!(first, Some(Poll::Ready(Some(Err(3)))));
}

#[test]
fn any_failure_stops_the_items_before_it() {
    watchdog(|| {
        let late = |n| if n < 1 << 40 { Ok(()) } else { Err(()) };
        let run = || (0..u64::MAX).into_par_iter().try_for_each_any(late);
        assert_eq!(pool(2).install(run), Err(()));
    });
}

/// The first call blocks its thread, so the loop needs more than a few leaves to have one left.
#[test]
fn the_operation_of_a_short_reduction_runs_on_several_threads() {
    watchdog(|| {
        for (len, max_len) in [(30, 1), (30, usize::MAX), (100, usize::MAX), (3000, usize::MAX)] {
            let threads = Mutex::new(HashSet::new());
            let add = |a, b| {
                threads.lock().unwrap().insert(thread::current().id());
                until(|| threads.lock().unwrap().len() > 1);
                a + b
            };
            let sum = pool(2)
                .install(|| (0..len).into_par_iter().with_max_len(max_len).reduce(|| 0, add));
            assert_eq!(sum, len * (len - 1) / 2);
        }
    });
}

#[test]
fn a_reduction_groups_in_one_way_at_every_thread_count() {
    // No two groupings give the same result.
    let mix = |a: u32, b: u32| (a.rotate_left(7) ^ b).wrapping_mul(0x9e37_79b9);
    let results = move |len| {
        [
            numbers(len).reduce(|| 0, mix),
            numbers(len).filter(|n| n % 50 < 3).reduce(|| 0, mix),
            numbers(len).with_max_len(3).reduce_with(mix).unwrap(),
            numbers(len).map(Some).try_reduce(|| 0, |a, b| Some(mix(a, b))).unwrap(),
            numbers(len).flat_map(|n| 0..n % 7).reduce(|| 0, mix),
            numbers(len).flat_map(|n| 0..n % 20).fold(|| 0, mix).reduce(|| 0, mix),
        ]
    };
    let lens = [1, 7, 100, 700, 5000];
    let expected = pool(1).install(|| lens.map(results));
    at_each_size(move |pool, _| assert_eq!(pool.install(|| lens.map(results)), expected));
}

#[test]
fn a_filtered_reduction_builds_no_identity_for_empty_runs() {
    at_each_size(|pool, _| {
        let few = numbers(20_000).filter(|n| n % 9000 == 1).map(|n| vec![n]);
        let all = pool.install(|| few.reduce(|| fail(), |a, b| [a, b].concat()));
        assert_eq!(all, [1, 9001, 18_001]);
    });
}

#[test]
fn searches_from_the_end_match_std() {
    at_each_size(|pool, _| {
        for step in [1, 7, 1700, 9000] {
            let (hit, all) = (|n: u32| n % step == step - 1, 0..3000);
            let last = all.clone().rfind(|&n| hit(n));
            pool.install(|| {
                assert_eq!(numbers(3000).find_last(|&n| hit(n)), last);
                assert_eq!(numbers(3000).position_last(hit), last.map(|n| n as usize));
                let tens = |n| 10 * n..10 * n + 10;
                assert_eq!(numbers(300).flat_map(tens).find_last(|&n| hit(n)), last);
                assert_eq!(numbers(300).flat_map_iter(tens).find_last(|&n| hit(n)), last);
                let pieces = numbers(3000).fold(Vec::new, pushed);
                let last_hit = |piece: Vec<u32>| piece.into_iter().rfind(|&n| hit(n));
                assert_eq!(pieces.find_map_last(last_hit), last);
            });
        }
    });
}

/// Each of the first items waits for the others, so they must all be on different threads.
#[test]
fn a_search_has_all_its_threads_at_the_front() {
    at_each_size(|pool, threads| {
        let (all, end) = (Barrier::new(threads), 1_u64 << 50);
        let meets = |n: u64| n < threads as u64 && all.wait().is_leader();
        let furthest = AtomicU64::new(0);
        let test = |n| furthest.fetch_max(n, SeqCst) < end && meets(n);
        assert!(pool.install(|| (0..end).into_par_iter().find_first(|&n| test(n))).is_some());
        assert!(
            pool.install(|| (0..end).into_par_iter().find_last(|n| test(end - 1 - n))).is_some()
        );
        assert!(furthest.into_inner() < 1 << 30);
    });
}

#[test]
fn a_match_or_a_panic_ends_the_inner_loops_of_other_items() {
    watchdog(|| {
        let pool = pool(2);
        let endless = |other_began: &Gate, outer: u64| {
            if outer == 0 {
                other_began.wait()
            } else {
                other_began.open()
            }
            (0..u64::MAX).into_par_iter().map(move |_| outer)
        };
        let gates = [Gate::default(), Gate::default()];
        let items = |at: usize| {
            let gate = &gates[at];
            (0..2).into_par_iter().flat_map(move |outer| endless(gate, outer))
        };
        assert_eq!(pool.install(|| items(0).find_first(|&outer| outer == 0)), Some(0));
        pool.install(|| assert_fails(|| items(1).for_each(|outer| _ = (outer == 0).then(fail))));
    });
}

#[test]
fn a_loop_inside_an_item_does_not_stop_with_the_outer_one() {
    watchdog(|| {
        let (began, has_matched, sum) = (Gate::default(), Gate::default(), AtomicUsize::new(0));
        let item = |n: &u32| {
            if *n == 0 {
                began.wait();
                has_matched.open();
            } else {
                began.open();
                has_matched.wait();
                sum.store(numbers(20_000).flat_map(|_| 0..2).count(), SeqCst);
            }
            true
        };
        assert_eq!(pool(2).install(|| (0..2).into_par_iter().find_first(item)), Some(0));
        assert_eq!(sum.into_inner(), 40_000);
    });
}

#[test]
fn searches_and_folds_drop_every_item_once() {
    type Ending = for<'a> fn(Vec<Tracked<'a>>, usize);
    fn pass(item: Tracked, bad: usize) -> Tracked {
        if item.0 == bad { fail() } else { item }
    }
    let endings: [Ending; 9] = [
        |items, bad| drop(items.into_par_iter().find_first(|item| item.0 == bad)),
        |items, bad| drop(items.into_par_iter().find_last(|item| item.0 == bad)),
        |items, bad| assert_fails(|| items.into_par_iter().find_last(|it| it.0 == bad && fail())),
        |items, _| {
            assert_fails(|| items.into_par_iter().fold(|| -> Vec<_> { fail() }, pushed).count())
        },
        |items, bad| {
            assert_fails(|| {
                items.into_par_iter().map(|it| pass(it, bad)).fold(Vec::new, pushed).count()
            })
        },
        |items, bad| {
            let add = |piece, item: Tracked<'_>| (item.0 != bad).then(|| pushed(piece, item.0));
            assert!(items.into_par_iter().try_fold(Vec::new, add).any(|piece| piece.is_none()));
        },
        |items, bad| {
            let boxes = items.into_par_iter().filter_map(|item| Some(Box::new(pass(item, bad))));
            assert_fails(|| boxes.collect::<Vec<_>>());
        },
        |items, bad| {
            let singles = items.into_par_iter().flat_map(|item| vec![item]);
            assert_fails(|| singles.map(|item| pass(item, bad)).collect::<Vec<_>>());
        },
        |items, bad| drop(items.into_par_iter().flat_map(Some).find_first(|item| item.0 == bad)),
    ];
    at_each_size(move |pool, _| {
        for (number, ending) in endings.iter().enumerate() {
            for bad in [0, 700, 1499] {
                let drops: Vec<_> = (0..1500).map(|_| AtomicUsize::new(0)).collect();
                let items = drops.iter().enumerate().map(|(at, drops)| Tracked(at, drops));
                pool.install(|| ending(items.collect(), bad));
                assert!(drops.iter().all(|it| it.load(SeqCst) == 1), "ending {number} at {bad}");
            }
        }
    });
}

#[test]
fn maps_keep_the_first_key_and_the_last_value() {
    /// Only its first field counts.
    #[derive(Debug)]
    struct Key(u32, u32);
    impl PartialEq for Key {
        fn eq(&self, other: &Key) -> bool {
            self.0 == other.0
        }
    }
    impl Eq for Key {}
    impl std::hash::Hash for Key {
        fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
            self.0.hash(hasher);
        }
    }
    let spelled = |map: HashMap<Key, u32>| BTreeMap::from_iter(map.iter().map(|(k, &v)| (k.1, v)));
    at_each_size(move |pool, _| {
        // The second kind repeats at first, and has new keys throughout.
        for key in [|n| n % 50, |n| if n % 10 == 0 { n } else { 1 }, |n| n] {
            let entry = |n| (Key(key(n), n), n);
            let ours = pool.install(|| numbers(9000).map(entry).collect());
            assert_eq!(spelled(ours), spelled((0..9000).map(entry).collect()));
            let ours: BTreeMap<_, _> =
                pool.install(|| numbers(9000).map(|n| (key(n), n)).collect());
            assert_eq!(ours, (0..9000).map(|n| (key(n), n)).collect());
        }
    });
}

#[test]
fn pairs_lists_and_texts_are_collected_in_order() {
    at_each_size(|pool, _| {
        let (all, is_odd) = (0..2000, |n: &u32| n % 2 == 1);
        let side = |n| if is_odd(&n) { Either::Left(n) } else { Either::Right(n.to_string()) };
        let evens: String = all.clone().step_by(2).map(|n| n.to_string()).collect();
        pool.install(|| {
            let parts: (Vec<_>, VecDeque<_>) = numbers(2000).partition(is_odd);
            let (odd, even): (Vec<_>, Vec<_>) = all.clone().partition(is_odd);
            assert!(parts.0 == odd && parts.1 == even);
            let parts: (LinkedList<_>, String) = numbers(2000).partition_map(side);
            assert!(parts.0.iter().eq(&odd) && parts.1 == evens);
            let parts: (BinaryHeap<_>, Box<str>) = numbers(2000).map(side).collect();
            assert!(parts.0.into_sorted_vec() == odd && *parts.1 == evens);
            let pieces = numbers(2000).filter(is_odd).collect_vec_list();
            assert!(pieces.iter().all(|it| !it.is_empty()) && pieces.iter().flatten().eq(&odd));
            let (mut firsts, mut seconds) = (vec![9], vec![9]);
            numbers(1000).map(|n| (2 * n + 1, 2 * n)).unzip_into_vecs(&mut firsts, &mut seconds);
            assert!(firsts == odd && seconds == even);
            let mut copies = (VecDeque::from([0]), Either::<HashSet<u32>, Vec<u32>>::Right(vec![]));
            copies.par_extend(odd.par_iter().zip(&even));
            assert!(copies.0.iter().skip(1).eq(&odd) && copies.1 == Either::Right(even));
            let names = ["a", "bc"].into_par_iter().map(OsStr::new);
            assert_eq!(names.collect::<OsString>(), "abc");
            assert_eq!(odd.par_iter().copied().collect::<Cow<[u32]>>(), odd);
        });
    });
}

#[test]
fn a_sparse_filter_leaves_little_spare_capacity() {
    let few: Vec<_> = numbers(100_000).filter(|n| n % 40_000 == 0).collect();
    assert!(few == [0, 40_000, 80_000] && few.capacity() < 16);
}

#[test]
fn a_filter_whose_front_misleads_still_collects_all_and_leaves_little_spare() {
    at_each_size(|pool, _| {
        for keeps in [|n| n < 3000, |n| n >= 3000 || n % 8 == 0] {
            let kept = || numbers(40_000).filter(|&n| keeps(n));
            let small: Vec<_> = pool.install(|| kept().collect());
            let large: Vec<_> = pool.install(|| kept().map(|n| [n; 8]).collect());
            assert!(small.iter().copied().eq((0..40_000).filter(|&n| keeps(n))));
            assert!(large.iter().map(|item| &item[7]).eq(&small));
            assert!(small.capacity().max(large.capacity()) / 4 <= small.len());
        }
    });
}
