//! Finds code in which the lanes of one warp may meet at different instructions.

use super::graph::Graph;
use super::reach::{CallGraph, Reaching};
use crate::translate::ir::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::Cell;
use std::collections::BTreeSet;

/// The search of a function ends once it has visited each block this often on average.
const MAX_WALKS: usize = 256;

/// Whether an instruction waits for other lanes, which need not be at the same instruction.
pub fn is_meeting(instruction: &Instruction) -> bool {
    match instruction.opcode() {
        "shfl" | "vote" | "match" | "redux" | "elect" => instruction.form.has("sync"),
        "bar" => instruction.form.has("warp"),
        "barrier" => !instruction.form.has("aligned"),
        _ => false,
    }
}

/// Whether an instruction relies on the lanes arriving as the branches before it left them.
fn needs_lockstep(instruction: &Instruction) -> bool {
    match instruction.opcode() {
        "bar" | "shfl" | "vote" => !is_meeting(instruction),
        "barrier" => true,
        _ => instruction.form.has("aligned"),
    }
}

/// Whether a function is one of CUDA's `__*sync*(unsigned mask, ...)`.
fn is_intrinsic(function: &Function) -> bool {
    let name = &function.origin.name;
    let first = registers_of(&function.inputs).next();
    name.split_once("__")
        .is_some_and(|(_, rest)| rest.contains("sync"))
        && first.is_some_and(|mask| function.type_of(mask).bits() == 32)
}

pub struct Meetings {
    /// Without optimisation, each meeting is in a function of its own.
    pub calls: Reaching,
    lockstep_calls: Reaching,
    is_intrinsic: Vec<bool>,
}

/// The blocks in which lanes may have to wait for each other.
pub struct Region {
    /// Its statements, by block, and whether each block is an entry.
    pub blocks: Vec<(std::ops::Range<usize>, bool)>,
}

impl Meetings {
    pub fn new(module: &Module, graph: &CallGraph) -> Meetings {
        let reaching = |test: fn(&Instruction) -> bool| {
            graph.reaches(module, |function| {
                !function.origin.is_support && function.instructions().any(test)
            })
        };
        Meetings {
            calls: reaching(is_meeting),
            lockstep_calls: reaching(needs_lockstep),
            is_intrinsic: module.functions.iter().map(is_intrinsic).collect(),
        }
    }

    pub fn is_at(&self, instruction: &Instruction) -> bool {
        is_meeting(instruction) || self.calls.call(instruction)
    }

    /// The lanes that a meeting waits for. A call of the program's own is taken to wait for all.
    pub fn members(&self, meeting: &Instruction) -> Operand {
        let mask = match meeting.as_call() {
            Some((_, _, arguments)) => {
                let callee = meeting.callee();
                let is_intrinsic = callee.is_some_and(|it| self.is_intrinsic[it.index()]);
                arguments.first().filter(|_| is_intrinsic)
            }
            None if meeting.opcode() == "barrier" => None,
            None => meeting.operands.last(),
        };
        mask.cloned().unwrap_or(Operand::Integer(-1))
    }

    fn ends_region(&self, instruction: &Instruction) -> bool {
        needs_lockstep(instruction)
            || self.lockstep_calls.call(instruction)
            || (self.is_at(instruction) && instruction.guard.is_some())
    }

    /// The regions behind branches whose sides each have their own copy of one meeting.
    /// `diverges` says which registers may differ between lanes.
    pub fn regions(&self, function: &Function, diverges: &[bool]) -> Vec<Region> {
        let graph = Graph::to_exits(function);
        let mut search = Search::new(self, &graph);
        let mut regions: Vec<BTreeSet<usize>> = Vec::new();
        for (branch, join) in graph.joins()[..graph.blocks.len()].iter().enumerate() {
            let is_split = graph.deciders(branch).any(|it| diverges[it.index()]);
            if !is_split || regions.iter().any(|region| region.contains(&branch)) {
                continue;
            }
            if let Some(mut found) = search.behind(branch, *join) {
                let overlapping = regions.extract_if(.., |other| !other.is_disjoint(&found));
                let overlapping: Vec<_> = overlapping.flatten().collect();
                found.extend(overlapping);
                regions.push(found);
            }
        }
        let closed = regions.iter().filter_map(|blocks| close(&graph, blocks));
        closed.collect()
    }
}

/// The registers of a function that only ever get one constant, directly or by copies.
pub struct Constants(FxHashMap<Register, Option<u32>>);

impl Constants {
    pub fn new(function: &Function) -> Constants {
        let mut constants = Constants(FxHashMap::default());
        // An argument is stored to a variable of its own, and loaded again for the call.
        let mut arguments = FxHashMap::default();
        for instruction in function.instructions() {
            let variable = instruction.address().and_then(|at| match at.symbol {
                Some(Symbol::Local(id)) if at.register.is_none() => Some((id, at.offset)),
                _ => None,
            });
            let value = match (instruction.opcode(), &instruction.operands[..], variable) {
                ("mov", [Operand::Register(_), from], _) => constants.of(from),
                ("ld", [Operand::Register(_), _], Some(at)) => arguments.remove(&at).flatten(),
                ("st", [_, from], Some(at)) => {
                    arguments.insert(at, constants.of(from));
                    None
                }
                _ => None,
            };
            instruction.for_each_written(|register| {
                let known = constants.0.entry(register).or_insert(value);
                *known = known.filter(|_| *known == value);
            });
        }
        constants
    }

    pub fn of(&self, operand: &Operand) -> Option<u32> {
        match operand {
            Operand::Integer(value) => Some(*value as u32),
            Operand::Register(register) => *self.0.get(register)?,
            _ => None,
        }
    }
}

/// Tells the branches of an `if` from those that leave a loop.
pub struct Forks<'a> {
    graph: Graph<'a>,
    joins: Vec<Option<usize>>,
    walks_left: Cell<usize>,
}

impl<'a> Forks<'a> {
    pub fn new(function: &'a Function) -> Forks<'a> {
        let graph = Graph::to_exits(function);
        Forks {
            joins: graph.joins(),
            graph,
            walks_left: Cell::new(MAX_WALKS),
        }
    }

    /// Whether the sides of the branch at a statement are known to join before it can run again.
    pub fn is_plain(&self, branch: usize) -> bool {
        let blocks = &self.graph.blocks;
        let block = blocks.partition_point(|block| block.statements.end <= branch);
        let repeats = |&side: &usize| {
            let mut reached = self.graph.between(side, self.joins[block]);
            reached.any(|other| other == block)
        };
        let walks = self.walks_left.get();
        self.walks_left.set(walks.saturating_sub(1));
        walks > 0 && !blocks[block].successors.iter().any(repeats)
    }
}

struct Search<'a> {
    graph: &'a Graph<'a>,
    /// For each block, a number for each meeting in it. Those that can be partners have the same.
    kinds: Vec<Vec<usize>>,
    ends_region: Vec<bool>,
    steps_left: usize,
}

impl<'a> Search<'a> {
    fn new(meetings: &Meetings, graph: &'a Graph<'a>) -> Search<'a> {
        let constants = Constants::new(graph.function);
        let mut numbers = FxHashMap::default();
        let mut kind_of = |meeting: &Instruction| {
            let mask = meetings.members(meeting);
            let mask = constants.of(&mask).ok_or(mask.register());
            let key = (meeting.form.to_string(), meeting.callee(), mask);
            let next = numbers.len();
            *numbers.entry(key).or_insert(next)
        };
        let (mut kinds, mut ends_region) = (Vec::new(), Vec::new());
        for block in 0..graph.blocks.len() {
            let here = graph.instructions(block).filter(|it| meetings.is_at(it));
            kinds.push(here.map(&mut kind_of).collect());
            ends_region.push(graph.instructions(block).any(|it| meetings.ends_region(it)));
        }
        Search {
            graph,
            kinds,
            ends_region,
            steps_left: MAX_WALKS * graph.blocks.len(),
        }
    }

    /// The blocks that `starts` lead to or come from, among those that are `allowed`.
    fn walk(
        &mut self,
        starts: impl IntoIterator<Item = usize>,
        is_forward: bool,
        allowed: impl Fn(usize) -> bool,
    ) -> Option<FxHashSet<usize>> {
        let (mut pending, mut seen) = (Vec::from_iter(starts), FxHashSet::default());
        while let Some(block) = pending.pop() {
            self.steps_left = self.steps_left.checked_sub(1)?;
            if allowed(block) && !self.ends_region[block] && seen.insert(block) {
                let block = &self.graph.blocks[block];
                pending.extend(match is_forward {
                    true => &block.successors,
                    false => &block.predecessors,
                });
            }
        }
        Some(seen)
    }

    /// The blocks between a branch and its last meetings, if two sides may wait for each other.
    fn behind(&mut self, branch: usize, join: Option<usize>) -> Option<BTreeSet<usize>> {
        let starts = self.graph.blocks[branch].successors.iter().copied();
        let starts = BTreeSet::from_iter(starts);
        // For each block, the side that reaches it, if only one does.
        let mut sides = FxHashMap::default();
        for &side in &starts {
            for block in self.walk([side], true, |it| it != branch && Some(it) != join)? {
                let only = sides.entry(block).or_insert(Some(side));
                *only = only.filter(|&only| only == side);
            }
        }
        let mut first_sides = FxHashMap::default();
        let mut own = sides
            .iter()
            .filter_map(|(&block, &side)| Some((block, side?)));
        own.find(|&(block, side)| {
            let mut kinds = self.kinds[block].iter();
            kinds.any(|kind| *first_sides.entry(kind).or_insert(side) != side)
        })?;

        let reached = self.walk(starts, true, |block| Some(block) != join)?;
        let meeting = reached.iter().filter(|&&it| !self.kinds[it].is_empty());
        let meeting: Vec<_> = meeting.copied().collect();
        let before = self.walk(meeting, false, |block| reached.contains(&block))?;
        Some(before.into_iter().collect())
    }
}

/// Finds the entries. Fails if one lies only behind the region, as it does after a barrier.
fn close(graph: &Graph<'_>, blocks: &BTreeSet<usize>) -> Option<Region> {
    let outside = graph.around(blocks);
    let describe = |&index: &usize| {
        let block = &graph.blocks[index];
        let mut entering = block.predecessors.iter().filter(|it| !blocks.contains(it));
        let is_entry = index == 0 || entering.clone().next().is_some();
        (entering.all(|&from| outside[from])).then(|| (block.statements.clone(), is_entry))
    };
    let blocks = blocks.iter().map(describe).collect::<Option<_>>()?;
    Some(Region { blocks })
}
