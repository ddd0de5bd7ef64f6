//! The dependencies that hardware does not check, from the tables in AMD's manuals.
//!
//! Of the chip faults that only LLVM describes, one is checked: `VALUTransUseHazard`. gfx12's
//! `s_wait_alu` rules are not, nor is any of gfx1010's, such as an SGPR overwritten while memory
//! reads it, or a misaligned LDS access in WGP mode.

use super::footprint::{Footprint, Kind, Mfma, Pipe, Span, Unit};
use crate::Generation::{self, *};

/// The wait states that one instruction needs after another, and the name of the rule.
pub type Need = (u8, &'static str);

/// RDNA 3 forwards a transcendental result wrongly until this many VALU instructions have passed.
/// The manual leaves it out, and LLVM has it as `VALUTransUseHazard`.
const TRANSCENDENTAL_LATENCY: u8 = 6;

/// The wait states before memory reads an f64 MFMA's result.
const DOUBLE_TO_MEMORY: u8 = 18;

/// The wait states before VALU uses an MFMA's result.
fn latency(generation: Generation, mfma: Mfma) -> u8 {
    match (mfma.pipe, generation) {
        (Pipe::Xdl, Cdna4) if mfma.passes > 2 => mfma.passes + 4,
        (Pipe::Xdl, _) => mfma.passes + 3,
        (Pipe::Single, _) => mfma.passes + 2,
        // The manual's figure. LLVM 22 waits only 11 before VALU overwrites the result.
        (Pipe::Double, Cdna4) => 19,
        (Pipe::Double, _) => 11,
    }
}

/// At least the most that any instruction needs after `first`.
pub fn reach(generation: Generation, first: &Footprint) -> u8 {
    let is_valu = first.unit == Unit::Valu;
    match (generation, &first.kind) {
        (Rdna1 | Rdna2, _) => 0,
        (Rdna3, Kind::Transcendental) => TRANSCENDENTAL_LATENCY,
        (Rdna3 | Rdna4, Kind::Wmma) => 1,
        (Rdna3 | Rdna4, _) => (is_valu && Span::EXEC.meets(&first.results)).into(),
        (_, Kind::Mfma(mfma)) if mfma.pipe == Pipe::Double => {
            latency(generation, *mfma).max(DOUBLE_TO_MEMORY)
        }
        (_, Kind::Mfma(mfma)) => latency(generation, *mfma),
        (_, Kind::Dot(_)) => 3,
        (_, Kind::SetRegister { .. } | Kind::Store { .. }) => 2,
        _ if is_valu && first.results.iter().any(|result| result.is_scalar()) => 5,
        _ if is_valu => 2,
        _ => Span::M0.meets(&first.results).into(),
    }
}

/// The wait states that `between` adds after `first`. On RDNA only VALU instructions count.
pub fn gap(generation: Generation, first: &Footprint, between: &Footprint) -> u8 {
    let is_slow = first.kind == Kind::Transcendental;
    match (generation.is_gfx9(), &between.kind) {
        (true, Kind::Nop(states)) => *states,
        (true, _) => 1,
        (_, Kind::Transcendental) if is_slow => TRANSCENDENTAL_LATENCY / 2,
        (_, kind) if is_slow && (between.is_memory() || *kind == Kind::DrainValu) => {
            TRANSCENDENTAL_LATENCY
        }
        _ => (between.unit == Unit::Valu).into(),
    }
}

pub fn need(generation: Generation, first: &Footprint, second: &Footprint) -> Option<Need> {
    let pair = Pair {
        first,
        second,
        generation,
    };
    match (generation, &first.kind) {
        (Rdna1 | Rdna2 | Rdna3 | Rdna4, _) => pair.on_rdna(),
        (_, Kind::Mfma(mfma)) => pair.after_mfma(*mfma),
        _ if first.unit == Unit::Valu => pair.after_valu(),
        _ => pair.after_others(),
    }
}

/// The longest of the rules that apply.
fn longest<const N: usize>(rules: [(bool, u8, &'static str); N]) -> Option<Need> {
    let applying = rules.iter().filter(|(applies, ..)| *applies);
    applying.map(|(_, states, name)| (*states, *name)).max()
}

struct Pair<'a> {
    generation: Generation,
    first: &'a Footprint,
    second: &'a Footprint,
}

impl Pair<'_> {
    fn wrote(&self, span: Span) -> bool {
        span.meets(&self.first.results)
    }

    /// Whether the second reads a result of the first, in a place and file that pass `test`.
    fn reads(&self, test: impl Fn(usize, Span) -> bool) -> bool {
        let mut sources = self.second.sources.iter().enumerate();
        sources.any(|(position, span)| self.wrote(*span) && test(position, *span))
    }

    fn reads_vector(&self) -> bool {
        self.reads(|_, span| !span.is_scalar())
    }

    fn reads_factor(&self) -> bool {
        self.reads(|position, _| position < 2)
    }

    fn overwrites(&self) -> bool {
        self.first.result().meets(&self.second.results)
    }

    #[rustfmt::skip]
    fn on_rdna(&self) -> Option<Need> {
        let (first, second) = (&self.first.kind, &self.second.kind);
        let is_valu = self.second.unit == Unit::Valu;
        longest([
            (*first == Kind::Wmma && *second == Kind::Wmma && self.reads_factor(), 1, "WMMA reads a WMMA's result as A or B"),
            (*second == Kind::Permlane && self.wrote(Span::EXEC), 1, "permlane follows v_cmpx"),
            (*first == Kind::Transcendental && is_valu && self.reads_vector(), TRANSCENDENTAL_LATENCY, "VALU reads a transcendental's result"),
        ])
    }

    #[rustfmt::skip]
    fn after_others(&self) -> Option<Need> {
        let Self { first, second, .. } = self;
        let is_valu = second.unit == Unit::Valu;
        match first.kind {
            Kind::SetRegister { id, sets_vskip } => longest([
                (second.kind == Kind::GetRegister(id), 2, "s_getreg follows s_setreg"),
                (matches!(second.kind, Kind::SetRegister { id: other, .. } if other == id), 2, "s_setreg follows s_setreg"),
                (sets_vskip && (is_valu || second.is_memory()), 2, "a vector instruction follows s_setreg of VSKIP"),
            ]),
            Kind::Store { .. } => {
                // A buffer's data come first, and are safe when an SGPR gives the offset.
                let is_buffer = first.source(2).count == 4;
                let data = first.source(usize::from(!is_buffer));
                let is_exposed = data.count > 2 && first.source(3).count == 0;
                let states = if self.generation >= Cdna3 { 2 } else { 1 };
                longest([(is_exposed && is_valu && data.meets(&second.results), states, "VALU overwrites a wide store's data")])
            }
            _ => longest([(second.kind == Kind::MoveRelative && self.wrote(Span::M0), 1, "s_movrel follows a write of M0")]),
        }
    }

    #[rustfmt::skip]
    fn after_valu(&self) -> Option<Need> {
        let Self { first, second, .. } = self;
        let (kind, is_valu) = (&second.kind, second.unit == Unit::Valu);
        let (reads_vector, wrote_exec) = (self.reads_vector(), self.wrote(Span::EXEC));
        let is_mfma = matches!(kind, Kind::Mfma(_));
        let crosses_lanes = matches!(kind, Kind::Lane | Kind::FirstLane);
        let uses_dot = matches!(first.kind, Kind::Dot(_))
            && if first.kind == *kind { self.reads_factor() } else { reads_vector || self.overwrites() };
        let common = longest([
            (*kind == Kind::Lane && self.wrote(second.source(1)), 4, "a lane select reads an SGPR that VALU wrote"),
            (*kind == Kind::DivFmas && self.wrote(Span::VCC), 4, "v_div_fmas reads a VCC that VALU wrote"),
            (second.is_memory() && self.reads(|_, span| span.is_scalar()), 5, "vector memory reads an SGPR that VALU wrote"),
            (second.is_dpp && reads_vector, 2, "DPP reads a VGPR that VALU wrote"),
            (second.is_dpp && wrote_exec, 5, "DPP follows VALU's write of EXEC"),
            (is_mfma && reads_vector, 2, "MFMA reads a VGPR that VALU wrote"),
            (is_mfma && wrote_exec, 4, "MFMA follows VALU's write of EXEC"),
            (uses_dot, 3, "a dot product's result is used"),
        ]);
        if self.generation < Cdna3 || !is_valu {
            return common;
        }
        let is_constant = |position, span: Span| span.is_scalar() && (position != 2 || *kind != Kind::CarryIn);
        common.max(longest([
            (self.reads(is_constant), 2, "VALU reads an SGPR that VALU wrote"),
            (crosses_lanes && wrote_exec, 4, "a lane access follows VALU's write of EXEC"),
            (crosses_lanes && reads_vector, 1, "v_readlane reads a VGPR that VALU wrote"),
            (*kind == Kind::Permlane && wrote_exec, 4, "permlane follows v_cmpx"),
            (*kind == Kind::Permlane && reads_vector, 2, "permlane reads a VGPR that VALU wrote"),
            (first.shifts_result && reads_vector, 1, "VALU reads a result that SDWA or op_sel moved"),
            (first.kind == Kind::Transcendental && first.kind != *kind && reads_vector, 1, "VALU reads a transcendental's result"),
        ]))
    }

    #[rustfmt::skip]
    fn after_mfma(&self, mfma: Mfma) -> Option<Need> {
        let Self { first, second, .. } = self;
        let written = latency(self.generation, mfma);
        if let Kind::Mfma(next) = second.kind {
            return longest([
                (self.reads_factor(), written, "MFMA reads an MFMA's result as A or B"),
                (self.wrote(second.source(2)), self.before_addend(mfma, next), "MFMA reads an MFMA's result as C"),
            ]);
        }
        let overwrites_addend = mfma.pipe == Pipe::Xdl && first.source(2).meets(&second.results);
        // The manuals leave out a load into an f64 result, for which LLVM waits the same on all GPUs.
        let (read, overwritten) = if mfma.pipe == Pipe::Double && second.is_memory() { (DOUBLE_TO_MEMORY, 11) } else { (written, written) };
        longest([
            (self.reads_vector(), read, "an MFMA's result is read"),
            (self.overwrites(), overwritten, "an MFMA's result is overwritten"),
            // LLVM and CDNA 3's manual agree on this. CDNA 2's asks for more: 1, 11 and 19.
            (overwrites_addend, mfma.passes - 1, "an MFMA's C is overwritten"),
        ])
    }

    fn before_addend(&self, first: Mfma, second: Mfma) -> u8 {
        let (follows_cdna2, is_cdna4) = (self.generation > Cdna2, self.generation == Cdna4);
        let is_same = self.first.result() == self.second.source(2);
        match (first.pipe, second.pipe) {
            (Pipe::Double | Pipe::Single, Pipe::Xdl) if is_same => 0,
            _ if is_same => 2 * u8::from(follows_cdna2 && first.passes == 2),
            (Pipe::Double, Pipe::Xdl) => 0,
            (Pipe::Double, _) if is_cdna4 => 17,
            (Pipe::Double, _) => 9,
            (Pipe::Single, Pipe::Xdl) if is_cdna4 => 0,
            (Pipe::Single, _) => first.passes,
            (Pipe::Xdl, next) if is_cdna4 && (next == Pipe::Xdl || first.passes > 2) => {
                first.passes + 2
            }
            (Pipe::Xdl, next) => first.passes + u8::from(follows_cdna2 || next == Pipe::Double),
        }
    }
}
