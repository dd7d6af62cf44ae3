//! Questions about one queue and what feeds it.

use std::str::FromStr;

use tipover::{
    Count, Probability, Rate, Ratio, Seconds,
    formula::{self, Station},
};

use super::{Answer, answer};
use crate::output::{Field, Value};

/// Latency against load for a pool of workers (M/M/1, M/M/c, M/M/c/K)
#[derive(clap::Args)]
#[command(after_help = "With no load given, prints the whole curve and marks the knee.\n\n\
Example:\n  tipover calc latency --service-time 20ms --workers 20")]
pub struct Latency {
    /// The mean work per request
    #[arg(long)]
    service_time: Seconds,
    /// Requests served at once
    #[arg(long, default_value = "1")]
    workers: Count,
    /// Waiting places, if there is a limit
    #[arg(long)]
    queue: Option<Count>,
    /// Load over capacity, or several with commas between
    #[arg(long, alias = "utilisation", value_delimiter = ',')]
    utilization: Vec<Ratio>,
    /// Arrivals, or several rates with commas between
    #[arg(long)]
    rate: Vec<Rates>,
}

/// One or more, with commas between.
#[derive(Clone)]
struct Rates(Vec<Rate>);

impl FromStr for Rates {
    type Err = tipover::Error;

    /// In "1,200/s" the comma is inside a number: no piece before it has a unit, and three digits follow it.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let digits = |piece: &str| piece.bytes().take_while(u8::is_ascii_digit).count();
        let pieces = Vec::from_iter(text.trim().split(','));
        let has_unit = |piece: &str| digits(piece) < piece.len();
        let is_one_number = pieces
            .split_last()
            .is_some_and(|(last, before)| has_unit(last) && !before.iter().any(|piece| has_unit(piece)))
            && pieces[1..].iter().all(|piece| digits(piece) == 3);
        let each = if is_one_number { vec![text] } else { pieces };
        each.into_iter().map(str::parse).collect::<Result<_, _>>().map(Self)
    }
}

impl Latency {
    pub fn answer(self) -> Answer {
        let station = Station::new(self.service_time, self.workers.get(), self.queue.map(Count::get))?;
        let knee = station.at(station.knee());
        let capacity = station.capacity();
        let at_rates = self.rate.iter().flat_map(|rates| &rates.0).map(|&rate| station.at_rate(rate));
        let mut points: Vec<_> = self.utilization.iter().map(|&used| station.at(used)).chain(at_rates).collect();
        if points.is_empty() {
            for used in [0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1.0, 1.2] {
                points.push(station.at(Ratio::new(used)?));
            }
            if !points.contains(&knee) {
                points.insert(points.partition_point(|point| point.utilization() < knee.utilization()), knee);
            }
        }
        let sentence = match points.as_slice() {
            [point] => match point.mean() {
                Some(mean) => {
                    format!("At {} of its {capacity}, a request takes {mean} on average.", point.utilization())
                }
                None => format!("At {} of its {capacity}, the queue grows without end.", point.utilization()),
            },
            _ => format!(
                "Capacity is {capacity}. The knee is at {} ({}): past it, latency climbs faster than load.",
                knee.utilization(),
                knee.rate()
            ),
        };
        let fields = [("capacity_per_s", "", capacity.into()), ("knee_utilization", "", knee.utilization().into())];
        let mut output = answer(None, sentence, fields);
        let rows = points.iter().map(|point| self.row(point, *point == knee)).collect::<Result<Vec<_>, _>>()?;
        output.table("points", rows);
        Ok(output)
    }

    fn row(&self, point: &formula::Latency, is_knee: bool) -> Result<Vec<Field>, tipover::Error> {
        let percentile = |share: f64| Probability::new(share).map(|share| Value::or(point.percentile(share), "-"));
        Ok(vec![
            ("utilization", "load", point.utilization().into()),
            ("rate_per_s", "rate", point.rate().into()),
            ("mean_s", "mean", Value::or(point.mean(), "unbounded")),
            ("p50_s", "p50", percentile(0.5)?),
            ("p95_s", "p95", percentile(0.95)?),
            ("p99_s", "p99", percentile(0.99)?),
            ("wait_probability", "wait", Value::share(point.wait_probability())),
            (
                "reject_probability",
                if self.queue.is_some() { "rejected" } else { "" },
                Value::share(point.reject_probability()),
            ),
            ("knee", " ", Value::from(is_knee).shown_as(if is_knee { "← knee" } else { "" })),
        ])
    }
}

/// How long a backlog takes to clear while new work keeps coming
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tipover calc drain --backlog 4M --capacity 5000/s --rate 3000/s")]
pub struct Drain {
    /// Requests waiting now
    #[arg(long)]
    backlog: Count,
    /// What the service can serve
    #[arg(long)]
    capacity: Rate,
    /// New arrivals, retries included
    #[arg(long)]
    rate: Rate,
    /// How many of the backlog are thrown away at no cost
    #[arg(long, default_value = "0")]
    expired: Count,
    /// Let in at most this rate meanwhile
    #[arg(long)]
    admit: Option<Rate>,
}

impl Drain {
    pub fn answer(self) -> Answer {
        let Self { backlog, capacity, rate, expired, admit } = self;
        let outlook = formula::drain(backlog.get(), expired.get(), capacity, rate, admit)?;
        let admitted = admit.filter(|&admit| admit < rate).unwrap_or(rate);
        let live = backlog.get() - expired.get();
        let sentence = match outlook.time() {
            Some(time) => format!("it drains in {time}: {live} ÷ ({capacity} − {admitted})."),
            None => format!("it never drains, because {admitted} comes in and {capacity} goes out. Admit less."),
        };
        let fields = [
            ("drain_s", "", outlook.time().into()),
            ("wait_s", "A new request waits", outlook.wait().into()),
            ("shed_per_s", if admit.is_some() { "Shed meanwhile" } else { "" }, outlook.shed().into()),
        ];
        Ok(answer(Some(outlook.time().is_some()), sentence, fields))
    }
}

/// The load behind a cache, warm and cold
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tipover calc cache --rate 10000/s --hit 99% --capacity 2000/s")]
pub struct Cache {
    /// Requests to the cache
    #[arg(long)]
    rate: Rate,
    /// The hit ratio while warm
    #[arg(long)]
    hit: Probability,
    /// What the service behind it can serve
    #[arg(long)]
    capacity: Option<Rate>,
    /// How long a key lives
    #[arg(long)]
    ttl: Option<Seconds>,
    /// The share of the TTL that is randomly added or taken off
    #[arg(long, requires = "ttl")]
    jitter: Option<Probability>,
}

impl Cache {
    pub fn answer(self) -> Answer {
        let load = formula::cache_load(self.rate, self.hit, self.capacity)?;
        let window = self.ttl.map(|ttl| formula::expiry_window(ttl, self.jitter.unwrap_or_default()));
        let fields = [
            ("warm_load_per_s", "", load.warm().into()),
            ("cold_load_per_s", "", load.cold().into()),
            ("cold_admit", "Share to admit while it is empty", load.cold_admit().into()),
            ("expiry_window_s", "Keys filled together expire over", window.into()),
        ];
        let warm = load.warm();
        let cold = load.cold();
        let sentence = format!("The service behind gets {warm} while the cache is warm, and {cold} when it is empty.");
        Ok(answer(None, sentence, fields))
    }
}
