//! Integer and bit operations, and all comparisons.

use super::operation::Format::{self, *};
use super::operation::{Function, Operation as Op, lanes};

fn format_of(kind: &str) -> Option<Format> {
    Some(match kind {
        "u16" | "b16" => U16,
        "i16" => I16,
        "u32" | "i32" | "b32" => B32,
        "u64" | "b64" => B64,
        "i64" => I64,
        "f16" => F16,
        "f32" => F32,
        "f64" => F64,
        _ => return None,
    })
}

/// `predicate` has a bit for each of less, equal, greater and unordered.
#[inline(always)]
fn compare<T: PartialOrd>(a: T, b: T, predicate: u32) -> bool {
    let order = u32::from(a < b) | u32::from(a == b) << 1 | u32::from(a > b) << 2;
    (if order == 0 { 8 } else { order }) & predicate != 0
}

#[target_feature(enable = "avx2,fma,f16c")]
pub fn comparison(predicate: &str, kind: &str) -> Option<Op> {
    const PREDICATES: [&str; 16] = [
        "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq",
        "nlt", "t",
    ];
    let predicate = match predicate {
        "ne" => "lg",
        "tru" => "t",
        other => other,
    };
    let function: Function = match kind {
        "u16" | "u32" => lanes!(c, |a: u32, b: u32| compare(a, b, c.variant)),
        "i16" | "i32" => lanes!(c, |a: i32, b: i32| compare(a, b, c.variant)),
        "f16" | "f32" => lanes!(c, |a: f32, b: f32| compare(a, b, c.variant)),
        "u64" => lanes!(c, |a: u64, b: u64| compare(a, b, c.variant)),
        "i64" => lanes!(c, |a: i64, b: i64| compare(a, b, c.variant)),
        "f64" => lanes!(c, |a: f64, b: f64| compare(a, b, c.variant)),
        _ => return None,
    };
    let variant = PREDICATES.iter().position(|name| *name == predicate)? as u32;
    Some(Op::new(Mask, &[format_of(kind)?; 2], function).variant(variant))
}

#[inline(always)]
fn u24(value: u32) -> u64 {
    (value & 0xff_ffff).into()
}

#[inline(always)]
fn i24(value: i32) -> i64 {
    (value << 8 >> 8).into()
}

#[inline(always)]
fn clamp_signed(value: i64) -> i32 {
    value.clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

#[inline(always)]
fn clamp_unsigned(value: u64) -> u32 {
    value.min(u32::MAX.into()) as u32
}

#[inline(always)]
fn add_with_carry(a: u32, b: u32, carry: u32) -> (u32, bool) {
    let sum = a.wrapping_add(b).wrapping_add(carry & 1);
    (sum, (a & b | (a | b) & !sum) >> 31 == 1)
}

#[inline(always)]
fn subtract_with_borrow(a: u32, b: u32, borrow: u32) -> (u32, bool) {
    let (difference, carry) = add_with_carry(a, !b, !borrow);
    (difference, !carry)
}

#[inline(always)]
fn on_overflow((value, overflowed): (u32, bool), limit: u32) -> (u32, bool) {
    (if overflowed { limit } else { value }, overflowed)
}

#[target_feature(enable = "avx2,fma,f16c")]
pub fn arithmetic(stem: &str, kind: &str) -> Option<Op> {
    let format = format_of(kind).unwrap_or(B32);
    let (binary, ternary) = (
        |f: Function| Op::uniform(format, 2, f),
        |f: Function| Op::uniform(format, 3, f),
    );
    let with_borrow = |function: Function| Op::new(B32, &[B32, B32, Mask], function).with_carry();
    let add: Function = lanes!(|a: u32, b: u32| a.wrapping_add(b));
    let subtract: Function = lanes!(|a: u32, b: u32| a.wrapping_sub(b));
    let subtract_reversed: Function = lanes!(|a: u32, b: u32| b.wrapping_sub(a));
    let multiply_add: Function = lanes!(|a: u32, b: u32, c: u32| a.wrapping_mul(b).wrapping_add(c));
    Some(match (stem.strip_suffix("_nc").unwrap_or(stem), kind) {
        ("add", "u16" | "i16") => binary(add),
        ("sub", "u16" | "i16") => binary(subtract),
        ("subrev", "u16") => binary(subtract_reversed),
        ("add", "u32") => binary(add).clamped(lanes!(|a: u32, b: u32| a.saturating_add(b))),
        ("add", "i32") => binary(add).clamped(lanes!(|a: i32, b: i32| a.saturating_add(b))),
        ("sub", "u32") => binary(subtract).clamped(lanes!(|a: u32, b: u32| a.saturating_sub(b))),
        ("sub", "i32") => binary(subtract).clamped(lanes!(|a: i32, b: i32| a.saturating_sub(b))),
        ("subrev", "u32") => {
            binary(subtract_reversed).clamped(lanes!(|a: u32, b: u32| b.saturating_sub(a)))
        }
        ("add_co", "u32") => binary(lanes!(|a: u32, b: u32| add_with_carry(a, b, 0)))
            .clamped(lanes!(|a: u32, b: u32| on_overflow(
                add_with_carry(a, b, 0),
                u32::MAX
            )))
            .with_carry(),
        ("sub_co", "u32") => binary(lanes!(|a: u32, b: u32| (a.wrapping_sub(b), a < b)))
            .clamped(lanes!(|a: u32, b: u32| (a.saturating_sub(b), a < b)))
            .with_carry(),
        ("subrev_co", "u32") => {
            binary(lanes!(|a: u32, b: u32| (b.wrapping_sub(a), b < a))).with_carry()
        }
        ("add_co_ci" | "addc_co", "u32") => {
            with_borrow(lanes!(|a: u32, b: u32, c: u32| add_with_carry(a, b, c)))
        }
        ("sub_co_ci" | "subb_co", "u32") => {
            with_borrow(lanes!(|a: u32, b: u32, c: u32| subtract_with_borrow(
                a, b, c
            )))
        }
        ("subrev_co_ci" | "subbrev_co", "u32") => {
            with_borrow(lanes!(|a: u32, b: u32, c: u32| subtract_with_borrow(
                b, a, c
            )))
        }
        ("add3", "u32") => ternary(lanes!(|a: u32, b: u32, c: u32| a
            .wrapping_add(b)
            .wrapping_add(c))),
        ("xad", "u32") => ternary(lanes!(|a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c))),
        ("lshl_add", "u32") => ternary(lanes!(|a: u32, b: u32, c: u32| a
            .wrapping_shl(b)
            .wrapping_add(c))),
        ("add_lshl", "u32") => ternary(lanes!(|a: u32, b: u32, c: u32| a
            .wrapping_add(b)
            .wrapping_shl(c))),
        // The hardware treats a shift above four as none.
        ("lshl_add", "u64") => Op::new(
            B64,
            &[B64, B32, B64],
            lanes!(
                |a: u64, b: u32, c: u64| (a << if b & 7 > 4 { 0 } else { b & 7 }).wrapping_add(c)
            ),
        ),

        ("mul_lo", "u16" | "u32" | "i32") => binary(lanes!(|a: u32, b: u32| a.wrapping_mul(b))),
        ("mul_hi", "u32") => binary(lanes!(
            |a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32
        )),
        ("mul_hi", "i32") => binary(lanes!(
            |a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32
        )),
        ("mul_u32", "u24") => binary(lanes!(|a: u32, b: u32| (u24(a) * u24(b)) as u32)),
        ("mul_i32", "i24") => binary(lanes!(|a: i32, b: i32| (i24(a) * i24(b)) as i32)),
        ("mul_hi_u32", "u24") => binary(lanes!(|a: u32, b: u32| ((u24(a) * u24(b)) >> 32) as u32)),
        ("mul_hi_i32", "i24") => binary(lanes!(|a: i32, b: i32| ((i24(a) * i24(b)) >> 32) as i32)),
        ("mad_u32", "u24") => ternary(lanes!(|a: u32, b: u32, c: u32| (u24(a) * u24(b)
            + u64::from(c))
            as u32))
        .clamped(lanes!(|a: u32, b: u32, c: u32| clamp_unsigned(
            u24(a) * u24(b) + u64::from(c)
        ))),
        ("mad_i32", "i24") => ternary(lanes!(|a: i32, b: i32, c: i32| (i24(a) * i24(b)
            + i64::from(c))
            as i32))
        .clamped(lanes!(|a: i32, b: i32, c: i32| clamp_signed(
            i24(a) * i24(b) + i64::from(c)
        ))),
        ("mad" | "mad_legacy", "i16") => ternary(multiply_add),
        ("mad" | "mad_legacy", "u16") => {
            ternary(multiply_add).clamped(lanes!(|a: u32, b: u32, c: u32| (a * b + c).min(0xffff)))
        }
        ("mad_u32", "u16") | ("mad_i32", "i16") => {
            Op::new(B32, &[format, format, B32], multiply_add)
        }
        ("mad_u64" | "mad_co_u64", "u32") => Op::new(
            B64,
            &[B32, B32, B64],
            lanes!(|a: u32, b: u32, c: u64| {
                let sum = (u64::from(a) * u64::from(b)).wrapping_add(c);
                (sum, sum < c)
            }),
        )
        .with_carry(),
        // The carry is bit 64 of the signed sum.
        ("mad_i64" | "mad_co_i64", "i32") => Op::new(
            B64,
            &[B32, B32, I64],
            lanes!(|a: i32, b: i32, c: i64| {
                let product = i64::from(a) * i64::from(b);
                (product.wrapping_add(c), c < -product)
            }),
        )
        .with_carry(),

        // Extended 16-bit values order the same way as signed words.
        ("min", "u32") => binary(lanes!(|a: u32, b: u32| a.min(b))),
        ("max", "u32") => binary(lanes!(|a: u32, b: u32| a.max(b))),
        ("min3", "u32") => ternary(lanes!(|a: u32, b: u32, c: u32| a.min(b).min(c))),
        ("max3", "u32") => ternary(lanes!(|a: u32, b: u32, c: u32| a.max(b).max(c))),
        ("med3", "u32") => ternary(lanes!(|a: u32, b: u32, c: u32| a
            .min(b)
            .max(a.max(b).min(c)))),
        ("minmax", "u32") => ternary(lanes!(|a: u32, b: u32, c: u32| a.min(b).max(c))),
        ("maxmin", "u32") => ternary(lanes!(|a: u32, b: u32, c: u32| a.max(b).min(c))),
        ("min", "i32" | "i16" | "u16") => binary(lanes!(|a: i32, b: i32| a.min(b))),
        ("max", "i32" | "i16" | "u16") => binary(lanes!(|a: i32, b: i32| a.max(b))),
        ("min3", "i32" | "i16" | "u16") => {
            ternary(lanes!(|a: i32, b: i32, c: i32| a.min(b).min(c)))
        }
        ("max3", "i32" | "i16" | "u16") => {
            ternary(lanes!(|a: i32, b: i32, c: i32| a.max(b).max(c)))
        }
        ("med3", "i32" | "i16" | "u16") => ternary(lanes!(|a: i32, b: i32, c: i32| a
            .min(b)
            .max(a.max(b).min(c)))),
        ("minmax", "i32") => ternary(lanes!(|a: i32, b: i32, c: i32| a.min(b).max(c))),
        ("maxmin", "i32") => ternary(lanes!(|a: i32, b: i32, c: i32| a.max(b).min(c))),
        _ => return None,
    })
}

#[inline(always)]
fn join(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

#[inline(always)]
fn permute_byte(high: u32, low: u32, selectors: u32, shift: u32) -> u32 {
    let selector = selectors >> shift & 0xff;
    let byte = match selector {
        ..8 => (if selector < 4 { low } else { high }) >> (selector % 4 * 8),
        8..12 => ((if selector < 10 { low } else { high }) >> (selector % 2 * 16 + 15) & 1)
            .wrapping_neg(),
        12 => 0,
        _ => 0xff,
    };
    (byte & 0xff) << shift
}

/// `table` has a bit for each combination of the three inputs, of which `a` is the highest.
#[inline(always)]
fn truth_table(a: u32, b: u32, c: u32, table: u32) -> u32 {
    let pick = |by: u32, set: u32, clear: u32| by & set | !by & clear;
    let entry = |index: u32| (table >> index & 1).wrapping_neg();
    let by_c = |index| pick(c, entry(index + 1), entry(index));
    pick(a, pick(b, by_c(6), by_c(4)), pick(b, by_c(2), by_c(0)))
}

#[inline(always)]
fn position_or_none(value: u32, position: u32) -> u32 {
    if value == 0 { u32::MAX } else { position }
}

#[target_feature(enable = "avx2,fma,f16c")]
pub fn bitwise(stem: &str, kind: &str) -> Option<Op> {
    let format = format_of(kind)?;
    let unary = |function: Function| Op::uniform(format, 1, function);
    let (binary, ternary) = (
        |f: Function| Op::uniform(format, 2, f),
        |f: Function| Op::uniform(format, 3, f),
    );
    let shift = |function: Function| Op::new(format, &[B32, format], function);
    let last_bit = format.bits() - 1;
    Some(match (stem, kind) {
        ("mov", "b64") => unary(lanes!(|a: u64| a)),
        ("mov" | "movrels" | "movreld" | "movrelsd" | "accvgpr_mov", _) => {
            unary(lanes!(|a: u32| a))
        }
        ("cndmask", _) => Op::new(
            format,
            &[format, format, Mask],
            lanes!(|a: u32, b: u32, c: bool| if c { b } else { a }),
        ),
        ("not", _) => unary(lanes!(|a: u32| !a)),
        ("and", _) => binary(lanes!(|a: u32, b: u32| a & b)),
        ("or", _) => binary(lanes!(|a: u32, b: u32| a | b)),
        ("xor", _) => binary(lanes!(|a: u32, b: u32| a ^ b)),
        ("xnor", _) => binary(lanes!(|a: u32, b: u32| !(a ^ b))),
        ("or3", _) => ternary(lanes!(|a: u32, b: u32, c: u32| a | b | c)),
        ("xor3", _) => ternary(lanes!(|a: u32, b: u32, c: u32| a ^ b ^ c)),
        ("and_or", _) => ternary(lanes!(|a: u32, b: u32, c: u32| a & b | c)),
        ("lshl_or", _) => ternary(lanes!(|a: u32, b: u32, c: u32| a.wrapping_shl(b) | c)),
        ("bitop3", _) => ternary(lanes!(x, |a: u32, b: u32, c: u32| truth_table(
            a, b, c, x.variant
        ))),
        ("lshlrev", "b64") => shift(lanes!(|a: u32, b: u64| b.wrapping_shl(a))),
        ("lshrrev", "b64") => shift(lanes!(|a: u32, b: u64| b.wrapping_shr(a))),
        ("ashrrev", "i64") => shift(lanes!(|a: u32, b: i64| b.wrapping_shr(a))),
        ("lshlrev", _) => {
            binary(lanes!(c, |a: u32, b: u32| b.wrapping_shl(a & c.variant))).variant(last_bit)
        }
        ("lshrrev", _) => {
            binary(lanes!(c, |a: u32, b: u32| b.wrapping_shr(a & c.variant))).variant(last_bit)
        }
        ("ashrrev", _) => {
            binary(lanes!(c, |a: u32, b: i32| b.wrapping_shr(a & c.variant))).variant(last_bit)
        }
        ("bfe", "u32") => ternary(lanes!(
            |a: u32, b: u32, c: u32| a.wrapping_shr(b) & !u32::MAX.wrapping_shl(c)
        )),
        ("bfe", "i32") => ternary(lanes!(|a: i32, b: u32, c: u32| {
            let unused = c.wrapping_neg() % 32;
            if unused == 0 {
                0
            } else {
                a.wrapping_shr(b) << unused >> unused
            }
        })),
        ("bfi", _) => ternary(lanes!(|a: u32, b: u32, c: u32| a & b | !a & c)),
        ("bfm", _) => binary(lanes!(
            |a: u32, b: u32| (!u32::MAX.wrapping_shl(a)).wrapping_shl(b)
        )),
        ("bfrev", _) => unary(lanes!(|a: u32| a.reverse_bits())),
        ("alignbit", _) => ternary(lanes!(
            |a: u32, b: u32, c: u32| (join(a, b) >> (c % 32)) as u32
        )),
        ("alignbyte", _) => ternary(lanes!(
            |a: u32, b: u32, c: u32| (join(a, b) >> (c % 4 * 8)) as u32
        )),
        ("perm", _) => ternary(lanes!(|a: u32, b: u32, c: u32| {
            permute_byte(a, b, c, 0)
                | permute_byte(a, b, c, 8)
                | permute_byte(a, b, c, 16)
                | permute_byte(a, b, c, 24)
        })),
        ("bcnt_u32", _) => binary(lanes!(|a: u32, b: u32| a.count_ones().wrapping_add(b))),
        ("clz_i32" | "ffbh", "u32") => {
            unary(lanes!(|a: u32| position_or_none(a, a.leading_zeros())))
        }
        ("ctz_i32" | "ffbl", "b32") => {
            unary(lanes!(|a: u32| position_or_none(a, a.trailing_zeros())))
        }
        ("cls" | "ffbh", "i32") => unary(lanes!(|a: i32| {
            let differing = (a ^ a >> 31) as u32;
            position_or_none(differing, differing.leading_zeros())
        })),
        ("mbcnt_lo_u32" | "mbcnt_hi_u32", _) => binary(|inputs, output| {
            let [mask, addend] = [0, 1].map(|index| inputs.source::<u32>(inputs.places[index])[0]);
            for (lane, count) in output.words[0].iter_mut().enumerate() {
                let below = (1u64 << (inputs.context.first_lane + lane as u32)) - 1;
                *count = (mask[lane] & (below >> inputs.context.variant) as u32)
                    .count_ones()
                    .wrapping_add(addend[lane]);
            }
        })
        .variant(if stem == "mbcnt_hi_u32" { 32u32 } else { 0 }),
        _ => return None,
    })
}

/// Bits 0 and 1 of a dot product's variant say which factors are signed.
const SIGNED_FACTORS: u32 = 3;

#[inline(always)]
fn dot<const BITS: u32>(a: u32, b: u32, signs: u32) -> i64 {
    let element = |word: u32, index: u32, is_signed: bool| {
        let top = word << (32 - BITS - BITS * index);
        if is_signed {
            top as i32 >> (32 - BITS)
        } else {
            (top >> (32 - BITS)) as i32
        }
    };
    let mut sum = 0;
    for index in 0..32 / BITS {
        sum += i64::from(element(a, index, signs & 1 != 0))
            * i64::from(element(b, index, signs & 2 != 0));
    }
    sum
}

#[inline(never)]
fn saturating_dot(a: u32, b: u32, addend: u32, variant: u32) -> u32 {
    let sum = match variant >> 8 {
        4 => dot::<4>(a, b, variant),
        8 => dot::<8>(a, b, variant),
        _ => dot::<16>(a, b, variant),
    };
    match variant & SIGNED_SUM {
        0 => clamp_unsigned(sum as u64 + u64::from(addend)),
        _ => clamp_signed(sum + i64::from(addend as i32)) as u32,
    }
}

const SIGNED_SUM: u32 = 4;

#[inline(never)]
fn differences(a: u32, b: u32, bits: u32, skips_zero: bool) -> u32 {
    let fields = (0..32)
        .step_by(bits as usize)
        .map(|at| [a, b].map(|word| (word >> at) & (u32::MAX >> (32 - bits))));
    fields
        .filter(|[_, b]| !skips_zero || *b != 0)
        .map(|[a, b]| a.abs_diff(b))
        .sum()
}

/// Operations on the fields of a word.
#[target_feature(enable = "avx2,fma,f16c")]
pub fn fields(stem: &str, kind: &str) -> Option<Op> {
    let ternary = |function: Function| Op::uniform(B32, 3, function);
    let bits: u32 = kind.trim_start_matches(['i', 'u']).parse().ok()?;
    Some(match stem {
        "sad" => ternary(lanes!(x, |a: u32, b: u32, c: u32| differences(
            a, b, x.variant, false
        )
        .wrapping_add(c)))
        .clamped(lanes!(x, |a: u32, b: u32, c: u32| differences(
            a, b, x.variant, false
        )
        .saturating_add(c)))
        .variant(bits),
        "sad_hi" => ternary(lanes!(|a: u32, b: u32, c: u32| (differences(
            a, b, 8, false
        ) << 16)
            .wrapping_add(c))),
        "msad" => ternary(lanes!(
            |a: u32, b: u32, c: u32| differences(a, b, 8, true).wrapping_add(c)
        )),
        "lerp" => ternary(lanes!(|a: u32, b: u32, c: u32| (a & b)
            + ((a ^ b) >> 1 & 0x7f7f_7f7f)
            + ((a ^ b) & c & 0x0101_0101))),
        "sat_pk_u8" => Op::new(
            U16,
            &[B32],
            lanes!(|a: i32| (a << 16 >> 16).clamp(0, 255) | (a >> 16).clamp(0, 255) << 8),
        ),
        // These keep the register's upper half, as the manual's pseudocode does. LLVM 22 takes it
        // to be zero when it selects them from shifts and clamps.
        // The variant is how far the range reaches below zero.
        "ashr_pk_i8" | "ashr_pk_u8" => Op::new(
            U16,
            &[B32; 3],
            lanes!(x, |a: i32, b: i32, c: u32| {
                let lowest = -(x.variant as i32);
                let byte = |value: i32| value.wrapping_shr(c).max(lowest).min(lowest + 255) & 0xff;
                byte(a) | byte(b) << 8
            }),
        )
        .variant(if stem == "ashr_pk_i8" { 128u32 } else { 0 }),
        _ if stem.starts_with("dot") => {
            let function: Function = match bits {
                4 => lanes!(x, |a: u32, b: u32, c: u32| c
                    .wrapping_add(dot::<4>(a, b, x.variant) as u32)),
                8 => lanes!(x, |a: u32, b: u32, c: u32| c
                    .wrapping_add(dot::<8>(a, b, x.variant) as u32)),
                _ => lanes!(x, |a: u32, b: u32, c: u32| c
                    .wrapping_add(dot::<16>(a, b, x.variant) as u32)),
            };
            let signs = match kind.trim_end_matches(char::is_numeric) {
                "i" => SIGNED_SUM | SIGNED_FACTORS,
                "iu" => SIGNED_SUM,
                _ => 0,
            };
            ternary(function)
                .clamped(lanes!(x, |a: u32, b: u32, c: u32| saturating_dot(
                    a, b, c, x.variant
                )))
                .variant(bits << 8 | signs)
                .accumulating(stem.contains("c_"))
        }
        _ => return None,
    })
}
