//! Whether, and from when, a timeline is healthy.
//!
//! A healthy client still has a bad second now and then, by chance. So a stretch of rows counts as unhealthy only if
//! it has more failures than chance explains.

use super::{Period, Requests};
use crate::model::{Client, Model};

/// Standard deviations beyond which something is not chance.
const BEYOND_CHANCE: f64 = 3.0;

/// The first row from which the system is healthy to the last of `rows`.
pub(super) fn healthy_from(model: &Model, rows: &[Period]) -> Option<usize> {
    let mut first = 0;
    for (index, client) in model.parts().clients.values().enumerate() {
        let seen = rows.iter().map(|row| row.clients[index]);
        first = first.max(after_last_trouble(seen, client.healthy.get()));
    }
    let calm = rows.get(first..).filter(|calm| !calm.is_empty())?;
    let is_served = |(index, client): (usize, &Client)| {
        let seen: Requests = calm.iter().map(|row| row.clients[index]).sum();
        // Requests that neither succeed nor fail are stuck, unless so few that they may just have been sent.
        seen.excess_failures(client.healthy.get()) <= 0.0 && (seen.ended() > 0 || (seen.requests < 10 && first == 0))
    };
    let all_served = model.parts().clients.values().enumerate().all(is_served);
    (all_served && !(0..model.parts().services.len()).any(|service| is_growing(calm, service))).then_some(first)
}

fn after_last_trouble(rows: impl DoubleEndedIterator<Item = Requests> + ExactSizeIterator, healthy: f64) -> usize {
    let (mut stretch, mut end) = (Requests::default(), rows.len());
    for (index, row) in rows.enumerate().rev() {
        stretch = [stretch, row].into_iter().sum();
        let deviation = (stretch.ended() as f64 * healthy * (1.0 - healthy)).sqrt();
        if stretch.excess_failures(healthy) <= 0.0 {
            (stretch, end) = (Requests::default(), index);
        } else if stretch.excess_failures(healthy) > BEYOND_CHANCE * deviation + f64::from(healthy < 1.0) {
            return end;
        }
    }
    0
}

/// Whether a queue grows over the later half of `rows`: by more than a random walk does, or in every single row.
fn is_growing(rows: &[Period], service: usize) -> bool {
    const STEADY_ROWS: usize = 8;
    let later = &rows[(rows.len() - 1) / 2..];
    let queued = |row: &Period| row.services[service].queued as f64;
    let arrived: u64 = later[1..].iter().map(|row| row.services[service].attempts).sum();
    let growth = queued(&later[later.len() - 1]) - queued(&later[0]);
    let always_rises = later.len() > STEADY_ROWS && later.windows(2).all(|pair| queued(&pair[1]) > queued(&pair[0]));
    always_rises || growth > BEYOND_CHANCE * (2.0 * arrived as f64).sqrt()
}
