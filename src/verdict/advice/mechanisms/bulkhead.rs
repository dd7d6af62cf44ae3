//! A limit on the attempts that one caller waits for at once.

use super::prelude::*;

pub(super) fn add(scope: &Scope<'_>) -> Vec<Remedy> {
    let limits = |call: &CallAt<'_>| {
        let places = [4.0, 2.0, 1.0].map(|share| (share * call.callee.spec.all_workers() / call.processes).ceil());
        remedy(places.map(|most| call.set("concurrency", most, format!("allow {call} {most} attempts at once"))))
    };
    let unlimited = scope.calls.iter().filter(|call| call.from().is_some() && call.spec.concurrency.is_none());
    unlimited.filter(|call| scope.services.contains(&call.callee.index)).map(limits).collect()
}
