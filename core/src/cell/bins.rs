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

/// The numbers between which a [bin] lies.
pub fn bounds(bin: i32, edges: &[f32]) -> [f32; 2] {
    let &[least, ref inner @ .., greatest] = edges else {
        let start = |size: u32| f32::from_bits(size << 21);
        let size = bin.unsigned_abs();
        return match bin {
            0 => [0.0; 2],
            1.. => [start(size), start(size + 1)],
            _ => [-start(size + 1), -start(size)],
        };
    };
    let mean_width = (greatest - least) / (inner.len() + 1) as f32;
    let distance = |doublings: i32| mean_width * (libm::exp2f(doublings as f32) - 1.0);
    match bin - inner.len() as i32 {
        _ if bin < 0 => [least - distance(1 - bin), least - distance(-bin)],
        past @ 1.. => [greatest + distance(past), greatest + distance(past + 1)],
        _ => [edges[bin as usize], edges[bin as usize + 1]],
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
    fn a_number_lies_within_the_bounds_of_its_bin() {
        for edges in [&[][..], &[0.0, 1.0, 2.0, 3.0]] {
            for number in [-70.0, -1.5, 0.0, 1.5, 2.9, 4.5, 1000.0] {
                let [from, to] = bounds(bin(number, edges), edges);
                assert!(from <= number && number <= to, "{number}: {from} to {to}");
                assert_eq!(bin((from + to) / 2.0, edges), bin(number, edges));
            }
        }
    }

    #[test]
    fn without_edges_the_bins_are_logarithmic() {
        assert_eq!(bin(0.0, &[]), bin(-0.0, &[]));
        assert_eq!(bin(1000.0, &[]) + 4, bin(2000.0, &[]));
        assert_eq!(bin(-3.0, &[]), -bin(3.0, &[]));
        assert_eq!(bin(1000.0, &[]), bin(1020.0, &[]));
    }
}
