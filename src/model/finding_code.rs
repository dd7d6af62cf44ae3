//! The names of findings. They are part of the model because a requirement can name one.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, unknown};

macro_rules! codes {
    ($(#[doc = $doc:literal] $code:ident = $name:literal: $explanation:literal,)*) => {
        /// The kind of a finding. Its text form, such as `unbounded-queue`, never changes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(try_from = "String", into = "String")]
        #[non_exhaustive]
        pub enum FindingCode { $(#[doc = $doc] $code,)* }

        const NAMES: &[(FindingCode, &str)] = &[$((FindingCode::$code, $name),)*];
        const WORDS: &[[&str; 2]] = &[$([$doc, $explanation],)*];
    };
}

// The gravest first.
codes! {
    /// The work alone often takes longer than a caller waits.
    TimeoutTooShort = "timeout-too-short":
        "Such requests fail at any load, and each retry does the work again. Set the timeout above the callee's \
         99th percentile.",
    /// A full queue holds more work than a caller waits for.
    QueueOutlastsTimeout = "queue-outlasts-timeout":
        "Once it is full, every attempt is served after its caller has left, so the service is busy and nothing \
         succeeds. Keep the limit under capacity times timeout, or serve the newest first. See `tipover init \
         queue-outlasts-timeout`.",
    /// A queue has no limit.
    UnboundedQueue = "unbounded-queue":
        "The backlog grows for as long as an overload lasts, so a long outage is followed by a longer recovery. A \
         limit turns that into quick rejections.",
    /// Retries at more than one layer multiply.
    LayeredRetries = "layered-retries":
        "Three attempts at each of three layers are 27 at the bottom, just when it is weakest. Retry at one layer, \
         and have it tell the others not to. See `tipover init retry-chain`.",
    /// Nothing ends the retries of a call.
    UnlimitedAttempts = "unlimited-attempts":
        "Calls pile up for as long as an outage lasts, and shedding new load does not remove them. Add a deadline, \
         a window or a budget. See `tipover init metadata-storm`.",
    /// A request holds a worker while it waits for another of the same pool.
    NestedPool = "nested-pool":
        "Once such requests hold every worker, none can get its second, and no timeout at their callers frees them. \
         Let fewer in than there are workers, or give the first back. See `tipover init nested-pool`.",
    /// A batch can take longer than the broker allows between polls.
    BatchOutlastsPoll = "batch-outlasts-poll":
        "Batches are only full when there is a backlog, and then none is ever committed. Take fewer records at a \
         time. See `tipover init poll-batch`.",
    /// The work can take longer than a message is hidden.
    VisibilityTooShort = "visibility-too-short":
        "The message then goes to a second worker, which makes the others slower or later too. Hide it for several \
         times its longest work. See `tipover init redelivery`.",
    /// A leader's heartbeats wait behind requests.
    HeartbeatsShareWorkers = "heartbeats-share-workers":
        "A backlog then starts an election, and the election adds to the backlog. Send heartbeats apart from \
         requests. See `tipover init election-storm`.",
    /// A liveness probe calls a dependency.
    ProbeCallsDependency = "probe-calls-dependency":
        "When that is slow, every instance is restarted at once, which does nothing for it, and they come back \
         cold. Let liveness check only the process. See `tipover init deep-probe`.",
    /// Every instance can be ejected at once.
    EjectsAll = "ejects-all":
        "Overload looks like failure, so all are marked down, and each that comes back gets the whole load. Allow \
         more failures, or keep some instances in. See `tipover init all-marked-down`.",
    /// One service can take all the cores of a machine that it shares.
    SharedMachine = "shared-machine":
        "Separate pools then isolate nothing: its overload slows its neighbours until they time out too. Limit its \
         cores or its workers. See `tipover init shared-machine`.",
    /// Polls for the status of a write can fill the service.
    EagerPolling = "eager-polling":
        "They make the writes late, and every late write polls. Wait longer before each poll. See `tipover init \
         status-polling`.",
    /// A limit on concurrency forgets work that is still going on.
    LostPermit = "lost-permit":
        "The permit goes back when the caller leaves, so real concurrency passes the limit just when the service is \
         slow. Hold it until the work ends. See `tipover init lost-permit`.",
    /// Contention makes a full pool do less than a smaller one.
    TooManyWorkers = "too-many-workers":
        "A burst puts every worker to work, and together they are too slow to catch up. Fewer workers and a queue \
         do more. See `tipover init too-many-workers`.",
    /// Behind a full queue the work is too slow for the usual load.
    BacklogSlowsWork = "backlog-slows-work":
        "Waiting requests hold memory, collection slows the work, and the backlog feeds itself with no retries. \
         Keep the queue short. See `tipover init gc-spiral`.",
    /// If every attempt failed, the cost of that alone would keep a service overloaded.
    CostlyErrors = "costly-errors":
        "Logging or tracing each failure takes capacity exactly when there is none to spare. Sample it, or limit \
         its rate.",
    /// A fallback cannot carry the load that it would get.
    CostlyFallback = "costly-fallback":
        "It runs for the whole load at once, and has never been tried at that load. Make it cheaper than the call. \
         See `tipover init costly-fallback`.",
    /// The floors of many processes' budgets add up to a storm.
    LocalBudgets = "local-budgets":
        "Each process may always retry a little, and a hundred of them may retry a lot. Divide the floor among \
         them. See `tipover init local-budgets`.",
    /// A breaker opens on a run of failures that chance alone brings often.
    FalseTrips = "false-trips":
        "At a high rate a few failures in a row are common, and each takes a working service away for the whole \
         open time. Judge a share over a window. See `tipover init breaker-flapping`.",
    /// An admission controller lets everything back in at once.
    EagerReopen = "eager-reopen":
        "Those who were turned away are still retrying, and overload it again before its next look. Reopen in \
         steps. See `tipover init eager-reopen`.",
    /// One class of slow work can take every worker from the others.
    SharedPool = "shared-pool":
        "Workers are held in proportion to rate times duration, so a few slow requests starve many quick ones. Cap \
         the slow class. See `tipover init reports-starve-writes`.",
    /// A schedule sends more at once than a service can take.
    SynchronizedLoad = "synchronized-load":
        "The average is low, but it all comes at one instant, and so do the retries. Start each at a random moment. \
         See `tipover init synchronized-clients`.",
    /// Hedges multiply the load just when a service is slow.
    UnbudgetedHedges = "unbudgeted-hedges":
        "Normally few calls are hedged, but behind a queue all are, and that keeps the queue there. Give hedges a \
         budget.",
    /// A caller retries sooner than a rejection asks.
    IgnoresRetryAfter = "ignores-retry-after":
        "The service has said when it will have room, and an earlier retry only takes more of that room. Wait as \
         long as it asks, with jitter.",
    /// A message that crashes its consumer is tried for ever.
    NoDeadLetter = "no-dead-letter":
        "It is the first message after each restart, so everything behind it waits. Set it aside after a few tries. \
         See `tipover init poison-message`.",
    /// A liveness probe waits in the queue, so overload restarts an instance.
    ProbeSharesWorkers = "probe-shares-workers":
        "A restart takes capacity away from a fleet that is only busy, and the rest then fail their probes too. \
         Answer probes apart from requests. See `tipover init liveness-probe`.",
    /// Nothing turns attempts away before they fill an instance's memory.
    OutOfMemory = "out-of-memory":
        "Whatever waits or is in flight takes memory, so a slow dependency gets instances killed, and the rest then fill \
         sooner. Limit the attempts inside at once. See `tipover init out-of-memory`.",
    /// Without its cache, a service cannot take the load.
    CacheCarriesLoad = "cache-carries-load":
        "The cache is then capacity and not a saving, and only calls that succeed in time can fill it. Keep the \
         queue behind it short. See `tipover init cold-cache`.",
    /// Entries that are stored together expire together.
    SynchronizedExpiry = "synchronized-expiry":
        "After a warm-up or a flush, the service behind the cache gets the whole load again one TTL later. Jitter \
         the TTL. See `tipover init ttl-herd`.",
    /// The loss of one instance overloads the rest.
    NoSpareInstance = "no-spare-instance":
        "Every deploy and every failure is such a loss, and the overload then spreads. Run one more. See `tipover \
         init node-loss`.",
    /// An instance that fails fast would draw most of the load.
    BlackHole = "black-hole":
        "It always has the fewest connections, so the balancer prefers it. Eject instances that keep failing. See \
         `tipover init black-hole`.",
    /// A callee that hangs would hold all of its caller's workers.
    TimeoutExceedsPool = "timeout-exceeds-pool":
        "The workers held are the rate times the wait, so one slow dependency stops requests that do not even need \
         it. Shorten the call, or give it a bulkhead. See `tipover init exhausted-pool`.",
    /// Nothing caps retries across calls.
    NoRetryBudget = "no-retry-budget":
        "When everything fails, everything is retried, and the load multiplies. A budget of 10% mends scattered \
         failures as well, and adds only a tenth. See `tipover init retry-storm`.",
    /// A rejection, which asks for less load, is answered with more.
    RetriesRejections = "retries-rejections":
        "Shedding then makes more attempts and not fewer. Leave rejections out of what is retried, or add a budget.",
    /// A call can go on after the caller's own caller has left.
    InnerOutlastsOuter = "inner-outlasts-outer":
        "The rest of that call holds a worker and loads its callee for nobody. Pass the deadline down.",
    /// The deadline passes before the last attempts can be made.
    ImpossibleAttempts = "impossible-attempts":
        "The configuration promises more resilience than there is. Lower the attempts, or shorten the timeout and \
         the backoff.",
    /// Callers that fail together retry together.
    NoJitter = "no-jitter":
        "They come back as a wave that fails again. Jitter spreads the wave out, though it makes no fewer retries. \
         See `tipover init synchronized-clients`.",
    /// Higher priorities can take every worker, and nothing promotes what waits.
    StarvedPriority = "starved-priority":
        "The lowest priority is then not slow but never served. Promote what has waited for long, or cap the \
         higher ones.",
    /// An autoscaler goes by CPU, which the workers do not use while they wait for calls.
    BlindAutoscaler = "blind-autoscaler":
        "A full pool then looks idle, so no instance is added, and some may be taken away. Scale on busy workers, or \
         on the queue.",
    /// A CPU quota stalls all work for a part of each period.
    CpuThrottled = "cpu-throttled":
        "Many threads use a period's quota in its first few milliseconds, and everything then waits, though the mean \
         use is low. Raise the limit, or run fewer workers.",
    /// A cache has too little room for the keys in use.
    CacheTooSmall = "cache-too-small":
        "Entries are evicted before they are asked for again, so a longer TTL does not help. Give it more room.",
    /// Ejection is set, but one instance is more than the share that may be out.
    NeverEjects = "never-ejects":
        "Envoy ejects an instance only if that stays within its maximum, which is 10% by default. Raise it to at \
         least one instance.",
    /// A little more load adds a lot of latency.
    PastTheKnee = "past-the-knee":
        "Waiting grows as one over the spare capacity, so a small spike reaches the timeout. Add workers, or cut \
         the work.",
}

impl FindingCode {
    /// Every one, the gravest first.
    pub fn all() -> impl Iterator<Item = Self> {
        NAMES.iter().map(|&(code, _)| code)
    }

    /// What is wrong, in a sentence.
    pub fn meaning(self) -> &'static str {
        WORDS[self as usize][0].trim_start()
    }

    /// Why that matters, and what to do.
    pub fn explanation(self) -> &'static str {
        WORDS[self as usize][1]
    }
}

impl fmt::Display for FindingCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(NAMES.iter().find(|(code, _)| code == self).map_or("", |(_, name)| name))
    }
}

impl From<FindingCode> for String {
    fn from(code: FindingCode) -> Self {
        code.to_string()
    }
}

impl TryFrom<String> for FindingCode {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        let found = NAMES.iter().find(|(_, name)| *name == text);
        found.map(|&(code, _)| code).ok_or_else(|| unknown("finding", &text, NAMES.iter().map(|&(_, name)| name)))
    }
}
