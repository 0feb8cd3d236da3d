//! Hiding a field of the footer that the Parquet library stumbles over.
//!
//! Dremio wrote a list as field 15 of a column's metadata, before the standard gave that number to
//! an integer. Thrift's own readers pass over a field of the wrong type, but this library does not.

/// The numbers of the fields that lead from the footer to that one.
const PATH: [i64; 4] = [4, 1, 3, 15];
/// Adding this to a field's header moves it, and those after it, past all that the standard has.
const RENUMBERING: u8 = 8 << 4;
const MAX_DEPTH: usize = 32;

/// The types of Thrift's compact protocol.
const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const STRUCT: u8 = 12;

/// Renumbers each such list in a footer. Returns `None` if it is not well formed.
pub(super) fn hide_foreign_lists(footer: &mut [u8]) -> Option<()> {
    Walk { footer, at: 0, path: Vec::new() }.value(STRUCT)
}

struct Walk<'a> {
    footer: &'a mut [u8],
    at: usize,
    path: Vec<i64>,
}

impl Walk<'_> {
    fn value(&mut self, kind: u8) -> Option<()> {
        match kind {
            TRUE | FALSE | BYTE => self.at += 1,
            I16..=I64 => _ = self.varint()?,
            DOUBLE => self.at += 8,
            BINARY => self.at = usize::try_from(self.varint()?).ok()?.checked_add(self.at)?,
            LIST => {
                let header = self.byte()?;
                let len = if header >> 4 == 15 { self.varint()? } else { (header >> 4).into() };
                // No list of Parquet's holds lists.
                if header & 15 == LIST {
                    return None;
                }
                for _ in 0..len {
                    self.value(header & 15)?;
                }
            }
            STRUCT if self.path.len() < MAX_DEPTH => self.fields()?,
            _ => return None,
        }
        (self.at <= self.footer.len()).then_some(())
    }

    fn fields(&mut self) -> Option<()> {
        let mut number: i64 = 0;
        loop {
            let header = self.byte()?;
            let kind = header & 15;
            let step = header >> 4;
            if header == 0 {
                return Some(());
            }
            number = if step == 0 {
                (self.varint()? / 2) as i64
            } else {
                number.checked_add(step.into())?
            };
            self.path.push(number);
            if self.path == PATH && kind == LIST && step > 0 {
                self.footer[self.at - 1] = header.checked_add(RENUMBERING)?;
            }
            // A field that is a truth value has it in its header.
            if kind != TRUE && kind != FALSE {
                self.value(kind)?;
            }
            self.path.pop();
        }
    }

    fn byte(&mut self) -> Option<u8> {
        self.at += 1;
        self.footer.get(self.at - 1).copied()
    }

    fn varint(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_list_in_that_field_is_renumbered() {
        // One row group of one column, whose metadata has the fields 13 and 15.
        let footer = |header: u8| [0x49, 0x1c, 0x19, 0x1c, 0x3c, 0xd5, 2, header, 0x05, 0, 0, 0, 0];
        for (before, after) in [(0x29, 0xa9), (0x25, 0x25)] {
            let mut bytes = footer(before);
            assert_eq!(hide_foreign_lists(&mut bytes), Some(()));
            assert_eq!(bytes, footer(after));
            assert_eq!(hide_foreign_lists(&mut footer(before)[..12]), None);
        }
    }
}
