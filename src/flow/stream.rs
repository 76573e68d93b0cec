//! The public face of a stream.

use std::convert::Infallible;
use std::fmt;

use super::live::{self, Reader};
use super::pipe::{Pipe, Settings};

/// Maps the items of any iterator on the pool, and delivers the results in order, in constant
/// memory.
///
/// The source and the sink run on the calling thread, so neither has to be `Send`, and the source
/// may be endless. All three stages may borrow and may fork. See [`Stream`] for the settings.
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
    Stream { source: source.into_iter(), f: (), settings: Settings::default(), reader: None }
}

/// A source, its settings and, after [`map`](Self::map), the step to run on the pool. See
/// [`stream`].
///
/// An item can start as soon as it is pulled, and ready results are delivered before each pull.
/// While the caller waits for a result, it runs only this stream's items and what they fork.
#[must_use = "a stream does nothing until `for_each` or `try_for_each`"]
pub struct Stream<I: Iterator, F = ()> {
    pub(super) source: I,
    f: F,
    pub(super) settings: Settings,
    reader: Option<Reader<I>>,
}

impl<I: Iterator<Item: Send>> Stream<I> {
    /// Sets the step that runs on the pool, once for each item.
    pub fn map<R: Send, F: Fn(I::Item) -> R + Sync>(self, f: F) -> Stream<I, F> {
        Stream { source: self.source, f, settings: self.settings, reader: self.reader }
    }
}

impl<I: Iterator<Item: Send>, F> Stream<I, F> {
    /// Sets the most items that are alive at once, from their pull until the sink returns.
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

    /// Delivers results as they finish, so that a slow item holds up no other.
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

impl<I: Iterator<Item: Send>, R: Send, F: Fn(I::Item) -> R + Sync> Stream<I, F> {
    /// Runs the stream to its end, and gives each result to `sink` on the calling thread.
    ///
    /// # Panics
    /// A panic in any stage stops the stream. It resumes here, once the running items have ended
    /// and all others were dropped.
    pub fn for_each(self, mut sink: impl FnMut(R)) {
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
    pub fn try_for_each<E>(self, sink: impl FnMut(R) -> Result<(), E>) -> Result<(), E> {
        let Stream { mut source, f, settings, reader } = self;
        Pipe::run(settings, f, |inlet, outlet| match reader {
            None => inlet.pump(&mut source, outlet, sink),
            Some(reader) => live::pump(source, reader, inlet, outlet, sink),
        })
    }
}

impl<I: Iterator, F> fmt::Debug for Stream<I, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream")
            .field("window", &self.settings.window)
            .field("is_unordered", &self.settings.is_unordered)
            .field("is_live", &self.reader.is_some())
            .finish_non_exhaustive()
    }
}
