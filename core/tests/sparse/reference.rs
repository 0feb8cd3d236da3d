//! A plain network in double precision, which knows only the connection table.

use pairnet_core::simd::floats;
use pairnet_core::sparse::{Batch, Kind, Predictor, Weights};

/// One hidden unit, as one row of data feeds it.
struct Hidden {
    /// For each field that feeds it, the places in the weight block that are summed, with their
    /// factors.
    inputs: Vec<Vec<(usize, f64)>>,
    /// The place of its output weight among the parameters.
    output: usize,
}

/// The weight block and the parameters: their values, or a derivative by each.
#[derive(Clone)]
pub struct Numbers {
    pub weights: Vec<f64>,
    pub parameters: Vec<f64>,
}

impl Numbers {
    pub fn of(predictor: &Predictor) -> Self {
        let Weights::Floats(weights) = predictor.weights() else { panic!("not a float model") };
        let widen = |lines| floats(lines).iter().copied().map(f64::from).collect();
        Self { weights: widen(weights), parameters: widen(predictor.parameters()) }
    }
}

pub struct Reference {
    kind: Kind,
    bias: f64,
    units: Vec<Hidden>,
    pub numbers: Numbers,
}

impl Reference {
    /// The network of `predictor`, fed with a batch of one row.
    pub fn new(predictor: &Predictor, row: &Batch) -> Self {
        let connections = predictor.connections();
        let mut units = Vec::new();
        let rows_of = |field: usize| {
            let extras = row.extras.iter().filter(|extra| extra.field as usize == field);
            let values = [(row.values[field], 1.0)]
                .into_iter()
                .chain(extras.map(|extra| (extra.value, extra.weight.into())));
            let located = values
                .map(|(value, factor)| (predictor.index().find(field, value) as usize, factor));
            located
                .filter(|row| row.0 != 0)
                .map(|(address, factor)| (address * connections.geometry().granule(), factor))
                .collect()
        };
        let rows: Vec<Vec<_>> = (0..connections.fields()).map(rows_of).collect();
        for unit in connections.units() {
            for lane in 0..connections.width_of(unit) {
                let input = |(&field, offset): (&u16, u16)| {
                    rows[usize::from(field)]
                        .iter()
                        .map(|&(start, factor)| (start + usize::from(offset) + lane, factor))
                        .collect()
                };
                let inputs = unit.group.fields().iter().zip(unit.offsets).map(input).collect();
                units.push(Hidden { inputs, output: unit.output as usize + lane });
            }
        }
        let kind = connections.geometry().kind();
        let bias = predictor.head().bias.into();
        Self { kind, bias, units, numbers: Numbers::of(predictor) }
    }

    pub fn logit(&self) -> f64 {
        self.bias + self.units.iter().map(|unit| self.term(unit, &self.numbers)).sum::<f64>()
    }

    /// ∂logit by every weight and parameter, as finite differences of the units that it is part of.
    pub fn slopes(&self) -> Numbers {
        // Downwards, so that a ReLU unit at exactly zero has no slope.
        const STEP: f64 = -1e-9;
        let mut nudged = self.numbers.clone();
        let mut slopes = Numbers {
            weights: vec![0.0; nudged.weights.len()],
            parameters: vec![0.0; nudged.parameters.len()],
        };
        for unit in &self.units {
            let mut differentiate = |number: &dyn Fn(&mut Numbers) -> &mut f64| {
                let before = self.term(unit, &nudged);
                let old = *number(&mut nudged);
                *number(&mut nudged) += STEP;
                *number(&mut slopes) += (self.term(unit, &nudged) - before) / STEP;
                *number(&mut nudged) = old;
            };
            for &(place, _) in unit.inputs.iter().flatten() {
                differentiate(&|numbers| &mut numbers.weights[place]);
            }
            for place in [unit.output].into_iter().chain(self.bias_place(unit)) {
                differentiate(&|numbers| &mut numbers.parameters[place]);
            }
        }
        slopes
    }

    /// The places of the output weights and biases that belong to a unit.
    pub fn used_parameters(&self) -> impl Iterator<Item = usize> {
        self.units.iter().flat_map(|unit| [unit.output].into_iter().chain(self.bias_place(unit)))
    }

    fn bias_place(&self, unit: &Hidden) -> Option<usize> {
        (self.kind == Kind::Relu).then_some(unit.output + self.numbers.parameters.len() / 2)
    }

    /// `v · hidden`.
    fn term(&self, unit: &Hidden, numbers: &Numbers) -> f64 {
        let sum = |input: &Vec<(usize, f64)>| {
            input.iter().map(|&(place, factor)| factor * numbers.weights[place]).sum::<f64>()
        };
        let hidden = match self.bias_place(unit) {
            Some(bias) => {
                (unit.inputs.iter().map(sum).sum::<f64>() + numbers.parameters[bias]).max(0.0)
            }
            None => unit.inputs.iter().map(sum).product(),
        };
        numbers.parameters[unit.output] * hidden
    }
}
