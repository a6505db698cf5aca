//! The margins where values move at every step, with the 16 steps of a strip in the lanes.
//!
//! A row's rate is the product of its two actors' factors, times that of their classes plus what its
//! cell has beyond that. So an actor's rate is its own factor times a sum over its partners.

use std::ops::Range;

use itertools::izip;

use super::by_changes::LOST;
use super::dual::Dual;
use super::dual_lanes::DualLanes;
use super::features::Features;
use super::walk::Block;
use super::{DIRECTIONS, Parameters, Sums};
use crate::data::Side;
use crate::design::{BATCH, Role};
use crate::math::{Buffer, Isa, LANES, Order, with_simd};
use crate::sums::sweep::Sweep;
use crate::sums::sweep::lanes::{self, Lanes, ZERO, view, view_mut};
use crate::support::{Control, Result};

pub(super) fn bytes_per_thread(block: &Block) -> f64 {
    let raw = 12 * block.rows.tape.cells.owners * (1 + block.rows.tape.cells.leaves);
    (raw + 8 * block.rows.actors() * size_of::<DualLanes<DIRECTIONS>>()) as f64
}

/// `None` if the sums lose their digits.
pub(super) fn of_slab<const N: usize>(
    blocks: &[Block],
    slab: Range<usize>,
    at: &Parameters<N>,
    control: &Control,
) -> Result<Option<Sums<N>>> {
    let beta = Vec::from_iter(at.beta[..at.centre.len()].iter().map(|it| it.value));
    let (mut strips, mut value) =
        (Vec::from_iter(blocks.iter().map(|it| Strip::new(it, at))), Dual::ZERO);
    for first in slab.clone().step_by(LANES) {
        control.check()?;
        let steps = first..slab.end.min(first + LANES);
        strips.iter_mut().for_each(|strip| strip.open(&beta, steps.clone()));
        for (lane, step) in steps.enumerate() {
            let scales =
                Vec::from_iter(strips.iter().map(|it| it.features.scale(&it.block.rows, at, step)));
            let (mut total, mut gross) = (Dual::ZERO, 0.0);
            for (strip, &scale) in strips.iter().zip(&scales).filter(|it| it.1.value != 0.0) {
                total += scale * strip.total.get(lane);
                gross += scale.value * strip.gross[lane];
            }
            if gross > LOST * total.value {
                return Ok(None);
            }
            let weight = at.score(step, total, &mut value);
            strips
                .iter_mut()
                .zip(scales)
                .for_each(|(it, scale)| it.weights.set(lane, weight * scale));
        }
        strips.iter_mut().for_each(Strip::add_margins);
    }
    let mut expected = vec![Dual::ZERO; at.intercepts.len()];
    for (strip, side) in itertools::iproduct!(&strips, Side::BOTH) {
        strip.block.add_to_levels(side, &strip.margins[side as usize], &mut expected);
    }
    Ok(Some(Sums { value, expected, ..Sums::default() }))
}

/// One block at the steps of one strip after another. Its tables are by side and actor.
struct Strip<'a, const N: usize> {
    block: &'a Block,
    sweep: Sweep,
    features: Features<N>,
    /// Whether any direction moves the coefficient of a feature.
    has_slopes: bool,
    /// Those who are in some row.
    actors: [Vec<u32>; 2],
    own_factors: [Vec<Dual<N>>; 2],
    factors: [Vec<DualLanes<N>>; 2],
    /// The sum over an actor's rows, without its own factor, until that is multiplied in.
    rates: [Vec<DualLanes<N>>; 2],
    margins: [Vec<Dual<N>>; 2],
    /// Classes of senders by classes of receivers.
    pairs: Vec<Dual<N>>,
    /// The rate of all rows, and that of the background before any cell is taken out.
    total: DualLanes<N>,
    gross: Lanes,
    /// What turns a rate into expected events. It is 0 past the last step.
    weights: DualLanes<N>,
    exponents: Buffer,
    isa: Isa,
}

impl<'a, const N: usize> Strip<'a, N> {
    fn new(block: &'a Block, at: &Parameters<N>) -> Self {
        let (rows, isa) = (&block.rows, Isa::best());
        let (features, table) = (Features::new(rows, at), || vec![DualLanes::ZERO; rows.actors()]);
        let in_rows =
            |is_in: &Vec<bool>| (0..).zip(is_in).filter(|it| *it.1).map(|it| it.0).collect();
        Self {
            block,
            sweep: Sweep::new(rows, Vec::new(), Order::Score, isa),
            has_slopes: features.coefficients.iter().any(|it| it.slopes != [0.0; N]),
            features,
            actors: rows.in_rows.each_ref().map(in_rows),
            own_factors: block.own_factors(at),
            factors: [table(), table()],
            rates: [table(), table()],
            margins: [(); 2].map(|()| vec![Dual::ZERO; rows.actors()]),
            pairs: vec![Dual::ZERO; block.layout.class_counts.iter().product()],
            total: DualLanes::ZERO,
            gross: ZERO,
            weights: DualLanes::ZERO,
            exponents: Buffer::zeros(BATCH),
            isa,
        }
    }

    fn open(&mut self, beta: &[f64], steps: Range<usize>) {
        self.sweep.open_plain(beta, steps.clone(), &self.actors);
        self.features.anchor(self.block, steps.start, &mut self.pairs);
        (self.total, self.gross, self.weights) = (DualLanes::ZERO, ZERO, DualLanes::ZERO);
        Side::BOTH.into_iter().for_each(|side| self.set_factors(side));
        for side in Side::BOTH {
            match self.block.rows.has_background {
                true => self.set_background(side),
                false => self.rates[side as usize].fill(DualLanes::ZERO),
            }
        }
        self.add_cells(steps);
        with_simd!(self.isa, |simd| {
            for (actors, factors, rates) in izip!(&self.actors, &self.factors, &mut self.rates) {
                for &actor in actors {
                    let mut rate = DualLanes::ZERO;
                    rate.add_product(simd, &factors[actor as usize], &rates[actor as usize]);
                    rates[actor as usize] = rate;
                }
            }
            for &sender in &self.actors[0] {
                self.total.add_scaled(simd, [1.0; LANES], &self.rates[0][sender as usize]);
            }
        });
    }

    fn set_factors(&mut self, side: Side) {
        let (at, coefficients) =
            (side as usize, &self.features.coefficients[self.block.rows.features(side.into())]);
        with_simd!(self.isa, |simd| {
            for &actor in &self.actors[at] {
                let ((weight, features), own) =
                    (self.sweep.actor(side, actor), &self.own_factors[at][actor as usize]);
                let mut factor = DualLanes {
                    value: lanes::mul(simd, weight, [own.value; LANES]),
                    ..DualLanes::ZERO
                };
                factor.add_slopes(simd, own, weight);
                for (coefficient, &feature) in
                    coefficients.iter().zip(features).take_while(|_| self.has_slopes)
                {
                    factor.add_slopes(simd, coefficient, lanes::mul(simd, factor.value, feature));
                }
                self.factors[at][actor as usize] = factor;
            }
        });
    }

    /// Gives each actor on a side the sum over all other actors as partners.
    fn set_background(&mut self, side: Side) {
        let (layout, own, other) = (&self.block.layout, side as usize, side.other() as usize);
        let pair = |class: usize, partners: usize| {
            let [sender, receiver] =
                if side == Side::Sender { [class, partners] } else { [partners, class] };
            &self.pairs[sender * layout.class_counts[1] + receiver]
        };
        let [mut of_partners, mut sums] =
            [other, own].map(|it| vec![DualLanes::ZERO; layout.class_counts[it]]);
        with_simd!(self.isa, |simd| {
            for (&class, factor) in layout.classes[other].iter().zip(&self.factors[other]) {
                of_partners[class as usize].add_scaled(simd, [1.0; LANES], factor);
            }
            for (class, sum) in sums.iter_mut().enumerate() {
                for (partners, factor) in of_partners.iter().enumerate() {
                    sum.add_multiple(simd, pair(class, partners), factor);
                }
            }
            for (actor, rate) in self.rates[own].iter_mut().enumerate() {
                let [class, as_partner] = [own, other].map(|it| layout.classes[it][actor] as usize);
                *rate = sums[class];
                if side == Side::Sender {
                    self.gross = lanes::mul_add(
                        simd,
                        self.factors[own][actor].value,
                        rate.value,
                        self.gross,
                    );
                }
                rate.add_multiple(simd, &-*pair(class, as_partner), &self.factors[other][actor]);
            }
        });
    }

    fn add_cells(&mut self, steps: Range<usize>) {
        let Self {
            block, sweep, features, has_slopes, factors, rates, pairs, exponents, isa, ..
        } = self;
        let (layout, own) = (&block.layout, block.rows.features(Role::Cell));
        let terms =
            Vec::from_iter(features.coefficients[own.clone()].iter().zip(&features.anchors[own]));
        let [of_senders, of_receivers] = rates;
        sweep.each_live_cell(steps, |dyads, machine| {
            let weights = &mut exponents[..dyads.len() * LANES];
            with_simd!(isa, |simd| {
                weights.fill(0.0);
                for (output, &(coefficient, &anchor)) in terms.iter().enumerate() {
                    for (log, &value) in
                        view_mut(weights).iter_mut().zip(view(machine.output(output)))
                    {
                        let centred = lanes::sub(simd, value, [anchor; LANES]);
                        *log = lanes::mul_add(simd, [coefficient.value; LANES], centred, *log);
                    }
                }
                isa.exp(weights);
                for (at, &weight, dyad) in izip!(0.., view(weights), dyads) {
                    let (sender, receiver) = (dyad.sender as usize, dyad.receiver as usize);
                    let pair = match block.rows.has_background {
                        true => {
                            let [row, column] =
                                [layout.classes[0][sender], layout.classes[1][receiver]];
                            &pairs[row as usize * layout.class_counts[1] + column as usize]
                        }
                        false => &Dual::ZERO,
                    };
                    let value = lanes::sub(simd, weight, [pair.value; LANES]);
                    if !*has_slopes {
                        of_senders[sender].add_scaled(simd, value, &factors[1][receiver]);
                        of_receivers[receiver].add_scaled(simd, value, &factors[0][sender]);
                        continue;
                    }
                    let mut excess = DualLanes { value, ..DualLanes::ZERO };
                    excess.add_slopes(simd, pair, [-1.0; LANES]);
                    for (output, &(coefficient, &anchor)) in terms.iter().enumerate() {
                        let centred =
                            lanes::sub(simd, view(machine.output(output))[at], [anchor; LANES]);
                        excess.add_slopes(simd, coefficient, lanes::mul(simd, weight, centred));
                    }
                    of_senders[sender].add_product(simd, &excess, &factors[1][receiver]);
                    of_receivers[receiver].add_product(simd, &excess, &factors[0][sender]);
                }
            });
        });
    }

    /// To be called once the `weights` of the strip are set.
    fn add_margins(&mut self) {
        with_simd!(self.isa, |simd| {
            for (actors, rates, margins) in izip!(&self.actors, &self.rates, &mut self.margins) {
                for &actor in actors {
                    margins[actor as usize] += self.weights.dot(simd, &rates[actor as usize]);
                }
            }
        });
    }
}
