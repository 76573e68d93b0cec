//! Runs a graph in a scope. Whoever finishes a node's last input is given the node.

use std::cmp::Reverse;
use std::mem;

use super::links::Links;
use super::ready::Ready;
use super::serial::{self, Next};
use super::store::Store;
use crate::pool::with_working_local;
use crate::sched::fork::{Scope, scope_on};
use crate::sched::wait::Waiter;
use crate::sched::{Local, current, pause};
use crate::sys::atomic::{AtomicBool, Ordering};
use crate::unwind::or_on_panic;

/// Returns once all nodes have run that can. A panic stops the graph, and resumes here.
pub(super) fn run<T: Send + Sync, E: Send>(store: &Store<'_, T, E>, stops_at_error: bool) {
    let threads = crate::current_num_threads();
    let (ready, is_stopped) = (Ready::new(threads), AtomicBool::new(false));
    let run = Run { store, ready, threads, stops_at_error, is_stopped };
    // Not in the body, whose thread would give its place away if it stayed there for long.
    let begin = |local: &Local| scope_on::<Waiter, _>(local, |s| s.spawn(|s| run.begin(s)));
    let (local, mut context) = (current::local(), current::child_context());
    current::watching(local, &mut context, &|| run.is_stopped(), || with_working_local(begin));
}

struct Run<'s, 'a, T, E> {
    store: &'s Store<'a, T, E>,
    ready: Ready,
    threads: usize,
    stops_at_error: bool,
    is_stopped: AtomicBool,
}

impl<T: Send + Sync, E: Send> Run<'_, '_, T, E> {
    #[inline]
    fn is_stopped(&self) -> bool {
        // Acquire: pairs with the Release in `stop`, and shows what the failing task wrote.
        self.is_stopped.load(Ordering::Acquire)
    }

    fn stop(&self) {
        // Release: pairs with the Acquire in `is_stopped`.
        self.is_stopped.store(true, Ordering::Release);
    }

    /// An error is kept before it stops the graph, or one that the stop causes could come first.
    ///
    /// # Safety
    /// As for `Store::perform`.
    #[inline(always)]
    unsafe fn perform(&self, node: u32) -> bool {
        // SAFETY: the caller's promise.
        let is_done = or_on_panic(|| unsafe { self.store.perform(node) }, || self.stop());
        if !is_done && self.stops_at_error {
            self.stop();
        }
        is_done
    }

    fn begin<'s>(&'s self, scope: &Scope<'s>) {
        if serial::is_worth_trying(self.store.edges.nodes().end, self.threads) {
            self.run_serially(scope);
        } else {
            let ready = self.link(None);
            if let Some(node) = self.offer(scope, ready.into_iter(), true) {
                self.run_from(scope, node);
            }
        }
    }

    fn run_serially<'s>(&'s self, scope: &Scope<'s>) {
        let (local, cursor, nodes) = (local(), &self.store.cursor, self.store.edges.nodes());
        scope.spawn(move |scope| {
            if cursor.watch(nodes.end, self.threads, || self.is_stopped()) {
                self.take_over(scope);
            }
        });
        for node in nodes {
            // SAFETY: the cursor is at this node, so all earlier ones are done.
            if !unsafe { self.perform(node) } {
                // Only the links can tell which nodes depend on this one.
                return self.take_over(scope);
            }
            match cursor.advance() {
                Next::Continue => attend(local),
                Next::Leave => return,
                Next::Finish => return self.finish_serial(scope, node),
            }
        }
    }

    fn take_over<'s>(&'s self, scope: &Scope<'s>) {
        let (cursor, nodes) = (&self.store.cursor, self.store.edges.nodes());
        if !self.is_stopped()
            && let Some(started) = cursor.take_over().filter(|node| nodes.contains(node))
        {
            let ready = self.link(Some(started));
            let is_done = cursor.hand_back(started);
            let freed = is_done.then(|| self.links().finish(started)).into_iter().flatten();
            self.offer(scope, ready.into_iter().chain(freed), false);
        }
    }

    #[cold]
    fn finish_serial<'s>(&'s self, scope: &Scope<'s>, node: u32) {
        self.offer(scope, self.links().finish(node), false);
    }

    /// Returns the nodes that are ready.
    fn link(&self, started: Option<u32>) -> Vec<u32> {
        let (links, ready) = Links::new(&self.store.edges, started);
        assert!(self.store.links.set(links).is_ok(), "a graph is linked once");
        ready
    }

    #[inline]
    fn links(&self) -> &Links {
        self.store.links.get().expect("the graph is linked")
    }

    /// Runs `node`, and after each node one that it has made ready, in a loop.
    fn run_from<'s>(&'s self, scope: &Scope<'s>, mut node: u32) {
        let (local, links) = (local(), self.links());
        while !self.is_stopped() {
            links.start(node);
            let start = self.ready.start(node);
            // SAFETY: the links have given the node to this thread, and hear of it below.
            if !unsafe { self.perform(node) } {
                return;
            }
            start.inspect(|&start| self.ready.record(start));
            let mut freed = links.finish(node);
            let Some(first) = freed.next() else { return };
            if self.ready.is_ordered() {
                let next = self.offer(scope, [first].into_iter().chain(freed), true);
                let Some(next) = next else { return };
                node = next;
            } else {
                node = first;
                for mut other in freed {
                    if links.rank(other) > links.rank(node) {
                        mem::swap(&mut other, &mut node);
                    }
                    self.spawn(scope, other);
                }
            }
            attend(local);
        }
    }

    #[inline]
    fn spawn<'s>(&'s self, scope: &Scope<'s>, node: u32) {
        scope.spawn(move |scope| self.run_from(scope, node));
    }

    /// Has `nodes` start in order of rank. See `Ready::add` for the result.
    #[inline(never)]
    fn offer<'s>(
        &'s self,
        scope: &Scope<'s>,
        nodes: impl Iterator<Item = u32>,
        goes_on: bool,
    ) -> Option<u32> {
        let links = self.links();
        let ranked = nodes.map(|node| (links.rank(node), Reverse(node)));
        let (next, tasks) = self.ready.add(ranked, goes_on);
        for _ in 0..tasks {
            scope.spawn(move |scope| {
                if let Some(node) = self.ready.take(|other| self.spawn(scope, other)) {
                    self.run_from(scope, node);
                }
            });
        }
        next
    }
}

#[inline]
fn local<'call>() -> &'call Local {
    current::local().expect("a task runs in a pool")
}

/// A run of nodes forks nothing, but must still answer thieves and urgent tasks.
#[inline(always)]
fn attend(local: &Local) {
    if local.top().is_null() { pause::point() } else { local.attend_now() }
}
