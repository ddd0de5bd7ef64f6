//! What only hardware can confirm. Each check runs a kernel of `kernels.ptx` against the host's arithmetic.

use crate::driver::{Gpu, Memory, Outcome};
use std::cmp::Ordering;

type Check = fn(&Gpu) -> Outcome;

/// Host memory comes last, since a platform without PCIe atomics may end the process there.
const CHECKS: &[(&str, Check)] = &[
    ("fences between blocks", fences),
    ("rounding modes", rounding),
    ("lane scheduler", lanes),
    ("matrix products", matrices),
    ("deep stacks", stacks),
    ("atomics in device and shared memory", |gpu| {
        atomics(gpu, Memory::Device)
    }),
    ("atomics in managed memory", |gpu| {
        atomics(gpu, Memory::Managed)
    }),
    ("atomics in host memory", |gpu| atomics(gpu, Memory::Host)),
];

pub fn run_all(number: usize) {
    for (name, _) in CHECKS {
        println!("plan\t{name}");
    }
    let gpu = Gpu::open(number);
    for (_, check) in CHECKS {
        match gpu.as_ref().map_err(String::clone).and_then(check) {
            Ok(()) => println!("passed"),
            Err(reason) => println!("failed\t{reason}"),
        }
    }
}

fn compare(got: &[u32], expected: impl IntoIterator<Item = u32>) -> Outcome {
    let expected = Vec::from_iter(expected);
    assert_eq!(got.len(), expected.len());
    match (0..got.len()).find(|&at| got[at] != expected[at]) {
        Some(at) => Err(format!(
            "word {at} is {:#x}, not {:#x}",
            got[at], expected[at]
        )),
        None => Ok(()),
    }
}

fn scrambled(number: usize) -> u32 {
    ((number as u64 + 1)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15)
        .rotate_left(29)
        .wrapping_mul(0xbf58_476d_1ce4_e5b9)
        >> 32) as u32
}

fn halves(double: f64) -> [u32; 2] {
    [double.to_bits() as u32, (double.to_bits() >> 32) as u32]
}

/// Each block waits for the one before it, and extends the row that it wrote.
fn fences(gpu: &Gpu) -> Outcome {
    const BLOCKS: usize = 256;
    const THREADS: usize = 64;
    let words = gpu.run(
        c"fences",
        [BLOCKS, THREADS],
        Memory::Device,
        vec![0; THREADS * (BLOCKS + 3)],
    )?;
    let last =
        |thread| (0..BLOCKS).fold(0_u32, |sum, _| sum.wrapping_mul(3).wrapping_add(thread + 1));
    compare(
        &words[THREADS * (BLOCKS + 2)..],
        (0..THREADS as u32).map(last),
    )
}

/// The results towards nearest, zero, minus and plus infinity, from the first and the side that the
/// exact one lies on.
macro_rules! directed {
    ($nearest:expr, $error:expr) => {{
        let (nearest, side) = ($nearest, $error.partial_cmp(&0.0));
        let down = if side == Some(Ordering::Less) {
            nearest.next_down()
        } else {
            nearest
        };
        let up = if side == Some(Ordering::Greater) {
            nearest.next_up()
        } else {
            nearest
        };
        [nearest, if nearest < 0.0 { up } else { down }, down, up]
    }};
}

fn rounding(gpu: &Gpu) -> Outcome {
    const THREADS: usize = 256;
    const WORDS: usize = 32;
    // Either sign, and from a half to two.
    let number = |at| f32::from_bits(scrambled(at) & 0x80ff_ffff | 0x3f00_0000);
    let row = |thread: usize| {
        let [x, y] = [0, 1].map(|side| number(2 * thread + side));
        let [wide_x, wide_y] = [x, y].map(f64::from);
        let single = |exact: f64| directed!(exact as f32, exact - f64::from(exact as f32));
        let (quotient, tiny) = (wide_x / wide_y, f32::from_bits(0x0020_0000));
        let product = quotient * wide_x;
        let singles = [
            single(wide_x + wide_y),
            single(wide_x * wide_y),
            single(quotient),
        ];
        let others = [x, y, x / y, x.abs().sqrt(), x * tiny, 0.0_f32.copysign(x)];
        let doubles = directed!(product, quotient.mul_add(wide_x, -product));
        let mut row = Vec::from_iter(
            others
                .iter()
                .chain(singles.as_flattened())
                .map(|it| it.to_bits()),
        );
        row.extend(doubles.into_iter().flat_map(halves));
        row.resize(WORDS, 0);
        row
    };
    let expected = Vec::from_iter((0..THREADS).flat_map(row));
    let inputs = (0..expected.len()).map(|at| if at % WORDS < 2 { expected[at] } else { 0 });
    compare(
        &gpu.run(c"rounding", [1, THREADS], Memory::Device, inputs.collect())?,
        expected,
    )
}

/// Each of two warps multiplies 16 by 16 halves three times in a loop, 16 by 8 of them once more,
/// and the same words as bytes.
fn matrices(gpu: &Gpu) -> Outcome {
    const THREADS: usize = 64;
    const WORDS: usize = 24;
    const HALVES: [(u32, f32); 4] = [(0x3c00, 1.0), (0xc000, -2.0), (0x4200, 3.0), (0x3800, 0.5)];
    let half = |thread: usize, word: usize, place: usize| {
        HALVES[scrambled(16 * thread + 2 * word + place) as usize % HALVES.len()]
    };
    let factor = |thread, word| half(thread, word, 0).0 | half(thread, word, 1).0 << 16;
    let input = |at: usize| {
        if at % WORDS < 8 {
            factor(at / WORDS, at % WORDS)
        } else {
            0
        }
    };
    let row = |thread: usize| {
        // The registers whose elements pair up in a sum, by the layout of PTX's manual.
        let terms = |sum: usize| {
            let warp = thread / 32 * 32;
            let (row, column) = (thread / 4 * 4, warp + 4 * (thread % 4 * 2 + sum % 2));
            (0..8).map(move |term| {
                let (k, quarter) = (term / 4, term % 4);
                [
                    (row + quarter, sum / 2 % 2 + 2 * k),
                    (column + quarter, 4 + sum / 4 * 2 + k),
                ]
            })
        };
        let of_halves = |sum| -> f32 {
            let product = |[x, y]: [(usize, usize); 2]| {
                [0, 1].map(|at| half(x.0, x.1, at).1 * half(y.0, y.1, at).1)
            };
            terms(sum)
                .flat_map(product)
                .fold(0.0, |sum, term| sum + term)
        };
        let of_bytes = |sum| -> i32 {
            let byte =
                |(thread, word), at: usize| i32::from(factor(thread, word).to_le_bytes()[at] as i8);
            terms(sum)
                .flat_map(|[x, y]| [0, 1, 2, 3].map(|at| byte(x, at) * byte(y, at)))
                .sum()
        };
        let mut row = Vec::from_iter((0..8).map(|word| factor(thread, word)));
        row.extend((0..8).map(|sum| (3.0 * of_halves(sum)).to_bits()));
        row.extend((0..4).map(|sum| of_halves(sum).to_bits()));
        row.extend((0..4).map(|sum| of_bytes(sum) as u32));
        row
    };
    let inputs = (0..THREADS * WORDS).map(input).collect();
    let words = gpu.run(c"matrices", [1, THREADS], Memory::Device, inputs)?;
    compare(&words, (0..THREADS).flat_map(row))
}

/// Every thread takes one lock, and then neighbours trade from the two sides of a branch.
fn lanes(gpu: &Gpu) -> Outcome {
    const THREADS: u32 = 96;
    let words = gpu.run(
        c"lanes",
        [1, THREADS as usize],
        Memory::Device,
        vec![0; 2 + THREADS as usize],
    )?;
    let traded = |thread: u32| {
        if thread.is_multiple_of(2) {
            5 * (thread + 1)
        } else {
            thread + 999
        }
    };
    compare(
        &words,
        [0, THREADS].into_iter().chain((0..THREADS).map(traded)),
    )
}

/// A recursion in which each level keeps an array while it calls the next.
fn stacks(gpu: &Gpu) -> Outcome {
    const THREADS: u32 = 128;
    const LEVELS: u32 = 10;
    const WORDS: u32 = 128;
    let words = gpu.run(
        c"stacks",
        [2, THREADS as usize / 2],
        Memory::Device,
        vec![0; THREADS as usize],
    )?;
    let descend = |thread: u32| {
        let level = |below: u32, level| {
            below
                .wrapping_mul(3)
                .wrapping_add(thread * level + below % WORDS)
        };
        (1..=LEVELS).fold(thread, level)
    };
    compare(&words, (0..THREADS).map(descend))
}

fn atomics(gpu: &Gpu, memory: Memory) -> Outcome {
    const THREADS: u32 = 1024;
    const BINS: u32 = 4;
    let words = gpu.run(
        c"atomics",
        [8, THREADS as usize / 8],
        memory,
        vec![0; 10 * BINS as usize],
    )?;
    let bin = |bin: u32| {
        let threads = || (bin..THREADS).step_by(BINS as usize);
        let sum: u32 = threads().sum();
        let [low, high] = halves(sum.into());
        let xor = threads().fold(0, |all, thread| all ^ (thread * thread));
        let or = threads().fold(0, |all, thread| all | thread);
        let (count, float) = (THREADS / BINS, (sum as f32).to_bits());
        [
            low,
            high,
            sum,
            THREADS - BINS + bin,
            xor,
            or,
            count % 101,
            float,
            sum,
            sum,
        ]
    };
    compare(&words, (0..BINS).flat_map(bin))
}
