//! The harms and the gains of a change, in each part of the system and behind each problem that it had before.

use super::{
    focus::Focus,
    harm::{Harm, Harms, Kind, Scrutiny, worse_verdict},
    side::Pair,
};
use crate::{
    engines::fixed_point::nominal,
    model::Requirement,
    verdict::check::{Report, Verdict},
};

/// How many old problems, one behind the other, are set aside before it gives up.
const MOST_LAYERS: usize = 8;

pub(super) struct Judgement {
    pub harms: Harms,
    /// As harms that undoing the change would do.
    pub gains: Harms,
    tolerance: f64,
}

impl Judgement {
    /// The reports are those of the `whole` pair.
    pub fn new(whole: &Pair, before: &Report, after: &Report, tolerance: f64) -> Self {
        let mut judgement = Self { harms: Harms::default(), gains: Harms::default(), tolerance };
        let reversed = whole.reversed();
        if !whole.old.model.behaves_as(&whole.new.model) {
            for part in Focus::on_each_part(&whole.old.model, &whole.new.model) {
                judgement.add_part(whole, part);
            }
            judgement.harms.add_the_whole(whole);
            judgement.gains.add_the_whole(&reversed);
        }
        judgement.harms.add_requirements(whole, before, after);
        judgement.gains.add_requirements(&reversed, after, before);
        judgement
    }

    fn add_part(&mut self, whole: &Pair, mut focus: Focus) {
        for layer in 0..MOST_LAYERS {
            let old = focus.of(&whole.old.model);
            let new = focus.of(&whole.new.model);
            let is_idle = |model: &crate::Model| model.parts().clients.is_empty() || nominal(model).requests == 0.0;
            if is_idle(&new) || old.behaves_as(&new) {
                return;
            }
            // A part that is new is held only to being stable.
            let old = if is_idle(&old) { new.scaled(0.0) } else { old };
            let in_focus = (focus != Focus::default()).then(|| Pair::new(old, new));
            let pair = in_focus.as_ref().unwrap_or(whole);
            let known = self.harms.found.len();
            self.harms.add(pair, &focus, self.tolerance, Scrutiny::Full);
            if layer == 0 {
                self.gains.add(&pair.reversed(), &focus, self.tolerance, Scrutiny::Glance);
            }
            match pair.old.look_behind(&focus) {
                Some(behind) if self.harms.found.len() == known => focus = behind,
                _ => return,
            }
        }
        self.harms.open.push(format!("over {MOST_LAYERS} old problems stand in the way; mend some of them first"));
    }
}

impl Harms {
    /// The parts are judged one by one, but it is the whole whose verdict is printed.
    fn add_the_whole(&mut self, whole: &Pair) {
        if self.found.is_empty() {
            self.found.extend(worse_verdict(whole, &Focus::default()));
        }
        if let Some(doubt) = whole.new.found.doubts.first().filter(|_| whole.old.verdict() != Verdict::Unknown) {
            self.open.push(format!("the changed model cannot be judged: {doubt}"));
        }
    }

    fn add_requirements(&mut self, whole: &Pair, before: &Report, after: &Report) {
        for result in after.requirements().iter().filter(|result| *result.requirement() != Requirement::Stable) {
            let requirement = result.requirement();
            let earlier = before.requirements().iter().find(|earlier| earlier.requirement() == requirement);
            match (earlier.map(|earlier| earlier.holds()), result.holds()) {
                (Some(Some(true)), Some(false)) => {
                    let kind =
                        Kind::Requirement { requirement: requirement.clone(), detail: result.detail().to_owned() };
                    self.found.push(Harm::new(kind, whole.old.exit(), whole.new.exit(), whole, &Focus::default()));
                }
                (Some(Some(true)), None) | (Some(None), Some(false)) => {
                    self.open.push(format!("\"{requirement}\" could be judged in only one of the two models"));
                }
                // Its client or its scenario may have been renamed.
                (None, Some(false)) if !whole.old.model.behaves_as(&whole.new.model) => {
                    self.open.push(format!("\"{requirement}\" is new and fails, and the change may be why"));
                }
                _ => {}
            }
        }
    }
}
