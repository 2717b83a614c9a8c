//! Undoes the escapes of JSON, of program source and of URLs, and joins wrapped lines, so that a Secret can be found
//! under them. It is written out because a decoder would not say where in the original each byte came from.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

/// A structured log can hold JSON that holds a URL.
const MOST_LAYERS: usize = 3;

/// Each layer undoes one of these only, since what is an escape to one may be a part of the value to the other.
static NOTATIONS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    let surrogate_pair = r"\\u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4}";
    let backslashes = r"\\u[[:xdigit:]]{4}|\\x[[:xdigit:]]{2}|\\[[:punct:]bfnrt]";
    [format!(r"(?-u){surrogate_pair}|{backslashes}|\r?\n"), "(?-u)%[[:xdigit:]]{2}".into()]
        .map(|pattern| Regex::new(&pattern).expect("the pattern is valid"))
});

/// Visits the text as it is, and as it reads under each combination of escapes.
pub fn for_each_reading(text: &str, visit: &mut impl FnMut(&Unescaped)) {
    Unescaped { bytes: text.into(), sources: None }.descend(MOST_LAYERS, visit);
}

pub struct Unescaped {
    pub bytes: Vec<u8>,
    /// What each byte stands for in the original. Absent if this is the original.
    sources: Option<Vec<Range<usize>>>,
}

impl Unescaped {
    fn descend(&self, layers: usize, visit: &mut impl FnMut(&Self)) {
        visit(self);
        let has_escapes = self.bytes.iter().any(|byte| matches!(byte, b'\\' | b'%' | b'\n'));
        if layers == 0 || !has_escapes {
            return;
        }
        for notation in NOTATIONS.iter().filter(|notation| notation.is_match(&self.bytes)) {
            self.without(notation).descend(layers - 1, visit);
        }
    }

    fn without(&self, notation: &Regex) -> Self {
        let (mut bytes, mut sources) = (Vec::new(), Vec::new());
        let mut put = |byte: u8, span: Range<usize>| {
            bytes.push(byte);
            sources.push(self.in_original(span));
        };
        let mut copied = 0;
        for escape in notation.find_iter(&self.bytes) {
            (copied..escape.start()).for_each(|index| put(self.bytes[index], index..index + 1));
            meaning(escape.as_bytes()).into_iter().for_each(|byte| put(byte, escape.range()));
            copied = escape.end();
        }
        (copied..self.bytes.len()).for_each(|index| put(self.bytes[index], index..index + 1));
        Self { bytes, sources: Some(sources) }
    }

    /// The span may not be empty.
    pub fn in_original(&self, span: Range<usize>) -> Range<usize> {
        match &self.sources {
            Some(sources) => sources[span.start].start..sources[span.end - 1].end,
            None => span,
        }
    }
}

fn meaning(escape: &[u8]) -> Vec<u8> {
    let as_text = String::from_utf8_lossy;
    match escape {
        [b'\\', b'x', hex @ ..] | [b'%', hex @ ..] => Vec::from_iter(u8::from_str_radix(&as_text(hex), 16)),
        [b'\\', symbol] if symbol.is_ascii_punctuation() => vec![*symbol],
        [b'\\', ..] => serde_json::from_str::<String>(&format!("\"{}\"", as_text(escape))).unwrap_or_default().into(),
        _line_break => Vec::new(),
    }
}
