//! Lets a loop keep the sums of its matrix products in AMD's layout.
//!
//! Registers that the loop touches only as the sums of 16 × 16 products are regrouped once before it
//! and once after it. That moves them between lanes, so every lane must be there both times. A
//! product needs its whole warp, so it is enough that each turn of the loop is sure to run one.

mod steps;

use crate::translate::analysis::budget::Budget;
use crate::translate::analysis::definitions::Definitions;
use crate::translate::analysis::jumps::{Jump, jumps};
use crate::translate::analysis::loops::Loops;
use crate::translate::analysis::summaries::Summaries;
use crate::translate::analysis::uniformity::Uniformity;
use crate::translate::ir::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::RangeInclusive;
use steps::{Step, Sums, vector};

/// Outer loops are tried first, so this many times a kernel's length bounds the work on a deep nest.
const SCANS: usize = 8;

pub fn has_work(kernel: &Function) -> bool {
    kernel.instructions().any(steps::is_candidate)
}

/// The statements of the branches that may part the two warps of a wave.
pub fn parting_branches(
    kernel: &Function,
    summaries: &Summaries,
    whole_warps: bool,
) -> FxHashSet<usize> {
    let loops = Loops::new(kernel);
    let (definitions, blocks) = (Definitions::new(&loops), &loops.graph.blocks);
    let (all, budget) = (
        vec![true; blocks.len()],
        Budget::for_statements(kernel.body.len()),
    );
    let code = (&loops, &definitions);
    let mut uniformity = Uniformity::new(code, summaries, &all, &budget, whole_warps);
    let is_solved = uniformity.solve().is_ok();
    let parts = |&block: &usize| !is_solved || uniformity.of_branch(block) != Sameness::Block;
    let parting = (0..blocks.len()).filter(parts);
    parting
        .flat_map(|block| blocks[block].statements.clone())
        .collect()
}

/// No product is changed whose running one of the `parting` branches decides.
pub fn run(kernel: &mut Function, parting: &FxHashSet<usize>) {
    let jumps = jumps(kernel);
    let mut arrivals = jumps.clone();
    arrivals.sort_by_key(|jump| jump.to);
    let mut latches = Vec::from_iter(jumps.iter().filter(|jump| jump.to < jump.from));
    latches.sort_by_key(|jump| jump.to);
    let mut edits = FxHashMap::<usize, Vec<Statement>>::default();
    let (mut allowance, mut taken) = (SCANS * kernel.body.len(), FxHashSet::default());
    for latch in latches {
        let range = latch.to..=latch.from;
        let Some(rest) = allowance.checked_sub(latch.from - latch.to) else {
            break;
        };
        allowance = rest;
        let inner = within(&jumps, &range, |jump| jump.from);
        if !is_closed(kernel, &range, inner, within(&arrivals, &range, |it| it.to)) {
            continue;
        }
        let skipped = spanned(&range, inner.iter().filter(|jump| jump.from < jump.to));
        let parted = spanned(&range, inner.iter().filter(|it| parting.contains(&it.from)));
        // A branch that only some warps reach parts them too, wherever it leads.
        if spanned(&range, inner.iter().filter(|it| parted[it.from - latch.to]))
            .iter()
            .zip(&parted)
            .any(|(reached, known)| *reached && !known)
        {
            continue;
        }
        let is_free = |at: usize| !parted[at - latch.to] && !taken.contains(&at);
        let (steps, sums) = steps::resident(&kernel.body, range.clone(), is_free);
        if steps.iter().all(|step| skipped[step.at - latch.to]) {
            continue;
        }
        let line = steps[0].product.line;
        let regrouped = |form| sums.iter().map(move |it| regroup(form, it, line));
        let [first, last] = [latch.to, latch.from].map(|at| kernel.body[at].clone());
        let (before, after) = (regrouped("<regroup>.in"), regrouped("<regroup>.out"));
        edits.insert(latch.to, before.chain([first]).collect());
        edits.insert(latch.from, [last].into_iter().chain(after).collect());
        for Step {
            at,
            absorbed,
            product,
            ..
        } in steps
        {
            taken.extend(absorbed.into_iter().chain([at]));
            edits.extend(absorbed.map(|at| (at, Vec::new())));
            edits.insert(at, vec![Statement::Instruction(product)]);
        }
    }
    let old = std::mem::take(&mut kernel.body).into_iter().enumerate();
    let edited = old.flat_map(|(at, statement)| edits.remove(&at).unwrap_or(vec![statement]));
    kernel.body = edited.collect();
}

fn regroup(form: &str, sums: &Sums, line: u32) -> Statement {
    Statement::Instruction(Instruction::new(form, [vector(sums), vector(sums)], line))
}

fn within<'j>(
    sorted: &'j [Jump],
    range: &RangeInclusive<usize>,
    key: fn(&Jump) -> usize,
) -> &'j [Jump] {
    let start = sorted.partition_point(|jump| key(jump) < *range.start());
    &sorted[start..sorted.partition_point(|jump| key(jump) <= *range.end())]
}

/// Whether threads come into a loop only from the statement before it, and go only to the one after.
fn is_closed(
    kernel: &Function,
    range: &RangeInclusive<usize>,
    inner: &[Jump],
    arrivals: &[Jump],
) -> bool {
    let stays = |jump: &Jump| {
        let is_latch = jump.from == *range.end();
        range.contains(&jump.from)
            && range.contains(&jump.to)
            && is_latch == (jump.to == *range.start())
    };
    let statements = kernel.body[range.clone()].iter();
    let mut instructions = statements.filter_map(Statement::instruction);
    instructions.all(|it| it.effects().flow != Flow::Leaves)
        && inner.iter().chain(arrivals).all(stays)
}

/// For each statement of a loop, whether it lies between the ends of one of these jumps.
fn spanned<'j>(range: &RangeInclusive<usize>, jumps: impl Iterator<Item = &'j Jump>) -> Vec<bool> {
    let mut changes = vec![0_isize; range.end() - range.start() + 1];
    for jump in jumps {
        changes[jump.from.min(jump.to) - range.start()] += 1;
        changes[jump.from.max(jump.to) - range.start()] -= 1;
    }
    let depths = changes.into_iter().scan(0, |depth, change| {
        *depth += change;
        Some(*depth > 0)
    });
    depths.collect()
}
