//! Fits a small model: `cargo run -p remflow-core --example fit`.

use remflow_core::{Control, Events, History, Statistics, fit};

fn main() -> remflow_core::Result<()> {
    let senders = "ann bo ann bo cy ann di cy ann bo di ann cy di bo ann".split(' ');
    let receivers = "bo ann bo ann di cy cy di bo cy ann di ann cy ann bo".split(' ');
    let times: Vec<f64> = (1..=16).map(f64::from).collect();

    let control = Control::default();
    let events = Events::new(times, senders, receivers);
    let history = History::new(&events, &Default::default(), &control)?;
    let formula = "~ inertia(transform='log1p') + psABBA()".parse()?;
    let statistics = Statistics::new(&history, &formula, &Default::default(), &control)?;
    println!("{}", fit(&statistics, &Default::default(), &control)?);
    Ok(())
}
