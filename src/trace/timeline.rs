//! Notes what one thread is doing. Without the `timeline` feature it is all no-ops.

#[cfg(feature = "timeline")]
pub(crate) use self::recording::{Event, Log, Track};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Activity {
    Run = 1,
    Search,
    Park,
}

#[cfg(not(feature = "timeline"))]
#[derive(Default)]
pub(crate) struct Track(());

#[cfg(not(feature = "timeline"))]
impl Track {
    #[inline(always)]
    pub(crate) fn doing(&self, _: Activity) -> impl Sized {}

    #[inline(always)]
    pub(crate) fn note_steal(&self, _: usize, _: usize) {}
}

#[cfg(feature = "timeline")]
mod recording {
    use std::collections::VecDeque;

    use super::Activity;
    use crate::sys::clock::{self, Nanos};
    use crate::sys::{Hint, Mutex};

    #[derive(Clone, Copy, Debug)]
    pub(crate) enum Event {
        /// The thread's activity from now on. `None` while there is no thread.
        Began(Option<Activity>),
        /// `victim` is a thread's id.
        Stole { victim: u32, tasks: u32 },
    }

    /// A thread's newest events, oldest first.
    #[derive(Default)]
    pub(crate) struct Log {
        pub(crate) events: VecDeque<(Nanos, Event)>,
        pub(crate) dropped: u64,
    }

    /// Only the start and the end of a recording contend for its lock.
    #[derive(Default)]
    pub(crate) struct Track {
        /// An `Activity`, or 0. Always kept, so that a recording can begin in the middle of one.
        activity: Hint,
        /// The events that the log keeps, or 0 while nothing is recorded.
        capacity: Hint,
        log: Mutex<Log>,
    }

    /// Goes back to the activity from before.
    struct Doing<'a>(&'a Track, u64);

    impl Drop for Doing<'_> {
        #[inline]
        fn drop(&mut self) {
            self.0.switch_to(self.1);
        }
    }

    impl Track {
        /// Notes the thread's activity, until the result is dropped.
        #[inline]
        pub(crate) fn doing(&self, activity: Activity) -> impl Sized {
            Doing(self, self.switch_to(activity as u64))
        }

        #[inline]
        pub(crate) fn note_steal(&self, victim: usize, tasks: usize) {
            if self.capacity.get() > 0 {
                let tasks = tasks.try_into().unwrap_or(u32::MAX);
                self.record(|_| Event::Stole { victim: victim as u32, tasks });
            }
        }

        pub(crate) fn start(&self, capacity: usize) {
            self.capacity.set(capacity as u64);
            self.record(Track::current);
        }

        pub(crate) fn stop(&self) -> Log {
            self.capacity.set(0);
            std::mem::take(&mut *self.log.lock())
        }

        fn current(&self) -> Event {
            let all = [Activity::Run, Activity::Search, Activity::Park];
            Event::Began(all.into_iter().find(|&activity| activity as u64 == self.activity.get()))
        }

        #[inline]
        fn switch_to(&self, activity: u64) -> u64 {
            let before = self.activity.get();
            self.activity.set(activity);
            if self.capacity.get() > 0 && before != activity {
                self.record(Track::current);
            }
            before
        }

        #[cold]
        fn record(&self, event: impl FnOnce(&Track) -> Event) {
            let mut log = self.log.lock();
            // Read under the lock, so that nothing is added to a log after it was collected.
            let (capacity, len) = (self.capacity.get() as usize, log.events.len());
            if capacity == 0 {
                return;
            }
            if len >= capacity {
                log.events.pop_front();
                log.dropped += 1;
            } else if len == log.events.capacity() {
                // Doubles, but never past the bound.
                log.events.reserve_exact(len.clamp(1, capacity - len));
            }
            log.events.push_back((clock::now(), event(self)));
        }
    }
}
