//! The statistics of several sequences, one after another.

use std::ops::Range;

use itertools::Itertools;
use rayon::prelude::*;

use super::Statistics;
use super::arrays::Arrays;
use super::provenance::Provenance;
use crate::data::{History, gathered};
use crate::design::{Design, Motion, Observed, RowCursor, RowSource, Sequences};
use crate::support::{Control, Result, Warning, counted, listed, refuse};

impl Statistics {
    /// The same statistics of one of the history's [`sequences`](History::sequences).
    pub(crate) fn of_sequence(&self, index: usize, control: &Control) -> Result<Self> {
        let Some(sequence) = self.history().sequences().get(index) else {
            refuse!("the history has {}", counted(self.history().sequences().len(), "sequence"));
        };
        if self.provenance().specs.is_empty() {
            refuse!("your own matrices cannot be split by sequence");
        }
        self.provenance().compute(sequence, control)
    }

    /// Follows each of some `sequences` of `whole` that has a time point from `first` on.
    pub(super) fn of_sequences(
        whole: &History,
        sequences: &[History],
        first: usize,
        compute: impl Fn(&History, &Control) -> Result<Self> + Sync,
        control: &Control,
    ) -> Result<Self> {
        let is_scored = |own: &&History| {
            (first.max(1) - 1..own.time_points())
                .any(|point| own.end_points().is_some() || own.scorable(point).next().is_some())
        };
        let (scored, short): (Vec<_>, Vec<_>) = sequences.iter().partition(is_scored);
        if scored.is_empty() {
            refuse!(
                "nothing to score: first is {first}, and no sequence has an event at risk from there on"
            );
        }
        control.begin("statistics", scored.len());
        let of_sequence = |own: &&History| {
            let found =
                compute(own, &control.quiet()).map_err(|error| error.about(&own.member().name()));
            control.advance(1);
            found
        };
        let members: Vec<_> =
            control.install(|| Ok(scored.par_iter().map(of_sequence).collect()))?;
        let members: Vec<_> = members.into_iter().collect::<Result<_>>()?;
        let mut warnings = gathered(members.iter().map(|own| (own.history(), own.warnings())));
        warnings.extend((!short.is_empty()).then(|| {
            let labels = listed(short.iter().map(|own| &own.member().label));
            Warning::input(format!(
                "nothing is scored in {}, since first is {first}: {labels}",
                counted(short.len(), "sequence")
            ))
        }));
        Self::pooled(whole, members, warnings, control)
    }

    /// The pool of what `change` makes of each member.
    pub(super) fn map_members(
        &self,

        change: impl Fn(usize, &Self) -> Result<Self> + Sync,
        control: &Control,
    ) -> Result<Self> {
        let members = self.0.members.par_iter().enumerate().map(|(at, own)| change(at, own));
        let members: Vec<_> = control.install(|| Ok(members.collect()))?;
        Self::pooled(
            self.history(),
            members.into_iter().collect::<Result<_>>()?,
            Vec::new(),
            control,
        )
    }

    fn pooled(
        whole: &History,
        members: Vec<Self>,
        warnings: Vec<Warning>,
        control: &Control,
    ) -> Result<Self> {
        let first = members[0].clone();
        if let Some(other) = members.iter().find(|own| own.names() != first.names()) {
            let [one, other] = [&first, other].map(|own| {
                format!("{} has {}", own.history().member().name(), listed(own.names()))
            });
            refuse!("the sequences must have the same statistics, but {one}, and {other}");
        }
        let observed = Observed::joined(
            members.iter().map(|own| (own.observed(), own.history().member().first_point)),
        );
        let mut provenance = first.provenance().clone();
        let remarks = members.iter().flat_map(|own| {
            own.provenance()
                .remarks
                .iter()
                .map(|it| format!("{}: {it}", own.history().member().name()))
        });
        provenance.remarks = remarks.collect();
        // Each member splits its own waiting times. The whole need only know whether any does.
        for own in members.iter().map(|own| &own.provenance().motion) {
            provenance.motion.append(&Motion {
                cuts: Vec::new(),
                grids: Vec::new(),
                restarts: Vec::new(),
                drift: Default::default(),
                ages: own.ages.clone(),
                terms: own.terms.clone(),
            });
            if provenance.motion.is_none() {
                provenance.motion.append(own);
            }
        }
        let source = RowSource::Sequences(Sequences::new(
            members.iter().map(|it| Design::clone(it)).collect(),
        ));
        let design = Design::new(whole, first.part(), first.columns().to_vec(), source, observed);
        let joined = Self::assemble(design, provenance).with(|it| it.members = members);
        let joined = if matches!(first.source(), RowSource::Stored(_)) {
            joined.joined_samples(control)?
        } else {
            joined
        };
        Ok(joined.with(|it| it.warnings = warnings))
    }

    /// Samples are rows like any others, whichever sequence they come from.
    fn joined_samples(&self, control: &Control) -> Result<Self> {
        let (pool, steps) = (self.pool().expect("it is a pool"), 0..self.steps());
        let mut cursor = RowCursor::new(self);
        let matrices =
            Vec::from_iter(steps.clone().map(|step| cursor.rows(step).matrix().to_owned()));
        let weights = steps
            .clone()
            .map(|step| pool.at(step))
            .map(|(own, step)| own.weights(step).map(Into::into));
        let arrays = Arrays {
            weights: weights.collect(),
            guided: pool
                .members
                .iter()
                .map(Design::guided)
                .collect::<Option<Vec<_>>>()
                .map(|it| it.concat()),
            ids: Some(steps.clone().map(|step| self.row_ids(step)).try_collect()?),
            provenance: self.provenance().clone(),
            ..self.arrays_of(
                steps,
                self.columns().to_vec(),
                matrices.iter().map(|it| it.view()).collect(),
            )
        };
        Self::from_arrays(self.history(), &arrays, control)
    }
}

impl Provenance {
    /// The statistics of some time points alone: of whole sequences, if the history has any.
    pub fn compute_during(
        &self,
        history: &History,
        points: Range<usize>,
        control: &Control,
    ) -> Result<Statistics> {
        if !history.sequences().is_empty() {
            return self.of_sequences_during(
                history,
                points,
                |own, control| self.compute(own, control),
                control,
            );
        }
        let own = |spec: &mut super::specification::ModelSpec| {
            (spec.options.first, spec.options.last) = (points.start + 1, Some(points.end));
        };
        self.changed(own).compute(history, control)
    }

    /// The pool of what `compute` makes of each sequence that has one of `points`.
    pub(super) fn of_sequences_during(
        &self,
        history: &History,
        points: Range<usize>,
        compute: impl Fn(&History, &Control) -> Result<Statistics> + Sync,
        control: &Control,
    ) -> Result<Statistics> {
        let index = |point| history.sequence_at(point).map_or(0, |own| own.member().index);
        let sequences = &history.sequences()[index(points.start)..=index(points.end - 1)];
        let first = self.specs.first().map_or(1, |spec| spec.options.first);
        Statistics::of_sequences(history, sequences, first, compute, control)
    }
}
