//! The training recipe: how weights start and how fast they move. One recipe serves all data.

use crate::Error;
use crate::cell::hash;
use crate::math::exp;
use crate::optimizer::{Descent, Ftrl, LEAST_SUM, Method};
use crate::random::noise;
use crate::simd::{LINE, Scalar, Simd};
use crate::sparse::{Connections, Design, Kind, MAX_ORDER, RowLayout};

/// Output weights and biases are updated once in this many rows, which costs no accuracy.
pub(super) const ROWS_PER_UPDATE: u64 = 32;

/// Marks, among the sums of squared gradients, a lane that belongs to no unit.
pub(super) const UNUSED: f32 = -1.0;

/// The most that merging stretches a copy's move. It must stay below 2: doubling a move that has
/// reached the best weight leaves it as far off as before, so repeated merges could diverge.
/// Weights get there sooner than merging assumes, because all the fields of a row correct the same
/// error.
pub(super) const MOST_STRETCH: f64 = 1.8;

/// How many of so many `rows` a running mean counts. A float could not follow more.
#[inline(always)]
pub(super) fn recent_rows(rows: u64) -> f32 {
    rows.min(1 << 20) as u32 as f32
}

/// The example weight of the last of so many `rows`, over the `typical` one, so that the scale of
/// the weights does not matter. The ratio is capped at √rows, or one heavy row would undo all others.
#[inline(always)]
pub(in crate::sparse) fn relative_weight(weight: f32, typical: &mut f32, rows: u64) -> f32 {
    if rows == 1 || weight == *typical {
        *typical = weight;
        return 1.0;
    }
    let rows = recent_rows(rows);
    let relative = weight / *typical;
    let most = Scalar.sqrt(rows);
    let relative = if relative < most { relative } else { most };
    // The mean is over the last eighth or so of the rows, so that it soon forgets an early outlier.
    *typical *= 1.0 + (relative - 1.0) * 8.0 / Scalar.max(rows, 16.0);
    relative
}

/// The bounds of a field's [pace](super::pace) in logistic regression.
pub(super) const SLOWEST_PACE: f32 = 0.01;
pub(super) const FASTEST_PACE: f32 = 20.0;

/// With so many fields, logistic regression steps at its learning rate. All fields correct the same
/// error, so with `n` times as many the rate is divided by √n. AdaGrad's first sum is multiplied by
/// n·√n, which keeps the first rows from overshooting before the paces have adapted.
const USUAL_FIELDS: f32 = 16.0;

/// With more units than this, the output weights' rate falls with the square of their number.
/// Where most fields seldom change, all units act as one bias, and their steps add up.
const MANY_UNITS: f32 = 100_000.0;

/// How firmly a weight row with this AdaGrad `sum` holds its weights against smoothing.
#[inline(always)]
pub(super) fn evidence(sum: f32) -> f32 {
    const POWER: f32 = 0.75;
    exp(POWER * libm::logf(Constants::PRODUCT.rows.first_sum + sum))
}

/// How strongly smoothing straightens so many `rows`, which learn at this `rate`. A few rows span
/// the same range of numbers as many, so each of their bends may be sharper.
pub(super) fn stiffness(rate: f32, rows: usize) -> f32 {
    const STIFFNESS: f32 = 20.0;
    const USUAL_ROWS: usize = 32;
    let fineness = rows.min(USUAL_ROWS) as f32 / USUAL_ROWS as f32;
    STIFFNESS * rate * fineness * fineness * fineness
}

/// How a learner learns. Unlike its design, these may change between runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// The update rule.
    pub method: Method,
    /// The learning rate of the weight rows, or `None` for the recipe's.
    pub rate: Option<f32>,
    /// The share of AdaGrad's sums that outlives a step: 1 to forget nothing.
    pub keep: f32,
    /// FTRL's L1 penalty.
    pub l1: f32,
    /// FTRL's L2 penalty.
    pub l2: f32,
    /// The share of the negative rows that the training data has kept.
    pub negative_rate: f32,
    /// Decides the weights that rows start with.
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        let method = Method::AdaGrad;
        Self { method, rate: None, keep: 1.0, l1: 0.5, l2: 1.0, negative_rate: 1.0, seed: 0 }
    }
}

impl Settings {
    pub(super) fn check(&self) -> Result<(), Error> {
        let share = |number: f32| number > 0.0 && number <= 1.0;
        let fault = if self.rate.is_some_and(|rate| !(rate > 0.0 && rate.is_finite())) {
            "the learning rate must be above 0"
        } else if !share(self.keep) || !share(self.negative_rate) {
            "a share must be above 0 and at most 1"
        } else if !(self.l1 >= 0.0 && self.l2 >= 0.0 && (self.l1 + self.l2).is_finite()) {
            "a penalty must be 0 or more"
        } else {
            return Ok(());
        };
        Err(Error::Design(fault))
    }

    /// The learning rate of the weight rows, for a model of this kind.
    pub fn rate_for(&self, kind: Kind) -> f32 {
        self.rate.unwrap_or(Constants::of(kind).rows.rate(self.method))
    }
}

impl Design<'_> {
    /// The largest width of 4, 2 and 1 that keeps a weight row within about 256 bytes.
    pub fn default_width(&self) -> usize {
        self.widest_within(64)
    }

    /// The largest width of 4, 2 and 1 that keeps a weight row within so many `floats`.
    pub fn widest_within(&self, floats: u64) -> usize {
        if self.kind == Kind::Logistic {
            return 1;
        }
        let fits = |&width: &usize| {
            let groups = if self.order > 1 { &[] } else { self.groups };
            Design { width, groups, ..*self }.size().is_ok_and(|size| size.longest_row <= floats)
        };
        [4, 2].into_iter().find(fits).unwrap_or(1)
    }
}

/// The rates of one group of weights.
#[derive(Clone, Copy)]
struct Rates {
    adagrad: f32,
    first_sum: f32,
    sgd: f32,
}

impl Rates {
    fn rate(self, method: Method) -> f32 {
        if method == Method::Sgd { self.sgd } else { self.adagrad }
    }

    fn descent(self, method: Method, keep: f32) -> Descent {
        let first_sum = (method != Method::Sgd).then_some(self.first_sum);
        Descent { rate: self.rate(method), first_sum, keep, settling: 0.0 }
    }
}

struct Constants {
    /// Multiplied by √width. A row has one sum of squared gradients for all its weights.
    rows: Rates,
    /// See [`Descent::settling`].
    settling: f32,
    /// Multiplied by the learning rate, this is [`Recipe::pull`].
    pull: f32,
    /// The output weights and the hidden units' biases; or the paces of logistic regression.
    parameters: Rates,
    bias: Rates,
    /// The standard deviation of a new row's weights for pairs, and for larger groups.
    spread: [f32; 2],
    /// The first output weight of a unit of 1, 2, 3 and 4 fields in a small network of width 1.
    first_output: [f32; MAX_ORDER],
}

impl Constants {
    const PRODUCT: Self = Self {
        rows: Rates { adagrad: 0.85, first_sum: 0.15, sgd: 0.05 },
        settling: 1.0 / 1500.0,
        pull: 0.55,
        parameters: Rates { adagrad: 0.06, first_sum: 1.0, sgd: 0.001 },
        bias: Rates { adagrad: 0.2, first_sum: 1.0, sgd: 0.003 },
        spread: [0.08, 0.3],
        first_output: [0.45, 0.95, 0.5, 0.3],
    };
    const RELU: Self = Self {
        rows: Rates { adagrad: 0.6, first_sum: 2.7, sgd: 0.1 },
        settling: 0.0,
        pull: 5.0,
        parameters: Rates { adagrad: 0.06, first_sum: 3.0, sgd: 0.001 },
        spread: [0.03, 0.03],
        first_output: [0.43; MAX_ORDER],
        ..Self::PRODUCT
    };
    const LOGISTIC: Self = Self {
        rows: Rates { adagrad: 0.2, first_sum: 0.6, sgd: 0.02 },
        settling: 1.0 / 35.0,
        pull: 5.0,
        parameters: Rates { adagrad: 0.12, first_sum: 1e-8, sgd: 0.0 },
        spread: [0.0; 2],
        first_output: [1.0; MAX_ORDER],
        ..Self::PRODUCT
    };

    fn of(kind: Kind) -> Self {
        match kind {
            Kind::Product => Self::PRODUCT,
            Kind::Relu => Self::RELU,
            Kind::Logistic => Self::LOGISTIC,
        }
    }
}

/// The recipe, worked out for one network and its settings.
#[derive(Clone, Copy)]
pub(super) struct Recipe {
    pub rows: Descent,
    pub parameters: Descent,
    pub bias: Descent,
    /// Whether each field's steps are multiplied by its [pace](super::pace).
    pub is_paced: bool,
    /// Replaces `rows`, if chosen.
    pub ftrl: Option<Ftrl>,
    /// How fast merging assumes that a row's weights approach their best values.
    pub pull: f32,
    kind: Kind,
    spread: [f32; 2],
    pub seed: u32,
}

impl Recipe {
    pub fn new(connections: &Connections, settings: &Settings) -> Self {
        let kind = connections.geometry.kind();
        let Settings { method, keep, l1, l2, .. } = *settings;
        let constants = Constants::of(kind);
        let rate = settings.rate_for(kind);
        let is_paced = kind == Kind::Logistic && method == Method::AdaGrad;
        let width = connections.geometry.width() as f32;
        let mut rows = constants.rows.descent(method, keep);
        rows.rate = rate * Scalar.sqrt(width);
        rows.settling = constants.settling;
        let mut parameters = constants.parameters.descent(method, 1.0);
        if is_paced {
            let excess = connections.fields() as f32 / USUAL_FIELDS;
            rows.rate /= Scalar.sqrt(excess);
            let first_sum = constants.rows.first_sum * (excess * Scalar.sqrt(excess)).max(1.0);
            rows.first_sum = Some(first_sum);
        } else {
            let excess = (connections.units.len() as f32 * width / MANY_UNITS).max(1.0);
            parameters.rate /= excess * excess;
        }
        Self {
            rows,
            is_paced,
            parameters,
            bias: constants.bias.descent(method, keep),
            ftrl: (method == Method::Ftrl).then_some(Ftrl { rate, smoothing: 1.0, l1, l2 }),
            pull: constants.pull * rate,
            kind,
            spread: constants.spread,
            seed: hash(&settings.seed.to_le_bytes()),
        }
    }

    /// Gives every unit its first output weight, and marks all other lanes of `sums` as unused.
    ///
    /// Output weights shrink as units of their order multiply, so that the first steps move the
    /// logit about equally far in any network.
    pub fn start_parameters(
        &self,
        connections: &Connections,
        parameters: &mut [f32],
        sums: &mut [f32],
    ) {
        /// For each order, the number of groups up to which output weights keep their full size.
        const SMALL: [f32; MAX_ORDER] = [10.0, 45.0, 45.0, 45.0];
        /// Beyond that they shrink, by this power of the number of groups.
        const SHRINK: [f32; MAX_ORDER] = [-0.9, -0.43, -0.43, -0.43];
        let mut first = Constants::of(self.kind).first_output;
        if self.kind != Kind::Logistic {
            for (index, first) in first.iter_mut().enumerate() {
                let units = connections.units.iter().filter(|unit| unit.group.order() == index + 1);
                let excess = (units.count() as f32 / SMALL[index]).max(1.0);
                *first *= exp(SHRINK[index] * libm::logf(excess));
            }
        }
        sums.fill(UNUSED);
        let biases = connections.geometry.output_lines as usize * LINE;
        for unit in connections.units {
            let width = connections.width_of(unit);
            for output in unit.output as usize..unit.output as usize + width {
                let sign =
                    if self.kind == Kind::Relu { noise(self.seed, output as u32) } else { 1.0 };
                let size = first[unit.group.order() - 1] / Scalar.sqrt(width as f32);
                parameters[output] = size.copysign(sign);
                sums[output] = 0.0;
                if self.kind == Kind::Relu {
                    sums[biases + output] = 0.0;
                }
            }
        }
    }

    /// Gives a row its first weights, times `scale`. They depend on the value and not on when it
    /// was seen, so that copies of a model that are trained apart can be merged.
    #[inline(always)]
    pub fn seed_row(
        &self,
        row: &mut [f32],
        layout: RowLayout,
        field: usize,
        value: u32,
        scale: f32,
    ) {
        const UNIFORM_BOUND_PER_DEVIATION: f32 = 1.732_050_8;
        if self.kind == Kind::Logistic {
            row.fill(0.0);
            row[usize::from(layout.state)] = LEAST_SUM;
            return;
        }
        let seed = noise(self.seed.wrapping_add(value), field as u32).to_bits() ^ value;
        let [pair, higher] = self.spread.map(|spread| spread * scale * UNIFORM_BOUND_PER_DEVIATION);
        for (position, weight) in (0u32..).zip(&mut *row) {
            let bound = if position < layout.higher.into() { pair } else { higher };
            *weight = bound * noise(seed, position);
        }
        // Only the null row has a sum of zero.
        row[usize::from(layout.state)] = LEAST_SUM;
        // A ReLU unit that starts at zero gets no gradient.
        if self.kind != Kind::Relu {
            row[usize::from(layout.single)] = 0.0;
        }
    }
}
