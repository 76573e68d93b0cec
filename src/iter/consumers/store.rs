//! The ways in which threads put items in a vector.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr;

use either::Either;

use crate::iter::ParallelIterator;
use crate::iter::engine::{Chunk, Consumer};

/// Free places with which a filter's inner loop begins: enough to hide the cost of beginning it.
const LEAST_ROOM: u64 = 128;

/// The fewest items that are quicker to append at once than one by one.
const LEAST_RUN: usize = 16;

/// Items that tell a filter's rate to within about this fraction, which an estimate adds.
const SAMPLE: usize = 256;
const MARGIN: u128 = 16;

/// The fraction of a loop from which its whole is estimated, and so a bound on the error.
const SEEN: u64 = 16;

/// Bytes in the largest estimate. From 32 MiB on, glibc maps each buffer afresh in any case.
const LARGEST_ESTIMATE: usize = 31 << 20;

/// A `Consumer` that takes one item at a time, so that stores can be combined.
pub(super) trait Store<T>: Sync {
    type Part: Send;

    fn start(&self, position: u64) -> Self::Part;

    /// Precedes the items of so many more positions.
    fn expect(_part: &mut Self::Part, _position: u64, _count: u64) {}

    /// # Safety
    /// If the store is `InPlace`, the item is that of the position after the part's last.
    unsafe fn push(part: &mut Self::Part, item: T);

    /// # Safety
    /// As for `push`, with each of the chunk's items in turn.
    #[inline(always)]
    unsafe fn push_all<P>(part: &mut Self::Part, chunk: &mut Chunk<'_, '_, P>)
    where
        P: ParallelIterator<Item = T>,
    {
        // SAFETY: the caller's promise.
        chunk.fold((), |(), item| unsafe { Self::push(part, item) });
    }

    fn merge(left: Self::Part, right: Self::Part) -> Self::Part;

    /// Hands the items to the vector.
    fn finish(self, whole: Self::Part);
}

/// Writes each item straight to its place, for a pipeline with one item at each position.
pub(super) struct InPlace<'a, T> {
    vec: &'a mut Vec<T>,
    /// The vector's spare capacity, with room for every position.
    spare: *mut T,
}

// SAFETY: threads only move items to separate places in the spare capacity.
unsafe impl<T: Send> Sync for InPlace<'_, T> {}

impl<'a, T> InPlace<'a, T> {
    pub(super) fn new(vec: &'a mut Vec<T>, len: u64) -> Self {
        vec.reserve(usize::try_from(len).unwrap_or(usize::MAX));
        InPlace { spare: vec.spare_capacity_mut().as_mut_ptr().cast(), vec }
    }
}

/// Invariant: it owns the items at `start..end` of `spare`.
pub(super) struct Written<'a, T> {
    spare: *mut T,
    start: usize,
    end: usize,
    borrow: PhantomData<&'a mut T>,
}

// SAFETY: it owns its items.
unsafe impl<T: Send> Send for Written<'_, T> {}

impl<T> Drop for Written<'_, T> {
    fn drop(&mut self) {
        // SAFETY: the type's invariant.
        unsafe {
            ptr::slice_from_raw_parts_mut(self.spare.add(self.start), self.end - self.start)
                .drop_in_place();
        }
    }
}

impl<'a, T: Send> Store<T> for InPlace<'a, T> {
    type Part = Written<'a, T>;

    fn start(&self, position: u64) -> Self::Part {
        let start = position as usize;
        Written { spare: self.spare, start, end: start, borrow: PhantomData }
    }

    #[inline]
    unsafe fn push(part: &mut Self::Part, item: T) {
        // SAFETY: by the caller's promise `end` is the item's position, which has its own place.
        unsafe { part.spare.add(part.end).write(item) };
        part.end += 1;
    }

    fn merge(mut left: Self::Part, mut right: Self::Part) -> Self::Part {
        // There is a gap only after a panic or an error, and then the items are not wanted.
        if left.end == right.start {
            left.end = std::mem::replace(&mut right.end, right.start);
        }
        left
    }

    fn finish(self, whole: Self::Part) {
        assert_eq!(whole.start, 0);
        // SAFETY: these items follow the vector's own, and it takes them over.
        unsafe { self.vec.set_len(self.vec.len() + whole.end) };
        std::mem::forget(whole);
    }
}

/// Fills a vector for each range, and joins them at the end.
pub(super) struct InPieces<'a, T> {
    vec: &'a mut Vec<T>,
    /// The loop's positions, if it has those and the first piece is to become the vector.
    len: Option<u64>,
}

impl<'a, T> InPieces<'a, T> {
    pub(super) fn new<P: ParallelIterator>(vec: &'a mut Vec<T>, source: &P) -> Self {
        let len = (P::IS_FLAT && vec.capacity() == 0).then(|| source.shape().len);
        InPieces { vec, len }
    }

    /// For a consumer that keeps the pieces.
    pub(super) fn unjoined(vec: &'a mut Vec<T>) -> Self {
        InPieces { vec, len: None }
    }
}

// SAFETY: a shared reference gives no access to the vector.
unsafe impl<T: Send> Sync for InPieces<'_, T> {}

pub(super) struct Pieces<T> {
    earlier: Vec<Vec<T>>,
    last: Vec<T>,
    /// As in `InPieces`, for as long as `last` is the first piece.
    len: Option<u64>,
}

impl<T> Pieces<T> {
    pub(super) fn into_vecs(self) -> impl Iterator<Item = Vec<T>> {
        self.earlier.into_iter().chain([self.last]).filter(|piece| !piece.is_empty())
    }
}

impl<T> Extend<T> for Pieces<T> {
    #[inline(always)]
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        let items = items.into_iter();
        match items.size_hint() {
            (least, Some(most)) if least == most && least >= LEAST_RUN => self.last.extend(items),
            // Without a length `extend` would call `next`, which is slow for nested iterators.
            _ => items.for_each(|item| self.last.push(item)),
        }
    }
}

impl<T: Send> Store<T> for InPieces<'_, T> {
    type Part = Pieces<T>;

    fn start(&self, position: u64) -> Pieces<T> {
        Pieces { earlier: Vec::new(), last: Vec::new(), len: self.len.filter(|_| position == 0) }
    }

    /// Gives the first piece room for the whole loop. Growing it by doubling, and then for the
    /// others, leaves so much free behind it that glibc returns the heap to the OS after each loop.
    fn expect(Pieces { last, len, .. }: &mut Pieces<T>, position: u64, count: u64) {
        let end = position + count;
        let Some(len) = len.filter(|len| last.len() >= SAMPLE && end >= len / SEEN) else { return };
        let items_before = |end: u64| last.len() as u128 * u128::from(end) / u128::from(position);
        // Rounded, as an allocator is quickest with a size that it has had before.
        let margin = (items_before(len) / MARGIN).next_power_of_two();
        let estimate = (items_before(len) + margin).next_multiple_of(margin);
        let most = LARGEST_ESTIMATE / size_of::<T>().max(1);
        if items_before(end) > last.capacity() as u128 {
            last.reserve_exact((estimate.min(most as u128) as usize).saturating_sub(last.len()));
        }
    }

    #[inline]
    unsafe fn push(part: &mut Pieces<T>, item: T) {
        part.last.push(item);
    }

    #[inline(always)]
    unsafe fn push_all<P>(part: &mut Pieces<T>, chunk: &mut Chunk<'_, '_, P>)
    where
        P: ParallelIterator<Item = T>,
    {
        chunk.extend(part);
    }

    fn merge(mut left: Pieces<T>, right: Pieces<T>) -> Pieces<T> {
        left.earlier.push(std::mem::replace(&mut left.last, right.last));
        left.earlier.extend(right.earlier);
        Pieces { len: None, ..left }
    }

    fn finish(self, whole: Pieces<T>) {
        let earlier = whole.earlier.iter().map(Vec::len).sum::<usize>();
        let (is_new, vec) = (self.vec.capacity() == 0, self.vec);
        let len = vec.len() + earlier + whole.last.len();
        let mut pieces = whole.into_vecs();
        if is_new {
            *vec = pieces.next().unwrap_or_default();
        }
        vec.reserve(len - vec.len());
        pieces.for_each(|mut piece| vec.append(&mut piece));
        if is_new && len < vec.capacity() / 4 {
            vec.shrink_to_fit();
        }
    }
}

/// Consumes the items that are there, without a branch on each.
pub(super) struct Present<'a, T>(pub(super) InPieces<'a, T>);

impl<T: Send> Consumer<Option<T>> for Present<'_, T> {
    type Part = Pieces<T>;

    fn start(&self, position: u64) -> Pieces<T> {
        self.0.start(position)
    }

    #[inline(always)]
    fn feed<P>(&self, part: &mut Pieces<T>, chunk: &mut Chunk<'_, '_, P>)
    where
        P: ParallelIterator<Item = Option<T>>,
    {
        assert!(P::YIELD.is_one());
        InPieces::expect(part, chunk.position(), chunk.len());
        loop {
            let vec = &mut part.last;
            vec.reserve(chunk.len().min(LEAST_ROOM) as usize);
            let end = chunk.position().saturating_add((vec.capacity() - vec.len()) as u64);
            let mut filled = Filled { buffer: vec.as_mut_ptr(), len: vec.len(), vec };
            chunk.fold_until(end, (), |(), item| {
                let is_present = item.is_some();
                let item = item.map_or(MaybeUninit::uninit(), MaybeUninit::new);
                // SAFETY: there is a place for each position before `end`.
                unsafe { filled.buffer.add(filled.len).cast::<MaybeUninit<T>>().write(item) };
                filled.len += usize::from(is_present);
            });
            if chunk.is_over() {
                return;
            }
        }
    }

    fn merge(&self, left: Pieces<T>, right: Pieces<T>) -> Pieces<T> {
        InPieces::merge(left, right)
    }
}

/// Keeps a vector's length in a register, and writes it back even after a panic.
struct Filled<'a, T> {
    vec: &'a mut Vec<T>,
    buffer: *mut T,
    /// Invariant: the buffer holds so many items.
    len: usize,
}

impl<T> Drop for Filled<'_, T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the invariant of `len`.
        unsafe { self.vec.set_len(self.len) }
    }
}

impl<A, B, SA: Store<A>, SB: Store<B>> Store<(A, B)> for (SA, SB) {
    type Part = (SA::Part, SB::Part);

    fn start(&self, position: u64) -> Self::Part {
        (self.0.start(position), self.1.start(position))
    }

    fn expect(part: &mut Self::Part, position: u64, count: u64) {
        SA::expect(&mut part.0, position, count);
        SB::expect(&mut part.1, position, count);
    }

    #[inline]
    unsafe fn push(part: &mut Self::Part, (a, b): (A, B)) {
        // SAFETY: the caller's promise.
        unsafe {
            SA::push(&mut part.0, a);
            SB::push(&mut part.1, b);
        }
    }

    fn merge(left: Self::Part, right: Self::Part) -> Self::Part {
        (SA::merge(left.0, right.0), SB::merge(left.1, right.1))
    }

    fn finish(self, whole: Self::Part) {
        self.0.finish(whole.0);
        self.1.finish(whole.1);
    }
}

/// Puts each item in one of two vectors.
pub(super) struct Apart<'a, L, R>(pub(super) (InPieces<'a, L>, InPieces<'a, R>));

impl<L: Send, R: Send> Store<Either<L, R>> for Apart<'_, L, R> {
    type Part = (Pieces<L>, Pieces<R>);

    fn start(&self, position: u64) -> Self::Part {
        self.0.start(position)
    }

    fn expect(part: &mut Self::Part, position: u64, count: u64) {
        <(InPieces<L>, InPieces<R>)>::expect(part, position, count);
    }

    #[inline]
    unsafe fn push(part: &mut Self::Part, item: Either<L, R>) {
        item.either(|left| part.0.last.push(left), |right| part.1.last.push(right));
    }

    fn merge(left: Self::Part, right: Self::Part) -> Self::Part {
        <(InPieces<L>, InPieces<R>)>::merge(left, right)
    }

    fn finish(self, whole: Self::Part) {
        self.0.finish(whole);
    }
}
