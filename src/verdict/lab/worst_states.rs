//! The states from which a system is started: those that its mechanisms name, and those of the load as a whole.

use std::mem::discriminant;

use super::Start;
use crate::model::{Call, Load, Model, Service, WorstState};

/// Every worst state of a service, the likeliest to last first. It takes in what its callers can add, however far above.
pub(crate) fn starts_at(model: &Model, service: usize) -> Vec<Start> {
    let above = model.graph().upstream_of(service);
    let callers = (0..above.len()).filter(|&caller| above[caller] && caller != service);
    let from_above = callers.flat_map(|caller| named_at(model, caller)).filter_map(passed_down);
    let named: Vec<WorstState> = named_at(model, service).into_iter().chain(from_above).collect();
    let name = model.service_name(service);
    let mut starts = Vec::new();
    for state in distinct(&named) {
        match state {
            WorstState::HoldsOneKind(each) => {
                for client in model.client_names() {
                    let one_kind = |is_paused| Start::OneKind {
                        service: name.to_owned(),
                        client: client.to_owned(),
                        each,
                        is_paused,
                    };
                    starts.extend([false, true].map(one_kind));
                }
            }
            state => starts.push(Start::At(name.to_owned(), state)),
        }
    }
    for pool in model.hoarders(service) {
        starts.push(Start::Hoarded { service: name.to_owned(), pool: model.service_name(pool).to_owned() });
    }
    starts
}

/// What hits the whole system at once, and the model's own scenarios.
pub(crate) fn starts_of_the_whole(model: &Model) -> Vec<Start> {
    let batches =
        model.parts().clients.iter().filter(|(_, client)| !matches!(client.load, Load::Poisson(_) | Load::Paced(_)));
    let batches = batches.map(|(name, _)| Start::Batch(name.clone()));
    let scenarios = model.parts().scenarios.names().map(|name| Start::Scenario(name.to_owned()));
    scenarios.chain(batches).chain([Start::Surge, Start::EasingSurge, Start::Visits]).collect()
}

/// By the mechanisms of a service, and of the calls to it.
pub(super) fn named_at(model: &Model, service: usize) -> Vec<WorstState> {
    let of_service = Service::MECHANISMS.iter().flat_map(|mechanism| (mechanism.worst_states)(model.service(service)));
    let of_call = |call| Call::MECHANISMS.iter().flat_map(move |mechanism| (mechanism.worst_states)(call));
    of_service.chain(model.calls_to(service).flat_map(of_call)).collect()
}

/// What a state of a caller means for a service below it. Trouble there overloads the caller too, or fails it.
fn passed_down(state: WorstState) -> Option<WorstState> {
    match state {
        WorstState::OverloadedFor(_)
        | WorstState::Depleted(_)
        | WorstState::MostCallers(_)
        | WorstState::RetriesPiledUp(_)
        | WorstState::EmptyCache => Some(state),
        WorstState::FullQueue
        | WorstState::Waiting(_)
        | WorstState::Strained
        | WorstState::OutOfStep(_)
        | WorstState::FewestInstances(_)
        | WorstState::Restarted
        | WorstState::FailingFor(_)
        | WorstState::FailingInPart(_)
        | WorstState::AnswersLost
        | WorstState::Poisoned
        | WorstState::HoldsOneKind(_) => None,
    }
}

/// The full queue, and then the worst of each other kind: the longest and, of an overload, the shortest too.
fn distinct(named: &[WorstState]) -> Vec<WorstState> {
    let (mut timed, others): (Vec<WorstState>, Vec<WorstState>) =
        named.iter().partition(|&&state| duration(state).is_some());
    timed.sort_by(|&a, &b| duration(a).unwrap_or_default().total_cmp(&duration(b).unwrap_or_default()));
    let shortest_overload = timed.iter().find(|state| matches!(state, WorstState::OverloadedFor(_)));
    let longest_of_its_kind = |state| timed.iter().rfind(|other| discriminant(*other) == discriminant(state));
    let longest = timed.iter().filter_map(longest_of_its_kind);
    let mut states = vec![WorstState::FullQueue];
    for &state in others.iter().chain(shortest_overload).chain(longest) {
        if !states.contains(&state) {
            states.push(state);
        }
    }
    states
}

/// Of a state that several mechanisms can name, each with its own time.
fn duration(state: WorstState) -> Option<f64> {
    use WorstState::{Depleted, FailingFor, MostCallers, OutOfStep, OverloadedFor};
    match state {
        OverloadedFor(time) | OutOfStep(time) | Depleted(time) | MostCallers(time) | FailingFor(time) => Some(time),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    #[test]
    fn a_service_gets_its_own_worst_states_and_those_that_load_it_from_above() -> Result<(), Error> {
        let model = Model::from_ron(
            r#"(services: {
                "api": (instances: 3, workers: 9, work: Fixed("1ms"), liveness: (), restart_backoff: (),
                        calls: [(to: "mid", cache: (keys: 10, ttl: "1h"))]),
                "mid": (workers: 9, work: Fixed("1ms"), calls: [(to: "db")]),
                "db": (workers: 9, work: Fixed("1ms"), warm_up: (by: 2, lasts: "9s")),
            }, clients: {"web": (load: Poisson("9/s"), call: (to: "api"))})"#,
        )?;
        // Half of three probes 10 s apart, and twice the longest back-off.
        let expected = [
            WorstState::FullQueue,
            WorstState::Restarted,
            WorstState::EmptyCache,
            WorstState::OverloadedFor(15.0),
            WorstState::OverloadedFor(600.0),
            WorstState::Depleted(600.0),
        ];
        assert_eq!(starts_at(&model, 2), expected.map(|state| Start::At("db".to_owned(), state)));
        assert!(starts_at(&model, 0).contains(&Start::At("api".to_owned(), WorstState::OutOfStep(600.0))));
        Ok(())
    }
}
