//! The dense networks through the library: their inputs, their training and their files.

mod config;
mod idx;
mod tables;
mod training;

use pairnet::{Data, Kind, Learner, Matrix, Message, Model, Scratch, Training};

/// Images of 6 × 6 pixels. The class says which two of the lines are bright; the rest is noise.
fn images(count: usize) -> (Vec<u8>, Vec<u8>) {
    let mut random = fastrand::Rng::with_seed(count as u64);
    let labels: Vec<_> = (0..count).map(|_| random.u8(..3)).collect();
    let mut pixel = |label: u8, at: u8| match random.u8(..4) {
        0 => random.u8(..100),
        _ => u8::from(at / 12 == label) * random.u8(60..=127),
    };
    let pixels = labels.iter().flat_map(|&label| (0..36).map(move |at| (label, at)));
    (pixels.map(|(label, at)| pixel(label, at)).collect(), labels)
}

fn idx_file(element: u8, sizes: &[u32], content: &[u8]) -> Vec<u8> {
    let sizes_bytes = sizes.iter().flat_map(|size| size.to_be_bytes());
    [0, 0, element, sizes.len() as u8]
        .into_iter()
        .chain(sizes_bytes)
        .chain(content.iter().copied())
        .collect()
}

fn image_data(count: u32) -> Data {
    let (pixels, labels) = images(count as usize);
    let labels = idx_file(8, &[count], &labels);
    pairnet::read::idx::from_bytes(&idx_file(8, &[count, 6, 6], &pixels), Some(&labels))
}

fn network(hidden: &[u32], epochs: usize) -> Training {
    let mut training = Training { epochs: Some(epochs), ..Training::default() };
    training.network.kind = Some(Kind::Mlp);
    training.network.hidden = Some(hidden.to_vec());
    training
}

fn trained(training: &Training, data: &Data) -> Learner {
    training.run(data).unwrap().0
}

fn accuracy(learner: &Learner, data: &Data) -> f64 {
    learner.predictor().evaluate(data, None).unwrap().metrics.accuracy
}

fn text_of(messages: &[Message]) -> String {
    messages.iter().map(Message::to_string).collect()
}

#[track_caller]
fn assert_fails<T>(result: pairnet::Result<T>, words: &str) {
    let message = result.err().expect("an error").to_string();
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}
