//! From a CUDA launch to HIP's: the checks, the choice of a variant, and its arguments.

use crate::file::OWN;
use crate::format::Variant;
use crate::format::variant::{DYNAMIC_STACK, SOFTWARE_SHARED, WAVE_PER_WARP};
use crate::heap::{self, address};
use crate::hip::{self, NULL};
use crate::kernels::{self, Function, Slot};
use crate::modules::Symbol;
use crate::services_abi::NEEDS_LOG;
use crate::status::{self, INVALID_CONFIGURATION, INVALID_VALUE, Result, Status, require};
use crate::{log, services, streams};
use core::mem::MaybeUninit;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Dim3(pub u32, pub u32, pub u32);

/// The start of `cudaLaunchConfig_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Configuration {
    pub grid: Dim3,
    pub block: Dim3,
    pub shared: usize,
    pub stream: usize,
}

/// Pointers to the arguments, or the driver's list that gives them in one buffer.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Parameters {
    pub pointers: *const usize,
    pub extra: *const usize,
}

impl From<*const usize> for Parameters {
    fn from(pointers: *const usize) -> Parameters {
        Parameters {
            pointers,
            extra: core::ptr::null(),
        }
    }
}

/// Room for arguments that cannot be passed on as they are.
pub struct Storage {
    appended: [u32; 2],
    allocated: Option<&'static [usize]>,
    pointers: MaybeUninit<[usize; 48]>,
}

impl Storage {
    #[inline]
    pub fn new() -> Storage {
        Storage {
            appended: [0; 2],
            allocated: None,
            pointers: MaybeUninit::uninit(),
        }
    }
}

impl Drop for Storage {
    #[inline]
    fn drop(&mut self) {
        if let Some(pointers) = self.allocated {
            unsafe { heap::free(pointers) }
        }
    }
}

/// A launch in HIP's terms: `hipKernelNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct HipLaunch {
    pub block: Dim3,
    pub extra: usize,
    pub function: usize,
    pub grid: Dim3,
    pub parameters: *const usize,
    pub shared: u32,
}

impl HipLaunch {
    #[inline(always)]
    pub fn new(
        function: usize,
        configuration: &Configuration,
        parameters: *const usize,
    ) -> HipLaunch {
        HipLaunch {
            block: configuration.block,
            extra: NULL,
            function,
            grid: configuration.grid,
            parameters,
            shared: configuration.shared as u32,
        }
    }

    #[inline(always)]
    pub fn submit(self, stream: usize, cooperative: bool) -> Status {
        let HipLaunch {
            function,
            grid,
            block,
            shared,
            parameters,
            ..
        } = self;
        if cooperative {
            streams::uncaptured(stream)?;
            return hip!(hipModuleLaunchCooperativeKernel(
                function, grid.0, grid.1, grid.2, block.0, block.1, block.2, shared, stream,
                parameters
            ));
        }
        hip!(hipModuleLaunchKernel(
            function, grid.0, grid.1, grid.2, block.0, block.1, block.2, shared, stream,
            parameters, NULL
        ))
    }
}

/// The threads of a block, if CUDA allows this shape.
fn threads(grid: Dim3, block: Dim3) -> Option<u32> {
    let within = |size: u32, limit: u32| (size.wrapping_sub(1) < limit).then_some(size);
    within(grid.0, i32::MAX as u32)?;
    within(grid.1, 65535)?;
    within(grid.2, 65535)?;
    within(
        within(block.0, 1024)? * within(block.1, 1024)? * within(block.2, 64)?,
        1024,
    )
}

/// A kernel's variant, for a launch that it fits.
#[derive(Clone, Copy)]
pub struct Choice {
    pub function: &'static Function,
    pub variant: &'static Variant,
    slot: &'static Slot,
}

/// Chooses for a usual launch of a kernel that has run before. [`choose`] judges all others.
#[inline(always)]
pub fn choose_quickly(key: usize, configuration: &Configuration) -> Option<Choice> {
    let Configuration {
        grid,
        block,
        shared,
        ..
    } = *configuration;
    // Stricter than `threads` and cheaper. An extent of 0 wraps to a large number.
    let threads = block.0.wrapping_mul(block.1).wrapping_mul(block.2);
    let along_x = u64::from(grid.0) * u64::from(block.0);
    let large = (grid.1.wrapping_sub(1) | grid.2.wrapping_sub(1)) >> 15 | (block.0 | block.1) >> 11;
    if large != 0 || block.2 > 64 || along_x.wrapping_sub(1) >= i32::MAX as u64 {
        return None;
    }
    let process = OWN.process.get()?;
    if hip::MAJOR.get() == 0 || process.exiting.get() != 0 {
        return None;
    }
    let mut device = 0_u32;
    if process.device_count.get() != 1 {
        hip!(hipGetDevice(&mut device)).ok()?;
    }
    let symbol = unsafe { &*(process.find_inline(key)? as *const Symbol) };
    let function = symbol
        .functions
        .iter()
        .find(|function| function.device.number() == device as usize)?;
    if threads.wrapping_sub(1) >= function.kernel.max_threads
        || shared > function.max_dynamic_shared.get()
        || function.device.services.error.get() != 0
    {
        return None;
    }
    let (variant, slot) = function.fitting(threads, shared)?;
    Some(Choice {
        function,
        variant,
        slot,
    })
}

impl Choice {
    /// HIP's function, if the launch needs nothing of [`Choice::set_up`].
    #[inline(always)]
    pub fn ready(self) -> Option<usize> {
        let handle = self.slot.ready.get();
        let has_no_output =
            || self.variant.services & NEEDS_LOG == 0 || log::is_empty(self.function.device);
        (handle != 0 && has_no_output()).then_some(handle)
    }

    /// Readies all that the variant needs.
    #[inline(always)]
    pub fn set_up(
        self,
        configuration: &Configuration,
        parameters: Parameters,
        storage: &mut Storage,
    ) -> Result<HipLaunch> {
        let Choice {
            function,
            variant,
            slot,
        } = self;
        let (kernel, block) = (function.kernel, configuration.block);
        let shape_fits = kernel.required_block == 0
            || kernel.required_block == block.0 | block.1 << 11 | block.2 << 22;
        require(shape_fits, INVALID_VALUE)?;
        let handle = function.handle(variant, slot)?;
        let mut launch = HipLaunch::new(handle, configuration, parameters.pointers);
        if (variant.services != 0 && self.ready().is_none()) || variant.is(DYNAMIC_STACK) {
            services::provide(function, variant, configuration.shared)?;
        }
        if variant.is(WAVE_PER_WARP | SOFTWARE_SHARED) || parameters.pointers.is_null() {
            adapt(&mut launch, function, variant, parameters.extra, storage)?;
        }
        if u64::from(launch.grid.0) * u64::from(launch.block.0) > u64::from(u32::MAX) {
            say!(
                "%s: HIP cannot launch 2^32 or more work-items along x",
                kernel.name.c()
            );
            return Err(INVALID_CONFIGURATION);
        }
        if crate::texture_references::exist() {
            crate::texture_references::refresh(function.device)?;
        } else if variant.flags | kernel.required_block == 0 {
            slot.ready.set(launch.function);
        }
        Ok(launch)
    }
}

/// Checks a launch as CUDA would, and picks its variant.
#[inline(never)]
pub fn choose(key: usize, configuration: &Configuration) -> Result<Choice> {
    let function = kernels::function(key)?;
    status::from_code(function.device.services.error.get() as u32)?;
    let threads = threads(configuration.grid, configuration.block).ok_or(INVALID_CONFIGURATION)?;
    let shared = configuration.shared;
    let opted_in = shared <= function.max_dynamic_shared.get();
    require(
        threads <= function.kernel.max_threads && opted_in,
        INVALID_VALUE,
    )?;
    let (variant, slot) = function
        .fitting(threads, shared)
        .ok_or_else(|| function.explain(threads, shared))?;
    Ok(Choice {
        function,
        variant,
        slot,
    })
}

/// A launch in HIP's terms, with all that it needs made ready.
#[inline(never)]
pub fn prepare(
    key: usize,
    configuration: &Configuration,
    parameters: Parameters,
    storage: &mut Storage,
) -> Result<HipLaunch> {
    choose(key, configuration)?.set_up(configuration, parameters, storage)
}

/// Lists the arguments anew, with those that the variant adds, and reshapes the launch to match.
#[inline(always)]
fn adapt(
    launch: &mut HipLaunch,
    function: &Function,
    variant: &Variant,
    extra: *const usize,
    storage: &mut Storage,
) -> Status {
    let declared = &*function.kernel.parameters;
    let mut pointers = storage.pointers.as_mut_ptr().cast::<usize>();
    if (declared.len() + 2) * size_of::<usize>() > size_of_val(&storage.pointers) {
        let allocated = unsafe { heap::zeroed(declared.len() + 2) };
        pointers = allocated.as_mut_ptr();
        storage.allocated = Some(allocated);
    }
    if !launch.parameters.is_null() {
        unsafe { pointers.copy_from_nonoverlapping(launch.parameters, declared.len()) };
    } else if let Some(last) = declared.last() {
        let buffer = argument_buffer(extra, (last.offset + last.size) as usize)?;
        for (index, parameter) in declared.iter().enumerate() {
            unsafe {
                pointers
                    .add(index)
                    .write(buffer + parameter.offset as usize)
            };
        }
    }
    launch.parameters = pointers;
    let mut next = pointers.wrapping_add(declared.len());
    if variant.is(WAVE_PER_WARP) {
        let Dim3(x, y, z) = launch.block;
        storage.appended[0] = x | y << 10 | z << 20;
        launch.block = Dim3(variant.work_items(x * y * z), 1, 1);
        unsafe { next.write(address(&storage.appended[0])) };
        next = next.wrapping_add(1);
    }
    if variant.is(SOFTWARE_SHARED) {
        storage.appended[1] = core::mem::take(&mut launch.shared);
        unsafe { next.write(address(&storage.appended[1])) };
    }
    Ok(())
}

/// The buffer of a `CU_LAUNCH_PARAM_*` list, which must hold at least `needed` bytes.
fn argument_buffer(mut extra: *const usize, needed: usize) -> Result<usize> {
    let (mut buffer, mut size) = (0, 0);
    while let Some(&what @ 1..) = unsafe { extra.as_ref() } {
        let value = unsafe { *extra.add(1) };
        match what {
            1 => buffer = value,
            2 if value != 0 => size = unsafe { *(value as *const usize) },
            _ => return Err(INVALID_VALUE),
        }
        extra = extra.wrapping_add(2);
    }
    require(buffer != 0 && size >= needed, INVALID_VALUE).map(|()| buffer)
}

mirrors! { HipLaunch = "hipKernelNodeParams": block "blockDim", extra "extra", function "func",
grid "gridDim", parameters "kernelParams", shared "sharedMemBytes" }
claims! { "sizeof(hipKernelNodeParams)" => size_of::<HipLaunch>(), }
