//! The one table of operations, and of what each does beyond computing.

use super::{Modifier, Space};

/// Where a thread goes after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Continues,
    Branches,
    Calls,
    /// `ret` and `exit`.
    Leaves,
    Traps,
}

/// Which other threads take part in an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meets {
    Nobody,
    /// The lanes that happen to be at it. It waits for none.
    Present,
    /// The lanes of its last operand, which may be at other copies of it.
    Members,
    /// The whole warp, which the program promises to bring to this one copy.
    Warp,
    /// The block, or as many of its threads as the barrier counts.
    Block,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Untouched,
    Reads,
    /// A read that must see other threads' writes, however often it is repeated.
    Polls,
    Writes,
    /// It polls and writes at once.
    Updates,
    Orders,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Varies {
    /// Lanes with the same operands get the same result.
    WithOperands,
    ByLane,
}

#[derive(Clone, Copy, Debug)]
pub struct Effects {
    /// Whether the first operand, unless it is an address, is a destination.
    pub writes_first_operand: bool,
    pub flow: Flow,
    pub meets: Meets,
    pub memory: Memory,
    pub result: Varies,
    /// Its one address operand is in the space that it names, or generic if it names none.
    pub is_plain_access: bool,
}

const COMPUTES: Effects = Effects {
    writes_first_operand: true,
    flow: Flow::Continues,
    meets: Meets::Nobody,
    memory: Memory::Untouched,
    result: Varies::WithOperands,
    is_plain_access: false,
};
const NO_RESULT: Effects = Effects {
    writes_first_operand: false,
    ..COMPUTES
};
const BY_LANE: Effects = Effects {
    result: Varies::ByLane,
    ..COMPUTES
};

const fn goes(flow: Flow) -> Effects {
    Effects { flow, ..NO_RESULT }
}

impl Effects {
    const fn meeting(self, meets: Meets) -> Effects {
        Effects { meets, ..self }
    }

    const fn plainly(self) -> Effects {
        Effects {
            is_plain_access: true,
            ..self
        }
    }

    const fn accessing(self, memory: Memory) -> Effects {
        Effects { memory, ..self }
    }
}

macro_rules! operations {
    ($($effects:expr => { $($op:ident $name:literal),* $(,)? })*) => {
        /// An opcode without its modifiers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Op {
            $($($op,)*)*
            /// A word that is none of PTX's opcodes.
            Unknown,
        }

        impl Op {
            #[cfg(test)]
            pub const NAMED: &[(Op, &str)] = &[$($((Op::$op, $name),)*)*];

            pub fn named(name: &str) -> Op {
                match name {
                    $($($name => Op::$op,)*)*
                    _ => Op::Unknown,
                }
            }

            fn usual_effects(self) -> Effects {
                match self {
                    $($(Op::$op)|* => $effects,)*
                    Op::Unknown => BY_LANE,
                }
            }
        }
    };
}

operations! {
    COMPUTES => {
        Abs "abs", Add "add", And "and", Bfe "bfe", Bfi "bfi", Bfind "bfind", Bmsk "bmsk",
        Brev "brev", Clz "clz", Cnot "cnot", Copysign "copysign", Cos "cos",
        Createpolicy "createpolicy", Cvt "cvt", Cvta "cvta", Div "div", Dp2a "dp2a", Dp4a "dp4a",
        Ex2 "ex2", Fma "fma", Fns "fns", Getctarank "getctarank", Isspacep "isspacep",
        Istypep "istypep", Lg2 "lg2", Lop3 "lop3", Mad "mad", Mad24 "mad24", Mapa "mapa", Max "max",
        Min "min", Mov "mov", Mul "mul", Mul24 "mul24", Neg "neg", Not "not", Or "or", Popc "popc",
        Prmt "prmt", Rcp "rcp", Rem "rem", Rsqrt "rsqrt", Sad "sad", Selp "selp", Set "set",
        Setp "setp", Shf "shf", Shl "shl", Shr "shr", Sin "sin", Slct "slct", Sqrt "sqrt", Sub "sub",
        Suq "suq", Szext "szext", Tanh "tanh", Testp "testp", Txq "txq", Vabsdiff "vabsdiff",
        Vabsdiff2 "vabsdiff2", Vabsdiff4 "vabsdiff4", Vadd "vadd", Vadd2 "vadd2", Vadd4 "vadd4",
        Vavrg2 "vavrg2", Vavrg4 "vavrg4", Vmad "vmad", Vmax "vmax", Vmax2 "vmax2", Vmax4 "vmax4",
        Vmin "vmin", Vmin2 "vmin2", Vmin4 "vmin4", Vset "vset", Vset2 "vset2", Vset4 "vset4",
        Vshl "vshl", Vshr "vshr", Vsub "vsub", Vsub2 "vsub2", Vsub4 "vsub4", Xor "xor",
    }
    // They read the carry flag or the stack, which are each thread's own.
    BY_LANE => { Addc "addc", Madc "madc", Subc "subc", Alloca "alloca", Stacksave "stacksave" }
    NO_RESULT => {
        Applypriority "applypriority", Discard "discard", Griddepcontrol "griddepcontrol",
        Nanosleep "nanosleep", Pmevent "pmevent", Prefetch "prefetch", Prefetchu "prefetchu",
        Setmaxnreg "setmaxnreg", Stackrestore "stackrestore",
    }

    goes(Flow::Branches) => { Bra "bra", Brx "brx" }
    goes(Flow::Leaves) => { Exit "exit", Ret "ret" }
    goes(Flow::Traps) => { Brkpt "brkpt", Trap "trap" }
    Effects { flow: Flow::Calls, ..COMPUTES } => { Call "call" }

    COMPUTES.accessing(Memory::Reads).plainly() => { Ld "ld", Ldu "ldu" }
    COMPUTES.accessing(Memory::Reads) => { Suld "suld", Tex "tex", Tld4 "tld4" }
    NO_RESULT.accessing(Memory::Writes).plainly() => { Red "red", St "st" }
    NO_RESULT.accessing(Memory::Writes) => {
        Cp "cp", Sured "sured", Sust "sust", Tensormap "tensormap",
    }
    BY_LANE.accessing(Memory::Updates).plainly() => { Atom "atom" }
    BY_LANE.accessing(Memory::Updates) => {
        Clusterlaunchcontrol "clusterlaunchcontrol", Mbarrier "mbarrier", Multimem "multimem",
    }
    NO_RESULT.accessing(Memory::Orders) => { Fence "fence", Membar "membar" }

    NO_RESULT.meeting(Meets::Block) => { Bar "bar", Barrier "barrier" }
    BY_LANE.meeting(Meets::Present) => { Activemask "activemask" }
    BY_LANE.meeting(Meets::Members) => {
        Elect "elect", Match "match", Redux "redux", Shfl "shfl", Vote "vote",
    }
    BY_LANE.meeting(Meets::Warp) => {
        Mma "mma", Movmatrix "movmatrix", Tcgen05 "tcgen05", Wgmma "wgmma",
    }
    BY_LANE.meeting(Meets::Warp).plainly() => { Wmma "wmma" }
    BY_LANE.meeting(Meets::Warp).accessing(Memory::Reads).plainly() => { Ldmatrix "ldmatrix" }
    NO_RESULT.meeting(Meets::Warp).accessing(Memory::Writes).plainly() => { Stmatrix "stmatrix" }

    // Ours, with a name that no PTX can spell. It emits nothing, but LLVM may not copy its block.
    NO_RESULT.meeting(Meets::Present) => { Together "<together>" }
    // These work on sums in AMD's layout.
    BY_LANE.meeting(Meets::Warp) => { Product "<product>", Regroup "<regroup>" }
}

impl Op {
    /// Its effects with these modifiers.
    pub fn effects(self, modifiers: &[Modifier]) -> Effects {
        let has = |words: &[&str]| modifiers.iter().any(|it| words.contains(&&*it.word));
        let is_private = |it: &Modifier| matches!(it.space, Some(Space::Local | Space::Const));
        let usual = self.usual_effects();
        match self {
            Op::Bar if has(&["warp"]) => usual.meeting(Meets::Members),
            Op::Bar | Op::Barrier if has(&["red"]) => COMPUTES.meeting(Meets::Block),
            Op::Shfl | Op::Vote if !has(&["sync"]) => usual.meeting(Meets::Present),
            Op::Ld if modifiers.iter().any(is_private) => usual,
            Op::Ld if has(&["volatile", "relaxed", "acquire", "cg", "cv"]) && !has(&["nc"]) => {
                usual.accessing(Memory::Polls)
            }
            Op::Suld => usual.accessing(Memory::Polls),
            Op::Mbarrier if has(&["test_wait", "try_wait"]) => COMPUTES.accessing(Memory::Polls),
            Op::Wmma if has(&["load"]) => usual.accessing(Memory::Reads),
            Op::Wmma if has(&["store"]) => usual.accessing(Memory::Writes),
            _ => usual,
        }
    }
}
