//! Optimisation and code generation.

use super::{Family, Gpu, early_loads, idioms, read_only, workarounds};
use crate::llvm::{Binary, Block, Machine, Module, Opcode, Output, Value};
use std::ffi::CStr;

/// Version 6, LLVM's default, needs ROCm 6.3.
const CODE_OBJECT_VERSION: u32 = 500;

/// Lowering keeps each register in memory, where no rewrite could follow it.
const PROMOTING: &str = "always-inline,function(sroa<modify-cfg>)";

/// nvcc has already unrolled and scheduled for a GPU, so this mostly tidies what lowering wrote.
/// Passes that thread jumps are left out: they move the points where a warp's lanes meet again.
/// Each function is tidied once, after its callees are inlined. The last `sroa` takes what
/// `instcombine` uncovers, and `adce` the channels of a texture sample that nothing reads.
const TIDYING: &str = "\
    cgscc(inline,function-attrs,function(\
        sroa<modify-cfg>,early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>,\
        sroa<modify-cfg>,early-cse,adce,simplifycfg)),\
    globaldce,\
    amdgpu-attributor";

/// Accesses are joined here, because the code generator first gives each its own cast of the address.
const JOINING: &str = "infer-alignment,load-store-vectorizer";

/// For GPUs that reach their full rate of singles only with instructions that work on two.
const PAIRING: &str = "slp-vectorizer";
const AFTER_PAIRING: &str = "instcombine<no-verify-fixpoint>";

const OPTIONS: &[&CStr] = &[
    // It comes with a second round of hoisting, which every GPU needs for its LDS addresses.
    c"-amdgpu-sdwa-peephole",
    // These take time, and save no instructions or registers in code that came from PTX.
    c"-amdgpu-disable-unclustered-high-rp-reschedule",
    c"-amdgpu-disable-clustered-low-occupancy-reschedule",
    c"-disable-postra-machine-licm",
    c"-disable-postra-machine-sink",
    c"-disable-constant-hoisting",
    c"-disable-early-taildup",
    c"-disable-tail-duplicate",
    // nvcc has done it, and it takes time in the cube of the number of loops in a row.
    c"-disable-lsr",
];

/// Pairing costs time and registers, so it is tried only where such arithmetic fills a block.
fn is_worth_pairing(block: Block<'_>) -> bool {
    let on_singles = |each: &Value<'_>| {
        is_float_arithmetic(*each) && each.ty().lanes().is_none() && each.ty().bits() == 32
    };
    let arithmetic = block.instructions().filter(on_singles).count();
    arithmetic >= 8 && 3 * arithmetic >= block.instructions().count() - block.phis().count()
}

pub(super) fn is_float_arithmetic(value: Value<'_>) -> bool {
    use Binary::{FAdd, FMul, FSub};
    matches!(value.opcode(), Opcode::Binary(FAdd | FSub | FMul)) || value.is_call_of("llvm.fma")
}

/// The code that decides what becomes of a module, other than LLVM's own and the workarounds.
const SOURCES: [&str; 9] = [
    include_str!("codegen.rs"),
    include_str!("early_loads.rs"),
    include_str!("idioms.rs"),
    include_str!("mode.rs"),
    include_str!("read_only.rs"),
    include_str!("../cycles.rs"),
    include_str!("../llvm/edges.rs"),
    include_str!("../llvm/machine.rs"),
    include_str!("../llvm/rewrite.rs"),
];

pub struct Compiler {
    gpu: Gpu,
    machine: Machine,
}

impl Compiler {
    pub fn new(gpu: Gpu) -> Compiler {
        let options = [OPTIONS, &workarounds::options()].concat();
        Compiler {
            gpu,
            machine: Machine::new(gpu.name, &workarounds::features(gpu), &options),
        }
    }

    pub fn new_module(&self) -> Module {
        let module = Module::new(&self.machine);
        module.set_flag("amdhsa_code_object_version", CODE_OBJECT_VERSION);
        module
    }

    /// Leaves the module as the code generator gets it.
    pub fn optimise(&self, module: &mut Module) -> Result<(), String> {
        self.run_passes(module)
            .map_err(|error| format!("LLVM refused the code: {error}"))
    }

    fn run_passes(&self, module: &mut Module) -> Result<(), String> {
        let machine = &self.machine;
        machine.optimise(module, PROMOTING)?;
        workarounds::before_optimising(module, self.gpu);
        workarounds::guarded(module, self.gpu, |module| machine.optimise(module, TIDYING))?;
        read_only::release(module);
        machine.optimise_functions(module, JOINING, |_| true)?;
        read_only::confine(module);
        if matches!(self.gpu.family, Family::Cdna2 | Family::Cdna3) {
            self.pair(module)?;
        }
        early_loads::hoist(module);
        read_only::expedite(module);
        idioms::simplify(module, self.gpu);
        workarounds::after_optimising(module, self.gpu);
        machine.optimise(module, &workarounds::last_passes())
    }

    fn pair(&self, module: &mut Module) -> Result<(), String> {
        const MARK: &str = "refat-paired";
        let has_work = |function: &Value<'_>| function.blocks().any(is_worth_pairing);
        for function in module.functions().filter(has_work) {
            module.set_attribute(function, MARK, "true");
        }
        let is_marked = |function: Value<'_>| function.attribute(MARK).is_some();
        if !module.functions().any(is_marked) {
            return Ok(());
        }
        let run = |module: &mut Module, passes| {
            self.machine.optimise_functions(module, passes, is_marked)
        };
        run(module, PAIRING)?;
        workarounds::guarded(module, self.gpu, |module| run(module, AFTER_PAIRING))
    }

    pub fn generate(&self, mut module: Module, output: Output) -> Result<Vec<u8>, String> {
        self.optimise(&mut module)?;
        self.machine.generate(module, output)
    }

    /// Everything that determines a module's object, but for the build of LLVM.
    pub fn whole_input(&self, module: &Module) -> Vec<u8> {
        let settings = format!(
            "{}{}{:?}",
            SOURCES.concat(),
            workarounds::sources(),
            self.gpu
        );
        [settings.into_bytes(), module.bitcode()].concat()
    }
}
