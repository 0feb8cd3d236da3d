//! From the cells of a label column to the numbers that an objective takes.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};

use pairnet_core::cell::{ABSENT, Cell, Missing};
use pairnet_core::objective::Objective;

use super::amounts::read_amount;
use super::spelling::{is_missing_label, is_usual_negative};
use super::{Target, class_key, class_name, is_usual_positive, label_position};
use crate::Result;
use crate::flag::{CLASSES, OBJECTIVE, POSITIVE};
use crate::table::{Fault, Table, read_cells};
use crate::text::{listed, quoted, spelling};

const NO_LABEL: &str = "the label is missing";

/// Reads the labels of one run. Any number of threads can share it.
#[derive(Debug)]
pub(crate) struct LabelReader<'a> {
    target: &'a Target,
    missing: Missing<'a>,
    /// Of two classes, the first negative label. Any other one is a third class.
    negative: OnceLock<String>,
    /// The values of a negative and a positive cell that have been checked, to pass the rest fast.
    checked: [AtomicU32; 2],
    /// Of many classes that the target does not know yet, the number that each has been given.
    found: Mutex<HashMap<String, u32>>,
}

impl<'a> LabelReader<'a> {
    pub fn new(target: &'a Target, missing: Missing<'a>) -> Self {
        let negative = match (&target.positive, &target.negative) {
            (Some(_), Some(negative)) => OnceLock::from(negative.clone()),
            _ => OnceLock::new(),
        };
        Self { target, missing, negative, checked: Default::default(), found: Mutex::default() }
    }

    /// Whether tables can be read in any order from here on. Until the first negative of two classes
    /// they cannot, since it decides which later labels are a third class.
    pub fn is_settled(&self) -> bool {
        self.target.objective != Objective::Binary || self.negative.get().is_some()
    }

    /// The first negative label.
    pub fn negative(&self) -> Option<&str> {
        self.negative.get().map(String::as_str)
    }

    /// How many classes have been found that the target did not know.
    pub fn found_count(&self) -> usize {
        self.found.lock().unwrap_or_else(PoisonError::into_inner).len()
    }

    /// Those classes, each with the label that it was read as. The labels depend on which thread
    /// came first, so the caller numbers them anew.
    pub fn found(&self) -> HashMap<String, u32> {
        self.found.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Their names, in order.
    pub fn found_names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.found().into_keys().collect();
        super::sort_classes(&mut names);
        names
    }

    /// The label of each row of a table. A cell that is no label adds a fault.
    pub fn read_column(&self, table: &dyn Table, faults: &mut Vec<Fault>) -> Result<Vec<f32>> {
        let position = label_position(table, self.target.column.as_deref())?;
        // What stands in a malformed row must not be taken for a class.
        let mut malformed = table.faults().iter().peekable();
        let mut is_malformed = |row: usize| malformed.next_if(|fault| fault.row == row).is_some();
        match self.target.objective {
            // Each objective has a loop of its own: sharing one makes this one much slower.
            Objective::Binary => {
                let read = |row: usize, cell: Cell| {
                    if is_malformed(row) { Ok(0.0) } else { self.chance(cell) }
                };
                read_cells(table, position, read, faults)
            }
            Objective::Regression(_) | Objective::Poisson { .. } => {
                let read = |row: usize, cell: Cell| {
                    if is_malformed(row) { Ok(0.0) } else { self.amount(cell) }
                };
                read_cells(table, position, read, faults)
            }
            Objective::Multiclass => {
                let mut labels = HashMap::new();
                let read = |row: usize, cell: Cell| {
                    if is_malformed(row) { Ok(0.0) } else { self.read_once(cell, &mut labels) }
                };
                read_cells(table, position, read, faults)
            }
        }
    }

    /// Like [`Self::read`], but reads each spelling only once, and keeps its label in `labels`.
    fn read_once(&self, cell: Cell, labels: &mut HashMap<Vec<u8>, f32>) -> Result<f32, String> {
        let label = cell.spell(|spelling| {
            if let Some(&label) = labels.get(spelling) {
                return Ok(label);
            }
            let label = self.read(cell)?;
            labels.insert(spelling.to_vec(), label);
            Ok(label)
        });
        label.map_err(|error| error.to_string())?
    }

    /// The label in a cell, or why it is none.
    #[inline(always)]
    pub fn read(&self, cell: Cell) -> Result<f32, String> {
        match self.target.objective {
            Objective::Binary => self.chance(cell),
            Objective::Regression(_) | Objective::Poisson { .. } => self.amount(cell),
            Objective::Multiclass => self.class_of(cell).map(|class| class as f32),
        }
    }

    #[inline(always)]
    fn amount(&self, cell: Cell) -> Result<f32, String> {
        let amount = read_amount(cell, self.target.objective);
        if (amount.is_err() || self.missing.has_numbers()) && is_missing_label(cell, self.missing) {
            return Err(NO_LABEL.to_owned());
        }
        amount
    }

    /// 1 for a positive, 0 for a negative, or a soft label between them.
    #[inline(always)]
    fn chance(&self, cell: Cell) -> Result<f32, String> {
        let value = cell.category(Missing::default()).unwrap_or(ABSENT);
        let is_negative = self.checked[0].load(Relaxed) == value;
        let is_positive = self.checked[1].load(Relaxed) == value;
        // Which of the two it is cannot be foreseen, so that is not branched on.
        if (is_negative | is_positive) & (value != ABSENT) {
            return Ok(is_positive.into());
        }
        if self.target.positive.is_none()
            && let Some(soft) = cell.number()
            && soft > 0.0
            && soft < 1.0
        {
            return Ok(soft);
        }
        let is_positive = self.check(cell)?;
        self.checked[usize::from(is_positive)].store(value, Relaxed);
        Ok(is_positive.into())
    }

    #[cold]
    fn check(&self, cell: Cell) -> Result<bool, String> {
        let text = spelling(cell);
        let key = class_key(&text);
        let positive = self.target.positive.as_deref();
        match positive {
            Some(positive) if class_key(positive) == key => return Ok(true),
            _ if is_missing_label(cell, self.missing) => return Err(NO_LABEL.to_owned()),
            None if is_usual_positive(&key) => return Ok(true),
            None if !is_usual_negative(&key) => {
                return Err(format!(
                    "the label {} is none of 0/1, -1/1, true/false and yes/no; for two other classes, name one with {POSITIVE}; {}",
                    quoted(&text),
                    other_objectives(cell)
                ));
            }
            _ => {}
        }
        let negative = self.negative.get_or_init(|| text.clone());
        let first = class_key(negative);
        let is_third = match positive {
            Some(_) => first != key,
            // Of the usual negatives, only 0 and -1 are ever different classes.
            None => matches!((&*first, &*key), ("0", "-1") | ("-1", "0")),
        };
        if is_third {
            return Err(format!(
                "the label {} is a third class, after {} and {}; {}",
                quoted(&text),
                quoted(negative),
                quoted(positive.unwrap_or("1")),
                other_objectives(cell)
            ));
        }
        Ok(false)
    }

    fn class_of(&self, cell: Cell) -> Result<u32, String> {
        let name = class_name(cell);
        let known = &self.target.classes;
        if let Some(class) = known.iter().position(|class| *class == name) {
            return Ok(class as u32);
        }
        if is_missing_label(cell, self.missing) {
            return Err(NO_LABEL.to_owned());
        }
        if !known.is_empty() {
            return Err(format!(
                "the label {} is none of the model's classes, {}; a new model can be given more with {CLASSES}",
                quoted(&name),
                listed(known)
            ));
        }
        let mut found = self.found.lock().unwrap_or_else(PoisonError::into_inner);
        let next = found.len() as u32;
        Ok(*found.entry(name).or_insert(next))
    }
}

/// Which objectives would take a label that is neither of two classes.
fn other_objectives(label: Cell) -> String {
    let use_for =
        |what: &str, name: &str| format!("for {what}, train with {}", OBJECTIVE.with(name));
    let amounts = use_for("amounts", "regression");
    let classes = use_for("more classes", "multiclass");
    match label.number() {
        None => classes,
        Some(number) if number.fract() != 0.0 => amounts,
        Some(number) if number < 0.0 => format!("{amounts}; {classes}"),
        Some(_) => format!("{amounts}; {}; {classes}", use_for("counts", "poisson")),
    }
}
