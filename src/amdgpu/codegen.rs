//! Optimisation and code generation.

use super::{Family, Gpu};
use crate::llvm::{Machine, Module, Output};

/// Version 6, LLVM's default, needs ROCm 6.3.
const CODE_OBJECT_VERSION: u32 = 500;

/// nvcc has already unrolled and scheduled for a GPU, so this mostly tidies what lowering wrote.
/// Passes that thread jumps are left out: they move the points where a warp's lanes meet again.
/// Each function is tidied once, after its callees are inlined. The last `sroa` takes what
/// `instcombine` uncovers, and `adce` the channels of a texture sample that nothing reads. Accesses
/// are joined here, because the code generator first gives each its own cast of the address.
/// The attributor drops the hidden kernel arguments that nothing reads.
const PIPELINE: &str = "always-inline,\
    function(sroa<modify-cfg>),\
    cgscc(inline,function-attrs,function(\
        sroa<modify-cfg>,early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>,\
        sroa<modify-cfg>,early-cse,adce,simplifycfg)),\
    globaldce,\
    function(infer-alignment,load-store-vectorizer),\
    amdgpu-attributor";

/// For GPUs that reach their full rate of singles only with instructions that work on two.
const PAIRING: &str = "slp-vectorizer,instcombine<no-verify-fixpoint>";

/// Pairing costs time and registers, so it is tried only where such arithmetic fills a block.
fn is_worth_pairing(arithmetic: usize, instructions: usize) -> bool {
    arithmetic >= 8 && 3 * arithmetic >= instructions
}

/// LLVM's scheduler takes more than linear time over a block, and unrolled loops make blocks of
/// many thousand instructions. Those above this length are scheduled in stretches.
const LONGEST_WHOLE_BLOCK: usize = 1000;
/// A stretch of this length still has room to hide a load's latency.
const SCHEDULED_TOGETHER: usize = 400;

/// The code that decides what becomes of a module, other than LLVM's own.
const SOURCES: [&str; 3] = [
    include_str!("codegen.rs"),
    include_str!("../llvm/machine.rs"),
    include_str!("../llvm/blocks.rs"),
];

pub struct Compiler {
    gpu: Gpu,
    machine: Machine,
}

impl Compiler {
    pub fn new(gpu: Gpu) -> Compiler {
        // LLVM 22 can miscompile copies between 16-bit registers, so it is kept from using them.
        let features = if gpu.is_wave64() {
            ""
        } else {
            "+wavefrontsize32,-real-true16"
        };
        Compiler {
            gpu,
            machine: Machine::new(gpu.name, features),
        }
    }

    pub fn new_module(&self) -> Module {
        let module = Module::new(&self.machine);
        module.set_flag("amdhsa_code_object_version", CODE_OBJECT_VERSION);
        module
    }

    pub fn optimise(&self, module: &mut Module) -> Result<(), String> {
        let mut optimised = self.machine.optimise(module, PIPELINE);
        if optimised.is_ok() && matches!(self.gpu.family, Family::Cdna2 | Family::Cdna3) {
            optimised = self
                .machine
                .optimise_arithmetic(module, PAIRING, is_worth_pairing);
            module.split_negations();
        }
        optimised.map_err(|error| format!("LLVM refused the code: {error}"))
    }

    pub fn generate(&self, mut module: Module, output: Output) -> Result<Vec<u8>, String> {
        self.optimise(&mut module)?;
        module.pin_phi_operands();
        module.break_long_blocks(LONGEST_WHOLE_BLOCK, SCHEDULED_TOGETHER, || {
            module.intrinsic("llvm.amdgcn.sched.barrier", &[], &[module.int(32).zero()]);
        });
        self.machine.generate(module, output)
    }

    /// Everything that determines a module's object, but for the build of LLVM.
    pub fn whole_input(&self, module: &Module) -> Vec<u8> {
        let settings = format!("{}{:?}", SOURCES.concat(), self.gpu);
        [settings.into_bytes(), module.bitcode()].concat()
    }
}
