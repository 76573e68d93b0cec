//! Prints the 20 most frequent words under a folder.
//!
//! ```text
//! cargo run --release --example word_count -- DIR
//! ```
//!
//! A word is a run of ASCII letters, lower-cased, in any regular file. Links and special files
//! under `DIR` are skipped. Memory follows the distinct words, not the size of the files.

mod counts;
mod reader;
mod walk;

use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

const TOP: usize = 20;
const USAGE: &str = "usage: word_count [DIR]";

fn main() -> ExitCode {
    let args: Vec<OsString> = std::env::args_os().skip(1).collect();
    // Nothing is left to tell about a stderr that cannot be written.
    run(&args, &mut io::stdout(), &mut io::stderr()).unwrap_or(ExitCode::FAILURE)
}

/// The whole program, with its arguments, stdout and stderr.
pub fn run(args: &[OsString], out: &mut impl Write, log: &mut impl Write) -> io::Result<ExitCode> {
    let root = match args {
        [] => Path::new("."),
        [flag] if flag == "-h" || flag == "--help" => {
            return writeln!(out, "{USAGE}").map(|()| ExitCode::SUCCESS);
        }
        [root] => Path::new(root),
        _ => return writeln!(log, "{USAGE}").map(|()| ExitCode::from(2)),
    };

    let (start, before) = (Instant::now(), leafcutter::stats());
    let mut totals = walk::count_words(root);
    let top = totals.counts.most_frequent(TOP);
    let (seconds, after) = (start.elapsed().as_secs_f64(), leafcutter::stats());

    let printed = top.iter().try_for_each(|(count, word)| writeln!(out, "{count} {word}"));
    match printed.and_then(|()| out.flush()) {
        // A reader such as `head` has seen all that it wants.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
        Err(error) => totals.errors.push(("standard output".into(), error)),
        Ok(()) => {}
    }
    totals.errors.sort_by(|a, b| a.0.cmp(&b.0));
    totals.errors.dedup_by(|a, b| a.0 == b.0);
    for (path, error) in &totals.errors {
        writeln!(log, "word_count: {}: {error}", path.display())?;
    }
    let megabytes = totals.bytes as f64 / 1e6;
    writeln!(
        log,
        "{} files, {megabytes:.1} MB in {seconds:.3} s ({:.0} MB/s), {} threads, {} steals of {} tasks",
        totals.files,
        megabytes / seconds,
        leafcutter::current_num_threads(),
        after.steals - before.steals,
        after.tasks_stolen - before.tasks_stolen,
    )?;
    Ok(if totals.errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
