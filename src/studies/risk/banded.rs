//! The mean time to absorption of a Markov chain whose moves stay within a band.
//!
//! States are eliminated one by one, as Grassmann, Taksar and Heyman do. Each total rate is summed afresh from its parts
//! and never found by subtraction, so 10³⁰ s comes out as exactly as 10 s.

#[derive(Clone)]
struct Row {
    /// To the states from `band` below this one to `band` above. The middle, a move to itself, is never read.
    rates: Vec<f64>,
    absorbed: f64,
    /// The time that is spent in it and in eliminated states, per unit of time in it.
    time: f64,
}

/// From state 0. `moves` gives a state's rates to other states, and to `None` for absorption.
pub(super) fn mean_time<I: Iterator<Item = (Option<usize>, f64)>>(
    states: usize,
    band: usize,
    moves: impl Fn(usize) -> I,
) -> f64 {
    // Only the rows within a band of the one being eliminated are held.
    let mut rows = vec![Row { rates: vec![0.0; 2 * band + 1], absorbed: 0.0, time: 1.0 }; band + 1];
    let load = |row: &mut Row, state: usize| {
        row.rates.fill(0.0);
        row.absorbed = 0.0;
        row.time = 1.0;
        for (to, rate) in moves(state) {
            *to.map_or(&mut row.absorbed, |to| &mut row.rates[to + band - state]) += rate;
        }
    };
    for state in states.saturating_sub(band + 1)..states {
        load(&mut rows[state % (band + 1)], state);
    }
    let mut gone = rows[0].clone();
    for state in (1..states).rev() {
        std::mem::swap(&mut gone, &mut rows[state % (band + 1)]);
        let down = &gone.rates[..band];
        let leaving = down.iter().sum::<f64>() + gone.absorbed;
        for above in 1..=band.min(state) {
            let row = &mut rows[(state - above) % (band + 1)];
            let share = row.rates[band + above] / leaving;
            // Numbers too small to be normal are slow to work with, and add nothing.
            if share > 1e-150 {
                for (rate, onward) in row.rates[above..above + band].iter_mut().zip(down) {
                    *rate += share * onward;
                }
                row.absorbed += share * gone.absorbed;
                row.time += share * gone.time;
            }
        }
        if let Some(next) = state.checked_sub(band + 1) {
            load(&mut rows[state % (band + 1)], next);
        }
    }
    rows[0].time / rows[0].absorbed
}
