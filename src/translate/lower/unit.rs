//! One LLVM module: its kernels, and the functions and variables that they turn out to need.

use super::*;
use crate::llvm::{self, Value, Visibility};
use crate::services_abi::SERVICES_SYMBOL;
use crate::translate::analysis::reach::CallGraph;
use crate::translate::ir::*;
use crate::translate::library::SERVICES;
use crate::translate::passes::software_shared::Pool;
use crate::translate::passes::stretches;

use rustc_hash::{FxHashMap, FxHashSet};

/// An indirect call would otherwise bring these hidden arguments back, and merely listing the
/// first makes a launch fail without PCIe atomics.
const UNUSED_INPUTS: &[&str] = &[
    "amdgpu-no-hostcall-ptr",
    "amdgpu-no-heap-ptr",
    "amdgpu-no-default-queue",
    "amdgpu-no-completion-action",
];

pub struct Unit<'m> {
    pub b: &'m llvm::Module,
    pub module: &'m Module,
    pub mode: Mode,
    pub pool: Option<&'m Pool>,
    holds_data: bool,
    support: FxHashMap<&'m str, FunctionId>,
    functions: FxHashMap<FunctionId, Value<'m>>,
    variables: FxHashMap<VariableId, Value<'m>>,
    /// The functions that lowering makes for long expansions, by name.
    pub outlined: FxHashMap<String, Value<'m>>,
    dynamic_lds: Option<Value<'m>>,
    unlowered: Vec<FunctionId>,
    uninitialised: Vec<VariableId>,
    /// Who calls whom, support functions included. `None` stands for an indirect call.
    pub calls: FxHashMap<Option<FunctionId>, FxHashSet<Option<FunctionId>>>,
}

/// Lowers kernels into `b`, and gives the stub services that each may use. An error is our bug,
/// since the rehearsal has accepted them.
pub fn lower(
    b: &llvm::Module,
    module: &Module,
    mode: Mode,
    pool: Option<&Pool>,
    kernels: &[KernelJob],
    holds_data: bool,
) -> Result<Vec<u32>, String> {
    let mut unit = Unit {
        pool,
        holds_data,
        ..Unit::new(b, module, mode)
    };
    for (id, variable) in (0..).map(VariableId).zip(&module.variables) {
        if holds_data && (variable.is_host_visible() || variable.origin.name == SERVICES_SYMBOL) {
            unit.variable(id);
        }
    }
    for kernel in kernels {
        let value = unit.declare_kernel(kernel);
        unit.define(kernel.id, value)?;
    }
    while !unit.unlowered.is_empty() || !unit.uninitialised.is_empty() {
        if let Some(id) = unit.uninitialised.pop() {
            unit.initialise(id);
        } else if let Some(id) = unit.unlowered.pop() {
            unit.define(id, unit.functions[&id])?;
        }
    }
    if unit.calls.values().any(|callees| callees.contains(&None)) {
        unit.calls.insert(
            None,
            CallGraph::new(module)
                .address_taken
                .into_iter()
                .map(Some)
                .collect(),
        );
    }
    Ok(kernels
        .iter()
        .map(|kernel| unit.services(kernel.id))
        .collect())
}

pub fn address_space(space: Space) -> u32 {
    match space {
        Space::Global => GLOBAL,
        Space::Const | Space::Param => CONSTANT,
        Space::Shared => LDS,
        Space::Local => PRIVATE,
    }
}

impl<'m> Unit<'m> {
    pub fn new(b: &'m llvm::Module, module: &'m Module, mode: Mode) -> Unit<'m> {
        let support = module
            .function_ids()
            .map(|id| (id, &module.function(id).origin))
            .filter(|(_, origin)| origin.is_support);
        Unit {
            b,
            module,
            mode,
            pool: None,
            holds_data: false,
            support: support
                .map(|(id, origin)| (origin.name.as_str(), id))
                .collect(),
            functions: FxHashMap::default(),
            variables: FxHashMap::default(),
            outlined: FxHashMap::default(),
            dynamic_lds: None,
            unlowered: Vec::new(),
            uninitialised: Vec::new(),
            calls: FxHashMap::default(),
        }
    }

    pub fn support_function(&self, name: &str) -> Lowered<FunctionId> {
        self.support
            .get(name)
            .copied()
            .ok_or_else(|| Reason::unsupported(format!("the name `{name}` is reserved")))
    }

    fn services(&self, kernel: FunctionId) -> u32 {
        let (mut pending, mut reached) = (vec![Some(kernel)], FxHashSet::default());
        while let Some(function) = pending.pop() {
            if reached.insert(function) {
                pending.extend(self.calls.get(&function).into_iter().flatten());
            }
        }
        let is_used = |name| {
            self.support
                .get(name)
                .is_some_and(|&id| reached.contains(&Some(id)))
        };
        SERVICES
            .iter()
            .filter(|(name, _)| is_used(name))
            .fold(0, |services, (_, service)| services | service)
    }

    fn define(&mut self, id: FunctionId, value: Value<'m>) -> Result<(), String> {
        let function = self.module.function(id);
        verify_after(
            "its variant's passes",
            self.module,
            [function],
            Phase::Accepted,
        );
        let lowered = Lowerer::new(self, id, value).lower_body();
        lowered
            .map_err(|reason| format!("in `{}`: {}", function.origin.source_name(), reason.message))
    }

    /// The type in which a value of this PTX type is passed. It depends on the size alone.
    pub fn passed_type(&self, ty: Type) -> llvm::Type<'m> {
        self.b.int(ty.bits())
    }

    pub fn result_type(&self, results: &[llvm::Type<'m>]) -> llvm::Type<'m> {
        if results.is_empty() {
            self.b.void()
        } else {
            self.b.structure(results)
        }
    }

    /// A device function, which is then lowered in its turn.
    pub fn function(&mut self, id: FunctionId) -> Value<'m> {
        if let Some(&value) = self.functions.get(&id) {
            return value;
        }
        let function = self.module.function(id);
        let types = |parameters: &[Parameter]| -> Vec<_> {
            registers_of(parameters)
                .map(|register| self.passed_type(function.type_of(register)))
                .collect()
        };
        let ty = self
            .result_type(&types(&function.results))
            .function(&types(&function.inputs));
        // The prefix keeps LLVM from taking `sin` or `memcpy` for the library's.
        let value = self
            .b
            .add_function(&format!("f.{}", function.origin.name), ty);
        self.set_common_attributes(value);
        if function.origin.is_support {
            // LLVM gives a dynamic stack to a kernel whose callees might recurse.
            self.b.mark(value, "norecurse");
            match function.origin.name.as_str() {
                // It would not inline a call on a failing path, and any call costs a kernel registers.
                "__refat_fail" => self.b.mark(value, "alwaysinline"),
                // Kernels have up to hundreds of assertions, and these are long and never hot.
                "__assertfail" | "vprintf" | "malloc" | "free" => self.b.mark(value, "noinline"),
                name if name.starts_with(stretches::PREFIX) => self.b.mark(value, "noinline"),
                _ => {}
            }
        }
        self.functions.insert(id, value);
        self.unlowered.push(id);
        value
    }

    fn declare_kernel(&mut self, job: &KernelJob) -> Value<'m> {
        let (b, kernel) = (self.b, self.module.function(job.id));
        let mut parameters: Vec<_> = kernel
            .memory_inputs()
            .map(|(_, variable)| (variable.size, variable.align))
            .collect();
        // The stub's extra arguments fill the 8 bytes before the hidden ones, where any function can find them.
        let extra = usize::from(self.mode.wave_per_warp) + usize::from(self.pool.is_some());
        parameters.extend(&[(4, 8), (4, 4)][..extra]);
        let value = b.add_kernel(
            &job.symbol,
            b.void()
                .function(&vec![b.pointer(CONSTANT); parameters.len()]),
        );
        for (index, (size, align)) in parameters.into_iter().enumerate() {
            b.pass_by_reference(value, index, size, align);
        }
        let lanes = if self.mode.wave_per_warp {
            job.max_threads.div_ceil(32) * 64
        } else {
            job.max_threads
        };
        b.set_attribute(value, "amdgpu-flat-work-group-size", &format!("1,{lanes}"));
        self.set_common_attributes(value);
        value
    }

    pub fn set_common_attributes(&self, function: Value<'m>) {
        let b = self.b;
        // Reading address 0 must fault, not let the optimiser delete the path.
        ["convergent", "nounwind", "null_pointer_is_valid"]
            .iter()
            .for_each(|name| b.mark(function, name));
        UNUSED_INPUTS
            .iter()
            .for_each(|name| b.set_attribute(function, name, ""));
        b.set_attribute(function, "uniform-work-group-size", "true");
        b.set_attribute(function, "no-builtins", "");
        if self.mode.flushes {
            b.set_attribute(
                function,
                "denormal-fp-math-f32",
                "preserve-sign,preserve-sign",
            );
        }
    }

    /// The array that follows a kernel's static LDS.
    pub fn dynamic_lds(&mut self) -> Value<'m> {
        let (b, variables) = (self.b, &self.module.variables);
        *self.dynamic_lds.get_or_insert_with(|| {
            let aligns = variables
                .iter()
                .filter(|variable| variable.is_dynamic_shared())
                .map(|variable| variable.align);
            b.add_variable(
                "dynamic.lds",
                b.byte_array(0),
                LDS,
                aligns.fold(16, u32::max),
                Visibility::Protected,
            )
        })
    }

    pub fn borrows(&self, variable: &Variable) -> bool {
        self.module.borrows_data && variable.is_host_visible()
    }

    /// A module variable's address; for a managed or borrowed one, that of the slot which holds its address.
    pub fn variable(&mut self, id: VariableId) -> Value<'m> {
        let (b, variable) = (self.b, &self.module.variables[id.index()]);
        if variable.is_dynamic_shared() {
            return self.dynamic_lds();
        } else if let Some(&value) = self.variables.get(&id) {
            return value;
        }
        let (name, space) = (&variable.origin.name, address_space(variable.space));
        let is_private = variable.space == Space::Shared
            || (variable.origin.is_support && name != SERVICES_SYMBOL);
        let is_defined = is_private || self.holds_data;
        let is_slot = variable.is_managed || self.borrows(variable);
        let ty = match variable.space {
            _ if is_slot => b.byte_array(8),
            Space::Global | Space::Const if is_defined => self
                .initial_value(variable, |_, _| b.pointer(FLAT).zero())
                .ty(),
            _ => b.byte_array(variable.size.max(1)),
        };
        // Programs cast arrays to wider types than they declare.
        let align = variable.align.max(if space == LDS { 1 } else { 16 });
        let value = b.add_variable(
            name,
            ty,
            space,
            align,
            if is_private {
                Visibility::Internal
            } else {
                Visibility::Protected
            },
        );
        self.variables.insert(id, value);
        match variable.space {
            Space::Shared => b.initialise(value, ty.undefined(), false),
            _ if is_defined && is_slot => b.initialise(value, ty.zero(), true),
            _ => self.uninitialised.extend(is_defined.then_some(id)),
        }
        value
    }

    fn initialise(&mut self, id: VariableId) {
        let (b, variable) = (self.b, &self.module.variables[id.index()]);
        let address = |pointer: &StoredPointer| match pointer.target {
            Symbol::Function(id) => self.function(id),
            Symbol::Variable(id) => self.variable(id),
            Symbol::Local(_) => unreachable!("the parser stores no local's address"),
        };
        let targets: Vec<_> = variable.pointers.iter().map(address).collect();
        let value = self.initial_value(variable, |index, offset| {
            targets[index].constant_flat(b).constant_offset(b, offset)
        });
        b.initialise(
            self.variables[&id],
            value,
            variable.is_host_visible() || variable.origin.name == SERVICES_SYMBOL,
        );
    }

    /// `address` gives the constant for each stored pointer, from its number and offset.
    fn initial_value(
        &self,
        variable: &Variable,
        address: impl Fn(usize, i64) -> Value<'m>,
    ) -> Value<'m> {
        let (b, mut fields, mut done) = (self.b, Vec::new(), 0);
        for (index, pointer) in variable.pointers.iter().enumerate() {
            fields.extend([
                b.constant_bytes(&variable.bytes[done..pointer.at as usize]),
                address(index, pointer.offset),
            ]);
            done = pointer.at as usize + 8;
        }
        let zeros = b
            .byte_array(variable.size.max(1) - variable.bytes.len() as u64)
            .zero();
        fields.extend([b.constant_bytes(&variable.bytes[done..]), zeros]);
        b.constant_record(&fields)
    }
}
