//! The state of the whole runtime, behind one lock.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard};

use refat_sim_machine::{Breakage, Memory};

use crate::device::Device;
use crate::error::{Error, Result, Status};
use crate::event::Event;
use crate::ffi::ensure;
use crate::graph::{Capture, CaptureMode, Graphs};
use crate::kernel::{CallConfiguration, Function, Module, Registry};
use crate::maths::Libraries;
use crate::memory::{Allocation, Pool, VirtualMemory};
use crate::schedule::Schedule;
use crate::stream::Stream;
use crate::{settings, stats};

/// Any of HIP's opaque pointers. None is reused, so a stale one is always noticed.
pub type Handle = u64;

pub fn new_handle() -> Handle {
    // Aligned like a pointer, beyond 32 bits, and in no mapping.
    static NEXT: AtomicU64 = AtomicU64::new(0x1000_0000_0000);
    NEXT.fetch_add(16, Ordering::Relaxed)
}

/// Objects by handle, oldest first.
pub type Table<T> = BTreeMap<Handle, T>;

pub fn insert<T>(table: &mut Table<T>, object: T) -> Handle {
    let handle = new_handle();
    table.insert(handle, object);
    handle
}

pub fn thread_id() -> Handle {
    // Nothing to destroy, so it still works in exit handlers.
    thread_local!(static ID: Handle = new_handle());
    ID.with(|id| *id)
}

#[derive(Default)]
pub struct Thread {
    pub device: usize,
    pub last_error: i32,
    pub capture_mode: CaptureMode,
    pub context_stack: Vec<usize>,
    pub call_configurations: Vec<CallConfiguration>,
    /// The per-thread stream of each device.
    pub streams: BTreeMap<usize, Handle>,
}

#[derive(Default)]
pub struct Runtime {
    hip_major: u32,
    pub seed: u64,
    pub breakage: Breakage,
    pub stats_file: Option<PathBuf>,
    pub is_timed: bool,
    /// A kernel's fault, which HIP 7 returns from every later call.
    pub fault: Option<Error>,
    /// True during a `_spt` call.
    pub null_stream_is_per_thread: bool,
    pub schedule: Schedule,
    threads: Table<Thread>,
    pub devices: Vec<Device>,
    pub memory: Memory,
    /// By start address.
    pub allocations: BTreeMap<u64, Allocation>,
    /// The addresses that graphs' allocation nodes have reserved, which outlast a free.
    pub graph_addresses: BTreeSet<u64>,
    pub pools: Table<Pool>,
    pub virtual_memory: VirtualMemory,
    pub modules: Table<Module>,
    pub functions: Table<Function>,
    pub registry: Registry,
    pub streams: Table<Stream>,
    pub events: Table<Event>,
    pub captures: Table<Capture>,
    pub graphs: Graphs,
    pub libraries: Libraries,
}

impl Runtime {
    pub fn lock() -> MutexGuard<'static, Self> {
        static RUNTIME: LazyLock<Mutex<Runtime>> = LazyLock::new(|| Mutex::new(Runtime::new()));
        RUNTIME.lock().expect("a panic aborts at the C boundary")
    }

    fn new() -> Self {
        let mut pools = Table::new();
        let gpus = settings::gpus().into_iter().enumerate();
        let devices =
            gpus.map(|(index, gpu)| Device::new(gpu, insert(&mut pools, Pool::new(index))));
        let devices = devices.collect();
        let stats_file = settings::stats_file().inspect(|path| stats::create(path));
        let (hip_major, seed) = (settings::hip_major(), settings::seed());
        let mut schedule = Schedule::default();
        (schedule.random, schedule.is_eager) = (seed, settings::is_eager());
        schedule.has_background = settings::has_background();
        Self {
            schedule,
            hip_major,
            seed,
            breakage: settings::breakage(),
            is_timed: stats_file.is_some() && settings::is_timed(),
            stats_file,
            devices,
            pools,
            ..Self::default()
        }
    }

    pub fn is_hip7(&self) -> bool {
        self.hip_major == 7
    }

    pub fn check_usable(&self) -> Status {
        ensure(!self.devices.is_empty(), Error::NoDevice)?;
        self.fault.map_or(Ok(()), Err)
    }

    pub fn thread(&mut self) -> &mut Thread {
        self.threads.entry(thread_id()).or_default()
    }

    pub fn current_device(&self) -> usize {
        self.threads
            .get(&thread_id())
            .map_or(0, |thread| thread.device)
    }

    /// The current device.
    pub fn device(&mut self) -> &mut Device {
        let index = self.current_device();
        &mut self.devices[index]
    }

    pub fn device_index(&self, ordinal: i32) -> Result<usize> {
        usize::try_from(ordinal)
            .ok()
            .filter(|&index| index < self.devices.len())
            .ok_or(Error::InvalidDevice)
    }
}
