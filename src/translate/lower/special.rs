//! Special registers, and the layout of threads in waves.

use super::*;
use crate::amdgpu::Family;
use crate::llvm::{Binary, Cast, IntTest, Value};
use crate::translate::ir::{Special, Symbol};

/// Offsets among the hidden arguments of a version 5 code object.
const BLOCK_COUNTS: i64 = 0;
const BLOCK_SIZES: i64 = 12;
const COOPERATIVE_LAUNCH: i64 = 88;
/// The stub's extra arguments come just before them.
const EXTRA_ARGUMENTS: i64 = -8;
/// Offsets in the dispatch packet.
const LDS_BYTES: i64 = 28;
const ARGUMENT_BUFFER: i64 = 40;

/// The steady counter runs at 100 MHz. The cycle counter has only 20 bits on some GPUs, so
/// `%clock` is this one, scaled to a plausible shader clock.
const NANOSECONDS_PER_TICK: i64 = 10;
const CYCLES_PER_TICK: i64 = 16;

/// The hardware registers that say where a wave runs, and the message that asks RDNA 4 for its engine.
const HW_ID: u32 = 4;
const XCC_ID: u32 = 20;
const HW_ID1: u32 = 23;
const GET_SE_AID_ID: u32 = 0x87;

impl<'m> Lowerer<'_, 'm> {
    fn constant_at(&self, base: &str, offset: i64, bits: u32) -> Value<'m> {
        let b = self.b;
        let pointer = b.offset(b.intrinsic(base, &[], &[]), b.int(64).constant(offset));
        self.load_invariant(b.int(bits), pointer, bits / 8)
    }

    fn hidden_argument(&self, offset: i64, bits: u32) -> Value<'m> {
        self.constant_at("llvm.amdgcn.implicitarg.ptr", offset, bits)
    }

    /// Whether the kernel was launched by its flagged name.
    pub fn alias_flag(&self) -> Value<'m> {
        let word = self.hidden_argument(crate::amdgpu::ALIAS_FLAG, 32);
        self.b
            .test(self.b.and(word, 0xffff), crate::llvm::IntTest::Ne, 0)
    }

    fn in_dispatch(&self, offset: i64, bits: u32) -> Value<'m> {
        self.constant_at("llvm.amdgcn.dispatch.ptr", offset, bits)
    }

    /// The addresses at which the kernel's parameters start and end.
    pub fn parameter_bounds(&self) -> (Value<'m>, Value<'m>) {
        let end = self.b.intrinsic("llvm.amdgcn.implicitarg.ptr", &[], &[]);
        (
            self.in_dispatch(ARGUMENT_BUFFER, 64),
            self.b.cast(Cast::FromPointer, end, self.b.int(64)),
        )
    }

    fn hardware_id(&self, kind: &str, axis: usize) -> Value<'m> {
        self.b.intrinsic(
            &format!("llvm.amdgcn.{kind}.id.{}", ["x", "y", "z"][axis]),
            &[],
            &[],
        )
    }

    fn block_size(&self, axis: usize) -> Value<'m> {
        let b = self.b;
        match self.function.required_block {
            Some(block) => b.u32(block[axis]),
            None if self.mode.wave_per_warp => b.part(
                self.hidden_argument(EXTRA_ARGUMENTS, 32),
                10 * axis as u32,
                10,
                32,
                false,
            ),
            None => b.unsigned(self.hidden_argument(BLOCK_SIZES + 2 * axis as i64, 16), 32),
        }
    }

    /// The thread's number in its block.
    fn linear_thread(&self) -> Value<'m> {
        let (b, item) = (self.b, |axis| self.hardware_id("workitem", axis));
        if self.mode.wave_per_warp {
            return b.or(b.shl(b.lshr(item(0), 6), 5), b.and(item(0), 31));
        }
        b.add(
            item(0),
            b.mul(
                self.block_size(0),
                b.add(item(1), b.mul(self.block_size(1), item(2))),
            ),
        )
    }

    /// With a wave for each warp, whether this lane is one of the warp's.
    pub fn lane_has_thread(&self) -> Value<'m> {
        let b = self.b;
        let threads = b.mul(
            b.mul(self.block_size(0), self.block_size(1)),
            self.block_size(2),
        );
        let is_low = b.test(b.and(self.hardware_id("workitem", 0), 32), IntTest::Eq, 0);
        b.and(is_low, b.test(self.linear_thread(), IntTest::Ult, threads))
    }

    fn thread_index(&self, axis: usize) -> Value<'m> {
        if !self.mode.wave_per_warp {
            return self.hardware_id("workitem", axis);
        }
        let b = self.b;
        let rest = (0..axis).fold(self.linear_thread(), |rest, inner| {
            b.binary(Binary::UDiv, rest, self.block_size(inner))
        });
        if axis == 2 {
            rest
        } else {
            b.binary(Binary::URem, rest, self.block_size(axis))
        }
    }

    fn dynamic_shared_bytes(&mut self) -> Value<'m> {
        if self.unit.pool.is_some() {
            return self
                .hidden_argument(EXTRA_ARGUMENTS + 4 * i64::from(self.mode.wave_per_warp), 32);
        }
        let b = self.b;
        b.sub(
            self.in_dispatch(LDS_BYTES, 32),
            b.cast(Cast::FromPointer, self.unit.dynamic_lds(), b.int(32)),
        )
    }

    /// Where `grid.sync()` keeps its counter, or null outside a cooperative launch. The counter is
    /// ready again after each barrier, and HIP runs a device's cooperative launches in turn.
    fn grid_workspace(&mut self) -> Lowered<Value<'m>> {
        let b = self.b;
        let workspace = self
            .unit
            .module
            .variable_named("__refat_grid_workspace")
            .ok_or_else(|| self.no_translation())?;
        let address = self.symbol_address(Symbol::Variable(workspace), 0, 64)?;
        Ok(b.choose(
            b.test(self.hidden_argument(COOPERATIVE_LAUNCH, 64), IntTest::Eq, 0),
            0,
            address,
        ))
    }

    /// Twelve bits that tell this compute unit, or on RDNA this WGP, from the GPU's others.
    fn multiprocessor_identity(&self) -> Value<'m> {
        let b = self.b;
        let field = |register: u32, start: u32, width: u32| {
            let selector = b.u32(register | start << 6 | (width - 1) << 11);
            b.intrinsic("llvm.amdgcn.s.getreg", &[], &[selector])
        };
        let in_engine = || b.or(field(HW_ID1, 10, 4), b.shl(field(HW_ID1, 16, 1), 4));
        let (low, high) = match self.mode.gpu.family {
            Family::Cdna1 | Family::Cdna2 => return field(HW_ID, 8, 8),
            Family::Cdna3 => (field(HW_ID, 8, 7), field(XCC_ID, 0, 4)),
            Family::Rdna2 | Family::Rdna3 => (in_engine(), field(HW_ID1, 18, 3)),
            Family::Rdna4 => {
                let reply = b.intrinsic(
                    "llvm.amdgcn.s.sendmsg.rtn",
                    &[b.int(32)],
                    &[b.u32(GET_SE_AID_ID)],
                );
                (in_engine(), b.and(reply, 15))
            }
        };
        b.or(low, b.shl(high, 8))
    }

    pub fn special_register(&mut self, special: Special) -> Lowered<Value<'m>> {
        use Special::*;
        let b = self.b;
        let ticks = |scale| b.mul(b.intrinsic("llvm.readsteadycounter", &[], &[]), scale);
        let own_bit = || b.shl(b.u32(1), self.lane());
        Ok(match special {
            TidX => self.thread_index(0),
            TidY => self.thread_index(1),
            TidZ => self.thread_index(2),
            NtidX => self.block_size(0),
            NtidY => self.block_size(1),
            NtidZ => self.block_size(2),
            CtaidX => self.hardware_id("workgroup", 0),
            CtaidY => self.hardware_id("workgroup", 1),
            CtaidZ => self.hardware_id("workgroup", 2),
            NctaidX => self.hidden_argument(BLOCK_COUNTS, 32),
            NctaidY => self.hidden_argument(BLOCK_COUNTS + 4, 32),
            NctaidZ => self.hidden_argument(BLOCK_COUNTS + 8, 32),
            TidW | NtidW | CtaidW | NctaidW => b.u32(0),
            Laneid => self.lane(),
            Warpid => b.lshr(self.linear_thread(), 5),
            Nwarpid => b.u32(32),
            Smid => {
                let identity = self.multiprocessor_identity();
                b.field(self.call_support("__refat_multiprocessor", &[identity])?, 0)
            }
            Nsmid => b.field(self.call_support("__refat_multiprocessors", &[])?, 0),
            Gridid => b.intrinsic("llvm.amdgcn.dispatch.id", &[], &[]),
            LanemaskEq => own_bit(),
            LanemaskLt => b.sub(own_bit(), 1),
            LanemaskLe => b.sub(b.shl(own_bit(), 1), 1),
            LanemaskGe => b.sub(b.u32(0), own_bit()),
            LanemaskGt => b.sub(b.u32(0), b.shl(own_bit(), 1)),
            Clock | Clock64 => ticks(CYCLES_PER_TICK),
            ClockHi => b.lshr(ticks(CYCLES_PER_TICK), 32),
            Globaltimer | GlobaltimerLo => ticks(NANOSECONDS_PER_TICK),
            GlobaltimerHi => b.lshr(ticks(NANOSECONDS_PER_TICK), 32),
            DynamicSmemSize => self.dynamic_shared_bytes(),
            TotalSmemSize | AggrSmemSize => match self.unit.pool {
                Some(pool) => b.add(self.dynamic_shared_bytes(), b.u32(pool.static_bytes)),
                None => self.in_dispatch(LDS_BYTES, 32),
            },
            Envreg1 => b.lshr(self.grid_workspace()?, 32),
            Envreg2 => self.grid_workspace()?,
        })
    }
}

/// Why a `%name` cannot be read.
pub fn undeclared(name: &str) -> Reason {
    let stem = name.split('.').next().unwrap_or(name);
    let set_by_nvidia = ["%pm", "%envreg", "%reserved_smem", "%current_graph"];
    if name.contains("cluster") {
        Reason::unsupported(format!(
            "`{stem}` has no translation: it needs thread-block clusters"
        ))
    } else if set_by_nvidia.iter().any(|start| name.starts_with(start)) {
        Reason::unsupported(format!("`{name}` has no translation"))
    } else {
        Reason::invalid(format!(
            "`{name}` is not a declared register, or a special one with a translation"
        ))
    }
}
