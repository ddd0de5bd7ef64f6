//! LLVM drops `x * 1` and `x + -0`, and with them the flushing that the hardware would have done.

use crate::translate::ir::*;

/// A zero or a one, of either sign, that LLVM can see.
const ZERO: u8 = 1;
const ONE: u8 = 2;
/// Anything but a constant or the result of flushing arithmetic.
const UNFLUSHED: u8 = 4;

/// What each register of a function in a flushing kernel may hold.
pub struct Identities(Vec<u8>);

impl Identities {
    pub fn new(function: &Function) -> Identities {
        let mut found = Identities(vec![0; function.registers.len()]);
        registers_of(&function.inputs).for_each(|input| found.0[input.index()] = !0);
        for instruction in function.instructions() {
            let (form, sources) = (&instruction.form, instruction.sources());
            let passed_on = || sources.iter().fold(0, |all, it| all | found.of(it));
            let written = match (form.opcode(), sources) {
                ("add" | "sub" | "mul" | "fma" | "mad", _)
                    if form.has("ftz") && form.has("f32") =>
                {
                    0
                }
                ("mov", &[Operand::Single(bits)]) if !f32::from_bits(bits).is_subnormal() => {
                    passed_on()
                }
                ("mov" | "selp" | "neg", _) => passed_on() | UNFLUSHED,
                // An integer's 1 looks like a subnormal.
                ("cvt" | "call", _) if passed_on() & (ZERO | ONE) != 0 => !0,
                ("ld", _) if form.space() == Some(Space::Local) => !0,
                _ => UNFLUSHED,
            };
            instruction.for_each_written(|register| found.0[register.index()] |= written);
        }
        found
    }

    /// Whether LLVM could replace a sum or product by a source that nothing has flushed.
    pub fn may_skip_flush(&self, instruction: &Instruction) -> bool {
        let identity = match instruction.opcode() {
            "add" | "sub" => ZERO,
            "mul" => ONE,
            _ => ZERO | ONE,
        };
        let sources = instruction.sources();
        (0..2).any(|index| {
            let mut others = (0..).zip(sources).filter(|(other, _)| *other != index);
            self.of(&sources[index]) & identity != 0
                && others.any(|(_, other)| self.of(other) & UNFLUSHED != 0)
        })
    }

    fn of(&self, operand: &Operand) -> u8 {
        let magnitude = match *operand {
            Operand::Register(register) => return self.0[register.index()],
            Operand::Single(bits) => f32::from_bits(bits).abs(),
            Operand::Integer(bits) => f32::from_bits(bits as u32).abs(),
            Operand::Double(bits) => f64::from_bits(bits).abs() as f32,
            _ => return !0,
        };
        match magnitude {
            1.0 => ONE,
            ..f32::MIN_POSITIVE => ZERO,
            _ => 0,
        }
    }
}
