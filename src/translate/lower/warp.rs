//! Exchanges between the 32 lanes of a warp, which on wave64 may be either half of a wave.
//!
//! A shuffle from a lane that does not exist gives 0. PTX leaves it open, but sums over a partial
//! warp count on it.
//!
//! Constant shuffles use DPP, permlane or `v_readlane` where one move does it, and the others
//! `ds_swizzle` or `ds_bpermute`. CDNA's DPP cannot cross a row of 16 by more than one lane, and
//! two moves would pass through a lane that may not be running.

use super::*;
use crate::amdgpu::Family;
use crate::llvm::{IntTest, Value};
use crate::translate::ir::*;

const WORD: Type = Type::Bits(32);

// DPP's patterns. A row is 16 lanes, and a bank is four of them.
const ROW_ROTATE: u32 = 0x120;
const ROW_MIRROR: u32 = 0x140;
const HALF_ROW_MIRROR: u32 = 0x141;
const ROW_SHARE: u32 = 0x150;
pub const ROW_XOR: u32 = 0x160;
const ALL_BANKS: u32 = 0b1111;

fn quad_pattern(source: impl Fn(u32) -> u32) -> u32 {
    (0..4).fold(0, |quad, lane| quad | source(lane) << (2 * lane))
}

impl<'m> Lowerer<'_, 'm> {
    /// Whether a wave may hold a second warp in its upper half.
    pub fn is_paired(&self) -> bool {
        self.mode.gpu.is_wave64() && !self.mode.wave_per_warp
    }

    pub fn lane_in_wave(&self) -> Value<'m> {
        let b = self.b;
        let low = b.intrinsic("llvm.amdgcn.mbcnt.lo", &[], &[b.u32(!0), b.u32(0)]);
        if self.is_paired() {
            b.intrinsic("llvm.amdgcn.mbcnt.hi", &[], &[b.u32(!0), low])
        } else {
            low
        }
    }

    /// `%laneid`
    pub fn lane(&self) -> Value<'m> {
        self.b.and(self.lane_in_wave(), 31)
    }

    fn ballot_of_wave(&self, predicate: Value<'m>) -> Value<'m> {
        let lanes = if self.mode.gpu.is_wave64() { 64 } else { 32 };
        self.b
            .intrinsic("llvm.amdgcn.ballot", &[self.b.int(lanes)], &[predicate])
    }

    /// A bit for each running lane of this warp where the predicate holds.
    pub fn ballot(&self, predicate: Value<'m>) -> Value<'m> {
        let (b, wave) = (self.b, self.ballot_of_wave(predicate));
        let shift = if self.is_paired() {
            b.unsigned(b.and(self.lane_in_wave(), 32), 64)
        } else {
            wave.ty().zero()
        };
        b.unsigned(b.lshr(wave, shift), 32)
    }

    /// The 32-bit integer that a lane of this warp, from 0 to 31, has in `value`.
    pub fn of_lane(&self, value: Value<'m>, lane: Value<'m>) -> Value<'m> {
        let b = self.b;
        if lane.as_integer().is_some() {
            let read = |lane| b.math("llvm.amdgcn.readlane", &[value, lane]);
            if !self.is_paired() {
                return read(lane);
            }
            let is_first = b.test(self.lane_in_wave(), IntTest::Ult, 32);
            return b.select(is_first, read(lane), read(b.or(lane, 32)));
        }
        let lane = if self.is_paired() {
            b.or(lane, b.and(self.lane_in_wave(), 32))
        } else {
            lane
        };
        b.intrinsic("llvm.amdgcn.ds.bpermute", &[], &[b.shl(lane, 2), value])
    }

    /// The value of the lane whose number differs from this one's in the bits of `mask`.
    pub fn of_lane_xor(&self, value: Value<'m>, mask: u32) -> Value<'m> {
        let (b, is_rdna) = (self.b, !self.mode.gpu.is_wave64());
        // Two mirrors would make any mask below 16, but by way of a lane that may not be running.
        let control = match mask {
            0..4 => quad_pattern(|lane| lane ^ mask),
            4..16 if is_rdna => ROW_XOR + mask,
            16.. if is_rdna => return self.of_other_row(value, |place| place ^ mask),
            4 | 12 => {
                let (even, odd) = (ROW_ROTATE + 16 - mask, ROW_ROTATE + mask);
                return self.moved_in_banks(self.moved(value, even), value, odd, 0b1010);
            }
            7 => HALF_ROW_MIRROR,
            8 => ROW_ROTATE + 8,
            15 => ROW_MIRROR,
            _ => {
                return b.intrinsic(
                    "llvm.amdgcn.ds.swizzle",
                    &[],
                    &[value, b.u32(mask << 10 | 31)],
                );
            }
        };
        self.moved(value, control)
    }

    /// The value of the lane `by` above this one, or below if negative, where the warp has that
    /// lane. With `within_row`, only where this lane's row of 16 has it. `None` if it takes LDS.
    fn of_lane_plus(&self, value: Value<'m>, by: i32, within_row: bool) -> Option<Value<'m>> {
        const ROW_SHIFTS: [u32; 2] = [0x100, 0x110];
        const WAVE_SHIFTS: [u32; 2] = [0x130, 0x138];
        let (direction, distance) = (usize::from(by < 0), by.unsigned_abs());
        let shift = ROW_SHIFTS[direction] + distance;
        let across = || self.of_other_row(value, |place| place.wrapping_add_signed(by));
        match (distance, self.mode.gpu.is_wave64()) {
            (16, _) => Some(self.of_lane_xor(value, 16)),
            (1..16, _) if within_row => Some(self.moved(value, shift)),
            (1, true) => Some(self.moved(value, WAVE_SHIFTS[direction])),
            // The shift keeps the old value where it runs off the row. Lower lanes always exist.
            (1..16, false) if by < 0 => Some(self.dpp([across(), value], shift, ALL_BANKS, false)),
            (1..16, false) => {
                let b = self.b;
                let stays = b.test(b.and(self.lane(), 15), IntTest::Ult, i64::from(16 - by));
                Some(b.select(stays, self.moved(value, shift), across()))
            }
            (17.., false) => Some(across()),
            _ => None,
        }
    }

    /// The value of one lane in each segment, where `segment` has the bits that number the
    /// segments. `None` if it takes LDS.
    fn of_segment(&self, value: Value<'m>, segment: u32, index: u32) -> Option<Value<'m>> {
        let source = |lane| lane & segment | index & !segment;
        let shares_rows = self.mode.gpu.family != Family::Cdna1;
        let share = |lane| ROW_SHARE + source(lane);
        match segment {
            28.. => Some(self.moved(value, quad_pattern(source))),
            24 if shares_rows => {
                Some(self.moved_in_banks(self.moved(value, share(0)), value, share(8), 0b1100))
            }
            16 if shares_rows => Some(self.moved(value, share(0))),
            _ => None,
        }
    }

    /// On RDNA, a value from the warp's other row. `source` gives its place there, modulo 16.
    fn of_other_row(&self, value: Value<'m>, source: impl Fn(u32) -> u32) -> Value<'m> {
        let b = self.b;
        let nibble = |place| u64::from(source(place) % 16) << (4 * place);
        let places: u64 = (0..16).map(nibble).sum();
        let (low, high) = (b.u32(places as u32), b.u32((places >> 32) as u32));
        let (any, yes, no) = (value.ty().undefined(), b.truth(true), b.truth(false));
        b.math("llvm.amdgcn.permlanex16", &[any, value, low, high, no, yes])
    }

    /// A DPP move.
    fn moved(&self, value: Value<'m>, control: u32) -> Value<'m> {
        self.moved_in_banks(value.ty().undefined(), value, control, ALL_BANKS)
    }

    /// A DPP move in some banks of each row, with 0 from a lane that is not running. The other
    /// banks keep `old`.
    pub fn moved_in_banks(
        &self,
        old: Value<'m>,
        value: Value<'m>,
        control: u32,
        banks: u32,
    ) -> Value<'m> {
        self.dpp([old, value], control, banks, true)
    }

    fn dpp(
        &self,
        [old, value]: [Value<'m>; 2],
        control: u32,
        banks: u32,
        zeroes: bool,
    ) -> Value<'m> {
        let b = self.b;
        let (rows, zeroes) = (b.u32(15), b.truth(zeroes));
        b.math(
            "llvm.amdgcn.update.dpp",
            &[old, value, b.u32(control), rows, b.u32(banks), zeroes],
        )
    }

    /// As [`Self::of_lane`], with 0 from a constant lane that is not running.
    fn of_lane_or_zero(&self, value: Value<'m>, lane: Value<'m>) -> Value<'m> {
        let (b, found) = (self.b, self.of_lane(value, lane));
        // Every warp has a first lane.
        if lane.as_integer() == Some(0) {
            return found;
        }
        let runs = b.and(self.ballot(b.truth(true)), b.shl(b.u32(1), lane));
        b.choose(b.test(runs, IntTest::Eq, 0), 0, found)
    }

    /// The running lanes of the member mask. Before sm_70, an instruction may have none.
    fn members(&mut self, index: usize) -> Lowered<Value<'m>> {
        let mask = if self.flag("sync") {
            self.read(index, WORD)?
        } else {
            self.b.u32(!0)
        };
        Ok(self.b.and(mask, self.ballot(self.b.truth(true))))
    }

    fn lowest(&self, lanes: Value<'m>) -> Value<'m> {
        self.b.math("llvm.cttz", &[lanes, self.b.truth(false)])
    }
}

pub fn active_mask(l: &mut Lowerer<'_, '_>) -> Lowered {
    l.one_of(&[WORD])?;
    l.write(0, l.ballot(l.b.truth(true)))
}

pub fn shuffle(l: &mut Lowerer<'_, '_>) -> Lowered {
    let (b, lane) = (l.b, l.lane());
    let direction = l.required(&["up", "down", "bfly", "idx"])?;
    l.one_of(&[WORD])?;
    // Reading a lane that is not a member is undefined, so the mask changes nothing.
    l.members(4)?;
    let [value, amount, bounds] = l.sources(WORD)?;
    let (amount, segment) = (b.and(amount, 31), b.and(b.lshr(bounds, 8), 31));
    let in_segment = |value| b.and(value, b.xor(segment, 31));
    let first = if segment.as_integer() == Some(0) {
        segment
    } else {
        b.and(lane, segment)
    };
    let bound = b.or(first, in_segment(bounds));
    let source = match direction {
        "up" => b.sub(lane, amount),
        "down" => b.add(lane, amount),
        "bfly" => b.xor(lane, amount),
        _ => b.or(first, in_segment(amount)),
    };
    let is_valid = b.test(
        source,
        if direction == "up" {
            IntTest::Sge
        } else {
            IntTest::Sle
        },
        bound,
    );
    let within_row = segment.as_integer().is_some_and(|bits| bits & 16 != 0);
    let direct = match (direction, amount.as_integer()) {
        ("bfly", Some(mask)) => Some(l.of_lane_xor(value, mask as u32)),
        ("up", Some(by)) => l.of_lane_plus(value, -(by as i32), within_row),
        ("down", Some(by)) => l.of_lane_plus(value, by as i32, within_row),
        _ if source.as_integer().is_some() => Some(l.of_lane_or_zero(value, source)),
        (_, Some(index)) => segment
            .as_integer()
            .and_then(|segment| l.of_segment(value, segment as u32, index as u32)),
        _ => None,
    };
    let result = match direct {
        Some(other) => b.select(is_valid, other, value),
        None => l.of_lane(value, b.select(is_valid, source, lane)),
    };
    l.write_pair(result, is_valid)
}

pub fn vote(l: &mut Lowerer<'_, '_>) -> Lowered {
    let b = l.b;
    let question = l.required(&["all", "any", "uni", "ballot"])?;
    l.one_of(&[if question == "ballot" {
        WORD
    } else {
        Type::Pred
    }])?;
    let (predicate, members) = (l.read(1, Type::Pred)?, l.members(2)?);
    // The support library may ask whether it holds in both warps of a wave.
    if l.function.origin.is_support && l.flag("wave") {
        return l.write(
            0,
            b.test(l.ballot_of_wave(b.not(predicate)), IntTest::Eq, 0),
        );
    }
    let ayes = b.and(l.ballot(predicate), members);
    let (all, none) = (
        b.test(ayes, IntTest::Eq, members),
        b.test(ayes, IntTest::Eq, 0),
    );
    l.write(
        0,
        match question {
            "all" => all,
            "any" => b.not(none),
            "uni" => b.or(all, none),
            _ => ayes,
        },
    )
}

pub fn elect(l: &mut Lowerer<'_, '_>) -> Lowered {
    let members = l.members(1)?;
    let leader = l.lowest(members);
    l.write_pair(leader, l.b.test(leader, IntTest::Eq, l.lane()))
}

pub fn match_lanes(l: &mut Lowerer<'_, '_>) -> Lowered {
    let (b, question) = (l.b, l.required(&["any", "all"])?);
    let ty = l.one_of(&[WORD, Type::Bits(64)])?;
    let (value, members) = (b.unsigned(l.read(1, ty)?, 64), l.members(2)?);
    let alike = b.and(
        b.field(l.call_support("__refat_match", &[value])?, 0),
        members,
    );
    if question == "any" {
        return l.write(0, alike);
    }
    let agree = b.test(alike, IntTest::Eq, members);
    l.write_pair(b.select(agree, members, b.u32(0)), agree)
}

pub fn reduce(l: &mut Lowerer<'_, '_>) -> Lowered {
    let (b, lane) = (l.b, l.lane());
    let operation = l.required(&["add", "min", "max", "and", "or", "xor"])?;
    let ty = l.one_of(&[WORD, Type::Unsigned(32), Type::Signed(32)])?;
    let (own, members) = (l.read(1, ty)?, l.members(2)?);
    let combine = |x, y| match operation {
        "add" => b.add(x, y),
        "min" => b.min(x, y, ty.is_signed()),
        "max" => b.max(x, y, ty.is_signed()),
        "and" => b.and(x, y),
        "or" => b.or(x, y),
        _ => b.xor(x, y),
    };
    let is_whole_warp = b.test(members, IntTest::Eq, -1);
    let total = l.either(is_whole_warp, |l, is_whole_warp| {
        if is_whole_warp {
            return Ok((0..5).fold(own, |total, step| {
                combine(total, l.of_lane_xor(total, 1 << step))
            }));
        }
        // Each member links to the next, or to 32, and five doublings of the links reach the last.
        let (mut total, mut next) = (own, l.lowest(b.and(members, b.shl(b.u32(!1), lane))));
        for _ in 0..5 {
            let (is_last, source) = (b.test(next, IntTest::Eq, 32), b.and(next, 31));
            total = b.select(is_last, total, combine(total, l.of_lane(total, source)));
            next = b.select(is_last, next, l.of_lane(next, source));
        }
        Ok(l.of_lane(total, b.and(l.lowest(members), 31)))
    })?;
    l.write(0, total)
}
