//! What each evaluator takes for a block, and which of its shortcuts pay.
//!
//! Costs are nanoseconds of one core with AVX-512. Only their ratios decide anything.

use std::ops::Range;

use crate::design::{ClassChanges, Load, Role, RowBlock, STILL_SHARE, Scope, SmoothRun};
use crate::math::{LANES, packed};
use crate::sums::Evaluator;

/// The factor by which series may move while one polynomial is expected to fit the sums.
const LARGEST_DRIFT: f64 = 5.0;

/// What the sweep takes for a change of a cell, which leaves its class or its scaled features for a strip.
const SHORTCUT_CHANGE: f64 = 40.0;

fn sums(block: &RowBlock) -> f64 {
    packed::len(block.statistics.len() + 1) as f64
}

fn per_step(block: &RowBlock) -> f64 {
    100.0 + 3.0 * sums(block) + 2.0 * packed::len(block.offsets(0).len()) as f64
}

/// Adds each step's cost to `work`. Returns the cost of starting a chunk, and a worker's bytes.
pub(super) fn incremental_costs(
    block: &RowBlock,
    is_ordinal: bool,
    work: &mut [f64],
) -> (f64, f64) {
    let (sums, actors, cells) = (sums(block), block.actors() as f64, block.tape.dyads.len() as f64);
    let (has_classes, width) =
        (ClassChanges::suits(block), 1.0 + block.features(Role::Cell).len() as f64);
    let computing = if has_classes { 0.0 } else { 20.0 + block.program(Role::Cell).cost() };
    // The more cells there are, the more of their updates miss the cache.
    let update = 25.0 + sums / 4.0 + computing + (cells / 8_000.0).min(90.0);
    let visit = 2.0 + sums / 25.0;
    let revisit = visit * block.workload.revisit_share.unwrap_or(1.0);
    // A changed actor meets every class of the other side, and twice if it changes its own.
    let meeting = block.pairs.as_ref().map_or(0.0, |pairs| {
        let sums = packed::len(block.background_features() + 1) as f64;
        let per_class = if pairs.values.is_some() {
            0.5 + sums / 50.0
        } else {
            1.5 + pairs.program.cost() + sums / 12.0
        };
        let once = 150.0 + per_class * (pairs.classes[0] + pairs.classes[1]) as f64 / 2.0;
        if pairs.changes.is_empty() { once } else { 2.0 * once }
    });
    let restart = |live: f64| {
        live * (14.0 + 2.0 * visit + computing) + actors * (70.0 + sums + meeting) + 2.0 * cells
    };
    // Exact time only adds up the sums of the steps.
    let reading =
        if !is_ordinal && block.has_still_globals { 40.0 + 2.0 * sums } else { per_step(block) };
    for (work, load) in work.iter_mut().zip(&block.workload.loads) {
        if load.is_still() {
            *work += reading / 4.0;
            continue;
        }
        let [live, changed, visits, updates] =
            [load.live, load.actors, load.visits, load.updates].map(f64::from);
        let batches = if updates > 0.0 { 40.0 + 2.0 * sums } else { 0.0 };
        let changes =
            changed * (80.0 + 3.0 * sums + meeting) + visits * revisit + batches + updates * update;
        *work += reading + changes.min(restart(live));
    }
    let lists = if block.workload.receivers_change { 2.0 } else { 1.0 };
    let of_features = match has_classes {
        true => 8.0 * block.tape.cells.count() as f64,
        false => raw_bytes(block, 8.0) + 16.0 * cells * width,
    };
    let bytes = (20.0 + 8.0 * lists) * cells
        + of_features
        + block.workload.revisit_share.map_or(0.0, |_| 16.0 * (cells + actors * (9.0 + sums)))
        + actors * 8.0 * (8.0 + block.statistics.len() as f64)
        + (64.0 + 8.0 * block.workload.hubs.counts.iter().sum::<usize>() as f64) * sums;
    (restart(block.workload.mean_live()), bytes)
}

/// Whether the sweep should sum cells with equal raw values together.
pub(in crate::sums) fn worth_classes(block: &RowBlock) -> bool {
    let changes = block.tape.cells.count() as f64 / block.tape.steps as f64;
    let gain = || unclassed_rate(block) - classed_rate(block);
    block.has_background
        && block.varies_in_time()
        && block.smooth_runs.is_empty()
        && !block.sensitivity.reaches_cells()
        && gain() * block.workload.mean_live() > SHORTCUT_CHANGE * changes
}

/// What the sweep takes for a cell at one step, with features in lanes.
fn plain_rate(block: &RowBlock) -> f64 {
    1.3 + sums(block) / 22.0 + block.program(Role::Cell).cost()
}

/// The same for a cell that stands still during a strip, without classes.
fn unclassed_rate(block: &RowBlock) -> f64 {
    let is_scaled = block.scaled.is_some() && block.smooth_runs.is_empty();
    if is_scaled { 1.8 + sums(block) / 30.0 } else { plain_rate(block) }
}

/// The same with classes: as a member, and for its share of a class.
fn classed_rate(block: &RowBlock) -> f64 {
    let member = 0.12 + 0.015 * packed::len(block.features(Role::Cell).start + 1) as f64;
    member + block.distinct_share() * 2.0 * unclassed_rate(block)
}

/// What a pair of classes takes, relative to one whose features differ from step to step.
fn pair_share(block: &RowBlock) -> f64 {
    if block.pairs.as_ref().is_some_and(|it| it.program.reads_series()) { 1.0 } else { STILL_SHARE }
}

/// What the table of the nodes of pair arguments takes at one step, if the block has one.
fn between_nodes(block: &RowBlock) -> f64 {
    let sums = packed::len(block.features(Role::Receiver).len() + block.pair_features() + 1);
    block.pair_arguments().map_or(0.0, |it| it.table_size() * sums as f64 / 10.0)
}

/// What the sweep takes for a cell, and for an actor, at one step.
fn sweep_rates(block: &RowBlock) -> (f64, f64) {
    let [senders, receivers, _] = Role::ALL.map(|role| block.program(role).cost());
    let background = if block.has_background { 3.0 } else { 0.5 };
    let cell = if worth_classes(block) { classed_rate(block) } else { unclassed_rate(block) };
    let of_pairs = block.pairs.as_ref().map_or(0.0, |pairs| {
        if pairs.arguments.is_some() {
            return 10.0 + between_nodes(block) / block.actors() as f64;
        }
        let sums = packed::len(block.background_features() + 1) as f64;
        let in_lanes = 2.0 + pairs.program.cost() + sums / 10.0;
        2.0 + pairs.sweep_cost(&pairs.sweep) * in_lanes / block.actors() as f64
    });
    (cell, background + senders + receivers + of_pairs)
}

fn swept(block: &RowBlock, (cell, actor): (f64, f64), load: &Load) -> f64 {
    let update =
        if block.smooth_runs.is_empty() && block.scaled.is_some() { SHORTCUT_CHANGE } else { 3.0 };
    block.actors() as f64 * actor
        + f64::from(load.live) * cell
        + update * f64::from(load.updates.min(load.live))
}

/// A change makes the cells near it, and the sums of its actor, pass through a few intervals.
fn interpolated(block: &RowBlock, (cell, actor): (f64, f64), load: &Load) -> f64 {
    let in_leaves = block.interpolates_only_cells();
    let by_class = block.pairs.as_ref().filter(|pairs| pairs.arguments.is_none() && !in_leaves);
    let classes = by_class.map_or(0, |pairs| pairs.classes[0].min(block.actors() / 8)) as f64;
    // Pair features that stand still are computed once for all lanes.
    let once = by_class.filter(|it| !it.program.reads_series()).map_or(0.0, |it| it.program.cost());
    let of_pair = pair_share(block) * (1.0 - 0.9 * once / cell);
    let rows = f64::from(0.5 * load.visits + 3.0 * load.updates)
        + 4.0 * of_pair * classes * f64::from(load.actors);
    let rows = rows.min(1.2 * (f64::from(load.live) + of_pair * classes * classes) / LANES as f64);
    let actors = f64::from(5.0 * load.actors + 2.0).min(2.5 * block.actors() as f64 / LANES as f64);
    200.0
        + between_nodes(block)
        + f64::from(in_leaves) * block.actors() as f64 * actor
        + LANES as f64 * cell * rows
        + actors * (100.0 + 12.0 * sums(block))
}

/// The smooth runs in which that beats visiting all cells. Only the tree knows pair arguments.
pub(in crate::sums) fn worth_interpolating(block: &RowBlock) -> Vec<SmoothRun> {
    let rates = sweep_rates(block);
    let pays = |run: &&SmoothRun| {
        let loads = &block.workload.loads[run.steps.clone()];
        let gain = |load| swept(block, rates, load) - interpolated(block, rates, load);
        loads[1..].iter().map(gain).sum::<f64>() > LANES as f64 * swept(block, rates, &loads[0])
    };
    let has_arguments = block.pair_arguments().is_some();
    block.smooth_runs.iter().filter(|run| has_arguments || pays(run)).cloned().collect()
}

/// Whether the sweep can keep running sums at one set of nodes. Under recency, a row is no function of
/// the times before its event. And the loads do not count a hub's visits to its cells.
pub(in crate::sums) fn suits_running_sums(block: &RowBlock, run: &SmoothRun) -> bool {
    run.is_log && block.pairs.is_none() && block.workload.hubs.counts == [0; 2]
}

/// A changed actor then visits its cells, and a changed cell is computed twice.
fn with_running_sums(block: &RowBlock, (cell, _): (f64, f64), load: &Load) -> f64 {
    let [actors, visits, updates] = [load.actors, load.visits, load.updates].map(f64::from);
    let calls = 300.0 * updates.min(1.0) + actors * (400.0 + 5.0 * sums(block));
    150.0 + 3.0 * sums(block) + calls + 9.0 * cell * (visits + 2.0 * updates)
}

fn running_start(block: &RowBlock, rates: (f64, f64), load: &Load) -> f64 {
    6.0 * swept(block, rates, load)
}

/// The first of some `steps` of a run over which one polynomial is likely to fit the sums, and
/// whether running sums are quicker there than the tree. If it `is_fresh`, either begins with all rows.
pub(in crate::sums) fn next_stretch(
    block: &RowBlock,
    run: &SmoothRun,
    steps: Range<usize>,
    is_fresh: bool,
) -> (Range<usize>, bool) {
    let (rates, stretch) = (sweep_rates(block), run.within_factor(steps.clone(), LARGEST_DRIFT));
    let loads = &block.workload.loads[stretch.clone()];
    let gain = |load: &Load| {
        // The tree computes a changed cell at each of its levels.
        let levels = 4.0 * LANES as f64 * rates.0 * f64::from(load.updates);
        interpolated(block, rates, load) + levels - with_running_sums(block, rates, load)
    };
    let start =
        if is_fresh && stretch == steps { 0.0 } else { running_start(block, rates, &loads[0]) };
    (stretch, loads.len() > 2 * LANES && loads[1..].iter().map(gain).sum::<f64>() > start)
}

pub(super) fn sweep_costs(block: &RowBlock, work: &mut [f64]) -> (f64, f64) {
    let (sums, actors, cells) = (sums(block), block.actors() as f64, block.tape.dyads.len() as f64);
    let (rates, loads) = (sweep_rates(block), &block.workload.loads);
    let mut own = Vec::from_iter(loads.iter().map(|load| swept(block, rates, load)));
    // Sorting all cells into classes is counted several times over, so that chunks stay few, but
    // not so often that there is only one.
    let sorting = (own.iter().sum::<f64>() / 3.0).clamp(50.0 * cells, 200.0 * cells);
    let (mut restart, runs) =
        (f64::from(worth_classes(block)) * sorting, worth_interpolating(block));
    for run in runs.iter().filter(|run| run.steps.len() > LANES) {
        let mut rest = run.steps.clone();
        own[rest.start] *= 1.5 * LANES as f64;
        rest.clone().skip(1).for_each(|step| own[step] = interpolated(block, rates, &loads[step]));
        while !rest.is_empty() && suits_running_sums(block, run) {
            let (stretch, pays) = next_stretch(block, run, rest.clone(), rest == run.steps);
            rest.start = stretch.end;
            if pays {
                let [first, last] = [stretch.start, stretch.end - 1];
                stretch.for_each(|step| own[step] = with_running_sums(block, rates, &loads[step]));
                own[first] += running_start(block, rates, &loads[first]);
                restart = restart.max(running_start(block, rates, &loads[first.midpoint(last)]));
            }
        }
        restart = restart.max(own[run.steps.start]);
    }
    let reading = per_step(block);
    work.iter_mut().zip(own).for_each(|(work, own)| *work += reading + own);
    let lanes = 8.0 * LANES as f64;
    let tables = actors * lanes * (4 + block.features(Role::Cell).start) as f64;
    let changed =
        |run: &SmoothRun| loads[run.steps.clone()][1..].iter().map(|it| f64::from(it.actors)).sum();
    let most_changed = runs.iter().map(changed).fold(0.0, f64::max);
    let lists = match runs.is_empty() {
        true if worth_classes(block) => 48.0 * cells,
        true => block.scaled.as_ref().map_or(0.0, |_| 24.0 * cells),
        // An actor that changes in a run keeps sums in a few nested intervals.
        false => 60.0 * cells + lanes * sums * (3.0 * actors).min(most_changed),
    };
    (restart, raw_bytes(block, 12.0) + 4.0 * cells + tables + lists + 3.0 * lanes * sums)
}

/// For choices and for listed rows.
pub(super) fn costs_of_few(block: &RowBlock, evaluator: Evaluator, work: &mut [f64]) -> (f64, f64) {
    let (actors, programs) = (
        block.actors() as f64,
        [Role::Receiver, Role::Cell].map(|role| block.program(role).cost()),
    );
    let row = 5.0 + sums(block) / 10.0 + programs[0] + programs[1];
    let (of_pairs, classes) = block.pairs.as_ref().map_or((0.0, 0.0), |pairs| {
        (2.0 + sums(block) / 15.0 + pairs.program.cost(), block.lasting_class_counts()[1] as f64)
    });
    let (others, restart) = match evaluator {
        _ if !block.has_background => (0.0, 0.0),
        Evaluator::Incremental => {
            (1500.0 + classes * (2.0 + of_pairs), actors * row + 500.0 * classes)
        }
        _ => (actors * (3.0 + programs[0] + of_pairs), 0.0),
    };
    for (step, work) in work.iter_mut().enumerate() {
        *work += 500.0
            + per_step(block)
            + others
            + row
                * if let Scope::Ends(rows) = block.scope {
                    rows as f64
                } else {
                    block.cells_at(step)
                };
    }
    (
        restart,
        raw_bytes(block, 8.0)
            + actors * (16.0 + sums(block))
            + classes * (400.0 + 24.0 * sums(block)),
    )
}

fn raw_bytes(block: &RowBlock, per_value: f64) -> f64 {
    [&*block.tape.actors, &block.tape.cells]
        .map(|changes| (changes.owners * changes.leaves) as f64 * per_value)
        .iter()
        .sum()
}
