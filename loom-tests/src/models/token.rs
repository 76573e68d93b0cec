//! Cancel tokens.

use crate::harness::{Model, Task, race};
use crate::sched::idle::suspend::Lend;
use crate::task::{CancelToken, block_on};

#[test]
fn cancel_against_listening_to_a_new_child() {
    Model::unbounded().check(|| {
        let (token, called, child) = (CancelToken::new(), Task::new(), std::cell::OnceCell::new());
        let listen = || child.get_or_init(|| token.child()).listen(0, Box::new(called.runner()));
        race(&[&listen, &|| token.cancel()]);
        assert!(child.get().unwrap().is_cancelled());
        called.assert_done();
    });
}

#[test]
fn cancel_against_awaiting() {
    Model::bounded(3).check(|| {
        let token = CancelToken::new();
        race(&[&|| block_on(token.cancelled(), Lend::Nowhere, None).unwrap(), &|| token.cancel()]);
    });
}

#[test]
fn cancel_shows_what_came_before() {
    Model::unbounded().check(|| {
        let (token, reason) = (CancelToken::new(), Task::new());
        let cancel = || {
            reason.run();
            token.cancel();
        };
        race(&[&|| _ = token.is_cancelled().then(|| reason.assert_done()), &cancel]);
    });
}
