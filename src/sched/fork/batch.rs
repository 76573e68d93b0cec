//! Tasks of one scope, packed into words, and their journey between threads.
//!
//! A task is a record: its closure, padded to whole words, then a pointer to its `Kind`. Closures
//! are moved in and out unaligned, so any size and alignment fits, and none needs a box.

use std::mem::MaybeUninit;
use std::ptr;

use super::latch::Latch;
use super::panics::Panics;
use super::scope_frame::ScopeFrame;
use crate::unwind::Payload;

pub(crate) type Word = MaybeUninit<*const ()>;

/// What the records of one closure type share.
pub(crate) struct Kind {
    /// The length of a record.
    pub(crate) words: usize,
    /// Pops and runs the record that ends at the given address, the top of the frame.
    /// False if a rescuer had it first.
    pub(crate) run: unsafe fn(&ScopeFrame, *mut Word) -> bool,
}

impl Kind {
    pub(crate) const fn words_for<F>() -> usize {
        size_of::<F>().div_ceil(size_of::<Word>()) + 1
    }

    /// # Safety
    /// A record ends at `end`.
    #[inline(always)]
    pub(crate) unsafe fn ending_at(end: *const Word) -> &'static Kind {
        // SAFETY: a record's last word is a `&'static Kind`.
        unsafe { end.sub(1).cast::<&'static Kind>().read() }
    }
}

/// What all tasks of a scope report to. It lives in the frame of the `scope` call.
pub(crate) struct ScopeLatch {
    /// Counts the scope's batches, queued or being run.
    pub(crate) latch: Latch,
    pub(crate) panics: Panics,
    /// Whether the scope began in the body of another.
    pub(crate) is_nested: bool,
}

impl ScopeLatch {
    #[inline(always)]
    pub(crate) fn new(latch: Latch) -> ScopeLatch {
        ScopeLatch { latch, panics: Panics::default(), is_nested: false }
    }

    #[cold]
    pub(crate) fn record_panic(&self, payload: Payload) {
        self.panics.record(payload);
    }

    /// # Safety
    /// The latch is open for good, and this is the first call.
    #[inline(always)]
    pub(crate) unsafe fn take_panic(&self) -> Option<Payload> {
        // SAFETY: the caller's promise.
        unsafe { self.panics.take() }
    }
}

/// At least one record, oldest first, and one count of their scope's latch.
pub(crate) struct Batch {
    pub(crate) scope_latch: *const ScopeLatch,
    /// The records are `words[start..]`.
    pub(super) words: Vec<Word>,
    pub(super) start: usize,
    /// Zero until someone needs it, which keeps the counting off the spawning thread.
    tasks: usize,
}

impl Batch {
    /// # Safety
    /// `words[start..]` are whole records of the scope, which is still running.
    pub(crate) unsafe fn new(
        scope_latch: *const ScopeLatch,
        words: Vec<Word>,
        start: usize,
    ) -> Batch {
        // SAFETY: the caller's promise.
        unsafe { (*scope_latch).latch.add() };
        Batch { scope_latch, words, start, tasks: 0 }
    }

    /// # Safety
    /// `records` are whole records of the scope, which is still running, and are moved here.
    pub(crate) unsafe fn copied(scope_latch: *const ScopeLatch, records: &[Word]) -> Batch {
        // SAFETY: the caller's promise.
        unsafe { Batch::new(scope_latch, records.to_vec(), 0) }
    }

    pub(crate) fn latch(&self) -> &Latch {
        // SAFETY: the batch's count keeps the scope running.
        unsafe { &(*self.scope_latch).latch }
    }

    /// # Safety
    /// `record` is one whole record of this batch's scope, and is moved here.
    pub(crate) unsafe fn append(&mut self, record: &[Word]) {
        self.words.extend_from_slice(record);
        self.tasks += usize::from(self.tasks > 0);
    }

    pub(crate) fn tasks(&mut self) -> usize {
        if self.tasks == 0 {
            self.tasks = self.skip_newest(usize::MAX).1;
        }
        self.tasks
    }

    /// Steps over at most `limit` records from the newest. Returns where it stopped, and how
    /// many it passed.
    fn skip_newest(&self, limit: usize) -> (usize, usize) {
        // SAFETY: `at` stays on the boundaries of records, and above `start` when it is read.
        let kind_at = |at: usize| unsafe { Kind::ending_at(self.words.as_ptr().add(at)) };
        let (mut at, mut passed) = (self.words.len(), 0);
        while at > self.start && passed < limit {
            // Within a stretch of one kind the next address does not wait for a load.
            let kind = kind_at(at);
            while at > self.start && passed < limit && ptr::eq(kind_at(at), kind) {
                at -= kind.words;
                passed += 1;
            }
        }
        (at, passed)
    }

    /// Forgets each record whose end `keep` refuses, and returns the number that are left. If that
    /// is zero, the caller gives up the batch's count.
    pub(crate) fn retain(&mut self, mut keep: impl FnMut(*const Word) -> bool) -> usize {
        let (mut at, mut kept_from) = (self.words.len(), self.words.len());
        self.tasks = 0;
        while at > self.start {
            let end = self.words.as_ptr().wrapping_add(at);
            // SAFETY: `at` stays on the boundaries of records.
            let words = unsafe { Kind::ending_at(end) }.words;
            at -= words;
            if keep(end) {
                kept_from -= words;
                self.words.copy_within(at..at + words, kept_from);
                self.tasks += 1;
            }
        }
        (self.words, self.start) = (self.words[kept_from..].to_vec(), 0);
        self.tasks
    }

    /// Splits off the older or the newer half, rounded up, and returns it with the rest, if any.
    /// The older half is turned round, so that a frame runs its oldest task first.
    pub(crate) fn halve(mut self, older: bool) -> (Batch, Option<Batch>) {
        let total = self.tasks();
        if total == 1 {
            return (self, None);
        }
        let taken = total.div_ceil(2);
        let (middle, _) = self.skip_newest(if older { total - taken } else { taken });
        // SAFETY: `middle` is a boundary between records, and `self` keeps the scope running.
        let mut half = unsafe {
            if older {
                let start = std::mem::replace(&mut self.start, middle);
                Batch::new(self.scope_latch, reversed(&self.words[start..middle]), 0)
            } else {
                let half = Batch::copied(self.scope_latch, &self.words[middle..]);
                self.words.truncate(middle);
                half
            }
        };
        (half.tasks, self.tasks) = (taken, total - taken);
        (half, Some(self))
    }
}

/// # Safety
/// `records` are whole records.
unsafe fn reversed(mut records: &[Word]) -> Vec<Word> {
    let mut words = Vec::with_capacity(records.len());
    while !records.is_empty() {
        // SAFETY: the caller's promise, which holds for what is left each time.
        let kind = unsafe { Kind::ending_at(records.as_ptr_range().end) };
        let (rest, newest) = records.split_at(records.len() - kind.words);
        words.extend_from_slice(newest);
        records = rest;
    }
    words
}

/// One task on its way into a frame or a batch. It must be copied there, or it leaks.
#[repr(C)]
pub(crate) struct Record<F> {
    closure: Unaligned<MaybeUninit<F>>,
    kind: &'static Kind,
}

#[repr(C, packed)]
struct Unaligned<T>(T);

impl<F> Record<F> {
    #[inline(always)]
    pub(crate) fn new(closure: F, kind: &'static Kind) -> Record<F> {
        const { assert!(size_of::<Self>() == Kind::words_for::<F>() * size_of::<Word>()) };
        Record { closure: Unaligned(MaybeUninit::new(closure)), kind }
    }

    pub(crate) fn words(&self) -> &[Word] {
        // SAFETY: `new` checks the size, `kind` gives the alignment, and a word may hold anything.
        unsafe { std::slice::from_raw_parts(ptr::from_ref(self).cast(), Kind::words_for::<F>()) }
    }
}
