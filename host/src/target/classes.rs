//! A model's classes as text, for a front end that shows labels or writes a label column itself.

use pairnet_core::cell::{Cell, MISSING, Missing};
use pairnet_core::objective::Objective;
use serde::Serialize;

use super::spelling::{USUAL_PAIRS, is_usual_negative};
use super::{Target, class_key, is_usual_positive};

/// Classes as a user's data spells them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Classes {
    /// In the model's order. Of two classes, the negative one comes first.
    pub labels: Vec<String>,
    /// Whether later data may turn out to spell one of them otherwise.
    pub is_guess: bool,
}

impl Target {
    /// Two classes, for a caller that knows each row's class and writes it as
    /// [`Target::class_names`] says. They keep their names, unless 0 and 1 serve better: for a usual
    /// pair, and for names that reading could not tell from each other or from a missing cell.
    pub fn of_pair(negative: &str, positive: &str, missing: Missing) -> Self {
        let is_missing = |text: &str| Cell::from(text).category(missing) == Ok(MISSING);
        let are_usual = is_usual_positive(positive) && is_usual_negative(negative);
        let are_alike = class_key(negative) == class_key(positive);
        if are_usual || are_alike || is_missing(negative) || is_missing(positive) {
            return Self::default();
        }
        Self { positive: Some(positive.into()), negative: Some(negative.into()), ..Self::default() }
    }

    /// For each class, a cell that is read as that class. A negative class that has not been seen
    /// yet has none, since any cell but the positive one would do.
    pub fn class_names(&self) -> Vec<Option<&str>> {
        match (self.objective, self.positive.as_deref()) {
            (Objective::Multiclass, _) => self.classes.iter().map(|name| Some(&**name)).collect(),
            (Objective::Binary, Some(positive)) => vec![self.negative.as_deref(), Some(positive)],
            (Objective::Binary, None) => USUAL_PAIRS[0].map(Some).to_vec(),
            (Objective::Regression(_) | Objective::Poisson { .. }, _) => Vec::new(),
        }
    }

    /// What a label stands for, in a word.
    pub(crate) fn describe(&self, label: f32) -> String {
        match self.objective {
            Objective::Binary if label == 0.0 => "negative".to_owned(),
            Objective::Binary if label == 1.0 => "positive".to_owned(),
            Objective::Multiclass => self.classes.get(label as usize).cloned().unwrap_or_default(),
            _ => label.to_string(),
        }
    }

    /// The classes as the training data spelled them, as far as the model remembers.
    pub fn spelled_classes(&self) -> Classes {
        match (self.objective, &self.positive) {
            (Objective::Multiclass | Objective::Regression(_) | Objective::Poisson { .. }, _) => {
                let first_label = self.first_label.as_deref().unwrap_or_default();
                let spell = |name: &String| match name.as_str() {
                    "no" | "yes" => in_case_of(first_label, name),
                    _ => name.clone(),
                };
                Classes { labels: self.classes.iter().map(spell).collect(), is_guess: false }
            }
            (Objective::Binary, Some(positive)) => {
                let negative = self.negative.clone().unwrap_or_else(|| format!("not {positive}"));
                let labels = vec![negative, positive.clone()];
                Classes { labels, is_guess: self.negative.is_none() }
            }
            (Objective::Binary, None) => {
                let labels = match self.negative.as_deref().and_then(usual_pair) {
                    Some(pair) => pair.labels,
                    None => USUAL_PAIRS[0].map(String::from).to_vec(),
                };
                // Such a model reads every usual pair, whichever it was trained on.
                Classes { labels, is_guess: true }
            }
        }
    }
}

/// The likeliest usual pair that has this label, in the label's letter case.
pub fn usual_pair(label: &str) -> Option<Classes> {
    let lower_case = label.to_ascii_lowercase();
    let pair = USUAL_PAIRS.iter().find(|pair| pair.contains(&lower_case.as_str()))?;
    let labels = pair.iter().map(|word| in_case_of(label, word)).collect();
    // The negative that goes with 1 can be 0 or -1.
    Some(Classes { labels, is_guess: label == "1" })
}

/// One of the usual words, in the letter case of `example`: `yes`, `Yes` or `YES`.
fn in_case_of(example: &str, word: &str) -> String {
    let capitals = example.matches(char::is_uppercase).count();
    if example.eq_ignore_ascii_case(word) {
        example.to_owned()
    } else if capitals > 0 && capitals == example.len() {
        word.to_uppercase()
    } else if capitals == 1 && example.starts_with(char::is_uppercase) {
        word[..1].to_uppercase() + &word[1..]
    } else {
        word.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_usual_label_gives_its_pair_in_the_same_letter_case() {
        for (label, pair, is_guess) in [
            ("0", ["0", "1"], false),
            ("1", ["0", "1"], true),
            ("-1", ["-1", "1"], false),
            ("+1", ["-1", "+1"], false),
            ("Yes", ["No", "Yes"], false),
            ("FALSE", ["FALSE", "TRUE"], false),
            ("yEs", ["no", "yEs"], false),
        ] {
            let labels = pair.map(String::from).to_vec();
            assert_eq!(usual_pair(label), Some(Classes { labels, is_guess }));
        }
        assert_eq!(usual_pair("spam"), None);
    }

    #[test]
    fn two_classes_keep_their_names_only_if_reading_tells_them_apart() {
        let target = |negative, positive| Target::of_pair(negative, positive, Missing::default());
        assert_eq!(target("ham", "spam").class_names(), [Some("ham"), Some("spam")]);
        for (negative, positive) in [("no", "yes"), ("A", "a"), ("", "spam")] {
            assert_eq!(target(negative, positive).class_names(), [Some("0"), Some("1")]);
        }
    }
}
