//! The sparse kernels on every back end against a plain reference, and a learner in fixed memory.

mod merge;
mod ranking;
mod reference;
#[path = "../support/mod.rs"]
mod support;

use std::ops::Range;

use pairnet_core::Error;
use pairnet_core::cell::ABSENT;
use pairnet_core::file::{File, Writer};
use pairnet_core::memory::Arena;
use pairnet_core::optimizer::Method;
use pairnet_core::simd::Line;
use pairnet_core::sparse::{Batch, Design, Extra, Group, Kind, Learner, Settings, sections};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use reference::{Numbers, Reference};
use support::backends;

/// A row of data that owns its buffers.
struct Row {
    values: Vec<u32>,
    addresses: Vec<u32>,
    extras: Vec<Extra>,
    label: [f32; 1],
}

impl Row {
    /// A row whose fields have values from 1 to 3, or none, and with `lists` some more.
    fn new(fields: usize, number: usize, lists: bool) -> Self {
        let value = |field: usize| (number + field * (number / 4 + 1)) as u32 % 4;
        let extra = |field: usize| Extra {
            field: field as u32,
            value: (value(field) + 1) % 3 + 1,
            weight: 0.5,
            ..Extra::default()
        };
        let extras = if lists { (0..fields).step_by(2).map(extra).collect() } else { Vec::new() };
        Self {
            values: (0..fields).map(value).collect(),
            addresses: vec![0; fields],
            extras,
            label: [number.is_multiple_of(3).into()],
        }
    }

    fn batch(&mut self) -> Batch<'_> {
        Batch {
            extras: &mut self.extras,
            labels: &self.label,
            ..Batch::new(&self.values, &mut self.addresses)
        }
    }
}

/// Enough memory for any learner here, and for its scratch.
fn lines_for(design: &Design) -> Vec<Line> {
    let size = design.size().unwrap();
    vec![
        Line::ZERO;
        (size.fixed_bytes / 16 + size.longest_row * (design.fields as u64 + 1)) as usize + 256
    ]
}

/// A model's file, in memory that is aligned for reading it.
struct Saved {
    lines: Vec<Line>,
    len: usize,
}

impl Saved {
    fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.lines)[..self.len]
    }
}

impl PartialEq for Saved {
    fn eq(&self, other: &Self) -> bool {
        self.bytes() == other.bytes()
    }
}

fn saved(learner: &Learner<Arena>) -> Saved {
    let writer = Writer::new(|emit| learner.sections(|_| (), emit));
    let mut lines = vec![Line::ZERO; writer.size().div_ceil(64)];
    writer.write_into(bytemuck::cast_slice_mut(&mut lines)).unwrap();
    Saved { lines, len: writer.size() }
}

fn file(saved: &Saved) -> File<'_> {
    File::parse(saved.bytes()).unwrap()
}

fn is_near(found: f64, expected: f64) -> bool {
    (found - expected).abs() <= 2e-5 * (1.0 + expected.abs())
}

/// A learner that has learned the rows with these `numbers`, in memory that is never freed.
fn trained(design: &Design, numbers: Range<usize>) -> Learner<Arena<'static>> {
    let mut arena = Arena::new(lines_for(design).leak());
    let mut learner = Learner::new(&mut arena, design, Settings::default(), 4).unwrap();
    let mut scratch = lines_for(design);
    for number in numbers {
        learner
            .learn_row(&mut Row::new(design.fields, number, false).batch(), &mut scratch)
            .unwrap();
    }
    learner
}

/// Trains a little, then checks one prediction and one plain gradient step on every back end.
fn check_against_reference(design: &Design, lists: bool) {
    const RATE: f32 = 0.5;
    let mut memory = lines_for(design);
    let mut scratch = lines_for(design);
    let mut learner =
        Learner::new(&mut Arena::new(&mut memory), design, Settings::default(), 4).unwrap();
    for number in 0..20 {
        learner
            .learn_row(&mut Row::new(design.fields, number, false).batch(), &mut scratch)
            .unwrap();
    }
    let before = saved(&learner);
    let mut row = Row::new(design.fields, 6, lists);
    let reference = Reference::new(&learner.predictor(), &row.batch());
    let error = 1.0 / (1.0 + (-reference.logit()).exp()) - 1.0;
    let slopes = reference.slopes();
    let states: Vec<_> = (0..design.fields)
        .flat_map(|field| {
            let predictor = learner.predictor();
            let granule = predictor.head().geometry.granule();
            let state = predictor.connections().layouts()[field].state;
            predictor
                .index()
                .entries(field)
                .map(move |entry| entry.address as usize * granule + usize::from(state))
        })
        .collect();

    for backend in backends() {
        let mut learner =
            Learner::resume(&mut Arena::new(&mut memory), &file(&before), None).unwrap();
        learner.set_backend(backend);
        learner
            .network
            .set_settings(Settings { method: Method::Sgd, rate: Some(RATE), ..Settings::default() })
            .unwrap();
        let mut predicted = [0.0];
        learner.predictor().predict(&mut row.batch(), &mut scratch, &mut predicted).unwrap();
        assert!(
            is_near(predicted[0].into(), reference.logit()),
            "{design:?} on {}",
            backend.name()
        );
        assert_eq!(learner.learn_row(&mut row.batch(), &mut scratch), Ok(predicted[0]));

        let step = f64::from(RATE) * (design.width as f64).sqrt() * error;
        let old = &reference.numbers.weights;
        let new = Numbers::of(&learner.predictor()).weights;
        for place in
            (0..old.len()).filter(|&place| old[place] != new[place] || slopes.weights[place] != 0.0)
        {
            let is_right = is_near(old[place] - new[place], step * slopes.weights[place]);
            assert!(
                is_right || states.contains(&place),
                "weight {place} of {design:?} on {}",
                backend.name()
            );
        }
        if design.kind == Kind::Logistic {
            // Its output weights are fixed.
            continue;
        }
        let after = saved(&learner);
        let [old, new] =
            [&before, &after].map(|model| file(model).section::<f32>(sections::PENDING).unwrap());
        for place in reference.used_parameters() {
            let is_right =
                is_near((new[place] - old[place]).into(), error * slopes.parameters[place]);
            assert!(is_right, "parameter {place} of {design:?} on {}", backend.name());
        }
    }
}

#[test]
fn tiles_match_the_reference_at_every_edge() {
    for fields in [1, 2, 4, 5, 8, 9, 15, 16, 17, 32, 33] {
        for (kind, width) in [Kind::Product, Kind::Relu]
            .into_iter()
            .flat_map(|kind| [1, 2, 4, 8, 16].map(|width| (kind, width)))
        {
            check_against_reference(&Design { kind, ..Design::pairs(fields, width) }, false);
        }
        check_against_reference(&Design::logistic(fields), fields % 2 == 0);
    }
    check_against_reference(&Design::pairs(128, 1), false);
    check_against_reference(&Design::pairs(131, 2), true);
}

proptest! {
    #![proptest_config(Config { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn generated_shapes_match_the_reference(
        (fields, order) in prop_oneof![(1usize..40, 1usize..3), (1usize..9, 3usize..5)],
        kind in prop_oneof![Just(Kind::Product), Just(Kind::Relu)],
        width in (0..5).prop_map(|power| 1usize << power),
        groups in prop::collection::vec(prop::collection::vec(0usize..40, 2..5), 0..6),
        lists: bool,
    ) {
        let group = |members: &Vec<usize>| Group::new(&members.iter().map(|member| member % fields).collect::<Vec<_>>());
        let groups: std::collections::BTreeSet<_> = groups.iter().filter_map(group).collect();
        check_against_reference(&Design { kind, fields, width, order, groups: &Vec::from_iter(groups), ftrl: false }, lists);
    }
}

#[test]
fn a_row_with_no_finite_prediction_leaves_the_model_untouched() {
    let design = Design::pairs(3, 4);
    let mut memory = lines_for(&design);
    let mut scratch = lines_for(&design);
    let mut learner =
        Learner::new(&mut Arena::new(&mut memory), &design, Settings::default(), 8).unwrap();
    for number in 0..8 {
        learner.learn_row(&mut Row::new(3, number, false).batch(), &mut scratch).unwrap();
    }
    let before = saved(&learner);
    let mut row = Row::new(3, 1, true);
    row.values[1] = 77;
    for extra in &mut row.extras {
        extra.weight = 1e38;
    }
    assert_eq!(learner.learn_row(&mut row.batch(), &mut scratch), Err(Error::NotFinite(0)));
    assert!(file(&saved(&learner)).sections().eq(file(&before).sections()));
}

#[test]
fn unseen_and_absent_values_add_nothing() {
    let design = Design::pairs(5, 2);
    let mut memory = lines_for(&design);
    let mut scratch = lines_for(&design);
    let mut learner =
        Learner::new(&mut Arena::new(&mut memory), &design, Settings::default(), 4).unwrap();
    for number in 0..50 {
        learner.learn_row(&mut Row::new(5, number, true).batch(), &mut scratch).unwrap();
    }
    let mut logit = [0.0];
    learner
        .predictor()
        .predict(&mut Batch::new(&[9, ABSENT, 9, 9, ABSENT], &mut [0; 5]), &mut scratch, &mut logit)
        .unwrap();
    assert_eq!(logit[0], learner.network.head().bias);
}

#[test]
fn full_buffers_are_errors_that_leave_the_learner_usable() {
    let design = Design::pairs(4, 4);
    assert!(matches!(
        Learner::new(&mut Arena::new(&mut [Line::ZERO; 8]), &design, Settings::default(), 4),
        Err(Error::Full(_))
    ));
    let mut memory = [Line::ZERO; 160];
    let mut scratch = lines_for(&design);
    let mut learner =
        Learner::new(&mut Arena::new(&mut memory), &design, Settings::default(), 64).unwrap();
    let mut learn = |value: u32, scratch: &mut [Line]| {
        learner.learn_row(
            &mut Batch { labels: &[1.0], ..Batch::new(&[value; 4], &mut [0; 4]) },
            scratch,
        )
    };
    assert_eq!(learn(1, &mut []), Err(Error::Full("scratch")));
    let refusal = (1..64).find_map(|value| learn(value << 24, &mut scratch).err());
    assert!(matches!(refusal, Some(Error::Full(_))) && learn(1 << 24, &mut scratch).is_ok());
}

#[test]
fn a_clone_learns_to_the_same_bytes_and_leaves_the_original_alone() {
    let design = Design::pairs(5, 2);
    let mut memory = lines_for(&design);
    let mut other_memory = lines_for(&design);
    let mut scratch = lines_for(&design);
    let mut learn = |learner: &mut Learner<Arena>, rows: Range<usize>| {
        for number in rows {
            learner.learn_row(&mut Row::new(5, number, false).batch(), &mut scratch).unwrap();
        }
        saved(learner)
    };
    let mut original =
        Learner::new(&mut Arena::new(&mut memory), &design, Settings::default(), 4).unwrap();
    let early = learn(&mut original, 0..2);
    let mut clone = original.try_clone(&mut Arena::new(&mut other_memory)).unwrap();
    let late = learn(&mut clone, 2..70);
    assert!(saved(&original) == early && late != early);
    assert!(learn(&mut original, 2..70) == late);
}

#[test]
fn a_label_that_is_no_class_leaves_the_model_untouched() {
    let design = Design::pairs(3, 4);
    let mut memory = lines_for(&design);
    let mut scratch = lines_for(&design);
    let mut learner =
        Learner::new(&mut Arena::new(&mut memory), &design, Settings::default(), 8).unwrap();
    let before = saved(&learner);
    let mut row = Row { label: [f32::NAN], ..Row::new(3, 1, false) };
    assert_eq!(learner.learn_row(&mut row.batch(), &mut scratch), Err(Error::BadLabel));
    assert!(saved(&learner) == before);
}
