//! The protocols of streams and groups alone, and then whole ones on the real scheduler.

use crate::flow::helpers::Helpers;
use crate::flow::outbox::Outboxes;
use crate::flow::slots::Slots;
use crate::flow::window::Window;
use crate::flow::{Group, stream};
use crate::harness::{Gate, Model, Pool, Task, fail_on_purpose, race, with_local};
use crate::sched::idle::notify::Notify;
use crate::sched::idle::suspend::Lend;
use crate::sched::{Condition, Producer};
use crate::sys::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use crate::sys::barrier::Mode;
use crate::{Scope, unwind};

fn run(task: Task) -> Task {
    task.run();
    task
}

fn produce<'scope>(body: impl FnOnce(&Scope<'scope>, &Producer<'_>)) {
    with_local(|local| Producer::scope(local, body));
}

/// What a stream's helper does, with whatever it finds opened.
fn claim_and_run(window: &Window<Task, Task>) {
    for position in window.claim_items(|_| 2).unwrap_or_default() {
        let slot = window.slot(position);
        // SAFETY: the slot was just claimed.
        unsafe {
            slot.put_result(run(slot.take_item()));
            slot.publish();
        }
    }
}

#[test]
fn window_grows_and_reuses_slots_under_two_claimers() {
    Model::bounded(3).check(|| {
        let window = Window::new(1);
        let taken = std::cell::Cell::new(0);
        let take = || {
            // SAFETY: only this thread takes, and it counts.
            let result: Option<Task> = unsafe { window.slot(taken.get()).take_result() };
            result.inspect(|_| taken.set(taken.get() + 1)).map(|task| task.assert_done())
        };
        let open = || {
            for position in 0..3 {
                take();
                // SAFETY: in turn, on the thread that takes.
                unsafe { window.open(position, taken.get(), Task::new()) };
            }
        };
        race(&[&open, &|| claim_and_run(&window), &|| claim_and_run(&window)]);
        (0..2).for_each(|_| claim_and_run(&window));
        while take().is_some() {}
        assert_eq!(taken.get(), 3);
    });
}

#[test]
fn window_shows_a_new_ring_whole() {
    Model::unbounded().check(|| {
        let window = Window::<(), ()>::new(1);
        // SAFETY: in turn, with no result taken.
        let open = || (0..2).for_each(|position| unsafe { window.open(position, 0, ()) });
        race(&[&|| assert!(!window.slot(1).is_ready()), &open]);
    });
}

#[test]
fn window_result_is_ready_after_both_votes() {
    Model::unbounded().check(|| {
        let window = Window::<Task, Task>::new(1);
        let slot = window.slot(0);
        // SAFETY: one thread opens and takes, and the claimer arranges for two votes.
        unsafe {
            window.open(0, 0, Task::new());
            let finish = || (slot.put_result(run(slot.take_item())), slot.vote()).1;
            let early = std::cell::Cell::new(None);
            let take = || early.set(slot.take_result().inspect(|task| task.assert_done()));
            race(&[&take, &finish, &|| slot.vote()]);
            assert!(early.take().xor(slot.take_result()).is_some());
        }
    });
}

#[test]
fn outboxes_give_each_result_once() {
    Model::bounded(2).check(|| {
        let (outboxes, taken) = (Outboxes::<Task>::new(), std::cell::Cell::new(0));
        // SAFETY: each owner has one thread, and only this one takes.
        unsafe {
            let push = |owner| outboxes.push(owner, run(Task::new()));
            let take = || {
                outboxes.flag();
                while let Some(task) = outboxes.take() {
                    task.assert_done();
                    taken.set(taken.get() + 1);
                }
            };
            race(&[&take, &|| (push(1), push(1)).1, &|| push(2)]);
            take();
            assert!(outboxes.is_empty() && taken.get() == 3);
        }
    });
}

#[test]
fn helpers_have_an_invitation_for_work_that_no_helper_sees() {
    Model::unbounded().check(|| {
        let (helpers, queued, is_covered) =
            (Helpers::new(2), AtomicBool::new(false), AtomicU64::new(0));
        assert!(helpers.issue(1, 0));
        let produce = || {
            queued.store(true, Relaxed);
            is_covered.fetch_add(helpers.issue(1, 0).into(), Relaxed);
        };
        let answer = || {
            helpers.answer();
            is_covered.fetch_add(queued.load(Relaxed).into(), Relaxed);
        };
        race(&[&produce, &answer]);
        assert!(is_covered.load(Relaxed) > 0);
    });
}

#[test]
fn slots_pass_to_the_waiting_task_once() {
    Model::unbounded().check(|| {
        let (slots, [first, second]) = (Slots::new(2), Task::many());
        assert!(slots.push(&first, 2));
        let spawn = || {
            if slots.push(&second, 1) || !slots.is_full() {
                first.assert_done();
            }
        };
        let run_next = || {
            if let Some((task, weight)) = slots.pop() {
                if weight == 1 {
                    first.assert_done();
                }
                task.run();
                slots.release(weight);
            }
        };
        race(&[&spawn, &run_next, &run_next]);
        run_next();
        second.assert_done();
    });
}

#[test]
fn notify_wakes_its_listener() {
    Model::bounded(4).check(|| {
        let (notify, changes) = (Notify::default(), AtomicU64::new(0));
        let listen = || {
            while changes.load(Relaxed) < 2 {
                let sleeper = notify.listen();
                if changes.load(Relaxed) < 2 {
                    sleeper.sleep(Lend::Nowhere, None);
                }
            }
        };
        let change = |_| {
            changes.fetch_add(1, Relaxed);
            notify.notify();
        };
        race(&[&listen, &|| (0..2).for_each(change)]);
    });
}

#[test]
fn unseen_task_sees_what_was_written_before() {
    Model::bounded(1).barriers(&[Mode::Fenced, Mode::Paired]).check(|| {
        let (pool, opened, seen) = (Pool::searching(2, 1), AtomicU64::new(0), Gate::default());
        let look = |_: &_| {
            if opened.load(Relaxed) == 3 {
                seen.open();
            }
        };
        pool.install(|| {
            produce(|scope, producer| {
                for count in 1..=3 {
                    opened.store(count, Relaxed);
                    if !producer.has_unseen_task() {
                        scope.spawn(look);
                    }
                }
                seen.wait();
            });
        });
        pool.finish();
    });
}

#[test]
fn stream_delivers_every_result() {
    for is_unordered in [false, true] {
        Model::bounded(1).check(move || {
            let (pool, tasks) = (Pool::asleep(2, 1), Task::many::<3>());
            let items = stream(0..3).window(2).map(|at| (tasks[at].run(), at).1);
            let (items, mut order) = (if is_unordered { items.unordered() } else { items }, vec![]);
            pool.install(|| items.for_each(|at| (tasks[at].assert_done(), order.push(at)).1));
            if is_unordered {
                order.sort();
            }
            assert_eq!(order, [0, 1, 2]);
            pool.finish();
        });
    }
}

#[test]
fn stream_item_runs_while_the_source_blocks() {
    Model::bounded(1).check(|| {
        let (pool, ran) = (Pool::searching(2, 1), Gate::default());
        let source = (0..1).chain(std::iter::from_fn(|| (ran.wait(), None).1));
        pool.install(|| stream(source).map(|_| ran.open()).for_each(drop));
        pool.finish();
    });
}

#[test]
fn stream_panic_wakes_the_caller() {
    Model::bounded(1).check(|| {
        let pool = Pool::asleep(2, 1);
        let items = stream(0..).window(2).map(|_| fail_on_purpose());
        assert!(unwind::catch(|| pool.install(|| items.for_each(drop))).is_err());
        pool.finish();
    });
}

#[test]
fn live_stream_delivers_while_the_source_blocks() {
    Model::bounded(1).check(|| {
        let (pool, delivered, mut results) = (Pool::asleep(2, 1), Gate::default(), 0);
        let source =
            [Task::new()].into_iter().chain(std::iter::from_fn(|| (delivered.wait(), None).1));
        pool.install(|| {
            stream(source).live().map(run).for_each(|task| {
                task.assert_done();
                results += 1;
                delivered.open();
            });
        });
        assert_eq!(results, 1);
        pool.finish();
    });
}

#[test]
fn live_reader_waits_for_room_and_is_cut_off() {
    Model::bounded(2).check(|| {
        let (pool, mut results) = (Pool::searching(1, 0), 0);
        let items = stream(std::iter::repeat_with(Task::new)).live_detached().window(2).map(run);
        let outcome = pool.install(|| {
            items.try_for_each(|task| {
                task.assert_done();
                results += 1;
                if results == 3 { Err(()) } else { Ok(()) }
            })
        });
        assert_eq!(outcome, Err(()));
    });
}

#[test]
fn live_source_panic_is_not_taken_for_its_end() {
    Model::bounded(3).check(|| {
        let pool = Pool::searching(1, 0);
        let items = stream(std::iter::repeat_with(fail_on_purpose)).live_detached().map(drop);
        assert!(unwind::catch(|| pool.install(|| items.for_each(drop))).is_err());
    });
}

#[test]
fn group_slot_orders_its_tasks() {
    Model::bounded(1).check(|| {
        let (pool, [first, second]) = (Pool::asleep(2, 1), Task::many());
        let outcome = pool.install(|| {
            Group::new().limit(1).run(|g| {
                g.spawn(|| {
                    first.run();
                    Ok::<(), ()>(())
                });
                g.spawn(|| {
                    first.assert_done();
                    second.run();
                    Ok(())
                });
            })
        });
        assert_eq!((outcome, second.has_run()), (Ok(()), true));
        pool.finish();
    });
}

#[test]
fn group_tasks_run_while_the_body_blocks() {
    Model::bounded(1).check(|| {
        let (pool, ran) = (Pool::searching(2, 1), Gate::default());
        let outcome = pool.install(|| {
            Group::new().limit(3).run(|g| {
                g.spawn(|| Ok(()));
                g.spawn(|| (ran.open(), Ok::<(), ()>(())).1);
                ran.wait();
            })
        });
        assert_eq!(outcome, Ok(()));
        pool.finish();
    });
}

#[test]
fn group_body_sees_what_freed_its_slot() {
    Model::bounded(1).check(|| {
        let (pool, first) = (Pool::searching(2, 1), Task::new());
        let outcome = pool.install(|| {
            Group::new().limit(1).run(|g| {
                g.spawn(|| (first.run(), Ok::<(), ()>(())).1);
                g.spawn(|| Ok(()));
                first.assert_done();
            })
        });
        assert_eq!(outcome, Ok(()));
        pool.finish();
    });
}

#[test]
fn group_error_ends_the_wait_for_a_slot() {
    Model::bounded(1).check(|| {
        let (pool, [failing, dropped]) = (Pool::asleep(2, 1), Task::many());
        let outcome = pool.install(|| {
            Group::new().limit(1).run(|g| {
                g.spawn(|| {
                    failing.run();
                    Err(())
                });
                g.spawn(|| {
                    dropped.run();
                    Ok(())
                });
                assert!(g.is_cancelled() && failing.has_run());
            })
        });
        assert_eq!((outcome, dropped.has_run()), (Err(()), false));
        pool.finish();
    });
}

struct Flag(Notify, AtomicBool);

impl Condition for Flag {
    fn notify(&self) -> &Notify {
        &self.0
    }

    fn is_done(&self) -> bool {
        self.1.load(Relaxed)
    }

    fn needs_help(&self) -> bool {
        true
    }
}

#[test]
fn producer_that_stands_aside_gets_a_worker_in_its_place() {
    Model::bounded(2).check(|| {
        let (pool, task) = (Pool::asleep(1, 1), Task::new());
        let flag = Flag(Notify::default(), AtomicBool::new(false));
        pool.install(|| {
            produce(|scope, producer| {
                scope.spawn(|_| {
                    task.run();
                    flag.1.store(true, Relaxed);
                    flag.0.notify();
                });
                producer.stand_aside(&flag, 1);
                assert!(flag.is_done());
            });
        });
        task.assert_done();
        pool.finish();
    });
}
