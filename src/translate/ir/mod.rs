//! The one representation of PTX that the parser makes, the passes edit and lowering reads.
//!
//! It stays close to the text. Names are resolved to handles, nested blocks are flattened, vector
//! registers are split, and every body ends in `ret`. An instruction is its [`Form`] and operands,
//! whatever the opcode: meaning is given to it only by lowering, so PTX that has no translation
//! still parses, and is refused at its own line.

mod fault;
mod form;
mod op;
mod operand;
mod print;
mod special;
mod types;
mod verify;

pub use fault::{Category, Fault, Reason, Span};
pub use form::{Form, Modifier};
pub use op::{Effects, Flow, Meets, Memory, Op, Varies};
pub use operand::{Address, Brackets, Operand, Symbol};
pub use print::Printer;
pub use special::{Sameness, Special};
pub use types::{Space, Type};
pub use verify::{Phase, verify, verify_after};

use std::sync::Arc;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);
        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

handles! {
    /// Indexes [`Module::functions`].
    FunctionId,
    /// Indexes [`Module::variables`].
    VariableId,
    /// Indexes [`Function::locals`].
    LocalId,
    /// Indexes [`Function::registers`].
    Register,
    /// One of a function's [`Function::labels`].
    Label
}

#[derive(Clone, Default)]
pub struct Module {
    pub functions: Vec<Function>,
    /// The variables in global, constant and shared memory, wherever they were declared.
    pub variables: Vec<Variable>,
    /// It is the piece of a program that defines the variables. The text says `.target …, data`.
    pub holds_data: bool,
    /// What it defines are only slots with the addresses of another code object's variables. The
    /// text says `.target …, data, borrowed`.
    pub borrows_data: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Linkage {
    /// Known to its own part alone.
    #[default]
    Static,
    /// Declared here and defined elsewhere.
    Extern,
    Weak,
    Visible,
}

/// A symbol's names and where it came from.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// Unique in the module.
    pub name: String,
    /// The name in its source, where linking had to change it.
    pub source_name: Option<String>,
    pub linkage: Linkage,
    pub part: usize,
    pub line: u32,
    /// It belongs to the support library or to a pass, and every object gets its own copy.
    pub is_support: bool,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub origin: Origin,
    pub space: Space,
    pub size: u64,
    pub align: u32,
    /// The first bytes of its value. The rest is zero.
    pub bytes: Vec<u8>,
    /// The 8-byte addresses in its value, in order of offset.
    pub pointers: Vec<StoredPointer>,
    pub is_managed: bool,
    /// For a `.texref`, `.samplerref` or `.surfref`, that word. The variable holds an 8-byte handle.
    pub opaque: Option<&'static str>,
    pub fault: Option<Fault>,
}

#[derive(Clone, Copy, Debug)]
pub struct StoredPointer {
    pub at: u64,
    pub target: Symbol,
    pub offset: i64,
}

#[derive(Clone, Default)]
pub struct Function {
    pub origin: Origin,
    pub is_kernel: bool,
    /// The SM number of its part.
    pub sm: u32,
    /// How many parts define it.
    pub definitions: u32,
    pub results: Vec<Parameter>,
    pub inputs: Vec<Parameter>,
    pub max_block: Option<[u32; 3]>,
    pub required_block: Option<[u32; 3]>,
    /// The type of each register.
    pub registers: Vec<Type>,
    /// Its `.param` and `.local` variables.
    pub locals: Vec<Variable>,
    pub labels: u32,
    /// Empty for a declaration.
    pub body: Vec<Statement>,
    pub faults: Vec<Fault>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    Register(Register),
    Memory(LocalId),
}

#[derive(Clone, Debug)]
pub enum Statement {
    Label(Label),
    Instruction(Instruction),
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub form: Arc<Form>,
    pub guard: Option<Guard>,
    /// A `call` has three: a list of results, the target, and a list of arguments.
    pub operands: Vec<Operand>,
    /// For messages only, since any number of instructions may share it.
    pub line: u32,
}

/// The instruction runs only where the predicate has this value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard {
    pub predicate: Register,
    pub value: bool,
}

impl Module {
    pub fn function(&self, id: FunctionId) -> &Function {
        &self.functions[id.index()]
    }

    pub fn function_ids(&self) -> impl Iterator<Item = FunctionId> + use<> {
        (0..self.functions.len() as u32).map(FunctionId)
    }

    /// The kernels that it defines.
    pub fn kernels(&self) -> Vec<FunctionId> {
        self.function_ids()
            .filter(|&id| self.function(id).is_kernel && self.function(id).is_defined())
            .collect()
    }

    pub fn function_named(&self, name: &str) -> Option<FunctionId> {
        self.function_ids()
            .find(|&id| self.function(id).origin.name == name)
    }

    pub fn variable_named(&self, name: &str) -> Option<VariableId> {
        self.variables
            .iter()
            .position(|variable| variable.origin.name == name)
            .map(|index| VariableId(index as u32))
    }

    pub fn add_variable(&mut self, variable: Variable) -> VariableId {
        self.variables.push(variable);
        VariableId(self.variables.len() as u32 - 1)
    }

    /// The variable that a symbol names within a function.
    pub fn variable_of<'a>(
        &'a self,
        function: &'a Function,
        symbol: Symbol,
    ) -> Option<&'a Variable> {
        symbol.variable(&function.locals, &self.variables)
    }
}

impl Origin {
    pub fn source_name(&self) -> &str {
        self.source_name.as_deref().unwrap_or(&self.name)
    }
}

impl Variable {
    pub fn new(origin: Origin, space: Space, size: u64, align: u32) -> Variable {
        let (bytes, pointers) = Default::default();
        Variable {
            origin,
            space,
            size,
            align,
            bytes,
            pointers,
            is_managed: false,
            opaque: None,
            fault: None,
        }
    }

    /// Whether the host can ask for it by name.
    pub fn is_host_visible(&self) -> bool {
        let is_defined = self.origin.linkage != Linkage::Extern && self.fault.is_none();
        is_defined && self.space != Space::Shared && !self.origin.is_support
    }

    /// An `.extern .shared` array, whose size is given at launch.
    pub fn is_dynamic_shared(&self) -> bool {
        self.space == Space::Shared && self.origin.linkage == Linkage::Extern
    }
}

impl Function {
    pub fn is_defined(&self) -> bool {
        !self.body.is_empty()
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.body.iter().filter_map(Statement::instruction)
    }

    pub fn instructions_mut(&mut self) -> impl Iterator<Item = &mut Instruction> {
        self.body
            .iter_mut()
            .filter_map(|statement| match statement {
                Statement::Instruction(instruction) => Some(instruction),
                Statement::Label(_) => None,
            })
    }

    /// The threads that a kernel's launch bounds allow, if it has any.
    pub fn declared_threads(&self) -> Option<u32> {
        let block = self.required_block.or(self.max_block)?;
        let threads = block.into_iter().fold(1, u32::saturating_mul);
        Some(threads.min(super::MAX_THREADS))
    }

    /// A kernel's parameters.
    pub fn memory_inputs(&self) -> impl Iterator<Item = (LocalId, &Variable)> {
        self.inputs.iter().filter_map(|parameter| match *parameter {
            Parameter::Memory(id) => Some((id, &self.locals[id.index()])),
            Parameter::Register(_) => None,
        })
    }

    /// A device function's last input, if that is an array of any length.
    pub fn unsized_input(&self) -> Option<LocalId> {
        match *self.inputs.last()? {
            Parameter::Memory(id) if !self.is_kernel && self.locals[id.index()].size == 0 => {
                Some(id)
            }
            _ => None,
        }
    }

    pub fn add_register(&mut self, ty: Type) -> Register {
        self.registers.push(ty);
        Register(self.registers.len() as u32 - 1)
    }

    pub fn type_of(&self, register: Register) -> Type {
        self.registers[register.index()]
    }

    /// Replaces each instruction with those that `edit` pushes.
    pub fn rewrite(
        &mut self,
        mut edit: impl FnMut(&mut Function, Instruction, &mut Vec<Instruction>),
    ) {
        let old = std::mem::take(&mut self.body);
        let (mut body, mut made) = (Vec::with_capacity(old.len()), Vec::new());
        for statement in old {
            match statement {
                Statement::Instruction(instruction) => {
                    edit(self, instruction, &mut made);
                    body.extend(made.drain(..).map(Statement::Instruction));
                }
                label => body.push(label),
            }
        }
        self.body = body;
    }

    /// Puts instructions at the start of the body.
    pub fn prepend(&mut self, instructions: impl IntoIterator<Item = Instruction>) {
        self.body
            .splice(..0, instructions.into_iter().map(Statement::Instruction));
    }
}

/// The registers among parameters: all of a device function's, once it is normalised.
pub fn registers_of(parameters: &[Parameter]) -> impl Iterator<Item = Register> {
    parameters.iter().filter_map(|parameter| match parameter {
        Parameter::Register(register) => Some(*register),
        Parameter::Memory(_) => None,
    })
}

impl Statement {
    pub fn instruction(&self) -> Option<&Instruction> {
        match self {
            Statement::Instruction(instruction) => Some(instruction),
            Statement::Label(_) => None,
        }
    }
}

impl Instruction {
    pub fn new(form: &str, operands: impl Into<Vec<Operand>>, line: u32) -> Instruction {
        Instruction {
            form: Arc::new(Form::new(form)),
            guard: None,
            operands: operands.into(),
            line,
        }
    }

    pub fn guarded(self, guard: Option<Guard>) -> Instruction {
        Instruction { guard, ..self }
    }

    pub fn op(&self) -> Op {
        self.form.op()
    }

    pub fn effects(&self) -> Effects {
        self.form.effects()
    }

    pub fn fault(&self, reason: Reason) -> Fault {
        reason.at(self.line)
    }

    fn destination_count(&self) -> usize {
        match self.operands.first() {
            None | Some(Operand::Address(_) | Operand::Group(Brackets::Lookup, _)) => 0,
            Some(_) => self.effects().writes_first_operand.into(),
        }
    }

    pub fn sources(&self) -> &[Operand] {
        &self.operands[self.destination_count()..]
    }

    pub fn for_each_written(&self, mut visit: impl FnMut(Register)) {
        for operand in &self.operands[..self.destination_count()] {
            operand.for_each_register(&mut visit);
        }
    }

    /// Visits the registers of the sources; not the guard.
    pub fn for_each_read(&self, mut visit: impl FnMut(Register)) {
        for operand in self.sources() {
            operand.for_each_register(&mut visit);
        }
    }

    /// Visits the operands that are not groups, inside groups too.
    pub fn for_each_leaf(&self, mut visit: impl FnMut(&Operand)) {
        self.operands
            .iter()
            .for_each(|operand| operand.for_each_leaf(&mut visit));
    }

    pub fn for_each_leaf_mut(&mut self, mut visit: impl FnMut(&mut Operand)) {
        self.operands
            .iter_mut()
            .for_each(|operand| operand.for_each_leaf_mut(&mut visit));
    }

    /// Visits every register that it mentions, the guard too.
    pub fn for_each_register(&self, mut visit: impl FnMut(Register)) {
        self.guard.iter().for_each(|guard| visit(guard.predicate));
        self.for_each_leaf(|leaf| leaf.register().into_iter().for_each(&mut visit));
    }

    pub fn rename_registers(&mut self, mut rename: impl FnMut(Register) -> Register) {
        if let Some(guard) = &mut self.guard {
            guard.predicate = rename(guard.predicate);
        }
        self.for_each_leaf_mut(|operand| {
            if let Operand::Register(register)
            | Operand::Not(register)
            | Operand::Part { register, .. }
            | Operand::Address(Address {
                register: Some(register),
                ..
            }) = operand
            {
                *register = rename(*register);
            }
        });
    }

    /// The first address operand.
    pub fn address(&self) -> Option<Address> {
        self.operands.iter().find_map(|operand| match operand {
            Operand::Address(address) => Some(*address),
            _ => None,
        })
    }

    pub fn address_mut(&mut self) -> Option<&mut Address> {
        self.operands.iter_mut().find_map(|operand| match operand {
            Operand::Address(address) => Some(address),
            _ => None,
        })
    }

    /// The results, target and arguments of a call.
    pub fn as_call(&self) -> Option<(&[Operand], &Operand, &[Operand])> {
        match &self.operands[..] {
            [
                Operand::Group(Brackets::List, results),
                target,
                Operand::Group(Brackets::List, arguments),
            ] if self.op() == Op::Call => Some((results, target, arguments)),
            _ => None,
        }
    }

    /// The function that a direct call names.
    pub fn callee(&self) -> Option<FunctionId> {
        match self.as_call()?.1 {
            Operand::Symbol(Symbol::Function(id), 0) => Some(*id),
            _ => None,
        }
    }
}
