//! An estimator's parameters, as JSON, to the host's options. What is absent is the host's default.

use std::collections::BTreeMap;

use pairnet::schema::SchemaOptions;
use pairnet::text::{listed, quoted};
use pairnet::train::Validation;
use pairnet::{Error, Kind, LearningOptions, Method, NetworkOptions, Result, Training, dense};
use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    dense: bool,
    label: Option<String>,
    positive: Option<String>,
    classes: Vec<String>,
    pub weight: Option<String>,
    /// Whether the weight column was made for this run, so that the model must not ask for it later.
    pub passing_weight: bool,
    only: Vec<String>,
    ignore: Vec<String>,
    numeric: Vec<String>,
    categorical: Vec<String>,
    multi: BTreeMap<String, String>,
    value_weights: BTreeMap<String, String>,
    time: BTreeMap<String, Option<String>>,
    crosses: Vec<Vec<String>>,
    missing: Option<Vec<String>>,
    bins: Option<usize>,
    sample_rows: Option<usize>,
    logistic: bool,
    unit: Option<String>,
    width: Option<usize>,
    order: Option<usize>,
    interactions: Vec<Vec<String>>,
    pairs: Vec<Vec<String>>,
    max_values: Option<u32>,
    hidden: Option<Vec<u32>>,
    activation: Option<String>,
    batch_size: Option<u32>,
    optimizer: Option<String>,
    learning_rate: Option<f32>,
    forget: Option<f32>,
    l1: Option<f32>,
    l2: Option<f32>,
    negative_rate: Option<f32>,
    epochs: Option<usize>,
    holdout: Option<f64>,
    shuffle: bool,
    allow_sorted: bool,
    seed: Option<u64>,
}

impl Options {
    pub fn parse(json: &str) -> Result<Self> {
        serde_json::from_str(json).map_err(|error| {
            let all: Map<String, Value> = serde_json::from_str(json).unwrap_or_default();
            let alone = |(name, value): (String, Value)| {
                let error = Self::deserialize(serde_json::json!({ &name: value })).err()?;
                Some(format!("the parameter {name}: {error}"))
            };
            Error::usage(all.into_iter().find_map(alone).unwrap_or_else(|| error.to_string()))
        })
    }

    pub fn is_dense(&self) -> bool {
        self.dense
    }

    fn schema(&self) -> SchemaOptions {
        SchemaOptions {
            label: self.label.clone(),
            positive: self.positive.clone(),
            weight: self.weight.clone(),
            only: self.only.clone(),
            ignore: self.ignore.clone(),
            numeric: self.numeric.clone(),
            categorical: self.categorical.clone(),
            multi: Vec::from_iter(self.multi.clone()),
            value_weights: Vec::from_iter(self.value_weights.clone()),
            time: Vec::from_iter(self.time.clone()),
            crosses: self.crosses.clone(),
            missing: self.missing.clone(),
            bins: self.bins,
            sample_rows: self.sample_rows,
        }
    }

    pub fn sparse(&self) -> Result<Training> {
        let unit = choose("unit", &self.unit, &[Kind::Product, Kind::Relu], Kind::name)?;
        Ok(Training {
            schema: self.schema(),
            network: NetworkOptions {
                kind: if self.logistic { Some(Kind::Logistic) } else { unit },
                width: self.width,
                order: self.order,
                interactions: self.interactions.clone(),
                pairs: self.pairs.clone(),
            },
            learning: LearningOptions {
                optimizer: choose("optimizer", &self.optimizer, &Method::ALL, Method::name)?,
                rate: self.learning_rate,
                forget: self.forget,
                l1: self.l1,
                l2: self.l2,
                negative_rate: self.negative_rate,
                max_values: self.max_values,
                seed: self.seed,
            },
            epochs: self.epochs,
            shuffle: self.shuffle,
            allow_sorted: self.allow_sorted,
            validation: self.holdout.map(Validation::Holdout),
            ..Training::default()
        })
    }

    pub fn dense(&self) -> Result<dense::Training> {
        use dense::{Activation, Method};
        Ok(dense::Training {
            schema: self.schema(),
            hidden: self.hidden.clone(),
            activation: choose("activation", &self.activation, &Activation::ALL, Activation::name)?,
            classes: self.classes.clone(),
            optimizer: choose("optimizer", &self.optimizer, &Method::ALL, Method::name)?,
            rate: self.learning_rate,
            batch_size: self.batch_size,
            seed: self.seed,
            epochs: self.epochs,
            in_order: !self.shuffle,
            validation: self.holdout.map(Validation::Holdout),
            ..dense::Training::default()
        })
    }
}

/// The one of `all` that has the `given` name, if one is given.
fn choose<T: Copy>(
    what: &str,
    given: &Option<String>,
    all: &[T],
    name: fn(T) -> &'static str,
) -> Result<Option<T>> {
    let named = |given: &String| {
        all.iter().copied().find(|&one| given.eq_ignore_ascii_case(name(one))).ok_or_else(|| {
            let names = listed(all.iter().copied().map(name));
            Error::usage(format!("the {what} {} is none of {names}", quoted(given)))
        })
    };
    given.as_ref().map(named).transpose()
}
