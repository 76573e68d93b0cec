//! Stable merges.
//!
//! A `Merge` owns the elements of two runs, and has moved each to its output when it ends, even by
//! a panic. It compares an element only before it moves it, so changes through a `Cell` are kept.
//! No bound depends on what a comparison returns.

use std::mem::MaybeUninit;
use std::ptr;

use super::{LONGEST_SCAN, Order, SHORTEST_SPLIT, bisect, fork, gallop, is_large, scaled};
use crate::pool::join;
use crate::sched::pause;

/// Steps between two looks for a streak. Random keys almost never make one so long.
const BATCH: usize = 32;

/// Elements in the shorter run from which a merge is worth a search for its middle.
const SHORTEST_PAIRED: usize = 5 * BATCH;

/// Merges the four sorted runs that meet at `borders`, by way of the equally long `scratch`.
pub(super) fn quarters<T: Send>(
    slice: &mut [T],
    borders: [usize; 3],
    scratch: &mut [MaybeUninit<T>],
    order: &impl Order<T>,
    team: usize,
) {
    let len = slice.len();
    let piece = len.div_ceil(team).clamp(SHORTEST_SPLIT, scaled::<T>(LONGEST_SCAN));
    let both = |low: Merge<T>, high: Merge<T>| {
        fork(len, move || low.share(order, piece), move || high.share(order, piece));
    };
    there_and_back(slice, borders, scratch, both, |back| back.share(order, piece));
}

/// Like `quarters`, on one thread.
pub(super) fn quarters_alone<T>(
    slice: &mut [T],
    borders: [usize; 3],
    scratch: &mut [MaybeUninit<T>],
    order: &impl Order<T>,
) {
    let both = |low: Merge<T>, high: Merge<T>| {
        low.run_halves(order);
        high.run_halves(order);
    };
    there_and_back(slice, borders, scratch, both, |back| back.run_halves(order));
}

/// Gives `there` the two merges into `scratch`, and then `back` the one out of it. Each must run or
/// drop its merges before it ends.
#[inline(always)]
fn there_and_back<T>(
    slice: &mut [T],
    [first, middle, third]: [usize; 3],
    scratch: &mut [MaybeUninit<T>],
    there: impl FnOnce(Merge<T>, Merge<T>),
    back: impl FnOnce(Merge<T>),
) {
    let len = slice.len();
    assert!(scratch.len() == len && [first, middle, third, len].is_sorted());
    let (home, away) = (slice.as_mut_ptr(), scratch.as_mut_ptr().cast::<T>());
    // SAFETY: all spans lie in the two slices. The merges into `scratch` have ended before `last`
    // runs or is dropped, and that fills the slice again.
    let (last, low, high) = unsafe {
        (
            Merge::of_neighbours(away, middle, len, home),
            Merge::of_neighbours(home, first, middle, away),
            Merge::of_neighbours(home.add(middle), third - middle, len - middle, away.add(middle)),
        )
    };
    there(low, high);
    back(last);
}

/// The elements that `in_place` sets aside for runs of these lengths.
pub(super) fn scratch_len<T>(before: usize, after: usize) -> usize {
    let (shorter, len) = (before.min(after), before + after);
    // Even runs are worth copying both, as the merge can then work in four places.
    if shorter >= (len / 4).max(SHORTEST_PAIRED) && !is_large::<T>() { len } else { shorter }
}

/// Merges the sorted runs before and after `border`, on one thread.
pub(super) fn in_place<T>(slice: &mut [T], border: usize, order: &impl Order<T>) {
    let (len, after) = (slice.len(), slice[border..].len());
    let mut scratch = Box::<[T]>::new_uninit_slice(scratch_len::<T>(border, after));
    let (home, away) = (slice.as_mut_ptr(), scratch.as_mut_ptr().cast::<T>());
    if scratch.len() == len {
        // SAFETY: the elements move to `scratch`, and the merge brings them back.
        let merge = unsafe {
            ptr::copy_nonoverlapping(home, away, len);
            Merge::of_neighbours(away, border, len, home)
        };
        return merge.run_halves(order);
    }
    // SAFETY: all spans lie in the two slices. The shorter run leaves a gap at one end of the
    // slice, and the merge works from that end.
    let (merge, ends) = unsafe {
        let (mut left, mut right) = (Span::new(home, border), Span::new(home.add(border), after));
        let (shorter, ends) =
            if border <= after { (&mut left, Ends::Front) } else { (&mut right, Ends::Back) };
        ptr::copy_nonoverlapping(shorter.start, away, shorter.len());
        *shorter = Span::new(away, shorter.len());
        (Merge { left, right, out: Span::new(home, len) }, ends)
    };
    merge.run(order, ends);
}

/// How many of the first `count` elements of the merge come from the left run.
pub(super) fn count_from_left<T>(
    (left, right): (&[T], &[T]),
    count: usize,
    order: &impl Order<T>,
) -> usize {
    let (fewest, most) = (count.saturating_sub(right.len()), count.min(left.len()));
    let is_among_first = |at: usize| !order.is_less(&right[count - at - 1], &left[at]);
    fewest + bisect(most - fewest, |more| is_among_first(fewest + more))
}

/// Places in one allocation, for elements that have a size.
struct Span<T> {
    start: *mut T,
    end: *mut T,
}

impl<T> Span<T> {
    /// # Safety
    /// The `len` places lie in one allocation, which outlives the span.
    #[inline(always)]
    unsafe fn new(start: *mut T, len: usize) -> Span<T> {
        // SAFETY: the caller's promise.
        Span { start, end: unsafe { start.add(len) } }
    }

    #[inline(always)]
    fn len(&self) -> usize {
        // SAFETY: a span only shrinks, and never past empty.
        unsafe { self.end.offset_from_unsigned(self.start) }
    }

    /// # Safety
    /// The places hold elements, which nothing moves while the result lives.
    #[inline(always)]
    unsafe fn elements(&self) -> &[T] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.start, self.len()) }
    }

    /// Cuts off the first `count` places, or the last.
    #[inline(always)]
    fn take(&mut self, count: usize, is_front: bool) -> Span<T> {
        assert!(count <= self.len());
        // SAFETY: the cut lies in the span.
        unsafe {
            if is_front {
                let taken = Span::new(self.start, count);
                self.start = taken.end;
                taken
            } else {
                self.end = self.end.sub(count);
                Span::new(self.end, count)
            }
        }
    }
}

/// Where a merge writes.
#[derive(Clone, Copy, PartialEq)]
enum Ends {
    Front,
    Back,
    Both,
}

/// `out` is as long as both runs. It overlaps neither, unless the merge works from the front alone
/// and `right` is its end, or from the back alone and `left` is its start.
struct Merge<T> {
    left: Span<T>,
    right: Span<T>,
    out: Span<T>,
}

// SAFETY: it owns its elements and places.
unsafe impl<T: Send> Send for Merge<T> {}

impl<T> Merge<T> {
    /// # Safety
    /// Both pointers are to `len` places, apart from each other. From when the merge is first used
    /// or dropped, they are its alone, and those at `runs` hold elements. `border <= len`.
    unsafe fn of_neighbours(runs: *mut T, border: usize, len: usize, out: *mut T) -> Merge<T> {
        // SAFETY: the caller's promise.
        unsafe {
            let right = Span::new(runs.add(border), len - border);
            Merge { left: Span::new(runs, border), right, out: Span::new(out, len) }
        }
    }

    #[inline(always)]
    fn runs(&self) -> (&[T], &[T]) {
        // SAFETY: the runs hold what has not been moved, and a move needs `&mut self`.
        unsafe { (self.left.elements(), self.right.elements()) }
    }

    /// Runs a merge without overlap as forks of at most `piece` elements.
    fn share(mut self, order: &impl Order<T>, piece: usize)
    where
        T: Send,
    {
        if self.out.len() <= piece {
            return self.run_halves(order);
        }
        let low = self.split_off_low_half(order);
        join(move || low.share(order, piece), move || self.share(order, piece));
    }

    /// For a merge without overlap.
    fn split_off_low_half(&mut self, order: &impl Order<T>) -> Merge<T> {
        let half = self.out.len() / 2;
        let from_left = count_from_left(self.runs(), half, order);
        Merge {
            left: self.left.take(from_left, true),
            right: self.right.take(half - from_left, true),
            out: self.out.take(half, true),
        }
    }

    /// Runs a merge without overlap at both ends of both its halves. Each step waits for the one
    /// before it in its place, so four places take little longer than one.
    #[inline(never)]
    fn run_halves(mut self, order: &impl Order<T>) {
        if self.shorter() < SHORTEST_PAIRED {
            return self.run_rest(order);
        }
        let mut low = self.split_off_low_half(order);
        while low.shorter().min(self.shorter()) >= 2 * BATCH {
            let (mut a, mut b) = (Heads::of(&mut low), Heads::of(&mut self));
            for _ in 0..BATCH {
                // SAFETY: no run can be used up before the last step.
                unsafe {
                    a.step_front(order);
                    b.step_front(order);
                    a.step_back(order);
                    b.step_back(order);
                }
            }
            let (from_low, from_high) = (a.finish(), b.finish());
            low.follow_streaks(from_low, BATCH, order, Ends::Both);
            self.follow_streaks(from_high, BATCH, order, Ends::Both);
            pause::point();
        }
        low.run_rest(order);
        self.run_rest(order);
    }

    /// Runs a merge without overlap at both ends. A short one is not worth batches, as the end of
    /// each is a mispredicted branch.
    #[inline(always)]
    fn run_rest(mut self, order: &impl Order<T>) {
        if self.out.len() > 2 * SHORTEST_PAIRED {
            return self.run(order, Ends::Both);
        }
        let mut heads = Heads::of(&mut self);
        let has_both =
            |it: &Heads<T>| it.left.start != it.left.end && it.right.start != it.right.end;
        while has_both(&heads) {
            // SAFETY: each step follows a check.
            unsafe {
                heads.step_front(order);
                if has_both(&heads) {
                    heads.step_back(order);
                }
            }
        }
    }

    #[inline(never)]
    fn run(mut self, order: &impl Order<T>, ends: Ends) {
        while let shorter @ 1.. = self.shorter() {
            let ends = if ends == Ends::Both && shorter == 1 { Ends::Front } else { ends };
            let steps = BATCH.min(if ends == Ends::Both { shorter / 2 } else { shorter });
            let mut heads = Heads::of(&mut self);
            // SAFETY: neither run can be used up before the last step.
            unsafe {
                match ends {
                    Ends::Front => (0..steps).for_each(|_| heads.step_front(order)),
                    Ends::Back => (0..steps).for_each(|_| heads.step_back(order)),
                    Ends::Both => (0..steps).for_each(|_| {
                        heads.step_front(order);
                        heads.step_back(order);
                    }),
                }
            }
            let from_left = heads.finish();
            // Near the end of even runs, a short batch from one of them means nothing.
            if steps == BATCH || self.out.len() > 8 * shorter {
                self.follow_streaks(from_left, steps, order, ends);
                pause::point();
            }
        }
    }

    #[inline(always)]
    fn shorter(&self) -> usize {
        self.left.len().min(self.right.len())
    }

    /// At each end where one run gave all the last `steps` elements, moves the rest of its streak.
    #[inline(always)]
    fn follow_streaks(
        &mut self,
        [at_front, at_back]: [usize; 2],
        steps: usize,
        order: &impl Order<T>,
        ends: Ends,
    ) {
        if ends != Ends::Back && (at_front == 0 || at_front == steps) {
            self.move_streak(order, at_front == steps, true);
        }
        if ends != Ends::Front && (at_back == 0 || at_back == steps) {
            self.move_streak(order, at_back == steps, false);
        }
    }

    /// Moves all that one run gives in a row at one end, where the merge must be free to work.
    #[inline(never)]
    fn move_streak(&mut self, order: &impl Order<T>, is_left: bool, is_front: bool) {
        let count = streak(self.runs(), order, is_left, is_front);
        let run = if is_left {
            self.left.take(count, is_front)
        } else {
            self.right.take(count, is_front)
        };
        // SAFETY: the places of `out` are free, or those of the elements that move.
        unsafe { ptr::copy(run.start, self.out.take(count, is_front).start, count) }
    }
}

/// A merge's pointers for one batch, which can stay in registers. Even a panic writes them back.
struct Heads<'a, T> {
    left: Span<T>,
    right: Span<T>,
    out: Span<T>,
    merge: &'a mut Merge<T>,
}

impl<T> Drop for Heads<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.merge.left = Span { ..self.left };
        self.merge.right = Span { ..self.right };
        self.merge.out = Span { ..self.out };
    }
}

impl<'a, T> Heads<'a, T> {
    #[inline(always)]
    fn of(merge: &'a mut Merge<T>) -> Self {
        let (left, right) = (Span { ..merge.left }, Span { ..merge.right });
        Heads { left, right, out: Span { ..merge.out }, merge }
    }

    /// How many elements the left run gave at the front, and at the back.
    #[inline(always)]
    fn finish(self) -> [usize; 2] {
        let (old, new) = (&self.merge.left, &self.left);
        [Span { end: new.start, ..*old }.len(), Span { start: new.end, ..*old }.len()]
    }

    /// Moves the least element, with no branch on the comparison.
    ///
    /// # Safety
    /// Neither run is empty, and the merge may work from the front.
    #[inline(always)]
    unsafe fn step_front(&mut self, order: &impl Order<T>) {
        // SAFETY: each run has a first element, and the first place of `out` is in neither.
        unsafe {
            let is_right = order.is_less(&*self.right.start, &*self.left.start);
            let least =
                std::hint::select_unpredictable(is_right, self.right.start, self.left.start);
            ptr::copy_nonoverlapping(least, self.out.start, 1);
            self.right.start = self.right.start.add(usize::from(is_right));
            self.left.start = self.left.start.add(usize::from(!is_right));
            self.out.start = self.out.start.add(1);
        }
    }

    /// Moves the greatest element.
    ///
    /// # Safety
    /// Neither run is empty, and the merge may work from the back.
    #[inline(always)]
    unsafe fn step_back(&mut self, order: &impl Order<T>) {
        // SAFETY: each run has a last element, and the last place of `out` is in neither.
        unsafe {
            let (left, right) = (self.left.end.sub(1), self.right.end.sub(1));
            let is_left = order.is_less(&*right, &*left);
            self.out.end = self.out.end.sub(1);
            let greatest = std::hint::select_unpredictable(is_left, left, right);
            ptr::copy_nonoverlapping(greatest, self.out.end, 1);
            self.left.end = left.add(usize::from(!is_left));
            self.right.end = right.add(usize::from(is_left));
        }
    }
}

/// How many elements one run gives in a row, at one end of the merge.
fn streak<T>(
    (left, right): (&[T], &[T]),
    order: &impl Order<T>,
    is_left: bool,
    is_front: bool,
) -> usize {
    if left.is_empty() || right.is_empty() {
        return 0;
    }
    let len = if is_left { left.len() } else { right.len() };
    gallop(len.min(scaled::<T>(LONGEST_SCAN)), |depth| {
        let (in_left, in_right) = if is_left { (depth, 0) } else { (0, depth) };
        if is_front {
            order.is_less(&right[in_right], &left[in_left]) != is_left
        } else {
            let (a, b) = (&right[right.len() - 1 - in_right], &left[left.len() - 1 - in_left]);
            order.is_less(a, b) == is_left
        }
    })
}

impl<T> Drop for Merge<T> {
    /// Moves what remains of the left run, and then of the right.
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: `out` has room for both. A run that overlaps it is in its place already.
        unsafe {
            let middle = self.out.start.add(self.left.len());
            for (run, to) in [(&self.left, self.out.start), (&self.right, middle)] {
                if run.start != to {
                    ptr::copy_nonoverlapping(run.start, to, run.len());
                }
            }
        }
    }
}
