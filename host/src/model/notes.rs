//! What only a host needs of a model file: its JSON section, from which the schema is completed.

use pairnet_core::Error::{self, Malformed};
use pairnet_core::classes::Classes;
use pairnet_core::file::{Emit, File, NOTES};
use pairnet_core::{Objective, dense, sparse};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::schema::{Inputs, Origin, Schema};
use crate::sparse::history::History;
use crate::sparse::novelty::Novelty;
use crate::table::Dialect;
use crate::table::matrix::numbered;
use crate::target::{MAX_CLASSES, Target};

/// Whatever a front end keeps with a model. It is saved as JSON.
pub type UserNotes = serde_json::Map<String, serde_json::Value>;

/// All of a file that is not weights.
pub(super) struct Notes {
    pub schema: Schema,
    pub novelty: Novelty,
    pub history: History,
    pub user: UserNotes,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct SparseJson {
    origin: Origin,
    novelty: Novelty,
    #[serde(skip_serializing_if = "History::is_empty")]
    history: History,
    user: UserNotes,
}

#[derive(Default, Serialize, Deserialize)]
struct DenseJson {
    dense: DenseOrigin,
    #[serde(default)]
    user: UserNotes,
}

#[derive(Serialize, Deserialize)]
#[serde(default)]
struct DenseOrigin {
    /// Empty if they are `1`, `2`, …
    columns: Vec<String>,
    listed: bool,
    label: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    first_label: Option<String>,
    weight: Option<String>,
    typical_weight: f32,
    missing: Option<Vec<String>>,
    /// Empty if they were `columns` and then the label.
    trained_columns: Vec<String>,
    dialect: Dialect,
}

impl Default for DenseOrigin {
    /// That of a model which was made without a host.
    fn default() -> Self {
        Self {
            columns: Vec::new(),
            listed: false,
            label: "label".to_owned(),
            first_label: None,
            weight: None,
            typical_weight: 1.0,
            missing: None,
            trained_columns: Vec::new(),
            dialect: Dialect::default(),
        }
    }
}

fn parse<T: DeserializeOwned + Default>(file: &File) -> Result<T, Error> {
    match file.section(NOTES)? {
        [] => Ok(T::default()),
        json => serde_json::from_slice(json).map_err(|_| Malformed("notes")),
    }
}

pub(super) fn read_sparse(file: &File, core: &sparse::Predictor) -> Result<Notes, Error> {
    let SparseJson { mut origin, novelty, history, user } = parse(file)?;
    let classes = Classes::open(file)?;
    let target = &mut origin.target;
    target.objective =
        if classes.forks.is_empty() { core.objective() } else { Objective::Multiclass };
    target.classes =
        classes.names().map(|name| String::from_utf8_lossy(name).into_owned()).collect();
    target.forks = classes.forks.to_vec();
    if target.classes.len() > MAX_CLASSES {
        return Err(Malformed("classes"));
    }
    let schema = Schema::copy_of(&pairnet_core::schema::Schema::open(file)?, origin)?;
    let lacks_exposure = core.objective().exposure().is_some_and(|at| at >= schema.columns().len());
    if schema.fields() != core.connections().fields() || lacks_exposure {
        return Err(Malformed("schema"));
    }
    Ok(Notes { schema, novelty, history, user })
}

/// Gives the sections of a sparse model's schema, and its notes.
pub(super) fn write_sparse(
    schema: &Schema,
    novelty: &Novelty,
    history: &History,
    user: &UserNotes,
    emit: Emit,
) {
    let json = SparseJson {
        origin: schema.origin.clone(),
        novelty: novelty.clone(),
        history: history.clone(),
        user: user.clone(),
    };
    schema.core().sections(emit);
    Classes { names: &schema.target().class_bytes(), forks: &schema.target().forks }.sections(emit);
    emit(NOTES, &serde_json::to_vec(&json).expect("the notes' keys are all text"));
}

pub(super) fn read_dense(file: &File, core: &dense::Predictor) -> Result<Notes, Error> {
    let DenseJson { dense: mut saved, user } = parse(file)?;
    let inputs = core.shape().inputs();
    if saved.columns.is_empty() {
        saved.columns = numbered(inputs).collect();
    }
    let is_sound = saved.columns.len() == if saved.listed { 1 } else { inputs }
        && core.shape().classes() <= MAX_CLASSES
        && saved.typical_weight > 0.0;
    if !is_sound {
        return Err(Malformed("schema"));
    }
    if saved.trained_columns.is_empty() {
        saved.trained_columns = saved.columns.iter().chain([&saved.label]).cloned().collect();
    }
    let target = Target {
        column: Some(saved.label),
        objective: core.objective(),
        classes: core.classes().map(|name| String::from_utf8_lossy(name).into_owned()).collect(),
        first_label: saved.first_label,
        ..Target::default()
    };
    let origin = Origin {
        target,
        weight: saved.weight,
        trained_columns: saved.trained_columns,
        dialect: saved.dialect,
        ..Origin::default()
    };
    let inputs = Inputs {
        listed: saved.listed,
        scalings: Some(core.scalings().to_vec()),
        typical_weight: saved.typical_weight,
        missing: saved.missing,
    };
    let schema = Schema::with_inputs(saved.columns, inputs, origin);
    Ok(Notes { schema, novelty: Novelty::default(), history: History::default(), user })
}

/// Gives a dense model's notes.
pub(super) fn write_dense(schema: &Schema, user: &UserNotes, emit: Emit) {
    let Origin { target, weight, trained_columns, dialect, .. } = schema.origin.clone();
    let inputs = schema.inputs.as_ref().expect("a dense model's schema has inputs");
    let columns = schema.columns();
    let label = target.column.unwrap_or_default();
    let are_numbered = !inputs.listed && columns.iter().cloned().eq(numbered(columns.len()));
    let ends_in_label = trained_columns.iter().eq(columns.iter().chain([&label]));
    let dense = DenseOrigin {
        columns: if are_numbered { Vec::new() } else { columns.to_vec() },
        listed: inputs.listed,
        label,
        first_label: target.first_label,
        weight,
        typical_weight: inputs.typical_weight,
        missing: inputs.missing.clone(),
        trained_columns: if ends_in_label { Vec::new() } else { trained_columns },
        dialect,
    };
    emit(NOTES, json!(DenseJson { dense, user: user.clone() }).to_string().as_bytes());
}
