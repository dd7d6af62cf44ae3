//! Copies of a call that are sent while the first is still out.

use crate::engines::sim::engine::*;

#[derive(Clone, Copy, Debug)]
pub struct Hedged {
    site: u32,
    sender: Sender,
    deadline: Ticks,
    delay: Ticks,
    copies: u32,
    after_rejection: bool,
    after_error: bool,
}

impl Hedged {
    /// Whether a copy's failure ends the whole call.
    pub fn is_ended_by(&self, failure: Answer) -> bool {
        match failure {
            Answer::Rejected => !self.after_rejection,
            Answer::Error => !self.after_error,
            other => other == Answer::Final,
        }
    }
}

impl Engine<'_> {
    pub(in crate::engines::sim) fn start_hedged(
        &mut self,
        hedge: model::Hedge,
        site: u32,
        origin: Origin,
        sender: Sender,
        deadline: Ticks,
    ) {
        let model::Hedge { after, attempts, budget: _, after_rejection, after_error } = hedge;
        let delay = span(after);
        let copies = attempts.get() as u32;
        let hedged = Hedged { site, sender, deadline, delay, copies, after_rejection, after_error };
        let id = self.open_join(origin, Purpose::Hedged(hedged), 1, hedged.copies - 1);
        self.send_copy(id);
    }

    pub(in crate::engines::sim) fn send_copy(&mut self, id: u32) {
        let (Purpose::Hedged(hedged), sent) = self.state.joins.progress(id) else { return };
        let resumes = self.resumes(hedged.sender.station);
        if resumes > self.now && sent > 0 {
            return self.state.joins.expect_copy(id, Some(self.agendas.arrivals.add(resumes, Due::Hedge(id))));
        }
        let next = (sent + 1 < hedged.copies).then(|| self.schedule(hedged.delay, Due::Hedge(id)));
        self.state.joins.expect_copy(id, next);
        // A copy that has no time left fails without being sent.
        let deadline = if self.retries_are_off() { 0 } else { hedged.deadline };
        self.start_copy(hedged.site, Origin::Join(id, sent), hedged.sender, deadline, sent);
    }
}
