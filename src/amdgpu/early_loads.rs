//! Issues read-only loads together although branches lie between them, as they do between the
//! elements of unrolled code. A load moves only to a block that runs exactly when its own does.

use super::read_only::is_read_only;
use crate::llvm::{Binary, Block, Module, Opcode, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// The words that may wait in registers for their turn.
const WORDS: u32 = 16;
const BLOCKS_BETWEEN: usize = 16;
const ADDRESS_DEPTH: u32 = 6;

pub fn hoist(b: &Module) {
    for function in b.functions() {
        let mut arrivals = FxHashMap::<_, usize>::default();
        for target in function.blocks().flat_map(Block::successors) {
            *arrivals.entry(target).or_default() += 1;
        }
        let mut passed = FxHashSet::default();
        for home in function.blocks() {
            if !passed.contains(&home) && home.instructions().any(|it| is_read_only(b, it)) {
                passed.extend(gather(b, home, &arrivals));
            }
        }
    }
}

/// Moves loads to the end of `home`, and gives the blocks that it is done with.
fn gather<'m>(
    b: &'m Module,
    home: Block<'m>,
    arrivals: &FxHashMap<Block<'m>, usize>,
) -> FxHashSet<Block<'m>> {
    let (mut later, mut last, mut words) = (FxHashSet::default(), home, 0);
    let mut passed = later.clone();
    while let Some((between, join)) = next_join(last, arrivals).filter(|it| it.1 != home) {
        if between.iter().flat_map(|it| it.instructions()).any(orders) {
            break;
        }
        passed.extend(&between);
        later.extend(between.into_iter().chain([join]));
        for instruction in Vec::from_iter(join.instructions()) {
            if orders(instruction) {
                return passed;
            } else if is_read_only(b, instruction) {
                let ty = instruction.ty();
                let bits = if ty.is_number() { ty.bits() } else { 64 };
                words += (bits * ty.lanes().unwrap_or(1)).div_ceil(32);
                if words > WORDS {
                    return passed;
                }
                let mut moving = Vec::new();
                if can_compute(instruction.operand(0), &later, ADDRESS_DEPTH, &mut moving) {
                    for each in moving.into_iter().chain([instruction]) {
                        b.move_before(each, home.terminator());
                    }
                }
            }
        }
        passed.insert(join);
        last = join;
    }
    passed
}

/// The block where all ways from `start` meet, if no other leads there, and the blocks on the way.
fn next_join<'m>(
    start: Block<'m>,
    arrivals: &FxHashMap<Block<'m>, usize>,
) -> Option<(Vec<Block<'m>>, Block<'m>)> {
    // The blocks that have been reached, with the number of their edges that have not been taken.
    let (mut reached, mut between, mut current) = (Vec::<(_, usize)>::new(), Vec::new(), start);
    while between.len() <= BLOCKS_BETWEEN && current.successors().len() > 0 {
        for target in current.successors() {
            match reached.iter_mut().find(|it| it.0 == target) {
                Some((_, missing)) => *missing -= 1,
                None => reached.push((target, arrivals[&target] - 1)),
            }
        }
        current = reached.remove(reached.iter().position(|it| it.1 == 0)?).0;
        if reached.is_empty() {
            return Some((between, current));
        }
        between.push(current);
    }
    None
}

/// Programs also use these loads for what another thread wrote before a barrier or a fence.
fn orders(instruction: Value<'_>) -> bool {
    instruction.ordering().is_some()
        || instruction.is_call_of_function()
        || instruction.as_assembly().is_some_and(|it| !it.0.is_empty())
        || ["s.barrier", "s.barrier.wait", "wave.barrier", "endpgm"]
            .iter()
            .any(|name| instruction.is_call_of(&format!("llvm.amdgcn.{name}")))
}

/// Lists, in order, what must move for a value to be known before the `later` blocks.
fn can_compute<'m>(
    value: Value<'m>,
    later: &FxHashSet<Block<'m>>,
    depth: u32,
    moving: &mut Vec<Value<'m>>,
) -> bool {
    use Binary::{Add, And, Mul, Or, Shl, Sub};
    if !value.is_instruction() || !later.contains(&value.block()) || moving.contains(&value) {
        return true;
    }
    let is_plain = matches!(
        value.opcode(),
        Opcode::Binary(Add | And | Mul | Or | Shl | Sub)
            | Opcode::Cast(_)
            | Opcode::Offset
            | Opcode::Freeze
    );
    let mut operands = value.operands();
    let can = is_plain && depth > 0 && operands.all(|it| can_compute(it, later, depth - 1, moving));
    moving.push(value);
    can
}
