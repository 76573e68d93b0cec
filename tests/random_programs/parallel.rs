//! Runs a program on leafcutter, and checks each node against the sequential run.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::{hint, thread};

use leafcutter::prelude::*;
use leafcutter::{Builder, Group, Pool, Priority, Scope};

use crate::common::work::Count;
use crate::program::{LOCKS, Locks, Node, POOLS, Program, Sequential, Step, mix};

pub type Pools = [Watched; POOLS];

/// A pool, and which of its indices a leaf has just now.
pub struct Watched {
    pub pool: Pool,
    is_index_used: Vec<AtomicBool>,
}

impl Watched {
    pub fn new(number: usize, builder: Builder) -> Watched {
        let pool = builder.on_thread_start(move |_| HOME.set(Some(number))).build().unwrap();
        let is_index_used = (0..pool.current_num_threads()).map(|_| false.into()).collect();
        Watched { pool, is_index_used }
    }
}

/// One run of one program. Its counters are relaxed, so that they add no ordering of their own.
pub struct Run {
    pools: Arc<Pools>,
    locks: [Mutex<()>; LOCKS],
    waits_for_locks: Locks,
    expected: Sequential,
    starts: Vec<AtomicUsize>,
    ends: Vec<AtomicUsize>,
    /// Captures, results and payloads that were made and not yet dropped.
    tokens: Arc<AtomicIsize>,
    faults: Mutex<Vec<String>>,
}

/// Must be dropped exactly once. The box lets a sanitizer see that too.
struct Token(Arc<AtomicIsize>, Box<u64>);

impl Drop for Token {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

/// A call that waits, and the calls that wait for it in turn.
struct Call(Option<Arc<Call>>);

type Awaiter = Option<Arc<Call>>;

thread_local! {
    /// The innermost call that this thread is in.
    static INSIDE: RefCell<Awaiter> = const { RefCell::new(None) };
    /// The pool that started this thread.
    static HOME: Cell<Option<usize>> = const { Cell::new(None) };
}

/// An open scope, with its lifetimes erased so that scopes can nest to any depth.
#[derive(Clone)]
struct OpenScope {
    scope: *const Scope<'static>,
    sum: Arc<AtomicU64>,
    call: Arc<Call>,
    pool: usize,
    crowd: Option<Arc<AtomicUsize>>,
    above: Option<Arc<OpenScope>>,
}

// SAFETY: `Scope` is `Sync`, and the pointer is used only below the body or task that got it.
unsafe impl Send for OpenScope {}
// SAFETY: as above.
unsafe impl Sync for OpenScope {}

/// Where a node runs.
#[derive(Clone, Default)]
struct Place {
    awaiter: Awaiter,
    scope: Option<Arc<OpenScope>>,
    pool: usize,
    needs_worker: bool,
    /// The running leaves of the job that it is forked from. `None` where a thread works without a
    /// permit: below a caller, and in `blocking`.
    crowd: Option<Arc<AtomicUsize>>,
}

impl Place {
    /// That of a job, which a thread of `pool` starts.
    fn of_job(pool: usize, awaiter: Awaiter) -> Place {
        Place { awaiter, scope: None, pool, needs_worker: true, crowd: Some(Arc::default()) }
    }
}

impl Run {
    /// Runs `program` from pool 0 to the end of its last detached task. Returns what went wrong.
    pub fn check(program: &Program, pools: &Arc<Pools>, expected_panics: &Count) -> Vec<String> {
        let counters = || (0..program.nodes).map(|_| AtomicUsize::new(0)).collect();
        let run = Arc::new(Run {
            pools: Arc::clone(pools),
            locks: Default::default(),
            waits_for_locks: program.locks,
            expected: Sequential::run(program),
            starts: counters(),
            ends: counters(),
            tokens: Arc::default(),
            faults: Mutex::default(),
        });
        (0..run.expected.detached_panics).for_each(|_| _ = expected_panics.bump());
        let visit = || pools[0].pool.install(|| run.visit(&program.root, &Place::default()));
        drop(panic::catch_unwind(AssertUnwindSafe(visit)));
        // A closure or payload that is never dropped shows as a hang here.
        crate::common::until(|| {
            Arc::strong_count(&run) == 1 && Arc::strong_count(&run.tokens) == 1
        });
        let run = Arc::into_inner(run).unwrap();

        run.require(run.tokens.load(Relaxed) == 0, 0, "a value was not dropped exactly once");
        for (id, outcome) in run.expected.outcomes.iter().enumerate() {
            let starts = run.starts[id].load(Relaxed);
            run.require(starts == usize::from(outcome.is_some()), id, "ran too often or never");
        }
        run.faults.into_inner().unwrap()
    }

    /// Not an assertion, as programs catch panics.
    fn require(&self, holds: bool, id: usize, fault: &str) {
        if !holds {
            self.faults.lock().unwrap().push(format!("node {id}: {fault}"));
        }
    }

    fn token(&self, value: u64) -> Token {
        self.tokens.fetch_add(1, Relaxed);
        Token(Arc::clone(&self.tokens), Box::new(value))
    }

    fn visit(self: &Arc<Self>, node: &Node, place: &Place) -> Token {
        let id = node.id;
        self.starts[id].fetch_add(1, Relaxed);
        self.check_place(id, place);
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| mix(id, self.values(node, place))));
        let is_right = match (&outcome, &self.expected.outcomes[id]) {
            (Ok(value), Some(Ok(expected))) => value == expected,
            (Err(payload), Some(Err(ids))) => {
                payload.downcast_ref::<Token>().is_some_and(|by| ids.contains(&(*by.1 as usize)))
            }
            _ => false,
        };
        self.require(is_right, id, "its outcome differs from the sequential one");
        if matches!(node.step, Step::Join | Step::Scope | Step::Loop | Step::Submit(..)) {
            let has_ended = |child: &Arc<Node>| self.ends[child.id].load(Relaxed) == 1;
            self.require(node.children.iter().all(has_ended), id, "it ended before its tasks");
        }
        self.ends[id].fetch_add(1, Relaxed);
        self.token(outcome.unwrap_or_else(|payload| panic::resume_unwind(payload)))
    }

    fn check_place(&self, id: usize, place: &Place) {
        let threads = self.pools[place.pool].pool.current_num_threads();
        self.require(leafcutter::current_num_threads() == threads, id, "it is in the wrong pool");
        let is_worker = HOME.get() == Some(place.pool);
        self.require(is_worker || !place.needs_worker, id, "it must run on a worker");
        if let Some(inside) = INSIDE.with_borrow(Clone::clone) {
            let mut awaiters =
                std::iter::successors(place.awaiter.as_ref(), |call| call.0.as_ref());
            let is_awaited = awaiters.any(|call| Arc::ptr_eq(call, &inside));
            self.require(is_awaited, id, "it ran inside a call that does not wait for it");
        }
    }

    /// Runs a leaf's work, and checks it against the pool's size.
    fn leaf(&self, id: usize, place: &Place, work: impl FnOnce()) {
        let (slots, index) = (&self.pools[place.pool].is_index_used, leafcutter::worker_index());
        let slot = index.and_then(|index| slots.get(index));
        self.require(slot.is_some() == index.is_some(), id, "its index is not below the size");
        let is_shared = slot.is_some_and(|slot| slot.swap(true, Relaxed));
        self.require(!is_shared, id, "another running thread has its index");
        let others = place.crowd.as_ref().map_or(0, |crowd| crowd.fetch_add(1, Relaxed));
        let may_overdraw = self.waits_for_locks == Locks::Unseen;
        self.require(
            others < slots.len() || may_overdraw,
            id,
            "its call runs more leaves than the size",
        );
        work();
        place.crowd.as_ref().inspect(|crowd| _ = crowd.fetch_sub(1, Relaxed));
        slot.inspect(|slot| slot.store(false, Relaxed));
    }

    fn values(self: &Arc<Self>, node: &Node, place: &Place) -> Vec<u64> {
        let children = &node.children;
        let in_turn = |place: &Place| -> Vec<u64> {
            children.iter().map(|child| *self.visit(child, place).1).collect()
        };
        match node.step {
            Step::Return | Step::Sequence => {}
            Step::Spin(turns) => {
                self.leaf(node.id, place, || (0..turns).for_each(|turn| _ = hint::black_box(turn)));
            }
            Step::Sleep(time) => self.leaf(node.id, place, || thread::sleep(time)),
            Step::Yield => _ = waiting(place, |_| leafcutter::yield_now()),
            Step::Panic => crate::common::work::throw(self.token(node.id as u64)),
            Step::Join => return waiting(place, |place| self.join(children, place)),
            Step::Scope => return waiting(place, |place| self.scope(children, place)),
            Step::Loop | Step::Stream | Step::Group => {
                return waiting(place, |place| self.items(node, place));
            }
            Step::Submit(pool, priority) => {
                return waiting(place, |place| self.submit(pool, priority, children, place));
            }
            Step::Post(pool, priority) => {
                let (run, task) = (Arc::clone(self), Arc::clone(&children[0]));
                let task = move || drop(run.visit(&task, &Place::of_job(pool, None)));
                let options = self.pools[pool].pool.task().priority(priority);
                self.require(options.submit(task).is_ok(), node.id, "its task was refused");
                return Vec::new();
            }
            Step::Blocking => {
                let place = Place { needs_worker: false, crowd: None, ..place.clone() };
                return leafcutter::blocking(|| in_turn(&place));
            }
            Step::SpawnAbove(levels) => {
                let mut scopes =
                    std::iter::successors(place.scope.as_ref(), |it| it.above.as_ref());
                self.spawn_into(scopes.nth(levels).unwrap(), children);
                return Vec::new();
            }
            Step::Detach => {
                let (run, task) = (Arc::clone(self), Arc::clone(&children[0]));
                let place = Place::of_job(place.pool, None);
                leafcutter::spawn(move || drop(run.visit(&task, &place)));
                return Vec::new();
            }
            Step::Catch => {
                return panic::catch_unwind(AssertUnwindSafe(|| in_turn(place)))
                    .unwrap_or_default();
            }
            Step::Hold(lock) => {
                let take = || self.locks[lock].lock().unwrap_or_else(PoisonError::into_inner);
                let is_declared = self.waits_for_locks == Locks::InBlocking;
                let _held = if is_declared { leafcutter::blocking(take) } else { take() };
                return in_turn(place);
            }
            Step::Install(pool) => {
                let needs_worker = place.needs_worker && pool == place.pool;
                let crowd = place.crowd.clone().filter(|_| pool == place.pool);
                let place = Place { pool, needs_worker, crowd, ..place.clone() };
                return self.pools[pool].pool.install(|| in_turn(&place));
            }
            Step::Run(pool) => {
                let place = Place {
                    pool,
                    needs_worker: true,
                    crowd: Some(Arc::default()),
                    ..place.clone()
                };
                return waiting(&place, |place| self.pools[pool].pool.run(|| in_turn(place)));
            }
        }
        in_turn(place)
    }

    fn join(self: &Arc<Self>, halves: &[Arc<Node>], place: &Place) -> Vec<u64> {
        let half = |index: usize| {
            let capture = self.token(0);
            move || (self.visit(&halves[index], place), capture).0
        };
        let (first, second) = leafcutter::join(half(0), half(1));
        vec![*first.1, *second.1]
    }

    /// Catches the panic, so that it stops no sibling.
    fn attempt(self: &Arc<Self>, node: &Node, place: &Place) -> thread::Result<Token> {
        panic::catch_unwind(AssertUnwindSafe(|| self.visit(node, place)))
    }

    fn items(self: &Arc<Self>, node: &Node, place: &Place) -> Vec<u64> {
        let (children, mut outcomes) = (&node.children, Vec::new());
        let item = |child: &Arc<Node>| self.attempt(child, place);
        match node.step {
            Step::Loop => outcomes = children.par_iter().map(item).collect(),
            Step::Stream => leafcutter::stream(children).map(item).for_each(|it| outcomes.push(it)),
            _ => {
                let mut slots: Vec<_> = children.iter().map(|_| None).collect();
                let all_ran = Group::new().run::<()>(|g| {
                    for (slot, child) in slots.iter_mut().zip(children) {
                        g.spawn(move || (*slot = Some(item(child)), Ok(())).1);
                    }
                });
                self.require(all_ran.is_ok(), node.id, "its group failed");
                outcomes.extend(slots.into_iter().flatten());
            }
        }
        values_or_first_panic(outcomes)
    }

    fn submit(
        self: &Arc<Self>,
        pool: usize,
        priority: Priority,
        tasks: &[Arc<Node>],
        place: &Place,
    ) -> Vec<u64> {
        let submit = |task: &Arc<Node>| {
            let (run, task) = (Arc::clone(self), Arc::clone(task));
            let place = Place::of_job(pool, place.awaiter.clone());
            let options = self.pools[pool].pool.task().priority(priority);
            options.submit(move || run.attempt(&task, &place)).unwrap()
        };
        let handles: Vec<_> = tasks.iter().map(submit).collect();
        values_or_first_panic(handles.into_iter().map(|task| task.join().unwrap()).collect())
    }

    fn scope(self: &Arc<Self>, children: &[Arc<Node>], place: &Place) -> Vec<u64> {
        let sum = Arc::new(AtomicU64::new(0));
        leafcutter::scope(|scope| {
            let (call, above) = (place.awaiter.clone().unwrap(), place.scope.clone());
            let (pool, crowd) = (place.pool, place.crowd.clone());
            let open =
                Arc::new(OpenScope { scope, sum: Arc::clone(&sum), call, pool, crowd, above });
            self.spawn_into(&open, &children[1..]);
            let place = Place { scope: Some(open), ..place.clone() };
            sum.fetch_add(*self.visit(&children[0], &place).1, Relaxed);
        });
        vec![sum.load(Relaxed)]
    }

    fn spawn_into(self: &Arc<Self>, open: &OpenScope, tasks: &[Arc<Node>]) {
        // SAFETY: this node runs below the body or task that got the reference, and is awaited by
        // it.
        let scope = unsafe { &*open.scope };
        for task in tasks {
            let (run, node, open) = (Arc::clone(self), Arc::clone(task), open.clone());
            let capture = self.token(0);
            let body = move |scope: &Scope<'static>| {
                let (_capture, sum) = (capture, Arc::clone(&open.sum));
                let (awaiter, pool) = (Some(Arc::clone(&open.call)), open.pool);
                let scope = Some(Arc::new(OpenScope { scope, ..open.clone() }));
                let place = Place { awaiter, scope, pool, needs_worker: false, crowd: open.crowd };
                sum.fetch_add(*run.visit(&node, &place).1, Relaxed);
            };
            if task.id.is_multiple_of(5) {
                let ballast = [task.id; 90];
                scope.spawn(move |scope| (hint::black_box(&ballast), body(scope)).1);
            } else {
                scope.spawn(body);
            }
        }
    }
}

fn values_or_first_panic(outcomes: Vec<thread::Result<Token>>) -> Vec<u64> {
    let values = outcomes.into_iter().map(|outcome| outcome.map(|token| *token.1));
    values.collect::<Result<_, _>>().unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// Makes a waiting call, and marks this thread as inside it.
fn waiting<R>(place: &Place, call: impl FnOnce(&Place) -> R) -> R {
    let this = Arc::new(Call(place.awaiter.clone()));
    let outer = INSIDE.replace(Some(Arc::clone(&this)));
    let place = Place { awaiter: Some(this), ..place.clone() };
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| call(&place)));
    INSIDE.set(outer);
    outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))
}
