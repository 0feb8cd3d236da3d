//! Cutting numbers into bins, each of which is a value.

/// The bin of a finite `number`.
///
/// `edges` ascend, from a sample's least number through its quantiles to its greatest. Bin `i`
/// holds the numbers from edge `i` up to edge `i + 1`. Past either end the bins go on, each twice
/// as wide as the last, because columns drift. With fewer than two edges the bins are logarithmic.
#[inline]
pub fn bin(number: f32, edges: &[f32]) -> i32 {
    let &[least, ref inner @ .., greatest] = edges else { return logarithmic(number) };
    let mean_width = (greatest - least) / (inner.len() + 1) as f32;
    if number < least {
        -doublings((least - number) / mean_width)
    } else if number > greatest {
        inner.len() as i32 + doublings((number - greatest) / mean_width)
    } else {
        inner.partition_point(|&edge| edge <= number) as i32
    }
}

/// The value of a bin. Its spelling starts with a space, which no cell's does.
#[inline]
pub fn value(bin: i32) -> u32 {
    let [a, b, c, d] = bin.to_le_bytes();
    super::hash(&[b' ', a, b, c, d])
}

/// ⌊log₂(1 + `distance`)⌋, so that numbers just outside the sample share its outermost bin.
fn doublings(distance: f32) -> i32 {
    ((1.0 + distance).to_bits() >> 23 & 0xff) as i32 - 127
}

/// Four bins to each doubling of size: a float's exponent and first two mantissa bits.
fn logarithmic(number: f32) -> i32 {
    let size = (number.abs().to_bits() >> 21) as i32;
    if number < 0.0 { -size } else { size }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bins_go_on_past_the_sample_ever_wider() {
        let bins = [-7.0, -1.0, -0.5, 0.0, 0.9, 1.0, 2.0, 3.0, 3.9, 4.0, 5.9, 6.0, 10.0]
            .map(|number| bin(number, &[0.0, 1.0, 2.0, 3.0]));
        assert_eq!(bins, [-3, -1, 0, 0, 0, 1, 2, 2, 2, 3, 3, 4, 5]);
    }

    #[test]
    fn without_edges_the_bins_are_logarithmic() {
        assert_eq!(bin(0.0, &[]), bin(-0.0, &[]));
        assert_eq!(bin(1000.0, &[]) + 4, bin(2000.0, &[]));
        assert_eq!(bin(-3.0, &[]), -bin(3.0, &[]));
        assert_eq!(bin(1000.0, &[]), bin(1020.0, &[]));
    }
}
