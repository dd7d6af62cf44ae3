//! Whether a setting may bear on time, attempts or concurrency, going by its name and its value.

/// Parts of words, since many programs run their words together.
const STEMS: &str = "timeout deadline retry retries attempt backoff hedg thread worker concurren parallel maxconn maxclient maxproc \
    keepalive throttl breaker bulkhead queue backlog pool inflight prefetch replica jitter interval duration delay outlier \
    eject processor limit expir semaphore redispatch bandwidth affinity sticky";
const WORDS: &str = "max min rate burst ttl wait tries conn conns connections procs processes cpu cores batch \
    weight fault abort mirror budget threshold period ms sec secs seconds millis rps qps cache lb balance balancer \
    balancing instances fails fallback async shed direct profiles mirrors";
/// A name with one of these is about telemetry, unless a later word is one of [`ALWAYS`].
const TELEMETRY: &str = "log logs logging logger loglevel verbosity verbose debug v otel jaeger zipkin sentry tracing trace \
    traces metrics prometheus scrape dd datadog statsd";
const ALWAYS: &str = "timeout retries threads workers pool connections";
/// A name that ends in one of these labels something, whatever it labels.
const LABELS: &str = "name names url uri dsn host hostname addr address endpoint port id uid gid path dir file prefix key \
    password secret token version tag sha commit revision release build number date timestamp epoch env image user region \
    level year umask checksum hash bind listen db database";
const PRIVATE: &str = "pass pw secret token cred auth key cookie session";

/// What a name says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Bearing {
    Likely,
    /// It says nothing either way.
    Open,
    None,
}

/// In lower case. `maxIdle_conns` has three.
fn words(name: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut follows_lower_case = false;
    for letter in name.chars() {
        if !letter.is_alphanumeric() || letter.is_uppercase() && follows_lower_case {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| letter.is_alphanumeric()) {
            word.extend(letter.to_lowercase());
        }
        follows_lower_case = letter.is_lowercase();
    }
    words.retain(|word| !word.is_empty());
    words
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

pub(super) fn of_name(name: &str) -> Bearing {
    let words = words(name);
    let has = |list: &str| words.iter().any(|word| is_among(list, word));
    let is_the_exporters = words.first().is_some_and(|word| is_among(TELEMETRY, word));
    let bears = has(WORDS) || words.iter().any(|word| STEMS.split(' ').any(|stem| word.contains(stem)));
    // In `maxConnectionsPerHost` the last word is no label.
    let is_a_label = match &words[..] {
        [.., before, _] if before == "per" => false,
        [.., last] => is_among(LABELS, last) && !(bears && matches!(last.as_str(), "number" | "level" | "db")),
        [] => false,
    };
    if is_a_label || is_the_exporters || has(TELEMETRY) && !has(ALWAYS) {
        Bearing::None
    } else if bears {
        Bearing::Likely
    } else {
        Bearing::Open
    }
}

/// Whether it says where a route sends a copy of each request. No reader takes that, and it adds load whatever it names.
pub(super) fn is_of_a_mirror(name: &str) -> bool {
    name.split('.').any(|key| is_among("mirror mirrors request_mirror_policies requestMirror", key))
}

/// Whether it is one number, perhaps with a unit: `4`, `0.5` or `250ms`, but no version, date or checksum.
pub(super) fn is_quantity(value: &str) -> bool {
    /// Longer numbers are identifiers and times of day.
    const MOST_DIGITS: usize = 7;
    const LONGEST_UNIT: usize = 3;
    let number = value.trim_end_matches(|letter: char| letter.is_ascii_alphabetic() || letter == '%');
    number.len() <= MOST_DIGITS && value.len() - number.len() <= LONGEST_UNIT && number.parse::<f64>().is_ok()
}

/// Of a program's variable or argument. A number is taken to matter unless its name says otherwise, and so is a word
/// after a flag, such as `-k gevent`.
pub(super) fn may_bear(name: &str, value: &str) -> bool {
    const LOG_LEVELS: &str = "trace debug info warn warning error critical";
    let is_a_choice =
        !value.is_empty() && value.chars().all(char::is_alphabetic) && !is_among(LOG_LEVELS, &value.to_lowercase());
    match of_name(name) {
        Bearing::Likely => true,
        Bearing::Open if name.starts_with('-') && is_a_choice => true,
        Bearing::Open => is_quantity(value),
        Bearing::None => false,
    }
}

pub(super) fn is_private_name(name: &str) -> bool {
    let name = name.to_lowercase();
    PRIVATE.split(' ').any(|stem| name.contains(stem))
}

/// Any word could be a password, so only numbers and switches are not.
pub(super) fn is_private(name: &str, value: &str) -> bool {
    let is_plain = |word: &str| is_quantity(word) || is_among("true false on off auto", word);
    is_private_name(name) || !value.split(' ').all(is_plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_sets_time_attempts_or_concurrency_may_bear() {
        let settings = [
            ("ORDERS_RETRIES", "5"),
            ("GOMAXPROCS", "2"),
            ("WEB_CONCURRENCY", "auto"),
            ("--worker-class", "gevent"),
            ("-w", "4"),
            ("-Dhttp.maxConnectionsPerHost", "5"),
            ("AUDIT_LOG_TIMEOUT", "2s"),
            ("LOGIN_TIMEOUT", "2s"),
            ("THREAD_NUMBER", "8"),
            ("FANOUT", "12"),
            ("-k", "gevent"),
            ("AUDIT_LOG_DB_POOL_SIZE", "5"),
            ("sidecar.istio.io/proxyCPULimit", "5m"),
        ];
        for (name, value) in settings {
            assert!(may_bear(name, value), "{name}");
        }
    }

    #[test]
    fn labels_addresses_and_telemetry_do_not() {
        let settings = [
            ("LOG_LEVEL", "debug"),
            ("--v", "4"),
            ("PORT", "8080"),
            ("QUEUE_NAME", "orders"),
            ("APP_VERSION", "2.1"),
            ("BUILD_NUMBER", "412"),
            ("GIT_SHA", "1234abc"),
            ("OTEL_EXPORTER_OTLP_TIMEOUT", "10000"),
            ("GREETING", "hello"),
            ("ADMIN_PASSWORD", "1234"),
        ];
        for (name, value) in settings {
            assert!(!may_bear(name, value), "{name}");
        }
    }
}
