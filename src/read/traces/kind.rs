//! What part a span has in a request.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    #[default]
    Unspecified,
    Internal,
    Client,
    Producer,
    Consumer,
    Server,
}

impl Kind {
    /// From OTLP's number, or from a name in any style.
    pub fn read(text: &str) -> Self {
        let name = text.strip_prefix("SPAN_KIND_").unwrap_or(text);
        let is = |number: &str, word: &str| name == number || name.eq_ignore_ascii_case(word);
        let all = [
            ("1", "internal", Self::Internal),
            ("2", "server", Self::Server),
            ("3", "client", Self::Client),
            ("4", "producer", Self::Producer),
            ("5", "consumer", Self::Consumer),
        ];
        all.into_iter().find(|&(number, word, _)| is(number, word)).map_or(Self::Unspecified, |(.., kind)| kind)
    }
}
