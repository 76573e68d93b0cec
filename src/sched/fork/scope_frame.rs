//! One thread's private tasks of one scope: a stack of records that starts in a small buffer,
//! which the thread reuses, and spills to a growing one.
//!
//! The owner pushes and pops with plain stores, and looks at its signal after each. Another
//! thread only ever copies records out, while `Private` has the owner halted.

use std::cell::{Cell, UnsafeCell};
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};

use super::batch::{Batch, Record, ScopeLatch, Word};
use super::frame::Frame;
use crate::sys::atomic::{AtomicPtr, Ordering};

/// Words in a small buffer: a dozen typical tasks, so that most scopes never allocate.
const SMALL_WORDS: usize = 64;

/// Words from which publishing hands the buffer over instead of copying out of it. Below this,
/// the copy is cheaper than growing a new buffer.
const HAND_OVER_WORDS: usize = 8 << 10;

/// Not in the frame itself, where it would make nested scopes much deeper than rayon's.
struct Small {
    words: [Word; SMALL_WORDS],
    /// Means something only while the buffer is in `Buffers`.
    next: Option<NonNull<Small>>,
}

/// The small buffers that a thread's frames have left behind: a list of leaked boxes.
#[derive(Default)]
pub(super) struct Buffers(Cell<Option<NonNull<Small>>>);

impl Buffers {
    #[inline(always)]
    fn pop(&self) -> Box<Small> {
        #[cold]
        #[inline(never)]
        fn allocate() -> Box<Small> {
            Box::new(Small { words: [MaybeUninit::uninit(); SMALL_WORDS], next: None })
        }
        let Some(first) = self.0.get() else { return allocate() };
        // SAFETY: `push` leaked the box, and it leaves the list here.
        let buffer = unsafe { Box::from_raw(first.as_ptr()) };
        self.0.set(buffer.next);
        buffer
    }

    #[inline(always)]
    fn push(&self, mut buffer: Box<Small>) {
        buffer.next = self.0.get();
        self.0.set(Some(Box::leak(buffer).into()));
    }
}

impl Drop for Buffers {
    fn drop(&mut self) {
        while self.0.get().is_some() {
            self.pop();
        }
    }
}

/// Must not move between `open` and its drop.
#[repr(C)]
pub(crate) struct ScopeFrame {
    pub(crate) frame: Frame,
    /// The `Local` of the one thread that may push here.
    pub(crate) owner: *const (),
    pub(crate) scope_latch: *const ScopeLatch,
    /// The records are `bottom..top`. Only the owner writes `top`.
    top: AtomicPtr<Word>,
    /// Written under the stack's lock while the frame is on the stack.
    bottom: AtomicPtr<Word>,
    /// The end of the buffer, or null while the frame is off the stack, so that a push fails.
    limit: Cell<*mut Word>,
    /// The buffer is its capacity. Its length is unused.
    heap: UnsafeCell<Option<Vec<Word>>>,
    small: UnsafeCell<Option<Box<Small>>>,
}

impl ScopeFrame {
    /// An empty frame that is off the stack, and is ready to go on top of `older`.
    #[inline(always)]
    pub(crate) fn new(
        owner: *const (),
        older: *const Frame,
        scope_latch: *const ScopeLatch,
    ) -> ScopeFrame {
        ScopeFrame {
            frame: Frame::for_scope(older),
            owner,
            scope_latch,
            top: AtomicPtr::new(ptr::null_mut()),
            bottom: AtomicPtr::new(ptr::null_mut()),
            limit: Cell::new(ptr::null_mut()),
            heap: UnsafeCell::new(None),
            small: UnsafeCell::new(None),
        }
    }

    #[inline(always)]
    pub(crate) fn as_frame(&self) -> *const Frame {
        ptr::from_ref(self).cast()
    }

    #[inline(always)]
    pub(crate) fn is_on_stack(&self) -> bool {
        !self.limit.get().is_null()
    }

    #[inline(always)]
    fn set_records(&self, bottom: *mut Word, words: usize) {
        // Relaxed: a rescuer is ordered after these by the lock, or by the push of the frame.
        self.bottom.store(bottom, Ordering::Relaxed);
        self.top.store(bottom.wrapping_add(words), Ordering::Relaxed);
    }

    /// Makes `buffer[start..]` the frame's records.
    ///
    /// # Safety
    /// Only the owner calls this, under the lock or with the frame off the stack.
    unsafe fn use_buffer(&self, buffer: Vec<Word>, start: usize) {
        // SAFETY: only the owner touches `heap`.
        let buffer = unsafe { (*self.heap.get()).insert(buffer) };
        self.set_records(buffer.as_mut_ptr().wrapping_add(start), buffer.len() - start);
        self.limit.set(buffer.as_mut_ptr().wrapping_add(buffer.capacity()));
    }

    /// Readies the empty frame for pushes.
    ///
    /// # Safety
    /// Only the owner calls this, just before it puts the frame on the stack.
    #[inline(always)]
    pub(super) unsafe fn open(&self, buffers: &Buffers) {
        // SAFETY: only the owner touches `heap` and `small`.
        let (start, words) = match unsafe { (&mut *self.heap.get(), &mut *self.small.get()) } {
            (Some(heap), _) if heap.capacity() > SMALL_WORDS => {
                (heap.as_mut_ptr(), heap.capacity())
            }
            (_, small) => {
                (small.get_or_insert_with(|| buffers.pop()).words.as_mut_ptr(), SMALL_WORDS)
            }
        };
        self.set_records(start, 0);
        self.limit.set(start.wrapping_add(words));
    }

    /// Like `open`, but with the records of `batch`, whose count passes to the caller.
    pub(super) unsafe fn open_with(&self, batch: Batch) {
        // SAFETY: as for `open`.
        unsafe { self.use_buffer(batch.words, batch.start) }
    }

    /// Leaves the small buffer to a later frame.
    ///
    /// # Safety
    /// Only the owner calls this, with the frame empty and on no stack.
    #[inline(always)]
    pub(super) unsafe fn release(&self, buffers: &Buffers) {
        self.close();
        // SAFETY: only the owner touches `small`, and nobody reads records any more.
        if let Some(small) = unsafe { (*self.small.get()).take() } {
            buffers.push(small);
        }
    }

    /// Notes that the owner took the frame off the stack.
    #[inline(always)]
    pub(super) fn close(&self) {
        self.limit.set(ptr::null_mut());
    }

    /// Where a record of `words` would go, if it fits. For the owner.
    #[inline(always)]
    pub(crate) fn room_for(&self, words: usize) -> Option<*mut Word> {
        // Relaxed: the owner's own write.
        let top = self.top.load(Ordering::Relaxed);
        (top.wrapping_add(words) <= self.limit.get()).then_some(top)
    }

    /// # Safety
    /// The owner calls this with what `room_for` just returned, and then checks its signal.
    #[inline(always)]
    pub(crate) unsafe fn push<F>(&self, at: *mut Word, record: Record<F>) {
        let at = at.cast::<Record<F>>();
        // SAFETY: there is room, and a rescuer reads nothing above `top`.
        unsafe { at.write(record) };
        self.extend_to(at.wrapping_add(1).cast());
    }

    /// # Safety
    /// As for `push`. The words are one whole record, which is moved here.
    pub(super) unsafe fn push_words(&self, at: *mut Word, record: &[Word]) {
        // SAFETY: as in `push`.
        unsafe { at.copy_from_nonoverlapping(record.as_ptr(), record.len()) };
        self.extend_to(at.wrapping_add(record.len()));
    }

    #[inline(always)]
    fn extend_to(&self, top: *mut Word) {
        // Release: pairs with the Acquire in `records`, which then reads the record.
        self.top.store(top, Ordering::Release);
    }

    /// The end of the newest record, if there seems to be one. For the owner.
    #[inline(always)]
    pub(crate) fn newest(&self) -> Option<*mut Word> {
        // Relaxed: a stale `bottom` leads to a pop that finds the signal raised.
        let top = self.top.load(Ordering::Relaxed);
        (top > self.bottom.load(Ordering::Relaxed)).then_some(top)
    }

    /// Whether there seem to be records below `at`. For the owner.
    #[inline(always)]
    pub(crate) fn has_below(&self, at: *mut Word) -> bool {
        // Relaxed: as in `newest`.
        at > self.bottom.load(Ordering::Relaxed)
    }

    /// Claims the newest record, which starts at `start`. The claim holds if the owner then
    /// finds its signal clear, or `settle_pop` says so.
    #[inline(always)]
    pub(crate) fn pop(&self, start: *mut Word) {
        // Relaxed: a rescuer already sees the records below. Each came with the frame, or was
        // followed by a look at the signal that missed the halt, and so by a fence before its own.
        self.top.store(start, Ordering::Relaxed);
    }

    /// Whether the owner's last `pop` came before the rescue. Called under the lock.
    pub(super) fn settle_pop(&self) -> bool {
        // Relaxed: ordered by the lock.
        let bottom = self.bottom.load(Ordering::Relaxed);
        let won = bottom <= self.top.load(Ordering::Relaxed);
        if !won {
            self.set_records(bottom, 0);
        }
        won
    }

    /// Moves the records to a buffer with room for `words` more.
    ///
    /// # Safety
    /// The owner calls this under the lock, with the frame on the stack.
    pub(super) unsafe fn grow(&self, words: usize) {
        // SAFETY: the caller's promise. The old buffer is dropped only after the copy.
        unsafe {
            let records = self.records();
            // The allocator can often extend a large buffer without a copy.
            if records.len() >= HAND_OVER_WORDS
                && let Some((mut buffer, start)) = self.take_buffer()
            {
                buffer.drain(..start);
                buffer.reserve_exact(buffer.len() / 2 + words);
                return self.use_buffer(buffer, 0);
            }
            // Small buffers grow faster, as their cost is the allocation and not the memory.
            let mut buffer = Vec::with_capacity((records.len() + words) * 4);
            buffer.extend_from_slice(records);
            self.use_buffer(buffer, 0);
        }
    }

    /// The buffer, with the records from the returned index to its end. The frame is left empty.
    ///
    /// # Safety
    /// The owner calls this under the lock, with more records than fit a small buffer.
    unsafe fn take_buffer(&self) -> Option<(Vec<Word>, usize)> {
        // SAFETY: the caller's promise. So many records can only be in `heap`, and a word needs
        // no initialisation.
        unsafe {
            let (bottom, words) = (self.records().as_ptr(), self.records().len());
            let mut buffer = (*self.heap.get()).take()?;
            let start = bottom.offset_from_unsigned(buffer.as_ptr());
            buffer.set_len(start + words);
            self.set_records(ptr::null_mut(), 0);
            Some((buffer, start))
        }
    }

    /// # Safety
    /// The caller holds the lock, and is the owner or has halted it.
    unsafe fn records(&self) -> &[Word] {
        // Acquire: pairs with the Release in `push`. Relaxed: ordered by the lock.
        let top = self.top.load(Ordering::Acquire);
        let bottom = self.bottom.load(Ordering::Relaxed);
        // SAFETY: the owner rewrites nothing below `top` before it has taken the lock.
        unsafe { std::slice::from_raw_parts(bottom, top.offset_from_unsigned(bottom)) }
    }

    /// Takes all records, and leaves the buffer in place.
    ///
    /// # Safety
    /// As for `records`.
    pub(super) unsafe fn copy_out(&self) -> Option<Batch> {
        // SAFETY: the caller's promise. A scope runs for as long as it has a frame on a stack.
        unsafe {
            let records = self.records();
            if records.is_empty() {
                return None;
            }
            // Relaxed: ordered by the lock.
            let bottom = self.bottom.load(Ordering::Relaxed);
            self.bottom.store(bottom.add(records.len()), Ordering::Relaxed);
            Some(Batch::copied(self.scope_latch, records))
        }
    }

    /// Takes all records, with their buffer if they are many.
    ///
    /// # Safety
    /// The owner calls this under the lock, and then closes the frame.
    pub(super) unsafe fn move_out(&self) -> Option<Batch> {
        // SAFETY: the caller's promise.
        unsafe {
            if self.records().len() < HAND_OVER_WORDS {
                return self.copy_out();
            }
            self.take_buffer().map(|(buffer, start)| Batch::new(self.scope_latch, buffer, start))
        }
    }
}
