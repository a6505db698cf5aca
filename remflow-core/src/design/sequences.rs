//! The designs of several independent histories, one after another.

use std::ops::Range;

use super::model::{Design, RowSource};
use super::rows::Part;
use crate::data::Row;

#[derive(Debug)]
pub(crate) struct Sequences {
    pub members: Vec<Design>,
    /// The first step of each, and then the number of steps.
    starts: Vec<usize>,
}

impl Sequences {
    pub fn new(members: Vec<Design>) -> Self {
        let mut starts = vec![0];
        members.iter().for_each(|own| starts.push(starts[starts.len() - 1] + own.steps()));
        Self { members, starts }
    }

    /// The member that has a step, and its own number for it.
    pub fn locate(&self, step: usize) -> (usize, usize) {
        let member = self.starts.partition_point(|&start| start <= step) - 1;
        (member, step - self.starts[member])
    }

    pub fn at(&self, step: usize) -> (&Design, usize) {
        let (member, step) = self.locate(step);
        (&self.members[member], step)
    }

    pub fn steps_of(&self, member: usize) -> Range<usize> {
        self.starts[member]..self.starts[member + 1]
    }
}

impl Design {
    pub(crate) fn pool(&self) -> Option<&Sequences> {
        if let RowSource::Sequences(pool) = self.source() { Some(pool) } else { None }
    }

    /// The design of each sequence, or else this one, each with its first step.
    pub(crate) fn runs(&self) -> Vec<(&Self, usize)> {
        match self.pool() {
            Some(pool) => pool.members.iter().zip(pool.starts.iter().copied()).collect(),
            None => vec![(self, 0)],
        }
    }

    /// What this design calls the first actor of one of its [`runs`](Self::runs).
    pub(crate) fn first_actor(&self, run: &Self) -> u32 {
        self.pool().map_or(0, |_| run.history().member().first_actor)
    }

    /// What the whole calls the row that its `member` calls `id`.
    pub(crate) fn id_in_pool(&self, member: &Self, id: u64) -> u64 {
        let (own, whole) = (member.history(), self.history());
        if self.part() == Part::Set {
            return id;
        }
        if self.part().is_of_actors() {
            return id + u64::from(own.member().first_actor);
        }
        let row = own.row_with_id(id).expect("the member has the row");
        let row = Row { dyad: own.member().in_whole(row.dyad), ..row };
        match whole.end_riskset().filter(|_| id >= own.riskset().size()) {
            Some(ends) => whole.riskset().size() + ends.id(row),
            None => whole.riskset().id(row),
        }
    }
}
