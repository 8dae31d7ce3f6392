//! Values that are written as text, and help when one is misspelt.

/// Says that `given` is no known `what`, and names the nearest known one.
pub fn unknown<'a>(what: &str, given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED: usize = 16;
    let given: String = given.chars().take(60).collect();
    let lower = given.to_lowercase();
    let known: Vec<&str> = known.into_iter().collect();
    let nearest = known
        .iter()
        .map(|name| (strsim::jaro_winkler(&lower, &name.to_lowercase()), name))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    let help = match nearest {
        None => "there are none here".to_owned(),
        Some((likeness, name)) if likeness > 0.75 || known.len() > LISTED => {
            format!("did you mean `{name}`?")
        }
        Some(_) => format!("use one of `{}`", known.join("`, `")),
    };
    format!("unknown {what} `{given}`; {help}")
}

/// Gives a type that has `FromStr` and `Display` its JSON form and its schemas.
macro_rules! text_form {
    ($type:ident, $expecting:literal $(, choices: $choices:expr)?) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                struct Text;
                impl serde::de::Visitor<'_> for Text {
                    type Value = $type;
                    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                        f.write_str($expecting)
                    }
                    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<$type, E> {
                        text.trim().parse().map_err(E::custom)
                    }
                }
                input.deserialize_str(Text)
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }
            fn inline_schema() -> bool {
                true
            }
            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": "string", "description": $expecting $(, "enum": $choices)?})
            }
        }

        #[cfg(feature = "openapi")]
        impl utoipa::PartialSchema for $type {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                utoipa::openapi::ObjectBuilder::new()
                    .schema_type(utoipa::openapi::Type::String)
                    .description(Some($expecting))
                    $(.enum_values(Some($choices.iter().copied())))?
                    .into()
            }
        }

        #[cfg(feature = "openapi")]
        impl utoipa::ToSchema for $type {}
    };
}
pub(crate) use text_form;

/// An enum of fixed words, read in any letter case.
macro_rules! keywords {
    (
        $(#[$meta:meta])*
        $type:ident, $what:literal { $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)+ }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $type { $($(#[$variant_meta])* $variant,)+ }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant),+];
            const WORDS: &[&str] = &[$($word),+];

            pub fn as_str(self) -> &'static str {
                Self::WORDS[self as usize]
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.as_str())
            }
        }

        impl std::str::FromStr for $type {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let word = text.replace(['-', ' '], "_");
                let found = Self::ALL.iter().find(|known| known.as_str().eq_ignore_ascii_case(&word));
                found.copied().ok_or_else(|| $crate::input::unknown($what, text, Self::WORDS.iter().copied()))
            }
        }

        $crate::input::text_form!($type, $what, choices: $type::WORDS);
    };
}
pub(crate) use keywords;
