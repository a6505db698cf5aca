//! For a sample: an effect whose track would dwarf the history answers for single dyads instead.

use super::memory::{DyadChange, WeightChange};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::context::Context;
use super::memory::{Tally, TimePointUpdate, Walk, Weight};
use crate::data::{Dyad, Side, When};
use crate::design::{DyadKeys, Expr, Lookup, LookupSource, Node, Recorder, RiskSets};
use crate::formula::Scaling;

/// What an effect keeps of the past, and how it finds a value there.
pub(super) trait OnDemand: Clone + Send + Sync + 'static {
    fn update(&mut self, update: &TimePointUpdate);

    /// `unit` is what an event of weight 1 would weigh now.
    fn value(&self, dyad: Dyad, unit: Weight) -> f64;
}

impl Context<'_> {
    /// Whether only sampled rows will be read. Standardising reads all.
    pub(super) fn is_sampled(&self) -> bool {
        self.setup.is_sampled && !self.is_forecast() && self.call.scaling != Scaling::Standardised
    }

    /// The values of `blank`, which has yet to follow anything.
    pub(super) fn on_demand(&self, blank: impl OnDemand, may_be_negative: bool) -> Expr {
        let (start, risk_sets) = (Arc::new((blank, self.past())), self.risk_sets.clone());
        let open = move || -> Box<dyn Lookup> {
            let (start, risk_sets) = (start.clone(), risk_sets.clone());
            Box::new(PastCursor {
                state: (*start).clone(),
                start,
                risk_sets,
                points: 0,
                step: None,
                unit: Weight::plain(1.0),
            })
        };
        let mut nothing = Recorder::with(DyadKeys::open(self.history()));
        nothing.end_time_point(self.risk_sets.steps());
        let mut track = nothing.finish();
        track.on_demand = Some(LookupSource { open: Arc::new(open), may_be_negative });
        let values = Expr::new(Node::Cell(track.into()));
        if self.fading_half_life().is_some() { values.drifting() } else { values }
    }
}

struct PastCursor<R> {
    start: Arc<(R, Walk)>,
    state: (R, Walk),
    risk_sets: RiskSets,
    /// The time points that have been followed.
    points: usize,
    step: Option<usize>,
    unit: Weight,
}

impl<R: OnDemand> Lookup for PastCursor<R> {
    fn seek(&mut self, step: usize) {
        let (history, own) = (&self.risk_sets.history, self.risk_sets.point(step));
        match self.step.replace(step) {
            Some(latest) if latest == step => return,
            Some(latest) if latest > step => (self.state, self.points) = ((*self.start).clone(), 0),
            _ => {}
        }
        let earlier = (self.points..own).map(|point| (point, When::at(history.moment(point))));
        for (point, when) in earlier.chain([(own, self.risk_sets.when(step))]) {
            self.unit = self.state.1.advance(history.log(), point, when, |update| {
                self.state.0.update(update);
                update.unit
            });
        }
        self.points = own + 1;
    }

    fn value(&self, dyad: Dyad) -> f64 {
        self.state.0.value(dyad, self.unit)
    }
}

/// Each actor's partners on each side, with the weight in memory between them.
#[derive(Clone)]
pub(super) struct PartnerWeights {
    partners: [Vec<FxHashMap<u32, u32>>; 2],
    sums: Vec<Tally>,
}

impl PartnerWeights {
    pub fn new(actors: usize) -> Self {
        Self { partners: [(); 2].map(|()| vec![FxHashMap::default(); actors]), sums: Vec::new() }
    }

    /// Returns the weight between the two actors, before and after.
    pub fn apply(&mut self, change: &DyadChange) -> WeightChange {
        let Dyad { sender, receiver } = change.dyad;
        let tie =
            *self.partners[0][sender as usize].entry(receiver).or_insert(self.sums.len() as u32);
        if tie as usize == self.sums.len() {
            self.sums.push(Tally::default());
            self.partners[1][receiver as usize].insert(sender, tie);
        }
        self.sums[tie as usize].apply(change.weight)
    }

    pub fn count(&self, side: Side, actor: u32) -> usize {
        self.partners[side as usize][actor as usize].len()
    }

    /// Those whom an actor has sent to, or received from. A weight is read only if it is called for.
    pub fn of(&self, side: Side, actor: u32) -> impl Iterator<Item = (u32, impl Fn() -> Weight)> {
        let partners = self.partners[side as usize][actor as usize].iter();
        partners.map(move |(&partner, &tie)| (partner, move || self.sums[tie as usize].get()))
    }

    #[inline]
    pub fn between(&self, side: Side, actor: u32, partner: u32) -> Option<Weight> {
        let tie = self.partners[side as usize][actor as usize].get(&partner)?;
        Some(self.sums[*tie as usize].get())
    }
}

/// The sum of `weights` in `unit`s. Decay never makes it 0, so that `"binary"` still sees it.
pub(super) fn total(weights: impl Iterator<Item = Weight>, unit: Weight) -> f64 {
    let add = |(sum, is_any): (f64, bool), weight: Weight| {
        (
            sum + weight.in_units(unit.exponent),
            is_any || (weight.value > 0.0 && weight.exponent != unit.exponent),
        )
    };
    let (sum, is_any) = weights.fold((0.0, false), add);
    match sum / unit.value {
        0.0 if is_any => f64::MIN_POSITIVE,
        sum => sum,
    }
}
