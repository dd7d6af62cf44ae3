//! The ways in which one model is worse than another.

use super::{
    fall::{Contest, Fall, Why},
    focus::{Focus, reaching},
    side::{Limit, Pair, Side},
};
use crate::{
    Rate, Ratio,
    engines::survey::Interval,
    model::Requirement,
    verdict::check::{Verdict, first_to_fail},
};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    Broken,
    Overloaded,
    /// Fewer of one client's requests succeed, in a system that was not healthy before either.
    Client {
        name: String,
        was: Ratio,
        is: Ratio,
    },
    /// It was stable.
    Vulnerable,
    NewWeakPoint,
    Exit,
    Tip,
    Requirement {
        requirement: Requirement,
        detail: String,
    },
}

pub(super) struct Harm {
    pub kind: Kind,
    /// The threshold that shows it.
    pub was: Limit,
    pub is: Limit,
    /// The part of the system that it is in, and the load on that.
    pub focus: Focus,
    pub load: Rate,
}

/// How hard a threshold is looked at.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scrutiny {
    /// Enough for a pass to rest on.
    Full,
    /// Enough to name a gain, or one more harm.
    Glance,
}

/// What a comparison has come to so far.
#[derive(Default)]
pub(super) struct Harms {
    /// The gravest first.
    pub found: Vec<Harm>,
    /// What could not be settled, in words.
    pub open: Vec<String>,
}

/// `None` if it is unknown.
fn gravity(verdict: Verdict) -> Option<usize> {
    [Verdict::Stable, Verdict::Vulnerable, Verdict::Overloaded, Verdict::Broken]
        .iter()
        .position(|&other| other == verdict)
}

/// A worse verdict is a harm, however near the load the thresholds are.
pub(super) fn worse_verdict(pair: &Pair, focus: &Focus) -> Option<Harm> {
    let Pair { old, new } = pair;
    if gravity(new.verdict())? <= gravity(old.verdict())? {
        return None;
    }
    Some(match new.verdict() {
        Verdict::Vulnerable => Harm::new(Kind::Vulnerable, old.exit(), new.exit(), pair, focus),
        Verdict::Overloaded => Harm::new(Kind::Overloaded, old.tip(), overloaded(new), pair, focus),
        _ => Harm::new(Kind::Broken, old.tip(), overloaded(new), pair, focus),
    })
}

/// The tip load of a system that is beyond it.
fn overloaded(side: &Side) -> Limit {
    let tip = side.tip();
    let full = side.found.bottleneck(&side.model).map(|service| side.model.service_name(service).to_owned());
    Limit { service: full.unwrap_or(tip.service.clone()), ..tip }
}

impl Harms {
    pub fn add(&mut self, pair: &Pair, focus: &Focus, tolerance: f64, scrutiny: Scrutiny) {
        let Pair { old, new } = pair;
        if old.verdict() == Verdict::Unknown || new.verdict() == Verdict::Unknown {
            return self.open.extend(why_unknown(pair));
        }
        self.found.extend(worse_verdict(pair, focus));
        self.add_clients(pair, focus, tolerance);
        if new.verdict() == Verdict::Broken {
            return;
        }
        for (kind, was, is) in thresholds(pair) {
            let is_said = self.found.iter().any(|harm| harm.is.service == is.service && harm.kind.covers(&kind));
            let is_settled_already = scrutiny == Scrutiny::Glance || !self.found.is_empty();
            let contest = Contest::new(pair, was.clone(), is.clone(), tolerance);
            let fall = match kind {
                _ if is_said => Fall::Held,
                // Like a worse verdict, it needs no tolerance.
                Kind::NewWeakPoint if pair.is_solved() => Fall::Fell { was, is: is.clone() },
                _ if is_settled_already => contest.at_a_glance(),
                _ => contest.decide(),
            };
            match fall {
                Fall::Fell { was, is } => self.add_fall(Harm::new(kind, was, is, pair, focus), pair),
                Fall::Held => {}
                Fall::Undecided(why) => self.open.push(undecided(why, &kind, &is)),
            }
        }
    }

    fn add_fall(&mut self, mut harm: Harm, pair: &Pair) {
        // The busiest service need not be the first to fail.
        let too_much = harm.is.scale.high.filter(|_| harm.kind == Kind::Tip);
        if let Some(service) = too_much.and_then(|scale| first_to_fail(&pair.new.model, scale)) {
            harm.is.service = pair.new.model.service_name(service).to_owned();
        }
        self.found.push(harm);
    }

    fn add_clients(&mut self, pair: &Pair, focus: &Focus, tolerance: f64) {
        let Pair { old, new } = pair;
        if old.found.normal().healthy || old.verdict() != new.verdict() && !self.found.is_empty() {
            return;
        }
        for (client, name) in new.model.client_names().enumerate().filter(|&(client, _)| new.lets_down(client)) {
            let Some(earlier) = old.model.parts().clients.get_index_of(name) else { continue };
            let was = old.success(earlier);
            let is = new.success(client);
            // Under an overload the share depends on how long it is watched, so only with no load is it compared.
            let are_both_idle = old.verdict() == Verdict::Broken && new.verdict() == Verdict::Broken;
            if !old.lets_down(earlier) || are_both_idle && is < was - tolerance {
                let kind = Kind::Client { name: name.to_owned(), was: Ratio::computed(was), is: Ratio::computed(is) };
                self.found.push(Harm::new(kind, old.tip(), overloaded(new), pair, focus));
            }
        }
    }
}

fn undecided(why: Why, kind: &Kind, is: &Limit) -> String {
    let name = if *kind == Kind::Tip { "tip" } else { "exit" };
    let threshold = format!("the {name} load at {}", is.service);
    match why {
        Why::OutOfEffort => {
            format!("{threshold} could not be compared within the effort allowed; an `effort` of 4 may settle it")
        }
        Why::MayBeChance => format!("{threshold} seems to fall, but by too little to tell that from chance"),
        Why::NearlyFar => {
            format!("{threshold} falls to {}, too near twice the load to say whether that counts", shown(is))
        }
        Why::NearTheLoad => {
            format!("{threshold} is {}, so near the load that it may now fall over by itself", shown(is))
        }
    }
}

fn why_unknown(Pair { old, new }: &Pair) -> Option<String> {
    let is_far = |limit: Limit| limit.scale.low >= super::side::FAR.next_down();
    if let Some(doubt) = new.found.doubts.first() {
        Some(format!("the changed model cannot be judged: {doubt}"))
    } else if new.verdict() == Verdict::Stable && is_far(new.exit()) {
        // Whatever it was before, no fall to there would count.
        None
    } else {
        old.found.doubts.first().map(|doubt| format!("the earlier model cannot be judged: {doubt}"))
    }
}

/// Each threshold of the later model, after the one that it is held to.
fn thresholds(pair: &Pair) -> Vec<(Kind, Limit, Limit)> {
    let Pair { old, new } = pair;
    let mut all = Vec::new();
    let earlier = old.weak_points();
    let later = new.weak_points();
    for is in &later {
        let same_name = earlier.iter().find(|was| was.service == is.service);
        // A collapse of several services can be put down to any of them, and a service can get a new name.
        let has_moved = |was: &&Limit| {
            let is_renamed =
                new.model.service_index(&was.service).is_err() && old.model.service_index(&is.service).is_err();
            let has_same_clients = reaching(&old.model, &was.service) == reaching(&new.model, &is.service);
            later.iter().all(|other| other.service != was.service) && (is_renamed || has_same_clients)
        };
        match same_name.or_else(|| earlier.iter().find(has_moved)) {
            Some(was) => all.push((Kind::Exit, was.clone(), is.clone())),
            None => {
                // Weak points are looked for at the model's load, or at the most that it can carry.
                let tried = old.exit().at(Interval::at_least(old.tip().scale.estimate.min(1.0)));
                let is_at_the_load = old.found.normal().healthy && new.found.normal().healthy;
                all.push((if is_at_the_load { Kind::NewWeakPoint } else { Kind::Exit }, tried, is.clone()));
            }
        }
    }
    if later.is_empty() {
        all.push((Kind::Exit, old.exit(), new.exit()));
    }
    all.push((Kind::Tip, old.tip(), new.tip()));
    all
}

impl Kind {
    /// Whether a harm of this kind at a service says all that one of the other would.
    fn covers(&self, other: &Self) -> bool {
        match self {
            Self::Broken | Self::Overloaded | Self::Client { .. } => true,
            Self::Vulnerable | Self::NewWeakPoint | Self::Exit => *other != Self::Tip,
            Self::Tip | Self::Requirement { .. } => self == other,
        }
    }
}

fn shown(limit: &Limit) -> String {
    match limit.load().map(Rate::roughly) {
        None => "any load".to_owned(),
        Some(load) if limit.scale.is_lower_bound() => format!("{load} or more"),
        Some(load) => load.to_string(),
    }
}

impl Harm {
    pub fn new(kind: Kind, was: Limit, is: Limit, pair: &Pair, focus: &Focus) -> Self {
        Self { kind, was, is, focus: focus.clone(), load: Rate::computed(pair.new.load()) }
    }

    pub fn as_loss(&self) -> String {
        let name = &self.is.service;
        let was = shown(&self.was);
        let is = shown(&self.is);
        let recovers = if self.is.scale.estimate > 0.0 {
            format!("recovers only below {is}")
        } else {
            "stays down at any load once it is tipped".to_owned()
        };
        match &self.kind {
            Kind::Broken => "requests fail even with no load".to_owned(),
            Kind::Overloaded => format!("{name} cannot carry {}: it falls over above {is} (was {was})", self.load),
            Kind::Client { name, was, is } => format!("only {is} of the requests of {name} succeed (was {was})"),
            Kind::NewWeakPoint => format!("{name} is a new weak point, and {recovers}"),
            Kind::Vulnerable | Kind::Exit => format!("{name} {recovers} (was {was})"),
            Kind::Tip => format!("{name} falls over above {is} (was {was})"),
            Kind::Requirement { requirement, detail } => format!("it no longer meets \"{requirement}\": {detail}"),
        }
    }

    /// For one that the earlier model has against the later.
    pub fn as_gain(&self) -> String {
        let name = &self.is.service;
        let now = shown(&self.was);
        let before = shown(&self.is);
        match &self.kind {
            Kind::Broken => "requests can succeed".to_owned(),
            Kind::Client { name, was: now, is: before } => {
                format!("{now} of the requests of {name} succeed (was {before})")
            }
            Kind::NewWeakPoint => format!("{name} is no longer a weak point"),
            Kind::Vulnerable | Kind::Exit => format!("it recovers below {now} (was {before})"),
            Kind::Overloaded | Kind::Tip => format!("it carries up to {now} (was {before})"),
            Kind::Requirement { requirement, .. } => format!("it now meets \"{requirement}\""),
        }
    }
}
