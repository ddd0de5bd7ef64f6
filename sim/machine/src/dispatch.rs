//! Runs a grid: admits blocks, interleaves their waves, and notices when they are stuck.
//!
//! Only waves make progress, so a kernel that polls for the host's store can be reported as stuck.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::block::{Block, Setup};
use crate::code::{Code, Run};
use crate::fault::Cause;
use crate::hazard::{Checked, Hazard, Horizon, Writes};
use crate::isa::{Reached, World};
use crate::time::{Estimate, Meter};
use crate::wave::{Status, Wave};
use crate::{Breakage, Fault, FaultKind, Kernel, Memory};

/// Blocks that are resident from the start. Few, so that their registers stay in the host's cache.
const RESIDENT_BLOCKS: usize = 4;
const MOST_RESIDENT_WAVES: usize = 4096;
/// The rest count instructions. After this many with no change to memory, another block is admitted.
const ADMISSION_INTERVAL: u64 = 1 << 15;
/// After this many, and each doubling, the waves are tested for going round in circles.
const FIRST_PROBE: u64 = 1 << 18;
/// A livelock whose state never repeats ends after this many with no change to memory,
const LONGEST_IDLE: u64 = 1 << 30;
/// or this many in which no wave ends.
const LONGEST_WAVE: u64 = 1 << 33;
/// The longest cycle that a probe finds, in runs.
const PROBE_RUNS: usize = 256;

/// The shader clock, which goes on from one dispatch to the next.
static CYCLES: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, Debug, Default)]
pub struct Launch<'a> {
    /// In blocks.
    pub grid: [u32; 3],
    /// In work-items.
    pub block: [u32; 3],
    /// The whole kernarg segment, hidden arguments filled in. It is copied.
    pub kernarg: &'a [u8],
    /// Added to the kernel's static LDS.
    pub dynamic_lds_bytes: u32,
    /// Private bytes per lane. The kernel gets the larger of this and its fixed frame.
    pub stack_bytes: u32,
    /// All blocks are resident at once.
    pub cooperative: bool,
    /// Chooses the order in which waves interleave. The first seed that a [`Memory`] is used with
    /// also chooses the errors of approximate instructions.
    pub seed: u64,
    pub breakage: Breakage,
}

/// Runs the kernel to its end. Returns the wave instructions executed, without waits, no-ops and
/// scheduling hints.
pub fn dispatch(memory: &Memory, kernel: &Kernel, launch: &Launch) -> Result<u64, Fault> {
    run_grid(memory, kernel, launch, false).map(|(instructions, _)| instructions)
}

/// Does just what [`dispatch`] does, and estimates how long a GPU would take.
pub fn dispatch_timed(
    memory: &Memory,
    kernel: &Kernel,
    launch: &Launch,
) -> Result<(u64, Estimate), Fault> {
    run_grid(memory, kernel, launch, true)
}

fn run_grid(
    memory: &Memory,
    kernel: &Kernel,
    launch: &Launch,
    is_timed: bool,
) -> Result<(u64, Estimate), Fault> {
    let first_seed = || fastrand::Rng::with_seed(launch.seed).u32(..);
    let setup = Setup::new(kernel, launch, *memory.error_seed.get_or_init(first_seed))
        .map_err(|cause| fault(kernel, *cause, String::new()))?;
    let world = World {
        memory,
        constants: setup.constants(),
        lds: Vec::new(),
        lds_bytes: setup.lds_bytes,
        stack_bytes: setup.stack_bytes,
        cycles: CYCLES.load(Relaxed),
        changed_memory: false,
        read_clock: false,
        atomic_adds: 0,
        reached: Reached::default(),
        writes: Writes::for_dispatch(),
        horizon: Horizon::default(),
        workspace: Box::default(),
        meter: is_timed.then(|| Box::new(Meter::new(kernel, &setup))),
    };
    let mut grid = Grid {
        kernel,
        world,
        blocks: Vec::new(),
        executed: 0,
        last_change: 0,
        last_exit: 0,
    };
    let outcome = grid.run(&setup, launch);
    CYCLES.fetch_max(grid.world.cycles, Relaxed);
    let estimate = grid.world.meter.map(|meter| meter.estimate());
    outcome.map(|()| (grid.executed, estimate.unwrap_or_default()))
}

fn fault(kernel: &Kernel, cause: Cause, place: String) -> Fault {
    Fault {
        kind: cause.kind,
        message: cause.message,
        kernel: kernel.name.clone(),
        place,
    }
}

struct Grid<'a> {
    kernel: &'a Kernel,
    world: World<'a>,
    blocks: Vec<Block>,
    executed: u64,
    /// `executed` when memory last changed or a wave ended, and when a wave last ended.
    last_change: u64,
    last_exit: u64,
}

impl Grid<'_> {
    fn run(&mut self, setup: &Setup, launch: &Launch) -> Result<(), Fault> {
        let mut random = fastrand::Rng::with_seed(launch.seed);
        let mut waiting = 0..launch
            .grid
            .iter()
            .fold(1u64, |product, size| product.saturating_mul((*size).into()));
        let most = MOST_RESIDENT_WAVES / setup.waves_per_block() as usize;
        let least = if launch.cooperative {
            usize::MAX
        } else {
            RESIDENT_BLOCKS
        };
        let (mut last_admission, mut next_probe) = (0, FIRST_PROBE);
        loop {
            let is_stalled =
                self.executed - self.last_change.max(last_admission) > ADMISSION_INTERVAL;
            let resident = self.blocks.len();
            if (resident < least || is_stalled && resident < most)
                && let Some(number) = waiting.next()
            {
                self.blocks.push(setup.block(number));
                last_admission = self.executed;
                continue;
            }
            if self.blocks.is_empty() {
                return Ok(());
            }

            let block = random.usize(..resident);
            let count = self.blocks[block].waves.len();
            let first = random.usize(..count);
            let Some(wave) = (first..count)
                .chain(0..first)
                .find(|&wave| self.blocks[block].can_run(wave))
            else {
                return Err(self.stuck(block, 0, "every wave of the block waits at a barrier"));
            };
            // Mostly long turns, for speed, and some that end after any one access.
            self.take_turn(block, wave, 1 << random.u32(..9))?;
            if self.blocks[block].waves.is_empty() {
                self.blocks.swap_remove(block);
                continue;
            }

            let idle = self.executed - self.last_change;
            if idle > LONGEST_IDLE || self.executed - self.last_exit > LONGEST_WAVE {
                return Err(self.stuck(block, 0, "no progress for a very long time"));
            } else if idle < FIRST_PROBE {
                next_probe = FIRST_PROBE;
            } else if idle > next_probe && (waiting.is_empty() || resident >= most) {
                next_probe = 2 * idle;
                self.probe()?;
                self.blocks.retain(|block| !block.waves.is_empty());
            }
        }
    }

    /// Lets a wave execute up to `runs` runs. Returns whether it stopped only for that limit or to sleep.
    fn take_turn(
        &mut self,
        block_index: usize,
        wave_index: usize,
        runs: u32,
    ) -> Result<bool, Fault> {
        let block = &mut self.blocks[block_index];
        let wave = &mut block.waves[wave_index];
        let barriers = (wave.barrier_signals, wave.barrier_waits);
        std::mem::swap(&mut self.world.lds, &mut block.lds);
        self.world.horizon = block.horizon;
        let outcome = execute(&self.kernel.code, wave, &mut self.world, runs);
        block.horizon = self.world.horizon;
        std::mem::swap(&mut self.world.lds, &mut block.lds);
        match outcome {
            Ok(count) => self.executed += count,
            Err((cause, pc)) => {
                return Err(fault(
                    self.kernel,
                    *cause,
                    self.place(block_index, wave_index, pc),
                ));
            }
        }

        let has_ended = wave.status == Status::Ended;
        if has_ended {
            self.last_exit = self.executed;
        } else {
            wave.status = Status::Running;
        }
        if std::mem::take(&mut self.world.changed_memory) || has_ended {
            self.last_change = self.executed;
        }
        let goes_on = !has_ended && barriers == (wave.barrier_signals, wave.barrier_waits);
        if !goes_on {
            block.update_barrier(self.world.writes.now());
        }
        Ok(goes_on)
    }

    /// Fails if every wave that can run comes back to the same state without changing memory.
    fn probe(&mut self) -> Result<(), Fault> {
        let mut spinning = None;
        for block in 0..self.blocks.len() {
            for wave in 0..self.blocks[block].waves.len() {
                if self.blocks[block].can_run(wave) {
                    if !self.repeats(block, wave)? {
                        return Ok(());
                    }
                    spinning.get_or_insert((block, wave));
                }
            }
        }
        spinning.map_or(Ok(()), |(block, wave)| {
            Err(self.stuck(
                block,
                wave,
                "every wave waits at a barrier or spins on memory that nothing changes",
            ))
        })
    }

    fn repeats(&mut self, block: usize, wave: usize) -> Result<bool, Fault> {
        let (before, last_change) = (self.blocks[block].waves[wave].clone(), self.last_change);
        self.world.read_clock = false;
        for _ in 0..PROBE_RUNS {
            if !self.take_turn(block, wave, 1)?
                || self.last_change != last_change
                || self.world.read_clock
            {
                break;
            }
            if self.blocks[block].waves[wave] == before {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn stuck(&self, block: usize, wave: usize, reason: &str) -> Fault {
        let cause = FaultKind::Deadlock.because(format!("deadlock: {reason}"));
        fault(
            self.kernel,
            *cause,
            self.place(block, wave, self.blocks[block].waves[wave].pc),
        )
    }

    /// The pc is given as `llvm-objdump` shows it.
    fn place(&self, block: usize, wave: usize, pc: u64) -> String {
        let (code, block) = (&self.kernel.code, &self.blocks[block]);
        let (offset, text) = (
            pc.wrapping_sub(code.base),
            code.text_at(self.world.memory, pc),
        );
        format!(
            " on {}, block {:?}, wave {}\n  at pc {offset:#x}: {text}",
            code.gpu.name, block.id, block.waves[wave].index
        )
    }
}

/// A cause, and the address of the instruction at fault.
type Located = (Box<Cause>, u64);

/// Returns how many instructions count.
fn execute(code: &Code, wave: &mut Wave, world: &mut World, runs: u32) -> Result<u64, Located> {
    let mut executed = 0;
    let mut run = code
        .run_at(world.memory, wave.pc)
        .map_err(|cause| (cause, wave.pc))?;
    for _ in 0..runs {
        if !wave.counts.holds(&run.needs) {
            return Err(register_fault(code, world.memory, wave, run));
        }
        wave.pc = run.end;
        for (step, pc) in &run.steps {
            step(wave, world).map_err(|cause| (cause, *pc))?;
        }
        if let Some(meter) = &mut world.meter {
            let costs = code.costs(world.memory, run);
            meter.advance(world.horizon.block, wave, run, costs, world.reached);
        }
        check(code, wave, world, run).map_err(|hazard| locate(code, world.memory, *hazard))?;
        executed += run.counted;
        world.cycles += run.counted;
        if wave.status == Status::Ended {
            break;
        }
        let jump = run.steps.last().map_or(run.end, |(_, pc)| *pc);
        run = code
            .run_at(world.memory, wave.pc)
            .map_err(|cause| (cause, jump))?;
        if wave.status == Status::Yielding {
            break;
        }
    }
    Ok(executed)
}

/// Looks for hazards in the run that the wave has just executed.
#[inline]
fn check(code: &Code, wave: &mut Wave, world: &mut World, run: &Run) -> Checked {
    let (footprints, reached) = (&run.footprints, std::mem::take(&mut world.reached));
    wave.history = code
        .histories
        .advance(wave.history, footprints, &run.verdicts)?;
    wave.stale_words.advance(footprints)?;
    wave.outstanding
        .advance(code.gpu.generation, footprints, &run.schedule, reached)
}

#[cold]
fn locate(code: &Code, memory: &Memory, hazard: Hazard) -> Located {
    let message = format!(
        "{}\n  since pc {:#x}: {}",
        hazard.message,
        hazard.earlier_pc - code.base,
        code.text_at(memory, hazard.earlier_pc)
    );
    (FaultKind::Hazard.because(message), hazard.pc)
}

#[cold]
fn register_fault(code: &Code, memory: &Memory, wave: &Wave, run: &Run) -> Located {
    let is_at_fault = |pc: &u64| {
        code.decode(memory, *pc)
            .1
            .is_ok_and(|instruction| !wave.counts.holds(&instruction.needs))
    };
    let counts = wave.counts;
    let message = format!(
        "register beyond the descriptor's {} SGPRs, {} VGPRs and {} AGPRs",
        counts.scalar, counts.vector, counts.accumulator
    );
    (
        FaultKind::Illegal.because(message),
        run.steps
            .iter()
            .map(|(_, pc)| *pc)
            .find(is_at_fault)
            .unwrap_or(wave.pc),
    )
}
