//! Questions about several nodes behind a balancer.

use tipover::{Count, Factor, Ratio, Seconds, formula};

use super::{Answer, answer};
use crate::output::Value;

/// Whether a fleet survives losing nodes (N+1, N+k)
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tipover calc headroom --nodes 3 --utilization 70%")]
pub struct Headroom {
    /// Nodes running now
    #[arg(long)]
    nodes: Count,
    /// How busy each is now
    #[arg(long, alias = "utilisation")]
    utilization: Ratio,
    /// Nodes lost at once
    #[arg(long, default_value = "1")]
    lose: Count,
    /// Attempts per request after the loss
    #[arg(long, default_value = "1")]
    amplification: Factor,
}

impl Headroom {
    pub fn answer(self) -> Answer {
        let Self { nodes, utilization, lose, amplification } = self;
        let after = formula::headroom(nodes.get(), lose.get(), utilization, amplification)?;
        let retries =
            if amplification.get() > 1.0 { format!(" with {amplification}× the attempts") } else { String::new() };
        let outcome = after
            .utilization_after()
            .map_or_else(|| "none is left".to_owned(), |used| format!("the rest run at {used}{retries}"));
        let fields = [
            ("survives", "", after.survives().into()),
            ("utilization_after", "", after.utilization_after().into()),
            ("max_utilization", "Keep each node under", after.max_utilization().into()),
            ("nodes_needed", "Nodes that this load needs", after.nodes_needed().into()),
            ("extra_cost", "Extra cost of the spare nodes", after.extra_cost().into()),
        ];
        let sentence = format!("after losing {lose} of {nodes} nodes at {utilization}, {outcome}.");
        Ok(answer(Some(after.survives()), sentence, fields))
    }
}

/// The traffic that a least-connections balancer sends to a node that fails fast
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tipover calc black-hole --nodes 10 --latency 50ms --broken-latency 1ms")]
pub struct BlackHole {
    /// Nodes, the broken one included
    #[arg(long)]
    nodes: Count,
    /// How long a healthy node takes
    #[arg(long)]
    latency: Seconds,
    /// How long the broken node takes to fail
    #[arg(long)]
    broken_latency: Seconds,
}

impl BlackHole {
    pub fn answer(self) -> Answer {
        let Self { nodes, latency, broken_latency } = self;
        let share = formula::black_hole_share(nodes.get(), latency, broken_latency)?;
        let sentence = format!(
            "One node of {nodes} that fails in {broken_latency} instead of answering in {latency} draws {share} of the traffic."
        );
        Ok(answer(None, sentence, [("broken_share", "", share.into())]))
    }
}

/// The share of the callers' slots that one slow node holds under round robin
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tipover calc slow-node --nodes 10 --slowdown 20")]
pub struct SlowNode {
    /// Nodes, the slow one included
    #[arg(long)]
    nodes: Count,
    /// How many times as long the slow node takes
    #[arg(long)]
    slowdown: Factor,
}

impl SlowNode {
    pub fn answer(self) -> Answer {
        let Self { nodes, slowdown } = self;
        let share = formula::slow_slot_share(nodes.get(), slowdown)?;
        let sentence =
            format!("One node of {nodes} that is {slowdown}× slower holds {share} of the callers' busy slots.");
        Ok(answer(None, sentence, [("slow_slot_share", "", share.into())]))
    }
}

/// The share of users that one bad tenant takes down, with cells or shuffle shards
#[derive(clap::Args)]
#[command(
    alias = "cells",
    alias = "shuffle-shard",
    after_help = "Example:\n  tipover calc blast-radius --cells 8 --shard 2"
)]
pub struct BlastRadius {
    /// Cells, or nodes
    #[arg(long, alias = "nodes")]
    cells: Count,
    /// How many of them each tenant is given, at random
    #[arg(long, default_value = "1")]
    shard: Count,
}

impl BlastRadius {
    pub fn answer(self) -> Answer {
        let Self { cells, shard } = self;
        let found = formula::blast_radius(cells.get(), shard.get())?;
        let down = found.down();
        let shards = tipover::Rounded::new(found.shards());
        let sentence =
            format!("With {shard} of {cells} cells each, one tenant takes down {down} of the others (1 in {shards}).");
        let touched = if shard.get() > 1 { "Lose a cell, and need a retry" } else { "" };
        let shards = Value { json: found.shards().into(), text: String::new() };
        Ok(answer(
            None,
            sentence,
            [
                ("down_share", "", down.into()),
                ("touched_share", touched, found.touched().into()),
                ("shards", "", shards),
            ],
        ))
    }
}
