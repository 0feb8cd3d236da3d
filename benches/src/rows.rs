//! Rows of strings through the library: one at a time, and as candidates that share a context.

use std::hint::black_box;

use pairnet::schema::SchemaOptions;
use pairnet::{Error, Learner, Model, Result, Rows, Schema, Scratch};
use serde_json::{Value, json};

use crate::timing::{self, medians};

pub const FIELDS: usize = 15;
/// The fields in which the candidates of a ranking differ.
pub const VARYING: [usize; 4] = [2, 6, 10, 14];
const VALUE_LEN: usize = 8;

/// Rows of eight-character values, back to back. Fields have from 4 to 200,000 values, of which the
/// `n`th is drawn with a chance of about `1 / n`.
pub struct Text(String);

impl Text {
    pub fn new(rows: usize, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let cell = |cell: usize| {
            let values = 4.0 * 50_000f64.powf((cell % FIELDS) as f64 / (FIELDS - 1) as f64);
            format!("{:08x}", ((values + 1.0).powf(random.f64()) as u32).wrapping_mul(0x9E37_79B9))
        };
        Self((0..rows * FIELDS).map(cell).collect())
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = [&str; FIELDS]> + Clone {
        let cell = |at: usize| &self.0[at * VALUE_LEN..][..VALUE_LEN];
        (0..self.0.len() / (FIELDS * VALUE_LEN))
            .map(move |row| std::array::from_fn(|field| cell(row * FIELDS + field)))
    }
}

pub fn label(row: &[&str; FIELDS]) -> bool {
    (row[0] < row[5]) != (row[2] < row[9])
}

/// The default network, trained on half a million such rows, with columns named `f1` to `f15`.
pub fn trained() -> Result<Learner> {
    let columns: Vec<_> = (1..=FIELDS).map(|number| format!("f{number}")).collect();
    let schema = Schema::of_columns(&columns, &SchemaOptions::default())?;
    let mut learner = Learner::new(schema, &Default::default(), &Default::default())?;
    let mut random = fastrand::Rng::with_seed(0);
    for row in Text::new(500_000, 0).rows() {
        let chance = if (row[0] < row[5]) == (row[2] < row[9]) { 0.1 } else { 0.4 };
        learner.learn_row(&row, random.f32() < chance, 1.0)?;
    }
    Ok(learner)
}

/// One row from strings: on rows whose weights are in the CPU's cache, and on rows that are new to it.
pub fn latency() -> Result<Vec<Value>> {
    const ROWS: usize = 200_000;
    let file = tempfile::NamedTempFile::new().map_err(Error::io("a model file"))?;
    trained()?.save(file.path())?;
    let (model, mut scratch) = (Model::open(file.path())?, Scratch::default());
    let predictor = model.predictor()?;
    let mut measure = |case: &str, warm_up: &Text, timed: &Text| {
        let mut predict = |row: [&str; FIELDS]| {
            predictor.predict_row(&row, &mut scratch).map(|score| _ = black_box(score))
        };
        warm_up.rows().try_for_each(&mut predict)?;
        let mut rows = timed.rows().cycle();
        let [median, p99, allocations] =
            timing::latency((0..ROWS).map(|_| rows.next().unwrap_or_default()), predict)?;
        Ok::<_, Error>(
            json!({ "case": case, "median_ns": median, "p99_ns": p99, "allocations": allocations }),
        )
    };
    let (few, [first, second, third]) =
        (Text::new(200, 1), [2, 3, 4].map(|seed| Text::new(ROWS, seed)));
    let lazily = measure("New rows, on a model that is verified as it is used", &first, &second)?;
    model.verify()?;
    Ok(vec![
        measure("Warm: 200 rows in turn", &few, &few)?,
        measure("New rows", &first, &third)?,
        lazily,
    ])
}

/// Nanoseconds a candidate, for 500 that differ in 4 of 15 fields, as whole rows and with a context.
pub fn ranking() -> Result<Vec<Value>> {
    const CANDIDATES: usize = 500;
    const USERS: usize = 100;
    let model = Model::from_bytes(&trained()?.to_bytes())?;
    let predictor = model.predictor()?;
    // As in a request, the candidates' text lies together, and the context's is there once.
    let users = Text::new(USERS, 1);
    let items: String = Text::new(USERS * CANDIDATES, 2)
        .rows()
        .flat_map(|row| VARYING.map(|field| row[field]))
        .collect();
    let cells: Vec<_> =
        (0..items.len()).step_by(VALUE_LEN).map(|at| &items[at..][..VALUE_LEN]).collect();
    let requests = || users.rows().zip(cells.chunks(CANDIDATES * VARYING.len()));
    type State = (Rows, Scratch, [Vec<f32>; 2]);
    let whole = |(batch, scratch, [scores, _]): &mut State| {
        scores.clear();
        for (mut row, candidates) in requests() {
            batch.clear();
            for candidate in candidates.chunks(VARYING.len()) {
                VARYING.iter().zip(candidate).for_each(|(&field, cell)| row[field] = cell);
                predictor.schema().push_row(&row, batch)?;
            }
            scores.extend(predictor.predict_rows(batch, scratch)?);
        }
        Ok(())
    };
    let with_context = |(_, scratch, [_, scores]): &mut State| {
        scores.clear();
        for (user, candidates) in requests() {
            let shared = (0..FIELDS).filter(|field| !VARYING.contains(field));
            let context: Vec<_> = shared.map(|field| user[field]).collect();
            scores.extend(predictor.predict_candidates(&context, &VARYING, candidates, scratch)?);
        }
        Ok(())
    };
    let mut state = State::default();
    let [whole, shared] = medians(21, USERS * CANDIDATES, &mut state, [&whole, &with_context])?;
    let difference =
        state.2[0].iter().zip(&state.2[1]).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
    Ok(vec![json!({ "whole_ns": whole, "shared_ns": shared, "greatest_difference": difference })])
}
