//! Retries that only ask whether an earlier attempt is done.

use crate::engines::sim::engine::*;

/// Whether an attempt of a call has succeeded at the service, whoever heard of it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Written(bool);

impl Written {
    #[inline(always)]
    pub fn note(&mut self, answer: Answer) {
        self.0 |= answer.is_good();
    }

    /// The answer to a poll. "Not yet" leaves the caller where a timeout does.
    pub fn status(self) -> Answer {
        if self.0 { Answer::Good } else { Answer::Timeout }
    }
}

impl Engine<'_> {
    /// What a call's next attempt is. If the service has lost or failed the earlier ones, it is the write again.
    #[inline(always)]
    pub(in crate::engines::sim) fn next_kind(&self, call: u32) -> Kind {
        let Call { made, site, written, holders, .. } = self.calls[call];
        if made == 0 {
            Kind::First
        } else if !(self.rules.calls[site as usize].retry.asks_status) {
            Kind::Retry
        } else if written.0 || holders > 1 {
            Kind::Poll
        } else {
            Kind::First
        }
    }
}
