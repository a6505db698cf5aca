//! Recipes without the data that their columns do not read, which must not end up in a file.

use std::sync::Arc;

use super::Statistics;
use super::meaning::ColumnTerms;
use super::provenance::Provenance;
use super::specification::ModelSpec;
use crate::data::{Covariates, History};
use crate::effects::Call;
use crate::formula::{Family, Term, Value};

impl Statistics {
    /// The columns of [`attr_events`](super::StatisticsOptions::attr_events) that they read.
    pub fn event_variables(&self) -> Vec<String> {
        let trimmed = self.provenance().trimmed(self.history());
        let names = |spec: &Arc<ModelSpec>| match &spec.options.attr_events {
            Some(Covariates::Table(table)) => table.names(),
            _ => Vec::new(),
        };
        trimmed.specs.iter().flat_map(names).collect()
    }
}

impl Provenance {
    /// The same columns, from only the tables and variables that they read.
    pub fn trimmed(&self, history: &History) -> Self {
        let mut trimmed = self.clone();
        for at in 0..self.specs.len() {
            trimmed.drop_unpicked_covariates(at, history);
            Arc::make_mut(&mut trimmed.specs[at]).drop_unread_variables(history);
        }
        trimmed
    }

    /// A formula keeps its terms when some of its columns are picked.
    fn drop_unpicked_covariates(&mut self, at: usize, history: &History) {
        let (Some(column_terms), old) = (self.column_terms.get_mut(at), self.specs[at].clone())
        else {
            return;
        };
        // A sample from an older file does not say what its columns are made of.
        if self.columns.iter().any(|&(spec, column)| spec == at && column >= column_terms.len()) {
            return;
        }
        let spec = Arc::make_mut(&mut self.specs[at]);
        for (is_end, formula) in [(false, &mut spec.formula), (true, &mut spec.end_formula)] {
            let Some(formula) = formula else { continue };
            let calls = Vec::from_iter(formula.terms().iter().map(|term| old.call(term, history)));
            let picked = self.columns.iter().filter(|it| it.0 == at);
            let picked =
                picked.filter_map(|it| column_terms.get(it.1)).filter(|it| it.is_end == is_end);
            let used =
                Vec::from_iter(picked.flat_map(|it| &it.factors).filter_map(|it| calls.get(it.0)));
            let is_needed = |call: &Option<Call>| {
                call.as_ref().is_none_or(|it| !it.with_operands().into_iter().any(reads_data))
                    || used.contains(&call)
            };
            let is_kept = Vec::from_iter(calls.iter().map(is_needed));
            let stays = |terms_of: &ColumnTerms| {
                terms_of.is_end != is_end
                    || terms_of.factors.iter().all(|it| is_kept.get(it.0) == Some(&true))
            };
            for (_, column) in self.columns.iter_mut().filter(|it| it.0 == at) {
                *column = column_terms.iter().take(*column).filter(|it| stays(it)).count();
            }
            column_terms.retain(stays);
            let places = formula.retain(&is_kept);
            let own = column_terms.iter_mut().filter(|it| it.is_end == is_end);
            own.flat_map(|it| &mut it.factors).for_each(|(term, _)| *term = places[*term]);
        }
    }
}

fn reads_data(call: &Call) -> bool {
    call.effect.family == Family::Covariate
        || call.text("variable").is_some()
        || !call.networks().is_empty()
}

impl ModelSpec {
    fn drop_unread_variables(&mut self, history: &History) {
        let (old, mut shared, mut networks) = (self.clone(), Vec::new(), Vec::new());
        let trim = |term: &mut Term| {
            let Some(call) = old.call(term, history) else { return };
            let variables = Vec::from_iter(call.text("variable"));
            let values =
                term.positional.iter_mut().chain(term.named.iter_mut().map(|it| &mut it.1));
            for value in values {
                if let Value::Covariates(own) = value {
                    *own = own.only(&variables, history).into();
                }
            }
            for call in call.with_operands() {
                shared.extend(
                    call.shared_data()
                        .map(|table| (table, call.text("variable").map(String::from))),
                );
                networks.extend(call.networks().into_iter().flatten().map(String::from));
            }
        };
        let formulas = [&mut self.formula, &mut self.end_formula].into_iter().flatten();
        formulas.flat_map(|formula| formula.terms_mut()).for_each(trim);
        let options = &mut self.options;
        options.networks.retain(|name, _| networks.contains(name));
        for network in options.networks.values_mut() {
            shared
                .extend(network.event_variable().map(|name| ("event_attr", Some(name.to_owned()))));
            network.drop_unread_columns(history);
        }
        let tables = [
            ("attr_actors", &mut options.attr_actors),
            ("attr_dyads", &mut options.attr_dyads),
            ("event_attr", &mut options.attr_events),
            ("table", &mut options.attr_clock),
        ];
        for (parameter, table) in tables {
            let readers = Vec::from_iter(shared.iter().filter(|it| it.0 == parameter));
            let variables = Vec::from_iter(readers.iter().filter_map(|it| it.1.as_deref()));
            *table =
                table.take().filter(|_| !readers.is_empty()).map(|it| it.only(&variables, history));
        }
    }
}
