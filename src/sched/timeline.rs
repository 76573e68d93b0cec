//! Notes what the thread on each seat is doing. Without the `timeline` feature it is all no-ops.

#[cfg(feature = "timeline")]
pub(crate) use self::recording::{Event, Log, Switch, Track};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Activity {
    Run = 1,
    Search,
    Park,
}

#[cfg(not(feature = "timeline"))]
impl super::Seat {
    #[inline(always)]
    pub(super) fn doing(&self, _: Activity) -> impl Sized {}

    #[inline(always)]
    pub(super) fn note_steal(&self, _: Option<&Self>, _: usize) {}
}

#[cfg(feature = "timeline")]
mod recording {
    use std::collections::VecDeque;

    use super::Activity;
    use crate::sched::{Registry, Seat};
    use crate::sys::clock::{self, Nanos};
    use crate::sys::{Hint, Mutex};

    #[derive(Clone, Copy, Debug)]
    pub(crate) enum Event {
        /// The thread's activity from now on. `None` while no thread is on the seat.
        Began(Option<Activity>),
        /// `victim` is the index of a seat.
        Stole { victim: u32, tasks: u32 },
    }

    /// A seat's newest events, oldest first.
    #[derive(Default)]
    pub(crate) struct Log {
        pub(crate) events: VecDeque<(Nanos, Event)>,
        pub(crate) dropped: u64,
    }

    /// A seat's part. Only the start and the end of a recording contend for its lock.
    #[derive(Default)]
    pub(crate) struct Track {
        /// An `Activity`, or 0. Always kept, so that a recording can begin in the middle of one.
        activity: Hint,
        log: Mutex<Log>,
    }

    /// A scheduler's part.
    #[derive(Default)]
    pub(crate) struct Switch {
        /// The events that each log keeps, or 0 while nothing is recorded.
        capacity: Hint,
        /// Held to start or stop.
        control: Mutex<()>,
    }

    impl Track {
        fn current(&self) -> Event {
            let all = [Activity::Run, Activity::Search, Activity::Park];
            Event::Began(all.into_iter().find(|&activity| activity as u64 == self.activity.get()))
        }
    }

    /// Goes back to the activity from before.
    struct Doing<'a>(&'a Seat, u64);

    impl Drop for Doing<'_> {
        #[inline]
        fn drop(&mut self) {
            self.0.switch_to(self.1);
        }
    }

    impl Seat {
        /// Notes the owner's activity, until the result is dropped.
        #[inline]
        pub(in crate::sched) fn doing(&self, activity: Activity) -> impl Sized {
            Doing(self, self.switch_to(activity as u64))
        }

        #[inline]
        pub(in crate::sched) fn note_steal(&self, victim: Option<&Seat>, tasks: usize) {
            if let Some(victim) = victim.filter(|_| self.is_recorded()) {
                let tasks = tasks.try_into().unwrap_or(u32::MAX);
                self.record(|_| Event::Stole { victim: victim.index as u32, tasks });
            }
        }

        #[inline]
        fn switch_to(&self, activity: u64) -> u64 {
            let before = self.track.activity.get();
            self.track.activity.set(activity);
            if self.is_recorded() && before != activity {
                self.record(Track::current);
            }
            before
        }

        #[inline]
        fn is_recorded(&self) -> bool {
            self.registry().timeline.capacity.get() > 0
        }

        #[cold]
        fn record(&self, event: impl FnOnce(&Track) -> Event) {
            let mut log = self.track.log.lock();
            // Read under the lock, so that nothing is added to a log after it was collected.
            let capacity = self.registry().timeline.capacity.get() as usize;
            if capacity == 0 {
                return;
            }
            let len = log.events.len();
            if len >= capacity {
                log.events.pop_front();
                log.dropped += 1;
            } else if len == log.events.capacity() {
                // Doubles, but never past the bound.
                log.events.reserve_exact(len.clamp(1, capacity - len));
            }
            log.events.push_back((clock::now(), event(&self.track)));
        }
    }

    impl Registry {
        /// False if a recording is under way. `capacity` is at least 1.
        pub(crate) fn start_recording(&self, capacity: usize) -> bool {
            let _control = self.timeline.control.lock();
            let is_free = self.timeline.capacity.get() == 0;
            if is_free {
                self.timeline.capacity.set(capacity as u64);
                self.seats.iter().for_each(|seat| seat.record(Track::current));
            }
            is_free
        }

        /// The log of each seat, by its index.
        pub(crate) fn stop_recording(&self) -> Vec<Log> {
            let _control = self.timeline.control.lock();
            self.timeline.capacity.set(0);
            self.seats.iter().map(|seat| std::mem::take(&mut *seat.track.log.lock())).collect()
        }
    }
}
