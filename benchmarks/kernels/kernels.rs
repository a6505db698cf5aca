//! One pass of each evaluator on one thread, with the scalar code beside each instruction set.

use criterion::{Criterion, Throughput};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use remflow_core::likelihood::Likelihood;
use remflow_core::likelihood::backend::{Float32, on_each_instruction_set};
use remflow_core::ndarray::Array3;
use remflow_core::statistics::Arrays;
use remflow_core::sums::Evaluator;
use remflow_core::{Control, Events, History, HistoryOptions, LikelihoodOptions, Statistics};

const BETA: [f64; 4] = [0.1, -0.2, 0.3, 0.2];
const EFFECTS: [&str; 4] = ["outdegreeSender", "indegreeReceiver", "inertia", "reciprocity"];

fn history(actors: u32, events: u32) -> History {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let dyad = |_| {
        let sender = random.random_range(0..actors);
        (sender, (sender + random.random_range(1..actors)) % actors)
    };
    let (senders, receivers): (Vec<_>, Vec<_>) = (0..events).map(dyad).unzip();
    let events = Events::new(Vec::from_iter((1..=events).map(f64::from)), senders, receivers);
    let mut options = HistoryOptions::default();
    options.ordinal = true;
    History::new(&events, &options, &Control::default()).unwrap()
}

/// Small enough to stay in cache, so that arithmetic is timed and not memory.
fn arrays() -> Statistics {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let x = Array3::from_shape_simple_fn((50, 2450, 4), || random.random_range(-2.0..2.0));
    let names = EFFECTS.map(String::from).to_vec();
    let arrays = Arrays::new(names, x.outer_iter().collect(), vec![vec![0]; 50]);
    Statistics::from_arrays(&history(50, 50), &arrays, &Control::default()).unwrap()
}

fn design(arguments: &str) -> Statistics {
    let formula = EFFECTS.map(|effect| format!("{effect}({arguments})")).join(" + ");
    let (history, formula) = (history(100, 2000), formula.parse().unwrap());
    Statistics::new(&history, &formula, &Default::default(), &Control::default()).unwrap()
}

fn main() {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    let decay = "transform='log1p', memory='decay', memory_value=100";
    let float64: fn() -> _ = on_each_instruction_set;
    for (name, statistics, evaluator, backends) in [
        ("dense float64", arrays(), Evaluator::Dense, float64),
        ("dense float32", arrays(), Evaluator::Dense, Float32::on_each_instruction_set),
        ("sweep", design(decay), Evaluator::Sweep, float64),
        ("incremental", design("transform='log1p'"), Evaluator::Incremental, float64),
    ] {
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Elements(statistics.steps() as u64));
        for backend in backends() {
            let (mut options, control) = (LikelihoodOptions::default(), Control::with_threads(1));
            (options.backend, options.evaluator) = (backend, evaluator);
            let mut likelihood = Likelihood::new(&statistics, &options, &control).unwrap();
            group.bench_function(likelihood.plan().simd.clone(), |bencher| {
                bencher.iter(|| likelihood.at(&BETA, &control).unwrap());
            });
        }
    }
    criterion.final_summary();
}
