//! Which of several services is at the bottom of the trouble, and which only suffer from it.

use std::{cmp::Reverse, collections::BTreeSet};

use indexmap::IndexSet;

use super::{Signal, patient::Patient, state::Sign};

/// How likely a service is to be the source, the likeliest first. One that waits for another is slower, or keeps up
/// and fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Suspicion {
    ExtraWork,
    TooManyRequests,
    Slower,
    Failing,
    KeepsUpAndFails,
    /// Its data has stopped, or cannot be trusted.
    InDoubt,
    Healthy,
    /// No caller's view of it was found.
    Unseen,
}

impl Suspicion {
    pub fn of(patient: &Patient) -> Self {
        let reading = &patient.reading;
        match reading.sign {
            Sign::ExtraWork => Self::ExtraWork,
            Sign::TooManyRequests => Self::TooManyRequests,
            Sign::Slower => Self::Slower,
            Sign::KeepsUpAndFails | Sign::FailsByItsOwnAccount(_) => Self::KeepsUpAndFails,
            Sign::InDoubt(_) => Self::InDoubt,
            Sign::Stale if reading.now.successes() > 0.0 || reading.since.is_some() => Self::InDoubt,
            Sign::NoRequests if reading.since.is_some() => Self::InDoubt,
            Sign::Lacks(Signal::Succeeded) if reading.now.requests.is_some_and(|requests| requests > 0.0) => {
                Self::InDoubt
            }
            Sign::Succeeds => Self::Healthy,
            _ if reading.since.is_none() => Self::Unseen,
            _ => Self::Failing,
        }
    }

    fn is_failing(self) -> bool {
        self < Self::InDoubt
    }
}

/// A service with its part in the trouble.
pub(super) struct Suspect {
    pub patient: Patient,
    pub suspicion: Suspicion,
    pub only_suffers: bool,
}

impl Suspect {
    /// Whether both fail, and nothing in their figures tells which is at the bottom.
    pub fn is_alike(&self, other: &Self) -> bool {
        let have_one_course = self.suspicion == other.suspicion && self.patient.since == other.patient.since;
        self.suspicion.is_failing() && have_one_course && self.severity() == other.severity()
    }

    /// The worst comes first. Retries multiply on the way down, and failures thin out on the way up.
    fn severity(&self) -> (Reverse<u64>, u64) {
        let now = self.patient.reading.now;
        let halves_of_amplification = now.amplification().map_or(0, |factor| (2.0 * factor) as u64);
        let percent_succeeding = now.success().map_or(0, |success| (100.0 * success) as u64);
        (Reverse(halves_of_amplification), percent_succeeding)
    }
}

/// The services, with the bottom of the trouble first. `calls` has each caller with a service that it calls.
pub(super) fn line_up(patients: Vec<Patient>, calls: &BTreeSet<(String, String)>) -> Vec<Suspect> {
    let mut suspects: Vec<Suspect> = patients
        .into_iter()
        .map(|patient| Suspect { suspicion: Suspicion::of(&patient), patient, only_suffers: false })
        .collect();
    // One that always failed is not what went wrong, if another changed.
    let has_any_changed = suspects.iter().any(|suspect| suspect.suspicion.is_failing() && !suspect.patient.is_chronic);
    let is_bystander = |suspect: &Suspect| has_any_changed && suspect.patient.is_chronic;
    let is_involved = |suspect: &Suspect| suspect.suspicion.is_failing() && !is_bystander(suspect);

    let involved: Vec<String> =
        suspects.iter().filter(|suspect| is_involved(suspect)).map(|suspect| suspect.patient.name.clone()).collect();
    for suspect in suspects.iter_mut().filter(|suspect| is_involved(suspect)) {
        let name = suspect.patient.name.as_str();
        let below = reached(name, calls);
        let waits_for = |other: &String| below.contains(other.as_str()) && !reached(other, calls).contains(name);
        suspect.only_suffers = involved.iter().any(waits_for);
    }
    suspects.sort_by_cached_key(|suspect| {
        let patient = &suspect.patient;
        let is_calm = suspect.suspicion == Suspicion::Healthy && patient.unease().is_none();
        (
            (!suspect.suspicion.is_failing(), is_bystander(suspect), suspect.only_suffers, suspect.suspicion),
            (is_calm, patient.since.filter(|_| suspect.suspicion.is_failing())),
            suspect.severity(),
        )
    });
    if let (true, Some(bottom)) = (calls.is_empty(), suspects.first().map(|suspect| suspect.suspicion)) {
        for suspect in suspects.iter_mut().filter(|suspect| is_involved(suspect)) {
            suspect.only_suffers = suspect.suspicion > bottom.max(Suspicion::TooManyRequests);
        }
    }
    suspects
}

/// A service and all that it calls, however indirectly.
fn reached<'a>(service: &'a str, calls: &'a BTreeSet<(String, String)>) -> IndexSet<&'a str> {
    let mut seen = IndexSet::from([service]);
    let mut next = 0;
    while let Some(&current) = seen.get_index(next) {
        let from_it = calls.range((current.to_owned(), String::new())..).take_while(|(caller, _)| caller == current);
        seen.extend(from_it.map(|(_, callee)| callee.as_str()));
        next += 1;
    }
    seen
}
