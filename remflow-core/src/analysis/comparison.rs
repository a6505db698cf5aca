//! Whether two fitted models can be compared: by their criteria, or by a test of one in the other.

use itertools::Itertools;

use crate::design::Part;
use crate::estimate::{Details, Fit, FixedEffect, RandomEffect};
use crate::statistics::Statistics;
use crate::support::{Control, Result, listed, refuse};

/// In what two fits differ, unless their likelihoods are of the same data in the same way. Only
/// then do their criteria compare. Each is given as the parts of its model.
pub fn likelihood_difference(
    one: &[(Statistics, Fit)],
    other: &[(Statistics, Fit)],
) -> Option<&'static str> {
    let kinds = |parts: &[(Statistics, Fit)]| Vec::from_iter(parts.iter().map(|it| it.0.part()));
    if kinds(one) != kinds(other) {
        return Some("the kind of model");
    }
    one.iter().zip(other).find_map(|((rows, fit), (other_rows, other))| {
        let has_ties = rows.observed().flat().1.windows(2).any(|events| events[1] > events[0] + 1);
        // In ordinal time a mixture takes each row as a trial of its own.
        let has_trials =
            |fit: &Fit| rows.is_ordinal() && matches!(fit.details, Some(Details::Mixture(_)));
        if rows.history().is_ordinal() != other_rows.history().is_ordinal() {
            Some("exact or ordinal time")
        } else if rows.history() != other_rows.history() {
            Some("the events, the risk set or the options of remify")
        } else if rows.selected_points() != other_rows.selected_points() {
            Some("the scored time points")
        } else if rows.part() == Part::Set && !rows.sums_like(other_rows) {
            Some("the sample of sets; select_stats() gives a smaller model that of a larger one")
        } else if rows.check_same_rows(other_rows).is_err() {
            Some("the sample or the modelled processes")
        } else if has_trials(fit) != has_trials(other) {
            Some("the likelihood, since an ordinal mixture has its own")
        } else {
            (has_ties && fit.ties != other.ties && !has_trials(fit)).then_some("the rule for ties")
        }
    })
}

/// Refuses a `small` model that is not a special case of the `large` one on the same rows.
pub(crate) fn check_nested(
    (small, small_fit): &(Statistics, Fit),
    (large, large_fit): &(Statistics, Fit),
    control: &Control,
) -> Result<()> {
    let (mut places, mut constraints) = (Vec::new(), Vec::new());
    for k in 0..small.names().len() {
        let candidates = || 0..large.names().len();
        let within = candidates().filter_map(|l| Some((l, small.within(k, large, l)?)));
        let mut place = within.min_by_key(|it| it.1.len()).map(|(l, own)| {
            constraints.extend(own);
            l
        });
        for l in candidates() {
            if place.is_none() && small.has_values_of(k, large, l, control)? {
                place = Some(l);
            }
        }
        places.push(place);
    }
    let lacking = places.iter().zip(small.names()).filter(|it| it.0.is_none()).map(|it| it.1);
    let lacking = Vec::from_iter(lacking);
    if !lacking.is_empty() {
        let is_named = lacking.iter().any(|name| large.names().contains(name));
        let hint = if is_named {
            "; its statistic of that name has other arguments, memory or data"
        } else {
            ""
        };
        refuse!("the models are not nested: the second lacks {}{hint}", listed(lacking));
    }
    let is_fixed_in_both =
        |l: usize| (small.own_columns()..places.len()).any(|k| places[k] == Some(l));
    let frees = places[..small.own_columns()].iter().flatten().any(|&l| l >= large.own_columns());
    if frees || !(large.own_columns()..large.names().len()).all(is_fixed_in_both) {
        refuse!("the models are not nested: the second has an offset that the first lacks");
    }
    if constraints.iter().tuple_combinations().any(|(a, b)| a.0 == b.0 && a != b) {
        refuse!(
            "the models are not nested: effects that share a half-life in the second do not in the first"
        );
    }
    for term in fixed_terms(small_fit) {
        if !fixed_terms(large_fit).iter().any(|other| other.group.key() == term.group.key()) {
            refuse!(
                "the models are not nested: the second lacks fixed effects of '{}'",
                term.group
            );
        }
    }
    for term in random_terms(small_fit) {
        let holds = |other: &RandomEffect| {
            let has =
                |column: &Option<usize>| other.columns.contains(&column.and_then(|k| places[k]));
            term.group.key() == other.group.key() && term.columns.iter().all(has)
        };
        if !random_terms(large_fit).iter().any(holds) {
            refuse!(
                "the models are not nested: the second lacks random effects of '{}'",
                term.group
            );
        }
    }
    Ok(())
}

fn random_terms(fit: &Fit) -> &[RandomEffect] {
    if let Some(Details::Random(terms)) = &fit.details { terms } else { &[] }
}

fn fixed_terms(fit: &Fit) -> &[FixedEffect] {
    if let Some(Details::Fixed(effects)) = &fit.details { &effects.terms } else { &[] }
}
