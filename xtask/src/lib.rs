//! What the development commands and the tests share: where the tools are, and how a program gets
//! the simulator as its HIP runtime.

pub mod process;
pub mod simulator;
pub mod tools;
pub mod vendors;

use std::path::{Path, PathBuf};

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The GPUs that the simulator executes.
pub const GPUS: [&str; 5] = ["gfx1030", "gfx1100", "gfx1201", "gfx90a", "gfx942"];
/// All that the simulator runs. The last three are tested only on request.
pub const SIMULATED_GPUS: [&str; 8] = [
    "gfx1030", "gfx1100", "gfx1201", "gfx90a", "gfx942", "gfx906", "gfx1010", "gfx950",
];

/// Names the machine's own GPU when the tests are to run on it.
pub const HARDWARE_VARIABLE: &str = "REFAT_TEST_HARDWARE";

/// The checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("xtask is inside the checkout")
}

/// Where Cargo puts what it builds.
pub fn target_dir() -> PathBuf {
    repository().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// The Python scripts: the applications' jobs, and a conda client.
pub fn python_dir() -> PathBuf {
    repository().join("xtask/python")
}

/// The directories of our own `LD_LIBRARY_PATH`.
pub fn inherited_library_path() -> Vec<PathBuf> {
    let path = std::env::var_os("LD_LIBRARY_PATH");
    path.iter().flat_map(std::env::split_paths).collect()
}

/// Compares a generated file of the repository with what it should be, or writes it.
pub fn assert_current(path: &str, text: &str) {
    let path = repository().join(path);
    if std::env::var_os("REFAT_UPDATE_DOCS").is_some() {
        std::fs::write(&path, text).expect("it can be written");
    }
    let is_current = std::fs::read_to_string(&path).is_ok_and(|old| old == text);
    assert!(
        is_current,
        "{path:?} is stale; run this test with REFAT_UPDATE_DOCS=1"
    );
}
