//! Runs of equal labels: sorted rows, and bursts.
//!
//! A run's *surprise* is its length × −ln(its label's share): what a constant loses on it. The greatest
//! is 12 to 14 in shuffled data, and about 220 in a year of flights in time order. Amounts, counts and
//! many classes are taken as two labels: those that are [high](Objective::is_high), and the others.

use std::cmp::Reverse;

use pairnet_core::objective::Objective;

use super::Harm;

/// Chance does not make a run this surprising.
const SURPRISING: f64 = 25.0;
/// Learning each row at once, a model that has just met such a run predicts little but its label.
const MISLEADING: f64 = 150.0;
/// No log that was measured has such a run, and orders that do lasting damage all do.
const RUINOUS: f64 = 400.0;
/// Up to so many rows of a rare class may well arrive together, as conversions do.
const LONGEST_BURST: u64 = 250;
/// Rows are sorted if this share of one label's rows are in long and surprising runs.
const SORTED_SHARE: f64 = 0.8;
/// The same for runs that are too long for the window to dissolve.
const SORTED_SHARE_PAST_WINDOW: f64 = 0.5;
/// More long runs than this are the way of a log, and no bursts.
const MOST_BURSTS: usize = 3;

/// A run, by the number of its last row.
#[derive(Clone, Copy, Default)]
struct Run {
    len: u64,
    end: u64,
}

/// What is known of the runs of one label.
#[derive(Clone, Default)]
struct OfLabel {
    rows: u64,
    /// The longest runs, longest first.
    longest: [Run; MOST_BURSTS + 1],
    /// The rows in runs that have ended, by the number of bits in a run's length.
    by_length: [u64; 32],
}

impl OfLabel {
    #[inline]
    fn count(&mut self, run: Run) {
        self.rows += run.len;
        self.by_length[run.len.max(1).ilog2().min(31) as usize] += run.len;
        if run.len > self.longest[MOST_BURSTS].len {
            self.longest[MOST_BURSTS] = run;
            self.longest.sort_by_key(|run| Reverse(run.len));
        }
    }
}

/// The labels of one pass, or of a server's life, in the order in which they came.
#[derive(Clone, Default)]
pub(crate) struct Runs {
    objective: Objective,
    /// The rows that the model had learned before, and their positives.
    known_rows: f64,
    known_positives: f64,
    labels: [OfLabel; 2],
    current: Run,
    is_positive: bool,
}

impl Runs {
    /// For the labels of a model that has learned `known_rows`, with this share of positives.
    pub fn new(objective: Objective, known_rows: u64, positive_share: f32) -> Self {
        let known_rows = known_rows as f64;
        let known_positives = known_rows * f64::from(positive_share);
        Self { objective, known_rows, known_positives, ..Self::default() }
    }

    #[inline]
    pub fn push(&mut self, label: f32) {
        if self.objective.is_high(label) != self.is_positive {
            self.labels[usize::from(self.is_positive)].count(self.current);
            self.current.len = 0;
            self.is_positive = !self.is_positive;
        }
        self.current.len += 1;
        self.current.end += 1;
    }

    /// Both labels, with the current run counted as if it had ended.
    fn ended(&self) -> [OfLabel; 2] {
        let mut labels = self.labels.clone();
        labels[usize::from(self.is_positive)].count(self.current);
        labels
    }

    /// What a constant loses on each row of a label.
    fn surprise_of_row(&self, labels: &[OfLabel; 2], positive: bool) -> f64 {
        let positives = self.known_positives + labels[1].rows as f64;
        let share = positives / (self.known_rows + self.current.end as f64);
        -if positive { share } else { 1.0 - share }.ln()
    }

    /// The harm of a run of so many `rows`.
    fn sorted(&self, rows: u64, positive: bool) -> Harm {
        let names = match self.objective {
            Objective::Binary => ["negatives", "positives"],
            Objective::Multiclass => ["of the first class", "of the later classes"],
            Objective::Regression(_) | Objective::Poisson { .. } => ["low labels", "high labels"],
        };
        Harm::Sorted { rows, labels: names[usize::from(positive)] }
    }

    /// The harm of ending here, for a model that learned through a window of this many rows.
    pub fn harm(&self, window: u64) -> Option<Harm> {
        let labels = self.ended();
        let rows = self.current.end;
        let has_both = labels.iter().all(|label| label.rows > 0);
        if window == 0 || !has_both {
            let limit = if window == 0 { MISLEADING } else { RUINOUS };
            let surprise =
                self.current.len as f64 * self.surprise_of_row(&labels, self.is_positive);
            if surprise > limit {
                return Some(self.sorted(self.current.len, self.is_positive));
            }
        }
        // A window that holds all the rows shuffles them, and any window dissolves short runs.
        if !has_both || rows <= window {
            return None;
        }
        let share = if window == 0 { SORTED_SHARE } else { SORTED_SHARE_PAST_WINDOW };
        [false, true].into_iter().find_map(|positive| {
            let label = &labels[usize::from(positive)];
            let shortest =
                (SURPRISING / self.surprise_of_row(&labels, positive)).max(window as f64 / 4.0);
            let in_long_runs: u64 = (0..32)
                .filter(|&bits| f64::from(1u32 << bits) >= shortest)
                .map(|bits| label.by_length[bits])
                .sum();
            let is_sorted = in_long_runs as f64 > share * label.rows as f64;
            is_sorted.then_some(self.sorted(label.longest[0].len, positive))
        })
    }

    /// The harm of going on with these labels, for a model that learns each row at once.
    pub fn harm_of_adding(&self, labels: &[f32]) -> Option<Harm> {
        let before = self.ended();
        let surprise = [false, true].map(|positive| self.surprise_of_row(&before, positive));
        let mut runs = self.clone();
        for &label in labels {
            runs.push(label);
            // A label that the model has never met has no share to be measured by.
            let of_row = surprise[usize::from(runs.is_positive)];
            if of_row.is_finite()
                && runs.current.len > LONGEST_BURST
                && runs.current.len as f64 * of_row > RUINOUS
            {
                return Some(self.sorted(runs.current.len, runs.is_positive));
            }
        }
        None
    }

    /// The negatives and the positives since row `first` that are *bursts*: the parts of a label's
    /// few longest runs by which they outdo all others, where that is surprising. A burst says nothing
    /// about tomorrow's rate.
    pub fn bursts_since(&self, first: u64) -> [u64; 2] {
        let labels = self.ended();
        let known = [self.known_rows - self.known_positives, self.known_positives];
        [false, true].map(|positive| {
            let OfLabel { rows, longest: [longest @ .., usual], .. } =
                labels[usize::from(positive)];
            let all_rows = rows as f64 + known[usize::from(positive)];
            let mut in_bursts = 0;
            for run in longest {
                let excess = run.len - usual.len;
                if excess as f64 * self.surprise_of_row(&labels, positive) > SURPRISING
                    && (run.len as f64) < SORTED_SHARE * all_rows
                {
                    in_bursts += excess.min(run.end.saturating_sub(first));
                }
            }
            in_bursts
        })
    }
}
