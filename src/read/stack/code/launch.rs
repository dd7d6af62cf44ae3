//! Which server a program runs in, and what its command, its variables and that server's own file say of it.

use std::path::Path;

use super::{CodeFile, Program, Reading, dockerfile};
use crate::{
    model::{FieldOrigin, Quote, Stage, System},
    read::{
        pattern,
        stack::{
            Policy, Workload,
            runtimes::{Concurrency, Knob, SERVERS, Server},
        },
    },
};

const LAUNCH: System = System {
    advice: |wanted| {
        let key = wanted.noted_key.filter(|_| wanted.field == "workers")?;
        Some(format!("set {key} so that processes times threads is {}", wanted.value))
    },
    ..System::new("Its server", Stage::Library)
};

/// A server with its settings.
pub(crate) struct Launched {
    pub server: &'static Server,
    processes: Given,
    threads: Given,
    limit: Given,
    /// Whether something outside the sources may change those.
    pub may_differ: bool,
}

/// What a knob is set to.
#[derive(Clone)]
enum Given {
    Nothing,
    Value {
        key: &'static str,
        value: Quote,
        is_sure: bool,
    },
    /// It is set here, but the files do not say to what.
    Open(Quote),
}

impl Given {
    fn new(key: &'static str, reading: Reading, program: &Program<'_>) -> Self {
        let is_sure = program.is_sure_of(&reading);
        match reading {
            Reading::Variable { value, .. } | Reading::Literal { value, .. } => Self::Value { key, value, is_sure },
            Reading::Open(place) => Self::Open(place),
        }
    }

    /// Puma's `0:16` is a least and a most. Zero stands for one in some servers, and for all cores in others.
    fn count(&self) -> Option<u64> {
        let Self::Value { value, .. } = self else { return None };
        value.text.rsplit(':').next()?.parse::<u64>().ok().filter(|&count| count > 0)
    }

    /// The place of a value that is no number.
    fn open(&self) -> Option<&Quote> {
        match self {
            Self::Value { value: place, .. } | Self::Open(place) => Some(place).filter(|_| self.count().is_none()),
            Self::Nothing => None,
        }
    }
}

/// What follows each use of a flag: as `--flag=value`, `--flag value` or `-fvalue`.
pub(crate) fn flag_values(words: &[Quote], flag: &str) -> Vec<Quote> {
    let mut values = Vec::new();
    for (place, word) in words.iter().enumerate() {
        let is_short = flag.len() == 2;
        match word.text.strip_prefix(flag) {
            Some("") => values.extend(words.get(place + 1).cloned()),
            Some(rest) if rest.starts_with('=') || is_short => {
                values.push(Quote { text: rest.trim_start_matches('=').to_owned(), ..word.clone() });
            }
            _ => {}
        }
    }
    values
}

/// Where one server's settings are looked for.
struct Settings<'p> {
    program: &'p Program<'p>,
    /// From the least weighty to the most.
    flags: Vec<Quote>,
    file: Option<&'p CodeFile>,
    /// Where it is given a file of settings that is not among the sources, or not only once.
    unseen: Option<Quote>,
}

impl<'p> Settings<'p> {
    /// `arguments` are those after the server's own name.
    fn new(program: &'p Program<'p>, server: &Server, arguments: &[Quote]) -> Self {
        let more = server.more_flags.and_then(|name| program.variables.get(name)?.as_ref());
        let flags = [more.map(dockerfile::split).unwrap_or_default(), arguments.to_vec()].concat();
        let named = server.file_flags.iter().flat_map(|flag| flag_values(&flags, flag)).next_back();
        // Puma prefers `puma/production.rb` to `puma.rb`.
        let is_unasked = |file: &&CodeFile| {
            let folder = file.path.parent().unwrap_or(&file.path).with_extension("rb");
            server.files.iter().any(|name| file.name() == *name || folder.ends_with(name))
        };
        let candidates: Vec<&CodeFile> = program.files.iter().copied().filter(is_unasked).collect();
        let is_where_it_looks = |file: &&CodeFile| {
            let folder = path_clean::clean(file.path.parent().unwrap_or(&file.path));
            program.folder.as_ref() == Some(&folder) || folder.ends_with("config") || file.name() == "www.conf"
        };
        let file = match &named {
            Some(named) => program.file_at(&named.text),
            None => candidates.first().copied().filter(|_| candidates.len() == 1).filter(is_where_it_looks),
        };
        let is_covered = |place: &String| {
            let is_around = named.as_ref().is_some_and(|named| Path::new(&named.text).starts_with(place));
            is_around
                || server
                    .files
                    .iter()
                    .copied()
                    .chain(file.map(CodeFile::name))
                    .any(|name| Path::new(place).ends_with(name))
        };
        if let Some(place) = program.mounted_at.iter().find(|place| is_covered(place)) {
            return Self {
                program,
                flags,
                file: None,
                unseen: Some(Quote { text: place.clone(), ..Quote::default() }),
            };
        }
        let unseen = named.or_else(|| candidates.first()?.lines().next()).filter(|_| file.is_none());
        Self { program, flags, file, unseen }
    }

    fn get(&self, knob: Knob) -> Given {
        let by_flag = knob.flags.iter().find_map(|flag| flag_values(&self.flags, flag).pop());
        if let Some(word) = by_flag {
            return Given::new(knob.flags[0], self.program.reading_of(&word), self.program);
        }
        if let Some(given) = knob.keys.iter().find_map(|key| self.in_the_file(key)) {
            return given;
        }
        if let Some(place) = self.unseen.clone().filter(|_| !knob.keys.is_empty()) {
            return Given::Open(place);
        }
        match knob.variables.iter().find_map(|&name| Some((name, self.program.variables.get(name)?))) {
            Some((key, Some(value))) => {
                Given::new(key, Reading::Variable { name: key.to_owned(), value: value.clone() }, self.program)
            }
            Some((name, None)) => Given::Open(Quote { text: name.to_owned(), ..Quote::default() }),
            None => Given::Nothing,
        }
    }

    fn in_the_file(&self, key: &'static str) -> Option<Given> {
        // Of Puma's `threads 0, 16`, the second counts.
        let before = pattern(&format!(r"^{}(?:\s*=\s*|\s+(?:\w+,\s*)?)", regex::escape(key)));
        let mut lines = self.file?.lines().filter_map(|line| Some((before.find(&line.text)?.end(), line)));
        let (start, line) = lines.next()?;
        // Whether such a line counts depends on code.
        let is_indented =
            self.file?.text.lines().nth(line.line - 1).is_some_and(|written| written.starts_with([' ', '\t']));
        let is_plain = lines.next().is_none() && !is_indented && !line.text.contains(" if ");
        Some(if is_plain {
            Given::new(key, self.program.expression(&line, start).reading, self.program)
        } else {
            Given::Open(line)
        })
    }

    fn has_class(&self, server: &Server) -> bool {
        let class = self.get(server.class);
        let (Given::Value { value: class, .. } | Given::Open(class)) = &class else { return server.classes.is_empty() };
        server.classes.is_empty() || server.classes.iter().any(|name| class.text.to_lowercase().contains(name))
    }
}

impl Program<'_> {
    /// By its command, or else by its dependencies, its spans or its language.
    pub fn launched(&self) -> Option<Launched> {
        let place_of = |server: &Server| {
            let is_its_name =
                |word: &Quote| word.text.rsplit('/').next().is_some_and(|name| server.commands.contains(&name));
            self.command.iter().rposition(is_its_name)
        };
        // Of `npm run build && gunicorn app`, the last stays.
        let last = SERVERS.iter().filter_map(place_of).max();
        let language = self.language();
        let tests: [&dyn Fn(&Server) -> bool; 4] = [
            &|server| last.is_some() && place_of(server) == last,
            &|server| Some(server.language) == language && server.packages.iter().any(|package| self.lists(package)),
            &|server| server.scopes.iter().any(|word| self.signs.scopes.iter().any(|scope| scope.contains(word))),
            &|server| server.is_usual && Some(server.language) == language,
        ];
        // With no name among them, they may all be arguments of an image that is not in the sources.
        let arguments = &self.command[last.map_or(0, |place| place + 1)..];
        let (server, settings) = tests.iter().find_map(|fits| {
            let mut fitting = SERVERS
                .iter()
                .filter(|server| fits(server))
                .map(|server| (server, Settings::new(self, server, arguments)));
            fitting.find(|(server, settings)| settings.has_class(server))
        })?;
        let [processes, threads, limit] =
            [server.processes, server.threads, server.limit].map(|knob| settings.get(knob));
        let is_unsure = |given: &&Given| matches!(given, Given::Value { is_sure: false, .. });
        let starts = self.command.iter().filter(|word| server.commands.contains(&word.text.as_str())).count();
        let may_differ = self.is_command_in_doubt || starts > 1 || [&processes, &threads].iter().any(is_unsure);
        Some(Launched { server, processes, threads, limit, may_differ })
    }

    /// The fields that folly's flags for CoDel give, if the command turns that on.
    fn codel(&self) -> Vec<(&'static str, Given)> {
        let is_on = |word: &Quote| ["--codel_enabled", "--codel_enabled=true"].contains(&word.text.as_str());
        let Some(switch) = self.command.iter().find(|word| is_on(word)) else { return Vec::new() };
        let flags =
            [("queue.codel.target", "--codel_target_delay", "5"), ("queue.codel.interval", "--codel_interval", "100")];
        let given = |(field, key, usual): (&'static str, &'static str, &str)| {
            let word =
                flag_values(&self.command, key).pop().unwrap_or(Quote { text: usual.to_owned(), ..switch.clone() });
            (field, Given::new(key, self.reading_of(&word), self))
        };
        flags.map(given).into()
    }

    /// All that its launch says as fact, if that is anything. `taken` gets the values that this rests on.
    pub fn as_workload(&self, name: &str, taken: &mut Vec<Quote>) -> Option<Workload> {
        let launched = self.launched();
        let what = launched.as_ref().map_or("The command", |launched| launched.server.name);
        let mut workload = Workload::new(Policy::new(&LAUNCH, format!("{what} of {name}"), 0, name));
        let mut set = |field: &'static str, value: String, given: &Given| {
            if let Given::Value { key, value: Quote { text, file, line }, .. } = given.clone() {
                workload.notes.origin.places.push(FieldOrigin { field, key, file, line, written: text });
            }
            workload.values.push((field, value));
        };
        let mut used = Vec::new();
        for (field, given) in self.codel() {
            if let Some(millis) = given.count() {
                set(field, format!("{millis}ms"), &given);
                used.push(given);
            }
        }
        if let Some(launched) = &launched {
            if let Some(workers) = launched.workers() {
                let by_threads = launched.threads.count().is_some();
                set("workers", workers.to_string(), if by_threads { &launched.threads } else { &launched.processes });
                if launched.server.concurrency == Concurrency::EventLoop {
                    set("blocking", "false".to_owned(), &Given::Nothing);
                }
                used.extend([launched.processes.clone(), launched.threads.clone()]);
            }
            if let Some(limit) = launched.limit.count() {
                set("admission.concurrency", limit.saturating_mul(launched.processes()).to_string(), &launched.limit);
                used.push(launched.limit.clone());
            }
        }
        taken.extend(
            used.into_iter()
                .filter_map(|given| if let Given::Value { value, .. } = given { Some(value) } else { None }),
        );
        let FieldOrigin { file, line, .. } = workload.notes.origin.places.first()?.clone();
        workload.notes.origin.file = file;
        workload.notes.origin.line = line;
        Some(workload)
    }
}

impl Launched {
    /// Those of an instance, each of which has its own pools.
    pub fn processes(&self) -> u64 {
        self.processes.count().unwrap_or(1)
    }

    /// Where its processes or threads are set to something that cannot be read.
    pub fn open(&self) -> Option<&Quote> {
        self.processes.open().or(self.threads.open())
    }

    /// Those of an instance, with defaults for what is not set. `None` if it has no limit.
    pub fn usual_workers(&self) -> Option<u64> {
        let threads = match self.server.concurrency {
            Concurrency::Threads(usual) | Concurrency::SomeThreads(usual) => self.threads.count().unwrap_or(usual),
            Concurrency::EventLoop => 1,
            Concurrency::Unlimited => return None,
        };
        Some(self.processes().saturating_mul(threads))
    }

    /// The same if the launch sets them, so that they are no guess.
    fn workers(&self) -> Option<u64> {
        let is_set = self.processes.count().is_some() || self.threads.count().is_some();
        let is_all = !matches!(self.server.concurrency, Concurrency::SomeThreads(_)) && self.open().is_none();
        self.usual_workers().filter(|_| is_set && is_all && !self.may_differ)
    }
}
