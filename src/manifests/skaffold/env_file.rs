//! Reads `skaffold.env`. Its values may be secret, so no message quotes one.
//!
//! Skaffold reads the file with godotenv, and dotenvy would give other values: it rejects `A=two words` and
//! `A: b`, lets the apostrophe in `A=it's` swallow the following lines, and expands `$MY_VAR` as `${MY}_VAR`.

use std::{collections::HashMap, path::Path};

use crate::manifests::reader::Reader;

const FILE_NAME: &str = "skaffold.env";

#[derive(Default)]
pub struct EnvFile {
    /// `None` stands for a value in a form that is not supported, which matters only if it is used.
    values: HashMap<String, Option<String>>,
}

impl EnvFile {
    /// Empty if the working directory has no such file.
    pub fn read(reader: &mut Reader) -> Self {
        let path = Path::new(FILE_NAME);
        if !path.is_file() {
            return Self::default();
        }
        reader.open(path).map(|text| Self::parse(&text.content)).unwrap_or_default()
    }

    fn parse(text: &str) -> Self {
        let mut values = HashMap::new();
        for line in text.lines() {
            if let Some((name, value)) = line.trim().trim_start_matches("export ").split_once(['=', ':']) {
                values.insert(name.trim().to_owned(), literal(value).map(str::to_owned));
            }
        }
        Self { values }
    }

    pub fn get(&self, name: &str) -> Result<Option<String>, String> {
        match self.values.get(name) {
            Some(Some(value)) => Ok(Some(value.clone())),
            Some(None) => Err(format!("{name} in {FILE_NAME} uses $, \\ or several lines, which is not supported")),
            None => Ok(None),
        }
    }
}

/// The value without its quotes and comment. `None` if it needs expanding, or goes on in the next line.
fn literal(written: &str) -> Option<&str> {
    let value = match written.trim().split_at_checked(1) {
        Some(("'", rest)) => return Some(rest.split_once('\'')?.0),
        Some(("\"", rest)) => rest.split_once('"')?.0,
        _ => written.split(" #").next()?.trim(),
    };
    (!value.contains(['$', '\\'])).then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_skaffold_reads_them() {
        let file = EnvFile::parse("A=two words # note\nB: b\nC=it's\nexport D='$d'\r\nE={\"e\":1}\n# A=no");
        for (name, value) in [("A", "two words"), ("B", "b"), ("C", "it's"), ("D", "$d"), ("E", "{\"e\":1}")] {
            assert_eq!(file.get(name), Ok(Some(value.into())));
        }
    }

    #[test]
    fn a_value_that_is_not_supported_is_refused_without_being_quoted() {
        for text in ["A=s3cret$MY_VAR", r#"A="s3cret\n""#, "A='s3cret\nmore'"] {
            assert!(!EnvFile::parse(text).get("A").unwrap_err().contains("s3cret"), "{text}");
        }
    }
}
