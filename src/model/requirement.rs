//! What a team requires of its system.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::FindingCode;
use crate::base::{
    notation::tree::Composite,
    units::{Count, Factor, Probability, Ratio, Seconds},
};

/// One entry of a model's `require` list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are described with their variants")]
pub enum Requirement {
    /// The verdict is `stable`.
    Stable,
    /// The system is healthy again by the end of the named scenario.
    #[non_exhaustive]
    Survives(String),
    /// It is healthy again `within` this time of the last event of `scenario`.
    #[non_exhaustive]
    Recovers { scenario: String, within: Seconds },
    /// By chance alone it collapses less often than once in this time.
    #[non_exhaustive]
    CollapsesRarerThan(Seconds),
    /// Those collapses, each ended within half an hour, leave it up for this share of the time.
    #[non_exhaustive]
    AvailabilityAtLeast(Probability),
    /// At most this `chance` of the runs of `scenario` leave it down.
    #[non_exhaustive]
    TipChanceAtMost { scenario: String, chance: Probability },
    /// With so many fewer `instances` of `service`, the system is stable.
    #[non_exhaustive]
    SurvivesLosing { service: String, instances: Count },
    /// The exit load is at least this share of the model's load. Over 100% asks for room to grow.
    #[non_exhaustive]
    ExitLoadAtLeast(Ratio),
    /// When everything fails, no service gets more than this many times its usual attempts.
    #[non_exhaustive]
    AmplificationAtMost(Factor),
    /// On a normal day no service is busier than this.
    #[non_exhaustive]
    #[serde(alias = "UtilisationAtMost")]
    UtilizationAtMost(Ratio),
    /// There is no finding with this code.
    #[non_exhaustive]
    NoFinding(FindingCode),
    /// On a normal day at least `ratio` of the requests from `client` succeed.
    #[non_exhaustive]
    SuccessAtLeast { client: String, ratio: Probability },
    /// With one zone lost from every service that has `zones`, the system is stable.
    SurvivesLosingZone,
    /// No bad tenant, poison request or collapse in a cell takes down more than this share of the users.
    #[non_exhaustive]
    BlastRadiusAtMost(Probability),
}

impl Requirement {
    /// The system is healthy again by the end of the named scenario.
    pub fn survives(scenario: impl Into<String>) -> Self {
        Self::Survives(scenario.into())
    }

    /// The system is healthy again within this time of the named scenario's last event.
    pub fn recovers(scenario: impl Into<String>, within: Seconds) -> Self {
        Self::Recovers { scenario: scenario.into(), within }
    }

    /// By chance alone it collapses less often than once in this time.
    pub fn collapses_rarer_than(period: Seconds) -> Self {
        Self::CollapsesRarerThan(period)
    }

    /// Collapses by chance leave it up for this share of the time.
    pub fn availability_at_least(share: Probability) -> Self {
        Self::AvailabilityAtLeast(share)
    }

    /// At most this share of the runs of the named scenario leave it down.
    pub fn tip_chance_at_most(scenario: impl Into<String>, chance: Probability) -> Self {
        Self::TipChanceAtMost { scenario: scenario.into(), chance }
    }

    /// Whether judging it takes seconds of simulation.
    pub(crate) fn is_about_odds(&self) -> bool {
        matches!(self, Self::CollapsesRarerThan(_) | Self::AvailabilityAtLeast(_) | Self::TipChanceAtMost { .. })
    }

    /// With this many fewer instances of the named service, the system is stable.
    pub fn survives_losing(service: impl Into<String>, instances: u64) -> Self {
        Self::SurvivesLosing { service: service.into(), instances: Count::new(instances) }
    }

    /// No trouble in one cell takes down more than this share of the users.
    pub fn blast_radius_at_most(share: Probability) -> Self {
        Self::BlastRadiusAtMost(share)
    }

    /// The exit load is at least this share of the model's load.
    pub fn exit_load_at_least(share: Ratio) -> Self {
        Self::ExitLoadAtLeast(share)
    }

    /// When everything fails, no service gets more than this many times its usual attempts.
    pub fn amplification_at_most(factor: Factor) -> Self {
        Self::AmplificationAtMost(factor)
    }

    /// On a normal day no service is busier than this.
    pub fn utilization_at_most(share: Ratio) -> Self {
        Self::UtilizationAtMost(share)
    }

    /// There is no finding with this code.
    pub fn no_finding(code: FindingCode) -> Self {
        Self::NoFinding(code)
    }

    /// On a normal day at least this share of the named client's requests succeed.
    pub fn success_at_least(client: impl Into<String>, ratio: Probability) -> Self {
        Self::SuccessAtLeast { client: client.into(), ratio }
    }

    /// The scenario that has to be simulated to judge this.
    pub(crate) fn scenario(&self) -> Option<&str> {
        if let Self::Survives(scenario) | Self::Recovers { scenario, .. } | Self::TipChanceAtMost { scenario, .. } =
            self
        {
            Some(scenario)
        } else {
            None
        }
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stable => f.write_str("stable"),
            Self::Survives(scenario) => write!(f, "survives {scenario}"),
            Self::Recovers { scenario, within } => write!(f, "recovers from {scenario} within {within}"),
            Self::CollapsesRarerThan(period) => write!(f, "collapses rarer than one in {period}"),
            Self::AvailabilityAtLeast(share) => write!(f, "availability at least {share}"),
            Self::TipChanceAtMost { scenario, chance } => write!(f, "chance that {scenario} tips it at most {chance}"),
            Self::SurvivesLosing { service, instances } => write!(f, "survives losing {instances} of {service}"),
            Self::ExitLoadAtLeast(share) => write!(f, "exit load at least {share} of the load"),
            Self::AmplificationAtMost(factor) => write!(f, "amplification at most {factor}"),
            Self::UtilizationAtMost(share) => write!(f, "utilisation at most {share}"),
            Self::SurvivesLosingZone => f.write_str("survives losing a zone"),
            Self::BlastRadiusAtMost(share) => write!(f, "blast radius at most {share}"),
            Self::NoFinding(code) => write!(f, "no {code} finding"),
            Self::SuccessAtLeast { client, ratio } => write!(f, "success of {client} at least {ratio}"),
        }
    }
}

impl Composite for Vec<Requirement> {
    fn unset() -> Option<Self> {
        Some(Self::new())
    }
}
