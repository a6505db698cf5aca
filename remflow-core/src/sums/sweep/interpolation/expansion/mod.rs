//! The background of a block with [`PairArguments`], by interpolation in those.
//!
//! An actor is shared out among the nodes around its argument, with the weights of a polynomial. The
//! nodes then serve as classes, and the background is Σ A_g K_gh B_h over a few dozen of each. An
//! interval keeps A and B of its settled actors as polynomials in the clock, and only a leaf pairs them.
//! Pair features that never move have classes of their own, each with all nodes, and are summed first.

mod panels;
mod table;

use std::ops::Range;
use std::sync::Arc;

use crate::data::{Dyad, Side};
use crate::design::{PairArguments, Reader, RowBlock, SmoothRun};
use crate::math::{Buffer, Isa, LANES, Order, with_simd};
use crate::sums::background::{LARGEST_FACTOR, add_pairs, factors};
use crate::sums::nodes::{Nodes, resample};
use crate::sums::sweep::Sweep;
use crate::sums::sweep::features::{Features, LaneSteps, OWNERS, StripRaw};
use crate::sums::sweep::lanes::{self, Lanes, ZERO, view, view_mut};
use crate::sums::sweep::pair_table::reordered;
use crate::sums::sweep::staged_pairs::StagedPairs;
use crate::sums::sweep::still_pairs::sum_products;
use panels::NODES;
use table::NodeTable;

pub(super) struct Expansion {
    arguments: Arc<PairArguments>,
    reader: Reader,
    /// For each side, its argument if it has one.
    values: [Option<Features>; 2],
    table: NodeTable,
    /// The pair features that move, and the others.
    moving: Features,
    lasting: StagedPairs,
    /// The run and the coefficients that the table is for.
    fitted: (Range<usize>, Vec<f64>),
    /// Whether it resolves them.
    has_table: bool,
    /// False once an argument or a factor has been out of range in the present interval.
    pub is_in_range: bool,
    /// For each side, the number of sums of (1, its features). Then that of the receiver's with the
    /// lasting pair features.
    widths: [usize; 3],
    /// The [`factors`] of those last and the moving features, and those of a whole row.
    factors: [Vec<(u32, u32)>; 2],
    weights: Vec<(usize, Lanes)>,
    sums: Vec<Lanes>,
    order: Order,
    isa: Isa,
}

impl Expansion {
    pub fn new(block: &RowBlock, order: Order, isa: Isa) -> Option<Self> {
        let arguments = block.pair_arguments()?.clone();
        let [senders, receivers] = Side::BOTH.map(|side| block.features(side.into()).len());
        let all = receivers + block.pair_features();
        let known = all - arguments.moving.len();
        let lasting = arguments.groups.iter().flat_map(|it| &it.features);
        let places = reordered(block, lasting.chain(&arguments.moving).copied(), order);
        let mut of_row = factors(0..senders, senders + all, order);
        of_row.iter_mut().for_each(|it| it.1 = places[it.1 as usize] as u32);
        let factors = [factors(0..known, all, order), of_row];
        let (fitted, has_table, is_in_range, weights, sums) = Default::default();
        Some(Self {
            reader: arguments.reader(),
            values: arguments
                .programs
                .each_ref()
                .map(|it| Some(Features::of_program(block, it.as_ref()?, [], isa))),
            table: NodeTable::new(&arguments, order, isa),
            moving: Features::of_pairs(block, &arguments.of_moving, arguments.moving.clone(), isa),
            lasting: StagedPairs::new(block, &arguments.groups, order, isa),
            widths: [senders, receivers, known].map(|own| order.sums(own)),
            arguments,
            factors,
            fitted,
            has_table,
            is_in_range,
            weights,
            sums,
            order,
            isa,
        })
    }

    /// Begins an interval of `run` with these `nodes`, for which `sweep` has been opened. False if
    /// there is no table.
    pub fn open(&mut self, sweep: &Sweep, beta: &[f64], run: &SmoothRun, nodes: &Nodes) -> bool {
        if self.fitted.0 != run.steps || self.fitted.1 != beta {
            self.fitted = (run.steps.clone(), beta.to_vec());
            let first = LaneSteps::new([run.steps.start; LANES]);
            let ranges = self.arguments.ranges(&mut self.reader, run.steps.clone());
            self.moving.open(&sweep.block, beta, first);
            self.has_table = self.table.fit(&self.arguments, &self.moving, ranges);
            self.lasting.open(&sweep.block, beta, first);
        }
        for values in self.values.iter_mut().flatten() {
            values.open(&sweep.block, beta, LaneSteps::new(nodes.steps));
        }
        self.is_in_range = true;
        self.has_table
    }

    /// Starts the totals of a side's nodes from those `above`, read where `weights` are for.
    pub fn inherit(&self, side: Side, weights: &[Lanes; LANES], above: &Buffer, own: &mut Buffer) {
        let (at, classes) = (side as usize, &self.arguments.group_classes[side as usize]);
        let own = lanes::zeros(own, classes.firsts.len() * self.table.nodes[at] * self.widths[at]);
        with_simd!(self.isa, |simd| {
            for (above, own) in view(above).chunks(NODES).zip(own.chunks_mut(NODES)) {
                if !above.iter().all(lanes::is_zero) {
                    resample(simd, weights, above, own);
                }
            }
        });
    }

    /// Adds some `actors` to the `totals` of their nodes. One whose rows the nodes of `tested` do
    /// not interpolate goes to `open` instead.
    pub fn settle(
        &mut self,
        sweep: &Sweep,
        (side, actors): (Side, &[u32]),
        totals: &mut Buffer,
        tested: Option<&Nodes>,
        open: &mut Vec<u32>,
    ) {
        let (at, table) = (side as usize, &self.table);
        let (weights, sums) = (&mut self.weights, &mut self.sums);
        let (own, width, totals) = (&sweep.tables[at], self.widths[at], view_mut(totals));
        with_simd!(self.isa, |simd| {
            for actors in actors.chunks(OWNERS) {
                if let Some(values) = &mut self.values[at] {
                    let mut dyads = [Dyad::new(0, 0); OWNERS];
                    dyads.iter_mut().zip(actors).for_each(|(dyad, &it)| *dyad = Dyad::new(it, it));
                    values.run(actors, &dyads, &sweep.raw);
                }
                for (place, &actor) in actors.iter().enumerate() {
                    let values = self.values[at].as_ref();
                    let argument = values.map_or(ZERO, |it| view(it.machine.output(0))[place]);
                    self.is_in_range &= table.panels[at].weigh(simd, argument, weights);
                    let class = self.arguments.classes[at].of_actors[actor as usize] as usize;
                    let (first, (weight, features)) = (class * table.per_class[at], own.get(actor));
                    let mut is_smooth = true;
                    for (nodes, &other) in itertools::iproduct!(tested, &table.steepest[at][class])
                    {
                        let (mut factor, mut size) = (ZERO, own.features.size(simd, features));
                        for &(node, share) in &*weights {
                            let entry = table.entry(side, first + node, other);
                            factor = lanes::mul_add(simd, share, [entry[0]; LANES], factor);
                            size = lanes::mul_add(simd, share, [entry[1]; LANES], size);
                        }
                        is_smooth &=
                            nodes.interpolate(simd, lanes::mul(simd, weight, factor), size);
                    }
                    if !is_smooth {
                        open.push(actor);
                        continue;
                    }
                    sums.clear();
                    sums.resize(width, ZERO);
                    lanes::add_outer(simd, self.order, sums, weight, features);
                    let of_groups = self.arguments.group_classes[at].of_actors[actor as usize];
                    let first = of_groups as usize * table.nodes[at] + first;
                    for &(node, share) in &*weights {
                        for (total, &sum) in totals[(first + node) * width..].iter_mut().zip(&*sums)
                        {
                            *total = lanes::mul_add(simd, share, sum, *total);
                        }
                    }
                }
            }
        });
    }

    /// Adds all pairs of a sender's and a receiver's node to `total`, and returns their weight.
    pub fn add_pairs(
        &mut self,
        totals: &[Buffer; 2],
        raw: &StripRaw,
        total: &mut [Lanes],
    ) -> Lanes {
        let ([senders, receivers], table) = (totals.each_ref().map(|it| view(it)), &self.table);
        let ([own_width, _, width], [own_nodes, nodes]) = (self.widths, table.nodes);
        let firsts = self.arguments.group_classes.each_ref().map(|it| &it.firsts[..]);
        let (sums, mut weight) = (&mut self.sums, ZERO);
        let largest =
            self.lasting.each_sender(firsts, (receivers, nodes), raw, |class, receivers| {
                // Most actors are in a few of the panels.
                let tiles = (0..nodes).step_by(NODES).map(|it| it..nodes.min(it + NODES));
                let has_actors = |node: usize| !lanes::is_zero(&receivers[node * width]);
                let tiles = Vec::from_iter(tiles.filter(|tile| tile.clone().any(has_actors)));
                let senders =
                    senders[class * own_nodes * own_width..].chunks(own_width).take(own_nodes);
                with_simd!(self.isa, |simd| {
                    for (node, own) in senders.enumerate().filter(|it| !lanes::is_zero(&it.1[0])) {
                        let (products, tiles) = (table.products(node), tiles.iter().cloned());
                        sum_products(
                            simd,
                            products,
                            (receivers, width),
                            tiles,
                            &self.factors[0],
                            sums,
                        );
                        add_pairs(total, [own, sums], &self.factors[1]);
                        weight = lanes::mul_add(simd, own[0], sums[0], weight);
                    }
                });
            });
        self.is_in_range &= largest * table.largest < LARGEST_FACTOR;
        weight
    }
}
