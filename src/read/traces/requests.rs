//! Requests out of spans: all the spans by which one service handles one attempt, and how its caller waits for it.

use std::collections::{HashMap, HashSet};

use super::{
    Spans,
    kind::Kind,
    links::Links,
    spans::{NO_PEER, Name, Span},
    tags::Ending,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Arrival {
    /// Its caller waits for it.
    Called,
    /// Nobody waits for it: a message, or a call that outlasts its caller's answer.
    Message,
    /// It starts a trace.
    Outside,
    /// Its caller's spans are not in the files.
    Orphan,
    /// It is no request, but a program that sends some: a load generator, or a job inside a service.
    Job,
    /// It is part of a request whose start is lost.
    Fragment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Attempt {
    First,
    Retry,
    /// One that a proxy made, unknown to the caller's code.
    ProxyRetry,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Request {
    pub service: Name,
    pub name: Name,
    /// The request that sent it, which comes before it.
    pub caller: Option<u32>,
    /// By its own host's clock.
    pub start: u64,
    pub took: u64,
    /// What is left of that without its calls and its waits.
    pub own_time: u64,
    /// By its caller's clock if `is_anchored`, and else by its own.
    pub sent: u64,
    pub answered: u64,
    /// From the caller's span: whom it calls, what, and with what.
    pub peer: u32,
    pub asked: Name,
    pub argument: u32,
    pub arrival: Arrival,
    pub attempt: Attempt,
    pub is_anchored: bool,
    /// Whether it has spans of its own, as against being known from its caller's.
    pub has_spans: bool,
    /// Whether `own_time` is known.
    pub is_measured: bool,
    pub is_routed: bool,
    pub through_proxy: bool,
    /// As it sees that, as its caller does, and for a call of its own that failed for good.
    pub has_failed: bool,
    pub seems_failed: bool,
    pub has_failed_call: bool,
    /// Whether its caller stopped waiting for it.
    pub was_given_up: bool,
    /// Whether it came in a bad minute.
    pub is_in_trouble: bool,
    /// The requests that it stands for, against the mean of all traces.
    pub weight: f32,
}

/// What is below a span, itself included, within its request.
#[derive(Clone, Copy, Default)]
struct Below {
    requests: u32,
    /// The client spans that have no other below them.
    attempts: u32,
    /// The innermost span that names a peer.
    naming: Option<u32>,
    is_retry: bool,
}

/// Each after its caller. One that is known only from its caller's span has that caller's service for now.
pub(super) fn gather(spans: &Spans, links: &Links) -> Vec<Request> {
    let all = &spans.all;
    let parent = |place: usize| links.parents[place].map(|parent| parent as usize);
    let starts = |place: usize| parent(place).is_none_or(|parent| starts_request(&all[parent], &all[place]));
    let below = below_each(all, links, &starts);
    let arrivals = Arrivals::new(spans, links, &starts);
    let mut requests = Vec::<Request>::new();
    let mut waiting = HashMap::<Name, bool>::new();
    let mut is_a_wait = |span: &Span| {
        span.kind <= Kind::Internal
            && *waiting.entry(span.name).or_insert_with(|| is_waiting(spans.names.text(span.name)))
    };
    let mean_weight = spans.mean_weight().unwrap_or(1.0);
    let weight = |span: &Span| spans.weights.get(&span.trace).map_or(1.0, |weight| weight / mean_weight) as f32;
    // For each span, its request, and the span in which that request waits for one attempt.
    let mut within = vec![(0, None::<u32>); all.len()];
    for place in links.order.iter().map(|&place| place as usize) {
        let span = &all[place];
        let mine = below[place];
        let above = parent(place).map(|parent| within[parent]);
        let (index, anchor) = match above.filter(|_| !starts(place)) {
            Some(above) => above,
            None => {
                let mut request = Request::of(span, arrivals.of(place), above.map(|(caller, _)| caller));
                request.weight = weight(span);
                if let Some((anchor, parent)) = above.and_then(|(_, anchor)| anchor).zip(parent(place)) {
                    request.wait_in(all, anchor as usize, below[anchor as usize]);
                    request.through_proxy |= all[parent].is_proxy;
                }
                requests.push(request);
                (requests.len() as u32 - 1, None)
            }
        };
        let is_store = starts(place) && mine.requests == 0 && arrivals.is_store(span.service);
        let is_wait = match span.kind {
            Kind::Client => !is_store && mine.attempts == 1 && (mine.requests <= 1 || !all[place].is_wrapper(mine)),
            Kind::Unspecified => !starts(place) && mine.attempts <= 1 && (mine.requests == 1 || span.peer != NO_PEER),
            _ => false,
        };
        within[place] = (index, anchor.or(is_wait.then_some(place as u32)));
        let request = &mut requests[index as usize];
        if span.kind == Kind::Server && span.is_routed && !request.is_routed && anchor.is_none() {
            request.name = span.name;
            request.is_routed = true;
        }
        // A library may end its span for a message before the handler starts.
        if request.arrival == Arrival::Message && span.is_timed && request.is_measured {
            let took = span.end.saturating_sub(request.start).max(request.took);
            request.own_time = request.own_time + took - request.took;
            request.took = took;
        }
        let is_local = mine.attempts == 0 && mine.requests == 0 && !starts(place) && within[place].1.is_none();
        if is_local && is_a_wait(span) && !parent(place).is_some_and(|parent| is_a_wait(&all[parent])) {
            request.own_time = request.own_time.saturating_sub(span.took());
        }
        if is_wait && anchor.is_none() && mine.requests == 0 {
            let mut request =
                Request { has_spans: false, weight: weight(span), ..Request::of(span, Arrival::Called, Some(index)) };
            request.wait_in(all, place, mine);
            requests.push(request);
        }
    }
    requests
}

/// `starts` says whether the span at a place starts a request.
fn below_each(all: &[Span], links: &Links, starts: &dyn Fn(usize) -> bool) -> Vec<Below> {
    let mut below = vec![Below::default(); all.len()];
    for place in links.order.iter().rev().map(|&place| place as usize) {
        let span = &all[place];
        let mine = &mut below[place];
        let is_call =
            span.kind == Kind::Client || span.kind == Kind::Unspecified && span.peer != NO_PEER && !starts(place);
        mine.attempts = mine.attempts.max(is_call.into());
        mine.naming = mine.naming.or((span.peer != NO_PEER).then_some(place as u32));
        mine.is_retry |= span.is_retry;
        let mine = *mine;
        let Some((parent, above)) =
            links.parents[place].map(|parent| (&all[parent as usize], &mut below[parent as usize]))
        else {
            continue;
        };
        if starts(place) {
            above.requests += u32::from(!is_message(parent, span));
        } else {
            above.requests += mine.requests;
            above.attempts += mine.attempts;
            above.naming = above.naming.or(mine.naming);
            above.is_retry = above.is_retry || mine.is_retry;
        }
    }
    below
}

impl Span {
    /// Whether a client's span with several requests below it is a step of a script, as against one call that a proxy
    /// tried several times.
    fn is_wrapper(&self, below: Below) -> bool {
        below.naming.is_none() && !self.is_routed
    }
}

fn starts_request(parent: &Span, span: &Span) -> bool {
    let calls_itself = span.kind == Kind::Server && parent.kind == Kind::Client && !span.is_proxy && !parent.is_proxy;
    parent.service != span.service || calls_itself || span.kind == Kind::Consumer && parent.kind != Kind::Consumer
}

fn is_message(parent: &Span, span: &Span) -> bool {
    span.kind == Kind::Consumer || parent.kind == Kind::Producer || span.follows && span.end > parent.end
}

/// Whether local work of this name is a wait for a pool, a queue or a backoff.
fn is_waiting(name: &str) -> bool {
    let name = name.to_lowercase();
    let is_own =
        |word: &str| ["getconnection", "acquire", "queued", "queueing", "wait", "waiting", "backoff"].contains(&word);
    name.split(|c: char| !c.is_alphabetic()).any(is_own)
}

impl Request {
    fn of(span: &Span, arrival: Arrival, caller: Option<u32>) -> Self {
        Self {
            service: span.service,
            name: span.name,
            caller,
            start: span.start,
            took: span.took(),
            own_time: span.took(),
            sent: span.start,
            answered: span.end,
            peer: NO_PEER,
            asked: span.name,
            argument: span.argument,
            arrival,
            attempt: if span.is_retry && span.kind != Kind::Server { Attempt::Retry } else { Attempt::First },
            is_anchored: false,
            has_spans: true,
            is_measured: span.is_timed,
            is_routed: span.is_routed,
            through_proxy: false,
            has_failed: span.has_failed(),
            seems_failed: span.has_failed(),
            has_failed_call: false,
            was_given_up: false,
            is_in_trouble: false,
            weight: 1.0,
        }
    }

    fn wait_in(&mut self, all: &[Span], anchor: usize, below: Below) {
        let span = &all[anchor];
        let naming = below.naming.map_or(&all[anchor], |naming| &all[naming as usize]);
        self.peer = naming.peer;
        self.asked = span.name;
        self.argument = naming.argument;
        self.attempt = if below.is_retry { Attempt::Retry } else { Attempt::First };
        self.seems_failed |= span.has_failed() && below.requests <= 1;
        let went_on = !self.has_spans || self.took > span.took() || span.is_proxy;
        self.was_given_up = below.requests <= 1
            && (span.ending == Ending::NoAnswer || span.ending == Ending::TimedOutOnTheWay && went_on);
        self.through_proxy = span.is_proxy || below.requests > 1;
        if span.is_timed {
            self.sent = span.start;
            self.answered = span.end;
            self.is_anchored = true;
        }
    }
}

/// Tells how each request came about, from what its service does elsewhere.
struct Arrivals<'a> {
    all: &'a [Span],
    parents: &'a [Option<u32>],
    serving: HashSet<Name>,
    /// Those with more than client spans under a parent. Some programs send a store's spans under the store's name.
    programs: HashSet<Name>,
}

impl<'a> Arrivals<'a> {
    fn new(spans: &'a Spans, links: &'a Links, starts: &dyn Fn(usize) -> bool) -> Self {
        let all = &spans.all[..];
        let parents = &links.parents[..];
        let serves = |&place: &usize| match all[place].kind {
            Kind::Server | Kind::Consumer => true,
            Kind::Unspecified => starts(place),
            _ => starts(place) && parents[place].is_some(),
        };
        let is_own = |&place: &usize| all[place].kind != Kind::Client || all[place].parent == 0 || !starts(place);
        let services =
            |is_so: &dyn Fn(&usize) -> bool| (0..all.len()).filter(is_so).map(|place| all[place].service).collect();
        Self { all, parents, serving: services(&serves), programs: services(&is_own) }
    }

    fn is_store(&self, service: Name) -> bool {
        !self.programs.contains(&service) && self.serving.contains(&service)
    }

    fn of(&self, place: usize) -> Arrival {
        let span = &self.all[place];
        let serves = self.serving.contains(&span.service);
        match (self.parents[place], span.kind) {
            (Some(parent), _) if is_message(&self.all[parent as usize], span) => Arrival::Message,
            (Some(_), _) => Arrival::Called,
            (None, Kind::Consumer) => Arrival::Message,
            (None, Kind::Client | Kind::Producer | Kind::Internal) if serves && span.parent != 0 => Arrival::Fragment,
            (None, Kind::Client | Kind::Producer) => Arrival::Job,
            // A program that gives its spans no kind has its requests as internal spans.
            (None, Kind::Internal) if serves => Arrival::Job,
            (None, _) if span.parent != 0 => Arrival::Orphan,
            (None, _) => Arrival::Outside,
        }
    }
}
