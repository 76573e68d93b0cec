//! A web service that hands CPU-heavy jobs to a bounded pool, and sheds what it cannot take.
//! A batch of low priority shares the pool, and gives way to every request.
//!
//! ```text
//! cargo run --release --all-features --example service -- 127.0.0.1:9464
//! ```
//!
//! | path | answer |
//! |---|---|
//! | `/`, `/primes/{below}` | a count of primes; 503 if the queue is full; 504 after the deadline |
//! | `POST /batch/{below}` | the temporary file to which a new batch writes a table of counts |
//! | `/metrics` | the page for Prometheus |
//! | `/stats` | the same as a table |
//!
//! It makes a little load of its own until the first real job comes. Ctrl-C drains it.

use std::fs::File;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use leafcutter::observe::Metrics;
use leafcutter::observe::prometheus_client::encoding::prometheus_text;
use leafcutter::observe::prometheus_client::registry::Registry;
use leafcutter::prelude::*;
use leafcutter::{CancelToken, Cancelled, Pinning, Pool, Priority, Stats, Task, TaskError};
use leafcutter::{blocking, checkpoint};
use tempfile::{NamedTempFile, TempPath};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

const DEFAULT_ADDRESS: &str = "127.0.0.1:9464";
const QUEUE_PER_THREAD: usize = 4;
/// From submission to answer, queueing included.
const DEADLINE: Duration = Duration::from_millis(500);
/// A job of a few milliseconds.
const USUAL_JOB: u32 = 100_000;
/// How long a drain waits for clients that keep a request open.
const GRACE: Duration = Duration::from_secs(5);

struct Service {
    pool: Pool,
    registry: Registry,
    /// Cancelled by the first real job, so that from then on the counts are the clients' alone.
    own_load: CancelToken,
    /// The latest batch. Dropping it cancels the task and deletes the file.
    batch: Mutex<Option<(Task<()>, TempPath)>>,
}

type Answer = (StatusCode, String);

impl Service {
    fn new() -> anyhow::Result<Service> {
        // Unpinned, as the runtime's threads need CPUs too.
        let pool = Pool::builder().name("primes").pinning(Pinning::Off).build()?;
        pool.set_queue_capacity(QUEUE_PER_THREAD * pool.current_num_threads())?;
        let mut registry = Registry::default();
        Metrics::register(&mut registry).add(pool.observer())?;
        Ok(Service { pool, registry, own_load: CancelToken::new(), batch: Mutex::default() })
    }

    /// Neither the submission nor the wait blocks the runtime's thread.
    async fn answer(&self, below: u32) -> Answer {
        let count = move || count_primes(0..below);
        let task = match self.pool.task().timeout(DEADLINE).try_submit(count) {
            Ok(task) => task,
            Err(refusal) => return (StatusCode::SERVICE_UNAVAILABLE, format!("{refusal}\n")),
        };
        match task.await {
            Ok(Ok(primes)) => (StatusCode::OK, format!("{primes}\n")),
            Ok(Err(_)) | Err(TaskError::TimedOut) => {
                (StatusCode::GATEWAY_TIMEOUT, format!("the job took more than {DEADLINE:?}\n"))
            }
            Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n")),
        }
    }
}

/// Spreads over idle workers, pauses for more urgent work, and stops when it is cancelled.
fn count_primes(numbers: Range<u32>) -> Result<usize, Cancelled> {
    const BLOCK: u32 = 1024;
    let is_prime = |n: &u32| *n >= 2 && (2..=n.isqrt()).all(|factor| !n.is_multiple_of(factor));
    let primes = AtomicUsize::new(0);
    (0..(numbers.end - numbers.start).div_ceil(BLOCK)).into_par_iter().try_for_each(|block| {
        let block = (numbers.start + block * BLOCK..numbers.end).take(BLOCK as usize);
        primes.fetch_add(block.filter(is_prime).count(), Ordering::Relaxed);
        checkpoint()
    })?;
    Ok(primes.into_inner())
}

/// Writes the count of primes below each multiple of `USUAL_JOB`.
fn write_table(mut file: File, below: u32) -> io::Result<()> {
    let mut primes = 0;
    for start in (0..below).step_by(USUAL_JOB as usize) {
        let end = below.min(start.saturating_add(USUAL_JOB));
        primes += count_primes(start..end)?;
        // Another thread works in this one's place while the disk is busy.
        blocking(|| writeln!(file, "{end} {primes}").and_then(|()| file.sync_data()))?;
    }
    Ok(())
}

/// Starts a batch in the place of the last one.
async fn batch(State(service): State<Arc<Service>>, Path(below): Path<u32>) -> Answer {
    service.own_load.cancel();
    let (file, path) = match NamedTempFile::new() {
        Ok(file) => file.into_parts(),
        Err(error) => return (StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n")),
    };
    let work = move || match write_table(file, below) {
        Ok(()) => println!("the batch is done"),
        Err(error) => eprintln!("the batch stopped: {error}"),
    };
    match service.pool.task().priority(Priority::Low).try_submit(work) {
        Ok(task) => {
            let answer = (StatusCode::ACCEPTED, format!("{}\n", path.display()));
            *service.batch.lock().unwrap() = Some((task.cancel_on_drop(), path));
            answer
        }
        Err(refusal) => (StatusCode::SERVICE_UNAVAILABLE, format!("{refusal}\n")),
    }
}

async fn job(State(service): State<Arc<Service>>, below: Option<Path<u32>>) -> Answer {
    service.own_load.cancel();
    service.answer(below.map_or(USUAL_JOB, |Path(below)| below)).await
}

async fn metrics(State(service): State<Arc<Service>>) -> Result<impl IntoResponse, StatusCode> {
    let mut page = String::new();
    prometheus_text::encode(&mut page, &service.registry)
        .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(header::CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], page))
}

async fn stats(State(service): State<Arc<Service>>) -> String {
    format!("{}\n", service.pool.stats())
}

/// Each second, a burst of a few more jobs than the queue holds.
async fn make_own_load(service: Arc<Service>) {
    let burst = (QUEUE_PER_THREAD + 2) * service.pool.current_num_threads();
    while !service.own_load.is_cancelled() {
        let start = |service: Arc<Service>| async move { service.answer(USUAL_JOB).await };
        std::iter::repeat_n(&service, burst)
            .cloned()
            .map(start)
            .collect::<JoinSet<_>>()
            .join_all()
            .await;
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// Listens from the call on, and not only from the first poll.
fn ctrl_c() -> io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let mut signals = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt())?;
    #[cfg(windows)]
    let mut signals = tokio::signal::windows::ctrl_c()?;
    Ok(async move { _ = signals.recv().await })
}

/// Takes only a literal address, so that it is plain who can connect.
pub async fn listen(address: &str) -> anyhow::Result<TcpListener> {
    let address: SocketAddr = address
        .parse()
        .with_context(|| format!("{address:?} is no address: give one like {DEFAULT_ADDRESS}"))?;
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
}

/// Serves until Ctrl-C, and returns the drained pool's figures.
pub async fn serve(listener: TcpListener) -> anyhow::Result<Stats> {
    let (service, interrupted) = (Arc::new(Service::new()?), ctrl_c()?);
    println!("listening on http://{}", listener.local_addr()?);

    let routes = Router::new()
        .route("/", get(job))
        .route("/primes/{below}", get(job))
        .route("/batch/{below}", post(batch))
        .route("/metrics", get(metrics))
        .route("/stats", get(stats))
        .with_state(Arc::clone(&service));
    let draining = CancelToken::new();
    let server = axum::serve(listener, routes).with_graceful_shutdown(draining.cancelled());
    let server = tokio::spawn(server.into_future());
    let own_load = tokio::spawn(make_own_load(Arc::clone(&service)));

    interrupted.await;
    println!("draining");
    own_load.abort();
    draining.cancel();
    // First the requests under way get their answers, and then the pool cancels what is left.
    match tokio::time::timeout(GRACE, server).await {
        Ok(served) => served??,
        Err(_) => eprintln!("closing the connections that are still open after {GRACE:?}"),
    }
    service.pool.shutdown_now_async().await;
    Ok(service.pool.stats())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let address = std::env::args().nth(1).unwrap_or_else(|| DEFAULT_ADDRESS.into());
    println!("{}", serve(listen(&address).await?).await?);
    Ok(())
}
