//! Candidates that share a context, against whole rows. A `Ranker` has no other path to fall back
//! on.

use pairnet_core::cell::ABSENT;
use pairnet_core::sparse::{Batch, Design, Kind, Ranker};

use crate::{Row, backends, is_near, lines_for, trained};

/// Ranks every combination of values in the `varying` fields, with an unseen one among them.
fn check_against_whole_rows(design: &Design, varying: &[usize]) {
    const VALUES: [u32; 4] = [1, 2, 3, 99];
    let learner = trained(design, 0..100);
    let mut scratch = lines_for(design);
    let mut context = Row::new(design.fields, 5, false);
    for &field in varying {
        context.values[field] = ABSENT;
    }
    let count = VALUES.len().pow(varying.len() as u32);
    let mut candidates = Vec::new();
    let mut whole_rows = Vec::new();
    for number in 0..count {
        let mut row = context.values.clone();
        for (place, &field) in varying.iter().enumerate() {
            row[field] = VALUES[number / VALUES.len().pow(place as u32) % VALUES.len()];
            candidates.push(row[field]);
        }
        whole_rows.extend(row);
    }

    for backend in backends() {
        let predictor = learner.predictor().with_backend(backend);
        let mut expected = vec![0.0; count];
        let mut addresses = vec![0; whole_rows.len()];
        let mut batch = Batch::new(&whole_rows, &mut addresses);
        predictor.predict(&mut batch, &mut scratch, &mut expected).unwrap();
        assert!(!is_near(expected[0].into(), expected[1].into()), "the candidates are alike");

        let ranker = Ranker::new(&predictor, varying).expect("the context must be shared");
        let mut found = vec![f32::NAN; count];
        let mut batch = Batch::new(&candidates, &mut addresses[..candidates.len()]);
        ranker.predict(&mut context.batch(), &mut batch, &mut scratch, &mut found).unwrap();
        for (&found, &expected) in found.iter().zip(&expected) {
            let name = backend.name();
            assert!(is_near(found.into(), expected.into()), "{varying:?} of {design:?} on {name}");
        }
    }
}

#[test]
fn a_shared_context_gives_the_logits_of_whole_rows() {
    for varying in [&[2][..], &[0, 6], &[1, 3, 4]] {
        for width in [1, 2, 4, 8, 16] {
            check_against_whole_rows(&Design::pairs(7, width), varying);
        }
        check_against_whole_rows(&Design::logistic(7), varying);
    }
    check_against_whole_rows(&Design::pairs(19, 1), &[3, 17]);
    check_against_whole_rows(&Design { order: 3, ..Design::pairs(5, 2) }, &[1]);
}

#[test]
fn there_is_no_ranker_where_sharing_would_be_wrong() {
    let has_ranker = |design: Design, varying: &[usize]| {
        Ranker::new(&trained(&design, 0..4).predictor(), varying).is_some()
    };
    let pairs = Design::pairs(5, 2);
    assert!(has_ranker(pairs, &[1, 2]));
    assert!(!has_ranker(Design { kind: Kind::Relu, ..pairs }, &[1, 2]));
    assert!(!has_ranker(Design { order: 3, ..pairs }, &[1, 2]));
    for varying in [&[][..], &[2, 1], &[1, 1], &[5]] {
        assert!(!has_ranker(pairs, varying), "{varying:?}");
    }
}
