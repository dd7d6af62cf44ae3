//! Where attempts wait for a worker.

use super::prelude::*;

part! {
    /// Where attempts wait for a worker.
    #[derive(Copy)]
    Queue {} {
        /// How many attempts may wait, not counting those in service. Zero means no waiting.
        limit(u64): Option<Count> = None,
        /// Which waiting attempt a free worker takes.
        order(Order): Order = Order::Fifo,
        /// Drops, for free, an attempt whose caller has less than this left when a worker takes it.
        min_time_left(Seconds): Option<Seconds> = None,
        /// Rejects an attempt that has waited this long, as a connection pool's acquire timeout does.
        max_wait(Seconds): Option<Seconds> = None,
        /// Rejects attempts that have waited long, while the queue never empties.
        codel(Codel): Option<Codel> = None,
        /// Whether clients of higher `priority` go first, and push the lowest out of a full queue.
        by_priority(bool): bool = false,
        /// With that, an attempt that has waited this long goes first whatever its priority, so that none starves.
        promote_after(Seconds): Option<Seconds> = None,
    }
}

impl Queue {
    /// Unbounded, and first in, first out.
    pub fn new() -> Self {
        Self::default()
    }
}

choice! {
    /// Which waiting attempt a free worker takes.
    #[derive(Copy, Default)]
    Order {
        /// The oldest.
        #[default]
        Fifo,
        /// The newest.
        Lifo,
        /// The oldest, but the newest while the oldest has waited longer than this.
        #[non_exhaustive]
        LifoAfter(wait: Seconds),
    }
}

impl Order {
    /// The newest first, while the oldest has waited longer than this.
    pub fn lifo_after(wait: Seconds) -> Self {
        Self::LifoAfter(wait)
    }
}

impl Queue {
    /// The seconds of waiting after which it serves in another order, if it ever does.
    pub(crate) fn turns_after(self) -> Option<f64> {
        if let Order::LifoAfter(wait) = self.order { Some(wait.as_secs()) } else { None }
    }
}

pub(super) const MECHANISM: Mechanism<Service> = Mechanism {
    validate: |at, Service { queue, .. }| {
        at.time(queue.min_time_left, "queue.min_time_left")?;
        at.period(queue.max_wait, "queue.max_wait")?;
        at.period(queue.promote_after, "queue.promote_after")?;
        let message = "there are no priorities to promote it past; add `by_priority: true`";
        at.ensure(queue.by_priority || queue.promote_after.is_none(), "queue.promote_after", message)?;
        if let Order::LifoAfter(wait) = queue.order { at.time(wait, "queue.order") } else { Ok(()) }
    },
    needs: |Service { queue, .. }| {
        vec![
            (matches!(queue.order, Order::LifoAfter(_)), "queue.order", Simulation),
            (queue.max_wait.is_some(), "queue.max_wait", if queue.order == Order::Fifo { Solver } else { Simulation }),
            (queue.by_priority, "queue.by_priority", Simulation),
        ]
    },
    answers_at_once: |Service { queue, .. }| {
        queue.limit.is_some() || queue.min_time_left.is_some() || queue.max_wait.is_some()
    },
    escapes_bounds: |_| false,
    cycle_time: |_| 0.0,
    worst_states: |_| vec![WorstState::FullQueue],
    thin: |Service { queue, .. }, share| queue.limit = queue.limit.map(|limit| limit.part(share.each)),
};
