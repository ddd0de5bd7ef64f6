//! One file for each of LLVM 22's faults. `docs/llvm.md` lists them, and each has a test of its
//! name in `tests/cases/workarounds` that fails without it.

mod flow;
mod known_bits;
mod opaque;
mod values;

pub(super) use opaque::hidden;

use super::Gpu;
use crate::llvm::Module;
use std::ffi::CStr;
use std::sync::LazyLock;

/// Names those to leave out, with commas between, so that tests can show what each is for.
pub static WITHOUT_WORKAROUNDS: LazyLock<String> =
    LazyLock::new(|| std::env::var("REFAT_WITHOUT_WORKAROUNDS").unwrap_or_default());

enum Cure {
    /// Rewrites what lowering wrote, once registers are values, for a fault of the optimiser.
    Early(fn(&Module, Gpu)),
    /// Rewrites what the optimiser left, for a fault of the code generator.
    Late(fn(&Module, Gpu)),
    /// A rewrite before each run of `instcombine`, and one that undoes it afterwards.
    Around(fn(&Module, Gpu), fn(&Module, Gpu)),
    /// One of LLVM's own function passes, to run after all rewrites.
    Pass(&'static str),
    /// A change to the GPU's features.
    Feature(fn(Gpu) -> Option<&'static str>),
    /// Settings for the whole process, where no rewrite will do.
    Options(&'static [&'static CStr]),
}

struct Workaround {
    name: &'static str,
    cure: Cure,
    source: &'static str,
}

macro_rules! workarounds {
    ($($name:ident),* $(,)?) => {
        const WORKAROUNDS: &[Workaround] = &[$(Workaround {
            name: stringify!($name),
            cure: $name::CURE,
            source: include_str!(concat!(stringify!($name), ".rs")),
        }),*];
    };
}

mod byte_products;
mod carry_of_sum;
mod converted_select;
mod division_window;
mod dropped_flushes;
mod dual_issue;
mod folded_dpp;
mod folded_reciprocal;
mod frame_addresses;
mod half_registers;
mod hoisted_phi_operands;
mod irreducible_cycles;
mod long_blocks;
mod loop_carried_waits;
mod masked_products;
mod matrix_hazards;
mod narrow_division;
mod narrowed_product;
mod nested_extremes;
mod ordered_select;
mod packed_negation;
mod packed_shifts;
mod regrouped_select;
mod reinterpreted_floats;
mod rounded_products;
mod scalar_after_acquire;
mod selected_extreme;
mod shared_condition;
mod shared_headers;
mod shared_zero;
mod sign_bytes;
mod signalling_extremes;
mod signed_upper_byte;
mod simulated_trap;
mod three_input_logic;
mod unawaited_writeback;
mod upper_negative_zero;
mod vectorised_copies;
mod word_of_ones;
mod zero_minus;

// They run in this order: arithmetic, memory, and then what looks at blocks.
workarounds![
    half_registers,
    vectorised_copies,
    signalling_extremes,
    packed_negation,
    ordered_select,
    converted_select,
    nested_extremes,
    rounded_products,
    dropped_flushes,
    folded_reciprocal,
    selected_extreme,
    masked_products,
    packed_shifts,
    narrowed_product,
    zero_minus,
    reinterpreted_floats,
    regrouped_select,
    word_of_ones,
    upper_negative_zero,
    narrow_division,
    carry_of_sum,
    byte_products,
    sign_bytes,
    signed_upper_byte,
    folded_dpp,
    dual_issue,
    shared_condition,
    three_input_logic,
    frame_addresses,
    division_window,
    matrix_hazards,
    unawaited_writeback,
    loop_carried_waits,
    scalar_after_acquire,
    simulated_trap,
    irreducible_cycles,
    shared_headers,
    hoisted_phi_operands,
    long_blocks,
    shared_zero,
];

fn chosen() -> impl Iterator<Item = &'static Workaround> {
    let all = WORKAROUNDS.iter();
    all.filter(|each| !WITHOUT_WORKAROUNDS.split(',').any(|name| name == each.name))
}

pub fn before_optimising(module: &Module, gpu: Gpu) {
    for workaround in chosen() {
        if let Cure::Early(rewrite) = workaround.cure {
            rewrite(module, gpu);
        }
    }
}

/// Runs passes that include `instcombine`.
pub fn guarded<T>(module: &mut Module, gpu: Gpu, passes: impl FnOnce(&mut Module) -> T) -> T {
    let guards = || {
        chosen().filter_map(|workaround| match workaround.cure {
            Cure::Around(add, remove) => Some((add, remove)),
            _ => None,
        })
    };
    guards().for_each(|(add, _)| add(module, gpu));
    let result = passes(module);
    guards().for_each(|(_, remove)| remove(module, gpu));
    result
}

pub fn after_optimising(module: &Module, gpu: Gpu) {
    for workaround in chosen() {
        if let Cure::Late(rewrite) = workaround.cure {
            rewrite(module, gpu);
        }
    }
}

/// The passes that end the pipeline. `dce` clears up after the rewrites.
pub fn last_passes() -> String {
    let passes = chosen().filter_map(|workaround| match workaround.cure {
        Cure::Pass(name) => Some(name),
        _ => None,
    });
    format!(
        "function({})",
        Vec::from_iter(["dce"].into_iter().chain(passes)).join(",")
    )
}

/// How the GPU's features differ from LLVM's defaults for it.
pub fn features(gpu: Gpu) -> String {
    let changes = chosen().filter_map(|workaround| match workaround.cure {
        Cure::Feature(change) => change(gpu),
        _ => None,
    });
    let width = (!gpu.is_wave64()).then_some("+wavefrontsize32");
    Vec::from_iter(width.into_iter().chain(changes)).join(",")
}

pub fn options() -> Vec<&'static CStr> {
    let options = chosen().flat_map(|workaround| match workaround.cure {
        Cure::Options(options) => options,
        _ => &[],
    });
    options.copied().collect()
}

/// The code of those in use, for the keys of cached objects.
pub fn sources() -> String {
    let shared = [
        include_str!("mod.rs"),
        include_str!("flow.rs"),
        include_str!("known_bits.rs"),
        include_str!("opaque.rs"),
        include_str!("values.rs"),
    ];
    shared
        .into_iter()
        .chain(chosen().map(|each| each.source))
        .collect()
}
