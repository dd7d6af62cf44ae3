//! Every crossing of a level by a function of one variable, however steep the function or close the crossings.
//!
//! Two crossings that no sample separates have a turning point between them. So the turning points are found first;
//! between two of them the function is monotone, and bisection cannot miss.

use crate::base::bisection::Bracket;

pub(super) type Point = (f64, f64);

/// How often a stretch is halved while it is not straight: from the sampling step to the limit of precision.
const DEEPEST: u32 = 42;
/// A bound on the samples, for a function that is noise at every scale.
const MOST_SAMPLES: usize = 2_000_000;

/// The graph of `f` through the sorted `knots`, with samples added until it is straight between them and has every
/// turning point. `None` if the function is too rough for that.
pub(super) fn trace(f: &impl Fn(f64) -> f64, knots: &[f64]) -> Option<Vec<Point>> {
    let mut points: Vec<Point> = Vec::new();
    for &knot in knots {
        refine(f, (knot, f(knot)), DEEPEST, &mut points);
    }
    if points.len() >= MOST_SAMPLES {
        return None;
    }
    let turns = points.windows(3).filter(|three| (three[1].1 - three[0].1) * (three[2].1 - three[1].1) < 0.0);
    let peaks: Vec<Point> = turns.map(|three| turning_point(f, [three[0], three[1], three[2]])).collect();
    points.extend(peaks);
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    Some(points)
}

fn refine(f: &impl Fn(f64) -> f64, end: Point, depth: u32, points: &mut Vec<Point>) {
    if let Some(&start) = points.last().filter(|_| depth > 0 && points.len() < MOST_SAMPLES) {
        // Off centre, because a symmetric step in the middle of a stretch would pass for a straight line.
        const SHARE: f64 = 0.4871;
        let x = start.0 + SHARE * (end.0 - start.0);
        let middle = (x, f(x));
        let straight = start.1 + SHARE * (end.1 - start.1);
        let bend = (middle.1 - straight).abs();
        if bend > 1e-3 * (end.1 - start.1).abs() && bend > 1e-12 * straight.abs() {
            refine(f, middle, depth - 1, points);
            return refine(f, end, depth - 1, points);
        }
    }
    points.push(end);
}

/// Narrows three points, of which the middle is the highest or the lowest, onto the turning point.
fn turning_point(f: &impl Fn(f64) -> f64, [mut left, mut best, mut right]: [Point; 3]) -> Point {
    let sign = (best.1 - left.1).signum();
    for _ in 0..90 {
        let to_the_left = best.0 - left.0 > right.0 - best.0;
        let x = best.0 + 0.382 * (if to_the_left { left.0 } else { right.0 } - best.0);
        let probe = (x, f(x));
        match ((probe.1 - best.1) * sign > 0.0, to_the_left) {
            (true, true) => {
                right = best;
                best = probe;
            }
            (true, false) => {
                left = best;
                best = probe;
            }
            (false, true) => left = probe,
            (false, false) => right = probe,
        }
    }
    best
}

/// Where a traced graph crosses `level`, and whether it is rising there.
pub(super) fn crossings(f: &impl Fn(f64) -> f64, graph: &[Point], level: f64) -> Vec<(f64, bool)> {
    let crosses = graph.windows(2).filter(|pair| (pair[0].1 < level) != (pair[1].1 < level));
    let bisect = |pair: &[Point]| {
        let rising = pair[0].1 < level;
        (Bracket { good: pair[0].0, bad: pair[1].0 }.halved(200, |x| (f(x) < level) == rising).bad, rising)
    };
    crosses.map(bisect).collect()
}
