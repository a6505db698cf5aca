//! Sums of weights per actor or per dyad, written to a track as plain floats.

use super::weight::{Tally, WeightChange};
use crate::design::{Keys, Recorder};
use crate::math::prefetch_whole;

/// A value that has decayed below this, relative to its track's largest, is no longer followed.
const NEGLIGIBLE: f64 = 1e-280;

/// The keys whose memory is asked for together.
const AT_ONCE: usize = 32;

/// All values of the track are in units of one power of two, which rises with the largest of them.
pub(crate) struct Counts<'a, K> {
    recorder: &'a mut Recorder<K>,
    state: &'a mut CountState,
}

#[derive(Default)]
pub(crate) struct CountState {
    tallies: Vec<Tally>,
    exponent: i64,
    /// Under decay, the keys to write again when the exponent rises.
    followed: Option<Vec<u32>>,
    /// What a negligible value is written as.
    floor: f64,
}

impl CountState {
    /// With `keeps_presence`, a value that is not zero never becomes zero by decay.
    pub fn new(decays: bool, keeps_presence: bool) -> Self {
        let floor = if keeps_presence { NEGLIGIBLE } else { 0.0 };
        Self { followed: decays.then(Vec::new), floor, ..Self::default() }
    }

    pub fn exponent(&self) -> i64 {
        self.exponent
    }

    fn written(&self, index: u32) -> f64 {
        let sum = self.tallies[index as usize].get();
        let value = sum.in_units(self.exponent);
        if value.abs() > NEGLIGIBLE || sum.value == 0.0 {
            value
        } else {
            self.floor.copysign(sum.value)
        }
    }
}

impl<'a, K: Keys> Counts<'a, K> {
    pub fn new(recorder: &'a mut Recorder<K>, state: &'a mut CountState) -> Self {
        Self { recorder, state }
    }

    /// Replaces one term in the sum of `key`.
    #[inline]
    pub fn apply(&mut self, key: K::Key, weight: WeightChange) {
        if weight.is_idle() {
            return;
        }
        if let Some(index) = self.recorder.index(key) {
            self.apply_at(index, weight);
        }
    }

    /// The same for many keys, none of whose changes is idle. Their cache misses overlap.
    pub fn apply_all(&mut self, changes: &[(K::Key, WeightChange)]) {
        for changes in changes.chunks(AT_ONCE) {
            let mut indices = [None; AT_ONCE];
            for (index, &(key, _)) in indices.iter_mut().zip(changes) {
                *index = self.recorder.index(key);
            }
            let indices = &indices[..changes.len()];
            for &index in indices.iter().flatten() {
                prefetch_whole(&self.state.tallies, index as usize);
                self.recorder.prefetch(index);
            }
            for (index, &(_, weight)) in indices.iter().zip(changes) {
                index.inspect(|&index| self.apply_at(index, weight));
            }
        }
    }

    #[inline]
    fn apply_at(&mut self, index: u32, weight: WeightChange) {
        let state = &mut *self.state;
        if state.tallies.len() <= index as usize {
            state.tallies.resize(index as usize + 1, Tally::default());
        }
        let sum = state.tallies[index as usize].apply(weight).new;
        let Some(mut followed) = state.followed.take() else {
            return self.recorder.set_index(index, sum.value);
        };
        if sum.exponent > state.exponent {
            state.exponent = sum.exponent;
            followed.retain(|&other| {
                self.recorder.set_index(other, state.written(other));
                state.written(other).abs() > NEGLIGIBLE
            });
        }
        if self.recorder.value(index).abs() <= NEGLIGIBLE {
            followed.push(index);
        }
        self.recorder.set_index(index, state.written(index));
        state.followed = Some(followed);
    }
}
