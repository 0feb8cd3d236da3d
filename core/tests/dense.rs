//! The dense networks, on every back end, against plain arithmetic in double precision.

mod support;

use pairnet_core::dense::{
    Activation, Batch, Input, Learner, MICROBATCH, Method, Microbatch, Predictor, Scaling,
    Settings, Shape, Span, Targets,
};
use pairnet_core::file::{File, Writer};
use pairnet_core::memory::Arena;
use pairnet_core::simd::{Backend, Line};
use pairnet_core::{Error, Objective};
use support::backends;

/// Between them: no hidden layer, every panel width, several panels, bands and parts, and a first
/// layer that is one line wide.
const SIZES: [&[u32]; 5] = [&[9, 3], &[140, 70, 3], &[7, 12, 20, 4], &[5, 40, 130, 66], &[3, 18]];

/// Rows with about half of their numbers zero, as lists and in full.
struct Data {
    full: Vec<Vec<f32>>,
    inputs: Vec<Input>,
    spans: Vec<Span>,
    labels: Vec<f32>,
    weights: Vec<f32>,
}

impl Data {
    fn new(rows: u32, shape: Shape) -> Self {
        let number = |at: u32| (f64::from(at * at % 1009) * 0.77).sin() as f32;
        let mut full = Vec::new();
        let mut inputs = Vec::new();
        let mut spans = Vec::new();
        for row in 0..rows {
            let numbers = (0..shape.inputs() as u32).map(|input| number(row * 151 + input));
            let numbers: Vec<_> = numbers.map(|x| if x.abs() < 0.7 { 0.0 } else { x }).collect();
            let start = inputs.len() as u32;
            let list = (0..).zip(&numbers).map(|(index, &value)| Input { index, value });
            inputs.extend(list.filter(|input| input.value != 0.0));
            spans.push(Span { start, end: inputs.len() as u32 });
            full.push(numbers);
        }
        let labels = (0..rows).map(|row| (row * 7 % shape.classes() as u32) as f32).collect();
        let weights = (0..rows).map(|row| 0.5 + (row % 3) as f32 / 2.0).collect();
        Self { full, inputs, spans, labels, weights }
    }

    fn batch(&self) -> Batch<'_> {
        Batch { inputs: &self.inputs, spans: &self.spans }
    }
}

fn arena() -> Arena<'static> {
    Arena::new(vec![Line::ZERO; 1 << 15].leak())
}

fn learner(shape: Shape, settings: Settings, backend: Backend) -> Learner<Arena<'static>> {
    let scalings = vec![Scaling::NONE; shape.inputs()];
    let names = vec![0; shape.classes()];
    let mut learner = Learner::new(&mut arena(), shape, &scalings, &names, settings).unwrap();
    learner.backend = backend;
    learner
}

/// Takes one step over all of `data`, and returns the sum of its losses.
fn step(learner: &mut Learner<Arena<'static>>, data: &Data) -> f32 {
    let mut memory = arena();
    let mut microbatches = Vec::new();
    let targets = data.labels.chunks(MICROBATCH).zip(data.weights.chunks(MICROBATCH));
    for (spans, (labels, weights)) in data.spans.chunks(MICROBATCH).zip(targets) {
        let mut microbatch =
            Microbatch::new(&mut memory, learner, learner.shape().inputs()).unwrap();
        microbatch
            .pass(learner, Batch { spans, ..data.batch() }, Targets { labels, weights })
            .unwrap();
        microbatches.push(microbatch);
    }
    learner.step(&microbatches, |part| part.update(&microbatches));
    microbatches.iter().map(Microbatch::loss).sum()
}

fn widened(learner: &Learner<Arena>) -> Vec<f64> {
    learner.weights().iter().map(|&weight| weight.into()).collect()
}

/// The row, each hidden layer's values, and the probabilities.
fn forward(shape: Shape, weights: &[f64], row: &[f32]) -> Vec<Vec<f64>> {
    let mut values: Vec<Vec<f64>> = vec![row.iter().map(|&x| x.into()).collect()];
    for (depth, layer) in shape.layers().enumerate() {
        let sums = (0..layer.units).map(|unit| {
            let inputs = values[depth].iter().chain(&[1.0]).enumerate();
            inputs.map(|(input, x)| x * weights[layer.place(input, unit)]).sum::<f64>()
        });
        let next = match shape.activation() {
            _ if depth == shape.hidden().len() => {
                let total: f64 = sums.clone().map(f64::exp).sum();
                sums.map(|s| s.exp() / total).collect()
            }
            Activation::Relu => sums.map(|s| s.max(0.0)).collect(),
            Activation::Sigmoid => sums.map(|s| 1.0 / (1.0 + (-s).exp())).collect(),
            Activation::Tanh => sums.map(f64::tanh).collect(),
        };
        values.push(next);
    }
    values
}

fn loss(shape: Shape, weights: &[f64], data: &Data) -> f64 {
    let of_row = |row: usize| {
        let probabilities = forward(shape, weights, &data.full[row]).pop().unwrap();
        -probabilities[data.labels[row] as usize].ln() * f64::from(data.weights[row])
    };
    (0..data.full.len()).map(of_row).sum()
}

/// The textbook's backpropagation, for tanh units.
fn gradient(shape: Shape, weights: &[f64], data: &Data) -> Vec<f64> {
    let layers = Vec::from_iter(shape.layers());
    let mut gradient = vec![0.0; weights.len()];
    for (row, numbers) in data.full.iter().enumerate() {
        let mut values = forward(shape, weights, numbers);
        let mut errors = values.pop().unwrap();
        errors[data.labels[row] as usize] -= 1.0;
        for (layer, inputs) in layers.iter().zip(values).rev() {
            let mut below = vec![0.0; layer.inputs + 1];
            for (input, x) in inputs.iter().chain(&[1.0]).enumerate() {
                for (unit, error) in errors.iter().enumerate().take(layer.units) {
                    let place = layer.place(input, unit);
                    gradient[place] += f64::from(data.weights[row]) * error * x;
                    below[input] += (1.0 - x * x) * weights[place] * error;
                }
            }
            errors = below;
        }
    }
    gradient
}

#[test]
fn gradients_match_finite_differences() {
    let settings = Settings { method: Method::Sgd, rate: Some(1.0), batch_size: 1, seed: 1 };
    for (sizes, activation) in SIZES.into_iter().flat_map(|s| Activation::ALL.map(|a| (s, a))) {
        let shape = Shape::new(sizes, activation).unwrap();
        let data = Data::new(4, shape);
        // A first, small step moves the biases off zero, where ReLU has its corner.
        let start = |backend| {
            let mut learner = learner(shape, Settings { rate: Some(0.01), ..settings }, backend);
            step(&mut learner, &data);
            learner.set_settings(settings).unwrap();
            learner
        };
        for mut learner in backends().into_iter().map(start) {
            let mut before = widened(&learner);
            let reported = f64::from(step(&mut learner, &data));
            assert!((reported / loss(shape, &before, &data) - 1.0).abs() < 1e-5);
            let every = (before.len() / 150) | 1;
            for (place, after) in widened(&learner).into_iter().enumerate().step_by(every) {
                let weight = before[place];
                let [up, down] = [1e-6, -1e-6].map(|nudge| {
                    before[place] = weight + nudge;
                    loss(shape, &before, &data)
                });
                before[place] = weight;
                let found = weight - after;
                let expected = (up - down) / 2e-6;
                assert!((found - expected).abs() < 1e-4, "{shape:?} {place}: {found} {expected}");
            }
        }
    }
}

#[test]
fn steps_of_every_optimizer_match_the_textbook() {
    for (sizes, method) in SIZES.into_iter().flat_map(|s| Method::ALL.map(|m| (s, m))) {
        let shape = Shape::new(sizes, Activation::Tanh).unwrap();
        let data = Data::new(70, shape);
        let rate = 0.01;
        let settings = Settings { method, rate: Some(rate as f32), batch_size: 80, seed: 2 };
        let mut expected = widened(&learner(shape, settings, Backend::Wide));
        let mut moments = vec![[0.0; 2]; expected.len()];
        // Adam and AdaGrad blow the rounding error of a gradient near zero up to a whole step.
        let mut clear = vec![true; expected.len()];
        for time in 1..=3 {
            for (place, sum) in gradient(shape, &expected, &data).into_iter().enumerate() {
                let g = sum / 80.0;
                let [mean, square] = &mut moments[place];
                clear[place] &= g == 0.0 || g.abs() > 1e-4;
                expected[place] -= match method {
                    Method::Sgd => rate * g,
                    Method::Momentum => {
                        *mean = 0.9 * *mean + g;
                        rate * *mean
                    }
                    Method::AdaGrad => {
                        *square += g * g;
                        rate * g / (*square + 1e-8).sqrt()
                    }
                    Method::Adam => {
                        *mean = 0.9 * *mean + 0.1 * g;
                        *square = 0.999 * *square + 0.001 * g * g;
                        let root = (*square / (1.0 - 0.999f64.powi(time))).sqrt();
                        rate * *mean / (1.0 - 0.9f64.powi(time)) / (root + 1e-8)
                    }
                };
            }
        }
        let compared: Vec<_> = (0..clear.len()).filter(|&place| clear[place]).collect();
        assert!(compared.len() * 2 > clear.len());
        for backend in backends() {
            let mut learner = learner(shape, settings, backend);
            for _ in 0..3 {
                step(&mut learner, &data);
            }
            let found = widened(&learner);
            for &place in &compared {
                let miss = (found[place] - expected[place]).abs();
                assert!(miss < 1e-5, "{sizes:?} {method:?} {backend:?} {place}: {miss}");
            }
        }
    }
}

#[test]
fn a_row_gets_the_same_bits_alone_and_in_a_batch() {
    for (sizes, backend) in
        SIZES.into_iter().flat_map(|s| backends().into_iter().map(move |b| (s, b)))
    {
        let activation = if sizes.len() > 2 { Activation::Relu } else { Activation::Sigmoid };
        let shape = Shape::new(sizes, activation).unwrap();
        let learner = learner(shape, Settings::default(), backend);
        let data = Data::new(64, shape);
        let predictor = learner.predictor();
        let mut logits = vec![0.0; 64 * shape.classes()];
        let scratch = &mut vec![Line([f32::NAN; 16]); predictor.batch_lines(64)];
        predictor.score(data.batch(), scratch, &mut logits).unwrap();
        for (row, together) in data.full.iter().zip(logits.chunks_mut(shape.classes())) {
            let scratch = &mut scratch[..predictor.scratch_lines()];
            let mut alone = together.to_vec();
            predictor.predict(row.iter().copied(), scratch, &mut alone).unwrap();
            Objective::Multiclass.link(together);
            assert_eq!(alone, together);
        }
    }
}

#[test]
fn bad_rows_and_short_buffers_are_errors() {
    let shape = Shape::new(&[3, 20, 2], Activation::Relu).unwrap();
    let learner = learner(shape, Settings::default(), Backend::best());
    let predictor = learner.predictor();
    let predict = |row: &[f32], lines: usize, classes: usize| {
        let scratch = &mut vec![Line::ZERO; lines];
        let out = &mut vec![0.0; classes];
        predictor.predict(row.iter().copied(), scratch, out).map(|_| out.clone())
    };
    let lines = predictor.scratch_lines();
    assert_eq!(predict(&[1.0, f32::NAN, 2.0], lines, 2), predict(&[1.0, 0.0, 2.0], lines, 2));
    assert_eq!(predict(&[1.0, f32::INFINITY, 2.0], lines, 2), Err(Error::NotFinite(0)));
    assert_eq!(predict(&[1.0; 2], lines, 2), Err(Error::BadBatch));
    assert_eq!(predict(&[1.0; 3], lines, 3), Err(Error::BadBatch));
    assert_eq!(predict(&[1.0; 3], lines - 1, 2), Err(Error::Full("scratch")));
    for sizes in [&[][..], &[3], &[3, 0], &[3, 0, 2], &[u32::MAX; 3]] {
        assert!(Shape::new(sizes, Activation::Relu).is_err(), "{sizes:?}");
    }
}

#[test]
fn a_saved_or_cloned_learner_goes_on_as_if_never_stopped_and_an_export_cannot() {
    let shape = Shape::new(&[7, 20, 3], Activation::Sigmoid).unwrap();
    let data = Data::new(10, shape);
    let room = || bytemuck::cast_slice_mut(vec![Line::ZERO; 512].leak());
    let save = |learner: &Learner<_>| {
        Writer::new(|emit| learner.sections(|_| {}, emit)).write_into(room()).unwrap()
    };
    for method in Method::ALL {
        let mut whole = learner(shape, Settings { method, ..Settings::default() }, Backend::best());
        step(&mut whole, &data);
        let mut resumed =
            Learner::resume(&mut arena(), &File::parse(save(&whole)).unwrap()).unwrap();
        let mut clone = whole.try_clone(&mut arena()).unwrap();
        assert_eq!(step(&mut whole, &data), step(&mut resumed, &data));
        step(&mut clone, &data);
        assert_eq!(save(&whole), save(&clone));
        assert_eq!(save(&whole), save(&resumed));

        let export = Writer::new(|emit| whole.predictor().sections(|_| {}, emit));
        let export = File::parse(export.write_into(room()).unwrap()).unwrap();
        assert_eq!(Predictor::open(&export).unwrap().rows(), 20);
        assert_eq!(Learner::resume(&mut arena(), &export).err(), Some(Error::NoTrainingState));
    }
}
