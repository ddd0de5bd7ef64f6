//! WMMA, single-block MFMA and 4 × 4 MFMA: `D = A × B + C` over a whole wave, whatever EXEC holds.
//!
//! Sums are made in double precision and rounded to nearest. The only forms with several blocks are
//! those with 16, of which gfx90a's `4x4x2bf16` has no test.

use super::{Decoded, low_bits, sign_extend, step};
use crate::fault::{Outcome, unsupported};
use crate::float::{self, Byte, Direction, Float, Rounding};
use crate::syntax::{Place, Statement, Uniform};
use crate::wave::{Register, Wave};
use crate::{FaultKind, Generation};

#[derive(Clone, Copy)]
enum Element {
    Half,
    Bfloat,
    Single,
    /// A single of which only ten fraction bits count.
    Reduced,
    Double,
    Byte(Byte),
    Integer {
        bits: u32,
        is_signed: bool,
    },
}

impl Element {
    fn named(name: &str, is_cdna3: bool, is_signed: bool) -> Option<Self> {
        Some(match name {
            "f16" => Self::Half,
            "bf16" => Self::Bfloat,
            "f32" => Self::Single,
            "xf32" => Self::Reduced,
            "f64" => Self::Double,
            "fp8" | "bf8" => Self::Byte(Byte {
                has_five_exponent_bits: name == "bf8",
                is_cdna3,
            }),
            "i32" => Self::Integer {
                bits: 32,
                is_signed: true,
            },
            "i8" => Self::Integer {
                bits: 8,
                is_signed: true,
            },
            "iu8" => Self::Integer { bits: 8, is_signed },
            "iu4" => Self::Integer { bits: 4, is_signed },
            _ => return None,
        })
    }

    fn bits(self) -> usize {
        match self {
            Self::Byte(_) => 8,
            Self::Half | Self::Bfloat => 16,
            Self::Single | Self::Reduced => 32,
            Self::Double => 64,
            Self::Integer { bits, .. } => bits as usize,
        }
    }

    fn value(self, bits: u64, flushes: bool) -> f64 {
        let flush = |value: f32| {
            if flushes {
                value.flushed().wide()
            } else {
                value.wide()
            }
        };
        match self {
            Self::Half if flushes => float::widen_half(float::flush_half(bits as u32)).into(),
            Self::Half => float::widen_half(bits as u32).into(),
            Self::Bfloat => flush(float::widen_bfloat(bits as u32)),
            Self::Single => flush(f32::with_bits(bits)),
            Self::Reduced => f32::with_bits(bits & !0x1fff).into(),
            Self::Double => f64::from_bits(bits),
            Self::Byte(format) => format.widen(bits as u32).into(),
            Self::Integer {
                bits: width,
                is_signed: true,
            } => sign_extend(bits, width) as f64,
            Self::Integer { bits: width, .. } => (bits & low_bits(width)) as f64,
        }
    }
}

/// One operand: `element`s that start at bit `first_bit` of `register`, `stride` bits apart.
#[derive(Clone, Copy)]
struct Fragment {
    register: Register,
    element: Element,
    first_bit: usize,
    stride: usize,
}

impl Fragment {
    fn packed(register: Register, element: Element) -> Self {
        Self {
            register,
            element,
            first_bit: 0,
            stride: element.bits(),
        }
    }

    fn locate(&self, index: usize) -> (Register, usize) {
        let bit = self.first_bit + index * self.stride;
        (self.register + (bit / 32) as Register, bit % 32)
    }

    fn get(&self, wave: &Wave, lane: usize, index: usize) -> u64 {
        let (register, shift) = self.locate(index);
        let high = if self.element.bits() == 64 {
            wave.vector(register + 1)[lane]
        } else {
            0
        };
        u64::from(wave.vector(register)[lane] >> shift) | u64::from(high) << 32
    }

    fn set(&self, wave: &mut Wave, lane: usize, index: usize, value: u64) {
        let (register, shift) = self.locate(index);
        let (word, mask) = (
            &mut wave.vector_mut(register)[lane],
            (low_bits(self.element.bits() as u32) as u32) << shift,
        );
        *word = *word & !mask | (value as u32) << shift & mask;
        if self.element.bits() == 64 {
            wave.vector_mut(register + 1)[lane] = (value >> 32) as u32;
        }
    }
}

/// Which denormals count as zero.
struct Flushes {
    factors: bool,
    addend: bool,
    result: bool,
}

struct Product {
    generation: Generation,
    /// Independent products, each in its own run of lanes.
    blocks: usize,
    /// A block's result is `size` × `size`.
    size: usize,
    depth: usize,
    factors: [Fragment; 2],
    addend: Result<Fragment, u64>,
    result: Fragment,
    saturates: bool,
}

pub fn decode(statement: &mut Statement) -> Decoded {
    let Some(name) = statement
        .name
        .strip_prefix("v_wmma_")
        .or(statement.name.strip_prefix("v_mfma_"))
    else {
        return Ok(None);
    };
    let (gpu, signs) = (
        statement.gpu,
        if name.contains("_iu") {
            statement.bits("neg_lo")
        } else {
            None
        },
    );
    let Some((size, depth, [output, a, b])) = parse_name(
        name,
        gpu.generation == Generation::Cdna3,
        signs.unwrap_or_default(),
    ) else {
        return Ok(None);
    };
    let mut result = Fragment::packed(statement.operand()?.vector()?, output);
    if gpu.generation == Generation::Rdna3 && output.bits() == 16 {
        result.stride = 32;
        result.first_bit = if statement.bits("op_sel").is_some_and(|bits| bits[2]) {
            16
        } else {
            0
        };
    }
    let left = statement.operand()?;
    let copies = if gpu.generation == Generation::Rdna3 {
        2
    } else {
        1
    };
    // CDNA 2's names leave out the number of blocks, so the size of A must confirm it.
    let blocks = if size == 4 { 16 } else { 1 };
    let bits = copies * blocks * size * depth * a.bits();
    if usize::from(left.count) * 32 * gpu.wave_size as usize != bits {
        return Err(unsupported("this shape of matrix with several blocks"));
    }
    let factors = [
        Fragment::packed(left.vector()?, a),
        Fragment::packed(statement.operand()?.vector()?, b),
    ];
    let addend = statement.operand()?;
    let addend = match (addend.place, addend.uniform(output.bits() as u32)) {
        (Place::Vector(register), _) => Ok(Fragment { register, ..result }),
        (_, Ok(Uniform::Constant(bits))) if bits == 0 || output.bits() > 16 => Err(bits),
        _ => return Err(unsupported("this accumulator operand")),
    };
    let saturates = matches!(output, Element::Integer { .. }) && statement.flag("clamp");
    let product = Product {
        generation: gpu.generation,
        blocks,
        size,
        depth,
        factors,
        addend,
        result,
        saturates,
    };
    step(move |wave, _| product.execute(wave))
}

/// Reads `f32_16x16x16_f16`, `f32_4x4x4_16b_f16` or CDNA 2's `f32_16x16x16bf16_1k` as size, depth
/// and the types of D, A and B.
fn parse_name(
    name: &str,
    is_cdna3: bool,
    is_signed: [bool; 4],
) -> Option<(usize, usize, [Element; 3])> {
    let (output, rest) = name.trim_end_matches("_1k").split_once('_')?;
    let mut sizes = rest.splitn(3, 'x');
    let (size, _, rest) = (sizes.next()?.parse().ok()?, sizes.next()?, sizes.next()?);
    let (depth, inputs) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
    let inputs = inputs.trim_start_matches("_16b").trim_start_matches('_');
    let (a, b) = inputs.split_once('_').unwrap_or((inputs, inputs));
    let element = |name, is_signed| Element::named(name, is_cdna3, is_signed);
    Some((
        size,
        depth.parse().ok()?,
        [
            element(output, true)?,
            element(a, is_signed[0])?,
            element(b, is_signed[1])?,
        ],
    ))
}

impl Product {
    fn flushes(&self, mode: u32) -> Flushes {
        let (inputs, outputs) = (mode >> 4 & 1 == 0, mode >> 5 & 1 == 0);
        let (factors, addend, result) = match (self.generation, self.factors[0].element) {
            (Generation::Cdna2, Element::Half | Element::Bfloat) => (true, true, true),
            (Generation::Cdna2, Element::Single) => (inputs, inputs, outputs),
            (Generation::Cdna3 | Generation::Cdna4, Element::Single) => (inputs, false, false),
            _ => (false, false, false),
        };
        Flushes {
            factors,
            addend,
            result,
        }
    }

    /// A's rows, or B's columns, block after block. Both spread their depth over lanes alike, so its
    /// order does not matter.
    fn read_factor(&self, wave: &Wave, factor: &Fragment, flushes: bool) -> Outcome<Vec<f64>> {
        let mut lanes = wave.lanes();
        if self.generation == Generation::Rdna3 {
            lanes = self.size;
            let registers = factor.register..factor.locate(self.depth).0;
            if registers
                .map(|register| wave.vector(register))
                .any(|values| values[..16] != values[16..])
            {
                return Err(FaultKind::Illegal
                    .because("lanes 16 to 31 of a WMMA factor must repeat lanes 0 to 15"));
            }
        }
        let rows = self.blocks * self.size;
        let per_lane = rows * self.depth / lanes;
        let mut values = vec![0.0; rows * self.depth];
        for lane in 0..lanes {
            let first = lane % rows * self.depth + lane / rows * per_lane;
            for (index, value) in values[first..][..per_lane].iter_mut().enumerate() {
                *value = factor.element.value(factor.get(wave, lane, index), flushes);
            }
        }
        Ok(values)
    }

    /// The row of a lane's `index`th result, counted through all blocks. Its column is the lane's
    /// place in its group, and a 4 × 4 block is one group.
    fn row_of(&self, group: usize, index: usize) -> usize {
        match (self.generation, self.result.element) {
            (Generation::Rdna3, _) => 2 * index + group,
            (Generation::Rdna4, _) => 8 * group + index,
            (_, Element::Double) => 4 * index + group,
            _ => index / 4 * 8 + 4 * group + index % 4,
        }
    }

    fn execute(&self, wave: &mut Wave) -> Outcome {
        let flushes = self.flushes(wave.mode);
        let (a, b) = (
            self.read_factor(wave, &self.factors[0], flushes.factors)?,
            self.read_factor(wave, &self.factors[1], flushes.factors)?,
        );
        let columns = self.blocks * self.size;
        let (per_lane, element) = (columns * self.size / wave.lanes(), self.result.element);
        let mut results = [0; 16];
        for lane in 0..wave.lanes() {
            let column = &b[lane % columns * self.depth..][..self.depth];
            for (index, result) in results[..per_lane].iter_mut().enumerate() {
                let row = &a[self.row_of(lane / self.size, index) * self.depth..][..self.depth];
                let addend = self
                    .addend
                    .map_or_else(|constant| constant, |addend| addend.get(wave, lane, index));
                let (addend, terms) = (
                    element.value(addend, flushes.addend),
                    row.iter().zip(column),
                );
                let sum = match element {
                    Element::Double => terms.fold(addend, |sum, (a, b)| a.mul_add(*b, sum)),
                    // One term is one FMA, which a sum in double precision would round twice.
                    Element::Single if self.depth == 1 => (row[0] as f32)
                        .mul_add(column[0] as f32, addend as f32)
                        .into(),
                    _ => terms.fold(addend, |sum, (a, b)| sum + a * b),
                };
                *result = self.encode(wave.breakage.sum(lane, index, sum), flushes.result);
            }
            (0..per_lane).for_each(|index| self.result.set(wave, lane, index, results[index]));
        }
        Ok(())
    }

    fn encode(&self, sum: f64, flushes: bool) -> u64 {
        match self.result.element {
            Element::Half => float::narrow_to_half(
                float::narrow(
                    sum,
                    Rounding {
                        to_odd: true,
                        ..Rounding::NEAREST
                    },
                ),
                Direction::Nearest,
            )
            .into(),
            Element::Bfloat => float::narrow_to_bfloat(sum).into(),
            Element::Double => sum.to_bits(),
            Element::Integer { .. } if self.saturates => sum as i32 as u64,
            Element::Integer { .. } => sum as i64 as u64,
            _ if flushes => (sum as f32).flushed().bits(),
            _ => (sum as f32).bits(),
        }
    }
}
