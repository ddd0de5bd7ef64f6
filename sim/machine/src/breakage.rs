//! Wrong results on purpose, to show that a self-test of a GPU notices broken hardware.

use crate::wave::{Register, Wave};

/// Changes both halves of a word, and an `f32` by too much for rounding to hide.
const ERROR: u32 = 0x0001_0001;
const BROKEN_LANE: usize = 3;
const ADDS_PER_LOSS: u64 = 16;
const SOUND_STACK_BYTES: u64 = 4096;

/// The parts that compute wrongly. By default none does.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Breakage {
    rounding: bool,
    matrix: bool,
    atomics: bool,
    permutes: bool,
    stack: bool,
}

impl Breakage {
    pub const NAMES: [&str; 5] = ["rounding", "matrix", "atomics", "permutes", "stack"];

    /// From a comma-separated list of [`Self::NAMES`]. The error is the first unknown name.
    pub fn parse(list: &str) -> Result<Self, &str> {
        let mut is_named = [false; Self::NAMES.len()];
        for name in list.split(',') {
            let index = Self::NAMES.iter().position(|known| *known == name);
            is_named[index.ok_or(name)?] = true;
        }
        let [rounding, matrix, atomics, permutes, stack] = is_named;
        Ok(Self {
            rounding,
            matrix,
            atomics,
            permutes,
            stack,
        })
    }

    /// MODE as arithmetic sees it. The register still reads back what was written.
    #[inline]
    pub(crate) fn mode(self, mode: u32) -> u32 {
        if self.rounding { mode & !15 } else { mode }
    }

    /// The sum for a lane's `index`th element of a matrix product.
    #[inline]
    pub(crate) fn sum(self, lane: usize, index: usize, sum: f64) -> f64 {
        if self.matrix && (lane, index) == (0, 0) {
            2.0 * sum.abs() + 1.0
        } else {
            sum
        }
    }

    /// Whether one lane's atomic add to global memory stores nothing. `adds` counts those of the
    /// dispatch. The first is lost, since LLVM may merge a whole wave's adds into one.
    #[inline]
    pub(crate) fn loses_add(self, adds: &mut u64) -> bool {
        self.atomics && std::mem::replace(adds, *adds + 1).is_multiple_of(ADDS_PER_LOSS)
    }

    /// Follows a read across lanes that has written these lanes of `result`. `v_readlane` stays
    /// sound, since it also restores spilled SGPRs.
    #[inline]
    pub(crate) fn after_gather(self, result: &mut [u32], written: u64) {
        if self.permutes && written >> BROKEN_LANE & 1 == 1 {
            result[BROKEN_LANE] = result[BROKEN_LANE].wrapping_add(ERROR);
        }
    }

    /// Follows a load from the stack, of which `lane` is the highest in its row and read the host's
    /// `address`. Low lanes hold spilled return addresses, so an error in all would be a crash.
    #[inline]
    pub(crate) fn after_stack_load(
        self,
        wave: &mut Wave,
        result: Register,
        lane: usize,
        address: u64,
    ) {
        let start =
            wave.stack.words.as_ptr() as u64 + (4 * lane * wave.stack.words_per_lane) as u64;
        if self.stack && address - start >= SOUND_STACK_BYTES {
            let word = &mut wave.vector_mut(result)[lane];
            *word = word.wrapping_add(ERROR);
        }
    }
}
