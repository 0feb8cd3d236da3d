//! Where a chart's points and ticks go. The page draws them.

use std::ops::Range;

use serde::Serialize;

/// The side of the square that the page gives a chart's points.
const SIDE: f64 = 240.0;
/// An axis has at most so many steps, before it is widened to whole ones.
const MOST_STEPS: f64 = 5.0;

pub(super) type Point = [f64; 2];

/// How a chart's line is drawn.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Style {
    /// Shaded below.
    Area,
    /// With a dot at each point.
    Dots,
}

#[derive(Serialize)]
pub(super) struct Chart {
    pub title: &'static str,
    pub caption: &'static str,
    pub style: Style,
    /// Points as SVG lists them, from the lower left corner.
    pub line: String,
    /// Likewise, the dashed line that it is compared with.
    pub guide: String,
    pub x: Axis,
    pub y: Axis,
}

#[derive(Serialize)]
pub(super) struct Axis {
    name: &'static str,
    ticks: Vec<Tick>,
    #[serde(skip)]
    pub range: Range<f64>,
}

#[derive(Serialize)]
struct Tick {
    at: f64,
    text: String,
}

impl Axis {
    /// An axis that covers `numbers`, in steps of 1, 2 or 5 times a power of ten.
    pub fn new(name: &'static str, numbers: impl IntoIterator<Item = f64>) -> Self {
        let mut least = f64::MAX;
        let mut greatest = f64::MIN;
        for number in numbers {
            least = least.min(number);
            greatest = greatest.max(number);
        }
        // A single number gets a span that its size can tell from zero.
        let span = (greatest - least).max(1e-6 * greatest.abs()).max(1e-12);
        let power = 10f64.powf((span / MOST_STEPS).log10().floor());
        let steps = [1.0, 2.0, 5.0].map(|factor| factor * power);
        let step = steps.into_iter().find(|step| span / step <= MOST_STEPS).unwrap_or(10.0 * power);
        let first = (least / step).floor();
        let count = ((greatest / step).ceil() - first).max(1.0);
        let decimals = (-step.log10().floor()).max(0.0) as usize;
        let tick = |position: usize| Tick {
            at: SIDE * position as f64 / count,
            text: tick_text((first + position as f64) * step, step, decimals),
        };
        let ticks = (0..=count as usize).map(tick).collect();
        Self { name, ticks, range: first * step..(first + count) * step }
    }

    /// An axis from 0 to 1.
    pub fn of_shares(name: &'static str) -> Self {
        Self::new(name, [0.0, 1.0])
    }

    fn place(&self, number: f64) -> f64 {
        SIDE * (number - self.range.start) / (self.range.end - self.range.start)
    }
}

fn tick_text(number: f64, step: f64, decimals: usize) -> String {
    match step {
        _ if number == 0.0 => "0".to_owned(),
        1e6.. => format!("{}M", number / 1e6),
        1e3.. => format!("{}k", number / 1e3),
        _ => format!("{number:.decimals$}"),
    }
}

/// A line through `points`, as a [`Chart`] holds it.
pub(super) fn line(x: &Axis, y: &Axis, points: &[Point]) -> String {
    let place = |point: &Point| format!("{:.1},{:.1}", x.place(point[0]), y.place(point[1]));
    points.iter().map(place).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_cover_the_numbers() {
        let ticks = |numbers: [f64; 2]| {
            let texts = Axis::new("", numbers).ticks.into_iter().map(|tick| tick.text);
            texts.collect::<Vec<_>>().join(" ")
        };
        assert_eq!(ticks([0.0, 1.0]), "0 0.2 0.4 0.6 0.8 1.0");
        assert_eq!(ticks([0.001, 0.034]), "0 0.01 0.02 0.03 0.04");
        assert_eq!(ticks([-1200.0, 7000.0]), "-2k 0 2k 4k 6k 8k");
        assert!(ticks([3.0, 3.0]).starts_with("3.0"));
    }
}
