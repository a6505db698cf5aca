//! Closure: the weight of the two-step connections between i and j (Butts 2008).

use Direction::{Against, Along};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::data::{Dyad, Side};
use crate::effects::context::Context;
use crate::effects::memory::{DyadChange, Tally, TimePointUpdate, Weight, WeightChange};
use crate::effects::on_demand::{OnDemand, PartnerWeights, total};
use crate::effects::{Built, Effect, Parameter, ParameterKind};
use crate::formula::Family::Counts;
use crate::formula::Over;
use crate::support::{Result, quoted, refuse};

pub(super) const COMBINE: Parameter = Parameter::named(
    "combine",
    ParameterKind::OneOf(&["min", "product"]),
    "A path weighs the 'min' or the 'product' of its legs.",
);
const PARAMETERS: &[Parameter] = &[
    Parameter::new(
        "unique",
        ParameterKind::Flag(false),
        "Count each path once, whatever the weights of its legs.",
    ),
    COMBINE,
    Parameter::named(
        "network",
        ParameterKind::Networks,
        "The name of a network, or two names: for the leg at the sender, and for that at the receiver.",
    ),
];

pub(super) const OTP: Effect = Effect::new(
    Counts,
    "otp",
    "Outgoing two-paths: the sender has contacted someone who has contacted the receiver.",
    "sum over h of min(A(i,h), A(h,j))",
    |cx| two_paths(cx, Along, Along),
)
.defined_by("Butts 2008")
.one_mode_only()
.with_legs(2)
.taking(PARAMETERS);

pub(super) const ITP: Effect = Effect::new(
    Counts,
    "itp",
    "Incoming two-paths: the receiver has contacted someone who has contacted the sender.",
    "sum over h of min(A(j,h), A(h,i))",
    |cx| two_paths(cx, Against, Against),
)
.defined_by("Butts 2008")
.one_mode_only()
.with_legs(2)
.taking(PARAMETERS);

pub(super) const OSP: Effect = Effect::new(
    Counts,
    "osp",
    "Outgoing shared partners: both actors have contacted the same others.",
    "sum over h of min(A(i,h), A(j,h))",
    |cx| two_paths(cx, Along, Against),
)
.defined_by("Butts 2008")
.one_mode_only()
.with_legs(2)
.taking(PARAMETERS);

pub(super) const ISP: Effect = Effect::new(
    Counts,
    "isp",
    "Incoming shared partners: both actors have been contacted by the same others.",
    "sum over h of min(A(h,i), A(h,j))",
    |cx| two_paths(cx, Against, Along),
)
.defined_by("Butts 2008")
.one_mode_only()
.with_legs(2)
.taking(PARAMETERS);

pub(super) const SP: Effect = Effect::new(
    Counts,
    "sp",
    "Shared partners: both actors have met the same others.",
    "sum over h of min(A(i,h), A(j,h))",
    |cx| two_paths(cx, Along, Along),
)
.defined_by("remstats")
.undirected_only()
.with_legs(2)
.taking(PARAMETERS);

pub(super) const CLOSURE: Effect = Effect::new(
    Counts,
    "closure",
    "Whether the members of a set have met the same others.",
    "mean of sp(u,v) over the pairs in J",
    |cx| two_paths(cx, Along, Along)?.try_map(|it| Ok(it.over(Over::Mean, false))),
)
.defined_by("Lerner and Lomi 2022")
.of_sets()
.undirected_only()
.with_legs(2);

pub(super) const SP_UNIQUE: Effect = Effect {
    name: "spUnique",
    summary: "The number of shared partners.",
    value: "sp(unique=TRUE)",
    ..SP
}
.taking(&[])
.replaced_by("sp(unique=TRUE)");

/// How the events of a leg point, on the way from i over h to j.
#[derive(Clone, Copy)]
enum Direction {
    Along,
    Against,
}

impl Direction {
    fn leg(self, event: Dyad) -> Dyad {
        match self {
            Along => event,
            Against => event.reversed(),
        }
    }
}

/// The weight of a path from those of two of its parts.
#[inline]
pub(super) fn joined(multiplies: bool, one: Weight, other: Weight) -> Weight {
    if multiplies { one.times(other) } else { one.min(other) }
}

/// For each actor h, the legs between h and others whose weight is not zero.
#[derive(Clone)]
struct Legs {
    of: Vec<Vec<(u32, Weight)>>,
    positions: FxHashMap<Dyad, usize>,
}

impl Legs {
    fn new(actors: usize) -> Self {
        Self { of: vec![Vec::new(); actors], positions: FxHashMap::default() }
    }

    fn set(&mut self, middle: u32, end: u32, weight: Weight) {
        let legs = &mut self.of[middle as usize];
        let at = *self.positions.entry(Dyad::new(middle, end)).or_insert(legs.len());
        if at == legs.len() {
            legs.push((end, weight));
        }
        legs[at].1 = weight;
        if weight.value == 0.0 {
            legs.swap_remove(at);
            self.positions.remove(&Dyad::new(middle, end));
            self.positions.extend(legs.get(at).map(|&(moved, _)| (Dyad::new(middle, moved), at)));
        }
    }

    /// Calls `apply` with each far end of a path through `middle` whose other leg makes `weight`.
    fn for_each_path(
        &self,
        middle: u32,
        weight: WeightChange,
        multiplies: bool,
        mut apply: impl FnMut(u32, WeightChange),
    ) {
        let legs = &self.of[middle as usize];
        let path = |leg: Weight| WeightChange {
            old: joined(multiplies, weight.old, leg),
            new: joined(multiplies, weight.new, leg),
        };
        legs.iter().for_each(|&(end, leg)| apply(end, path(leg)));
        // A negative leg is the minimum even where the other leg is absent.
        if !multiplies && (weight.old.value < 0.0 || weight.new.value < 0.0) {
            let is_absent =
                |&end: &u32| end != middle && !self.positions.contains_key(&Dyad::new(middle, end));
            (0..self.of.len() as u32)
                .filter(is_absent)
                .for_each(|end| apply(end, path(Weight::default())));
        }
    }
}

/// The legs on both sides of each middle actor.
#[derive(Clone)]
struct OpenPaths {
    directions: [Direction; 2],
    multiplies: bool,
    into: Legs,
    out_of: Legs,
}

impl OpenPaths {
    fn new(actors: usize, directions: [Direction; 2], multiplies: bool) -> Self {
        Self { directions, multiplies, into: Legs::new(actors), out_of: Legs::new(actors) }
    }

    /// Hands `apply` the change in each path of which `tie` is one of the marked `legs`, and whose
    /// ends are both kept.
    #[inline]
    fn set(
        &mut self,
        tie: Dyad,
        weight: WeightChange,
        legs: [bool; 2],
        is_kept: impl Fn(u32) -> bool,
        mut apply: impl FnMut(Dyad, WeightChange),
    ) {
        let mut apply = |i: u32, j: u32, path: WeightChange| {
            if i != j {
                apply(Dyad::new(i, j), path);
            }
        };
        let Dyad { sender: i, receiver: h } = self.directions[0].leg(tie);
        if legs[0] && is_kept(i) && !weight.is_idle() {
            self.out_of.for_each_path(h, weight, self.multiplies, |j, path| apply(i, j, path));
            self.into.set(h, i, weight.new);
        }
        let Dyad { sender: h, receiver: j } = self.directions[1].leg(tie);
        if legs[1] && is_kept(j) && !weight.is_idle() {
            self.into.for_each_path(h, weight, self.multiplies, |i, path| apply(i, j, path));
            self.out_of.set(h, j, weight.new);
        }
    }
}

/// Among fewer actors, even all dyads take little memory.
const MANY_ACTORS: usize = 2000;

/// One hub joins all who lead to it with all whom it leads to, which may be too many dyads.
fn check_hubs(cx: &Context, first: Direction, second: Direction) -> Result<()> {
    let (mut sums, mut legs) =
        (FxHashMap::<(usize, Dyad), Tally>::default(), vec![[0i64; 2]; cx.actor_count()]);
    cx.check_keys(|change| {
        let sum = sums.entry((change.network, change.dyad)).or_default().apply(change.weight);
        let is_leg = legs_of(change, cx.memories.len());
        let gained = i64::from(sum.new.value > 0.0) - i64::from(sum.old.value > 0.0);
        let middles = [first.leg(change.dyad).receiver, second.leg(change.dyad).sender];
        let paths = |(side, middle): (usize, u32)| {
            let legs = &mut legs[middle as usize];
            legs[side] += gained;
            (legs[0] * legs[1] - legs[0].min(legs[1])) as u64
        };
        middles.into_iter().enumerate().filter(|it| is_leg[it.0]).map(paths).max().unwrap_or(0)
    })
}

/// The minimum of two legs is no weight of a path if one is negative: it is negative even where
/// the other leg is absent.
pub(super) fn refuse_negative_ties(cx: &Context) -> Result<()> {
    let (history, mut sums) = (cx.history(), FxHashMap::<(usize, Dyad), Tally>::default());
    if cx.call.is_of_ties() || cx.call.multiplies() || cx.weights().all(|weight| weight >= 0.0) {
        return Ok(());
    }
    cx.walk(|update| {
        for change in &update.changes {
            sums.entry((change.network, change.dyad)).or_default().apply(change.weight);
        }
        for DyadChange { dyad, weight, network } in &update.changes {
            let sum = sums[&(*network, *dyad)].get();
            let size = weight.old.in_units(sum.exponent).abs() + weight.new.in_units(sum.exponent).abs();
            // 0.3 − 0.1 − 0.2 is below 0 only by rounding.
            if sum.value < -1e-12 * size {
                let [sender, receiver] =
                    [dyad.sender, dyad.receiver].map(|id| quoted(&history.actors()[id as usize]));
                refuse!(
                    "the weights from {sender} to {receiver} add up to a negative number, of which no path \
                     can be made; use {}, or a network for each sign", cx.call.ways_without_minimum()
                );
            }
        }
        Ok(())
    })
}

/// What the sum of a tie's weights counts for in a path.
pub(super) fn as_leg(sum: WeightChange, takes_negative: bool) -> WeightChange {
    if takes_negative {
        sum
    } else {
        WeightChange { old: sum.old.positive_part(), new: sum.new.positive_part() }
    }
}

fn two_paths(cx: &Context, first: Direction, second: Direction) -> Result<Built> {
    let (multiplies, networks) = (cx.call.multiplies(), cx.memories.len());
    let takes_negative = cx.setup.takes_negative_paths || multiplies;
    if !takes_negative {
        refuse_negative_ties(cx)?;
    }
    if cx.is_sampled() && networks == 1 && !multiplies {
        let sides = [
            if matches!(first, Along) { Side::Sender } else { Side::Receiver },
            if matches!(second, Along) { Side::Receiver } else { Side::Sender },
        ];
        let has_negative =
            takes_negative && !cx.call.is_of_ties() && cx.weights().any(|weight| weight < 0.0);
        let busy = BusyPaths::new(cx, [first, second], if has_negative { 0 } else { MOST_BUSY });
        let paths =
            Paths { ties: PartnerWeights::new(cx.actor_count()), busy, sides, has_negative };
        return Ok(cx.on_demand(paths, has_negative).into());
    }
    if cx.actor_count() > MANY_ACTORS && cx.history().riskset().is_full() {
        check_hubs(cx, first, second)?;
    }
    let mut sums = vec![FxHashMap::<Dyad, Tally>::default(); networks];
    let mut open = OpenPaths::new(cx.actor_count(), [first, second], multiplies);
    // An undirected row has no sender, so its paths through two networks count from both ends.
    let is_both_ways = networks > 1 && !cx.history().riskset().is_directed();
    let mut changed = Vec::new();
    let paths = cx.count_cells(move |change, cells| {
        let sum = sums[change.network].entry(change.dyad).or_default().apply(change.weight);
        changed.clear();
        let apply = |dyad: Dyad, path: WeightChange| {
            if !path.is_idle() {
                changed.push((dyad, path));
                changed.extend(is_both_ways.then_some((dyad.reversed(), path)));
            }
        };
        open.set(
            change.dyad,
            as_leg(sum, takes_negative),
            legs_of(change, networks),
            |_| true,
            apply,
        );
        cells.apply_all(&changed);
    })?;
    Ok(paths.into())
}

/// Which legs a change in one of so many `networks` is of.
fn legs_of(change: &DyadChange, networks: usize) -> [bool; 2] {
    [change.network == 0, change.network == networks - 1]
}

/// A sample follows the paths among this many actors, if they have this many events.
const MOST_BUSY: usize = 512;
const FEWEST_EVENTS: usize = 64;

/// The paths among the busiest actors, which have too many partners to go through for each row.
#[derive(Clone)]
struct BusyPaths {
    /// Each actor's number among them, and their count.
    numbers: Vec<Option<u16>>,
    count: usize,
    open: OpenPaths,
    sums: Vec<Tally>,
}

impl BusyPaths {
    fn new(cx: &Context, directions: [Direction; 2], most: usize) -> Self {
        let (mut events, mut numbers) = (vec![0; cx.actor_count()], vec![None; cx.actor_count()]);
        let log = cx.history().log();
        (0..log.events.len()).flat_map(|it| log.actors(it)).for_each(|it| events[it as usize] += 1);
        let busy = (0..events.len()).filter(|&it| events[it] >= FEWEST_EVENTS);
        let busy = Vec::from_iter(busy.k_largest_by_key(most, |&it| events[it]));
        (0..).zip(&busy).for_each(|(number, &actor)| numbers[actor] = Some(number));
        let (count, open) = (busy.len(), OpenPaths::new(events.len(), directions, false));
        Self { numbers, count, open, sums: vec![Tally::default(); count * count] }
    }

    fn place(numbers: &[Option<u16>], count: usize, dyad: Dyad) -> Option<usize> {
        Some(
            usize::from(numbers[dyad.sender as usize]?) * count
                + usize::from(numbers[dyad.receiver as usize]?),
        )
    }

    fn set(&mut self, tie: Dyad, weight: WeightChange) {
        self.open.set(
            tie,
            weight,
            [true; 2],
            |actor| self.numbers[actor as usize].is_some(),
            |dyad, path| {
                if !path.is_idle()
                    && let Some(place) = Self::place(&self.numbers, self.count, dyad)
                {
                    self.sums[place].apply(path);
                }
            },
        );
    }

    fn get(&self, dyad: Dyad) -> Option<Weight> {
        Some(self.sums[Self::place(&self.numbers, self.count, dyad)?].get())
    }
}

/// The paths of one dyad, from the partners of its less busy actor.
#[derive(Clone)]
struct Paths {
    ties: PartnerWeights,
    busy: BusyPaths,
    /// The side of each of the dyad's actors in its leg.
    sides: [Side; 2],
    has_negative: bool,
}

impl OnDemand for Paths {
    fn update(&mut self, update: &TimePointUpdate) {
        for change in &update.changes {
            self.busy.set(change.dyad, as_leg(self.ties.apply(change), false));
        }
    }

    fn value(&self, dyad: Dyad, unit: Weight) -> f64 {
        if let Some(sum) = self.busy.get(dyad) {
            return total([sum].into_iter(), unit);
        }
        let mut ends = [(self.sides[0], dyad.sender), (self.sides[1], dyad.receiver)];
        ends.sort_by_key(|&(side, actor)| self.ties.count(side, actor));
        let [near, far] = ends;
        let paths = self
            .ties
            .of(near.0, near.1)
            .filter_map(|(middle, leg)| Some(self.ties.between(far.0, far.1, middle)?.min(leg())));
        let paths = paths.map(|path| if self.has_negative { path } else { path.positive_part() });

        // A negative leg is the minimum even where the other leg is absent.
        let both_ways = [(near, far), (far, near)].into_iter().filter(|_| self.has_negative);
        let halves = both_ways.flat_map(|(own, other)| {
            let is_alone = move |middle: u32| {
                middle != other.1 && self.ties.between(other.0, other.1, middle).is_none()
            };
            self.ties
                .of(own.0, own.1)
                .filter(move |it| is_alone(it.0))
                .map(|(_, leg)| leg().min(Weight::default()))
        });
        total(paths.chain(halves), unit)
    }
}
