//! Every blocking wait in the crate goes through here, and gives up the thread's place in each
//! pool.
//!
//! Whoever ends the wait takes those places back for it. So the waker, which may be about to start
//! another task, already finds that it must give way.

use std::mem::DropGuard;
use std::sync::Arc;
use std::task::Wake;

use super::counts::Work;
use super::holder::{Holder, Status};
use super::permits::Permits;
use crate::sched::tuning::{LEAST_PATIENCE, PATIENCE, STANDSTILL};
use crate::sched::{Local, Registry, Remote, current, pause};
use crate::sys::atomic::Ordering;
use crate::sys::clock::{self, Nanos};
use crate::sys::{Mutex, Parker};
use crate::trace::timeline::Activity;

/// In which pools any work may have the thread's place. In the others, only awaited work may.
#[derive(Clone, Copy)]
pub(crate) enum Lend<'a> {
    Nowhere,
    In(&'a Registry),
    If(&'a dyn Fn(&Local) -> bool),
}

/// A place that a thread has given up.
struct Place {
    remote: *const Remote,
    /// The caller of the call that a worker was running.
    caller: Option<Arc<Holder>>,
    /// Whether it counts among the pool's stuck jobs.
    is_stuck_job: bool,
}

// SAFETY: a `Remote` is `Sync`.
unsafe impl Send for Place {}

impl Place {
    /// The thread has nothing private. `notify_pending` must follow.
    fn give_up(local: &Local, lend: Lend<'_>) -> Place {
        let (registry, holder) = (local.registry(), &local.holder);
        let is_lent = match lend {
            Lend::Nowhere => false,
            Lend::In(pool) => local.is_in(pool),
            Lend::If(lends) => lends(local),
        };
        holder.set_away(!is_lent);
        if !local.is_caller {
            registry
                .permits
                .block(holder, if is_lent { Status::Blocked } else { Status::Reserved });
        } else if is_lent {
            registry.permits.lend_place(holder, Status::Blocked);
        } else {
            registry.permits.resume_instead_of_caller();
        }
        let is_stuck_job = local.is_in_job.get() && holder.status() == Status::Reserved;
        if is_stuck_job {
            // Relaxed: see `Awaited`.
            registry.awaited.stuck_jobs.fetch_add(1, Ordering::Relaxed);
        }
        let leader = registry.remote(local.call.get() as usize - 1);
        let caller = leader.filter(|leader| leader.is_caller && !local.is_caller);
        Place {
            remote: &**local,
            caller: caller.map(|caller| Arc::clone(&caller.holder)),
            is_stuck_job,
        }
    }

    fn remote(&self) -> &Remote {
        // SAFETY: the thread is in the pool until its places are taken back.
        unsafe { &*self.remote }
    }

    /// Whether the thread should resume for new work. It must, if no other can use its place.
    fn is_wanted(&self, is_needed: bool) -> bool {
        let counts = self.remote().registry().permits.counts();
        match self.remote().holder.status() {
            Status::Running => true,
            Status::Reserved => counts.has_room(Work::Awaited),
            _ => is_needed && counts.has_room(Work::Fork),
        }
    }

    fn take_back(&self) {
        let (permits, holder) = (&self.remote().registry().permits, &self.remote().holder);
        holder.set_away(false);
        if self.is_stuck_job {
            // Relaxed: see `Awaited`.
            self.remote().registry().awaited.stuck_jobs.fetch_sub(1, Ordering::Relaxed);
        }
        if self.remote().is_caller {
            permits.take_place_back(holder, Status::Blocked);
        } else {
            permits.resume(holder, self.caller.clone());
            if holder.status() == Status::Ready {
                self.remote().registry().alert_poller();
            }
        }
    }
}

fn publish_everywhere() {
    for local in current::locals() {
        local.publish_if_any();
        local.signal.arm();
    }
}

fn notify_everywhere() {
    current::home().inspect(|home| pause::release_paused(home));
    current::locals().for_each(|local| _ = local.registry().notify_pending(true));
}

/// Follows `take_back`, on the thread itself.
fn await_places() {
    for local in current::locals() {
        if local.is_caller {
            await_turn(local);
        } else {
            local
                .registry()
                .permits
                .await_permit(&local.holder, |is_late| pause::request_permit(local, is_late));
            local.pin.follow_permit(local);
            pause::request_if_full(local.registry());
        }
    }
}

/// Holds back a caller that is counted again, until the worker in its place has left the call. That
/// worker may want a lock that the caller has, so not for ever.
fn await_turn(caller: &Local) {
    let (registry, mut deadline) = (caller.registry(), None);
    // Pairs with the fence of a worker that takes a fork.
    Permits::fence();
    while crate::sys::SPINS
        && !registry.permits.counts().allows(Work::Fork)
        && registry.tasks_under_way(caller.call.get()) > registry.size()
        && let now = clock::now()
        && now < *deadline.get_or_insert(now + PATIENCE)
    {
        caller.holder.parker.park(Some(now + LEAST_PATIENCE));
    }
}

/// Ends a caller's lingering. It `waits` for its turn, or else goes on at once.
#[cold]
pub(crate) fn stop_lingering(caller: &Local, waits: bool) {
    if caller.registry().permits.take_place_back(&caller.holder, Status::Lingering) && waits {
        caller.publish_if_any();
        await_turn(caller);
    }
}

/// Runs `f`, which blocks in a way that the scheduler cannot see, as a thread outside every pool.
pub(crate) fn during<R>(lend: Lend<'_>, f: impl FnOnce() -> R) -> R {
    publish_everywhere();
    let places = Vec::from_iter(current::locals().map(|local| Place::give_up(local, lend)));
    let _resume = DropGuard::new(places, |places| {
        places.iter().for_each(Place::take_back);
        await_places();
    });
    notify_everywhere();
    let mut context = current::child_context();
    // The thread must be able to finish its own forks.
    context.workers_only = false;
    current::outside(&context, f)
}

/// Whether the call that a sleeping thread is in has room for it.
fn is_short_of_threads(local: &Local) -> bool {
    let (registry, call) = (local.registry(), local.call.get());
    registry.tasks_under_way(call) < registry.size() + usize::from(local.has_task_of(call))
}

/// Changes when a thread of the calls that this one is in publishes forks or takes some.
fn progress() -> u64 {
    let of_call = |local: &Local| {
        let threads = local.registry().remotes().filter(|it| it.call.get() == local.call.get());
        threads.map(|it| u64::from(it.signal.peek().answers()) + it.usage.steals.get()).sum::<u64>()
    };
    current::locals().map(of_call).sum()
}

#[derive(Default)]
struct State {
    /// What the thread has given up, while it sleeps.
    places: Vec<Place>,
    is_asleep: bool,
    is_woken: bool,
    /// Whether it waits for a latch, and may be offered work.
    takes_work: bool,
    /// Whether there may be work for it, which has been left to other threads.
    is_nudged: bool,
}

/// Puts the thread that made it to sleep, until any thread wakes it.
pub(crate) struct Sleeper {
    parker: Arc<Parker>,
    state: Mutex<State>,
}

impl Sleeper {
    pub(crate) fn new() -> Arc<Sleeper> {
        // One parker serves for the wait and then for the permit.
        let parker = current::home().map(|home| Arc::clone(&home.holder.parker));
        Arc::new(Sleeper { parker: parker.unwrap_or_default(), state: Mutex::default() })
    }

    /// Sleeps until `wake`, unless that came first, or until `deadline`. It may return early.
    pub(crate) fn sleep(&self, lend: Lend<'_>, deadline: Option<Nanos>) {
        publish_everywhere();
        let mut state = self.state.lock();
        if std::mem::take(&mut state.is_woken) {
            return;
        }
        state.places.extend(current::locals().map(|local| Place::give_up(local, lend)));
        state.is_asleep = true;
        let takes_work = state.takes_work;
        drop(state);
        notify_everywhere();
        let _parked: Vec<_> = current::locals()
            .inspect(|local| local.usage.parks.bump(1))
            .map(|local| local.track.doing(Activity::Park))
            .collect();
        self.park(takes_work, deadline);
        let mut state = self.state.lock();
        state.places.iter().for_each(Place::take_back);
        *state = State::default();
        drop(state);
        await_places();
    }

    fn park(&self, takes_work: bool, deadline: Option<Nanos>) {
        let (mut since, mut last_seen) = (clock::now(), None);
        let mut next_look = takes_work.then_some(since + PATIENCE);
        loop {
            let (state, now) = (self.state.lock(), clock::now());
            if state.is_woken || deadline.is_some_and(|deadline| now >= deadline) {
                return;
            }
            if let Some(at) = next_look.as_mut().filter(|at| now >= **at) {
                // The other threads may be blocked until the work that was left to them has run.
                let seen = state.is_nudged.then(progress);
                since = if std::mem::replace(&mut last_seen, seen) == seen { since } else { now };
                let is_stuck = now - since >= STANDSTILL;
                if state.is_nudged && (is_stuck || current::locals().all(is_short_of_threads)) {
                    return;
                }
                *at = now + PATIENCE;
            }
            drop(state);
            self.parker.park([deadline, next_look].into_iter().flatten().min());
        }
    }

    pub(crate) fn wake(&self) {
        let mut state = self.state.lock();
        state.is_woken = true;
        state.places.drain(..).for_each(|place| place.take_back());
        let is_asleep = state.is_asleep;
        drop(state);
        if is_asleep {
            self.parker.unpark();
        }
    }

    pub(super) fn expect_offers(&self) {
        self.state.lock().takes_work = true;
    }

    /// Has the thread come back after a while, if its call is short of threads by then.
    pub(crate) fn nudge(&self) {
        self.state.lock().is_nudged = true;
    }

    /// Wakes the thread for new work in this pool, or else nudges it. True if it woke it.
    pub(super) fn offer_work(&self, registry: &Registry, is_needed: bool) -> bool {
        let stays = |place: &Place| place.remote().is_in(registry) && !place.is_wanted(is_needed);
        let stays = self.state.lock().places.iter().any(stays);
        if stays {
            self.nudge()
        } else {
            self.wake()
        }
        !stays
    }
}

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        Sleeper::wake(&self);
    }
}
