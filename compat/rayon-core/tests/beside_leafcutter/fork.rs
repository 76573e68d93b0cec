//! The child of a `fork()`, where the original hangs.

use std::sync::{Barrier, mpsc};

use rayon_core::*;

use crate::common::child::{Child, in_child};
use crate::common::linux::in_fork;
use crate::common::work::caught;
use crate::leaves;

fn check_global_pool(threads: usize) {
    assert_eq!(current_thread_index(), None);
    leaves(8, &|| ());
    let all = Barrier::new(threads);
    assert_eq!(broadcast(|_| all.wait()).len(), threads);
    let (sender, receiver) = mpsc::channel();
    spawn(move || sender.send(()).unwrap());
    receiver.recv().unwrap();
}

#[test]
fn the_global_pool_works_after_a_fork_and_keeps_its_size() {
    in_child(|| {
        ThreadPoolBuilder::new().num_threads(3).build_global().unwrap();
        let fork = || in_fork(|| check_global_pool(3));
        fork();
        join(fork, fork);
        ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(fork);
        in_fork(|| {
            ThreadPoolBuilder::new().num_threads(2).build_global().unwrap();
            check_global_pool(2);
        });
        check_global_pool(3);
    });
}

#[test]
fn a_built_pool_panics_after_a_fork_and_can_be_dropped() {
    Child::new().run(|| {
        let mut pool = ThreadPoolBuilder::new().num_threads(2).build().ok();
        in_fork(|| {
            let pool = pool.take().unwrap();
            assert_eq!(pool.current_num_threads(), 2);
            let calls: [fn(&ThreadPool); 3] = [
                |pool| pool.install(|| ()),
                |pool| pool.spawn(|| ()),
                |it| _ = it.broadcast(|_| 0),
            ];
            for call in calls {
                assert!(caught::<&str, _>(|| call(&pool)).contains("before a fork()"));
            }
        });
    });
}
