//! Allocations of every kind.
//!
//! Device memory is host memory, so neither a host access to it nor an access to a peer's memory
//! without permission is noticed.

mod fill;
mod managed;
mod pointer;
mod pool;
mod transfer;
mod virtual_memory;

pub use fill::{Fill, Rows};
pub use pool::{Pool, PoolProperties};
pub use transfer::{DriverCopy3d, Transfer};
pub use virtual_memory::VirtualMemory;

use crate::device::MEMORY_BYTES;
use crate::error::{Error, Result, Status};
use crate::ffi::{Ptr, ensure, fatal, require};
use crate::runtime::{Handle, Runtime, new_handle};

pub const PITCH_ALIGNMENT: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Device,
    Pooled(Handle),
    /// Made by a graph's node. It keeps its address, since the graph may run again.
    Graph,
    /// Part of a module.
    Variable(Handle),
    /// Adjoining mappings of the virtual memory functions.
    Mapped,
    Pinned,
    Registered,
    Managed,
}

impl Kind {
    fn is_on_host(self) -> bool {
        matches!(self, Self::Pinned | Self::Registered | Self::Managed)
    }

    fn counts_as_used(self) -> bool {
        matches!(self, Self::Device | Self::Pooled(_))
    }
}

#[derive(Clone, Copy)]
pub struct Allocation {
    start: u64,
    size: usize,
    pub kind: Kind,
    device: usize,
    flags: u32,
    id: u32,
    synchronous_copies: bool,
    advice: managed::Advice,
}

impl Allocation {
    pub fn new(start: u64, size: usize, kind: Kind, device: usize) -> Self {
        let id = (new_handle() >> 4) as u32;
        Self {
            start,
            size,
            kind,
            device,
            flags: 0,
            id,
            synchronous_copies: false,
            advice: managed::Advice::default(),
        }
    }

    fn holds(&self, address: u64, size: usize) -> bool {
        ((address - self.start) as usize).saturating_add(size) <= self.size
    }
}

/// `hipPitchedPtr`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Pitched {
    address: u64,
    pitch: usize,
    width: usize,
    height: usize,
}

/// `hipExtent` and `hipPos`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Extent([usize; 3]);

/// `hipMemLocation`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Location {
    kind: u32,
    id: i32,
}

/// `hipMemAccessDesc`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Access {
    location: Location,
    flags: u32,
}

const READ_WRITE: u32 = 3;

impl Runtime {
    fn device_at(&self, location: Location) -> Result<usize> {
        require(location.kind == 1)?;
        self.device_index(location.id).or(Err(Error::InvalidValue))
    }

    fn allocation_at(&self, address: u64) -> Option<Allocation> {
        let (_, allocation) = self.allocations.range(..=address).next_back()?;
        allocation.holds(address, 1).then_some(*allocation)
    }

    /// Whether one allocation holds all of the range.
    pub fn is_allocated(&self, address: u64, size: usize) -> bool {
        self.allocation_at(address)
            .is_some_and(|allocation| allocation.holds(address, size))
    }

    fn charge(&mut self, device: usize, size: usize) -> Status {
        let device = &mut self.devices[device];
        ensure(size <= MEMORY_BYTES - device.used_bytes, Error::OutOfMemory)?;
        (device.used_bytes, device.active) = (device.used_bytes + size, true);
        Ok(())
    }

    /// Null if `size` is 0.
    fn allocate(&mut self, size: usize, kind: Kind, device: usize, flags: u32) -> Result<u64> {
        if size == 0 {
            return Ok(0);
        }
        ensure(size <= MEMORY_BYTES, Error::OutOfMemory)?;
        self.charge(device, if kind.counts_as_used() { size } else { 0 })?;
        let start = self.memory.allocate(size).ok_or(Error::OutOfMemory)?;
        self.allocations.insert(
            start,
            Allocation {
                flags,
                ..Allocation::new(start, size, kind, device)
            },
        );
        Ok(start)
    }

    /// What the synchronous allocation functions share.
    fn allocate_into(&mut self, out: Ptr<u64>, size: usize, kind: Kind, flags: u32) -> Status {
        self.check_unsafe_during_capture()?;
        out.set(0)?;
        out.set(self.allocate(size, kind, self.current_device(), flags)?)
    }

    fn allocate_pitched(
        &mut self,
        out: Ptr<u64>,
        pitch: Ptr<usize>,
        width: usize,
        rows: usize,
    ) -> Status {
        let aligned = width
            .checked_next_multiple_of(PITCH_ALIGNMENT)
            .ok_or(Error::InvalidValue)?;
        pitch.set(aligned)?;
        self.allocate_into(out, aligned.saturating_mul(rows), Kind::Device, 0)
    }

    pub fn allocate_managed_copy(&mut self, value: &[u8]) -> Result<u64> {
        let address = self.allocate(value.len(), Kind::Managed, self.current_device(), 0)?;
        self.memory.write(address, value);
        Ok(address)
    }

    pub fn release(&mut self, start: u64) {
        let Some(allocation) = self.allocations.remove(&start) else {
            return;
        };
        if allocation.kind != Kind::Graph {
            self.memory.free(start);
        }
        if allocation.kind.counts_as_used() {
            self.devices[allocation.device].used_bytes -= allocation.size;
        }
        if let Kind::Pooled(pool) = allocation.kind {
            self.pools
                .entry(pool)
                .and_modify(|pool| pool.used_bytes -= allocation.size as u64);
        }
    }

    fn free(&mut self, address: u64) -> Status {
        self.check_can_be_freed(address)
            .map(|_| self.release(address))
    }

    fn check_can_be_freed(&self, address: u64) -> Result<Allocation> {
        let allocation = self.allocation_at(address).ok_or(Error::InvalidValue)?;
        require(allocation.kind != Kind::Registered)?;
        if address != allocation.start
            || matches!(allocation.kind, Kind::Variable(_) | Kind::Mapped)
        {
            fatal(format!(
                "{address:#x} is freed but was not allocated, which HIP does not notice"
            ));
        }
        Ok(allocation)
    }

    fn free_synchronously(&mut self, address: u64) -> Status {
        self.check_unsafe_during_capture()?;
        if address == 0 {
            return Ok(());
        }
        let device = self.check_can_be_freed(address)?.device;
        self.wait_first(self.device_frontier(device))?;
        self.free(address)
    }

    pub fn free_all_of_device(&mut self, device: usize) {
        let owned = self
            .allocations
            .values()
            .filter(|a| a.device == device && a.kind.counts_as_used());
        for start in owned.map(|allocation| allocation.start).collect::<Vec<_>>() {
            self.release(start);
        }
    }
}

exports! {
    fn hipMalloc(rt, out: Ptr<u64>, size: usize) {
        rt.allocate_into(out, size, Kind::Device, 0)
    }

    fn hipExtMallocWithFlags(rt, out: Ptr<u64>, size: usize, flags: u32) {
        require(flags <= 4)?;
        rt.allocate_into(out, size, Kind::Device, flags)
    }

    fn hipMallocPitch(rt, out: Ptr<u64>, pitch: Ptr<usize>, width: usize, height: usize) {
        rt.allocate_pitched(out, pitch, width, height)
    }

    fn hipMemAllocPitch(
        rt, out: Ptr<u64>, pitch: Ptr<usize>, width: usize, height: usize, element: u32,
    ) {
        require(width > 0 && height > 0 && [4, 8, 16].contains(&element))?;
        rt.allocate_pitched(out, pitch, width, height)
    }

    fn hipMalloc3D(rt, out: Ptr<Pitched>, extent: Extent) {
        let [width, height, depth] = extent.0;
        out.set(Pitched { address: 0, pitch: 0, width, height })?;
        rt.allocate_pitched(out.cast(), out.cast().index(1), width, height.saturating_mul(depth))
    }

    fn hipHostMalloc(rt, out: Ptr<u64>, size: usize, flags: u32) {
        const COHERENT_AND_NOT: u32 = 0xc000_0000;
        require(flags & COHERENT_AND_NOT != COHERENT_AND_NOT)?;
        rt.allocate_into(out, size, Kind::Pinned, flags)
    }

    fn hipHostAlloc(rt, out: Ptr<u64>, size: usize, flags: u32) {
        require(flags <= 7)?;
        rt.allocate_into(out, size, Kind::Pinned, flags)
    }

    fn hipMallocHost(rt, out: Ptr<u64>, size: usize) {
        rt.allocate_into(out, size, Kind::Pinned, 0)
    }

    fn hipMemAllocHost(rt, out: Ptr<u64>, size: usize) {
        rt.allocate_into(out, size, Kind::Pinned, 0)
    }

    fn hipMallocManaged(rt, out: Ptr<u64>, size: usize, attachment: u32) {
        require(size > 0 && matches!(attachment, 1 | 2))?;
        rt.check_unsafe_during_capture()?;
        ensure(!rt.is_hip7() || !rt.has_strict_capture(), Error::StreamCaptureUnsupported)?;
        rt.allocate_into(out, size, Kind::Managed, 0)
    }

    fn hipFree(rt, address: u64) {
        rt.free_synchronously(address)
    }

    fn hipHostFree(rt, address: u64) {
        rt.free_synchronously(address)
    }

    fn hipFreeHost(rt, address: u64) {
        rt.free_synchronously(address)
    }

    fn hipHostRegister(rt, start: u64, size: usize, flags: u32) {
        rt.check_unsafe_during_capture()?;
        require(start != 0 && size > 0 && flags <= 15)?;
        // SAFETY: the program promises to keep the range until it unregisters it.
        if !unsafe { rt.memory.register(start, size) } {
            // HIP 6 does not notice.
            return ensure(!rt.is_hip7(), Error::HostMemoryAlreadyRegistered);
        }
        let allocation = Allocation::new(start, size, Kind::Registered, rt.current_device());
        rt.allocations.insert(start, Allocation { flags, ..allocation });
        Ok(())
    }

    fn hipHostUnregister(rt, start: u64) {
        rt.check_unsafe_during_capture()?;
        require(start != 0)?;
        rt.wait_first(rt.device_frontier(rt.current_device()))?;
        let is_registered = rt
            .allocations
            .get(&start)
            .is_some_and(|found| found.kind == Kind::Registered);
        ensure(is_registered, Error::HostMemoryNotRegistered).map(|()| rt.release(start))
    }

    fn hipMemGetInfo(rt, free: Ptr<usize>, total: Ptr<usize>) {
        free.set_if_wanted(MEMORY_BYTES - rt.device().used_bytes);
        total.set_if_wanted(MEMORY_BYTES);
        Ok(())
    }
}
