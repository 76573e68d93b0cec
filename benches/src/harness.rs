//! Runs each case's entrants in alternating rounds, checks their answers, and prints a table.

use std::any::Any;
use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;

const DEFAULT_ROUNDS: usize = 9;
/// Each entrant repeats its call for about this long in each round.
const SAMPLE: Duration = Duration::from_millis(25);
/// Lets the previous entrant's threads fall asleep.
const SETTLE: Duration = Duration::from_millis(6);
/// The least speed relative to rayon of a row that names no floor, and of the geometric mean of a
/// group's such rows.
const ROW_FLOOR: f64 = 0.8;
const GROUP_FLOOR: f64 = 0.95;

/// Makes so many calls, and returns their checksum.
type Repeat<'a> = Box<dyn FnMut(u32) -> u64 + 'a>;
type Surroundings<'a> = Box<dyn Fn(&str) -> Box<dyn Any> + 'a>;

/// One workload on several libraries. Every call returns a checksum of its answer.
#[derive(Default)]
pub struct Case<'a> {
    name: String,
    entrants: Vec<(&'static str, Repeat<'a>)>,
    floors: Vec<(&'static str, f64)>,
    limit: Option<Duration>,
    by_cpu_time: bool,
    surroundings: Option<Surroundings<'a>>,
}

impl<'a> Case<'a> {
    pub fn new(name: impl Into<String>) -> Self {
        Case { name: name.into(), ..Case::default() }
    }

    pub fn with(mut self, library: &'static str, mut call: impl FnMut() -> u64 + 'a) -> Self {
        let repeated = move |calls| {
            let first = black_box(call());
            (1..calls).for_each(|_| assert_eq!(black_box(call()), first, "{library} is unsteady"));
            first
        };
        self.entrants.push((library, Box::new(repeated)));
        self
    }

    /// The least speed that leafcutter should have, relative to `rival`.
    pub fn floor(mut self, rival: &'static str, ratio: f64) -> Self {
        self.floors.push((rival, ratio));
        self
    }

    /// The most time that leafcutter should take.
    pub fn limit(mut self, limit: Duration) -> Self {
        self.limit = Some(limit);
        self
    }

    pub fn by_cpu_time(mut self) -> Self {
        self.by_cpu_time = true;
        self
    }

    /// Keeps what `start` returns for a library alive while that library is timed.
    pub fn surrounded_by(mut self, start: impl Fn(&str) -> Box<dyn Any> + 'a) -> Self {
        self.surroundings = Some(Box::new(start));
        self
    }

    /// For each entrant and round, the wall and CPU seconds of one call.
    fn measure(&mut self, rounds: usize) -> Vec<Vec<[f64; 2]>> {
        let mut expected = None;
        let mut calls = vec![1; self.entrants.len()];
        let mut samples = vec![vec![]; self.entrants.len()];
        // The first two rounds warm up, and find how many calls fill a sample.
        for round in 0..rounds + 2 {
            for turn in 0..self.entrants.len() {
                let at = (turn + round) % self.entrants.len();
                let (library, run) = &mut self.entrants[at];
                let _surroundings = self.surroundings.as_ref().map(|start| start(library));
                thread::sleep(SETTLE);
                let (wall, cpu) = (Instant::now(), ProcessTime::now());
                let answer = run(calls[at]);
                let times =
                    [wall.elapsed(), cpu.elapsed()].map(|t| t.as_secs_f64() / calls[at] as f64);
                assert_eq!(answer, *expected.get_or_insert(answer), "{}: {library}", self.name);
                calls[at] = (SAMPLE.as_secs_f64() / times[0]).clamp(1.0, 1e6) as u32;
                if round >= 2 {
                    samples[at].push(times);
                }
            }
        }
        samples
    }
}

pub struct Bench {
    filters: Vec<String>,
    rounds: usize,
    group: &'static str,
    misses: Vec<String>,
    /// The group and the ratio to rayon of each row that names no floor.
    ordinary: Vec<(&'static str, f64)>,
}

impl Bench {
    pub fn new(filters: Vec<String>) -> Bench {
        let rounds = std::env::var("ROUNDS").map(|text| text.parse().expect("ROUNDS is a number"));
        println!(
            "Times are µs per call, with CPU time in brackets. Ratios are leafcutter's speed.\n"
        );
        println!(
            "| group | workload | serial | leafcutter | rayon | others | vs rayon | vs others | floor |"
        );
        println!("|---|---|--:|--:|--:|---|--:|---|---|");
        let rounds = rounds.unwrap_or(DEFAULT_ROUNDS);
        Bench { filters, rounds, group: "", misses: vec![], ordinary: vec![] }
    }

    pub fn group(&mut self, group: &'static str) {
        self.group = group;
    }

    pub fn rounds(&self) -> usize {
        self.rounds
    }

    pub fn wants(&self, name: &str) -> bool {
        let matches = |filter: &String| self.group.contains(filter) || name.contains(filter);
        self.filters.is_empty() || self.filters.iter().any(matches)
    }

    pub fn run(&mut self, mut case: Case) {
        if self.wants(&case.name) {
            let samples = case.measure(self.rounds);
            let libraries = case.entrants.iter().map(|entrant| entrant.0);
            self.report(&case, &libraries.zip(samples).collect::<Vec<_>>());
        }
    }

    /// Prints a row from each library's wall and CPU seconds in each round.
    pub fn report(&mut self, case: &Case, samples: &[(&'static str, Vec<[f64; 2]>)]) {
        let of = |library: &str| samples.iter().find(|entry| entry.0 == library).map(|e| &e.1);
        let times = |library: &str| {
            let Some(rounds) = of(library) else { return String::new() };
            let [wall, cpu] =
                [0, 1].map(|kind| median(rounds.iter().map(|round| round[kind] * 1e6)));
            if cpu == 0.0 { short(wall) } else { format!("{} ({})", short(wall), short(cpu)) }
        };
        // Within each round, so that the machine's drift cancels.
        let ratio = |rival: &str| {
            let kind = usize::from(case.by_cpu_time);
            let rounds = of(rival)?.iter().zip(of("leafcutter")?);
            Some(median(rounds.map(|(theirs, ours)| theirs[kind] / ours[kind])))
        };
        let versus = |rival: &str| ratio(rival).map_or(String::new(), |r| format!("{}x", short(r)));
        let others = |cell: &dyn Fn(&str) -> String| {
            let libraries = samples.iter().map(|entry| entry.0);
            let others = libraries.filter(|name| !["serial", "leafcutter", "rayon"].contains(name));
            others.map(|name| format!("{name} {}", cell(name))).collect::<Vec<_>>().join(", ")
        };
        let ordinary = ratio("rayon").filter(|_| case.floors.is_empty() && case.limit.is_none());
        self.ordinary.extend(ordinary.map(|ratio| (self.group, ratio)));
        let floors = case.floors.iter().copied().chain(ordinary.map(|_| ("rayon", ROW_FLOOR)));
        let floors = floors.map(|(rival, floor)| {
            let met = ratio(rival).is_some_and(|ratio| ratio >= floor);
            if !met {
                self.misses.push(format!(
                    "{}: {} of {rival}, not {floor}x",
                    case.name,
                    versus(rival)
                ));
            }
            let rival = if rival == "rayon" { String::new() } else { format!(" {rival}") };
            format!("{floor}x{rival}{}", if met { "" } else { " **missed**" })
        });
        let mut floors: Vec<_> = floors.collect();
        if let Some((limit, rounds)) = case.limit.zip(of("leafcutter")) {
            let took = Duration::from_secs_f64(median(rounds.iter().map(|round| round[0])));
            if took > limit {
                self.misses.push(format!("{}: {took:.1?}, not under {limit:?}", case.name));
            }
            floors
                .push(format!("under {limit:?}{}", if took > limit { " **missed**" } else { "" }));
        }
        let floors = floors.join(", ");
        let [serial, ours, rayon] = ["serial", "leafcutter", "rayon"].map(times);
        println!(
            "| {} | {} | {serial} | {ours} | {rayon} | {} | {} | {} | {floors} |",
            self.group,
            case.name,
            others(&times),
            versus("rayon"),
            others(&versus),
        );
    }

    pub fn finish(mut self) {
        if !self.ordinary.is_empty() {
            println!("\n| group | rows without a floor of their own | geometric mean | floor |");
            println!("|---|--:|--:|---|");
        }
        for rows in self.ordinary.chunk_by(|a, b| a.0 == b.0) {
            let (group, count) = (rows[0].0, rows.len());
            let mean = (rows.iter().map(|row| row.1.ln()).sum::<f64>() / count as f64).exp();
            if mean < GROUP_FLOOR {
                self.misses
                    .push(format!("{group}: a mean of {}x, not {GROUP_FLOOR}x", short(mean)));
            }
            let missed = if mean < GROUP_FLOOR { " **missed**" } else { "" };
            println!("| {group} | {count} | {}x | {GROUP_FLOOR}x{missed} |", short(mean));
        }
        println!("\nFloors missed: {}", self.misses.len());
        self.misses.iter().for_each(|miss| println!("- {miss}"));
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// About three significant digits.
pub fn short(value: f64) -> String {
    let decimals = [100.0, 10.0, 0.1].iter().take_while(|&&limit| value < limit).count();
    format!("{value:.decimals$}")
}
