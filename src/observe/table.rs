//! Prints `Stats` as a table.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use crate::pool::{Stats, WorkerState, WorkerStats};

impl Display for Stats {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Stats { name, elapsed, workers_alive, workers_active, workers_parked, .. } = self;
        let Stats { queued, queue_capacity, submitters_blocked, blocked_time, .. } = self;
        let Stats { submitted, rejected, running, completed, failed, panicked, .. } = self;
        let Stats { cancelled, timed_out, discarded, steals, tasks_stolen, .. } = self;
        let Stats { parks, wakes, barriers, spares_alive, .. } = self;
        write!(
            f,
            "pool {name:?} over {elapsed:.1?}\n\
             workers     {workers_alive} alive, {workers_active} active, {workers_parked} parked, \
                         {spares_alive} spare\n\
             queue       {queued} of {queue_capacity}\n\
             submitters  {submitters_blocked} blocked, {blocked_time:.1?} spent blocked\n\
             tasks       {submitted} submitted, {rejected} rejected, {running} running\n\
             fates       {completed} completed ({failed} failed), {panicked} panicked, \
                         {cancelled} cancelled, {timed_out} timed out, {discarded} discarded\n\
             scheduler   {steals} steals of {tasks_stolen} tasks, {parks} parks, {wakes} wakes, \
                         {barriers} barriers\n"
        )?;

        row(f, &"", &[&"tasks", &"p50", &"p95", &"p99"])?;
        for (label, times) in [("queue wait", &self.queue_wait), ("run time", &self.run_time)] {
            let [p50, p95, p99] = [times.p50(), times.p95(), times.p99()]
                .map(|quantile| or_dash((times.count() > 0).then(|| time(quantile))));
            row(f, &label, &[&times.count(), &p50, &p95, &p99])?;
        }

        writeln!(f)?;
        row(f, &"worker", &[&"state", &"cpu", &"busy", &"busy %", &"steals", &"parks"])?;
        for WorkerStats { index, state, cpu, busy_time, steals, parks, .. } in &self.workers {
            let share = || format!("{:.0}", 100.0 * busy_time.div_duration_f64(*elapsed));
            let share = or_dash((!elapsed.is_zero()).then(share));
            row(f, index, &[state, &or_dash(*cpu), &time(*busy_time), &share, steals, parks])?;
        }
        Ok(())
    }
}

impl Display for WorkerState {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            WorkerState::Active => "active",
            WorkerState::Blocked => "blocked",
            WorkerState::Searching => "searching",
            WorkerState::Parked => "parked",
            WorkerState::Gone => "gone",
        })
    }
}

/// Begins a new line, so that the table ends without one.
fn row(f: &mut Formatter<'_>, label: &dyn Display, cells: &[&dyn Display]) -> fmt::Result {
    write!(f, "\n{label:<10}")?;
    cells.iter().try_for_each(|cell| write!(f, " {cell:>10}"))
}

fn time(span: Duration) -> String {
    format!("{span:.1?}")
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}
