//! Estimates how long a launch would take on one compute unit. It watches execution and changes nothing.
//!
//! Each wave has a clock of its own, which only barriers tie to others, so the order in which the
//! simulator runs waves does not matter. Their competition enters at the end, as lower bounds.
//!
//! The estimate is the largest bound, so a saving in any other does not show. It leaves out:
//!
//! - Caches and hit rates. Every vector access has one latency, even to the stack, and every scalar
//!   load has that of a hit. Cache bits and RDNA's invalidations cost nothing more. A write-back,
//!   or a later GPU's invalidation, costs one latency.
//! - The bandwidth of L2 and memory, clocks, launch overhead and instruction fetch.
//! - The other compute units. On a whole GPU, a contended global address weighs far more.
//! - Queueing below saturation, and the time that a wave waits for another block.
//! - VGPR bank conflicts, dependence through SCC, slower float atomics, and the true grouping of
//!   lanes in wide LDS accesses.

mod clock;
mod cost;
mod figures;
mod traffic;

use std::collections::{BTreeMap, HashMap};

use clock::{Access, Clock};
pub use cost::Cost;
use cost::{PIPES, Pipe};
use figures::{ATOMIC, Figures, GFX9_SGPRS, LDS_LATENCY, MEMORY_LATENCY, SIMDS, TAKEN_BRANCH};
use traffic::Traffic;
pub use traffic::Update;

use crate::block::Setup;
use crate::code::Run;
use crate::isa::Reached;
use crate::wave::{Status, Wave};
use crate::{Generation, Kernel};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Estimate {
    /// Shader cycles, with the whole launch on one compute unit (a WGP on RDNA).
    pub cycles: u64,
    /// Each wave's longest chain of global accesses that waited for one another, summed.
    /// Eight loads and one wait are 1, and eight load-wait pairs are 8. Stores, atomics and scalar
    /// loads count, those of the arguments too; the stack does not.
    pub round_trips: u64,
    /// Compare-and-swap instructions that reached global memory. Retries depend on the seed.
    pub compare_swaps: u64,
}

/// For how long atomics have held each address.
#[derive(Default)]
struct Contention(HashMap<u64, u64>);

impl Contention {
    fn longest(&self) -> u64 {
        self.0.values().copied().max().unwrap_or(0)
    }
}

struct BlockTime {
    clocks: Vec<Clock>,
    running: usize,
    /// The last arrival at even and at odd barriers. No wave gets two ahead of another.
    arrivals: [u64; 2],
    last_end: u64,
    lds: Contention,
}

pub struct Meter {
    generation: Generation,
    waves_per_block: usize,
    resident_blocks: u64,
    pub traffic: Traffic,
    /// Those that have started and not ended, by number.
    blocks: BTreeMap<u32, BlockTime>,
    global: Contention,
    busy: [u64; PIPES],
    /// The sum of the blocks' times, and the longest.
    block_cycles: u64,
    longest_block: u64,
    round_trips: u64,
    compare_swaps: u64,
}

impl Meter {
    pub fn new(kernel: &Kernel, setup: &Setup) -> Self {
        Self {
            generation: kernel.code.gpu.generation,
            waves_per_block: setup.waves_per_block() as usize,
            resident_blocks: resident_blocks(kernel, setup),
            traffic: Traffic::default(),
            blocks: BTreeMap::new(),
            global: Contention::default(),
            busy: [0; _],
            block_cycles: 0,
            longest_block: 0,
            round_trips: 0,
            compare_swaps: 0,
        }
    }

    /// To be called when every lane of an access has been reported to [`Self::traffic`].
    #[cold]
    pub fn charge(&mut self, bytes: u64, is_atomic: bool) {
        let figures = Figures::of(self.generation);
        self.traffic.charge(figures, bytes, is_atomic);
    }

    /// Follows a run that the wave has just executed. `reached` tells of its last instruction.
    #[inline(never)]
    pub fn advance(
        &mut self,
        number: u32,
        wave: &Wave,
        run: &Run,
        costs: &[Cost],
        reached: Reached,
    ) {
        let block = self.blocks.entry(number).or_insert_with(|| BlockTime {
            clocks: (0..self.waves_per_block)
                .map(|_| Clock::new(self.generation))
                .collect(),
            running: self.waves_per_block,
            arrivals: [0; 2],
            last_end: 0,
            lds: Contention::default(),
        });
        let clock = &mut block.clocks[wave.index as usize];
        let parity = |count: u64| count as usize % 2;
        // It runs again, so every wave has arrived at the barrier that it last waited at.
        if let Some(barrier) = clock.awaited_barrier.take() {
            clock.now = clock.now.max(block.arrivals[parity(barrier)]);
        }

        let access = Access {
            reached,
            memory_cycles: std::mem::take(&mut self.traffic.memory_cycles),
            lds_cycles: std::mem::take(&mut self.traffic.lds_cycles),
        };
        for (index, (footprint, cost)) in run.footprints.iter().zip(costs).enumerate() {
            let has_addresses = index + 1 == costs.len() && footprint.is_memory();
            clock.issue(footprint, cost, has_addresses.then_some(access));
        }
        if wave.pc != run.end {
            clock.now += TAKEN_BRANCH - Figures::of(self.generation).slot;
        }

        let is_compare_swap = costs.last().is_some_and(|cost| cost.is_compare_swap);
        self.compare_swaps += u64::from(is_compare_swap && reached.global);
        for update in self.traffic.updates.drain(..) {
            let (contention, latency) = match update.in_lds {
                true => (&mut block.lds, LDS_LATENCY),
                false => (&mut self.global, MEMORY_LATENCY),
            };
            // The next swap to succeed must first learn this one's value. Failures are left out,
            // since their number depends on the seed.
            *contention.0.entry(update.address).or_default() += match is_compare_swap {
                true => u64::from(update.changed) * latency,
                false => ATOMIC,
            };
        }

        // To end is to arrive at the next barrier.
        let has_ended = wave.status == Status::Ended;
        let signals = wave.barrier_signals + u64::from(has_ended);
        if std::mem::replace(&mut clock.barrier_signals, signals) != signals {
            let arrival = &mut block.arrivals[parity(signals)];
            *arrival = clock.now.max(*arrival);
        }
        if std::mem::replace(&mut clock.barrier_waits, wave.barrier_waits) != wave.barrier_waits {
            clock.awaited_barrier = Some(wave.barrier_waits);
        }
        if has_ended {
            block.last_end = block.last_end.max(clock.end());
            block.running -= 1;
            if block.running == 0 {
                self.retire(number);
            }
        }
    }

    fn retire(&mut self, number: u32) {
        let block = self.blocks.remove(&number).expect("the block has run");
        let cycles = block.last_end.max(block.lds.longest());
        self.block_cycles += cycles;
        self.longest_block = self.longest_block.max(cycles);
        for clock in &block.clocks {
            self.round_trips += clock.round_trips;
            for (total, busy) in self.busy.iter_mut().zip(clock.busy) {
                *total += busy;
            }
        }
    }

    pub fn estimate(&self) -> Estimate {
        let memory_units = Figures::of(self.generation).memory_units;
        let shared = |pipe: Pipe, units| self.busy[pipe as usize].div_ceil(units);
        let bounds = [
            self.block_cycles.div_ceil(self.resident_blocks),
            self.longest_block,
            self.global.longest(),
            shared(Pipe::Scalar, SIMDS),
            shared(Pipe::Valu, SIMDS),
            shared(Pipe::Transcendental, SIMDS),
            shared(Pipe::Matrix, SIMDS),
            shared(Pipe::Memory, memory_units),
            shared(Pipe::Lds, memory_units),
        ];
        Estimate {
            cycles: bounds.into_iter().fold(0, u64::max),
            round_trips: self.round_trips,
            compare_swaps: self.compare_swaps,
        }
    }
}

/// How many blocks fit in a compute unit at once.
fn resident_blocks(kernel: &Kernel, setup: &Setup) -> u64 {
    let gpu = kernel.code.gpu;
    let figures = Figures::of(gpu.generation);
    let vgprs = u64::from(setup.counts.vector + setup.counts.accumulator);
    let mut waves = figures.vgprs / vgprs.next_multiple_of(figures.vgpr_granule);
    if gpu.is_gfx9() {
        waves = waves.min(GFX9_SGPRS / u64::from(kernel.sgpr_count.max(1)));
    }
    let waves_per_block = u64::from(setup.waves_per_block());
    let mut blocks = SIMDS * waves.min(figures.wave_slots) / waves_per_block;
    if waves_per_block > 1 {
        blocks = blocks.min(figures.barriers);
    }
    let lds = figures.memory_units * u64::from(gpu.lds_bytes);
    let within_lds = lds.checked_div(setup.lds_bytes.into());
    blocks.min(within_lds.unwrap_or(blocks)).max(1)
}
