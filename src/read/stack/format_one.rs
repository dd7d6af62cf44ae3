//! What the models of format 1 could point at, so that each still means the policy that it meant.
//!
//! Such a model names a file, and a policy in it only if it had several. More kinds of policy are read now, so those
//! take no name from the earlier kinds, and a model that names none means one of the earlier kinds.

use super::Policy;

const SYSTEMS: [&str; 7] = ["gRPC", "Envoy", "Istio", "Gateway API", "Linkerd", "Resilience4j", "nginx"];

/// Whether the release with that format would have found the policy.
pub(crate) fn read(policy: &Policy) -> bool {
    SYSTEMS.contains(&policy.system()) && !policy.is_of_a_later_kind
}

/// Whether it did not see the attempts that the policy has, so that a model had to give them.
pub(crate) fn left_attempts_open(policy: &Policy) -> bool {
    policy.system() == "Linkerd"
}
