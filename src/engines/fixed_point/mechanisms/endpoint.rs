//! Endpoints as classes on one pool. They wait in the same queue, and each has its own work and calls.

use crate::{
    engines::fixed_point::{times::Times, work},
    model::{Call, Service, Work},
};

/// The requests for which a service does the same.
#[derive(Clone, Debug)]
pub struct Kind {
    pub work: Work,
    /// By the position of each of the service's calls.
    pub makes: Vec<bool>,
    /// Its work with no slowdown, and the shortest limit that this is compared with.
    usual_times: Times,
    horizon: f64,
}

impl Kind {
    pub fn work_times(&self, slowdown: f64) -> Times {
        if slowdown == 1.0 {
            self.usual_times.clone()
        } else if work::is_heavy_tailed(self.usual_times.whole()) {
            work::all(self.work.times(slowdown), self.horizon)
        } else {
            self.usual_times.blank().with([self.usual_times.whole().stretched(slowdown)])
        }
    }
}

/// The kinds that the `incoming` calls ask for, and which each does. There is always one, even if nothing calls.
pub fn kinds<'a>(service: &Service, incoming: impl Iterator<Item = &'a Call>, horizon: f64) -> (Vec<Kind>, Vec<usize>) {
    let new_kind = |work, makes| Kind { work, makes, usual_times: work::all(work, horizon), horizon };
    let mut kinds: Vec<Kind> = Vec::new();
    let mut asked = Vec::new();
    for call in incoming {
        let work = service.work_for(call);
        let makes: Vec<bool> = service.calls.iter().map(|onward| service.makes(call, onward)).collect();
        let known = kinds.iter().position(|kind| kind.work == work && kind.makes == makes);
        asked.push(known.unwrap_or(kinds.len()));
        if known.is_none() {
            kinds.push(new_kind(work, makes));
        }
    }
    if kinds.is_empty() {
        kinds.push(new_kind(service.work, vec![true; service.calls.len()]));
    }
    (kinds, asked)
}
