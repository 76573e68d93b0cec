//! When the process registers for `membarrier`, which takes milliseconds once it has two threads.

use std::{env, thread};

use rustix::thread::{MembarrierCommand, membarrier, membarrier_query};

use crate::check_pool;
use crate::common::child::{Child, in_child};
use crate::common::linux::in_fork;
use crate::common::work::join_leaves;
use crate::common::{pool, until};

const EARLY_THREAD: &str = "LEAFCUTTER_TEST_EARLY_THREAD";

/// Has leafcutter load into a process with threads, as a plug-in does. The number puts this first.
#[used]
#[unsafe(link_section = ".init_array.00200")]
static BEFORE_LOAD: extern "C" fn() = {
    extern "C" fn start_thread() {
        if env::var_os(EARLY_THREAD).is_some() {
            thread::spawn(|| until(|| false));
        }
    }
    start_thread
};

fn is_offered() -> bool {
    membarrier_query().contains_command(MembarrierCommand::PrivateExpedited)
}

fn is_registered() -> bool {
    membarrier(MembarrierCommand::PrivateExpedited).is_ok()
}

#[test]
fn a_program_registers_before_its_first_thread() {
    in_child(|| assert_eq!(is_registered(), is_offered()));
}

#[test]
fn a_plug_in_registers_only_once_it_has_forked_enough() {
    Child::new().env(EARLY_THREAD, 1).run_warning_of(&[], || {
        check_pool();
        pool(2).install(check_pool);
        assert!(!is_registered());
        in_fork(|| assert_eq!(is_registered(), is_offered()));
        while is_offered() && !is_registered() {
            join_leaves(0..1 << 14, &|_| ());
        }
        check_pool();
    });
}
