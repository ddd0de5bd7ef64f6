//! `refat doctor`, on simulated GPUs that work and that do not, and on machines without one.

use crate::support::{Outcome, Run, capture, gpus, refat, scratch};
use serde_json::Value;
use std::path::Path;
use xtask::{SIMULATED_GPUS, tools};

fn doctor(gpus: &str) -> Run {
    Run::simulated(Path::new(refat().get_program()), gpus).arg("doctor")
}

fn report(outcome: &Outcome) -> Value {
    serde_json::from_str(&outcome.stdout).unwrap()
}

/// The names of a GPU's checks that had this outcome.
fn checks<'a>(gpu: &'a Value, outcome: &str) -> Vec<&'a str> {
    let all = gpu["checks"].as_array().unwrap().iter();
    let chosen = all.filter(|check| check["outcome"] == outcome);
    chosen
        .map(|check| check["name"].as_str().unwrap())
        .collect()
}

#[test]
fn every_simulated_gpu_passes() {
    let outcome = doctor(&SIMULATED_GPUS.join(","))
        .hip(7)
        .arg("--json")
        .passes();
    let report = report(outcome.assert_launched());
    assert_eq!(report["passed"], true);
    for (number, name) in SIMULATED_GPUS.into_iter().enumerate() {
        assert_eq!(report["gpus"][number]["arch"], name);
        assert_eq!(checks(&report["gpus"][number], "passed").len(), 8);
    }
    let libraries = report["libraries"].as_array().unwrap();
    assert_eq!(libraries.iter().filter(|it| it["works"] == true).count(), 7);
}

#[test]
fn it_names_the_target_and_the_faults_of_a_release() {
    let gpu = gpus()[0];
    let outcome = Run::new(Path::new(refat().get_program()), gpu)
        .arg("doctor")
        .passes();
    outcome
        .assert_stdout_has(&format!("use --arch {gpu}"))
        .assert_stdout_has("libamdhip64.so");
    let strict = doctor("gfx1100").hip(6).arg("--deny-warnings").outcome();
    strict
        .assert_code(1)
        .assert_stderr_has("ROCm 6.4.1 cures it");
}

#[test]
fn a_gpu_that_computes_wrongly_fails() {
    for (fault, check) in [
        ("rounding", "rounding modes"),
        ("matrix", "matrix products"),
        ("atomics", "atomics in managed memory"),
        ("permutes", "lane scheduler"),
        ("stack", "deep stacks"),
    ] {
        let outcome = doctor("gfx1100,gfx942")
            .env("REFAT_SIM_BREAK", fault)
            .arg("--json")
            .outcome();
        let report = report(outcome.assert_code(1).assert_stderr_has("do not trust"));
        for gpu in report["gpus"].as_array().unwrap() {
            assert!(checks(gpu, "failed").contains(&check), "{fault}: {gpu}");
            assert!(
                checks(gpu, "passed").contains(&"fences between blocks"),
                "{fault}: {gpu}"
            );
        }
    }
}

#[test]
fn a_machine_without_a_gpu_gets_advice() {
    let run = |rocm: &Path| {
        let mut doctor = refat();
        doctor.arg("doctor").env_remove("LD_LIBRARY_PATH");
        capture(
            doctor
                .env("ROCM_PATH", rocm)
                .env("ROCR_VISIBLE_DEVICES", ""),
        )
    };
    run(scratch().path())
        .assert_code(1)
        .assert_stderr_has("help: ");
    let real = tools::HIP_6.require().unwrap();
    let found = format!("{}/lib/libamdhip64.so.6", real.display());
    let outcome = run(&real);
    outcome
        .assert_code(1)
        .assert_stdout_has("HIP 6.3.")
        .assert_stdout_has(&found);
}
