//! Spans follow their tasks.
#![cfg(feature = "tracing")]

mod common;

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Barrier, Once, mpsc};
use std::task::{Context, Poll, Waker};

use common::work::{Count, SHAPES};
use common::{Stuck, at_each_size, pool, watchdog};
use leafcutter::prelude::*;
use leafcutter::{CancelToken, Group, Pool, WhenFull, join, scope, stream};
use tracing::span::Id;
use tracing::{Span, Subscriber, info_span};
use tracing_subscriber::layer::{self, Layer, SubscriberExt};
use tracing_subscriber::registry;

fn subscribe() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| tracing::subscriber::set_global_default(registry()).unwrap());
}

fn here() -> Option<Id> {
    Span::current().id()
}

/// Runs `test` in a new span, and gives it a check that the calling thread is in that span.
fn in_span(test: impl FnOnce(&(dyn Fn() + Sync))) {
    subscribe();
    let span = info_span!("outer").entered();
    let id = span.id();
    assert!(id.is_some());
    test(&|| assert_eq!(here(), id));
    assert_eq!(here(), id);
}

/// Has each worker run a task that was spawned outside any span.
fn assert_workers_are_in_no_span(pool: &Pool, threads: usize) {
    let (all, (sender, receiver)) = (std::sync::Arc::new(Barrier::new(threads)), mpsc::channel());
    for _ in 0..threads {
        let (all, sender) = (all.clone(), sender.clone());
        pool.spawn(move || sender.send((all.wait(), here()).1).unwrap());
    }
    assert!(receiver.iter().take(threads).all(|span| span.is_none()));
}

#[test]
fn forks_and_loops_run_in_their_span_on_every_thread() {
    at_each_size(|pool, threads| {
        in_span(|check| {
            // No leaf ends before every thread has one.
            let all = Barrier::new(threads);
            let leaf = |_| {
                all.wait();
                check();
            };
            let everything = || {
                SHAPES.iter().for_each(|shape| shape(0..threads, &leaf));
                (0..threads).into_par_iter().for_each(leaf);
                (0..20_000).into_par_iter().for_each(|_| check());
            };
            pool.install(everything);
            pool.run(everything);
        });
        assert_workers_are_in_no_span(pool, threads);
    });
}

#[test]
fn streams_and_groups_run_in_their_span() {
    at_each_size(|pool, threads| {
        in_span(|check| {
            let all = Barrier::new(threads);
            let item = |_| {
                all.wait();
                check();
            };
            pool.install(|| {
                let source = || stream(0..threads);
                for stream in
                    [source(), source().unordered(), source().live(), source().live_detached()]
                {
                    stream.map(item).for_each(|()| check());
                }
                stream(0..5000).map(|_| check()).for_each(|()| check());
                let errors = Group::new().run_all(|g| {
                    (0..threads).for_each(|i| {
                        g.spawn(move || {
                            item(i);
                            Err(())
                        })
                    });
                });
                assert_eq!(errors.len(), threads);
            });
        });
    });
}

#[test]
fn each_task_of_a_scope_has_the_span_of_its_own_spawn() {
    subscribe();
    at_each_size(|pool, _| {
        pool.scope(|s| {
            for _ in 0..200 {
                let span = info_span!("item").entered();
                let id = span.id();
                s.spawn(move |_| assert_eq!(here(), id));
            }
        });
    });
}

#[test]
fn owned_tasks_run_in_their_span() {
    subscribe();
    at_each_size(|pool, threads| {
        let (span, (sender, spawned)) = (info_span!("request").entered(), mpsc::channel());
        let report = move || sender.send(here()).unwrap();
        pool.spawn(report.clone());
        pool.install(|| leafcutter::spawn(report));
        let future = std::pin::pin!(pool.submit_async(here));
        let Poll::Ready(awaited) = future.poll(&mut Context::from_waker(Waker::noop())) else {
            panic!("the queue has room")
        };
        let (submitted, id) = (pool.submit(here), span.exit().id());
        let seen = [awaited, submitted].map(|task| task.unwrap().join().unwrap());
        assert_eq!(seen.into_iter().chain(spawned).collect::<Vec<_>>(), vec![id; 4]);
        assert_workers_are_in_no_span(pool, threads);
    });
}

#[test]
fn a_thread_steps_out_of_its_own_spans_and_back_in() {
    subscribe();
    watchdog(|| {
        let pool = pool(1);
        let _stuck = Stuck::workers(&pool, 1);
        let (outer, inner) = (info_span!("outer"), info_span!("inner"));
        // Each spawn waits for the slot, and so runs the task before it from inside `inner`.
        for forked_in in [Span::none(), outer.clone()] {
            let (_entered, id) = (forked_in.enter(), forked_in.id());
            let outcome = pool.install(|| {
                Group::new().limit(1).run(|g| {
                    g.spawn(|| if here() == id { Ok(()) } else { Err(here()) });
                    let _inner = inner.enter();
                    g.spawn(|| Ok(()));
                    assert_eq!(here(), inner.id());
                })
            });
            assert_eq!((outcome, here()), (Ok(()), id));
        }
        assert_eq!(here(), None);
    });
}

#[test]
fn a_panic_leaves_every_thread_in_its_own_span() {
    let fail = || panic::resume_unwind(Box::new(()));
    subscribe();
    watchdog(move || {
        // A stop hook sees what a worker is left in, as no span is carried there.
        let (sender, left_in) = mpsc::channel();
        let builder = Pool::builder().threads(2).queue_capacity(1).when_full(WhenFull::CallerRuns);
        let pool = builder.on_thread_stop(move |_| sender.send(here()).unwrap()).build().unwrap();
        in_span(|check| {
            let both = Barrier::new(2);
            let stolen = || join(|| both.wait(), || (both.wait(), fail())).0;
            assert!(panic::catch_unwind(AssertUnwindSafe(|| pool.install(stolen))).is_err());
            assert!(pool.submit(fail).unwrap().join().is_err());
            pool.spawn(fail);

            let _stuck = Stuck::workers(&pool, 2);
            let on_caller = || scope(|s| info_span!("item").in_scope(|| s.spawn(|_| fail())));
            assert!(panic::catch_unwind(AssertUnwindSafe(|| pool.install(on_caller))).is_err());
            check();
            (0..2).for_each(|_| drop(pool.submit(fail)));
        });
        drop(pool);
        assert_eq!(left_in.iter().take(2).collect::<Vec<_>>(), [None, None]);
    });
}

struct CountCloses(Count);

impl<S: Subscriber> Layer<S> for CountCloses {
    fn on_close(&self, _: Id, _: layer::Context<'_, S>) {
        self.0.bump();
    }
}

#[test]
fn a_scoped_subscriber_follows_and_its_spans_close_with_their_tasks() {
    subscribe();
    watchdog(|| {
        let (pool, closed) = (pool(1), Count::default());
        let stuck = Stuck::workers(&pool, 1);
        let submit = || {
            let _parent = info_span!("parent").entered();
            info_span!("child").in_scope(|| pool.submit(|| drop(info_span!("inside"))).unwrap())
        };
        let subscriber = registry().with(CountCloses(closed.clone()));
        let (run, cancelled) =
            tracing::subscriber::with_default(subscriber, || (submit(), submit()));
        assert_eq!(closed.get(), 0);
        cancelled.cancel();
        assert_eq!(closed.get(), 2);
        drop(stuck);
        common::until(|| run.is_finished());
        assert_eq!(closed.get(), 5);
    });
}

#[test]
fn a_busy_group_lets_a_finished_tasks_span_close() {
    subscribe();
    watchdog(|| {
        let (pool, closed) = (pool(2), Count::default());
        // The queue stays full, so the worker that ran the first task never leaves the group.
        let nap = || {
            std::thread::sleep(std::time::Duration::from_micros(100));
            Ok(())
        };
        let group = || {
            Group::new().limit(4096).run(|g| {
                info_span!("first").in_scope(|| g.spawn(nap));
                while closed.get() == 0 {
                    g.spawn(nap);
                }
                g.spawn(|| Err(()));
            })
        };
        let subscriber = registry().with(CountCloses(closed.clone()));
        assert_eq!(tracing::subscriber::with_default(subscriber, || pool.install(group)), Err(()));
    });
}

struct OnEvent<F>(F);

impl<S: Subscriber, F: Fn() + 'static> Layer<S> for OnEvent<F> {
    fn on_event(&self, _: &tracing::Event<'_>, _: layer::Context<'_, S>) {
        self.0();
    }
}

#[test]
fn a_scoped_subscriber_follows_without_a_span() {
    subscribe();
    at_each_size(|pool, threads| {
        let (events, all) = (Count::default(), Barrier::new(threads));
        let counter = events.clone();
        let subscriber = registry().with(OnEvent(move || _ = counter.bump()));
        tracing::subscriber::with_default(subscriber, || {
            let leaf = |_| (all.wait(), tracing::info!("leaf")).1;
            pool.install(|| SHAPES.iter().for_each(|shape| shape(0..threads, &leaf)));
            pool.submit(|| tracing::info!("task")).unwrap().join().unwrap();
        });
        assert_eq!(events.get(), SHAPES.len() * threads + 1);
    });
}

#[test]
fn a_layer_may_cancel_tasks_and_their_spans_still_close() {
    subscribe();
    watchdog(|| {
        let (pool, closed, token) = (pool(1), Count::default(), CancelToken::new());
        let (_stuck, canceller) = (Stuck::workers(&pool, 1), token.clone());
        let layers = OnEvent(move || canceller.cancel()).and_then(CountCloses(closed.clone()));
        tracing::subscriber::with_default(registry().with(layers), || {
            let submit = || pool.task().token(token.clone()).submit(|| ()).unwrap();
            let task = info_span!("parent").in_scope(|| info_span!("child").in_scope(submit));
            tracing::error!("stop");
            assert!(task.is_finished());
        });
        common::until(|| closed.get() == 2);
    });
}

/// Panics in every callback about a span, but on one thread.
struct FailsElsewhere(std::thread::ThreadId);

impl FailsElsewhere {
    fn fail(&self) {
        if std::thread::current().id() != self.0 {
            panic::resume_unwind(Box::new(()));
        }
    }
}

impl<S: Subscriber> Layer<S> for FailsElsewhere {
    fn on_enter(&self, _: &Id, _: layer::Context<'_, S>) {
        self.fail();
    }

    fn on_exit(&self, _: &Id, _: layer::Context<'_, S>) {
        self.fail();
    }

    fn on_close(&self, _: Id, _: layer::Context<'_, S>) {
        self.fail();
    }
}

#[test]
fn a_subscriber_that_panics_loses_no_task() {
    subscribe();
    at_each_size(|pool, threads| {
        let subscriber = registry().with(FailsElsewhere(std::thread::current().id()));
        tracing::subscriber::with_default(subscriber, || {
            let task = info_span!("request").in_scope(|| pool.submit(|| 7).unwrap());
            assert_eq!(task.join().unwrap(), 7);
            let (_span, all) = (info_span!("batch").entered(), Barrier::new(threads));
            let leaf = |_| _ = all.wait();
            pool.install(|| {
                SHAPES.iter().for_each(|shape| shape(0..threads, &leaf));
                stream(0..threads).map(leaf).for_each(drop);
            });
        });
    });
}
