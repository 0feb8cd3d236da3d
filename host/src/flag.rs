//! Messages that name options, so that each front end can spell them as its users would type them.
//!
//! A message is written with [`Flag`]s, as in `format!("add {SHUFFLE}")`, and kept as a [`Message`].
//! The command shows "add --shuffle", and Python "add shuffle=True".

use std::fmt;

use serde::Serialize;

use crate::text::{printable, shell_word};

/// These control characters enclose a flag in a message's text, and part it from its value. Users'
/// text never has them, since it is made [`printable`] first.
const START: char = '\u{1}';
const VALUE: char = '\u{2}';
const END: char = '\u{3}';

/// An option. It is formatted only into text that becomes a [`Message`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flag(&'static str);

impl Flag {
    /// Its name on the command line, without the dashes in front.
    pub fn name(self) -> &'static str {
        self.0
    }

    /// The option together with a value to give it.
    pub fn with(self, value: impl fmt::Display) -> impl fmt::Display {
        format!("{START}{}{VALUE}{}{END}", self.0, printable(&value.to_string()))
    }
}

impl fmt::Display for Flag {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{START}{}{END}", self.0)
    }
}

macro_rules! flags {
    ($($constant:ident = $name:literal,)*) => {
        $(
            #[doc = concat!("`--", $name, "`")]
            pub const $constant: Flag = Flag($name);
        )*

        /// Every option that a message can name.
        pub const ALL: &[Flag] = &[$($constant),*];
    };
}

flags! {
    ACTIVATION = "activation",
    ALLOW_SORTED = "allow-sorted",
    BASE = "base",
    BASELINE = "baseline",
    AUTO_CROSSES = "auto-crosses",
    BATCH_SIZE = "batch-size",
    BINS = "bins",
    CATEGORICAL = "categorical",
    CLASSES = "classes",
    COLUMNS = "columns",
    CONFIG = "config",
    CONTEXT = "context",
    CROSS = "cross",
    DECIMAL = "decimal",
    DELIMITER = "delimiter",
    EPOCHS = "epochs",
    EXPOSURE = "exposure",
    FORCE = "force",
    FORGET = "forget",
    FORMAT = "format",
    HIDDEN = "hidden",
    HOLDOUT = "holdout",
    HOLDOUT_LAST = "holdout-last",
    IGNORE = "ignore",
    INTERACTION = "interaction",
    KIND = "kind",
    L1 = "l1",
    L2 = "l2",
    LABEL = "label",
    LABEL_FILE = "label-file",
    LEARN = "learn",
    LEARNING_RATE = "learning-rate",
    MAX_VALUES = "max-values",
    MISSING = "missing",
    MULTI = "multi",
    NEGATIVE_RATE = "negative-rate",
    NO_HEADER = "no-header",
    NO_SHUFFLE = "no-shuffle",
    NUMERIC = "numeric",
    OBJECTIVE = "objective",
    OPTIMIZER = "optimizer",
    ORDER = "order",
    PAIR = "pair",
    POSITIVE = "positive",
    PREDICTIONS = "predictions",
    RESUME = "resume",
    SAMPLE_ROWS = "sample-rows",
    SHUFFLE = "shuffle",
    SKIP_BAD_ROWS = "skip-bad-rows",
    TIME = "time",
    TOP = "top",
    UNIT = "unit",
    USE = "use",
    VALID = "valid",
    VALID_LABEL_FILE = "valid-label-file",
    VALUE_WEIGHTS = "value-weights",
    WEIGHT = "weight",
    WIDTH = "width",
    WINDOW = "window",
    WITH_COLUMNS = "with-columns",
}

/// Text for a user, which may name options. It is shown and serialised as the command spells them.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Message(String);

impl Message {
    /// The text, with each option as `spell` writes it from its name and any value.
    pub fn spelled(&self, spell: impl Fn(&str, Option<&str>) -> String) -> String {
        let mut parts = self.0.split(START);
        let mut text = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (option, rest) = part.split_once(END).unwrap_or((part, ""));
            text += &match option.split_once(VALUE) {
                Some((name, value)) => spell(name, Some(value)),
                None => spell(option, None),
            };
            text += rest;
        }
        text
    }

    /// The text to format into a longer message, with its options still unspelled.
    pub fn as_part(&self) -> &str {
        &self.0
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl fmt::Display for Message {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.spelled(|name, value| match value {
            Some(value) => format!("--{name} {}", shell_word(value)),
            None => format!("--{name}"),
        }))
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.to_string().fmt(out)
    }
}

impl Serialize for Message {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::quoted;

    #[test]
    fn each_front_end_spells_options_its_own_way() {
        let message = Message::from(format!("add {SHUFFLE}, or {}", IGNORE.with("user id")));
        assert_eq!(message.to_string(), "add --shuffle, or --ignore 'user id'");
        let keywords = |name: &str, value: Option<&str>| format!("{name}={value:?}");
        assert_eq!(message.spelled(keywords), r#"add shuffle=None, or ignore=Some("user id")"#);
    }

    #[test]
    fn a_cell_cannot_pass_for_an_option() {
        let message = Message::from(quoted("--shuffle \u{1}force\u{3}"));
        assert_eq!(message.spelled(|_, _| panic!("no option")), r"'--shuffle \u{1}force\u{3}'");
    }
}
