//! A pool's permits, and the threads that have none.
//!
//! A pool of n threads has n numbered permits, and a worker needs one to run tasks. A thread that
//! sleeps, for any reason, gives its permit up. A thread whose wait is over is *ready*, and gets
//! the next permit before any new work does.
//!
//! A publisher makes work visible, fences, and reads the counts. A thread that gives up a permit
//! changes the counts, fences, and looks for work. So one of them sees the other. A publisher wakes
//! nobody while a thread *searches*, as the last searcher takes that look when it stops.

use std::collections::VecDeque;
use std::sync::Arc;

use super::counts::{CALLER, Counts, HELD, MAX_THREADS, MONITOR, READY, RESERVED, SEARCHING, Work};
use super::holder::{Holder, Role, Status};
use super::numbers::Numbers;
use super::roster::{Phase, Roster};
use crate::sched::tuning::{LEAST_PATIENCE, PATIENCE};
use crate::sys::atomic::{AtomicU64, AtomicUsize, Ordering, fence};
use crate::sys::clock::{self, Nanos};
use crate::sys::{self, Backoff, CachePadded, Hint, Mutex, MutexGuard};

/// Starts the thread for a role, under the lock. Its name and hooks get the number.
pub(crate) type Start<'a, E = ()> = &'a dyn Fn(Role, usize) -> Result<(), E>;

#[derive(Default)]
struct State {
    roster: Roster,
    /// The numbers of the permits that are held.
    taken: Numbers,
    /// Whether a thread that is starting counts as a searcher.
    is_hiring: bool,
    /// Oldest first, each with the caller whose call it works for.
    ready: VecDeque<(Arc<Holder>, Option<Arc<Holder>>)>,
    /// When the last ready thread got a permit, and how long the next waits from then.
    served_at: Nanos,
    patience: Nanos,
    /// Threads whose status is `Blocked`.
    blocked: usize,
    /// Threads to unpark once the lock is free.
    woken: Vec<Arc<Holder>>,
}

pub(crate) struct Permits {
    counts: CachePadded<AtomicU64>,
    size: AtomicUsize,
    max_spares: usize,
    state: CachePadded<Mutex<State>>,
    /// The number of a free permit, whose place a caller takes when it deals.
    pub(crate) vacancy: CachePadded<Hint>,
    pub(crate) wakes: CachePadded<Hint>,
}

/// What came of `Permits::wake`.
#[derive(PartialEq)]
pub(crate) enum Woke {
    /// A thread will look for the work, or else there is no room for one.
    Someone,
    /// There is room, but no thread.
    Nobody,
    /// The pool has no threads at all.
    NeverWill,
}

impl Permits {
    /// For a pool of `size` threads, at least one, which has none yet.
    pub(crate) fn new(size: usize, max_spares: usize) -> Permits {
        let (counts, vacancy, wakes) = Default::default();
        let state = Mutex::new(State { patience: PATIENCE, ..State::default() }).into();
        Permits { counts, size: AtomicUsize::new(size), max_spares, state, vacancy, wakes }
    }

    #[inline]
    pub(crate) fn size(&self) -> usize {
        // Relaxed: whoever changes it then wakes the idle workers, through the lock.
        self.size.load(Ordering::Relaxed)
    }

    /// A reading that may be stale.
    #[inline]
    pub(crate) fn counts(&self) -> Counts {
        // Relaxed: who needs more uses `counts_after_publishing`.
        Counts { bits: self.counts.load(Ordering::Relaxed), size: self.size() }
    }

    /// The fence of the handshake between publisher and sleeper.
    #[inline]
    pub(crate) fn fence() {
        // SeqCst: pairs with itself.
        fence(Ordering::SeqCst);
    }

    #[inline]
    pub(crate) fn counts_after_publishing(&self) -> Counts {
        Permits::fence();
        self.counts()
    }

    /// Like `counts_after_publishing`, after a push to an injector, which is a `SeqCst` write.
    #[inline]
    pub(crate) fn counts_after_injecting(&self) -> Counts {
        // SeqCst: with the push, it pairs with the fence that follows a `resize`.
        let bits = sys::load_after_seq_cst(&self.counts);
        Counts { bits, size: self.size.load(Ordering::SeqCst) }
    }

    #[inline]
    fn change(&self, add: u64, sub: u64) -> Counts {
        let delta = add.wrapping_sub(sub);
        // Release: pairs with the fence in `counts_after_publishing`. A sleeper sees a caller that
        // entered before it, and a later caller sees the sleeper in the result.
        let before = self.counts.fetch_add(delta, Ordering::Release);
        Counts { bits: before.wrapping_add(delta), size: self.size() }
    }

    fn locked<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.state.lock();
        let result = change(&mut state);
        self.unlock(state);
        result
    }

    /// Like `locked`, for a change that many threads may set out to make at once, and only one
    /// need. They must not queue for the lock, where they would hold up the threads that resume.
    fn locked_if<R>(
        &self,
        is_needed: impl Fn(Counts) -> bool,
        change: impl FnOnce(&mut State) -> R,
    ) -> Option<R> {
        let (backoff, mut state) = (Backoff::new(), None);
        while sys::SPINS && state.is_none() && !backoff.is_completed() {
            is_needed(self.counts()).then_some(())?;
            state = self.state.try_lock().or_else(|| (backoff.snooze(), None).1);
        }
        let mut state = state.unwrap_or_else(|| self.state.lock());
        let result = is_needed(self.counts()).then(|| change(&mut state));
        self.unlock(state);
        result
    }

    fn unlock(&self, mut state: MutexGuard<'_, State>) {
        let woken = std::mem::take(&mut state.woken);
        drop(state);
        woken.iter().for_each(|holder| holder.parker.unpark());
    }

    pub(crate) fn is_contended(&self) -> bool {
        self.state.try_lock().is_none()
    }

    pub(crate) fn roster<R>(&self, f: impl FnOnce(&mut Roster) -> R) -> R {
        f(&mut self.state.lock().roster)
    }

    /// Gives `holder` a permit, or an overdraft if all are held. `add` and `sub` go with that.
    fn grant(&self, state: &mut State, holder: &Holder, add: u64, sub: u64) {
        let (size, taken) = (self.size(), &mut state.taken);
        let vacancy = self.vacancy.get() as usize;
        let mut preferred = holder.role.number().into_iter().chain([vacancy]);
        let permit = preferred.find(|&number| number < size && !taken.contains(number));
        let permit =
            permit.or_else(|| taken.last_gap(size)).inspect(|&number| taken.insert(number));
        if let Some(next) = taken.last_gap(size).filter(|_| permit == Some(vacancy)) {
            self.vacancy.set(next as u64);
        }
        holder.set_permit(permit);
        self.change(HELD + add, sub);
        holder.set(Status::Running);
    }

    /// Takes the permit from `holder`, and passes it on if a thread is ready.
    fn release(&self, state: &mut State, holder: &Holder, to: Status, sub: u64) {
        if let Some(permit) = holder.permit() {
            // The vacancy stays while it is free, as a caller's team would move with it.
            let vacancy = self.vacancy.get() as usize;
            if state.taken.contains(vacancy) || vacancy >= self.size() {
                self.vacancy.set(permit as u64);
            }
            state.taken.remove(permit);
        }
        holder.set_permit(None);
        self.change(if to == Status::Reserved { RESERVED } else { 0 }, HELD + sub);
        holder.set(to);
        self.serve_ready(state);
    }

    /// Whether a permit is free, beside any that the caller of a thread's call stands for.
    fn can_resume(&self, caller: &Option<Arc<Holder>>) -> bool {
        let is_working = |caller: &Holder| caller.status() == Status::Running && !caller.is_away();
        let has_caller = caller.as_deref().is_some_and(is_working);
        self.counts().held() + usize::from(has_caller) < self.size()
    }

    fn serve_ready(&self, state: &mut State) {
        while let Some(at) = state.ready.iter().position(|(_, caller)| self.can_resume(caller)) {
            state.patience = PATIENCE.min(2 * state.patience);
            self.serve(state, at);
        }
    }

    fn serve(&self, state: &mut State, at: usize) {
        let (holder, _) = state.ready.remove(at).expect("a ready thread");
        self.grant(state, &holder, 0, if state.ready.is_empty() { READY } else { 0 });
        state.served_at = clock::now();
        state.woken.push(holder);
        // The next in line starts its timer.
        state.woken.extend(state.ready.front().map(|(next, _)| Arc::clone(next)));
    }

    /// Takes the place of a vacant caller.
    #[inline]
    pub(crate) fn claim(&self, caller: &Holder) -> bool {
        caller.change(Status::Vacant, Status::Running)
    }

    /// Follows `claim`.
    #[inline]
    pub(crate) fn add_caller(&self) -> Counts {
        self.change(CALLER, 0)
    }

    /// If that makes room for pending forks, the monitor sees it.
    #[inline]
    pub(crate) fn remove_caller(&self, caller: &Holder) {
        if caller.vacate() {
            self.change(0, CALLER);
        }
    }

    /// Stops counting a caller. True if this call did it, and must then look for work.
    pub(crate) fn lend_place(&self, caller: &Holder, to: Status) -> bool {
        let is_lent = caller.change(Status::Running, to);
        if is_lent {
            self.change(0, CALLER);
            self.locked(|state| self.serve_ready(state));
        }
        is_lent
    }

    /// Lets the threads of a caller's call resume in its place, as it is away and may wait for
    /// them.
    pub(crate) fn resume_instead_of_caller(&self) {
        self.locked(|state| self.serve_ready(state));
    }

    /// Counts a caller again, if it has this status.
    #[inline]
    pub(crate) fn take_place_back(&self, caller: &Holder, from: Status) -> bool {
        caller.change(from, Status::Running) && (self.add_caller(), true).1
    }

    /// Whether `block` would let any work have the permit.
    pub(crate) fn may_block(&self) -> bool {
        self.state.lock().blocked < self.max_spares
    }

    /// Whether no thread is idle, and the OS has refused to start another.
    pub(crate) fn is_exhausted(&self) -> bool {
        self.roster(|roster| roster.is_exhausted && roster.idle.is_empty())
    }

    /// Gives up a worker's permit for a wait, to `Blocked` or `Reserved`. With too many blocked
    /// already, it is reserved. A look for work must follow.
    pub(crate) fn block(&self, holder: &Holder, to: Status) {
        self.locked(|state| {
            let is_blocked = to == Status::Blocked && state.blocked < self.max_spares;
            let to = if is_blocked && !state.roster.is_exhausted { to } else { Status::Reserved };
            state.blocked += usize::from(to == Status::Blocked);
            self.release(state, holder, to, 0);
        });
    }

    /// Ends a worker's wait: it gets a permit, or is ready for the next. `caller` is that of its
    /// call.
    pub(crate) fn resume(&self, holder: &Arc<Holder>, caller: Option<Arc<Holder>>) {
        self.locked(|state| {
            let reserved = match holder.status() {
                Status::Reserved => RESERVED,
                Status::Blocked => (state.blocked -= 1, 0).1,
                _ => return,
            };
            if self.can_resume(&caller) {
                return self.grant(state, holder, 0, reserved);
            }
            if state.ready.is_empty() {
                state.served_at = clock::now();
            }
            self.change(if state.ready.is_empty() { READY } else { 0 }, reserved);
            holder.set(Status::Ready);
            state.ready.push_back((Arc::clone(holder), caller));
        });
    }

    /// Sleeps until a ready worker has its permit. The holders may all be blocked on a lock that it
    /// has, so the first in line overdraws if none changes hands for too long. Before each sleep it
    /// may `ask` them for one, and is told whether half of that time is over.
    pub(crate) fn await_permit(&self, holder: &Arc<Holder>, ask: impl Fn(bool)) {
        while holder.status() == Status::Ready {
            let times = self.locked(|state| {
                state.ready.front().filter(|(first, _)| Arc::ptr_eq(first, holder))?;
                // An overdraft that is soon paid back shows such a lock, which will come again.
                let is_overdrawn = self.counts().held() > self.size();
                let deadline =
                    state.served_at + if is_overdrawn { PATIENCE } else { state.patience };
                if clock::now() >= deadline {
                    state.patience = LEAST_PATIENCE.max(state.patience / 4);
                    self.serve(state, 0);
                }
                Some([state.served_at.midpoint(deadline), deadline])
            });
            let is_late = times.is_some_and(|[halfway, _]| clock::now() >= halfway);
            if holder.status() == Status::Ready {
                ask(is_late);
                holder.parker.park(times.map(|times| times[usize::from(is_late)]));
            }
        }
    }

    /// Makes a holder that polls a searcher, which spares publishers a wake-up.
    pub(crate) fn start_searching(&self) {
        self.change(SEARCHING, 0);
    }

    /// For a searcher that found work. A look for more must follow.
    pub(crate) fn stop_searching(&self) {
        self.change(0, SEARCHING);
    }

    /// Gives up the permit of a worker without work, or dismisses it. One that is only `surplus`
    /// keeps it if another has made room first. If true, a look for work must follow.
    pub(crate) fn lie_down(&self, holder: &Arc<Holder>, is_searching: bool, how: Rest) -> bool {
        let is_needed = |counts: Counts| how == Rest::InAnyCase || !counts.allows(Work::Fork);
        let rest = |state: &mut State| {
            let is_beyond = holder.is_beyond(self.size());
            let to = if is_beyond { Status::Vacant } else { Status::Idle };
            self.release(state, holder, to, if is_searching { SEARCHING } else { 0 });
            if is_beyond {
                state.roster.dismiss(holder.role);
            } else {
                state.roster.idle.push(Arc::clone(holder));
                if self.counts().needs_monitor() {
                    self.appoint(holder);
                }
            }
        };
        self.locked_if(is_needed, rest).is_some()
    }

    fn appoint(&self, holder: &Holder) {
        self.change(MONITOR, 0);
        holder.set(Status::Monitor);
    }

    /// Makes an idle worker a searcher.
    fn rouse(&self, state: &mut State, at: usize) -> Arc<Holder> {
        let holder = state.roster.idle.remove(at);
        let monitor = if holder.status() == Status::Monitor { MONITOR } else { 0 };
        self.grant(state, &holder, SEARCHING, monitor);
        holder
    }

    /// Makes the calling thread a searcher again, if it is idle and there is room for a job.
    pub(crate) fn get_up(&self, holder: &Arc<Holder>) -> bool {
        self.locked(|state| {
            let at = state.roster.position(holder).filter(|_| self.counts().has_room(Work::Job));
            at.map(|at| self.rouse(state, at)).is_some()
        })
    }

    /// Ends the calling thread's watch, unless callers still fill the pool. If true, a look for
    /// work must follow.
    pub(crate) fn resign_if_unneeded(&self, holder: &Holder) -> bool {
        self.locked(|_| {
            let resigns =
                holder.status() == Status::Monitor && !self.counts().is_filled_by_callers();
            if resigns {
                self.change(0, MONITOR);
                holder.set(Status::Idle);
            }
            resigns
        })
    }

    /// Wakes or starts a searcher, or appoints a monitor, if `is_needed` still says so. `busy_cpu`
    /// is a `cpu::tag`.
    pub(crate) fn wake(
        &self,
        work: Work,
        is_needed: impl Fn(Counts) -> bool,
        busy_cpu: u64,
        start: Start<'_>,
    ) -> Woke {
        let wake = |state: &mut State| {
            let counts = self.counts();
            let Some(at) = state.roster.best_idle(busy_cpu, &state.taken) else {
                let number = self.vacancy.get() as usize % counts.size;
                // Awaited work would otherwise hang.
                let most = if work == Work::Awaited { MAX_THREADS } else { self.max_spares };
                // Starting a thread takes long, and meanwhile publishers must keep off the lock.
                // They then count on the thread, so not if the OS has refused the last.
                let (starting, is_exhausted) = (state.roster.starting, state.roster.is_exhausted);
                let is_hiring = state.roster.threads() > 0 && starting == 0 && !is_exhausted;
                is_hiring.then(|| self.change(SEARCHING, 0));
                let woke = state.roster.hire_one(counts.size, most, number, start);
                state.is_hiring |= is_hiring && woke == Woke::Someone;
                (is_hiring && woke != Woke::Someone).then(|| self.change(0, SEARCHING));
                return woke;
            };
            let holder = if work == Work::Fork && counts.needs_monitor() {
                self.appoint(&state.roster.idle[0]);
                Arc::clone(&state.roster.idle[0])
            } else {
                self.rouse(state, at)
            };
            self.wakes.bump(1);
            state.woken.push(holder);
            Woke::Someone
        };
        self.locked_if(is_needed, wake).unwrap_or(Woke::Someone)
    }

    /// Makes up to `most` idle workers searchers, in the order of a caller's team, as far as there
    /// is room for forks. False if there is none for more.
    pub(crate) fn wake_several(&self, most: u64) -> bool {
        let wake_one = |state: &mut State| {
            let has_room = self.counts().has_room(Work::Fork);
            let at = state.roster.next_idle(self.vacancy.get() as usize).filter(|_| has_room)?;
            let holder = self.rouse(state, at);
            state.woken.push(holder);
            self.wakes.bump(1);
            Some(())
        };
        let wake = |state: &mut State| (0..most).try_for_each(|_| wake_one(state));
        self.locked_if(|counts| counts.has_room(Work::Fork), wake).flatten().is_some()
    }

    /// Gives a new thread a permit for its start hooks. A look for work must follow.
    pub(crate) fn arrive(&self, holder: &Holder) {
        self.locked(|state| {
            let searching = if std::mem::take(&mut state.is_hiring) { SEARCHING } else { 0 };
            self.grant(state, holder, 0, searching);
        });
    }

    /// Makes a thread that has run its start hooks a searcher.
    pub(crate) fn begin(&self) {
        self.locked(|state| {
            state.roster.starting -= 1;
            self.change(SEARCHING, 0);
        });
    }

    /// Dismisses the calling thread, if it is idle and a spare or one of more than `keep` workers.
    pub(crate) fn expire(&self, holder: &Arc<Holder>, keep: usize) {
        self.roster(|roster| {
            let is_extra = matches!(holder.role, Role::Spare(_)) || roster.workers() > keep;
            if let Some(at) = roster.position(holder)
                && is_extra
                && holder.status() == Status::Idle
            {
                roster.idle.remove(at);
                roster.dismiss(holder.role);
                holder.set(Status::Vacant);
            }
        });
    }

    /// Changes the size, and wakes every idle worker to see it. A look for work must follow.
    pub(crate) fn resize(&self, size: usize) {
        self.locked(|state| {
            // Relaxed: see `size`.
            self.size.store(size, Ordering::Relaxed);
            self.serve_ready(state);
            while let Some(last) = state.roster.idle.len().checked_sub(1) {
                let holder = self.rouse(state, last);
                state.woken.push(holder);
            }
        });
    }

    /// Dismisses the threads, if the pool is closing, all are idle and `is_drained`. A job that is
    /// published later finds none when it calls `wake`. True if this call did it.
    pub(crate) fn close_if_done(&self, is_drained: impl FnOnce() -> bool) -> bool {
        self.locked(|state| {
            let roster = &mut state.roster;
            if roster.phase != Phase::Closing || !roster.is_all_idle() || !is_drained() {
                return false;
            }
            roster.phase = Phase::Closed;
            for holder in std::mem::take(&mut roster.idle) {
                if holder.status() == Status::Monitor {
                    self.change(0, MONITOR);
                }
                roster.dismiss(holder.role);
                holder.set(Status::Vacant);
                state.woken.push(holder);
            }
            true
        })
    }
}

/// Why a worker lies down.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rest {
    /// More threads are up than the pool's size allows.
    IfSurplus,
    InAnyCase,
}
