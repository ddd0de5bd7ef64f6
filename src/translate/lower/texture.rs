//! Textures and surfaces. A handle points to a [`Descriptor`], which the support library reads.
//!
//! The sampler is hundreds of instructions, so lookups call it. Those that agree in geometry, in
//! having offsets and in how many channels the kernel reads share one copy.

use super::*;
use crate::llvm::{self, Cast, IntTest, Ordering, Rmw, Value};
use crate::services_abi::ERROR_ILLEGAL_ADDRESS;
use crate::texture_abi::Descriptor;
use crate::translate::ir::*;
use std::mem::offset_of;

const WORD: Type = Type::Bits(32);
const RESULTS: &[Type] = &[Type::Unsigned(32), Type::Signed(32), Type::Float(32)];

const NO_CUBEMAPS: &str = "cubemaps are not supported";
const NO_SAMPLES: &str = "multisample textures are not supported";
const NO_OPENCL: &str = "only OpenCL defines it";

/// Modifiers of the features that are left out.
const LEFT_OUT: &[(&str, &str)] = &[
    ("cube", NO_CUBEMAPS),
    ("acube", NO_CUBEMAPS),
    ("2dms", NO_SAMPLES),
    ("a2dms", NO_SAMPLES),
    ("grad", "mipmaps and anisotropic filters are not supported"),
    ("p", "formatted surface accesses are not supported"),
    ("channel_data_type", NO_OPENCL),
    ("channel_order", NO_OPENCL),
    ("force_unnormalized_coords", NO_OPENCL),
];

/// A handle with its coordinates.
struct Lookup<'m> {
    handle: Value<'m>,
    axes: usize,
    /// The bits of x, y and z. A layer is z, and what the geometry lacks is 0.
    coordinates: [Value<'m>; 3],
}

impl<'m> Lowerer<'_, 'm> {
    fn lacks(&self, reason: &str) -> Reason {
        Reason::unsupported(format!("{}: {reason}", self.no_translation().message))
    }

    fn refuse_left_out(&mut self) -> Lowered {
        self.choice(LEFT_OUT)
            .map_or(Ok(()), |reason| Err(self.lacks(reason)))
    }

    /// `kind` is the type that a variable must have. Its value is the handle that it holds.
    fn handle(&mut self, operand: &Operand, kind: &str) -> Lowered<Value<'m>> {
        let is_reference = |id: VariableId| {
            let variable = &self.unit.module.variables[id.index()];
            variable.opaque == Some(kind)
        };
        match *operand {
            Operand::Symbol(Symbol::Variable(id), 0) if is_reference(id) => {}
            Operand::Register(_) => {}
            _ => return Err(self.bad_operand(format_args!("a handle or a global `.{kind}`"))),
        }
        self.value_of(operand, Type::Bits(64))
    }

    /// The first `used` items of a vector, which may be padded to four.
    fn components(&mut self, vector: &Operand, used: usize) -> Lowered<Vec<Operand>> {
        let items = match vector {
            Operand::Group(Brackets::Vector, items) => items,
            scalar => std::slice::from_ref(scalar),
        };
        if items.len() == used || items.len() == 4 {
            Ok(items[..used].to_vec())
        } else {
            let length = used.next_power_of_two();
            Err(self.bad_operand(format_args!("a vector of {length}")))
        }
    }

    fn lookup(&mut self, index: usize, kind: &str, ty: Type) -> Lowered<Lookup<'m>> {
        let b = self.b;
        let (axes, is_layered) = self.required_choice(&[
            ("1d", (1, false)),
            ("2d", (2, false)),
            ("3d", (3, false)),
            ("a1d", (1, true)),
            ("a2d", (2, true)),
        ])?;
        let (handle, vector) = match self.operand(index)? {
            Operand::Group(Brackets::Lookup, parts) => match &parts[..] {
                [handle, vector] => (handle, vector),
                _ => return Err(self.lacks("separate samplers are not supported")),
            },
            _ => return Err(self.bad_operand("a handle with coordinates")),
        };
        let items = self.components(vector, axes + usize::from(is_layered))?;
        let (layer, items) = items.split_at(is_layered.into());
        let mut coordinates = [b.u32(0); 3];
        for (coordinate, item) in coordinates.iter_mut().zip(items) {
            *coordinate = b.packed(self.value_of(item, ty)?);
        }
        if let [layer] = layer {
            // It is unsigned, and the other coordinates are not.
            coordinates[2] = b.min(self.value_of(layer, WORD)?, i64::from(i32::MAX), false);
        }
        Ok(Lookup {
            handle: self.handle(handle, kind)?,
            axes,
            coordinates,
        })
    }

    /// Reads what may follow a texture's coordinates, from operand `index` on.
    fn texel_offsets(&mut self, index: usize, axes: usize) -> Lowered<[Value<'m>; 3]> {
        let mut offsets = [self.b.u32(0); 3];
        match self.instruction.operands.get(index..).unwrap_or_default() {
            [] => {}
            [Operand::Group(Brackets::Vector, _)] => {
                let vector = self.operand(index)?;
                let items = self.components(vector, axes)?;
                for (offset, item) in offsets.iter_mut().zip(&items) {
                    // PTX allows -8 to 7.
                    *offset = self.b.part(self.value_of(item, WORD)?, 0, 4, 32, true);
                }
            }
            _ => return Err(self.lacks("depth comparison is not supported")),
        }
        Ok(offsets)
    }

    /// Writes a destination of the form `{...}` or `{...}|p`. Every texel is resident.
    fn write_texels(&mut self, values: &[Value<'m>]) -> Lowered {
        let mut destination = self.operand(0)?;
        if let Operand::Group(Brackets::Pair, pair) = destination {
            self.assign(&pair[1], self.b.truth(true))?;
            destination = &pair[0];
        }
        match destination {
            Operand::Group(Brackets::Vector, items) if items.len() == values.len() => {
                std::iter::zip(items, values)
                    .try_for_each(|(item, &value)| self.assign(item, value))
            }
            _ => Err(self.bad_operand(format_args!("a vector of {}", values.len()))),
        }
    }

    /// How many channels, 1, 2 or 4, include all those that the function reads of this result.
    fn channels_used(&mut self) -> Lowered<u32> {
        let (mut destination, function) = (self.operand(0)?, self.function);
        if let Operand::Group(Brackets::Pair, pair) = destination {
            destination = &pair[0];
        }
        let Operand::Group(Brackets::Vector, items) = destination else {
            return Ok(4);
        };
        let is_read = self
            .read_registers
            .get_or_insert_with(|| read_registers(function));
        let last = items
            .iter()
            .rposition(|item| item.register().is_some_and(|item| is_read[item.index()]));
        Ok((last.unwrap_or(0) + 1).next_power_of_two().min(4) as u32)
    }

    /// A vector of the first `used` results of a function of the sampler. That is hundreds of
    /// instructions, so lookups that agree in `used` and in which arguments are small constants
    /// share a copy.
    fn call_sampler(&mut self, name: &str, all: &[Value<'m>], used: u32) -> Lowered<Value<'m>> {
        let b = self.b;
        let fixed = |argument: &Value<'_>| argument.as_integer().filter(|&value| value <= 4);
        let letter = |argument| fixed(argument).map_or('x', |value| char::from(b'0' + value as u8));
        let symbol = format!(
            "{name}.{}.{used}",
            String::from_iter(all.iter().map(letter))
        );
        let mut passed = all.to_vec();
        passed.retain(|argument| fixed(argument).is_none());
        self.call_outlined(symbol, b.int(32).vector(used), &passed, |l, parameters| {
            let mut arguments = all.to_vec();
            let open = arguments.iter_mut().filter(|value| fixed(value).is_none());
            open.zip(parameters)
                .for_each(|(argument, &parameter)| *argument = parameter);
            let texel = l.call_support(name, &arguments)?;
            b.mark(texel, "alwaysinline");
            Ok(b.vector(&Vec::from_iter((0..used).map(|at| b.field(texel, at)))))
        })
    }

    /// A texel at integer coordinates. In the first row, 32-bit channels take one inline load.
    fn fetch(&mut self, handle: Value<'m>, at: [Value<'m>; 3], used: u32) -> Lowered<Value<'m>> {
        let (b, [x, y, z]) = (self.b, at);
        let in_general = |l: &mut Self| l.call_sampler("__refat_fetch", &[handle, x, y, z], used);
        if y != b.u32(0) || z != b.u32(0) {
            return in_general(self);
        }
        // Zeros stand in for a missing descriptor or texel, which saves two branches.
        let zeros = self.zeros();
        let descriptor = b.select(b.test(handle, IntTest::Eq, 0), zeros, handle);
        let descriptor = b.cast(Cast::ToPointer, descriptor, b.pointer(CONSTANT));
        let field = |bits, offset: usize| {
            b.load(b.int(bits), b.offset(descriptor, b.u32(offset as u32)), 4)
        };
        let channels = field(32, offset_of!(Descriptor, channels));
        let mut is_direct = b.test(
            field(32, offset_of!(Descriptor, channel_bytes)),
            IntTest::Eq,
            4,
        );
        if used > 1 {
            is_direct = b.and(is_direct, b.test(channels, IntTest::Uge, i64::from(used)));
        }
        let width = b.select(
            is_direct,
            field(32, offset_of!(Descriptor, x.size)),
            b.u32(0),
        );
        let offset = b.mul(b.unsigned(x, 64), b.unsigned(b.shl(channels, 2), 64));
        let address = b.add(field(64, offset_of!(Descriptor, base)), offset);
        let address = b.select(b.test(x, IntTest::Ult, width), address, zeros);
        let pointer = b.cast(Cast::ToPointer, address, b.pointer(GLOBAL));
        let texel = b.load(b.int(32).vector(used), pointer, 4);
        b.annotate(texel, "invariant.load", &[]);
        self.either(is_direct, |l, is_direct| match is_direct {
            true => Ok(texel),
            false => in_general(l),
        })
    }

    /// The address of as many zeros as a descriptor has bytes.
    fn zeros(&mut self) -> Value<'m> {
        const NAME: &str = "texture.zeros";
        let b = self.b;
        let zeros = self.unit.outlined.entry(NAME.into()).or_insert_with(|| {
            let ty = b.byte_array(size_of::<Descriptor>() as u64);
            let zeros = b.add_variable(NAME, ty, CONSTANT, 16, llvm::Visibility::Internal);
            b.initialise(zeros, ty.zero(), false);
            zeros
        });
        b.cast(Cast::FromPointer, *zeros, b.int(64))
    }

    /// Takes a level of detail. No texture has mipmaps, so each level is the first.
    fn level(&mut self, index: usize) -> Lowered<bool> {
        let has_level = self.flag("level");
        if has_level {
            self.read(index, WORD)?;
        }
        Ok(has_level)
    }

    /// Answers `txq` or `suq`. `fields` are the offsets of those that only this kind has.
    fn query(&mut self, kind: &str, fields: &[(&str, usize)], zeros: &[&'static str]) -> Lowered {
        let b = self.b;
        self.refuse_left_out()?;
        self.one_of(&[WORD])?;
        let handle = match *self.operand(1)? {
            Operand::Address(Address {
                symbol: Some(symbol),
                register: None,
                offset,
            }) => Operand::Symbol(symbol, offset),
            Operand::Address(Address {
                symbol: None,
                register: Some(register),
                offset: 0,
            }) => Operand::Register(register),
            _ => return Err(self.bad_operand("a handle in brackets")),
        };
        let handle = self.handle(&handle, kind)?;
        let descriptor = b.cast(Cast::ToPointer, handle, b.pointer(CONSTANT));
        let field =
            |offset: usize| b.load(b.int(32), b.offset(descriptor, b.u32(offset as u32)), 4);
        let layers = offset_of!(Descriptor, layers);
        let shared = [
            ("width", offset_of!(Descriptor, x.size)),
            ("height", offset_of!(Descriptor, y.size)),
            ("array_size", layers),
        ];
        let answer = if self.word(zeros).is_some() {
            b.u32(0)
        } else if self.flag("depth") {
            let is_layered = b.test(field(layers), IntTest::Ne, 0);
            b.choose(is_layered, 1, field(offset_of!(Descriptor, z.size)))
        } else {
            field(self.required_choice(&[&shared, fields].concat())?)
        };
        self.write(0, answer)
    }

    /// The pointer for an access to a surface, and whether the access is to be made.
    fn surface(&mut self, index: usize, bytes: u32) -> Lowered<(Value<'m>, Value<'m>)> {
        let b = self.b;
        self.required(&["b"])?;
        let boundary = self.word(&["trap", "clamp", "zero"]).unwrap_or("trap");
        let lookup = self.lookup(index, "surfref", Type::Signed(32))?;
        let [x, y, z] = lookup.coordinates;
        let clamps = b.truth(boundary == "clamp");
        let arguments = [lookup.handle, b.u32(bytes), clamps, x, y, z];
        let address = b.field(self.call_support("__refat_surface", &arguments)?, 0);
        let is_inside = b.test(address, IntTest::Ne, 0);
        if boundary == "trap" {
            self.when(b.not(is_inside), |l| {
                l.call_support("__refat_fail", &[b.u32(ERROR_ILLEGAL_ADDRESS)])
                    .map(drop)
            })?;
        }
        Ok((
            b.cast(Cast::ToPointer, address, b.pointer(GLOBAL)),
            is_inside,
        ))
    }

    /// Takes the type and the number of the values that `suld` or `sust` moves.
    fn surface_data(&mut self) -> Lowered<(Type, u32)> {
        self.refuse_left_out()?;
        let ty = self.one_of(&[8, 16, 32, 64].map(Type::Bits))?;
        Ok((ty, self.choice(&[("v2", 2), ("v4", 4)]).unwrap_or(1)))
    }
}

/// The first `used` channels are those of `texel`. Nothing reads the others.
fn channels_of<'m>(b: &'m llvm::Module, texel: Value<'m>, used: u32) -> [Value<'m>; 4] {
    [0, 1, 2, 3].map(|channel| b.lane(texel, channel.min(used - 1)))
}

fn read_registers(function: &Function) -> Vec<bool> {
    let mut is_read = vec![false; function.registers.len()];
    let mut note = |register: Register| is_read[register.index()] = true;
    registers_of(&function.results).for_each(&mut note);
    for instruction in function.instructions() {
        instruction.for_each_read(&mut note);
    }
    is_read
}

pub fn sample(l: &mut Lowerer<'_, '_>) -> Lowered {
    let b = l.b;
    l.refuse_left_out()?;
    let result = l.ty(|ty| RESULTS.contains(&ty) || ty.element() == Type::Float(16))?;
    l.required(if result.is_pair() { &["v2"] } else { &["v4"] })?;
    let coordinate = l.one_of(&[Type::Signed(32), Type::Float(32)])?;
    let lookup = l.lookup(1, "texref", coordinate)?;
    let has_level = !l.flag("base") && l.level(2)?;
    let offsets = l.texel_offsets(2 + usize::from(has_level), lookup.axes)?;
    let used = if result.is_pair() {
        4
    } else {
        l.channels_used()?
    };
    let mut values = if coordinate.is_float() {
        let first = [lookup.handle, b.u32(lookup.axes as u32), b.u32(used)];
        let arguments = [&first[..], &lookup.coordinates, &offsets].concat();
        let texel = l.call_sampler("__refat_sample", &arguments, used)?;
        channels_of(b, texel, used)
    } else {
        let at = [0, 1, 2].map(|axis| b.add(lookup.coordinates[axis], offsets[axis]));
        channels_of(b, l.fetch(lookup.handle, at, used)?, used)
    };
    if result.element() == Type::Float(16) {
        values = values.map(|value| b.refloat(b.reinterpret(value, b.float(32)), 16));
    }
    if result.is_pair() {
        l.write_texels(&[b.vector(&values[..2]), b.vector(&values[2..])])
    } else {
        l.write_texels(&values)
    }
}

pub fn gather(l: &mut Lowerer<'_, '_>) -> Lowered {
    let b = l.b;
    l.refuse_left_out()?;
    let channel = l.required_choice(&[("r", 0), ("g", 1), ("b", 2), ("a", 3)])?;
    l.required(&["v4"])?;
    l.one_of(RESULTS)?;
    let coordinate = l.one_of(&[Type::Float(32)])?;
    let lookup = l.lookup(1, "texref", coordinate)?;
    if lookup.axes != 2 {
        return Err(l.no_translation());
    }
    let offsets = l.texel_offsets(2, lookup.axes)?;
    let first = [lookup.handle, b.u32(channel)];
    let arguments = [&first[..], &lookup.coordinates, &offsets[..2]].concat();
    let texels = l.call_sampler("__refat_gather", &arguments, 4)?;
    l.write_texels(&channels_of(b, texels, 4))
}

pub fn query_texture(l: &mut Lowerer<'_, '_>) -> Lowered {
    l.level(2)?;
    let fields = [
        ("normalized_coords", offset_of!(Descriptor, is_normalised)),
        ("filter_mode", offset_of!(Descriptor, is_linear)),
        ("addr_mode_0", offset_of!(Descriptor, x.mode)),
        ("addr_mode_1", offset_of!(Descriptor, y.mode)),
        ("addr_mode_2", offset_of!(Descriptor, z.mode)),
    ];
    l.query("texref", &fields, &["num_mipmap_levels", "num_samples"])
}

/// To a program an array's layout is opaque, as on NVIDIA's GPUs.
pub fn query_surface(l: &mut Lowerer<'_, '_>) -> Lowered {
    l.query("surfref", &[], &["memory_layout"])
}

pub fn load_surface(l: &mut Lowerer<'_, '_>) -> Lowered {
    let b = l.b;
    let (ty, lanes) = l.surface_data()?;
    let is_fresh = matches!(l.word(&["ca", "cs", "cg", "cv"]), Some("cg" | "cv"));
    let (pointer, is_inside) = l.surface(1, ty.bytes() * lanes)?;
    let whole = b.int(ty.bits()).vector(lanes);
    let loaded = l.either(is_inside, |_, is_inside| {
        if !is_inside {
            return Ok(whole.zero());
        }
        // Rows have no padding, so an access that is wider than a texel may be unaligned.
        let loaded = b.load(whole, pointer, 1);
        if is_fresh {
            b.make_volatile(loaded);
        }
        Ok(loaded)
    })?;
    (0..)
        .zip(l.items(0, lanes)?)
        .try_for_each(|(lane, item)| l.assign_extended(item, b.lane(loaded, lane), ty))
}

pub fn store_surface(l: &mut Lowerer<'_, '_>) -> Lowered {
    let b = l.b;
    let (ty, lanes) = l.surface_data()?;
    let writes_through = matches!(l.word(&["wb", "cs", "cg", "wt"]), Some("cg" | "wt"));
    let values = l.items(1, lanes)?.iter();
    let values = values.map(|item| l.low_bits_of(item, ty));
    let values = b.vector(&values.collect::<Lowered<Vec<_>>>()?);
    let (pointer, is_inside) = l.surface(0, ty.bytes() * lanes)?;
    l.when(is_inside, |_| {
        let stored = b.store(values, pointer, 1);
        if writes_through {
            b.make_volatile(stored);
        }
        Ok(())
    })
}

pub fn reduce_surface(l: &mut Lowerer<'_, '_>) -> Lowered {
    l.refuse_left_out()?;
    let ty = l.ty(|ty| !ty.is_float() && !ty.is_pair() && matches!(ty.bits(), 32 | 64))?;
    let (least, greatest) = if ty.is_signed() {
        (Rmw::SMin, Rmw::SMax)
    } else {
        (Rmw::UMin, Rmw::UMax)
    };
    let operation = l.required_choice(&[
        ("add", Rmw::Add),
        ("min", least),
        ("max", greatest),
        ("and", Rmw::And),
        ("or", Rmw::Or),
    ])?;
    let value = l.read(1, ty)?;
    let (pointer, is_inside) = l.surface(0, ty.bytes())?;
    l.when(is_inside, |l| {
        l.b.read_modify_write(operation, pointer, value, Ordering::Relaxed, atomic::DEVICE);
        Ok(())
    })
}
