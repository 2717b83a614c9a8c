//! Turns an object's differences into lines.

use std::{
    hash::Hash,
    time::{Duration, Instant},
};

use serde_json::Value;
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline, group_diff_ops};

use super::{wide, yaml};
use crate::{
    plan::{Difference, How},
    report::{
        clean::Cleaner,
        style::{group, plural},
    },
};

const CONTEXT_LINES: usize = 3;
const CONTEXT_IN_AN_ITEM: usize = 30;
/// After this, the rest of a huge value is shown as replaced, which is true but longer.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sign {
    /// Says where the next lines are.
    Place,
    Same,
    Removed,
    Added,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Line {
    pub sign: Sign,
    pub text: String,
}

impl Line {
    pub fn new(sign: Sign, text: impl Into<String>) -> Self {
        Self { sign, text: text.into() }
    }

    /// As in a unified diff, with the sign in the first column.
    pub fn show(&self, cleaner: &Cleaner) -> String {
        let sign = match self.sign {
            Sign::Place | Sign::Same => ' ',
            Sign::Removed => '-',
            Sign::Added => '+',
        };
        // A path may hold a line break, from a key.
        cleaner.lines(&format!("{sign}   {}", self.text.replace('\n', " ")))
    }
}

/// Fields of one map or list stand together, below its path.
pub fn lines(differences: &[Difference], cleaner: &Cleaner) -> Vec<Line> {
    let mut lines = Vec::new();
    for (parent, differences) in group(differences.iter().map(|difference| (&difference.parent, difference))) {
        let indent = if parent.0.is_empty() { "" } else { "  " };
        if !parent.0.is_empty() {
            lines.push(Line::new(Sign::Place, format!("{parent}:")));
        }
        for line in differences.into_iter().flat_map(|difference| of_field(difference, cleaner)) {
            lines.push(Line::new(line.sign, format!("{indent}{}", line.text)));
        }
    }
    lines
}

/// One state of a value. The lines as they are decide what has changed, so that a change to a redacted word shows too.
#[derive(Default)]
struct Side {
    real: Vec<String>,
    shown: Vec<String>,
}

impl Side {
    fn new(value: &Value, lay_out: impl Fn(&Value) -> Vec<String>, cleaner: &Cleaner) -> Self {
        let (real, mut shown) = (lay_out(value), lay_out(&cleaner.value(value)));
        // A last line that held only escape codes may be no line any more.
        shown.resize(real.len(), String::new());
        Self { real, shown }
    }
}

fn of_field(difference: &Difference, cleaner: &Cleaner) -> Vec<Line> {
    let Difference { field, how, before, after, .. } = difference;
    if let (Some(Value::Array(before)), Some(Value::Array(after))) = (before, after)
        && before.iter().chain(after).all(Value::is_object)
    {
        return of_nameless_items(field.name(), before, after, cleaner);
    }
    let lay_out = |value: &Value| match how {
        How::Reordered => vec![format!("order of {}: {value}", field.name())],
        _ => yaml::lines(field, value),
    };
    let is_text = after.as_ref().is_some_and(Value::is_string);
    let [before, after] =
        [before, after].map(|value| value.as_ref().map(|value| Side::new(value, lay_out, cleaner)).unwrap_or_default());

    let mut lines = Vec::new();
    for hunk in group_diff_ops(compare(&before.real, &after.real), CONTEXT_LINES) {
        // The first line of a field has its name, and in a text the second is that text's first.
        let start = hunk.first().map_or(0, |operation| operation.new_range().start);
        if start > 0 && lines.is_empty() {
            lines.push(Line::new(Sign::Same, &after.shown[0]));
        }
        if start > 1 {
            lines.push(Line::new(Sign::Place, if is_text { format!("  @@ line {start} @@") } else { "...".into() }));
        }
        lines.extend(hunk.iter().flat_map(|operation| of_operation(operation, &before.shown, &after.shown)));
    }
    lines
}

/// An item such as a Role's rule is known only by all that it says, so one that changes is shown whole.
fn of_nameless_items(name: &str, before: &[Value], after: &[Value], cleaner: &Cleaner) -> Vec<Line> {
    let side = |items: &[Value]| {
        Side::new(&items.into(), |items| yaml::items(items.as_array().map_or(&[], Vec::as_slice)), cleaner)
    };
    let mut lines = vec![Line::new(Sign::Same, format!("{name}:"))];
    for (tag, old, new) in compare(before, after).iter().map(DiffOp::as_tag_tuple) {
        if tag == DiffTag::Equal {
            lines.push(Line::new(Sign::Place, format!("... {}", plural(old.len(), "unchanged item"))));
            continue;
        }
        let (old, new) = (side(&before[old]), side(&after[new]));
        for (position, hunk) in group_diff_ops(compare(&old.real, &new.real), CONTEXT_IN_AN_ITEM).iter().enumerate() {
            lines.extend((position > 0).then(|| Line::new(Sign::Place, "...")));
            lines.extend(hunk.iter().flat_map(|operation| of_operation(operation, &old.shown, &new.shown)));
        }
    }
    lines
}

pub fn compare<T: Eq + Hash>(before: &[T], after: &[T]) -> Vec<DiffOp> {
    capture_diff_slices_deadline(Algorithm::Patience, before, after, Some(Instant::now() + PATIENCE))
}

fn of_operation(operation: &DiffOp, before: &[String], after: &[String]) -> Vec<Line> {
    let (tag, old, new) = operation.as_tag_tuple();
    if tag == DiffTag::Equal {
        return after[new].iter().map(|text| Line::new(Sign::Same, wide::beginning(text))).collect();
    }
    let (old, new) = (&before[old], &after[new]);
    let (removed, added): (Vec<_>, Vec<_>) = if old.len() == new.len() {
        old.iter().zip(new).flat_map(|(old, new)| wide::changed_parts(old, new)).unzip()
    } else {
        (old.to_vec(), new.to_vec())
    };
    let signed = |sign, texts: Vec<String>| {
        texts
            .into_iter()
            .flat_map(|text| wide::wrap(&wide::with_visible_specials(&text)))
            .map(move |text| Line::new(sign, text))
    };
    signed(Sign::Removed, removed).chain(signed(Sign::Added, added)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::PathStep;

    fn shown(before: impl Into<Value>, after: impl Into<Value>, cleaner: &Cleaner) -> Vec<String> {
        let mut difference = Difference {
            parent: Default::default(),
            field: PathStep::Member("conf".into()),
            how: How::Changed,
            before: Some(before.into()),
            after: Some(after.into()),
        };
        difference.parent.0.push(PathStep::Member("data".into()));
        lines(&[difference], cleaner).iter().map(|line| line.show(cleaner)).collect()
    }

    #[test]
    fn a_changed_line_of_a_long_text_is_shown_with_its_number_and_its_neighbours() {
        let text: String = (1..=500).map(|number| format!("key{number} = on \n")).collect();
        let expected = [
            "    data:",
            "      conf: |",
            "        @@ line 247 @@",
            "        key247 = on",
            "        key248 = on",
            "        key249 = on",
            "-       key250 = on",
            "+       key250 = off",
            "        key251 = on",
            "        key252 = on",
            "        key253 = on",
        ];
        assert_eq!(shown(&*text, text.replace("key250 = on", "key250 = off"), &Cleaner::default()), expected);
    }

    #[test]
    fn a_long_line_is_cut_down_to_each_of_its_changes() {
        let line = |version, admin| format!("{} v={version} {} admin={admin}", "é ".repeat(900), "z,".repeat(900));
        let lines = shown(line(1, false), line(2, true), &Cleaner::default());
        for (line, part) in lines[1..].iter().zip(["v=1", "admin=false", "v=2", "admin=true"]) {
            assert!(line.contains(part) && line.chars().count() < 100, "{lines:?}");
        }
        let word = |end: &str| "x".repeat(90_000) + end;
        let lines = shown(word("A"), word("B"), &Cleaner::default());
        assert!(lines.len() == 3 && lines[2].ends_with("xB"), "{}", lines.len());
        assert!(shown("a\nb", "x".repeat(3000) + "END", &Cleaner::default()).concat().ends_with("END"));
    }

    #[test]
    fn an_item_without_a_name_is_shown_whole_and_its_neighbours_are_not() {
        let rules = |last: &str| json!([{"resources": ["pods"]}, {"resources": ["secrets"], "verbs": ["a", "b", "c", "d", last]}]);
        let shown = shown(rules("get"), rules("delete"), &Cleaner::default()).join("\n");
        assert!(shown.contains("1 unchanged item") && shown.contains("secrets") && !shown.contains("pods"), "{shown}");
        assert!(shown.ends_with("-       - get\n+       - delete"), "{shown}");
    }

    #[test]
    fn a_change_that_would_not_show_is_made_visible() {
        let plain = Cleaner::default();
        assert_eq!(shown("a\r\nb \n", "a\nb\n", &plain)[2..], ["-       a␍", "-       b·", "+       a", "+       b"]);
        assert_eq!(shown("a\nb", "a\nb\n", &plain)[1..3], ["-     conf: |-", "+     conf: |"]);
        assert_eq!(shown("a\n\x1b[0m", "a\n\x1b[1m", &plain)[3..], ["-       ␛[0m", "+       ␛[1m"]);
        assert_eq!(shown("ab", "a\u{200b}b", &plain)[2], "+     conf: a\\u{200b}b");
        assert_eq!(shown(1, "1", &plain)[1..], ["-     conf: 1", "+     conf: \"1\""]);
    }

    #[test]
    fn a_secret_inside_another_object_is_hidden_and_its_line_still_shows_as_changed() {
        let mut cleaner = Cleaner::default();
        cleaner.secrets.add(b"first\nvalue");
        cleaner.secrets.add(b"hunter2");
        cleaner.secrets.add(b"hunter3");
        let lines = shown(json!(["first\nvalue", "hunter2"]), json!(["first\nvalue", "hunter3"]), &cleaner);
        assert_eq!(lines[lines.len() - 2..], ["-     - [redacted]", "+     - [redacted]"]);
        assert!(!lines.concat().contains("value"), "{lines:?}");
    }
}
