//! Whether a service's requests waited for each other while they were traced.

/// One request: when it reached the service and left it, and its time without its calls, over its endpoint's mean.
pub(super) struct Visit {
    pub from: u64,
    pub to: u64,
    pub time: f64,
    pub request: u32,
}

pub(super) enum Queueing {
    /// Requests that came when it was busy took this many times as long as these, which came when it was not.
    WhenBusy(f64, Vec<u32>),
    /// Slow requests come one after another. That shows in a sample too.
    InRuns,
}

const FEWEST: usize = 40;

pub(super) fn detect(mut visits: Vec<Visit>) -> Option<Queueing> {
    if visits.len() < FEWEST {
        return None;
    }
    visits.sort_by_key(|visit| (visit.from, visit.to));
    let mut ends: Vec<_> = visits.iter().map(|visit| visit.to).collect();
    ends.sort_unstable();
    let inside = |(place, visit): (usize, &Visit)| place.saturating_sub(ends.partition_point(|&end| end <= visit.from));
    let inside: Vec<_> = visits.iter().enumerate().map(inside).collect();
    let mut sorted = inside.clone();
    sorted.sort_unstable();
    let few = sorted[sorted.len() / 4];
    let many = sorted[sorted.len() * 3 / 4];
    let those = |is_so: &dyn Fn(usize) -> bool| {
        Vec::from_iter(visits.iter().zip(&inside).filter(|(_, others)| is_so(**others)).map(|(visit, _)| visit))
    };
    let calm = those(&|others| others <= few);
    let busy = those(&|others| others >= many && others > few);
    let [(usual, usual_doubt), (slow, slow_doubt)] = [&calm, &busy].map(|visits| mean_and_variance(visits));
    // Four standard errors, since a system has dozens of services.
    if busy.len() >= FEWEST / 4 && slow > 1.25 * usual && slow - usual > 4.0 * (usual_doubt + slow_doubt).sqrt() {
        return Some(Queueing::WhenBusy(slow / usual, calm.iter().map(|visit| visit.request).collect()));
    }
    // By which side of the median each is on, so that a few outliers make no run.
    let mut times: Vec<_> = visits.iter().map(|visit| visit.time).collect();
    times.sort_unstable_by(f64::total_cmp);
    let median = times[times.len() / 2];
    let count = visits.len() as f64;
    let alike = visits.windows(2).filter(|pair| (pair[0].time >= median) == (pair[1].time >= median)).count();
    let is_spread = times[times.len() / 4] < 0.8 * median && times[times.len() * 3 / 4] > 1.25 * median;
    (is_spread && 2.0 * alike as f64 / count - 1.0 > (4.0 / count.sqrt()).max(0.3)).then_some(Queueing::InRuns)
}

/// The second is that of the mean.
fn mean_and_variance(visits: &[&Visit]) -> (f64, f64) {
    let count = visits.len() as f64;
    let mean = visits.iter().map(|visit| visit.time).sum::<f64>() / count;
    (mean, visits.iter().map(|visit| (visit.time - mean).powi(2)).sum::<f64>() / count / count)
}
