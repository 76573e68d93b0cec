//! Streams whose source is read on a thread of its own.

mod common;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{iter, thread};

use common::{Gate, at_each_size, until};
use leafcutter::stream;

#[test]
fn a_live_stream_delivers_while_its_source_blocks() {
    at_each_size(|pool, _| {
        for is_detached in [false, true] {
            let (sender, receiver) = mpsc::channel();
            sender.send(0).unwrap();
            let (mut sender, mut last) = (Some(sender), 0);
            let echo = stream(receiver).map(|n| n + 1);
            let echo = if is_detached { echo.live_detached() } else { echo.live() };
            pool.install(|| {
                echo.for_each(|n| {
                    last = n;
                    sender = sender.take().filter(|sender| n < 500 && sender.send(n).is_ok());
                });
            });
            assert_eq!(last, 500);
        }
    });
}

#[test]
fn a_live_item_starts_while_the_sink_blocks() {
    at_each_size(|pool, _| {
        let (in_sink, second_ran, mut delivered) = (Gate::default(), Gate::default(), 0);
        let source = (0..2).inspect(|&n| {
            if n == 1 {
                in_sink.wait()
            }
        });
        let items = stream(source).live().map(|n| {
            if n == 1 {
                second_ran.open()
            }
        });
        pool.install(|| {
            items.for_each(|()| {
                in_sink.open();
                second_ran.wait();
                delivered += 1;
            });
        });
        assert_eq!(delivered, 2);
    });
}

#[test]
fn an_idle_live_stream_lets_every_thread_sleep() {
    at_each_size(|pool, _| {
        let silence = iter::from_fn(|| {
            // A thread that polled would never leave the count alone for this long.
            until(|| {
                let parks = pool.stats().parks;
                thread::sleep(Duration::from_millis(40));
                pool.stats().parks == parks
            });
            None
        });
        let mut results = Vec::new();
        pool.install(|| {
            stream((0..3).chain(silence)).live().map(|n| n).for_each(|n| results.push(n))
        });
        assert_eq!(results, [0, 1, 2]);
    });
}

/// Yields `token` twice, but blocks before the second until `input` opens.
fn blocking_source(
    token: Arc<()>,
    blocked: Gate,
    input: Gate,
) -> impl Iterator<Item = Arc<()>> + Send {
    (0..).map(move |n| {
        assert!(n < 2, "pulled after the stream had stopped");
        if n == 1 {
            blocked.open();
            input.wait();
        }
        token.clone()
    })
}

#[test]
fn a_failed_live_stream_waits_for_its_reader() {
    at_each_size(|pool, _| {
        let (token, blocked, input) = (Arc::new(()), Gate::default(), Gate::default());
        let source = blocking_source(token.clone(), blocked.clone(), input.clone());
        let outcome = pool.install(|| {
            stream(source).live().window(2).map(|item| item).try_for_each(|_| {
                blocked.wait();
                input.open();
                Err("stop")
            })
        });
        assert_eq!((outcome, Arc::strong_count(&token)), (Err("stop"), 1));
    });
}

#[test]
fn a_failed_detached_stream_leaves_its_reader_to_clean_up() {
    at_each_size(|pool, _| {
        for failure in ["error", "panic in f", "panic in the sink"] {
            let (token, blocked, input) = (Arc::new(()), Gate::default(), Gate::default());
            let source = blocking_source(token.clone(), blocked.clone(), input.clone());
            let panic_on = |here| {
                if here == failure {
                    resume_unwind(Box::new(here))
                }
            };
            let items = stream(source).live_detached().map(|_| {
                blocked.wait();
                panic_on("panic in f");
            });
            let sink = |()| (panic_on("panic in the sink"), Err("error")).1;
            let outcome =
                catch_unwind(AssertUnwindSafe(|| pool.install(|| items.try_for_each(sink))));
            assert_eq!(
                outcome.unwrap_or_else(|payload| Err(*payload.downcast().unwrap())),
                Err(failure)
            );
            assert_eq!(Arc::strong_count(&token), 2);
            input.open();
            until(|| Arc::strong_count(&token) == 1);
        }
    });
}

#[test]
fn a_panic_of_a_detached_source_resumes_on_the_caller() {
    at_each_size(|pool, _| {
        for _ in 0..100 {
            let source = iter::from_fn(|| -> Option<()> { resume_unwind(Box::new("source")) });
            let run =
                || pool.install(|| stream(source).live_detached().map(|()| ()).for_each(drop));
            let payload = catch_unwind(AssertUnwindSafe(run)).unwrap_err();
            assert_eq!(payload.downcast_ref(), Some(&"source"));
        }
    });
}
