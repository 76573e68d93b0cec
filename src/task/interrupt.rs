//! Ends a wait when a token is cancelled or a deadline passes.

use std::sync::Arc;

use super::CancelToken;
use super::event::Event;
use super::timer::Timer;
use crate::sys::clock::Nanos;

/// Makes a call on either occasion, until it is dropped.
pub(super) struct Interrupt<'a> {
    token: Option<&'a CancelToken>,
    /// Boxed, so that its address is a key for the token and the timer.
    alarm: Box<Option<(&'a Timer, Nanos)>>,
}

impl<'a> Interrupt<'a> {
    pub(super) fn new(
        token: Option<&'a CancelToken>,
        alarm: Option<(&'a Timer, Nanos)>,
        call: impl FnOnce() + Clone + Send + 'static,
    ) -> Interrupt<'a> {
        let interrupt = Interrupt { token, alarm: Box::new(alarm) };
        if let Some(token) = token {
            token.listen(interrupt.key(), Box::new(call.clone()));
        }
        if let Some((timer, deadline)) = alarm {
            timer.set((deadline, interrupt.key()), Box::new(call));
        }
        interrupt
    }

    fn key(&self) -> usize {
        std::ptr::from_ref(&*self.alarm).addr()
    }
}

impl Drop for Interrupt<'_> {
    fn drop(&mut self) {
        if let Some(token) = self.token {
            token.unlisten(self.key());
        }
        if let Some((timer, deadline)) = *self.alarm {
            timer.clear((deadline, self.key()));
        }
    }
}

impl CancelToken {
    /// Resolves once the token is cancelled or has passed its deadline, on any executor.
    ///
    /// The future owns a clone of the token. The first wait for a deadline starts one timer thread
    /// for the process.
    ///
    /// ```
    /// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
    /// let token = leafcutter::CancelToken::with_timeout(std::time::Duration::from_millis(1));
    /// token.cancelled().await;
    /// assert!(token.is_cancelled());
    /// # });
    /// ```
    ///
    /// # Panics
    /// If the token has a deadline and the OS refuses that thread.
    pub fn cancelled(&self) -> impl Future<Output = ()> + Send + Sync + use<> {
        let token = self.clone();
        async move {
            if token.is_cancelled() {
                return;
            }
            let event = Arc::new(Event::default());
            let notifier = Arc::clone(&event);
            let alarm = token.deadline().map(|deadline| (Timer::global(), deadline));
            let _interrupt = Interrupt::new(Some(&token), alarm, move || notifier.notify_all());
            assert!(
                alarm.is_none_or(|(timer, _)| timer.has_thread()),
                "cannot start the thread that watches a token's deadline"
            );
            event.until(|| token.is_cancelled()).await;
        }
    }
}
