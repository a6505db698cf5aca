//! The part of a model that chooses sets, at one moment of a history.

use itertools::Itertools;

use super::values::LiveValues;
use crate::data::Dyad;
use crate::design::{
    BATCH, Choice, DyadValues, Expr, Guide, Leaves, Machine, Program, SetProgram, SetReader,
    SetsNow,
};
use crate::math::Isa;
use crate::sums::SetRates;
use crate::support::Result;

pub(super) struct LiveSets {
    pub reader: SetReader,
    pub guide: Guide,
    /// For each actor. One without events has a fixed effect of −∞, and cannot.
    pub can_join: Vec<bool>,
    machines: [Machine; 2],
    /// With a 1 for each offset.
    beta: Vec<f64>,
}

impl LiveSets {
    pub fn new(
        exprs: &[Expr],
        coefficients: &[f64],
        can_join: Vec<bool>,
        leaves: &mut Leaves,
    ) -> Self {
        let program = SetProgram::new(exprs);
        Self {
            reader: SetReader::new(&program),
            guide: Guide::new(can_join.len()),
            can_join,
            machines: program
                .of_dyads
                .each_ref()
                .map(|it| Machine::new(&Program::new(it, leaves), Isa::best())),
            beta: coefficients.iter().copied().pad_using(exprs.len(), |_| 1.0).collect(),
        }
    }

    pub fn rates<'a>(&'a mut self, values: &'a LiveValues, choice: Choice) -> Result<SetRates<'a>> {
        let dyads = Box::new(LiveDyads { values, machines: &mut self.machines });
        SetRates::new(SetsNow { reader: &mut self.reader, dyads, choice }, &self.beta, &self.guide)
    }
}

struct LiveDyads<'a> {
    values: &'a LiveValues,
    machines: &'a mut [Machine; 2],
}

impl DyadValues for LiveDyads<'_> {
    fn read(
        &mut self,
        list: usize,
        dyads: &mut dyn Iterator<Item = Dyad>,
        sink: &mut dyn FnMut(usize, &Machine),
    ) {
        let mut rows = Vec::with_capacity(BATCH);
        loop {
            rows.clear();
            rows.extend(dyads.take(BATCH).map(|dyad| (dyad, self.values.cell(dyad))));
            if rows.is_empty() {
                return;
            }
            self.values.run(&mut self.machines[list], &rows);
            sink(rows.len(), &self.machines[list]);
        }
    }
}
