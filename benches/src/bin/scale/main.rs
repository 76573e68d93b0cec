//! Shows how time and memory follow the size of a job and the number of threads. Arguments select
//! the tables whose name contains one of them.

mod memory;
mod sizes;
mod threads;

use std::env;

fn main() {
    let filters: Vec<String> = env::args().skip(1).collect();
    if let [flag, name, size] = &filters[..]
        && flag == sizes::JOB_FLAG
    {
        return sizes::time_job(name, size.parse().expect("a size"));
    }
    let tables: [(&str, fn()); 4] = [
        ("many tasks", sizes::many_tasks),
        ("many threads", sizes::many_threads),
        ("bytes per pending task", sizes::bytes_per_task),
        ("cost per call", threads::cost_per_call),
    ];
    for (name, print) in tables {
        if filters.is_empty() || filters.iter().any(|filter| name.contains(filter)) {
            println!("\n### {name}\n");
            print();
        }
    }
}

fn our_pool(threads: usize) -> leafcutter::Pool {
    leafcutter::Pool::builder().threads(threads).build().expect("a pool")
}

fn rayon_pool(threads: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("a pool")
}
