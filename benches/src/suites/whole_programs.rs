//! Whole programs through every interface, each against the nearest form that rayon has.

use std::convert::Infallible;
use std::sync::{LazyLock, mpsc};

use leafcutter::Group;

use crate::harness::{Bench, Case};
use crate::libraries;
use crate::programs::{self, Interface, Item, Output, Program};

/// Defines an interface by how it runs a phase.
macro_rules! interface {
    ($name:ident, |$count:ident, $item:ident| $phase:expr) => {
        struct $name;

        impl Interface for $name {
            fn phase<R: Output>($count: usize, $item: impl Item<R>) -> Vec<R> {
                $phase
            }
        }
    };
}

/// Halves down to single items.
macro_rules! by_join {
    ($name:ident, $library:ident) => {
        interface!($name, |count, item| {
            use libraries::$library::{Handle, enter, join};

            fn halve<R: Output>(
                handle: Handle,
                first: usize,
                slots: &mut [R],
                item: &impl Item<R>,
            ) {
                if slots.len() <= 1 {
                    return slots.iter_mut().for_each(|slot| *slot = item(first));
                }
                let (left, right) = slots.split_at_mut(slots.len() / 2);
                let middle = first + left.len();
                join(handle, |h| halve(h, first, left, item), |h| halve(h, middle, right, item));
            }
            filled(count, |slots| enter(|handle| halve(handle, 0, slots, &item)))
        });
    };
}

macro_rules! by_scope {
    ($name:ident, $library:ident) => {
        interface!($name, |count, item| {
            let item = &item;
            filled(count, |slots| {
                $library::scope(|s| {
                    for (at, slot) in slots.iter_mut().enumerate() {
                        s.spawn(move |_| *slot = item(at));
                    }
                })
            })
        });
    };
}

macro_rules! by_iterator {
    ($name:ident, $library:ident) => {
        interface!($name, |count, item| {
            use $library::prelude::*;
            (0..count).into_par_iter().map(item).collect()
        });
    };
}

fn filled<R: Output>(count: usize, fill: impl FnOnce(&mut [R])) -> Vec<R> {
    let mut slots: Vec<R> = (0..count).map(|_| R::default()).collect();
    fill(&mut slots);
    slots
}

interface!(Serial, |count, item| (0..count).map(item).collect());
by_join!(OurJoin, leafcutter);
by_join!(RayonJoin, rayon);
by_join!(ChiliJoin, chili);
by_scope!(OurScope, leafcutter);
by_scope!(RayonScope, rayon);
by_iterator!(OurIterator, leafcutter);
by_iterator!(RayonIterator, rayon);

interface!(OurStream, |count, item| {
    let mut results = Vec::with_capacity(count);
    leafcutter::stream(0..count).map(item).for_each(|result| results.push(result));
    results
});

// It has neither an order nor a window, so each item brings its slot.
interface!(RayonBridge, |count, item| {
    use rayon::prelude::*;
    filled(count, |slots| {
        slots.iter_mut().enumerate().par_bridge().for_each(|(at, slot)| *slot = item(at));
    })
});

// The rival is rayon's scope, which has no limit.
interface!(OurGroup, |count, item| by_group(Group::new(), count, &item));
interface!(RoomyGroup, |count, item| by_group(Group::new().limit(64), count, &item));

fn by_group<R: Output>(group: Group, count: usize, item: &impl Item<R>) -> Vec<R> {
    filled(count, |slots| {
        let Ok(()) = group.run(|group| {
            for (at, slot) in slots.iter_mut().enumerate() {
                group.spawn(move || {
                    *slot = item(at);
                    Ok::<(), Infallible>(())
                });
            }
        });
    })
}

static POOLS: LazyLock<(leafcutter::Pool, rayon::ThreadPool)> =
    LazyLock::new(|| super::pools(leafcutter::current_num_threads()));

interface!(OurSubmit, |count, item| {
    let submit = |at| {
        let item = item.clone();
        POOLS.0.submit(move || item(at)).expect("the pool accepts")
    };
    let tasks: Vec<_> = (0..count).map(submit).collect();
    tasks.into_iter().map(|task| task.join().expect("the task runs")).collect()
});

interface!(RayonSpawn, |count, item| {
    let (sender, receiver) = mpsc::channel();
    for at in 0..count {
        let (item, sender) = (item.clone(), sender.clone());
        POOLS.1.spawn(move || sender.send((at, item(at))).expect("the receiver waits"));
    }
    filled(count, |slots| receiver.iter().take(count).for_each(|(at, result)| slots[at] = result))
});

pub fn run(bench: &mut Bench) {
    let chili = [("chili", programs::all::<ChiliJoin>())];
    let roomy = [("limit 64", programs::all::<RoomyGroup>())];
    compare::<OurJoin, RayonJoin>(bench, "programs by join", &chili);
    compare::<OurScope, RayonScope>(bench, "programs by scope", &[]);
    compare::<OurIterator, RayonIterator>(bench, "programs by iterator", &[]);
    compare::<OurStream, RayonBridge>(bench, "programs by stream", &[]);
    compare::<OurGroup, RayonScope>(bench, "programs by group", &roomy);
    compare::<OurSubmit, RayonSpawn>(bench, "programs by submit", &[]);
}

fn compare<Ours: Interface, Rayon: Interface>(
    bench: &mut Bench,
    group: &'static str,
    others: &[(&'static str, [Program; 8])],
) {
    bench.group(group);
    let interface = group.rsplit(' ').next().expect("a last word");
    let usual = [
        ("serial", programs::all::<Serial>()),
        ("leafcutter", programs::all::<Ours>()),
        ("rayon", programs::all::<Rayon>()),
    ];
    for (at, (program, sizes, _)) in usual[0].1.into_iter().enumerate() {
        for (label, size) in sizes {
            let name = format!("{program}, {label}, {interface}");
            if bench.wants(&name) {
                let entrants = usual.iter().chain(others);
                let case = entrants.fold(Case::new(name), |case, (library, programs)| {
                    case.with(library, programs[at].2(size))
                });
                bench.run(case);
            }
        }
    }
}
