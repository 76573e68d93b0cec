//! A growing list that promises what boxcar does: who sees the length sees the items below it.

use std::cell::RefCell;

use loom::thread::{self, ThreadId};

use super::Mutex;
use super::atomic::{AtomicUsize, Ordering};

pub(crate) struct List<T> {
    items: RefCell<Vec<Box<T>>>,
    len: AtomicUsize,
    pushing: Mutex<()>,
    /// The length that each thread has last read. It gets the items below that without a load.
    seen: RefCell<Vec<(ThreadId, usize)>>,
}

// SAFETY: loom runs one thread at a time, and no borrow spans a switch.
unsafe impl<T: Send + Sync> Sync for List<T> {}

impl<T> Default for List<T> {
    fn default() -> List<T> {
        let (items, len, pushing, seen) = Default::default();
        List { items, len, pushing, seen }
    }
}

impl<T> List<T> {
    pub(crate) fn push(&self, make: impl FnOnce(usize) -> T) -> &T {
        let _pushing = self.pushing.lock();
        let index = self.items.borrow().len();
        let item = Box::new(make(index));
        self.items.borrow_mut().push(item);
        self.len.fetch_add(1, Ordering::Release);
        self.item(index)
    }

    fn item(&self, index: usize) -> &T {
        // SAFETY: the box stays until the list is dropped.
        unsafe { &*std::ptr::from_ref(&*self.items.borrow()[index]) }
    }

    pub(crate) fn len(&self) -> usize {
        let (me, len) = (thread::current().id(), self.len.load(Ordering::Acquire));
        let mut seen = self.seen.borrow_mut();
        seen.retain(|(reader, _)| *reader != me);
        seen.push((me, len));
        len
    }

    pub(crate) fn get(&self, index: usize) -> Option<&T> {
        let me = thread::current().id();
        let is_seen = self.seen.borrow().iter().any(|&(reader, len)| reader == me && index < len);
        (is_seen || index < self.len()).then(|| self.item(index))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        (0..self.len()).map(|index| self.item(index))
    }
}
