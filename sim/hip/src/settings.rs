//! The configuration, from the environment.

use std::path::PathBuf;

use refat_sim_machine::{Breakage, GPUS, Gpu};

use crate::ffi::fatal;

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn hip_major() -> u32 {
    match variable("REFAT_SIM_HIP").as_deref() {
        None | Some("6") => 6,
        Some("7") => 7,
        Some(other) => fatal(format!("REFAT_SIM_HIP is `{other}`; it must be 6 or 7")),
    }
}

pub fn gpus() -> Vec<&'static Gpu> {
    let list = variable("REFAT_SIM_ARCH").unwrap_or("gfx1100".into());
    let named = |name| {
        Gpu::named(name).unwrap_or_else(|| {
            let known: Vec<_> = GPUS.iter().map(|gpu| gpu.name).collect();
            fatal(format!(
                "REFAT_SIM_ARCH names `{name}`; the simulator has {}",
                known.join(", ")
            ))
        })
    };
    let all: Vec<_> = list
        .split(',')
        .filter(|name| *name != "none")
        .map(named)
        .collect();
    // HIP stops at the first number that names no device.
    let chosen = |numbers: String| {
        numbers
            .split(',')
            .map_while(|number| all.get(number.parse::<usize>().ok()?).copied())
            .collect()
    };
    let numbers = variable("HIP_VISIBLE_DEVICES").or(variable("CUDA_VISIBLE_DEVICES"));
    numbers.map(chosen).unwrap_or(all)
}

/// Whether each call waits for the work that it submits, which tells whether a failure is a missing
/// synchronisation.
pub fn is_eager() -> bool {
    variable("REFAT_SIM_EAGER").is_some()
}

/// Whether a thread runs the work that has been left for long. Without one, a slow machine hides no
/// missing synchronisation, but a program that only polls memory hangs.
pub fn has_background() -> bool {
    variable("REFAT_SIM_NO_BACKGROUND").is_none()
}

/// AMD's own switch, which makes hipSOLVER 3 count workspaces as its predecessor does.
pub fn solver_counts_bytes() -> bool {
    std::env::var_os("HIPSOLVER_BUFFERSIZE_RETURN_BYTES").is_some()
}

pub fn seed() -> u64 {
    variable("REFAT_SIM_SEED").map_or(0, |text| {
        text.parse()
            .unwrap_or_else(|_| fatal(format!("REFAT_SIM_SEED is `{text}`; it must be a number")))
    })
}

pub fn breakage() -> Breakage {
    variable("REFAT_SIM_BREAK").map_or_else(Breakage::default, |list| {
        Breakage::parse(&list).unwrap_or_else(|name| {
            fatal(format!(
                "REFAT_SIM_BREAK names `{name}`; the simulator can break {}",
                Breakage::NAMES.join(", ")
            ))
        })
    })
}

/// Whether the statistics include the model of time.
pub fn is_timed() -> bool {
    variable("REFAT_SIM_TIME").is_some()
}

/// Absolute, since the program may change its directory.
pub fn stats_file() -> Option<PathBuf> {
    std::path::absolute(std::env::var_os("REFAT_SIM_STATS")?).ok()
}
