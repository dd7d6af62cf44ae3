//! Workers and contention from a load test, by the Universal Scalability Law.

use nalgebra::{DMatrix, DVector};

use super::{Calibration, short};
use crate::{
    Error, Rate, Ratio, Seconds, Setting,
    base::{notation::ron::to_ron, units::Exact},
    model::{Service, Slowdown},
};

/// With N at work, each takes `alone + contention × (N − 1) + coherency × N(N − 1)` seconds. Any beyond `workers` wait.
#[derive(Clone, Copy)]
struct Law {
    terms: [f64; 3],
    workers: f64,
}

fn basis(at_work: f64) -> [f64; 3] {
    [1.0, at_work - 1.0, at_work * (at_work - 1.0)]
}

impl Law {
    fn throughput(&self, concurrency: f64) -> f64 {
        let at_work = concurrency.min(self.workers);
        at_work / basis(at_work).iter().zip(self.terms).map(|(basis, term)| basis * term).sum::<f64>()
    }

    fn error(&self, points: &[(f64, f64)]) -> f64 {
        (points.iter().map(|&(concurrency, seen)| (self.throughput(concurrency) / seen - 1.0).powi(2)).sum::<f64>()
            / points.len() as f64)
            .sqrt()
    }

    /// By least squares on the relative error, with no term below zero.
    fn fitted(points: &[(f64, f64)], workers: f64) -> Option<Self> {
        let with = |used: [f64; 3]| {
            let entry = |row: usize, term: usize| {
                let at_work = points[row].0.min(workers);
                used[term] * basis(at_work)[term] * points[row].1 / at_work
            };
            let terms = DMatrix::from_fn(points.len(), 3, entry)
                .try_svd(true, true, 1e-15, 1000)?
                .solve(&DVector::from_element(points.len(), 1.0), 1e-12)
                .ok()?;
            let terms = [0, 1, 2].map(|term| terms[term] * used[term]);
            (terms[0] > 1e-9 && terms.iter().all(|&term| term >= 0.0)).then_some(Self { terms, workers })
        };
        // A further term has to earn its place.
        let fits = [[1.0, 0.0, 0.0], [1.0, 1.0, 0.0], [1.0, 0.0, 1.0], [1.0, 1.0, 1.0]].into_iter().filter_map(with);
        fits.reduce(|best, law| if law.error(points) < 0.8 * best.error(points) - 1e-4 { law } else { best })
    }
}

pub(super) fn fit(at: &str, service: &Service, points: &[(f64, f64)]) -> Result<Calibration, Error> {
    let usable =
        points.iter().filter(|&&(concurrency, throughput)| (1.0..=1e7).contains(&concurrency) && throughput > 0.0);
    let points: Vec<(f64, f64)> = usable.copied().collect();
    let most = points.iter().map(|point| point.0).fold(1.0, f64::max).round();
    let too_few = || {
        Error::syntax("a load test needs from 4 to 1,000 rows, each with a concurrency of 1 or more and its throughput")
    };
    let open = (4..=1000).contains(&points.len()).then(|| Law::fitted(&points, most)).flatten().ok_or_else(too_few)?;
    let pools = (0..400)
        .map(|step| most.powf(f64::from(step) / 400.0).round())
        .filter_map(|workers| Law::fitted(&points, workers));
    let law = pools
        .min_by(|a, b| a.error(&points).total_cmp(&b.error(&points)))
        .filter(|pool| pool.error(&points) < 0.5 * open.error(&points) - 1e-4)
        .unwrap_or(open);

    let counts = || (0..=2000).map(|step| most.powf(f64::from(step) / 2000.0).round());
    let peak = counts().map(|count| law.throughput(count)).fold(0.0, f64::max);
    let [best, low] =
        [1.0, 0.95].map(|share| counts().find(|&count| law.throughput(count) >= share * peak).unwrap_or(most));
    let high = counts().rfind(|&count| law.throughput(count) >= 0.95 * peak).unwrap_or(most);
    let figures = |law: Law| [law.terms[0], law.terms[1] / law.terms[0], law.terms[2] / law.terms[0]];
    // The spread of the fits that each leave one row out.
    let without = |row: usize| Law::fitted(&[&points[..row], &points[row + 1..]].concat(), law.workers);
    let others: Vec<[f64; 3]> = (0..points.len()).filter_map(without).map(figures).collect();
    let range = |(index, field): (usize, &str)| {
        let best = figures(law)[index];
        let doubt = 2.0 * others.iter().map(|other| (other[index] - best).powi(2)).sum::<f64>().sqrt();
        let text = |value: f64| {
            if index == 0 { Seconds::computed(short(value)).exact() } else { Ratio::computed(short(value)).exact() }
        };
        [format!("{at}.{field}"), text((best - doubt).max(best / 4.0)), text(best + doubt)]
    };
    let [mean, contention, coherency] = figures(law).map(short);
    let work = Some(service.work.times(mean / service.work.mean()))
        .filter(|_| service.work.mean() > 0.0 && matches!(service.work, crate::model::Work::LogNormal { .. }));
    let slowdown = Slowdown {
        contention: Ratio::computed(contention),
        coherency: Ratio::computed(coherency),
        cores: None,
        quota_period: None,
        ..service.slowdown
    };
    let fields =
        ["work", "slowdown.contention", "slowdown.coherency"].into_iter().enumerate().skip(usize::from(work.is_some()));
    let warnings = [
        (
            best == most,
            "throughput was still rising at the end, so the best limit may be higher, and `workers` is only a floor",
        ),
        (service.instances.get() > 1, "the table is taken to be for one instance"),
        (!service.calls.is_empty(), "the service makes calls, whose time is in this `work` too"),
    ];
    Ok(Calibration {
        headline: format!(
            "It does most with {best} at once ({}). Any limit from {low} to {high} is within 5% of that.",
            Rate::computed(peak)
        ),
        quality: format!(
            "The fit to {} rows is typically off by {}.",
            points.len(),
            Ratio::computed((law.error(&points) * 1e3).round() / 1e3)
        ),
        settings: vec![
            Setting::new(format!("{at}.workers"), law.workers),
            Setting::new(format!("{at}.work"), work.map_or(Seconds::computed(mean).exact(), |work| to_ron(&work))),
            Setting::new(format!("{at}.slowdown"), to_ron(&slowdown)),
        ],
        ranges: fields.map(range).collect(),
        warnings: warnings.into_iter().filter(|(is_so, _)| *is_so).map(|(_, warning)| warning.to_owned()).collect(),
        ..Calibration::default()
    })
}
