//! What a page shows beyond the check itself.

use rayon::prelude::*;

use crate::{
    Count, Model, Rate, Seconds,
    engines::sim::{Run, Simulation},
    model::Load,
    studies::{
        fix::{Advice, fix_checked},
        margins::{Margins, margins_checked},
        recover::{Recover, Recovery},
        risk::{Odds, Risk},
    },
    verdict::check::{Method, Report, Verdict, screened},
};

/// A number of workers, and the verdict at each load.
type MapRow = (f64, Vec<(f64, Verdict)>);

#[derive(Clone, Default)]
pub(super) struct Studies {
    pub replay: Option<Run>,
    pub branches: Vec<AtLoad>,
    pub recovery: Option<Recovery>,
    /// Or why there are none.
    pub odds: Option<Result<Odds, String>>,
    pub fixes: Option<Advice>,
    pub margins: Option<Margins>,
    /// By rising workers and then by rising load.
    pub map: Option<Vec<MapRow>>,
}

#[derive(Clone, Copy)]
pub(super) struct AtLoad {
    /// In the unit of [`load_axis`].
    pub load: f64,
    pub verdict: Verdict,
    /// Goodput when healthy and when not, and the healthy latency in seconds.
    pub healthy: Option<f64>,
    pub tipped: Option<f64>,
    pub latency: Option<f64>,
}

/// The quickest and most needed first.
pub(super) const IN_TURN: [fn(&Model, &Report, &mut Studies); 7] =
    [replay, branches, recovery, odds, fixes, map, edges];

/// The model's own load on a plot's axis, and that axis's unit. Users wait for their answers, so for them it is a share.
pub(super) fn load_axis(model: &Model, report: &Report) -> (f64, &'static str) {
    if model.parts().clients.values().any(|client| matches!(client.load, Load::Users { .. })) {
        (100.0, "% of today's users")
    } else {
        (report.load().as_per_second(), "requests/s")
    }
}

pub(super) fn replay(model: &Model, report: &Report, studies: &mut Studies) {
    studies.replay = report.witness().and_then(|witness| witness.scenario()).and_then(|scenario| {
        let rows = Seconds::computed(scenario.run().as_secs() / 80.0);
        Simulation::new(model).play(scenario.clone()).ok()?.interval(rows).max_attempts(20_000_000).run().ok()
    });
}

pub(super) fn branches(model: &Model, report: &Report, studies: &mut Studies) {
    let plain = |point: crate::verdict::check::AtLoad| AtLoad {
        load: point.scale().get() * load_axis(model, report).0,
        verdict: point.verdict(),
        healthy: point.healthy().map(Rate::as_per_second),
        tipped: point.tipped().map(Rate::as_per_second),
        latency: point.latency().map(Seconds::as_secs),
    };
    studies.branches = report.curve(model, 80).into_iter().map(plain).collect();
}

fn recovery(model: &Model, report: &Report, studies: &mut Studies) {
    studies.recovery = Some(Recover::new(model).plan(report.found()));
}

fn odds(model: &Model, report: &Report, studies: &mut Studies) {
    studies.odds = Some(
        Risk::new(model).budget(Seconds::computed(1.0)).given(report).run().map_err(|error| error.message().to_owned()),
    );
}

fn fixes(model: &Model, report: &Report, studies: &mut Studies) {
    studies.fixes = Some(fix_checked(model, report));
}

pub(super) fn edges(model: &Model, report: &Report, studies: &mut Studies) {
    studies.margins = Some(margins_checked(model, report));
}

pub(super) fn map(model: &Model, report: &Report, studies: &mut Studies) {
    studies.map = Some(Vec::new());
    let Some(service) = report.bottleneck().and_then(|name| model.service_index(name).ok()) else { return };
    let now = model.service(service).workers.as_f64();
    let rows = if report.method() == Method::Solver { 12 } else { 4 };
    let mut counts: Vec<f64> = (1..=rows).map(|row| (now * 2.0 * f64::from(row) / f64::from(rows)).ceil()).collect();
    counts.dedup();
    let row = |workers: f64| {
        let sized =
            model.with([format!("{}.workers={}", model.service_path(service), Count::new(workers as u64))]).ok()?;
        let at = |scale: f64| (scale * load_axis(model, report).0, Verdict::of(&screened(&sized.scaled(scale))));
        Some((workers, report.scales([30, 6]).into_par_iter().map(at).collect()))
    };
    studies.map = Some(counts.into_par_iter().filter_map(row).collect());
}
