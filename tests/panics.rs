//! Where panics go, and that no task is lost to one.

mod common;

use std::sync::{Barrier, mpsc};
use std::thread;
use std::time::Duration;

use common::child::Child;
use common::work::{Count, SHAPES, caught, check_forks, meet, on_each_worker, throw};
use common::{Gate, SIZES, from_each_side, pool, watchdog};
use leafcutter::{Pool, join, scope};

/// Panics when dropped: with a message, or for ever with another of its kind. The scheduler can
/// only forget the latter, which leaks nothing as it has no size.
struct Bomb<const ENDLESS: bool>;

impl<const ENDLESS: bool> Drop for Bomb<ENDLESS> {
    fn drop(&mut self) {
        if ENDLESS { throw(Self) } else { throw("a bomb") }
    }
}

struct CountsDrop(Count);

impl Drop for CountsDrop {
    fn drop(&mut self) {
        self.0.bump();
    }
}

/// Runs `test` with halves that stay on one thread, and with halves that meet on two.
fn unstolen_and_stolen(test: fn(&Barrier)) {
    from_each_side(move |_, threads| {
        test(&Barrier::new(1));
        test(&Barrier::new(threads.min(2)));
        meet(threads);
    });
}

#[test]
fn a_join_finishes_the_other_half_and_resumes_the_first_panic() {
    unstolen_and_stolen(|barrier| {
        for (a_panics, b_panics) in [(true, false), (false, true), (true, true)] {
            let (finished, dropped) = (Count::default(), Count::default());
            let half = |name: char, panics: bool| {
                barrier.wait();
                if panics {
                    throw((name, CountsDrop(dropped.clone())));
                }
                thread::sleep(Duration::from_millis(2));
                finished.bump();
                CountsDrop(dropped.clone())
            };
            let (name, _): (char, CountsDrop) =
                caught(|| join(|| half('a', a_panics), || half('b', b_panics)));
            assert_eq!(name, if a_panics { 'a' } else { 'b' });
            assert_eq!((finished.get(), dropped.get()), (usize::from(a_panics != b_panics), 2));
        }
    });
}

#[test]
fn all_leaves_run_and_one_panic_resumes() {
    from_each_side(|_, _| {
        for shape in SHAPES {
            let (ran, dropped) = (Count::default(), Count::default());
            let leaf = |index: usize| {
                ran.bump();
                if index % 10 == 3 {
                    throw((index, CountsDrop(dropped.clone())));
                }
            };
            let (index, _kept): (usize, CountsDrop) = caught(|| shape(0..500, &leaf));
            assert_eq!((index % 10, ran.get(), dropped.get()), (3, 500, 49));
        }
    });
}

#[test]
fn a_panicking_body_waits_for_its_tasks() {
    from_each_side(|_, _| {
        let ran = Count::default();
        let slow = || {
            thread::sleep(Duration::from_micros(200));
            ran.bump();
        };
        let payload: u8 = caught(|| {
            scope(|s| {
                (0..30).for_each(|_| s.spawn(|s| s.spawn(|_| slow())));
                throw(7u8);
            })
        });
        assert_eq!((payload, ran.get()), (7, 30));
    });
}

#[test]
fn run_and_install_resume_a_panic_and_restore_the_pool() {
    from_each_side(|_, threads| {
        let other = pool(3);
        assert_eq!(caught::<u8, _>(|| other.run(|| throw(1u8))), 1);
        assert_eq!(caught::<u8, _>(|| other.install(|| throw(2u8))), 2);
        assert_eq!(caught::<u8, _>(|| other.join(|| (), || throw(3u8))), 3);
        assert_eq!(leafcutter::current_num_threads(), threads);
        other.install(|| meet(3));
    });
}

#[test]
fn payloads_that_panic_when_dropped_cut_nothing_short() {
    fn check<const ENDLESS: bool>(_: &Pool, threads: usize) {
        for shape in SHAPES {
            let ran = Count::default();
            let leaf = |_| {
                thread::sleep(Duration::from_micros(100));
                ran.bump();
                throw(Bomb::<ENDLESS>);
            };
            std::mem::forget(caught::<Bomb<ENDLESS>, _>(|| shape(0..20, &leaf)));
            assert_eq!(ran.get(), 20);
        }
        meet(threads);
    }
    from_each_side(check::<false>);
    from_each_side(check::<true>);
}

#[test]
fn a_result_that_panics_when_dropped_loses_to_the_other_half() {
    unstolen_and_stolen(|barrier| {
        let bomb = || (barrier.wait(), Bomb::<false>).1;
        let fail = || (barrier.wait(), throw(5u8)).1;
        assert_eq!(caught::<u8, _>(|| join(fail, bomb)), 5);
        let body = |s: &leafcutter::Scope<'_>| {
            s.spawn(|_| throw(6u8));
            Bomb::<false>
        };
        assert_eq!(caught::<u8, _>(|| scope(body)), 6);
    });
}

#[test]
fn a_destructor_forks_while_its_thread_unwinds() {
    struct Forks;
    impl Drop for Forks {
        fn drop(&mut self) {
            check_forks();
        }
    }
    from_each_side(|_, _| {
        let leaf = |_| {
            let _forks = Forks;
            throw(1u8);
        };
        SHAPES.into_iter().for_each(|shape| assert_eq!(caught::<u8, _>(|| shape(0..6, &leaf)), 1));
    });
}

#[test]
fn a_detached_panic_goes_to_the_handler_and_not_to_a_scope() {
    for threads in SIZES {
        watchdog(move || {
            let (sender, payloads) = mpsc::channel();
            let builder = Pool::builder().threads(threads);
            let pool = builder.on_panic(move |payload| sender.send(payload).unwrap()).build();
            let pool = pool.unwrap();
            pool.scope(|s| {
                (0..40u32).for_each(|i| s.spawn(move |_| leafcutter::spawn(move || throw(i))))
            });
            assert_eq!(caught::<u32, _>(|| pool.join(|| (), || throw(1000u32))), 1000);
            assert_eq!(on_each_worker(&pool, || ()).len(), threads);
            drop(pool);
            let mut seen: Vec<u32> = payloads.iter().map(|it| *it.downcast().unwrap()).collect();
            seen.sort_unstable();
            assert_eq!(seen, Vec::from_iter(0..40));
        });
    }
}

#[test]
fn workers_outlive_panicking_payloads_handlers_and_hooks() {
    for threads in SIZES {
        watchdog(move || {
            let hooked = Pool::builder().on_thread_start(|_| throw(1)).on_thread_stop(|_| throw(2));
            let throwing = Pool::builder().on_panic(|payload| std::panic::resume_unwind(payload));
            for builder in [Pool::builder(), Pool::builder().on_panic(drop), throwing, hooked] {
                let pool = builder.threads(threads).build().unwrap();
                for _ in 0..2 * threads {
                    pool.spawn(|| throw(Bomb::<false>));
                    pool.spawn(|| throw(Bomb::<true>));
                }
                assert_eq!(on_each_worker(&pool, || ()).len(), threads);
            }
        });
    }
}

#[test]
fn without_a_handler_a_detached_panic_only_prints_its_message() {
    for threads in SIZES {
        let stderr = Child::new().env("LEAFCUTTER_THREADS", threads).run(move || {
            struct OpenOnDrop(Gate);
            impl Drop for OpenOnDrop {
                fn drop(&mut self) {
                    self.0.open();
                }
            }
            let unwound = Gate::default();
            let guard = OpenOnDrop(unwound.clone());
            leafcutter::spawn(move || {
                let _guard = guard;
                panic!("a detached mishap");
            });
            unwound.wait();
            assert_eq!(common::work::on_each_current_worker(|| ()).len(), threads);
        });
        stderr.inspect(|text| assert_eq!(text.matches("a detached mishap").count(), 1, "{text}"));
    }
}
