//! Weakens each ordering and fence of the protocol files in turn, and looks for a model that fails.

mod scratch;
mod sites;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{env, fs};

use self::scratch::Scratch;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str =
    "usage: cargo run --release --bin mutate -- [--list] [--quick] [--nearby] [TEXT | N | FROM..TO]...
Tries the mutants whose name contains TEXT or whose number is given, or else all of them.
--nearby tries only the models that are named after the mutant's file or import it.";

/// A handful from different protocols, each of which a model kills within seconds.
const QUICK: [&str; 6] = [
    "raw/idle.rs counts_after_publishing SeqCst>AcqRel",
    "raw/latch.rs finish Release>Relaxed",
    "raw/place.rs claim Acquire>Relaxed",
    "raw/private.rs set_top Release>Relaxed",
    "raw/signal.rs confirm SeqCst>AcqRel",
    "raw/signal.rs fence_halted heavy>nothing",
];

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<()> {
    let (mut only_list, mut farthest, mut filters) = (false, u8::MAX, Vec::new());
    for argument in env::args().skip(1) {
        match argument.as_str() {
            "--list" => only_list = true,
            "--nearby" => farthest = 1,
            "--quick" => filters.extend(QUICK.map(String::from)),
            option if option.starts_with('-') => return Err(USAGE.into()),
            _ => filters.push(argument),
        }
    }
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let scratch = Scratch::copy(package.parent().ok_or("loom-tests has no parent")?)?;
    let chosen = choose(&scratch, &filters)?;
    let survivors = fs::read_to_string(package.join("survivors.txt"))?;
    let reasons = read_reasons(&survivors, &scratch)?;

    let models = if only_list { Vec::new() } else { scratch.models()? };
    let mut hunt = Hunt { scratch: &scratch, models, times: HashMap::new(), sound: HashSet::new() };
    let (mut killed, mut faults) = (0, 0);
    for &index in &chosen {
        let mutant = &scratch.mutants[index];
        let title = format!("{index:3} {} (line {})", mutant.name, mutant.line);
        if only_list {
            println!("{title}");
            continue;
        }
        let (killer, reason) =
            (hunt.find_killer(index, farthest)?, reasons.get(mutant.name.as_str()));
        killed += usize::from(killer.is_some());
        faults += usize::from(killer.is_some() == reason.is_some());
        match (killer, reason) {
            (Some(model), None) => println!("{title}: killed by {model}"),
            (None, Some(reason)) => println!("{title}: survives: {reason}"),
            (Some(model), Some(_)) => println!("{title}: LISTED AS A SURVIVOR, but {model} fails"),
            (None, None) => println!("{title}: SURVIVES WITHOUT A REASON"),
        }
    }
    if !only_list {
        println!("{killed} of {} mutants killed", chosen.len());
    }
    if faults > 0 {
        return Err("add a model, weaken the source, or correct survivors.txt".into());
    }
    Ok(())
}

fn choose(scratch: &Scratch, filters: &[String]) -> Result<Vec<usize>> {
    let matches = |filter: &str, index: usize| {
        let range = filter.split_once("..").map(|(from, to)| (from.parse(), to.parse()));
        match (range, filter.parse::<usize>()) {
            (Some((Ok(from), Ok(to))), _) => (from..to).contains(&index),
            (_, Ok(number)) => number == index,
            _ => scratch.mutants[index].name.contains(filter),
        }
    };
    let all = 0..scratch.mutants.len();
    if let Some(filter) = filters.iter().find(|filter| !all.clone().any(|at| matches(filter, at))) {
        return Err(format!("no mutant matches `{filter}`").into());
    }
    let is_chosen = |&at: &usize| filters.iter().any(|filter| matches(filter, at));
    Ok(all.filter(|at| filters.is_empty() || is_chosen(at)).collect())
}

fn read_reasons<'a>(text: &'a str, scratch: &Scratch) -> Result<BTreeMap<&'a str, &'a str>> {
    let is_mutant = |name: &str| scratch.mutants.iter().any(|mutant| mutant.name == name);
    let read = |line: &'a str| match line.split_once(": ") {
        Some((name, reason)) if is_mutant(name) && !reason.trim().is_empty() => Ok((name, reason)),
        _ => Err(format!("survivors.txt: not the name of a mutant and a reason: {line}").into()),
    };
    text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(read).collect()
}

struct Hunt<'a> {
    scratch: &'a Scratch,
    models: Vec<String>,
    /// How long each model took when it last ran.
    times: HashMap<String, Duration>,
    /// The models that have passed on the unchanged source.
    sound: HashSet<String>,
}

impl Hunt<'_> {
    /// The first model to fail, trying the nearest and then the quickest.
    fn find_killer(&mut self, mutant: usize, farthest: u8) -> Result<Option<String>> {
        let Hunt { scratch, models, times, sound } = self;
        let file = &scratch.mutants[mutant].file;
        models
            .sort_by_cached_key(|model| (scratch.distance(model, file), times.get(model).copied()));
        for model in models.iter().filter(|model| scratch.distance(model, file) <= farthest) {
            let start = Instant::now();
            let passes = scratch.passes(model, Some(mutant))?;
            times.insert(model.clone(), start.elapsed());
            if !passes {
                if sound.insert(model.clone()) && !scratch.passes(model, None)? {
                    return Err(format!("{model} fails without any mutant").into());
                }
                return Ok(Some(model.replace("models::", "")));
            }
        }
        Ok(None)
    }
}
