//! `test`: the lints and the tests.

use std::process::Command;

use xtask::process::{cargo, run};
use xtask::{HARDWARE_VARIABLE, Result, python_dir, simulator, target_dir, tools};

use crate::{hardware, setup};

#[derive(clap::Args)]
pub struct Arguments {
    /// Run the kernels on this machine's AMD GPU
    #[arg(long)]
    hardware: bool,
    /// Run only the tests whose names hold one of these, and no lints
    #[arg(last = true)]
    filters: Vec<String>,
}

pub fn test(Arguments { hardware, filters }: Arguments) -> Result {
    let gpu = hardware.then(hardware::amd_gpu).transpose()?;
    setup::for_tests()?;
    if gpu.is_none() && filters.is_empty() {
        lint_python()?;
        lint_rust()?;
    }
    let mut tests = cargo(&["test", "--no-fail-fast"]);
    tests.args(WORKSPACE).arg("--").args(filters);
    if let Some(gpu) = gpu {
        eprintln!("Testing on this machine's {gpu}");
        tests.env(HARDWARE_VARIABLE, gpu);
    }
    run_tests(tests)
}

/// Every call selects all packages, so that they agree on features and share one build.
const WORKSPACE: [&str; 2] = ["--workspace", "--locked"];

fn run_tests(mut tests: Command) -> Result {
    run(cargo(&["build"]).args(WORKSPACE))?;
    tests.env(simulator::LIBRARY_VARIABLE, simulator::built_library());
    if !tests.status()?.success() {
        return Err("tests failed".into());
    }
    Ok(())
}

fn lint_rust() -> Result {
    run(&mut cargo(&["fmt", "--all", "--check"]))?;
    run(cargo(&["clippy", "--all-targets"])
        .args(WORKSPACE)
        .args(["--", "-D", "warnings"]))
}

fn lint_python() -> Result {
    let linters = tools::PYTHON_LINTERS.require()?;
    for check in [["format", "--check"], ["check", "--quiet"]] {
        let mut ruff = Command::new(linters.join("bin/ruff"));
        ruff.current_dir(python_dir()).args(check).arg("--no-cache");
        run(ruff.args(["--config=pyproject.toml", ".", "../../tests/commands"]))?;
    }
    run(Command::new("python3")
        .current_dir(python_dir())
        .env("PYTHONPATH", linters)
        .args(["-m", "mypy", ".", "--cache-dir"])
        .arg(target_dir().join("mypy")))
}
