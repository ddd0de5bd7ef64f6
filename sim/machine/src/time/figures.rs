//! Every figure of the model of time, in shader cycles unless it says otherwise.
//!
//! "LLVM" is `SISchedule.td`, whose gfx9 models count in units of four cycles. "Assumed" marks what
//! no source gives. None has been fitted to any code, or checked on a GPU.

use crate::Generation::{self, *};

/// In a compute unit, or in RDNA's WGP.
pub const SIMDS: u64 = 4;
/// LLVM's `WriteVMEM`, `WriteSMEM`, `WriteLDS` and `WriteBranch`, the same for all these GPUs.
pub const MEMORY_LATENCY: u64 = 320;
pub const SCALAR_MEMORY_LATENCY: u64 = 20;
pub const LDS_LATENCY: u64 = 20;
pub const TAKEN_BRANCH: u64 = 32;
/// Between two atomics on one address or LDS bank. Assumed: a cycle to read and one to write.
pub const ATOMIC: u64 = 2;
/// The gfx9 manuals' wait states after `s_setreg`. Assumed for RDNA too.
pub const SET_REGISTER_SLOTS: u64 = 2;
/// For each unit of `s_sleep` (the manuals).
pub const SLEEP: u64 = 64;
/// The SGPRs of a gfx9 SIMD, as in HIP's occupancy. On RDNA they set no limit.
pub const GFX9_SGPRS: u64 = 800;

#[derive(Clone, Copy)]
pub struct Rate {
    /// How long the instruction occupies its pipe.
    pub busy: u64,
    /// From its issue until a dependent instruction's.
    pub latency: u64,
}

pub struct Figures {
    /// Between two instructions of a wave: a gfx9 SIMD has 16 lanes for 64, and RDNA's 32 for 32.
    pub slot: u64,
    /// LLVM's `WriteSALU`.
    pub scalar: Rate,
    /// LLVM's `Write32Bit`. A dual-issue pair or a packed instruction is one.
    pub full: Rate,
    /// LLVM's `WriteFloatCvt`.
    pub convert: Rate,
    /// LLVM's `Write64Bit`: 64-bit shifts, moves and comparisons of integers.
    pub wide: Rate,
    /// LLVM's `WriteIntMul`: 32-bit multiplies.
    pub multiply: Rate,
    /// LLVM's `WriteTrans32`, at a quarter of the full rate.
    pub transcendental: Rate,
    /// LLVM's `WriteDouble`. On RDNA, `busy` is the power of two below LLVM's latency. gfx906 is
    /// taken to be an MI50, at half rate.
    pub double: Rate,
    /// LLVM's `WriteTrans64`.
    pub double_transcendental: Rate,
    /// A WMMA with factors of 16, 8 and 4 bits: its operations over GPUOpen's operations per clock.
    /// RDNA 4's for 4 bits is assumed. An MFMA takes a slot for each of LLVM's passes.
    pub wmma: [u64; 3],
    /// The vector cache's line (AMD's architecture guides). It serves one a cycle.
    pub line_bytes: u64,
    /// The least that a vector access occupies the cache: GPUOpen's best case for GCN, and a line on RDNA.
    pub shortest_access: u64,
    /// Banks of four bytes in one LDS array (the manuals).
    pub banks: u64,
    /// Vector caches, and LDS arrays: a WGP has two compute units.
    pub memory_units: u64,
    /// Waves in a SIMD (the manuals).
    pub wave_slots: u64,
    /// Blocks of several waves, each of which needs a barrier (the manuals).
    pub barriers: u64,
    /// The VGPRs of a SIMD, and the unit in which waves get them, as in HIP's occupancy.
    pub vgprs: u64,
    pub vgpr_granule: u64,
}

const fn rate(busy: u64, latency: u64) -> Rate {
    Rate { busy, latency }
}

const VEGA: Figures = Figures {
    slot: 4,
    scalar: rate(4, 4),
    full: rate(4, 4),
    convert: rate(16, 16),
    wide: rate(8, 8),
    multiply: rate(16, 16),
    transcendental: rate(16, 16),
    double: rate(8, 8),
    double_transcendental: rate(16, 16),
    wmma: [0; 3],
    line_bytes: 64,
    shortest_access: 4,
    banks: 32,
    memory_units: 1,
    wave_slots: 10,
    barriers: 16,
    vgprs: 256,
    vgpr_granule: 4,
};
const CDNA2: Figures = Figures {
    wide: rate(4, 4),
    multiply: rate(4, 4),
    double: rate(4, 4),
    wave_slots: 8,
    vgprs: 512,
    vgpr_granule: 8,
    ..VEGA
};
const CDNA3: Figures = Figures {
    line_bytes: 128,
    ..CDNA2
};
const CDNA4: Figures = Figures { banks: 64, ..CDNA3 };
const RDNA1: Figures = Figures {
    slot: 1,
    scalar: rate(1, 2),
    full: rate(1, 5),
    convert: rate(1, 5),
    wide: rate(2, 6),
    multiply: rate(4, 8),
    transcendental: rate(4, 10),
    double: rate(16, 22),
    double_transcendental: rate(16, 24),
    wmma: [0; 3],
    line_bytes: 128,
    shortest_access: 1,
    banks: 32,
    memory_units: 2,
    wave_slots: 20,
    barriers: 32,
    vgprs: 1024,
    vgpr_granule: 8,
};
const RDNA2: Figures = Figures {
    wave_slots: 16,
    vgpr_granule: 16,
    ..RDNA1
};
const RDNA3: Figures = Figures {
    double: rate(32, 38),
    double_transcendental: rate(32, 40),
    wmma: [32, 32, 16],
    vgprs: 1536,
    vgpr_granule: 24,
    ..RDNA2
};
const RDNA4: Figures = Figures {
    transcendental: rate(4, 9),
    wmma: [16, 8, 8],
    ..RDNA3
};

impl Figures {
    pub fn of(generation: Generation) -> &'static Self {
        match generation {
            Vega => &VEGA,
            Cdna2 => &CDNA2,
            Cdna3 => &CDNA3,
            Cdna4 => &CDNA4,
            Rdna1 => &RDNA1,
            Rdna2 => &RDNA2,
            Rdna3 => &RDNA3,
            Rdna4 => &RDNA4,
        }
    }
}
