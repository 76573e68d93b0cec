//! The cases, with their floors.

/// A case that runs `$call` in the workloads of each of these libraries.
macro_rules! case {
    ($name:expr, [$($library:ident),*], |$lib:ident| $call:expr) => {
        crate::harness::Case::new($name)$(.with(stringify!($library), || {
            use crate::libraries::$library as $lib;
            $call
        }))*
    };
    ($name:expr, |$lib:ident| $call:expr) => {
        case!($name, [serial, leafcutter, rayon], |$lib| $call)
    };
}

/// A case for every library that has a `join`.
macro_rules! join_case {
    ($name:expr, |$lib:ident| $call:expr) => {{
        #[cfg(feature = "forte")]
        let case = case!($name, [serial, leafcutter, rayon, chili, forte], |$lib| $call);
        #[cfg(not(feature = "forte"))]
        let case = case!($name, [serial, leafcutter, rayon, chili], |$lib| $call);
        case
    }};
}

/// A case for every library that has loops.
macro_rules! sum_case {
    ($name:expr, |$lib:ident| $call:expr) => {{
        let case = case!($name, |$lib| $call);
        #[cfg(feature = "micropool")]
        let case = case.with("micropool", || {
            use crate::libraries::micropool as $lib;
            $call
        });
        #[cfg(feature = "forkunion")]
        let case = case
            .with("forkunion", || {
                use crate::libraries::forkunion as $lib;
                $call
            })
            .surrounded_by(crate::libraries::forkunion::start_for);
        #[cfg(feature = "orx-parallel")]
        let case = case.with("orx-parallel", || {
            use crate::libraries::orx as $lib;
            $call
        });
        case
    }};
}

pub mod consumers;
pub mod fork_join;
pub mod graphs;
pub mod idioms;
pub mod loops;
pub mod methods;
pub mod permits;
pub mod scaling;
pub mod shared_machine;
pub mod sorts;
pub mod streams;
pub mod submit;
pub mod whole_programs;

/// A pool of each library, with default settings but for its size.
pub fn pools(threads: usize) -> (leafcutter::Pool, rayon::ThreadPool) {
    let ours = leafcutter::Pool::builder().threads(threads).build().expect("a pool");
    (ours, rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("a pool"))
}
