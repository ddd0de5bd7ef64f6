//! Prints how many wave instructions the simulator executes in a second of CPU time.
//!
//! In millions, on one core of a busy AMD EPYC, where runs differ by up to a factor of two:
//!
//! | GPU | stream | tiled_gemm | hash | divide | halves | One-wave launch |
//! | --- | --- | --- | --- | --- | --- | --- |
//! | gfx90a | 14 | 9 | 36 | 15 | 12 | 1.6 µs |
//! | gfx942 | 10 | 8 | 37 | 14 | 12 | 1.6 µs |
//! | gfx1030 | 14 | 14 | 55 | 24 | 19 | 1.6 µs |
//! | gfx1100 | 13 | 14 | 55 | 24 | 18 | 1.6 µs |
//! | gfx1201 | 13 | 13 | 51 | 24 | 17 | 1.6 µs |

#[allow(dead_code)]
#[path = "../tests/machine/support.rs"]
mod support;

const KERNELS: [&str; 5] = ["stream", "tiled_gemm", "hash", "divide", "halves"];

fn cpu_seconds() -> f64 {
    // The kernel brings this figure up to date when the thread gives way.
    std::thread::yield_now();
    let statistics = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap();
    statistics
        .split(' ')
        .next()
        .unwrap()
        .parse::<f64>()
        .unwrap()
        / 1e9
}

/// Units of work in a second, at the best of several tries.
fn rate(work: impl Fn() -> u64) -> f64 {
    let attempt = |_| {
        let start = cpu_seconds();
        work() as f64 / (cpu_seconds() - start)
    };
    (0..7).map(attempt).fold(0.0, f64::max)
}

fn main() {
    println!("| GPU | {} | One-wave launch |", KERNELS.join(" | "));
    for mut device in support::devices("speed.c") {
        let arguments = [(); 3].map(|()| device.upload(&[0x3f9a_3c12_3f81_3d00; 256 * 256]));
        print!("| {} |", device.gpu.name);
        for kernel in KERNELS {
            print!(
                " {:.0} |",
                rate(|| device.run(kernel, 256, 256, &arguments).unwrap()) / 1e6
            );
        }
        let launches = rate(|| {
            (0..1000)
                .map(|_| device.run("stream", 1, 32, &arguments).map(|_| 1).unwrap())
                .sum()
        });
        println!(" {:.1} µs |", 1e6 / launches);
    }
}
