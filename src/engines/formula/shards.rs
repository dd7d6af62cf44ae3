//! Cells and shuffle shards: the share of tenants that go down with one of them.

use fieldwork::Fieldwork;
use serde::Serialize;
use statrs::function::factorial::ln_binomial;

use crate::{Error, Probability, base::json::as_number};

/// What the other tenants see when one takes down every cell that it has.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct BlastRadius {
    /// The share that have no cell left.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    down: Probability,
    /// The share that have lost at least one, and need a retry on another.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    touched: Probability,
    /// How many different shards there are.
    shards: f64,
}

/// The harm that one tenant can do, if each has `shard` of the `cells`, picked at random.
///
/// # Formula
/// `down = 1 / C(n, k)` and `touched = 1 − C(n − k, k) / C(n, k)`. With `k = 1`, both are `1 / n`.
///
/// # Assumptions
/// The cells share nothing, and a caller tries each of its cells. A model with `cells` tests the first.
///
/// ```
/// # use tipover::formula::blast_radius;
/// assert_eq!(blast_radius(8, 2)?.shards(), 28.0);
/// # Ok::<(), tipover::Error>(())
/// ```
pub fn blast_radius(cells: u64, shard: u64) -> Result<BlastRadius, Error> {
    if !(1..=cells).contains(&shard) || cells > 1_000_000 {
        return Err(Error::quantity(format!(
            "a tenant cannot have {shard} of {cells} cells; give 1 to 1,000,000 cells, and it no more"
        )));
    }
    let shards = ln_binomial(cells, shard).exp().round().min(f64::MAX);
    let touched = Probability::computed(1.0 - with_lost(cells, shard, shard, 0));
    Ok(BlastRadius { down: Probability::computed(shards.recip()), touched, shards })
}

/// The share of tenants with just so `many` of their cells among the `lost`: the hypergeometric distribution.
pub(crate) fn with_lost(cells: u64, shard: u64, lost: u64, many: u64) -> f64 {
    (ln_binomial(lost, many) + ln_binomial(cells - lost, shard - many) - ln_binomial(cells, shard)).exp()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shares_are_those_from_counting_pairs() -> Result<(), Error> {
        // Of the 28 pairs among 8, one is the tenant's own, and 15 are among the other 6.
        for (shard, down, touched) in
            [(1, 1.0 / 8.0, 1.0 / 8.0), (2, 1.0 / 28.0, 13.0 / 28.0), (5, 1.0 / 56.0, 1.0), (8, 1.0, 1.0)]
        {
            let found = blast_radius(8, shard)?;
            assert!((found.down().get() - down).abs() + (found.touched().get() - touched).abs() < 1e-12, "{found:?}");
        }
        Ok(())
    }
}
