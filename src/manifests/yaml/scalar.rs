//! What an unquoted or tagged scalar means to kubectl: YAML 1.1 as Go reads it, then a trip through JSON.
//!
//! No setting of a YAML crate matches Go on all of octal numbers, underscores, booleans and floats as keys.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::Dialect;

#[derive(Debug, PartialEq)]
pub enum Scalar {
    Null,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(String),
}

impl Scalar {
    pub const TAGS: [&str; 7] = ["str", "int", "float", "bool", "null", "binary", "timestamp"];

    pub fn plain(text: &str, dialect: Dialect) -> Self {
        let words = dialect == Dialect::Kubectl;
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "true" | "True" | "TRUE" => Self::Bool(true),
            "false" | "False" | "FALSE" => Self::Bool(false),
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" if words => Self::Bool(true),
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" if words => Self::Bool(false),
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            _ => number(text).unwrap_or_else(|| Self::Text(text.to_owned())),
        }
    }

    /// A scalar with one of `TAGS`, such as `!!int`. `None` if it is not of that type.
    pub fn tagged(text: &str, tag: &str) -> Option<Self> {
        match (tag, Self::plain(text, Dialect::Kubectl)) {
            ("null", scalar @ Self::Null)
            | ("bool", scalar @ Self::Bool(_))
            | ("int", scalar @ Self::Integer(_))
            | ("float", scalar @ Self::Float(_)) => Some(scalar),
            ("float", Self::Integer(integer)) => Some(Self::Float(integer as f64)),
            ("null" | "bool" | "int" | "float", _) => None,
            ("binary", _) => {
                let bytes = BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok()?;
                String::from_utf8(bytes).ok().map(Self::Text)
            }
            _ => Some(Self::Text(text.to_owned())),
        }
    }

    /// `None` for infinity and not-a-number, which JSON lacks.
    pub fn into_value(self) -> Option<Value> {
        Some(match self {
            Self::Null => Value::Null,
            Self::Bool(value) => value.into(),
            Self::Integer(value) => value.into(),
            Self::Text(value) => value.into(),
            // Go prints a whole float without a point, so it comes back from JSON as an integer.
            Self::Float(value) => match value.to_string().parse::<i64>() {
                Ok(whole) => whole.into(),
                Err(_) => serde_json::Number::from_f64(value)?.into(),
            },
        })
    }

    /// `None` for null, which cannot be a key.
    pub fn into_key(self) -> Option<String> {
        match self {
            Self::Null => None,
            Self::Bool(value) => Some(value.to_string()),
            Self::Integer(value) => Some(value.to_string()),
            Self::Float(value) => Some(float_key(value as f32)),
            Self::Text(value) => Some(value),
        }
    }
}

fn number(text: &str) -> Option<Scalar> {
    match text.bytes().next()? {
        b'0'..=b'9' | b'+' | b'-' => {}
        b'.' if underscores_part_digits(text) => {}
        _ => return None,
    }
    let text = text.replace('_', "").to_ascii_lowercase();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    if let Some(size) = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+')) {
        let signed = if text.starts_with('-') { -i128::from(size) } else { i128::from(size) };
        match i64::try_from(signed) {
            Ok(integer) => return Some(Scalar::Integer(integer)),
            Err(_) if unsigned == text => return Some(Scalar::Float(size as f64)),
            Err(_) => {}
        }
    }
    // Rust's syntax for finite floats is the one that Go's YAML library allows.
    text.parse().ok().filter(|float: &f64| float.is_finite()).map(Scalar::Float)
}

fn underscores_part_digits(text: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    text.match_indices('_').all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit))
}

/// Go's shortest `%g`.
fn float_key(value: f32) -> String {
    let scientific = format!("{value:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((_, -4..6)) => value.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => scientific.to_lowercase().replace("inf", ".inf").replace("nan", ".nan"),
    }
}
