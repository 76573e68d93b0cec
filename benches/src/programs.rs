//! Whole programs, each written as phases of "n items through a function". This file needs only
//! std, as the rayon program in `compat/bench` includes it too.
//!
//! Inputs are leaked, so that the same item can be a borrowed or an owned task.

use std::array;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, RwLock};

/// What a phase does for each index.
pub trait Item<R>: Fn(usize) -> R + Clone + Send + Sync + 'static {}
impl<R, F: Fn(usize) -> R + Clone + Send + Sync + 'static> Item<R> for F {}

/// What an item returns.
pub trait Output: Default + Send + 'static {}
impl<R: Default + Send + 'static> Output for R {}

/// A way to run a phase.
pub trait Interface {
    /// The results of `item` for `0..count`, in order.
    fn phase<R: Output>(count: usize, item: impl Item<R>) -> Vec<R>;
}

/// Runs a program on the input that it was made with, and returns a checksum.
pub type Call = Box<dyn FnMut() -> u64>;

/// A name, a small and a large size, and what makes the input for a size.
pub type Program = (&'static str, [(&'static str, usize); 2], fn(usize) -> Call);

pub fn all<I: Interface>() -> [Program; 8] {
    let sizes = |small, large| [("small", small), ("large", large)];
    [
        ("ray tracer", sizes(24, 320), ray_tracer::<I>),
        ("graph search", sizes(4_000, 300_000), graph_search::<I>),
        ("k-means", sizes(1_024, 65_536), k_means::<I>),
        ("stencil", sizes(64, 1_024), stencil::<I>),
        ("branch and bound", sizes(9, 13), branch_and_bound::<I>),
        ("parsing", sizes(24, 1_500), parsing::<I>),
        ("sparse product", sizes(200, 10_000), sparse_product::<I>),
        ("game loop", sizes(512, 16_384), game_loop::<I>),
    ]
}

fn random(seed: usize) -> usize {
    let mix = |value: u64| (value ^ (value >> 32)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (mix(mix(seed as u64 + 1)) >> 33) as usize
}

/// A point in the cube from -1 to 1.
fn point<const N: usize>(seed: usize) -> [f32; N] {
    array::from_fn(|axis| (random(seed * N + axis) % 2001) as f32 / 1000.0 - 1.0)
}

fn table<T>(count: usize, entry: impl FnMut(usize) -> T) -> &'static [T] {
    (0..count).map(entry).collect::<Vec<_>>().leak()
}

/// Depends on the order, so that a misplaced result shows.
fn checksum(values: impl IntoIterator<Item = u64>) -> u64 {
    values.into_iter().fold(0, |sum, value| sum.wrapping_mul(31).wrapping_add(value))
}

fn dot<const N: usize>(a: [f32; N], b: [f32; N]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add_scaled<const N: usize>(a: [f32; N], scale: f32, b: [f32; N]) -> [f32; N] {
    array::from_fn(|axis| a[axis] + scale * b[axis])
}

fn squared_distance<const N: usize>(a: [f32; N], b: [f32; N]) -> f32 {
    let gap = add_scaled(a, -1.0, b);
    dot(gap, gap)
}

/// One phase, with an item for each row of a picture of mirror balls. The middle rows cost most.
fn ray_tracer<I: Interface>(side: usize) -> Call {
    const RADIUS: f32 = 0.25;
    let balls = table(40, point::<3>);
    let shade = move |x: usize, y: usize| {
        let [x, y] = [x, y].map(|at| at as f32 / side as f32 - 0.5);
        let mut origin = [0.0, 0.0, -3.0];
        let mut ray = add_scaled([0.0; 3], (x * x + y * y + 1.0).sqrt().recip(), [x, y, 1.0]);
        let mut light = 1.0;
        for _bounce in 0..8 {
            let hits = balls.iter().filter_map(|&centre| {
                let offset = add_scaled(centre, -1.0, origin);
                let along = dot(offset, ray);
                let depth = RADIUS * RADIUS + along * along - dot(offset, offset);
                (depth > 0.0 && along > 0.0).then(|| (along - depth.sqrt(), centre))
            });
            let Some((reach, centre)) = hits.min_by(|a, b| a.0.total_cmp(&b.0)) else { break };
            origin = add_scaled(origin, reach, ray);
            let normal = add_scaled(origin, -1.0, centre);
            ray = add_scaled(ray, -2.0 * dot(ray, normal) / (RADIUS * RADIUS), normal);
            light *= 0.8;
        }
        (light * (ray[1] + 1.0) * 127.0) as u64
    };
    Box::new(move || checksum(I::phase(side, move |y| checksum((0..side).map(|x| shade(x, y))))))
}

/// A phase for each level of a breadth-first search, which swells from one item and shrinks again.
fn graph_search<I: Interface>(nodes: usize) -> Call {
    const NODES_PER_ITEM: usize = 64;
    let edges = table(nodes, |node| array::from_fn::<_, 4, _>(|k| random(node * 4 + k) % nodes));
    let seen = table(nodes, |_| AtomicBool::new(false));
    Box::new(move || {
        seen.iter().enumerate().for_each(|(node, seen)| seen.store(node == 0, Relaxed));
        let (mut level, mut widths) = (Arc::new(vec![0]), vec![]);
        while !level.is_empty() {
            widths.push(level.len() as u64);
            let found = I::phase(level.len().div_ceil(NODES_PER_ITEM), move |item| {
                let batch = level[item * NODES_PER_ITEM..].iter().take(NODES_PER_ITEM);
                let is_new = |&to: &usize| !seen[to].load(Relaxed) && !seen[to].swap(true, Relaxed);
                batch.flat_map(|&node| edges[node]).filter(is_new).collect::<Vec<_>>()
            });
            level = Arc::new(found.concat());
        }
        checksum(widths)
    })
}

/// A phase for each round, with even items that return partial sums of a few hundred bytes.
fn k_means<I: Interface>(points: usize) -> Call {
    const POINTS_PER_ITEM: usize = 128;
    const CLUSTERS: usize = 12;
    let points = table(points, point::<4>);
    Box::new(move || {
        let mut centres: [_; CLUSTERS] = array::from_fn(|cluster| points[cluster]);
        for _round in 0..8 {
            let parts = I::phase(points.len() / POINTS_PER_ITEM, move |item| {
                let mut sums = [([0.0; 4], 0.0); CLUSTERS];
                for &point in &points[item * POINTS_PER_ITEM..][..POINTS_PER_ITEM] {
                    let gaps = centres.iter().map(|&centre| squared_distance(centre, point));
                    let nearest = gaps.zip(&mut sums).min_by(|a, b| a.0.total_cmp(&b.0));
                    let (sum, members) = nearest.expect("a cluster").1;
                    (*sum, *members) = (add_scaled(*sum, 1.0, point), *members + 1.0);
                }
                sums
            });
            centres = array::from_fn(|cluster| {
                let parts = parts.iter().map(|part| part[cluster]);
                let share = parts.clone().map(|part| part.1).sum::<f32>().max(1.0).recip();
                parts.fold([0.0; 4], |mean, part| add_scaled(mean, share, part.0))
            });
        }
        checksum(centres.as_flattened().iter().map(|value| value.to_bits().into()))
    })
}

/// Heat on a ring of bands, with a phase for each step. It is bound by memory, and gains if a band
/// stays on one core.
fn stencil<I: Interface>(side: usize) -> Call {
    const ROWS_PER_BAND: usize = 8;
    let bands = side / ROWS_PER_BAND;
    let grid = || table(bands, |_| RwLock::new(vec![0.0f32; ROWS_PER_BAND * side]));
    let grids = [grid(), grid()];
    let read = |band: &'static RwLock<Vec<f32>>| band.read().expect("no item panics");
    Box::new(move || {
        let write = |band: &'static RwLock<Vec<f32>>| band.write().expect("no item panics");
        I::phase(bands, move |band| write(&grids[0][band]).fill((1 + band % 7) as f32));
        let steps = (0..30).flat_map(|step| {
            let (from, to) = (grids[step % 2], grids[1 - step % 2]);
            I::phase(bands, move |band| {
                let [above, own, below] =
                    [bands - 1, 0, 1].map(|by| read(&from[(band + by) % bands]));
                let mut out = write(&to[band]);
                for (y, out) in out.chunks_mut(side).enumerate() {
                    let row = &own[y * side..][..side];
                    let up = if y == 0 {
                        above.rchunks(side).next()
                    } else {
                        own.chunks(side).nth(y - 1)
                    };
                    let down = own.chunks(side).nth(y + 1).unwrap_or(&below[..side]);
                    let around = row.windows(3).zip(&up.expect("a row")[1..]).zip(&down[1..]);
                    for (out, ((row, up), down)) in out[1..].iter_mut().zip(around) {
                        *out = 0.25 * (row[0] + row[2] + up + down);
                    }
                    (out[0], out[side - 1]) = (row[0], row[side - 1]);
                }
                u64::from(out[side / 2].to_bits())
            })
        });
        checksum(steps)
    })
}

/// The shortest tour, with an item for each choice of the first two stops. Items share the best
/// length so far, so their cost is very uneven and depends on their order.
fn branch_and_bound<I: Interface>(cities: usize) -> Call {
    struct Search {
        roads: &'static [&'static [u64]],
        shortest_exits: &'static [u64],
        best: AtomicU64,
    }

    impl Search {
        /// `bound` is the length so far, plus the shortest exit of each city still to be left.
        fn go(&self, from: usize, to: usize, unvisited: u32, bound: u64) -> Option<(u32, u64)> {
            let bound = bound + self.roads[from][to] - self.shortest_exits[from];
            (unvisited >> to & 1 == 1 && bound < self.best.load(Relaxed))
                .then_some((unvisited & !(1 << to), bound))
        }

        fn finish(&self, at: usize, (unvisited, bound): (u32, u64)) {
            if unvisited == 0 {
                self.best.fetch_min(bound + self.roads[at][0] - self.shortest_exits[at], Relaxed);
            }
            for to in (1..self.roads.len()).filter(|to| unvisited >> to & 1 == 1) {
                self.go(at, to, unvisited, bound).into_iter().for_each(|on| self.finish(to, on));
            }
        }
    }

    let road = |a, b| (squared_distance::<2>(point(a), point(b)).sqrt() * 1e4) as u64;
    let roads = table(cities, |a| table(cities, |b| if a == b { 1 << 40 } else { road(a, b) }));
    let shortest_exits = table(cities, |city| *roads[city].iter().min().expect("a road"));
    let search = &*Box::leak(Box::new(Search { roads, shortest_exits, best: AtomicU64::new(0) }));
    Box::new(move || {
        search.best.store(u64::MAX, Relaxed);
        let (stops, least) = (cities - 1, shortest_exits.iter().sum());
        I::phase(stops * stops, move |item| {
            let (first, second) = (1 + item / stops, 1 + item % stops);
            let (unvisited, bound) = search.go(0, first, (1 << cities) - 2, least)?;
            search.go(first, second, unvisited, bound).map(|on| search.finish(second, on))
        });
        search.best.load(Relaxed)
    })
}

/// One phase, with an item for each log file. Most files are short, and a few are long.
fn parsing<I: Interface>(files: usize) -> Call {
    let files = table(files, |file| {
        let line = |line| {
            let value = random(file << 16 | line);
            format!("host-{},{}.{:02}\n", value % 13, value % 977, value % 100)
        };
        (0..4 + 4_000 / (1 + random(file) % 200)).map(line).collect::<String>()
    });
    Box::new(move || {
        let totals = I::phase(files.len(), move |file| {
            let mut totals = HashMap::<String, f64>::new();
            for (host, value) in files[file].lines().filter_map(|line| line.split_once(',')) {
                *totals.entry(host.into()).or_default() += value.parse::<f64>().expect("a number");
            }
            totals
        });
        checksum(totals.iter().map(|file| file.values().map(|&total| total as u64).sum()))
    })
}

/// The square of a sparse matrix, with a tiny item for each row, which allocates its result.
fn sparse_product<I: Interface>(rows: usize) -> Call {
    let matrix = table(rows, |row| {
        let entry = |k| (random(row << 8 | k) % rows, 1.0 + k as f64);
        table(3 + 120 / (1 + random(row) % 100), entry)
    });
    Box::new(move || {
        let product = I::phase(rows, move |row| {
            let mut terms = vec![];
            for &(middle, a) in matrix[row] {
                terms.extend(matrix[middle].iter().map(|&(column, b)| (column, a * b)));
            }
            terms.sort_unstable_by_key(|term| term.0);
            let columns = terms.chunk_by(|a, b| a.0 == b.0);
            columns.map(|run| (run[0].0, run.iter().map(|term| term.1).sum())).collect::<Vec<_>>()
        });
        checksum(product.iter().map(|row: &Vec<(usize, f64)>| row.len() as u64 + row[0].1 as u64))
    })
}

/// Frames of two short bursts, steering and culling, each followed by serial work.
fn game_loop<I: Interface>(boids: usize) -> Call {
    const FLOCK: usize = 32;
    let start = table(boids / FLOCK, |flock| array::from_fn(|boid| point(flock * FLOCK + boid)));
    Box::new(move || {
        let mut flocks: Arc<Vec<[[f32; 2]; FLOCK]>> = Arc::new(start.to_vec());
        let frames = (0..10).map(|_| {
            let before = Arc::clone(&flocks);
            flocks = Arc::new(I::phase(flocks.len(), move |flock| {
                before[flock].map(|boid| {
                    before[flock].iter().fold(boid, |moved, &other| {
                        let push = 1e-4 / (0.01 + squared_distance(boid, other));
                        add_scaled(moved, push, add_scaled(boid, -1.0, other))
                    })
                })
            }));
            let everyone = flocks.as_flattened();
            let sum = everyone.iter().fold([0.0; 2], |sum, &boid| add_scaled(sum, 1.0, boid));
            let (camera, after) = (sum.map(|sum| sum / boids as f32), Arc::clone(&flocks));
            let visible = I::phase(flocks.len(), move |flock| {
                let gaps = after[flock].iter().map(|&boid| squared_distance(boid, camera));
                gaps.filter(|&gap| gap < 0.6).map(f32::to_bits).collect::<Vec<_>>()
            });
            let mut by_depth = visible.concat();
            by_depth.sort_unstable();
            checksum(by_depth.into_iter().map(u64::from))
        });
        checksum(frames)
    })
}
