//! The sums over all receivers of a choice, by the classes that its pair features tell apart.
//!
//! Each class has a tree over groups of its members. A changed group is summed afresh and merged
//! upwards, so nothing is ever subtracted and nothing drifts.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::batch::{FeatureBatch, ShiftedSums};
use crate::design::{BATCH, FeatureCursor, Role, RowBlock};
use crate::math::packed;
use crate::sums::moments::Moments;

/// The most receivers in a leaf of a tree.
const GROUP: usize = 64;

struct Class {
    members: Vec<u32>,
    /// The moments of their features. Node 1 has all, and node k those of nodes 2k and 2k + 1.
    nodes: Vec<Moments>,
}

pub(super) struct Totals {
    classes: Vec<Class>,
    /// The first member of each class.
    firsts: Vec<u32>,
    /// The class of each receiver, and its group there.
    groups: Vec<(u32, u32)>,
    /// Columns with a value for each class: its log total, its means, and its covariances.
    roots: Vec<Vec<f64>>,
    /// What the features are measured from.
    centre: Vec<f64>,
    /// The step that they stand at, unless they are void.
    pub step: Option<usize>,
    of_group: ShiftedSums,
}

impl Totals {
    pub fn new(block: &RowBlock) -> Self {
        let (features, numbers) = (block.features(Role::Receiver).len(), block.lasting_classes());
        let (mut members, mut groups) = (Vec::<Vec<u32>>::new(), Vec::new());
        for (receiver, &class) in (0..).zip(&numbers[1]) {
            members.resize_with(members.len().max(class as usize + 1), Vec::new);
            groups.push((class, (members[class as usize].len() / GROUP) as u32));
            members[class as usize].push(receiver);
        }
        let class = |members: Vec<u32>| Class {
            nodes: vec![Moments::new(features); 2 * members.len().div_ceil(GROUP)],
            members,
        };
        Self {
            firsts: members.iter().map(|own| own[0]).collect(),
            roots: vec![vec![0.0; members.len()]; packed::len(features + 1)],
            classes: members.into_iter().map(class).collect(),
            groups,
            centre: Vec::new(),
            step: None,
            of_group: ShiftedSums::new(features),
        }
    }

    /// Moves on to the `step` at which `cursor` stands.
    pub fn update(&mut self, cursor: &mut FeatureCursor, batch: &mut FeatureBatch, step: usize) {
        let block = &cursor.block;
        let mut changed = match self.step.replace(step) {
            Some(last) => {
                let changed = block.changed_receivers(last + 1..step + 1);
                changed.map(|receiver| self.groups[receiver as usize]).collect()
            }
            None => {
                block.anchors(step)[block.features(Role::Receiver)].clone_into(&mut self.centre);
                self.groups.clone()
            }
        };
        changed.sort_unstable();
        changed.dedup();
        for own in changed.chunk_by(|a, b| a.0 == b.0) {
            self.renew(own[0].0 as usize, own.iter().map(|it| it.1 as usize), cursor, batch);
        }
    }

    fn renew(
        &mut self,
        class: usize,
        groups: impl Iterator<Item = usize>,
        cursor: &mut FeatureCursor,
        batch: &mut FeatureBatch,
    ) {
        let (Class { members, nodes }, sums) = (&mut self.classes[class], &mut self.of_group);
        let (own, zeros) = (Vec::from_iter(0..self.centre.len()), vec![0.0; self.centre.len()]);
        let (leaves, mut stale) = (nodes.len() / 2, BTreeSet::new());
        for group in groups {
            let receivers = &members[group * GROUP..members.len().min((group + 1) * GROUP)];
            sums.clear();
            batch.start(receivers.len());
            batch.extend(cursor.features(Role::Receiver, receivers), &self.centre);
            batch.add_to(sums);
            nodes[leaves + group].set(&sums.values, sums.shift, &own, &zeros, &zeros);
            stale.insert((leaves + group) / 2);
        }
        while let Some(node) = stale.pop_last().filter(|&node| node > 0) {
            let (above, children) = nodes.split_at_mut(2 * node);
            above[node].copy_from(&children[0]);
            above[node].merge(&children[1]);
            stale.insert(node / 2);
        }
        let Moments { log_total, mean, covariance, .. } = &nodes[1];
        let values = [log_total].into_iter().chain(mean).chain(covariance);
        self.roots.iter_mut().zip_eq(values).for_each(|(column, &value)| column[class] = value);
    }

    /// Sets `all` to the sums over the rows from `sender` to all actors, as if none were a cell.
    /// The `anchors` are those of the receivers' features and of the pair features.
    pub fn sum(
        &self,
        sender: u32,
        anchors: [&[f64]; 2],
        (cursor, batch): (&mut FeatureCursor, &mut FeatureBatch),
        all: &mut ShiftedSums,
    ) {
        let gaps = Vec::from_iter(self.centre.iter().zip(anchors[0]).map(|(a, b)| a - b));
        let (means, covariances) = self.roots[1..].split_at(gaps.len());
        all.clear();
        for first in (0..self.firsts.len()).step_by(BATCH) {
            let own = first..self.firsts.len().min(first + BATCH);
            let means = means.iter().map(|column| &column[own.clone()]);
            batch.start_classes(&self.roots[0][own.clone()], means, &gaps);
            if !anchors[1].is_empty() {
                batch.extend(cursor.pair_features(sender, &self.firsts[own.clone()]), anchors[1]);
            }
            let weights = batch.add_to(all);
            for ((k, l), column) in packed::entries(gaps.len()).zip(covariances) {
                all.values[packed::at(k + 1, l + 1)] += packed::dot(weights, &column[own.clone()]);
            }
        }
    }
}
