//! The answer: how often, for how long, and what that comes to.

use fieldwork::Fieldwork;
use serde::{Serialize, Serializer};

use super::{Chain, MeanTime};
use crate::{
    Probability, Seconds,
    base::json::AsNumber,
    verdict::check::odds::{Chances, Outlook},
};

/// The answer of a [`Risk`](super::Risk).
#[derive(Clone, Debug, PartialEq, Fieldwork)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Odds {
    /// The service that collapses soonest, of those whose queues were watched.
    pub(super) service: String,
    #[field(skip)]
    pub(super) chances: Chances,
    /// The chain, if that was the method.
    pub(super) chain: Option<Chain>,
    /// What could not be established.
    pub(super) caveats: Vec<String>,
    /// The verdict, which the levels rest on, is unknown.
    #[field(skip)]
    pub(super) is_in_doubt: bool,
}

#[derive(Serialize)]
struct OddsJson<'a> {
    summary: String,
    collapse: CollapseJson,
    recovery: Option<MeanTime>,
    chance_in_30_days: f64,
    method: &'static str,
    service: &'a str,
    collapsed_at: u64,
    recovered_at: u64,
    #[serde(flatten)]
    chain: Option<&'a Chain>,
    caveats: &'a [String],
}

/// All `null` if it cannot collapse.
#[derive(Serialize)]
struct CollapseJson {
    mean_s: Option<f64>,
    low_s: Option<f64>,
    high_s: Option<f64>,
}

impl Serialize for Odds {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let time = self.can_collapse().then(|| self.collapse());
        let collapse = CollapseJson {
            mean_s: time.and_then(|time| time.mean()).as_number(),
            low_s: time.map(|time| time.low()).as_number(),
            high_s: time.and_then(|time| time.high()).as_number(),
        };
        let json = OddsJson {
            summary: self.headline(),
            collapse,
            recovery: self.recovery(),
            chance_in_30_days: self.chance_within(Seconds::computed(30.0 * 86_400.0)).get(),
            method: if self.chain.is_some() { "chain" } else { "simulation" },
            service: self.service(),
            collapsed_at: self.collapsed_at(),
            recovered_at: self.recovered_at(),
            chain: self.chain(),
            caveats: self.caveats(),
        };
        json.serialize(serializer)
    }
}

impl Odds {
    /// The answer in a sentence.
    pub fn headline(&self) -> String {
        let how_often = match (self.collapse().mean(), self.collapse().low()) {
            _ if self.chances.outlook == Outlook::Down => {
                return "It takes no bad luck: there is no healthy state at this load.".to_owned();
            }
            _ if !self.can_collapse() => {
                return "It has no state to collapse into: it is stable, and its queue is too short to outlast a timeout.".to_owned();
            }
            (Some(Seconds::ZERO), _) => "Its first requests are enough to collapse it".to_owned(),
            (Some(mean), _) => format!("By chance alone it collapses about once in {mean}"),
            (None, Seconds::ZERO) => return "The budget is too small to say how often it collapses.".to_owned(),
            (None, low) => format!("Chance alone takes at least {low} to collapse it, and perhaps far longer"),
        };
        match self.recovery().map(|recovery| (recovery.mean(), recovery.low())) {
            Some((Some(mean), _)) => format!("{how_often}, and stays down for about {mean}."),
            Some((None, low)) => format!("{how_often}, and stays down for over {low}."),
            None => how_often + ".",
        }
    }

    /// False if it is stable, with a queue too short to outlast a timeout. The time to collapse is then beyond any bound.
    pub fn can_collapse(&self) -> bool {
        self.chances.outlook != Outlook::Safe
    }

    /// The number waiting there at which it counts as collapsed.
    pub fn collapsed_at(&self) -> u64 {
        self.chances.soonest().levels.collapsed_at
    }

    /// The number waiting there at which it counts as recovered.
    pub fn recovered_at(&self) -> u64 {
        self.chances.soonest().levels.recovered_at
    }

    /// From idle until any of the watched services has collapsed.
    pub fn collapse(&self) -> MeanTime {
        self.chances.collapse()
    }

    /// From a collapse of [`service`](Self::service) until it has recovered unaided. `None` if no collapse was reached,
    /// and from the chain.
    pub fn recovery(&self) -> Option<MeanTime> {
        self.chances.soonest().recovery
    }

    /// The chance of a collapse in this time. If the time to collapse is only a bound, it is at most this.
    pub fn chance_within(&self, time: Seconds) -> Probability {
        Probability::computed(-(-time.as_secs() / self.collapse().likely().max(1e-9)).exp_m1())
    }

    /// The outage to expect in this time, if someone ends a collapse after `repair`. At most this, likewise.
    pub fn outage_within(&self, time: Seconds, repair: Seconds) -> Seconds {
        Seconds::computed(time.as_secs() * self.chances.share_down(repair.as_secs()))
    }

    /// Whether it is up for this share of the time. `None` if the answer differs between the ends of the intervals.
    pub fn meets(&self, objective: Probability, repair: Seconds) -> Option<bool> {
        self.chances.is_up_for(objective.get(), repair.as_secs()).filter(|&holds| !(holds && self.is_in_doubt))
    }
}
