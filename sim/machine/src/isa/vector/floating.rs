//! Floating-point operations. Halves use the functions for singles.

use std::f64::consts::TAU;

use super::approximate;
use super::operation::Format::{self, *};
use super::operation::{Context, Flush, Function, Lane, Operation as Op, lanes};
use crate::float::{
    self, Direction, Float, odd_sum, power_of_two, scaled_fused, widen_bfloat, widen_half,
};

#[derive(Clone, Copy, PartialEq)]
pub enum NanRule {
    Ignore,
    /// IEEE 754-2008: a quiet NaN is ignored, a signalling one is not.
    IgnoreQuiet,
    Propagate,
}

/// The minimum or maximum, with -0 below +0.
#[inline(always)]
pub fn extreme<F: Float>(a: F, b: F, is_max: bool, rule: NanRule) -> F {
    let wins = |value: F| match rule {
        NanRule::Ignore => false,
        NanRule::IgnoreQuiet => value.is_signalling(),
        NanRule::Propagate => value.is_not_number(),
    };
    let is_less = (a < b) | (a == b) & a.has_sign();
    if wins(a) | a.is_not_number() & b.is_not_number() {
        a.quiet()
    } else if wins(b) {
        b.quiet()
    } else if b.is_not_number() | !a.is_not_number() & (is_less != is_max) {
        a
    } else {
        b
    }
}

/// A variant has bits 0 and 1 set where the first and second steps take the maximum, and then these.
const IGNORES_NAN: u32 = 4;
const PROPAGATES_NAN: u32 = 8;

#[inline(always)]
fn nan_rule(context: Context) -> NanRule {
    match context.variant & (IGNORES_NAN | PROPAGATES_NAN) {
        0 if context.is_ieee => NanRule::IgnoreQuiet,
        PROPAGATES_NAN => NanRule::Propagate,
        _ => NanRule::Ignore,
    }
}

#[inline(always)]
fn extreme_step<F: Float>(a: F, b: F, step: u32, context: Context) -> F {
    extreme(a, b, context.variant >> step & 1 == 1, nan_rule(context))
}

#[inline(never)]
fn median<F: Float>(a: F, b: F, c: F, rule: NanRule) -> F {
    let (min, max) = (
        |a, b| extreme(a, b, false, rule),
        |a, b| extreme(a, b, true, rule),
    );
    match max(max(a, b), c) {
        _ if a.is_not_number() || b.is_not_number() || c.is_not_number() => min(min(a, b), c),
        largest if largest == a => max(b, c),
        largest if largest == b => max(a, c),
        _ => max(a, b),
    }
}

#[inline(always)]
fn is_in_class<F: Float>(value: F, classes: u32, smallest_normal: f64) -> bool {
    let magnitude = value.wide().abs();
    let rank = u32::from(magnitude > 0.0)
        + u32::from(magnitude >= smallest_normal)
        + u32::from(magnitude.is_infinite());
    let class = match (value.is_not_number(), value.has_sign()) {
        (true, _) => u32::from(!value.is_signalling()),
        (_, true) => 5 - rank,
        (_, false) => 6 + rank,
    };
    classes >> class & 1 == 1
}

#[inline(never)]
fn frexp(value: f64) -> (f64, i32) {
    if value == 0.0 || !value.is_finite() {
        return (value, 0);
    }
    let (mantissa, exponent) = float::split(value);
    let length = mantissa.ilog2() as i32 + 1;
    (
        (mantissa as u64 as f64 * power_of_two(-length)).copysign(value),
        exponent + length,
    )
}

fn ldexp<F: Float>(value: F, exponent: i32, direction: Direction) -> F {
    let zero = if value.has_sign() { -F::ZERO } else { F::ZERO };
    scaled_fused(value, F::ONE, zero, exponent.clamp(-4096, 4096), direction)
}

/// The power of two by which division keeps its steps away from overflow and denormals.
fn division_scale<F: Float>() -> i32 {
    2 * F::BITS as i32
}

/// So near one that no step of a division needs care.
#[inline(always)]
fn is_moderate<F: Float>(value: F) -> bool {
    value.exponent_field().abs_diff(F::LAYOUT.bias) < 40
}

/// The manual's pseudocode scales a huge denominator up where it must mean down, and gives
/// `v_div_fmas` one factor for both directions. These are the values that make division exact.
#[inline(never)]
fn scale_for_division<F: Float>(value: F, denominator: F, numerator: F) -> (F, bool) {
    let scaled = |sign: i32| value * F::nearest(power_of_two(sign * division_scale::<F>()));
    let scaled_if = |operand: F, sign| {
        (
            if value == operand {
                scaled(sign)
            } else {
                value
            },
            true,
        )
    };
    let is_tiny = |number: f64| number.abs() < F::SMALLEST_NORMAL;
    let (large_gap, small_exponent) = if F::BITS == 32 { (96, 23) } else { (768, 53) };
    let (tiny_reciprocal, tiny_quotient) = (
        is_tiny(1.0 / denominator.wide()),
        is_tiny(numerator.wide() / denominator.wide()),
    );
    match () {
        _ if numerator == F::ZERO || denominator == F::ZERO => (F::nearest(f64::NAN), false),
        _ if numerator.exponent_field() - denominator.exponent_field() >= large_gap => {
            scaled_if(denominator, 1)
        }
        _ if is_tiny(denominator.wide()) => (scaled(1), false),
        _ if tiny_reciprocal && tiny_quotient => scaled_if(denominator, -1),
        _ if tiny_reciprocal => (scaled(-1), false),
        _ if tiny_quotient => scaled_if(numerator, 1),
        _ if numerator.exponent_field() <= small_exponent => (scaled(1), false),
        _ => (value, false),
    }
}

#[inline(never)]
fn finish_division<F: Float>(a: F, b: F, quotient: F, was_scaled: bool, direction: Direction) -> F {
    let sign = if quotient.exponent_field() > F::LAYOUT.bias {
        1
    } else {
        -1
    };
    scaled_fused(
        a,
        b,
        quotient,
        i32::from(was_scaled) * sign * division_scale::<F>(),
        direction,
    )
}

#[inline(never)]
fn fix_division<F: Float>(quotient: F, denominator: F, numerator: F, direction: Direction) -> F {
    let (below, above) = (denominator.wide().abs(), numerator.wide().abs());
    let signed = |value: f64| {
        F::nearest(if denominator.has_sign() != numerator.has_sign() {
            -value
        } else {
            value
        })
    };
    let underflow_gap = -(F::LAYOUT.bias + F::LAYOUT.fraction_bits as i32);
    match () {
        _ if numerator.is_not_number() => numerator.quiet(),
        _ if denominator.is_not_number() => denominator.quiet(),
        _ if below == above && (below == 0.0 || below.is_infinite()) => -F::nearest(f64::NAN),
        _ if below == 0.0 || above.is_infinite() => signed(f64::INFINITY),
        _ if below.is_infinite() || above == 0.0 => signed(0.0),
        _ if numerator.exponent_field() - denominator.exponent_field() < underflow_gap => {
            ldexp(signed(1.0), i32::MIN, direction)
        }
        _ if !quotient.wide().is_finite() => ldexp(signed(1.0), i32::MAX, direction),
        _ => signed(quotient.wide().abs()),
    }
}

#[target_feature(enable = "avx2,fma,f16c")]
fn any_width<F: Float + Lane>(stem: &str, format: Format) -> Option<Op> {
    let unary = |function: Function| Op::uniform(format, 1, function);
    let (binary, ternary) = (
        |f: Function| Op::uniform(format, 2, f),
        |f: Function| Op::uniform(format, 3, f),
    );
    let (stem, nans) = match stem.strip_suffix("_num") {
        Some(stem) => (stem, IGNORES_NAN),
        None => (
            stem,
            if stem.contains("imum") {
                PROPAGATES_NAN
            } else {
                0
            },
        ),
    };
    let of_two =
        |steps: u32| binary(lanes!(x, |a: F, b: F| extreme_step(a, b, 0, x))).variant(steps | nans);
    let of_three = |steps: u32| {
        ternary(lanes!(x, |a: F, b: F, c: F| extreme_step(
            extreme_step(a, b, 0, x),
            c,
            1,
            x
        )))
        .variant(steps | nans)
    };
    Some(match stem {
        "add" => binary(lanes!(x, |a: F, b: F| a + b, else a.fused(F::ONE, b, x.rounding))),
        "sub" => binary(lanes!(x, |a: F, b: F| a - b, else b.fused(-F::ONE, a, x.rounding))),
        "subrev" => binary(lanes!(x, |a: F, b: F| b - a, else a.fused(-F::ONE, b, x.rounding))),
        "mul" => binary(lanes!(x, |a: F, b: F| a * b, else a.product(b, x.rounding))),
        "fma" | "fma_legacy" | "fmac" | "fmaak" | "fmamk" => ternary(
            lanes!(x, |a: F, b: F, c: F| a.fused_nearest(b, c), else a.fused(b, c, x.rounding)),
        )
        .accumulating(stem == "fmac"),
        "min" | "minimum" => of_two(0),
        "max" | "maximum" => of_two(1),
        "min3" | "minimum3" => of_three(0),
        "maxmin" | "maximumminimum" => of_three(1),
        "minmax" | "minimummaximum" => of_three(2),
        "max3" | "maximum3" => of_three(3),
        "med3" => ternary(lanes!(x, |a: F, b: F, c: F| median(a, b, c, nan_rule(x)))).variant(nans),
        "floor" => unary(lanes!(|a: F| F::nearest(a.wide().floor()))),
        "ceil" => unary(lanes!(|a: F| F::nearest(a.wide().ceil()))),
        "trunc" => unary(lanes!(|a: F| F::nearest(a.wide().trunc()))),
        "rndne" => unary(lanes!(|a: F| F::nearest(a.wide().round_ties_even()))),
        // The result stays below one. The variant is the format's precision.
        "fract" => unary(lanes!(x, |a: F| {
            let fraction = F::nearest(a.wide().floor()).fused(-F::ONE, a, x.rounding);
            let limit = F::nearest(1.0 - power_of_two(-(x.variant as i32)));
            if fraction > limit { limit } else { fraction }
        }))
        .variant(if format == F16 {
            11
        } else {
            F::LAYOUT.fraction_bits + 1
        }),
        "frexp_mant" => unary(lanes!(|a: F| F::nearest(frexp(a.wide()).0))),
        "frexp_exp_i32" => Op::new(B32, &[format], lanes!(|a: F| frexp(a.wide()).1)),
        "frexp_exp_i16" => Op::new(I16, &[format], lanes!(|a: F| frexp(a.wide()).1)),
        "cmp_class" => Op::new(
            Mask,
            &[format, B32],
            lanes!(|a: F, b: u32| is_in_class(a, b, F::SMALLEST_NORMAL)),
        )
        .flush(Flush::ResultByMode),
        "div_scale" => ternary(lanes!(
            |a: F, b: F, c: F| if is_moderate(b) & is_moderate(c) {
                (a, false)
            } else {
                scale_for_division(a, b, c)
            }
        ))
        .with_carry(),
        "div_fmas" => Op::new(
            format,
            &[format, format, format, Mask],
            lanes!(x, |a: F, b: F, c: F, was_scaled: bool| {
                if was_scaled || x.rounding.direction != Direction::Nearest {
                    finish_division(a, b, c, was_scaled, x.rounding.direction)
                } else {
                    a.fused_nearest(b, c)
                }
            }),
        )
        .flush(Flush::ResultByMode),
        "div_fixup" | "div_fixup_legacy" => ternary(lanes!(x, |a: F, b: F, c: F| fix_division(
            a,
            b,
            c,
            x.rounding.direction
        ))),
        _ => return None,
    })
}

/// The sine of `turns` whole circles, with exact zeros. The hardware's error is not modelled.
#[inline(never)]
fn sine(turns: f64) -> f64 {
    let reduced = turns - turns.round_ties_even();
    let folded = if reduced.abs() > 0.25 {
        0.5f64.copysign(reduced) - reduced
    } else {
        reduced
    };
    if turns == 0.0 {
        turns
    } else {
        (folded * TAU).sin()
    }
}

#[inline(never)]
fn cosine(turns: f64) -> f64 {
    sine(0.25 - (turns - turns.round_ties_even()).abs())
}

/// Zero times anything is zero.
#[inline(always)]
fn legacy_product(a: f32, b: f32, context: Context) -> f32 {
    if a == 0.0 || b == 0.0 {
        0.0
    } else {
        a.product(b, context.rounding)
    }
}

#[inline(always)]
fn dot(widen: fn(u32) -> f32, a: u32, b: u32, addend: f32) -> f32 {
    widen(a >> 16).mul_add(widen(b >> 16), widen(a).mul_add(widen(b), addend))
}

#[target_feature(enable = "avx2,fma,f16c")]
fn single_or_half(stem: &str, format: Format) -> Option<Op> {
    Some(match (stem, format) {
        ("add", F16) => Op::uniform(
            F16,
            2,
            lanes!(x, |a: f32, b: f32| odd_sum(a, b, x.rounding.direction)),
        ),
        ("mul", F16) => Op::uniform(F16, 2, lanes!(|a: f32, b: f32| a * b)),
        ("fma" | "fmac", F16) => Op::uniform(
            F16,
            3,
            lanes!(x, |a: f32, b: f32, c: f32| odd_sum(
                a * b,
                c,
                x.rounding.direction
            )),
        )
        .accumulating(stem == "fmac"),
        ("sin", _) => Op::uniform(format, 1, lanes!(|a: f32| sine(a.into()) as f32)),
        ("cos", _) => Op::uniform(format, 1, lanes!(|a: f32| cosine(a.into()) as f32)),
        ("ldexp", _) => Op::new(
            format,
            &[format, if format == F16 { I16 } else { B32 }],
            lanes!(x, |a: f32, b: i32| {
                float::narrow(a.wide() * power_of_two(b.clamp(-400, 400)), x.rounding)
            }),
        ),
        ("cmp_class", F16) => Op::new(
            Mask,
            &[F16, U16],
            lanes!(|a: f32, b: u32| is_in_class(a, b, power_of_two(-14))),
        )
        .flush(Flush::ResultByMode),
        ("mad" | "mac" | "madak" | "madmk", F32) => Op::uniform(
            F32,
            3,
            lanes!(x, |a: f32, b: f32, c: f32| a
                .product(b, x.rounding)
                .flushed()
                .fused(1.0, c, x.rounding)),
        )
        .flush(Flush::Always)
        .accumulating(stem == "mac"),
        ("mad_legacy" | "mac_legacy", F32) => Op::uniform(
            F32,
            3,
            lanes!(x, |a: f32, b: f32, c: f32| legacy_product(a, b, x)
                .flushed()
                .fused(1.0, c, x.rounding)),
        )
        .flush(Flush::Always)
        .accumulating(stem == "mac_legacy"),
        ("mad" | "mad_legacy" | "mac" | "madak" | "madmk", F16) => Op::uniform(
            F16,
            3,
            lanes!(x, |a: f32, b: f32, c: f32| {
                widen_half(float::flush_half(float::narrow_to_half(
                    a * b,
                    x.rounding.direction,
                )))
                .fused(1.0, c, x.rounding)
            }),
        )
        .flush(Flush::Always)
        .accumulating(stem == "mac"),
        ("mul_legacy" | "mul_dx9_zero", F32) => {
            Op::uniform(F32, 2, lanes!(x, |a: f32, b: f32| legacy_product(a, b, x)))
        }
        ("fma_legacy" | "fma_dx9_zero" | "fmac_legacy" | "fmac_dx9_zero", F32) => Op::uniform(
            F32,
            3,
            lanes!(x, |a: f32, b: f32, c: f32| if a == 0.0 || b == 0.0 {
                c
            } else {
                a.fused(b, c, x.rounding)
            }),
        )
        .accumulating(stem.starts_with("fmac")),
        _ => return any_width::<f32>(stem, format),
    })
}

/// The first 1201 bits of 2/π after the binary point.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_0000,
];

/// 53 bits of 2/π, as far along as `value` and `segment` need.
#[inline(never)]
fn segment_of_two_over_pi(value: f64, segment: u32) -> f64 {
    let shift = (segment & 31) as i32 * 53 + (value.exponent_field() - 1077).max(0);
    let word = |index: i32| u128::from(TWO_OVER_PI.get(index as usize).copied().unwrap_or(0));
    let bits = ((word(shift / 64) << 64 | word(shift / 64 + 1)) << (shift % 64) >> 75) as u64;
    ldexp(
        bits as f64,
        -53 - shift
            + if value.exponent_field() >= 1968 {
                128
            } else {
                0
            },
        Direction::Zero,
    )
}

#[target_feature(enable = "avx2,fma,f16c")]
pub fn lookup(stem: &str, kind: &str) -> Option<Op> {
    let dot_into_single = |pair, function: Function| {
        Op::new(F32, &[pair, pair, F32], function)
            .flush(Flush::Always)
            .accumulating(stem != "dot2_f32")
    };
    Some(match (stem, kind) {
        ("dot2_f32" | "dot2c_f32" | "dot2acc_f32", "f16") => dot_into_single(
            F16Pair,
            lanes!(|a: u32, b: u32, c: f32| dot(widen_half, a, b, c)),
        ),
        ("dot2_f32" | "dot2c_f32" | "dot2acc_f32", "bf16") => dot_into_single(
            Bf16Pair,
            lanes!(|a: u32, b: u32, c: f32| dot(widen_bfloat, a, b, c)),
        ),
        ("dot2_f16", "f16") => Op::new(
            F16,
            &[F16Pair, F16Pair, F16],
            lanes!(|a: u32, b: u32, c: f32| dot(widen_half, a, b, c)),
        ),
        ("dot2_bf16", "bf16") => Op::new(
            U16,
            &[Bf16Pair, Bf16Pair, U16],
            lanes!(|a: u32, b: u32, c: u32| {
                float::narrow_to_bfloat(
                    dot(
                        |bits| widen_bfloat(bits).flushed(),
                        a,
                        b,
                        widen_bfloat(c).flushed(),
                    )
                    .flushed()
                    .into(),
                )
            }),
        ),
        ("rcp" | "rcp_iflag" | "rsq" | "sqrt" | "exp" | "log", _) => {
            return approximate::lookup(stem, kind);
        }
        ("ldexp", "f64") => Op::new(
            F64,
            &[F64, B32],
            lanes!(x, |a: f64, b: i32| {
                let direction = x.rounding.direction;
                if b.unsigned_abs() < 1023 && direction == Direction::Nearest {
                    a * power_of_two(b)
                } else {
                    ldexp(a, b, direction)
                }
            }),
        ),
        ("trig_preop", "f64") => Op::new(
            F64,
            &[F64, B32],
            lanes!(|a: f64, b: u32| segment_of_two_over_pi(a, b)),
        ),
        (_, "f64") => return any_width::<f64>(stem, F64),
        (_, "f32") => return single_or_half(stem, F32),
        (_, "f16") => return single_or_half(stem, F16),
        _ => return None,
    })
}
