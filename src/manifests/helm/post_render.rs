//! Has Helm pass what it has rendered through a second rollcheck process, as its post-renderer.

use std::{
    env, fs,
    io::{self, Write},
    os::unix::fs::symlink,
    path::Path,
    process::Command,
};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    binary::{self, Helm},
    output,
};
use crate::{
    manifests::{
        images::Images,
        load::add_labels,
        reader::{Reader, Text},
        yaml::{self, Chunk},
    },
    model::{Manifest, Origin, text},
};

/// The argument that makes rollcheck a post-renderer. It is no command for users.
pub const POST_RENDER: &str = "__post-render";
const EDIT_VARIABLE: &str = "ROLLCHECK_POST_RENDER_EDIT";
const PLUGIN: &str = "rollcheck-post-render";
/// The key under which a ConfigMap holds the text of the objects that it stands in for.
const WRAPPED: &str = "rollcheck-wrapped";
/// Helm 4 marks each object with its template on the way through a post-renderer.
const FILE_ANNOTATION: &str = "postrenderer.helm.sh/postrender-filename";

#[derive(Serialize, Deserialize)]
pub enum Edit {
    /// What `--images` and `--label` do to any manifest.
    Override { images: Vec<(String, String)>, labels: Vec<(String, String)> },
    /// Wraps each document in a ConfigMap. Helm renders for a cluster only if that knows all the kinds, which it does
    /// not while their definitions are part of the same deploy.
    Wrap,
}

/// It must outlive the Helm that uses it.
pub struct PostRenderer {
    edit: String,
    /// For Helm 4: the user's plugins, and rollcheck as one more.
    plugins: Option<TempDir>,
}

impl PostRenderer {
    /// It blocks.
    pub fn new(helm: &Helm, edit: &Edit) -> Result<Self, String> {
        let plugins = match helm.is_v4() {
            true => Some(plugins_with_ours(Path::new(&binary::ask(&["env", "HELM_PLUGINS"])?))),
            false => None,
        };
        let plugins = plugins.transpose().map_err(|error| format!("cannot set up a plugin for Helm: {error}"))?;
        Ok(Self { edit: json!(edit).to_string(), plugins })
    }

    /// Sets the command's variables, and returns the flags for it.
    pub fn attach(&self, command: &mut Command) -> Vec<String> {
        command.env(EDIT_VARIABLE, &self.edit);
        let program = match &self.plugins {
            Some(plugins) => {
                command.env("HELM_PLUGINS", plugins.path());
                PLUGIN.into()
            }
            None => env::current_exe().unwrap_or_default().display().to_string(),
        };
        vec![format!("--post-renderer={program}"), format!("--post-renderer-args={POST_RENDER}")]
    }
}

/// Helm looks for the plugins that fetch charts and values in one folder only, so a second folder would hide them.
fn plugins_with_ours(users: &Path) -> io::Result<TempDir> {
    let plugins = tempfile::tempdir()?;
    for entry in env::split_paths(users).flat_map(fs::read_dir).flatten().flatten() {
        let _ = symlink(std::path::absolute(entry.path())?, plugins.path().join(entry.file_name()));
    }
    let ours = plugins.path().join(PLUGIN);
    fs::create_dir(&ours)?;
    symlink(env::current_exe()?, ours.join("run"))?;
    let description = json!({
        "apiVersion": "v1",
        "type": "postrenderer/v1",
        "name": PLUGIN,
        "version": env!("CARGO_PKG_VERSION"),
        "runtime": "subprocess",
        "runtimeConfig": {"platformCommand": [{"command": "${HELM_PLUGIN_DIR}/run"}]},
    });
    fs::write(ours.join("plugin.yaml"), description.to_string())?;
    Ok(plugins)
}

/// The second process's whole work, from stdin to stdout.
pub fn post_render() -> io::Result<()> {
    let edit: Edit = serde_json::from_str(&env::var(EDIT_VARIABLE).map_err(io::Error::other)?)?;
    let mut out = io::BufWriter::new(io::stdout().lock());
    edit.apply(&io::read_to_string(io::stdin())?, &mut out)?;
    out.flush()
}

impl Edit {
    /// A document that needs no change, or that cannot be read, stays as it is written.
    fn apply(&self, rendered: &str, out: &mut dyn Write) -> io::Result<()> {
        for chunk in yaml::chunks(rendered) {
            writeln!(out, "---")?;
            let objects = output::objects_in(Origin::whole("helm"), chunk.text).unwrap_or_default();
            let Some(edited) = self.edited(&chunk, objects) else {
                writeln!(out, "{}", chunk.text.strip_suffix('\n').unwrap_or(chunk.text))?;
                continue;
            };
            if let Some(template) = output::source_of(&chunk) {
                writeln!(out, "# Source: {template}")?;
            }
            yaml::write_yaml(out, &edited)?;
        }
        Ok(())
    }

    fn edited(&self, chunk: &Chunk, objects: Vec<Manifest>) -> Option<Vec<Manifest>> {
        match self {
            Self::Override { images, labels } => {
                let mut edited = objects.clone();
                Images::of_pairs(images).replace(&mut edited);
                add_labels(&mut edited, labels);
                edited.iter().zip(&objects).any(|(new, old)| new.object != old.object).then_some(edited)
            }
            Self::Wrap => {
                let Manifest { origin, object } = objects.into_iter().next()?;
                // The annotations keep a hook a hook, and tell Helm 4 its template.
                let metadata = json!({"name": format!("{WRAPPED}-{}", chunk.line), "annotations": object["metadata"]["annotations"]});
                let data = json!({WRAPPED: BASE64.encode(chunk.text)});
                let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
                Some(vec![Manifest { origin, object }])
            }
        }
    }
}

/// Undoes `Edit::Wrap` for the objects that the reader has.
pub(super) fn unwrap(reader: &mut Reader) {
    for manifest in std::mem::take(&mut reader.manifests) {
        let wrapped = BASE64.decode(text(&manifest.object["data"], &format!("/{WRAPPED}"))).unwrap_or_default();
        match String::from_utf8(wrapped).ok().filter(|content| !content.is_empty()) {
            Some(content) => output::read(reader, &Text { origin: manifest.origin, content }),
            None => reader.manifests.push(manifest),
        }
    }
    for manifest in &mut reader.manifests {
        if let Some(Value::Object(annotations)) = manifest.object.pointer_mut("/metadata/annotations") {
            annotations.remove(FILE_ANNOTATION);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RENDERED: &str = "---
# Source: shop/templates/a.yaml
apiVersion: v1
kind: ConfigMap # as written
metadata: {name: a}
data:
  text: |+
    ends in a blank line

---
# Source: shop/templates/b.yaml
{apiVersion: v1, kind: Pod, metadata: {name: b}, spec: {containers: [{image: 'web:old', args: ['on', '010']}]}}
";

    fn edited(edit: &Edit) -> String {
        let mut out = Vec::new();
        edit.apply(RENDERED, &mut out).unwrap();
        String::from_utf8(out).unwrap()
    }

    fn objects(text: &str) -> Vec<(String, Value)> {
        let objects = output::objects_in(Origin::whole("helm"), text).unwrap();
        objects.into_iter().map(|manifest| (manifest.origin.to_string(), manifest.object)).collect()
    }

    #[test]
    fn only_the_image_changes() {
        let text = edited(&Edit::Override { images: vec![("web".into(), "web:new".into())], labels: Vec::new() });
        assert!(text.contains("# as written"));
        assert_eq!(objects(&text), objects(&RENDERED.replace("web:old", "web:new")));
    }

    #[test]
    fn what_is_wrapped_comes_out_as_it_went_in() {
        let mut reader = Reader::default();
        output::read(&mut reader, &Text { origin: Origin::whole("helm"), content: edited(&Edit::Wrap) });
        assert!(reader.manifests.iter().all(|manifest| manifest.kind() == "ConfigMap"));
        unwrap(&mut reader);
        let unwrapped = reader.manifests.into_iter().map(|manifest| (manifest.origin.to_string(), manifest.object));
        assert_eq!(Vec::from_iter(unwrapped), objects(RENDERED));
    }
}
