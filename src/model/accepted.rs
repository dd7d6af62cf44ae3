//! Findings and unread changes that a team knows of, and lives with.

use serde::{Deserialize, Serialize};

use super::{FindingCode, UnreadSetting, is_default, path};

/// One entry of a model's `accept` list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Accepted {
    /// The code of a finding. An entry has this or `unread`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub finding: Option<FindingCode>,
    /// A setting that `diff` does not understand: `NAME=VALUE` for a change to that value, or `NAME` for any.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unread: Option<String>,
    /// The start of the path of the finding, or of the setting's service, in which `*` is any name. Everywhere by default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub at: Option<String>,
    /// Why it is all right.
    pub reason: String,
}

impl Accepted {
    pub fn covers(&self, code: FindingCode, at: &str) -> bool {
        self.finding == Some(code) && self.is_at(at)
    }

    /// `change` is the setting's name with its new value.
    pub fn covers_unread(&self, setting: &UnreadSetting, change: &str) -> bool {
        let of_service = setting.service.as_ref().map(|service| path::join("services", service));
        let at = setting.overruled_at().map(str::to_owned).or(of_service).unwrap_or_default();
        self.unread.as_ref().is_some_and(|unread| *unread == setting.key || unread == change)
            && (self.is_at(&at) || self.at == setting.service)
    }

    fn is_at(&self, at: &str) -> bool {
        let start = self.at.as_deref().and_then(|start| path::split(start).ok()).unwrap_or_default();
        let whole = path::split(at).unwrap_or_default();
        start.len() <= whole.len() && start.iter().zip(&whole).all(|(wanted, name)| wanted == "*" || wanted == name)
    }
}
