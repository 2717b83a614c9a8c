//! Groups a preview's objects into blocks, so that a large one stays short.

use super::hunks::{self, Line, Sign};
use crate::{
    model::ObjectId,
    plan::{ObjectPreview, Operation},
    report::{
        clean::Cleaner,
        style::{group, plural, some_of, title},
    },
};

/// With more new objects than this, they are only named.
const MOST_NEW_OBJECTS: usize = 20;
const MOST_LINES_OF_NEW: usize = 60;
const MOST_NAMED: usize = 10;
const NAMES_IN_A_LINE: usize = 3;

/// Objects to which the same happens.
pub struct Block {
    /// Such as `deployment/web will be updated (web.yaml:1)`.
    pub heading: String,
    pub lines: Vec<Line>,
}

pub struct Grouping<'a> {
    pub cleaner: &'a Cleaner,
    /// Objects in any other namespace are shown with theirs.
    pub home: &'a str,
    /// Whether nothing is left out.
    pub full: bool,
}

impl Grouping<'_> {
    pub fn most_named(&self) -> usize {
        if self.full { usize::MAX } else { MOST_NAMED }
    }

    /// What exists comes first, since that is what a deploy can break.
    pub fn blocks(&self, objects: &[ObjectPreview]) -> Vec<Block> {
        let changing = objects.iter().filter(|object| object.operation != Operation::Keep && !object.is_invalid);
        let (new, existing): (Vec<_>, Vec<_>) = changing.partition(|object| object.operation == Operation::Create);
        let mut blocks = self.with_fields(&existing);
        if self.full || new.len() <= MOST_NEW_OBJECTS {
            blocks.extend(self.with_fields(&new));
        } else {
            blocks.extend(self.only_names(&new));
        }
        blocks
    }

    /// Each is named, however many there are.
    pub fn pruned<'a>(&self, ids: impl Iterator<Item = &'a ObjectId>, when: &str) -> Option<Block> {
        let lines: Vec<_> = ids.map(|id| Line::new(Sign::Removed, title(id, self.home))).collect();
        let heading = format!("{} will be deleted, {when}", plural(lines.len(), "object"));
        (!lines.is_empty()).then_some(Block { heading, lines })
    }

    fn with_fields(&self, objects: &[&ObjectPreview]) -> Vec<Block> {
        let what_happens = |object: &ObjectPreview| {
            (object.operation, object.is_from_server, hunks::lines(&object.differences, self.cleaner))
        };
        let alike = group(objects.iter().map(|object| (what_happens(object), *object)));
        let block = |((operation, is_from_server, mut lines), objects): ((_, bool, Vec<Line>), Vec<_>)| {
            if operation == Operation::Create && !self.full && lines.len() > MOST_LINES_OF_NEW {
                let rest = lines.split_off(MOST_LINES_OF_NEW).len();
                lines.push(Line::new(Sign::Place, format!("... {}, which --full shows", plural(rest, "more line"))));
            }
            if operation != Operation::Create && !is_from_server {
                lines.push(Line::new(
                    Sign::Place,
                    "(worked out without the server, which may spell or default it otherwise)",
                ));
            }
            Block { heading: self.heading(operation, &objects), lines }
        };
        alike.into_iter().map(block).collect()
    }

    fn heading(&self, operation: Operation, objects: &[&ObjectPreview]) -> String {
        let verb = match operation {
            Operation::Create => "created",
            Operation::Update => "updated",
            Operation::Replace => "deleted and created anew",
            Operation::Keep => "unchanged",
        };
        match objects {
            [object] => format!("{} will be {verb} ({})", title(&object.id, self.home), object.origin),
            _ => format!("{} will be {verb} alike: {}", plural(objects.len(), "object"), self.names(objects)),
        }
    }

    fn only_names(&self, objects: &[&ObjectPreview]) -> Vec<Block> {
        let by_kind = group(objects.iter().map(|object| (&object.id.kind, *object)));
        let mut lines: Vec<_> =
            by_kind.iter().map(|(_, objects)| Line::new(Sign::Added, self.names(objects))).collect();
        lines.push(Line::new(Sign::Place, "--full shows their fields"));
        let heading = format!("{} will be created", plural(objects.len(), "object"));
        vec![Block { heading, lines }]
    }

    fn names(&self, objects: &[&ObjectPreview]) -> String {
        self.list(&objects.iter().map(|object| title(&object.id, self.home)).collect::<Vec<_>>())
    }

    /// In full, they take several lines, since any one line is cut at some length.
    pub fn list(&self, titles: &[String]) -> String {
        if !self.full {
            return some_of(titles, MOST_NAMED);
        }
        titles.chunks(NAMES_IN_A_LINE).map(|titles| titles.join(", ")).collect::<Vec<_>>().join(",\n        ")
    }
}
