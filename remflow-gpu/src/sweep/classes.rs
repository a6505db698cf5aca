//! The actors of one side in the order of their classes, cut into groups for a block each.

use crate::source::ACTORS_IN_GROUP;

pub(super) struct Classes {
    pub members: Vec<u32>,
    /// The first member of each group, and then their number.
    pub group_starts: Vec<u32>,
    /// The same for the groups of each class.
    pub class_starts: Vec<u32>,
}

impl Classes {
    /// `numbers` has the class of each actor.
    pub fn new(numbers: &[u32]) -> Self {
        let class = |actor: &u32| numbers[*actor as usize];
        let mut members = Vec::from_iter(0..numbers.len() as u32);
        members.sort_by_key(class);
        let (mut group_starts, mut class_starts) = (vec![0], vec![0]);
        for own in members.chunk_by(|a, b| class(a) == class(b)) {
            for group in own.chunks(ACTORS_IN_GROUP) {
                group_starts.push(group_starts[group_starts.len() - 1] + group.len() as u32);
            }
            class_starts.push(group_starts.len() as u32 - 1);
        }
        Self { members, group_starts, class_starts }
    }

    pub fn count(&self) -> usize {
        self.class_starts.len() - 1
    }

    pub fn groups(&self) -> usize {
        self.group_starts.len() - 1
    }

    /// One actor of each class.
    pub fn firsts(&self) -> Vec<u32> {
        let first = |&group: &u32| self.members[self.group_starts[group as usize] as usize];
        self.class_starts[..self.count()].iter().map(first).collect()
    }
}
