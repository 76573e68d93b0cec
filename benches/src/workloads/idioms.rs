//! Shapes that programs have every day, beyond plain sums and even recursion.

use std::hint::black_box;

use super::prelude::*;
use super::{join, scope};
use crate::kernels::{burn, mix, spot_check};

pub fn letters(bytes: &[u8]) -> u64 {
    let text: String = bytes.par_iter().map(|byte| char::from(b'a' + byte % 26)).collect();
    spot_check(text.as_bytes(), |&letter| letter.into())
}

pub fn table(side: usize) -> u64 {
    let cell = |at: usize| (0..5).fold(at as u64, |value, _| mix(value));
    let row = |y| (0..side).into_par_iter().map(|x| cell(x * y)).collect::<Vec<_>>();
    spot_check(&(0..side).into_par_iter().map(row).collect::<Vec<_>>(), |row| row[side / 2])
}

/// Five inner loops, of which one holds most of the work.
pub fn one_heavy_inner_loop(steps: u64) -> u64 {
    let inner = |steps| (0..200).into_par_iter().map(|at| burn(at, steps) >> 32).sum::<u64>();
    (0..5).into_par_iter().map(|outer| inner(if outer == 1 { steps } else { steps / 20 })).sum()
}

pub fn joins_between_serial_steps(steps: u64) -> u64 {
    (0..100).fold(0, |seed, _| {
        let (a, b) = join((), |()| burn(seed, steps), |()| burn(!seed, steps));
        burn(a ^ b, steps / 2)
    })
}

pub fn body_beside_its_task(steps: u64) -> u64 {
    let mut task = 0;
    let body = scope(|s| {
        s.spawn(|_| task = burn(1, steps));
        burn(2, steps)
    });
    task ^ body
}

/// Each task spawns the next, and then works.
pub fn chain(links: u64, steps: u64) -> u64 {
    fn link(scope: &super::Scope<'_>, left: u64, steps: u64) {
        if left > 0 {
            scope.spawn(move |scope| link(scope, left - 1, steps));
            black_box(burn(left, steps));
        }
    }
    scope(|s| link(s, links, steps));
    links
}
