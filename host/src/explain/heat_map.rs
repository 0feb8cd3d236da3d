//! The ranking as a picture: an SVG file with no scripts, links or fonts of its own.

use quick_xml::escape::escape;

use super::{Importance, Ranked};
use crate::text::printable;

/// Only the fields that matter most are drawn.
const MOST_FIELDS: usize = 64;
const CELL: usize = 26;
const LONGEST_NAME: usize = 28;

impl Importance {
    /// A heat map with the fields' separate effects on its diagonal, and the pairs off it.
    pub fn heat_map(&self) -> String {
        let total = |field: &Ranked| {
            field.score
                + self
                    .pairs
                    .iter()
                    .filter(|pair| pair.fields.contains(&field.fields[0]))
                    .map(|pair| pair.score)
                    .sum::<f64>()
        };
        let mut fields: Vec<_> =
            self.fields.iter().map(|field| (total(field), &*field.fields[0])).collect();
        fields.sort_by(|a, b| b.0.total_cmp(&a.0));
        let names: Vec<_> = fields.into_iter().take(MOST_FIELDS).map(|(_, name)| name).collect();
        let margin = 16
            + 8 * names
                .iter()
                .map(|name| name.chars().count().min(LONGEST_NAME))
                .max()
                .unwrap_or(0);
        let (corner, side) = (|position: usize| margin + position * CELL, names.len() * CELL);
        let (width, height) = ((margin + side + 16).max(420), margin + side + 56);

        let mut svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" font-family=\"sans-serif\" font-size=\"12\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n\
             <rect x=\"{margin}\" y=\"{margin}\" width=\"{side}\" height=\"{side}\" fill=\"#f6f6f6\"/>\n"
        );
        for (position, name) in names.iter().enumerate() {
            let (text, edge, middle) =
                (xml_text(name, LONGEST_NAME), margin - 6, corner(position) + CELL / 2 + 4);
            svg +=
                &format!("<text x=\"{edge}\" y=\"{middle}\" text-anchor=\"end\">{text}</text>\n");
            svg += &format!(
                "<text transform=\"translate({middle} {edge}) rotate(-90)\">{text}</text>\n"
            );
        }
        let kinds = [
            (&self.fields, "#08519c", "A field's separate effect"),
            (&self.pairs, "#d94801", "What a pair adds beyond those"),
        ];
        for (line, (list, colour, meaning)) in kinds.into_iter().enumerate() {
            let best = list.first().map_or(0.0, |ranked| ranked.score);
            for Ranked { fields, score } in list {
                let position = |name: Option<&String>| {
                    names.iter().position(|drawn| Some(*drawn) == name.map(String::as_str))
                };
                let Some((a, b)) = position(fields.first()).zip(position(fields.last())) else {
                    continue;
                };
                let (opacity, title) = (
                    (score / best.max(f64::MIN_POSITIVE)).sqrt(),
                    xml_text(&fields.join(" × "), 200),
                );
                for (x, y) in
                    [(corner(a), corner(b)), (corner(b), corner(a))].into_iter().take(fields.len())
                {
                    svg += &format!(
                        "<rect x=\"{x}\" y=\"{y}\" width=\"{CELL}\" height=\"{CELL}\" stroke=\"white\" fill=\"{colour}\" fill-opacity=\"{opacity:.3}\"><title>{title}: {score:.5}</title></rect>\n"
                    );
                }
            }
            let y = margin + side + 12 + 20 * line;
            svg += &format!(
                "<rect x=\"8\" y=\"{y}\" width=\"14\" height=\"14\" fill=\"{colour}\"/>\n"
            );
            svg += &format!(
                "<text x=\"28\" y=\"{}\">{meaning}, up to {best:.4} of log loss</text>\n",
                y + 11
            );
        }
        svg + "</svg>\n"
    }
}

/// Up to `most` characters of a name, with none that XML forbids or would take for markup.
fn xml_text(name: &str, most: usize) -> String {
    let name: String = printable(name)
        .chars()
        .filter(|c| !matches!(c, '\u{fffe}' | '\u{ffff}'))
        .take(most)
        .collect();
    escape(name).into_owned()
}
