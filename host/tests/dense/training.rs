use pairnet::core::dense::{self, Weights};
use pairnet::export::{ExportOptions, Precision};
use pairnet::options::{Activation, Optimizer};
use pairnet::train::Observer;

use super::*;

#[test]
fn every_optimizer_learns_and_resumes_to_the_bytes_of_an_unbroken_run() {
    let (data, unseen) = (image_data(1000), image_data(200));
    let optimizers =
        dense::Method::ALL.map(|method| Optimizer::try_from(method.name().to_owned()).unwrap());
    for (optimizer, &activation) in optimizers.into_iter().zip(Activation::ALL.iter().cycle()) {
        let training = |epochs| {
            let mut training = Training { holdout: Some(0.1), ..network(&[20, 70], epochs) };
            training.network.activation = Some(activation);
            training.learning.optimizer = Some(optimizer);
            training.learning.seed = Some(5);
            training
        };
        let whole = trained(&training(5), &data);
        assert!(accuracy(&whole, &unseen) > 0.98, "{optimizer:?}");
        let mut resumed =
            Model::from_bytes(&trained(&training(2), &data).to_bytes()).unwrap().learner().unwrap();
        let rest = Training { epochs: Some(3), holdout: Some(0.1), ..Training::default() };
        rest.resume(&mut resumed, &data, &mut ()).unwrap();
        assert!(resumed.to_bytes() == whole.to_bytes(), "{optimizer:?}");
        assert_fails(
            network(&[20], 1).resume(&mut resumed, &data, &mut ()),
            "--hidden contradicts",
        );
    }
}

#[test]
fn the_seed_decides_the_model_and_the_thread_count_does_not() {
    let model = |threads, seed| {
        let mut training = network(&[100], 2);
        training.learning.batch_size = Some(200);
        training.learning.seed = Some(seed);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| trained(&training, &image_data(5000)).to_bytes())
    };
    assert!(model(1, 0) == model(3, 0));
    assert!(model(1, 0) != model(1, 1));
}

#[test]
fn sigmoid_networks_start_uniform_within_four_times_glorots_bound() {
    let mut still = network(&[64], 1);
    still.network.activation = Some(Activation::Sigmoid);
    still.learning.learning_rate = Some(1e-20);
    let model = Model::from_bytes(&trained(&still, &image_data(10)).to_bytes()).unwrap();
    let core = dense::Predictor::open(model.file()).unwrap();
    let (Weights::Floats(weights), Some(layer)) = (core.weights(), core.shape().layers().next())
    else {
        panic!()
    };
    let bound = 4.0 * (6.0f32 / (36.0 + 64.0)).sqrt();
    let mut shares: Vec<_> =
        (0..36 * 64).map(|at| weights[layer.place(at / 64, at % 64)] / bound).collect();
    shares.sort_by(f32::total_cmp);
    for (quantile, expected) in [(0, -1.0), (576, -0.5), (1152, 0.0), (1728, 0.5), (2303, 1.0)] {
        assert!((shares[quantile] - expected).abs() < 0.06 && shares[quantile].abs() <= 1.0);
    }
    assert_eq!(core.scalings()[0].apply(255.0), 1.0);
}

#[test]
fn divergence_fails_the_run_and_saves_no_checkpoint_of_it() {
    let folder = tempfile::tempdir().unwrap();
    let noise = |rows| {
        let (pixels, _) = images(rows);
        let labels: Vec<_> = (0..rows).map(|row| (row % 3).to_string()).collect();
        Matrix::pixels(pixels, 36).unwrap().labelled(&labels, None).unwrap()
    };
    for (hidden, rate, rows) in [(&[30, 30][..], 1e12, 2000), (&[], 1e4, 2000), (&[], 1e4, 150)] {
        let destination = pairnet::write::Destination::new(&folder.path().join("model"));
        let checkpoints = Some((destination.into(), std::time::Duration::ZERO));
        let mut training = Training { checkpoints, ..network(hidden, 2) };
        training.learning.optimizer = Some(Optimizer::Sgd);
        training.learning.learning_rate = Some(rate);
        training.learning.batch_size = Some(100);
        assert_fails(training.run(&noise(rows)), "diverged");
        assert!(!folder.path().join("model").exists());
    }
}

#[test]
fn sample_weights_shift_the_probabilities_whatever_their_unit() {
    let chance_of_b = |weights: [f32; 3]| {
        let data = Matrix::floats(vec![1.0; 3], 1)
            .unwrap()
            .labelled(&["a", "b", "c"], Some(&weights))
            .unwrap();
        let mut training = network(&[], 400);
        training.learning.optimizer = Some(Optimizer::Sgd);
        let learner = trained(&training, &data);
        assert_eq!(learner.predictor().classes(), ["a", "b"]);
        learner.predictor().outputs_of_numbers(&[1.0f32], &mut Scratch::default()).unwrap()[1]
    };
    assert!((chance_of_b([1.0, 3.0, 0.0]) - 0.75).abs() < 1e-3);
    assert!((chance_of_b([4e6, 1e6, 0.0]) - 0.2).abs() < 1e-3);
}

#[test]
fn batches_fed_one_by_one_equal_a_run_in_order() {
    let (pixels, labels) = images(96);
    let labels: Vec<_> = labels.iter().map(|&label| ["z", "y", "x"][usize::from(label)]).collect();
    let rows = |start: usize, end: usize| {
        Matrix::pixels(pixels[start * 36..end * 36].to_vec(), 36)
            .unwrap()
            .labelled(&labels[start..end], None)
            .unwrap()
    };
    let classes = ["z", "y", "x", "never"].map(String::from).to_vec();
    let mut training = Training { no_shuffle: true, ..network(&[10], 1) };
    training.schema.classes = classes;
    training.learning.batch_size = Some(32);
    let mut learner = trained(&training, &rows(0, 32));
    training.resume(&mut learner, &rows(32, 96), &mut ()).unwrap();
    assert!(learner.to_bytes() == trained(&training, &rows(0, 96)).to_bytes());
}

#[test]
fn an_observer_can_stop_a_run_between_batches() {
    struct After(u64, bool);
    impl Observer for After {
        fn progress(&mut self, progress: &pairnet::train::Progress) {
            self.1 = progress.rows >= self.0;
        }
        fn should_stop(&mut self) -> bool {
            self.1
        }
    }
    let mut training = network(&[], 9);
    training.learning.batch_size = Some(10);
    let (learner, report) = training.run_observed(&image_data(100), &mut After(30, false)).unwrap();
    assert_eq!((report.stopped, report.epochs.len(), learner.info().rows), (true, 1, 30));
}

#[test]
fn exports_predict_like_their_model_and_cannot_learn() {
    let data = image_data(500);
    let learner = trained(&network(&[70, 20], 3), &data);
    let expected = learner.predictor().predict(&data).unwrap();
    let whole = Model::from_bytes(&learner.to_bytes()).unwrap();
    let sizes = [(Precision::F32, 0.0), (Precision::I8, 0.02)].map(|(precision, tolerance)| {
        let options = ExportOptions { precision: Some(precision), max_bytes: None };
        let model = Model::from_bytes(&whole.export(options).unwrap().bytes).unwrap();
        let found = model.predictor().unwrap().predict(&data).unwrap();
        assert_eq!(found.len(), expected.len());
        assert!(
            found
                .iter()
                .zip(&expected)
                .all(|(found, expected)| (found - expected).abs() <= tolerance)
        );
        assert_fails(model.learner(), "is an export");
        model.bytes().len()
    });
    assert!(sizes[1] * 3 < sizes[0] && sizes[0] * 2 < learner.to_bytes().len());
}

#[test]
fn a_sound_model_that_a_short_resumed_run_ruins_has_diverged() {
    let data = image_data(300);
    let mut learner = trained(&network(&[30, 30], 3), &data);
    let mut wild = network(&[30, 30], 1);
    wild.learning.learning_rate = Some(1.0);
    wild.learning.batch_size = Some(100);
    assert_fails(wild.resume(&mut learner, &data, &mut ()), "clearly worse than");
}

#[test]
fn a_batch_is_no_larger_than_the_data() {
    let model = |size| {
        let mut training = network(&[], 3);
        training.learning.optimizer = Some(Optimizer::Sgd);
        training.learning.batch_size = Some(size);
        trained(&training, &image_data(50)).to_bytes()
    };
    assert!(model(5000) == model(50));
}
