//! Random trees of forks, and what a sequential run of one gives.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use leafcutter::Priority;

/// Pools and locks that a program may name.
pub const POOLS: usize = 3;
pub const LOCKS: usize = 3;

#[derive(Debug)]
pub struct Node {
    /// Counts from 0 within the program.
    pub id: usize,
    pub step: Step,
    pub children: Vec<Arc<Node>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Return,
    Spin(u32),
    Sleep(Duration),
    Panic,
    Yield,
    /// Runs the children in turn, up to the first that panics.
    Sequence,
    Join,
    /// Runs the children as the items of a loop, a stream or a group.
    Loop,
    Stream,
    Group,
    /// Runs the first child in the body, after it has spawned the others.
    Scope,
    /// Spawns the children into the scope that is this many levels up, and does not wait.
    SpawnAbove(usize),
    /// Spawns the child as a detached task.
    Detach,
    /// Submits the child to a pool, and drops the handle.
    Post(usize, Priority),
    /// Submits the children to a pool, and then joins their handles.
    Submit(usize, Priority),
    Blocking,
    Catch,
    /// Runs the child with this lock held.
    Hold(usize),
    Install(usize),
    Run(usize),
}

/// What a node may do, given what is above it.
#[derive(Clone, Copy, Default)]
struct Surroundings {
    scopes: usize,
    /// Locks are taken in ascending order, so that the program itself cannot deadlock.
    first_free_lock: usize,
}

/// How the programs on a set of pools wait for their locks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Locks {
    Unused,
    InBlocking,
    /// Unknown to the pool, which may then have to go beyond its size.
    Unseen,
}

pub struct Program {
    pub root: Arc<Node>,
    pub nodes: usize,
    pub locks: Locks,
}

impl Program {
    pub fn random(rng: &mut Rng, locks: Locks) -> Program {
        let budget = 1 << rng.usize(2..11);
        let mut generator = Generator { rng, nodes: 0, locks };
        let root = generator.node(budget, Surroundings::default());
        Program { root, nodes: generator.nodes, locks }
    }
}

struct Generator<'a> {
    rng: &'a mut Rng,
    nodes: usize,
    locks: Locks,
}

impl Generator<'_> {
    fn leaf(&mut self) -> Step {
        match self.rng.u32(..100) {
            0..2 => Step::Panic,
            2..5 => Step::Sleep(Duration::from_micros(self.rng.u64(..200))),
            5..35 => Step::Spin(1 << self.rng.u32(..10)),
            35..37 => Step::Yield,
            _ => Step::Return,
        }
    }

    /// A step, and how many children it has.
    fn branch(&mut self, around: Surroundings) -> (Step, usize) {
        let rng = &mut *self.rng;
        let pool = rng.usize(..POOLS);
        let priority = [Priority::Low, Priority::Normal, Priority::High][rng.usize(..3)];
        // Every worker may be blocked on a lock that is held above, unknown to its pool.
        let may_need_worker = around.first_free_lock == 0 || self.locks == Locks::InBlocking;
        match rng.u32(..130) {
            0..20 => {
                let widest = if rng.u8(..8) == 0 { 80 } else { 6 };
                (Step::Scope, rng.usize(1..widest))
            }
            20..30 if around.scopes > 0 => {
                (Step::SpawnAbove(rng.usize(..around.scopes)), rng.usize(1..5))
            }
            30..38 => (Step::Sequence, rng.usize(2..4)),
            38..43 => (Step::Detach, 1),
            43..51 => (Step::Catch, 1),
            51..56 => (Step::Install(pool), 1),
            56..62 if may_need_worker => (Step::Run(pool), 1),
            62..68 if may_need_worker => (Step::Submit(pool, priority), rng.usize(1..4)),
            68..71 if may_need_worker => (Step::Post(pool, priority), 1),
            71..76 => (Step::Blocking, 1),
            76..82 => (Step::Loop, rng.usize(1..12)),
            82..84 => (Step::Stream, rng.usize(1..8)),
            84..86 => (Step::Group, rng.usize(1..8)),
            86..92 if self.locks != Locks::Unused && around.first_free_lock < LOCKS => {
                (Step::Hold(rng.usize(around.first_free_lock..LOCKS)), 1)
            }
            _ => (Step::Join, 2),
        }
    }

    fn node(&mut self, budget: usize, mut around: Surroundings) -> Arc<Node> {
        let id = self.nodes;
        self.nodes += 1;
        let (step, width) = if budget < 2 { (self.leaf(), 0) } else { self.branch(around) };
        match step {
            Step::Scope => around.scopes += 1,
            Step::SpawnAbove(levels) => around.scopes -= levels,
            Step::Detach | Step::Post(..) => around = Surroundings::default(),
            Step::Submit(..) => around.scopes = 0,
            Step::Hold(lock) => around.first_free_lock = lock + 1,
            _ => {}
        }
        let mut cuts: Vec<usize> = (1..width).map(|_| self.rng.usize(..budget)).collect();
        if width > 0 {
            cuts.extend([0, budget - 1]);
        }
        cuts.sort_unstable();
        let children = cuts.windows(2).map(|cut| self.node(cut[1] - cut[0], around)).collect();
        Arc::new(Node { id, step, children })
    }
}

/// A checksum, or the ids of the nodes whose panic may come out.
pub type Expected = Result<u64, Vec<usize>>;

pub fn mix(id: usize, values: impl IntoIterator<Item = u64>) -> u64 {
    let step =
        |sum: u64, value: u64| (sum.rotate_left(7) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    values.into_iter().fold(id as u64 + 1, step)
}

/// What the tasks of an open scope have given so far.
#[derive(Default)]
struct Totals {
    sum: u64,
    panics: Vec<usize>,
}

/// Runs a program on one thread, without leafcutter.
pub struct Sequential {
    /// The outcome of each node, or `None` for one that must not run.
    pub outcomes: Vec<Option<Expected>>,
    pub detached_panics: usize,
    scopes: Vec<Totals>,
}

impl Sequential {
    pub fn run(program: &Program) -> Sequential {
        let outcomes = vec![None; program.nodes];
        let mut run = Sequential { outcomes, detached_panics: 0, scopes: Vec::new() };
        _ = run.visit(&program.root);
        run
    }

    fn visit(&mut self, node: &Node) -> Expected {
        let outcome = self.values(node).map(|values| mix(node.id, values));
        self.outcomes[node.id] = Some(outcome.clone());
        outcome
    }

    fn values(&mut self, node: &Node) -> Result<Vec<u64>, Vec<usize>> {
        let children = &node.children;
        match node.step {
            Step::Panic => Err(vec![node.id]),
            Step::Join | Step::Loop | Step::Stream | Step::Group | Step::Submit(..) => {
                let outcomes: Vec<_> = children.iter().map(|child| self.visit(child)).collect();
                outcomes.into_iter().collect()
            }
            Step::Scope => {
                self.scopes.push(Totals::default());
                self.run_as_tasks(children);
                let totals = self.scopes.pop().unwrap();
                if totals.panics.is_empty() { Ok(vec![totals.sum]) } else { Err(totals.panics) }
            }
            Step::SpawnAbove(levels) => {
                let inner = self.scopes.split_off(self.scopes.len() - levels);
                self.run_as_tasks(children);
                self.scopes.extend(inner);
                Ok(Vec::new())
            }
            Step::Detach | Step::Post(..) => {
                let outcome = self.visit(&children[0]);
                self.detached_panics += usize::from(outcome.is_err());
                Ok(Vec::new())
            }
            Step::Catch => Ok(self.visit(&children[0]).into_iter().collect()),
            _ => children.iter().map(|child| self.visit(child)).collect(),
        }
    }

    fn run_as_tasks(&mut self, tasks: &[Arc<Node>]) {
        for task in tasks {
            let outcome = self.visit(task);
            let totals = self.scopes.last_mut().unwrap();
            match outcome {
                Ok(value) => totals.sum = totals.sum.wrapping_add(value),
                Err(panics) => totals.panics.extend(panics),
            }
        }
    }
}
