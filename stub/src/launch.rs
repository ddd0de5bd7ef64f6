//! The entry points of launches. They bypass the dispatcher, since every launch pays for them.

use crate::format::variant::SOFTWARE_SHARED;
use crate::hip::{self, PER_THREAD_STREAM};
use crate::launch_plan::{Choice, Configuration, Dim3, HipLaunch, Parameters, Storage};
use crate::launch_plan::{choose, choose_quickly};
use crate::process::thread_inline;
use crate::status::{COOPERATIVE_LAUNCH_TOO_LARGE, INVALID_CONFIGURATION, INVALID_VALUE};
use crate::status::{MISSING_CONFIGURATION, NOT_SUPPORTED, Status, require};
use crate::{errors, services, streams};

/// The configuration's stream is already HIP's.
#[inline(never)]
fn launch(
    choice: Choice,
    configuration: &Configuration,
    parameters: Parameters,
    cooperative: bool,
) -> Status {
    let has_both = !parameters.pointers.is_null() && !parameters.extra.is_null();
    require(!has_both, INVALID_VALUE)?;
    let mut storage = Storage::new();
    let launch = choice.set_up(configuration, parameters, &mut storage)?;
    if cooperative && choice.variant.is(SOFTWARE_SHARED) {
        let Dim3(x, y, z) = configuration.grid;
        let blocks = u64::from(x) * u64::from(y) * u64::from(z);
        let slots = services::pool_slots(choice.function.device);
        require(blocks <= slots.into(), COOPERATIVE_LAUNCH_TOO_LARGE)?;
    }
    launch.submit(configuration.stream, cooperative)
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

/// A first launch, or one that may be invalid.
#[cold]
#[inline(never)]
fn launch_slowly(
    key: usize,
    configuration: &Configuration,
    parameters: Parameters,
    cooperative: bool,
) -> Status {
    hip::start()?;
    launch(
        choose(key, configuration)?,
        configuration,
        parameters,
        cooperative,
    )
}

/// Launches by the shortest way that the kernel is ready for.
#[inline(always)]
fn launch_inline(
    key: usize,
    mut configuration: Configuration,
    parameters: Parameters,
    default_stream: usize,
    cooperative: bool,
) -> Status {
    configuration.stream = streams::to_hip(configuration.stream, default_stream);
    let Some(choice) = choose_quickly(key, &configuration) else {
        return launch_slowly(key, &{ configuration }, parameters, cooperative);
    };
    let is_listed = !parameters.pointers.is_null() && parameters.extra.is_null();
    let Some(function) = choice.ready().filter(|_| is_listed) else {
        return launch(choice, &{ configuration }, parameters, cooperative);
    };
    let launch = HipLaunch::new(function, &configuration, parameters.pointers);
    launch.submit(configuration.stream, cooperative)
}

/// One copy of [`launch_inline`] for all but `<<<...>>>`, which has no instructions to spare for a call.
#[inline(never)]
fn launch_outlined(
    key: usize,
    configuration: &Configuration,
    parameters: Parameters,
    default_stream: usize,
    cooperative: bool,
) -> Status {
    launch_inline(key, *configuration, parameters, default_stream, cooperative)
}

macro_rules! launch_entries {
    ($($default_stream:expr => $runtime:ident $driver:ident $extended:ident $driver_extended:ident $cooperative:ident $driver_cooperative:ident;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $runtime(key: usize, grid: Dim3, block: Dim3, pointers: *const usize, shared: usize, stream: usize) -> u32 {
            let configuration = Configuration { grid, block, shared, stream };
            errors::record(launch_inline(key, configuration, pointers.into(), $default_stream, false))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $driver(
            key: usize, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
            shared: u32, stream: usize, pointers: *const usize, extra: *const usize,
        ) -> u32 {
            let (grid, block) = (Dim3(grid_x, grid_y, grid_z), Dim3(block_x, block_y, block_z));
            let configuration = Configuration { grid, block, shared: shared as usize, stream };
            errors::for_driver(launch_outlined(key, &configuration, Parameters { pointers, extra }, $default_stream, false))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $cooperative(key: usize, grid: Dim3, block: Dim3, pointers: *const usize, shared: usize, stream: usize) -> u32 {
            let configuration = Configuration { grid, block, shared, stream };
            errors::record(launch_outlined(key, &configuration, pointers.into(), $default_stream, true))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $driver_cooperative(
            key: usize, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
            shared: u32, stream: usize, pointers: *const usize,
        ) -> u32 {
            let (grid, block) = (Dim3(grid_x, grid_y, grid_z), Dim3(block_x, block_y, block_z));
            let configuration = Configuration { grid, block, shared: shared as usize, stream };
            errors::for_driver(launch_outlined(key, &configuration, pointers.into(), $default_stream, true))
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
    0 => stub_launch stub_driver_launch stub_launch_extended stub_driver_launch_extended
        stub_launch_cooperative stub_driver_launch_cooperative;
    PER_THREAD_STREAM => stub_launch_per_thread stub_driver_launch_per_thread
        stub_launch_extended_per_thread stub_driver_launch_extended_per_thread
        stub_launch_cooperative_per_thread stub_driver_launch_cooperative_per_thread;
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
    launch_outlined(key, &configuration, parameters, default_stream, cooperative)?;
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

mirrors! { Extended = "cudaLaunchConfig_t": configuration.block "blockDim",
configuration.shared "dynamicSmemBytes", configuration.stream "stream", attributes "attrs",
attribute_count "numAttrs" }
mirrors! { Extended = "CUlaunchConfig": configuration.block "blockDimX",
configuration.shared "sharedMemBytes", configuration.stream "hStream", attributes "attrs",
attribute_count "numAttrs" }
mirrors! { Attribute = "cudaLaunchAttribute": value "val" }
claims! {
    "sizeof(cudaLaunchAttribute)" => size_of::<Attribute>(),
    "sizeof(CUlaunchAttribute)" => size_of::<Attribute>(),
    "cudaLaunchAttributeCooperative" => Attribute::COOPERATIVE as usize,
    "cudaLaunchAttributeClusterDimension" => Attribute::CLUSTER as usize,
    "cudaLaunchAttributeProgrammaticEvent" => Attribute::PROGRAMMATIC_EVENT as usize,
    "cudaLaunchAttributeLaunchCompletionEvent" => Attribute::COMPLETION_EVENT as usize,
}
