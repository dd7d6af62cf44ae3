//! What a cache hides from the service behind it.

use fieldwork::Fieldwork;
use serde::Serialize;

use super::positive;
use crate::{Error, Probability, Rate, Seconds, base::json::as_number};

/// The load behind a cache, warm and cold.
#[derive(Clone, Debug, PartialEq, Fieldwork, Serialize)]
#[fieldwork(get(doc_template = "{}"))]
pub struct CacheLoad {
    /// The misses while the cache is warm.
    #[field(copy)]
    #[serde(rename = "warm_per_s", serialize_with = "as_number")]
    warm: Rate,
    /// The misses while it is empty: every request.
    #[field(copy)]
    #[serde(rename = "cold_per_s", serialize_with = "as_number")]
    cold: Rate,
    /// The share of requests that the service can take while the cache is empty, if its capacity was given.
    #[field(copy)]
    #[serde(serialize_with = "as_number")]
    cold_admit: Option<Probability>,
}

/// The load on the service behind a cache, while the cache works and when it is empty.
///
/// # Formula
/// `λ (1 − hit)` warm, `λ` cold; `capacity / λ` of the requests fit while cold.
///
/// # Assumptions
/// Every miss reaches the service once. Retries make the cold load higher, and single-flight lower.
///
/// ```
/// # use tipover::formula::cache_load;
/// let load = cache_load("1000/s".parse()?, "75%".parse()?, Some("400/s".parse()?))?;
/// assert_eq!((load.warm(), load.cold_admit()), ("250/s".parse()?, Some("40%".parse()?)));
/// # Ok::<(), tipover::Error>(())
/// ```
pub fn cache_load(rate: Rate, hit: Probability, capacity: Option<Rate>) -> Result<CacheLoad, Error> {
    let all = positive(rate.as_per_second(), "the rate")?;
    let cold_admit = capacity.map(|capacity| Probability::computed(capacity.as_per_second() / all));
    Ok(CacheLoad { warm: Rate::computed(all * (1.0 - hit.get())), cold: rate, cold_admit })
}

/// The time over which keys that were filled together expire, if each lives `ttl` give or take `jitter` of it:
/// `2 × jitter × ttl`.
///
/// ```
/// # use tipover::formula::expiry_window;
/// assert_eq!(expiry_window("300s".parse()?, "20%".parse()?).as_secs(), 120.0);
/// # Ok::<(), tipover::Error>(())
/// ```
pub fn expiry_window(ttl: Seconds, jitter: Probability) -> Seconds {
    Seconds::computed(2.0 * jitter.get() * ttl.as_secs())
}
