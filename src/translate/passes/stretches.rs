//! Moves stretches of a kernel with very many branches into functions of their own.
//!
//! Several of LLVM's passes take time in the square of a function's branches. A stretch lies in no
//! loop and concerns no other thread, so its call costs little and changes nothing for the warp.

use crate::translate::analysis::jumps::{Jump, jumps};
use crate::translate::convergence::code::{Code, new_label, only_if, retarget};
use crate::translate::ir::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;
use std::ops::Range;

/// Starts the name of such a function, which must not be inlined again.
pub const PREFIX: &str = "__refat_stretch";

const MOST_IN_A_KERNEL: usize = 768;
const BRANCHES: usize = 128;
const MOST_EXITS: usize = 4;
const MOST_PASSED: usize = 64;

pub fn has_work(kernel: &Function) -> bool {
    let branches = kernel.instructions().filter(|it| it.op() == Op::Bra);
    branches.count() > MOST_IN_A_KERNEL
}

fn can_move(instruction: &Instruction) -> bool {
    let effects = instruction.effects();
    let mut names_local = false;
    instruction.for_each_leaf(|it| names_local |= matches!(it.symbol(), Some(Symbol::Local(_))));
    matches!(effects.flow, Flow::Continues | Flow::Branches)
        && matches!(effects.memory, Memory::Untouched | Memory::Reads | Memory::Writes)
        && effects.meets == Meets::Nobody
        // The carry flag and the stack belong to a function.
        && effects.result == Varies::WithOperands
        && !(instruction.form.has("cc") || instruction.op() == Op::Stackrestore || names_local)
}

/// Each is entered only at its start.
fn find(kernel: &Function) -> Vec<Range<usize>> {
    let (mut arrivals, mut departures) = (FxHashMap::default(), FxHashMap::<_, Vec<_>>::default());
    for Jump { from, to } in jumps(kernel) {
        arrivals.entry(to).or_insert((from, from)).1 = from;
        departures.entry(from).or_default().push(to);
    }
    let (mut found, mut exits) = (Vec::new(), BTreeSet::new());
    let (mut start, mut branches, mut loop_end) = (0, 0, 0);
    for (at, statement) in kernel.body.iter().enumerate() {
        let (first, last) = arrivals.get(&at).copied().unwrap_or((at, 0));
        loop_end = loop_end.max(last);
        exits.remove(&at);
        for &to in departures.get(&at).into_iter().flatten() {
            branches += 1;
            exits.extend((to > at).then_some(to));
        }
        let is_spoilt = first < start || !statement.instruction().is_none_or(can_move);
        let is_full = branches >= BRANCHES && at >= loop_end && exits.len() <= MOST_EXITS;
        if at < start || is_spoilt || is_full {
            found.extend((at >= start && !is_spoilt).then_some(start..at + 1));
            (start, branches) = (loop_end.max(at) + 1, 0);
            exits.clear();
        }
    }
    found
}

pub fn run(module: &mut Module, id: FunctionId) {
    let mut kernel = std::mem::take(&mut module.functions[id.index()]);
    let mut mentions = vec![(usize::MAX, 0); kernel.registers.len()];
    for (at, statement) in kernel.body.iter().enumerate() {
        if let Some(instruction) = statement.instruction() {
            instruction.for_each_register(|register| {
                mentions[register.index()] = (mentions[register.index()].0.min(at), at)
            });
        }
    }
    let (stretches, mut done) = (find(&kernel), 0);
    let old = std::mem::take(&mut kernel.body);
    for stretch in stretches {
        let statements = &old[stretch.clone()];
        let [mut inputs, mut results] = [BTreeSet::new(), BTreeSet::new()];
        for instruction in statements.iter().filter_map(Statement::instruction) {
            let is_older = |it: &Register| mentions[it.index()].0 < stretch.start;
            let lives_on = |it: &Register| mentions[it.index()].1 >= stretch.end;
            instruction.for_each_register(|it| inputs.extend(Some(it).filter(is_older)));
            instruction.for_each_written(|it| results.extend(Some(it).filter(lives_on)));
        }
        if inputs.len() + results.len() > MOST_PASSED {
            continue;
        }
        let (mut callee, exits) = function_of(&kernel, statements, &inputs, &results);
        let callee_id = FunctionId(module.functions.len() as u32);
        callee.origin.name = format!("{PREFIX}{}", callee_id.0);
        module.functions.push(callee);

        let (way, takes) = (kernel.add_register(WAY), kernel.add_register(Type::Pred));
        let mut code = Code(old[done..stretch.start].to_vec());
        let results = results.into_iter().chain([way]).map(Operand::Register);
        let target = Operand::Symbol(Symbol::Function(callee_id), 0);
        let inputs = Operand::list(inputs.into_iter().map(Operand::Register));
        code.add("call", [Operand::list(results), target, inputs]);
        for (number, exit) in (1..).zip(exits) {
            let [takes_it, way] = [takes, way].map(Operand::Register);
            code.add("setp.eq.b32", [takes_it, way, Operand::Integer(number)]);
            code.go(only_if(takes, true), exit);
        }
        kernel.body.extend(code.0);
        done = stretch.end;
    }
    kernel.body.extend_from_slice(&old[done..]);
    module.functions[id.index()] = kernel;
}

const WAY: Type = Type::Bits(32);

/// Its last result is 0 if a thread ran off the end, or counts the labels outside from 1.
fn function_of(
    kernel: &Function,
    statements: &[Statement],
    inputs: &BTreeSet<Register>,
    results: &BTreeSet<Register>,
) -> (Function, Vec<Label>) {
    let mut callee = Function {
        sm: kernel.sm,
        definitions: 1,
        ..Default::default()
    };
    callee.origin.is_support = true;
    let (mut registers, mut labels) = (FxHashMap::default(), FxHashMap::default());
    let mut own = |callee: &mut Function, register| {
        let new = || callee.add_register(kernel.type_of(register));
        *registers.entry(register).or_insert_with(new)
    };
    let mut own_label =
        |callee: &mut Function, label| *labels.entry(label).or_insert_with(|| new_label(callee));
    let (mut code, mut exits, mut placed) =
        (Code::default(), BTreeSet::new(), FxHashSet::default());
    for statement in statements {
        match statement.clone() {
            Statement::Label(label) => {
                placed.insert(label);
                code.label(own_label(&mut callee, label));
            }
            Statement::Instruction(mut instruction) => {
                instruction.rename_registers(|it| own(&mut callee, it));
                retarget(&mut instruction, |label| {
                    exits.insert(label);
                    own_label(&mut callee, label)
                });
                code.push(instruction);
            }
        }
    }
    exits.retain(|label| !placed.contains(label));
    let (way, end) = (callee.add_register(WAY), new_label(&mut callee));
    code.set(way, 0);
    for (number, &exit) in (1..).zip(&exits) {
        code.go(None, end);
        code.label(own_label(&mut callee, exit));
        code.set(way, number);
    }
    code.label(end);
    for &result in results {
        let ty = kernel.type_of(result);
        let (value, copy) = (own(&mut callee, result), callee.add_register(ty));
        code.copy(ty, copy, Operand::Register(value));
        callee.results.push(Parameter::Register(copy));
    }
    code.add("ret", []);
    callee.results.push(Parameter::Register(way));
    callee.inputs = Vec::from_iter(
        inputs
            .iter()
            .map(|&it| Parameter::Register(own(&mut callee, it))),
    );
    callee.body = code.0;
    (callee, Vec::from_iter(exits))
}
