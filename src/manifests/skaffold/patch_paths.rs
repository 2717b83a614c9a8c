//! Resolves a patch's path that selects by a field, such as `/build/artifacts/image=web/context`.

use serde_json::Value;

/// The JSON pointers that the path stands for, in the order of the config.
pub fn expand(config: &Value, path: &str) -> Result<Vec<String>, String> {
    let Some(steps) = path.strip_prefix('/') else { return Ok(vec![path.into()]) };
    let mut pointers = vec![String::new()];
    for step in steps.split('/') {
        let plain = step.replace("~1", "/").replace("~0", "~");
        let Some((field, wanted)) = plain.split_once('=') else {
            pointers.iter_mut().for_each(|pointer| *pointer += &format!("/{step}"));
            continue;
        };
        let mut found = Vec::new();
        for pointer in &pointers {
            find(config.pointer(pointer).unwrap_or(&Value::Null), pointer, (field, wanted), &mut found);
        }
        if found.is_empty() {
            return Err(format!("nothing there has the {field} {wanted}"));
        }
        pointers = found;
    }
    Ok(pointers)
}

/// Like Skaffold, it looks at any depth.
fn find(value: &Value, pointer: &str, (field, wanted): (&str, &str), found: &mut Vec<String>) {
    let parts: Vec<_> = match value {
        _ if value[field] == wanted => return found.push(pointer.into()),
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        Value::Object(map) => map.iter().map(|(key, item)| (key.replace('~', "~0").replace('/', "~1"), item)).collect(),
        _ => Vec::new(),
    };
    for (step, part) in parts {
        find(part, &format!("{pointer}/{step}"), (field, wanted), found);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_step_with_a_field_stands_for_each_item_that_has_it() {
        let config = json!({"list": [{"image": "a/b", "on": "x"}, {"image": "c", "on": "x"}]});
        for (path, expected) in [
            ("/list/0/new", &["/list/0/new"][..]),
            ("/list/image=c/new/-", &["/list/1/new/-"]),
            ("/image=a~1b", &["/list/0"]),
            ("/list/on=x", &["/list/0", "/list/1"]),
        ] {
            assert_eq!(expand(&config, path).unwrap(), expected);
        }
        assert_eq!(expand(&config, "/list/image=d"), Err("nothing there has the image d".into()));
    }
}
