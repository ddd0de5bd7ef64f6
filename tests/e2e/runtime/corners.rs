//! Where AMD's libraries differ from NVIDIA's, and the stub makes up for it.

use std::sync::LazyLock;

use super::*;

/// Runs a case of `corners.cu`.
pub fn corner(name: &str, devices: &str) -> Run {
    Run::new(&CORNERS, devices).padded().arg(name)
}

pub static CORNERS: LazyLock<Translated> =
    LazyLock::new(|| translate(&build("corners.cu").build(), &both_wave_sizes(), &[]));

static OPENED: LazyLock<Translated> = LazyLock::new(|| {
    let directory = scratch();
    let original = host_compile("opened.cpp", directory.path().join("opened"), |it| it);
    translate(&original, &[gpu()], &[])
});

macro_rules! cases {
    ($program:ident on $gpus:expr => $($name:ident),* $(,)?) => {$(
        #[test]
        fn $name() {
            each_run(&$program, &$gpus, |run, _| drop(run.padded().arg(stringify!($name)).passes()));
        }
    )*};
}

cases!(CORNERS on both_wave_sizes() =>
    a_capture_takes_empty_operations,
    a_copy_may_not_reach_into_padding,
    a_kernel_node_is_read_and_grows,
    a_managed_variable_is_first_used_in_a_capture,
    a_small_kernel_fills_a_multiprocessor,
    a_stream_outlives_a_failed_capture,
    a_worker_makes_the_first_call,
    another_threads_copy_leaves_a_capture_alone,
    attaching_takes_the_size_that_was_asked_for,
    callbacks_hear_of_a_failed_assertion,
    memory_is_registered_once,
    the_child_of_a_fork_gets_an_error,
);

cases!(OPENED on [gpu()] =>
    a_clean_load_has_an_empty_log,
    a_context_owns_its_memory,
    a_context_owns_its_variables,
    a_transform_keeps_the_gaps_of_its_output,
    only_real_names_are_found,
    products_take_factors_on_the_device_and_rows,
    streams_share_a_handle,
    the_first_product_is_captured,
);

#[test]
fn amds_own_hip_6_ends_normally_after_a_worker_has_loaded_it() {
    let mut command = Command::new(&**CORNERS);
    command
        .arg("a_worker_makes_the_first_call")
        .env("ROCR_VISIBLE_DEVICES", "");
    command.env(
        "LD_LIBRARY_PATH",
        tools::HIP_6.require().unwrap().join("lib"),
    );
    capture(&mut command)
        .assert_success()
        .assert_stdout_has("checks passed");
}

#[test]
fn a_large_stack_runs_on_hip_7_and_is_refused_by_name_before() {
    let run = || Run::simulated(&CORNERS, gpu()).arg("large_frame");
    run().hip(7).passes().assert_launched();
    run()
        .hip(6)
        .outcome()
        .assert_code(1)
        .assert_stderr_has("6.4.1");
}

#[test]
fn rocm_is_asked_to_keep_a_large_stack_between_launches() {
    let directory = scratch();
    let hip = before_simulator(&source("runtime/scratch_limits.c"), directory.path());
    let (simulator, mut command) = (
        xtask::simulator::Simulator::new(&hip, 7).unwrap(),
        Command::new(&**CORNERS),
    );
    simulator
        .attach(command.arg("large_frame"), gpu(), &[])
        .unwrap();
    capture(&mut command)
        .assert_success()
        .assert_stdout_has("2097152 bytes of scratch are kept");
}

#[test]
fn what_a_kernel_prints_just_before_exit_is_shown() {
    for hip in [6, 7] {
        let outcome = corner("output_before_exit", gpu()).hip(hip).passes();
        outcome.assert_stdout_has("the device speaks\n");
    }
}

#[test]
fn launches_can_be_made_to_block() {
    corner("blocking_launches", gpu())
        .env("CUDA_LAUNCH_BLOCKING", "1")
        .passes();
}

#[test]
fn the_heuristic_finds_nothing_where_hipblaslt_has_nothing() {
    for (gpu, answer) in [
        ("gfx1100", "status 0, count 1"),
        ("gfx1030", "status 15, count 0"),
    ] {
        let outcome = Run::simulated(&OPENED, gpu).arg("heuristic").passes();
        outcome.assert_stdout_has(answer);
    }
}

#[test]
fn a_file_may_have_a_space_in_its_path() {
    let directory = scratch();
    let copy = directory.path().join("two words");
    capture(Command::new("cp").arg(&**CORNERS).arg(&copy)).assert_success();
    Run::new(&copy, gpu())
        .hip(6)
        .arg("every_device_runs_code")
        .passes();
}

#[test]
fn a_refusal_fits_the_type_that_its_function_returns() {
    let directory = scratch();
    let object = host_compile("refusals.cpp", directory.path().join("main.o"), |it| {
        it.arg("-c")
    });
    let libraries = [
        ("cutensor", "libcutensor.so.2"),
        ("cusparseLt", "libcusparseLt.so.0"),
        ("cudnn", "libcudnn.so.9"),
    ];
    let original = link_to_empty_libraries(&object, &libraries, directory.path());
    let outcome = Run::new(&translate(&original, &[gpu()], &[]), gpu()).passes();
    outcome
        .assert_stdout_has("0, 111\n")
        .assert_stderr_has("cudnnGetVersion is not supported")
        .assert_stderr_has("torch.backends.cudnn.enabled = False");
}

#[test]
fn hardware_atomics_are_used_only_in_the_gpus_own_memory() {
    for options in [&[][..], &["--on-demand"]] {
        let translated = translate(&build("near.cu").build(), &["gfx1100"], options);
        let cache = scratch();
        for (memory, symbol) in [
            ("device", "tally.near"),
            ("managed", "tally"),
            ("pinned", "tally"),
        ] {
            let run = Run::simulated(&translated, "gfx1100").arg(memory);
            let run = run.env("REFAT_COMPILER", crate::support::refat().get_program());
            let run = run.env("XDG_CACHE_HOME", cache.path());
            let kernels = run.env("REFAT_SIM_TIME", "1").passes().kernels.unwrap();
            assert_eq!(Vec::from_iter(kernels.keys()), [symbol], "{memory}");
            assert_eq!(kernels[symbol].compare_swaps == 0, memory == "device");
        }
    }
}
