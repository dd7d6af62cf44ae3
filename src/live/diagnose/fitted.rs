//! A model that is fitted to an incident.

use super::{Diagnosis, State};
use crate::{
    Error, Rate, Ratio,
    base::{
        notation::ron,
        units::{Exact, short, short_time},
    },
    model::{Budget, Call, Client, Load, Parts, Queue, Retry, Service, Work, path},
};

/// Any split of the capacity gives the same thresholds, as long as the work is well within the timeout.
const WORK_SECONDS: f64 = 0.02;
const TIMEOUT_IN_WORKS: f64 = 25.0;
/// The queue holds this many timeouts' worth of work, so that what is in it has been given up on.
const QUEUE_IN_TIMEOUTS: f64 = 4.0;
/// An amplification within this of a whole number is that many attempts, and any other needs a budget.
const NEARLY_WHOLE: f64 = 0.15;

impl Diagnosis {
    /// A model of one service with the load, the capacity and the amplification that were seen, as commented RON.
    pub fn to_ron(&self) -> Result<String, Error> {
        let (State::Metastable | State::Overloaded, Some(capacity), Some(amplification), Some(load)) =
            (self.state, self.capacity, self.amplification, self.load)
        else {
            return Err(Error::model(
                "only a metastable or an overloaded service, with `completed` and `attempts`, shows enough for a model",
            ));
        };
        let capacity = capacity.as_per_second();
        let amplification = amplification.get().max(1.0);
        let name = self.service.as_deref().unwrap_or("service");

        let workers = (capacity * WORK_SECONDS).ceil().clamp(4.0, 1e6);
        let work = short_time(workers / capacity);
        let timeout = short_time((TIMEOUT_IN_WORKS * work.as_secs()).max(1.0));
        let places = (QUEUE_IN_TIMEOUTS * timeout.as_secs() * capacity).round() as u64;
        let service = Service::new(workers as u64, Work::exponential(work)).queue(Queue::new().limit(places));

        let attempts = (amplification - NEARLY_WHOLE).ceil().clamp(1.0, 1000.0);
        let mut retry = Retry::attempts(attempts as u64);
        if attempts > amplification + NEARLY_WHOLE {
            retry.budget = Some(Budget::ratio(Ratio::computed(short(amplification - 1.0))));
        }
        let load = Load::poisson(Rate::computed(short(load.as_per_second())));

        let mut parts = Parts::default();
        parts.services.insert(name.to_owned(), service);
        parts.clients.insert("callers".to_owned(), Client::new(load, Call::to(name).timeout(timeout).retry(retry)));
        let at = path::join("services", name);
        parts.assumed.extend([
            (format!("{at}.workers"), workers.to_string()),
            (format!("{at}.queue.limit"), places.to_string()),
            ("clients.callers.call.timeout".to_owned(), timeout.exact()),
        ]);
        let comments = [
            (vec![], format!("Fitted to an incident. {}", self.headline).replace(char::is_control, " ")),
            (
                vec!["assumed"],
                "Rates do not show these. If you change the workers, change the work in proportion.".to_owned(),
            ),
        ];
        Ok(ron::commented(&parts, &comments))
    }
}
