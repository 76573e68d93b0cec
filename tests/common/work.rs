//! Small workloads with known answers, for the current pool.

use std::any::Any;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex, mpsc};

use leafcutter::{Pool, join, scope, spawn};

/// A counter whose clones share one value.
#[derive(Clone, Default)]
pub struct Count(Arc<AtomicUsize>);

impl Count {
    /// Returns the new value.
    pub fn bump(&self) -> usize {
        self.0.fetch_add(1, SeqCst) + 1
    }

    pub fn get(&self) -> usize {
        self.0.load(SeqCst)
    }

    pub fn wait_for(&self, count: usize) {
        super::until(|| self.get() >= count);
    }
}

/// Runs `leaf` for each index, in a balanced tree of joins.
pub fn join_leaves(indices: Range<usize>, leaf: &(dyn Fn(usize) + Sync)) {
    if indices.len() < 2 {
        return indices.for_each(leaf);
    }
    let middle = indices.start.midpoint(indices.end);
    join(|| join_leaves(indices.start..middle, leaf), || join_leaves(middle..indices.end, leaf));
}

/// Runs `leaf` for each index, as the tasks of one scope.
pub fn scope_leaves(indices: Range<usize>, leaf: &(dyn Fn(usize) + Sync)) {
    scope(|s| indices.for_each(|index| s.spawn(move |_| leaf(index))));
}

/// Runs `leaf` for each index, in a tree of scopes.
pub fn nested_scope_leaves(indices: Range<usize>, leaf: &(dyn Fn(usize) + Sync)) {
    if indices.len() < 2 {
        return indices.for_each(leaf);
    }
    let middle = indices.start.midpoint(indices.end);
    scope(|s| {
        s.spawn(|_| nested_scope_leaves(indices.start..middle, leaf));
        s.spawn(|_| nested_scope_leaves(middle..indices.end, leaf));
    });
}

pub type Shape = fn(Range<usize>, &(dyn Fn(usize) + Sync));
pub const SHAPES: [Shape; 3] = [join_leaves, scope_leaves, nested_scope_leaves];

/// Checks that each of `count` leaves runs exactly once.
pub fn check_shape(shape: Shape, count: usize) {
    let runs: Vec<_> = (0..count).map(|_| AtomicUsize::new(0)).collect();
    shape(0..count, &|index| _ = runs[index].fetch_add(1, SeqCst));
    assert!(runs.iter().all(|runs| runs.load(SeqCst) == 1), "a leaf was lost or ran twice");
}

pub fn check_forks() {
    SHAPES.into_iter().for_each(|shape| check_shape(shape, 200));
}

/// Checks joins, scopes and detached tasks. Not for a pool's only worker, as it blocks.
pub fn check_everything() {
    check_forks();
    let (sender, receiver) = mpsc::channel();
    for value in 0..100 {
        let sender = sender.clone();
        spawn(move || sender.send(value).unwrap());
    }
    drop(sender);
    assert_eq!(receiver.iter().sum::<u32>(), 4950);
}

/// Returns only if, in each shape, `count` leaves run at the same time.
pub fn meet(count: usize) {
    let barrier = Barrier::new(count);
    SHAPES.into_iter().for_each(|shape| shape(0..count, &|_| _ = barrier.wait()));
}

/// What `look` sees in a detached task on each worker, by the worker's index.
pub fn on_each_worker<T: Send + 'static>(pool: &Pool, look: fn() -> T) -> Vec<T> {
    pool.install(|| on_each_current_worker(look))
}

pub fn on_each_current_worker<T: Send + 'static>(look: fn() -> T) -> Vec<T> {
    let threads = leafcutter::current_num_threads();
    let (barrier, seen) = (Arc::new(Barrier::new(threads + 1)), Arc::new(Mutex::new(Vec::new())));
    for _ in 0..threads {
        let (barrier, seen) = (Arc::clone(&barrier), Arc::clone(&seen));
        spawn(move || {
            let view = (leafcutter::worker_index(), look());
            seen.lock().unwrap().push(view);
            barrier.wait();
        });
    }
    barrier.wait();
    let mut seen = std::mem::take(&mut *seen.lock().unwrap());
    seen.sort_by_key(|(index, _)| *index);
    assert!(seen.iter().map(|(index, _)| *index).eq((0..threads).map(Some)));
    seen.into_iter().map(|(_, view)| view).collect()
}

/// Panics without a message.
pub fn throw(payload: impl Any + Send) {
    panic::resume_unwind(Box::new(payload))
}

/// The payload that `f` must panic with.
pub fn caught<T: Any, R>(f: impl FnOnce() -> R) -> T {
    let payload = panic::catch_unwind(AssertUnwindSafe(f)).err().expect("a panic");
    *payload.downcast().expect("a payload of another type")
}
