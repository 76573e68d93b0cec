//! On one thread, random programs run their steps in the very order that the original does.

#[path = "../../../tests/common/mod.rs"]
mod common;

use std::sync::{Arc, mpsc};

#[derive(Clone, Copy, Debug)]
enum Call {
    Join,
    Scope,
    ScopeFifo,
    /// Into the enclosing scope that is so many levels out.
    Scoped(usize),
    ScopedBroadcast(usize),
    Spawn,
    SpawnFifo,
    Broadcast,
    SpawnBroadcast,
    YieldNow,
    YieldLocal,
    HasPending,
}

#[derive(Debug)]
struct Step {
    id: u32,
    call: Call,
    bodies: [Program; 2],
}

type Program = Arc<[Step]>;

fn program(random: &mut fastrand::Rng, budget: &mut u32, depth: u32) -> Program {
    use Call::*;
    let mut steps = Vec::new();
    for _ in 0..random.u32(0..=depth.min(5)) {
        let Some(id) = budget.checked_sub(1) else { break };
        *budget = id;
        let level = random.usize(0..3);
        let common = [Join, Join, Scope, ScopeFifo, Scoped(0), Scoped(0), Scoped(level), Spawn];
        let rare = [ScopedBroadcast(level), SpawnFifo, Broadcast, SpawnBroadcast];
        let calls = [&common[..], &common, &rare, &[YieldNow, YieldLocal, HasPending]].concat();
        let call = calls[random.usize(..calls.len())];
        let first = program(random, budget, depth - 1);
        let second = program(random, budget, if matches!(call, Join) { depth - 1 } else { 0 });
        steps.push(Step { id, call, bodies: [first, second] });
    }
    steps.into()
}

macro_rules! interpreter {
    ($module:ident, $library:ident) => {
        mod $module {
            use $library::*;

            use super::{Call, Program, mpsc};

            #[derive(Clone, Copy)]
            enum Open<'a> {
                Lifo(&'a Scope<'static>),
                Fifo(&'a ScopeFifo<'static>),
            }

            /// A program, and where it logs each step's end and answer.
            #[derive(Clone)]
            struct Task(Program, mpsc::Sender<(u32, bool)>);

            impl Task {
                fn run(&self, scopes: &[Open<'_>]) {
                    for step in &*self.0 {
                        let bodies = step.bodies.clone().map(|body| Task(body, self.1.clone()));
                        self.1.send((step.id, call(step.call, bodies, scopes))).unwrap();
                    }
                }
            }

            fn call(call: Call, [a, b]: [Task; 2], scopes: &[Open<'_>]) -> bool {
                let out = |levels: usize| scopes.iter().rev().cycle().nth(levels);
                match call {
                    Call::Join => {
                        let second = |it: FnContext| (b.run(scopes), it.migrated()).1;
                        return join_context(|_| a.run(scopes), second).1;
                    }
                    Call::Scope => scope(|s| a.run(&[scopes, &[Open::Lifo(s)]].concat())),
                    Call::ScopeFifo => scope_fifo(|s| a.run(&[scopes, &[Open::Fifo(s)]].concat())),
                    Call::Scoped(levels) => match out(levels) {
                        Some(Open::Lifo(s)) => s.spawn(move |s| a.run(&[Open::Lifo(s)])),
                        Some(Open::Fifo(s)) => s.spawn_fifo(move |s| a.run(&[Open::Fifo(s)])),
                        None => a.run(scopes),
                    },
                    Call::ScopedBroadcast(levels) => match out(levels) {
                        Some(Open::Lifo(s)) => {
                            s.spawn_broadcast(move |s, _| a.run(&[Open::Lifo(s)]))
                        }
                        Some(Open::Fifo(s)) => {
                            s.spawn_broadcast(move |s, _| a.run(&[Open::Fifo(s)]))
                        }
                        None => a.run(scopes),
                    },
                    Call::Spawn => spawn(move || a.run(&[])),
                    Call::SpawnFifo => spawn_fifo(move || a.run(&[])),
                    Call::Broadcast => _ = broadcast(|_| a.run(scopes)),
                    Call::SpawnBroadcast => spawn_broadcast(move |_| a.run(&[])),
                    Call::YieldNow => return yield_now() == Some(Yield::Executed),
                    Call::YieldLocal => return yield_local() == Some(Yield::Executed),
                    Call::HasPending => return current_thread_has_pending_tasks() == Some(true),
                }
                false
            }

            pub fn runner(threads: usize) -> impl Fn(&Program) -> Vec<(u32, bool)> {
                let builder = ThreadPoolBuilder::new().num_threads(threads).stack_size(256 << 20);
                let pool = builder.build().unwrap();
                move |program| {
                    let (sender, log) = mpsc::channel();
                    let task = Task(program.clone(), sender);
                    pool.install(move || task.run(&[]));
                    log.into_iter().collect()
                }
            }
        }
    };
}
interpreter!(original, stock);
interpreter!(patched, rayon_core);

/// `PROGRAMS` sets how many.
fn programs(default: u64, steps: u32) -> impl Iterator<Item = (u64, Program)> {
    let seeds = 0..common::setting("PROGRAMS").unwrap_or(default);
    seeds.map(move |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut budget, depth) = (random.u32(1..steps), random.u32(2..7));
        (seed, program(&mut random, &mut budget, depth))
    })
}

#[test]
fn one_thread_runs_the_steps_in_the_same_order() {
    common::watchdog(|| {
        let (original, patched) = (original::runner(1), patched::runner(1));
        for (seed, program) in programs(5000, 200) {
            assert_eq!(patched(&program), original(&program), "seed {seed}: {program:?}");
        }
    });
}

#[test]
fn several_threads_run_the_same_steps() {
    common::watchdog(|| {
        let steps = |log: Vec<(u32, bool)>| {
            let mut ids = Vec::from_iter(log.into_iter().map(|(id, _)| id));
            ids.sort_unstable();
            ids
        };
        for threads in [2, 3] {
            let (original, patched) = (original::runner(threads), patched::runner(threads));
            for (seed, program) in programs(1000, 100) {
                assert_eq!(steps(patched(&program)), steps(original(&program)), "seed {seed}");
            }
        }
    });
}
