//! The operations that a wave has issued and not awaited, as its counters prove it.
//!
//! `expcnt` is left out, since it counts only instructions that are unsupported.

use std::ops::Range;

use super::footprint::{Footprint, Kind, Limits, Span, Unit};
use super::{Checked, Hazard};
use crate::Generation::{self, *};
use crate::isa::Reached;

pub const QUEUES: usize = 5;

/// Operations of one queue finish in order, except scalar loads. Several queues may share a
/// counter, and then only those of an operation's own queue prove that it has finished.
#[derive(Clone, Copy, PartialEq)]
pub enum Queue {
    /// On gfx9, stores too.
    Load,
    Store,
    Lds,
    Message,
    Scalar,
}

impl Queue {
    fn counter(self, generation: Generation) -> &'static str {
        match (self, generation) {
            (Self::Load, Rdna4) => "loadcnt",
            (Self::Store, Rdna4) => "storecnt",
            (Self::Lds, Rdna4) => "dscnt",
            (_, Rdna4) => "kmcnt",
            (Self::Load, _) => "vmcnt",
            (Self::Store, _) => "vscnt",
            _ => "lgkmcnt",
        }
    }

    /// Each counter's largest value, at which the next operation stalls.
    pub fn capacities(generation: Generation) -> [u8; QUEUES] {
        match generation {
            Vega | Cdna2 | Cdna3 | Cdna4 => [63, 63, 15, 15, 15],
            Rdna1 | Rdna2 | Rdna3 => [63; QUEUES],
            Rdna4 => [63, 63, 63, 31, 31],
        }
    }

    /// The queue that an instruction joins, unless it is a flat access to LDS.
    pub fn of(generation: Generation, footprint: &Footprint) -> Option<Self> {
        let is_store = matches!(footprint.kind, Kind::Store { .. } | Kind::WriteBack);
        Some(match footprint.unit {
            Unit::Scalar | Unit::Valu => return None,
            _ if footprint.kind == Kind::Uncounted => return None,
            _ if is_store && footprint.results.is_empty() && !generation.is_gfx9() => Self::Store,
            Unit::Memory | Unit::Flat => Self::Load,
            Unit::Lds => Self::Lds,
            Unit::ScalarMemory => Self::Scalar,
            Unit::Message => Self::Message,
        })
    }

    /// The two queues of a flat access, and whether it goes through each.
    fn with_lds(self, reached: Reached) -> [(Self, bool); 2] {
        let only_lds = reached.lds && !reached.global && !reached.stack;
        [(self, !only_lds), (Self::Lds, reached.lds)]
    }
}

impl Limits {
    pub fn by_queue(self) -> [u8; QUEUES] {
        [self.load, self.store, self.lds, self.scalar, self.scalar]
            .map(|limit| limit.unwrap_or(u8::MAX))
    }
}

/// A set of whole registers.
#[derive(Clone, Default, PartialEq)]
struct Registers([u64; Span::LIMIT / 64]);

impl Registers {
    #[inline]
    fn add(&mut self, span: Span) {
        let (word, shift) = (usize::from(span.first / 64), span.first % 64);
        // No operand has more than 32 registers.
        let bits = (1u64 << span.count) - 1;
        self.0[word] |= bits << shift;
        if shift + span.count > 64 {
            self.0[word + 1] |= bits >> (64 - shift);
        }
    }

    #[inline]
    fn meets(&self, other: &Self) -> bool {
        let words = self.0.iter().zip(&other.0);
        words.fold(0, |common, (a, b)| common | a & b) != 0
    }
}

enum Event {
    /// These instructions of the run touch these registers.
    Use(Range<usize>, Registers),
    /// How many operations of each queue may be left.
    Wait([u8; QUEUES]),
    /// This instruction may tell other waves that data are ready.
    Announce(usize),
    /// An operation that joins this queue.
    Issue(Queue, Option<Operation>),
    /// A flat access, which joins this queue, or that of LDS, or both.
    IssueFlat(Queue, Option<Operation>),
}

/// What a run does to the counters.
#[derive(Default)]
pub struct Schedule(Vec<Event>);

impl Schedule {
    pub fn new(generation: Generation, run: &[Footprint]) -> Self {
        let mut events = Vec::new();
        for (index, footprint) in run.iter().enumerate() {
            let spans = footprint.results.iter().chain(&footprint.sources);
            for span in spans.filter(|span| span.count > 0) {
                if !matches!(events.last(), Some(Event::Use(..))) {
                    events.push(Event::Use(index..index, Registers::default()));
                }
                if let Some(Event::Use(range, registers)) = events.last_mut() {
                    range.end = index + 1;
                    registers.add(*span);
                }
            }
            match footprint.kind {
                Kind::Wait(it) if it != Limits::default() => {
                    events.push(Event::Wait(it.by_queue()))
                }
                Kind::Barrier | Kind::Store { may_be_flag: true } => {
                    events.push(Event::Announce(index))
                }
                _ => {}
            }
            if let Some(queue) = Queue::of(generation, footprint) {
                let (pc, result) = (footprint.pc, footprint.result());
                let matters = result.count > 0 || footprint.kind == Kind::WriteBack;
                let operation = matters.then_some(Operation { pc, result });
                events.push(match footprint.unit {
                    Unit::Flat => Event::IssueFlat(queue, operation),
                    _ => Event::Issue(queue, operation),
                });
            }
        }
        Self(events)
    }
}

/// A load, or a write-back, whose result is empty.
#[derive(Clone, Copy, PartialEq)]
struct Operation {
    pc: u64,
    result: Span,
}

#[derive(Clone)]
struct Pending {
    operation: Operation,
    queue: Queue,
    /// Its queue's [`Outstanding::issued`] just after it joined.
    number: u64,
}

#[derive(Clone, Default)]
pub struct Outstanding {
    pending: Vec<Pending>,
    /// All that they load.
    registers: Registers,
    /// How many operations have joined each queue. Scalar loads keep no order, so theirs stays zero.
    issued: [u64; QUEUES],
}

/// A wave that spins comes back to an equal state, however much it has issued.
impl PartialEq for Outstanding {
    fn eq(&self, other: &Self) -> bool {
        let key =
            |all: &Self, it: &Pending| (it.operation, it.queue, it.later(&all.issued).min(64));
        let others = other.pending.iter().map(|it| key(other, it));
        self.pending.iter().map(|it| key(self, it)).eq(others)
    }
}

impl Pending {
    /// How many operations have joined its queue since.
    #[inline]
    fn later(&self, issued: &[u64; QUEUES]) -> u64 {
        issued[self.queue as usize] - self.number
    }
}

impl Outstanding {
    /// Follows a run that has just been executed. `reached` tells of its last instruction.
    #[inline]
    pub fn advance(
        &mut self,
        generation: Generation,
        run: &[Footprint],
        schedule: &Schedule,
        reached: Reached,
    ) -> Checked {
        for event in &schedule.0 {
            match event {
                Event::Use(range, registers) if registers.meets(&self.registers) => {
                    self.check_uses(generation, &run[range.clone()], reached)?
                }
                Event::Use(..) => {}
                Event::Wait(limits) => self.wait(limits),
                Event::Announce(index) => {
                    self.check_announcement(generation, &run[*index], reached)?
                }
                Event::Issue(queue, operation) => self.issue(*queue, *operation),
                Event::IssueFlat(memory, operation) => {
                    for (queue, is_used) in memory.with_lds(reached) {
                        // RDNA keeps it in order on both counters, wherever it goes.
                        if is_used || !generation.is_gfx9() {
                            self.issue(queue, operation.filter(|_| is_used));
                        }
                    }
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn wait(&mut self, limits: &[u8; QUEUES]) {
        self.registers = Registers::default();
        self.pending.retain(|pending| {
            let stays = pending.later(&self.issued) < limits[pending.queue as usize].into();
            if stays {
                self.registers.add(pending.operation.result);
            }
            stays
        });
    }

    #[inline]
    fn issue(&mut self, queue: Queue, operation: Option<Operation>) {
        let issued = &mut self.issued[queue as usize];
        *issued += u64::from(queue != Queue::Scalar);
        if let Some(operation) = operation {
            self.registers.add(operation.result);
            self.pending.push(Pending {
                operation,
                queue,
                number: *issued,
            });
        }
    }

    /// A full counter stalls the wave, which is a wait too.
    fn apply_stalls(&mut self, generation: Generation) {
        self.wait(&Queue::capacities(generation));
    }

    /// A write-back must be awaited before a barrier or a store that may be a flag. LLVM 22 drops
    /// this wait in some kernels.
    fn check_announcement(
        &mut self,
        generation: Generation,
        footprint: &Footprint,
        reached: Reached,
    ) -> Checked {
        self.apply_stalls(generation);
        let is_write_back = |pending: &&Pending| pending.operation.result.count == 0;
        match self.pending.iter().find(is_write_back) {
            Some(pending) if reached.global || footprint.kind == Kind::Barrier => {
                let counter = pending.queue.counter(generation);
                let message = format!(
                    "this may announce data whose write-back has not been awaited on {counter}"
                );
                Hazard::between(pending.operation.pc, footprint.pc, message)
            }
            _ => Ok(()),
        }
    }

    #[cold]
    fn check_uses(
        &mut self,
        generation: Generation,
        uses: &[Footprint],
        reached: Reached,
    ) -> Checked {
        self.apply_stalls(generation);
        for footprint in uses {
            let only_queue = Queue::of(generation, footprint).and_then(|queue| {
                match (footprint.unit, queue.with_lds(reached)) {
                    (Unit::Flat, [(_, true), (_, true)]) => None,
                    (Unit::Flat, [_, (lds, true)]) => Some(lds),
                    _ => Some(queue),
                }
            });
            for Pending {
                operation, queue, ..
            } in &self.pending
            {
                // RDNA 4 counts its loads in order, but may write their registers in any.
                let writes_in_order = only_queue == Some(*queue)
                    && (*queue == Queue::Lds || *queue == Queue::Load && generation != Rdna4);
                let result = operation.result;
                let verb = if result.meets(&footprint.sources) {
                    "read"
                } else if result.meets(&footprint.results) && !writes_in_order {
                    "overwritten"
                } else {
                    continue;
                };
                let counter = queue.counter(generation);
                let message = format!("{result} is {verb} before its load is awaited on {counter}");
                return Hazard::between(operation.pc, footprint.pc, message);
            }
        }
        Ok(())
    }
}
