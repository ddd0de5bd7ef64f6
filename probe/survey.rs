//! Has refat's stand-ins find ROCm, as every translated file would, and reports what they found.

use crate::loader::{Library, at, loaded};
use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

const HIP: &str = "amdhip64";

/// ROCm's package, the stand-in that leads to it, and a call that takes one place for its result.
const LIBRARIES: &[(&str, &str, &CStr)] = &[
    ("hipblas", "libcublas.so.12", c"cublasCreate_v2"),
    ("hipblaslt", "libcublasLt.so.12", c"cublasLtCreate"),
    ("hipfft", "libcufft.so.11", c"cufftCreate"),
    ("hiprand", "libcurand.so.10", c"curandCreateGenerator"),
    ("hipsolver", "libcusolver.so.11", c"cusolverDnCreate"),
    ("hipsparse", "libcusparse.so.12", c"cusparseCreate"),
    ("rccl", "libnccl.so.2", c"ncclGetVersion"),
];
/// The second argument of cuRAND's call, which the others ignore.
const DEFAULT_GENERATOR: usize = 100;

/// `hipDeviceProp_tR0600`, and where it has the GPU's name and instruction set.
#[repr(C, align(8))]
struct Properties([u8; 1472]);
const NAME: usize = 0;
const ARCHITECTURE: usize = 1160;

fn path_in(directory: &Path, name: &str) -> CString {
    CString::new(directory.join(name).into_os_string().into_vec()).expect("a path has no NUL")
}

fn open(name: &CStr) -> Library {
    Library::open(name).unwrap_or_else(|error| panic!("{error}"))
}

pub fn runtime(stand_ins: &Path) {
    // SAFETY: it takes flags.
    let status = unsafe { open(&path_in(stand_ins, "libcuda.so.1")).call(c"cuInit", &[0]) };
    let Some(path) = loaded(HIP) else { return };
    let (hip, mut version, mut count) = (open(&path), 0_u32, 0_u32);
    // SAFETY: each writes one `int`.
    unsafe {
        hip.call(c"hipRuntimeGetVersion", &[at(&mut version)]);
        if status == 0 {
            hip.call(c"hipGetDeviceCount", &[at(&mut count)]);
        }
    }
    println!("hip\t{version}\t{}", path.to_string_lossy());
    for device in 0..count as usize {
        let mut properties = Properties([0; _]);
        // SAFETY: it fills that struct.
        unsafe {
            hip.call(
                c"hipGetDevicePropertiesR0600",
                &[at(&mut properties), device],
            )
        };
        let [architecture, name] = [ARCHITECTURE, NAME].map(|start| {
            let text = CStr::from_bytes_until_nul(&properties.0[start..]);
            text.unwrap_or_default().to_string_lossy()
        });
        println!("gpu\t{architecture}\t{name}");
    }
}

pub fn libraries(stand_ins: &Path) {
    for (package, ..) in LIBRARIES {
        println!("plan\t{package}");
    }
    for &(package, stand_in, function) in LIBRARIES {
        let mut result = 0_usize;
        // SAFETY: it writes a handle or a number.
        let status = unsafe {
            open(&path_in(stand_ins, stand_in))
                .call(function, &[at(&mut result), DEFAULT_GENERATOR])
        };
        // One file may stand for several, under the name that it was first opened by.
        let path = loaded(package).or_else(|| loaded(HIP).filter(|_| status == 0));
        println!(
            "library\t{status}\t{}",
            path.unwrap_or_default().to_string_lossy()
        );
    }
}
