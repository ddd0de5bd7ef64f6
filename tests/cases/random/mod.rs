//! Random kernels, against an evaluator of our own.
//!
//! Each thread runs alone until it comes to a barrier or a collective, and waits there for its
//! partners, which may be at other lines. It also gives way before each lock or flag, and a program
//! that has any is run in two orders, which must agree. Vector clocks find races. All arithmetic is
//! done by the cases' references.
//!
//! A register holds what the manual says of its value: exact bits, one of two, any NaN, an
//! interval, or anything. An operation on such a value is tried on its extremes where that is
//! sound, and otherwise gives anything. So division by zero, a NaN's payload, approximate functions
//! and an overflowing `x + x` that may be fused raise no false alarm. The final count says how many
//! results were left wholly open.
//!
//! A program is thrown away if an open value steers it, or if it races, deadlocks, traps, reads an
//! unwritten register, or takes a thread over 1,500 steps.
//!
//! No kernel has a matrix, texture or asynchronous instruction, or a float `mul` without a rounding
//! mode, whose result depends on fusion. Every backward branch uses up a counter or a word of bits,
//! so every kernel ends. A new case is drawn by itself; an idiom goes in `generate/idioms`, and a
//! statement in `generate/statements.rs`.

mod campaign;
mod catalogue;
mod evaluate;
mod generate;
mod judge;
mod memory;
mod program;
mod shrink;
mod text;
mod values;

use crate::harness::Target;
use campaign::Campaign;

use generate::Family;

#[test]
fn ordinary_kernels() {
    run(Family::Ordinary, "0..200");
}

#[test]
fn independent_lanes() {
    run(Family::Lanes, "0..100");
}

/// `cargo xtask fuzz` gives other seeds.
fn run(family: Family, usual_seeds: &str) {
    let variable = |name| std::env::var(name).ok();
    let seeds = variable("REFAT_FUZZ_SEEDS").unwrap_or(usual_seeds.into());
    let (first, end) = seeds.split_once("..").expect("a range such as 0..100");
    let number = |name, usual| variable(name).map_or(usual, |text| text.parse().expect(name));
    let campaign = Campaign {
        family,
        seeds: first.parse().unwrap()..end.parse().unwrap(),
        targets: Target::chosen(),
        jobs: number("REFAT_FUZZ_JOBS", 1),
        most_findings: number("REFAT_FUZZ_FINDINGS", 1),
    };
    assert!(campaign.run(), "some random kernels failed");
}
