//! Which function lowers each operation, and why the others have none.

use super::*;
use crate::llvm::Binary;
use crate::translate::ir::{Form, Op, Type};

type Lower = fn(&mut Lowerer<'_, '_>) -> Lowered;

pub enum Row {
    /// With its family, which only the docs' table shows.
    Translated(
        #[cfg_attr(not(test), expect(dead_code))] &'static str,
        Lower,
    ),
    Refused(&'static str),
    /// Only passes make it.
    Internal(Lower),
    NotPtx,
}

const INTEGER: &str = "Integer and float arithmetic";
const FLOAT: &str = "Floats";
const APPROXIMATE: &str = "Approximate functions";
const BITS: &str = "Logic and bit fields";
const COMPARE: &str = "Comparison and selection";
const CONVERT: &str = "Conversion";
const VIDEO: &str = "Video";
const MEMORY: &str = "Moves, loads and stores";
const ADDRESSES: &str = "Addresses";
const STACK: &str = "The stack";
const ATOMIC: &str = "Atomics and fences";
const BARRIER: &str = "Barriers";
const WARP: &str = "Warps";
const MATRIX: &str = "Matrices";
const ASYNC_COPY: &str = "Asynchronous copies";
const MBARRIER: &str = "Barriers in memory";
const TEXTURE: &str = "Textures and surfaces";
const CONTROL: &str = "Control";

pub fn row(op: Op) -> Row {
    use {Op::*, Row::*};
    match op {
        Abs | Neg => Translated(INTEGER, |l| by_type(l, integer::sign, float::sign)),
        Add | Sub => Translated(INTEGER, |l| by_type(l, integer::add, float::arithmetic)),
        Addc | Subc => Translated(INTEGER, integer::add),
        Div => Translated(INTEGER, |l| by_type(l, integer::divide, float::divide)),
        Dp2a | Dp4a => Translated(INTEGER, integer::dot_product),
        Mad | Mul => Translated(INTEGER, |l| {
            by_type(l, integer::multiply, float::arithmetic)
        }),
        Mad24 | Madc | Mul24 => Translated(INTEGER, integer::multiply),
        Max | Min => Translated(INTEGER, |l| by_type(l, integer::extreme, float::extreme)),
        Rem => Translated(INTEGER, integer::divide),
        Sad => Translated(INTEGER, integer::absolute_difference),

        Copysign => Translated(FLOAT, float::copy_sign),
        Fma => Translated(FLOAT, float::arithmetic),
        Rcp => Translated(FLOAT, float::divide),
        Sqrt => Translated(FLOAT, float::square_root),
        Testp => Translated(FLOAT, float::test_class),

        Cos | Sin => Translated(APPROXIMATE, approximate::circular),
        Ex2 => Translated(APPROXIMATE, approximate::exponential),
        Lg2 => Translated(APPROXIMATE, approximate::logarithm),
        Rsqrt => Translated(APPROXIMATE, |l| {
            l.required(&["approx"]).and_then(|_| approximate::root(l))
        }),
        Tanh => Translated(APPROXIMATE, approximate::hyperbolic_tangent),

        And => Translated(BITS, |l| bits::logic(l, Binary::And)),
        Bfe => Translated(BITS, bits::extract_field),
        Bfi => Translated(BITS, bits::insert_field),
        Bfind => Translated(BITS, bits::find_top_bit),
        Bmsk => Translated(BITS, bits::make_mask),
        Brev | Clz | Popc => Translated(BITS, bits::count_or_reverse),
        Cnot | Not => Translated(BITS, bits::invert),
        Fns => Translated(BITS, bits::find_nth_bit),
        Lop3 => Translated(BITS, bits::three_input_logic),
        Or => Translated(BITS, |l| bits::logic(l, Binary::Or)),
        Prmt => Translated(BITS, bits::permute),
        Shf => Translated(BITS, bits::funnel_shift),
        Shl | Shr => Translated(BITS, bits::shift),
        Szext => Translated(BITS, bits::extend),
        Xor => Translated(BITS, |l| bits::logic(l, Binary::Xor)),

        Selp => Translated(COMPARE, compare::select),
        Set => Translated(COMPARE, compare::set),
        Setp => Translated(COMPARE, compare::set_predicate),
        Slct => Translated(COMPARE, compare::select_by_sign),

        Cvt => Translated(CONVERT, convert::convert),

        Vabsdiff | Vadd | Vmax | Vmin | Vset | Vshl | Vshr | Vsub => {
            Translated(VIDEO, video::scalar)
        }
        Vabsdiff2 | Vadd2 | Vavrg2 | Vmax2 | Vmin2 | Vset2 | Vsub2 => {
            Translated(VIDEO, |l| video::packed(l, 2))
        }
        Vabsdiff4 | Vadd4 | Vavrg4 | Vmax4 | Vmin4 | Vset4 | Vsub4 => {
            Translated(VIDEO, |l| video::packed(l, 4))
        }
        Vmad => Translated(VIDEO, video::multiply_add),

        Applypriority | Discard => Translated(MEMORY, memory::advise),
        Createpolicy => Translated(MEMORY, memory::create_policy),
        Ld | Ldu => Translated(MEMORY, memory::load),
        Mov => Translated(MEMORY, memory::mov),
        Prefetch | Prefetchu => Translated(MEMORY, memory::prefetch),
        St => Translated(MEMORY, memory::store),

        Cvta => Translated(ADDRESSES, addresses::convert_address),
        Isspacep => Translated(ADDRESSES, addresses::is_in_space),

        Alloca => Translated(STACK, stack::allocate),
        Stackrestore => Translated(STACK, stack::restore),
        Stacksave => Translated(STACK, stack::save),

        Atom | Red => Translated(ATOMIC, atomic::atomic),
        Fence | Membar => Translated(ATOMIC, atomic::fence),

        Bar | Barrier => Translated(BARRIER, barrier::barrier),

        Activemask => Translated(WARP, warp::active_mask),
        Elect => Translated(WARP, warp::elect),
        Match => Translated(WARP, warp::match_lanes),
        Redux => Translated(WARP, warp::reduce),
        Shfl => Translated(WARP, warp::shuffle),
        Vote => Translated(WARP, warp::vote),

        Ldmatrix => Translated(MATRIX, matrix::load_tiles),
        Mma => Translated(MATRIX, matrix::mma),
        Movmatrix => Translated(MATRIX, matrix::transpose),
        Stmatrix => Translated(MATRIX, matrix::store_tiles),
        Wmma => Translated(MATRIX, matrix::wmma),

        Cp => Translated(ASYNC_COPY, async_copy::copy),

        Mbarrier => Translated(MBARRIER, mbarrier::mbarrier),

        Suld => Translated(TEXTURE, texture::load_surface),
        Suq => Translated(TEXTURE, texture::query_surface),
        Sured => Translated(TEXTURE, texture::reduce_surface),
        Sust => Translated(TEXTURE, texture::store_surface),
        Tex => Translated(TEXTURE, texture::sample),
        Tld4 => Translated(TEXTURE, texture::gather),
        Txq => Translated(TEXTURE, texture::query_texture),

        Bra => Translated(CONTROL, control::branch),
        Brkpt | Trap => Translated(CONTROL, control::trap),
        Brx => Translated(CONTROL, control::branch_indexed),
        Call => Translated(CONTROL, control::call),
        Exit | Ret => Translated(CONTROL, control::leave),
        Griddepcontrol => Translated(CONTROL, control::grid_dependency),
        Nanosleep => Translated(CONTROL, control::sleep),
        Pmevent => Translated(CONTROL, control::performance_event),
        Setmaxnreg => Translated(CONTROL, control::set_register_limit),

        Clusterlaunchcontrol | Getctarank | Mapa => Refused("it needs thread-block clusters"),
        Istypep => Refused("a texture's handle looks like any other address"),
        Multimem => Refused("it needs NVLink's multicast memory"),
        Tcgen05 => Refused("it needs Blackwell's tensor memory"),
        Tensormap => Refused("it needs Hopper's tensor-map hardware"),
        Wgmma => Refused("it needs Hopper's warpgroup matrix hardware"),

        Product => Internal(matrix::product),
        Regroup => Internal(matrix::regroup),
        Together => Internal(barrier::together),
        Unknown => NotPtx,
    }
}

fn by_type(l: &mut Lowerer<'_, '_>, integer: Lower, float: Lower) -> Lowered {
    if l.instruction.form.types().any(Type::is_float) {
        float(l)
    } else {
        integer(l)
    }
}

pub fn lowering_of(form: &Form) -> Lowered<Lower> {
    let opcode = form.opcode();
    Err(Reason::unsupported(match row(form.op()) {
        Row::Translated(_, lower) | Row::Internal(lower) => return Ok(lower),
        Row::Refused(reason) => {
            let operation = form
                .modifiers()
                .first()
                .filter(|first| first.ty.is_none() && first.space.is_none());
            let operation = operation
                .map(|first| format!(".{}", first.word))
                .unwrap_or_default();
            format!("`{opcode}{operation}` has no translation: {reason}")
        }
        Row::NotPtx => format!("`{opcode}` has no translation"),
    }))
}
