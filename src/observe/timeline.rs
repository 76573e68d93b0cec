//! Records what a pool's threads do, and writes it in Chrome's trace format.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;
use std::{error, fmt};

use serde_json::{Value, json};

use crate::pool::Observer;
use crate::sched::Registry;
use crate::sched::idle::holder::Role;
use crate::sys::clock::{self, Nanos};
use crate::task::Service;
use crate::trace::timeline::{Activity, Event, Log};

/// Events that each thread keeps by default: 1.5 MiB, and about what Perfetto opens at once for a
/// large pool.
const DEFAULT_CAPACITY: usize = 1 << 16;

/// Records when each of a pool's threads runs, steals, searches and parks, until it is finished
/// or dropped.
///
/// Each thread keeps only its newest events, so a recording may stay on for as long as it takes
/// to catch a problem. It keeps no thread alive, and can be finished after the pool is dropped.
///
/// ```
/// use leafcutter::observe::Recording;
///
/// let recording = Recording::start(leafcutter::observer())?;
/// leafcutter::join(|| 1, || 2);
/// let mut json = Vec::new();
/// recording.finish().write_json(&mut json)?;
/// # assert!(String::from_utf8(json)?.contains(r#""name":"run""#));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "dropping a recording ends it"]
pub struct Recording {
    pool: Observer,
    /// `None` once the logs are collected.
    service: Option<Arc<Service>>,
    start: Nanos,
}

impl Recording {
    /// Starts to record, and keeps the newest 65,536 events of each thread.
    pub fn start(pool: Observer) -> Result<Recording, RecordError> {
        Recording::with_capacity(pool, DEFAULT_CAPACITY)
    }

    /// Like [`start`](Self::start), but keeps `events` for each thread. An event takes 24 bytes,
    /// which are allocated as they are needed.
    pub fn with_capacity(pool: Observer, events: usize) -> Result<Recording, RecordError> {
        if events == 0 {
            return Err(RecordError::NoCapacity);
        }
        let (service, start) = (pool.service().ok_or(RecordError::PoolGone)?, clock::now());
        if !start_recording(&service.registry, events) {
            return Err(RecordError::AlreadyRecording);
        }
        Ok(Recording { pool, service: Some(service), start })
    }

    /// Stops recording.
    pub fn finish(mut self) -> Timeline {
        let service = self.service.take().expect("a recording is finished once");
        let (logs, mut callers) = (stop_recording(&service.registry), 0..);
        let end = clock::now();
        let rows = service.registry.all_remotes().zip(logs).map(|(remote, log)| {
            let (kind, number) = match remote.holder.role {
                Role::Caller => (Kind::Caller, callers.next().unwrap_or_default()),
                Role::Worker(number) => (Kind::Worker, number),
                Role::Spare(number) => (Kind::Spare, number),
            };
            Row { kind, number, log }
        });
        Timeline { pool: self.pool.name().into(), start: self.start, end, rows: rows.collect() }
    }
}

/// False if a recording is under way. `capacity` is at least 1.
fn start_recording(registry: &Registry, capacity: usize) -> bool {
    let mut recording = registry.recording.lock();
    let is_free = *recording == 0;
    if is_free {
        *recording = capacity;
        registry.all_remotes().for_each(|remote| remote.track.start(capacity));
    }
    is_free
}

/// The log of each thread, by its id.
fn stop_recording(registry: &Registry) -> Vec<Log> {
    let mut recording = registry.recording.lock();
    *recording = 0;
    registry.all_remotes().map(|remote| remote.track.stop()).collect()
}

impl Drop for Recording {
    fn drop(&mut self) {
        if let Some(service) = &self.service {
            stop_recording(&service.registry);
        }
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording").field("pool", &self.pool.name()).finish_non_exhaustive()
    }
}

/// Why a [`Recording`] did not start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RecordError {
    /// The pool has a recording under way.
    AlreadyRecording,
    /// The pool was dropped.
    PoolGone,
    /// The capacity was 0.
    NoCapacity,
}

impl fmt::Display for RecordError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AlreadyRecording => "the pool is being recorded: finish that recording first",
            Self::PoolGone => "the pool was dropped: start the recording while it is alive",
            Self::NoCapacity => "a recording must keep at least 1 event for each thread, not 0",
        })
    }
}

impl error::Error for RecordError {}

/// A finished [`Recording`], with a row for each worker and spare, and for each caller that was
/// inside a join, scope or loop at the same time as the others.
pub struct Timeline {
    pool: String,
    start: Nanos,
    end: Nanos,
    /// By the thread's id.
    rows: Vec<Row>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Caller,
    Worker,
    Spare,
}

struct Row {
    kind: Kind,
    number: usize,
    log: Log,
}

impl Row {
    fn name(&self) -> String {
        format!("{} {}", ["caller", "worker", "spare"][self.kind as usize], self.number)
    }

    fn is_blank(&self) -> bool {
        self.log.events.iter().all(|(_, event)| matches!(event, Event::Began(None)))
    }

    /// Each activity, with its start and end.
    fn slices(&self, end: Nanos) -> impl Iterator<Item = (Activity, Nanos, Nanos)> {
        let changes = self.log.events.iter().filter_map(|&(at, event)| match event {
            Event::Began(activity) => Some((at, activity)),
            Event::Stole { .. } => None,
        });
        let ends = changes.clone().skip(1).map(|(at, _)| at).chain([end]);
        changes.zip(ends).filter_map(|((start, activity), end)| Some((activity?, start, end)))
    }
}

impl Timeline {
    /// The events that made way for newer ones. If there are any, a row starts late.
    pub fn dropped_events(&self) -> u64 {
        self.rows.iter().map(|row| row.log.dropped).sum()
    }

    /// Writes [the JSON](Self::write_json) to a file, which it creates or replaces.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        self.write_json(File::create(path)?)
    }

    /// Writes Chrome trace JSON, which <https://ui.perfetto.dev> opens. It buffers by itself.
    pub fn write_json(&self, writer: impl Write) -> io::Result<()> {
        let mut out = BufWriter::new(writer);
        let process =
            json!({"ph": "M", "pid": 1, "name": "process_name", "args": {"name": self.pool}});
        write!(out, r#"{{"otherData":{{"dropped_events":{}}},"#, self.dropped_events())?;
        write!(out, "\"traceEvents\":[\n{process}")?;
        let mut rows: Vec<&Row> = self.rows.iter().filter(|row| !row.is_blank()).collect();
        rows.sort_by_key(|row| (row.kind, row.number));
        // Viewers order rows by their ids, and treat 0 and the process's own id specially.
        for (row, id) in rows.into_iter().zip(2..) {
            for mut event in self.events_of(row) {
                (event["pid"], event["tid"]) = (1.into(), id.into());
                write!(out, ",\n{event}")?;
            }
        }
        writeln!(out, "\n]}}")?;
        out.flush()
    }

    fn events_of(&self, row: &Row) -> impl Iterator<Item = Value> {
        let micros = |nanos: Nanos| nanos as f64 / 1e3;
        let title = json!({"ph": "M", "name": "thread_name", "args": {"name": row.name()}});
        let slices = row.slices(self.end).map(move |(activity, start, end)| {
            let name = match activity {
                Activity::Run => "run",
                Activity::Search => "search",
                Activity::Park => "park",
            };
            let (ts, dur) = (micros(start - self.start), micros(end - start));
            json!({"ph": "X", "name": name, "ts": ts, "dur": dur})
        });
        let steals = row.log.events.iter().filter_map(move |&(at, event)| {
            let Event::Stole { victim, tasks } = event else { return None };
            let args = json!({"from": self.rows.get(victim as usize).map(Row::name), "tasks": tasks});
            Some(json!({"ph": "i", "s": "t", "name": "steal", "ts": micros(at - self.start), "args": args}))
        });
        std::iter::once(title).chain(slices).chain(steals)
    }
}

impl fmt::Debug for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timeline")
            .field("pool", &self.pool)
            .field("dropped_events", &self.dropped_events())
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_event_is_no_larger_than_the_docs_say() {
        assert!(size_of::<(super::Nanos, super::Event)>() <= 24);
    }
}
