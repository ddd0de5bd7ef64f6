//! Which registers need a stack slot. LLVM promotes those, but each access costs time until then.

use crate::llvm::Value;
use crate::translate::analysis::graph::Graph;
use crate::translate::ir::*;
use std::ops::Range;

/// Where a register's value is.
#[derive(Clone, Copy)]
pub enum Slot<'m> {
    /// Not yet mentioned, and needing no memory.
    Fresh,
    /// Its latest value, which dominates all later uses.
    Value(Value<'m>),
    /// It needs a stack slot, which LLVM will promote.
    NeedsMemory,
    Memory(Value<'m>),
    /// Its only definition moves this constant into it.
    Constant(i64),
}

pub fn plan_registers<'m>(function: &Function) -> Vec<Slot<'m>> {
    const UNSEEN: u32 = u32::MAX;
    let count = function.registers.len();
    let (mut slots, mut runs, mut writes) = (
        vec![Slot::Fresh; count],
        vec![UNSEEN; count],
        vec![0u32; count],
    );
    for input in registers_of(&function.inputs) {
        (runs[input.index()], writes[input.index()]) = (0, 1);
    }
    registers_of(&function.results).for_each(|result| slots[result.index()] = Slot::NeedsMemory);
    let (mut run, mut constants) = (0, Vec::new());
    for statement in &function.body {
        let Statement::Instruction(instruction) = statement else {
            run += 1;
            continue;
        };
        instruction.for_each_register(|register| {
            if ![UNSEEN, run].contains(&std::mem::replace(&mut runs[register.index()], run)) {
                slots[register.index()] = Slot::NeedsMemory;
            }
        });
        instruction.for_each_written(|register| {
            writes[register.index()] += 1;
            if instruction.guard.is_some() {
                slots[register.index()] = Slot::NeedsMemory;
            }
        });
        if let (Op::Mov, [Operand::Register(register), Operand::Integer(constant)]) =
            (instruction.op(), &instruction.operands[..])
        {
            constants.push((*register, *constant));
        }
    }
    for (register, constant) in constants
        .into_iter()
        .filter(|(register, _)| writes[register.index()] == 1)
    {
        slots[register.index()] = Slot::Constant(constant);
    }
    slots
}

/// Spares the registers that are written once, before all their uses in the text and on every path.
pub fn spare_single_values(function: &Function, slots: &mut [Slot<'_>]) {
    let graph = Graph::new(function);
    let spans = graph.dominance();
    let mut qualifies = vec![true; slots.len()];
    let parameters = registers_of(&function.inputs).chain(registers_of(&function.results));
    parameters.for_each(|register| qualifies[register.index()] = false);
    let mut dominated: Vec<Option<Range<usize>>> = vec![None; slots.len()];
    for (block, span) in spans.iter().enumerate() {
        for instruction in graph.instructions(block) {
            // Matrix instructions trace their addresses through slots, and would keep a tile from
            // before a label in a wider layout all that way.
            let is_traced = match instruction.op() {
                Op::Cvta => instruction.form.has_any(&["shared"]),
                op => matches!(op, Op::Ldmatrix | Op::Wmma),
            };
            let mut read = |register: Register| {
                let written = dominated[register.index()].as_ref();
                let follows =
                    !span.is_empty() && written.is_some_and(|it| it.contains(&span.start));
                qualifies[register.index()] &= follows && !is_traced;
            };
            instruction.guard.iter().for_each(|it| read(it.predicate));
            instruction.for_each_read(&mut read);
            instruction.for_each_written(|register| {
                let is_first = dominated[register.index()].replace(span.clone()).is_none();
                qualifies[register.index()] &=
                    is_first && instruction.guard.is_none() && !is_traced;
            });
        }
    }
    for (slot, qualifies) in slots.iter_mut().zip(qualifies) {
        if qualifies && matches!(slot, Slot::NeedsMemory) {
            *slot = Slot::Fresh;
        }
    }
}
