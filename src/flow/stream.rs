//! The public face of a stream.

use std::convert::Infallible;
use std::{fmt, iter};

use super::inlet::Pump;
use super::live::{self, Reader};
use super::pipe::{Pipe, Settings};
use super::stages::{Stages, ThenSerial, ThenStep};
use super::step::{FilterMap, MapInit};
use crate::sched::Producer;
use crate::sys::{CachePadded, Mutex};

/// Passes the items of any iterator through stages on the pool, and delivers the results in order,
/// in constant memory.
///
/// The source and the sink run on the calling thread, so neither has to be `Send`, and the source
/// may be endless. Source, stages and sink may all borrow and fork. See [`Stream`] for the stages
/// and the settings.
///
/// ```
/// let text = "3 1 4 1 5";
/// let mut squares = Vec::new();
/// leafcutter::stream(text.split(' '))
///     .map(|word| word.parse::<u32>().unwrap().pow(2))
///     .for_each(|square| squares.push(square));
/// assert_eq!(squares, [9, 1, 16, 1, 25]);
/// ```
pub fn stream<I: IntoIterator>(source: I) -> Stream<I::IntoIter> {
    Stream { source: source.into_iter(), stages: (), settings: Settings::default(), reader: None }
}

/// A source, its stages and its settings. See [`stream`].
///
/// Adjacent parallel stages are fused, so an item goes through them on one thread. Settings apply
/// to the whole stream, wherever they are written. While the caller waits for a result, it runs
/// only this stream's items and what they fork.
#[must_use = "a stream does nothing until `for_each`, `try_for_each` or `collect`"]
pub struct Stream<I: Iterator, S = ()> {
    pub(super) source: I,
    stages: S,
    pub(super) settings: Settings,
    reader: Option<Reader<I>>,
}

impl<I: Iterator<Item: Send>, S: Stages<I::Item>> Stream<I, S> {
    fn then<N>(self, add: impl FnOnce(S) -> N) -> Stream<I, N> {
        let Stream { source, stages, settings, reader } = self;
        Stream { source, stages: add(stages), settings, reader }
    }

    /// Adds a stage that calls `f` on the pool, for many items at once.
    pub fn map<R, F>(self, f: F) -> Stream<I, impl Stages<I::Item, Output = R>>
    where
        R: Send,
        F: Fn(S::Output) -> R + Sync,
    {
        self.filter_map(move |item| Some(f(item)))
    }

    /// Adds a stage that drops, on the pool, the items for which `keeps` is false.
    pub fn filter<F>(self, keeps: F) -> Stream<I, impl Stages<I::Item, Output = S::Output>>
    where
        F: Fn(&S::Output) -> bool + Sync,
    {
        self.filter_map(move |item| keeps(&item).then_some(item))
    }

    /// Like [`map`](Self::map), but passes on only the results that are `Some`.
    pub fn filter_map<R, F>(self, f: F) -> Stream<I, impl Stages<I::Item, Output = R>>
    where
        R: Send,
        F: Fn(S::Output) -> Option<R> + Sync,
    {
        self.then(|stages| ThenStep(stages, FilterMap(f)))
    }

    /// Like [`map`](Self::map), where `f` also gets a value that no other call is using, such as a
    /// buffer.
    ///
    /// `init` makes at most one for each thread that runs the stage. They are used again until the
    /// stream ends, and are then dropped on the caller.
    ///
    /// ```
    /// let sorted: Vec<String> = leafcutter::stream(["leaf", "cutter"])
    ///     .map_init(Vec::new, |letters, word| {
    ///         letters.extend(word.chars());
    ///         letters.sort();
    ///         letters.drain(..).collect()
    ///     })
    ///     .collect();
    /// assert_eq!(sorted, ["aefl", "certtu"]);
    /// ```
    pub fn map_init<V, R, N, F>(self, init: N, f: F) -> Stream<I, impl Stages<I::Item, Output = R>>
    where
        V: Send,
        R: Send,
        N: Fn() -> V + Sync,
        F: Fn(&mut V, S::Output) -> R + Sync,
    {
        self.then(|stages| ThenStep(stages, MapInit::new(init, f)))
    }

    /// Adds a stage that calls `f` for one item at a time, in source order, while the other stages
    /// go on. It runs on the pool, and not always on the same thread.
    ///
    /// ```
    /// let mut offset = 0;
    /// let index: Vec<String> = leafcutter::stream(["a", "bcd", "ef"])
    ///     .map(str::to_uppercase)
    ///     .serial(|word| {
    ///         offset += word.len();
    ///         (offset - word.len(), word)
    ///     })
    ///     .map(|(offset, word)| format!("{offset}: {word}"))
    ///     .collect();
    /// assert_eq!(index, ["0: A", "1: BCD", "4: EF"]);
    /// ```
    pub fn serial<R, F>(self, f: F) -> Stream<I, impl Stages<I::Item, Output = R>>
    where
        R: Send,
        F: FnMut(S::Output) -> R + Send,
    {
        self.then(|stages| ThenSerial(stages, Mutex::new(f)))
    }
}

impl<I: Iterator<Item: Send>, S> Stream<I, S> {
    /// Sets the most items that are alive at once in all stages, from their pull until the sink
    /// returns.
    ///
    /// The default starts at twice the thread count. It grows while items take microseconds, to at
    /// most 1,024 per thread, and shrinks again when they slow down.
    ///
    /// # Panics
    /// If `items` is 0.
    #[track_caller]
    pub fn window(mut self, items: usize) -> Self {
        assert!(items > 0, "a stream's window must be at least 1, but it is 0");
        self.settings.window = Some(items as u64);
        self
    }

    /// Delivers results as they finish, so that a slow item holds up no other. Serial stages still
    /// see the items in source order.
    pub fn unordered(mut self) -> Self {
        self.settings.is_unordered = true;
        self
    }

    /// Reads the source on a thread of its own, so that no result waits for the next input. Use it
    /// for a source that blocks, such as a channel or a growing file.
    ///
    /// The source may borrow, so the stream cannot return before the reader has. After an error or
    /// a panic, **the call waits for a blocked `next` to return**, drops that item and pulls no
    /// more. If that may never happen, use [`live_detached`](Self::live_detached).
    ///
    /// ```
    /// let (requests, inbox) = std::sync::mpsc::channel();
    /// requests.send(27).unwrap();
    /// let (mut requests, mut steps) = (Some(requests), 0);
    /// // Each input depends on the last result.
    /// leafcutter::stream(inbox)
    ///     .live()
    ///     .map(|n: u64| if n % 2 == 0 { n / 2 } else { 3 * n + 1 })
    ///     .for_each(|n| {
    ///         steps += 1;
    ///         match n {
    ///             1 => requests = None,
    ///             _ => requests.as_ref().unwrap().send(n).unwrap(),
    ///         }
    ///     });
    /// assert_eq!(steps, 111);
    /// ```
    pub fn live(mut self) -> Self
    where
        I: Send,
    {
        self.reader = Some(live::scoped);
        self
    }

    /// Like [`live`](Self::live), but an error or a panic ends the call without waiting for the
    /// source.
    ///
    /// A reader that is blocked stays behind. When its `next` returns, it drops that item and the
    /// source, and ends. As it may outlive the call, the source inherits neither pool nor tokens.
    pub fn live_detached(mut self) -> Self
    where
        I: Send + 'static,
    {
        self.reader = Some(live::detached);
        self
    }
}

impl<I: Iterator<Item: Send>, S: Stages<I::Item>> Stream<I, S> {
    /// Runs the stream to its end, and gives each result to `sink` on the calling thread.
    ///
    /// # Panics
    /// A panic in any stage stops the stream. It resumes here, once the running items have ended
    /// and all others were dropped.
    pub fn for_each(self, mut sink: impl FnMut(S::Output)) {
        let Ok(()) = self.try_for_each(|result| {
            sink(result);
            Ok::<(), Infallible>(())
        });
    }

    /// Like [`for_each`](Self::for_each), but stops at the sink's first error and returns it.
    ///
    /// Nothing more is pulled or started. Running items finish, and their results are dropped.
    ///
    /// ```
    /// let mut sum = 0;
    /// let outcome = leafcutter::stream(["1", "2", "x", "4", "y"])
    ///     .map(|word| word.parse::<u32>().map_err(|_| word))
    ///     .try_for_each(|number| number.map(|number| sum += number));
    /// assert_eq!((outcome, sum), (Err("x"), 3));
    /// ```
    pub fn try_for_each<E>(
        self,
        mut sink: impl FnMut(S::Output) -> Result<(), E>,
    ) -> Result<(), E> {
        self.run(|results, producer| {
            for result in results {
                producer.maybe_blocking(|| sink(result))?;
            }
            Ok(())
        })
    }

    /// Gathers the results, as [`Iterator::collect`] does. Collecting into a `Result` or an
    /// `Option` stops the stream at the first failure.
    ///
    /// ```
    /// let numbers: Result<Vec<u32>, _> = leafcutter::stream(["1", "2"]).map(str::parse).collect();
    /// assert_eq!(numbers, Ok(vec![1, 2]));
    /// ```
    ///
    /// # Panics
    /// As for [`for_each`](Self::for_each).
    pub fn collect<C: FromIterator<S::Output>>(self) -> C {
        self.run(|results, producer| {
            let results = iter::from_fn(|| producer.working(|| results.next()));
            producer.maybe_blocking(|| results.collect())
        })
    }

    /// Has `consume` take results on the calling thread. They end early if a stage panics.
    fn run<V>(
        self,
        consume: impl FnOnce(&mut dyn Iterator<Item = S::Output>, &Producer<'_>) -> V,
    ) -> V {
        let Stream { mut source, stages, settings, reader } = self;
        // Every thread reads the closures, and this one writes its stack all the time.
        let stages = CachePadded::new(stages);
        Pipe::run(settings, &*stages, |inlet, outlet| {
            let producer = outlet.producer();
            match reader {
                None => consume(&mut Pump::new(&mut source, inlet, outlet), producer),
                Some(reader) => {
                    live::pump(source, reader, inlet, outlet, |results| consume(results, producer))
                }
            }
        })
    }
}

impl<I: Iterator, S> fmt::Debug for Stream<I, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream")
            .field("window", &self.settings.window)
            .field("is_unordered", &self.settings.is_unordered)
            .field("is_live", &self.reader.is_some())
            .finish_non_exhaustive()
    }
}
