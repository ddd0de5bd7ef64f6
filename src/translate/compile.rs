//! Compiles a piece, lowering the kernels that agree together.

use super::analysis::reach::CallGraph;
use super::analysis::summaries::Summaries;
use super::convergence::Lanes;
use super::ir::{FunctionId, Module};
use super::lower::{self, KernelJob};
use super::passes::{
    self, near_atomics, resident_sums, software_barriers, software_shared, stretches,
};
use super::variants::{self, Group, MAX_THREADS_WITH_WAVE_PER_WARP};
use super::{CompiledPiece, MAX_THREADS, ObjectCache, Options, Source, Stage, library};
use crate::amdgpu::{self, Compiler, Family, Gpu};
use crate::image::Variant;
use crate::llvm::{self, Output};
use std::borrow::Cow;
use std::cell::LazyCell;

/// Allowing 1024 threads caps a kernel's registers. This many leave it nearly all of them.
const THREADS_WITHOUT_SPILLS: u32 = 256;

struct Job<'a> {
    module: Module,
    graph: CallGraph,
    gpu: Gpu,
    options: &'a Options,
    compiler: Compiler,
}

struct Lowered {
    code: llvm::Module,
    /// The services of each kernel, and its symbol and bounds.
    kernels: Vec<(KernelJob, u32)>,
    static_slot_bytes: u32,
}

/// Compiles the text of a piece. LLVM may end the process, so this runs in a worker.
pub fn compile_piece(
    text: &str,
    gpu: Gpu,
    options: &Options,
    cache: Option<&dyn ObjectCache>,
) -> Result<CompiledPiece, String> {
    let job = Job::new(text, gpu, options)?;
    let kernels = job.module.kernels();
    let mut piece = CompiledPiece {
        objects: Vec::new(),
        variants: vec![Vec::new(); kernels.len()],
    };
    let mut pending = job.groups()?;
    pending.reverse();
    while let Some(group) = pending.pop() {
        let lowered = job.lower(&group)?;
        let object = job.object(lowered.code, cache)?;
        let resources =
            amdgpu::resources(&object).ok_or("LLVM wrote an object without metadata")?;
        let mut spilling = Vec::new();
        for (kernel, services) in lowered.kernels {
            let used = resources
                .get(&kernel.symbol)
                .ok_or_else(|| format!("LLVM dropped `{}`", kernel.symbol))?;
            let variant = Variant {
                symbol: kernel.symbol,
                max_threads: kernel.max_threads,
                max_dynamic_shared_bytes: job.dynamic_limit(&group, kernel.id, used.lds_bytes),
                wave_per_warp: group.mode.wave_per_warp,
                needs_whole_warps: group.whole_warps,
                near_pointers: Vec::new(),
                software_shared: group.in_pool,
                static_slot_bytes: lowered.static_slot_bytes,
                services,
                dynamic_stack: used.dynamic_stack,
                fixed_stack_bytes: used.stack_bytes,
            };
            let variants = &mut piece.variants[kernels
                .binary_search(&kernel.id)
                .expect("it is of this piece")];
            variants.insert(
                if group.max_threads < MAX_THREADS {
                    0
                } else {
                    variants.len()
                },
                variant,
            );
            let is_unbounded = job.module.function(kernel.id).declared_threads().is_none();
            if used.spills
                && is_unbounded
                && group.is_first
                && !group.in_pool
                && !job.uses_pointers(kernel.id)
            {
                spilling.push(kernel.id);
            }
        }
        if !spilling.is_empty() {
            pending.push(Group {
                kernels: spilling,
                holds_data: false,
                is_first: false,
                suffix: format!("{}.256", group.suffix),
                max_threads: THREADS_WITHOUT_SPILLS,
                ..group
            });
        }
        piece.objects.push(object);
    }
    for (&kernel, variants) in kernels.iter().zip(&mut piece.variants) {
        let pointers = near_atomics::pointers(&job.module, kernel, gpu);
        let near = |far: &Variant| Variant {
            symbol: format!("{}{}", far.symbol, Variant::NEAR_SUFFIX),
            near_pointers: pointers.clone(),
            ..far.clone()
        };
        if !pointers.is_empty() {
            variants.extend(Vec::from_iter(variants.iter().map(near)));
        }
    }
    Ok(piece)
}

/// Shows a stage of a piece's compilation. Runs in a worker too.
pub fn show_piece(text: &str, gpu: Gpu, options: &Options, stage: Stage) -> Result<String, String> {
    let job = Job::new(text, gpu, options)?;
    if let Stage::Passes = stage {
        let text = |group: &Group| job.adapted(group).map(|module| module.text());
        return text(&job.groups()?[0]);
    }
    let show = |group: &Group| {
        let mut code = job.lower(group)?.code;
        match stage {
            Stage::Assembly => {
                let text = job.compiler.generate(code, Output::Assembly)?;
                Ok(String::from_utf8_lossy(&text).into_owned())
            }
            _ => job.compiler.optimise(&mut code).map(|()| code.text()),
        }
    };
    job.groups()?.iter().map(show).collect()
}

impl<'a> Job<'a> {
    fn new(text: &str, gpu: Gpu, options: &'a Options) -> Result<Job<'a>, String> {
        let module = library::load(&[Source {
            text: text.as_bytes(),
            ptxas_options: "",
        }]);
        let mut module = module
            .map_err(|refusal| format!("a piece does not parse: {}", refusal.reason.message))?;
        passes::prepare(&mut module);
        let graph = CallGraph::new(&module);
        Ok(Job {
            graph,
            module,
            gpu,
            options,
            compiler: Compiler::new(gpu),
        })
    }

    fn uses_pointers(&self, kernel: FunctionId) -> bool {
        self.graph.reached_from(&[kernel]).uses_function_pointers
    }

    fn groups(&self) -> Result<Vec<Group>, String> {
        variants::groups(&self.module, &self.graph, self.gpu, self.options)
            .map_err(|it| it.reason.message)
    }

    /// The module with the marks, schedulers and software barriers that a group needs.
    fn adapted(&self, group: &Group) -> Result<Cow<'_, Module>, String> {
        let (layout, barriers) = (group.layout(), group.mode.software_barriers);
        let mut module =
            variants::with_exposed_barriers(&self.module, &group.kernels, layout, barriers);
        for &kernel in &group.kernels {
            for (statement, pointers) in near_atomics::candidates(&module, kernel, self.gpu) {
                let kernel = &mut module.to_mut().functions[kernel.index()];
                near_atomics::mark(kernel, statement, &pointers);
            }
        }
        let wanted = group
            .kernels
            .iter()
            .filter(|kernel| group.scheduled.contains(kernel));
        let lanes = LazyCell::new(|| Lanes::new(&module));
        let scheduled = wanted.map(|&kernel| Ok((kernel, lanes.scheduled(kernel, layout)?)));
        let scheduled: Result<Vec<_>, super::ir::Fault> = scheduled.collect();
        drop(lanes);
        for (kernel, function) in scheduled.map_err(|fault| fault.reason.message)? {
            if let Some(function) = function {
                module.to_mut().functions[kernel.index()] = function;
            }
        }
        self.keep_sums_resident(&mut module, group);
        for &kernel in group
            .kernels
            .iter()
            .filter(|_| barriers != 0 && !layout.is_paired)
        {
            software_barriers::run(module.to_mut(), kernel);
        }
        Ok(module)
    }

    fn keep_sums_resident(&self, module: &mut Cow<'_, Module>, group: &Group) {
        let layout = group.layout();
        let has_unit = match self.gpu.family {
            Family::Rdna3 | Family::Rdna4 => true,
            Family::Cdna2 | Family::Cdna3 => layout.is_paired,
            Family::Cdna1 | Family::Rdna2 => false,
        };
        let summaries = LazyCell::new(|| Summaries::new(&self.module, &self.graph));
        // Lanes that take turns would not be together where a loop begins.
        let plain = group
            .kernels
            .iter()
            .filter(|it| !group.scheduled.contains(it));
        for &id in plain {
            let kernel = module.function(id);
            if has_unit && resident_sums::has_work(kernel) {
                let parting = match layout.is_paired {
                    true => resident_sums::parting_branches(kernel, &summaries, layout.whole_warps),
                    false => Default::default(),
                };
                resident_sums::run(&mut module.to_mut().functions[id.index()], &parting);
            }
        }
    }

    fn lower(&self, group: &Group) -> Result<Lowered, String> {
        let mut module = self.adapted(group)?;
        let pool = group.in_pool.then(|| {
            software_shared::run(module.to_mut(), &group.kernels, self.options.check_shared)
        });
        for &kernel in &group.kernels {
            if !group.in_pool && stretches::has_work(module.function(kernel)) {
                stretches::run(module.to_mut(), kernel);
            }
        }
        let limit = if group.mode.wave_per_warp {
            MAX_THREADS_WITH_WAVE_PER_WARP
        } else {
            MAX_THREADS
        };
        let describe = |&id: &FunctionId| {
            let kernel = module.function(id);
            let max_threads = kernel
                .declared_threads()
                .unwrap_or(group.max_threads)
                .min(limit);
            KernelJob {
                id,
                symbol: format!("{}{}", kernel.origin.name, group.suffix),
                max_threads,
            }
        };
        let kernels: Vec<_> = group.kernels.iter().map(describe).collect();
        let code = self.compiler.new_module();
        let services = lower::lower(
            &code,
            &module,
            group.mode,
            pool.as_ref(),
            &kernels,
            group.holds_data,
        )?;
        let static_slot_bytes = pool.map_or(0, |pool| pool.static_bytes);
        Ok(Lowered {
            code,
            kernels: kernels.into_iter().zip(services).collect(),
            static_slot_bytes,
        })
    }

    fn object(
        &self,
        code: llvm::Module,
        cache: Option<&dyn ObjectCache>,
    ) -> Result<Vec<u8>, String> {
        let Some(cache) = cache else {
            return self.compiler.generate(code, Output::Object);
        };
        let input = self.compiler.whole_input(&code);
        if let Some(object) = cache.find(&input) {
            return Ok(object);
        }
        let object = self.compiler.generate(code, Output::Object)?;
        cache.keep(&input, &object);
        Ok(object)
    }

    fn dynamic_limit(&self, group: &Group, kernel: FunctionId, lds_bytes: u32) -> u32 {
        if !group.in_pool {
            return self.gpu.lds_bytes.saturating_sub(lds_bytes);
        }
        let fixed = self
            .graph
            .reached_from(&[kernel])
            .static_shared_bytes(&self.module);
        self.options
            .shared_memory
            .unwrap_or(0)
            .max(self.gpu.lds_bytes)
            .saturating_sub(fixed as u32)
    }
}
