//! What to do, and what will not help.

use super::{
    patient::Patient,
    state::{Reading, Sign},
    words::{rate, times},
};
use crate::{
    Seconds,
    base::units::{about, short},
    verdict::lab::tidy,
};

/// The share of the exit load to admit. The capacity that this leaves over works off the backlog.
const SHARE_OF_EXIT: f64 = 0.6;
/// The share of its capacity that a service can be run at.
const SAFE_UTILISATION: f64 = 0.9;
/// With more attempts than this for each request, retries are worth a word.
const MANY_RETRIES: f64 = 1.2;

#[derive(Default)]
pub(super) struct Advice {
    pub to_do: Vec<String>,
    pub useless: Vec<String>,
}

/// What came of restarting every instance at once, in the model's rehearsal.
pub(super) enum Restart {
    NotTried,
    Works { service: String, down_for: Seconds },
    Fails { service: String },
}

impl Reading {
    /// Enough under the exit load for the backlog to go.
    pub fn admit(&self) -> Option<f64> {
        let exit = match self.sign {
            // It can complete what it used to, if nothing but the retries is wrong.
            Sign::CompletesNothing => self.used_to? / self.now.amplification()?,
            _ => self.exit()?,
        };
        Some(short(SHARE_OF_EXIT * exit))
    }

    /// How long to keep the attempts down to `sent`.
    fn until_recovered(&self, sent: f64) -> String {
        let Some(capacity) = self.capacity() else { return "for a few timeouts".to_owned() };
        let longest = Seconds::computed(tidy((self.backlog / (capacity - sent)).clamp(1.0, 1e8)));
        format!(
            "until requests succeed again. That takes up to {longest}, and far less if its queue has a limit or you empty it"
        )
    }

    fn shedding(&self) -> Option<String> {
        let admit = self.admit().filter(|&admit| admit > 0.0)?;
        let until = self.until_recovered(admit * self.now.amplification()?.max(1.0));
        Some(format!("Admit only {} (shed {}) {until}.", rate(admit), about(1.0 - admit / self.now.asked())))
    }
}

impl Advice {
    pub fn new(patient: &Patient, restart: &Restart) -> Self {
        let mut advice = Self::default();
        let reading = &patient.reading;
        let amplification = reading.now.amplification().filter(|&factor| factor > MANY_RETRIES);
        match reading.sign {
            Sign::ExtraWork => advice.against_retries(patient, restart),
            Sign::TooManyRequests => advice.against_overload(reading),
            Sign::Slower => {
                advice.suggest("Find what slowed it: a deploy, a dependency, lost instances, a cold cache.");
                advice.to_do.extend(reading.shedding());
                advice.suggest(
                    "If it completes as much as it used to once load is shed, the overload itself was slowing it. If \
                     not, the cause has yet to be found.",
                );
                if amplification.is_some() {
                    advice.suggest("Turn retries off, or they may keep it down after the cause has ended.");
                }
            }
            Sign::CompletesNothing => {
                advice.to_do.push(reading.shedding().unwrap_or("Shed most of the load for a minute.".to_owned()));
                advice.suggest(
                    "If requests then succeed, retries were keeping it down: let the load back in steps. If not, look \
                     for what broke it.",
                );
            }
            Sign::KeepsUpAndFails => {
                advice.suggest(
                    "Look at its errors, its dependencies and its last deploy, and at whether a timeout is too short.",
                );
                advice.rule_out("More instances of it. It answers all that it is sent.");
            }
            Sign::Lacks(_) | Sign::NoEarlierTime if reading.since.is_some() => advice.suggest(
                "Or shed half of the load for a minute, and then let it back in steps. If it stays up, retries were \
                 keeping it down.",
            ),
            Sign::Succeeds => advice.to_do.extend(amplification.map(|factor| {
                format!("Retries are hiding failures: it gets {} attempts for each request.", times(factor))
            })),
            _ => {}
        }
        advice
    }

    fn suggest(&mut self, text: &str) {
        self.to_do.push(text.to_owned());
    }

    fn rule_out(&mut self, text: &str) {
        self.useless.push(text.to_owned());
    }

    fn against_retries(&mut self, patient: &Patient, restart: &Restart) {
        let reading = &patient.reading;
        let requests = reading.now.asked();
        self.to_do.push(reading.shedding().unwrap_or("Shed load in steps until requests succeed.".to_owned()));
        if reading.now.completed.is_some_and(|completed| completed > 1.02 * requests) {
            self.to_do.push(format!("Or turn retries off {}.", reading.until_recovered(requests)));
        } else {
            self.suggest("Turn retries off too.");
        }
        if patient.is_cause_gone() {
            self.suggest("Then let the load back in steps.");
            self.rule_out("Waiting. This does not end by itself.");
        } else {
            self.suggest(
                "Then let the load back in steps, and compare its latency with a normal day's. If it is slower, what \
                 began this has yet to be found.",
            );
            self.rule_out("Waiting, or removing the cause alone. The retries can keep it down without it.");
        }
        let quick_restart = "A quick or a rolling restart. The retries that are waiting meet it when it comes up.";
        match restart {
            Restart::NotTried => {
                self.suggest(
                    "If you cannot shed, stopping every instance at once until the callers' retries have run out can \
                     also end it. `tipover recover` tries that on a model.",
                );
                self.rule_out(quick_restart);
            }
            Restart::Works { service, down_for } => {
                self.to_do.push(format!(
                    "If you cannot shed, restart every instance of {service} at once. In the model it is down for \
                     {down_for}, and that ends it."
                ));
                self.rule_out(quick_restart);
            }
            Restart::Fails { service } => {
                self.useless.push(format!("A restart. In the model, {service} falls over again when it comes up."));
            }
        }
        self.rule_out("A longer queue, which holds more work for callers who have left.");
    }

    fn against_overload(&mut self, reading: &Reading) {
        let safe = SAFE_UTILISATION * reading.now.completed.unwrap_or(0.0);
        self.to_do.extend(reading.shedding());
        self.to_do.push(format!(
            "Then keep it under {}, or add capacity: this load needs {} times as much.",
            rate(safe),
            times(reading.now.asked() / safe)
        ));
        self.suggest("If these are counted at a proxy, check that they are not its clients' retries.");
        self.rule_out("Turning retries off, by itself. First attempts alone are too many.");
        self.rule_out("A restart. The same load meets it when it comes up.");
    }
}
