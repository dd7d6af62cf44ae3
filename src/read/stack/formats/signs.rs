//! Whether a text may be configuration that some reader takes, going by its words and without parsing it.

use super::{
    FORMATS,
    format::Reads,
    kubernetes::{SCALERS, WORKLOADS},
};

/// Whether a file in a folder is looked into.
pub(super) fn is_known_ending(ending: &std::ffi::OsStr) -> bool {
    let of_formats = FORMATS.iter().flat_map(|format| format.endings);
    ["yaml", "yml", "json"].iter().chain(of_formats).any(|known| ending.eq_ignore_ascii_case(known))
}

/// Whether a file in a folder has any sign of being configuration that is read here.
pub(super) fn may_matter(text: &str) -> bool {
    let is_read = |kind: &str| may_have_policies(kind) || is_of_a_workload(kind);
    text.lines().filter_map(kind_on).any(is_read)
        || has_a_mark(text)
        || text.contains("\"apiVersion\"")
        || may_be_compose(text)
}

fn may_be_compose(text: &str) -> bool {
    text.lines().any(|line| line.starts_with("services:")) && ["image:", "build:"].iter().any(|key| text.contains(key))
}

/// Whether a file in a ConfigMap may have a policy.
pub(super) fn may_hold_policy(text: &str) -> bool {
    let is_claimed =
        FORMATS.iter().any(|format| matches!(format.reads, Reads::Text { is_its_own, .. } if is_its_own(text)));
    has_a_mark(text) || is_claimed
}

/// Whether the text is that of an object which has no bearing on any policy.
pub(super) fn cannot_matter(text: &str) -> bool {
    let Some(kind) = text.lines().find_map(kind_on) else { return false };
    let is_a_template = kind.contains("{{");
    kind == "Secret" || !(may_have_policies(kind) || is_a_template || has_a_mark(text))
}

/// The workload that a text which does not parse is about, if it is that of a workload or an autoscaler.
pub(super) fn broken_workload(text: &str) -> Option<&str> {
    let kind = text.lines().find_map(kind_on).filter(|kind| is_of_a_workload(kind))?;
    let below = text.split_once(if SCALERS.contains(&kind) { "scaleTargetRef:" } else { "metadata:" });
    let name = below.and_then(|(_, below)| below.split_once(" name:")?.1.split([',', '}', '\n']).next());
    Some(name.unwrap_or("unnamed").trim().trim_matches(['"', '\'']))
}

fn has_a_mark(text: &str) -> bool {
    FORMATS.iter().flat_map(|format| format.marks).any(|mark| text.contains(mark))
}

fn may_have_policies(kind: &str) -> bool {
    ["List", "ConfigMap", "Service"].contains(&kind) || FORMATS.iter().any(|format| format.kinds.contains(&kind))
}

fn is_of_a_workload(kind: &str) -> bool {
    WORKLOADS.contains(&kind) || SCALERS.contains(&kind)
}

fn kind_on(line: &str) -> Option<&str> {
    Some(line.strip_prefix("kind:")?.split_whitespace().next()?.trim_matches(['"', '\'']))
}
