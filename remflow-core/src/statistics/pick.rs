//! New statistics from the columns of others.

use std::sync::Arc;

use itertools::Itertools;
use ndarray::{ArrayView1, Axis};

use super::Statistics;
use super::arrays::Arrays;
use super::names::Names;
use super::provenance::Provenance;
use crate::data::History;
use crate::design::{ColumnInfo, Design, Expr, Part, TapeColumns};
use crate::support::{Control, Result, limits, refuse};

impl Statistics {
    /// The columns `picks`, each a position in `sources` and a column there.
    ///
    /// All sources must have the same history, time points and rows. A repeated name gets `#2`.
    pub fn pick(sources: &[Self], picks: &[(usize, usize)], control: &Control) -> Result<Self> {
        Self::pick_as(sources, picks, &[], control)
    }

    /// Every column of `sources` once, and the names of those that repeat an earlier one.
    pub fn bind(sources: &[Self], control: &Control) -> Result<(Self, Vec<String>)> {
        sources.iter().try_for_each(|other| sources[0].check_same_rows(other))?;
        let (mut picks, mut repeated) = (Vec::<(usize, usize)>::new(), Vec::new());
        for (at, source) in sources.iter().enumerate() {
            'columns: for (k, name) in source.names().iter().enumerate() {
                for (other, l) in picks.iter().map(|&(other, l)| (&sources[other], l)) {
                    if source.is_defined_like(k, other, l) == Some(true)
                        || (*name == other.names()[l]
                            && source.has_values_of(k, other, l, control)?)
                    {
                        repeated.push(name.clone());
                        continue 'columns;
                    }
                }
                picks.push((at, k));
            }
        }
        Ok((Self::pick(sources, &picks, control)?, repeated))
    }

    /// Picks columns under these `names`, if there is one for each.
    pub(super) fn pick_as(
        sources: &[Self],
        picks: &[(usize, usize)],
        names: &[String],
        control: &Control,
    ) -> Result<Self> {
        let Some(first) = sources.first() else { refuse!("there are no statistics to pick from") };
        limits::check("the number of statistics", picks.len(), limits::STATISTICS)?;
        let lacks = |&(source, k): &(usize, usize)| {
            sources.get(source).is_none_or(|it| k >= it.names().len())
        };
        if picks.iter().any(lacks) {
            refuse!("a column is picked that the statistics do not have");
        }
        sources[1..].iter().try_for_each(|other| first.check_same_rows(other))?;
        let is_offset = |&(source, k): &(usize, usize)| k >= sources[source].own_columns();
        let picks = &Vec::from_iter(picks.iter().copied().sorted_by_key(is_offset));
        let names = match names.len() == picks.len() {
            true => Names::distinct(names),
            false => Names::distinct(picks.iter().map(|&(source, k)| &sources[source].names()[k])),
        };
        sources.iter().try_for_each(Self::check_known)?;
        let provenance = Provenance { names: names.clone(), ..joined_provenance(sources, picks) };
        if provenance.specs.is_empty() && sources.iter().any(|source| source.moves()) {
            refuse!(
                "these statistics or their rows change between events, so they cannot be joined with \
                 your own matrices, which have one value for each wait; pass those to userStat()"
            );
        }
        if sources.iter().all(|source| source.pool().is_some()) {
            let of_member = |at: usize, _: &Self| {
                let members = Vec::from_iter(sources.iter().map(|it| it.0.members[at].clone()));
                Self::pick_as(&members, picks, &names, control)
            };
            return first.map_members(of_member, control);
        }
        let describe = |(&(source, k), name): (&(usize, usize), String)| ColumnInfo {
            name,
            ..sources[source].columns()[k].clone()
        };
        let columns = picks.iter().zip(names).map(describe).collect();
        if let Some(rows) = sources.iter().map(|it| it.set_rows()).collect::<Option<Vec<_>>>() {
            let design = control.install(|| super::sets::picked(&rows, picks, columns, control))?;
            return Ok(Self::assemble(design, provenance));
        }
        let designs: Option<Vec<_>> = sources.iter().map(|it| it.tape_columns()).collect();
        let Some(designs) = designs else {
            return Self::pick_values(sources, picks, columns, provenance, control);
        };
        let (risk_sets, log_counts) = (&designs[0].risk_sets, designs[0].log_counts.clone());
        let block = |block: usize| {
            picks.iter().map(|&(source, k)| designs[source].exprs[block][k].clone()).collect()
        };
        let exprs = (0..risk_sets.blocks()).map(block).collect();
        let design = control.install(|| {
            Design::of_tape(columns, TapeColumns::new(risk_sets, exprs, log_counts)?)
        })?;
        Ok(Self::assemble(design, provenance))
    }

    /// Whether `other` has the same history, rows and names, and the same values for all events.
    pub fn is_like(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || (self.check_same_rows(other).is_ok()
                && self.names() == other.names()
                && self.observed().values == other.observed().values)
    }

    /// The history of the parts of one model.
    pub(crate) fn history_of_parts(parts: &[Self]) -> Result<&History> {
        match parts {
            [only] => Ok(only.history()),
            [a, b]
                if a.part() == Part::Sender
                    && b.part().is_by_event()
                    && a.history() == b.history() =>
            {
                Ok(a.history())
            }
            _ => refuse!("the statistics are not the parts of one model of one history"),
        }
    }

    /// Whether `other` is of the same events, whatever its sample.
    pub(crate) fn scores_like(&self, other: &Self) -> bool {
        let processes = |it: &Self| it.provenance().specs.first().map(|spec| spec.processes());
        (self.history(), self.part(), processes(self), self.selected_points())
            == (other.history(), other.part(), processes(other), other.selected_points())
    }

    pub(crate) fn check_same_rows(&self, other: &Self) -> Result<()> {
        if self.history() != other.history() || self.part() != other.part() {
            refuse!("the statistics come from different histories or models");
        }
        let is_same = match (self.tape_columns(), other.tape_columns()) {
            _ if self.observed().points != other.observed().points => false,
            (Some(one), Some(other)) => one.risk_sets.has_rows_of(&other.risk_sets),
            // The statistics of sets can be read again on any sample.
            _ if self.set_rows().is_some() && other.set_rows().is_some() => true,
            _ if self.pool().is_some() && other.pool().is_some() => self
                .0
                .members
                .iter()
                .zip(&other.0.members)
                .all(|(one, other)| one.check_same_rows(other).is_ok()),
            _ => (0..self.steps()).all(|step| {
                self.observed().rows(step) == other.observed().rows(step)
                    && self.row_ids(step) == other.row_ids(step)
                    && self.weights(step) == other.weights(step)
            }),
        };
        if !is_same {
            refuse!(
                "the statistics differ in their time points or rows; give them the same first, last and sample"
            );
        }
        Ok(())
    }

    fn pick_values(
        sources: &[Self],
        picks: &[(usize, usize)],
        columns: Vec<ColumnInfo>,
        provenance: Provenance,
        control: &Control,
    ) -> Result<Self> {
        let stacks: Vec<_> =
            sources.iter().map(|source| source.stacked(None, control)).collect::<Result<_>>()?;
        let values =
            ndarray::Array2::from_shape_fn((stacks[0].nrows(), picks.len()), |(row, at)| {
                stacks[picks[at].0][[row, picks[at].1]]
            });
        let like = sources.iter().find(|source| source.is_stored()).unwrap_or(&sources[0]);
        Self::from_arrays(
            like.history(),
            &Arrays { provenance, ..like.arrays_with(columns, values.view()) },
            control,
        )
    }

    /// Arrays with the rows of these statistics, and the stacked `values`.
    pub(crate) fn arrays_with<'a>(
        &'a self,
        columns: Vec<ColumnInfo>,
        mut values: ndarray::ArrayView2<'a, f64>,
    ) -> Arrays<'a> {
        let take = |step: usize| {
            let matrix;
            (matrix, values) = values.split_at(Axis(0), self.rows_at(step) as usize);
            matrix
        };
        self.arrays_of(0..self.steps(), columns, (0..self.steps()).map(take).collect())
    }

    /// Arrays with the rows of some steps.
    pub(super) fn arrays_of<'a>(
        &'a self,
        steps: std::ops::Range<usize>,
        columns: Vec<ColumnInfo>,
        matrices: Vec<ndarray::ArrayView2<'a, f64>>,
    ) -> Arrays<'a> {
        let steps = || steps.clone();
        let observed = steps().map(|step| self.observed().rows(step).to_vec()).collect();
        Arrays {
            weights: steps().map(|step| self.weights(step).map(ArrayView1::from)).collect(),
            ids: steps().map(|step| self.stored_ids(step).map(<[u64]>::to_vec)).collect(),
            points: Some(self.observed().points[steps()].to_vec()),
            waiting_times: Some(self.observed().waiting_times[steps()].to_vec()),
            guided: self.guided().map(|all| all[steps()].to_vec()),
            part: self.part(),
            columns: columns.clone(),
            ..Arrays::new(columns.into_iter().map(|it| it.name).collect(), matrices, observed)
        }
    }

    /// A duration design less `centre` on the rows of each statistic's own process.
    pub(crate) fn shifted(&self, centre: &[f64], control: &Control) -> Result<Self> {
        if let Some(whole) = self.whole() {
            let centre =
                Vec::from_iter(centre.iter().copied().pad_using(whole.names().len(), |_| 0.0));
            return whole.shifted(&centre, control)?.for_estimators(control);
        }
        let Some(columns) = self.tape_columns() else {
            return self.map_members(|_, own| own.shifted(centre, control), control);
        };
        let mut exprs = columns.exprs.clone();
        for (block, exprs) in exprs.iter_mut().enumerate() {
            for (k, expr) in exprs.iter_mut().enumerate() {
                if self.process_of(k) == Some(columns.risk_sets.kind.process(block).0) {
                    *expr = expr.clone() - Expr::constant(centre[k]);
                }
            }
        }
        let columns = TapeColumns::new(&columns.risk_sets, exprs, columns.log_counts.clone())?;
        self.with_values(
            columns,
            Provenance { shift: centre.to_vec(), ..self.provenance().clone() },
        )
    }
}

fn joined_provenance(sources: &[Statistics], picks: &[(usize, usize)]) -> Provenance {
    let (mut provenance, mut specs_before) = (Provenance::default(), Vec::new());
    if sources.iter().any(|source| source.provenance().specs.is_empty()) {
        return provenance;
    }
    for source in sources {
        specs_before.push(provenance.specs.len());
        provenance.specs.extend(source.provenance().specs.iter().map(Arc::clone));
        provenance.column_terms.extend(source.provenance().column_terms.iter().cloned());
        provenance.column_terms.resize(provenance.specs.len(), Vec::new());
    }
    for &(source, k) in picks {
        let (spec, column) = sources[source].provenance().columns[k];
        provenance.columns.push((specs_before[source] + spec, column));
    }
    sources.iter().for_each(|source| provenance.motion.append(&source.provenance().motion));
    provenance.remarks =
        sources.iter().flat_map(|it| it.provenance().remarks.clone()).unique().collect();
    provenance
}
