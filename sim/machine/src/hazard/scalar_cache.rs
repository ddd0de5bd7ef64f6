//! Stores never reach the scalar cache, and fences do not invalidate it.
//!
//! A scalar load is at fault when a barrier or an acquire promises it a value that the dispatch
//! wrote. With neither it is in a race, like the test before an atomic maximum, where any GPU may
//! give the old value.

use std::cell::Cell;

use super::footprint::{Footprint, Span};
use super::{Checked, Hazard};
use crate::wave::for_lanes;

const SLOT_BITS: u32 = 16;

thread_local! {
    /// The last dispatch's table and clock. The clock goes on, so the table needs no clearing.
    static SPARE: Cell<(Vec<Write>, u32)> = const { Cell::new((Vec::new(), 0)) };
}

#[derive(Clone, Copy, Default)]
struct Write {
    address: u64,
    time: u32,
    block: u32,
}

/// The latest changes to whole words of global memory. A word is forgotten when another takes its
/// slot, so a dispatch that writes more words than there are slots can hide a fault.
pub struct Writes {
    slots: Vec<Write>,
    start: u32,
    now: u32,
}

/// When a block last did these things, by the clock of [`Writes`].
#[derive(Clone, Copy, Default)]
pub struct Horizon {
    pub block: u32,
    pub barrier: u32,
    pub invalidation: u32,
}

/// The registers that the scalar cache may have filled with old data. A wide load may cover words
/// that it does not need, so only reading one is a fault.
#[derive(Clone, Default, PartialEq)]
pub struct StaleWords(Vec<StaleWord>);

#[derive(Clone, PartialEq)]
struct StaleWord {
    pc: u64,
    address: u64,
    register: Span,
    /// The check, which follows a run's execution, has come to the load.
    is_loaded: bool,
}

impl StaleWords {
    #[cold]
    pub fn add(&mut self, pc: u64, address: u64, slot: u8) {
        self.0.push(StaleWord {
            pc,
            address,
            register: Span::scalars(slot, 1),
            is_loaded: false,
        });
    }

    /// Follows a run that has just been executed.
    #[inline]
    pub fn advance(&mut self, run: &[Footprint]) -> Checked {
        if self.0.is_empty() {
            return Ok(());
        }
        run.iter().try_for_each(|footprint| self.follow(footprint))
    }

    #[cold]
    fn follow(&mut self, footprint: &Footprint) -> Checked {
        let is_read = |word: &&StaleWord| word.is_loaded && word.register.meets(&footprint.sources);
        if let Some(word) = self.0.iter().find(is_read) {
            let message = format!(
                "{} came through the scalar cache from {:#x}, which this dispatch wrote before the wave's last barrier or fence",
                word.register, word.address
            );
            return Hazard::between(word.pc, footprint.pc, message);
        }
        self.0.retain_mut(|word| {
            let is_overwritten = word.is_loaded && word.register.meets(&footprint.results);
            word.is_loaded |= word.pc == footprint.pc;
            !is_overwritten
        });
        Ok(())
    }
}

#[inline(always)]
fn slot_of(address: u64) -> usize {
    ((address >> 2 ^ address >> (2 + SLOT_BITS)) & ((1 << SLOT_BITS) - 1)) as usize
}

impl Writes {
    pub fn for_dispatch() -> Self {
        // The thread may be ending, as it is when an exit handler launches a kernel.
        let (mut slots, mut now) = SPARE.try_with(Cell::take).unwrap_or_default();
        if slots.is_empty() || now > u32::MAX / 2 {
            (slots, now) = (vec![Write::default(); 1 << SLOT_BITS], 1);
        }
        Self {
            slots,
            start: now,
            now,
        }
    }

    /// Later than every write so far.
    pub fn now(&self) -> u32 {
        self.now
    }

    /// Records the word at `address(lane)` for each of a row's `lanes`.
    #[inline(always)]
    pub fn record(&mut self, block: u32, lanes: u32, address: impl Fn(usize) -> u64) {
        let (time, slots) = (self.now, &mut self.slots[..1 << SLOT_BITS]);
        for_lanes(lanes, |lane| {
            let address = address(lane);
            slots[slot_of(address)] = Write {
                address,
                time,
                block,
            };
        });
        self.now = time.saturating_add(1);
    }

    /// For a wave whose last acquire was at `acquired`.
    #[inline]
    pub fn is_stale(&self, address: u64, horizon: &Horizon, acquired: u32) -> bool {
        if acquired.max(horizon.barrier) <= self.start {
            return false;
        }
        let write = self.slots[slot_of(address)];
        let is_promised =
            write.time < acquired || write.block == horizon.block && write.time < horizon.barrier;
        write.address == address
            && write.time >= self.start.max(horizon.invalidation)
            && is_promised
    }
}

impl Drop for Writes {
    fn drop(&mut self) {
        _ = SPARE.try_with(|spare| spare.set((std::mem::take(&mut self.slots), self.now)));
    }
}
