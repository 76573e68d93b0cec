//! Strings, slices, trees, drains and users' own collections.

use std::cell::Cell;
use std::collections::BinaryHeap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use leafcutter::iter::{Divisible, divide, split, walk_tree_postfix, walk_tree_prefix};

use super::common::work::{caught, throw};
use super::*;

/// Each pair is a parallel method and the sequential one, on the same receiver and arguments.
macro_rules! same_items {
    ($on:expr; $($parallel:ident $sequential:ident ($($argument:expr)?),)*) => {$(
        let expected = format!("{:?}", Vec::from_iter($on.$sequential($($argument)?)));
        let found = format!("{:?}", $on.$parallel($($argument)?).collect::<Vec<_>>());
        assert_eq!(found, expected, stringify!($parallel));
    )*};
}

#[test]
fn strings_match_std() {
    const LETTERS: [char; 8] = ['a', '\n', '\r', ' ', 'é', '→', '\u{3000}', '🐜'];
    for_inputs!(|values, _par| {
        // With few separators in some texts, pieces span several sections.
        let kinds = if values.len().is_multiple_of(3) { 400 } else { 8 };
        let letter = |n: &i64| *LETTERS.get(n.rem_euclid(kinds) as usize).unwrap_or(&'ß');
        let text: String = values.iter().take(1500).map(letter).collect();
        same_items! { text;
            par_chars chars(),
            par_char_indices char_indices(),
            par_encode_utf16 encode_utf16(),
            par_lines lines(),
            par_split_whitespace split_whitespace(),
            par_split_ascii_whitespace split_ascii_whitespace(),
            par_split split('→'),
            par_split_inclusive split_inclusive(['a', '🐜']),
            par_split_terminator split_terminator(char::is_whitespace),
            par_match_indices match_indices('é'),
        }
    });
}

#[test]
fn pieces_of_slices_match_std() {
    for_inputs!(|values, _par| {
        let (mut slice, size) = (values[..values.len().min(1500)].to_vec(), values.len() % 7 + 1);
        let rarity = if values.len().is_multiple_of(3) { 200 } else { 3 };
        let (is_separator, are_alike) =
            (|n: &i64| n % rarity == 0, |_: &i64, n: &i64| n % rarity != 0);
        same_items! { slice;
            par_chunks_exact chunks_exact(size),
            par_rchunks rchunks(size),
            par_rchunks_exact_mut rchunks_exact_mut(size),
            par_split split(is_separator),
            par_split_mut split_mut(is_separator),
            par_split_inclusive split_inclusive(is_separator),
            par_split_inclusive_mut split_inclusive_mut(is_separator),
            par_chunk_by chunk_by(are_alike),
            par_chunk_by_mut chunk_by_mut(are_alike),
        }
        assert_eq!(
            slice.par_rchunks_exact(size).remainder(),
            slice.rchunks_exact(size).remainder()
        );
    });
}

#[test]
fn mutable_pieces_need_no_sync_elements() {
    let mut cells = vec![Cell::new(1); 100];
    cells.par_chunk_by_mut(|_, _| false).for_each(|piece| piece[0].set(2));
    assert_eq!(cells, vec![Cell::new(2); 100]);
}

#[test]
fn a_drain_closes_its_gap_however_its_loop_ends() {
    at_each_size(|pool, _| {
        let names = |numbers: std::ops::Range<u32>| numbers.map(|n| n.to_string());
        let expected = Vec::from_iter(names(0..10).chain(names(900..1000)));
        let mut vec = Vec::from_iter(names(0..1000));
        let mut deque = VecDeque::from_iter(names(500..1000));
        names(0..500).rev().for_each(|name| deque.push_front(name));
        pool.install(|| {
            assert!(deque.par_iter().eq(&vec));
            assert!(deque.par_drain(10..900).take(50).any(|name| name == "20"));
            let drain = AssertUnwindSafe(vec.par_drain(10..900));
            assert!(catch_unwind(move || { drain }.0.for_each(throw)).is_err());
        });
        assert_eq!(vec, expected);
        assert_eq!(deque, expected);
        let mut heap = BinaryHeap::from(vec);
        assert_eq!(heap.par_drain().count(), 110);
        assert!(heap.is_empty() && heap.capacity() >= 1000);
    });
}

#[test]
#[should_panic(expected = "no range in a length of 3")]
fn a_drain_beyond_the_end_is_refused() {
    drop(vec![1, 2, 3].par_drain(2..=3));
}

#[test]
fn trees_are_walked_in_order_whatever_their_shape() {
    fn walk(node: u32, children: fn(&u32) -> Vec<u32>, pre: &mut Vec<u32>, post: &mut Vec<u32>) {
        pre.push(node);
        children(&node).into_iter().for_each(|child| walk(child, children, pre, post));
        post.push(node);
    }
    let shapes: [fn(&u32) -> Vec<u32>; 3] = [
        |&n| (2 * n..2 * n + 2).filter(|&n| n < 3000).collect(),
        |&n| if n == 1 { (2..3000).collect() } else { Vec::new() },
        |&n| if n % 2 == 1 && n < 1000 { vec![n + 2, n + 1] } else { Vec::new() },
    ];
    at_each_size(move |pool, _| {
        for children in shapes {
            let (mut pre, mut post) = (Vec::new(), Vec::new());
            walk(1, children, &mut pre, &mut post);
            assert_eq!(pool.install(|| walk_tree_prefix(1, children).collect::<Vec<_>>()), pre);
            assert_eq!(pool.install(|| walk_tree_postfix(1, children).collect::<Vec<_>>()), post);
        }
    });
}

#[test]
fn a_deep_tree_needs_no_deep_stack() {
    let spine_and_leaf = |&n: &u32| (n % 2 == 1 && n < 400_000).then_some([n + 1, n + 2]);
    let children = |n: &u32| spine_and_leaf(n).into_iter().flatten();
    assert_eq!(walk_tree_postfix(1, children).count(), 400_001);
}

#[test]
fn split_gives_each_thread_a_piece_and_keeps_the_order() {
    at_each_size(|pool, threads| {
        let values = Vec::from_iter(0..5000);
        let halves = split(&values[..], |piece| {
            let (front, back) = piece.split_at(piece.len().div_ceil(2));
            (front, Some(back).filter(|back| !back.is_empty()))
        });
        let pieces: Vec<_> = pool.install(|| halves.collect());
        assert!(pieces.len() >= threads);
        assert_eq!(pieces.concat(), values);
    });
}

/// Claims to have `extra` more items than it has.
struct Owned {
    items: Vec<i64>,
    extra: usize,
}

impl Divisible for Owned {
    type Item = i64;

    fn len(&self) -> usize {
        self.items.len() + self.extra
    }

    fn split_at(mut self, index: usize) -> (Owned, Owned) {
        assert!(0 < index && index < self.len());
        let back = self.items.split_off(index.min(self.items.len()));
        (Owned { items: self.items, extra: 0 }, Owned { items: back, extra: self.extra })
    }

    fn into_items(self) -> impl Iterator<Item = i64> {
        self.items.into_iter()
    }
}

#[test]
fn a_users_collection_is_an_indexed_source() {
    for_inputs!(|values, par| {
        let own = || divide(Owned { items: values.clone(), extra: 0 });
        assert_eq!(own().collect::<Vec<_>>(), values);
        assert!(own().rev().step_by(3).eq(par().rev().step_by(3)));
    });
}

#[test]
#[should_panic(expected = "not as many items")]
fn a_collection_that_is_shorter_than_it_says_is_caught() {
    divide(Owned { items: vec![1], extra: 1 }).with_min_len(2).collect::<Vec<_>>();
}

#[test]
fn a_panic_in_split_at_reaches_the_caller() {
    /// It can be cut into sections, but no further.
    struct Brittle(usize);
    impl Divisible for Brittle {
        type Item = usize;

        fn len(&self) -> usize {
            self.0
        }

        fn split_at(self, index: usize) -> (Brittle, Brittle) {
            _ = (index % 2 == 1).then(|| throw(()));
            (Brittle(index), Brittle(self.0 - index))
        }

        fn into_items(self) -> impl Iterator<Item = usize> {
            0..self.0
        }
    }
    let backwards = divide(Brittle(1000)).rev().with_min_len(1000);
    caught::<(), _>(|| backwards.count());
}

#[test]
fn ranges_of_characters_step_over_the_surrogates() {
    at_each_size(|pool, _| {
        for range in
            ['a'..='z', '\u{d700}'..='\u{e0ff}', '\u{e000}'..='\u{e001}', '\u{10ff00}'..=char::MAX]
        {
            let found: String =
                pool.install(|| range.clone().into_par_iter().with_min_len(90).collect());
            assert_eq!(found, String::from_iter(range));
        }
    });
}

#[test]
fn ranges_that_are_copy_are_sources() {
    let (open, closed) = (std::range::Range::from(1..4), std::range::RangeInclusive::from(4..=5));
    assert_eq!(open.into_par_iter().chain(closed).collect::<Vec<_>>(), [1, 2, 3, 4, 5]);
}
