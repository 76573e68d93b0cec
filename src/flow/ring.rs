//! The slots through which items go to a parallel stage, and its results come back.
//!
//! Items have rising positions. One thread *opens* each position in turn. Any thread may *claim*
//! the oldest ones, so work starts in order, but a claim only divides the work. An item belongs to
//! whoever then *starts* it, by changing its slot's state. So the rest of a claim can be given
//! back, or stolen from a thread that is stuck. One thread takes the results in order.
//!
//! When the ring is full, later positions go to one of twice the size. So no slot ever moves, and a
//! large window costs nothing until it is used.

use std::marker::PhantomData;
use std::ops::Range;
use std::{mem, ptr};

use crate::sys::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sys::atomic::{AtomicI64, AtomicPtr, AtomicU64};
use crate::sys::{CachePadded, SharedCell, prefetch};

/// The state of a slot that may be opened. Any other is a position and one of the phases below.
const VACANT: u64 = 0;
const OPEN: u64 = 1;
const STARTED: u64 = 2;
const DONE: u64 = 3;

/// Slots by which the taker fetches ahead: what it takes while a line comes from another core.
const TAKE_AHEAD: u64 = 16;

/// The position keeps a late claimer from starting the slot's next item.
#[inline]
fn state(position: u64, phase: u64) -> u64 {
    position << 2 | phase
}

enum Content<T, R> {
    Empty,
    Item(T),
    Result(R),
}

struct Slot<T, R> {
    /// Belongs to the opener, then to the thread that started it, and once done to the taker.
    content: SharedCell<Content<T, R>>,
    state: AtomicU64,
}

impl<T, R> Slot<T, R> {
    /// # Safety
    /// The content belongs to this thread.
    #[inline]
    unsafe fn replace(&self, new: Content<T, R>) -> Content<T, R> {
        // SAFETY: the caller's promise.
        self.content.with_mut(|content| mem::replace(unsafe { &mut *content }, new))
    }

    #[inline]
    fn hand_on(&self, state: u64) {
        // Release: pairs with the Acquire of the next owner, in `open`, `start` or `take`.
        self.state.store(state, Release);
    }
}

/// The slot of an item that this thread has started.
pub(crate) struct Started<'a, T, R> {
    slot: &'a Slot<T, R>,
    position: u64,
}

impl<T, R> Started<'_, T, R> {
    #[inline]
    pub(crate) fn finish(self, result: R) {
        // SAFETY: `start` gave this thread the slot, and emptied it.
        mem::forget(unsafe { self.slot.replace(Content::Result(result)) });
        self.slot.hand_on(state(self.position, DONE));
    }

    /// Frees the slot of an unordered ring, whose results go elsewhere.
    #[inline]
    pub(crate) fn vacate(self) {
        self.slot.hand_on(VACANT);
    }
}

struct Buffer<T, R> {
    /// Earlier positions are in the older buffers.
    first: u64,
    /// A power of two of them.
    slots: Box<[Slot<T, R>]>,
    /// Null, or leaked by `Buffer::leak` and freed with the ring.
    older: *mut Buffer<T, R>,
}

impl<T, R> Buffer<T, R> {
    #[cold]
    fn leak(first: u64, slots: usize, older: *mut Self) -> *mut Self {
        let vacant =
            |_| Slot { content: SharedCell::new(Content::Empty), state: AtomicU64::new(VACANT) };
        Box::into_raw(Box::new(Buffer { first, slots: (0..slots).map(vacant).collect(), older }))
    }

    #[inline]
    fn slot(&self, position: u64) -> &Slot<T, R> {
        // SAFETY: there is at least one slot, so the masked index is below their number.
        unsafe { self.slots.get_unchecked(position as usize & (self.slots.len() - 1)) }
    }
}

/// What the opener writes.
#[derive(Default)]
struct Tail {
    /// The next position to open.
    opened: AtomicU64,
    /// How many earlier ones got no item, less the items that got no position. Relaxed: it only
    /// places a limit, and the caller invites helpers as that rises.
    skipped: AtomicI64,
}

/// What the claimers write. Relaxed: these say where to look, and the slots' states decide.
#[derive(Default)]
struct Head {
    /// Where the next claim begins.
    unclaimed: AtomicU64,
    /// No earlier item waits to start.
    swept: AtomicU64,
}

/// Dropping it drops the items and results that it still holds.
pub(crate) struct Ring<T, R> {
    newest: AtomicPtr<Buffer<T, R>>,
    /// If not, nobody takes results, and the opener passes over the slots of late items.
    is_ordered: bool,
    tail: CachePadded<Tail>,
    head: CachePadded<Head>,
    /// The position of the next result. Relaxed: whatever passes the taker's role on orders it.
    taken: CachePadded<AtomicU64>,
    owns: PhantomData<Content<T, R>>,
}

// SAFETY: a slot's content belongs to one thread at a time.
unsafe impl<T: Send, R: Send> Sync for Ring<T, R> {}

impl<T, R> Ring<T, R> {
    /// A ring with room for `slots` before it first grows.
    pub(crate) fn new(slots: usize, is_ordered: bool) -> Self {
        let newest = AtomicPtr::new(Buffer::leak(0, slots.next_power_of_two(), ptr::null_mut()));
        let (tail, head, taken) = Default::default();
        Ring { newest, is_ordered, tail, head, taken, owns: PhantomData }
    }

    #[inline]
    fn slot(&self, position: u64) -> &Slot<T, R> {
        // Acquire: pairs with the Release in `find_vacancy`, and shows the buffer's fields.
        // SAFETY: buffers live as long as the ring, and the oldest starts at 0.
        let mut buffer = unsafe { &*self.newest.load(Acquire) };
        while position < buffer.first {
            // SAFETY: as above.
            buffer = unsafe { &*buffer.older };
        }
        buffer.slot(position)
    }

    /// Opens the next position for `item`.
    ///
    /// # Safety
    /// One thread at a time calls this and `push_result`.
    #[inline]
    pub(crate) unsafe fn push(&self, item: T) {
        // SAFETY: the caller's promise.
        unsafe { self.open(Content::Item(item), OPEN) }
    }

    /// Opens the next position of an ordered ring for a result that needs no work.
    ///
    /// # Safety
    /// As for `push`.
    #[inline]
    pub(crate) unsafe fn push_result(&self, result: R) {
        // SAFETY: the caller's promise.
        unsafe { self.open(Content::Result(result), DONE) }
    }

    /// Counts an item that needs no work, and goes round an unordered ring.
    #[inline]
    pub(crate) fn bypass(&self) {
        self.tail.skipped.fetch_sub(1, Relaxed);
    }

    /// # Safety
    /// As for `push`.
    #[inline]
    unsafe fn open(&self, content: Content<T, R>, phase: u64) {
        // Relaxed: only the opener writes these.
        // SAFETY: as in `slot`.
        let buffer = unsafe { &*self.newest.load(Relaxed) };
        let mut position = self.tail.opened.load(Relaxed);
        let mut slot = buffer.slot(position);
        if !self.is_ordered && ptr::eq(slot, &buffer.slots[0]) {
            self.recall_laggards(buffer, position);
        }
        if !Self::is_vacant(slot) {
            position = self.find_vacancy(buffer, position);
            slot = self.slot(position);
        }
        // SAFETY: a vacant slot is the opener's, and is empty.
        mem::forget(unsafe { slot.replace(content) });
        slot.hand_on(state(position, phase));
        // Release: pairs with the Acquire in `end`, and shows the states.
        self.tail.opened.store(position + 1, Release);
    }

    #[inline]
    fn is_vacant(slot: &Slot<T, R>) -> bool {
        // Acquire: pairs with the Release in `hand_on`.
        slot.state.load(Acquire) == VACANT
    }

    /// The position to open, as the slot of `next` is in use.
    #[cold]
    fn find_vacancy(&self, buffer: &Buffer<T, R>, next: u64) -> u64 {
        let reach = if self.is_ordered { 0 } else { buffer.slots.len() as u64 / 2 };
        if let Some(position) = (next..next + reach).find(|&at| Self::is_vacant(buffer.slot(at))) {
            self.tail.skipped.fetch_add((position - next) as i64, Relaxed);
            self.recall_laggards(buffer, position);
            return position;
        }
        // Relaxed: only the opener writes it.
        let newest = Buffer::leak(next, 2 * buffer.slots.len(), self.newest.load(Relaxed));
        // Release: pairs with the Acquire in `slot`.
        self.newest.store(newest, Release);
        next
    }

    /// Has items that are a whole lap behind claimed again. An unordered stream never runs dry
    /// behind a stuck claim, so no thread would come to steal them.
    fn recall_laggards(&self, buffer: &Buffer<T, R>, position: u64) {
        if let Some(laggard) = self.sweep(position.saturating_sub(buffer.slots.len() as u64)) {
            self.give_back(laggard);
        }
    }

    /// The end of the open positions, or of the first `limit` items if that comes sooner.
    #[inline]
    fn end(&self, limit: u64) -> u64 {
        // Acquire: pairs with the Release in `open`.
        let opened = self.tail.opened.load(Acquire);
        opened.min(limit.saturating_add_signed(self.tail.skipped.load(Relaxed)))
    }

    /// About how many of the first `limit` items are unclaimed.
    #[inline]
    pub(crate) fn unclaimed(&self, limit: u64) -> u64 {
        self.end(limit).saturating_sub(self.head.unclaimed.load(Relaxed))
    }

    /// Claims the oldest of those, if there are any. `share` says how many of them, and is pure.
    #[inline]
    pub(crate) fn claim(&self, limit: u64, share: impl Fn(u64) -> u64) -> Option<Range<u64>> {
        let end = self.end(limit);
        let after =
            |first: u64| (first < end).then(|| first + share(end - first).clamp(1, end - first));
        let first = self.head.unclaimed.try_update(Relaxed, Relaxed, after).ok()?;
        Some(first..after(first)?)
    }

    /// Has the next claim begin at `position`, at the latest.
    pub(crate) fn give_back(&self, position: u64) {
        self.head.unclaimed.fetch_min(position, Relaxed);
    }

    /// The later half of the oldest stretch of unstarted items, claimed or not, among the first
    /// `limit`. It looks at `most` of them, and is `None` only if there is none.
    pub(crate) fn steal(&self, limit: u64, most: u64) -> Option<Range<u64>> {
        let end = self.end(limit);
        let first = self.sweep(end)?;
        let others = (first + 1..end.min(first + most)).take_while(|&at| self.is_open(at));
        let len = 1 + others.count() as u64;
        Some(first + len / 2..first + len)
    }

    /// The position of the oldest unstarted item, if that is before `end`.
    fn sweep(&self, end: u64) -> Option<u64> {
        let start = self.head.swept.load(Relaxed).max(self.taken.load(Relaxed));
        let found = (start..end).find(|&position| self.is_open(position));
        if found.unwrap_or(end) > start {
            self.head.swept.fetch_max(found.unwrap_or(end), Relaxed);
        }
        found
    }

    fn is_open(&self, position: u64) -> bool {
        // Relaxed: `end` has shown the opening, and `start` decides.
        self.slot(position).state.load(Relaxed) == state(position, OPEN)
    }

    /// Starts fetching the slots of a claim, or each `start` would wait for its own.
    pub(crate) fn prefetch(&self, claim: Range<u64>) {
        let slots_per_line = (64 / size_of::<Slot<T, R>>()).max(1);
        for position in claim.step_by(slots_per_line) {
            prefetch::for_writing(ptr::from_ref(&self.slot(position).state).cast(), 1);
        }
    }

    /// The item at `position`, unless there is none or another thread has started it.
    #[inline]
    pub(crate) fn start(&self, position: u64) -> Option<(T, Started<'_, T, R>)> {
        let slot = self.slot(position);
        // Acquire: pairs with the Release in `hand_on`.
        let (open, started) = (state(position, OPEN), state(position, STARTED));
        slot.state.compare_exchange(open, started, Acquire, Relaxed).ok()?;
        // SAFETY: the exchange gave this thread the slot.
        match unsafe { slot.replace(Content::Empty) } {
            Content::Item(item) => Some((item, Started { slot, position })),
            _ => unreachable!("an open slot holds its item"),
        }
    }

    /// How many results were taken.
    #[inline]
    pub(crate) fn taken(&self) -> u64 {
        self.taken.load(Relaxed)
    }

    #[inline]
    fn done_slot(&self, position: u64) -> Option<&Slot<T, R>> {
        // Acquire: pairs with the Release in `hand_on`.
        Some(self.slot(position)).filter(|slot| slot.state.load(Acquire) == state(position, DONE))
    }

    /// Whether `take` has a result.
    #[inline]
    pub(crate) fn is_ready(&self) -> bool {
        self.done_slot(self.taken()).is_some()
    }

    /// # Safety
    /// One thread at a time calls this.
    #[inline]
    pub(crate) unsafe fn take(&self) -> Option<R> {
        let position = self.taken();
        let slot = self.done_slot(position)?;
        prefetch::for_writing(ptr::from_ref(self.slot(position + TAKE_AHEAD)).cast(), 1);
        // SAFETY: a slot that is done is the taker's.
        let content = unsafe { slot.replace(Content::Empty) };
        slot.hand_on(VACANT);
        self.taken.store(position + 1, Relaxed);
        match content {
            Content::Result(result) => Some(result),
            _ => unreachable!("a slot that is done holds its result"),
        }
    }
}

impl<T, R> Drop for Ring<T, R> {
    fn drop(&mut self) {
        let mut buffers = Vec::new();
        // Relaxed: nobody else has the ring any more.
        let mut next = self.newest.load(Relaxed);
        while !next.is_null() {
            // SAFETY: `Buffer::leak` made it, and only this loop frees it.
            let buffer = unsafe { Box::from_raw(next) };
            next = buffer.older;
            buffers.push(buffer);
        }
        // Only now, so that an item whose destructor panics leaks no other.
        drop(buffers);
    }
}
