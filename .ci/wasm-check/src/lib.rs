//! Checks for wasm32 without threads, where everything runs on the caller. `run.mjs` calls them.

use std::error::Error;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::Duration;
use std::{io, panic};

use leafcutter::{CancelToken, Cancelled, Group, Pool, checkpoint, join, scope, spawn, stream};

#[link(wasm_import_module = "host")]
unsafe extern "C" {
    fn report_panic(text: *const u8, length: usize);
}

#[unsafe(no_mangle)]
extern "C" fn set_panic_hook() {
    panic::set_hook(Box::new(|info| {
        let text = info.to_string();
        // SAFETY: the host only copies these bytes.
        unsafe { report_panic(text.as_ptr(), text.len()) }
    }));
}

/// Exports each function to the host.
macro_rules! checks {
    ($($(#[$attribute:meta])* fn $name:ident() $body:block)*) => {
        $($(#[$attribute])* #[unsafe(no_mangle)] extern "C" fn $name() $body)*
    };
}

const COUNT: u64 = 50_000;
const SUM: u64 = COUNT * (COUNT - 1) / 2;

/// Each number below `COUNT`, once.
fn shuffled() -> Vec<u64> {
    (0..COUNT).map(|i| i * 7919 % COUNT).collect()
}

fn fib(n: u32) -> u32 {
    if n < 2 {
        return n;
    }
    let (a, b) = join(|| fib(n - 1), || fib(n - 2));
    a + b
}

/// The same lines must work with either library's prelude.
macro_rules! loops_and_sorts {
    ($library:ident) => {{
        use $library::prelude::*;
        assert_eq!((0..COUNT).into_par_iter().sum::<u64>(), SUM);
        let evens: Vec<u64> = (0..COUNT).into_par_iter().filter(|i| i % 2 == 0).collect();
        assert!(evens.into_iter().eq((0..COUNT).step_by(2)));
        let (mut stable, mut unstable) = (shuffled(), shuffled());
        assert_eq!(stable.par_iter().find_first(|&&i| i > 0), Some(&7919));
        unstable.par_sort_unstable();
        assert!(unstable.iter().copied().eq(0..COUNT));
        unstable.par_chunks_mut(64).for_each(|chunk| chunk.fill(1));
        assert_eq!(unstable.iter().sum::<u64>(), COUNT);
        let mut expected = shuffled();
        expected.sort_by_key(|i| i % 10);
        stable.par_sort_by_key(|i| i % 10);
        assert_eq!(stable, expected);
    }};
}

checks! {
    fn check_join() {
        assert_eq!(fib(22), 17_711);
        assert_eq!((leafcutter::current_num_threads(), leafcutter::worker_index()), (1, None));
    }

    fn check_scope() {
        let sum = &AtomicU64::new(0);
        scope(|s| {
            for i in 0..COUNT {
                s.spawn(move |s| s.spawn(move |_| _ = sum.fetch_add(i, Relaxed)));
            }
        });
        assert_eq!(sum.load(Relaxed), SUM);
    }

    fn check_spawn() {
        fn count_down(left: u64, sender: mpsc::Sender<u64>) {
            if let Some(next) = left.checked_sub(1) {
                sender.send(next).unwrap();
                spawn(move || count_down(next, sender));
            }
        }
        let (sender, receiver) = mpsc::channel();
        spawn(|| count_down(COUNT, sender));
        assert_eq!(receiver.try_iter().sum::<u64>(), SUM);
    }

    fn check_iterators_and_sorts() {
        loops_and_sorts!(leafcutter);
    }

    fn check_stream() {
        let mut doubled = Vec::new();
        stream(0..COUNT).window(8).map(|i| i * 2).for_each(|i| doubled.push(i));
        assert!(doubled.into_iter().eq((0..COUNT).map(|i| i * 2)));
        let mut sum = 0;
        stream(0..COUNT).unordered().map(|i| join(|| i, || fib(3)).0).for_each(|i| sum += i);
        assert_eq!(sum, SUM);
        let endless = stream(0..).map(fib).try_for_each(|n| if n < 50 { Ok(()) } else { Err(n) });
        assert_eq!(endless, Err(55));
    }

    fn check_live_stream() {
        stream(0..3).live().map(fib).for_each(drop);
    }

    fn check_group() {
        let sum = &AtomicU64::new(0);
        let add_all_but = |bad| {
            Group::new().limit(4).run(|g| {
                for i in 0..COUNT {
                    g.spawn(move || if i == bad { Err(i) } else { Ok(_ = sum.fetch_add(i, Relaxed)) });
                }
            })
        };
        assert_eq!((add_all_but(COUNT), sum.swap(0, Relaxed)), (Ok(()), SUM));
        assert_eq!(add_all_but(10), Err(10));
        assert!(sum.load(Relaxed) < SUM / 2, "the error cancelled nothing");
    }

    fn check_tokens() {
        let token = CancelToken::new();
        let child = token.child();
        assert_eq!(child.run(|| join(checkpoint, checkpoint)), (Ok(()), Ok(())));
        assert_eq!(child.run(|| join(|| token.cancel(), checkpoint)).1, Err(Cancelled));
        assert_eq!(checkpoint(), Ok(()));
    }

    #[cfg(target_os = "wasi")]
    fn check_timeout() {
        assert!(!CancelToken::with_timeout(Duration::from_secs(3600)).is_cancelled());
        let started = std::time::Instant::now();
        CancelToken::with_timeout(Duration::from_millis(5)).run(|| while checkpoint().is_ok() {});
        assert!(started.elapsed() >= Duration::from_millis(5));
    }

    #[cfg(target_os = "unknown")]
    fn check_timeout_without_clock() {
        CancelToken::with_timeout(Duration::from_millis(5));
    }

    fn check_building_a_pool() {
        let error = Pool::builder().build().unwrap_err();
        let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
        assert_eq!(cause.map(io::Error::kind), Some(io::ErrorKind::Unsupported), "{error}");
        assert!(error.to_string().contains("no threads"), "{error}");
        // This one would otherwise start its first thread only when it has a task.
        assert!(Pool::builder().min_threads(0).build().is_err());
        assert!(Pool::builder().build_global().is_err());
        assert_eq!(fib(10), 55);
    }

    fn check_rayon_iterators_and_sorts() {
        loops_and_sorts!(rayon);
    }

    fn check_rayon_forks() {
        assert_eq!((rayon::current_num_threads(), rayon::join(|| 1, || 2)), (1, (1, 2)));
        let sum = &AtomicU64::new(0);
        rayon::scope(|s| (0..COUNT).for_each(|i| s.spawn(move |_| _ = sum.fetch_add(i, Relaxed))));
        assert_eq!(sum.load(Relaxed), SUM);
        assert_eq!(rayon::broadcast(|context| context.index()), [0]);
        assert!(rayon::ThreadPoolBuilder::new().build().is_err());
    }

    fn check_rayon_spawn() {
        let (sender, receiver) = mpsc::channel();
        rayon::spawn(move || sender.send(7).unwrap());
        rayon::yield_now();
        assert_eq!(receiver.try_recv(), Ok(7));
    }
}
