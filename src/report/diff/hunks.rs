//! Turns an object's differences into lines.

use std::time::{Duration, Instant};

use serde_json::Value;
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline, group_diff_ops};

use super::{wide, yaml};
use crate::{
    plan::{Difference, How},
    report::{clean::Cleaner, style::group},
};

const CONTEXT_LINES: usize = 3;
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

/// One state of a field. The lines as they are decide what has changed, so that a change to a redacted word shows too.
#[derive(Default)]
struct Side {
    real: Vec<String>,
    shown: Vec<String>,
}

fn of_field(difference: &Difference, cleaner: &Cleaner) -> Vec<Line> {
    let lay_out = |value: &Value| match difference.how {
        How::Reordered => vec![format!("order of {}: {value}", difference.field.name())],
        _ => yaml::lines(&difference.field, value),
    };
    let side = |value: &Value| {
        let (real, mut shown) = (lay_out(value), lay_out(&cleaner.value(value)));
        // A last line that held only escape codes is no line any more.
        shown.resize(real.len(), String::new());
        Side { real, shown }
    };
    let before = difference.before.as_ref().map(side).unwrap_or_default();
    let after = difference.after.as_ref().map(side).unwrap_or_default();
    let operations =
        capture_diff_slices_deadline(Algorithm::Patience, &before.real, &after.real, Some(Instant::now() + PATIENCE));

    let mut lines = Vec::new();
    for hunk in group_diff_ops(operations, CONTEXT_LINES) {
        // The first line of a field has its name, and in a text the second is that text's first.
        let start = hunk.first().map_or(0, |operation| operation.new_range().start);
        if start > 0 && lines.is_empty() {
            lines.push(Line::new(Sign::Same, &after.shown[0]));
        }
        if start > 1 {
            let is_text = difference.after.as_ref().is_some_and(Value::is_string);
            lines.push(Line::new(Sign::Place, if is_text { format!("  @@ line {start} @@") } else { "...".into() }));
        }
        lines.extend(hunk.iter().flat_map(|operation| of_operation(operation, &before.shown, &after.shown)));
    }
    lines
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
        texts.into_iter().flat_map(|text| wide::wrap(&text)).map(move |text| Line::new(sign, text))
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
        assert!(shown("a\nb", "x".repeat(3000) + "END", &Cleaner::default()).concat().ends_with("END"));
    }

    #[test]
    fn a_change_that_would_not_show_is_made_visible() {
        let plain = Cleaner::default();
        assert_eq!(shown("a\r\nb \n", "a\nb\n", &plain)[2..], ["-       a␍", "-       b·", "+       a", "+       b"]);
        assert_eq!(shown("a\nb", "a\nb\n", &plain)[1..3], ["-     conf: |-", "+     conf: |"]);
        assert_eq!(shown("a\n\x1b[0m", "a\n\x1b[1m", &plain)[3..], ["-       ␛[0m", "+       ␛[1m"]);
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
