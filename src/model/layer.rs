//! Policies that a call takes from elsewhere, so that the model cannot drift from what is deployed.

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::base::{notation::tree::Composite, units::Count};

/// A policy from a configuration file, or the defaults of a client library.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) enum Layer {
    File {
        /// From the model file's folder, with any further files that the policy needs.
        path: String,
        #[serde(default, skip_serializing_if = "is_default")]
        with: Vec<String>,
        /// Needed if the file has several.
        #[serde(default, skip_serializing_if = "is_default")]
        name: Option<String>,
        /// For a file that leaves them open.
        #[serde(default, skip_serializing_if = "is_default")]
        attempts: Option<Count>,
    },
    Preset(Preset),
    /// Whatever the model's `sources` have for the call.
    Sources,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) enum Preset {
    AwsSdk,
    AwsSdkBefore2026,
    DotNetStandard,
    Urllib3,
    Tower,
    OpenAi,
    Stripe,
}

/// Where a call's policy, or some of a service's values, came from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Origin {
    pub system: System,
    pub name: String,
    pub file: String,
    pub line: usize,
    pub places: Vec<FieldOrigin>,
    /// The fields that the model writes itself.
    pub overruled: Vec<&'static str>,
}

/// Where one value is set, or would be.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FieldOrigin {
    /// Its path below the call or the service, and its key in the file if a service's.
    pub field: &'static str,
    pub key: &'static str,
    pub file: String,
    pub line: usize,
    /// As the file has it. Empty for a default.
    pub written: String,
}

impl Origin {
    /// That of the field, or else of the nearest beside it.
    pub fn place(&self, field: &str) -> Option<&FieldOrigin> {
        let is_beside = |place: &&FieldOrigin| place.field.split('.').next() == field.split('.').next();
        self.places.iter().find(|place| place.field == field).or(self.places.iter().find(is_beside))
    }

    /// An error about a field, at the place that gave its value.
    #[cfg(feature = "import")]
    pub fn blame(&self, field: &str, error: crate::Error) -> crate::Error {
        let (file, line) = self.file_and_line(field);
        error.in_file(file).on_line(line)
    }

    pub fn file_and_line(&self, field: &str) -> (&str, usize) {
        self.place(field).map_or((&self.file, self.line), |place| (&place.file, place.line))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(not(feature = "import"), expect(dead_code, reason = "only the importers make most of these"))]
pub(crate) enum System {
    Grpc,
    Envoy,
    Istio,
    GatewayApi,
    Resilience4j,
    Nginx,
    Linkerd,
    IngressNginx,
    /// A workload, or a file of which only that it is in a ConfigMap is known.
    Kubernetes,
    HaProxy,
    PgBouncer,
    Tomcat,
    Hikari,
    SpringGateway,
    Code,
}

impl System {
    pub fn name(self) -> &'static str {
        [
            "gRPC",
            "Envoy",
            "Istio",
            "Gateway API",
            "Resilience4j",
            "nginx",
            "Linkerd",
            "ingress-nginx",
            "Kubernetes",
            "HAProxy",
            "PgBouncer",
            "Tomcat",
            "Hikari",
            "Spring Cloud Gateway",
            "code",
        ][self as usize]
    }
}

impl Composite for Vec<Layer> {}
