//! The verdict along one parameter, or over a grid of two.

use fieldwork::Fieldwork;
use rayon::prelude::*;
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::{
    Error, Model, Setting,
    base::json::AsNumber,
    read::model_file::{Range, settings},
    verdict::check::{Checker, Goal, Method, Threshold, Verdict, estimate, lacks_calls},
};

const MOST_POINTS: usize = 1_000_000;

/// The verdict at evenly spaced values of one or two parameters, found on all cores.
///
/// ```
/// use tipover::{Model, check::Verdict, sweep::Sweep};
///
/// let model = Model::from_ron(include_str!("../../models/checkout.ron"))?;
/// let points = Sweep::new(&model).vary("clients.web.load=200/s..1200/s", 3)?.run()?;
/// let verdicts: Vec<_> = points.iter().map(|point| point.verdict()).collect();
/// assert_eq!(verdicts, [Verdict::Stable, Verdict::Vulnerable, Verdict::Overloaded]);
/// # Ok::<(), tipover::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Sweep<'a> {
    model: &'a Model,
    ranges: Vec<Range>,
    steps: Vec<usize>,
    by_factors: bool,
}

/// One set of values in a [`Sweep`].
#[derive(Clone, Debug, PartialEq, Fieldwork)]
#[fieldwork(get(doc_template = "{}"))]
pub struct Point {
    /// The values, in the order in which the parameters were added.
    settings: Vec<Setting>,
    /// The verdict, with no witness.
    #[field(copy)]
    verdict: Verdict,
    /// The exit load. `None` if no load is too much, and on a grid, where it is not worked out.
    #[field(copy)]
    exit: Option<Threshold>,
    /// The tip load. `None` in the same cases.
    #[field(copy)]
    tip: Option<Threshold>,
}

impl Serialize for Point {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = json!({ "set": Setting::by_path(&self.settings), "verdict": self.verdict });
        if self.settings.len() == 1 {
            object["exit_load_per_s"] = json!(self.exit.map(|exit| exit.load()).as_number());
            object["tip_load_per_s"] = json!(self.tip.map(|tip| tip.load()).as_number());
        }
        object.serialize(serializer)
    }
}

impl<'a> Sweep<'a> {
    /// With nothing varied yet.
    pub fn new(model: &'a Model) -> Self {
        Self { model, ranges: Vec::new(), steps: Vec::new(), by_factors: false }
    }

    /// Adds a parameter, as `PATH=FROM..TO`, to take `steps` values. A whole number takes each value only once.
    pub fn vary(mut self, range: &str, steps: usize) -> Result<Self, Error> {
        let range = Range::parse(self.model, range)?;
        let refusal = if self.ranges.len() == 2 {
            "a sweep varies one or two parameters; for more, give them as `ranges` and verify"
        } else if self.ranges.iter().any(|other| other.path == range.path) {
            "this is varied twice; name another parameter"
        } else if steps < 2 || self.steps.iter().product::<usize>().saturating_mul(steps) > MOST_POINTS {
            "a sweep takes at least 2 steps, and at most 1,000,000 points in all"
        } else {
            self.ranges.push(range);
            self.steps.push(steps);
            return Ok(self);
        };
        Err(Error::limit(refusal).at_path(range.path))
    }

    /// Whether the model as it is written needs the simulator, so that a point takes about a second and not a millisecond.
    pub fn is_simulated(&self) -> bool {
        Method::of_estimate(self.model) == Method::Simulation
    }

    /// Whether the model has guessed numbers, which every point takes as true.
    pub fn rests_on_guesses(&self) -> bool {
        !self.model.guesses().is_empty()
    }

    /// Spaces the values by equal factors and not equal steps, for each range that does not start at zero.
    pub fn logarithmic(self, by_factors: bool) -> Self {
        Self { by_factors, ..self }
    }

    /// Every point, with the first parameter changing fastest and the guesses as they are. Fails if one is not a valid model.
    pub fn run(&self) -> Result<Vec<Point>, Error> {
        let mut grid: Vec<Vec<f64>> = vec![Vec::new()];
        for (range, &steps) in self.ranges.iter().zip(&self.steps) {
            let mut values: Vec<f64> =
                (0..steps).map(|step| range.along(step as f64 / (steps - 1) as f64, self.by_factors)).collect();
            values.dedup();
            let with = |&value: &f64| grid.iter().map(move |earlier| [earlier, &[value][..]].concat());
            grid = values.iter().flat_map(with).collect();
        }
        // Collected whole, so that the error is that of the first bad point on any number of threads.
        let points: Vec<_> = grid.par_iter().map(|values| self.point(settings(&self.ranges, values))).collect();
        let mut points: Vec<Point> = points.into_iter().collect::<Result<_, _>>()?;
        if lacks_calls(self.model) {
            for point in points.iter_mut().filter(|point| point.verdict == Verdict::Stable) {
                point.verdict = Verdict::Unknown;
            }
        }
        Ok(points)
    }

    fn point(&self, settings: Vec<Setting>) -> Result<Point, Error> {
        let model = self.model.at_point(&settings)?;
        if settings.len() > 1 {
            return Ok(Point {
                settings,
                verdict: Verdict::of(&estimate(&model, Goal::Verdict, &|_| {})),
                exit: None,
                tip: None,
            });
        }
        let model = model.with(["require=none"])?;
        let report = Checker::new(&model).without_witness().report(estimate(&model, Goal::Everything, &|_| {}));
        Ok(Point { settings, verdict: report.verdict(), exit: report.exit(), tip: report.tip() })
    }
}
