//! Finds out from outside how a service calls one of its dependencies, by standing in for that and failing.
//!
//! It makes the service's requests fail on purpose. Run it only on one that is yours to break.

mod comparison;
mod deduce;
mod log;
mod measurement;
mod relay;
mod stand_in;
mod target;
#[cfg(test)]
mod tests;
mod trials;

use std::{
    net::{SocketAddr, TcpListener},
    time::Duration,
};

pub use comparison::{Comparison, ModelCall};
pub use log::Fault;
pub use measurement::{Measurement, Reaction};
pub use target::Target;

pub use super::request::Request;
use crate::{Error, ErrorKind, Seconds};

/// Twice the commonest default timeout of the libraries that have a short one.
const DEFAULT_WAIT: f64 = 10.0;
const LONGEST_WAIT: f64 = 3600.0;
/// More than Tomcat's 200 threads.
const DEFAULT_MOST_OPEN: u64 = 256;
const MOST_OPEN: u64 = 5000;

/// A stand-in for a dependency, with its address taken.
///
/// ```no_run
/// use tipover::measure::{Measure, Request, Target};
///
/// let service = Target::Service(Request::new("http://127.0.0.1:8080/orders/1"));
/// let found = Measure::listen(([127, 0, 0, 1], 9000).into(), service)?.run(&mut || false)?;
/// assert_eq!(found.attempts(), Some(3));
/// # Ok::<(), tipover::Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Measure {
    listener: TcpListener,
    target: Target,
    relay: Option<SocketAddr>,
    path: Option<String>,
    answer: String,
    wait: Seconds,
    most_open: u64,
    is_starting: bool,
}

impl Measure {
    /// Takes the address at which the target looks for its dependency. Nothing is answered before [`Self::run`].
    pub fn listen(address: SocketAddr, target: Target) -> Result<Self, Error> {
        let listener = TcpListener::bind(address).map_err(|error| {
            let message =
                format!("cannot listen at {address}: {}; stop what is there, or take another port", error.kind());
            Error::new(ErrorKind::Io, message).with_option("listen")
        })?;
        Ok(Self {
            listener,
            target,
            relay: None,
            path: None,
            answer: "{}".to_owned(),
            wait: Seconds::computed(DEFAULT_WAIT),
            most_open: DEFAULT_MOST_OPEN,
            is_starting: false,
        })
    }

    setters! {
        /// Passes TCP on to the real dependency at this address, in place of speaking HTTP.
        relay(SocketAddr),
        /// Measures the calls whose path starts so. By default it is the first call that a request makes.
        path(String),
        /// The body of a good HTTP answer. `{}` by default.
        answer(String),
        /// The longest timeout or pause that can be seen. 10 s by default.
        wait(Seconds),
        /// The most requests that are sent at once. 256 by default.
        most_open(u64),
        /// Whether the service has only just been started, and so is given time.
        is_starting(bool),
    }

    /// What it will do, in words.
    pub fn plan(&self) -> String {
        let faults = if self.relay.is_some() { "hang" } else { "hang, get 503, 500 and 429, and be reset" };
        let sent = match self.target {
            Target::Service(_) => format!("It sends up to {} requests at once", self.most_open),
            Target::Program(_) => "It runs the program once for each".to_owned(),
        };
        let longest = Seconds::computed((trials::longest(self.wait.as_secs()) / 60.0).ceil() * 60.0);
        format!("Its calls will {faults}. {sent}, and stops after {longest} at the latest.")
    }

    /// Makes the trials. `should_stop` is asked many times a second, and ends them with an error.
    pub fn run(self, should_stop: &mut dyn FnMut() -> bool) -> Result<Measurement, Error> {
        if !(0.1..=LONGEST_WAIT).contains(&self.wait.as_secs()) {
            return Err(Error::model("this must be from 100 ms to an hour").with_option("wait"));
        } else if !(2..=MOST_OPEN).contains(&self.most_open) {
            return Err(Error::model(format!("this must be from 2 to {MOST_OPEN}")).with_option("most_open"));
        }
        let failed =
            |error: std::io::Error| Error::new(ErrorKind::Io, format!("the stand-in could not start: {error}"));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
        runtime.block_on(async {
            self.listener.set_nonblocking(true).map_err(failed)?;
            let listener = tokio::net::TcpListener::from_std(self.listener).map_err(failed)?;
            let log = log::Log::new(self.path);
            match self.relay {
                Some(real) => tokio::spawn(relay::serve(listener, real, log.clone())),
                None => tokio::spawn(stand_in::serve(listener, self.answer.into(), log.clone())),
            };
            let bench = trials::Bench {
                caller: target::Caller::new(self.target)?,
                log,
                wait: Duration::from_secs_f64(self.wait.as_secs()),
                most_open: self.most_open as usize,
                is_relayed: self.relay.is_some(),
                began: web_time::Instant::now(),
                should_stop: should_stop.into(),
            };
            Ok(deduce::measurement(&bench.run(self.is_starting).await?))
        })
    }
}
