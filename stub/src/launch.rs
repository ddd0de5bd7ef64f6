//! Launches. The usual entry points bypass the dispatcher, since every launch pays for them.

use crate::file::OWN;
use crate::format::Variant;
use crate::format::variant::{DYNAMIC_STACK, SOFTWARE_SHARED, WAVE_PER_WARP};
use crate::heap::{self, address};
use crate::hip::{self, NULL, PER_THREAD_STREAM};
use crate::kernels::{self, Function};
use crate::modules::Symbol;
use crate::process::thread_inline;
use crate::services_abi::NEEDS_LOG;
use crate::status::{self, COOPERATIVE_LAUNCH_TOO_LARGE, INVALID_CONFIGURATION, INVALID_VALUE};
use crate::status::{MISSING_CONFIGURATION, NOT_SUPPORTED, Result, Status, require};
use crate::{errors, log, services, streams};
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

/// HIP's function for a launch that is valid and that [`prepare`] has nothing to do for.
#[inline(always)]
fn ready(key: usize, grid: Dim3, block: Dim3, shared: usize) -> Option<usize> {
    let process = OWN.process.get()?;
    if hip::MAJOR.get() == 0 || process.exiting.get() != 0 {
        return None;
    }
    let symbol = unsafe { &*(process.find_inline(key)? as *const Symbol) };
    let mut device = 0_u32;
    if process.device_count.get() != 1 {
        hip!(hipGetDevice(&mut device)).ok()?;
    }
    let function = symbol
        .functions
        .iter()
        .find(|function| function.device.number() == device as usize)?;
    // Stricter than `threads` and cheaper. An extent of 0 wraps to a large number.
    let threads = block.0.wrapping_mul(block.1).wrapping_mul(block.2);
    let along_x = u64::from(grid.0) * u64::from(block.0);
    let large = (grid.1.wrapping_sub(1) | grid.2.wrapping_sub(1)) >> 15 | (block.0 | block.1) >> 11;
    if large != 0 || block.2 > 64 || along_x.wrapping_sub(1) >= i32::MAX as u64 {
        return None;
    }
    if threads.wrapping_sub(1) >= function.kernel.max_threads
        || shared > function.max_dynamic_shared.get()
    {
        return None;
    }
    let (variant, slot) = function.fitting(threads, shared)?;
    let handle = slot.ready.get();
    if handle == 0 || function.device.services.error.get() != 0 {
        return None;
    }
    (variant.services & NEEDS_LOG == 0 || log::is_empty(function.device)).then_some(handle)
}

/// Checks a launch as CUDA would, picks its variant, and readies all that the variant needs.
#[inline(never)]
pub fn prepare(
    key: usize,
    configuration: &Configuration,
    parameters: Parameters,
    storage: &mut Storage,
) -> Result<(HipLaunch, &'static Variant)> {
    let function = kernels::function(key)?;
    status::from_code(function.device.services.error.get() as u32)?;
    let Configuration {
        grid,
        block,
        shared,
        ..
    } = *configuration;
    let threads = threads(grid, block).ok_or(INVALID_CONFIGURATION)?;

    let kernel = function.kernel;
    let shape_fits = kernel.required_block == 0
        || kernel.required_block == block.0 | block.1 << 11 | block.2 << 22;
    let opted_in = shared <= function.max_dynamic_shared.get();
    require(
        threads <= kernel.max_threads && shape_fits && opted_in,
        INVALID_VALUE,
    )?;
    let (variant, slot) = function
        .fitting(threads, shared)
        .ok_or_else(|| function.explain(threads, shared))?;

    let mut launch = HipLaunch {
        block,
        extra: NULL,
        function: function.handle(variant, slot)?,
        grid,
        parameters: parameters.pointers,
        shared: shared as u32,
    };
    if variant.services != 0 || variant.is(DYNAMIC_STACK) {
        services::provide(function, variant, shared)?;
    }
    if variant.is(WAVE_PER_WARP | SOFTWARE_SHARED) || parameters.pointers.is_null() {
        adapt(&mut launch, function, variant, parameters.extra, storage)?;
    }
    if u64::from(grid.0) * u64::from(launch.block.0) > u64::from(u32::MAX) {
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
    Ok((launch, variant))
}

/// Lists the arguments anew, with those that the variant adds, and reshapes the launch to match.
#[inline(never)]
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

/// The configuration's stream is already HIP's.
#[inline(never)]
fn launch(
    key: usize,
    configuration: &Configuration,
    parameters: Parameters,
    cooperative: bool,
) -> Status {
    let mut storage = Storage::new();
    let (launch, variant) = prepare(key, configuration, parameters, &mut storage)?;
    let HipLaunch {
        function,
        grid,
        block,
        shared,
        parameters,
        ..
    } = launch;
    let stream = configuration.stream;
    if cooperative {
        check_cooperative(variant, configuration)?;
        return hip!(hipModuleLaunchCooperativeKernel(
            function, grid.0, grid.1, grid.2, block.0, block.1, block.2, shared, stream, parameters
        ));
    }
    hip!(hipModuleLaunchKernel(
        function, grid.0, grid.1, grid.2, block.0, block.1, block.2, shared, stream, parameters,
        NULL
    ))
}

#[cold]
#[inline(never)]
fn check_cooperative(variant: &Variant, configuration: &Configuration) -> Status {
    streams::uncaptured(configuration.stream)?;
    let Dim3(x, y, z) = configuration.grid;
    let blocks = u64::from(x) * u64::from(y) * u64::from(z);
    let slots = services::pool_slots(crate::devices::current()?);
    require(
        !variant.is(SOFTWARE_SHARED) || blocks <= slots.into(),
        COOPERATIVE_LAUNCH_TOO_LARGE,
    )
}

#[unsafe(no_mangle)]
extern "C" fn stub_push_configuration(
    grid: Dim3,
    block: Dim3,
    shared: usize,
    stream: usize,
) -> u32 {
    let configuration = Configuration {
        grid,
        block,
        shared,
        stream,
    };
    errors::record(
        thread_inline()
            .configurations
            .push(configuration)
            .ok_or(INVALID_CONFIGURATION),
    )
}

#[unsafe(no_mangle)]
extern "C" fn stub_pop_configuration(
    grid: &mut Dim3,
    block: &mut Dim3,
    shared: &mut usize,
    stream: &mut usize,
) -> u32 {
    let popped = thread_inline()
        .configurations
        .pop()
        .ok_or(MISSING_CONFIGURATION);
    errors::record(
        popped.map(|it| {
            (*grid, *block, *shared, *stream) = (it.grid, it.block, it.shared, it.stream)
        }),
    )
}

#[inline(never)]
extern "C" fn launch_unready(
    key: usize,
    grid: Dim3,
    block: Dim3,
    parameters: Parameters,
    shared: usize,
    stream: usize,
) -> Status {
    let configuration = Configuration {
        grid,
        block,
        shared,
        stream,
    };
    hip::start()?;
    let has_both = !parameters.pointers.is_null() && !parameters.extra.is_null();
    require(!has_both, INVALID_VALUE)?;
    launch(key, &configuration, parameters, false)
}

/// An ordinary launch, by the short way if the kernel is ready for it.
#[inline(always)]
fn launch_plain(
    key: usize,
    configuration: Configuration,
    parameters: Parameters,
    default_stream: usize,
) -> Status {
    let Configuration {
        grid,
        block,
        shared,
        stream,
    } = configuration;
    let (stream, pointers) = (streams::to_hip(stream, default_stream), parameters.pointers);
    let is_listed = !pointers.is_null() && parameters.extra.is_null();
    let Some(function) = ready(key, grid, block, shared).filter(|_| is_listed) else {
        return launch_unready(key, grid, block, parameters, shared, stream);
    };
    hip!(hipModuleLaunchKernel(
        function, grid.0, grid.1, grid.2, block.0, block.1, block.2, shared, stream, pointers, NULL
    ))
}

/// One copy of [`launch_plain`] for all but `<<<...>>>`, which has no instructions to spare for a call.
#[inline(never)]
fn launch_outlined(
    key: usize,
    configuration: &Configuration,
    parameters: Parameters,
    default_stream: usize,
) -> Status {
    launch_plain(key, *configuration, parameters, default_stream)
}

macro_rules! launch_entries {
    ($($default_stream:expr => $runtime:ident $driver:ident $extended:ident $driver_extended:ident;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $runtime(key: usize, grid: Dim3, block: Dim3, pointers: *const usize, shared: usize, stream: usize) -> u32 {
            let configuration = Configuration { grid, block, shared, stream };
            errors::record(launch_plain(key, configuration, pointers.into(), $default_stream))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $driver(
            key: usize, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
            shared: u32, stream: usize, pointers: *const usize, extra: *const usize,
        ) -> u32 {
            let (grid, block) = (Dim3(grid_x, grid_y, grid_z), Dim3(block_x, block_y, block_z));
            let configuration = Configuration { grid, block, shared: shared as usize, stream };
            errors::for_driver(launch_outlined(key, &configuration, Parameters { pointers, extra }, $default_stream))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $extended(extended: Option<&Extended>, key: usize, pointers: *const usize) -> u32 {
            errors::record(launch_extended(extended, key, pointers.into(), $default_stream))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $driver_extended(extended: Option<&Extended>, key: usize, pointers: *const usize, extra: *const usize) -> u32 {
            errors::for_driver(launch_extended(extended, key, Parameters { pointers, extra }, $default_stream))
        }
    )*};
}

launch_entries! {
    0 => stub_launch stub_driver_launch stub_launch_extended stub_driver_launch_extended;
    PER_THREAD_STREAM => stub_launch_per_thread stub_driver_launch_per_thread
        stub_launch_extended_per_thread stub_driver_launch_extended_per_thread;
}

#[unsafe(no_mangle)]
extern "C" fn stub_launch_cooperative(
    key: usize,
    grid: Dim3,
    block: Dim3,
    pointers: *const usize,
    shared: usize,
    stream: usize,
) -> Status {
    launch(
        key,
        &Configuration {
            grid,
            block,
            shared,
            stream,
        },
        pointers.into(),
        true,
    )
}

#[unsafe(no_mangle)]
extern "C" fn stub_driver_launch_cooperative(
    key: usize,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared: u32,
    stream: usize,
    pointers: *const usize,
) -> Status {
    let configuration = Configuration {
        grid: Dim3(grid_x, grid_y, grid_z),
        block: Dim3(block_x, block_y, block_z),
        shared: shared as usize,
        stream,
    };
    launch(key, &configuration, pointers.into(), true)
}

/// `cudaLaunchConfig_t`, and `CUlaunchConfig` but for the width of `shared`.
#[repr(C)]
struct Extended {
    configuration: Configuration,
    attributes: *const Attribute,
    attribute_count: u32,
}

#[repr(C)]
struct Attribute {
    id: u32,
    padding: u32,
    value: [u32; 16],
}

impl Attribute {
    const COOPERATIVE: u32 = 2;
    const CLUSTER: u32 = 4;
    const PROGRAMMATIC_EVENT: u32 = 7;
    const COMPLETION_EVENT: u32 = 12;
}

#[inline(never)]
fn launch_extended(
    extended: Option<&Extended>,
    key: usize,
    parameters: Parameters,
    default_stream: usize,
) -> Status {
    let extended = extended.ok_or(INVALID_VALUE)?;
    let mut configuration = extended.configuration;
    configuration.shared &= u32::MAX as usize;
    let attributes = (0..extended.attribute_count as usize)
        .map(|index| unsafe { &*extended.attributes.add(index) });
    let mut cooperative = false;
    for attribute in attributes.clone() {
        let [x, y, z, ..] = attribute.value;
        let honoured = match attribute.id {
            Attribute::COOPERATIVE => {
                cooperative = x != 0;
                true
            }
            Attribute::CLUSTER => x | y | z <= 1,
            // Hints, permissions to overlap, and the events recorded below.
            0..=12 | 14 | 16 => true,
            _ => x == 0,
        };
        if !honoured {
            say!("launch attribute %u is not supported", attribute.id);
            return Err(NOT_SUPPORTED);
        }
    }
    let stream = streams::to_hip(configuration.stream, default_stream);
    if cooperative {
        configuration.stream = stream;
        hip::start()?;
        launch(key, &configuration, parameters, true)?;
    } else {
        launch_outlined(key, &configuration, parameters, default_stream)?;
    }
    // These events may fire before the kernel ends, but need not.
    for attribute in attributes {
        if matches!(
            attribute.id,
            Attribute::PROGRAMMATIC_EVENT | Attribute::COMPLETION_EVENT
        ) {
            let event = u64::from(attribute.value[1]) << 32 | u64::from(attribute.value[0]);
            hip!(hipEventRecord(event, stream))?;
        }
    }
    Ok(())
}

mirrors! { HipLaunch = "hipKernelNodeParams": block "blockDim", extra "extra", function "func",
grid "gridDim", parameters "kernelParams", shared "sharedMemBytes" }
mirrors! { Extended = "cudaLaunchConfig_t": configuration.block "blockDim",
configuration.shared "dynamicSmemBytes", configuration.stream "stream", attributes "attrs",
attribute_count "numAttrs" }
mirrors! { Extended = "CUlaunchConfig": configuration.block "blockDimX",
configuration.shared "sharedMemBytes", configuration.stream "hStream", attributes "attrs",
attribute_count "numAttrs" }
mirrors! { Attribute = "cudaLaunchAttribute": value "val" }
claims! {
    "sizeof(hipKernelNodeParams)" => size_of::<HipLaunch>(),
    "sizeof(cudaLaunchAttribute)" => size_of::<Attribute>(),
    "sizeof(CUlaunchAttribute)" => size_of::<Attribute>(),
    "cudaLaunchAttributeCooperative" => Attribute::COOPERATIVE as usize,
    "cudaLaunchAttributeClusterDimension" => Attribute::CLUSTER as usize,
    "cudaLaunchAttributeProgrammaticEvent" => Attribute::PROGRAMMATIC_EVENT as usize,
    "cudaLaunchAttributeLaunchCompletionEvent" => Attribute::COMPLETION_EVENT as usize,
}
