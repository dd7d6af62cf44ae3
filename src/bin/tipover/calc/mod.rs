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

type Answer = Result<Output, BadInput>;

macro_rules! questions {
    ($($file:ident: $($name:ident)*,)*) => {
        #[derive(clap::Subcommand)]
        pub enum Question { $($($name($file::$name),)*)* }

        impl Question {
            pub fn answer(self) -> Answer {
                match self { $($(Self::$name(flags) => flags.answer(),)*)* }
            }
        }
    };
}

questions! {
    pools: Little Pool Limits,
    queues: Latency Drain Cache,
    retries: Retries Hysteresis Breaker,
    equilibria: Equilibria,
    fleet: Headroom BlackHole SlowNode BlastRadius,
    objectives: Deadline Availability Slo,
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
