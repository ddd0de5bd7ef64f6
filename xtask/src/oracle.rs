//! `oracle`: runs the tests' PTX and programs untranslated on an NVIDIA GPU, which checks what
//! they expect.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::thread;

use xtask::process::{cargo, succeeds};
use xtask::{Result, repository, target_dir};

use crate::hardware;

/// Every `.cu` and `.cpp` file in these directories of `tests` is a self-checking program.
const DIRECTORIES: [&str; 3] = ["programs", "runtime", "textures"];

/// Parts of other programs, and tests of what only refat or CUDA 11 does.
const LEFT_OUT: &[&str] = &[
    "programs/shared_overrun.cu",
    "runtime/calls.cu",
    "runtime/comgr.cpp",
    "runtime/corners.cu",
    "runtime/embedded.cu",
    "runtime/launch_cost.cu",
    "runtime/opened.cpp",
    "runtime/plugin.cu",
    "runtime/plugin_host.cpp",
    "runtime/refusals.cpp",
    "runtime/reloaded.cu",
    "runtime/reloader.cpp",
    "runtime/sample.cpp",
    "runtime/sample_host.cpp",
    "runtime/secure.cpp",
    "textures/references.cpp",
];

/// The runs of programs that need more than the defaults: nvcc's flags, then the arguments.
const RUNS: &[(&str, &str, &str)] = &[
    ("programs/failures.cu", "", "assert"),
    ("programs/failures.cu", "", "trap"),
    ("programs/large_shared.cu", "", "400"),
    ("programs/maths.cu", "-DREAL=float", ""),
    ("programs/maths.cu", "-DREAL=double", ""),
    (
        "programs/maths.cu",
        "-DREAL=float -use_fast_math -DFAST_MATH",
        "",
    ),
    (
        "programs/maths.cu",
        "-DREAL=double -use_fast_math -DFAST_MATH",
        "",
    ),
    ("programs/tensor_cores.cu", "-arch=compute_90", ""),
    (
        "runtime/driver.cu",
        "-DWAY=LINKED -DIMPORTS -lcuda",
        "copy.ptx",
    ),
    ("runtime/driver.cu", "-DWAY=DLSYM", "copy.ptx"),
    ("runtime/driver.cu", "-DWAY=PROC_ADDRESS", "copy.ptx"),
    ("runtime/driver.cu", "-DWAY=ENTRY_POINT", "copy.ptx"),
    ("runtime/launches.cu", "-arch=compute_80", ""),
    (
        "runtime/maths_libraries.cpp",
        "-lcublas -lcublasLt -lcufft",
        "",
    ),
    ("runtime/memory.cu", "", ""),
    ("runtime/memory.cu", "--default-stream per-thread", ""),
    ("runtime/queries.cpp", "", "0"),
    ("textures/driver.cu", "-lcuda", ""),
];

const SECONDS_PER_PROGRAM: &str = "60";

struct Run {
    source: PathBuf,
    flags: &'static str,
    arguments: &'static str,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// Only the instruction cases
    #[arg(long)]
    cases: bool,
    /// Only the whole programs
    #[arg(long)]
    programs: bool,
    filters: Vec<String>,
}

pub fn run(arguments: Arguments) -> Result {
    let Arguments {
        cases: only_cases,
        programs: only_programs,
        filters,
    } = arguments;
    hardware::require_nvidia_gpu()?;
    let cases_agree = (only_programs && !only_cases) || cases_agree(&filters)?;
    let programs_pass = (only_cases && !only_programs) || programs_pass(&filters)?;
    if !(cases_agree && programs_pass) {
        return Err("the GPU disagrees with the tests".into());
    }
    Ok(())
}

fn cases_agree(filters: &[String]) -> Result<bool> {
    crate::setup::for_tests()?;
    let mut cases = cargo(&["test", "--workspace", "--locked", "--test", "cases", "--"]);
    cases.args(filters).env("REFAT_CASES_TARGETS", "nvidia");
    Ok(cases.status()?.success())
}

fn programs_pass(filters: &[String]) -> Result<bool> {
    // The pinned nvcc has no cuBLAS, and its PTX can be too new for the driver.
    if !succeeds(Command::new("nvcc").arg("--version")) {
        return Err("the programs need the driver's own CUDA toolkit, with nvcc on PATH".into());
    }
    let mut runs = runs()?;
    let is_named = |run: &Run, filter: &String| run.name().contains(filter);
    runs.retain(|run| filters.is_empty() || filters.iter().any(|filter| is_named(run, filter)));
    let (waiting, failed) = (Mutex::new(runs.iter()), Mutex::new(0));
    let next = || waiting.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(run) = next() {
                    match run.check() {
                        Ok(()) => println!("{}: passed", run.name()),
                        Err(error) => {
                            println!("{}: FAILED: {error}", run.name());
                            *failed.lock().unwrap() += 1;
                        }
                    }
                }
            });
        }
    });
    let failed = failed.into_inner()?;
    println!("programs: {} passed, {failed} failed", runs.len() - failed);
    Ok(failed == 0)
}

fn sources_in(directory: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(directory)?.map(|entry| entry.map(|entry| entry.path()));
    let mut paths = entries.collect::<std::io::Result<Vec<_>>>()?;
    paths.retain(|path| {
        path.extension()
            .is_some_and(|end| end == "cu" || end == "cpp")
    });
    paths.sort();
    Ok(paths)
}

fn runs() -> Result<Vec<Run>> {
    // The test of random kernels leaves its programs here.
    let mut sources = sources_in(&target_dir().join("tmp")).unwrap_or_default();
    for directory in DIRECTORIES {
        sources.extend(sources_in(&repository().join("tests").join(directory))?);
    }
    sources.retain(|source| !LEFT_OUT.iter().any(|name| source.ends_with(name)));
    let mut runs = Vec::new();
    for source in sources {
        let mut rows: Vec<_> = RUNS.iter().filter(|row| source.ends_with(row.0)).collect();
        if rows.is_empty() {
            rows.push(&("", "", ""));
        }
        runs.extend(rows.into_iter().map(|&(_, flags, arguments)| Run {
            source: source.clone(),
            flags,
            arguments,
        }));
    }
    Ok(runs)
}

impl Run {
    fn name(&self) -> String {
        let path = self.source.strip_prefix(repository());
        let path = path.unwrap_or(&self.source).display().to_string();
        let mut words = vec![&*path, self.flags, self.arguments];
        words.retain(|word| !word.is_empty());
        words.join(" ")
    }

    fn check(&self) -> Result {
        let directory = tempfile::tempdir()?;
        let mut nvcc = Command::new("nvcc");
        nvcc.arg(&self.source).args(self.flags.split_whitespace());
        nvcc.args(["-w", "-DUNTRANSLATED", "-o", "program"]);
        let mut program = Command::new("timeout");
        program.args([SECONDS_PER_PROGRAM, "./program"]);
        program.args(self.arguments.split_whitespace());
        for mut step in [nvcc, program] {
            let output = step.current_dir(&directory).output()?;
            if !output.status.success() {
                let message = String::from_utf8_lossy(&output.stderr);
                return Err(format!("{}\n{}", output.status, message.trim_end()).into());
            }
        }
        Ok(())
    }
}

#[test]
fn the_tables_name_files_that_exist() {
    let names = RUNS.iter().map(|row| &row.0).chain(LEFT_OUT);
    for name in names {
        assert!(repository().join("tests").join(name).exists(), "{name}");
    }
}
