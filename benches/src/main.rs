//! Times leafcutter beside serial code and its rivals. Arguments select the cases whose group
//! or name contains one of them. `--threads 1,2,4` first repeats them at each of those sizes.

mod harness;
mod kernels;
mod libraries;
mod programs;
mod suites;
mod sweep;

use std::env;
use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let words: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let outcome = match words[..] {
        [suites::shared_machine::NEIGHBOUR_FLAG, load] => {
            suites::shared_machine::be_neighbour(load);
            Ok(())
        }
        ["--threads", counts, ..] => sweep::run(counts, &arguments[2..]),
        _ if words.iter().any(|word| word.starts_with("--")) => {
            Err("usage: leafcutter-benches [--threads 1,2,4,...] [WORD...]".into())
        }
        _ => {
            run_suites(arguments);
            Ok(())
        }
    };
    outcome
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run_suites(filters: Vec<String>) {
    if env::var_os(sweep::SIZE_VARIABLES[0]).is_some() {
        libraries::size_rivals(leafcutter::current_num_threads());
    }
    let mut bench = harness::Bench::new(filters);
    suites::fork_join::run(&mut bench);
    suites::loops::run(&mut bench);
    suites::methods::run(&mut bench);
    suites::sorts::run(&mut bench);
    suites::idioms::run(&mut bench);
    suites::streams::run(&mut bench);
    suites::graphs::run(&mut bench);
    suites::submit::run(&mut bench);
    suites::permits::run(&mut bench);
    suites::whole_programs::run(&mut bench);
    suites::scaling::run(&mut bench);
    suites::shared_machine::run(&mut bench);
    bench.finish();
}
