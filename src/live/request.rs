//! The request that an experiment sends to a service.

/// What is sent.
#[derive(Clone)]
#[must_use]
pub struct Request {
    pub(super) url: String,
    pub(super) method: String,
    pub(super) headers: Vec<[String; 2]>,
    pub(super) body: Vec<u8>,
}

/// The URL, the headers and the body may all hold credentials.
impl std::fmt::Debug for Request {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Request").field("method", &self.method).finish_non_exhaustive()
    }
}

impl Request {
    /// A GET.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), method: "GET".to_owned(), headers: Vec::new(), body: Vec::new() }
    }

    /// With another method.
    pub fn method(self, method: &str) -> Self {
        Self { method: method.to_uppercase(), ..self }
    }

    /// With a further header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push([name.into(), value.into()]);
        self
    }

    /// With a body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }
}
