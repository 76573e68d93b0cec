//! The end of a pipe that takes items.

use super::outlet::Outlet;
use super::pipe::Pipe;
use super::port::Sender;
use super::pulls::Pulls;
use super::supply::Supply;
use crate::Scope;
use crate::sys::clock::{self, Nanos};

/// The time for each item from which a `top_up` is worth its two readings of the clock for each.
const LEAST_TOP_UP_GAP: Nanos = 2_000;

pub(super) struct Inlet<'a, 's, 'p, T> {
    pub(super) pipe: &'s Pipe<'p>,
    pub(super) scope: &'a Scope<'s>,
    items: &'a mut Sender<'p, T>,
    pub(super) pulls: Pulls,
}

impl<'a, 's, 'p, T> Inlet<'a, 's, 'p, T> {
    pub(super) fn new(
        pipe: &'s Pipe<'p>,
        scope: &'a Scope<'s>,
        items: &'a mut Sender<'p, T>,
    ) -> Self {
        Inlet { pipe, scope, items, pulls: Pulls::new() }
    }

    /// Queues an item, and tells nobody. True if the source has turned too slow for the window.
    #[inline(always)]
    pub(super) fn push(&mut self, item: T) -> bool {
        self.items.push(Some(item));
        self.pulls.count(self.pipe)
    }
}

/// The results of a stream whose caller pulls the source.
pub(super) struct Pump<'a, 's, 'p, I: Iterator, R> {
    source: I,
    inlet: Inlet<'a, 's, 'p, I::Item>,
    outlet: Outlet<'a, 's, 'p, R>,
    /// Whether the source has filled the window of a slow stream, and has not been slow since.
    is_source_ahead: bool,
    /// The time and the number of deliveries at the end of the last wait.
    last_wait: (Nanos, u64),
    /// The caller's own time for each delivery between two waits, which is mostly the sink's.
    gap: Nanos,
}

impl<'a, 's, 'p, I: Iterator, R: 'p> Pump<'a, 's, 'p, I, R> {
    pub(super) fn new(
        source: I,
        inlet: Inlet<'a, 's, 'p, I::Item>,
        outlet: Outlet<'a, 's, 'p, R>,
    ) -> Self {
        Pump { source, inlet, outlet, is_source_ahead: false, last_wait: (0, 0), gap: 0 }
    }

    fn has_room(&self) -> bool {
        self.inlet.pulls.total() < self.outlet.allowance()
    }

    /// Pulls though results may be ready, or a slow sink would empty the window, and then wait for
    /// the stages. A source that blocks ends it, so that it holds ready results back only once.
    #[inline(never)]
    fn top_up(&mut self) {
        while self.is_source_ahead
            && self.has_room()
            && self.inlet.pipe.is_dry.get() == 0
            && !self.inlet.pipe.is_stopped()
            && self.outlet.prepare_to_pull()
        {
            let began = clock::now();
            self.pull();
            self.is_source_ahead = clock::now() - began < self.gap / 2;
        }
    }

    /// For a window that is full, or a source that has ended.
    fn wait(&mut self) {
        let (began, delivered) = (clock::now(), self.outlet.delivered());
        let (time, items) = (began - self.last_wait.0, delivered - self.last_wait.1);
        self.gap = time.checked_div(items).unwrap_or(self.gap);
        self.is_source_ahead = self.gap >= LEAST_TOP_UP_GAP;
        self.outlet.wait(|| false);
        self.last_wait = (clock::now(), delivered);
        self.inlet.pulls.leave_out(self.last_wait.0 - began);
    }

    #[inline(always)]
    fn pull(&mut self) {
        let Pump { source, inlet, outlet, .. } = self;
        let (pipe, producer) = (inlet.pipe, outlet.producer());
        let Some(item) = producer.maybe_blocking(|| source.next()) else {
            return pipe.is_dry.set(1);
        };
        if inlet.push(item) {
            outlet.shrink_window();
        }
        if inlet.pulls.are_sparse(pipe) {
            outlet.run_alone();
        } else {
            pipe.announce(inlet.scope, producer);
        }
    }
}

impl<'p, I: Iterator, R: 'p> Iterator for Pump<'_, '_, 'p, I, R> {
    type Item = R;

    #[inline]
    fn next(&mut self) -> Option<R> {
        loop {
            if self.outlet.settle()
                && self.is_source_ahead
                && self.outlet.is_running_dry(self.inlet.pulls.total())
            {
                self.top_up();
            }
            if self.inlet.pipe.is_stopped() {
                return None;
            }
            match self.outlet.take() {
                Some(Some(result)) => return Some(result),
                Some(None) => continue,
                None => {}
            }
            let (is_dry, pulled) = (self.inlet.pipe.is_dry.get() != 0, self.inlet.pulls.total());
            if is_dry && self.outlet.delivered() == pulled {
                return None;
            } else if is_dry || !self.has_room() {
                self.wait();
            } else if self.outlet.prepare_to_pull() {
                // This pull is not timed.
                self.is_source_ahead = false;
                self.pull();
            }
        }
    }
}
