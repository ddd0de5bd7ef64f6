//! Finds the traces of a fault in LLVM 22's SDWA peephole, in gfx9 code.
//!
//! It folds `v_ashrrev_i16 8, x` into its users as "byte 1 of x, sign-extended". But the shift
//! clears the upper 16 bits and the operand does not, which is wrong for users that read them.
//! Both searches may also match data, which costs only time or speed.

use object::{Object, ObjectSection, SectionKind};

fn has_words(object: &[u8], test: impl Fn(u32, u32) -> bool) -> bool {
    let Ok(file) = object::File::parse(object) else {
        return false;
    };
    let code = file.sections().filter(|it| it.kind() == SectionKind::Text);
    code.filter_map(|section| section.data().ok()).any(|code| {
        let words = code.as_chunks().0.iter().copied().map(u32::from_le_bytes);
        let mut pairs = words.clone().zip(words.skip(1));
        pairs.any(|(first, second)| test(first, second))
    })
}

/// Whether an SDWA operand is a sign-extended byte 1.
pub fn extends_second_byte(object: &[u8]) -> bool {
    const SDWA_SOURCE: u32 = 0xf9;
    const SIGNED_BYTE_1: u32 = 0b1001;
    has_words(object, |first, second| {
        let selections = [second >> 16 & 15, second >> 24 & 15];
        first & 0x8000_01ff == SDWA_SOURCE && selections.contains(&SIGNED_BYTE_1)
    })
}

/// Whether it has `v_ashrrev_i16` by 8, in its short or long encoding.
pub fn shifts_half_by_a_byte(object: &[u8]) -> bool {
    const EIGHT: u32 = 0x88;
    has_words(object, |first, second| {
        (first >> 25 == 0x2c && first & 0x1ff == EIGHT)
            || (first >> 16 == 0xd12c && second & 0x1ff == EIGHT)
    })
}
