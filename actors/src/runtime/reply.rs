//! How an answer gets back to whoever asked.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

/// The way back for one answer. Dropping it tells the caller that none will come.
pub struct Reply<T> {
    slots: Arc<Mutex<Slots<T>>>,
    index: usize,
    answer: Option<T>,
}

/// Waits for several answers at the cost of one wake-up. They come in the order of their replies.
pub struct Gather<T>(Arc<Mutex<Slots<T>>>);

/// The future of one answer. The question has been asked whether or not this is awaited.
pub struct Answer<T>(Gather<T>);

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the actor that was asked has restarted, is overloaded or is out of service")]
pub struct Unanswered;

struct Slots<T> {
    answers: Vec<Option<T>>,
    pending: usize,
    waker: Option<Waker>,
}

impl<T> Reply<T> {
    /// Whether whoever asked for this one answer has stopped waiting.
    pub fn is_abandoned(&self) -> bool {
        Arc::strong_count(&self.slots) == 1
    }

    pub fn send(mut self, answer: T) {
        self.answer = Some(answer);
    }
}

impl<T> Drop for Reply<T> {
    fn drop(&mut self) {
        let mut slots = self.slots.lock();
        slots.answers[self.index] = self.answer.take();
        slots.pending -= 1;
        let waker = if slots.pending == 0 { slots.waker.take() } else { None };
        drop(slots);
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

impl<T> Gather<T> {
    pub fn new() -> Self {
        Self::with_capacity(0)
    }

    pub fn with_capacity(replies: usize) -> Self {
        Self(Arc::new(Mutex::new(Slots { answers: Vec::with_capacity(replies), pending: 0, waker: None })))
    }

    pub fn reply(&self) -> Reply<T> {
        let mut slots = self.0.lock();
        slots.answers.push(None);
        slots.pending += 1;
        Reply { slots: self.0.clone(), index: slots.answers.len() - 1, answer: None }
    }

    /// A reply, and the future of its answer.
    pub fn one() -> (Reply<T>, Answer<T>) {
        let gather = Self::with_capacity(1);
        (gather.reply(), Answer(gather))
    }
}

impl<T> Default for Gather<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Future for Gather<T> {
    type Output = Vec<Option<T>>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut slots = self.0.lock();
        if slots.pending == 0 {
            return Poll::Ready(std::mem::take(&mut slots.answers));
        }
        if !slots.waker.as_ref().is_some_and(|waker| waker.will_wake(cx.waker())) {
            slots.waker = Some(cx.waker().clone());
        }
        Poll::Pending
    }
}

impl<T> Future for Answer<T> {
    type Output = Result<T, Unanswered>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(cx).map(|mut answers| answers.pop().flatten().ok_or(Unanswered))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn answers_keep_the_order_of_their_replies_and_a_dropped_one_is_missing() {
        let gather = Gather::new();
        let (first, second, third) = (gather.reply(), gather.reply(), gather.reply());
        tokio::spawn(async {
            third.send(3);
            drop(second);
            first.send(1);
        });
        assert_eq!(gather.await, [Some(1), None, Some(3)]);
    }
}
