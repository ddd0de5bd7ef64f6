//! `apps`: translates published applications, and runs a small job of each against a reference.

mod on_demand;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use xtask::process::run as run_step;
use xtask::simulator::{self, Simulator};
use xtask::{Result, inherited_library_path, python_dir, tools};

use crate::arguments::{select, simulated_gpu};
use crate::packages::{self, PACKAGES, Package};
use crate::{hardware, market, setup};

/// The packages that have a job, cheapest first.
const APPLICATIONS: &[&str] = &[
    "ferrum",
    "astra",
    "pmcx",
    "bitsandbytes",
    "lightgbm",
    "xgboost",
    "kaldi",
    "llama.cpp",
];

struct Machine {
    gpu: String,
    /// The simulator's library, unless the GPU is real.
    simulator: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// [default: all applications]
    names: Vec<String>,
    #[arg(long, value_name = "GPU", required_unless_present = "hardware", value_parser = simulated_gpu())]
    arch: Option<String>,
    /// Run on this machine's AMD GPU
    #[arg(long, conflicts_with = "arch")]
    hardware: bool,
}

pub fn run(arguments: Arguments) -> Result {
    let on_hardware = arguments.hardware;
    let gpu = arguments.arch.map_or_else(hardware::amd_gpu, Ok)?;
    let all = [APPLICATIONS, on_demand::APPLICATIONS].concat();
    let names = select(&all, |name| name, &arguments.names)?;
    setup::system_packages()?;
    let refat = packages::refat()?;
    let simulator = (!on_hardware).then(simulator::library).transpose()?;
    let machine = Machine { gpu, simulator };

    let mut failed = 0;
    for &&name in &names {
        let checked = match PACKAGES
            .iter()
            .chain(market::packages())
            .find(|it| it.name == name && APPLICATIONS.contains(&name))
        {
            Some(package) => check(&refat, package, &machine),
            None => on_demand::check(&refat, name, &machine),
        };
        match checked {
            Ok(summary) => println!("{name}: passed on {summary}"),
            Err(error) => {
                println!("{name}: FAILED: {error}");
                failed += 1;
            }
        }
    }
    println!("{} passed, {failed} failed", names.len() - failed);
    if failed > 0 {
        return Err("some applications failed".into());
    }
    Ok(())
}

fn check(refat: &Path, package: &Package, machine: &Machine) -> Result<String> {
    setup::install(&tools::APPS_PYTHON)?;
    let scratch = packages::scratch()?;
    let translated = scratch.path().join(package.name);
    let mut translate = Command::new(refat);
    translate
        .arg("translate")
        .arg(package.fetch()?)
        .arg("-o")
        .arg(&translated);
    run_step(translate.args(["--arch", &machine.gpu]))?;

    let python = tools::APPS_PYTHON.require()?;
    let script = format!("{}_job.py", package.name.replace('.', "_"));
    let mut job = Command::new(python.join("bin/python"));
    job.arg(python_dir().join(script))
        .arg(&translated)
        .arg(package.directory());
    job.env("PYTHONPATH", &translated).env("REFAT_COMPILER", "");
    // lightgbm and llama.cpp need a newer libstdc++ than Debian 12 has.
    machine.run(&mut job, vec![python.join("lib")])
}

impl Machine {
    /// Says where the job ran, and on the simulator what it launched.
    fn run(&self, job: &mut Command, mut libraries: Vec<PathBuf>) -> Result<String> {
        let started = Instant::now();
        let Some(library) = &self.simulator else {
            libraries.extend(inherited_library_path());
            run_step(job.env("LD_LIBRARY_PATH", std::env::join_paths(libraries)?))?;
            return Ok(format!(
                "this machine's {} in {:.1?}",
                self.gpu,
                started.elapsed()
            ));
        };
        let simulator = Simulator::new(library, 6)?;
        simulator.attach(job, &self.gpu, &libraries)?;
        run_step(simulator.count_kernels(job))?;
        let kernels = simulator.kernels()?;
        let launches: u64 = kernels.values().map(|kernel| kernel.launches).sum();
        if launches == 0 {
            return Err("the job succeeded without launching a kernel".into());
        }
        Ok(format!(
            "a simulated {} in {:.1?}: {launches} launches of {} kernels",
            self.gpu,
            started.elapsed(),
            kernels.len()
        ))
    }
}
