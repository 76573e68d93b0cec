//! A pool under rayon's names.

use std::sync::mpsc;
use std::thread;

use leafcutter::ThreadPoolBuilder;

use super::common::watchdog;

#[test]
fn its_calls_run_on_its_workers_and_0_threads_mean_the_default() {
    let builder = ThreadPoolBuilder::new().num_threads(1).num_threads(0);
    let pool = builder.thread_name(|_| "ported".into()).build().unwrap();
    let default = leafcutter::Pool::builder().build().unwrap();
    assert_eq!(pool.current_num_threads(), default.current_num_threads());
    let is_worker = || thread::current().name() == Some("ported");
    assert!(pool.install(is_worker) && pool.scope(|_| is_worker()));
    assert_eq!(pool.join(is_worker, is_worker), (true, true));
    assert!(!pool.in_place_scope(|_| is_worker()));
}

#[test]
fn dropping_it_lets_its_tasks_go_on() {
    watchdog(|| {
        let (sender, receiver) = mpsc::sync_channel(0);
        ThreadPoolBuilder::new().build().unwrap().spawn(move || sender.send(7).unwrap());
        assert_eq!(receiver.recv(), Ok(7));
    });
}
