//! A resident block: its LDS, its barrier, and the state that its waves start in.

use crate::fault::{Outcome, unsupported};
use crate::hazard::Horizon;
use crate::identity::Identity;
use crate::isa::{PRIVATE_APERTURE, SCRATCH_BASE, SCRATCH_WAVE_OFFSET, SHARED_APERTURE};
use crate::memory::POISON;
use crate::wave::{RegisterCounts, Status, V0, Wave, slot};
use crate::{FaultKind, Generation, Kernel, Launch};

/// The constant memory of a dispatch starts with the packet; these follow.
const QUEUE: usize = 64;
const KERNARG: usize = 320;

pub struct Block {
    pub id: [u32; 3],
    pub waves: Vec<Wave>,
    pub lds: Vec<u32>,
    pub horizon: Horizon,
    /// How many times every wave still alive has signalled the barrier.
    barriers_passed: u64,
}

impl Block {
    /// To be called when a wave has signalled or ended. `now` is by the clock of its horizon.
    pub fn update_barrier(&mut self, now: u32) {
        self.waves.retain(|wave| wave.status != Status::Ended);
        let signals = self.waves.iter().map(|wave| wave.barrier_signals);
        let passed = signals.min().unwrap_or(0);
        if passed > self.barriers_passed {
            self.horizon.barrier = now;
        }
        self.barriers_passed = passed;
    }

    pub fn can_run(&self, wave: usize) -> bool {
        self.waves[wave].barrier_waits <= self.barriers_passed
    }
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line([u8; 64]);

/// What the command processor makes of a kernel's descriptor and a launch.
pub struct Setup<'a> {
    kernel: &'a Kernel,
    launch: &'a Launch<'a>,
    error_seed: u32,
    pub lds_bytes: u32,
    pub stack_bytes: u32,
    pub counts: RegisterCounts,
    constants: Vec<Line>,
    /// The x, y and z of each work-item of a block, in ten bits each.
    work_items: Vec<u32>,
}

fn bits(word: u32, first: u32, count: u32) -> u32 {
    word >> first & ((1 << count) - 1)
}

impl<'a> Setup<'a> {
    pub fn new(kernel: &'a Kernel, launch: &'a Launch, error_seed: u32) -> Outcome<Self> {
        let (gpu, descriptor) = (kernel.code.gpu, &kernel.descriptor);
        let lds_bytes = kernel
            .static_lds_bytes
            .saturating_add(launch.dynamic_lds_bytes);
        let threads = launch
            .block
            .iter()
            .fold(1u32, |product, size| product.saturating_mul(*size));
        let illegal = |message: String| Err(FaultKind::Illegal.because(message));
        if lds_bytes > gpu.lds_bytes {
            return illegal(format!(
                "the launch needs {lds_bytes} bytes of LDS, and {} has {}",
                gpu.name, gpu.lds_bytes
            ));
        }
        if threads == 0 || threads > kernel.max_block_size {
            return illegal(format!(
                "a block of {threads}, where the kernel allows 1 to {}",
                kernel.max_block_size
            ));
        }
        if launch.kernarg.len() < kernel.kernarg_size {
            return illegal(format!(
                "{} bytes of arguments, where the kernel reads {}",
                launch.kernarg.len(),
                kernel.kernarg_size
            ));
        }
        if !gpu.is_gfx9() && bits(descriptor.properties, 10, 1) == 0 {
            return Err(unsupported("wave64 code on RDNA"));
        }
        if bits(descriptor.rsrc1, 26, 1) == 1 {
            return Err(unsupported("the FP16_OVFL mode"));
        }

        let granule = if gpu.generation == Generation::Vega {
            4
        } else {
            8
        };
        let vectors = (bits(descriptor.rsrc1, 0, 6) as u16 + 1) * granule;
        let vector = if gpu.is_cdna() {
            (bits(descriptor.rsrc3, 0, 6) as u16 + 1) * 4
        } else {
            vectors
        };
        let counts = RegisterCounts {
            scalar: if gpu.is_gfx9() {
                (bits(descriptor.rsrc1, 6, 4) as u16 + 1) * 8
            } else {
                slot::VCC.into()
            },
            vector,
            accumulator: vectors.saturating_sub(vector),
        };
        let has_scratch = bits(descriptor.rsrc2, 0, 1) == 1;
        let stack_bytes = if has_scratch {
            kernel.private_bytes.max(launch.stack_bytes)
        } else {
            0
        };
        let constants = vec![Line([0; 64]); (KERNARG + launch.kernarg.len()) / 64 + 2];
        let [width, height, depth] = launch.block;
        let mut work_items = Vec::with_capacity(threads as usize);
        for row in 0..height * depth {
            let first = (row % height) << 10 | (row / height) << 20;
            work_items.extend(first..first + width);
        }
        let mut setup = Self {
            work_items,
            kernel,
            launch,
            error_seed,
            lds_bytes,
            stack_bytes,
            counts,
            constants,
        };
        setup.write_constants();
        Ok(setup)
    }

    /// The HSA dispatch packet, the queue's apertures, and the arguments.
    fn write_constants(&mut self) {
        let (launch, kernarg) = (self.launch, self.constants().start + KERNARG as u64);
        let mut put = |at: usize, bytes: &[u8]| {
            for (piece, at) in bytes.chunks(64).zip((at..).step_by(64)) {
                self.constants[at / 64].0[at % 64..][..piece.len()].copy_from_slice(piece);
            }
        };
        put(0, &[2, 0, 3, 0]);
        for axis in 0..3 {
            put(4 + 2 * axis, &(launch.block[axis] as u16).to_le_bytes());
            put(
                12 + 4 * axis,
                &launch.grid[axis]
                    .wrapping_mul(launch.block[axis])
                    .to_le_bytes(),
            );
        }
        put(24, &self.stack_bytes.to_le_bytes());
        put(28, &self.lds_bytes.to_le_bytes());
        put(32, &self.kernel.descriptor.address.to_le_bytes());
        put(40, &kernarg.to_le_bytes());
        put(
            QUEUE + 64,
            &(SHARED_APERTURE >> 32 | PRIVATE_APERTURE).to_le_bytes(),
        );
        put(KERNARG, launch.kernarg);
    }

    pub fn constants(&self) -> std::ops::Range<u64> {
        let start = self.constants.as_ptr() as u64;
        start..start + (KERNARG + self.launch.kernarg.len()) as u64
    }

    pub fn waves_per_block(&self) -> u32 {
        self.launch
            .block
            .iter()
            .product::<u32>()
            .div_ceil(self.kernel.code.gpu.wave_size)
    }

    /// The block with this linear number.
    pub fn block(&self, number: u64) -> Block {
        let [width, height, _] = self.launch.grid.map(u64::from);
        let id = [
            number % width,
            number / width % height,
            number / width / height,
        ]
        .map(|index| index as u32);
        let waves = (0..self.waves_per_block()).map(|index| {
            let mut wave = Wave::new(self.kernel.code.gpu.wave_size, self.counts);
            (wave.pc, wave.mode) = (self.kernel.descriptor.entry, self.mode());
            (wave.index, wave.error_seed) = (index, self.error_seed);
            wave.breakage = self.launch.breakage;
            wave.identity = Identity::new(self.kernel.code.gpu.generation, number, index);
            self.set_scalars(&mut wave, id);
            self.set_work_items(&mut wave);
            wave
        });
        Block {
            id,
            waves: waves.collect(),
            lds: vec![POISON; self.lds_bytes as usize / 4 + 8],
            horizon: Horizon {
                block: number as u32,
                ..Horizon::default()
            },
            barriers_passed: 0,
        }
    }

    fn mode(&self) -> u32 {
        let rsrc1 = self.kernel.descriptor.rsrc1;
        // RDNA 4 has neither bit: it always clamps NaN to zero, and names each NaN rule in the opcode.
        let clamp_and_ieee = match self.kernel.code.gpu.generation {
            Generation::Rdna4 => 1,
            _ => bits(rsrc1, 21, 1) | bits(rsrc1, 23, 1) << 1,
        };
        bits(rsrc1, 12, 8) | clamp_and_ieee << 8
    }

    fn set_scalars(&self, wave: &mut Wave, id: [u32; 3]) {
        let (generation, descriptor) = (self.kernel.code.gpu.generation, &self.kernel.descriptor);
        let packet = self.constants().start;
        let user = [
            (SCRATCH_BASE, 4),
            (packet, 2),
            (packet + QUEUE as u64, 2),
            (packet + KERNARG as u64, 2),
            (0, 2),
            (SCRATCH_BASE, 2),
            (self.stack_bytes.into(), 1),
        ];
        let mut next = 0;
        for (bit, (value, count)) in (0..).zip(user) {
            if bits(descriptor.properties, bit, 1) == 1 {
                wave.set_sized(next, count > 1, value);
                next += count;
            }
        }

        // Preloaded arguments are left out: the kernel's entry has code that loads them itself.
        let is_enabled = |bit| bits(descriptor.rsrc2, bit, 1) == 1;
        if generation == Generation::Rdna4 {
            wave.set_scalar(slot::TTMP + 9, id[0]);
            wave.set_scalar(slot::TTMP + 8, wave.index << 25);
            wave.set_scalar(
                slot::TTMP + 7,
                id[1] & 0xffff | if is_enabled(9) { id[2] << 16 } else { 0 },
            );
        } else {
            let info = self.waves_per_block() | u32::from(wave.index == 0) << 31;
            let gets_offset = generation.sets_up_scratch() && is_enabled(0);
            let system = [
                (is_enabled(7), id[0]),
                (is_enabled(8), id[1]),
                (is_enabled(9), id[2]),
                (is_enabled(10), info),
                (gets_offset, SCRATCH_WAVE_OFFSET as u32),
            ];
            for (place, (_, value)) in
                (bits(descriptor.rsrc2, 1, 5) as u8..).zip(system.iter().filter(|entry| entry.0))
            {
                wave.set_scalar(place, *value);
            }
        }
    }

    fn set_work_items(&self, wave: &mut Wave) {
        let ids = &self.work_items[wave.index as usize * wave.lanes()..];
        wave.set_pair(slot::EXEC, u64::MAX >> (64 - ids.len().min(wave.lanes())));
        let axes = 1 + bits(self.kernel.descriptor.rsrc2, 11, 2).min(2);
        let gpu = self.kernel.code.gpu;
        let is_packed = gpu.is_cdna() || gpu.generation >= Generation::Rdna3;
        let (registers, width) = if is_packed {
            (1, 10 * axes)
        } else {
            (axes, 10)
        };
        for register in 0..registers {
            for (word, id) in wave.vector_mut(V0 + register as u16).iter_mut().zip(ids) {
                *word = bits(*id, 10 * register, width);
            }
        }
    }
}
