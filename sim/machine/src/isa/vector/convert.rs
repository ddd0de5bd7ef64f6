//! Conversions between types. The name is what follows `cvt_`.

use super::operation::Format::*;
use super::operation::{Function, Operation as Op, lanes};
use crate::float::{Byte, Direction, Float, narrow, narrow_to_half};
use crate::{Generation, Gpu};

#[inline(always)]
fn pack(low: u32, high: u32) -> u32 {
    low & 0xffff | high << 16
}

#[inline(always)]
fn nearest_halves(low: f32, high: f32) -> u32 {
    pack(
        narrow_to_half(low, Direction::Nearest),
        narrow_to_half(high, Direction::Nearest),
    )
}

#[inline(always)]
fn quieted(value: f32) -> f32 {
    if value.is_nan() { value.quiet() } else { value }
}

/// To the nearest bfloat. A carry out of the fraction gives the next exponent, or infinity.
#[inline(always)]
fn bfloat(value: f32) -> u32 {
    let bits = quieted(value).to_bits();
    let bias = if value.is_nan() {
        0
    } else {
        0x7fff + (bits >> 16 & 1)
    };
    (bits + bias) >> 16
}

#[inline(never)]
fn normalized(value: f32, is_signed: bool) -> u32 {
    let (lowest, scale) = if is_signed {
        (-1.0, 32767.0)
    } else {
        (0.0, 65535.0)
    };
    (value.wide().clamp(lowest, 1.0) * scale).round_ties_even() as i32 as u32
}

#[inline(always)]
fn byte_format(variant: u32) -> Byte {
    Byte {
        has_five_exponent_bits: variant & 1 == 1,
        is_cdna3: variant & 2 == 2,
    }
}

#[target_feature(enable = "avx2,fma,f16c")]
pub fn lookup(name: &str, gpu: &Gpu) -> Option<Op> {
    let from = |result, source, function: Function| Op::new(result, &[source], function);
    let pair_from = |source, function: Function| Op::new(B32, &[source; 2], function);
    let byte_variant =
        u32::from(name.contains("bf8")) | u32::from(gpu.generation == Generation::Cdna3) << 1;
    let float_source = if name.ends_with("f16") { F16 } else { F32 };
    Some(match name {
        "f32_i32" => from(
            F32,
            B32,
            lanes!(x, |a: i32| a as f32, else narrow(a.into(), x.rounding)),
        ),
        "f32_u32" => from(
            F32,
            B32,
            lanes!(x, |a: u32| a as f32, else narrow(a.into(), x.rounding)),
        ),
        "f64_i32" => from(F64, B32, lanes!(|a: i32| f64::from(a))),
        "f64_u32" => from(F64, B32, lanes!(|a: u32| f64::from(a))),
        "f16_i16" | "f16_u16" => from(
            F16,
            if name == "f16_i16" { I16 } else { U16 },
            lanes!(|a: i32| a as f32),
        ),
        "i32_f32" => from(B32, F32, lanes!(|a: f32| a as i32)),
        "u32_f32" => from(B32, F32, lanes!(|a: f32| a as u32)),
        "i32_f64" => from(B32, F64, lanes!(|a: f64| a as i32)),
        "u32_f64" => from(B32, F64, lanes!(|a: f64| a as u32)),
        "i16_f16" => from(I16, F16, lanes!(|a: f32| i32::from(a as i16))),
        "u16_f16" => from(U16, F16, lanes!(|a: f32| u32::from(a as u16))),
        "floor_i32_f32" | "flr_i32_f32" => from(B32, F32, lanes!(|a: f32| a.floor() as i32)),
        "nearest_i32_f32" | "rpi_i32_f32" => {
            from(B32, F32, lanes!(|a: f32| (a + 0.5).floor() as i32))
        }
        "f16_f32" => from(F16, F32, lanes!(|a: f32| a)),
        "f32_f16" | "hi_f32_f16" => from(F32, F16, lanes!(|a: f32| quieted(a))),
        "f32_f64" => from(
            F32,
            F64,
            lanes!(x, |a: f64| a as f32, else narrow(a, x.rounding)),
        ),
        "f64_f32" => from(F64, F32, lanes!(|a: f32| a.wide())),
        "i32_i16" | "u32_u16" => from(
            B32,
            if name == "i32_i16" { I16 } else { U16 },
            lanes!(|a: u32| a),
        ),
        "f32_ubyte0" | "f32_ubyte1" | "f32_ubyte2" | "f32_ubyte3" => from(
            F32,
            B32,
            lanes!(x, |a: u32| f32::from((a >> x.variant) as u8)),
        )
        .variant(8 * name["f32_ubyte".len()..].parse::<u32>().ok()?),
        "off_f32_i4" => from(F32, B32, lanes!(|a: i32| (a << 28 >> 28) as f32 / 16.0)),
        "pk_rtz_f16_f32" | "pkrtz_f16_f32" => pair_from(
            F32,
            lanes!(|a: f32, b: f32| pack(
                narrow_to_half(a, Direction::Zero),
                narrow_to_half(b, Direction::Zero)
            )),
        ),
        // These two round to nearest, whatever MODE says, as in the manual.
        "pk_f16_f32" => Op::new(
            F16Pair,
            &[F32; 2],
            lanes!(|a: f32, b: f32| nearest_halves(a, b)),
        ),
        "pk_bf16_f32" => pair_from(F32, lanes!(|a: f32, b: f32| pack(bfloat(a), bfloat(b)))),
        "f32_bf16" => from(B32, Bf16, lanes!(|a: u32| a)),
        "pk_i16_i32" => pair_from(
            B32,
            lanes!(|a: i32, b: i32| pack(
                a.clamp(-0x8000, 0x7fff) as u32,
                b.clamp(-0x8000, 0x7fff) as u32
            )),
        ),
        "pk_u16_u32" => pair_from(
            B32,
            lanes!(|a: u32, b: u32| pack(a.min(0xffff), b.min(0xffff))),
        ),
        "pk_i16_f32" => pair_from(
            F32,
            lanes!(|a: f32, b: f32| pack(a as i16 as u32, b as i16 as u32)),
        ),
        "pk_u16_f32" => pair_from(
            F32,
            lanes!(|a: f32, b: f32| pack((a as u16).into(), (b as u16).into())),
        ),
        _ if name.starts_with("pk_norm_") || name.starts_with("pknorm_") => pair_from(
            float_source,
            lanes!(x, |a: f32, b: f32| pack(
                normalized(a, x.variant == 1),
                normalized(b, x.variant == 1)
            )),
        )
        .variant(name.contains("_i16")),
        "f32_fp8" | "f32_bf8" => from(
            F32,
            B32,
            lanes!(x, |a: u32| byte_format(x.variant).widen(a)),
        )
        .variant(byte_variant),
        "pk_f32_fp8" | "pk_f32_bf8" => from(
            B64,
            U16,
            lanes!(x, |a: u32| {
                byte_format(x.variant).widen(a).bits()
                    | byte_format(x.variant).widen(a >> 8).bits() << 32
            }),
        )
        .variant(byte_variant),
        "pk_fp8_f32" | "pk_bf8_f32" => Op::new(
            U16,
            &[F32; 2],
            lanes!(x, |a: f32, b: f32| byte_format(x.variant).narrow(a)
                | byte_format(x.variant).narrow(b) << 8),
        )
        .variant(byte_variant),
        _ => return None,
    })
}

/// `v_pack_b32_f16`, which is arithmetic: it follows the denormal mode and quiets a NaN.
#[target_feature(enable = "avx2,fma,f16c")]
pub fn pack_halves() -> Op {
    Op::new(
        B32,
        &[F16; 2],
        lanes!(|a: f32, b: f32| nearest_halves(a, b)),
    )
}
