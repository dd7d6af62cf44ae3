//! The JSON Schema of a model is derived here and stored in `docs/`, so that the library needs no generator.

use schemars::{JsonSchema, json_schema};

use crate::{Bytes, base::units::*, model::*};

/// Gives a type the schema of another, or of an expression.
macro_rules! same_as {
    ($type:ty, $other:ty) => {
        crate::tests::schema::same_as!($type, <$other>::schema_name(), |generator| <$other>::json_schema(generator));
    };
    ($type:ty, $name:expr, |$generator:pat_param| $schema:expr) => {
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                $name.into()
            }

            fn json_schema($generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                $schema
            }
        }
    };
}
pub(crate) use same_as;

macro_rules! quantities {
    (@each $rules:tt $($type:ty),+) => {$(
        same_as!($type, stringify!($type), |_| {
            let mut schema = json_schema!($rules);
            schema.insert("description".to_owned(), <$type>::EXPECTED.into());
            schema
        });
    )+};
    ($($($type:ty),+: { $($rules:tt)* })*) => {$(
        quantities!(@each { $($rules)* } $($type),+);
    )*};
}

// The patterns only catch the commonest slips: a time or a rate with no unit, and a word for a number.
quantities! {
    Seconds, Rate: { "type": ["string", "integer"], "pattern": "^\\s*0\\s*$|[^0-9., ]", "minimum": 0, "maximum": 0 }
    Ratio, Probability: { "type": ["string", "number"], "pattern": "[0-9]", "minimum": 0, "maximum": 1 }
    Count: { "type": ["integer", "string"], "pattern": "[0-9]", "minimum": 0 }
    Attempts: { "type": ["integer", "string"], "minimum": 1 }
    Bytes, Factor, Cores: { "type": ["number", "string"], "pattern": "[0-9]", "minimum": 0 }
}
same_as!(FindingCode, "FindingCode", |_| json_schema!({ "enum": Vec::from_iter(FindingCode::all()) }));
same_as!(Span, "Span", |_| {
    json_schema!({ "type": "array", "items": { "type": ["string", "number"] }, "minItems": 2, "maxItems": 2 })
});

impl<T: JsonSchema> JsonSchema for Named<T> {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        format!("Named{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        json_schema!({ "type": "object", "additionalProperties": generator.subschema_for::<T>() })
    }
}

#[test]
fn the_stored_schema_is_that_of_the_types() -> std::io::Result<()> {
    let schema = schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<Parts>();
    let text = serde_json::to_string_pretty(&schema)? + "\n";
    if text != Model::JSON_SCHEMA.replace("\r\n", "\n") {
        std::fs::write("docs/model.schema.json", text)?;
        panic!("docs/model.schema.json was out of date, and has been written again");
    }
    Ok(())
}
