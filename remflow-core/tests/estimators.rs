//! Each estimator, as a Rust program calls it.

use remflow_core::estimate::{
    AttributeKind, Bayes, ElasticNet, Estimator, RandomTerm, Windows, fit_attribute, fit_windows,
};
use remflow_core::{Control, Events, FitOptions, History, Statistics, fit};

/// Four actors send 300 events at a constant rate. Actor 0 sends five in eight.
fn statistics(formula: &str) -> Statistics {
    let senders = (0..300).map(|event| [0, 1, 0, 0, 2, 0, 3, 0][event % 8]);
    let receivers = senders.clone().zip(0..).map(|(sender, event)| (sender + 1 + event % 3) % 4);
    let events = Events::new(Vec::from_iter((1..=300).map(f64::from)), senders, receivers);
    let history = History::new(&events, &Default::default(), &Control::default()).unwrap();
    Statistics::new(&history, &formula.parse().unwrap(), &Default::default(), &Control::default())
        .unwrap()
}

fn estimate(formula: &str, estimator: Estimator) -> remflow_core::Fit {
    let mut options = FitOptions::default();
    options.estimator = estimator;
    let model = fit(&statistics(formula), &options, &Control::default()).unwrap();
    assert!(model.converged() && model.to_string().contains("baseline"), "{model}");
    model
}

#[test]
fn priors_and_penalties_leave_the_constant_rate() {
    let (mut bayes, mut net) = (Bayes::default(), ElasticNet::default());
    (bayes.iterations, bayes.warm_up, net.lambda) = (300, 100, Some(10.0));
    for model in [
        estimate("~ 1", Estimator::Bayes(bayes)),
        estimate("~ inertia()", Estimator::ElasticNet(net)),
    ] {
        assert!((model.table(0.95).unwrap()[0].estimate + 12f64.ln()).abs() < 0.02);
    }
    let shrunk = estimate("~ inertia()", Estimator::Shrinkage(Default::default()));
    assert!(shrunk.coefficients[1] > 0.0);
}

#[test]
fn random_effects_and_classes_find_the_busy_sender() {
    let plain = estimate("~ 1", Estimator::MaximumLikelihood);
    let random = Estimator::Random(RandomTerm::parse("~ (1 | actor1)").unwrap());
    for estimator in [random, Estimator::Mixture(Default::default())] {
        assert!(estimate("~ 1", estimator).aic() < plain.aic() - 50.0);
    }
}

#[test]
fn windows_and_attributes() {
    let (parts, control) = ([(statistics("~ 1"), FitOptions::default())], Control::default());
    for window in fit_windows(&parts, &Windows::default(), &control).unwrap().windows {
        assert!((window.fits.unwrap()[0].coefficients[0] + 12f64.ln()).abs() < 1e-8);
    }
    let values = Vec::from_iter((0..300).map(f64::from));
    let model = fit_attribute(&[statistics("~ 1")], &values, AttributeKind::Numeric, &control);
    assert!((model.unwrap().coefficients[0] - 150.0).abs() < 1e-10);
}
