//! Finds the objects that a namespace or a definition would take with it: those in it, and those of its kind.

use std::collections::HashMap;

use super::candidate::Candidate;
use crate::model::{Kind, ObjectId, text};

#[derive(PartialEq, Eq, Hash)]
enum Enclosure {
    Namespace(String),
    Definition { group: String, kind: String },
}

impl Enclosure {
    /// Nothing unless it is a namespace or a definition.
    fn of(candidate: &Candidate) -> Option<Self> {
        match candidate.id.known_kind() {
            Kind::Namespace => Some(Self::Namespace(candidate.id.name.clone())),
            Kind::CustomResourceDefinition => {
                let live = candidate.live.unpack();
                Some(Self::Definition {
                    group: text(&live, "/spec/group").into(),
                    kind: text(&live, "/spec/names/kind").into(),
                })
            }
            _ => None,
        }
    }

    fn around(id: &ObjectId) -> impl Iterator<Item = Self> {
        let definition = Self::Definition { group: id.group().into(), kind: id.kind.clone() };
        id.namespace.clone().map(Self::Namespace).into_iter().chain([definition])
    }
}

/// Some objects, by what holds them.
pub struct Contents<'a, T>(HashMap<Enclosure, Vec<&'a T>>);

impl<'a, T> Contents<'a, T> {
    pub fn new(objects: impl IntoIterator<Item = &'a T>, id_of: fn(&T) -> &ObjectId) -> Self {
        let mut contents = HashMap::<_, Vec<_>>::new();
        for object in objects {
            Enclosure::around(id_of(object)).for_each(|enclosure| contents.entry(enclosure).or_default().push(object));
        }
        Self(contents)
    }

    /// Empty unless it is a namespace or a definition.
    pub fn of(&self, candidate: &Candidate) -> &[&'a T] {
        Enclosure::of(candidate).and_then(|enclosure| self.0.get(&enclosure)).map_or(&[], Vec::as_slice)
    }
}

/// For a single look, which is not worth an index.
pub fn first_held<'a>(candidate: &Candidate, objects: impl IntoIterator<Item = &'a ObjectId>) -> Option<&'a ObjectId> {
    let enclosure = Enclosure::of(candidate)?;
    objects.into_iter().find(|id| Enclosure::around(id).any(|around| around == enclosure))
}
