//! Seeded random kernels, against the same source run on the host.
//! `tests/programs/random_kernels.cuh` holds the operations that they are made of.

use std::fs;
use std::ops::Range;

use crate::support::{Nvcc, check, gpus, source};

const DEFAULT_SEEDS: &str = "0..25";
/// Enough that nvcc spends little of its time on headers.
const KERNELS_PER_PROGRAM: u64 = 100;
const VARIABLES: usize = 8;
const TYPES: [&str; 8] = ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64"];
const BLOCK_SIZES: [u32; 6] = [32, 50, 64, 96, 115, 160];
const OPERATIONS: &[&str] = &[
    "add",
    "add",
    "subtract",
    "multiply",
    "high_product",
    "quotient",
    "modulo",
    "bit_and",
    "bit_or",
    "bit_xor",
    "shift_left",
    "shift_right",
    "smaller",
    "larger",
    "distance",
    "rotate",
    "count_bits",
    "in_float",
    "in_double",
    "through_float",
    "called",
];

/// Where a statement stands. Its warp's active lanes are in `members{depth}`.
#[derive(Clone, Copy)]
struct Scope {
    depth: u32,
    /// Whether the whole block gets here together, so that it may use barriers.
    uniform: bool,
}

struct Generator(fastrand::Rng);

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    fn variable(&mut self) -> String {
        format!("v{}", self.0.usize(..VARIABLES))
    }

    /// Memory of the thread's own, in one of the three spaces.
    fn cell(&mut self) -> String {
        let array = self.pick(&["cells", "(t.shared + CELLS * t.id)", "t.global"]);
        format!("{array}[(u32){} % CELLS]", self.variable())
    }

    fn leaf(&mut self) -> String {
        match self.0.u32(..12) {
            0 => format!("{}ull", self.0.u64(..) >> self.0.u32(..64)),
            1 => format!("{}", self.0.i32(-9..70)),
            2 => format!("{}ull", (1u64 << self.0.u32(..64)) - self.0.u64(..2)),
            3 => self.cell(),
            4 => format!("table[(u8){} % 7]", self.variable()),
            _ => self.variable(),
        }
    }

    /// An expression without side effects.
    fn value(&mut self, size: u32) -> String {
        if size == 0 {
            return self.leaf();
        }
        let kind = self.pick(&TYPES);
        let smaller = self.0.u32(..size);
        let (a, b) = (self.value(size - 1), self.value(smaller));
        match self.0.u32(..8) {
            0 => format!("({} ? ({kind}){a} : ({kind}){b})", self.condition()),
            _ => format!("{}<{kind}>({a}, {b})", self.pick(OPERATIONS)),
        }
    }

    fn condition(&mut self) -> String {
        let (kind, a, b) = (self.pick(&TYPES), self.variable(), self.leaf());
        match self.0.u32(..6) {
            0 => "t.id / 32 % 2".to_owned(),
            1 => format!("({a} >> {} & 1)", self.0.u32(..7)),
            2 => format!("({a} % 3 == 0 || ({kind}){b} > 40)"),
            _ => format!("({kind}){a} {} ({kind}){b}", self.pick(&["<", ">="])),
        }
    }

    fn statements(&mut self, count: Range<u32>, scope: Scope) -> String {
        (0..self.0.u32(count))
            .map(|_| self.statement(scope) + "\n")
            .collect()
    }

    fn statement(&mut self, scope: Scope) -> String {
        let (target, value) = (self.variable(), self.value(2));
        let members = format!("members{}", scope.depth);
        match self.0.u32(..18) {
            0..=3 if scope.depth < 3 => self.compound(scope),
            4 if scope.uniform => format!("{target} ^= gather(t, {value});"),
            5 => format!("{target} = shuffle({members}, {value}, {});", self.leaf()),
            6 => format!("{target} ^= ballot({members}, {});", self.condition()),
            7 => format!("{target} ^= match({members}, {value} & 3);"),
            8 => format!("{} = {value};", self.cell()),
            9 => format!("table[(u8){target} % 7] = {value};"),
            10 => format!("count(t, {value});"),
            11 => {
                let pointer = format!("{} ? &{} : &{}", self.condition(), self.cell(), self.cell());
                format!("{target} ^= swap_through({pointer}, {value});")
            }
            _ => format!("{target} ^= {value};"),
        }
    }

    fn compound(&mut self, outer: Scope) -> String {
        let kind = self.0.u32(..4);
        let depth = outer.depth + 1;
        let uniform = outer.uniform && kind == 0;
        let body = self.statements(1..4, Scope { depth, uniform });
        let (members, inner) = (format!("members{}", outer.depth), format!("members{depth}"));
        let (i, condition) = (format!("i{depth}"), self.condition());
        match kind {
            0 => format!(
                "for (u32 {inner} = {members}, {i} = 0; {i} < t.count % 3 + 1; {i}++) {{\n{body}}}"
            ),
            // Lanes leave one by one, and the rest vote on who is left.
            1 => format!(
                "for (u32 {inner} = {members}, {i} = (u8){} % 5;; {i}--) {{\n\
                 bool stays = {i} > 1 || ({i} && {condition});\n\
                 {inner} = ballot({inner}, stays);\nif (!stays) break;\n{body}}}",
                self.variable()
            ),
            _ => format!(
                "{{\nbool taken = {condition};\nu32 {inner} = ballot({members}, taken);\n\
                 if (taken) {{\n{body}}} else {{\n{inner} ^= {members};\n{}}}\n}}",
                self.statements(0..3, Scope { depth, uniform })
            ),
        }
    }

    fn function(&mut self, name: &str) -> String {
        let mut text =
            format!("BOTH u64 {name}(const Thread &t, u32 members0, const u64 *in) {{\n");
        text += &format!(
            "u32 cells[CELLS] = {{}};\n{} table[7] = {{1, 2, 3}};\n",
            self.pick(&TYPES)
        );
        for i in 0..VARIABLES {
            text += &format!("{} v{i} = in[{}];\n", self.pick(&TYPES), 11 * i);
        }
        text += &self.statements(
            6..12,
            Scope {
                depth: 0,
                uniform: true,
            },
        );
        text += "u64 digest = 0;\n";
        for i in 0..VARIABLES {
            text +=
                &format!("digest = digest * 33 + v{i} + cells[{i} % CELLS] + table[{i} % 7];\n");
        }
        text + "return digest;\n}\n\n"
    }
}

fn program(seeds: Range<u64>) -> String {
    let header = source("programs/random_kernels.cuh");
    let mut text = format!("#include \"{}\"\n\n", header.display());
    let mut calls = String::new();
    for seed in seeds {
        let mut generator = Generator(fastrand::Rng::with_seed(seed));
        let (name, threads) = (format!("seed_{seed}"), generator.pick(&BLOCK_SIZES));
        text += &generator.function(&name);
        calls += &format!("check(kernel<{name}>, {name}, \"{name}\", {threads}, {seed});\n");
    }
    format!("{text}int main() {{\n{calls}return finish();\n}}\n")
}

/// `REFAT_RANDOM_SEEDS=FIRST..END` tries other seeds. The sources stay in Cargo's `tmp` directory.
#[test]
fn agree_with_the_host() {
    let seeds = std::env::var("REFAT_RANDOM_SEEDS").unwrap_or(DEFAULT_SEEDS.into());
    let (first, end) = seeds.split_once("..").expect("a range such as 0..100");
    let (first, end): (u64, u64) = (first.parse().unwrap(), end.parse().unwrap());
    for start in (first..end).step_by(KERNELS_PER_PROGRAM as usize) {
        let path = format!("{}/random_{start}.cu", env!("CARGO_TARGET_TMPDIR"));
        fs::write(&path, program(start..end.min(start + KERNELS_PER_PROGRAM))).unwrap();
        // Targets before and after sm_100 come from different versions of NVIDIA's compiler.
        let targets = ["-arch=compute_75", "-arch=compute_120"];
        let target = targets[(start / KERNELS_PER_PROGRAM % 2) as usize];
        check(&Nvcc::new(&path).flags(&[target, "-w"]).build(), &gpus());
    }
}
