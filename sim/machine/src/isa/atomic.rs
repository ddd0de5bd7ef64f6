//! What atomics compute.

use super::stem_and_type;
use super::vector::{NanRule, extreme};
use crate::Generation;
use crate::float::{Direction, Float, narrow_to_bfloat, narrow_to_half, widen_bfloat, widen_half};

#[derive(Clone, Copy)]
pub struct Operands {
    pub old: u64,
    pub data: u64,
    pub second: u64,
    pub in_lds: bool,
    pub mode: u32,
}

#[derive(Clone, Copy)]
pub struct Atomic {
    pub bytes: u64,
    pub has_second_operand: bool,
    pub is_add: bool,
    /// Gives the new value.
    pub apply: fn(Operands) -> u64,
}

impl Atomic {
    /// `name` has lost its address space, as in `add_rtn_u32` or `umax_x2`.
    pub fn named(name: &str, generation: Generation) -> Option<Self> {
        let name = name.replace("_rtn", "");
        let (stem, kind) = match stem_and_type(&name) {
            ("smin" | "smax", "") => (&name[1..], "i32"),
            ("smin" | "smax", "x2") => (&name[1..4], "i64"),
            (stem, "") => (stem, "u32"),
            (stem, "x2") => (stem, "u64"),
            typed => typed,
        };
        let (stem, kind) = match stem {
            "fmin" | "fmax" => (&stem[1..], if kind == "u32" { "f32" } else { "f64" }),
            _ => (stem.strip_suffix("_num").unwrap_or(stem), kind),
        };
        let apply: fn(Operands) -> u64 = match (stem, kind) {
            ("add", "f32") if matches!(generation, Generation::Cdna2 | Generation::Rdna3) => {
                |o| add_single(o, true)
            }
            ("add", "f32") => |o| add_single(o, false),
            ("add", "f64") => |o| (f64::from_bits(o.old) + f64::from_bits(o.data)).to_bits(),
            ("pk_add", "f16") => |o| {
                packed(o, |a, b| {
                    narrow_to_half(widen_half(a) + widen_half(b), Direction::Nearest)
                })
            },
            ("pk_add", "bf16") => |o| {
                packed(o, |a, b| {
                    narrow_to_bfloat(widen_bfloat(a).wide() + widen_bfloat(b).wide())
                })
            },
            ("min", "f32") => |o| float_extreme::<f32>(o, false),
            ("max", "f32") => |o| float_extreme::<f32>(o, true),
            ("min", "f64") => |o| float_extreme::<f64>(o, false),
            ("max", "f64") => |o| float_extreme::<f64>(o, true),
            (_, "f32" | "f64") => return None,
            ("min", "i32") => |o| (o.old as i32).min(o.data as i32) as u64,
            ("max", "i32") => |o| (o.old as i32).max(o.data as i32) as u64,
            ("min", "i64") => |o| (o.old as i64).min(o.data as i64) as u64,
            ("max", "i64") => |o| (o.old as i64).max(o.data as i64) as u64,
            ("min" | "umin", _) => |o| o.old.min(o.data),
            ("max" | "umax", _) => |o| o.old.max(o.data),
            ("add", _) => |o| o.old.wrapping_add(o.data),
            ("sub", _) => |o| o.old.wrapping_sub(o.data),
            ("rsub", _) => |o| o.data.wrapping_sub(o.old),
            ("csub" | "sub_clamp", _) => |o| o.old.saturating_sub(o.data),
            ("cond_sub", _) => |o| o.old.checked_sub(o.data).unwrap_or(o.old),
            ("inc", _) => |o| if o.old >= o.data { 0 } else { o.old + 1 },
            ("dec", _) => |o| {
                if o.old == 0 || o.old > o.data {
                    o.data
                } else {
                    o.old - 1
                }
            },
            ("and", _) => |o| o.old & o.data,
            ("or", _) => |o| o.old | o.data,
            ("xor", _) => |o| o.old ^ o.data,
            ("mskor", _) => |o| o.old & !o.data | o.second,
            ("swap" | "wrxchg" | "storexchg", _) => |o| o.data,
            ("cmpswap" | "cmpstore", _) => |o| if o.old == o.second { o.data } else { o.old },
            ("cmpst", _) => |o| if o.old == o.data { o.second } else { o.old },
            _ => return None,
        };
        let bytes = if kind.ends_with("64") { 8 } else { 4 };
        Some(Self {
            bytes,
            has_second_operand: stem.starts_with("cmp") || stem == "mskor",
            is_add: stem.ends_with("add"),
            apply,
        })
    }
}

/// LDS follows the wave's denormal mode. Memory does not: some generations always flush.
/// gfx942 and gfx950 keep denormals, as LLVM assumes, though their manuals say that they flush.
fn add_single(operands: Operands, memory_flushes: bool) -> u64 {
    let flush = |value: f32, keeping_bit: u32| {
        let flushes = if operands.in_lds {
            operands.mode >> keeping_bit & 1 == 0
        } else {
            memory_flushes
        };
        if flushes { value.flushed() } else { value }
    };
    flush(
        flush(f32::with_bits(operands.old), 4) + flush(f32::with_bits(operands.data), 4),
        5,
    )
    .bits()
}

fn packed(operands: Operands, add: fn(u32, u32) -> u32) -> u64 {
    let (old, data) = (operands.old as u32, operands.data as u32);
    (add(old, data) | add(old >> 16, data >> 16) << 16).into()
}

fn float_extreme<F: Float>(operands: Operands, is_max: bool) -> u64 {
    extreme(
        F::with_bits(operands.old),
        F::with_bits(operands.data),
        is_max,
        NanRule::Ignore,
    )
    .bits()
}
