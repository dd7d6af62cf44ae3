//! Connections that calls wait for. When a model is read, each pool becomes a service of its own, so no engine sees one.

use super::prelude::*;

part! {
    /// The connections that one process keeps to a service. A call holds one until the answer comes.
    #[derive(Copy)]
    ConnectionPool {
        /// How many there are. A model may leave it to `bind`.
        size: Count | default,
    } {
        /// How long a call waits for one before it fails.
        max_wait(Seconds): Option<Seconds> = None,
    }
}

impl ConnectionPool {
    /// For which calls wait without limit.
    pub fn new(size: u64) -> Self {
        Self::with_defaults(Count::new(size))
    }
}
