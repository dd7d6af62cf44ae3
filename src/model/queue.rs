//! Where attempts wait for a worker.

use serde::{Deserialize, Serialize};

use crate::units::{Count, Seconds};

part! {
    /// Where attempts wait for a worker.
    #[derive(Copy, Default)]
    Queue {} {
        /// How many attempts may wait, not counting those in service. Zero means no waiting.
        limit(u64): Option<Count> = None,
        /// Which waiting attempt a free worker takes.
        order(Order): Order = Order::Fifo,
        /// Drops, for free, an attempt whose caller has less than this left when a worker takes it.
        min_time_left(Seconds): Option<Seconds> = None,
        /// Rejects an attempt that has waited this long, as a connection pool's acquire timeout does.
        max_wait(Seconds): Option<Seconds> = None,
        /// Whether clients of higher `priority` go first, and push the lowest out of a full queue.
        by_priority(bool): bool = false,
    }
}

impl Queue {
    /// Unbounded, and first in, first out.
    pub fn new() -> Self {
        Self::default()
    }
}

/// Which waiting attempt a free worker takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Order {
    /// The oldest.
    #[default]
    Fifo,
    /// The newest.
    Lifo,
    /// The oldest, but the newest while the oldest has waited longer than this.
    #[non_exhaustive]
    LifoAfter(Seconds),
}

impl Order {
    /// The newest first, while the oldest has waited longer than this.
    pub fn lifo_after(wait: Seconds) -> Self {
        Self::LifoAfter(wait)
    }
}
