//! From a formula to named columns: types, standardisation and interactions, once for all effects.

use itertools::Itertools;
use rayon::prelude::*;

use super::meaning::ColumnTerms;
use super::names::Names;
use super::sets;
use super::standardise::{first_step_with, standard, standardised};
use crate::data::{History, Process};
use crate::design::{Expr, Part, RiskSets};
use crate::effects::{Built, Call, Context, EventFilter, Notes, Operands, Setup};
use crate::formula::{Family, Formula, Memory, Scaling, TypeSplit};
use crate::support::{Control, Result, Warning, limits, refuse};

/// The name of the column of ones.
pub(super) const BASELINE: &str = "baseline";

#[derive(Clone)]
pub(super) struct Column {
    pub name: String,
    /// Its expression for each block of rows.
    pub blocks: Vec<Expr>,
    pub terms: ColumnTerms,
}

impl Column {
    /// One of several that a main effect has for the types.
    fn variant(&self, name: String, variant: &str, blocks: Vec<Expr>) -> Self {
        let mut terms = self.terms.clone();
        terms.factors[0].1 = format!("{variant}/{}", terms.factors[0].1);
        Self { name, blocks, terms }
    }
}

/// The risk sets in which effects are followed.
pub(super) struct EffectRiskSets<'a> {
    pub part: Part,
    pub risk_sets: &'a RiskSets,
    /// In a duration model, the process and the risk sets of the active effects.
    pub active: Option<(Process, &'a RiskSets)>,
    /// Whether the likelihood can tell a baseline.
    pub has_baseline: bool,
}

impl EffectRiskSets<'_> {
    fn of(&self, call: &Call) -> Result<(&RiskSets, EventFilter)> {
        let name = call.effect.name;
        if call.effect.senders_only && self.part != Part::Sender {
            refuse!("{name}() applies to the sender_effects of an actor model only");
        }
        match (call.effect.family, self.active) {
            (Family::Active, Some((process, active))) => Ok((active, Some((process, true)))),
            (Family::Active, None) => refuse!("{name}() applies to duration models only"),
            (_, active) => Ok((self.risk_sets, active.map(|(process, _)| (process, false)))),
        }
    }

    /// The values of a call, with its scaling. With a `kind`, only events of that type count.
    fn scaled(&self, call: &Call, kind: Option<u32>, setup: Setup) -> Result<(Built, Notes)> {
        let (risk_sets, filter) = self.of(call)?;
        let (built, mut notes) =
            Context::new(setup, self, (risk_sets, filter), call, kind).build()?;
        let mut scale = |expr: Expr| match call.scaling {
            _ if self.part == Part::Sender && (expr.reads().receiver || expr.reads().cell) => {
                refuse!(
                    "depends on the receiver, so it belongs in receiver_effects, not in sender_effects"
                )
            }
            Scaling::Standardised if risk_sets.is_choice() && is_of_sender(&expr) => {
                refuse!(
                    "describes only the sender, so it belongs in sender_effects; in a product it takes no scaling='std'"
                )
            }
            Scaling::Standardised if expr.reads().set => {
                refuse!("scaling='std' does not apply to the value of a whole set")
            }
            Scaling::Standardised => {
                let rows = &sets::rows_to_standardise(risk_sets, &expr);
                match setup.is_forecast {
                    true => Ok(standard(rows, expr, &mut notes)),
                    false => standardised(rows, expr, setup.control),
                }
            }
            _ => Ok(expr),
        };
        let finish = |expr| sets::with_over(call, self.part, &risk_sets.history, scale(expr)?);
        let built = built.try_map(finish).map_err(|error| error.within(call.effect.name))?;
        Ok((built, notes))
    }

    /// Why the likelihood has no coefficient for a main effect, which can then only enter products.
    fn cancels(&self, call: &Call, main: &[Column]) -> Option<&'static str> {
        let mut exprs = main.iter().flat_map(|column| &column.blocks);
        match self.risk_sets.is_given_sender() && exprs.all(is_of_sender) {
            true if self.part.is_by_event() => Some(
                "describes only the sender, so it belongs in sender_effects, or here in an interaction",
            ),
            true => {
                Some("describes only the actor who chooses, so it can only enter an interaction")
            }
            false => (call.effect.cancels && self.part.is_ordinal(&self.risk_sets.history))
                .then_some(
                    "is the same on all rows, so in ordinal time it can only enter an interaction",
                ),
        }
    }
}

fn is_of_sender(expr: &Expr) -> bool {
    let reads = expr.reads();
    reads.sender && !reads.receiver && !reads.cell
}

impl Operands for EffectRiskSets<'_> {
    fn build(&self, call: &Call, setup: Setup) -> Result<(Built, Notes)> {
        self.scaled(call, None, setup)
    }

    fn first_step_with(
        &self,
        risk_sets: &RiskSets,
        indicator: Expr,
        control: &Control,
    ) -> Result<Option<usize>> {
        first_step_with(risk_sets, indicator, control)
    }
}

/// The columns of one formula.
pub(super) fn build(
    sets: &EffectRiskSets,
    formula: &Formula,
    setup: Setup,
    notes: &mut Notes,
) -> Result<Vec<Column>> {
    let (history, control) = (&sets.risk_sets.history, setup.control);
    let has_baseline = sets.has_baseline && formula.intercept() != Some(false);
    let (types, blocks) = (history.types(), history.riskset().blocks());
    let (calls, positions, interactions) = distinct_calls(history, formula, &mut notes.warnings)?;
    notes.warnings.extend(shared_half_life(&calls));
    let widths = calls.iter().map(|call| types.len().saturating_pow(call.split as u32));
    let mut count =
        widths.fold(interactions.len() + usize::from(has_baseline), usize::saturating_add);
    limits::check("the number of statistics", count, limits::STATISTICS)?;

    // One walk for each call and type. A "separate" factor enters a product with all types.
    let is_factor = |index: usize| interactions.iter().any(|factors| factors.contains(&index));
    let kinds = |index: usize, call: &Call| {
        let pooled = call.split == TypeSplit::Ignore
            || (call.split == TypeSplit::Separate && is_factor(index));
        let split = if call.split == TypeSplit::Ignore { 0 } else { types.len() as u32 };
        (0..split).map(Some).chain(pooled.then_some(None))
    };
    let tasks: Vec<_> = calls
        .iter()
        .enumerate()
        .flat_map(|(index, call)| kinds(index, call).map(move |kind| (call, kind)))
        .collect();
    control.begin("statistics", tasks.len());
    let walk = |&(call, kind): &(&Call, Option<u32>)| {
        let result = sets
            .scaled(call, kind, setup)
            .map(|(built, notes)| (named(call, built, blocks), notes));
        control.advance(1);
        result
    };
    let mut results = tasks.par_iter().with_max_len(1).map(walk).collect::<Vec<_>>().into_iter();

    // Only the intercept is called `baseline`, also in a model without one.
    let mut names = Names::default();
    let (name, terms) = (names.take(BASELINE), ColumnTerms::default());
    let baseline = Column { name, blocks: vec![Expr::constant(1.0); blocks], terms };
    let mut columns = Vec::from_iter(has_baseline.then_some(baseline));
    let mut as_factor = Vec::new();
    for (index, call) in calls.iter().enumerate() {
        let mut walked = Vec::new();
        for result in results.by_ref().take(kinds(index, call).count()) {
            let (columns, its_notes) = result?;
            walked.extend(columns);
            notes.append(its_notes);
        }
        walked.iter_mut().for_each(|column| column.terms.factors[0].0 = positions[index]);
        let (mut main, mut factor) = split_by_type(call, walked, types);
        main.iter_mut().for_each(|column| column.name = names.take(&column.name));
        if call.split == TypeSplit::Ignore {
            factor.clone_from(&main);
        }
        match sets.cancels(call, &main) {
            _ if call.effect.is_offset && is_factor(index) => {
                refuse!("offset() cannot enter an interaction; multiply inside it")
            }
            Some(reason) if !is_factor(index) => refuse!("{}() {reason}", call.effect.name),
            Some(_) => {}
            None => columns.extend(main),
        }
        as_factor.push(factor);
    }
    let products = interactions.iter().map(|factors| {
        factors.iter().map(|&index| as_factor[index].len()).fold(1, usize::saturating_mul)
    });
    count = products.fold(columns.len(), usize::saturating_add);
    limits::check("the number of statistics", count, limits::STATISTICS)?;
    for factors in &interactions {
        let products = factors.iter().map(|&index| &as_factor[index]).multi_cartesian_product();
        columns.extend(products.map(product).map(|it| Column { name: names.take(&it.name), ..it }));
    }

    let is_end = matches!(sets.active, Some((Process::End, _)));
    columns.iter_mut().for_each(|column| column.terms.is_end = is_end);
    Ok(columns)
}

/// Estimated half-lives are known by the names of their effects.
fn shared_half_life(calls: &[Call]) -> Option<Warning> {
    let estimated = calls.iter().filter(|call| call.memories == [Memory::Estimated]);
    let label = estimated.map(Call::label).duplicates().next()?;
    Some(Warning::input(format!(
        "the effects named {label} share one half-life; for one each, tell them apart with name="
    )))
}

/// Each distinct call in order of first mention, the term of that mention, and each distinct
/// product as positions among the calls.
type Distinct = (Vec<Call>, Vec<usize>, Vec<Vec<usize>>);

fn distinct_calls(
    history: &History,
    formula: &Formula,
    warnings: &mut Vec<Warning>,
) -> Result<Distinct> {
    let (mut calls, mut terms, mut positions) = (Vec::new(), Vec::new(), Vec::new());
    for (at, term) in formula.terms().iter().enumerate() {
        let mut call = Call::new(term, history.unit_seconds(), warnings)?;
        let (possible, reason) = match call.split {
            TypeSplit::Ignore => (TypeSplit::Ignore, ""),
            _ if history.types().is_empty() => (TypeSplit::Ignore, "the events have no types"),
            TypeSplit::Interact if history.model() == crate::data::Model::Actor => {
                refuse!(
                    "{}(): consider_type='interact' does not apply to actor models; use 'separate'",
                    call.effect.name
                )
            }
            TypeSplit::Interact if history.riskset().blocks() == 1 => {
                (TypeSplit::Separate, "the risk set is not extended by type")
            }
            split => (split, ""),
        };
        if possible != call.split {
            let (name, asked) = (call.effect.name, call.split);
            warnings.push(Warning::input(format!(
                "{name}(): consider_type='{asked}' is taken as '{possible}', since {reason}"
            )));
            call.split = possible;
        }
        positions.push(calls.iter().position(|known| *known == call).unwrap_or_else(|| {
            calls.push(call);
            terms.push(at);
            calls.len() - 1
        }));
        limits::check("the number of statistics", calls.len(), limits::STATISTICS)?;
    }
    for factors in formula.interactions() {
        if factors.is_empty() || factors.iter().any(|&term| term >= positions.len()) {
            refuse!("a product names a term that the formula does not have");
        }
        limits::check("the number of factors in a product", factors.len(), limits::FACTORS)?;
    }
    let products = formula
        .interactions()
        .iter()
        .map(|factors| factors.iter().map(|&term| positions[term]).sorted().collect());
    Ok((calls, terms, products.unique().collect()))
}

fn named(call: &Call, built: Built, blocks: usize) -> Vec<Column> {
    let named = match built {
        Built::Shared(named) => {
            named.into_iter().map(|(suffix, expr)| (suffix, vec![expr; blocks])).collect()
        }
        Built::ByBlock(named) => named,
    };
    let reads_the_past = call.reads_the_past();
    let column = |(suffix, blocks): (String, _)| Column {
        name: call.label() + &suffix,
        blocks,
        terms: ColumnTerms { is_end: false, factors: vec![(0, suffix)], reads_the_past },
    };
    named.into_iter().map(column).collect()
}

/// The columns of a main effect, and those with which it enters a product. `walked` has a column
/// for each type if the call is split, and then those that pool all types.
fn split_by_type(
    call: &Call,
    mut walked: Vec<Column>,
    types: &[String],
) -> (Vec<Column>, Vec<Column>) {
    if call.split == TypeSplit::Ignore {
        return (walked.clone(), walked);
    }
    let pooled = walked.split_off(types.len());
    let by_type = walked.iter().zip(types).enumerate().map(|(at, (column, kind))| {
        column.variant(
            format!("{}.{kind}", column.name),
            &format!("of {at}"),
            column.blocks.clone(),
        )
    });
    if call.split == TypeSplit::Separate {
        return (by_type.collect(), pooled);
    }
    let zero = Expr::constant(0.0);
    let on_rows_of = |(column, (block, kind)): (Column, (usize, &String))| {
        let mut blocks = vec![zero.clone(); types.len()];
        blocks[block] = column.blocks[block].clone();
        column.variant(format!("{}.{kind}", column.name), &format!("on {block}"), blocks)
    };
    let own_type =
        walked.iter().enumerate().map(|(block, column)| column.blocks[block].clone()).collect();
    let main = by_type.cartesian_product(types.iter().enumerate()).map(on_rows_of).collect();
    (main, vec![walked[0].variant(call.label(), "own", own_type)])
}

fn product(factors: Vec<&Column>) -> Column {
    let in_block = |block: usize| {
        // The values of members are multiplied before they are summed over a set.
        let exprs =
            factors.iter().map(|it| it.blocks[block].clone()).sorted_by_key(|it| it.reads().set);
        exprs.fold(Expr::constant(1.0), std::ops::Mul::mul)
    };
    Column {
        name: factors.iter().map(|factor| &factor.name).join(":"),
        blocks: (0..factors[0].blocks.len()).map(in_block).collect(),
        terms: ColumnTerms {
            is_end: false,
            factors: factors.iter().flat_map(|it| it.terms.factors.clone()).collect(),
            reads_the_past: factors.iter().any(|it| it.terms.reads_the_past),
        },
    }
}
