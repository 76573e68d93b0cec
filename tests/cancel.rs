//! Cancel tokens, and who inherits them.

mod common;

use std::sync::{Barrier, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use common::work::{Count, SHAPES, caught, check_forks, throw};
use common::{Stuck, at_each_size, from_each_side, pool, until, watchdog};
use leafcutter::prelude::*;
use leafcutter::{CancelToken, Cancelled, Group, Pool, WhenFull, checkpoint, join, scope, spawn};

const SOON: Duration = Duration::from_millis(20);
/// Far more links than a recursion could follow on a thread's stack.
const DEPTH: usize = 200_000;

fn cancelled() -> CancelToken {
    let token = CancelToken::new();
    token.cancel();
    token
}

fn descendant(root: &CancelToken, depth: usize) -> CancelToken {
    (0..depth).fold(root.clone(), |token, _| token.child())
}

#[test]
fn cancelling_goes_down_the_tree_and_never_up() {
    let root = CancelToken::new();
    let (child, sibling) = (root.child(), root.child());
    let (grandchild, nephew) = (child.child(), descendant(&sibling, 3));
    let states = || [&root, &child, &grandchild, &sibling, &nephew].map(CancelToken::is_cancelled);
    assert_eq!(states(), [false; 5]);
    child.clone().cancel();
    child.cancel();
    assert_eq!(states(), [false, true, true, false, false]);
    root.cancel();
    assert_eq!(states(), [true; 5]);
    assert!(root.child().is_cancelled());
}

#[test]
fn a_child_has_the_earlier_deadline() {
    watchdog(|| {
        let (began, patient) = (Instant::now(), CancelToken::with_timeout(Duration::MAX));
        let hasty = patient.child_with_timeout(SOON);
        let heir = hasty.child_with_timeout(Duration::MAX);
        heir.run(|| until(|| checkpoint() == Err(Cancelled)));
        assert!(began.elapsed() >= SOON && hasty.is_cancelled() && !patient.is_cancelled());
        assert!(CancelToken::with_timeout(Duration::ZERO).is_cancelled());
    });
}

#[test]
fn very_deep_chains_are_cancelled_and_dropped_on_a_small_stack() {
    let chains = || {
        let root = CancelToken::new();
        drop(descendant(&root, DEPTH));
        let leaf = descendant(&root, DEPTH);
        assert!((0..DEPTH).all(|_| leaf.run(checkpoint).is_ok()));
        root.cancel();
        assert!(leaf.is_cancelled());
        drop((root, leaf));

        let next = |token: &CancelToken| Some(token.child());
        let links: Vec<_> =
            std::iter::successors(Some(CancelToken::new()), next).take(DEPTH).collect();
        links[DEPTH / 2..].iter().rev().chain(&links).for_each(CancelToken::cancel);
        assert!(links.iter().all(CancelToken::is_cancelled));
    };
    watchdog(move || {
        thread::Builder::new().stack_size(128 << 10).spawn(chains).unwrap().join().unwrap()
    });
}

#[test]
fn each_of_two_cancels_returns_with_the_whole_tree_cancelled() {
    watchdog(|| {
        for _ in 0..5 {
            let root = CancelToken::new();
            let leaf = descendant(&root, DEPTH / 10);
            thread::scope(|s| {
                s.spawn(|| root.cancel());
                while !root.is_cancelled() {
                    thread::yield_now();
                }
                root.cancel();
                assert!(leaf.is_cancelled());
            });
        }
    });
}

#[test]
fn children_that_come_and_go_during_a_cancel_are_not_missed() {
    watchdog(|| {
        for _ in 0..200 {
            let (root, start) = (CancelToken::new(), Barrier::new(3));
            let breed = || {
                start.wait();
                (0..60).map(|_| descendant(&root, 3)).step_by(2).collect::<Vec<_>>()
            };
            thread::scope(|s| {
                let breeders = [s.spawn(breed), s.spawn(breed)];
                start.wait();
                root.cancel();
                let mut leaves = breeders.into_iter().flat_map(|breeder| breeder.join().unwrap());
                assert!(leaves.all(|leaf| leaf.is_cancelled()));
            });
        }
    });
}

#[test]
fn forks_inherit_the_token_on_every_thread() {
    from_each_side(|_, threads| {
        for shape in SHAPES {
            let (token, all) = (CancelToken::new(), Barrier::new(threads));
            token.run(|| {
                shape(0..threads, &|_| {
                    let before = checkpoint();
                    if all.wait().is_leader() {
                        token.cancel();
                    }
                    all.wait();
                    assert_eq!((before, checkpoint()), (Ok(()), Err(Cancelled)));
                })
            });
            shape(0..threads, &|_| (all.wait(), checkpoint().unwrap()).1);
        }
    });
}

#[test]
fn no_work_is_skipped() {
    from_each_side(|_, _| {
        cancelled().run(|| {
            check_forks();
            assert_eq!(
                (0..50_000).into_par_iter().filter(|_| checkpoint().is_err()).count(),
                50_000
            );
            let mut keys: Vec<u32> = (0..20_000).rev().collect();
            keys.par_sort();
            assert!(keys.is_sorted());
            let mut seen = 0;
            leafcutter::stream(0..500)
                .map(|_| checkpoint())
                .for_each(|at| seen += at.is_err() as u32);
            let ran = Count::default();
            let task = || Ok::<_, ()>(_ = checkpoint().map_err(|_| ran.bump()));
            Group::new().run(|g| (0..500).for_each(|_| g.spawn(task))).unwrap();
            assert_eq!((seen, ran.get()), (500, 500));
        });
    });
}

#[test]
fn a_loop_stops_where_it_checks() {
    from_each_side(|_, _| {
        let endless = || (0..u64::MAX).into_par_iter().try_for_each(|_| checkpoint());
        assert_eq!(CancelToken::with_timeout(SOON).run(endless), Err(Cancelled));
    });
}

#[test]
fn a_scoped_task_takes_its_scopes_token_wherever_it_was_spawned() {
    from_each_side(|_, _| {
        for (of_scope, of_spawner) in
            [(cancelled(), CancelToken::new()), (CancelToken::new(), cancelled())]
        {
            let check = || assert_eq!(checkpoint().is_err(), of_scope.is_cancelled());
            of_scope.run(|| {
                scope(|s| {
                    let spawn_some = || (0..50).for_each(|_| s.spawn(|_| check()));
                    // The joins and the inner scope wait, and must not lend their token meanwhile.
                    of_spawner.run(|| {
                        join(spawn_some, spawn_some);
                        scope(|inner| inner.spawn(|_| spawn_some()));
                        check_forks();
                    });
                    thread::scope(|foreign| _ = foreign.spawn(|| of_spawner.run(spawn_some)));
                })
            });
        }
    });
}

#[test]
fn the_other_half_of_a_join_is_outside_a_run() {
    from_each_side(|_, _| {
        for _ in 0..100 {
            assert_eq!(join(|| cancelled().run(check_forks), checkpoint).1, Ok(()));
        }
    });
}

#[test]
fn nested_runs_observe_both_tokens_and_end_with_their_call() {
    from_each_side(|_, _| {
        let (live, dead) = (CancelToken::new(), cancelled());
        let both = || join(checkpoint, checkpoint);
        assert_eq!(live.run(|| dead.run(both)), (Err(Cancelled), Err(Cancelled)));
        assert_eq!(dead.run(|| live.run(both)), (Err(Cancelled), Err(Cancelled)));
        live.run(|| {
            caught::<(), _>(|| dead.run(|| throw(())));
            assert_eq!(both(), (Ok(()), Ok(())));
        });
    });
}

#[test]
fn the_token_follows_a_call_into_another_pool() {
    from_each_side(|_, _| {
        let other = pool(2);
        let seen = cancelled().run(|| [other.run(checkpoint), other.join(|| (), checkpoint).1]);
        assert_eq!(seen, [Err(Cancelled); 2]);
    });
}

#[test]
fn detached_and_submitted_tasks_inherit_none() {
    let detached = || {
        let (sender, receiver) = mpsc::channel();
        cancelled().run(|| spawn(move || sender.send(checkpoint()).unwrap()));
        receiver
    };
    let submitted = |pool: &Pool| cancelled().run(|| pool.submit(checkpoint).unwrap().join());
    at_each_size(move |pool, _| {
        assert_eq!([submitted(pool).unwrap(), pool.run(|| submitted(pool)).unwrap()], [Ok(()); 2]);
        assert_eq!(pool.run(detached).recv(), Ok(Ok(())));
        pool.shutdown();
        assert_eq!(pool.install(detached).recv(), Ok(Ok(())));
    });
    watchdog(move || {
        let builder = Pool::builder().threads(1).queue_capacity(1);
        let pool = builder.when_full(WhenFull::CallerRuns).build().unwrap();
        let _stuck = Stuck::workers(&pool, 1);
        pool.submit(|| ()).unwrap();
        assert_eq!(submitted(&pool).unwrap(), Ok(()));
    });
}
