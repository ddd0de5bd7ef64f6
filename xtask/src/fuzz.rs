//! `fuzz`: the random kernels of `tests/cases/random`, over many seeds.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;

use xtask::process::{cargo, output};
use xtask::{GPUS, Result, simulator, target_dir};

use crate::arguments::simulated_gpu;
use crate::{packages, setup};

/// The tests of the two families, and their usual seeds.
const ORDINARY: (&str, &str) = ("random::ordinary_kernels", "0..20000");
const LANES: (&str, &str) = ("random::independent_lanes", "0..5000");
/// The run ends at this many failing seeds, which bounds its log and its time for shrinking.
const USUAL_FINDINGS: usize = 5;

#[derive(clap::Args)]
pub struct Arguments {
    /// Make kernels whose lanes meet at different places, or wait for each other
    #[arg(long)]
    lanes: bool,
    /// [default: 0..20000, or 0..5000 with --lanes]
    #[arg(long, value_name = "A..B", value_parser = parse_seeds)]
    seeds: Option<String>,
    #[arg(long, value_name = "GPU[,GPU]", value_delimiter = ',', default_values = GPUS, value_parser = simulated_gpu())]
    arch: Vec<String>,
    /// Leave out one of the workarounds for LLVM's faults
    #[arg(long, value_name = "NAME")]
    without: Option<String>,
    /// Stop at this many failing seeds [default: 5, or 1 with --without]
    #[arg(long, value_name = "N")]
    findings: Option<usize>,
    /// [default: the number of processors]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

fn parse_seeds(text: &str) -> std::result::Result<String, &'static str> {
    match Vec::from_iter(text.split("..").map(str::parse::<u64>))[..] {
        [Ok(first), Ok(end)] if first < end => Ok(text.into()),
        _ => Err("expected a range such as 0..1000"),
    }
}

pub fn run(arguments: Arguments) -> Result {
    let (name, usual_seeds) = if arguments.lanes { LANES } else { ORDINARY };
    let seeds = arguments.seeds.unwrap_or(usual_seeds.into());
    let (names, without) = (arguments.arch.join(","), arguments.without);
    let usual = if without.is_some() { 1 } else { USUAL_FINDINGS };
    let findings = arguments.findings.unwrap_or(usual);
    let jobs = arguments
        .jobs
        .unwrap_or(std::thread::available_parallelism()?);

    setup::for_tests()?;
    let copies = tempfile::Builder::new()
        .prefix("fuzz")
        .tempdir_in(target_dir())?;
    // Copies, so that a rebuild cannot change what is being tested.
    let copy = |original: &Path| -> Result<PathBuf> {
        let copy = copies.path().join(original.file_name().unwrap_or_default());
        fs::copy(original, &copy).map_err(|error| format!("{}: {error}", original.display()))?;
        Ok(copy)
    };
    let mut test = Command::new(copy(&test_program()?)?);
    test.args([name, "--exact", "--nocapture", "--quiet"])
        .env("REFAT_BINARY", copy(&packages::refat()?)?)
        .env(simulator::LIBRARY_VARIABLE, copy(&simulator::library()?)?)
        .env("REFAT_CASES_TARGETS", format!("ptxas,{names}"))
        .env("REFAT_FUZZ_SEEDS", seeds)
        .env("REFAT_FUZZ_FINDINGS", findings.to_string())
        .env("REFAT_FUZZ_JOBS", jobs.to_string())
        .env("RUST_BACKTRACE", "0")
        .envs(without.map(|name| ("REFAT_WITHOUT_WORKAROUNDS", name)));
    if !test.status()?.success() {
        return Err("not every kernel agreed".into());
    }
    Ok(())
}

/// Builds the cases, as `cargo xtask test` would.
fn test_program() -> Result<PathBuf> {
    let mut build = cargo(&[
        "test",
        "--workspace",
        "--locked",
        "--test",
        "cases",
        "--no-run",
    ]);
    let messages = output(build.arg("--message-format=json-render-diagnostics"))?;
    let program = |line: &str| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        let program = message["executable"].as_str()?;
        (message["target"]["name"] == "cases").then(|| program.into())
    };
    Ok(messages
        .lines()
        .find_map(program)
        .ok_or("Cargo built no test called `cases`")?)
}
