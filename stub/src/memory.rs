//! What a pointer points to, where HIP's answers differ from CUDA's.

use crate::allocation::stub_address_range;
use crate::contexts;
use crate::file::header;
use crate::heap::address;
use crate::status::{INVALID_VALUE, NOT_SUPPORTED, Out, Status, require};

const HOST: u32 = 1;
const DEVICE: u32 = 2;
const MANAGED: u32 = 3;

/// `cudaPointerAttributes` from CUDA 11 on.
#[derive(Clone, Copy)]
#[repr(C)]
struct Pointer {
    kind: u32,
    device: i32,
    on_device: usize,
    on_host: usize,
}

#[repr(C)]
struct HipPointer {
    pointer: Pointer,
    is_managed: u32,
    flags: u32,
}

/// HIP 6 fails on some pointers that it does not know, where CUDA calls them unregistered.
#[inline(never)]
fn describe(pointer: usize) -> Pointer {
    let unregistered = Pointer {
        kind: 0,
        device: -2,
        on_device: 0,
        on_host: pointer,
    };
    let mut found = HipPointer {
        pointer: unregistered,
        is_managed: 0,
        flags: 0,
    };
    if hip!(hipPointerGetAttributes(&mut found, pointer)).is_err() || found.pointer.kind == 0 {
        return unregistered;
    }
    if found.is_managed != 0 {
        found.pointer.kind = MANAGED;
        (found.pointer.on_device, found.pointer.on_host) = (pointer, pointer);
    }
    found.pointer
}

#[unsafe(no_mangle)]
extern "C" fn stub_pointer_attributes(out: Out<Pointer>, pointer: usize) -> Status {
    const RESERVED_IN_CUDA_13: usize = 64;
    let out = out.ok_or(INVALID_VALUE)?;
    *out = describe(pointer);
    if header().cuda_version >= 13000 {
        unsafe {
            ((address(out) + size_of::<Pointer>()) as *mut u8).write_bytes(0, RESERVED_IN_CUDA_13)
        };
    }
    Ok(())
}

/// Writes one `CUpointer_attribute`. An unknown pointer gets zeros.
#[inline(never)]
fn driver_attribute(out: *mut u8, attribute: u32, pointer: usize) -> Status {
    const BUFFER_ID: u32 = 7;
    require(!out.is_null(), INVALID_VALUE)?;
    let found = describe(pointer);
    let known = found.kind != 0;
    let (mut start, mut size, mut id) = (0_usize, 0_usize, 0_usize);
    if known {
        let _ = stub_address_range(Some(&mut start), Some(&mut size), pointer);
        let _ = hip!(hipPointerGetAttribute(&mut id, BUFFER_ID, pointer));
    }
    let (value, bytes) = match attribute {
        1 => (
            contexts::of_device(found.device as u32).map_or(0, address),
            8,
        ),
        2 => (found.kind.min(DEVICE) as usize, 4),
        3 => (found.on_device, 8),
        4 => (
            if matches!(found.kind, HOST | MANAGED) {
                found.on_host
            } else {
                0
            },
            8,
        ),
        BUFFER_ID => (id, 8),
        8 => (usize::from(found.kind == MANAGED), 4),
        9 => (found.device as usize, 4),
        11 => (start, 8),
        12 => (size, 8),
        13 => (usize::from(known), 4),
        _ => {
            say!("pointer attribute %u is not supported", attribute);
            return Err(NOT_SUPPORTED);
        }
    };
    unsafe { out.copy_from(value.to_le_bytes().as_ptr(), bytes) };
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn stub_driver_pointer_attribute(
    out: *mut u8,
    attribute: u32,
    pointer: usize,
) -> Status {
    require(describe(pointer).kind != 0, INVALID_VALUE)?;
    driver_attribute(out, attribute, pointer)
}

#[unsafe(no_mangle)]
extern "C" fn stub_driver_pointer_attributes(
    count: u32,
    attributes: *const u32,
    outs: *const *mut u8,
    pointer: usize,
) -> Status {
    require(!attributes.is_null() && !outs.is_null(), INVALID_VALUE)?;
    (0..count as usize).try_for_each(|index| unsafe {
        driver_attribute(*outs.add(index), *attributes.add(index), pointer)
    })
}

mirrors! { Pointer = "struct cudaPointerAttributes": device "device", on_device "devicePointer",
on_host "hostPointer" }
mirrors! { HipPointer = "hipPointerAttribute_t": pointer.device "device",
pointer.on_device "devicePointer", pointer.on_host "hostPointer", is_managed "isManaged" }
claims! {
    "sizeof(hipPointerAttribute_t)" => size_of::<HipPointer>(),
    "hipMemoryTypeHost" => HOST as usize,
    "hipMemoryTypeDevice" => DEVICE as usize,
    "cudaMemoryTypeManaged" => MANAGED as usize,
}
