//! Atomic operations and fences.
//!
//! A program may pass managed or host memory. So but for the atomics that `near_atomics` has marked,
//! LLVM uses a hardware atomic only where that is right for all memory.

use super::*;
use crate::amdgpu::Family;
use crate::llvm::{Cast, FloatTest, IntTest, Ordering, Rmw, Value};
use crate::translate::ir::*;
use crate::translate::passes::near_atomics;

/// LLVM's names. Without clusters, the wider scope is a safe stand-in for `.cluster`.
pub const BLOCK: &str = "workgroup";
pub const DEVICE: &str = "agent";
const SYSTEM: &str = "";
const SCOPES: &[(&str, &str)] = &[
    ("cta", BLOCK),
    ("cluster", DEVICE),
    ("gpu", DEVICE),
    ("gl", DEVICE),
    ("sys", SYSTEM),
];

const ORDERINGS: &[(&str, Ordering)] = &[
    ("acquire", Ordering::Acquire),
    ("release", Ordering::Release),
    ("acq_rel", Ordering::AcquireRelease),
];

/// An addend of this size absorbs any subnormal, and cannot leave one behind.
const ABSORBS_SUBNORMALS: f64 = 1.0 / (1u128 << 100) as f64;

#[derive(Clone, Copy)]
pub struct Target<'m> {
    pub pointer: Value<'m>,
    pub ordering: Ordering,
    pub scope: &'static str,
}

impl<'m> Lowerer<'_, 'm> {
    /// Takes a scope. No thread beyond the block can see shared memory.
    pub fn scope(&mut self, space: Option<Space>) -> Option<&'static str> {
        let scope = self.choice(SCOPES);
        if space == Some(Space::Shared) {
            Some(BLOCK)
        } else {
            scope
        }
    }

    pub fn required_scope(&mut self, space: Option<Space>) -> Lowered<&'static str> {
        self.scope(space).ok_or_else(|| self.no_translation())
    }

    fn apply(&mut self, operation: Rmw, target: Target<'m>, value: Value<'m>) -> Value<'m> {
        let Some(is_near) = self.nearness() else {
            return self.apply_where(false, operation, target, value);
        };
        let found = self.either(is_near, |l, is_near| {
            if !is_near {
                // Or LLVM would merge the two sides, and drop what it was told of one.
                l.b.fixed_assembly("", "");
            }
            Ok(l.apply_where(is_near, operation, target, value))
        });
        found.expect("neither side can fail")
    }

    fn apply_where(
        &self,
        is_near: bool,
        operation: Rmw,
        target: Target<'m>,
        value: Value<'m>,
    ) -> Value<'m> {
        let b = self.b;
        let atomic = b.read_modify_write(
            operation,
            target.pointer,
            value,
            target.ordering,
            target.scope,
        );
        if is_near {
            b.annotate(atomic, "amdgpu.no.fine.grained.memory", &[]);
            b.annotate(atomic, "amdgpu.no.remote.memory", &[]);
            // Only an addend that absorbs subnormals comes here.
            if value.ty() == b.float(32) {
                b.annotate(atomic, "amdgpu.ignore.denormal.mode", &[]);
            }
        }
        atomic
    }

    /// Whether the address is in the GPU's own memory, for an atomic that has a mark.
    fn nearness(&self) -> Option<Value<'m>> {
        let form = &self.instruction.form;
        let if_told = form.has(near_atomics::IF_TOLD).then(|| self.alias_flag());
        if_told.or(form.has(near_atomics::ALWAYS).then(|| self.b.truth(true)))
    }

    /// Replaces an integer in memory by a function of it, and gives the old value.
    pub fn update(
        &mut self,
        target: Target<'m>,
        bits: u32,
        change: impl FnOnce(&mut Self, Value<'m>) -> Value<'m>,
    ) -> Value<'m> {
        let b = self.b;
        let first = b.load(b.int(bits), target.pointer, bits / 8);
        b.make_atomic(first, Ordering::Relaxed, target.scope);
        let (before, retry, after) = (b.current_block(), self.new_block(), self.new_block());
        self.continue_in(retry);
        let old = b.phi(first.ty());
        let new = b.packed(change(self, old));
        let exchange =
            || b.compare_exchange(target.pointer, [old, new], target.ordering, target.scope);
        // What changes nothing and orders nothing, such as adding 0, is only a read.
        let found = match target.ordering {
            Ordering::Relaxed => {
                let either = self.either(b.test(new, IntTest::Eq, old), |_, is_same| {
                    Ok(if is_same { old } else { exchange() })
                });
                either.expect("neither side can fail")
            }
            _ => exchange(),
        };
        b.add_incoming(old, first, before);
        b.add_incoming(old, found, b.current_block());
        b.branch(b.test(found, IntTest::Eq, old), after, retry);
        b.append_to(after);
        found
    }

    /// NVIDIA flushes subnormals when it adds single floats in global memory, but not in shared.
    fn add_single(
        &mut self,
        target: Target<'m>,
        space: Option<Space>,
        addend: Value<'m>,
    ) -> Lowered<Value<'m>> {
        let b = self.b;
        let flushing = |l: &mut Self| {
            let old = l.update(target, 32, |l, old| {
                let [old, addend] = [b.reinterpret(old, addend.ty()), addend]
                    .map(|term| l.flushed_for_hardware(term, true));
                l.flushed(b.fadd(old, addend), true)
            });
            b.reinterpret(old, addend.ty())
        };
        let nearness = self.nearness();
        let is_right_anywhere = matches!(self.mode.gpu.family, Family::Cdna3 | Family::Rdna4);
        let is_large = b.test_float(b.magnitude(addend), FloatTest::Ge, ABSORBS_SUBNORMALS);
        let can_add_plainly = match space {
            Some(Space::Shared) => return Ok(self.apply(Rmw::FAdd, target, addend)),
            Some(_) => match nearness {
                Some(is_near) => b.and(is_large, is_near),
                None if is_right_anywhere => is_large,
                None => return Ok(flushing(self)),
            },
            None => b.or(
                is_large,
                self.is_in_window(
                    b.cast(Cast::FromPointer, target.pointer, b.int(64)),
                    Space::Shared,
                )?,
            ),
        };
        self.either(can_add_plainly, |l, plainly| {
            Ok(match (plainly, space) {
                (true, Some(_)) => l.apply_where(nearness.is_some(), Rmw::FAdd, target, addend),
                (true, None) => l.apply(Rmw::FAdd, target, addend),
                (false, _) => flushing(l),
            })
        })
    }

    /// Any atomic operation with one operand. It gives the old value.
    pub fn combine(
        &mut self,
        operation: &str,
        ty: Type,
        target: Target<'m>,
        space: Option<Space>,
        value: Value<'m>,
    ) -> Lowered<Value<'m>> {
        let by_sign = |signed, unsigned| if ty.is_signed() { signed } else { unsigned };
        let operation = match operation {
            _ if ty.is_float() => return self.float_atomic(operation, ty, target, space, value),
            "add" => Rmw::Add,
            "and" => Rmw::And,
            "or" => Rmw::Or,
            "xor" => Rmw::Xor,
            "min" => by_sign(Rmw::SMin, Rmw::UMin),
            "max" => by_sign(Rmw::SMax, Rmw::UMax),
            "inc" => Rmw::Increment,
            "dec" => Rmw::Decrement,
            _ => Rmw::Exchange,
        };
        Ok(self.apply(operation, target, value))
    }

    fn float_atomic(
        &mut self,
        operation: &str,
        ty: Type,
        target: Target<'m>,
        space: Option<Space>,
        value: Value<'m>,
    ) -> Lowered<Value<'m>> {
        let b = self.b;
        Ok(match (operation, ty.element()) {
            ("add", Type::Float(32)) => self.add_single(target, space, value)?,
            ("add", Type::Bfloat) => self.apply(
                Rmw::FAdd,
                target,
                b.reinterpret(value, value.ty().with_scalar(b.bfloat())),
            ),
            ("add", _) => self.apply(Rmw::FAdd, target, value),
            ("min" | "max", element) if element.bits() == 16 => {
                self.update(target, ty.bits(), |l, old| {
                    let [old, value] = [b.reinterpret(old, value.ty()), value]
                        .map(|value| l.unpack_float(value, ty));
                    l.repack_float(l.extreme(operation == "min", old, value), ty)
                })
            }
            _ => return Err(self.no_translation()),
        })
    }
}

pub fn atomic(l: &mut Lowerer<'_, '_>) -> Lowered {
    let (b, space, lanes) = (l.b, l.space(), l.lanes());
    if matches!(space, Some(Space::Local | Space::Const)) {
        return Err(l.no_translation());
    }
    let operation = l.required(&[
        "add", "and", "or", "xor", "min", "max", "inc", "dec", "exch", "cas",
    ])?;
    let ty = l.ty(|ty| {
        ty.is_float() || (lanes == 1 && !ty.is_pair() && matches!(ty.bits(), 16 | 32 | 64))
    })?;
    if ty.is_float() && ty.element().bits() == 16 {
        l.required(&["noftz"])?;
    }
    let ordering = if l.flag("relaxed") {
        None
    } else {
        l.choice(ORDERINGS)
    }
    .unwrap_or(Ordering::Relaxed);
    let scope = l.scope(space).unwrap_or(DEVICE);
    l.word(&[near_atomics::ALWAYS, near_atomics::IF_TOLD]);
    let address = usize::from(l.instruction.op() == Op::Atom);
    let pointer = l.pointer(address, space, ty.bytes() * lanes)?;
    l.cache_hints(address + 2)?;
    let mut found = Vec::new();
    // Each element of a vector is atomic on its own.
    for (lane, value) in (0..).zip(l.read_items(address + 1, lanes, ty)?) {
        let target = Target {
            pointer: b.offset(pointer, b.u32(lane * ty.bytes())),
            ordering,
            scope,
        };
        found.push(if operation == "cas" && !ty.is_float() {
            b.compare_exchange(
                target.pointer,
                [value, l.read(address + 2, ty)?],
                ordering,
                scope,
            )
        } else {
            l.combine(operation, ty, target, space, value)?
        });
    }
    if address == 0 || *l.operand(0)? == Operand::Sink {
        return Ok(());
    }
    l.items(0, lanes)?
        .iter()
        .zip(found)
        .try_for_each(|(item, value)| l.assign(item, value))
}

pub fn fence(l: &mut Lowerer<'_, '_>) -> Lowered {
    let is_membar = l.instruction.op() == Op::Membar;
    // These narrow what a fence orders, so a full one serves.
    l.word(&[
        "mbarrier_init",
        "sync_restrict::shared::cta",
        "sync_restrict::shared::cluster",
    ]);
    let ordering = if is_membar || l.flag("sc") {
        Some(Ordering::Sequential)
    } else {
        l.choice(ORDERINGS)
    };
    let scope = if l.flag("proxy") {
        // Asynchronous copies are ordinary accesses here, and aliases need only pass the caches.
        let kind = l.required(&["alias", "async", "async::generic"])?;
        let space = l.space();
        l.scope(space)
            .unwrap_or(if kind == "alias" { SYSTEM } else { BLOCK })
    } else {
        l.required_scope(None)?
    };
    l.b.fence(ordering.unwrap_or(Ordering::AcquireRelease), scope);
    Ok(())
}
