//! Merging trained copies, against the formula written out in double precision.

use pairnet_core::memory::Arena;
use pairnet_core::sparse::{Design, Learner, Merge, Trained, sections};

use crate::reference::Numbers;
use crate::{Row, file, is_near, lines_for, saved, trained};

/// The recipe's constants for the weight rows of product units.
const FIRST_SUM: f64 = 0.15;
const PULL: f64 = 0.55 * 0.85;
const MOST_STRETCH: f64 = 1.8;

/// A weight as one model has it, with its sum of squared gradients.
#[derive(Clone, Copy)]
struct Weight {
    value: f64,
    sum: f64,
}

fn merged(base: Weight, copies: [Weight; 2], stretched: bool) -> Weight {
    let progress = |growth: f64| {
        let steps = (FIRST_SUM + base.sum + growth).sqrt() - (FIRST_SUM + base.sum).sqrt();
        1.0 - (-PULL * steps).exp()
    };
    let total: f64 = copies.iter().map(|copy| copy.sum - base.sum).sum();
    let mut value = base.value;
    for copy in copies {
        let growth = copy.sum - base.sum;
        assert!(growth > 0.0, "a copy has not moved");
        let stretch = if stretched { progress(total) / progress(growth) } else { 1.0 };
        value += growth / total * stretch.min(MOST_STRETCH) * (copy.value - base.value);
    }
    Weight { value, sum: base.sum + total }
}

/// The weights of a value's row, which share one sum.
fn row(learner: &Learner<Arena>, field: usize, value: u32) -> Vec<Weight> {
    let predictor = learner.predictor();
    let layout = predictor.connections().layouts()[field];
    let start = predictor.index().find(field, value) as usize * predictor.head().geometry.granule();
    let mut row = Numbers::of(&predictor).weights[start..][..layout.len.into()].to_vec();
    let sum = row.remove(layout.state.into());
    row.into_iter().map(|value| Weight { value, sum }).collect()
}

/// The output weights of all units.
fn outputs(learner: &Learner<Arena>) -> Vec<Weight> {
    let values = Numbers::of(&learner.predictor()).parameters;
    let model = saved(learner);
    let sums: &[f32] = file(&model).section(sections::SUMS).unwrap();
    let weights =
        values.into_iter().zip(sums).map(|(value, &sum)| Weight { value, sum: sum.into() });
    // A lane that belongs to no unit has a negative sum.
    weights.filter(|weight| weight.sum >= 0.0).collect()
}

#[test]
fn merged_weights_follow_the_formula() {
    let design = Design::pairs(3, 2);
    let mut scratch = lines_for(&design);
    let base = trained(&design, 0..32);
    let clone = || base.try_clone(&mut Arena::new(lines_for(&design).leak())).unwrap();
    let copies = [32..64, 65..161].map(|numbers| {
        let mut copy = clone();
        for number in numbers {
            copy.learn_row(&mut Row::new(3, number, false).batch(), &mut scratch).unwrap();
        }
        copy
    });

    let models = [&base, &copies[0], &copies[1]].map(saved);
    let views = models.each_ref().map(|model| Trained::open_verified(&file(model)).unwrap());
    assert!(views[1].may_descend_from(&views[0]) && !views[0].may_descend_from(&views[1]));
    let merge = Merge { base: Some(views[0]), copies: &views[1..] };
    let mut result = clone();
    merge.parameters(&mut result);
    for field in 0..3 {
        for value in 1..=3 {
            merge.row(&mut result, field, value, &mut [0.0; 16]).unwrap();
        }
    }

    let check = |weights_of: &dyn Fn(&Learner<Arena>) -> Vec<Weight>, stretched: bool| {
        let [base, first, second, found] = [&base, &copies[0], &copies[1], &result].map(weights_of);
        assert!(!found.is_empty());
        for (at, found) in found.iter().enumerate() {
            let expected = merged(base[at], [first[at], second[at]], stretched);
            assert!(is_near(found.value, expected.value), "{} {}", found.value, expected.value);
            assert!(is_near(found.sum, expected.sum), "{} {}", found.sum, expected.sum);
        }
    };
    check(&outputs, false);
    for field in 0..3 {
        for value in 1..=3 {
            check(&|learner| row(learner, field, value), true);
        }
    }
    assert_eq!(result.network.head().rows, 32 + 32 + 96);
}
