//! Probes that call a dependency.

use super::prelude::*;

pub(super) fn in_liveness(_: &Facts<'_>, call @ CallAt { caller, callee, .. }: CallAt<'_>) -> Flaw {
    let spec = call.from().filter(|_| call.spec.in_liveness)?.spec;
    let probe = spec.liveness?;
    let startup = spec.startup;
    let message = format!(
        "If {callee} takes over {} for {}, every instance of {caller} is restarted, and none serves for {startup}.",
        probe.timeout,
        Seconds::computed(probe.noticing())
    );
    call.flaw("in_liveness", message, "Take the call out of the probe.")
}

pub(super) fn make_shallow(service: ServiceAt<'_>) -> Remedy {
    let marks = |call: CallAt<'_>| {
        let marks = [("in_liveness", call.spec.in_liveness), ("in_readiness", call.spec.in_readiness)];
        Vec::from_iter(marks.into_iter().filter(|&(_, is_set)| is_set).map(|(field, _)| call.setting(field, false)))
    };
    let action = format!("let the probes of {service} make no calls");
    remedy([Change { action, settings: service.outgoing().flat_map(marks).collect() }])
}
