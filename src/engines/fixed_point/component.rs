//! A share of attempts and the time that they take, known by its first three cumulants.
//!
//! Cumulants add when stages follow one another, so a whole call tree costs a few additions. Only to compare a time
//! with a limit does a component need a shape, and then it is the shifted log-normal with those cumulants: exact for
//! fixed and log-normal times, and within 0.01 of the tail of an exponential one.

use std::f64::consts::{PI, SQRT_2};

/// Shares below this are dropped, which keeps healthy states cheap to evaluate.
pub(super) const NEGLIGIBLE: f64 = 1e-11;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Component {
    pub share: f64,
    pub mean: f64,
    pub variance: f64,
    pub third: f64,
}

impl Component {
    pub const EMPTY: Self = Self::at(0.0, 0.0);

    /// A share that takes exactly `time`.
    pub const fn at(share: f64, time: f64) -> Self {
        Self { share, mean: time, variance: 0.0, third: 0.0 }
    }

    pub fn new(share: f64, [mean, variance, third]: [f64; 3]) -> Self {
        Self { share, mean, variance, third }
    }

    pub fn uniform(low: f64, high: f64) -> Self {
        Self::new(1.0, [(low + high) / 2.0, (high - low).powi(2) / 12.0, 0.0])
    }

    /// From the share and the first three moments of `time − origin`, each weighted by the share.
    pub fn from_moments(origin: f64, [share, first, second, third]: [f64; 4]) -> Self {
        if share <= 0.0 {
            return Self::EMPTY;
        }
        let mean = first / share;
        let square = second / share;
        let cube = third / share;
        let variance = (square - mean * mean).max(0.0);
        Self::new(share, [origin + mean, variance, cube - mean * (3.0 * variance + mean * mean)])
    }

    pub fn matters(&self) -> bool {
        self.share > NEGLIGIBLE
    }

    pub fn times(self, weight: f64) -> Self {
        Self { share: self.share * weight, ..self }
    }

    pub fn later(self, time: f64) -> Self {
        Self { mean: self.mean + time, ..self }
    }

    pub fn stretched(self, factor: f64) -> Self {
        Self::new(self.share, [self.mean * factor, self.variance * factor * factor, self.third * factor.powi(3)])
    }

    /// This stage and then an independent one.
    pub fn then(self, next: Self) -> Self {
        Self::new(
            self.share * next.share,
            [self.mean + next.mean, self.variance + next.variance, self.third + next.third],
        )
    }

    /// What is left of this time after an independent one.
    pub fn minus(self, spent: Self) -> Self {
        self.then(spent.stretched(-1.0))
    }

    /// Both shares as one.
    pub fn merged(self, other: Self) -> Self {
        if self.share <= 0.0 || other.share <= 0.0 {
            return if self.share > 0.0 { self } else { other };
        }
        let share = self.share + other.share;
        let a = self.share / share;
        let b = other.share / share;
        let gap = other.mean - self.mean;
        let variance = a * self.variance + b * other.variance + a * b * gap * gap;
        let apart = a * b * gap * ((a - b) * gap * gap + 3.0 * (other.variance - self.variance));
        Self::new(share, [self.mean + b * gap, variance, a * self.third + b * other.third + apart])
    }

    /// The later of two independent times. The one that varies less stands as two points with its three cumulants.
    pub fn later_of(self, other: Self) -> Self {
        let (narrow, wide) = if self.variance < other.variance { (self, other) } else { (other, self) };
        let with_point = |point: Self| {
            let (under, over) = wide.split(point.mean);
            Self::at(under.share, point.mean).merged(over).times(point.share)
        };
        if narrow.variance == 0.0 {
            return with_point(narrow);
        }
        let [low, high] = narrow.two_points();
        with_point(low).merged(with_point(high))
    }

    pub fn earlier_of(self, other: Self) -> Self {
        self.stretched(-1.0).later_of(other.stretched(-1.0)).stretched(-1.0)
    }

    /// Gauss's quadrature. The variance has to be above zero.
    fn two_points(self) -> [Self; 2] {
        let lean = self.third / self.variance / 2.0;
        let reach = (lean * lean + self.variance).sqrt();
        let upper_share = (1.0 - lean / reach) / 2.0;
        [
            Self::at(self.share * (1.0 - upper_share), self.mean + lean - reach),
            Self::at(self.share * upper_share, self.mean + lean + reach),
        ]
    }

    /// With every longer time cut off at `limit`.
    pub fn at_most(self, limit: f64) -> Self {
        let (under, over) = self.split(limit);
        under.merged(Self::at(over.share, limit))
    }

    /// As [`Self::split`], for a time that is never under `least`.
    ///
    /// The shape can reach below that, by 6% for an exponential time. That share is moved over the limit: all of it
    /// if the limit is `least`, and none if it is the mean.
    pub fn split_above(self, least: f64, limit: f64) -> (Self, Self) {
        let (early, late) = self.split(limit);
        if limit >= self.mean || !early.matters() {
            return (early, late);
        }
        let impossible = self.split(least).0.share * ((self.mean - limit) / (self.mean - least).max(1e-300)).min(1.0);
        let moved = impossible.min(early.share);
        let early = Self { share: early.share - moved, mean: early.mean.max(least), ..early };
        (early, Self { share: late.share + moved, ..late })
    }

    /// The part that takes at most `limit`, and the rest.
    pub fn split(self, limit: f64) -> (Self, Self) {
        let distance = limit - self.mean;
        if self.variance <= NEGLIGIBLE * distance * distance {
            return if distance >= 0.0 { (self, Self::EMPTY) } else { (Self::EMPTY, self) };
        }
        let deviation = self.variance.sqrt();
        let skew = (self.third / self.variance / deviation).clamp(-1e12, 1e12);
        let mirror = if skew < 0.0 { -1.0 } else { 1.0 };
        let (is_upper, tail) = smaller_side(skew.abs(), mirror * distance / deviation);
        let (small, large) = if tail[0] > NEGLIGIBLE {
            let rest = [1.0 - tail[0], -tail[1], 1.0 - tail[2], skew.abs() - tail[3]];
            let restore = |moments| Self::from_moments(0.0, moments).stretched(mirror * deviation).later(self.mean);
            (restore(tail).times(self.share), restore(rest).times(self.share))
        } else {
            (Self::EMPTY, self)
        };
        if is_upper == (mirror > 0.0) { (large, small) } else { (small, large) }
    }
}

fn upper_normal(z: f64) -> f64 {
    libm::erfc(z / SQRT_2) / 2.0
}

/// For the shape with mean 0, variance 1 and this skew: whether the smaller side of `limit` is the upper one, and
/// that side's moments. Working from the smaller side keeps a far tail from being lost in rounding.
fn smaller_side(skew: f64, limit: f64) -> (bool, [f64; 4]) {
    // The log-normal's moments cancel as its skew vanishes; there the Gram-Charlier series takes over.
    if skew < 0.02 {
        let side = if limit >= 0.0 { 1.0 } else { -1.0 };
        let z = limit.abs();
        let lean = side * skew / 6.0;
        let density = (-z * z / 2.0).exp() / (2.0 * PI).sqrt();
        let mut normal = [upper_normal(z), density, 0.0, 0.0, 0.0, 0.0, 0.0];
        for power in 2..7 {
            normal[power] = z.powi(power as i32 - 1) * density + (power - 1) as f64 * normal[power - 2];
        }
        let moment = |power: usize| normal[power] + lean * (normal[power + 3] - 3.0 * normal[power + 1]);
        return (side > 0.0, [moment(0), side * moment(1), moment(2), side * moment(3)]);
    }
    // The variable is (L − 1) / spread for a log-normal L with mean 1, and spread³ + 3 spread = skew.
    let root = (skew / 2.0 + (skew * skew / 4.0 + 1.0).sqrt()).cbrt();
    let spread = root - root.recip();
    let growth = 1.0 + spread * spread;
    let sigma = growth.ln().sqrt();
    let z = (1.0 + spread * limit).max(0.0).ln() / sigma + sigma / 2.0;
    if z.abs() > 7.0 {
        return (z > 0.0, [0.0; 4]);
    }
    let side = if z >= 0.0 { 1.0 } else { -1.0 };
    let [m0, m1, m2, m3] = [(0.0, 1.0), (1.0, 1.0), (2.0, growth), (3.0, growth.powi(3))]
        .map(|(power, whole)| whole * upper_normal(side * (z - power * sigma)));
    let central = [m1 - m0, m2 - 2.0 * m1 + m0, m3 - 3.0 * m2 + 3.0 * m1 - m0];
    (side > 0.0, [m0, central[0] / spread, central[1] / spread.powi(2), central[2] / spread.powi(3)])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_exponential_tail_is_within_a_hundredth() {
        for limit in [1.5, 2.3, 3.0, 4.6, 7.0] {
            let (_, late) = Component::new(1.0, [1.0, 1.0, 2.0]).split(limit);
            assert!((late.share - f64::exp(-limit)).abs() < 0.01, "at {limit}: {}", late.share);
        }
    }

    #[test]
    fn half_a_normal_has_the_known_mean() {
        let (early, _) = Component::new(1.0, [10.0, 4.0, 0.0]).split(10.0);
        assert!((early.share - 0.5).abs() < 1e-12);
        assert!((early.mean - (10.0 - 2.0 * (2.0 / PI).sqrt())).abs() < 1e-12);
    }

    proptest! {
        #![proptest_config(crate::tests::seeded(512))]

        #[test]
        fn the_parts_of_a_split_make_up_the_whole(skew in -3.0..3.0f64, limit in 2.0..8.0f64) {
            let whole = Component::new(0.5, [5.0, 1.0, skew.powi(3)]);
            let (early, late) = whole.split(limit);
            let again = early.merged(late);
            prop_assert!(!early.matters() || early.mean <= limit + 1e-3);
            prop_assert!(!late.matters() || late.mean >= limit - 1e-3);
            for (got, want) in [(again.share, 0.5), (again.mean, 5.0), (again.variance, 1.0), (again.third, whole.third)] {
                prop_assert!((got - want).abs() < 1e-6, "{got}, not {want}");
            }
        }
    }
}
