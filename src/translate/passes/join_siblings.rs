//! Lanes that meet from the two sides of a branch are brought to one instruction.
//!
//! From sm_70, a `shfl.sync` in one side of an `if` exchanges values with one in the other side.
//! AMD runs the sides in turn, so they are made to join before the instruction and part after it.
//! That changes nothing where a warp agrees on the branch.

use crate::translate::analysis::divergence::thread_dependent;
use crate::translate::analysis::meetings::{Constants, Forks, Meetings};
use crate::translate::analysis::reach::CallGraph;
use crate::translate::ir::*;
use rustc_hash::FxHashMap;
use std::cell::LazyCell;

/// A branch, and the pairs of statements at which its two sides meet: not taken, then taken.
struct Siblings {
    branch: usize,
    guard: Guard,
    meetings: Vec<[usize; 2]>,
}

pub fn run(module: &mut Module, graph: &CallGraph) {
    let meetings = Meetings::new(module, graph);
    let found: Vec<_> = module
        .function_ids()
        .filter(|&id| meetings.calls.function(id))
        .map(|id| (id, siblings(module.function(id), &meetings)))
        .collect();
    if found.iter().all(|(_, siblings)| siblings.is_empty()) {
        return;
    }
    let diverges = thread_dependent(module, graph);
    for (id, siblings) in found {
        let function = &mut module.functions[id.index()];
        let mut edits = FxHashMap::default();
        for siblings in siblings
            .iter()
            .filter(|siblings| diverges[id.index()][siblings.guard.predicate.index()])
        {
            join(function, siblings, &mut edits);
        }
        let old = std::mem::take(&mut function.body).into_iter().enumerate();
        function.body = old
            .flat_map(|(index, statement)| edits.remove(&index).unwrap_or_else(|| vec![statement]))
            .collect();
    }
}

fn siblings(function: &Function, meeting: &Meetings) -> Vec<Siblings> {
    let body = &function.body;
    let (mut places, mut uses) = (
        vec![0; function.labels as usize],
        vec![0; function.labels as usize],
    );
    for (index, statement) in body.iter().enumerate() {
        match statement {
            Statement::Label(label) => places[label.index()] = index,
            Statement::Instruction(instruction) => instruction.for_each_leaf(|operand| {
                if let Operand::Label(label) = operand {
                    uses[label.index()] += 1;
                }
            }),
        }
    }
    // Where a branch goes, if nothing else leads there.
    let own_target = |branch: &Instruction| {
        let [Operand::Label(label)] = branch.operands[..] else {
            return None;
        };
        let before = body[places[label.index()].checked_sub(1)?].instruction()?;
        let is_cut_off =
            before.guard.is_none() && matches!(before.opcode(), "bra" | "ret" | "exit" | "trap");
        (is_cut_off && uses[label.index()] == 1).then_some(places[label.index()] + 1)
    };
    // The next meeting in straight-line code.
    let next = |mut index: usize| loop {
        let instruction = body[index].instruction()?;
        match (instruction.opcode(), instruction.guard) {
            (_, guard) if meeting.is_at(instruction) => {
                return guard.is_none().then_some((index, instruction));
            }
            ("bra", None) => index = own_target(instruction)?,
            ("bra" | "brx" | "ret" | "exit" | "trap" | "bar" | "barrier", _) => return None,
            _ => index += 1,
        }
    };
    let (constants, forks) = (
        LazyCell::new(|| Constants::new(function)),
        LazyCell::new(|| Forks::new(function)),
    );
    let may_be_partners = |branch: usize, sites: [&Instruction; 2]| {
        let masks = sites.map(|site| meeting.members(site));
        match masks.each_ref().map(|mask| constants.of(mask)) {
            [Some(first), Some(second)] => first == second,
            // A meeting after a loop waits for lanes that leave later, so it must stay outside.
            _ => masks[0] == masks[1] || forks.is_plain(branch),
        }
    };
    let of_branch = |(branch, statement): (usize, &Statement)| {
        let instruction = statement
            .instruction()
            .filter(|instruction| instruction.opcode() == "bra")?;
        let (guard, mut starts, mut meetings) = (
            instruction.guard?,
            [branch + 1, own_target(instruction)?],
            Vec::new(),
        );
        while let [Some((first, a)), Some((second, b))] = starts.map(next)
            && are_alike(function, a, b)
            && may_be_partners(branch, [a, b])
        {
            meetings.push([first, second]);
            starts = [first + 1, second + 1];
        }
        (!meetings.is_empty()).then_some(Siblings {
            branch,
            guard,
            meetings,
        })
    };
    body.iter().enumerate().filter_map(of_branch).collect()
}

fn leaves(operands: &[Operand]) -> Vec<Operand> {
    let mut leaves = Vec::new();
    operands
        .iter()
        .for_each(|operand| operand.for_each_leaf(&mut |leaf| leaves.push(leaf.clone())));
    leaves
}

/// The type of a register that can stand for either operand.
fn common_type(function: &Function, pair: [&Operand; 2]) -> Option<Type> {
    let bits = |operand: &Operand| match operand {
        Operand::Register(register) | Operand::Not(register) => {
            Some(function.type_of(*register).bits())
        }
        Operand::Integer(_) | Operand::Single(_) | Operand::Special(_) => Some(32),
        _ => None,
    };
    let bits = bits(pair[0]).filter(|&first| Some(first) == bits(pair[1]))?;
    Some(if bits == 1 {
        Type::Pred
    } else {
        Type::Bits(bits)
    })
}

pub fn are_alike(function: &Function, a: &Instruction, b: &Instruction) -> bool {
    let (first, second) = (leaves(&a.operands), leaves(&b.operands));
    let can_share = |(a, b)| a == b || common_type(function, [a, b]).is_some();
    a.form == b.form && first.len() == second.len() && first.iter().zip(&second).all(can_share)
}

fn copy(ty: Type, to: &Operand, from: &Operand, line: u32) -> Statement {
    let operands = [to.clone(), from.clone()];
    Statement::Instruction(Instruction::new(&format!("mov{ty}"), operands, line))
}

/// One instruction that stands for several that are alike, and for each of those, the copies that
/// go before it and after it.
pub fn share_operands(
    function: &mut Function,
    sites: &[&Instruction],
) -> (Instruction, Vec<[Vec<Statement>; 2]>) {
    let operands: Vec<_> = sites.iter().map(|site| leaves(&site.operands)).collect();
    let results = operands[0].len() - leaves(sites[0].sources()).len();
    let (mut shared, mut position) = (sites[0].clone(), 0);
    let mut copies = vec![[vec![], vec![]]; sites.len()];
    shared.for_each_leaf_mut(|leaf| {
        let (here, line) = (position, sites[0].line);
        position += 1;
        let each = operands.iter().map(|operands| &operands[here]);
        let other = each.clone().find(|other| *other != leaf);
        let Some(ty) = other.and_then(|other| common_type(function, [leaf, other])) else {
            return;
        };
        *leaf = Operand::Register(function.add_register(ty));
        for (own, [before, after]) in each.zip(&mut copies) {
            if here < results {
                after.push(copy(ty, own, leaf, line))
            } else {
                before.push(copy(ty, leaf, own, line))
            }
        }
    });
    (shared, copies)
}

fn join(
    function: &mut Function,
    siblings: &Siblings,
    edits: &mut FxHashMap<usize, Vec<Statement>>,
) {
    let at = |function: &Function, index: usize| {
        function.body[index]
            .instruction()
            .expect("it was found as one")
            .clone()
    };
    let branch = at(function, siblings.branch);
    let make = |form: &str, operands: Vec<Operand>| Instruction::new(form, operands, branch.line);
    // Either side may overwrite the branch's own predicate.
    let side = function.add_register(Type::Pred);
    let remember = copy(
        Type::Pred,
        &Operand::Register(side),
        &Operand::Register(siblings.guard.predicate),
        branch.line,
    );
    edits.insert(
        siblings.branch,
        vec![remember, Statement::Instruction(branch.clone())],
    );

    for &meeting in &siblings.meetings {
        let [first, second] = meeting.map(|index| at(function, index));
        let (shared, copies) = share_operands(function, &[&first, &second]);
        let [together, apart] = [Label(function.labels), Label(function.labels + 1)];
        function.labels += 2;
        let go = |label| make("bra", vec![Operand::Label(label)]);
        let part = go(apart).guarded(Some(Guard {
            predicate: side,
            value: !siblings.guard.value,
        }));
        let middles = [
            vec![
                Statement::Instruction(go(together)),
                Statement::Label(apart),
            ],
            vec![
                Statement::Label(together),
                Statement::Instruction(shared),
                Statement::Instruction(part),
            ],
        ];
        for (side, middle) in middles.iter().enumerate() {
            edits.insert(
                meeting[side],
                [&copies[side][0][..], middle, &copies[side][1]].concat(),
            );
        }
    }
}
