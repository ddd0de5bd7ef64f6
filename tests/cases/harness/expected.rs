//! What a reference says of one result.
//!
//! Results are compared bit for bit, and approximate ones within the manual's stated error. Where
//! the manual is silent, these are accepted:
//!
//! - A NaN: Any NaN; all ones but the sign where the manual says "canonical", except in `tf32`.
//! - `.sat` of -0: +0.
//! - `.relu` of -0: Either zero.
//! - `.ftz` of a result that rounds up to the smallest normal number: That number, or zero.
//! - `mul` then `add`, neither with `.rn`: Fused for `f32` and `f64`; either way for halves.
//! - `atom.add.f32` on global memory: Flushed or not.
//! - `rsqrt.approx.f64`: Within 2 ulp.
//! - `rcp` and `rsqrt` with `.approx.ftz.f64`: Within 2 units of the high word.
//! - The carry flag, set by a subtraction and read by an addition or the reverse: It holds "no
//!   borrow", as in the machine code from `ptxas`.
//! - Division by zero, a shuffle from outside the mask, a 64-bit field position or length above
//!   255, a scalar video result too wide for the manual's 33 or 34 bits: Anything.

use super::{Type, low_bits};

/// What fills the result slots before a launch.
pub const UNWRITTEN: u64 = 0xcdcd_cdcd_cdcd_cdcd;

/// One output, or one part of a packed output.
#[derive(Clone, Copy, Debug)]
pub enum Expected {
    /// These bits, cut to the output's width.
    Bits(u64),
    Either(u64, u64),
    /// Any NaN.
    Nan,
    /// A number in this closed interval, and with `flushed` not a subnormal one.
    Between {
        low: f64,
        high: f64,
        flushed: bool,
    },
    /// The manual leaves it open.
    Unspecified,
    /// The thread ends before it stores its results.
    Exited,
}

impl Expected {
    pub fn allows(self, ty: Type, actual: u64) -> bool {
        let is = |bits: u64| bits & low_bits(ty.width) == actual;
        let format = || ty.format().expect("a floating-point output");
        match self {
            Expected::Bits(bits) => is(bits),
            Expected::Either(one, other) => is(one) || is(other),
            Expected::Nan => format().is_nan(actual),
            Expected::Between { low, high, flushed } => {
                (low..=high).contains(&format().decode(actual))
                    && !(flushed && format().is_subnormal(actual))
            }
            Expected::Unspecified => true,
            Expected::Exited => is(UNWRITTEN),
        }
    }

    pub fn show(self, ty: Type) -> String {
        let show = |bits: u64| ty.show(bits & low_bits(ty.width));
        match self {
            Expected::Bits(bits) => show(bits),
            Expected::Either(one, other) => format!("{} or {}", show(one), show(other)),
            Expected::Nan => "a NaN".into(),
            Expected::Between { low, high, flushed } => {
                format!(
                    "{low:e} to {high:e}{}",
                    if flushed { ", flushed" } else { "" }
                )
            }
            Expected::Unspecified => "anything".into(),
            Expected::Exited => "no store".into(),
        }
    }
}

macro_rules! from_integers {
    ($($type:ty),*) => {$(
        impl From<$type> for Expected {
            fn from(value: $type) -> Expected {
                Expected::Bits(value as u64)
            }
        }
    )*};
}
from_integers!(bool, u32, i32, u64, i64, usize, i128);

/// `None` is [`Expected::Unspecified`].
impl<T: Into<Expected>> From<Option<T>> for Expected {
    fn from(value: Option<T>) -> Expected {
        value.map_or(Expected::Unspecified, T::into)
    }
}
