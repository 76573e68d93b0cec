//! Loom's atomics, with one more check: dropping one counts as a plain write. So a thread that
//! may still touch a frame or a pool when its owner frees it fails the model.

use std::ops::Deref;

pub(crate) use loom::sync::atomic::Ordering;

use super::readers::Readers;

pub(crate) fn fence(order: Ordering) {
    // Only a mutant asks for a relaxed fence.
    if order != Ordering::Relaxed {
        loom::sync::atomic::fence(order);
    }
}

/// Notices a use after its drop, unless the memory has been reused for another of its kind.
#[derive(Debug)]
pub(super) struct Canary(u32);

impl Canary {
    const ALIVE: u32 = 0x1EAF_C077;

    pub(super) fn new() -> Canary {
        Canary(Canary::ALIVE)
    }

    pub(super) fn check(&self) {
        // SAFETY: a plain field. Volatile, as the compiler may assume that it is alive.
        assert_eq!(unsafe { std::ptr::read_volatile(&self.0) }, Canary::ALIVE, "use after free");
    }
}

impl Drop for Canary {
    fn drop(&mut self) {
        // SAFETY: as in `check`.
        unsafe { std::ptr::write_volatile(&mut self.0, 0) };
    }
}

macro_rules! checked {
    ($($name:ident $(<$param:ident>)? ($value:ty)),*) => {$(
        #[derive(Debug)]
        pub(crate) struct $name$(<$param>)?(loom::sync::atomic::$name$(<$param>)?, Canary, Readers);

        impl$(<$param>)? $name$(<$param>)? {
            #[track_caller]
            pub(crate) fn new(value: $value) -> Self {
                Self(loom::sync::atomic::$name::new(value), Canary::new(), Readers::default())
            }

            #[track_caller]
            pub(crate) fn load(&self, order: Ordering) -> $value {
                self.1.check();
                self.2.before_load();
                self.1.check();
                self.0.load(order)
            }

            /// Not left to `Deref`, which would run before a load in the argument.
            #[track_caller]
            pub(crate) fn store(&self, value: $value, order: Ordering) {
                (**self).store(value, order);
            }

            /// Loom's own would hide its load from `Readers`.
            #[track_caller]
            pub(crate) fn try_update(
                &self,
                success: Ordering,
                failure: Ordering,
                mut update: impl FnMut($value) -> Option<$value>,
            ) -> Result<$value, $value> {
                let mut old = self.load(failure);
                loop {
                    let new = update(old).ok_or(old)?;
                    match self.compare_exchange(old, new, success, failure) {
                        Err(newer) => old = newer,
                        done => return done,
                    }
                }
            }
        }

        impl$(<$param>)? Default for $name$(<$param>)? {
            fn default() -> Self {
                Self(Default::default(), Canary::new(), Readers::default())
            }
        }

        /// Leads to the operations that write.
        impl$(<$param>)? Deref for $name$(<$param>)? {
            type Target = loom::sync::atomic::$name$(<$param>)?;

            fn deref(&self) -> &Self::Target {
                self.1.check();
                self.2.before_write();
                &self.0
            }
        }

        impl$(<$param>)? Drop for $name$(<$param>)? {
            fn drop(&mut self) {
                self.0.with_mut(|_| ());
            }
        }
    )*};
}

checked!(AtomicU8(u8), AtomicU32(u32), AtomicU64(u64), AtomicUsize(usize), AtomicPtr<T>(*mut T));
checked!(AtomicI64(i64), AtomicIsize(isize));

/// On a byte, as loom's own has no plain write to stand for the drop.
#[derive(Debug, Default)]
pub(crate) struct AtomicBool(AtomicU8);

impl AtomicBool {
    pub(crate) fn new(value: bool) -> AtomicBool {
        AtomicBool(AtomicU8::new(value.into()))
    }

    pub(crate) fn load(&self, order: Ordering) -> bool {
        self.0.load(order) != 0
    }

    pub(crate) fn store(&self, value: bool, order: Ordering) {
        self.0.store(value.into(), order);
    }

    pub(crate) fn swap(&self, value: bool, order: Ordering) -> bool {
        self.0.swap(value.into(), order) != 0
    }
}
