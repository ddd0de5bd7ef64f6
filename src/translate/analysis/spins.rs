//! Finds loops that wait for another thread by polling memory.
//!
//! A loop spins if it can go round without a barrier, asking memory the same question each time,
//! and the answer decides when it ends. A retry loop around `atom.cas` asks a new question each
//! time, as does a probe of a hash table, and neither waits for anyone.

use super::graph::Graph;
use super::reach::Reaching;
use crate::translate::ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

/// The loop instructions examined for each instruction of a function, before it is assumed to spin.
const EFFORT: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Poll {
    /// A load that is not known to be of shared memory.
    DistantLoad,
    /// A compare-and-swap or an exchange.
    Lock,
    Other,
}

pub fn is_poll(instruction: &Instruction) -> bool {
    let is_fresh = || {
        instruction
            .form
            .has_any(&["volatile", "relaxed", "acquire", "cv", "cg"])
    };
    instruction.opcode() == "atom" || (instruction.opcode() == "ld" && is_fresh())
}

pub fn may_take_lock(instruction: &Instruction) -> bool {
    instruction.opcode() == "atom" && instruction.form.has_any(&["cas", "exch"])
}

/// A register, or a parameter's local copy.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Register(Register),
    Local(LocalId),
}

fn places(instruction: &Instruction) -> (Vec<Place>, Vec<Place>) {
    let (mut read, mut written) = (Vec::new(), Vec::new());
    instruction.for_each_read(|register| read.push(Place::Register(register)));
    read.extend(
        instruction
            .guard
            .map(|guard| Place::Register(guard.predicate)),
    );
    instruction.for_each_written(|register| written.push(Place::Register(register)));
    if let Some(Symbol::Local(id)) = instruction.address().and_then(|address| address.symbol) {
        if instruction.opcode() == "st" {
            &mut written
        } else {
            &mut read
        }
        .push(Place::Local(id));
    }
    (read, written)
}

struct Loop<'g, 'a> {
    graph: &'g Graph<'a>,
    header: usize,
    latch: usize,
    blocks: FxHashSet<usize>,
    instructions: Vec<(usize, &'a Instruction)>,
    /// What is written from each place, within the loop.
    feeds: FxHashMap<Place, Vec<Place>>,
}

/// The polls that a function spins on, with their lines.
pub fn spins(graph: &Graph<'_>, polling: &Reaching) -> Vec<(Poll, u32)> {
    let polls = |instruction: &Instruction| is_poll(instruction) || polling.call(instruction);
    let mut rank = vec![0; graph.blocks.len()];
    for (position, block) in graph
        .postorder(0..graph.blocks.len(), |block| &block.successors)
        .into_iter()
        .enumerate()
    {
        rank[block] = position;
    }
    let mut definitions = vec![0; graph.function.registers.len()];
    graph.function.instructions().for_each(|instruction| {
        instruction.for_each_written(|register| definitions[register.index()] += 1)
    });
    let is_reassigned = |place: &Place| matches!(place, Place::Register(register) if definitions[register.index()] > 1);

    let (mut found, mut effort) = (Vec::new(), graph.function.body.len() * EFFORT);
    for (latch, block) in graph.blocks.iter().enumerate() {
        for &header in block
            .successors
            .iter()
            .filter(|&&header| rank[header] >= rank[latch])
        {
            let mut body = Loop::new(graph, header, latch, &rank);
            let candidates = body
                .instructions
                .iter()
                .filter(|(_, instruction)| polls(instruction))
                .count();
            let Some(left) = effort.checked_sub(body.instructions.len() * (1 + candidates.min(8)))
            else {
                return vec![(Poll::Other, graph.function.origin.line)];
            };
            effort = left;
            if candidates > 0 {
                found.extend(body.spin(&polls, &is_reassigned, &rank));
            }
        }
    }
    found
}

impl<'g, 'a> Loop<'g, 'a> {
    fn new(graph: &'g Graph<'a>, header: usize, latch: usize, rank: &[usize]) -> Self {
        let blocks = blocks_between(graph, header, latch, |block| rank[block] <= rank[header]);
        let mut order: Vec<_> = blocks.iter().copied().collect();
        order.sort_unstable();
        let instructions = order.into_iter().flat_map(|block| {
            graph
                .instructions(block)
                .map(move |instruction| (block, instruction))
        });
        Loop {
            graph,
            header,
            latch,
            instructions: instructions.collect(),
            blocks,
            feeds: FxHashMap::default(),
        }
    }

    fn spread(&self, mut pending: Vec<Place>) -> FxHashSet<Place> {
        let mut reached = FxHashSet::default();
        while let Some(place) = pending.pop() {
            if reached.insert(place) {
                pending.extend(self.feeds.get(&place).into_iter().flatten());
            }
        }
        reached
    }

    fn spin(
        &mut self,
        polls: &dyn Fn(&Instruction) -> bool,
        is_reassigned: &dyn Fn(&Place) -> bool,
        rank: &[usize],
    ) -> Option<(Poll, u32)> {
        let mut seeds = Vec::new();
        for &(_, instruction) in &self.instructions {
            let (read, written) = places(instruction);
            seeds.extend(
                written
                    .iter()
                    .filter(|place| polls(instruction) || is_reassigned(place)),
            );
            read.into_iter()
                .for_each(|place| self.feeds.entry(place).or_default().extend(&written));
        }
        let varying = self.spread(seeds);
        let varies = |operand: &Operand| {
            operand
                .register()
                .is_some_and(|register| varying.contains(&Place::Register(register)))
        };
        let repeats = |instruction: &Instruction| {
            let mut repeats = true;
            instruction
                .for_each_read(|register| repeats &= !varying.contains(&Place::Register(register)));
            repeats
        };

        let is_retry = |instruction: &Instruction| {
            instruction.form.has("cas") && instruction.operands.get(2).is_some_and(varies)
        };
        let avoids_retry =
            |block| self.blocks.contains(&block) && !self.graph.instructions(block).any(is_retry);
        if !blocks_between(self.graph, self.header, self.latch, avoids_retry).contains(&self.header)
        {
            return None;
        }

        // A sweep over several flags repeats its questions too, in the loop around it.
        let has_inner_loop = self.blocks.iter().any(|&block| {
            let goes_back = |&next: &usize| {
                next != self.header && self.blocks.contains(&next) && rank[next] >= rank[block]
            };
            self.graph.blocks[block].successors.iter().any(goes_back)
        });
        let updates = self
            .instructions
            .iter()
            .filter(|(_, instruction)| matches!(instruction.opcode(), "atom" | "red"))
            .count();
        let mut candidates: Vec<(Poll, &Instruction)> = Vec::new();
        for &(_, instruction) in self
            .instructions
            .iter()
            .filter(|(_, instruction)| polls(instruction))
        {
            let form = &instruction.form;
            let takes_ticket = form.has_any(&["add", "inc"])
                && updates == 1
                && !self.is_zero(instruction.operands.last());
            let kind = match form.opcode() {
                "ld" if !repeats(instruction) && (!has_inner_loop || form.has("cg")) => continue,
                "ld" if form.space() != Some(Space::Shared) => Poll::DistantLoad,
                "ld" => Poll::Other,
                _ if !repeats(instruction) || takes_ticket => continue,
                _ if may_take_lock(instruction) => Poll::Lock,
                _ => Poll::Other,
            };
            candidates.push((kind, instruction));
        }
        [Poll::Lock, Poll::Other, Poll::DistantLoad]
            .into_iter()
            .find_map(|kind| {
                let of_kind = || {
                    candidates
                        .iter()
                        .filter(|(other, _)| *other == kind)
                        .map(|(_, instruction)| *instruction)
                };
                let line = of_kind().next()?.line;
                let answers = of_kind()
                    .flat_map(|instruction| places(instruction).1)
                    .collect();
                self.decides_exit(answers, &repeats, is_reassigned)
                    .then_some((kind, line))
            })
    }

    fn is_zero(&self, operand: Option<&Operand>) -> bool {
        let zeroes = |instruction: &Instruction| {
            instruction.opcode() == "mov"
                && instruction.operands.first() == operand
                && instruction.sources() == [Operand::Integer(0)]
        };
        operand == Some(&Operand::Integer(0)) || self.graph.function.instructions().any(zeroes)
    }

    fn decides_exit(
        &self,
        mut answers: Vec<Place>,
        repeats: &dyn Fn(&Instruction) -> bool,
        is_reassigned: &dyn Fn(&Place) -> bool,
    ) -> bool {
        let decided_by = |answers: &FxHashSet<Place>, block: usize| {
            self.graph
                .deciders(block)
                .any(|register| answers.contains(&Place::Register(register)))
        };
        let direct = self.spread(answers.clone());
        if self.blocks.iter().any(|&block| decided_by(&direct, block)) {
            // The answer may also reach the exit through a flag that one side of a branch sets.
            let sets_flag =
                |instruction: &&Instruction| instruction.opcode() == "mov" && repeats(instruction);
            let flags = self
                .instructions
                .iter()
                .map(|(_, instruction)| *instruction)
                .filter(sets_flag);
            answers.extend(
                flags
                    .flat_map(|instruction| places(instruction).1)
                    .filter(is_reassigned),
            );
        }
        let answers = self.spread(answers);
        self.blocks.iter().any(|&block| {
            let successors = &self.graph.blocks[block].successors;
            let may_leave =
                successors.len() < 2 || successors.iter().any(|next| !self.blocks.contains(next));
            may_leave && decided_by(&answers, block)
        })
    }
}

/// The allowed blocks from which `latch` can be reached without passing `header`.
fn blocks_between(
    graph: &Graph<'_>,
    header: usize,
    latch: usize,
    is_allowed: impl Fn(usize) -> bool,
) -> FxHashSet<usize> {
    let (mut blocks, mut pending) = (FxHashSet::default(), vec![latch]);
    while let Some(block) = pending.pop() {
        if is_allowed(block) && blocks.insert(block) && block != header {
            pending.extend(&graph.blocks[block].predecessors);
        }
    }
    blocks
}
