//! Options with a fixed set of names.

/// Declares an enum whose variants are read from and shown as text. The first is the default.
macro_rules! option_enum {
    (
        $(#[$doc:meta])* $visibility:vis enum $name:ident for $option:literal {
            $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)+
        }
    ) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        $visibility enum $name {
            $($(#[$variant_doc])* #[serde(rename = $text)] $variant,)+
        }

        impl Default for $name {
            fn default() -> Self {
                [$(Self::$variant),+][0]
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self { $(Self::$variant => $text,)+ })
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::support::Error;

            fn from_str(text: &str) -> $crate::support::Result<Self> {
                match text {
                    $($text => Ok(Self::$variant),)+
                    _ => Err($crate::support::unknown($option, text, &[$($text),+])),
                }
            }
        }
    };
}
pub(crate) use option_enum;
