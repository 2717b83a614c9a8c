//! Small manifests to render, and the objects in what `render` prints.

use serde_json::Value;

use super::Outcome;

pub fn config_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
}

pub fn pod(name: &str, image: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Pod\nmetadata:\n  name: {name}\nspec:\n  containers:\n  - name: app\n    image: {image}\n"
    )
}

impl Outcome {
    #[track_caller]
    pub fn rendered(&self) -> Vec<Value> {
        self.exits(0)
            .stdout
            .split("\n---\n")
            .map(|text| serde_saphyr::from_str(&format!("{text}\n")).unwrap())
            .collect()
    }

    /// The string at a JSON pointer in each rendered object, or "" where there is none.
    #[track_caller]
    pub fn rendered_at(&self, pointer: &str) -> Vec<String> {
        let text = |object: &Value| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        self.rendered().iter().map(text).collect()
    }

    #[track_caller]
    pub fn rendered_names(&self) -> Vec<String> {
        self.rendered_at("/metadata/name")
    }
}
