//! The development commands.

mod apps;
mod arguments;
mod bench;
mod checks;
mod corpus;
mod demo;
mod dist;
mod fuzz;
mod hardware;
mod market;
mod oracle;
mod packages;
mod setup;
mod sim;

use std::process::ExitCode;

use clap::Parser;
use xtask::Result;

#[derive(Parser)]
#[command(name = "cargo xtask", bin_name = "cargo xtask")]
enum Task {
    /// Install LLVM 22, nvcc and the other tools
    Setup,
    /// Build a CUDA sample, translate it and run it
    Demo(demo::Arguments),
    /// Check formatting and lints, and run the tests
    Test(checks::Arguments),
    /// Run a command with the simulator as its HIP runtime
    Sim(sim::Arguments),
    /// Run the tests untranslated on an NVIDIA GPU
    Oracle(oracle::Arguments),
    /// Compare random kernels with an evaluator of PTX
    Fuzz(fuzz::Arguments),
    /// Translate published packages, and count their kernels
    Corpus(corpus::Arguments),
    /// Check scan's verdicts on popular packages
    Market { names: Vec<String> },
    /// Compare with native HIP kernels, and with ptxas
    Bench(bench::Arguments),
    /// Run published applications against their references
    Apps(apps::Arguments),
    /// Build the wheel and the archive, in target/dist
    Dist,
}

fn run(task: Task) -> Result<ExitCode> {
    match task {
        Task::Setup => setup::for_tests()?,
        Task::Demo(arguments) => demo::run(arguments)?,
        Task::Test(arguments) => checks::test(arguments)?,
        Task::Sim(arguments) => return sim::run(arguments),
        Task::Oracle(arguments) => oracle::run(arguments)?,
        Task::Fuzz(arguments) => fuzz::run(arguments)?,
        Task::Corpus(arguments) => corpus::run(arguments)?,
        Task::Market { names } => market::run(&names)?,
        Task::Bench(arguments) => bench::run(arguments)?,
        Task::Apps(arguments) => apps::run(arguments)?,
        Task::Dist => dist::run()?,
    }
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    run(Task::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}
