//! `sim`: any command, with the simulator as its HIP runtime.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode};

use xtask::simulator::{self, Simulator};
use xtask::{Result, inherited_library_path};

use crate::arguments::simulated_gpu;
use crate::setup;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(long, value_name = "GPU", value_parser = simulated_gpu())]
    arch: String,
    /// The major version of HIP to act as
    #[arg(long, default_value_t = 6, value_parser = clap::value_parser!(u32).range(6..=7))]
    hip: u32,
    /// Write each kernel's counts and modelled time here, as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<String>,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments {
        arch: gpu,
        hip,
        stats,
        command,
    } = arguments;
    let (program, words) = (&command[0], &command[1..]);
    setup::system_packages()?;
    let simulator = Simulator::new(&simulator::library()?, hip)?;
    let mut command = Command::new(program);
    simulator.attach(command.args(words), &gpu, &inherited_library_path())?;
    if let Some(stats) = stats {
        // This stands if the command never loads HIP.
        std::fs::write(&stats, "{\"kernels\": {}}\n")
            .map_err(|error| format!("cannot write {stats}: {error}"))?;
        command.env("REFAT_SIM_STATS", std::path::absolute(stats)?);
        command.env(simulator::TIME_VARIABLE, "1");
    }
    let status = command
        .status()
        .map_err(|error| format!("cannot run {}: {error}", program.display()))?;
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(ExitCode::from(code.unwrap_or(1) as u8))
}
