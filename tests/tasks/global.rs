//! The global pool takes tasks as any other does.

use std::thread;

use leafcutter::{Priority, global, worker_index};

use crate::common::watchdog;

#[test]
fn the_global_pool_runs_submits_and_counts() {
    watchdog(|| {
        assert_ne!(global().run(|| thread::current().id()), thread::current().id());
        assert!(global().submit(worker_index).unwrap().join().unwrap().is_some());
        let nested = || global().submit(|| 7).unwrap().join().unwrap();
        let urgent = global().task().priority(Priority::High).submit(nested).unwrap();
        assert_eq!(urgent.join().unwrap(), 7);
        for stats in [global().stats(), leafcutter::stats()] {
            assert_eq!((stats.submitted, stats.completed), (3, 3));
        }
        assert_eq!(global().current_num_threads(), leafcutter::current_num_threads());
    });
}
