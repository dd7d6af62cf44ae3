//! Waiting ever longer before restarting an instance that keeps crashing.

use super::prelude::*;

part! {
    /// An instance that crashes, or fails its liveness probe, starts again at once the first time. Then it waits `base`,
    /// and twice as long each further time.
    #[derive(Copy)]
    RestartBackoff {} {
        /// Ten seconds by default.
        base(Seconds): Seconds = Seconds::computed(10.0),
        /// The longest wait. Five minutes by default.
        cap(Seconds): Seconds = Seconds::computed(300.0),
        /// The time up after which its crashes are forgotten. Ten minutes by default.
        reset_after(Seconds): Seconds = Seconds::computed(600.0),
    }
}

impl RestartBackoff {
    /// With the defaults of Kubernetes.
    pub fn new() -> Self {
        Self::with_defaults()
    }

    /// The seconds that it waits after so many earlier crashes.
    pub(crate) fn wait(self, crashes: u64) -> f64 {
        if crashes == 0 { 0.0 } else { Backoff::new(self.base).cap(self.cap).before(crashes) }
    }
}

pub(super) const MECHANISM: Mechanism<Service> = Mechanism {
    validate: |at, service| {
        let Some(RestartBackoff { base, cap, reset_after }) = service.restart_backoff else { return Ok(()) };
        at.period(base, "restart_backoff.base")?;
        at.period(cap, "restart_backoff.cap")?;
        at.period(reset_after, "restart_backoff.reset_after")
    },
    // Only a probe, a memory limit or a consumer crashes an instance again, and each of those needs the simulator.
    needs: |_| Vec::new(),
    answers_at_once: |_| false,
    escapes_bounds: |_| false,
    // A trial waits for it only when it acts.
    cycle_time: |_| 0.0,
    worst_states: |service| {
        let can_crash = service.fallible_probes()[0].is_some() || service.memory.holds().is_some();
        let Some(backoff) = service.restart_backoff.filter(|_| can_crash) else { return Vec::new() };
        // The waits double, so those before the longest add up to about as much again.
        let backed_off = 2.0 * backoff.cap.as_secs();
        vec![WorstState::OverloadedFor(backed_off), WorstState::OutOfStep(backed_off), WorstState::Depleted(backed_off)]
    },
    thin: |_, _| {},
};
