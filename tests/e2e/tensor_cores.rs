//! Products on tensor cores and asynchronous copies, as CUDA's own headers write them.

use crate::support::{Run, check, gpu, gpus, program, translate};
use std::path::{Path, PathBuf};

fn original() -> PathBuf {
    program("tensor_cores").flags(&["-arch=compute_90"]).build()
}

#[test]
fn they_match_the_host() {
    check(&original(), &gpus());
}

#[test]
fn sums_keep_their_values_in_loops_of_every_shape() {
    let original = program("resident_sums").flags(&["-arch=compute_80"]);
    check(&original.build(), &gpus());
}

#[test]
fn they_follow_shared_memory_into_the_pool() {
    let translated = translate(&original(), &[gpu()], &["--check-shared"]);
    let outcome = Run::new(&translated, gpu()).passes();
    assert!(outcome.stderr.is_empty(), "{outcome}");
}

fn instructions(translated: &Path, gpu: &str) -> u64 {
    let kernels = Run::simulated(translated, gpu).passes().kernels.unwrap();
    kernels["by_mma"].instructions + kernels["by_wmma"].instructions
}

/// gfx1030 has no matrix unit. A wave64 instruction does the work of two.
#[test]
fn matrix_units_need_a_third_of_the_instructions() {
    let translated = translate(&original(), &["gfx1030", "gfx1100", "gfx942"], &[]);
    let by_exchange = instructions(&translated, "gfx1030");
    for (gpu, warps) in [("gfx1100", 1), ("gfx942", 2)] {
        let count = instructions(&translated, gpu) * warps;
        assert!(
            3 * count <= by_exchange,
            "{gpu}: {count} against {by_exchange}"
        );
    }
}

#[test]
fn so_do_they_with_a_wave_for_each_warp() {
    let flags = ["-arch=compute_90", "-DCOUNTED_BARRIER"];
    let original = program("tensor_cores").flags(&flags).build();
    let translated = translate(&original, &["gfx1030", "gfx90a", "gfx942"], &[]);
    let by_exchange = instructions(&translated, "gfx1030");
    for gpu in ["gfx90a", "gfx942"] {
        let count = instructions(&translated, gpu);
        assert!(
            3 * count <= by_exchange,
            "{gpu}: {count} against {by_exchange}"
        );
    }
}
