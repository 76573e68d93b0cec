//! The protocols of streams and groups alone, and then whole ones on the real scheduler.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::Range;

use crate::flow::brake::Brake;
use crate::flow::helpers::Helpers;
use crate::flow::outbox::Outboxes;
use crate::flow::ring::Ring;
use crate::flow::slots::Slots;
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

const ALL: u64 = u64::MAX;

/// What a stream's helper does with a claim.
fn run_claim(ring: &Ring<Task, Task>, claim: Option<Range<u64>>) {
    for (task, slot) in claim.into_iter().flatten().filter_map(|at| ring.start(at)) {
        slot.finish(run(task));
    }
}

/// Takes a result if there is one, and counts it.
///
/// # Safety
/// As for `Ring::take`.
unsafe fn take(ring: &Ring<Task, Task>, taken: &Cell<u64>) -> bool {
    // SAFETY: the caller's promise.
    let result = unsafe { ring.take() };
    result.map(|task| (task.assert_done(), taken.set(taken.get() + 1))).is_some()
}

#[test]
fn ring_grows_and_reuses_slots_under_two_claimers() {
    Model::bounded(2).check(|| {
        let (ring, taken) = (Ring::new(1, true), Cell::new(0));
        let help = || run_claim(&ring, ring.claim(ALL, |_| 2));
        // SAFETY: only this thread pushes and takes.
        unsafe {
            let open = || (0..3).for_each(|_| (take(&ring, &taken), ring.push(Task::new())).1);
            race(&[&open, &help, &help]);
            (0..2).for_each(|_| help());
            while take(&ring, &taken) {}
        }
        assert_eq!(taken.get(), 3);
    });
}

#[test]
fn ring_shows_a_new_buffer_whole() {
    Model::unbounded().check(|| {
        let ring = Ring::<(), ()>::new(1, true);
        // SAFETY: one thread pushes.
        let open = || (0..2).for_each(|_| unsafe { ring.push(()) });
        race(&[&|| assert!(!ring.is_ready()), &open]);
    });
}

#[test]
fn ring_slot_passes_from_the_taker_to_another_opener() {
    Model::unbounded().check(|| {
        let (ring, taken) = (Ring::new(1, true), Cell::new(0));
        // SAFETY: one thread at a time pushes, and one takes.
        unsafe {
            let open = || (0..2).for_each(|_| ring.push_result(run(Task::new())));
            race(&[&|| _ = take(&ring, &taken), &open]);
            while take(&ring, &taken) {}
        }
        assert_eq!(taken.get(), 2);
    });
}

#[test]
fn ring_starts_each_item_once_though_a_claim_is_stolen_and_given_back() {
    Model::bounded(3).check(|| {
        let (ring, taken) = (Ring::new(4, true), Cell::new(0));
        // SAFETY: only this thread pushes and takes.
        unsafe {
            (0..3).for_each(|_| ring.push(Task::new()));
            let claim = ring.claim(ALL, |_| 3).unwrap();
            let give_back = || {
                run_claim(&ring, Some(claim.start..2));
                ring.give_back(2);
            };
            let steal = || run_claim(&ring, ring.steal(ALL, 3));
            race(&[&give_back, &steal, &|| run_claim(&ring, ring.claim(ALL, |_| 3))]);
            run_claim(&ring, ring.claim(ALL, |_| 3));
            while take(&ring, &taken) {}
        }
        assert_eq!((taken.get(), ring.steal(ALL, 3)), (3, None));
    });
}

#[test]
fn unordered_ring_passes_over_a_late_item_and_loses_none() {
    Model::bounded(3).check(|| {
        let tasks = Task::many::<6>();
        let ring = Ring::<&Task, ()>::new(4, false);
        let run_all = |claim: Option<Range<u64>>| {
            for (task, slot) in claim.into_iter().flatten().filter_map(|at| ring.start(at)) {
                slot.vacate();
                task.run();
            }
        };
        // SAFETY: only this thread pushes.
        let push = |range: Range<usize>| range.for_each(|at| unsafe { ring.push(&tasks[at]) });
        push(0..4);
        let late = ring.claim(ALL, |_| 1);
        run_all(ring.claim(ALL, |_| 3));
        race(&[&|| push(4..6), &|| run_all(late.clone())]);
        // The first six items are all of them, whatever positions were passed over.
        run_all(ring.claim(6, |items| items));
        tasks.iter().for_each(Task::assert_done);
    });
}

#[test]
fn outboxes_give_each_result_once() {
    Model::bounded(3).check(|| {
        let (outboxes, taken) = (Outboxes::<Task>::new(1), Cell::new(0));
        let push = |thread| outboxes.push(thread, run(Task::new()));
        let take = || {
            let mut results = VecDeque::new();
            outboxes.drain_into(&mut results);
            results.iter().for_each(Task::assert_done);
            taken.set(taken.get() + results.len());
        };
        race(&[&take, &|| (push(1), push(2)).1, &|| push(3)]);
        take();
        assert!(outboxes.is_empty() && taken.get() == 3);
    });
}

#[test]
fn brake_is_not_applied_while_the_caller_has_barred_it() {
    Model::unbounded().check(|| {
        let (brake, is_barred) = (Brake::new(1), Cell::new(false));
        race(&[&|| is_barred.set(brake.bar()), &|| brake.apply()]);
        assert_eq!(brake.limit(), if is_barred.get() { ALL } else { 2 });
    });
}

#[test]
fn helpers_have_an_invitation_for_work_that_no_helper_sees() {
    for is_standing_by in [false, true] {
        Model::unbounded().check(move || {
            let (helpers, queued, is_covered) =
                (Helpers::new(2), AtomicBool::new(false), AtomicU64::new(0));
            assert!(is_standing_by || helpers.issue(|_| 1, 0));
            let produce = || {
                queued.store(true, Relaxed);
                is_covered.fetch_add(helpers.issue(|_| 1, 0).into(), Relaxed);
            };
            let answer = || {
                if is_standing_by {
                    helpers.standing_by(|| ())
                } else {
                    helpers.answer()
                }
                is_covered.fetch_add(queued.load(Relaxed).into(), Relaxed);
            };
            race(&[&produce, &answer]);
            assert!(is_covered.load(Relaxed) > 0);
        });
    }
}

#[test]
fn slots_pass_to_the_waiting_task_once() {
    Model::bounded(3).check(|| {
        let [first, second] = Task::many();
        let (slots, back) = Slots::new(2);
        assert!(slots.push(&back, &first, 2));
        let spawn = || {
            if slots.push(&back, &second, 1) || !slots.is_full() {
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
fn slots_of_two_tasks_admit_a_heavy_one_that_sees_both() {
    Model::bounded(2).check(|| {
        let [first, second, heavy] = Task::many();
        let (slots, back) = Slots::new(2);
        assert!(slots.push(&back, &first, 1) && slots.push(&back, &second, 1));
        assert!(!slots.push(&back, &heavy, 2));
        let run_next = || {
            if let Some((task, weight)) = slots.pop() {
                if weight == 2 {
                    [&first, &second].into_iter().for_each(Task::assert_done);
                }
                task.run();
                slots.release(weight);
            }
        };
        race(&[&run_next, &run_next, &run_next]);
        run_next();
        heavy.assert_done();
        assert_eq!(slots.ready(), 0);
    });
}

#[test]
fn slots_admit_a_task_once_when_the_limit_is_lifted() {
    Model::bounded(3).check(|| {
        let (slots, back) = Slots::new(1);
        assert!(slots.push(&back, (), 1) && slots.pop().is_some());
        race(&[&|| _ = slots.push(&back, (), 1), &|| slots.release(1), &|| slots.lift_limit()]);
        assert!(slots.ready() == 1 && !slots.is_full());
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
fn serial_stage_sees_each_item_in_order() {
    Model::bounded(1).check(|| {
        let (pool, tasks) = (Pool::searching(2, 1), Task::many::<2>());
        let items = stream(0..2).window(2).serial(|at| {
            tasks[..at].iter().for_each(Task::assert_done);
            tasks[at].run();
        });
        pool.install(|| items.for_each(drop));
        tasks[1].assert_done();
        pool.finish();
    });
}

#[test]
fn serial_stage_follows_a_parallel_one_while_the_source_blocks() {
    Model::bounded(1).check(|| {
        let (pool, ran) = (Pool::searching(2, 1), Gate::default());
        let source = [Task::new()].into_iter().chain(std::iter::from_fn(|| (ran.wait(), None).1));
        let items = stream(source).window(2).map(run).serial(|task| task.assert_done());
        pool.install(|| items.map(|()| ran.open()).for_each(drop));
        pool.finish();
    });
}

#[test]
fn serial_stage_is_claimed_again_while_the_source_blocks() {
    Model::bounded(1).check(|| {
        let (pool, ran) = (Pool::searching(2, 1), Gate::default());
        let source = (0..2).chain(std::iter::from_fn(|| (ran.wait(), None).1));
        let items = stream(source).window(3).serial(|n| (n == 1).then(|| ran.open()));
        pool.install(|| items.for_each(drop));
        pool.finish();
    });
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
