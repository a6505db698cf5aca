//! `missing="absent"`: the history in which actors are not at risk while they lack an attribute.

use std::sync::Arc;

use super::StatisticsOptions;
use super::build::EffectRiskSets;
use crate::data::{Absence, History, Model, Process};
use crate::design::{DyadRows, Part, RiskSets};
use crate::effects::{Call, Missing, Operands, Setup};
use crate::formula::Formula;
use crate::support::{Control, Result, refuse};

impl StatisticsOptions {
    /// The history on which a model with these `formulas` is fitted. That is `history` itself,
    /// unless [`Missing::Absent`] leaves out some actors. The two parts of an actor model must be
    /// given the one that is made for both formulas. Of a duration model, the second is that of the ends.
    pub fn modelled_history(
        &self,
        history: &History,
        formulas: [Option<&Formula>; 2],
        control: &Control,
    ) -> Result<History> {
        if self.missing != Missing::Absent {
            return Ok(history.clone());
        }
        let mut absences = Vec::new();
        for (own, (formula, process)) in
            itertools::iproduct!(history.runs(), formulas.into_iter().zip(Process::BOTH))
        {
            let found = formula.map_or(Vec::new(), |it| self.absences(own, it, control));
            if history.model() == Model::Duration && process == Process::End && !found.is_empty() {
                refuse!(
                    "missing='absent' does not apply to end_effects, since an active event ends whoever is at risk; use missing='mean'"
                );
            }
            absences.extend(found);
        }
        history.with_absences(absences, control)
    }

    /// Effects that cannot be built are passed over here, and reported with the statistics.
    fn absences(&self, history: &History, formula: &Formula, control: &Control) -> Vec<Absence> {
        let history = &if history.is_of_mutual_choices() {
            history.seen_from_each_side()
        } else {
            history.clone()
        };
        let risk_sets = &RiskSets::new(history, 0..history.time_points(), Arc::new(DyadRows), None);
        let sets = EffectRiskSets { part: Part::Tie, risk_sets, active: None, has_baseline: false };
        // As for a forecast, tables are joined but no events are followed.
        let half_lives = Default::default();
        let recordings = Default::default();
        let setup = Setup { is_forecast: true, ..self.setup(&half_lives, &recordings, control) };
        let calls = formula
            .terms()
            .iter()
            .flat_map(|term| Call::new(term, history.unit_seconds(), &mut Vec::new()));
        let of_call = |call: Call| {
            let built = call.with_operands().into_iter().flat_map(|call| sets.build(call, setup));
            Vec::from_iter(built.flat_map(|(_, notes)| notes.absences))
        };
        calls.flat_map(of_call).collect()
    }
}
