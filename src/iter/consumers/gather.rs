//! Gathers items in vectors, in their order.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr;

use super::optional::Optional;
use crate::iter::ParallelIterator;
use crate::iter::engine::{Chunk, Consumer, drive};

/// Bytes in the largest item that is cheaper to write in vain than to mispredict a branch on.
const LARGEST_SPECULATIVE_ITEM: usize = 16;

pub(in crate::iter) fn append<P: ParallelIterator>(vec: &mut Vec<P::Item>, source: P) {
    if const { P::YIELD.is_one() } {
        let len = source.shape().len;
        gather(source, InPlace::new(vec, len));
    } else if const { !P::YIELD.is_any() && size_of::<P::Item>() <= LARGEST_SPECULATIVE_ITEM } {
        gather(Optional { base: source }, Present(InPieces(vec)));
    } else {
        gather(source, InPieces(vec));
    }
}

pub(in crate::iter) fn unzip<P, A: Send, B: Send>(source: P) -> (Vec<A>, Vec<B>)
where
    P: ParallelIterator<Item = (A, B)>,
{
    let (mut a, mut b, len) = (Vec::new(), Vec::new(), source.shape().len);
    if const { P::YIELD.is_one() } {
        gather(source, (InPlace::new(&mut a, len), InPlace::new(&mut b, len)));
    } else {
        gather(source, (InPieces(&mut a), InPieces(&mut b)));
    }
    (a, b)
}

/// The values, or else the earliest error.
pub(in crate::iter) fn try_to_vec<P, T: Send, E: Send>(source: P) -> Result<Vec<T>, E>
where
    P: ParallelIterator<Item = Result<T, E>>,
{
    let (mut vec, len) = (Vec::new(), source.shape().len);
    // An early error must come back even from a loop whose values would not fit in memory.
    if P::YIELD.is_one() && usize::try_from(len).is_ok_and(|len| vec.try_reserve(len).is_ok()) {
        try_gather(source, InPlace::new(&mut vec, len))?;
    } else {
        try_gather(source, InPieces(&mut vec))?;
    }
    Ok(vec)
}

fn gather<P: ParallelIterator>(source: P, sink: impl Sink<P::Item>) {
    let all = All(sink);
    let part = drive(source, &all);
    all.0.finish(part);
}

fn try_gather<P, T, E: Send>(source: P, sink: impl Sink<T>) -> Result<(), E>
where
    P: ParallelIterator<Item = Result<T, E>>,
{
    let until_error = UntilError(sink);
    let part = drive(source, &until_error)?;
    until_error.0.finish(part);
    Ok(())
}

/// A `Consumer` that takes one item at a time, so that sinks can be combined.
trait Sink<T>: Sync {
    type Part: Send;

    fn start(&self, position: u64) -> Self::Part;

    /// # Safety
    /// If the sink is `InPlace`, the item is that of the position after the part's last.
    unsafe fn push(part: &mut Self::Part, item: T);

    fn merge(left: Self::Part, right: Self::Part) -> Self::Part;

    /// Hands the items to the vector.
    fn finish(self, whole: Self::Part);
}

/// Writes each item straight to its place, for a pipeline with one item at each position.
struct InPlace<'a, T> {
    vec: &'a mut Vec<T>,
    /// The vector's spare capacity, with room for every position.
    spare: *mut T,
}

// SAFETY: threads only move items to separate places in the spare capacity.
unsafe impl<T: Send> Sync for InPlace<'_, T> {}

impl<'a, T> InPlace<'a, T> {
    fn new(vec: &'a mut Vec<T>, len: u64) -> Self {
        vec.reserve(usize::try_from(len).unwrap_or(usize::MAX));
        InPlace { spare: vec.spare_capacity_mut().as_mut_ptr().cast(), vec }
    }
}

/// Invariant: it owns the items at `start..end` of `spare`.
struct Written<'a, T> {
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

impl<'a, T: Send> Sink<T> for InPlace<'a, T> {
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
struct InPieces<'a, T>(&'a mut Vec<T>);

// SAFETY: a shared reference gives no access to the vector.
unsafe impl<T: Send> Sync for InPieces<'_, T> {}

struct Pieces<T> {
    earlier: Vec<Vec<T>>,
    last: Vec<T>,
}

impl<T: Send> Sink<T> for InPieces<'_, T> {
    type Part = Pieces<T>;

    fn start(&self, _: u64) -> Pieces<T> {
        Pieces { earlier: Vec::new(), last: Vec::new() }
    }

    #[inline]
    unsafe fn push(part: &mut Pieces<T>, item: T) {
        part.last.push(item);
    }

    fn merge(mut left: Pieces<T>, right: Pieces<T>) -> Pieces<T> {
        left.earlier.push(std::mem::replace(&mut left.last, right.last));
        left.earlier.extend(right.earlier);
        left
    }

    fn finish(self, Pieces { earlier, last }: Pieces<T>) {
        let len = self.0.len() + earlier.iter().map(Vec::len).sum::<usize>() + last.len();
        let mut pieces = earlier.into_iter().chain([last]);
        if self.0.capacity() == 0 {
            *self.0 = pieces.next().unwrap_or_default();
        }
        self.0.reserve(len - self.0.len());
        pieces.for_each(|mut piece| self.0.append(&mut piece));
    }
}

/// Keeps the items that are there, without a branch on each.
struct Present<'a, T>(InPieces<'a, T>);

impl<T: Send> Sink<Option<T>> for Present<'_, T> {
    type Part = Pieces<T>;

    fn start(&self, position: u64) -> Pieces<T> {
        self.0.start(position)
    }

    #[inline]
    unsafe fn push(part: &mut Pieces<T>, item: Option<T>) {
        let vec = &mut part.last;
        vec.reserve(1);
        let (len, is_present) = (vec.len(), item.is_some());
        // SAFETY: there is room, and the length takes in the place only if it holds an item.
        unsafe {
            let place = vec.as_mut_ptr().add(len).cast::<MaybeUninit<T>>();
            place.write(item.map_or(MaybeUninit::uninit(), MaybeUninit::new));
            vec.set_len(len + usize::from(is_present));
        }
    }

    fn merge(left: Pieces<T>, right: Pieces<T>) -> Pieces<T> {
        InPieces::merge(left, right)
    }

    fn finish(self, whole: Pieces<T>) {
        self.0.finish(whole);
    }
}

impl<A, B, SA: Sink<A>, SB: Sink<B>> Sink<(A, B)> for (SA, SB) {
    type Part = (SA::Part, SB::Part);

    fn start(&self, position: u64) -> Self::Part {
        (self.0.start(position), self.1.start(position))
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

/// Puts every item in the sink.
struct All<S>(S);

impl<T, S: Sink<T>> Consumer<T> for All<S> {
    type Part = S::Part;

    fn start(&self, position: u64) -> S::Part {
        self.0.start(position)
    }

    #[inline]
    fn feed<P: ParallelIterator<Item = T>>(
        &self,
        part: &mut S::Part,
        chunk: &mut Chunk<'_, '_, P>,
    ) {
        // SAFETY: a range's items come in order, and `InPlace` is used only with `Yield::One`.
        chunk.fold((), |(), item| unsafe { S::push(part, item) });
    }

    fn merge(&self, left: S::Part, right: S::Part) -> S::Part {
        S::merge(left, right)
    }
}

/// Puts values in the sink, and stops at the earliest error.
struct UntilError<S>(S);

impl<T, E: Send, S: Sink<T>> Consumer<Result<T, E>> for UntilError<S> {
    type Part = Result<S::Part, E>;

    fn start(&self, position: u64) -> Self::Part {
        Ok(self.0.start(position))
    }

    #[inline]
    fn feed<P>(&self, part: &mut Self::Part, chunk: &mut Chunk<'_, '_, P>)
    where
        P: ParallelIterator<Item = Result<T, E>>,
    {
        let Ok(values) = part else { unreachable!("a range ends at its first error") };
        // SAFETY: as in `All`, and nothing is pushed after an error.
        let mut push = |value| unsafe { S::push(values, value) };
        if let Some(error) = chunk.find_map(|item| item.map(&mut push).err()) {
            chunk.stop_later_items();
            *part = Err(error);
        }
    }

    fn merge(&self, left: Self::Part, right: Self::Part) -> Self::Part {
        Ok(S::merge(left?, right?))
    }
}
