//! A function's basic blocks, with control flow cut at its barriers.

use crate::translate::ir::*;
use std::collections::BTreeSet;
use std::ops::Range;

pub struct Block {
    pub statements: Range<usize>,
    pub successors: Vec<usize>,
    pub predecessors: Vec<usize>,
    /// It ends in a barrier, or in a device function's return: the block's threads all meet there.
    pub meets: bool,
}

pub struct Graph<'a> {
    pub function: &'a Function,
    pub blocks: Vec<Block>,
}

impl<'a> Graph<'a> {
    pub fn new(function: &'a Function, is_barrier: impl Fn(&Instruction) -> bool) -> Graph<'a> {
        let leaves = |instruction: &Instruction| {
            matches!(
                instruction.opcode(),
                "bra" | "brx" | "ret" | "exit" | "trap"
            )
        };
        let mut blocks: Vec<Block> = Vec::new();
        let mut block_of_label = vec![0; function.labels as usize];
        let mut is_open = false;
        for (index, statement) in function.body.iter().enumerate() {
            if !is_open || statement.instruction().is_none() {
                blocks.push(Block {
                    statements: index..index,
                    successors: vec![],
                    predecessors: vec![],
                    meets: false,
                });
            }
            let last = blocks.len() - 1;
            blocks[last].statements.end = index + 1;
            is_open = match statement {
                Statement::Label(label) => {
                    block_of_label[label.index()] = last;
                    true
                }
                Statement::Instruction(instruction) => {
                    !leaves(instruction) && !is_barrier(instruction)
                }
            };
        }
        for index in 0..blocks.len() {
            let last = function.body[blocks[index].statements.end - 1].instruction();
            let mut successors = Vec::new();
            let mut falls_through = index + 1 < blocks.len();
            if let Some(last) = last {
                last.for_each_leaf(|operand| {
                    if let Operand::Label(label) = operand {
                        successors.push(block_of_label[label.index()]);
                    }
                });
                blocks[index].meets =
                    is_barrier(last) || (last.opcode() == "ret" && !function.is_kernel);
                falls_through &= !is_barrier(last) && (!leaves(last) || last.guard.is_some());
            }
            successors.extend(falls_through.then_some(index + 1));
            successors
                .iter()
                .for_each(|&successor| blocks[successor].predecessors.push(index));
            blocks[index].successors = successors;
        }
        Graph { function, blocks }
    }

    /// The graph without cuts, in which threads meet only as they leave.
    pub fn to_exits(function: &'a Function) -> Graph<'a> {
        let mut graph = Graph::new(function, |_| false);
        for block in &mut graph.blocks {
            let last = function.body[block.statements.end - 1].instruction();
            block.meets = last.is_some_and(|last| matches!(last.opcode(), "ret" | "exit"));
        }
        graph
    }

    /// The blocks that can be reached from `start` without passing `end`.
    pub fn between(&self, start: usize, end: Option<usize>) -> impl Iterator<Item = usize> {
        let (mut pending, mut is_seen) = (vec![start], vec![false; self.blocks.len()]);
        std::iter::from_fn(move || {
            loop {
                let block = pending.pop()?;
                if Some(block) != end && !std::mem::replace(&mut is_seen[block], true) {
                    pending.extend(&self.blocks[block].successors);
                    return Some(block);
                }
            }
        })
    }

    /// For each block, whether the function can reach it without passing any of `avoided`.
    pub fn around(&self, avoided: &BTreeSet<usize>) -> Vec<bool> {
        let (mut pending, mut is_seen) = (vec![0], vec![false; self.blocks.len()]);
        while let Some(block) = pending.pop() {
            if !avoided.contains(&block) && !std::mem::replace(&mut is_seen[block], true) {
                pending.extend(&self.blocks[block].successors);
            }
        }
        is_seen
    }

    pub fn instructions(&self, block: usize) -> impl Iterator<Item = &'a Instruction> + use<'a> {
        self.function.body[self.blocks[block].statements.clone()]
            .iter()
            .filter_map(Statement::instruction)
    }

    /// The register that decides where a block goes, if there is a choice.
    pub fn deciders(&self, block: usize) -> impl Iterator<Item = Register> + use<'a> {
        let last = self.function.body[self.blocks[block].statements.end - 1].instruction();
        let last = last.filter(|last| {
            matches!(last.opcode(), "bra" | "brx" | "ret" | "exit" | "trap")
                || self.blocks[block].meets
        });
        let index = last
            .filter(|last| last.opcode() == "brx")
            .and_then(|last| last.operands.first()?.register());
        last.and_then(|last| last.guard)
            .map(|guard| guard.predicate)
            .into_iter()
            .chain(index)
    }

    /// The blocks found from `roots` along `next`, each after all that were found through it.
    pub fn postorder<'g>(
        &'g self,
        roots: impl Iterator<Item = usize>,
        next: impl Fn(&'g Block) -> &'g [usize],
    ) -> Vec<usize> {
        let (mut order, mut is_seen) = (Vec::new(), vec![false; self.blocks.len()]);
        for root in roots {
            let mut path =
                Vec::from_iter((!std::mem::replace(&mut is_seen[root], true)).then_some((root, 0)));
            while let Some((block, taken)) = path.pop() {
                let Some(&child) = next(&self.blocks[block]).get(taken) else {
                    order.push(block);
                    continue;
                };
                path.push((block, taken + 1));
                if !std::mem::replace(&mut is_seen[child], true) {
                    path.push((child, 0));
                }
            }
        }
        order
    }

    /// For each block that can reach a meeting, the first block that all its paths to one pass
    /// through; or `blocks.len()`, if they can reach different meetings.
    pub fn joins(&self) -> Vec<Option<usize>> {
        let end = self.blocks.len();
        let order = self.postorder(
            (0..end).filter(|&block| self.blocks[block].meets),
            |block| &block.predecessors,
        );
        self.nearest_unavoidable(&order, |block| {
            let block = &self.blocks[block];
            let successors = block.successors.iter().copied();
            successors.chain(block.meets.then_some(end))
        })
    }

    /// For each block, a span of numbers that holds the spans of the blocks that it dominates.
    /// It is empty for a block that cannot be reached.
    pub fn dominance(&self) -> Vec<Range<usize>> {
        let end = self.blocks.len();
        let order = self.postorder(0..end.min(1), |block| &block.successors);
        let parents = self.nearest_unavoidable(&order, |block| {
            // The latest first, so that a chain of early exits is climbed once.
            let predecessors = self.blocks[block].predecessors.iter().rev().copied();
            predecessors.chain((block == 0).then_some(end))
        });
        let parent = |block: usize| parents[block].unwrap_or(end);
        let mut sizes = vec![0; end + 1];
        for &block in &order {
            sizes[block] += 1;
            sizes[parent(block)] += sizes[block];
        }
        let (mut spans, mut free) = (vec![0..0; end], vec![0; end + 1]);
        for &block in order.iter().rev() {
            let start = free[parent(block)];
            free[parent(block)] += sizes[block];
            (spans[block], free[block]) = (start..start + sizes[block], start + 1);
        }
        spans
    }

    /// For each block of a postorder, the first that all its paths along `next` pass on their way
    /// to the root, which is numbered `blocks.len()`. This is Cooper, Harvey and Kennedy's iteration.
    fn nearest_unavoidable<Next: Iterator<Item = usize>>(
        &self,
        order: &[usize],
        next: impl Fn(usize) -> Next,
    ) -> Vec<Option<usize>> {
        let root = self.blocks.len();
        let mut rank = vec![usize::MAX; root + 1];
        for (position, &block) in order.iter().enumerate() {
            rank[block] = position;
        }
        let mut nearest = vec![None; root + 1];
        nearest[root] = Some(root);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in order.iter().rev() {
                let known = next(block).filter(|&next| nearest[next].is_some());
                let common = known.reduce(|mut a, mut b| {
                    while a != b {
                        let lower = if rank[a] < rank[b] { &mut a } else { &mut b };
                        *lower = nearest[*lower].unwrap_or(root);
                    }
                    a
                });
                changed |= std::mem::replace(&mut nearest[block], common) != common;
            }
        }
        nearest
    }
}
