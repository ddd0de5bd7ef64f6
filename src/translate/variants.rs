//! Chooses each kernel's variants, and groups those that can share an LLVM module.

use super::analysis::reach::{CallGraph, Reached};
use super::analysis::summaries::Summaries;
use super::analysis::{barriers, denormals};
use super::convergence::{Cost, Lanes, Layout};
use super::ir::*;
use super::lower::Mode;
use super::passes::{self, software_barriers, software_shared};
use super::{MAX_THREADS, Options};
use crate::amdgpu::{GPUS, Gpu};
use std::borrow::Cow;

/// Each warp of a block takes a whole 64-lane wave, and a block may have 1024 lanes.
pub const MAX_THREADS_WITH_WAVE_PER_WARP: u32 = 512;

/// A scan's look back at earlier blocks is within this.
const CHEAP_TURNS: Cost = Cost {
    collectives: 0,
    statements: 2000,
};

/// Kernels that share one LLVM module, and so one copy of each callee.
#[derive(Clone)]
pub struct Group {
    pub mode: Mode,
    pub whole_warps: bool,
    pub kernels: Vec<FunctionId>,
    /// Those that need a scheduler.
    pub scheduled: Vec<FunctionId>,
    pub in_pool: bool,
    pub holds_data: bool,
    /// A launch tries this variant of its kernels before their others.
    pub is_first: bool,
    /// Empty for the variant that runs any launch.
    pub suffix: String,
    pub max_threads: u32,
}

impl Group {
    pub fn layout(&self) -> Layout {
        Layout {
            is_paired: self.mode.gpu.is_wave64() && !self.mode.wave_per_warp,
            whole_warps: self.whole_warps,
        }
    }
}

/// A layout, and what its schedulers cost if it has any.
type Choice = (Layout, Option<Cost>);

struct Chooser<'a> {
    module: &'a Module,
    graph: &'a CallGraph,
    lanes: Lanes<'a>,
    gpu: Gpu,
}

/// Where two warps share a wave, their scheduler must see the waits inside software barriers.
pub fn with_exposed_barriers<'a>(
    module: &'a Module,
    kernels: &[FunctionId],
    layout: Layout,
    ids: u16,
) -> Cow<'a, Module> {
    let mut module = Cow::Borrowed(module);
    if layout.is_paired && ids != 0 {
        software_barriers::expose(module.to_mut(), ids);
        kernels
            .iter()
            .for_each(|&it| software_barriers::run(module.to_mut(), it));
    }
    module
}

impl<'a> Chooser<'a> {
    fn new(module: &'a Module, graph: &'a CallGraph, gpu: Gpu) -> Chooser<'a> {
        let lanes = Lanes::new(module);
        Chooser {
            module,
            graph,
            lanes,
            gpu,
        }
    }

    fn functions<'r>(&'r self, reached: &'r Reached) -> impl Iterator<Item = &'r Function> {
        reached.functions.iter().map(|&id| self.module.function(id))
    }

    fn choice(
        &self,
        kernel: FunctionId,
        is_paired: bool,
        whole_warps: bool,
        ids: u16,
    ) -> Result<Choice, Fault> {
        let layout = Layout {
            is_paired,
            whole_warps,
        };
        let cost = match with_exposed_barriers(self.module, &[kernel], layout, ids) {
            Cow::Borrowed(_) => self.lanes.cost(kernel, layout),
            Cow::Owned(module) => Lanes::new(&module).cost(kernel, layout),
        };
        Ok((layout, cost?))
    }

    /// The layout that runs any launch, after a faster one for most launches if there is one.
    fn layouts(&self, kernel: FunctionId) -> Result<Vec<Choice>, Fault> {
        let ids = barriers::counted_ids(self.functions(&self.graph.reached_from(&[kernel])));
        let cost = |choice: &Choice| choice.1.unwrap_or_default();
        let with_pairing = |is_paired| -> Result<Vec<Choice>, Fault> {
            let general = self.choice(kernel, is_paired, false, ids)?;
            let whole = (cost(&general) > Cost::default())
                .then(|| self.choice(kernel, is_paired, true, ids));
            let faster = whole
                .and_then(Result::ok)
                .filter(|whole| cost(whole) < cost(&general));
            Ok(faster.into_iter().chain([general]).collect())
        };
        if !self.gpu.is_wave64() {
            return with_pairing(false);
        }
        // Half of the lanes idle with a wave for each warp. That pays only where pairs would take
        // turns at barriers and matrix instructions, or over much code.
        let paired = match with_pairing(true) {
            Ok(paired) if cost(&paired[0]) < CHEAP_TURNS && ids == 0 => return Ok(paired),
            Ok(paired) => paired,
            Err(_) => return with_pairing(false),
        };
        let apart = with_pairing(false)?;
        let threads = self
            .module
            .function(kernel)
            .declared_threads()
            .unwrap_or(MAX_THREADS);
        Ok(if cost(&apart[0]) >= cost(&paired[0]) && ids == 0 {
            paired
        } else if threads <= MAX_THREADS_WITH_WAVE_PER_WARP {
            apart
        } else {
            vec![apart[0], paired[paired.len() - 1]]
        })
    }

    fn group(&self, kernels: Vec<FunctionId>, layout: Layout, options: &Options) -> Group {
        let reached = self.graph.reached_from(&kernels);
        let wave_per_warp = self.gpu.is_wave64() && !layout.is_paired;
        Group {
            mode: Mode {
                gpu: self.gpu,
                flushes: denormals::can_flush(self.functions(&reached)),
                wave_per_warp,
                software_barriers: barriers::counted_ids(self.functions(&reached)),
            },
            whole_warps: layout.whole_warps,
            kernels,
            scheduled: Vec::new(),
            in_pool: options.check_shared
                && !software_shared::shared_variables(self.module, &reached).is_empty(),
            holds_data: false,
            is_first: true,
            suffix: String::new(),
            max_threads: MAX_THREADS,
        }
    }

    /// A function pointer names one copy of its function, so its users share one mode and have one variant.
    fn group_of_pointer_users(
        &self,
        kernels: Vec<FunctionId>,
        options: &Options,
    ) -> Result<Group, Fault> {
        let ids = barriers::counted_ids(self.functions(&self.graph.reached_from(&kernels)));
        let with_pairing = |is_paired| -> Result<Group, Fault> {
            let layout = Layout {
                is_paired,
                whole_warps: false,
            };
            let mut group = self.group(kernels.clone(), layout, options);
            group.mode.flushes = false;
            for &kernel in &kernels {
                let (_, cost) = self.choice(kernel, is_paired, false, ids)?;
                group.scheduled.extend(cost.map(|_| kernel));
            }
            Ok(group)
        };
        with_pairing(self.gpu.is_wave64()).or_else(|_| with_pairing(false))
    }

    /// In the order that a launch tries them.
    fn variants(&self, kernel: FunctionId, options: &Options) -> Result<Vec<Group>, Fault> {
        let layouts = self.layouts(kernel)?;
        let describe = |(index, &(layout, cost)): (usize, &Choice)| Group {
            scheduled: Vec::from_iter(cost.map(|_| kernel)),
            is_first: index == 0,
            suffix: if index + 1 < layouts.len() {
                ".fast"
            } else {
                ""
            }
            .into(),
            ..self.group(vec![kernel], layout, options)
        };
        let mut variants: Vec<_> = layouts.iter().enumerate().map(describe).collect();
        let variables = self.graph.reached_from(&[kernel]).variables;
        let is_dynamic = |id: &VariableId| self.module.variables[id.index()].is_dynamic_shared();
        if options.shared_memory.is_some()
            && !variants[0].in_pool
            && variables.iter().any(is_dynamic)
        {
            let pooled = |group: &Group| Group {
                in_pool: true,
                is_first: false,
                suffix: format!("{}.pool", group.suffix),
                ..group.clone()
            };
            variants.extend(Vec::from_iter(variants.iter().map(pooled)));
        }
        Ok(variants)
    }
}

/// Each kernel's variants come in the order that a launch tries them.
pub fn groups(
    module: &Module,
    graph: &CallGraph,
    gpu: Gpu,
    options: &Options,
) -> Result<Vec<Group>, Fault> {
    let chooser = Chooser::new(module, graph, gpu);
    let uses_pointers = |&kernel: &FunctionId| graph.reached_from(&[kernel]).uses_function_pointers;
    let (pointer_users, others): (Vec<_>, Vec<_>) =
        module.kernels().into_iter().partition(uses_pointers);
    let mut groups = Vec::new();
    if !pointer_users.is_empty() || !graph.address_taken.is_empty() || others.is_empty() {
        groups.push(chooser.group_of_pointer_users(pointer_users, options)?);
    }
    let (first_own, mut further) = (groups.len(), Vec::new());
    for kernel in others {
        let mut variants = chooser.variants(kernel, options)?.into_iter();
        let group = variants.next().expect("a kernel has a variant");
        further.extend(variants);
        let agrees = |other: &&mut Group| {
            (other.mode, other.whole_warps, &other.suffix)
                == (group.mode, group.whole_warps, &group.suffix)
                && !other.in_pool
                && !group.in_pool
        };
        match groups[first_own..].iter_mut().find(agrees) {
            Some(other) => {
                other.kernels.push(kernel);
                other.scheduled.extend(group.scheduled);
            }
            None => groups.push(group),
        }
    }
    groups[0].holds_data = module.holds_data;
    groups.extend(further);
    Ok(groups)
}

/// What a worker would make of some kernels before it chooses their variants.
fn prepared(module: &Module, graph: &CallGraph, kernels: &[FunctionId]) -> Module {
    let reached = graph.reached_from(kernels).functions;
    let copy = |(id, function): (FunctionId, &Function)| match function.origin.is_support
        || reached.binary_search(&id).is_ok()
    {
        true => function.clone(),
        false => Function::default(),
    };
    let mut prepared = Module {
        functions: module
            .function_ids()
            .zip(&module.functions)
            .map(copy)
            .collect(),
        variables: module.variables.clone(),
        ..Module::default()
    };
    passes::prepare(&mut prepared);
    prepared
}

/// The kernels that need a scheduler and cannot have one, on any GPU.
pub fn unschedulable(
    module: &Module,
    graph: &CallGraph,
    kernels: &[FunctionId],
) -> Vec<(FunctionId, Fault)> {
    // Only a call or a dynamic stack can be in the way.
    let may_hinder = |function: &Function| {
        let hinders = |it: &Instruction| it.op() == Op::Stackrestore || !function.is_kernel;
        !function.origin.is_support && function.instructions().any(hinders)
    };
    let (hindered, broken) = (
        graph.reaches(module, may_hinder),
        graph.reaches(module, |it| !it.faults.is_empty()),
    );
    let mut suspects = kernels.to_vec();
    suspects.retain(|&kernel| hindered.function(kernel) && !broken.function(kernel));
    if !suspects.is_empty() {
        let summaries = Summaries::new(module, graph);
        let restores = |kernel| {
            module
                .function(kernel)
                .instructions()
                .any(|it| it.op() == Op::Stackrestore)
        };
        let calls = |kernel| {
            module
                .function(kernel)
                .instructions()
                .any(|it| summaries.meets.call(it) || summaries.waits.call(it))
        };
        suspects.retain(|&it| summaries.has_lanes_that_interact(it) && (calls(it) || restores(it)));
    }
    if suspects.is_empty() {
        return Vec::new();
    }
    let module = prepared(module, graph, &suspects);
    let lanes = Lanes::new(&module);
    let layout = Layout {
        is_paired: false,
        whole_warps: false,
    };
    let fault = |kernel| Some((kernel, lanes.cost(kernel, layout).err()?));
    suspects.into_iter().filter_map(fault).collect()
}

/// The kernels whose lanes take turns somewhere in their usual variant, with either size of wave.
pub fn take_turns(module: &Module, graph: &CallGraph, kernels: &[FunctionId]) -> Vec<FunctionId> {
    let module = prepared(module, graph, kernels);
    let graph = CallGraph::new(&module);
    let choosers = [GPUS[0], GPUS[GPUS.len() - 1]].map(|gpu| Chooser::new(&module, &graph, gpu));
    let takes_turns = |&kernel: &FunctionId| {
        choosers.iter().any(|chooser| {
            let layouts = chooser.layouts(kernel).unwrap_or_default();
            let usual = match graph.reached_from(&[kernel]).uses_function_pointers {
                true => layouts.last(),
                false => layouts.first(),
            };
            usual.is_some_and(|(_, cost)| *cost > Some(Cost::default()))
        })
    };
    kernels.iter().copied().filter(takes_turns).collect()
}
