//! A system whose configuration gives a model some of its values, such as Envoy or Hikari.
//!
//! Each is a constant in the file of its reader, in `read/stack/formats/`.

use std::fmt;

use crate::{Ratio, Seconds};

#[cfg_attr(not(feature = "import"), expect(dead_code, reason = "only joining sources looks at some of these"))]
pub(crate) struct System {
    pub name: &'static str,
    pub stage: Stage,
    pub syntax: Syntax,
    /// The fields of a call for which it has one setting each.
    pub terms: &'static [Term],
    /// How it writes a value under a key that its reader has noted, as it does for the fields of a service.
    pub noted_value: fn(&Wanted<'_>) -> Option<String>,
    /// A change that takes more than one value under one key, in words. This is asked first.
    pub advice: fn(&Wanted<'_>) -> Option<String>,
    /// Whether its calls are those that come from outside, unless it is known whose they are.
    pub is_in_front: bool,
    /// Whether a route that surely matches a request hides the later ones in its object.
    pub first_match_wins: bool,
    /// Whether it refuses a timeout for each attempt where there is only one.
    pub timeout_needs_retries: bool,
}

/// Where a policy acts, in the order in which a call gets there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "import"), expect(dead_code, reason = "only the readers have most of these"))]
pub(crate) enum Stage {
    /// In the caller's code.
    Library,
    /// In its generated client.
    Stub,
    /// A pool of connections that each of the caller's processes has to itself.
    OwnPool,
    /// A mesh's sidecar, or a cluster's gateway.
    Cluster,
    /// A proxy that stands alone.
    Proxy,
    /// A pool of connections that all callers share.
    Pooler,
}

/// How a key and its value are written.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "import"), expect(dead_code, reason = "only the readers have most of these"))]
pub(crate) enum Syntax {
    /// `key: value`
    Yaml,
    /// The same, with a number in quotes, as Kubernetes wants it in an annotation.
    Annotation,
    /// `key = value`
    Ini,
    /// `key value`
    Line,
    /// `key value;`
    Directive,
}

/// A field of the model, as one system has it.
pub(crate) struct Term {
    /// Its path below the call.
    pub field: &'static str,
    pub key: &'static str,
    pub value: fn(&Wanted<'_>) -> Option<String>,
}

/// A value that a field is to have.
pub(crate) struct Wanted<'a> {
    /// Its path below the call or the service.
    pub field: &'a str,
    /// As a [`Setting`](crate::Setting) has it.
    pub value: &'a str,
    /// The key under which the reader found that field, if it noted one.
    pub noted_key: Option<&'static str>,
}

impl System {
    /// One that is written in YAML, and has no setting that tipover can name.
    pub const fn new(name: &'static str, stage: Stage) -> Self {
        Self {
            name,
            stage,
            syntax: Syntax::Yaml,
            terms: &[],
            noted_value: |wanted| wanted.bare_millis().or_else(|| wanted.unchanged()),
            advice: |_| None,
            is_in_front: matches!(stage, Stage::Proxy),
            first_match_wins: false,
            timeout_needs_retries: false,
        }
    }
}

impl PartialEq for System {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl Syntax {
    pub fn line(self, key: &str, value: &str) -> String {
        match self {
            Self::Annotation if value.parse::<f64>().is_ok() => format!("{key}: \"{value}\""),
            Self::Yaml | Self::Annotation => format!("{key}: {value}"),
            Self::Ini => format!("{key} = {value}"),
            Self::Line => format!("{key} {value}"),
            Self::Directive => format!("{key} {value};"),
        }
    }
}

/// The ways to write it. Each gives `None` for a value of another kind.
#[cfg_attr(not(feature = "import"), expect(dead_code, reason = "only the readers use most of these"))]
impl Wanted<'_> {
    pub fn unchanged(&self) -> Option<String> {
        Some(self.value.to_owned())
    }

    pub fn count(&self) -> Option<String> {
        self.value.parse::<u64>().ok().map(|count| count.to_string())
    }

    /// One fewer than the attempts.
    pub fn retries(&self) -> Option<String> {
        self.value.parse::<u64>().ok().map(|attempts| attempts.saturating_sub(1).to_string())
    }

    /// `0.25s`
    pub fn seconds(&self) -> Option<String> {
        Some(self.bare_seconds()? + "s")
    }

    /// `0.25`
    pub fn bare_seconds(&self) -> Option<String> {
        Some(self.time()?.to_string())
    }

    /// `1`, rounded up.
    pub fn whole_seconds(&self) -> Option<String> {
        Some(self.time()?.ceil().to_string())
    }

    /// `250ms`
    pub fn millis(&self) -> Option<String> {
        Some(self.bare_millis()? + "ms")
    }

    /// `250`
    pub fn bare_millis(&self) -> Option<String> {
        Some((self.time()? * 1e3).ceil().to_string())
    }

    /// A percentage as a fraction. A whole budget is offered only as `Ratio(ratio: "10%")`.
    pub fn share(&self) -> Option<f64> {
        self.value.split('"').nth(1).unwrap_or(self.value).parse().ok().map(Ratio::get)
    }

    /// The retries for each request, if that is what is wanted.
    pub fn budget(&self) -> Option<f64> {
        matches!(self.field, "retry.budget" | "retry.budget.ratio").then(|| self.share())?
    }

    /// The same as Envoy has it: a percentage of what is in flight, retries included.
    pub fn budget_in_flight(&self) -> Option<f64> {
        self.budget().map(|ratio| (100.0 * ratio / (1.0 + ratio)).floor())
    }

    pub fn is_no_retries(&self) -> bool {
        self.field == "retry.attempts" && self.value == "1"
    }

    fn time(&self) -> Option<f64> {
        self.value.parse().ok().map(Seconds::as_secs)
    }
}
