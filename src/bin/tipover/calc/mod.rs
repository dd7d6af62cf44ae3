//! `tipover calc`: a command for each formula.

mod equilibria;
mod expression;
mod fleet;
mod objectives;
mod pools;
mod queues;
mod retries;

use crate::{
    diagnostic::BadInput,
    output::{Field, Output},
};

#[derive(clap::Subcommand)]
pub enum Question {
    Little(pools::Little),
    Pool(pools::Pool),
    Limits(pools::Limits),
    Latency(queues::Latency),
    Drain(queues::Drain),
    Cache(queues::Cache),
    Retries(retries::Retries),
    Hysteresis(retries::Hysteresis),
    Breaker(retries::Breaker),
    Equilibria(equilibria::Equilibria),
    Headroom(fleet::Headroom),
    BlackHole(fleet::BlackHole),
    SlowNode(fleet::SlowNode),
    Deadline(objectives::Deadline),
    Availability(objectives::Availability),
    Slo(objectives::Slo),
}

type Answer = Result<Output, BadInput>;

impl Question {
    pub fn answer(self) -> Answer {
        match self {
            Self::Little(flags) => flags.answer(),
            Self::Pool(flags) => flags.answer(),
            Self::Limits(flags) => flags.answer(),
            Self::Latency(flags) => flags.answer(),
            Self::Drain(flags) => flags.answer(),
            Self::Cache(flags) => flags.answer(),
            Self::Retries(flags) => flags.answer(),
            Self::Hysteresis(flags) => flags.answer(),
            Self::Breaker(flags) => flags.answer(),
            Self::Equilibria(flags) => flags.answer(),
            Self::Headroom(flags) => flags.answer(),
            Self::BlackHole(flags) => flags.answer(),
            Self::SlowNode(flags) => flags.answer(),
            Self::Deadline(flags) => flags.answer(),
            Self::Availability(flags) => flags.answer(),
            Self::Slo(flags) => flags.answer(),
        }
    }
}

/// `ok` is the answer to the yes-or-no question that the flags ask, if they ask one.
fn answer(ok: Option<bool>, sentence: impl Into<String>, fields: impl IntoIterator<Item = Field>) -> Output {
    let opening = ok.map_or("", |ok| if ok { "Yes: " } else { "No: " });
    let mut output = Output::new(format!("{opening}{}", sentence.into()));
    output.outcome = Some(ok != Some(false)).into();
    output.key("ok", ok);
    output.fields(fields);
    output
}
