//! The kinds of parallel call, the places that one starts from, and pools that are asleep.

use std::ops::Range;
use std::sync::Arc;

use leafcutter::prelude::*;
use leafcutter::{Builder, Group, Pool, stream};

use crate::common::work::{Shape, join_leaves, nested_scope_leaves, scope_leaves};
use crate::common::{SIZES, let_sleep, watchdog};

pub fn loop_leaves(indices: Range<usize>, leaf: &(dyn Fn(usize) + Sync)) {
    indices.into_par_iter().for_each(leaf);
}

pub fn stream_leaves(indices: Range<usize>, leaf: &(dyn Fn(usize) + Sync)) {
    stream(indices.clone()).window(indices.len()).map(leaf).for_each(drop);
}

pub fn group_leaves(indices: Range<usize>, leaf: &(dyn Fn(usize) + Sync)) {
    let task = |index| move || Ok::<_, ()>(()).map(|()| leaf(index));
    let group = Group::new().limit(indices.len());
    group.run(|g| indices.for_each(|index| g.spawn(task(index)))).unwrap();
}

pub const CALLS: [(&str, Shape); 6] = [
    ("join", join_leaves),
    ("scope", scope_leaves),
    ("nested scopes", nested_scope_leaves),
    ("loop", loop_leaves),
    ("stream", stream_leaves),
    ("group", group_leaves),
];

/// The thread that makes a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Caller,
    Worker,
}

pub const SIDES: [Side; 2] = [Side::Caller, Side::Worker];

impl Side {
    pub fn enter<R: Send>(self, pool: &Pool, work: impl FnOnce() -> R + Send) -> R {
        match self {
            Side::Caller => pool.install(work),
            Side::Worker => pool.run(work),
        }
    }
}

/// A pool that its own tasks can hold, and whose workers have fallen asleep.
pub fn asleep(builder: Builder) -> Arc<Pool> {
    let pool = Arc::new(builder.build().unwrap());
    let_sleep(&pool);
    pool
}

pub fn sized(threads: usize) -> Builder {
    Pool::builder().threads(threads)
}

/// Runs `test` under the watchdog with each of the `SIZES`.
pub fn with_each_size(test: impl Fn(usize) + Send + 'static) {
    watchdog(move || {
        for threads in SIZES {
            println!("{threads} threads");
            test(threads);
        }
    });
}

/// Runs `test` for each of the `CALLS` from each side, and names the case for a failure's output.
pub fn each_call(mut test: impl FnMut(Shape, Side)) {
    for ((name, shape), side) in CALLS.into_iter().flat_map(|call| SIDES.map(|side| (call, side))) {
        println!("{name} on a {side:?}");
        test(shape, side);
    }
}
