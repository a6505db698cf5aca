//! The statistics as a likelihood in exact time reads them: at the nodes of the waiting times.

use std::sync::Arc;

use super::Statistics;
use crate::data::History;
use crate::design::Steps;
use crate::support::{Control, Result, listed, lock, refuse};

/// What the drifting terms are first taken to add to a predictor, at most. That is a ratio of
/// rates of 3e10.
const USUAL_RANGE: f64 = 24.0;

/// No nodes are made for a wider range, at which a rate is no float.
const WIDEST_RANGE: f64 = 64.0 * USUAL_RANGE;

impl Statistics {
    /// The statistics as their likelihood reads them. In exact time each waiting time is cut
    /// wherever something changes, and decay and recency are read at the nodes of a quadrature
    /// rule. A step is then a node, and its waiting time the node's weight.
    pub fn split(&self, control: &Control) -> Result<Self> {
        self.check_known()?;
        // Two threads may both build it. Holding a lock across rayon's work could deadlock.
        let known = lock(&self.0.split).clone();
        let split = match known {
            Some(split) => split,
            None => {
                let split = self.split_within(self.range(), control)?;
                lock(&self.0.split).get_or_insert(split).clone()
            }
        };
        Ok(split.unwrap_or_else(|| self.clone()))
    }

    /// Statistics with more nodes than [`split`](Self::split) has, if `coefficients` need them.
    pub(crate) fn refined(&self, coefficients: &[f64], control: &Control) -> Result<Option<Self>> {
        let split = self.split(control)?;
        let (observed, drifts) =
            (split.observed(), Vec::from_iter(split.columns().iter().map(|it| it.drifts)));
        if !drifts.contains(&true) || self.is_ordinal() || !self.history().is_continuous() {
            return Ok(None);
        }
        let coefficients = &self.padded(coefficients);
        let range_of = |row: &[f64]| {
            let terms = itertools::izip!(row, coefficients, &drifts).filter(|term| *term.2);
            terms.map(|(value, beta, _)| (value * beta).abs()).sum::<f64>()
        };
        let rows =
            (0..split.steps()).flat_map(|step| observed.at(step).chain([observed.reference(step)]));
        let needed = rows.map(range_of).fold(0.0, f64::max).min(WIDEST_RANGE);
        if needed <= self.range() || !self.moves() {
            return Ok(None);
        }
        // The two are among the largest things in a fit, and need not be held at once.
        drop((split, lock(&self.0.split).take()));
        self.split_within(USUAL_RANGE * (needed / USUAL_RANGE).log2().ceil().exp2(), control)
    }

    /// Those two together.
    pub(crate) fn split_for(&self, coefficients: &[f64], control: &Control) -> Result<Self> {
        self.refined(coefficients, control)?.map_or_else(|| self.split(control), Ok)
    }

    fn range(&self) -> f64 {
        let given = self.provenance().specs.first().and_then(|spec| spec.range);
        given.map_or(USUAL_RANGE, |range| range.clamp(USUAL_RANGE, WIDEST_RANGE))
    }

    /// Whether `other` is a clone.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn is_split(&self) -> bool {
        self.provenance().specs.iter().any(|spec| spec.nodes.is_some())
            || self.0.members.iter().any(Self::is_split)
    }

    /// Whether anything may change during a waiting time that the likelihood has yet to split.
    pub(super) fn moves(&self) -> bool {
        let has_changes =
            |own: &History| own.period().end.is_some() || own.changes_of_rows().next().is_some();
        !(self.is_ordinal() || self.provenance().specs.is_empty() || self.is_split())
            && (!self.provenance().motion.is_none()
                || self.history().runs().iter().any(has_changes))
    }

    /// `None` if they would be the same.
    fn split_within(&self, range: f64, control: &Control) -> Result<Option<Self>> {
        if !self.moves() {
            return Ok(None);
        }
        let (history, provenance, quiet) = (self.history(), self.provenance(), &control.quiet());
        let of_member =
            |own: &Self| Ok(own.split_within(range, quiet)?.unwrap_or_else(|| own.clone()));
        if !history.sequences().is_empty() {
            let split = match self.pool() {
                Some(_) => self.map_members(|_, own| of_member(own), control)?,
                // A sample has forgotten its sequences, and is drawn again with the same seed.
                None => {
                    let points = self.selected_points();
                    let compute = |own: &History, control: &Control| {
                        of_member(&provenance.compute(own, control)?)
                    };
                    provenance.of_sequences_during(
                        history,
                        points[0]..points[points.len() - 1] + 1,
                        compute,
                        control,
                    )?
                }
            };
            return Ok(Some(split.with(|it| {
                it.provenance = it.provenance.changed(|spec| spec.range = Some(range));
                it.split = Some(None).into();
            })));
        }
        let motion = &provenance.motion;
        if history.options().aggregate_time > 1
            && !(motion.ages.is_empty() && motion.drift.is_none())
        {
            refuse!(
                "aggregate_time moves each event by the wait for later ones, which would bias {} in exact \
                 time; round the times instead, or use ordinal=True",
                listed(&motion.terms)
            );
        }
        let points = self.selected_points();
        let points = points[0]..points[points.len() - 1] + 1;
        let new = || control.install(|| Steps::of_waits(history, points, motion, range, control));
        let known = self.0.recordings.as_ref().and_then(|it| it.take_nodes(motion));
        let nodes = known.map_or_else(|| new().map(Arc::new), Ok)?;
        if nodes.are_whole(history) {
            return Ok(None);
        }
        let provenance = provenance
            .changed(|spec| (spec.nodes, spec.range) = (Some(nodes.clone()), Some(range)));
        let split = match &self.0.recordings {
            Some(it) => provenance.specs[0].compute_after(history, Some((self, it)), quiet),
            None => provenance.compute(history, quiet),
        };
        split.map(Some)
    }
}
