//! What the stand-in and the trials share: the fault that is on, and the attempts that have come.

use std::{
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use serde::Serialize;
use tokio::sync::watch;

/// What a rejection asks its caller to wait.
pub(super) const RETRY_AFTER_SECONDS: u64 = 1;

/// How the stand-in fails an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Fault {
    /// It does not answer.
    #[serde(rename = "timeout")]
    Hang,
    /// 503, or gRPC's UNAVAILABLE.
    #[serde(rename = "503")]
    Unavailable,
    /// 500, or INTERNAL.
    #[serde(rename = "500")]
    Error,
    /// 502, which is tried only if neither of those is retried.
    #[serde(rename = "502")]
    BadGateway,
    /// 504, likewise.
    #[serde(rename = "504")]
    GatewayTimeout,
    /// 429 with Retry-After, or RESOURCE_EXHAUSTED with a pushback.
    #[serde(rename = "429")]
    TooMany,
    /// It resets the connection.
    #[serde(rename = "reset")]
    Reset,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Hang => "timeouts",
            Self::Unavailable => "503s",
            Self::Error => "500s",
            Self::BadGateway => "502s",
            Self::GatewayTimeout => "504s",
            Self::TooMany => "429s",
            Self::Reset => "resets",
        })
    }
}

#[derive(Clone, Debug)]
pub(super) struct Attempt {
    /// The path, with `*` for what looks like an id. Empty if it is relayed.
    pub route: String,
    pub arrived: Instant,
    /// When it was answered, or its caller gave up.
    pub ended: Option<Instant>,
    /// Whether it came with a gRPC deadline, which is for all the attempts of its call.
    pub has_deadline: bool,
}

#[derive(Clone)]
pub(super) struct Log {
    state: Arc<Mutex<State>>,
    fault: watch::Sender<Option<Fault>>,
}

struct State {
    attempts: Vec<Attempt>,
    /// The start of the paths that the user wants.
    prefix: String,
    /// The routes of the other calls, which are answered well and not noted. One that comes only after a failure is a retry.
    others: Vec<String>,
}

/// An attempt that ends when this is dropped.
pub(super) struct Open {
    log: Log,
    place: usize,
}

impl Drop for Open {
    fn drop(&mut self) {
        self.log.state().attempts[self.place].ended = Some(Instant::now());
    }
}

impl Log {
    pub fn new(prefix: Option<String>) -> Self {
        let state = State { attempts: Vec::new(), prefix: prefix.unwrap_or_default(), others: Vec::new() };
        Self { state: Arc::new(Mutex::new(state)), fault: watch::Sender::new(None) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` if it is not the call that is measured.
    pub fn arrive(&self, path: &str, has_deadline: bool) -> Option<Open> {
        let route = route_of(path);
        let mut state = self.state();
        if !path.starts_with(&state.prefix) || state.others.contains(&route) {
            return None;
        }
        state.attempts.push(Attempt { route, arrived: Instant::now(), ended: None, has_deadline });
        Some(Open { log: self.clone(), place: state.attempts.len() - 1 })
    }

    /// All the other routes that have been called so far are from now on left alone.
    pub fn choose(&self, route: &str) {
        let mut state = self.state();
        state.others =
            state.attempts.iter().map(|attempt| attempt.route.clone()).filter(|other| other != route).collect();
    }

    /// Returns the number of attempts so far, for [`Self::since`].
    pub fn set_fault(&self, fault: Option<Fault>) -> usize {
        self.fault.send_replace(fault);
        self.state().attempts.len()
    }

    pub fn since(&self, first: usize) -> Vec<Attempt> {
        self.state().attempts[first..].to_vec()
    }

    /// Waits as long as attempts are to hang.
    pub async fn fault(&self) -> Option<Fault> {
        let mut changes = self.fault.subscribe();
        changes.wait_for(|fault| *fault != Some(Fault::Hang)).await.map_or(None, |fault| *fault)
    }
}

fn route_of(path: &str) -> String {
    /// Fewer digits in a name are a version, as in `v1` or `shop.v2.Orders`.
    const DIGITS_OF_AN_ID: usize = 3;
    let is_an_id = |segment: &str| {
        let digits = segment.bytes().filter(u8::is_ascii_digit).count();
        digits >= DIGITS_OF_AN_ID || (digits > 0 && digits == segment.len())
    };
    Vec::from_iter(path.split('/').map(|segment| if is_an_id(segment) { "*" } else { segment })).join("/")
}
