//! Builds JSON values from the parser's events: anchors, merges, keys and the limits on size.
//!
//! Going through serde would lose the lines, the doubts and kubectl's order of merging.

use std::collections::HashMap;

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StrInput, StructureStyle, Tag, options};

use super::{
    Chunk, Dialect, Document, Outline, YamlDoubt, YamlError, compat,
    diagnose::{TEMPLATE, syntax_error, template_line, too_deep},
    scalar::Scalar,
};
use crate::{
    manifests::limits::{ALIAS_BYTES, DEPTH, MEGABYTE, PARSED_BYTES, Usage},
    model::{Concern, Finding},
};

/// Roughly what the allocator gives to a value's slot and to a map's first node.
const VALUE_BYTES: usize = 64;
const MAP_BYTES: usize = 512;
/// How much text may be parsed again after repairs.
const REPARSED_BYTES: usize = 16 * MEGABYTE;

/// The documents of a chunk that are not empty. There is rarely more than one.
///
/// After an error that kubectl would not raise, the text is repaired and parsed again.
pub fn parse(chunk: &Chunk, dialect: Dialect, usage: &mut Usage) -> Result<Vec<Document>, YamlError> {
    let mut text = compat::characters(chunk)?;
    let (bytes_before, mut reparsed) = (usage.parsed_bytes, 0);
    loop {
        let options = options! { emit_comments: false, emit_anchor_events: true };
        let mut builder = Builder {
            parser: Parser::new_from_str_with_options(&text, options),
            text: &text,
            chunk,
            dialect,
            usage,
            doubts: Vec::new(),
            anchors: HashMap::new(),
            alias_bytes: 0,
            flow_depth: 0,
            repaired: None,
        };
        let documents = builder.documents();
        reparsed += text.len();
        match builder.repaired.take() {
            Some(repaired) if reparsed < REPARSED_BYTES => text = repaired.into(),
            _ => return documents,
        }
        usage.parsed_bytes = bytes_before;
    }
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    text: &'a str,
    chunk: &'a Chunk<'a>,
    dialect: Dialect,
    usage: &'a mut Usage,
    /// Those of the values that are still being read. Each value takes its own when it ends.
    doubts: Vec<YamlDoubt>,
    anchors: HashMap<usize, Anchored>,
    alias_bytes: usize,
    /// How many `[` and `{` are open.
    flow_depth: usize,
    /// The text to try next, after an error that kubectl would not raise.
    repaired: Option<String>,
}

struct Subtree {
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
    fn documents(&mut self) -> Result<Vec<Document>, YamlError> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Ok(documents),
                (Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd, _) => {}
                (event, line) => {
                    let Subtree { value, outline, .. } = self.node(event, line, 0)?;
                    if !value.is_null() {
                        documents.push(Document { value, outline });
                    }
                }
            }
        }
    }

    fn next(&mut self) -> Result<(Event<'a>, usize), YamlError> {
        let next = self.parser.next().ok_or_else(|| YamlError::new(self.chunk.line, "the document ends too early"))?;
        let (event, span) = next.map_err(|error| {
            self.repaired = compat::repair(self.text, &error);
            syntax_error(self.chunk, &error)
        })?;
        let line = self.chunk.line + span.start.line().saturating_sub(1);
        if let Some(message) = compat::ambiguity(&event, &span, self.text, self.flow_depth > 0) {
            return Err(YamlError::new(line, message));
        }
        match event {
            Event::Anchor(..) => return self.next(),
            Event::SequenceStart(style, ..) | Event::MappingStart(style, ..) => {
                self.flow_depth += usize::from(self.flow_depth > 0 || style == StructureStyle::Flow);
            }
            Event::SequenceEnd | Event::MappingEnd => self.flow_depth = self.flow_depth.saturating_sub(1),
            _ => {}
        }
        Ok((event, line))
    }

    fn node(&mut self, event: Event<'a>, line: usize, depth: usize) -> Result<Subtree, YamlError> {
        let bytes_before = self.usage.parsed_bytes;
        self.spend(VALUE_BYTES, line)?;
        let doubts_before = self.doubts.len();
        let anchor = event.anchor_id();
        let mut node = Subtree { value: Value::Null, outline: Outline::starting_at(line), height: 0 };
        match event {
            Event::Scalar(text, style, _, tag) => {
                let value = self.scalar(&text, style, tag.as_deref(), line)?.into_value();
                node.value =
                    value.ok_or_else(|| YamlError::new(line, "JSON has no .inf or .nan; put the value in quotes"))?;
            }
            Event::Alias(id) => (node.value, node.height) = self.alias(id, line, depth)?,
            _ if depth >= DEPTH => return Err(too_deep(line)),
            Event::SequenceStart(..) => self.list(&mut node, depth)?,
            Event::MappingStart(..) => self.map(&mut node, depth)?,
            _ => return Err(YamlError::new(line, "invalid YAML: a value was expected")),
        }
        node.outline.doubts = self.doubts.split_off(doubts_before);
        if let Some(id) = anchor {
            let bytes = self.usage.parsed_bytes - bytes_before;
            self.spend(bytes, line)?;
            self.anchors.insert(id, Anchored { value: node.value.clone(), height: node.height, bytes });
        }
        Ok(node)
    }

    fn scalar(&mut self, text: &str, style: ScalarStyle, tag: Option<&Tag>, line: usize) -> Result<Scalar, YamlError> {
        self.spend(text.len(), line)?;
        match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")) {
            None if style == ScalarStyle::Plain => Ok(Scalar::plain(text, self.dialect)),
            None => Ok(Scalar::Text(text.to_owned())),
            Some(Some(tag)) if Scalar::TAGS.contains(&&*tag) => Scalar::tagged(text, &tag)
                .ok_or_else(|| YamlError::new(line, format!("the value cannot be read as its tag !!{tag} says"))),
            Some(_) => {
                let message = "a word that starts with ! is a YAML tag and is dropped";
                self.doubt(line, Finding::doubt(Concern::MisreadYaml, message, "quote it to keep it"))?;
                Ok(Scalar::Text(text.to_owned()))
            }
        }
    }

    fn alias(&mut self, id: usize, line: usize, depth: usize) -> Result<(Value, usize), YamlError> {
        let Some(&Anchored { ref value, height, bytes }) = self.anchors.get(&id) else {
            return Err(YamlError::new(line, "an alias refers to the value that contains it"));
        };
        self.alias_bytes += bytes;
        if self.alias_bytes > ALIAS_BYTES {
            let limit = ALIAS_BYTES / MEGABYTE;
            return Err(YamlError::new(line, format!("aliases expand this document past the limit of {limit} MB")));
        }
        if depth + height > DEPTH {
            return Err(too_deep(line));
        }
        let value = value.clone();
        self.spend(bytes, line)?;
        Ok((value, height))
    }

    fn list(&mut self, node: &mut Subtree, depth: usize) -> Result<(), YamlError> {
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
            if self.keeps_outline(&item.outline, depth)? {
                node.outline.parts.push((items.len().to_string(), item.outline));
            }
            items.push(item.value);
        }
    }

    fn map(&mut self, node: &mut Subtree, depth: usize) -> Result<(), YamlError> {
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
                if !entry.outline.is_bare() {
                    node.outline.parts.push(("<<".to_owned(), entry.outline));
                }
                continue;
            };
            if own.contains_key(&key) {
                let message = format!("the key {key:?} appears twice; the last value is used");
                self.doubt(line, Finding::doubt(Concern::DuplicateKey, message, "keep only one"))?;
            }
            if self.keeps_outline(&entry.outline, depth)? {
                node.outline.parts.push((key.clone(), Outline { line, ..entry.outline }));
            }
            own.insert(key, entry.value);
        }
    }

    /// `None` for the merge key.
    fn key(&mut self, event: Event<'a>, line: usize, depth: usize) -> Result<Option<String>, YamlError> {
        self.spend(VALUE_BYTES, line)?;
        let key = match event {
            Event::Scalar(text, style, anchor, tag) => {
                if is_merge_key(&text, style, tag.as_deref()) {
                    return Ok(None);
                }
                let key = self.scalar(&text, style, tag.as_deref(), line)?.into_key();
                if anchor != 0 {
                    let value = self.scalar(&text, style, tag.as_deref(), line)?.into_value().unwrap_or_default();
                    self.anchors.insert(anchor, Anchored { value, height: 0, bytes: text.len() });
                }
                if let Some(key) = key.as_ref().filter(|key| tag.is_none() && **key != text) {
                    let message = format!("the unquoted key {text} is read as {key:?}");
                    self.doubt(line, Finding::doubt(Concern::MisreadYaml, message, "quote it to keep it"))?;
                }
                key
            }
            Event::Alias(id) => match self.alias(id, line, depth)?.0 {
                Value::String(key) => Some(key),
                key => (key.is_number() || key.is_boolean()).then(|| key.to_string()),
            },
            _ if template_line(self.chunk, line).is_some() => return Err(YamlError::new(line, TEMPLATE)),
            _ => None,
        };
        key.map(Some).ok_or_else(|| YamlError::new(line, "a key cannot be null, a list or a map; put it in quotes"))
    }

    fn merge(
        &mut self,
        value: Value,
        own: &mut Map<String, Value>,
        merged: &mut Map<String, Value>,
        line: usize,
    ) -> Result<(), YamlError> {
        let maps = match value {
            Value::Array(maps) => maps,
            map => vec![map],
        };
        // Backwards, because the first map of a list wins.
        for map in maps.into_iter().rev() {
            let Value::Object(map) = map else { return Err(YamlError::new(line, "<< needs a map or a list of maps")) };
            for (key, value) in map {
                let overwritten = if self.dialect == Dialect::Kubectl { own.remove(&key) } else { None };
                if overwritten.is_some_and(|lost| lost != value) {
                    let message = format!("<< overwrites the key {key:?} above it");
                    self.doubt(line, Finding::doubt(Concern::MisreadYaml, message, "put << first to keep that key"))?;
                }
                merged.insert(key, value);
            }
        }
        Ok(())
    }

    /// Outlines take room, so one is kept only where a line may be asked for, or where it leads to a doubt.
    fn keeps_outline(&mut self, part: &Outline, depth: usize) -> Result<bool, YamlError> {
        let may_be_list_item = depth < 2;
        let keeps = may_be_list_item || self.dialect == Dialect::Skaffold || !part.is_bare();
        if keeps {
            self.spend(2 * VALUE_BYTES, part.line)?;
        }
        Ok(keeps)
    }

    fn spend(&mut self, bytes: usize, line: usize) -> Result<(), YamlError> {
        self.usage.parsed_bytes += bytes;
        if self.usage.parsed_bytes > PARSED_BYTES {
            let limit = PARSED_BYTES / MEGABYTE;
            return Err(YamlError::new(line, format!("the input's values need more than the limit of {limit} MB")));
        }
        Ok(())
    }

    fn doubt(&mut self, line: usize, finding: Finding) -> Result<(), YamlError> {
        self.spend(size_of::<YamlDoubt>() + finding.message.len() + finding.next_step.len(), line)?;
        self.doubts.push(YamlDoubt { line, finding });
        Ok(())
    }
}

fn is_merge_key(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> bool {
    match tag {
        Some(tag) => text == "<<" && tag.suffix() == "merge",
        None => text == "<<" && style == ScalarStyle::Plain,
    }
}
