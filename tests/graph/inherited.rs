//! The span and the stack that a task can count on, whoever runs it.

use std::convert::Infallible;
use std::hint::black_box;
use std::thread;

use leafcutter::{ScopeTask, scope};

use crate::common::at_each_size;
use crate::{build, random_shape};

#[test]
fn a_thread_with_a_small_stack_runs_no_task() {
    let dig = || usize::from(black_box(&[black_box(1u8); 512 << 10])[7]);
    let calls = move || {
        let (graph, _) = build::<_, Infallible>(&random_shape(1, 20, 2, 5), |_, _| Ok(dig()));
        assert_eq!(graph.run().unwrap().iter().sum::<usize>(), 20);
        assert_eq!(scope(|s| [(); 3].map(|()| s.task(|_| dig())).map(ScopeTask::join)), [1; 3]);
    };
    at_each_size(move |pool, _| {
        let small = thread::Builder::new().stack_size(256 << 10);
        thread::scope(|s| _ = small.spawn_scoped(s, || pool.install(calls)).unwrap());
    });
}

#[cfg(feature = "tracing")]
#[test]
fn tasks_run_in_the_span_of_their_call() {
    use std::time::Duration;

    use tracing::{Span, info_span};

    // A process of its own, as a subscriber sends every other test's forks down another path.
    crate::common::child::in_child(|| {
        tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
        at_each_size(|pool, _| {
            let span = info_span!("outer").entered();
            let here = || (thread::sleep(Duration::from_micros(50)), Span::current().id()).1;
            let (graph, _) =
                build::<_, Infallible>(&random_shape(1, 200, 2, 50), |_, _| Ok(here()));
            assert!(pool.install(|| graph.run()).unwrap().iter().all(|id| *id == span.id()));
            let seen = pool.scope(|s| {
                let tasks = [(); 20].map(|()| s.task(|_| here()));
                info_span!("joiner").in_scope(|| tasks.map(ScopeTask::join))
            });
            assert!(seen.iter().all(|id| *id == span.id()));
        });
    });
}
