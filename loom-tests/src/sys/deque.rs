//! crossbeam-deque's own `deque.rs`, unchanged, in a module where the crates that it imports
//! from are stand-ins on loom.

use std::cell::{Cell, RefCell};

pub(crate) use self::source::{Injector, Steal, Stealer, Worker};

#[allow(unsafe_op_in_unsafe_fn, clippy::all)]
mod source {
    mod std {
        pub(super) use ::std::{alloc, boxed, cell, cmp, fmt, marker, mem, ptr};
        pub(super) mod sync {
            pub(crate) use crate::sys::deque::atomic;
            pub(crate) use ::std::sync::Arc;
        }
    }
    use self::std as core;
    use super::epoch as crossbeam_epoch;
    use crate::sys as crossbeam_utils;

    include!(env!("DEQUE_RS"));
}

thread_local! {
    static REAL_EPOCHS: Cell<bool> = const { Cell::new(false) };
    static ZEROES: RefCell<Vec<loom::sync::atomic::AtomicU64>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn reset() {
    REAL_EPOCHS.set(false);
    ZEROES.with_borrow_mut(Vec::clear);
    reserve_injector_slots(6);
}

/// Has this execution run crossbeam-epoch's collector, as it must if a deque is to grow.
/// Otherwise pinning is only its fence, which orders less and leaves far less to explore.
pub(crate) fn use_real_epochs() {
    REAL_EPOCHS.set(true);
}

/// Lets this execution push `count` more tasks into injectors. Call it before starting threads.
///
/// An injector's blocks are allocated as zeroes, but loom must see each atomic created before
/// any thread can reach it. So a zeroed atomic takes one of these at its first use.
pub(crate) fn reserve_injector_slots(count: usize) {
    ZEROES.with_borrow_mut(|zeroes| zeroes.extend((0..count).map(|_| Default::default())));
}

pub(crate) mod epoch {
    use crossbeam_epoch::Guard;
    pub(crate) use crossbeam_epoch::{Atomic, Owned, unprotected};
    use loom::sync::atomic::{Ordering, fence};

    pub(crate) struct Pinned(Option<Guard>);

    pub(crate) fn pin() -> Pinned {
        if super::REAL_EPOCHS.get() {
            return Pinned(Some(crossbeam_epoch::pin()));
        }
        fence(Ordering::SeqCst);
        Pinned(None)
    }

    pub(crate) fn is_pinned() -> bool {
        super::REAL_EPOCHS.get() && crossbeam_epoch::is_pinned()
    }

    impl Pinned {
        pub(crate) unsafe fn defer_unchecked(&self, free: impl FnOnce()) {
            let guard = self.0.as_ref().expect("a deque grew without `use_real_epochs`");
            // SAFETY: the caller's promise.
            unsafe { guard.defer_unchecked(free) }
        }
    }

    impl std::ops::Deref for Pinned {
        type Target = Guard;

        fn deref(&self) -> &Guard {
            // SAFETY: without real epochs nothing is retired.
            self.0.as_ref().unwrap_or(unsafe { unprotected() })
        }
    }
}

/// Atomics that have `get_mut`, and are valid when all their bytes are zero.
pub(crate) mod atomic {
    use std::cell::{Cell, UnsafeCell};
    use std::mem::MaybeUninit;

    use loom::sync::atomic::AtomicU64 as Bits;
    pub(crate) use loom::sync::atomic::{Ordering, fence};

    use crate::sys::readers::Readers;

    pub(crate) type AtomicU64 = Atomic<u64>;
    pub(crate) type AtomicI64 = Atomic<i64>;
    pub(crate) type AtomicUsize = Atomic<usize>;
    pub(crate) type AtomicPtr<T> = Atomic<*mut T>;

    pub(crate) trait Value: Copy {
        fn to_bits(self) -> u64;
        fn from_bits(bits: u64) -> Self;
    }

    macro_rules! values {
        ($($(for<$param:ident>)? ($type:ty)),*) => {$(
            impl$(<$param>)? Value for $type {
                fn to_bits(self) -> u64 {
                    self as u64
                }

                fn from_bits(bits: u64) -> Self {
                    bits as Self
                }
            }
        )*};
    }
    values!((u64), (i64), (usize), for<T> (*mut T));

    pub(crate) struct Atomic<T> {
        has_bits: Cell<bool>,
        bits: UnsafeCell<MaybeUninit<Bits>>,
        readers: Readers,
        /// What `get_mut` lends. The deque only reads it.
        copy: MaybeUninit<T>,
    }

    // SAFETY: loom runs one thread at a time.
    unsafe impl<T> Send for Atomic<T> {}
    // SAFETY: as above.
    unsafe impl<T> Sync for Atomic<T> {}

    impl<T: Value> Atomic<T> {
        pub(crate) fn new(value: T) -> Self {
            let bits = UnsafeCell::new(MaybeUninit::new(Bits::new(value.to_bits())));
            Atomic {
                has_bits: Cell::new(true),
                bits,
                readers: Readers::default(),
                copy: MaybeUninit::uninit(),
            }
        }

        fn bits(&self) -> &Bits {
            // SAFETY: `bits` is written once, before it is first lent.
            unsafe {
                if !self.has_bits.replace(true) {
                    let zero = super::ZEROES.with_borrow_mut(Vec::pop);
                    (*self.bits.get()).write(zero.expect("call `reserve_injector_slots`"));
                }
                (*self.bits.get()).assume_init_ref()
            }
        }

        fn to_write(&self) -> &Bits {
            self.readers.before_write();
            self.bits()
        }

        pub(crate) fn get_mut(&mut self) -> &mut T {
            // SAFETY: loom fails the model if a store races with this.
            let bits = unsafe { self.bits().unsync_load() };
            self.copy.write(T::from_bits(bits))
        }

        pub(crate) fn load(&self, order: Ordering) -> T {
            self.readers.before_load();
            T::from_bits(self.bits().load(order))
        }

        pub(crate) fn store(&self, value: T, order: Ordering) {
            self.to_write().store(value.to_bits(), order);
        }

        pub(crate) fn fetch_add(&self, value: T, order: Ordering) -> T {
            T::from_bits(self.to_write().fetch_add(value.to_bits(), order))
        }

        pub(crate) fn fetch_or(&self, value: T, order: Ordering) -> T {
            T::from_bits(self.to_write().fetch_or(value.to_bits(), order))
        }

        pub(crate) fn compare_exchange(
            &self,
            old: T,
            new: T,
            success: Ordering,
            failure: Ordering,
        ) -> Result<T, T> {
            let result =
                self.to_write().compare_exchange(old.to_bits(), new.to_bits(), success, failure);
            result.map(T::from_bits).map_err(T::from_bits)
        }

        pub(crate) fn compare_exchange_weak(
            &self,
            old: T,
            new: T,
            success: Ordering,
            failure: Ordering,
        ) -> Result<T, T> {
            self.compare_exchange(old, new, success, failure)
        }
    }
}
