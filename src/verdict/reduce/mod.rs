//! Smaller models that answer for a large one.
//!
//! A production system is too large to simulate for every trigger at every service. So what cannot matter is taken
//! away (`essentials`), most services are shown to be safe by arithmetic (`bounds`), and each of the others is tried
//! in the part of the system that can feed back on it (`slice`), on a share of the instances (`thinning`). Names stay
//! as they are, which is how results find their way back (`lift`).

mod bounds;
mod cells;
mod essentials;
mod lift;
mod slice;
mod thinning;

pub(crate) use bounds::{Bounds, free_of_storms_up_to};
pub(crate) use cells::{apart, split};
pub(crate) use essentials::essentials;
pub(crate) use lift::Lift;
pub(crate) use slice::slice;
pub(crate) use thinning::thinned;
