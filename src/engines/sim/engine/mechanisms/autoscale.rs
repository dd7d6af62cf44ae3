//! The autoscaler. As in Kubernetes, it wants instances in proportion to how busy they are.

use crate::engines::sim::engine::*;

/// Samples of the busy share for each decision.
const SAMPLES: u64 = 8;
/// Kubernetes sets an unready pod aside until it is this old, in seconds.
const YOUNG: f64 = 300.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Autoscaler {
    /// The fewest instances, and those that there are or that are on their way.
    least: u64,
    wanted: u64,
    samples: u64,
    /// The load in instances: summed over the samples since the last decision, and in the latest.
    busy: f64,
    latest: f64,
    /// Since when there have been too many, and the most that were needed in that time.
    surplus: Option<(Ticks, u64)>,
}

/// Whether the autoscaler has sent an instance away.
#[derive(Clone, Copy, Debug, Default)]
pub struct Retired(bool);

impl Retired {
    pub fn is_retired(self) -> bool {
        self.0
    }
}

/// The instances to have, if the `measured` ones of those that are `wanted` now have a load of `busy` instances.
fn advised(autoscale: model::Autoscale, busy: f64, measured: f64, wanted: f64) -> f64 {
    let target = autoscale.target.get();
    let tolerance = autoscale.tolerance.get();
    let exact = busy / target;
    let absent = (wanted - measured).max(0.0);
    let is_near = |exact: f64, there: f64| (exact - there).abs() <= tolerance * there;
    let advised = if autoscale.counts_unready {
        let is_rising = exact > measured;
        let damped = if is_rising { exact } else { exact + absent * target.recip().max(1.0) };
        if is_near(damped, wanted) || (damped > wanted) != is_rising { wanted } else { damped.ceil() }
    } else {
        if is_near(exact, measured) { measured } else { exact.ceil() }
    };
    let added = autoscale.scale_up.map(|most| most.most_added_to(wanted));
    advised.min(wanted + added.unwrap_or(f64::INFINITY))
}

impl Engine<'_> {
    /// Notes instances that it did not ask for, and may not take away.
    pub(in crate::engines::sim) fn raise_minimum(&mut self, service: usize, count: u64) {
        let scaler = &mut self.state.mechanisms.autoscale[service];
        scaler.least += count;
        scaler.wanted += count;
    }

    /// Adds instances as if the autoscaler had, which may therefore take them away again.
    pub fn scale_up(&mut self, service: usize, count: u64) {
        self.state.mechanisms.autoscale[service].wanted += count;
        for _ in 0..count {
            self.add_instance(service);
        }
    }

    /// Whether an autoscaler has instances on their way, or is about to ask for some.
    pub fn is_scaling_up(&self) -> bool {
        (0..).zip(&self.rules.services).zip(&self.state.mechanisms.autoscale).any(|((service, rules), scaler)| {
            let Some(autoscale) = rules.spec.autoscale else { return false };
            let busy = if autoscale.cpu_request.is_some() { scaler.latest } else { self.busy_instances(service) };
            let is_short = busy / autoscale.target.get() > (1.0 + autoscale.tolerance.get()) * scaler.wanted as f64;
            (self.with_status(service, false).count() as u64) < scaler.wanted
                || (scaler.wanted < autoscale.max.get() && is_short)
        })
    }

    /// Whether a service's autoscaler finds that it has too many instances, or has sent some away.
    pub fn is_shrinking(&self, service: usize) -> bool {
        self.state.mechanisms.autoscale[service].surplus.is_some()
            || self.with_status(service as u32, true).next().is_some()
    }

    /// The instances whose load it goes by.
    fn measured(&self, service: u32) -> Vec<u32> {
        let counts = |&station: &u32| {
            let instance = self.instance(station);
            let serves = self.stations[station as usize].seen.serving > 0;
            let is_young = instance.up_from > 0 && seconds(self.now.saturating_sub(instance.up_from)) < YOUNG;
            instance.is_up() && (serves || !is_young)
        };
        if self.rules.services[service as usize].spec.autoscale.is_some_and(|autoscale| autoscale.counts_unready) {
            self.with_status(service, false).filter(counts).collect()
        } else {
            self.state.mechanisms.balancer.serving(service).to_vec()
        }
    }

    /// Their busy workers, in instances.
    fn busy_instances(&self, service: u32) -> f64 {
        self.measured(service).iter().map(|&station| self.stations[station as usize].seen.busy).sum::<u64>() as f64
            / self.rules.services[service as usize].spec.workers.as_f64()
    }

    fn with_status(&self, service: u32, is_retired: bool) -> impl Iterator<Item = u32> {
        let retired = &self.state.mechanisms.retired;
        self.members(service as usize).iter().copied().filter(move |&station| retired[station as usize].0 == is_retired)
    }

    pub(in crate::engines::sim) fn sample_load(&mut self, service: u32) {
        let Some(autoscale) = self.rules.services[service as usize].spec.autoscale else { return };
        let pace = (span(autoscale.every) / SAMPLES).max(1);
        let measured = self.measured(service);
        self.schedule(pace, Due::Sample(service));
        let busy = match autoscale.cpu_request {
            Some(request) => {
                measured.iter().map(|&station| self.cores_in_use(station, pace)).sum::<f64>() / request.get()
            }
            None => self.busy_instances(service),
        };
        self.effort += 1 + measured.len() as u64 / 16;
        let scaler = &mut self.state.mechanisms.autoscale[service as usize];
        scaler.samples += 1;
        scaler.busy += busy;
        scaler.latest = busy;
        if !scaler.samples.is_multiple_of(SAMPLES) {
            return;
        }
        let busy = std::mem::take(&mut scaler.busy) / SAMPLES as f64;
        let needed = advised(autoscale, busy, measured.len() as f64, scaler.wanted as f64) as u64;
        let needed = needed.min(autoscale.max.get()).max(scaler.least);
        scaler.surplus = (needed < scaler.wanted)
            .then(|| scaler.surplus.map_or((self.now, needed), |(since, most)| (since, most.max(needed))));
        for _ in scaler.wanted..needed {
            self.agendas.arrivals.add(after(self.now, span(autoscale.delay)), Due::Scaled(service));
        }
        scaler.wanted = scaler.wanted.max(needed);
        if let Some((_, most)) = scaler.surplus.take_if(|(since, _)| self.now - *since >= span(autoscale.cool_down)) {
            let mut active: Vec<u32> = self.with_status(service, false).collect();
            // Those that are of no use go first.
            active.sort_by_key(|&station| self.stations[station as usize].seen.serving == 0);
            for station in active.into_iter().skip(most as usize) {
                self.state.mechanisms.autoscale[service as usize].wanted -= 1;
                self.state.mechanisms.retired[station as usize].0 = true;
                self.refresh(station);
                self.fleet_resized(station);
            }
        }
    }

    /// An instance that the autoscaler asked for is there. One that was sent away comes back as good as new.
    pub(in crate::engines::sim) fn scaled(&mut self, service: u32) {
        let Some(station) = self.with_status(service, true).next() else { return self.add_instance(service as usize) };
        self.state.mechanisms.retired[station as usize].0 = false;
        self.go_cold(station, self.now);
        self.fleet_resized(station);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_advises_as_the_horizontal_pod_autoscaler_does() {
        let rule = model::Autoscale::up_to(100).target(crate::Ratio::computed(0.5)).counts_unready(true);
        // The load, the pods with metrics, all pods, and ceil(load ÷ 50%) unless a rule holds it back.
        let cases = [
            (5.4, 10.0, 10.0, 10.0), // Within the tolerance.
            (5.6, 10.0, 10.0, 12.0),
            (4.5, 6.0, 10.0, 10.0), // With the four that are starting at 0%, the direction is reversed.
            (1.0, 6.0, 10.0, 10.0), // With them at 100%, it is on target.
            (1.0, 9.0, 10.0, 4.0),
            (0.0, 0.0, 10.0, 10.0),
        ];
        for (busy, measured, wanted, expected) in cases {
            assert_eq!(advised(rule, busy, measured, wanted), expected, "{busy} on {measured}");
        }
        let paced = rule.scale_up(model::ScaleUp::new());
        assert_eq!([2.0, 10.0].map(|pods| advised(paced, 40.0, pods, pods)), [6.0, 20.0]);
    }
}
