//! The window: rows wait in it and leave in random order, so that the model does not chase the last
//! storm or basket. It keeps a log's recency, and dissolves bursts and grouped rows.
//!
//! Some rows are also predicted as they enter, before the model has met their neighbours. Such a
//! *probe* is a copy of the row with weight 0, which gets its logit and teaches nothing.

use pairnet_core::classes::Fork;
use pairnet_core::objective::Objective;
use pairnet_core::simd::prefetch;
use pairnet_core::sparse::{Extra, Neighbour};

use crate::Result;
use crate::health::Runs;
use crate::heap::reserve;
use crate::schema::Rows;
use crate::sparse::Network;

/// By default the window holds this share of the rows that the model has met, up to a limit.
const SHARE: u64 = 4;
const MOST_ROWS: u64 = 65_536;
/// Rows of many fields, or of long lists, fill it sooner: it takes at most about 16 MB for each.
const MOST_VALUES: usize = 1 << 22;
const MOST_LISTED_VALUES: usize = MOST_VALUES / 5;
/// Every row is a probe at first. Their spacing doubles with the rows, so that about this many fall
/// in each doubling, until it is the widest.
const PROBES_IN_DOUBLING: u64 = 4096;
const WIDEST_SPACING: u64 = 16;
/// A row stays until this share of the window has entered after it, or the probes among its
/// neighbours would meet a model that knows it.
const WAIT: usize = 16;
/// How many rows ahead a place in the window is fetched.
const FETCH_AHEAD: u64 = 8;

/// A row that is predicted ahead of learning.
#[derive(Clone, Copy, Debug)]
pub(super) struct Probe {
    /// Its position in its batch.
    pub row: usize,
    /// Its weight, times the rows that it stands for.
    pub weight: f32,
    /// The rows that came before it.
    pub before: Totals,
}

/// Sums over rows as they enter.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Totals {
    pub rows: u64,
    pub weight: f64,
    /// The weighted sum of the labels.
    pub labels: f64,
}

/// Rows on their way to the learner.
#[derive(Default)]
pub(super) struct Batch {
    pub rows: Rows,
    pub probes: Vec<Probe>,
    /// The fields that are smoothed once these rows have been learned, each with its weight rows.
    pub smoothed: Vec<(usize, Vec<Neighbour>)>,
}

pub(super) struct Window {
    /// The size that the user named.
    size: Option<u64>,
    /// The rows that the model had learned before this pass.
    pub known_rows: u64,
    /// The share of positives among those.
    known_share: f32,
    /// What the logits of the rows that leave it mean.
    pub objective: Objective,
    /// Of many classes, the tree whose choices leave it in place of the rows.
    pub forks: Vec<Fork>,
    seed: u64,
    fields: usize,
    /// For each waiting row: its values, the bits of its label and weight, and its number.
    waiting: Vec<u32>,
    /// Each waiting row's extras, once any row has had some, and their total number.
    extras: Vec<Vec<Extra>>,
    listed_values: usize,
    /// The number of random places drawn so far.
    draws: u64,
    /// The first row's weight. Others are counted in it, so that their scale changes no bit.
    unit_weight: Option<f32>,
    pub entered: Totals,
    pub runs: Runs,
}

impl Window {
    pub fn new(size: Option<usize>, network: &Network) -> Self {
        let known_rows = network.rows();
        Self {
            size: size.map(|size| size as u64),
            known_rows,
            known_share: network.core.network.positive_share(),
            objective: network.objective(),
            forks: network.forks.clone(),
            seed: network.core.network.settings().seed ^ known_rows.rotate_left(32),
            fields: network.core.predictor().connections().fields(),
            waiting: Vec::new(),
            extras: Vec::new(),
            listed_values: 0,
            draws: 0,
            unit_weight: None,
            entered: Totals::default(),
            runs: network.runs(),
        }
    }

    /// The rows that it may hold by now.
    #[inline]
    pub fn capacity(&self) -> u64 {
        self.size.unwrap_or_else(|| {
            let most = MOST_ROWS.min((MOST_VALUES / self.stride()) as u64);
            ((self.known_rows + self.entered.rows) / SHARE).min(most)
        })
    }

    pub fn has_two_classes(&self) -> bool {
        self.objective == Objective::Binary && self.forks.is_empty()
    }

    /// The mean label of the rows before `start`, if any are known.
    pub fn rate_before(&self, start: Totals) -> Option<f64> {
        // Of other labels, a model keeps no mean.
        let known = if self.has_two_classes() { self.known_rows as f64 } else { 0.0 };
        let own = start.rows as f64;
        let own_rate = start.labels / start.weight.max(f64::MIN_POSITIVE);
        let sum = known * f64::from(self.known_share) + own * own_rate;
        (known + own > 0.0 && self.forks.is_empty()).then(|| sum / (known + own))
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    #[inline]
    fn stride(&self) -> usize {
        self.fields + 3
    }

    /// Lets rows enter, and gives those that leave, with the probes among them.
    pub fn pass(&mut self, rows: Rows) -> Result<Batch> {
        if self.size == Some(0) {
            let probes = (0..rows.len()).filter_map(|row| self.enter(&rows, row, row)).collect();
            return Ok(self.batch(rows, probes));
        }
        let room = rows.len() * self.stride();
        reserve(&mut self.waiting, room, "the window")?;
        let mut out = self.new_rows(rows.len() + rows.len() / 8);
        out.skipped = rows.skipped.clone();
        let mut probes = Vec::new();
        let mut len = self.waiting.len() / self.stride();
        let mut later_extras = &rows.extras[..];
        for (row, values) in rows.values.chunks_exact(self.fields).enumerate() {
            let extras;
            let count = later_extras.iter().take_while(|extra| extra.row as usize == row).count();
            (extras, later_extras) = later_extras.split_at(count);
            let label = rows.labels[row];
            let weight = rows.weight(row);
            if weight == 0.0 {
                continue;
            }
            if let Some(probe) = self.enter(&rows, row, out.labels.len()) {
                probes.push(probe);
                push_row(&mut out, values, extras, label, 0.0);
            }
            self.waiting.extend_from_slice(values);
            self.waiting.extend([label.to_bits(), weight.to_bits(), self.entered.rows as u32]);
            len += 1;
            if !extras.is_empty() || !self.extras.is_empty() {
                self.extras.resize(len - 1, Vec::new());
                self.extras.push(extras.to_vec());
                self.listed_values += extras.len();
            }
            while len as u64 > self.capacity() || self.listed_values > MOST_LISTED_VALUES {
                self.release(len, len / WAIT, &mut out);
                len -= 1;
            }
        }
        Ok(self.batch(out, probes))
    }

    /// Gives up to `most` of the rows that are still waiting, once no more will come.
    pub fn drain(&mut self, most: usize) -> Batch {
        let len = self.waiting.len() / self.stride();
        let mut rows = self.new_rows(most.min(len));
        for len in (1..=len).rev().take(most) {
            self.release(len, 0, &mut rows);
        }
        self.batch(rows, Vec::new())
    }

    /// The batch of the rows that leave. Of many classes, each choice of a probe is a probe.
    fn batch(&self, rows: Rows, probes: Vec<Probe>) -> Batch {
        if self.forks.is_empty() {
            return Batch { rows, probes, ..Batch::default() };
        }
        let mut of_choices = Vec::new();
        let rows = rows.choices(&self.forks, |row, choice| {
            if let Ok(found) = probes.binary_search_by_key(&row, |probe| probe.row) {
                of_choices.push(Probe { row: choice, ..probes[found] });
            }
        });
        Batch { rows, probes: of_choices, ..Batch::default() }
    }

    fn new_rows(&self, room: usize) -> Rows {
        Rows {
            fields: self.fields,
            values: Vec::with_capacity(room * self.fields),
            labels: Vec::with_capacity(room),
            weights: Vec::with_capacity(room),
            ..Rows::default()
        }
    }

    /// Counts one of `rows`. If it is to be a probe, that will be at `place` in its batch.
    #[inline]
    fn enter(&mut self, rows: &Rows, row: usize, place: usize) -> Option<Probe> {
        let weight = rows.weight(row);
        if weight == 0.0 {
            return None;
        }
        let weight = weight / *self.unit_weight.get_or_insert(weight);
        let before = self.entered;
        // As in learning, one heavy row must not outweigh all others.
        let weight = if rows.weights.is_empty() || before.rows == 0 {
            weight
        } else {
            weight.min((before.weight / (before.rows as f64).sqrt()) as f32)
        };
        self.entered.rows += 1;
        self.entered.weight += f64::from(weight);
        self.entered.labels += f64::from(weight) * f64::from(rows.labels[row]);
        self.runs.push(rows.labels[row]);
        let spacing =
            (before.rows / (2 * PROBES_IN_DOUBLING) + 1).next_power_of_two().min(WIDEST_SPACING);
        // At fixed steps, probes would miss one class of rows that alternate.
        let is_probe = random(!self.seed, before.rows) & (spacing - 1) == 0;
        is_probe.then_some(Probe { row: place, weight: weight * spacing as f32, before })
    }

    /// Moves a random one of the `len` waiting rows to `out`, and the last one into its place. The
    /// `newest` few stay.
    #[inline]
    fn release(&mut self, len: usize, newest: usize, out: &mut Rows) {
        let stride = self.stride();
        let age = |number: u32, now: u64| (now as u32).wrapping_sub(number) as usize;
        let mut place = self.draw(len);
        while age(self.waiting[place * stride + stride - 1], self.entered.rows) < newest {
            place = self.draw(len);
        }

        let extras =
            if self.extras.is_empty() { Vec::new() } else { self.extras.swap_remove(place) };
        self.listed_values -= extras.len();
        let (values, rest) = self.waiting[place * stride..][..stride].split_at(self.fields);
        push_row(out, values, &extras, f32::from_bits(rest[0]), f32::from_bits(rest[1]));
        self.waiting.copy_within((len - 1) * stride.., place * stride);
        self.waiting.truncate((len - 1) * stride);
    }

    /// The next random place among `len`. One that will be drawn soon is prefetched.
    #[inline]
    fn draw(&mut self, len: usize) -> usize {
        let stride = self.stride();
        let place_of = |draw: u64| (((random(self.seed, draw) >> 32) * len as u64) >> 32) as usize;
        let place = place_of(self.draws);
        let soon = self.waiting.as_ptr().wrapping_add(place_of(self.draws + FETCH_AHEAD) * stride);
        for offset in (0..stride).step_by(pairnet_core::simd::LINE).chain([stride - 1]) {
            prefetch(soon.wrapping_add(offset));
        }
        self.draws += 1;
        place
    }
}

#[inline]
fn push_row(rows: &mut Rows, values: &[u32], extras: &[Extra], label: f32, weight: f32) {
    let row = rows.labels.len() as u32;
    rows.values.extend_from_slice(values);
    rows.extras.extend(extras.iter().map(|&extra| Extra { row, ..extra }));
    rows.labels.push(label);
    rows.weights.push(weight);
}

/// The random number of this `number` in a sequence, of which any can be had ahead of its turn.
#[inline]
fn random(seed: u64, number: u64) -> u64 {
    fastrand::Rng::with_seed(seed.wrapping_add(number.wrapping_mul(0x9E37_79B9_7F4A_7C15))).u64(..)
}
