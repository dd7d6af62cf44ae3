//! Quantities in files go through the same parser as quantities in flags.

use std::{fmt, marker::PhantomData};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Bytes, Cores, Count, Exact, Factor, Probability, Rate, Ratio, Seconds};

struct TextVisitor<T>(PhantomData<T>);

impl<T: Exact> de::Visitor<'_> for TextVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(T::EXPECTED)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        T::from_file_text(text).map_err(E::custom)
    }

    /// What RON makes of a bare word, such as `none`.
    fn visit_unit<E: de::Error>(self) -> Result<T, E> {
        Err(E::custom(format!("expected {}; for none, leave the field out", T::EXPECTED)))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
}

pub(crate) fn from_text<'de, T: Exact, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    deserializer.deserialize_any(TextVisitor(PhantomData))
}

macro_rules! serde_as {
    ($($unit:ty => $written:expr),* $(,)?) => {$(
        impl<'de> Deserialize<'de> for $unit {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                from_text(deserializer)
            }
        }

        impl fmt::Debug for $unit {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.exact())
            }
        }

        impl Serialize for $unit {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                $written(self).serialize(serializer)
            }
        }
    )*};
}

serde_as! {
    Seconds => Exact::exact,
    Bytes => Exact::exact,
    Rate => Exact::exact,
    Ratio => Exact::exact,
    Probability => Exact::exact,
    Count => |count: &Count| count.get(),
    Factor => |factor: &Factor| factor.get(),
    Cores => |cores: &Cores| match cores.get() {
        whole if whole.fract() == 0.0 => serde_json::Value::from(whole as u64),
        fraction => fraction.into(),
    },
}
