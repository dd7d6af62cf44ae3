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

impl Composite for Vec<Layer> {}
