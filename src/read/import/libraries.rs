//! What each call's timeout, attempts and pool are, going by its caller's variables, code and libraries, and by traces.

use std::path::Path;

use super::{from_traces, relative};
use crate::{
    Count, Factor, Files, Seconds,
    base::units::Exact,
    model::{
        Backoff, Binding, Caller, ConnectionPool, Failure, Field, FieldPath, Harm, MOST_ATTEMPTS, Parts, Quote, Retry,
        path,
    },
    read::{
        model_file::{guesses::Guess, sources::value_of},
        stack::{
            code::{Evidence, Program, Reading},
            runtimes::{Aspect, Library, Protocol},
        },
        traces::Retries,
    },
};

/// What is known of one call.
pub(super) struct Known<'a> {
    pub caller: Caller,
    pub program: &'a Program<'a>,
    pub protocol: Protocol,
    /// From traces, unless a policy in the sources explains them. Times are in seconds.
    pub timeout: Option<f64>,
    pub retries: Option<Retries>,
    pub slowest_success: f64,
    /// Whether the sources have a policy that the program itself carries out, and a pool of its own.
    pub has_policy: bool,
    pub has_pool: bool,
    /// Where the model is to be saved.
    pub folder: &'a Path,
    /// The paths whose values the user has written.
    pub is_typed: &'a dyn Fn(&str) -> bool,
}

/// A value that the program's own files seem to give.
struct Proposal {
    /// As a setting has it, and as a number in seconds or a count.
    value: String,
    size: f64,
    /// `None` if no pattern finds it and nothing else.
    binding: Option<Binding>,
    /// Whether a variable's name and a line of code say the same.
    is_sure: bool,
    /// The lines of code that it rests on.
    lines: Vec<Quote>,
    reason: String,
}

/// Those that may be the value at one path, the likeliest first.
struct Proposals {
    all: Vec<Proposal>,
    /// What is to be said of a line that sets it to something that cannot be read.
    open: Option<String>,
}

impl Proposals {
    /// Keeps those that fit. The better founded come first, and then the harsher.
    fn keeping(mut self, fits: impl Fn(f64) -> bool, harm: Harm) -> Self {
        self.all.retain(|proposal| fits(proposal.size));
        self.all.sort_by(|a, b| if harm == Harm::More { b.size.total_cmp(&a.size) } else { a.size.total_cmp(&b.size) });
        self.all.sort_by_key(|proposal| (!proposal.is_sure, proposal.lines.is_empty()));
        self
    }

    fn is_sure(&self) -> bool {
        self.open.is_none()
            && self
                .all
                .first()
                .is_some_and(|first| first.is_sure && self.all.iter().all(|other| other.size == first.size))
    }

    /// The least and the most of these and of some other values.
    fn span_with(&self, others: &[f64]) -> [f64; 2] {
        let sizes = || self.all.iter().map(|proposal| proposal.size).chain(others.iter().copied());
        [sizes().fold(f64::INFINITY, f64::min), sizes().fold(0.0, f64::max)]
    }
}

/// In seconds: a timeout that nothing tells of lies between these.
const TIMEOUTS: [f64; 2] = [1.0, 30.0];
/// Attempts that nothing tells of are at most these.
const USUALLY_AT_MOST: u64 = 3;
/// A count that is bound is written as this, which leaves it out of the file.
const LEFT_TO_BIND: u64 = 0;
/// A timeout in traces is that of the code if it is within this share of it.
const AGREEING: f64 = 0.15;

impl Known<'_> {
    pub fn add_to(&self, parts: &mut Parts) {
        let used = self.program.libraries(self.protocol);
        let is_replaced = |library: &Library| used.iter().any(|other| library.under.contains(&other.name));
        let deciding: Vec<&'static Library> = used.iter().copied().filter(|library| !is_replaced(library)).collect();
        from_traces::add_policy(parts, self.caller, self.timeout, self.retries);
        if !self.has_policy {
            self.add_timeout(parts, &used, &deciding);
            self.add_attempts(parts, &used, &deciding);
        }
        if !self.has_pool {
            self.add_pool(parts, &used, &deciding);
        }
    }

    fn add_timeout(&self, parts: &mut Parts, used: &[&'static Library], deciding: &[&'static Library]) {
        let at = self.caller.path(parts) + ".timeout";
        // One that is shorter than a call that succeeded is not this call's.
        let fits = |time: f64| match self.timeout {
            Some(seen) => (time / seen - 1.0).abs() <= AGREEING,
            None => time * (1.0 + AGREEING) >= self.slowest_success,
        };
        let proposals = self.proposals(parts, used, &at, "timeout").keeping(fits, Harm::Less);
        let shortest = TIMEOUTS[0].max(self.slowest_success);
        let range = |time: f64| proposals.span_with(&[time, shortest, 2.0 * shortest, TIMEOUTS[1]]).map(rounded_up);
        if let Some(proposal) = proposals.all.first() {
            let is_sure = self.timeout.is_some() || proposals.is_sure();
            self.caller.call_mut(parts).timeout = proposal.binding.is_none().then(|| Seconds::computed(proposal.size));
            proposal.add_to(parts, &at, (!is_sure).then(|| range(proposal.size)));
        } else if self.timeout.is_none() {
            let with_timeouts =
                deciding.iter().filter_map(|library| Some((library.timeout.filter(|&time| fits(time))?, library.name)));
            let usual = with_timeouts.min_by(|(a, _), (b, _)| a.total_cmp(b));
            let reason = match (usual, deciding.first()) {
                (Some((time, name)), _) => {
                    Some(format!("{name} gives up after {} by default", Seconds::computed(time)))
                }
                (None, Some(library)) => Some(format!("{} has no timeout by default", library.name)),
                (None, None) => None,
            };
            if reason.is_some() || shortest > TIMEOUTS[0] {
                let timeout = usual.map(|(time, _)| Seconds::computed(time));
                self.caller.call_mut(parts).timeout = timeout;
                let value = timeout.map_or("none".to_owned(), |time| time.exact());
                guess(
                    parts,
                    &at,
                    value,
                    range(usual.map_or(shortest, |(time, _)| time)),
                    proposals.open.clone().or(reason),
                );
            }
        }
    }

    fn add_attempts(&self, parts: &mut Parts, used: &[&'static Library], deciding: &[&'static Library]) {
        let at = self.caller.path(parts) + ".retry.attempts";
        let seen = self.retries.map_or(1, |seen| seen.attempts);
        let is_seen_whole = self.retries.is_some_and(|seen| seen.is_limit);
        let fits = |attempts: f64| attempts as u64 == seen || !is_seen_whole && attempts as u64 > seen;
        let proposals = self.proposals(parts, used, &at, "retry.attempts").keeping(fits, Harm::More);
        let retrier = deciding.iter().max_by_key(|library| library.attempts);
        let usual = retrier.map_or(1, |library| library.attempts);
        let chosen = proposals.all.first();
        let attempts = chosen.map_or(usual.max(seen), |proposal| proposal.size as u64);
        // A loop or a second library may be around the first, and its attempts then multiply.
        let is_another = |(line, _): &(&Quote, u64)| {
            chosen.is_none_or(|chosen| chosen.lines.iter().all(|known| known.place() != line.place()))
        };
        let around = self.program.retrying_lines().into_iter().filter(is_another).filter(|&(_, count)| count > 0);
        let around = around.max_by_key(|&(_, count)| count).filter(|_| !is_seen_whole);
        let multiplied = around.map_or(0, |(_, count)| attempts.saturating_mul(count + 1).min(MOST_ATTEMPTS));
        let range = proposals
            .span_with(&[seen, usual, multiplied.max(USUALLY_AT_MOST)].map(|count| count as f64))
            .map(|count| count.to_string());
        let but = around.map(|(line, _)| format!("{} retries something too", self.place(line)));

        let reason = match (chosen, retrier) {
            (Some(proposal), _) => Some(proposal.reason.clone()),
            (None, Some(_)) if is_seen_whole || usual < seen => None,
            (None, Some(library)) if usual == 1 => Some(format!("{} does not retry by default", library.name)),
            (None, Some(library)) => {
                Some(format!("{} makes {usual} attempts unless it is told otherwise", library.name))
            }
            (None, None) => None,
        };
        if reason.is_none() && but.is_none() {
            return;
        }
        let reason =
            proposals.open.clone().filter(|_| chosen.is_none()).or(reason).unwrap_or("no more were seen".to_owned());
        parts.assumed.shift_remove(&at);
        if !is_seen_whole && (!proposals.is_sure() || but.is_some()) {
            let reason = but.map_or(reason.clone(), |but| format!("{reason}, though {but}"));
            guess(parts, &at, attempts.to_string(), range, Some(reason));
        }
        let binding = chosen.and_then(|proposal| proposal.binding.clone());
        let written = if binding.is_some() { LEFT_TO_BIND } else { attempts };
        parts.bind.extend(binding.map(|binding| (at, binding)));
        let call = self.caller.call_mut(parts);
        let retry = match call.retry.take() {
            Some(seen) => Retry { attempts: Retry::attempts(written).attempts, ..seen },
            None => retrier.map_or(Retry::attempts(written), |library| self.usual_retry(library, written)),
        };
        let says_nothing = written == 1 || retry == Retry::attempts(LEFT_TO_BIND);
        call.retry = (!says_nothing).then_some(retry);
    }

    fn usual_retry(&self, library: &Library, attempts: u64) -> Retry {
        let backoff = library.backoff.map(|base| Backoff::new(Seconds::computed(base)).factor(Factor::computed(2.0)));
        let retry = Retry { backoff, ..Retry::attempts(attempts) };
        let is_in_the_code = |word: &str| self.program.files.iter().any(|file| file.text.contains(word));
        let has_code = self.program.files.iter().flat_map(|file| &file.libraries).any(|used| used.name == library.name);
        match library.retries_timeouts_with {
            Some(word) if has_code && !is_in_the_code(word) => retry.on([Failure::Rejected, Failure::Error]),
            _ => retry,
        }
    }

    fn add_pool(&self, parts: &mut Parts, used: &[&'static Library], deciding: &[&'static Library]) {
        /// A library's own pool for HTTP is this large at least if it is meant to hold nobody up.
        const AMPLE: u64 = 100;
        let callee = self.caller.call(parts).to.clone();
        let Some(service) =
            self.caller.service().filter(|&service| !parts.services[service].pools.contains_key(&callee))
        else {
            return;
        };
        let at = path::join(&(path::join("services", parts.services.name(service)) + ".pools"), &callee) + ".size";
        let proposals = self.proposals(parts, used, &at, "size").keeping(|_| true, Harm::Less);
        let library = deciding.iter().filter(|library| library.pool.is_some()).min_by_key(|library| library.pool);
        let usual = library.and_then(|library| library.pool);
        let range = |size: u64| {
            let [least, most] = proposals.span_with(&[size, usual.unwrap_or(size)].map(|size| size as f64));
            [(least / 2.0).ceil(), 5.0 * most].map(|size| size.to_string())
        };
        let size = match (proposals.all.first(), library.zip(usual)) {
            (Some(proposal), _) => {
                // The binding has a fixed overflow, and the model a fixed number of processes.
                let are_processes_open = self.program.launched().is_some_and(|launched| launched.open().is_some());
                let is_sure = proposals.is_sure() && !has_overflow(used) && !are_processes_open;
                proposal.add_to(parts, &at, (!is_sure).then(|| range(proposal.size as u64)));
                if proposal.binding.is_some() { LEFT_TO_BIND } else { proposal.size as u64 }
            }
            (None, Some((library, usual))) if usual < AMPLE || self.protocol != Protocol::Http => {
                let reason = format!("{} has a pool of {usual} by default", library.name);
                guess(parts, &at, usual.to_string(), range(usual), proposals.open.clone().or(Some(reason)));
                usual
            }
            _ => return,
        };
        let max_wait = library.and_then(|library| library.pool_wait).map(Seconds::computed);
        parts.services[service].pools.insert(callee, ConnectionPool { max_wait, ..ConnectionPool::new(size) });
    }

    /// Those for the value at a path, whose last part is `field`.
    fn proposals(&self, parts: &Parts, used: &[&'static Library], at: &str, field: &str) -> Proposals {
        let callee = &self.caller.call(parts).to;
        let in_code = self.program.evidence_in_code(used, field, callee);
        let by_name = self.program.evidence_in_variables(field, callee, self.protocol);
        let is_in = |all: &[Evidence], evidence: &Evidence| {
            all.iter().any(|other| other.variable().is_some() && other.variable() == evidence.variable())
        };
        let mut chosen: Vec<&Evidence> = in_code.iter().collect();
        chosen.extend(by_name.iter().filter(|evidence| !is_in(&in_code, evidence)));
        let more = if field == "size" { self.overflow(used, callee) } else { 0 };
        let proposal = |evidence: &&Evidence| {
            let plus = evidence.aspect.plus() + more;
            let value = value_of(&evidence.reading.value()?.text, evidence.unit, plus, FieldPath::new(at).field())?;
            let size = match FieldPath::new(at).field() {
                Field::Timeout => value.parse::<Seconds>().ok()?.as_secs(),
                _ => value.parse::<u64>().ok().filter(|&count| count > 0)? as f64,
            };
            let plus = (plus > 0).then(|| Count::new(plus));
            let binding = self.binding(&parts.provenance.files, &evidence.reading).filter(|_| !(self.is_typed)(at));
            let binding = binding.map(|place| Binding { unit: evidence.unit.map(Into::into), plus, ..place });
            let is_sure = evidence.line.is_some() && is_in(&by_name, evidence);
            Some(Proposal {
                value,
                size,
                binding,
                is_sure,
                lines: self.lines_behind(evidence),
                reason: self.reason(evidence),
            })
        };
        let mut proposals: Vec<Proposal> = chosen.iter().filter_map(proposal).collect();
        proposals.dedup_by(|later, earlier| later.binding == earlier.binding && later.value == earlier.value);
        let open = chosen.iter().find_map(|evidence| match &evidence.reading {
            Reading::Open(line) => {
                Some(format!("that is the default, and {} sets it to something that cannot be read", self.place(line)))
            }
            _ => None,
        });
        Proposals { all: proposals, open }
    }

    /// That of the setting, and any that gives a constant its value.
    fn lines_behind(&self, evidence: &Evidence) -> Vec<Quote> {
        let names_the_variable = |line: &&Quote| evidence.variable().is_some_and(|name| line.text.contains(name));
        let defining = self.program.files.iter().flat_map(|file| &file.mentions).filter(names_the_variable);
        let literal = if let Reading::Literal { line, .. } = &evidence.reading { Some(line) } else { None };
        evidence.line.iter().chain(literal).chain(defining).cloned().collect()
    }

    /// The connections that come on top of a pool's size.
    fn overflow(&self, used: &[&'static Library], callee: &str) -> u64 {
        /// SQLAlchemy's, which alone has any.
        const USUAL: u64 = 10;
        let written = self.program.evidence_in_code(used, "overflow", callee);
        let count = written.first().and_then(|evidence| evidence.reading.value()?.text.parse().ok());
        if has_overflow(used) { count.unwrap_or(USUAL) } else { 0 }
    }

    fn place(&self, line: &Quote) -> String {
        format!("{}:{}", relative(Path::new(&line.file), self.folder), line.line)
    }

    fn reason(&self, evidence: &Evidence) -> String {
        match (&evidence.line, evidence.variable()) {
            (Some(line), Some(name)) => format!("{} seems to take it from {name}", self.place(line)),
            (Some(line), None) => format!("{} seems to set it", self.place(line)),
            (None, name) => format!("{} is named so", name.unwrap_or_default()),
        }
    }

    /// For a number in code, the shortest end of its line that finds it and nothing else.
    fn binding(&self, files: &Files, reading: &Reading) -> Option<Binding> {
        let (value, line, start) = match reading {
            Reading::Variable { name, .. } => {
                return Some(Binding { variable: Some(name.clone()), ..Binding::default() });
            }
            Reading::Literal { value, line, start } => (value, line, *start),
            Reading::Open(_) => return None,
        };
        let text = files.text(Path::new(&line.file), 1).ok()?;
        let before = &line.text[..start];
        let is_in_a_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        let starts_a_word =
            |&(place, letter): &(usize, char)| is_in_a_word(letter) && !before[..place].ends_with(is_in_a_word);
        let loosely = |text: &str| Vec::from_iter(text.split(' ').map(regex::escape)).join(r"\s*");
        // Up to the end of the expression, so that it stops matching if the number gets another unit or a factor.
        let after = &line.text[start + value.text.len()..];
        let ends: &[char] = if after.contains("TimeUnit") { &[')'] } else { &[',', ';', ')', '}'] };
        let rest = loosely(after.split(ends).next().unwrap_or_default().trim_end());
        let pattern_from =
            |(place, _): (usize, char)| format!(r"\b{}([\d_.]+){rest}\s*(?:[,;)}}#]|//|$)", loosely(&before[place..]));
        let is_unique = |pattern: &String| {
            regex::RegexBuilder::new(pattern)
                .multi_line(true)
                .build()
                .is_ok_and(|compiled| compiled.find_iter(&text).count() == 1)
        };
        let pattern = before.char_indices().rev().filter(starts_a_word).map(pattern_from).find(is_unique)?;
        Some(Binding {
            file: Some(relative(Path::new(&line.file), self.folder)),
            pattern: Some(pattern),
            ..Binding::default()
        })
    }
}

impl Evidence {
    fn variable(&self) -> Option<&str> {
        if let Reading::Variable { name, .. } = &self.reading { Some(name) } else { None }
    }
}

impl Proposal {
    /// With a `range`, it is a guess.
    fn add_to(&self, parts: &mut Parts, at: &str, range: Option<[String; 2]>) {
        parts.bind.extend(self.binding.clone().map(|binding| (at.to_owned(), binding)));
        if let Some(range) = range {
            guess(parts, at, self.value.clone(), range, Some(self.reason.clone()));
        }
    }
}

fn has_overflow(used: &[&Library]) -> bool {
    used.iter().flat_map(|library| library.settings).any(|setting| setting.aspect == Aspect::PoolOverflow)
}

fn guess(parts: &mut Parts, at: &str, value: String, range: [String; 2], reason: Option<String>) {
    let guess = Guess { path: at.to_owned(), value, range: Some(range), reason };
    parts.assumed.insert(at.to_owned(), guess.to_string());
}

/// To two digits.
fn rounded_up(seconds: f64) -> String {
    let step = 10_f64.powf(seconds.log10().floor() - 1.0);
    crate::base::units::short_time((seconds / step - 1e-9).ceil() * step).exact()
}
