//! Gathers items in vectors, in their order.

use std::collections::LinkedList;

use either::Either;

use super::consume;
use super::optional::Optional;
use super::store::{Apart, InPieces, InPlace, Present, Store};
use crate::iter::ParallelIterator;
use crate::iter::engine::{Chunk, Consumer};

/// Bytes in the largest item that is cheaper to write in vain than to mispredict a branch on.
const LARGEST_SPECULATIVE_ITEM: usize = 16;

/// Whether the pipeline has positions, and an item at each.
const fn is_dense<P: ParallelIterator>() -> bool {
    P::IS_FLAT && P::YIELD.is_one()
}

pub(in crate::iter) fn append<P: ParallelIterator>(vec: &mut Vec<P::Item>, source: P) {
    if const { is_dense::<P>() } {
        let len = source.shape().len;
        gather(InPlace::new(vec, len), source);
    } else if const {
        P::IS_FLAT && !P::YIELD.is_any() && size_of::<P::Item>() <= LARGEST_SPECULATIVE_ITEM
    } {
        let present = Present(InPieces::new(vec, &source));
        let whole = consume(Optional { base: source }, &present);
        present.0.finish(whole);
    } else {
        gather(InPieces::new(vec, &source), source);
    }
}

/// The items in as many vectors as saves moving them. None is empty.
pub(in crate::iter) fn to_vecs<P: ParallelIterator>(source: P) -> LinkedList<Vec<P::Item>> {
    if const { is_dense::<P>() } {
        Some(source.into_vec()).into_iter().filter(|vec| !vec.is_empty()).collect()
    } else {
        consume(source, &All(InPieces::unjoined(&mut Vec::new()))).into_vecs().collect()
    }
}

pub(in crate::iter) fn append_unzipped<P, A: Send, B: Send>(
    (firsts, seconds): (&mut Vec<A>, &mut Vec<B>),
    source: P,
) where
    P: ParallelIterator<Item = (A, B)>,
{
    if const { is_dense::<P>() } {
        let len = source.shape().len;
        gather((InPlace::new(firsts, len), InPlace::new(seconds, len)), source);
    } else {
        gather((InPieces::new(firsts, &source), InPieces::new(seconds, &source)), source);
    }
}

pub(in crate::iter) fn unzip<P, A: Send, B: Send>(source: P) -> (Vec<A>, Vec<B>)
where
    P: ParallelIterator<Item = (A, B)>,
{
    let (mut firsts, mut seconds) = (Vec::new(), Vec::new());
    append_unzipped((&mut firsts, &mut seconds), source);
    (firsts, seconds)
}

pub(in crate::iter) fn partition<P, L: Send, R: Send>(source: P) -> (Vec<L>, Vec<R>)
where
    P: ParallelIterator<Item = Either<L, R>>,
{
    let (mut lefts, mut rights) = (Vec::new(), Vec::new());
    let sides = (InPieces::new(&mut lefts, &source), InPieces::new(&mut rights, &source));
    gather(Apart(sides), source);
    (lefts, rights)
}

/// The values, or else the earliest error.
pub(in crate::iter) fn try_to_vec<P, T: Send, E: Send>(source: P) -> Result<Vec<T>, E>
where
    P: ParallelIterator<Item = Result<T, E>>,
{
    let mut vec = Vec::new();
    if const { is_dense::<P>() } {
        let len = source.shape().len;
        // An early error must come back even from a loop whose values would not fit in memory.
        if usize::try_from(len).is_ok_and(|len| vec.try_reserve(len).is_ok()) {
            return try_gather(InPlace::new(&mut vec, len), source).map(|()| vec);
        }
    }
    try_gather(InPieces::new(&mut vec, &source), source).map(|()| vec)
}

fn gather<P: ParallelIterator>(store: impl Store<P::Item>, source: P) {
    let all = All(store);
    let part = consume(source, &all);
    all.0.finish(part);
}

fn try_gather<P, T, E: Send>(store: impl Store<T>, source: P) -> Result<(), E>
where
    P: ParallelIterator<Item = Result<T, E>>,
{
    let until_error = UntilError(store);
    let part = consume(source, &until_error)?;
    until_error.0.finish(part);
    Ok(())
}

/// Puts every item in the store.
struct All<S>(S);

impl<T, S: Store<T>> Consumer<T> for All<S> {
    type Part = S::Part;

    fn start(&self, position: u64) -> S::Part {
        self.0.start(position)
    }

    #[inline(always)]
    fn feed<P: ParallelIterator<Item = T>>(
        &self,
        part: &mut S::Part,
        chunk: &mut Chunk<'_, '_, P>,
    ) {
        S::expect(part, chunk.position(), chunk.len());
        // SAFETY: a range's items come in order, and `InPlace` is used only if `is_dense`.
        unsafe { S::push_all(part, chunk) };
    }

    fn merge(&self, left: S::Part, right: S::Part) -> S::Part {
        S::merge(left, right)
    }
}

/// Puts values in the store, and stops at the earliest error.
struct UntilError<S>(S);

impl<T, E: Send, S: Store<T>> Consumer<Result<T, E>> for UntilError<S> {
    type Part = Result<S::Part, E>;

    fn start(&self, position: u64) -> Self::Part {
        Ok(self.0.start(position))
    }

    #[inline(always)]
    fn feed<P>(&self, part: &mut Self::Part, chunk: &mut Chunk<'_, '_, P>)
    where
        P: ParallelIterator<Item = Result<T, E>>,
    {
        let Ok(values) = part else { unreachable!("a range ends at its first error") };
        S::expect(values, chunk.position(), chunk.len());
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

    fn is_final(&self, part: &Self::Part) -> bool {
        part.is_err()
    }
}
