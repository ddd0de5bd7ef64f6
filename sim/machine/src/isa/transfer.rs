//! Loads, stores and atomics in every address space. Their addresses come checked from [`super::address`].
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use super::address::{Access, Address, Group, Object, Space, check_scalar_load};
use super::atomic::{Atomic, Operands};
use super::{Decoded, World, cache, sign_extend, step};
use crate::FaultKind;
use crate::fault::{Outcome, unsupported};
use crate::syntax::Statement;
use crate::time::{Meter, Update};
use crate::wave::{ROW, Register, Row, Wave, for_lanes, lanes_of, rows_of};

const CACHE_POLICIES: [&str; 9] = [
    "glc", "slc", "dlc", "sc0", "sc1", "nt", "scc", "th", "scope",
];

/// What one lane moves.
#[derive(Clone, Copy)]
struct Shape {
    bytes: u64,
    is_signed: bool,
    /// A `d16` access uses only the half of its register at this shift.
    half: Option<u32>,
}

impl Shape {
    fn parse(suffix: &str) -> Option<Self> {
        let mut shape = Self {
            bytes: 0,
            is_signed: false,
            half: None,
        };
        for word in suffix.split('_') {
            match word {
                "d16" => shape.half = Some(0),
                "hi" => shape.half = Some(16),
                "b8" | "u8" | "i8" | "byte" | "ubyte" | "sbyte" => shape.bytes = 1,
                "b16" | "u16" | "i16" | "short" | "ushort" | "sshort" => shape.bytes = 2,
                "b32" | "dword" => shape.bytes = 4,
                _ => match word.strip_prefix("dwordx") {
                    Some(words) => shape.bytes = 4 * words.parse::<u64>().ok()?,
                    None => shape.bytes = word.strip_prefix('b')?.parse::<u64>().ok()? / 8,
                },
            }
            shape.is_signed |= matches!(word, "i8" | "i16" | "sbyte" | "sshort");
        }
        Some(shape)
    }

    /// # Safety
    /// `address` must be valid for the shape's bytes, or for four if that is fewer.
    #[inline]
    unsafe fn read(self, address: u64) -> u32 {
        // SAFETY: the caller's promise.
        let value = unsafe {
            match self.bytes {
                1 => (address as *const u8).read().into(),
                2 => (address as *const u16).read_unaligned().into(),
                _ => return (address as *const u32).read_unaligned(),
            }
        };
        if self.is_signed {
            sign_extend(value, 8 * self.bytes as u32) as u32
        } else {
            value as u32
        }
    }

    fn words(self) -> u16 {
        self.bytes.div_ceil(4) as u16
    }
}

pub fn decode_scalar(statement: &mut Statement) -> Decoded {
    let Some(shape) = statement
        .name
        .strip_prefix("s_load_")
        .and_then(Shape::parse)
    else {
        return Ok(None);
    };
    let (result, base) = (
        statement.operand()?.destination()?,
        statement.operand()?.uniform(64)?,
    );
    let (offset, more) = (
        statement.operand()?,
        statement.number("offset").unwrap_or(0),
    );
    let offset_mask = if offset.destination().is_ok() {
        u32::MAX.into()
    } else {
        u64::MAX
    };
    let offset = offset.uniform(32)?;
    let (pc, is_cached) = (statement.pc, !cache::bypasses_scalar_cache(statement));
    drop_cache_policy(statement);
    step(move |wave, world| {
        let address = base
            .read(wave)
            .wrapping_add(offset.read(wave) & offset_mask)
            .wrapping_add_signed(more);
        check_scalar_load(world, address, shape.bytes)?;
        for word in 0..shape.words() as u8 {
            let (address, slot) = (address + 4 * u64::from(word), result + word);
            // SAFETY: just checked.
            wave.set_scalar(slot, unsafe { shape.read(address) });
            if is_cached
                && world
                    .writes
                    .is_stale(address & !3, &world.horizon, wave.acquired)
            {
                wave.stale_words.add(pc, address, slot);
            }
        }
        Ok(())
    })
}

fn drop_cache_policy(statement: &mut Statement) {
    for policy in CACHE_POLICIES {
        statement.flag(policy);
    }
}

#[target_feature(enable = "avx2,fma,f16c")]
pub fn decode(statement: &mut Statement) -> Decoded {
    let Some((prefix, name)) = statement.name.split_once('_') else {
        return Ok(None);
    };
    let space = match prefix {
        "flat" => Space::Flat,
        "global" => Space::Global,
        "scratch" => Space::Scratch,
        "buffer" => Space::Buffer(0),
        "ds" => Space::Lds,
        _ => return Ok(None),
    };
    let (verb, suffix) = name.split_once('_').unwrap_or((name, ""));
    // Two-address forms count their offsets in elements, or in 64 of them.
    let (scale, suffix) = match (verb, suffix.strip_prefix("2addr_")) {
        (_, Some(rest)) => rest
            .strip_prefix("stride64_")
            .map_or((Some(1), rest), |rest| (Some(64), rest)),
        ("read2" | "write2", _) => (Some(1), suffix),
        ("read2st64" | "write2st64", _) => (Some(64), suffix),
        _ => (None, suffix),
    };
    let is_load = verb == "load" || verb.starts_with("read");
    if !is_load && verb != "store" && !verb.starts_with("write") {
        let atomic = Atomic::named(
            name.strip_prefix("atomic_").unwrap_or(name),
            statement.gpu.generation,
        );
        return atomic.map_or(Ok(None), |atomic| decode_atomic(statement, space, atomic));
    }
    let Some(shape) = Shape::parse(suffix) else {
        return Ok(None);
    };

    // The data come after the address only in stores, and there not in a buffer's.
    let data_first = is_load || matches!(space, Space::Buffer(_));
    let mut data = Vec::new();
    for _ in 0..if scale.is_some() && !is_load { 2 } else { 1 } {
        let operand = statement.operands.remove(usize::from(!data_first));
        data.push(
            operand
                .ok_or_else(|| unsupported("this list of operands"))?
                .vector()?,
        );
    }
    let address = decode_address(statement, space)?;
    let Some(scale) = scale else {
        let data = data[0];
        return if is_load {
            step(move |wave, world| load(wave, world, &address, data, shape))
        } else {
            step(move |wave, world| store(wave, world, &address, data, shape))
        };
    };
    data.push(data[0] + shape.words());
    let mut parts = [("offset0", data[0]), ("offset1", data[1])].map(|(name, data)| {
        let mut address = address;
        address.offset = statement.number(name).unwrap_or(0) * scale * shape.bytes as i64;
        (address, data)
    });
    // A load may overwrite the address, so that part goes last.
    if is_load && address.is_in(data[0]..data[1]) {
        parts.reverse();
    }
    step(move |wave, world| {
        parts.iter().try_for_each(|(address, data)| {
            if is_load {
                load(wave, world, address, *data, shape)
            } else {
                store(wave, world, address, *data, shape)
            }
        })
    })
}

/// Takes the operands that are left once the data are gone.
fn decode_address(statement: &mut Statement, mut space: Space) -> Outcome<Address> {
    let vector = statement.operand()?;
    if let Space::Buffer(resource) = &mut space {
        *resource = statement.operand()?.destination()?;
        statement.flag("offen");
    }
    drop_cache_policy(statement);
    Address::new(
        space,
        vector,
        statement.operands.pop_front(),
        statement.number("offset").unwrap_or(0),
        statement.gpu.generation.sets_up_scratch(),
    )
}

/// Not inlined, or the compiler keeps all the addresses for the next word, on the stack.
///
/// # Safety
/// The word at `offset` must be within the size that the group was checked for.
#[inline(never)]
unsafe fn load_words(group: &Group, offset: u64, row: &mut Row) {
    // SAFETY: the caller's promise.
    let read = |lane| unsafe { ((group.host(lane) + offset) as *const u32).read_unaligned() };
    for_lanes(group.lanes, |lane| row[lane] = read(lane));
}

/// Returns whether memory changed.
///
/// # Safety
/// As for [`load_words`].
#[inline(never)]
unsafe fn store_words(group: &Group, offset: u64, row: &Row) -> bool {
    let mut changed = false;
    // SAFETY: the caller's promise.
    for_lanes(group.lanes, |lane| {
        changed |= unsafe { replace(group.host(lane) + offset, row[lane]) }
    });
    changed
}

/// Calls `action` with each row and group of active lanes.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
fn for_groups(
    address: &Address,
    bytes: u64,
    access: Access,
    wave: &mut Wave,
    world: &mut World,
    mut action: impl FnMut(&mut Wave, &mut World, usize, &Group) -> Outcome,
) -> Outcome {
    for (half, mut lanes) in rows_of(wave.exec()) {
        while lanes != 0 {
            let group = address.resolve(wave, world, half, lanes, bytes, access)?;
            lanes &= !group.lanes;
            match group.object {
                Object::Allocation => world.reached.global = true,
                Object::Lds => world.reached.lds = true,
                Object::Stack => world.reached.stack = true,
            }
            if let Some(meter) = &mut world.meter {
                report(meter, half, &group);
            }
            action(wave, world, half, &group)?;
        }
    }
    if let Some(meter) = &mut world.meter {
        meter.charge(bytes, access == Access::Atomic);
    }
    Ok(())
}

#[cold]
fn report(meter: &mut Meter, half: usize, group: &Group) {
    for lane in lanes_of(group.lanes.into()) {
        meter
            .traffic
            .touch(group.object, half * ROW + lane, group.host(lane));
    }
}

#[target_feature(enable = "avx2,fma,f16c")]
fn load(
    wave: &mut Wave,
    world: &mut World,
    address: &Address,
    result: Register,
    shape: Shape,
) -> Outcome {
    for_groups(
        address,
        shape.bytes,
        Access::Load,
        wave,
        world,
        |wave, _, half, group| {
            for word in 0..shape.words() {
                let (row, offset) = (wave.row_mut(result + word, half), 4 * u64::from(word));
                if shape.bytes >= 4 {
                    // SAFETY: the word is within the checked size.
                    unsafe { load_words(group, offset, row) };
                    continue;
                }
                let (shift, written) = shape
                    .half
                    .map_or((0, u32::MAX), |shift| (shift, 0xffff << shift));
                for lane in lanes_of(group.lanes.into()) {
                    // SAFETY: as above.
                    row[lane] = row[lane] & !written
                        | unsafe { shape.read(group.host(lane)) } << shift & written;
                }
            }
            if group.object == Object::Stack {
                let lane = group.lanes.ilog2() as usize;
                wave.breakage
                    .after_stack_load(wave, result, half * ROW + lane, group.host(lane));
            }
            Ok(())
        },
    )
}

/// Tells the scheduler, and the check of scalar loads, that these lanes have changed memory.
#[inline]
fn note_change(world: &mut World, group: &Group, lanes: u32, bytes: u64) {
    world.changed_memory |= group.object != Object::Stack;
    if group.object == Object::Allocation {
        // Part of a word is left out: a scalar load may be widened to cover it, and mask it off.
        for offset in (0..bytes & !3).step_by(4) {
            world
                .writes
                .record(world.horizon.block, lanes, |lane| group.host(lane) + offset);
        }
    }
}

/// Returns whether the value is new.
///
/// # Safety
/// `address` must be valid for a `T`.
#[inline(always)]
unsafe fn replace<T: PartialEq + Copy>(address: u64, value: T) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        let old = (address as *const T).read_unaligned();
        (address as *mut T).write_unaligned(value);
        old != value
    }
}

#[target_feature(enable = "avx2,fma,f16c")]
fn store(
    wave: &mut Wave,
    world: &mut World,
    address: &Address,
    data: Register,
    shape: Shape,
) -> Outcome {
    for_groups(
        address,
        shape.bytes,
        Access::Store,
        wave,
        world,
        |wave, world, half, group| {
            let (mut changed, shift) = (false, shape.half.unwrap_or(0));
            for word in 0..shape.words() {
                let (row, offset) = (wave.row(data + word, half), 4 * u64::from(word));
                let lanes = lanes_of(group.lanes.into());
                // SAFETY: the group's lanes are checked.
                unsafe {
                    match shape.bytes {
                        1 => lanes.for_each(|lane| {
                            changed |= replace(group.host(lane), (row[lane] >> shift) as u8)
                        }),
                        2 => lanes.for_each(|lane| {
                            changed |= replace(group.host(lane), (row[lane] >> shift) as u16)
                        }),
                        _ => changed |= store_words(group, offset, row),
                    }
                }
            }
            if changed {
                note_change(world, group, group.lanes, shape.bytes);
            }
            Ok(())
        },
    )
}

#[target_feature(enable = "avx2,fma,f16c")]
fn decode_atomic(statement: &mut Statement, space: Space, atomic: Atomic) -> Decoded {
    let is_lds = space == Space::Lds;
    let without_result = match space {
        Space::Lds => 2 + usize::from(atomic.has_second_operand),
        Space::Flat => 2,
        Space::Global => 3,
        _ => return Ok(None),
    };
    let result = if statement.operands.len() > without_result {
        Some(statement.operand()?.vector()?)
    } else {
        None
    };
    let mut data = || {
        statement
            .operands
            .remove(1)
            .ok_or_else(|| unsupported("this list of operands"))?
            .vector()
    };
    let words = atomic.bytes as u16 / 4;
    let first = data()?;
    let second = match atomic.has_second_operand {
        true if is_lds => data()?,
        true => first + words,
        false => first,
    };
    let address = decode_address(statement, space)?;
    step(move |wave, world| {
        for_groups(
            &address,
            atomic.bytes,
            Access::Atomic,
            wave,
            world,
            |wave, world, half, group| {
                for lane in lanes_of(group.lanes.into()) {
                    let value = |first| {
                        (0..words)
                            .map(|word| {
                                u64::from(wave.row(first + word, half)[lane]) << (32 * word)
                            })
                            .sum()
                    };
                    let (data, second, in_lds) =
                        (value(first), value(second), group.object == Object::Lds);
                    let is_lost =
                        atomic.is_add && !in_lds && wave.breakage.loses_add(&mut world.atomic_adds);
                    let apply = |old| {
                        if is_lost {
                            return old;
                        }
                        (atomic.apply)(Operands {
                            old,
                            data,
                            second,
                            in_lds,
                            mode: wave.mode,
                        })
                    };
                    // SAFETY: the group's lanes are checked.
                    let (old, changed) = unsafe { update(group.host(lane), atomic.bytes, &apply) }?;
                    if let Some(meter) = &mut world.meter {
                        let address = group.host(lane);
                        meter.traffic.updates.push(Update {
                            in_lds,
                            address,
                            changed,
                        });
                    }
                    if changed {
                        note_change(world, group, 1 << lane, atomic.bytes);
                    }
                    for (register, word) in result
                        .into_iter()
                        .flat_map(|first| first..first + words)
                        .zip(0..)
                    {
                        wave.row_mut(register, half)[lane] = (old >> (32 * word)) as u32;
                    }
                }
                Ok(())
            },
        )
    })
}

/// Atomic for the host's threads too. Returns the old value, and whether the new one differs.
///
/// # Safety
/// `address` must be valid for `bytes`, which is 4 or 8.
unsafe fn update(address: u64, bytes: u64, apply: &dyn Fn(u64) -> u64) -> Outcome<(u64, bool)> {
    if !address.is_multiple_of(bytes) {
        return Err(
            FaultKind::Memory.because(format!("atomic of {bytes} bytes at a misaligned address"))
        );
    }
    // SAFETY: valid by the caller's promise, and aligned.
    let exchange = unsafe {
        if bytes == 8 {
            AtomicU64::from_ptr(address as *mut u64).fetch_update(SeqCst, SeqCst, |old| {
                Some(apply(old)).filter(|new| *new != old)
            })
        } else {
            let apply = |old: u32| Some(apply(old.into()) as u32).filter(|new| *new != old);
            AtomicU32::from_ptr(address as *mut u32)
                .fetch_update(SeqCst, SeqCst, apply)
                .map(u64::from)
                .map_err(u64::from)
        }
    };
    Ok((exchange.unwrap_or_else(|old| old), exchange.is_ok()))
}
