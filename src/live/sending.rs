//! A request as the HTTP client takes it, and that client.

use reqwest::{Client, Method, Url, header::HeaderMap, redirect};

use super::request::Request;
use crate::{Error, ErrorKind};

/// Twice the most requests that are ever out.
const OPEN_FILES: u64 = 100_000;

impl Request {
    fn parsed_url(&self) -> Result<Url, Error> {
        let url = Url::parse(&self.url).ok().filter(|url| ["http", "https"].contains(&url.scheme()) && url.has_host());
        url.ok_or_else(|| Error::syntax("this is not a URL such as http://127.0.0.1:8080/items").with_option("url"))
    }

    /// The host that it goes to, and whether that is this machine.
    pub fn host(&self) -> Result<(String, bool), Error> {
        let host = self.parsed_url()?.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let is_loopback =
            host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback());
        Ok((host, is_loopback))
    }

    /// A header's value may be a secret, so no error has it.
    pub(super) fn built(&self) -> Result<reqwest::Request, Error> {
        let method = Method::from_bytes(self.method.as_bytes())
            .map_err(|_| Error::syntax("this is not a method such as POST").with_option("method"))?;
        let mut request = reqwest::Request::new(method, self.parsed_url()?);
        let mut headers = HeaderMap::new();
        for [name, value] in &self.headers {
            let header = reqwest::header::HeaderName::try_from(name).ok().zip(value.parse().ok());
            let (name, value) = header.ok_or_else(|| {
                Error::syntax("a header has a character that HTTP does not allow").with_option("header")
            })?;
            headers.append(name, value);
        }
        *request.headers_mut() = headers;
        *request.body_mut() = (!self.body.is_empty()).then(|| self.body.clone().into());
        Ok(request)
    }

    /// One that uses no proxy, follows no redirect and makes no retry.
    pub(super) fn client(&self) -> Result<Client, Error> {
        // Either is done already, or shows later as an error of its own.
        #[allow(deprecated, reason = "the other provider takes minutes to build")]
        rustls::crypto::ring::default_provider().install_default().ok();
        rlimit::increase_nofile_limit(OPEN_FILES).ok();
        let client = Client::builder()
            .redirect(redirect::Policy::none())
            .no_proxy()
            .retry(reqwest::retry::never())
            .user_agent("tipover");
        // Plain HTTP needs no certificates, and a machine may have none.
        let client = if self.parsed_url()?.scheme() == "http" { client.tls_certs_only([]) } else { client };
        client.build().map_err(|error| Error::new(ErrorKind::Io, format!("the HTTP client could not start: {error}")))
    }
}
