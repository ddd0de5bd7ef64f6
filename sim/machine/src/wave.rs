//! The state of one wave.

use std::arch::x86_64::{_mm256_movemask_ps, _mm256_setr_ps};

use crate::Breakage;
use crate::hazard::{History, Outstanding, StaleWords};
use crate::identity::Identity;
use crate::memory::POISON;

/// Half of a wave64 register, or all of a wave32 one.
pub type Row = [u32; ROW];
pub const ROW: usize = 32;

/// Places in [`Wave::scalars`] after the SGPRs. Each may be read as a pair.
pub mod slot {
    pub const VCC: u8 = 106;
    pub const TTMP: u8 = 108;
    pub const M0: u8 = 124;
    pub const EXEC: u8 = 126;
    pub const FLAT_SCRATCH: u8 = 128;
    pub const SCC: u8 = 130;
    /// Where writes to `null` go.
    pub const DISCARD: u8 = 132;
}

/// A vector register, numbered so that a range of them is consecutive.
pub type Register = u16;
/// Two registers of our own, which hold an operand gathered from other lanes.
pub const GATHERED: Register = 0;
/// Eight more, which hold operands that are scalar or have modifiers.
pub const STAGED: Register = 2;
pub const V0: Register = 10;
pub const A0: Register = 512;

/// How many registers of each file a kernel has, or some code needs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RegisterCounts {
    pub scalar: u16,
    pub vector: u16,
    pub accumulator: u16,
}

impl RegisterCounts {
    pub fn holds(&self, needed: &Self) -> bool {
        needed.scalar <= self.scalar
            && needed.vector <= self.vector
            && needed.accumulator <= self.accumulator
    }

    pub fn include(&mut self, other: &Self) {
        self.scalar = self.scalar.max(other.scalar);
        self.vector = self.vector.max(other.vector);
        self.accumulator = self.accumulator.max(other.accumulator);
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Running,
    /// Has just slept or used the barrier, so the scheduler must look at it.
    Yielding,
    Ended,
}

#[derive(Clone, PartialEq)]
pub struct Wave {
    pub pc: u64,
    pub scalars: [u32; 257],
    /// The MODE register.
    pub mode: u32,
    /// The operands that `s_set_gpr_idx_on` made relative to M0: bits 0 to 2 for sources, 3 for the result.
    pub indexed_operands: u8,
    pub status: Status,
    pub barrier_signals: u64,
    pub barrier_waits: u64,
    /// Its place in the block.
    pub index: u32,
    pub identity: Identity,
    /// Chooses the errors of approximate instructions.
    pub error_seed: u32,
    pub breakage: Breakage,
    pub history: History,
    pub outstanding: Outstanding,
    pub stale_words: StaleWords,
    /// When it last acquired other blocks' writes, by the clock of [`crate::hazard::Writes`].
    pub acquired: u32,
    pub counts: RegisterCounts,
    /// Rows to a register.
    pub halves: usize,
    /// The vector registers start at `first_word`, on a cache line of the host.
    words: Vec<u32>,
    first_word: usize,
    pub stack: Stack,
}

impl Wave {
    pub fn new(lanes: u32, counts: RegisterCounts) -> Self {
        let halves = lanes as usize / ROW;
        let words = vec![
            POISON;
            usize::from(V0 + counts.vector + counts.accumulator) * lanes as usize + 16
        ];
        let mut scalars = [POISON; 257];
        scalars[usize::from(slot::SCC)..][..2].copy_from_slice(&[1, 0]);
        Self {
            pc: 0,
            scalars,
            mode: 0,
            indexed_operands: 0,
            status: Status::Running,
            barrier_signals: 0,
            barrier_waits: 0,
            index: 0,
            identity: Identity::default(),
            error_seed: 0,
            breakage: Breakage::default(),
            history: History::default(),
            outstanding: Outstanding::default(),
            stale_words: StaleWords::default(),
            acquired: 0,
            counts,
            halves,
            first_word: (words.as_ptr() as usize).wrapping_neg() % 64 / 4,
            words,
            stack: Stack::default(),
        }
    }

    #[inline]
    pub fn lanes(&self) -> usize {
        self.halves * ROW
    }

    #[inline]
    pub fn all_lanes(&self) -> u64 {
        u64::MAX >> (64 - self.lanes())
    }

    #[inline]
    pub fn scalar(&self, slot: u8) -> u32 {
        self.scalars[usize::from(slot)]
    }

    #[inline]
    pub fn pair(&self, slot: u8) -> u64 {
        u64::from(self.scalar(slot)) | u64::from(self.scalars[usize::from(slot) + 1]) << 32
    }

    #[inline]
    pub fn set_scalar(&mut self, slot: u8, value: u32) {
        self.scalars[usize::from(slot)] = value;
    }

    #[inline]
    pub fn set_pair(&mut self, slot: u8, value: u64) {
        self.set_scalar(slot, value as u32);
        self.scalars[usize::from(slot) + 1] = (value >> 32) as u32;
    }

    #[inline]
    pub fn set_sized(&mut self, slot: u8, is_pair: bool, value: u64) {
        if is_pair {
            self.set_pair(slot, value)
        } else {
            self.set_scalar(slot, value as u32)
        }
    }

    /// A bit for each lane, in one register or two.
    #[inline]
    pub fn mask(&self, slot: u8) -> u64 {
        self.pair(slot) & self.all_lanes()
    }

    #[inline]
    pub fn set_mask(&mut self, slot: u8, value: u64) {
        self.set_sized(slot, self.halves == 2, value);
    }

    #[inline]
    pub fn exec(&self) -> u64 {
        self.mask(slot::EXEC)
    }

    /// The AGPRs follow the VGPRs in one file.
    #[inline]
    fn start_of(&self, register: Register) -> usize {
        let place = if register >= A0 {
            register - A0 + V0 + self.counts.vector
        } else {
            register
        };
        self.first_word + usize::from(place) * self.lanes()
    }

    /// Every row: those of register 0, then register 1, and so on up to the AGPRs.
    #[inline]
    pub fn rows(&mut self) -> &mut [Row] {
        self.words[self.first_word..].as_chunks_mut().0
    }

    #[inline]
    pub fn row(&self, register: Register, half: usize) -> &Row {
        let start = self.start_of(register) + half * ROW;
        self.words[start..start + ROW]
            .try_into()
            .expect("the range is a row long")
    }

    #[inline]
    pub fn row_mut(&mut self, register: Register, half: usize) -> &mut Row {
        let start = self.start_of(register) + half * ROW;
        (&mut self.words[start..start + ROW])
            .try_into()
            .expect("the range is a row long")
    }

    #[inline]
    pub fn vector(&self, register: Register) -> &[u32] {
        &self.words[self.start_of(register)..][..self.lanes()]
    }

    #[inline]
    pub fn vector_mut(&mut self, register: Register) -> &mut [u32] {
        let (start, lanes) = (self.start_of(register), self.lanes());
        &mut self.words[start..][..lanes]
    }
}

/// The lanes' private memory. It grows as it is used, since a stack limit may be far above the need.
#[derive(Clone, Default, PartialEq)]
pub struct Stack {
    pub words: Vec<u32>,
    pub words_per_lane: usize,
}

impl Stack {
    pub fn reserve(&mut self, lanes: usize, bytes: usize) {
        let old = self.words_per_lane;
        if bytes > old * 4 {
            // An odd stride keeps the lanes out of each other's cache sets.
            let new = (bytes / 2).max(32) | 1;
            let mut words = vec![POISON; new * lanes];
            for lane in 0..lanes {
                words[lane * new..][..old].copy_from_slice(&self.words[lane * old..][..old]);
            }
            *self = Self {
                words,
                words_per_lane: new,
            };
        }
    }
}

/// The set bits of a mask, lowest first.
#[inline]
pub fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % 64);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// Calls `action` with each active lane of a row.
#[inline(always)]
pub fn for_lanes(active: u32, mut action: impl FnMut(usize)) {
    if active == u32::MAX {
        (0..ROW).for_each(action);
    } else {
        lanes_of(active.into()).for_each(|lane| action(lane % ROW));
    }
}

/// Each row that has lanes in `exec`, with those lanes.
#[inline(always)]
pub fn rows_of(exec: u64) -> impl Iterator<Item = (usize, u32)> {
    let (first, end) = (
        usize::from(exec as u32 == 0),
        1 + usize::from(exec >> ROW != 0),
    );
    (first..end).map(move |half| (half, (exec >> (half * ROW)) as u32))
}

/// All ones if the lane's bit is set.
#[inline(always)]
pub fn lane_bit(mask: u32, lane: usize) -> u32 {
    ((mask << (31 - lane as u32)) as i32 >> 31) as u32
}

/// The top bit of each lane's word.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
pub fn top_bits(row: &Row) -> u32 {
    let mut mask = 0;
    for (index, words) in row.as_chunks::<8>().0.iter().enumerate() {
        let [a, b, c, d, e, f, g, h] = words.map(f32::from_bits);
        mask |= (_mm256_movemask_ps(_mm256_setr_ps(a, b, c, d, e, f, g, h)) as u32) << (8 * index);
    }
    mask
}
