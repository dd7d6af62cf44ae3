//! What is done to every policy once it has been read, whatever its system.

use std::collections::{HashMap, HashSet};

use super::fields::{ATTEMPTS, DEADLINE, TIMEOUT};
use crate::{
    model::{Call, Failure, or_never},
    read::stack::{Policy, format_one},
};

pub(super) fn review(policies: &mut [Policy]) {
    number_names(policies);
    tell_targets_apart(policies);
    for policy in policies {
        if let Some(fault) = policy.fault.clone() {
            policy.call = Call::to(&policy.target);
            policy.ejection = None;
            policy.pool = None;
            (policy.warnings, policy.not_modelled) = Default::default();
            policy.leave_all_open(&[ATTEMPTS, TIMEOUT, DEADLINE], format!("It cannot be read: {fault}."));
        }
        if let Some((ejection, instances)) =
            policy.ejection.zip(policy.instances).filter(|(ejection, count)| ejection.most_of(*count as f64) == 0.0)
        {
            policy
                .warn(format!("One of {instances} instances is more than {}, so none is ever ejected.", ejection.most));
        }
        warn_of_slips(policy);
    }
}

/// Every one of a name gets a number, so that a model which pointed at the only one is refused and not misled.
fn number_names(policies: &mut [Policy]) {
    let mut taken = HashSet::new();
    let (earlier_kinds, others) = policies.iter_mut().partition(|policy| format_one::read(policy));
    number(earlier_kinds, &mut taken);
    number(others, &mut taken);
}

fn number(policies: Vec<&mut Policy>, taken: &mut HashSet<String>) {
    let mut namesakes = HashMap::<String, usize>::new();
    for policy in &policies {
        *namesakes.entry(policy.name().to_owned()).or_default() += 1;
    }
    let mut last_numbers = HashMap::<String, usize>::new();
    for policy in policies {
        let plain = policy.name().to_owned();
        if namesakes[&plain] == 1 && taken.insert(plain.clone()) {
            continue;
        }
        let number = last_numbers.entry(plain.clone()).or_default();
        policy.origin.name = loop {
            *number += 1;
            let numbered = format!("{plain} #{number}");
            if taken.insert(numbered.clone()) {
                break numbered;
            }
        };
    }
}

/// A service goes by its short name unless that is another's too.
fn tell_targets_apart(policies: &mut [Policy]) {
    let mut addresses = HashMap::<String, HashSet<String>>::new();
    for policy in policies.iter() {
        addresses.entry(policy.target.clone()).or_default().extend(policy.address.clone());
    }
    for policy in policies.iter_mut().filter(|policy| addresses[&policy.target].len() > 1) {
        policy.target = policy.address.clone().unwrap_or(policy.target.clone());
    }
}

/// Those that are the same in every system.
fn warn_of_slips(policy: &mut Policy) {
    let (Some(attempts @ 2..), Some(retry)) = (policy.attempts(), policy.call.retries()) else { return };
    let timeout = or_never(policy.call.timeout);
    let deadline = or_never(policy.call.deadline);
    let fit = (deadline / timeout - 1e-9).ceil();
    if timeout.is_finite() && !retry.covers(Failure::Timeout) {
        policy.warn("An attempt that times out is not retried; only quicker failures are.");
    } else if timeout.is_infinite() && deadline.is_finite() {
        policy.warn("With no timeout per attempt, a slow first attempt uses up the deadline, and no retry follows.");
    } else if fit < attempts as f64 {
        policy.warn(format!("Only {fit} of the {attempts} attempts fit in the deadline if each times out."));
    }
}
