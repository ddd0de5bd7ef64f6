//! Instructions that move values between lanes.

use super::{Decoded, on_wave};
use crate::fault::{Outcome, unsupported};
use crate::syntax::Statement;
use crate::wave::{GATHERED, Register, Wave, lanes_of};

/// In place of a lane that does not exist.
const OUTSIDE: u8 = 64;

/// Which lane each lane reads.
#[derive(Clone, Copy)]
pub struct Gather {
    sources: [u8; 64],
    /// The lanes that may be written.
    enabled: u64,
    reads_inactive: bool,
    /// A lane without a valid source reads zero. Otherwise it is not written.
    zero_if_invalid: bool,
}

impl Gather {
    fn new(source: &dyn Fn(usize) -> usize) -> Self {
        let sources = std::array::from_fn(|lane| source(lane).min(OUTSIDE.into()) as u8);
        Self {
            sources,
            enabled: u64::MAX,
            reads_inactive: false,
            zero_if_invalid: true,
        }
    }

    /// The DPP modifiers of an instruction, if it has any.
    /// The first source always moves, as the manuals say. Hardware moves the second in integer
    /// `v_subrev` and, before gfx11, in the `rev` shifts.
    pub fn from_dpp(statement: &mut Statement) -> Outcome<Option<Self>> {
        let reads_inactive = statement.flag("fi");
        if let Some(lanes) = statement.list("dpp8") {
            return Ok(Some(Self {
                reads_inactive,
                ..Self::new(&|lane| lane & !7 | usize::from(lanes[lane & 7]))
            }));
        }
        let Some(rows) = statement.number("row_mask") else {
            return Ok(None);
        };
        let banks = statement.number("bank_mask").unwrap_or(15);
        let enabled = (0..64)
            .map(|lane| ((rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1) as u64) << lane)
            .sum();
        let zero_if_invalid = statement.flag("bound_ctrl");
        Ok(Some(Self {
            enabled,
            reads_inactive,
            zero_if_invalid,
            ..dpp_pattern(statement)?
        }))
    }

    /// Writes `to` in the lanes that take part, and returns them.
    pub fn apply(&self, wave: &mut Wave, to: Register, from: Register) -> u64 {
        let (exec, lanes, breakage) = (wave.exec(), wave.lanes(), wave.breakage);
        let readable = if self.reads_inactive {
            wave.all_lanes()
        } else {
            exec
        };
        let mut values = [0; 64];
        values[..lanes].copy_from_slice(wave.vector(from));
        let (result, mut written) = (wave.vector_mut(to), exec & self.enabled);
        for lane in lanes_of(written) {
            let source = self.sources[lane];
            if readable.unbounded_shr(source.into()) & 1 == 1 {
                result[lane] = values[usize::from(source) % 64];
            } else if self.zero_if_invalid {
                result[lane] = 0;
            } else {
                written &= !(1 << lane);
            }
        }
        breakage.after_gather(result, written);
        written
    }
}

fn dpp_pattern(statement: &mut Statement) -> Outcome<Gather> {
    const NONE: usize = OUTSIDE as usize;
    type Pattern = fn(usize, usize) -> usize;
    const PATTERNS: [(&str, Pattern); 13] = [
        ("row_shl", |lane, by| {
            if lane % 16 + by < 16 { lane + by } else { NONE }
        }),
        (
            "row_shr",
            |lane, by| if lane % 16 >= by { lane - by } else { NONE },
        ),
        ("row_ror", |lane, by| {
            lane & !15 | lane.wrapping_sub(by) & 15
        }),
        ("row_share", |lane, source| lane & !15 | source),
        ("row_newbcast", |lane, source| lane & !15 | source),
        ("row_xmask", |lane, mask| lane ^ mask),
        ("row_mirror", |lane, _| lane ^ 15),
        ("row_half_mirror", |lane, _| lane ^ 7),
        ("row_bcast", |lane, last| {
            (lane & !last).checked_sub(1).unwrap_or(NONE)
        }),
        ("wave_shl", |lane, _| lane + 1),
        ("wave_shr", |lane, _| lane.wrapping_sub(1)),
        ("wave_rol", |lane, _| (lane + 1) % 64),
        ("wave_ror", |lane, _| (lane + 63) % 64),
    ];
    if let Some(lanes) = statement.list("quad_perm") {
        return Ok(Gather::new(&|lane| {
            lane & !3 | usize::from(lanes[lane & 3])
        }));
    }
    for (name, pattern) in PATTERNS {
        if let Some(amount) = statement.modifier(name) {
            let amount = amount.parse().unwrap_or(0);
            return Ok(Gather::new(&|lane| pattern(lane, amount)));
        }
    }
    Err(unsupported("this DPP pattern"))
}

fn swizzle(offset: usize, lane: usize) -> usize {
    let (low, middle, high) = (offset & 31, offset >> 5 & 31, offset >> 10 & 31);
    let in_group = match offset {
        0xe000.. => usize::from((lane as u8).reverse_bits() >> 3) >> low.count_ones() | lane & low,
        0xc000.. => {
            lane & low
                | (if high & 1 == 1 {
                    lane + 32 - middle
                } else {
                    lane + middle
                }) & !low
        }
        0x8000.. => lane & !3 | offset >> (2 * (lane & 3)) & 3,
        _ => (lane & low | middle) ^ high,
    };
    lane & 32 | in_group & 31
}

pub fn decode(statement: &mut Statement) -> Decoded {
    let lanes = statement.gpu.wave_size as usize;
    match statement.name {
        "v_readfirstlane_b32" => {
            let (result, source) = (
                statement.operand()?.destination()?,
                statement.operand()?.vector()?,
            );
            on_wave(move |wave| {
                wave.set_scalar(
                    result,
                    wave.vector(source)[lanes_of(wave.exec()).next().unwrap_or(0)],
                )
            })
        }
        "v_readlane_b32" => {
            let (result, source) = (
                statement.operand()?.destination()?,
                statement.operand()?.vector()?,
            );
            let lane = statement.operand()?.uniform(32)?;
            on_wave(move |wave| {
                wave.set_scalar(
                    result,
                    wave.vector(source)[lane.read(wave) as usize & (lanes - 1)],
                )
            })
        }
        "v_writelane_b32" => {
            let (result, source) = (
                statement.operand()?.vector()?,
                statement.operand()?.uniform(32)?,
            );
            let lane = statement.operand()?.uniform(32)?;
            on_wave(move |wave| {
                let (value, lane) = (
                    source.read(wave) as u32,
                    lane.read(wave) as usize & (lanes - 1),
                );
                wave.vector_mut(result)[lane] = value;
            })
        }
        "v_permlane16_b32"
        | "v_permlanex16_b32"
        | "v_permlane16_var_b32"
        | "v_permlanex16_var_b32" => permute_rows(statement),
        "v_permlane16_swap_b32" => swap_rows(statement, 16),
        "v_permlane32_swap_b32" => swap_rows(statement, 32),
        // It swaps the halves of a wave64, and RDNA runs wave32 here.
        "v_permlane64_b32" => {
            statement.operands.clear();
            on_wave(|_| {})
        }
        "ds_swizzle_b32" => {
            let (result, source) = (
                statement.operand()?.vector()?,
                statement.operand()?.vector()?,
            );
            statement.flag("offset");
            let gather = Gather::new(&|lane| swizzle(statement.immediate.into(), lane));
            on_wave(move |wave| _ = gather.apply(wave, result, source))
        }
        "ds_bpermute_b32" | "ds_bpermute_fi_b32" | "ds_permute_b32" => permute(statement),
        _ => Ok(None),
    }
}

fn permute_rows(statement: &mut Statement) -> Decoded {
    let (result, source) = (
        statement.operand()?.vector()?,
        statement.operand()?.vector()?,
    );
    let other_row = if statement.name.starts_with("v_permlanex") {
        16
    } else {
        0
    };
    let [reads_inactive, zero_if_invalid, ..] = statement.bits("op_sel").unwrap_or_default();
    let blank = Gather {
        reads_inactive,
        zero_if_invalid,
        ..Gather::new(&|lane| lane & 48 ^ other_row)
    };
    let selectors = statement.operand()?;
    if let Ok(selectors) = selectors.vector() {
        return on_wave(move |wave| {
            let mut gather = blank;
            gather
                .sources
                .iter_mut()
                .zip(wave.vector(selectors))
                .for_each(|(lane, pick)| *lane |= *pick as u8 & 15);
            gather.apply(wave, result, source);
        });
    }
    let (low, high) = (selectors.uniform(32)?, statement.operand()?.uniform(32)?);
    on_wave(move |wave| {
        let (mut gather, picks) = (blank, low.read(wave) & 0xffff_ffff | high.read(wave) << 32);
        gather
            .sources
            .iter_mut()
            .zip(0..)
            .for_each(|(lane, at)| *lane |= (picks >> (at % 16 * 4)) as u8 & 15);
        gather.apply(wave, result, source);
    })
}

/// Swaps each odd group of `width` lanes in the first register with the group below it in the second.
/// Inactive lanes are taken to behave as in DPP.
fn swap_rows(statement: &mut Statement, width: usize) -> Decoded {
    let (first, second) = (
        statement.operand()?.vector()?,
        statement.operand()?.vector()?,
    );
    let odd_groups = (0..64)
        .filter(|lane| lane & width != 0)
        .map(|lane| 1 << lane)
        .sum();
    let up = Gather {
        enabled: odd_groups,
        reads_inactive: statement.flag("fi"),
        zero_if_invalid: statement.flag("bound_ctrl"),
        ..Gather::new(&|lane| lane ^ width)
    };
    let down = Gather {
        enabled: !odd_groups,
        ..up
    };
    on_wave(move |wave| {
        for half in 0..wave.halves {
            *wave.row_mut(GATHERED, half) = *wave.row(first, half);
        }
        up.apply(wave, first, second);
        down.apply(wave, second, GATHERED);
    })
}

fn permute(statement: &mut Statement) -> Decoded {
    let (result, address, source) = (
        statement.operand()?.vector()?,
        statement.operand()?.vector()?,
        statement.operand()?.vector()?,
    );
    let (offset, last) = (
        statement.number("offset").unwrap_or(0) as u32,
        statement.gpu.wave_size - 1,
    );
    let lane_at = move |address: u32| ((address.wrapping_add(offset) / 4) & last) as u8;
    if statement.name == "ds_permute_b32" {
        return on_wave(move |wave| {
            let mut received = [0; 64];
            lanes_of(wave.exec()).for_each(|lane| {
                received[usize::from(lane_at(wave.vector(address)[lane]))] =
                    wave.vector(source)[lane]
            });
            lanes_of(wave.exec()).for_each(|lane| wave.vector_mut(result)[lane] = received[lane]);
        });
    }
    let blank = Gather {
        reads_inactive: statement.name == "ds_bpermute_fi_b32",
        ..Gather::new(&|lane| lane)
    };
    on_wave(move |wave| {
        let mut gather = blank;
        gather
            .sources
            .iter_mut()
            .zip(wave.vector(address))
            .for_each(|(lane, address)| *lane = lane_at(*address));
        gather.apply(wave, result, source);
    })
}
