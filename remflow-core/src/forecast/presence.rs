//! Who can take part at the present moment.

use itertools::Itertools;

use super::values::LiveValues;
use crate::data::{Dyad, History, Side};
use crate::design::{ActorKeys, Expr, Leaf};

const ABSENCE: i64 = 1 << 32;

pub(super) struct LivePresence {
    history: History,
    /// For each side, 1 for an actor who cannot be on it.
    leaves: [Leaf; 2],
    /// For each side, who is present. Unlike the leaves, it ignores that some are blocked.
    pub present: [Vec<bool>; 2],
    is_blocked: Vec<bool>,
    /// For each actor, its stays that go on.
    stays: Vec<i64>,
    /// For each actor, whether it has been in an event.
    is_seen: Vec<bool>,
    /// The dates at which a stay begins or ends, the next last.
    changes: Vec<(f64, u32, i64)>,
    /// The actors whose leaves are out of date.
    stale: Vec<u32>,
    /// Those that the latest update has brought up to date.
    pub changed: Vec<u32>,
}

impl LivePresence {
    pub fn new(history: &History, blocked: &[u32]) -> Self {
        let actors = history.actors().len();
        let stays = history
            .presence()
            .filter(|_| !history.enters_by_event())
            .into_iter()
            .flat_map(|it| &it.stays);
        let changes =
            stays.flat_map(|stay| [(stay.from, stay.actor, 1), (stay.to, stay.actor, -1)]);
        // A missing attribute outweighs any number of stays.
        let absences = history.presence().into_iter().flat_map(|it| &it.absences);
        let changes = changes.chain(
            absences.flat_map(|it| [(it.from, it.actor, -ABSENCE), (it.to, it.actor, ABSENCE)]),
        );
        let mut is_blocked = vec![false; actors];
        blocked.iter().for_each(|&actor| is_blocked[actor as usize] = true);
        Self {
            history: history.clone(),
            leaves: [(); 2].map(|()| Leaf::empty::<ActorKeys>(history)),
            present: [vec![false; actors], vec![false; actors]],
            is_blocked,
            is_seen: vec![false; actors],
            stays: vec![history.presence().is_none().into(); actors],
            changes: changes.sorted_by(|a, b| b.0.total_cmp(&a.0)).collect(),
            stale: (0..actors as u32).collect(),
            changed: Vec::new(),
        }
    }

    /// For each side, 1 for an actor who cannot be on it.
    pub fn absent(&self) -> [Expr; 2] {
        Side::BOTH.map(|side| self.leaves[side as usize].on(side))
    }

    pub fn is_blocked(&self, actor: u32) -> bool {
        self.is_blocked[actor as usize]
    }

    /// To be told of the actors of each event, after its time point.
    pub fn see(&mut self, actor: u32) {
        if self.history.enters_by_event()
            && !std::mem::replace(&mut self.is_seen[actor as usize], true)
        {
            self.stays[actor as usize] += 1;
            self.stale.push(actor);
        }
    }

    /// The date of the next change that a table foresees.
    pub fn next_change(&self) -> f64 {
        self.changes.last().map_or(f64::INFINITY, |change| change.0)
    }

    pub fn update(&mut self, date: f64, values: &mut LiveValues) {
        while let Some((_, actor, change)) = self.changes.pop_if(|change| change.0 <= date) {
            self.stays[actor as usize] += change;
            self.stale.push(actor);
        }
        self.changed = std::mem::take(&mut self.stale);
        for (&actor, side) in self.changed.iter().cartesian_product(Side::BOTH) {
            let is_present = self.stays[actor as usize] > 0
                && self.history.riskset().mode(side).contains(&actor);
            self.present[side as usize][actor as usize] = is_present;
            if let Some(slot) = values.slot(&self.leaves[side as usize]) {
                values.set(
                    slot,
                    Dyad::new(actor, actor),
                    f64::from(!is_present || self.is_blocked[actor as usize]),
                );
            }
        }
    }
}
