//! `refat doctor`: what ROCm and GPUs a machine has, what is wrong with them, and a test of each GPU.

mod advice;
mod probe;
mod text;

use crate::amdgpu::Gpu;
use crate::report::problem::{Kind, Problem, Severity};
use probe::{Probe, Run};
use serde::Serialize;
use std::collections::BTreeMap;
use std::io;

/// The settings that decide which ROCm and GPUs a program gets. Others may hold secrets.
const VARIABLES: &[&str] = &[
    "CUDA_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "HIP_PATH",
    "HIP_VISIBLE_DEVICES",
    "HSA_OVERRIDE_GFX_VERSION",
    "HSA_XNACK",
    "ROCM_HOME",
    "ROCM_PATH",
    "ROCR_VISIBLE_DEVICES",
];

#[derive(Default, Serialize)]
pub struct Diagnosis {
    version: u32,
    pub passed: bool,
    refat: &'static str,
    linux: String,
    environment: BTreeMap<&'static str, String>,
    /// The GPUs that the kernel's driver lists, whether or not HIP can use them.
    driver_gpus: Vec<String>,
    hip: Option<Hip>,
    libraries: Vec<MathsLibrary>,
    gpus: Vec<Device>,
    pub problems: Vec<Problem>,
}

#[derive(Serialize)]
struct Hip {
    version: String,
    path: String,
    #[serde(skip)]
    number: u32,
}

#[derive(Serialize)]
struct MathsLibrary {
    package: String,
    path: Option<String>,
    works: bool,
}

#[derive(Serialize)]
struct Device {
    number: usize,
    name: String,
    /// As HIP gives it, such as `gfx942:sramecc+:xnack-`.
    target: String,
    /// For `--arch`, if refat supports it.
    arch: Option<&'static str>,
    checks: Vec<Check>,
}

#[derive(Serialize)]
struct Check {
    name: String,
    outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Outcome {
    Passed,
    Failed,
    NotRun,
}

impl Hip {
    fn new(number: u32, path: &str) -> Hip {
        let (major, minor, build) = (
            number / 10_000_000,
            number / 100_000 % 100,
            number % 100_000,
        );
        Hip {
            version: format!("{major}.{minor}.{build}"),
            path: path.into(),
            number,
        }
    }
}

impl Device {
    fn new(number: usize, target: &str, name: &str) -> Device {
        let gpu = target.split(':').next().and_then(Gpu::named);
        Device {
            number,
            name: name.into(),
            target: target.into(),
            arch: gpu.map(|gpu| gpu.name),
            checks: Vec::new(),
        }
    }
}

pub fn examine(driver_gpus: Vec<String>, deny_warnings: bool) -> Diagnosis {
    let variable = |&name: &&'static str| Some((name, std::env::var(name).ok()?));
    let linux = std::fs::read_to_string("/proc/sys/kernel/osrelease");
    let mut diagnosis = Diagnosis {
        version: 1,
        refat: env!("CARGO_PKG_VERSION"),
        linux: linux.unwrap_or_default().trim().into(),
        environment: VARIABLES.iter().filter_map(variable).collect(),
        driver_gpus,
        ..Default::default()
    };
    if let Err(error) = diagnosis.fill() {
        let problem = Problem::error(Kind::Setup, format!("cannot run the test program: {error}"));
        let is_forbidden = error.kind() == io::ErrorKind::PermissionDenied;
        diagnosis.problems.push(match is_forbidden {
            true => {
                problem.with_help("set TMPDIR to a directory where programs may be written and run")
            }
            false => problem,
        });
    }
    diagnosis.problems.sort_by_key(|problem| problem.severity);
    let fails = |problem: &Problem| {
        problem.is_error() || (deny_warnings && problem.severity == Severity::Warning)
    };
    diagnosis.passed = !diagnosis.problems.iter().any(fails);
    diagnosis
}

/// Adds what a run wrote to standard error.
fn with_messages(problem: Problem, run: &Run) -> Problem {
    let lines = run.mishap.iter().chain(&run.messages);
    lines.fold(problem, |problem, line| {
        problem.with_note(line.trim_start_matches("refat: "))
    })
}

impl Diagnosis {
    fn fill(&mut self) -> io::Result<()> {
        let probe = Probe::new()?;
        let run;
        (self.hip, self.gpus, run) = probe.runtime()?;
        if self.gpus.is_empty() {
            self.problems = advice::without_gpus(self, advice::open_driver());
            let last = self.problems.pop().expect("there is a reason");
            self.problems.push(with_messages(last, &run));
            return Ok(());
        }
        let run;
        (self.libraries, run) = probe.libraries()?;
        self.problems = advice::with_gpus(self);
        let is_broken = |it: &MathsLibrary| it.path.is_some() && !it.works;
        if run.mishap.is_some() || self.libraries.iter().any(is_broken) {
            let problem = Problem::warning(Kind::Setup, "one of ROCm's libraries does not start");
            self.problems.push(with_messages(problem, &run));
        }
        self.test_gpus(&probe)
    }

    fn test_gpus(&mut self, probe: &Probe) -> io::Result<()> {
        let targets = Vec::from_iter(self.gpus.iter().filter_map(|gpu| gpu.arch));
        if !targets.is_empty() {
            probe.translate(&targets)?;
        }
        let count = self.gpus.len();
        for gpu in self.gpus.iter_mut().filter(|gpu| gpu.arch.is_some()) {
            let run;
            (gpu.checks, run) = probe.test(gpu.number, count)?;
            if run.mishap.is_some() || gpu.checks.iter().any(|it| it.outcome != Outcome::Passed) {
                let message = format!(
                    "GPU {} failed its test, so do not trust its results",
                    gpu.number
                );
                let problem = Problem::error(Kind::SelfTest, message)
                    .with_help("report this, with the output of `refat doctor --json`");
                self.problems.push(with_messages(problem, &run));
            }
        }
        Ok(())
    }
}
