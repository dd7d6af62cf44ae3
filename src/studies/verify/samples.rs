//! Looks for a point in the box that fails, and brings it as near to the model's own values as it will go.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::{base::bisection::Bracket, read::model_file::Range};

/// At most `count` points: the nearest to the model as written (home), corners, lines through home, and the inside. The same every time.
pub(super) fn points(ranges: &[Range], count: usize) -> Vec<Vec<f64>> {
    let home = ranges.iter().map(Range::home).collect::<Vec<_>>();
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut points = vec![home.clone()];
    let all_corners = 1usize.checked_shl(ranges.len() as u32).filter(|&corners| corners <= count / 3);
    for corner in 0..all_corners.unwrap_or(count / 3) {
        let end = |(side, range): (usize, &Range)| {
            let is_high = if all_corners.is_some() { corner >> side & 1 == 1 } else { random.random() };
            if is_high { range.high } else { range.low }
        };
        points.push(ranges.iter().enumerate().map(end).collect());
    }
    let steps = count / 3 / ranges.len();
    for (side, range) in ranges.iter().enumerate() {
        let values = (1..=steps).map(|step| range.along(step as f64 / (steps + 1) as f64, step % 2 == 0));
        points.extend(values.map(|value| [&home[..side], &[value], &home[side + 1..]].concat()));
    }
    // Half are even in the logarithm, or a range such as 1 ms to 10 s would hardly be tried below a second.
    for index in points.len()..count {
        points.push(ranges.iter().map(|range| range.along(random.random(), index % 2 == 0)).collect());
    }
    let mut seen = std::collections::HashSet::new();
    points.retain(|point| seen.insert(point.iter().map(|value| value.to_bits()).collect::<Vec<_>>()));
    points
}

/// Puts back as many values as can be, and then moves each of the rest towards home while it still `fails`.
pub(super) fn shrunk(ranges: &[Range], mut point: Vec<f64>, fails: impl Fn(&[f64]) -> bool) -> Vec<f64> {
    const HALVINGS: usize = 6;
    let home = ranges.iter().map(Range::home).collect::<Vec<_>>();
    let moved = |point: &mut Vec<f64>, side: usize, value: f64| {
        let before = std::mem::replace(&mut point[side], value);
        let still_fails = before == value || fails(point);
        point[side] = if still_fails { value } else { before };
        still_fails
    };
    let needed: Vec<usize> = (0..ranges.len()).filter(|&side| !moved(&mut point, side, home[side])).collect();
    for side in needed {
        if moved(&mut point, side, home[side]) {
            continue;
        }
        let all = Bracket { good: home[side], bad: point[side] };
        let mut rounds = 0..HALVINGS;
        let next =
            |left: Bracket| rounds.next().map(|_| ranges[side].rounded(left.middle())).filter(|&at| at != left.good);
        all.bisect(next, |value| !moved(&mut point, side, value));
    }
    point
}
