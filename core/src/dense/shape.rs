//! The sizes of a network, and where each layer's numbers lie.
//!
//! A layer's units are padded to whole lines and cut into *panels* of up to 64. A panel holds one
//! weight row for each input, then a row of biases: it is as much of the layer as fits a core's
//! cache, and its sums fit the registers.

use super::Activation;
use crate::Error;
use crate::simd::LINE;

/// The most units in a panel.
pub(super) const PANEL: usize = 64;

/// The most weights in a network, padding included.
pub const MAX_WEIGHTS: usize = 1 << 28;

/// The sizes of a network.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape<'a> {
    pub(super) sizes: &'a [u32],
    pub(super) activation: Activation,
}

impl<'a> Shape<'a> {
    /// `sizes` has the number of inputs, of units in each hidden layer, and of classes.
    pub fn new(sizes: &'a [u32], activation: Activation) -> Result<Self, Error> {
        if !matches!(sizes, [_, _, ..]) || sizes.contains(&0) {
            return Err(Error::Design("a network needs an input, an output and no empty layer"));
        }
        let weights = sizes.windows(2).fold(0u64, |total, pair| {
            let padded = u64::from(pair[1]).next_multiple_of(LINE as u64);
            total.saturating_add(padded.saturating_mul(u64::from(pair[0]) + 1))
        });
        if weights > MAX_WEIGHTS as u64 {
            return Err(Error::Design("the network would have more than 268 million weights"));
        }
        Ok(Self { sizes, activation })
    }

    /// The number of inputs, of units in each hidden layer, and of classes.
    pub fn sizes(self) -> &'a [u32] {
        self.sizes
    }

    /// The hidden units' function.
    pub fn activation(self) -> Activation {
        self.activation
    }

    /// The numbers in a row of data.
    pub fn inputs(self) -> usize {
        self.sizes[0] as usize
    }

    /// The units in each hidden layer.
    pub fn hidden(self) -> &'a [u32] {
        &self.sizes[1..self.sizes.len() - 1]
    }

    /// The number of classes, or 1 for an amount.
    pub fn classes(self) -> usize {
        self.sizes[self.sizes.len() - 1] as usize
    }

    /// The layers, from the one that takes the data to the one that gives the logits.
    pub fn layers(self) -> impl Iterator<Item = Layer> + use<'a> {
        self.sizes.windows(2).scan(Layer::default(), |before, pair| {
            *before = Layer {
                inputs: pair[0] as usize,
                units: pair[1] as usize,
                first_weight: before.first_weight + before.weights(),
                first_unit: before.first_unit + before.stride(),
            };
            Some(*before)
        })
    }

    /// The length of the weight block, padding included.
    pub fn weights(self) -> usize {
        self.layers().map(Layer::weights).sum()
    }

    /// The length of an array with a number for each unit, padding included.
    pub fn units(self) -> usize {
        self.layers().map(Layer::stride).sum()
    }

    /// Whether the weights start at zero. Softmax regression has no symmetry to break, so random
    /// weights would only have to be unlearned. The exception is a model that names the sigmoid: it
    /// gets the sigmoid's random first weights, even with no hidden layer to apply it to.
    pub(super) fn starts_at_zero(self) -> bool {
        self.hidden().is_empty() && self.activation != Activation::Sigmoid
    }

    pub(super) fn widest_hidden(self) -> usize {
        self.hidden().iter().fold(0, |most, &units| most.max(units as usize))
    }
}

/// One layer of units.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layer {
    /// The numbers that each unit weighs.
    pub inputs: usize,
    /// The units, without padding.
    pub units: usize,
    pub(super) first_weight: usize,
    pub(super) first_unit: usize,
}

impl Layer {
    /// Its panels.
    #[inline]
    pub fn panels(self) -> impl Iterator<Item = Panel> {
        (0..self.units.div_ceil(PANEL)).map(move |panel| self.panel_of(panel * PANEL))
    }

    /// The place in the weight block of what `unit` multiplies `input` by. The input after the last
    /// stands for the bias.
    pub fn place(self, input: usize, unit: usize) -> usize {
        let panel = self.panel_of(unit);
        panel.start + input * panel.width + unit - panel.first
    }

    /// The place of its first unit in an array with a number for each unit of the network.
    pub fn first_unit(self) -> usize {
        self.first_unit
    }

    #[inline]
    fn panel_of(self, unit: usize) -> Panel {
        let first = unit - unit % PANEL;
        let width = PANEL.min(self.padded() - first);
        Panel { first, width, start: self.first_weight + first * (self.inputs + 1) }
    }

    #[inline]
    pub(super) fn is_first(self) -> bool {
        self.first_weight == 0
    }

    #[inline]
    pub(super) fn padded(self) -> usize {
        self.units.next_multiple_of(LINE)
    }

    /// The distance from one row's sums to the next row's. It is an odd number of lines, so that
    /// the rows of one panel fall in different sets of a cache and do not evict one another.
    #[inline]
    pub(super) fn stride(self) -> usize {
        if self.units == 0 { 0 } else { self.padded() | LINE }
    }

    fn weights(self) -> usize {
        self.padded() * (self.inputs + 1)
    }
}

/// Neighbouring units of a layer, whose weights lie together.
#[derive(Clone, Copy, Debug)]
pub struct Panel {
    /// The position of its first unit in the layer.
    pub first: usize,
    /// Its units, with padding: 16, 32, 48 or 64.
    pub width: usize,
    /// Its place in the weight block.
    pub start: usize,
}
