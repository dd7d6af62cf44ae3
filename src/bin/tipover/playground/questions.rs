//! What a form has beyond the flags of its command: a title, an example and a curve.

use super::curves::{Axis, Curve, Span};

pub struct Question {
    /// That of its command.
    pub name: &'static str,
    pub title: &'static str,
    /// Flags with their values.
    pub example: &'static [(&'static str, &'static str)],
    /// Flags of which exactly so many are given.
    pub choice: Option<(usize, &'static [&'static str])>,
    pub curve: Option<Curve>,
}

impl Question {
    const fn new(name: &'static str, title: &'static str, example: &'static [(&'static str, &'static str)]) -> Self {
        Self { name, title, example, choice: None, curve: None }
    }

    const fn choosing(self, count: usize, among: &'static [&'static str]) -> Self {
        Self { choice: Some((count, among)), ..self }
    }

    /// The figure at a JSON pointer into the answer, against the value of a flag.
    const fn plotting(self, (pointer, y): (&'static str, Axis), (flag, x): (&'static str, Axis), span: Span) -> Self {
        Self { curve: Some(Curve { flag, x, span, pointer, y }), ..self }
    }
}

pub const START: Question = Question::new(
    "init",
    "Five numbers about one service",
    &[("load", "500/s"), ("workers", "20"), ("work", "20ms"), ("timeout", "1s"), ("attempts", "3")],
);

/// The four everyday ones first.
pub const CALCULATORS: &[Question] = &[
    Question::new(
        "pool",
        "What timeout does my pool allow?",
        &[("slots", "120"), ("rate", "300/s"), ("timeout", "3s")],
    )
    .plotting(("/max_timeout_s", Axis::seconds("longest timeout")), ("rate", Axis::rate("load")), Span::Around),
    Question::new(
        "hysteresis",
        "What load gets me out?",
        &[("capacity", "1000/s"), ("amplification", "3"), ("rate", "700/s")],
    )
    .plotting(
        ("/exit_load_per_s", Axis::rate("exit load")),
        ("amplification", Axis::factor("attempts per request")),
        Span::Between(1.0, 10.0),
    ),
    Question::new("headroom", "Do I have N+1 headroom?", &[("nodes", "3"), ("utilization", "70%")]).plotting(
        ("/max_utilization", Axis::share("most that each may be busy")),
        ("nodes", Axis::count("nodes")),
        Span::Between(2.0, 20.0),
    ),
    Question::new(
        "retries",
        "How far do retries multiply?",
        &[("attempts", "3,3,3"), ("rate", "200/s"), ("capacity", "2000/s")],
    )
    .plotting(
        ("/amplification", Axis::factor("attempts per request")),
        ("failure", Axis::share("attempts that fail")),
        Span::Between(0.0, 1.0),
    ),
    Question::new(
        "drain",
        "How long does a backlog take to drain?",
        &[("backlog", "4M"), ("capacity", "5000/s"), ("rate", "3000/s")],
    )
    .plotting(("/drain_s", Axis::seconds("time to drain")), ("rate", Axis::rate("arrivals")), Span::Below),
    Question::new("little", "Rate, latency and requests in flight", &[("rate", "300/s"), ("latency", "30ms")])
        .choosing(2, &["rate", "latency", "in-flight"]),
    Question::new("latency", "Latency against load", &[("service-time", "20ms"), ("workers", "20")]).plotting(
        ("/points/0/mean_s", Axis::seconds("mean latency")),
        ("utilization", Axis::share("load over capacity")),
        Span::Between(0.02, 0.98),
    ),
    Question::new(
        "limits",
        "Do all limits fit the dependency?",
        &[("instances", "20"), ("limit", "32"), ("downstream", "400")],
    )
    .plotting(
        ("/limit_per_instance", Axis::count("limit of each")),
        ("instances", Axis::count("instances")),
        Span::Around,
    ),
    Question::new(
        "cache",
        "The load behind a cold cache",
        &[("rate", "10000/s"), ("hit", "99%"), ("capacity", "2000/s")],
    )
    .plotting(
        ("/warm_load_per_s", Axis::rate("load behind it")),
        ("hit", Axis::share("hit ratio")),
        Span::Between(0.0, 1.0),
    ),
    Question::new(
        "breaker",
        "Does my breaker open by chance?",
        &[("rate", "10000/s"), ("failure", "20%"), ("consecutive", "5")],
    )
    .choosing(1, &["consecutive", "window"])
    .plotting(
        ("/window_trip_probability", Axis::share("chance that it opens")),
        ("failure", Axis::share("calls that fail")),
        Span::Between(0.0, 1.0),
    ),
    Question::new("blast-radius", "Cells and shuffle shards", &[("cells", "8"), ("shard", "2")]).plotting(
        ("/down_share", Axis::share("tenants taken down")),
        ("cells", Axis::count("cells")),
        Span::Around,
    ),
    Question::new(
        "black-hole",
        "A node that fails fast",
        &[("nodes", "10"), ("latency", "50ms"), ("broken-latency", "1ms")],
    )
    .plotting(
        ("/broken_share", Axis::share("traffic that it draws")),
        ("nodes", Axis::count("nodes")),
        Span::Around,
    ),
    Question::new("slow-node", "One slow node", &[("nodes", "10"), ("slowdown", "20")]).plotting(
        ("/slow_slot_share", Axis::share("slots that it holds")),
        ("slowdown", Axis::factor("times slower")),
        Span::Between(1.0, 50.0),
    ),
    Question::new(
        "deadline",
        "Does the work fit the deadline?",
        &[("deadline", "2s"), ("elapsed", "1.8s"), ("work", "300ms")],
    ),
    Question::new("availability", "The availability of several nodes", &[("nodes", "2"), ("each", "99.9%")]),
    Question::new(
        "slo",
        "The downtime that an objective allows",
        &[("target", "99.9%"), ("window", "30d"), ("outage", "44min")],
    ),
    Question::new(
        "equilibria",
        "Your own amplification formula",
        &[("capacity", "1000/s"), ("rate", "700/s"), ("points", "0.9:1,1.0:3")],
    )
    .choosing(1, &["amplification", "points"])
    .plotting(
        ("/equilibria/last/load_per_s", Axis::rate("amplified load in the worst state")),
        ("rate", Axis::rate("new requests")),
        Span::Around,
    ),
];
