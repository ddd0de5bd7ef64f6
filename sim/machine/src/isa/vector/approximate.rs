//! The errors of `rcp`, `rsq`, `sqrt`, `exp` and `log`, as large as the manuals allow.
//!
//! An error depends only on the input and the seed. LLVM's exact expansions rely on more than the
//! manuals' bounds, so some results are always the nearest.

use super::operation::Format::{F16, F32, F64};
use super::operation::{Flush, Function, Operation, lanes};
use crate::float::power_of_two;

/// Tells the functions apart in the noise, and picks the results that stay exact.
#[derive(Clone, Copy, PartialEq)]
enum Curve {
    Reciprocal,
    ReciprocalRoot,
    Root,
    Exponential,
    Logarithm,
}

/// The fraction bits of an `f32`.
const FRACTION: u32 = (1 << 23) - 1;

impl Curve {
    #[inline(always)]
    fn at(self, input: f64) -> f64 {
        match self {
            Self::Reciprocal => 1.0 / input,
            Self::ReciprocalRoot => 1.0 / input.sqrt(),
            Self::Root => input.sqrt(),
            Self::Exponential => input.exp2(),
            Self::Logarithm => input.log2(),
        }
    }

    /// Hardware treats the sign apart, so it has no say in the error of a reciprocal.
    #[inline(always)]
    fn noise(self, input: f64, seed: u32) -> u32 {
        let magnitude = input.abs().to_bits();
        let folded =
            (magnitude >> 32) as u32 ^ (magnitude as u32).wrapping_mul(0x85eb_ca6b).rotate_left(2);
        let mut bits = folded ^ seed.wrapping_add(self as u32);
        for _ in 0..2 {
            bits = (bits ^ bits >> 16).wrapping_mul(0x9e37_79b1);
        }
        bits
    }

    /// Any single within one ulp of the true value.
    #[inline(always)]
    fn single(self, input: f32, seed: u32) -> f32 {
        let (truth, noise) = (self.at(input.into()), self.noise(input.into(), seed));
        let nearest = truth as f32;
        let is_exact = f64::from(nearest) == truth;
        let goes_up = (f64::from(nearest).abs() < truth.abs()) | is_exact & (noise >> 30 & 1 == 1);
        let other = nearest
            .to_bits()
            .wrapping_add_signed(if goes_up { 1 } else { -1 });
        let other = f32::from_bits(other);
        // The manuals' examples are exact at powers of two, where only the exponent changes.
        let power = if self == Self::Logarithm {
            input
        } else {
            nearest
        };
        let is_pinned = is_exact & (power.to_bits() & FRACTION == 0)
            | (self == Self::Reciprocal && !suits_division(input, nearest, other));
        if (noise >> 31 == 1) & nearest.is_normal() & other.is_normal() & !is_pinned {
            other
        } else {
            nearest
        }
    }

    /// A single that rounds to a half within 0.51 ulp of the true value.
    #[inline(always)]
    fn half(self, input: f32, seed: u32) -> f32 {
        let truth = self.at(input.into());
        // A half's ulp is more than 2⁻¹¹ of its value.
        let error =
            f64::from(self.noise(input.into(), seed) as i32) * (0.0095 * power_of_two(-31 - 11));
        let is_exact = truth.to_bits() << (64 - 42) == 0;
        (if is_exact {
            truth
        } else {
            truth * (1.0 + error)
        }) as f32
    }

    /// Any double within 2²⁹ ulp of the true value. One at or just above a power of two is the
    /// nearest: LLVM's division needs that for divisors just below one.
    #[inline(always)]
    fn double(self, input: f64, seed: u32) -> f64 {
        let nearest = self.at(input);
        let power = f64::from_bits(nearest.to_bits() & 0x7ff << 52);
        let ulps = f64::from(self.noise(input, seed) as i32 >> 2) * 0.999;
        let erring = nearest + power.copysign(nearest) * (ulps * f64::EPSILON);
        let is_pinned = nearest.to_bits() - power.copysign(nearest).to_bits() <= 0xfff;
        if nearest.is_normal() & erring.is_normal() & !is_pinned {
            erring
        } else {
            nearest
        }
    }
}

#[target_feature(enable = "avx2,fma,f16c")]
pub fn lookup(stem: &str, kind: &str) -> Option<Operation> {
    use Curve::*;
    let half = |function: Function| Operation::uniform(F16, 1, function);
    let single = |function: Function| Operation::uniform(F32, 1, function).flush(Flush::Always);
    let double = |function: Function| Operation::uniform(F64, 1, function);
    Some(match (stem, kind) {
        // LLVM uses these two as correctly rounded operations, with no refinement. `rcp` is
        // reported to be correctly rounded for every input on gfx90a.
        ("rcp", "f16") => half(lanes!(|a: f32| 1.0 / a)),
        ("sqrt", "f16") => half(lanes!(|a: f32| a.sqrt())),
        ("rsq", "f16") => half(lanes!(x, |a: f32| ReciprocalRoot.half(a, x.error_seed))),
        ("exp", "f16") => half(lanes!(x, |a: f32| Exponential.half(a, x.error_seed))),
        ("log", "f16") => half(lanes!(x, |a: f32| Logarithm.half(a, x.error_seed))),
        ("rcp" | "rcp_iflag", "f32") => {
            single(lanes!(x, |a: f32| Reciprocal.single(a, x.error_seed)))
        }
        ("sqrt", "f32") => single(lanes!(x, |a: f32| Root.single(a, x.error_seed))),
        ("rsq", "f32") => single(lanes!(x, |a: f32| ReciprocalRoot.single(a, x.error_seed))),
        ("exp", "f32") => single(lanes!(x, |a: f32| Exponential.single(a, x.error_seed))),
        ("log", "f32") => single(lanes!(x, |a: f32| Logarithm.single(a, x.error_seed))),
        ("rcp", "f64") => double(lanes!(x, |a: f64| Reciprocal.double(a, x.error_seed))),
        ("sqrt", "f64") => double(lanes!(x, |a: f64| Root.double(a, x.error_seed))),
        ("rsq", "f64") => double(lanes!(x, |a: f64| ReciprocalRoot.double(a, x.error_seed))),
        _ => return None,
    })
}

/// The manuals promise that one Newton step rounds a reciprocal correctly, which matters only
/// for a fraction of all ones. LLVM's 32-bit division also counts on one that lies just above a
/// number of eight bits not being rounded up: it would fail for 32 divisors, such as 0x178a4c9.
#[inline(always)]
fn suits_division(input: f32, nearest: f32, candidate: f32) -> bool {
    let refined = (-input)
        .mul_add(candidate, 1.0)
        .mul_add(candidate, candidate);
    (refined == nearest) & (nearest.to_bits() & 0xffff != 0)
}
