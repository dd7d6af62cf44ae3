//! The same experiment as a script for k6, which can send it from several machines.

use serde_json::json;

use super::{Experiment, Request};
use crate::{Error, Seconds, model::Failure};

/// A part of a path that is longer than these may be a session's id or a token.
const LONGEST_WORD: usize = 12;
const LONGEST_NUMBER: usize = 4;
/// Any of these in a body may name a credential.
const SECRET_WORDS: [&str; 7] = ["pass", "token", "secret", "key", "session", "auth", "credential"];

fn header_variable(name: &str) -> String {
    format!("HEADER_{}", name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}

impl Request {
    /// The variables from which a script for k6 takes what may be secret.
    pub fn k6_variables(&self) -> Vec<String> {
        let url = (!self.has_a_plain_url()).then(|| "TARGET_URL".to_owned());
        let body = (!self.has_a_plain_body()).then(|| "TARGET_BODY".to_owned());
        url.into_iter().chain(body).chain(self.headers.iter().map(|[name, _]| header_variable(name))).collect()
    }

    /// With no user, and nothing after the host but short words and numbers.
    fn has_a_plain_url(&self) -> bool {
        let address = self.url.split_once("://").map_or(&*self.url, |(_, address)| address);
        let (host, path) = address.split_once('/').unwrap_or((address, ""));
        let is_plain = |part: &str| {
            let is_a_word = part.len() <= LONGEST_WORD && part.chars().all(|c| c.is_ascii_lowercase() || c == '.');
            is_a_word
                || part.len() <= LONGEST_NUMBER && part.trim_start_matches('v').chars().all(|c| c.is_ascii_digit())
        };
        let names_a_secret = SECRET_WORDS.iter().any(|word| path.contains(word));
        !host.contains(['@', '?', '#', ';']) && !names_a_secret && path.split('/').all(is_plain)
    }

    fn has_a_plain_body(&self) -> bool {
        let body = String::from_utf8_lossy(&self.body).to_lowercase();
        !SECRET_WORDS.iter().any(|word| body.contains(word))
    }
}

impl Experiment {
    /// The normal load, the spike, and the normal load again. Headers are read from the environment, and so
    /// is a URL or a body that may hold a credential.
    pub fn to_k6(&self, request: &Request) -> Result<String, Error> {
        let body = std::str::from_utf8(&request.body)
            .map_err(|_| Error::syntax("a script can hold only a body that is text").with_option("body"))?;
        let call = self.call();
        let attempts = call.retries().map_or(1, |retry| retry.attempts.get().min(20));
        let pauses: Vec<_> = (1..attempts)
            .map(|retry| {
                call.retries().and_then(|retry| retry.backoff).map_or((0.0, 0.0), |backoff| backoff.extremes(retry))
            })
            .collect();
        let retried = [(Failure::Timeout, "timeout"), (Failure::Rejected, "rejected"), (Failure::Error, "error")];
        let retried: Vec<_> = retried
            .iter()
            .filter(|&&(failure, _)| call.retries().is_some_and(|retry| retry.covers(failure)))
            .map(|&(_, word)| word)
            .collect();
        let timeout = call.patience().min(30.0);
        let mut start = 0;
        let longest =
            call.longest().min(attempts as f64 * (timeout + pauses.last().map_or(0.0, |&(_, longest)| longest)));
        let stage = |(name, rate, seconds): (&str, f64, u64)| {
            start += seconds;
            let users = (1.2 * rate * longest).ceil() as u64 + 5;
            let stage = json!({ "executor": "constant-arrival-rate", "rate": (rate * 10.0).ceil() as u64, "timeUnit": "10s", "duration": format!("{seconds}s"),
                "startTime": format!("{}s", start - seconds), "preAllocatedVUs": users, "gracefulStop": format!("{}s", longest.ceil() + 1.0) });
            (name.to_owned(), stage)
        };
        let stages = [
            ("normal", self.load, self.hold),
            ("spike", self.load * self.spike, self.lasts),
            ("watch", self.load, 2 * self.hold),
        ];
        let headers = serde_json::Map::from_iter(
            request.headers.iter().map(|[name, _]| (name.clone(), header_variable(name).into())),
        );
        let settings = json!({ "url": request.has_a_plain_url().then_some(&request.url), "method": request.method,
            "body": request.has_a_plain_body().then_some(body), "headers": headers,
            "timeout": timeout, "deadline": call.deadline.map_or(1e9, |deadline| deadline.as_secs()), "pauses": pauses,
            "within": self.played().within.map_or(1e9, Seconds::as_secs),
            "window": call.retries().and_then(|retry| retry.window).map_or(1e9, Seconds::as_secs), "retried": retried,
            "budget": super::budget(call).map(|(share, _)| share), "scenarios": serde_json::Map::from_iter(stages.map(stage)) });
        Ok(include_str!("k6.txt").replace("SETTINGS", &format!("{settings:#}")))
    }
}
