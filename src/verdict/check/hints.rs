//! What the solver has found, as a guide to where the simulator should look first.

use super::{Assessment, culprit::culprit};
use crate::Model;

/// The solver's findings, in terms of the model's essentials.
#[derive(Default)]
pub(super) struct Hints {
    pub tip: Option<f64>,
    /// The services that it finds can keep the system down, each with its exit load, the lowest first.
    pub exits: Vec<(usize, f64)>,
}

impl Hints {
    pub fn new(model: &Model, solved: &Assessment) -> Self {
        let of_weak_points = solved.weak_points.iter().map(|weak| (weak.service, weak.exit.estimate));
        let nearest =
            solved.exit.as_ref().and_then(|exit| Some((culprit(model, &exit.failing, None)?, exit.scale.estimate)));
        Self { tip: solved.tip.as_ref().map(|tip| tip.scale.estimate), exits: of_weak_points.chain(nearest).collect() }
    }

    pub fn exit_of(&self, service: usize) -> Option<f64> {
        self.exits.iter().find(|&&(weak, _)| weak == service).map(|&(_, exit)| exit)
    }
}
