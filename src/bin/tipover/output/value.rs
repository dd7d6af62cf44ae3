//! A figure in its two forms: exact for scripts, and rounded with its unit for people.

use tipover::{Count, Factor, Probability, Rate, Ratio, Seconds};

#[derive(Clone)]
pub struct Value {
    pub json: serde_json::Value,
    pub text: String,
}

impl Value {
    /// The value, or else `null` for scripts and these words for people.
    pub fn or(value: Option<impl Into<Self>>, absent: &str) -> Self {
        value.map_or_else(|| Self { json: serde_json::Value::Null, text: absent.to_owned() }, Into::into)
    }

    /// The same for scripts, with other words for people.
    pub fn shown_as(self, text: impl Into<String>) -> Self {
        Self { text: text.into(), ..self }
    }

    /// A computed share to a tenth of a percent, so that 3e-9% reads as the nothing that it is.
    pub fn share(share: impl Into<Ratio>) -> Self {
        let share = share.into();
        let rounded = Ratio::new((share.get() * 1e3).round() / 1e3).unwrap_or(share);
        Self::from(share).shown_as(rounded.to_string())
    }
}

macro_rules! values {
    ($($type:ty => $exact:expr),* $(,)?) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self { text: value.to_string(), json: $exact(value).into() }
            }
        }
    )*};
}

values! {
    Seconds => Seconds::as_secs,
    Rate => Rate::as_per_second,
    Ratio => Ratio::get,
    Probability => Probability::get,
    Factor => Factor::get,
    Count => Count::get,
    u64 => u64::from,
    &str => String::from,
    String => String::from,
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self { json: value.into(), text: if value { "yes" } else { "no" }.to_owned() }
    }
}

/// What was not asked for is `null` for scripts, and not shown to people.
impl<T: Into<Self>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        Self::or(value, "")
    }
}
