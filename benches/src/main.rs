//! Times leafcutter beside serial code and its rivals. Arguments select the cases whose group
//! or name contains one of them.

mod harness;
mod kernels;
mod libraries;
mod programs;
mod suites;

use std::env;

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    if let [flag, load] = &arguments[..]
        && flag == suites::shared_machine::NEIGHBOUR_FLAG
    {
        return suites::shared_machine::be_neighbour(load);
    }
    let mut bench = harness::Bench::new(arguments);
    suites::fork_join::run(&mut bench);
    suites::loops::run(&mut bench);
    suites::idioms::run(&mut bench);
    suites::streams::run(&mut bench);
    suites::submit::run(&mut bench);
    suites::whole_programs::run(&mut bench);
    suites::shared_machine::run(&mut bench);
    bench.finish();
}
