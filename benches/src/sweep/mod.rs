//! Runs the benchmark at several thread counts, each in a process of its own, and charts how each
//! library's speed follows.

mod chart;

use std::error::Error;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use crate::harness::short;
use crate::suites::scaling;

/// They size the global pools.
pub const SIZE_VARIABLES: [&str; 2] = ["LEAFCUTTER_THREADS", "RAYON_NUM_THREADS"];
const CHART: &str = "scaling.svg";

/// One workload at every thread count.
struct Curves {
    name: String,
    /// Each library's speed-up over serial code, at each count.
    libraries: Vec<(String, Vec<f64>)>,
}

/// `all` stands for the powers of two below the number of CPUs, and that number.
fn parse_counts(text: &str, cpus: usize) -> Result<Vec<usize>, String> {
    if text == "all" {
        return Ok((0..).map(|power| 1 << power).take_while(|&n| n < cpus).chain([cpus]).collect());
    }
    let count = |word: &str| word.trim().parse().ok().filter(|count| (1..=4096).contains(count));
    let counts: Option<Vec<usize>> = text.split(',').map(count).collect();
    let mut counts = counts.ok_or_else(|| {
        format!("--threads takes `all`, or counts from 1 to 4096 such as 1,2,4, and not {text:?}")
    })?;
    counts.sort_unstable();
    counts.dedup();
    Ok(counts)
}

/// The name of a row of the benchmark's table, and each library's speed-up over serial code.
fn parse_row(line: &str) -> Option<(String, Vec<(&str, f64)>)> {
    let cells: Vec<&str> = line.split('|').map(str::trim).collect();
    let ["", group, name, serial, ours, rayon, others, _, _, _, ""] = cells[..] else {
        return None;
    };
    let time = |cell: &str| cell.split(' ').next()?.parse::<f64>().ok();
    let others = others.split(", ").filter_map(|cell| cell.split(" (").next()?.rsplit_once(' '));
    let cells = [("leafcutter", ours), ("rayon", rayon)].into_iter().chain(others);
    let serial = time(serial)?;
    let speed_ups = cells.filter_map(|(library, cell)| Some((library, serial / time(cell)?)));
    let name = if group == scaling::GROUP { name.into() } else { format!("{group}: {name}") };
    Some((name, speed_ups.collect()))
}

fn record(all: &mut Vec<Curves>, line: &str) {
    let Some((name, speed_ups)) = parse_row(line) else { return };
    match all.iter_mut().find(|curves| curves.name == name) {
        Some(curves) => {
            curves.libraries.iter_mut().zip(speed_ups).for_each(|(curve, new)| curve.1.push(new.1));
        }
        None => {
            let libraries =
                speed_ups.into_iter().map(|(library, first)| (library.into(), vec![first]));
            all.push(Curves { name, libraries: libraries.collect() });
        }
    }
}

pub fn run(counts: &str, filters: &[String]) -> Result<(), Box<dyn Error>> {
    let cpus = thread::available_parallelism()?.get();
    let (counts, mut all) = (parse_counts(counts, cpus)?, Vec::new());
    let default = [scaling::GROUP.to_owned()];
    for threads in &counts {
        println!("## Threads: {threads}, on {cpus} CPUs\n");
        let mut command = Command::new(env::current_exe()?);
        command.args(if filters.is_empty() { &default } else { filters });
        command.envs(SIZE_VARIABLES.map(|name| (name, threads.to_string())));
        let mut child = command.stdout(Stdio::piped()).spawn()?;
        for line in BufReader::new(child.stdout.take().expect("a pipe")).lines() {
            let line = line?;
            println!("{line}");
            record(&mut all, &line);
        }
        let status = child.wait()?;
        if !status.success() {
            return Err(format!("the run on {threads} threads ended with {status}").into());
        }
        println!();
    }
    if all.is_empty() {
        return Err("no selected workload has a serial time to chart against".into());
    }

    println!("## Speed-up over serial code, by threads\n");
    let titles: Vec<_> = counts.iter().map(usize::to_string).collect();
    println!("| workload | library | {} |", titles.join(" | "));
    println!("|---|---|{}", "--:|".repeat(counts.len()));
    for curves in &all {
        for (library, speed_ups) in &curves.libraries {
            let cells: Vec<_> = speed_ups.iter().map(|&speed_up| short(speed_up)).collect();
            println!("| {} | {library} | {} |", curves.name, cells.join(" | "));
        }
    }
    fs::write(CHART, chart::draw(&all, &counts, cpus)?)
        .map_err(|error| format!("cannot write {CHART}: {error}"))?;
    eprintln!("The chart is in {CHART}.");
    Ok(())
}
