//! Loom's threads, and scoped ones on top of them.

use std::cell::RefCell;
use std::io;

pub(crate) use loom::thread::*;

#[derive(Default)]
pub(crate) struct Scope(RefCell<Vec<Option<JoinHandle<()>>>>);

pub(crate) struct ScopedJoinHandle<'scope>(&'scope Scope, usize);

impl ScopedJoinHandle<'_> {
    pub(crate) fn join(self) -> std::thread::Result<()> {
        let thread = self.0.0.borrow_mut()[self.1].take();
        thread.expect("only the handle takes it").join()
    }
}

pub(crate) fn scope(body: impl FnOnce(&Scope)) {
    let scope = Scope::default();
    body(&scope);
    scope.0.take().into_iter().flatten().for_each(|thread| thread.join().unwrap());
}

pub(crate) struct Builder;

impl Builder {
    pub(crate) fn new() -> Builder {
        Builder
    }

    pub(crate) fn name(self, _: String) -> Builder {
        self
    }

    pub(crate) fn spawn(self, f: impl FnOnce() + 'static) -> io::Result<JoinHandle<()>> {
        Ok(loom::thread::spawn(f))
    }

    pub(crate) fn spawn_scoped(
        self,
        scope: &Scope,
        f: impl FnOnce(),
    ) -> io::Result<ScopedJoinHandle<'_>> {
        // SAFETY: the source also builds with std's `scope`, which checks what `f` borrows.
        let f: Box<dyn FnOnce()> = unsafe { std::mem::transmute(Box::new(f) as Box<dyn FnOnce()>) };
        let thread = self.spawn(f)?;
        scope.0.borrow_mut().push(Some(thread));
        Ok(ScopedJoinHandle(scope, scope.0.borrow().len() - 1))
    }
}
