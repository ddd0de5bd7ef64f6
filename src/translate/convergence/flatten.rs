//! Makes a copy of a function that holds all its meetings and waits itself, each meeting in a block
//! of its own.

use super::code::{Code, new_label, only_if, retarget};
use crate::translate::analysis::meetings::is_meeting;
use crate::translate::analysis::reach::CallGraph;
use crate::translate::analysis::summaries::Summaries;
use crate::translate::ir::*;
use rustc_hash::FxHashMap;

/// Calls past either limit stay calls, as recursive ones do.
const MAX_ADDED_STATEMENTS: usize = 1 << 19;
const MAX_DEPTH: usize = 64;

pub struct Flat {
    pub function: Function,
    /// The calls that were left although their lanes interact, by their statements.
    pub opaque_calls: Vec<usize>,
}

struct Inliner<'a> {
    module: &'a Module,
    calls: &'a CallGraph,
    summaries: &'a Summaries,
    flat: Flat,
    code: Code,
    callers: Vec<FunctionId>,
    room: usize,
}

pub fn flatten(
    module: &Module,
    calls: &CallGraph,
    summaries: &Summaries,
    root: FunctionId,
) -> Flat {
    let mut function = module.function(root).clone();
    let body = std::mem::take(&mut function.body);
    let mut inliner = Inliner {
        module,
        calls,
        summaries,
        flat: Flat {
            function,
            opaque_calls: Vec::new(),
        },
        code: Code::default(),
        callers: vec![root],
        room: MAX_ADDED_STATEMENTS,
    };
    // No cycle then holds the first block.
    inliner.cut();
    inliner.cut();
    for statement in body {
        match statement {
            Statement::Instruction(instruction) => inliner.add(instruction),
            label => inliner.code.0.push(label),
        }
    }
    inliner.flat.function.body = inliner.code.0;
    promote_arguments(&mut inliner.flat.function);
    inliner.flat
}

impl Inliner<'_> {
    fn cut(&mut self) {
        let label = new_label(&mut self.flat.function);
        self.code.label(label);
    }

    fn add(&mut self, mut instruction: Instruction) {
        let summaries = self.summaries;
        let interacts = summaries.meets.call(&instruction) || summaries.waits.call(&instruction);
        let returns = instruction.op() == Op::Ret && !self.flat.function.is_kernel;
        let may_leave = instruction.effects().flow == Flow::Leaves && instruction.guard.is_some();
        if !interacts && !returns && !may_leave && !is_meeting(&instruction) {
            return self.code.push(instruction);
        }
        let after = new_label(&mut self.flat.function);
        if let Some(guard) = instruction.guard.take() {
            self.code.go(only_if(guard.predicate, !guard.value), after);
        }
        self.cut();
        match instruction.callee() {
            Some(callee) => self.call(callee, instruction),
            None if interacts => self.call_each_target(instruction, after),
            None => self.code.push(instruction),
        }
        self.code.label(after);
    }

    /// Tries the targets whose lanes interact in turn. What is left of the call reaches the others.
    fn call_each_target(&mut self, call: Instruction, after: Label) {
        let (results, pointer, arguments) = call.as_call().expect("it is a call");
        for &target in &self.calls.address_taken {
            let callee = self.module.function(target);
            let agree = |operands: &[Operand], parameters: &[Parameter]| {
                let given = operands.iter().map(|it| it.register());
                let given = given.map(|it| it.map(|it| self.flat.function.type_of(it).bits()));
                given.eq(registers_of(parameters).map(|it| Some(callee.type_of(it).bits())))
            };
            if !self.summaries.has_lanes_that_interact(target)
                || !agree(results, &callee.results)
                || !agree(arguments, &callee.inputs)
            {
                continue;
            }
            let function = &mut self.flat.function;
            let [address, is_it] = [Type::Bits(64), Type::Pred].map(|it| function.add_register(it));
            let (next, name) = (
                new_label(function),
                Operand::Symbol(Symbol::Function(target), 0),
            );
            self.code.copy(Type::Bits(64), address, name.clone());
            let [test, address] = [is_it, address].map(Operand::Register);
            self.code
                .add("setp.eq.b64", [test, address, pointer.clone()]);
            self.code.go(only_if(is_it, false), next);
            self.cut();
            let mut direct = call.clone();
            direct.operands[1] = name;
            self.call(target, direct);
            self.cut();
            self.code.go(None, after);
            self.code.label(next);
        }
        self.code.push(call);
    }

    fn call(&mut self, id: FunctionId, call: Instruction) {
        let callee = self.module.function(id);
        if self.callers.contains(&id)
            || self.callers.len() > MAX_DEPTH
            || callee.body.len() > self.room
        {
            self.flat.opaque_calls.push(self.code.0.len());
            return self.code.push(call);
        }
        self.room -= callee.body.len();
        let function = &mut self.flat.function;
        let [registers, locals] =
            [function.registers.len(), function.locals.len()].map(|it| it as u32);
        let labels = function.labels;
        function.registers.extend(&callee.registers);
        function.locals.extend(callee.locals.iter().cloned());
        function.labels += callee.labels;
        let (end, own) = (new_label(function), |it: Register| {
            Register(it.0 + registers)
        });
        let allocates = callee.instructions().any(|it| it.op() == Op::Alloca);
        let stack = allocates.then(|| Operand::Register(function.add_register(Type::Bits(64))));
        stack
            .iter()
            .for_each(|it| self.code.add("stacksave.u64", [it.clone()]));
        let (results, _, arguments) = call.as_call().expect("it is a call");
        for (input, argument) in registers_of(&callee.inputs).zip(arguments) {
            self.code
                .copy(callee.type_of(input), own(input), argument.clone());
        }
        self.callers.push(id);
        for statement in &callee.body {
            let mut instruction = match statement {
                Statement::Label(label) => {
                    self.code.label(Label(label.0 + labels));
                    continue;
                }
                Statement::Instruction(instruction) => instruction.clone(),
            };
            // Messages name lines of the caller's own part.
            instruction.line = call.line;
            retarget(&mut instruction, |label| Label(label.0 + labels));
            renumber(&mut instruction, own, locals);
            match instruction.op() {
                Op::Ret => self.code.go(instruction.guard, end),
                _ => self.add(instruction),
            }
        }
        self.callers.pop();
        self.code.label(end);
        stack
            .into_iter()
            .for_each(|it| self.code.add("stackrestore.u64", [it]));
        for (result, given) in registers_of(&callee.results).zip(results) {
            let (ty, value) = (callee.type_of(result), Operand::Register(own(result)));
            given
                .register()
                .into_iter()
                .for_each(|it| self.code.copy(ty, it, value.clone()));
        }
    }
}

fn renumber(instruction: &mut Instruction, own: impl Fn(Register) -> Register, locals: u32) {
    instruction.rename_registers(own);
    instruction.for_each_leaf_mut(|operand| {
        if let Some(Symbol::Local(id)) = operand.symbol_mut() {
            id.0 += locals;
        }
    });
}

/// The variable that an instruction loads or stores whole, and the value.
fn whole_access<'a>(
    function: &Function,
    access: &'a Instruction,
) -> Option<(LocalId, &'a Operand)> {
    let (value, address) = match (access.op(), &access.operands[..]) {
        (Op::Ld, [value, Operand::Address(at)]) | (Op::St, [Operand::Address(at), value]) => {
            (value, at)
        }
        _ => return None,
    };
    let Address {
        symbol: Some(Symbol::Local(id)),
        register: None,
        offset: 0,
    } = *address
    else {
        return None;
    };
    let (variable, ty) = (&function.locals[id.index()], access.form.types().next()?);
    let fits = match value {
        Operand::Register(register) => function.type_of(*register).bits() == ty.bits(),
        other => matches!(other, Operand::Integer(_)) && !ty.is_float(),
    };
    let is_whole = matches!(variable.size, 4 | 8) && variable.size == u64::from(ty.bytes());
    (fits && is_whole && variable.space == Space::Local).then_some((id, value))
}

/// Arguments and results pass through small variables. As registers, their values can be followed.
fn promote_arguments(function: &mut Function) {
    let mut can_promote = vec![true; function.locals.len()];
    for instruction in function.instructions() {
        let is_whole = whole_access(function, instruction).is_some();
        instruction.for_each_leaf(|operand| {
            if let Some(Symbol::Local(id)) = operand.symbol() {
                can_promote[id.index()] &= is_whole;
            }
        });
    }
    let mut registers = FxHashMap::default();
    function.rewrite(|function, instruction, out| {
        let access = whole_access(function, &instruction);
        let Some((id, value)) = access.filter(|(id, _)| can_promote[id.index()]) else {
            return out.push(instruction);
        };
        let ty = Type::Bits(8 * function.locals[id.index()].size as u32);
        let register = *registers
            .entry(id)
            .or_insert_with(|| function.add_register(ty));
        let mut operands = [value.clone(), Operand::Register(register)];
        if instruction.op() == Op::St {
            operands.reverse();
        }
        let copy = Instruction::new(&format!("mov{ty}"), operands, instruction.line);
        out.push(copy.guarded(instruction.guard));
    });
}
