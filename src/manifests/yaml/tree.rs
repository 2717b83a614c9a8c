//! Builds JSON values from the parser's events: anchors, merges, keys and the limits on size.

use std::{borrow::Cow, collections::HashMap};

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput, Tag, options};

use super::{Chunk, Dialect, Document, Outline, Remark, scalar::Scalar, text::line_breaks};
use crate::manifests::limits::{ALIAS_BYTES, DEPTH, MEGABYTE, PARSED_BYTES, Usage};

/// Roughly what the allocator gives to a value's slot and to a map's first node.
const VALUE_BYTES: usize = 64;
const MAP_BYTES: usize = 512;
const WARNINGS_PER_DOCUMENT: usize = 20;
const TEMPLATE: &str = "this looks like an unrendered {{ }} template; render it first, as with \
                        `helm template CHART | rollcheck deploy -f -`, or quote it if the braces are meant";

/// The documents of a chunk that are not empty. There is rarely more than one.
pub fn parse(
    chunk: &Chunk,
    dialect: Dialect,
    usage: &mut Usage,
    warnings: &mut Vec<Remark>,
) -> Result<Vec<Document>, Remark> {
    let text = as_yaml_1_2(chunk)?;
    let parser = Parser::new_from_str_with_options(&text, options! { emit_comments: false });
    let mut builder = Builder { parser, chunk, dialect, usage, warnings, anchors: HashMap::new(), alias_bytes: 0 };
    let mut documents = Vec::new();
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => return Ok(documents),
            (Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd, _) => {}
            (event, line) => {
                let Node { value, outline, .. } = builder.node(event, line, 0)?;
                if !value.is_null() {
                    documents.push(Document { value, outline });
                }
            }
        }
    }
}

/// Deals with the characters that kubectl's YAML 1.1 and the parser's YAML 1.2 would read differently.
fn as_yaml_1_2<'a>(chunk: &Chunk<'a>) -> Result<Cow<'a, str>, Remark> {
    let is_unusual =
        |c: char| c.is_control() && !matches!(c, '\t' | '\n' | '\r') || matches!(c, '\u{2028}' | '\u{2029}');
    let (text, mut changed, mut copied) = (chunk.text, String::new(), 0);
    for (at, found) in text.match_indices(is_unusual) {
        let code = found.chars().next().map_or(0, u32::from);
        let (before, after) = (&text[..at], &text[at + found.len()..]);
        let replacement = match code {
            _ if chunk.is_json => format!("\\u{code:04x}"),
            0x85 => "\n".to_owned(),
            0x2028.. if !before.ends_with(char::is_whitespace) && !after.starts_with(char::is_whitespace) => continue,
            _ => {
                let message = format!("the invisible character U+{code:04X} must be removed, or escaped inside \"\"");
                return Err(Remark::new(chunk.line + line_breaks(before.as_bytes()), message));
            }
        };
        changed.extend([&text[copied..at], &replacement]);
        copied = at + found.len();
    }
    Ok(if copied == 0 { text.into() } else { (changed + &text[copied..]).into() })
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    chunk: &'a Chunk<'a>,
    dialect: Dialect,
    usage: &'a mut Usage,
    warnings: &'a mut Vec<Remark>,
    anchors: HashMap<usize, Anchored>,
    alias_bytes: usize,
}

struct Node {
    value: Value,
    outline: Outline,
    /// How many levels of maps and lists the value has.
    height: usize,
}

struct Anchored {
    value: Value,
    height: usize,
    bytes: usize,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, usize), Remark> {
        match self.parser.next() {
            Some(Ok((event, span))) => Ok((event, self.chunk.line + span.start.line().saturating_sub(1))),
            Some(Err(error)) => Err(syntax_error(self.chunk, &error)),
            None => Err(Remark::new(self.chunk.line, "the document ends too early")),
        }
    }

    fn node(&mut self, event: Event<'a>, line: usize, depth: usize) -> Result<Node, Remark> {
        let bytes_before = self.usage.parsed_bytes;
        self.spend(VALUE_BYTES, line)?;
        let anchor = event.anchor_id();
        let mut node = Node { value: Value::Null, outline: Outline { line, parts: Vec::new() }, height: 0 };
        match event {
            Event::Scalar(text, style, _, tag) => {
                let value = self.scalar(&text, style, tag.as_deref(), line)?.into_value();
                node.value =
                    value.ok_or_else(|| Remark::new(line, "JSON has no .inf or .nan; put the value in quotes"))?;
            }
            Event::Alias(id) => (node.value, node.height) = self.alias(id, line, depth)?,
            _ if depth >= DEPTH => return Err(too_deep(line)),
            Event::SequenceStart(..) => self.list(&mut node, depth)?,
            Event::MappingStart(..) => self.map(&mut node, depth)?,
            _ => return Err(Remark::new(line, "invalid YAML: a value was expected")),
        }
        if let Some(id) = anchor {
            let bytes = self.usage.parsed_bytes - bytes_before;
            self.spend(bytes, line)?;
            self.anchors.insert(id, Anchored { value: node.value.clone(), height: node.height, bytes });
        }
        Ok(node)
    }

    fn scalar(&mut self, text: &str, style: ScalarStyle, tag: Option<&Tag>, line: usize) -> Result<Scalar, Remark> {
        self.spend(text.len(), line)?;
        match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")) {
            None if style == ScalarStyle::Plain => Ok(Scalar::plain(text, self.dialect)),
            None => Ok(Scalar::Text(text.to_owned())),
            Some(Some(tag)) => Scalar::tagged(text, &tag)
                .ok_or_else(|| Remark::new(line, format!("the value cannot be read as its tag !!{tag} says"))),
            Some(None) => {
                self.warn(line, "a word that starts with ! is a YAML tag and is dropped; quote it to keep it".into());
                Ok(Scalar::Text(text.to_owned()))
            }
        }
    }

    fn alias(&mut self, id: usize, line: usize, depth: usize) -> Result<(Value, usize), Remark> {
        let Some(&Anchored { ref value, height, bytes }) = self.anchors.get(&id) else {
            return Err(Remark::new(line, "an alias refers to the value that contains it"));
        };
        self.alias_bytes += bytes;
        if self.alias_bytes > ALIAS_BYTES {
            let limit = ALIAS_BYTES / MEGABYTE;
            return Err(Remark::new(line, format!("aliases expand this document past the limit of {limit} MB")));
        }
        if depth + height > DEPTH {
            return Err(too_deep(line));
        }
        let value = value.clone();
        self.spend(bytes, line)?;
        Ok((value, height))
    }

    fn list(&mut self, node: &mut Node, depth: usize) -> Result<(), Remark> {
        let mut items = Vec::new();
        node.height = 1;
        loop {
            let (event, line) = self.next()?;
            if matches!(event, Event::SequenceEnd) {
                items.shrink_to_fit();
                node.value = items.into();
                return Ok(());
            }
            let item = self.node(event, line, depth + 1)?;
            node.height = node.height.max(item.height + 1);
            if self.keeps_outline(depth, line)? {
                node.outline.parts.push((items.len().to_string(), item.outline));
            }
            items.push(item.value);
        }
    }

    fn map(&mut self, node: &mut Node, depth: usize) -> Result<(), Remark> {
        self.spend(MAP_BYTES, node.outline.line)?;
        let (mut own, mut merged) = (Map::new(), Map::new());
        node.height = 1;
        loop {
            let (event, line) = self.next()?;
            if matches!(event, Event::MappingEnd) {
                merged.append(&mut own);
                node.value = merged.into();
                return Ok(());
            }
            let key = self.key(event, line, depth)?;
            let (event, value_line) = self.next()?;
            let entry = self.node(event, value_line, depth + 1)?;
            node.height = node.height.max(entry.height + 1);
            let Some(key) = key else {
                self.merge(entry.value, &mut own, &mut merged, line)?;
                continue;
            };
            if own.contains_key(&key) {
                self.warn(line, format!("the key {key:?} appears twice; the last value is used"));
            }
            if self.keeps_outline(depth, line)? {
                node.outline.parts.push((key.clone(), Outline { line, ..entry.outline }));
            }
            own.insert(key, entry.value);
        }
    }

    /// `None` for the merge key.
    fn key(&mut self, event: Event<'a>, line: usize, depth: usize) -> Result<Option<String>, Remark> {
        self.spend(VALUE_BYTES, line)?;
        let key = match event {
            Event::Scalar(text, style, anchor, tag) => {
                if text == "<<" && tag.as_ref().map_or(style == ScalarStyle::Plain, |tag| tag.suffix() == "merge") {
                    return Ok(None);
                }
                let key = self.scalar(&text, style, tag.as_deref(), line)?.into_key();
                if anchor != 0 {
                    let value = self.scalar(&text, style, tag.as_deref(), line)?.into_value().unwrap_or_default();
                    self.anchors.insert(anchor, Anchored { value, height: 0, bytes: text.len() });
                }
                if let Some(key) = key.as_ref().filter(|key| tag.is_none() && **key != text) {
                    self.warn(line, format!("the unquoted key {text} is read as {key:?}; quote it to keep it"));
                }
                key
            }
            Event::Alias(id) => match self.alias(id, line, depth)?.0 {
                Value::String(key) => Some(key),
                key => (key.is_number() || key.is_boolean()).then(|| key.to_string()),
            },
            _ if template_line(self.chunk, line).is_some() => return Err(Remark::new(line, TEMPLATE)),
            _ => None,
        };
        key.map(Some).ok_or_else(|| Remark::new(line, "a key cannot be null, a list or a map; put it in quotes"))
    }

    fn merge(
        &mut self,
        value: Value,
        own: &mut Map<String, Value>,
        merged: &mut Map<String, Value>,
        line: usize,
    ) -> Result<(), Remark> {
        let maps = match value {
            Value::Array(maps) => maps,
            map => vec![map],
        };
        // Backwards, because the first map of a list wins.
        for map in maps.into_iter().rev() {
            let Value::Object(map) = map else { return Err(Remark::new(line, "<< needs a map or a list of maps")) };
            for (key, value) in map {
                if self.dialect == Dialect::Kubectl && own.remove(&key).is_some_and(|lost| lost != value) {
                    self.warn(line, format!("<< overwrites the key {key:?} above it; put << first to keep that key"));
                }
                merged.insert(key, value);
            }
        }
        Ok(())
    }

    fn keeps_outline(&mut self, depth: usize, line: usize) -> Result<bool, Remark> {
        let keeps = depth < 2 || self.dialect == Dialect::Skaffold;
        self.spend(if keeps { 2 * VALUE_BYTES } else { 0 }, line).map(|()| keeps)
    }

    fn spend(&mut self, bytes: usize, line: usize) -> Result<(), Remark> {
        self.usage.parsed_bytes += bytes;
        if self.usage.parsed_bytes > PARSED_BYTES {
            let limit = PARSED_BYTES / MEGABYTE;
            return Err(Remark::new(line, format!("the input's values need more than the limit of {limit} MB")));
        }
        Ok(())
    }

    fn warn(&mut self, line: usize, message: String) {
        if self.warnings.len() < WARNINGS_PER_DOCUMENT {
            self.warnings.push(Remark::new(line, message));
        }
    }
}

fn too_deep(line: usize) -> Remark {
    Remark::new(line, format!("maps and lists are nested deeper than the limit of {DEPTH}"))
}

/// Names the likely cause, which the parser's own message seldom does.
fn syntax_error(chunk: &Chunk, error: &ScanError) -> Remark {
    let index = error.marker().line().saturating_sub(1);
    let line = chunk.line + index;
    let text = chunk.text.lines().nth(index).unwrap_or_default();
    let indentation = &text[..text.len() - text.trim_start().len()];
    if let Some(conflict) = chunk.text.lines().position(|text| text.starts_with("<<<<<<< ")) {
        return Remark::new(chunk.line + conflict, "this is an unresolved merge conflict");
    }
    if let Some(line) = template_line(chunk, line) {
        return Remark::new(line, TEMPLATE);
    }
    let cause = match error.kind() {
        ErrorKind::RecursionLimitExceeded => return too_deep(line),
        ErrorKind::BomInsideDocument => "a byte order mark inside a document; put --- between joined files".into(),
        ErrorKind::UnknownAnchor => "an alias has no anchor in its document; quote a value that starts with *".into(),
        _ if indentation.contains('\t') => "this line is indented with a tab; use spaces".into(),
        _ if !indentation.is_ascii() => "this line is indented with a non-breaking space; use plain spaces".into(),
        ErrorKind::UnexpectedCharacter { .. } => "a value cannot start with this character; put it in quotes".into(),
        _ => error.info(),
    };
    let format = if chunk.text.trim_start().starts_with('{') { "JSON or YAML" } else { "YAML" };
    Remark::new(line, format!("invalid {format} at column {}: {cause}", error.marker().col() + 1))
}

/// The line of an unquoted `{{` at the given line, or on the one before, since the parser may notice late.
fn template_line(chunk: &Chunk, line: usize) -> Option<usize> {
    let nearby = (chunk.line..=line).zip(chunk.text.lines()).skip((line - chunk.line).saturating_sub(1));
    let is_template = |text: &str| text.split_once("{{").is_some_and(|(before, _)| !before.contains(['"', '\'', '#']));
    nearby.filter(|(_, text)| is_template(text)).map(|(line, _)| line).last()
}
