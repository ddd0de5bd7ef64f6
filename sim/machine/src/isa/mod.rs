//! What instructions do. Each is decoded once, into a closure; one table serves every GPU.
//!
//! These are unsupported, since LLVM emits them only for an intrinsic or an attribute: graphics and
//! image instructions, buffer resources other than scratch, sparse matrix instructions, MFMA's
//! `cbsz`, `abid` and `blgp`, stochastic rounding, named barriers, GDS, `FP16_OVFL`, wave64 code on
//! RDNA, and gfx950's scaled conversions, `f8f6f4` MFMA, transposing LDS loads and `v_prng_b32`.

mod address;
mod atomic;
mod cache;
mod control;
mod cross_lane;
mod matrix;
mod scalar;
mod transfer;
mod vector;

use std::ops::Range;

pub use address::{Object, PRIVATE_APERTURE, SCRATCH_BASE, SCRATCH_WAVE_OFFSET, SHARED_APERTURE};

use crate::fault::{Outcome, unsupported};
use crate::hazard::{Footprint, Horizon, Writes};
use crate::syntax::Statement;
use crate::time::Meter;
use crate::wave::{RegisterCounts, Wave};
use crate::{Gpu, Memory};

/// All that a wave can reach beyond its own registers and stack.
pub struct World<'a> {
    pub memory: &'a Memory,
    /// The kernel's arguments, dispatch packet and queue, which are read-only.
    pub constants: Range<u64>,
    /// The running block's, padded so that a widened load stays inside.
    pub lds: Vec<u32>,
    pub lds_bytes: u32,
    pub stack_bytes: u32,
    pub cycles: u64,
    /// Set when a store changes memory that another wave can see.
    pub changed_memory: bool,
    pub read_clock: bool,
    /// Counted only while a [`crate::Breakage`] loses some.
    pub atomic_adds: u64,
    pub reached: Reached,
    pub writes: Writes,
    /// The running block's.
    pub horizon: Horizon,
    pub workspace: Box<vector::Workspace>,
    /// Only in a timed dispatch.
    pub meter: Option<Box<Meter>>,
}

/// Where the lanes of the run's vector memory access went.
#[derive(Clone, Copy, Default)]
pub struct Reached {
    pub global: bool,
    pub lds: bool,
    pub stack: bool,
}

pub type Step = Box<dyn Fn(&mut Wave, &mut World) -> Outcome + Send + Sync>;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Plain,
    /// A wait, no-op or scheduling hint.
    Uncounted,
    /// It may jump or block, or another wave may see its effect.
    EndsRun,
}

pub struct Instruction {
    pub step: Option<Step>,
    pub role: Role,
    pub needs: RegisterCounts,
    pub footprint: Option<Footprint>,
}

const UNCOUNTED: [&str; 11] = [
    "s_wait",
    "s_nop",
    "v_nop",
    "s_delay_alu",
    "s_clause",
    "s_setprio",
    "s_inst_prefetch",
    "s_set_inst_prefetch_distance",
    "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)",
    "s_prefetch",
    "s_wakeup",
];

pub fn decode(
    gpu: &'static Gpu,
    text: &str,
    immediate: u16,
    bytes: Range<u64>,
) -> Outcome<Instruction> {
    let mut parts: Vec<_> = text
        .split(" :: ")
        .map(|part| Statement::parse(gpu, part, immediate, bytes.clone()))
        .collect();
    let mut instruction = Instruction {
        step: None,
        role: Role::Plain,
        needs: RegisterCounts::default(),
        footprint: Some(Footprint::new(&parts)),
    };
    if UNCOUNTED.iter().any(|prefix| text.starts_with(prefix)) {
        instruction.role = Role::Uncounted;
        return Ok(instruction);
    }
    if cache::is_control(text) {
        instruction.step = cache::decode(&parts[0]);
        return Ok(instruction);
    }
    if !(is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("f16c"))
    {
        return Err(unsupported("hosts without AVX2, FMA and F16C"));
    }
    // SAFETY: the host has these features.
    #[allow(unsafe_code)]
    let (step, role) = unsafe { decode_parts(&mut parts) }?;
    for part in &parts {
        part.finish()?;
        instruction.needs.include(&part.needs);
    }
    (instruction.step, instruction.role) = (Some(step), role);
    Ok(instruction)
}

/// A closure inherits the features of the function that makes it, which is how a loop over lanes
/// becomes a few host instructions.
#[target_feature(enable = "avx2,fma,f16c")]
fn decode_parts(parts: &mut [Statement]) -> Outcome<(Step, Role)> {
    let statement = match parts {
        [statement] => statement,
        _ => return Ok((vector::decode_dual(parts)?, Role::Plain)),
    };
    if let Some(step) = control::decode_flow(statement)? {
        return Ok((step, Role::EndsRun));
    }
    if let Some(step) = transfer::decode(statement)? {
        return Ok((step, Role::EndsRun));
    }
    let families = [
        control::decode_state,
        transfer::decode_scalar,
        scalar::decode,
        cross_lane::decode,
        matrix::decode,
    ];
    for family in families {
        if let Some(step) = family(statement)? {
            return Ok((step, Role::Plain));
        }
    }
    Ok((vector::decode(statement)?, Role::Plain))
}

/// What a family's decoder gives: a step, or `None` for another family's instruction.
type Decoded = Outcome<Option<Step>>;

fn step(action: impl Fn(&mut Wave, &mut World) -> Outcome + Send + Sync + 'static) -> Decoded {
    Ok(Some(Box::new(action)))
}

/// A step that cannot fail and needs only the wave.
fn on_wave(action: impl Fn(&mut Wave) + Send + Sync + 'static) -> Decoded {
    step(move |wave, _| {
        action(wave);
        Ok(())
    })
}

/// Splits `add_co_u32` into `add_co` and `u32`.
fn stem_and_type(name: &str) -> (&str, &str) {
    name.rsplit_once('_').unwrap_or((name, ""))
}

#[inline]
fn low_bits(count: u32) -> u64 {
    1u64.unbounded_shl(count).wrapping_sub(1)
}

#[inline]
fn sign_extend(value: u64, bits: u32) -> i64 {
    (value.unbounded_shl(64 - bits) as i64).unbounded_shr(64 - bits)
}
