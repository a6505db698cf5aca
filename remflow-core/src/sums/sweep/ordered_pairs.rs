//! Each class of senders' sums over all receivers, by the [`PairOrder`] of a block.
//!
//! One walk goes up the values and one goes down. Each keeps running sums over the receivers that it
//! has passed, and a sender reads them off where it stands. A feature that depends on the sender is
//! measured there from the value that it has between equals, so no large terms cancel.

use pulp::Simd;

use super::features::{Features, LaneSteps, OWNERS, StripRaw};
use super::lanes::{self, Lanes, ZERO};
use super::pair_table::{PairTable, reordered};
use super::pairs::ActorGroups;
use crate::data::Side;
use crate::design::{PairOrder, Role, RowBlock};
use crate::math::{Buffer, Isa, LANES, Order, with_simd};

/// A bit for each lane.
type Mask = u32;
const ALL_LANES: Mask = (1 << LANES) - 1;

/// A class of actors, in the lanes in which it has this value.
struct Spell {
    value: f64,
    side: Side,
    class: u32,
    lanes: Mask,
}

/// For each value of a batch: what is added to the comparing features, and its factor.
struct Shifts {
    amounts: Vec<Lanes>,
    factors: [Lanes; OWNERS],
    order: Order,
}

pub(super) struct OrderedPairs {
    leaf: usize,
    comparing: Features,
    reads_sender: [Vec<bool>; 2],
    others: PairTable,
    /// For each sum of a sender, its place if the comparing features come before the others.
    places: Vec<usize>,
    /// The number of the receivers' own features.
    of_receivers: usize,
    spells: Vec<Spell>,
    /// Those of the running sums, of a receiver who joins them, and of a sender who reads them.
    shifts: [Shifts; 3],
    /// For each class of receivers among the other features, the sums of (1, the receiver's
    /// features, the comparing features).
    running: Buffer,
    of_spell: Buffer,
    isa: Isa,
}

impl OrderedPairs {
    pub fn new(block: &RowBlock, compared: &PairOrder, order: Order, isa: Isa) -> Self {
        let (own, of_receivers) = (&compared.comparing, block.features(Role::Receiver).len());
        let amounts = || vec![ZERO; own.features.len() * OWNERS];
        Self {
            leaf: compared.leaf(),
            comparing: Features::of_pairs(block, &own.program, own.features.clone(), isa),
            reads_sender: compared.reads_sender.clone(),
            others: PairTable::new(
                block,
                &compared.others,
                of_receivers + own.features.len(),
                order,
                isa,
            ),
            places: reordered(
                block,
                own.features.iter().chain(&compared.others.features).copied(),
                order,
            ),
            of_receivers,
            spells: Vec::new(),
            shifts: [(); 3].map(|()| Shifts { amounts: amounts(), factors: [ZERO; OWNERS], order }),
            running: Buffer::default(),
            of_spell: Buffer::default(),
            isa,
        }
    }

    pub fn open(&mut self, block: &RowBlock, beta: &[f64], steps: LaneSteps) {
        self.comparing.open(block, beta, steps);
        self.others.features.open(block, beta, steps);
    }

    /// Adds to the `partners` of each class of senders its sums of (1, the receiver's features, pair
    /// features) over all receivers. Returns a bound on the factors.
    pub fn add(
        &mut self,
        classes: &[ActorGroups; 2],
        raw: &StripRaw,
        partners: &mut [Lanes],
    ) -> f64 {
        let of_others =
            self.others.fill(classes.each_ref().map(|it| &it.firsts[..]), raw, self.isa);
        let mut spells = std::mem::take(&mut self.spells);
        spells.clear();
        // Receivers come first among equals, so the walk up counts those and the walk down does not.
        classes.iter().rev().for_each(|own| add_spells(own, self.leaf, raw, &mut spells));
        spells.sort_by(|a, b| a.value.total_cmp(&b.value));
        let up = self.walk(&spells, 0, &classes[1], partners);
        spells.reverse();
        let down = self.walk(&spells, 1, &classes[1], partners);
        self.spells = spells;
        of_others * up.max(down)
    }

    /// Returns a bound on the factors, and on how much a running sum may have grown after it underflowed.
    fn walk(
        &mut self,
        spells: &[Spell],
        direction: usize,
        receivers: &ActorGroups,
        partners: &mut [Lanes],
    ) -> f64 {
        let stops = Vec::from_iter(spells.chunk_by(|a, b| a.value == b.value));
        // Where nobody has a value, a lane stays at the one before. It starts at its first.
        let mut values =
            [stops.iter().rev().fold(ZERO, |later, own| moved_to(own, later)); OWNERS + 1];
        let ([width, count], classes) = (self.others.widths, self.others.classes[1].firsts.len());
        let (mut growth, mut largest) = ([1.0; LANES], 1f64);
        lanes::zeros(&mut self.running, classes * width);
        lanes::zeros(&mut self.of_spell, count);
        for stops in stops.chunks(OWNERS) {
            values[0] = values[OWNERS];
            (0..stops.len()).for_each(|at| values[at + 1] = moved_to(stops[at], values[at]));
            self.compute_shifts(&values[..=stops.len()], direction);
            with_simd!(self.isa, |simd| {
                for (at, spells) in stops.iter().enumerate() {
                    let [of_sums, joining, reading] = &self.shifts;
                    let running = &mut lanes::view_mut(&mut self.running)[..classes * width];
                    of_sums.apply(simd, at, 1 + self.of_receivers, running, width);
                    growth = lanes::mul(simd, growth, of_sums.factors[at]);
                    growth = lanes::max(simd, growth, [1.0; LANES]);
                    growth = lanes::max(simd, growth, joining.factors[at]);
                    let read = lanes::max(simd, reading.factors[at], [1.0; LANES]);
                    largest = largest.max(lanes::greatest(simd, lanes::mul(simd, growth, read)));
                    for spell in *spells {
                        match spell.side {
                            Side::Receiver => self.join(simd, at, spell, receivers),
                            Side::Sender => self.read(simd, at, spell, partners),
                        }
                    }
                }
            });
        }
        largest
    }

    /// Adds a class of `receivers`, which has the value `at` of the batch, to the running sums.
    #[inline(always)]
    fn join(&mut self, simd: impl Simd, at: usize, spell: &Spell, receivers: &ActorGroups) {
        let ([width, _], class) = (self.others.widths, spell.class as usize);
        let own = &mut lanes::view_mut(&mut self.of_spell)[..width];
        own[..receivers.width].copy_from_slice(receivers.totals(class));
        own[receivers.width..].fill(ZERO);
        self.shifts[1].apply(simd, at, 1 + self.of_receivers, own, width);
        let (first, share) =
            (self.others.classes[1].classes[class] as usize * width, share_of(spell.lanes));
        for (sum, &own) in
            lanes::view_mut(&mut self.running)[first..][..width].iter_mut().zip(&*own)
        {
            *sum = lanes::mul_add(simd, share, own, *sum);
        }
    }

    /// Adds the running sums to the `partners` of a class of senders, which has the value `at`.
    #[inline(always)]
    fn read(&mut self, simd: impl Simd, at: usize, spell: &Spell, partners: &mut [Lanes]) {
        let ([width, count], class) = (self.others.widths, spell.class as usize);
        let [senders, receivers] = &self.others.classes;
        let own = &mut lanes::view_mut(&mut self.of_spell)[..count];
        let items = (0..receivers.firsts.len()).map(|class| (class * width, class));
        self.others.sum(
            simd,
            senders.classes[class] as usize,
            items,
            lanes::view(&self.running),
            own,
        );
        self.shifts[2].apply(simd, at, 1 + self.of_receivers, own, count);
        let share = share_of(spell.lanes);
        for (sum, &place) in partners[class * count..].iter_mut().zip(&self.places) {
            *sum = lanes::mul_add(simd, share, own[place], *sum);
        }
    }

    /// For all but the first of some successive `values`.
    fn compute_shifts(&mut self, values: &[Lanes], direction: usize) {
        let (before, own) = (&values[..values.len() - 1], &values[1..]);
        let (features, reads_sender) = (&mut self.comparing, &self.reads_sender[direction]);
        let count = reads_sender.len();
        with_simd!(self.isa, |simd| {
            let [of_sums, joining, reading] = &mut self.shifts;
            features.run_on_values([own, before]);
            for (at, amounts) in of_sums.amounts.chunks_mut(count).take(own.len()).enumerate() {
                features.read(simd, at, amounts);
            }
            features.run_on_values([own, own]);
            for (at, k) in itertools::iproduct!(0..own.len(), 0..count) {
                let (equal, place) = (features.centred(simd, k, at), at * count + k);
                let step = lanes::sub(simd, of_sums.amounts[place], equal);
                [of_sums.amounts[place], joining.amounts[place], reading.amounts[place]] =
                    if reads_sender[k] { [step, ZERO, equal] } else { [ZERO, equal, ZERO] };
            }
            for Shifts { amounts, factors, .. } in &mut self.shifts {
                for (factor, amounts) in factors[..own.len()].iter_mut().zip(amounts.chunks(count))
                {
                    *factor = features.predictor(simd, amounts);
                }
                self.isa.exp(factors[..own.len()].as_flattened_mut());
            }
        });
    }
}

impl Shifts {
    /// Applies one of them to sets of `width` sums, whose comparing features begin at `first`.
    #[inline(always)]
    fn apply(&self, simd: impl Simd, at: usize, first: usize, all: &mut [Lanes], width: usize) {
        let count = self.amounts.len() / OWNERS;
        let amounts = &self.amounts[at * count..][..count];
        if amounts.iter().all(lanes::is_zero) {
            return;
        }
        for sums in all.chunks_mut(width) {
            for (feature, &amount) in (first..).zip(amounts) {
                lanes::shift_feature(simd, self.order, sums, feature, amount);
            }
            for sum in sums {
                *sum = lanes::mul(simd, *sum, self.factors[at]);
            }
        }
    }
}

fn add_spells(classes: &ActorGroups, leaf: usize, raw: &StripRaw, spells: &mut Vec<Spell>) {
    for (class, &actor) in (0..).zip(&classes.firsts) {
        let spell = |value: f64, lanes: Mask| Spell { value, side: classes.side, class, lanes };
        if let Some(bits) = raw.actors.still_bit(actor, leaf) {
            spells.push(spell(f64::from_bits(bits), ALL_LANES));
            continue;
        }
        let (mut values, mut first) = (ZERO, 0);
        raw.actors.load(actor, leaf, &mut values);
        for alike in values.chunk_by(|a, b| a == b) {
            spells.push(spell(alike[0], ((1 << alike.len()) - 1) << first));
            first += alike.len();
        }
    }
}

/// The value of some `spells` in their lanes, and what there was `before` in the others.
fn moved_to(spells: &[Spell], before: Lanes) -> Lanes {
    match spells.iter().fold(0, |all, it| all | it.lanes) {
        ALL_LANES => [spells[0].value; LANES],
        lanes => {
            std::array::from_fn(
                |it| if lanes >> it & 1 == 1 { spells[0].value } else { before[it] },
            )
        }
    }
}

/// 1 in some lanes, and 0 in the others.
#[inline(always)]
fn share_of(lanes: Mask) -> Lanes {
    std::array::from_fn(|lane| f64::from(lanes >> lane & 1))
}
