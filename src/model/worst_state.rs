//! The worst states in which trouble can leave a system. Each mechanism names its own, and `check` starts from all.

/// A state of one service and the calls to it, from which a system might not come back by itself. Times are in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum WorstState {
    /// Its queue is past the patience of every caller, or full, and they have all retried.
    FullQueue,
    /// Each instance has at least so many waiting, for as long as the queue has room for them.
    Waiting(Depth),
    /// It has been overloaded for so long that a mechanism has acted or, if that is short, has not acted yet.
    OverloadedFor(f64),
    /// It has been a little over its capacity for a while, which opens no breaker and empties no budget.
    Strained,
    /// Each instance has been overloaded for this long, from its own moment on. So they come back one at a time, while the
    /// rest are restarting or ejected.
    OutOfStep(f64),
    /// Most of its instances have been gone for this long, and nothing else was wrong. The rest go on working, and so
    /// they, or those of a caller, fail one at a time.
    Depleted(f64),
    /// Its autoscaler has had this long with next to no load, and has left the fewest instances.
    FewestInstances(f64),
    /// The autoscalers above it have had this long to add all the instances that they may, and then its queue is full.
    /// Each instance has its own pool, cache and breaker, and sees so little that the breaker may never open.
    MostCallers(f64),
    /// Every instance has just started.
    Restarted,
    /// The cache in front of it is empty. This is a part of every other state in which it can add load.
    EmptyCache,
    /// It has answered with nothing but errors for this long.
    FailingFor(f64),
    /// It has failed every attempt, and then half of them for this long, so that a breaker's probes end in every way.
    FailingInPart(f64),
    /// It has done its work, and its answers were lost.
    AnswersLost,
    /// A request that crashes it is on its way.
    Poisoned,
    /// It holds this many requests of one client for each worker, which a surge of the usual mix might never gather.
    HoldsOneKind(f64),
    /// Calls that never give up, and try once in this time, have piled up in an outage until they alone overload it.
    RetriesPiledUp(f64),
}

/// The length of one instance's queue.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Depth {
    Attempts(f64),
    /// So many from each process of every caller.
    FromEachCaller(f64),
    /// As long as makes the service too slow for its load, if this many waiting double its work.
    DoublingEvery(f64),
}
