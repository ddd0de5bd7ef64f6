//! Launches: HIP's checks, the kernel's arguments and the dispatch.

use std::sync::Arc;

use refat_sim_machine::{Argument, Estimate, FaultKind, Kernel, Launch, dispatch, dispatch_timed};

use super::attributes::occupancy;
use crate::device::{MAX_BLOCK_SIZE, MAX_GRID_YZ};
use crate::error::{Error, Result, Status};
use crate::ffi::{Ptr, call, ensure, fatal, report, require};
use crate::runtime::{Handle, Runtime};
use crate::stats;
use crate::stream::Queue;
use crate::work::Work;

/// Fills the bytes of the argument segment that the metadata does not list.
const POISON: u8 = 0xf5;
/// For a kernel whose stack is dynamic, whatever the limit.
const MOST_STACK_IN_HIP_6: u32 = 16 << 10;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Dim3([u32; 3]);

impl Dim3 {
    fn count(self) -> u64 {
        self.0
            .iter()
            .fold(1, |count, &extent| count.saturating_mul(extent.into()))
    }
}

/// `hipKernelNodeParams`, which can describe any launch.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct KernelParameters {
    block: Dim3,
    extra: Ptr<Ptr<u8>>,
    /// A `hipFunction_t` or a registered host address.
    function: u64,
    grid: Dim3,
    arguments: Ptr<Ptr<u8>>,
    dynamic_lds_bytes: u32,
}

impl KernelParameters {
    fn new(function: u64, grid: Dim3, block: Dim3, lds: usize, arguments: Ptr<Ptr<u8>>) -> Self {
        let dynamic_lds_bytes = lds.try_into().unwrap_or(u32::MAX);
        Self {
            block,
            extra: Ptr::NULL,
            function,
            grid,
            arguments,
            dynamic_lds_bytes,
        }
    }

    fn has_too_many_threads(&self) -> bool {
        self.grid
            .0
            .iter()
            .zip(self.block.0)
            .any(|(blocks, threads)| blocks.checked_mul(threads).is_none())
    }

    fn is_too_tall(&self) -> bool {
        self.grid.0[1].max(self.grid.0[2]) > MAX_GRID_YZ
    }
}

pub struct CallConfiguration(Dim3, Dim3, usize, Handle);

/// A checked launch, with its own copy of the arguments.
#[derive(Clone)]
pub struct KernelLaunch {
    /// As given, but pointing at the copy.
    pub parameters: KernelParameters,
    function: Handle,
    arguments: Arc<ArgumentCopy>,
    /// The list that the program gave.
    given: Ptr<Ptr<u8>>,
    /// An earlier copy that `parameters` still points to.
    kept: Option<Arc<ArgumentCopy>>,
    stack_bytes: u32,
    pub cooperative: bool,
}

struct ArgumentCopy {
    segment: Vec<u8>,
    pointers: Vec<Ptr<u8>>,
    /// Where each argument was read from.
    sources: Vec<u64>,
}

fn is_hidden(argument: &Argument) -> bool {
    argument.kind.starts_with("hidden_")
}

/// What the simulated platform lacks (the printf buffer, the heap, the queue) is a null pointer.
fn hidden_value(kind: &str, parameters: &KernelParameters) -> u64 {
    let axis = |name: &str| {
        ["x", "y", "z"]
            .iter()
            .position(|axis| kind.strip_prefix(name) == Some(axis))
    };
    let value = match (
        kind,
        axis("hidden_block_count_"),
        axis("hidden_group_size_"),
    ) {
        (_, Some(axis), _) => parameters.grid.0[axis],
        (_, _, Some(axis)) => parameters.block.0[axis],
        ("hidden_grid_dims", ..) => 3,
        ("hidden_dynamic_lds_size", ..) => parameters.dynamic_lds_bytes,
        _ => 0,
    };
    value.into()
}

impl Runtime {
    /// The buffer of `extra`, which must be exactly `{1, buffer, 2, &size, 3}`.
    fn extra_buffer(&self, extra: Ptr<Ptr<u8>>, has_parameters: bool) -> Result<Ptr<u8>> {
        for (index, marker) in [(0, 1), (2, 2), (4, 3)] {
            require(extra.index(index).get()?.address() == marker)?;
        }
        if self.is_hip7() {
            let size = extra.index(3).get()?.cast::<usize>().get()?;
            require(size > 0 || !has_parameters)?;
            ensure(size == 0 || has_parameters, Error::LaunchOutOfResources)?;
        }
        extra.index(1).get()
    }

    fn copy_arguments(
        &self,
        kernel: &Kernel,
        parameters: &KernelParameters,
    ) -> Result<ArgumentCopy> {
        let KernelParameters {
            arguments, extra, ..
        } = *parameters;
        require(arguments.is_null() || extra.is_null())?;
        let has_parameters = !kernel.arguments.iter().all(is_hidden);
        let buffer = (!extra.is_null())
            .then(|| self.extra_buffer(extra, has_parameters))
            .transpose()?;
        let (mut segment, mut pointers) = (vec![POISON; kernel.kernarg_size], Vec::new());
        let mut sources = Vec::new();
        for argument in &kernel.arguments {
            let place = &mut segment[argument.offset..][..argument.size];
            if is_hidden(argument) {
                let value = hidden_value(&argument.kind, parameters).to_le_bytes();
                place
                    .iter_mut()
                    .zip(value)
                    .for_each(|(byte, value)| *byte = value);
                continue;
            }
            let source = buffer.map_or_else(
                || arguments.index(pointers.len()).get(),
                |b| Ok(b.index(argument.offset)),
            )?;
            sources.push(source.address());
            place.copy_from_slice(source.slice(argument.size)?);
            // SAFETY: the segment's buffer never moves, and is dropped with the pointers.
            pointers.push(unsafe { Ptr::at(place.as_ptr() as u64) });
        }
        Ok(ArgumentCopy {
            segment,
            pointers,
            sources,
        })
    }

    /// The checks that all ways of launching share.
    fn prepare_launch(
        &self,
        function: Handle,
        mut parameters: KernelParameters,
    ) -> Result<KernelLaunch> {
        let found = self.function(function)?;
        let (kernel, device) = (&found.kernel, &self.devices[found.device]);
        let bad_size = if self.is_hip7() {
            Error::InvalidConfiguration
        } else {
            Error::InvalidValue
        };
        let threads = parameters.block.count();
        ensure(
            !parameters.has_too_many_threads(),
            Error::InvalidConfiguration,
        )?;
        ensure(parameters.grid.count() > 0 && threads > 0, bad_size)?;
        // HIP does not check the sum with the static size.
        require(parameters.dynamic_lds_bytes <= device.gpu.lds_bytes)?;
        ensure(threads <= MAX_BLOCK_SIZE.into(), bad_size)?;
        ensure(
            threads <= kernel.max_block_size.into(),
            Error::LaunchFailure,
        )?;
        let arguments = Arc::new(self.copy_arguments(kernel, &parameters)?);

        let stack_bytes = match (kernel.uses_dynamic_stack, self.is_hip7()) {
            (false, _) => 0,
            (true, true) => device.stack_bytes,
            (true, false) if kernel.private_bytes > MOST_STACK_IN_HIP_6 => fatal(format!(
                "HIP 6 silently gives `{}` less stack than its own frame",
                kernel.name
            )),
            (true, false) => device.stack_bytes.min(MOST_STACK_IN_HIP_6),
        };
        ensure(
            kernel.private_bytes as usize <= self.max_stack_bytes(device.gpu),
            Error::IllegalState,
        )?;
        if kernel
            .arguments
            .iter()
            .any(|argument| argument.kind == "hidden_hostcall_buffer")
        {
            report(format!(
                "`{}` asks for hostcalls, which need the PCIe atomics that this platform lacks",
                kernel.name
            ));
            return Err(Error::IllegalState);
        }
        let given = parameters.arguments;
        // SAFETY: the launch keeps `arguments` alive.
        parameters.arguments = unsafe { Ptr::at(arguments.pointers.as_ptr() as u64) };
        parameters.extra = Ptr::NULL;
        Ok(KernelLaunch {
            parameters,
            function,
            arguments,
            given,
            kept: None,
            stack_bytes,
            cooperative: false,
        })
    }

    /// HIP checks a node's new shape against the function that it had.
    pub fn check_against_old_kernel(&self, old: &KernelLaunch, new: &KernelLaunch) -> Status {
        let most = self.function(old.function)?.kernel.max_block_size;
        ensure(
            new.parameters.block.count() <= most.into(),
            Error::LaunchFailure,
        )
    }

    /// For a graph's node, which takes either kind of function.
    pub fn kernel_node(&mut self, parameters: KernelParameters) -> Result<Work> {
        require(parameters.function != 0)?;
        let is_handle = self.functions.contains_key(&parameters.function);
        let function = if is_handle {
            parameters.function
        } else {
            self.current_function(parameters.function)?
        };
        self.prepare_launch(function, parameters).map(Work::Kernel)
    }

    fn launch(
        &mut self,
        queue: Queue,
        function: Handle,
        parameters: KernelParameters,
        cooperative: bool,
    ) -> Status {
        ensure(
            !self.is_hip7() || queue.device == self.current_device(),
            Error::InvalidHandle,
        )?;
        self.fill_managed_slots(queue.device)?;
        ensure(
            self.function(function)?.device == queue.device,
            Error::InvalidDevice,
        )?;
        let launch = KernelLaunch {
            cooperative,
            ..self.prepare_launch(function, parameters)?
        };
        if cooperative {
            let (gpu, kernel) = (
                self.devices[queue.device].gpu,
                &self.function(function)?.kernel,
            );
            let fit = occupancy(
                self.is_hip7(),
                gpu,
                kernel,
                parameters.block.count() as u32,
                parameters.dynamic_lds_bytes as usize,
            );
            ensure(
                parameters.grid.count() <= fit.best_grid_size.into(),
                Error::CooperativeLaunchTooLarge,
            )?;
        }
        let work = Work::Kernel(launch);
        if cooperative && !self.is_hip7() {
            self.run_uncaptured(queue, work)
        } else {
            self.enqueue(queue, work)
        }
    }

    fn launch_function(
        &mut self,
        stream: Handle,
        parameters: KernelParameters,
        cooperative: bool,
    ) -> Status {
        let queue = self.queue_or(stream, Error::InvalidValue)?;
        let threads = parameters.block.count();
        require(parameters.grid.0[0] <= i32::MAX as u32 && !parameters.is_too_tall())?;
        require(parameters.grid.count() > 0 && (1..=MAX_BLOCK_SIZE.into()).contains(&threads))?;
        self.launch(queue, parameters.function, parameters, cooperative)
    }

    fn launch_registered(
        &mut self,
        stream: Handle,
        parameters: KernelParameters,
        cooperative: bool,
    ) -> Status {
        let queue = self.queue_or(stream, Error::InvalidValue)?;
        let function = self
            .registered_function(parameters.function, queue.device)
            .map_err(|error| {
                if error == Error::NoBinaryForGpu {
                    error
                } else {
                    Error::InvalidDeviceFunction
                }
            })?;
        let is_gfx12 = self.devices[queue.device].gpu.version[0] >= 12;
        ensure(
            !(is_gfx12 && parameters.is_too_tall()),
            Error::InvalidConfiguration,
        )?;
        self.launch(queue, function, parameters, cooperative)
    }
}

impl KernelLaunch {
    /// HIP keeps a node's arguments if it is given their own list. Otherwise it frees them first.
    pub fn take_over_from(&mut self, old: &KernelLaunch) {
        let exposed = old.kept.as_ref().unwrap_or(&old.arguments);
        let range = exposed.segment.as_ptr_range();
        if self.given.address() == old.parameters.arguments.address() {
            (self.parameters.arguments, self.kept) = (self.given, Some(exposed.clone()));
        } else if self
            .arguments
            .sources
            .iter()
            .any(|it| range.contains(&(*it as *const u8)))
        {
            fatal(
                "a node's new arguments lie among its old ones, which HIP frees before it reads them",
            );
        }
    }

    /// A cooperative launch gets HIP's `MGSyncInfo`: zeros, then the block count.
    fn pass_grid_state(
        &self,
        rt: &mut Runtime,
        kernel: &Kernel,
        kernarg: &mut [u8],
    ) -> Option<u64> {
        let is_wanted =
            |argument: &&Argument| self.cooperative && argument.kind == "hidden_multigrid_sync_arg";
        let argument = kernel.arguments.iter().find(is_wanted)?;
        let state = [0, 0, 0, 0, 0, self.parameters.grid.count()]
            .map(u64::to_le_bytes)
            .concat();
        let address = rt.memory.allocate(state.len())?;
        rt.memory.write(address, &state)?;
        kernarg[argument.offset..][..argument.size].copy_from_slice(&address.to_le_bytes());
        Some(address)
    }

    pub fn run(&self, rt: &mut Runtime) {
        let unloaded = || fatal("a kernel is to run whose module has been unloaded");
        let kernel = rt
            .functions
            .get(&self.function)
            .unwrap_or_else(unloaded)
            .kernel
            .clone();
        let mut kernarg = self.arguments.segment.clone();
        let grid_state = self.pass_grid_state(rt, &kernel, &mut kernarg);
        let launch = Launch {
            grid: self.parameters.grid.0,
            block: self.parameters.block.0,
            kernarg: &kernarg,
            dynamic_lds_bytes: self.parameters.dynamic_lds_bytes,
            stack_bytes: self.stack_bytes,
            cooperative: self.cooperative,
            seed: rt.seed,
            breakage: rt.breakage,
        };
        // Each launch interleaves its waves in another order.
        rt.seed = rt.seed.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let outcome = if rt.is_timed {
            dispatch_timed(&rt.memory, &kernel, &launch)
        } else {
            dispatch(&rt.memory, &kernel, &launch).map(|count| (count, Estimate::default()))
        };
        grid_state.and_then(|address| rt.memory.free(address));
        if let Some(path) = &rt.stats_file {
            let (instructions, estimate) = outcome.as_ref().copied().unwrap_or_default();
            stats::add_launch(
                path,
                &kernel.name,
                instructions,
                rt.is_timed.then_some(estimate),
            );
        }
        if let Err(fault) = outcome {
            rt.fault = Some(match fault.kind {
                FaultKind::Memory if rt.is_hip7() => Error::IllegalAddress,
                FaultKind::Trap if rt.is_hip7() => Error::LaunchFailure,
                _ => fatal(fault),
            });
            report(fault);
        }
    }
}

exports! {
    fn hipModuleLaunchKernel(
        rt, function: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, lds: u32,
        stream: Handle, arguments: Ptr<Ptr<u8>>, extra: Ptr<Ptr<u8>>,
    ) {
        let plain = KernelParameters::new(
            function,
            Dim3([gx, gy, gz]),
            Dim3([bx, by, bz]),
            lds as usize,
            arguments,
        );
        rt.launch_function(stream, KernelParameters { extra, ..plain }, false)
    }

    fn hipModuleLaunchCooperativeKernel(
        rt, function: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, lds: u32,
        stream: Handle, arguments: Ptr<Ptr<u8>>,
    ) {
        let (grid, block) = (Dim3([gx, gy, gz]), Dim3([bx, by, bz]));
        rt.launch_function(
            stream,
            KernelParameters::new(function, grid, block, lds as usize, arguments),
            true,
        )
    }

    fn hipLaunchKernel / hipLaunchKernel_spt(
        rt, host: u64, grid: Dim3, block: Dim3, arguments: Ptr<Ptr<u8>>, lds: usize, stream: Handle,
    ) {
        rt.launch_registered(
            stream,
            KernelParameters::new(host, grid, block, lds, arguments),
            false,
        )
    }

    fn hipLaunchCooperativeKernel / hipLaunchCooperativeKernel_spt(
        rt, host: u64, grid: Dim3, block: Dim3, arguments: Ptr<Ptr<u8>>, lds: u32, stream: Handle,
    ) {
        rt.launch_registered(
            stream,
            KernelParameters::new(host, grid, block, lds as usize, arguments),
            true,
        )
    }

    fn __hipPushCallConfiguration(rt, grid: Dim3, block: Dim3, lds: usize, stream: Handle) {
        rt.thread().call_configurations.push(CallConfiguration(grid, block, lds, stream));
        Ok(())
    }

    fn __hipPopCallConfiguration(
        rt, grid: Ptr<Dim3>, block: Ptr<Dim3>, lds: Ptr<usize>, stream: Ptr<Handle>,
    ) {
        let top = rt
            .thread()
            .call_configurations
            .pop()
            .ok_or(Error::MissingConfiguration)?;
        grid.set(top.0)
            .and(block.set(top.1))
            .and(lds.set(top.2))
            .and(stream.set(top.3))
    }
}

/// `hipLaunchConfig_t`.
#[repr(C)]
#[derive(Clone, Copy)]
struct LaunchConfiguration {
    grid: Dim3,
    block: Dim3,
    lds: usize,
    stream: Handle,
    /// Each is an id, padding, and 64 bytes of value.
    attributes: Ptr<[u32; 18]>,
    attribute_count: u32,
}

extern "C" fn launch_configured(
    configuration: Ptr<LaunchConfiguration>,
    host: u64,
    arguments: Ptr<Ptr<u8>>,
) -> i32 {
    const COOPERATIVE: u32 = 2;
    call(false, |rt| {
        let LaunchConfiguration {
            grid,
            block,
            lds,
            stream,
            attributes,
            attribute_count,
        } = configuration.get()?;
        let attributes = attributes.to_vec(attribute_count as usize)?;
        let cooperative = attributes
            .iter()
            .any(|attribute| attribute[0] == COOPERATIVE && attribute[2] != 0);
        rt.launch_registered(
            stream,
            KernelParameters::new(host, grid, block, lds, arguments),
            cooperative,
        )
    })
}

export_in_version!(7: hipLaunchKernelExC = launch_configured);
