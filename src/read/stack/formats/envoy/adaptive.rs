//! The adaptive concurrency filter.

use crate::{
    Count, Error, Ratio,
    model::AdaptiveLimit,
    read::stack::{
        Policy,
        formats::{fields::OTHER, tree::Node},
    },
};

/// `settings` is the filter's `typed_config`.
pub(super) fn read(policy: &mut Policy, settings: &Node) -> Result<(), Error> {
    let enabled = settings.get("enabled.default_value");
    if enabled.is_there() && !policy.flag(&enabled)? {
        return Ok(());
    }
    let controller = settings.get("gradient_controller_config");
    let of_limit = controller.get("concurrency_limit_params");
    let of_measuring = controller.get("min_rtt_calc_params");
    let usual = AdaptiveLimit::new();
    let mut count = |node: Node, usual: Count| Ok::<_, Error>(policy.count(&node, OTHER)?.map_or(usual, Count::new));
    let samples = count(of_measuring.get("request_count"), usual.samples)?;
    let fewest = count(of_measuring.get("min_concurrency"), usual.fewest)?;
    let most = count(of_limit.get("max_concurrency_limit"), usual.most)?;
    policy.adaptive = Some(AdaptiveLimit {
        every: policy.limit(&of_limit.get("concurrency_update_interval"), OTHER, None)?.unwrap_or(usual.every),
        measure_every: policy.limit(&of_measuring.get("interval"), OTHER, None)?.unwrap_or(usual.measure_every),
        samples,
        fewest,
        most: most.max(fewest),
        buffer: Ratio::computed(policy.number(&of_measuring.get("buffer"), OTHER)?.unwrap_or(25.0) / 100.0),
        percentile: policy.percent(&controller.get("sample_aggregate_percentile"), 50.0)?,
    });
    policy.cannot_model(&of_measuring, "jitter fixed_value");
    policy.leave_out("which proxies share its adaptive limit; each instance of the callee is taken to have one");
    Ok(())
}
