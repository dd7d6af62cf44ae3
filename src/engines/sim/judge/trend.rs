//! Whether a system that is down is on its way back.
//!
//! The rows are cut into batches, and the steps from one batch to the next give both the drift and its error. So the
//! test is as right for a crash loop or for bursts as for a steady queue.

use super::timeline::{self, Row};

const BATCHES: usize = 8;
/// The standard errors by which a drift has to differ from none. Chance does that about once in a hundred.
const BEYOND_CHANCE: f64 = 3.0;
/// A backlog that seems to fall by this many is watched on. Chance does that once in three, which only costs time.
/// Where instances come and go, the backlog does too, and that is no sign.
const PERHAPS: f64 = 0.5;
/// A rate that changes by a smaller share than this over the rows has come to rest.
const AT_REST: f64 = 0.02;

/// Whether there are rows enough to tell, and nothing in them is improving.
pub(super) fn is_stuck(rows: &[Row]) -> bool {
    rows.len() >= BATCHES && !is_improving(rows)
}

/// Whether something is seen to change in a way that could end a failure.
pub(super) fn is_improving(rows: &[Row]) -> bool {
    let Some(batches) = timeline::parts(rows, BATCHES) else { return false };
    let good_answers = |row: &Row| row.clients.iter().map(|seen| seen.ended() - seen.unserved()).sum();
    let cache_hits = |row: &Row| row.services.iter().map(|seen| seen.cached()).sum();
    let retries = |row: &Row| row.services.iter().map(|seen| seen.retries()).sum();
    let has_outages = rows.iter().flat_map(|row| &row.services).any(|seen| seen.outages() + seen.ejections() > 0);
    falls_by(&batches, if has_outages { BEYOND_CHANCE } else { PERHAPS }, |row| row.backlog).is_some()
        || (0..rows[0].services.len()).any(|service| drain_rate(rows, service).is_some())
        || change_in_rate(&batches, good_answers) > AT_REST
        || change_in_rate(&batches, cache_hits) > AT_REST
        || change_in_rate(&batches, retries) < -AT_REST
}

/// The attempts a second by which a service's queue shrinks, if it does beyond chance.
pub(crate) fn drain_rate(rows: &[Row], service: usize) -> Option<f64> {
    falls_by(&timeline::parts(rows, BATCHES)?, BEYOND_CHANCE, |row| row.services[service].queued())
}

/// Whether a service's queue grows beyond chance.
pub(crate) fn is_filling(rows: &[Row], service: usize) -> bool {
    let room_left = |row: &Row| u64::from(u32::MAX) - row.services[service].queued();
    timeline::parts(rows, BATCHES).is_some_and(|batches| falls_by(&batches, BEYOND_CHANCE, room_left).is_some())
}

/// How much a level falls in a second, if that is over so many standard `errors`.
fn falls_by(batches: &[&[Row]], errors: f64, level: impl Fn(&Row) -> u64) -> Option<f64> {
    let levels: Vec<f64> = batches.iter().map(|batch| mean(batch.iter().map(|row| level(row) as f64))).collect();
    let times: Vec<f64> = batches.iter().map(|batch| mean(batch.iter().map(|row| row.end))).collect();
    let falls: Vec<f64> =
        (1..batches.len()).map(|next| (levels[next - 1] - levels[next]) / (times[next] - times[next - 1])).collect();
    let fall = mean(falls.iter().copied());
    let spread = mean(falls.iter().map(|each| (each - fall).powi(2)));
    let error = (spread / (falls.len() - 1) as f64).sqrt();
    (fall > errors * error).then_some(fall)
}

/// The share by which a count's rate rises over the batches, by least squares. Zero unless that is beyond chance.
fn change_in_rate(batches: &[&[Row]], count: impl Fn(&Row) -> u64) -> f64 {
    let rates: Vec<f64> =
        batches.iter().map(|batch| batch.iter().map(&count).sum::<u64>() as f64 / timeline::length(batch)).collect();
    let usual = mean(rates.iter().copied());
    let middle = (rates.len() - 1) as f64 / 2.0;
    let points = || rates.iter().enumerate().map(|(batch, rate)| (batch as f64 - middle, rate - usual));
    let leverage: f64 = points().map(|(x, _)| x * x).sum();
    let slope = points().map(|(x, y)| x * y).sum::<f64>() / leverage;
    let unexplained: f64 = points().map(|(x, y)| (y - slope * x).powi(2)).sum();
    let error = (unexplained / (rates.len() - 2) as f64 / leverage).sqrt();
    if slope.abs() > BEYOND_CHANCE * error { slope * rates.len() as f64 / usual } else { 0.0 }
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}
