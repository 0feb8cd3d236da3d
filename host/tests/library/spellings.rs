//! One value in its several spellings, and spellings that are not one value.

use pairnet::{Data, Model, Scratch, Training};

use crate::reading::{assert_fails, predictions, rows_of};

/// A column `a` of these cells, forty times over. The first cell goes with positive labels.
fn column(cells: &[&str]) -> Data {
    let rows = cells.iter().enumerate().map(|(at, cell)| format!("{},{cell}\n", u8::from(at == 0)));
    Data::bytes("label,a\n".to_owned() + &rows.collect::<String>().repeat(40))
}

/// What a saved model of `trained_on` predicts for each cell, by itself and in a file alike.
fn scores(trained_on: &Data, cells: &[&str]) -> Vec<f32> {
    let (learner, _) = Training::default().run(trained_on).unwrap();
    let model = Model::from_bytes(&learner.to_bytes()).unwrap();
    let predictor = model.predictor().unwrap();
    let alone = |cell: &&str| predictor.predict_row(&[*cell], &mut Scratch::default()).unwrap();
    let scores: Vec<_> = cells.iter().map(alone).collect();
    let rows: String = cells.iter().map(|cell| format!("0,\"{cell}\"\n")).collect();
    let file = Data::bytes("label,a\n".to_owned() + &rows);
    assert_eq!(predictor.predict(&file).unwrap(), scores);
    scores
}

/// 300 rows whose label follows a number, which `spell` is given in hundredths.
fn numbers(delimiter: char, spell: impl Fn(u32) -> String) -> Data {
    let row = |at: u32| {
        let hundredths = at * 7919 % 300 * 750;
        format!("{}{delimiter}\"{}\"\n", u8::from(hundredths > 100_000), spell(hundredths))
    };
    Data::bytes(format!("label{delimiter}a\n") + &(0..300).map(row).collect::<String>())
}

fn grouped(hundredths: u32, separator: char, mark: char) -> String {
    let fraction = if hundredths.is_multiple_of(100) { String::new() } else { format!("{mark}50") };
    match hundredths / 100 {
        whole @ ..1000 => format!("{whole}{fraction}"),
        whole => format!("{}{separator}{:03}{fraction}", whole / 1000, whole % 1000),
    }
}

#[test]
fn pandas_spellings_of_missing_are_one_value() {
    let spellings = ["", "NULL", "nan", "n/a", "#N/A", "<NA>", "NA", "-1.#QNAN", "\u{a0}"];
    let all = scores(&column(&["", "x"]), &spellings);
    assert!(all.iter().all(|&score| score == all[0]), "{all:?}");
    let mixed = scores(&column(&["", "x", "NA", "NULL"]), &spellings);
    assert!(mixed.iter().all(|&score| score == mixed[0]), "{mixed:?}");
}

#[test]
fn a_non_breaking_space_is_a_space() {
    for (plain, spaced) in [("x", "x\u{a0}"), ("New York", "New\u{a0}York"), ("7", "\u{a0}7.0")] {
        let all = scores(&column(&[plain, "other"]), &[plain, spaced, "unseen"]);
        assert!(all[0] == all[1] && all[0] > all[2], "{plain}: {all:?}");
    }
}

#[test]
fn what_the_sample_shows_to_differ_stays_apart() {
    let versions = scores(&column(&["1.10", "1.1", "2"]), &["1.10", "1.1", "2", "2.0"]);
    assert!(versions[0] > versions[1] && versions[2] == versions[3], "{versions:?}");
    let prices = scores(&column(&["1.10", "2.5"]), &["1.10", "1.1"]);
    assert_eq!(prices[0], prices[1]);
    let countries = scores(&column(&["NA", "", "ZA"]), &["NA", "", "NULL"]);
    assert!(countries[0] > countries[1] && countries[1] == countries[2], "{countries:?}");
}

#[test]
fn numbers_with_units_or_thousands_give_the_model_of_plain_ones() {
    let training = Training::default();
    let plain = numbers(',', |number| (f64::from(number) / 100.0).to_string());
    let expected = predictions(&training, &plain, &plain);
    let seconds = |number: u32| {
        format!(
            "{:02}:{:02}:{:02}.{:02}",
            number / 360_000,
            number / 6000 % 60,
            number / 100 % 60,
            number % 100
        )
    };
    for data in [
        numbers(',', |number| format!("{}%", f64::from(number) / 100.0)),
        numbers(',', |number| format!("${}", grouped(number, ',', '.'))),
        numbers(',', |number| format!("{}\u{a0}€", grouped(number, '.', ','))),
        numbers(',', |number| format!("{}\u{a0}", f64::from(number) / 100.0)),
        numbers(';', |number| grouped(number, '.', ',')),
        numbers(',', |number| format!("0 days {}", seconds(number))),
        numbers(',', |number| format!("PT{}S", f64::from(number) / 100.0)),
    ] {
        assert_eq!(predictions(&training, &data, &data), expected);
        assert_eq!(predictions(&training, &data, &plain), expected);
    }
    let german = numbers(';', |number| grouped(number, '.', ','));
    assert_eq!(predictions(&training, &plain, &german), expected);
}

#[test]
fn every_tools_spelling_of_a_duration_is_one_value() {
    let spellings = [
        "-1 days +23:58:30",
        "-1 day, 23:58:30",
        "-PT90S",
        "P-1DT23H58M30S",
        "INTERVAL '-0 00:01:30' DAY TO SECOND",
        "-90",
    ];
    let all = scores(&column(&["-PT90S", "PT90S"]), &spellings);
    assert!(all.iter().all(|&score| score == all[0] && score > 0.5), "{all:?}");
}

#[test]
fn a_numeric_column_without_a_number_is_an_error() {
    let mut training = Training::default();
    training.schema.numeric = vec!["a".to_owned()];
    assert_fails(training.run(&column(&["5 kg", "7 kg"])), "--numeric a finds no number");
    assert!(training.run(&column(&["", "NA"])).is_ok());
}

#[test]
fn names_that_are_not_utf8_stay_apart() {
    let rows =
        rows_of(b"label,\xe4\xee\xec,\xea\xee\xf2,gr\xf6\xdfe\n1,x,y,z\n", &Default::default());
    assert_eq!(rows, ["label=1 äîì=x êîò=y größe=z"]);
}

#[test]
fn only_a_leading_index_and_a_blank_column_go_unlearned() {
    let data = Data::bytes(",label,a,,\n0,1,x,p,\n1,0,x,q,\n");
    let (learner, _) = Training::default().run(&data).unwrap();
    assert_eq!(learner.schema().columns(), ["a", "Unnamed: 3"]);
    let predict = |data| learner.predictor().predict(&data).unwrap();
    assert_eq!(predict(Data::bytes(",a,,\n0,x,p,\n1,x,q,\n")), predict(data));
}

#[test]
fn a_delimiter_may_trail_on_the_rows_alone_or_on_the_header_alone() {
    let rows = |text| rows_of(text, &Default::default());
    assert_eq!(rows("label,a\n1,x,\n0,,\n"), ["label=1 a=x", "label=0 a="]);
    assert_eq!(rows("label,a,\n1,x\n"), ["label=1 a=x Unnamed: 2="]);
    assert!(rows("label,a\n1,x,\n0,y,z\n")[1].contains("3 cells where 2 are expected"));
    assert!(rows("label,a\n1,x\n0,y,\n")[1].contains("3 cells where 2 are expected"));
}
