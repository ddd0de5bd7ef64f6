//! A function's branches by their places in its text.

use crate::translate::ir::*;

/// A branch's statement and that of one of its targets.
#[derive(Clone, Copy)]
pub struct Jump {
    pub from: usize,
    pub to: usize,
}

/// In the order of their branches.
pub fn jumps(function: &Function) -> Vec<Jump> {
    let mut places = vec![0; function.labels as usize];
    for (at, statement) in function.body.iter().enumerate() {
        if let Statement::Label(label) = statement {
            places[label.index()] = at;
        }
    }
    let mut jumps = Vec::new();
    for (from, statement) in function.body.iter().enumerate() {
        if let Some(instruction) = statement.instruction() {
            instruction.for_each_leaf(|operand| {
                if let Operand::Label(label) = operand {
                    let to = places[label.index()];
                    jumps.push(Jump { from, to });
                }
            });
        }
    }
    jumps
}
