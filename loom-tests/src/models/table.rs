//! The table of seats.

use crate::harness::{Model, Task, race};
use crate::sched::table::Table;

#[test]
fn reader_against_growth() {
    Model::unbounded().check(|| {
        let table = Table::new();
        let push = || _ = table.push(|index| (index, Task::new()));
        push();
        let read = || {
            for (expected, (index, task)) in table.iter().enumerate() {
                assert_eq!(*index, expected);
                task.run();
            }
        };
        race(&[&read, &|| (0..2).for_each(|_| push())]);
        assert_eq!(table.iter().count(), 3);
    });
}

#[test]
fn two_writers() {
    Model::unbounded().check(|| {
        let table = Table::new();
        let push = || _ = table.push(|index| index);
        push();
        race(&[&push, &push]);
        assert!(table.iter().copied().eq(0..3));
    });
}
