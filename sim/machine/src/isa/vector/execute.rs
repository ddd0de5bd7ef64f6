//! Runs a vector operation: read and modify the sources, compute, modify and write the result.

use super::operation::{Context, Flush, Format, Function, Inputs, Output};
use crate::fault::{Outcome, unsupported};
use crate::float::{
    Direction, Float, Rounding, flush_half, narrow_halves, narrow_to_half, widen_half,
};
use crate::syntax::Uniform;
use crate::wave::{A0, ROW, Register, Row, STAGED, Wave, lane_bit, rows_of, slot, top_bits};

const DX10_CLAMP: u32 = 1 << 8;
pub const IEEE: u32 = 1 << 9;
/// A bit of MODE that is never set.
const NEVER: u32 = 1 << 31;

/// Kept between instructions, so that none has to clear it.
#[derive(Default)]
pub struct Workspace {
    pub outputs: [Output; 2],
}

/// Some of the bits of a word.
#[derive(Clone, Copy, PartialEq)]
pub struct Field {
    pub shift: u32,
    pub bits: u32,
}

impl Field {
    pub const WHOLE: Self = Self { shift: 0, bits: 32 };

    pub fn half(is_high: bool) -> Self {
        Self {
            shift: if is_high { 16 } else { 0 },
            bits: 16,
        }
    }

    #[inline(always)]
    fn extract(self, word: u32, is_signed: bool) -> u32 {
        let top = word << (32 - self.shift - self.bits);
        if is_signed {
            (top as i32 >> (32 - self.bits)) as u32
        } else {
            top >> (32 - self.bits)
        }
    }
}

#[derive(Clone, Copy)]
pub enum Origin {
    Vector(Register),
    Uniform(Uniform),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Selection {
    Whole,
    Field(Field, bool),
    /// Which half of the word goes in each half of the operand.
    Halves([bool; 2]),
}

#[derive(Clone, Copy)]
pub struct Source {
    pub origin: Origin,
    pub format: Format,
    pub selection: Selection,
    /// Sign bits that `abs` clears and `neg` flips, in the word that holds them.
    pub cleared: u32,
    pub flipped: u32,
}

/// What becomes of the rest of a register when a field of it is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Rest {
    Zero,
    Sign,
    Kept,
}

#[derive(Clone, Copy)]
pub enum Target {
    None,
    Vector(Register, Field, Rest),
    Scalar(u8),
}

#[derive(Clone)]
pub struct Valu {
    pub function: Function,
    pub variant: u32,
    pub sources: Vec<Source>,
    pub format: Format,
    pub target: Target,
    /// Where a comparison's or a carry's mask goes.
    pub mask_target: Option<u8>,
    pub writes_exec: bool,
    /// Computes one value, whatever EXEC holds.
    pub is_scalar: bool,
    pub flush: Flush,
    /// Rounds as MODE says for doubles and halves.
    pub rounds_as_double: bool,
    pub rounds_to_odd: bool,
    pub clamps: bool,
    /// The output modifier's factor.
    pub scale: Option<f32>,
}

/// A [`Valu`], with all that can be decided before it runs.
pub struct Prepared {
    valu: Valu,
    /// For a MODE that flushes none of the sources, and for one that does.
    plans: [Plan; 2],
    /// Denormals become zero unless MODE has these bits.
    sources_kept_by: u32,
    result_kept_by: u32,
    is_modified: bool,
    is_partial: bool,
    is_wide: bool,
}

/// Where the function finds its sources. A plain VGPR is read in place, and the rest are staged.
#[derive(Default)]
struct Plan {
    places: [[u16; 2]; 4],
    staged: Vec<Staged>,
}

struct Staged {
    source: Source,
    place: usize,
    kept_by: u32,
    is_modified: bool,
    is_wide: bool,
}

/// The bit of MODE that keeps denormal inputs. The next keeps results.
pub fn input_denormal_bit(format: Format) -> u32 {
    match format {
        Format::F32 => 1 << 4,
        Format::F16 | Format::F64 => 1 << 6,
        _ => 0,
    }
}

pub fn output_denormal_bit(format: Format) -> u32 {
    let element = if format == Format::F16Pair {
        Format::F16
    } else {
        format
    };
    input_denormal_bit(element) << 1
}

impl Valu {
    /// `halves` is the number of rows to a register.
    pub fn prepare(self, halves: u16) -> Prepared {
        let (mut plans, mut sources_kept_by) = ([Plan::default(), Plan::default()], 0);
        for (index, &source) in self.sources.iter().enumerate() {
            let kept_by = match self.flush {
                Flush::ByMode => input_denormal_bit(source.format),
                Flush::Always if source.format.is_float() => NEVER,
                _ => 0,
            };
            sources_kept_by |= kept_by;
            let bits = source.format.bits();
            let is_modified = source.selection != Selection::Whole
                || source.cleared | source.flipped != 0
                || bits == 16;
            for (plan, may_flush) in plans.iter_mut().zip([false, kept_by != 0]) {
                plan.places[index] = match source.origin {
                    Origin::Vector(register @ ..A0) if !is_modified && !may_flush => {
                        [register * halves, (register + 1) * halves]
                    }
                    _ => {
                        let place = STAGED * halves + 2 * index as u16;
                        plan.staged.push(Staged {
                            source,
                            place: place.into(),
                            kept_by,
                            is_modified,
                            is_wide: bits == 64,
                        });
                        [place, place + 1]
                    }
                };
            }
        }
        Prepared {
            plans,
            sources_kept_by,
            result_kept_by: if self.flush == Flush::Always {
                NEVER
            } else {
                output_denormal_bit(self.format)
            },
            is_modified: self.clamps || self.scale.is_some() || self.format == Format::F16,
            is_partial: matches!(self.target, Target::Vector(_, field, _) if field != Field::WHOLE)
                || self.format.bits() == 16,
            is_wide: self.format.bits() == 64,
            valu: self,
        }
    }
}

#[inline(always)]
fn update(row: &mut Row, change: impl Fn(u32) -> u32) {
    for word in row {
        *word = change(*word);
    }
}

#[inline(always)]
fn flush_rows(format: Format, [low, high]: &mut [Row; 2]) {
    match format {
        Format::F16 => update(low, flush_half),
        Format::F16Pair => update(low, |word| {
            flush_half(word & 0xffff) | flush_half(word >> 16) << 16
        }),
        Format::F32 => update(low, |word| {
            if word & 0x7f80_0000 == 0 {
                word & 1 << 31
            } else {
                word
            }
        }),
        _ => {
            for (low, high) in low.iter_mut().zip(high) {
                (*low, *high) = if *high & 0x7ff0_0000 == 0 {
                    (0, *high & 1 << 31)
                } else {
                    (*low, *high)
                };
            }
        }
    }
}

impl Staged {
    #[inline]
    #[target_feature(enable = "avx2,fma,f16c")]
    fn stage(&self, wave: &mut Wave, half: usize) {
        let place = self.place + half;
        match self.source.origin {
            Origin::Vector(register) => {
                wave.rows()[place] = *wave.row(register, half);
                if self.is_wide {
                    wave.rows()[place + 1] = *wave.row(register + 1, half);
                }
            }
            Origin::Uniform(value) if self.source.format == Format::Mask => {
                let mask = (value.read(wave) >> (half * ROW)) as u32;
                for (lane, word) in wave.rows()[place].iter_mut().enumerate() {
                    *word = lane_bit(mask, lane);
                }
                return;
            }
            Origin::Uniform(value) => {
                let value = value.read(wave);
                wave.rows()[place] = [value as u32; ROW];
                if self.is_wide {
                    wave.rows()[place + 1] = [(value >> 32) as u32; ROW];
                }
            }
        }
        let flushes = self.kept_by & !wave.mode != 0;
        if self.is_modified | flushes {
            self.source.modify(
                flushes,
                wave.rows()[place..]
                    .first_chunk_mut()
                    .expect("VGPRs follow"),
            );
        }
    }
}

impl Source {
    #[inline(never)]
    #[target_feature(enable = "avx2,fma,f16c")]
    fn modify(&self, flushes: bool, rows: &mut [Row; 2]) {
        match self.selection {
            Selection::Whole => {}
            Selection::Field(field, is_signed) => {
                update(&mut rows[0], |word| field.extract(word, is_signed))
            }
            Selection::Halves(halves) => {
                let [low, high] = halves.map(Field::half);
                update(&mut rows[0], |word| {
                    low.extract(word, false) | high.extract(word, false) << 16
                });
            }
        }
        if self.cleared | self.flipped != 0 {
            update(&mut rows[usize::from(self.format.bits() == 64)], |word| {
                word & !self.cleared ^ self.flipped
            });
        }
        if flushes {
            flush_rows(self.format, rows);
        }
        match self.format {
            Format::U16 => update(&mut rows[0], |word| word & 0xffff),
            Format::I16 => update(&mut rows[0], |word| word as i16 as u32),
            Format::F16 => update(&mut rows[0], |word| widen_half(word).to_bits()),
            Format::Bf16 => update(&mut rows[0], |word| word << 16),
            _ => {}
        }
    }
}

impl Valu {
    #[inline(never)]
    #[target_feature(enable = "avx2,fma,f16c")]
    fn modify(&self, mode: u32, flushes: bool, words: &mut [Row; 2]) -> Outcome {
        if let Some(scale) = self.scale {
            if mode & IEEE != 0 || !flushes {
                return Err(unsupported(
                    "an output modifier in IEEE mode or with denormals, where hardware may ignore it",
                ));
            }
            self.map_floats(words, &|value| value * f64::from(scale) + 0.0);
        }
        match self.format {
            _ if !self.clamps => {}
            Format::U16 => update(&mut words[0], |word| (word as i32).clamp(0, 0xffff) as u32),
            Format::I16 => update(&mut words[0], |word| {
                (word as i32).clamp(-0x8000, 0x7fff) as u32
            }),
            _ => self.map_floats(words, &|value| {
                if value.is_nan() && mode & DX10_CLAMP != 0 {
                    0.0
                } else {
                    value.clamp(0.0, 1.0) + 0.0
                }
            }),
        }
        if self.format == Format::F16 {
            narrow_halves(&mut words[0], Direction::from_bits(mode >> 2));
        }
        if flushes {
            flush_rows(self.format, words);
        }
        Ok(())
    }

    #[inline(never)]
    fn map_floats(&self, [low, high]: &mut [Row; 2], change: &dyn Fn(f64) -> f64) {
        let change_half =
            |bits| narrow_to_half(change(widen_half(bits).wide()) as f32, Direction::Nearest);
        for (low, high) in low.iter_mut().zip(high) {
            if self.format == Format::F16Pair {
                *low = change_half(*low) | change_half(*low >> 16) << 16;
            } else if self.format == Format::F64 {
                let bits =
                    change(f64::from_bits(u64::from(*low) | u64::from(*high) << 32)).to_bits();
                (*low, *high) = (bits as u32, (bits >> 32) as u32);
            } else {
                *low = (change(f32::from_bits(*low).wide()) as f32).to_bits();
            }
        }
    }

    #[inline(never)]
    #[target_feature(enable = "avx2,fma,f16c")]
    fn place_field(&self, old: &Row, field: Field, rest: Rest, new: &mut Row) {
        let value = Field {
            shift: 0,
            bits: field.bits.min(self.format.bits()),
        };
        let kept = if rest == Rest::Kept {
            !(u32::MAX >> (32 - field.bits) << field.shift)
        } else {
            0
        };
        for (new, old) in new.iter_mut().zip(old) {
            *new = value.extract(*new, rest == Rest::Sign) << field.shift | old & kept;
        }
    }
}

impl Prepared {
    #[inline]
    #[target_feature(enable = "avx2,fma,f16c")]
    fn compute(&self, wave: &mut Wave, half: usize, output: &mut Output) -> Outcome {
        let (valu, mode) = (&self.valu, wave.breakage.mode(wave.mode));
        let direction = Direction::from_bits(mode >> (2 * u32::from(valu.rounds_as_double)));
        let rounding = Rounding {
            direction,
            to_odd: valu.rounds_to_odd,
        };
        let context = Context {
            rounding,
            is_ieee: mode & IEEE != 0,
            variant: valu.variant,
            first_lane: (half * ROW) as u32,
            error_seed: wave.error_seed,
        };
        let Plan { places, staged } = &self.plans[usize::from(self.sources_kept_by & !mode != 0)];
        for source in staged {
            source.stage(wave, half);
        }
        (valu.function)(
            &Inputs {
                rows: &wave.rows()[half..],
                places,
                context,
            },
            output,
        );
        let flushes = self.result_kept_by & !mode != 0;
        if flushes | self.is_modified {
            valu.modify(mode, flushes, &mut output.words)?;
        }
        Ok(())
    }

    #[inline]
    #[target_feature(enable = "avx2,fma,f16c")]
    fn write(&self, wave: &mut Wave, half: usize, active: u32, output: &mut Output) {
        match self.valu.target {
            Target::None => {}
            Target::Scalar(slot) => wave.set_scalar(slot, output.words[0][0]),
            Target::Vector(register, field, rest) => {
                let row = wave.row_mut(register, half);
                if self.is_partial {
                    self.valu
                        .place_field(row, field, rest, &mut output.words[0]);
                }
                blend(row, &output.words[0], active);
                if self.is_wide {
                    blend(wave.row_mut(register + 1, half), &output.words[1], active);
                }
            }
        }
    }
}

#[inline(always)]
pub fn blend(row: &mut Row, new: &Row, active: u32) {
    if active == u32::MAX {
        *row = *new;
    } else {
        for lane in 0..ROW {
            row[lane] ^= (row[lane] ^ new[lane]) & lane_bit(active, lane);
        }
    }
}

/// Runs one operation, or two that both read before either writes, in the lanes of `exec`.
#[target_feature(enable = "avx2,fma,f16c")]
pub fn run<const PARTS: usize>(
    parts: &[Prepared; PARTS],
    wave: &mut Wave,
    workspace: &mut Workspace,
    exec: u64,
) -> Outcome {
    let (first, mut mask) = (&parts[0].valu, 0);
    for (half, active) in rows_of(if first.is_scalar { 1 } else { exec }) {
        for (part, output) in parts.iter().zip(&mut workspace.outputs) {
            part.compute(wave, half, output)?;
        }
        for (part, output) in parts.iter().zip(&mut workspace.outputs) {
            part.write(wave, half, active, output);
        }
        if first.mask_target.is_some() {
            mask |= u64::from(active & top_bits(&workspace.outputs[0].flags)) << (half * ROW);
        }
    }
    if let Some(target) = first.mask_target {
        wave.set_mask(target, mask);
        if first.writes_exec {
            wave.set_mask(slot::EXEC, mask);
        }
    }
    Ok(())
}
