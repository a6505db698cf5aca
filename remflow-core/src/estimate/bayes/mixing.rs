//! Rank-normalised split R-hat and effective sample sizes (Vehtari et al. 2021).

use ndarray::{Array2, ArrayView1, ArrayView2, Axis, concatenate, s};
use statrs::distribution::{ContinuousCDF, Normal};
use statrs::statistics::{Data, OrderStatistics, RankTieBreaker};

use crate::estimate::table::central_interval;

/// Correlations are summed up to this lag, which only a chain that is stuck reaches.
const MOST_LAGS: usize = 10_000;

/// R-hat and the effective sizes of bulk and tails, from `chains` chains one after another. They
/// are NaN for chains of fewer than 4 draws, or that never move.
pub(super) fn of(draws: ArrayView1<f64>, chains: usize) -> [f64; 3] {
    let length = draws.len() / chains;
    if length < 4 {
        return [f64::NAN; 3];
    }
    let whole = draws.to_shape((chains, length)).expect("the chains are equally long");
    let halves = [whole.slice(s![.., ..length / 2]), whole.slice(s![.., length - length / 2..])];
    let split = concatenate(Axis(0), &halves).expect("the halves are equally long");
    let median = Data::new(Vec::from_iter(split.iter().copied())).median();
    let (bulk, folded) = (normal_scores(&split), normal_scores(&(&split - median).abs()));
    let (low, high) = central_interval(draws, 0.05);
    let [low, high] =
        [low, high].map(|limit| effective_size(split.mapv(|it| f64::from(it <= limit)).view()));
    [r_hat(&bulk).max(r_hat(&folded)), effective_size(bulk.view()), low.min(high)]
}

fn normal_scores(values: &Array2<f64>) -> Array2<f64> {
    let ranks = Data::new(Vec::from_iter(values.iter().copied())).ranks(RankTieBreaker::Average);
    let score =
        |rank: f64| Normal::standard().inverse_cdf((rank - 0.375) / (values.len() as f64 + 0.25));
    Array2::from_shape_vec(values.dim(), ranks).expect("each value has a rank").mapv(score)
}

/// The mean variance within chains, and the estimate of the variance of the target.
fn variances(chains: ArrayView2<f64>) -> (f64, f64) {
    let (count, length) = (chains.nrows() as f64, chains.ncols() as f64);
    let within = chains.var_axis(Axis(1), 1.0).sum() / count;
    (within, within * (length - 1.0) / length + (chains.sum_axis(Axis(1)) / length).var(1.0))
}

fn r_hat(chains: &Array2<f64>) -> f64 {
    let (within, total) = variances(chains.view());
    (total / within).sqrt()
}

/// By Geyer's initial monotone sequence.
fn effective_size(chains: ArrayView2<f64>) -> f64 {
    let (length, draws, (within, total)) = (chains.ncols(), chains.len() as f64, variances(chains));
    if total == 0.0 {
        return f64::NAN;
    }
    let centred = &chains - (chains.sum_axis(Axis(1)) / length as f64).insert_axis(Axis(1));
    let correlation = |lag: usize| {
        let products =
            centred.outer_iter().map(|it| it.slice(s![lag..]).dot(&it.slice(s![..length - lag])));
        if lag == 0 { 1.0 } else { 1.0 - (within - products.sum::<f64>() / draws) / total }
    };
    let (mut time, mut previous) = (-1.0, f64::INFINITY);
    for lag in (0..(length - 1).min(MOST_LAGS)).step_by(2) {
        let (even, odd) = (correlation(lag), correlation(lag + 1));
        if even + odd <= 0.0 {
            time += even.max(0.0);
            break;
        }
        previous = previous.min(even + odd);
        time += 2.0 * previous;
    }
    draws / time.max(draws.log10().recip())
}

#[cfg(test)]
mod tests {
    use ndarray::Array1;

    use super::*;
    use crate::estimate::bayes::normal_vector;
    use crate::support::random_stream;

    fn autoregression(correlation: f64) -> Array1<f64> {
        let mut draws = normal_vector(40_000, &mut random_stream(1, 0));
        draws.accumulate_axis_inplace(Axis(0), |before, next| *next += correlation * before);
        draws
    }

    #[test]
    fn an_autoregression_has_the_effective_size_of_theory() {
        for correlation in [0.0, 0.8, -0.4] {
            let [r_hat, bulk, _] = of(autoregression(correlation).view(), 4);
            let expected = 40_000.0 * (1.0 - correlation) / (1.0 + correlation);
            assert!(r_hat < 1.005 && (bulk / expected - 1.0).abs() < 0.1, "{r_hat} {bulk}");
        }
    }

    #[test]
    fn r_hat_sees_chains_that_differ_in_place_or_in_spread() {
        for change in [|it: f64| it + 1.0, |it: f64| it * 3.0] {
            let mut draws = autoregression(0.0);
            draws.slice_mut(s![..20_000]).mapv_inplace(change);
            assert!(of(draws.view(), 2)[0] > 1.1);
        }
    }
}
