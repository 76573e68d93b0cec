//! The `service` example, on loopback. Its source is compiled in, so that no stale binary can be
//! tested.
#![cfg(all(unix, feature = "prometheus"))]

mod common;
#[allow(dead_code, reason = "the test stands in for `main`")]
#[path = "../examples/service.rs"]
mod service;

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use common::{until, watchdog};
use tokio::runtime::Runtime;

const ENDLESS_JOB: &str = "/primes/4294967295";

struct Client(SocketAddr);

impl Client {
    fn send(&self, path: &str) -> TcpStream {
        self.request("GET", path)
    }

    fn request(&self, method: &str, path: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.0).unwrap();
        stream.write_all(format!("{method} {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
        stream
    }

    fn metric(&self, name: &str) -> u64 {
        let (_, page) = answer(self.send("/metrics"));
        let series = format!("leafcutter_{name}{{pool=\"primes\"}} ");
        page.lines().find_map(|line| line.strip_prefix(&series)).unwrap().parse().unwrap()
    }
}

fn answer(mut stream: TcpStream) -> (u16, String) {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    (head.split(' ').nth(1).unwrap().parse().unwrap(), body.into())
}

#[test]
fn it_answers_beside_a_batch_sheds_times_out_and_drains() {
    watchdog(|| {
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(service::listen("127.0.0.1:0")).unwrap();
        let client = Client(listener.local_addr().unwrap());
        let server = runtime.spawn(service::serve(listener));

        until(|| client.metric("tasks_submitted_total") > 0);
        let capacity = client.metric("queue_capacity");
        assert_eq!(capacity, 4 * client.metric("workers_alive"));
        // The first real job ends the service's own load, whatever becomes of it.
        answer(client.send("/primes/0"));
        until(|| client.metric("queue_length") + client.metric("tasks_running") == 0);
        assert_eq!(answer(client.send("/primes/10000")), (200, "1229\n".into()));
        assert_eq!(answer(client.send("/primes/many")).0, 400);
        assert!(answer(client.send("/stats")).1.starts_with("pool \"primes\""));

        let counts = || ["tasks_submitted_total", "tasks_rejected_total"].map(|m| client.metric(m));
        let before = counts();
        let requests: Vec<_> = (0..2 * capacity).map(|_| client.send(ENDLESS_JOB)).collect();
        let statuses: Vec<_> = requests.into_iter().map(|request| answer(request).0).collect();
        let seen = [504, 503].map(|code| statuses.iter().filter(|&&s| s == code).count() as u64);
        assert!(seen[0] >= capacity && seen[1] > 0, "{statuses:?}");
        let after = counts();
        assert_eq!([after[0] - before[0], after[1] - before[1]], seen);

        let batch = |path| {
            let (status, file) = answer(client.request("POST", path));
            assert_eq!(status, 202);
            move || std::fs::read_to_string(file.trim_end())
        };
        let short = batch("/batch/150000");
        until(|| short().unwrap() == "100000 9592\n150000 13848\n");
        let endless = batch("/batch/4294967295");
        assert!(short().is_err());
        until(|| endless().unwrap().starts_with("100000 9592\n"));
        assert_eq!(answer(client.send("/primes/10000")), (200, "1229\n".into()));

        let (after, under_way) = (counts(), client.send(ENDLESS_JOB));
        until(|| counts()[0] > after[0]);
        // SAFETY: the call touches no memory, and the service handles the signal.
        assert_eq!(unsafe { libc::raise(libc::SIGINT) }, 0);
        assert_eq!(answer(under_way).0, 504);
        let drained = runtime.block_on(server).unwrap().unwrap();
        assert_eq!((drained.workers_alive, drained.queued, drained.running), (0, 0, 0));
    });
}

#[test]
fn a_bad_address_is_named() {
    let error = Runtime::new().unwrap().block_on(service::listen("nowhere")).unwrap_err();
    assert!(error.to_string().contains("\"nowhere\" is no address"), "{error}");
}
