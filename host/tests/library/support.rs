//! Data and models that several topics use.

use pairnet::{Data, Learner, Training};

/// Rows of five cells, whose last is drawn from `ids` values, each with a label that the first two decide.
pub fn rows(count: usize, ids: u32) -> Vec<([String; 5], bool)> {
    let mut rng = fastrand::Rng::with_seed(1);
    let row = |_| {
        let values = [3, 4, 10, 30, ids].map(|values| rng.u32(..values));
        (
            values.map(|value| format!("v{value}")),
            (values[0] + values[1]) % 2 == 0 && rng.u8(..10) > 0,
        )
    };
    (0..count).map(row).collect()
}

/// Those rows under the header `a,b,c,d,e,label`.
pub fn data(rows: &[([String; 5], bool)]) -> Data {
    let lines = rows.iter().map(|(cells, label)| format!("{},{label}\n", cells.join(",")));
    Data::bytes("a,b,c,d,e,label\n".to_owned() + &lines.collect::<String>())
}

pub fn cells(row: &[String; 5]) -> [&str; 5] {
    row.each_ref().map(String::as_str)
}

/// A model that is trained on `rows` with the default settings, as `change` leaves them.
pub fn trained(rows: &[([String; 5], bool)], change: impl FnOnce(&mut Training)) -> Learner {
    let mut training = Training::default();
    change(&mut training);
    training.run(&data(rows)).unwrap().0
}
