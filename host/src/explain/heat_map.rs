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
        let names = self.drawn_fields();
        let longest = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
        let margin = 16 + 8 * longest.min(LONGEST_NAME);
        let corner = |position: usize| margin + position * CELL;
        let side = names.len() * CELL;
        let width = (margin + side + 16).max(420);
        let height = margin + side + 56;

        let mut svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" font-family=\"sans-serif\" font-size=\"12\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n\
             <rect x=\"{margin}\" y=\"{margin}\" width=\"{side}\" height=\"{side}\" fill=\"#f6f6f6\"/>\n"
        );
        for (position, name) in names.iter().enumerate() {
            let text = xml_text(name, LONGEST_NAME);
            let edge = margin - 6;
            let middle = corner(position) + CELL / 2 + 4;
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
                let position = |name: &String| names.iter().position(|drawn| drawn == name);
                let Some(a) = fields.first().and_then(position) else { continue };
                let Some(b) = fields.last().and_then(position) else { continue };
                let opacity = (score / best.max(f64::MIN_POSITIVE)).sqrt();
                let title = xml_text(&fields.join(" × "), 200);
                // A pair has a square on each side of the diagonal, and a field has one on it.
                let squares = [(corner(a), corner(b)), (corner(b), corner(a))];
                for (x, y) in squares.into_iter().take(fields.len()) {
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

    /// The names of the fields that add most, alone and in their pairs, best first.
    fn drawn_fields(&self) -> Vec<&str> {
        let mut totals = Vec::new();
        for field in &self.fields {
            let name = &field.fields[0];
            let pairs = self.pairs.iter().filter(|pair| pair.fields.contains(name));
            let in_pairs: f64 = pairs.map(|pair| pair.score).sum();
            totals.push((name.as_str(), field.score + in_pairs));
        }
        totals.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        totals.into_iter().take(MOST_FIELDS).map(|(name, _)| name).collect()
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
