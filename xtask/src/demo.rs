//! `demo`: the whole path, on one sample.

use std::process::Command;

use xtask::process::{self, cargo};
use xtask::simulator::{self, Simulator};
use xtask::tools::{CUDA_13, Cuda};
use xtask::{Result, repository, target_dir};

use crate::arguments::simulated_gpu;
use crate::setup;

const SAMPLE: &str = "tests/programs/matrix_product.cu";

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(long, value_name = "GPU", default_value = "gfx1100", value_parser = simulated_gpu())]
    arch: String,
}

pub fn run(Arguments { arch: gpu }: Arguments) -> Result {
    setup::system_packages()?;
    setup::install(&CUDA_13)?;
    process::run(&mut cargo(&["build", "--workspace", "--locked"]))?;
    let directory = target_dir().join("demo");
    std::fs::create_dir_all(&directory)?;

    println!("\n$ nvcc {SAMPLE} -o app");
    let mut nvcc = Command::new(Cuda::V13.program("nvcc")?);
    nvcc.arg(repository().join(SAMPLE)).args(["-o", "app"]);
    process::run(nvcc.current_dir(&directory))?;

    println!("\n$ refat translate app -o app.amd --arch {gpu}");
    let translated = directory.join("app.amd");
    if translated.exists() {
        std::fs::remove_file(&translated)?;
    }
    let mut refat = Command::new(target_dir().join("debug/refat"));
    refat.args(["translate", "app", "-o", "app.amd", "--arch", &gpu]);
    process::run(refat.current_dir(&directory))?;

    println!("\n$ cargo xtask sim --arch {gpu} -- ./app.amd");
    let simulator = Simulator::new(&simulator::built_library(), 6)?;
    let mut app = Command::new(translated);
    simulator.attach(&mut app, &gpu, &[])?;
    print!("{}", process::output(simulator.count_kernels(&mut app))?);
    for (name, kernel) in simulator.kernels()? {
        println!(
            "The simulated {gpu} executed {} wave instructions of {name}.",
            kernel.instructions
        );
    }
    println!("\nBoth programs are in {}.", directory.display());
    Ok(())
}
