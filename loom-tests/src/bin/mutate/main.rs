//! Weakens each ordering, fence and step of the protocol files in turn, and looks for a model that
//! fails.

mod scratch;
mod sites;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use self::scratch::{Models, Run, Scratch};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str =
    "usage: cargo run --release --bin mutate -- [--list] [--quick] [TEXT | N | FROM..TO]...
Tries the mutants whose name contains TEXT or whose number is given, or else all of them.";

/// Some from each protocol, with a model that kills it within seconds.
const QUICK: &[(&str, &str)] = &[
    (
        "sched/awaited.rs demand_drain notify_pending>nothing",
        "awaited::drain_gets_a_reserved_permit",
    ),
    (
        "sched/call.rs await_call notify_waiters>nothing",
        "pool::call_that_comes_back_through_another_pool",
    ),
    (
        "sched/fork/latch.rs finish Release>Relaxed",
        "latch::finish_against_the_waiter_freeing_its_frame",
    ),
    ("sched/fork/mailbox.rs alert Release>Relaxed", "mailbox::alert_against_closing"),
    ("sched/fork/mailbox.rs close Acquire>Relaxed", "mailbox::alert_against_closing"),
    ("sched/fork/mailbox.rs deal Release>Relaxed", "mailbox::reclaim_against_closing"),
    (
        "sched/fork/private.rs set_top Release>Relaxed",
        "private::heavy_fence_arrives_during_a_rescue",
    ),
    ("sched/fork/signal.rs confirm SeqCst>AcqRel", "idle::private_task_of_a_blocked_caller"),
    ("sched/fork/signal.rs fence_halted heavy>nothing", "latch::scope_outlasts_a_panic"),
    ("sched/idle/holder.rs change Acquire>Relaxed", "callers::local_has_one_owner_at_a_time"),
    ("sched/idle/notify.rs notify SeqCst>AcqRel", "flow::notify_wakes_its_listener"),
    (
        "sched/idle/permits.rs fence SeqCst>AcqRel",
        "waiters::waiter_hears_of_each_fork_below_its_latch",
    ),
    (
        "sched/idle/permits.rs release serve_ready>nothing",
        "permits::one_permit_goes_back_and_forth",
    ),
    ("sched/idle/permits.rs resize serve_ready>nothing", "permits::growing_serves_a_ready_thread"),
    (
        "sched/idle/suspend.rs sleep await_places>nothing",
        "pause::urgent_job_runs_at_the_next_fork_with_the_permit",
    ),
    (
        "sched/idle/suspend.rs sleep notify_everywhere>nothing",
        "pause::yield_hands_a_fork_to_a_spare",
    ),
    ("sched/idle/suspend.rs wake unpark>nothing", "flow::notify_wakes_its_listener"),
    (
        "sched/idle/waiters.rs insert set_wants_work>nothing",
        "waiters::waiter_hears_of_each_fork_below_its_latch",
    ),
    (
        "sched/registry.rs notify_pending fence>nothing",
        "pending::job_against_a_worker_that_ends_its_task",
    ),
    (
        "sched/registry.rs notify_waiters fence>nothing",
        "waiters::waiter_hears_of_each_fork_below_its_latch",
    ),
    ("sched/worker.rs sleep notify_pending>nothing", "idle::job_against_a_worker_lying_down"),
    ("task/admission.rs announce_departure SeqCst>AcqRel", "admission::departure_against_blocking"),
    (
        "task/counters.rs add Release>Relaxed",
        "admission::reader_sees_no_departure_before_its_entry",
    ),
    ("task/state.rs hold Release>Relaxed", "state::one_claim_wins_and_the_pool_outlives_the_pin"),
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
    let (mut only_list, mut is_quick, mut filters) = (false, false, Vec::new());
    for argument in env::args().skip(1) {
        match argument.as_str() {
            "--list" => only_list = true,
            "--quick" => is_quick = true,
            option if option.starts_with('-') => return Err(USAGE.into()),
            _ => filters.push(argument),
        }
    }
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let scratch = Scratch::copy(package.parent().ok_or("loom-tests has no parent")?)?;
    let chosen = if is_quick { choose_quick(&scratch)? } else { choose(&scratch, &filters)? };
    let survivors = fs::read_to_string(package.join("survivors.txt"))?;
    let reasons = read_reasons(&survivors, &scratch)?;

    let title = |index: usize| {
        format!("{index:3} {} (line {})", scratch.mutants[index].name, scratch.mutants[index].line)
    };
    if only_list {
        chosen.iter().for_each(|&index| println!("{}", title(index)));
        return Ok(());
    }

    let models = scratch.build()?;
    let is_used = |name: &String| !is_quick || QUICK.iter().any(|(_, model)| model == name);
    let runs = survey(&models, models.names()?.into_iter().filter(is_used).collect())?;
    let (mut killed, mut faults) = (0, 0);
    for &index in &chosen {
        let (name, title) = (scratch.mutants[index].name.as_str(), title(index));
        let candidates =
            runs.iter().filter(|(model, _)| !is_quick || QUICK.contains(&(name, model)));
        let (killer, reason) = (find_killer(&models, candidates, index)?, reasons.get(name));
        killed += usize::from(killer.is_some());
        faults += usize::from(killer.is_some() == reason.is_some());
        match (killer, reason) {
            (Some(model), None) => println!("{title}: killed by {model}"),
            (None, Some(reason)) => println!("{title}: survives: {reason}"),
            (Some(model), Some(_)) => println!("{title}: LISTED AS A SURVIVOR, but {model} fails"),
            (None, None) => println!("{title}: SURVIVES WITHOUT A REASON"),
        }
    }
    println!("{killed} of {} mutants killed", chosen.len());
    if faults > 0 {
        return Err("add a model, weaken the source, or correct survivors.txt".into());
    }
    Ok(())
}

fn choose_quick(scratch: &Scratch) -> Result<Vec<usize>> {
    let find = |&(name, _): &(&str, _)| {
        let index = scratch.mutants.iter().position(|mutant| mutant.name == name);
        index.ok_or_else(|| format!("no mutant is named `{name}`").into())
    };
    QUICK.iter().map(find).collect()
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

/// Runs each model on the unchanged source, and returns them with the quickest first.
fn survey(models: &Models, names: BTreeSet<String>) -> Result<Vec<(String, Run)>> {
    let mut runs = Vec::new();
    for name in names {
        let run = models.run(&name, None)?;
        if !run.passed {
            return Err(format!("{name} fails without any mutant").into());
        }
        runs.push((name, run));
    }
    runs.sort_by_key(|(_, run)| run.time);
    Ok(runs)
}

/// The first of `candidates` to fail.
fn find_killer<'a>(
    models: &Models,
    candidates: impl Iterator<Item = &'a (String, Run)>,
    mutant: usize,
) -> Result<Option<&'a str>> {
    for (name, _) in candidates.filter(|(_, run)| run.reached.contains(&mutant)) {
        if !models.run(name, Some(mutant))?.passed {
            return Ok(Some(name));
        }
    }
    Ok(None)
}
