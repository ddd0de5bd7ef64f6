//! RCCL's communicators, for ranks in one process.
//!
//! A call returns at once, and its stream waits until every rank has made the matching call or the
//! communicator is aborted. Capture with several ranks, splitting and the program's own operators
//! are missing.

mod exchange;
mod operations;

use std::collections::BTreeMap;
use std::ffi::c_char;

use crate::error::Error;
use crate::ffi::{Ptr, ensure, report};
use crate::runtime::{Handle, Runtime, Table, insert, new_handle};

/// `ncclResult_t`.
#[derive(Clone, Copy)]
enum Failure {
    Hip = 1,
    System = 2,
    InvalidArgument = 4,
    InvalidUsage = 5,
}

type Result<T> = std::result::Result<T, Failure>;
type Status = Result<()>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        if error == Error::InvalidValue {
            Self::InvalidArgument
        } else {
            Self::Hip
        }
    }
}

/// `ncclUniqueId`.
#[derive(Clone, Copy)]
#[repr(C)]
struct UniqueId {
    process: u64,
    world: Handle,
    unused: [u64; 14],
}

/// The start of `ncclConfig_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Config {
    size: usize,
    magic: u32,
    version: u32,
    blocking: i32,
}

#[derive(Clone, Copy)]
struct Communicator {
    /// What the ranks of one identifier share.
    world: Handle,
    size: usize,
    rank: usize,
    device: usize,
}

#[derive(Default)]
pub struct Objects {
    communicators: Table<Communicator>,
    /// By thread.
    groups: Table<operations::Group>,
    /// Those that not all their ranks have called yet, oldest first.
    meetings: BTreeMap<operations::Channel, Vec<operations::Meeting>>,
}

impl Runtime {
    fn communicator(&self, handle: Handle) -> Result<Communicator> {
        let found = self.libraries.collectives.communicators.get(&handle);
        found.copied().ok_or(Failure::InvalidArgument)
    }

    /// It does not wait for the other ranks; their first operation does.
    fn join_world(
        &mut self,
        out: Ptr<Handle>,
        world: Handle,
        [size, rank]: [i32; 2],
        device: usize,
    ) -> Status {
        self.check_usable()?;
        ensure(
            !out.is_null() && (0..size).contains(&rank),
            Failure::InvalidArgument,
        )?;
        let (size, rank) = (size as usize, rank as usize);
        let all = &mut self.libraries.collectives.communicators;
        let clashes = |it: &Communicator| it.size != size || it.rank == rank || it.device == device;
        ensure(
            !all.values().any(|it| it.world == world && clashes(it)),
            Failure::InvalidUsage,
        )?;
        Ok(out.set(insert(
            all,
            Communicator {
                world,
                size,
                rank,
                device,
            },
        ))?)
    }

    fn init_rank(&mut self, out: Ptr<Handle>, id: UniqueId, place: [i32; 2]) -> Status {
        if id.process != u64::from(std::process::id()) {
            report("RCCL's identifier is not from this process, and the simulator joins no others");
            return Err(Failure::System);
        }
        self.join_world(out, id.world, place, self.current_device())
    }

    fn remove_communicator(&mut self, handle: Handle) -> Status {
        let existed = self
            .libraries
            .collectives
            .communicators
            .remove(&handle)
            .is_some();
        ensure(existed || handle == 0, Failure::InvalidArgument)
    }
}

#[unsafe(no_mangle)]
extern "C" fn ncclGetErrorString(result: u32) -> *const c_char {
    let texts = [
        c"no error",
        c"unhandled cuda error",
        c"unhandled system error",
        c"internal error",
        c"invalid argument",
        c"invalid usage",
        c"remote error",
        c"in progress",
    ];
    texts
        .get(result as usize)
        .unwrap_or(&c"unknown result code")
        .as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn ncclGetLastError() -> *const c_char {
    c"".as_ptr()
}

library_exports! {
    fn ncclGetVersion(rt, version: Ptr<i32>) {
        Ok(version.set(if rt.is_hip7() { 22606 } else { 22105 })?)
    }

    fn ncclGetUniqueId(_, id: Ptr<UniqueId>) {
        let process = std::process::id().into();
        Ok(id.set(UniqueId { process, world: new_handle(), unused: [0; 14] })?)
    }

    fn ncclCommInitRank(rt, out: Ptr<Handle>, size: i32, id: UniqueId, rank: i32) {
        rt.init_rank(out, id, [size, rank])
    }

    /// A communicator that may not block is ready at once.
    fn ncclCommInitRankConfig(
        rt, out: Ptr<Handle>, size: i32, id: UniqueId, rank: i32, config: Ptr<Config>,
    ) {
        let is_valid =
            |it: Config| it.magic == 0xcafe_beef && [i32::MIN, 0, 1].contains(&it.blocking);
        ensure(config.is_null() || is_valid(config.get()?), Failure::InvalidArgument)?;
        rt.init_rank(out, id, [size, rank])
    }

    fn ncclCommInitAll(rt, out: Ptr<Handle>, size: i32, devices: Ptr<i32>) {
        ensure(size >= 0, Failure::InvalidArgument)?;
        let world = new_handle();
        (0..size).try_for_each(|rank| {
            let device = rt.device_index(devices.index(rank as usize).get().unwrap_or(rank))?;
            rt.join_world(out.index(rank as usize), world, [size, rank], device)
        })
    }

    fn ncclCommCount(rt, handle: Handle, count: Ptr<i32>) {
        Ok(count.set(rt.communicator(handle)?.size as i32)?)
    }

    fn ncclCommUserRank(rt, handle: Handle, rank: Ptr<i32>) {
        Ok(rank.set(rt.communicator(handle)?.rank as i32)?)
    }

    fn ncclCommCuDevice(rt, handle: Handle, device: Ptr<i32>) {
        Ok(device.set(rt.communicator(handle)?.device as i32)?)
    }

    fn ncclCommGetAsyncError(rt, handle: Handle, error: Ptr<i32>) {
        rt.communicator(handle)?;
        Ok(error.set(0)?)
    }

    fn ncclCommFinalize(rt, handle: Handle) {
        ensure(handle == 0 || rt.communicator(handle).is_ok(), Failure::InvalidArgument)
    }

    fn ncclCommDestroy(rt, handle: Handle) {
        rt.remove_communicator(handle)
    }

    fn ncclCommAbort(rt, handle: Handle) {
        if let Ok(communicator) = rt.communicator(handle) {
            rt.abandon_meetings(communicator.world);
        }
        rt.remove_communicator(handle)
    }
}
