//! Asks a Prometheus over HTTP. No credential reaches any message.

use std::{
    io::Read,
    path::Path,
    time::{Duration, Instant},
};

use reqwest::{Url, blocking::Client, header::AUTHORIZATION, redirect};
use serde_json::Value;

use crate::diagnostic::BadInput;

/// For a whole answer, however it trickles. The server is told to give up on a query before this.
const TIMEOUT: Duration = Duration::from_secs(25);

const SHORTEST_RARE_SECRET: usize = 12;

pub struct Prometheus {
    client: Client,
    base: Url,
    token: Option<String>,
    login: Option<(String, Option<String>)>,
    tenant: Option<String>,
}

impl Prometheus {
    pub fn new(url: &str, token_file: Option<&Path>) -> Result<Self, BadInput> {
        let refusal = |text: &str| BadInput::Plain(text.to_owned());
        let base = Url::parse(&if url.contains("://") { url.to_owned() } else { format!("http://{url}") }).ok();
        let base = base
            .filter(|url| ["http", "https"].contains(&url.scheme()))
            .ok_or_else(|| refusal("--prometheus needs a URL such as http://localhost:9090"))?;
        if !base.username().is_empty() || base.password().is_some() {
            return Err(refusal(
                "a password in the URL would show in the list of processes; set PROMETHEUS_USER and PROMETHEUS_PASSWORD",
            ));
        }
        let variable = |name: &str| std::env::var(format!("PROMETHEUS_{name}")).ok().filter(|value| !value.is_empty());
        let read = |file: &Path| {
            std::fs::read_to_string(file)
                .map_err(|error| refusal(&format!("cannot read {}: {}", file.display(), error.kind())))
        };
        let token = token_file
            .map(read)
            .transpose()?
            .or(variable("TOKEN"))
            .map(|token| token.trim().trim_start_matches('\u{feff}').to_owned());
        #[allow(deprecated, reason = "the other provider takes minutes to build")]
        rustls::crypto::ring::default_provider().install_default().ok();
        // A redirect could take the credentials elsewhere.
        let client = Client::builder().redirect(redirect::Policy::none()).connect_timeout(Duration::from_secs(5));
        let client = if base.scheme() == "http" { client.tls_certs_only([]) } else { client };
        let is_here = tipover::confirm::Request::new(base.as_str()).host().is_ok_and(|(_, is_loopback)| is_loopback);
        let client = if is_here { client.no_proxy() } else { client }
            .build()
            .map_err(|error| refusal(&format!("the HTTP client could not start: {error}")))?;
        Ok(Self {
            client,
            base,
            token,
            login: variable("USER").map(|user| (user, variable("PASSWORD"))),
            tenant: variable("TENANT"),
        })
    }

    pub fn post(&self, endpoint: &str, form: &[(&str, String)]) -> Result<String, String> {
        const LARGEST: u64 = 256 << 20;
        let mut url = self.base.clone();
        let host = self.base.host_str().unwrap_or_default();
        let root = self
            .base
            .path()
            .trim_end_matches('/')
            .trim_end_matches("/graph")
            .trim_end_matches("/query")
            .trim_end_matches("/api/v1");
        url.set_path(&format!("{root}/api/v1/{endpoint}"));
        url.set_query(None);
        let mut request = self.client.post(url).timeout(TIMEOUT).form(form);
        if let Some(tenant) = &self.tenant {
            request = request.header("X-Scope-OrgID", tenant);
        }
        let request = match (&self.token, &self.login) {
            (Some(token), _) => request.bearer_auth(token),
            (_, Some((user, password))) => request.basic_auth(user, password.as_ref()),
            _ => request,
        };
        let too_slow = format!("{host} did not answer in time; ask for a shorter range, or fewer series with --only");
        let start = Instant::now();
        let request =
            request.build().map_err(|_| "a credential has a character that HTTP does not allow".to_owned())?;
        let authorization = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        let as_sent = authorization.and_then(|value| value.split_once(' ')).map(|(_, secret)| secret.to_owned());
        let response = self.client.execute(request).map_err(|error| {
            match std::iter::successors(std::error::Error::source(&error), |&cause| cause.source()).last() {
                _ if error.is_timeout() => too_slow.clone(),
                cause => format!("cannot reach {host}: {}", cause.map_or(String::new(), ToString::to_string)),
            }
        })?;
        let status = response.status();
        let mut text = String::new();
        response.take(LARGEST).read_to_string(&mut text).map_err(|error| {
            if start.elapsed() >= TIMEOUT {
                too_slow
            } else {
                format!("the answer from {host} broke off: {}", error.kind())
            }
        })?;
        match status.as_u16() {
            // The words are Mimir's and Cortex's.
            401 if text.contains("no org id") => Err(format!("{host} wants to know the tenant; set PROMETHEUS_TENANT")),
            401 | 403 => Err(format!(
                "{host} answered {status}; set PROMETHEUS_TOKEN, or PROMETHEUS_USER and PROMETHEUS_PASSWORD"
            )),
            300..=399 => {
                Err(format!("{host} answered {status}, and redirects are not followed; give the URL that it leads to"))
            }
            _ if !text.trim_start().starts_with('{') => {
                Err(format!("{host} answered {status}, and not with JSON; is this the root of a Prometheus?"))
            }
            _ => {
                let password = self.login.iter().filter_map(|(_, password)| password.as_ref());
                let secrets = as_sent.iter().chain(&self.token).chain(password);
                Ok(without_secrets(&text, secrets.map(String::as_str).collect()))
            }
        }
    }
}

/// A server may repeat in its errors and warnings what it was sent.
fn without_secrets(answer: &str, secrets: Vec<&str>) -> String {
    let parsed = (!secrets.is_empty()).then(|| serde_json::from_str::<Value>(answer).ok()).flatten();
    let Some(mut parsed) = parsed else { return answer.to_owned() };
    for secret in secrets.into_iter().filter(|secret| !secret.is_empty()) {
        for (key, value) in parsed.as_object_mut().into_iter().flatten() {
            // A short secret could be part of any name or figure.
            if key != "data" || secret.len() >= SHORTEST_RARE_SECRET {
                hide(value, secret);
            }
        }
    }
    parsed.to_string()
}

fn hide(value: &mut Value, secret: &str) {
    match value {
        Value::String(text) => *text = text.replace(secret, "***"),
        Value::Array(items) => items.iter_mut().for_each(|item| hide(item, secret)),
        Value::Object(fields) => fields.values_mut().for_each(|field| hide(field, secret)),
        _ => {}
    }
}
