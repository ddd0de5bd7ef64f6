//! Checks the declarations, the values and the stub's own calls against NVIDIA's and AMD's.
//!
//! libclang reads NVIDIA's headers, of CUDA 11.8, 12.9 and 13. AMD publishes its maths libraries'
//! declarations on PyPI only as `.pxd` files, which Cython reads; the values of their enums come
//! from the compiled modules beside them. The `__cuda*` functions are in no public header.

mod functions;
mod matching;
mod values;

use super::parse::{MESSAGES, VALUES};
use crate::stub::object::OBJECT;
use std::sync::LazyLock;
use xtask::vendors::{self, Declarations, Vendor};

fn padded_text(bytes: &[u8]) -> String {
    str::from_utf8(bytes)
        .unwrap()
        .trim_end_matches('\0')
        .to_owned()
}

/// Every C expression of the tables and the stub, with the value that it is taken to have.
static CLAIMS: LazyLock<Vec<(String, u32)>> = LazyLock::new(|| {
    let constants = VALUES.iter().flat_map(|values| &values.pairs).flatten();
    let named = constants
        .map(|it| (it.name, it.value))
        .chain(MESSAGES.iter().map(|it| (it.name, it.status)));
    let mut claims: Vec<_> = named
        .filter(|it| it.0 != "-")
        .map(|(name, value)| (name.to_owned(), value))
        .collect();
    for claim in OBJECT.section(".layouts").chunks(128) {
        let (expression, value) = claim.split_at(120);
        claims.push((
            padded_text(expression),
            u32::from_le_bytes(*value.first_chunk().unwrap()),
        ));
    }
    // The stub copies HIP's properties as CUDA 12's.
    let properties = claims
        .iter()
        .filter(|(name, _)| name.starts_with("offsetof(cudaDeviceProp,"));
    let in_hip = |name: &str| {
        name.replace("cudaDeviceProp", "hipDeviceProp_tR0600")
            .replace("Cuda", "Hip")
    };
    let copied: Vec<_> = properties
        .map(|(name, value)| (in_hip(name), *value))
        .collect();
    claims.extend(copied);
    claims.sort();
    claims.dedup();
    claims
});

/// Flags that are passed on unchanged and are macros, by what follows `cuda` and `hip`.
const SHARED_FLAGS: &[&str] = &[
    "DeviceMapHost",
    "DeviceScheduleBlockingSync",
    "DeviceScheduleSpin",
    "DeviceScheduleYield",
    "EventBlockingSync",
    "EventDisableTiming",
    "EventInterprocess",
    "HostRegisterIoMemory",
    "HostRegisterMapped",
    "HostRegisterPortable",
    "HostRegisterReadOnly",
    "IpcMemLazyEnablePeerAccess",
    "MemAttachGlobal",
    "MemAttachHost",
    "MemAttachSingle",
    "StreamNonBlocking",
];

fn read(vendor: Vendor, expressions: impl Iterator<Item = String>) -> Declarations {
    vendors::read(vendor, &Vec::from_iter(expressions)).unwrap()
}

fn claimed(is_wanted: fn(&str) -> bool) -> impl Iterator<Item = String> {
    CLAIMS
        .iter()
        .map(|claim| claim.0.clone())
        .filter(move |name| is_wanted(name))
}

fn is_amds(expression: &str) -> bool {
    expression
        .to_lowercase()
        .trim_start_matches("sizeof(")
        .trim_start_matches("offsetof(")
        .starts_with("hip")
}

fn flags(prefix: &str) -> impl Iterator<Item = String> {
    SHARED_FLAGS
        .iter()
        .map(move |flag| format!("{prefix}{flag}"))
}

static CUDA_11: LazyLock<Declarations> = LazyLock::new(|| read(Vendor::Cuda11, [].into_iter()));
static CUDA_12: LazyLock<Declarations> = LazyLock::new(|| {
    read(
        Vendor::Cuda12,
        claimed(|name| !is_amds(name) && !name.contains("v13::")).chain(flags("cuda")),
    )
});
static CUDA_12_EARLIER: LazyLock<Declarations> =
    LazyLock::new(|| read(Vendor::Cuda12Earlier, [].into_iter()));
static CUDA_13: LazyLock<Declarations> = LazyLock::new(|| {
    read(
        Vendor::Cuda13,
        claimed(|name| name.contains("v13::")).map(|name| name.replace("v13::", "struct ")),
    )
});

/// HIP's headers, and where those have nothing, the `.pxd` files.
static AMD: LazyLock<Declarations> = LazyLock::new(|| {
    let (mut all, hip) = (
        read(Vendor::RocmMaths, [].into_iter()),
        read(Vendor::Hip, claimed(is_amds).chain(flags("hip"))),
    );
    all.functions.extend(hip.functions);
    all.enums.extend(hip.enums);
    let members = all.enums.values().flatten();
    all.values = (members.map(|(name, value)| (name.clone(), *value)))
        .chain(hip.values)
        .collect();
    all
});
