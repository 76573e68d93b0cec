//! The memory of tasks that come in a flood.

use crate::harness::{Model, race};
use crate::task::slab::Carver;

/// Freeing the slab drops its count, which loom checks against the other threads' releases.
#[test]
fn last_share_frees_the_slab() {
    Model::unbounded().check(|| {
        let carver = Carver::new();
        let pieces = [(); 2].map(|()| carver.carve::<u64>().unwrap().1);
        let carver = std::cell::Cell::new(Some(carver));
        let free = |piece: usize| unsafe { Carver::new().free(pieces[piece]) };
        race(&[&|| drop(carver.take()), &|| free(0), &|| free(1)]);
    });
}
