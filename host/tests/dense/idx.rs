use std::io::Write;

use pairnet::read::idx::from_bytes;

use super::*;

#[test]
fn every_element_type_gives_the_same_predictions() {
    let (pixels, labels) = images(300);
    let learner = trained(&network(&[8], 3), &image_data(300));
    let expected = learner.predictor().evaluate(&image_data(300), None).unwrap().metrics;
    type Spell = fn(u8) -> Vec<u8>;
    let types: [(u8, Spell); 5] = [
        (0x09, |x| vec![x]),
        (0x0B, |x| i16::from(x).to_be_bytes().into()),
        (0x0C, |x| i32::from(x).to_be_bytes().into()),
        (0x0D, |x| f32::from(x).to_be_bytes().into()),
        (0x0E, |x| f64::from(x).to_be_bytes().into()),
    ];
    for (code, spell) in types {
        let file = |sizes: &[u32], all: &[u8]| {
            idx_file(code, sizes, &all.iter().flat_map(|&x| spell(x)).collect::<Vec<_>>())
        };
        let data = from_bytes(&file(&[300, 36], &pixels), Some(&file(&[300], &labels)));
        assert_eq!(learner.predictor().evaluate(&data, None).unwrap().metrics, expected);
        assert!(accuracy(&trained(&network(&[], 10), &data), &data) > 0.98);
    }
}

#[test]
fn signed_elements_keep_their_sign() {
    for (code, size) in [(0x09, 1), (0x0B, 2), (0x0C, 4)] {
        let content = [vec![0xFF; size], vec![0; size]].concat();
        let data =
            from_bytes(&idx_file(code, &[2, 1], &content), Some(&idx_file(code, &[2], &content)));
        assert_eq!(trained(&network(&[], 1), &data).predictor().classes(), ["-1", "0"]);
    }
}

#[test]
fn gzipped_files_give_the_same_model() {
    let gzip = |bytes: Vec<u8>| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(&bytes).unwrap();
        encoder.finish().unwrap()
    };
    let (pixels, labels) = images(5000);
    let pixels = gzip(idx_file(8, &[5000, 6, 6], &pixels));
    let labels = gzip(idx_file(8, &[5000], &labels));
    let model = |data: &Data| trained(&network(&[], 1), data).to_bytes();
    assert_eq!(model(&from_bytes(&pixels, Some(&labels))), model(&image_data(5000)));
    assert_fails(network(&[], 1).run(&from_bytes(&pixels[..9000], Some(&labels))), "cut short");
}

#[test]
fn each_fault_is_named() {
    let images = idx_file(8, &[3, 2, 2], &[1; 12]);
    let labels = idx_file(8, &[3], &[0, 1, 0]);
    type Bytes<'a> = &'a [u8];
    let cases: [(Bytes, Option<Bytes>, &str); 13] = [
        (b"<html>Not found</html>", Some(&labels), "wrong magic number 0x3C68746D"),
        (&idx_file(0x0A, &[3, 4], &[1; 12]), Some(&labels), "wrong magic number"),
        (&images[..10], Some(&labels), "cut short inside its IDX header"),
        (&images[..25], Some(&labels), "ends after 2 of the 3 rows"),
        (&images, Some(&labels[..9]), "ends after 1 of the 3 rows"),
        (&[&images[..], &[0]].concat(), Some(&labels), "goes on past the 3 rows"),
        (&labels, Some(&images), "swapped"),
        (&labels, None, "holds labels, not images"),
        (&images, Some(&images), "not labels"),
        (&images, Some(&idx_file(8, &[2], &[0, 1])), "has 3 images, but the data has 2 labels"),
        (&images, None, "--label-file"),
        (&idx_file(8, &[3, u32::MAX, u32::MAX, u32::MAX], &[]), Some(&labels), "from 1 to 100000"),
        (&idx_file(8, &[1; 9], &[0]), Some(&labels), "declares 9 dimensions"),
    ];
    for (images, labels, words) in cases {
        assert_fails(network(&[], 1).run(&from_bytes(images, labels)), words);
    }
}

#[test]
fn a_huge_declared_count_fails_on_the_missing_rows() {
    let images = idx_file(0x0E, &[u32::MAX, 300, 300], &[]);
    let labels = idx_file(8, &[u32::MAX], &[]);
    assert_fails(
        network(&[], 1).run(&from_bytes(&images, Some(&labels))),
        "after 0 of the 4294967295",
    );
}

#[test]
fn bytes_and_floats_give_the_same_predictions_whatever_the_scaling() {
    let mut rng = fastrand::Rng::with_seed(1);
    let pixels: Vec<_> = (0..36 * 75).map(|_| rng.u8(..) * u8::from(rng.bool())).collect();
    let floats = || Matrix::floats(pixels.iter().map(|&pixel| pixel.into()).collect(), 36).unwrap();
    let bytes = Matrix::pixels(pixels.clone(), 36).unwrap().unlabelled();
    let shifted = Matrix::floats((0..36 * 4).map(|at| 100.0 + at as f32).collect(), 36).unwrap();
    for data in [image_data(50), shifted.labelled(&["a", "b", "a", "b"], None).unwrap()] {
        let learner = trained(&network(&[], 1), &data);
        let predict = |data: &_| learner.predictor().predict(data).unwrap();
        assert_eq!(predict(&bytes), predict(&floats().unlabelled()));
    }
}

#[test]
fn images_of_another_size_are_refused() {
    let learner = trained(&network(&[], 1), &image_data(50));
    let larger = from_bytes(&idx_file(8, &[1, 7, 7], &[0; 49]), None);
    assert_fails(learner.predictor().predict(&larger), "has 49 numbers, but the model takes 36");
}
