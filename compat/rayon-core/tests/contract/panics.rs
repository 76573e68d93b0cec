//! Where panics go.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc;

use crate::common::{Gate, watchdog};
use crate::rayon::*;
use crate::support::*;

/// Panics without the hook's noise.
fn throw(number: usize) {
    panic::resume_unwind(Box::new(number));
}

fn number(payload: Box<dyn Any + Send>) -> usize {
    *payload.downcast().unwrap()
}

fn caught<R>(f: impl FnOnce() -> R) -> Option<usize> {
    panic::catch_unwind(AssertUnwindSafe(f)).err().map(number)
}

#[test]
fn a_call_resumes_its_panic_after_all_of_its_work() {
    at_each_size(|pool, threads| {
        let log = Log::default();
        assert_eq!(caught(|| pool.install(|| throw(1))), Some(1));
        assert_eq!(caught(|| pool.join(|| throw(1), || (log.note("b"), throw(2)))), Some(1));
        assert_eq!(caught(|| pool.scope(|s| (s.spawn(|_| log.note("s")), throw(3)))), Some(3));
        let in_place =
            || pool.in_place_scope(|s| (s.spawn(|_| throw(4)), s.spawn(|_| log.note("p"))));
        assert_eq!(caught(in_place), Some(4));
        assert_eq!(caught(|| pool.scope_fifo(|s| s.spawn_fifo(|_| throw(5)))), Some(5));
        // That of the lowest index wins.
        assert_eq!(caught(|| pool.broadcast(|it| (log.note("a"), throw(it.index())))), Some(0));
        assert_eq!(log.events().concat(), format!("bsp{}", "a".repeat(threads)));
    });
}

#[test]
fn a_scope_resumes_its_earliest_panic() {
    watchdog(|| {
        let body = || pool(1).scope(|s| (s.spawn(|_| throw(1)), yield_local(), throw(2)));
        assert_eq!(caught(body), Some(1));
        assert_eq!(caught(|| pool(1).scope(|s| (s.spawn(|_| throw(1)), throw(2)))), Some(2));
    });
}

#[test]
fn the_handler_gets_the_panics_that_no_call_waits_for() {
    watchdog(|| {
        let (sender, handled) = mpsc::channel();
        let pool = builder(2)
            .panic_handler(move |it| sender.send((number(it), current_num_threads())).unwrap())
            .start_handler(|_| throw(1))
            .exit_handler(|_| throw(2))
            .build()
            .unwrap();
        pool.spawn(|| throw(3));
        pool.spawn_broadcast(|_| throw(4));
        // The thread that yields or waits does not see them.
        pool.install(|| {
            (spawn(|| throw(5)), yield_now(), spawn_fifo(|| throw(6)), broadcast(|_| ()))
        });
        assert_eq!(caught(|| pool.install(|| throw(7))), Some(7));
        drop(pool);
        let mut handled = Vec::from_iter(handled);
        handled.sort_unstable();
        assert_eq!(handled, [1, 1, 2, 2, 3, 4, 4, 5, 6].map(|number| (number, 2)));
    });
}

#[test]
fn a_detached_panic_without_a_handler_aborts() {
    const IN_CHILD: &str = "PANIC_WITHOUT_HANDLER";
    if std::env::var_os(IN_CHILD).is_some() {
        spawn(|| throw(1));
        return watchdog(|| Gate::default().wait());
    }
    // An emulator would have to run the child too.
    if std::env::var_os("LEAFCUTTER_TEST_RUNNER").is_none() {
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        child.args([std::thread::current().name().unwrap(), "--exact"]).env(IN_CHILD, "1");
        let code = child.output().unwrap().status.code();
        // A test that passes or fails ends with one of these.
        assert!(!matches!(code, Some(0 | 101)), "the child ended with {code:?}");
    }
}
