//! Which of a pool's ids have a thread now, so that a crowd which has gone costs searches nothing.
//!
//! A thread marks itself present before it publishes anything. So the fences of publisher and
//! sleeper order the mark as they do the work, and each access here is Relaxed.

use std::iter;
use std::ops::Range;

use crate::sys::List;
use crate::sys::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

const BITS: usize = u64::BITS as usize;

pub(crate) struct Presence {
    /// So many ids always count as present, and a pool's usual threads pay nothing for this.
    regulars: usize,
    /// A bit for each further id.
    words: List<AtomicU64>,
    /// How many of those are set.
    guests: AtomicUsize,
}

impl Presence {
    pub(crate) fn new(regulars: usize) -> Presence {
        Presence { regulars, words: List::default(), guests: AtomicUsize::new(0) }
    }

    #[inline]
    pub(crate) fn is_guest(&self, id: usize) -> bool {
        id >= self.regulars
    }

    /// Only the thread that has this id calls it.
    #[inline]
    pub(crate) fn set(&self, id: usize, is_present: bool) {
        if self.is_guest(id) {
            self.change(id - self.regulars, is_present);
        }
    }

    #[cold]
    fn change(&self, at: usize, is_present: bool) {
        while self.words.len() <= at / BITS {
            self.words.push(|_| AtomicU64::new(0));
        }
        let (word, bit) = (self.words.get(at / BITS).expect("it was added"), 1 << (at % BITS));
        if is_present && word.fetch_or(bit, Relaxed) & bit == 0 {
            self.guests.fetch_add(1, Relaxed);
        } else if !is_present && word.fetch_and(!bit, Relaxed) & bit != 0 {
            self.guests.fetch_sub(1, Relaxed);
        }
    }

    /// A bound on the present ids, out of `count`.
    #[inline]
    pub(crate) fn bound(&self, count: usize) -> usize {
        if count > self.regulars && self.guests.load(Relaxed) == 0 { self.regulars } else { count }
    }

    /// The lowest present id from this one on.
    #[inline]
    fn next(&self, id: usize) -> Option<usize> {
        let Some(mut at) = id.checked_sub(self.regulars) else { return Some(id) };
        loop {
            match self.words.get(at / BITS)?.load(Relaxed) >> (at % BITS) {
                0 => at = (at + 1).next_multiple_of(BITS),
                rest => return Some(self.regulars + at + rest.trailing_zeros() as usize),
            }
        }
    }

    /// Those of `ids` that are present.
    #[inline]
    pub(crate) fn among(&self, mut ids: Range<usize>) -> impl Iterator<Item = usize> {
        iter::from_fn(move || {
            ids.start = self.next(ids.clone().next()?)?;
            ids.next()
        })
    }

    /// `id` if it is present, or else one that is. `random` picks a number under its argument.
    #[inline]
    pub(crate) fn or_any(&self, id: usize, random: impl Fn(usize) -> usize) -> usize {
        if self.next(id) == Some(id) {
            return id;
        }
        let nth = random(self.regulars + self.guests.load(Relaxed));
        self.among(0..usize::MAX).nth(nth).unwrap_or(0)
    }
}
