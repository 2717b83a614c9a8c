//! Gathers objects from any number of inputs, with every error and doubt on the way.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{
    doubts::Doubts,
    limits::{INPUT_BYTES, MEGABYTE, OBJECTS, Usage},
    yaml::{self, Chunk, Dialect, Document, Outline, YamlDoubt},
};
use crate::model::{InputError, Manifest, Origin};

/// Past this many errors the input is evidently not manifests, and reading stops.
const MAX_ERRORS: usize = 100;

#[derive(Default)]
pub struct Reader {
    /// Not yet validated, so these can be any value.
    pub manifests: Vec<Manifest>,
    pub errors: Vec<InputError>,
    pub doubts: Doubts,
    pub usage: Usage,
}

pub struct Text {
    pub origin: Origin,
    pub content: String,
}

impl Reader {
    pub fn has_given_up(&self) -> bool {
        self.usage.is_over() || self.errors.len() >= MAX_ERRORS
    }

    /// Keeps the error, so that the caller can go on to find more.
    pub fn check<T>(&mut self, result: Result<T, InputError>) -> Option<T> {
        result.map_err(|error| self.errors.push(error)).ok()
    }

    /// Reads a file, or stdin for `-`.
    pub fn open(&mut self, path: &Path) -> Option<Text> {
        if self.has_given_up() {
            return None;
        }
        let (origin, bytes) = if path == "-" {
            (Origin::whole("<stdin>"), read_stdin())
        } else {
            (Origin::whole(path.display()), File::open(path).and_then(read_limited))
        };
        let bytes = self.check(bytes.map_err(|error| unreadable(&origin, &error)))?;
        self.decode(origin, bytes)
    }

    pub fn decode(&mut self, origin: Origin, bytes: Vec<u8>) -> Option<Text> {
        self.usage.input_bytes += bytes.len();
        if self.usage.input_bytes > INPUT_BYTES {
            let limit = INPUT_BYTES / MEGABYTE;
            self.errors.push(origin.error(format!("the input is larger than the limit of {limit} MB")));
            return None;
        }
        let content = self.check(yaml::decode(&bytes).map_err(|error| origin.at(error.line).error(error.message)))?;
        Some(Text { origin, content })
    }

    pub fn file(&mut self, path: &Path) {
        if let Some(text) = self.open(path) {
            self.text(&text);
        }
    }

    pub fn text(&mut self, text: &Text) {
        for chunk in yaml::chunks(&text.content) {
            if self.has_given_up() {
                return;
            }
            self.chunk(&chunk, &|line| text.origin.at(line));
        }
    }

    /// `place` says what to call a line of the chunk.
    pub fn chunk(&mut self, chunk: &Chunk, place: &dyn Fn(usize) -> Origin) {
        for Document { value, outline } in self.documents(chunk, Dialect::Kubectl, place) {
            self.add(value, outline, place);
        }
    }

    pub fn documents(&mut self, chunk: &Chunk, dialect: Dialect, place: &dyn Fn(usize) -> Origin) -> Vec<Document> {
        if self.has_given_up() || chunk.text.trim_ascii().is_empty() {
            return Vec::new();
        }
        let documents = yaml::parse(chunk, dialect, &mut self.usage);
        self.check(documents.map_err(|error| place(error.line).error(error.message))).unwrap_or_default()
    }

    /// Adds an object, or the items of a List.
    fn add(&mut self, mut value: Value, outline: Outline, place: &dyn Fn(usize) -> Origin) {
        if self.has_given_up() {
            return;
        }
        match take_items(&mut value) {
            Some(items) => self.add_items(&value, items, outline, place),
            None => self.add_object(value, outline, place),
        }
    }

    fn add_object(&mut self, object: Value, mut outline: Outline, place: &dyn Fn(usize) -> Origin) {
        let has_kind = object["kind"].is_string();
        for YamlDoubt { line, finding } in outline.take_doubts() {
            let doubt = finding.at(&place(line));
            self.doubts.add(if has_kind { doubt.about(&object) } else { doubt });
        }
        let origin = place(outline.line);
        self.usage.objects += 1;
        if self.usage.objects > OBJECTS {
            self.errors.push(origin.error(format!("there are more objects than the limit of {OBJECTS}")));
        }
        self.manifests.push(Manifest { origin, object });
    }

    fn add_items(&mut self, list: &Value, items: Vec<Value>, mut outline: Outline, place: &dyn Fn(usize) -> Origin) {
        let mut item_outlines: HashMap<_, _> =
            outline.take_part("items").unwrap_or_default().parts.into_iter().collect();
        // The doubts that are left are about the List itself, which is not an object.
        for YamlDoubt { line, finding } in outline.take_doubts() {
            self.doubts.add(finding.at(&place(line)));
        }
        for (index, mut item) in items.into_iter().enumerate() {
            inherit_type(&mut item, list);
            let item_outline = item_outlines.remove(&index.to_string()).unwrap_or(Outline::starting_at(outline.line));
            self.add(item, item_outline, place);
        }
    }
}

/// `None` if the value is not a List.
fn take_items(value: &mut Value) -> Option<Vec<Value>> {
    let is_named_object = !value["kind"].as_str()?.ends_with("List") && value["metadata"]["name"].is_string();
    if is_named_object {
        return None;
    }
    match value.get_mut("items")? {
        Value::Array(items) => Some(std::mem::take(items)),
        Value::Null => Some(Vec::new()),
        _ => None,
    }
}

/// The API server leaves the type off the items of a typed list, such as a PodList.
fn inherit_type(item: &mut Value, list: &Value) {
    let item_kind = list["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).unwrap_or_default();
    let is_untyped = item.is_object() && item["kind"].is_null() && item["apiVersion"].is_null();
    if is_untyped && !item_kind.is_empty() {
        item["kind"] = item_kind.into();
        item["apiVersion"] = list["apiVersion"].clone();
    }
}

fn read_stdin() -> io::Result<Vec<u8>> {
    if io::stdin().is_terminal() {
        return Err(io::Error::other("it is a terminal; pipe manifests into `-f -`"));
    }
    read_limited(io::stdin())
}

/// Stops just past the limit, so that an endless input is refused too.
pub fn read_limited(input: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.take(INPUT_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
}

pub fn unreadable(origin: &Origin, error: &io::Error) -> InputError {
    origin.error(match error.kind() {
        io::ErrorKind::NotFound if origin.file.contains("://") => {
            "URLs are not read; download the file, or pipe it into `-f -`".to_owned()
        }
        io::ErrorKind::NotFound => "no such file or folder".to_owned(),
        _ => format!("cannot be read: {error}"),
    })
}

pub fn no_objects<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> InputError {
    let names: Vec<_> = paths.map(|path| if path == "-" { "<stdin>".into() } else { path.to_string_lossy() }).collect();
    InputError::general(format!("no objects found in {}", names.join(", ")))
}
