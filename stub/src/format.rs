//! The manifest: what the tool writes into a translated file and the stub reads from it.
//!
//! Every record is a sequence of little-endian `u32`s. Records come after what they refer to, so
//! the [`Header`] is the last. `docs/binaries.md` gives the rules for changing the format.

use core::marker::PhantomData;

/// The version of the manifest, of the note and of the state that stubs share in a process.
pub const VERSION: u32 = 2;
/// The manifest's first bytes, before its version.
pub const MAGIC: [u8; 8] = *b"\x7frefat\0\0";
/// The note's name, as padded in the file.
pub const NOTE_NAME: [u8; 8] = *b"refat\0\0\0";
pub const NOTE_TYPE: u32 = 1;

/// Starts the parts of a link that was made at run time. As in a fatbin, the bytes that follow are
/// counted at offset 8. Each part is its size as a `u64`, and its content.
pub const LINK_MAGIC: [u8; 8] = *b"\x7flink\0\0\x01";
/// Starts a part that holds options for `ptxas`.
pub const LINK_OPTIONS: &[u8] = b"\x7foptions ";
/// The most shared memory of a block. Its addresses have 32 bits, and a pool has many slots.
pub const LARGEST_SHARED_BYTES: u32 = 16 << 20;
/// The command that answers a stub, and where in the cache it does so.
pub const COMPILE_COMMAND: &core::ffi::CStr = c"internal-compile";
pub const ANSWERS: &core::ffi::CStr = c"code-v1/answers";
/// The subdirectory of `REFAT_RECORD`. Its number is that of the record's own format.
pub const RECORD: &core::ffi::CStr = c"record-v1";

/// A field's coding, for the tool. The stub reads records in place.
pub trait Field: Sized {
    fn put(&self, manifest: &mut impl Sink);
    fn get(manifest: &[u8], at: usize) -> Option<Self>;
}

pub trait Sink {
    fn position(&self) -> u32;
    fn word(&mut self, word: u32);
}

impl Field for u32 {
    fn put(&self, manifest: &mut impl Sink) {
        manifest.word(*self);
    }
    fn get(manifest: &[u8], at: usize) -> Option<u32> {
        Some(u32::from_le_bytes(*manifest.get(at..)?.first_chunk()?))
    }
}

/// An array. `start` is stored as the distance back from the list to its first item; the tool
/// holds it as an offset in the manifest.
#[repr(C)]
pub struct List<T> {
    pub start: u32,
    pub len: u32,
    pub item: PhantomData<T>,
}

/// A string, followed by a NUL that its length leaves out.
pub type Text = List<u8>;

impl<T> Field for List<T> {
    fn put(&self, manifest: &mut impl Sink) {
        manifest.word(manifest.position().wrapping_sub(self.start));
        manifest.word(self.len);
    }
    fn get(manifest: &[u8], at: usize) -> Option<Self> {
        Some(List {
            start: u32::try_from(at)
                .ok()?
                .checked_sub(u32::get(manifest, at)?)?,
            len: u32::get(manifest, at + 4)?,
            item: PhantomData,
        })
    }
}

macro_rules! records {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[repr(C)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl Field for $name {
            fn put(&self, manifest: &mut impl Sink) {
                $(self.$field.put(manifest);)*
            }
            fn get(manifest: &[u8], at: usize) -> Option<Self> {
                Some(Self {
                    $($field: Field::get(manifest, at + core::mem::offset_of!(Self, $field))?,)*
                })
            }
        }
    )*};
}

records! {
    /// A `u64` that needs only the alignment of a word.
    Wide {
        low: u32,
        high: u32,
    }

    /// The note's description. Addresses are those of link time.
    Note {
        version: u32,
        manifest_bytes: u32,
        manifest: Wide,
        /// The stub's `Anchor`.
        anchor: Wide,
    }

    Header {
        /// The runtime that the file was built with, such as 12090.
        cuda_version: u32,
        /// The compute capability to report, such as 80.
        sm: u32,
        /// The shared memory that a block may opt in to; 0 for what the GPU has.
        shared_memory: u32,
        gpus: List<Text>,
        modules: List<Module>,
        /// What `dlsym` and `cuGetProcAddress` can find.
        exports: List<Export>,
        /// What `dlopen` answers for, such as `libcuda`.
        libraries: List<Text>,
        /// The code offset of a function to call before any capture begins; or 0.
        before_capture: u32,
        /// The same for one to call before each call that is not a launch.
        before_call: u32,
        /// And for one that moves a launch to a variant with near pointers, if it can.
        pointer_check: u32,
        /// What the compiler must know to make more code like the file's. Only the tool reads it.
        recipe: Text,
        /// The GPUs that it can make code for.
        known_gpus: List<Text>,
        /// Names the file's original in a record of use.
        identity: Text,
    }

    /// A unit of device code. The lists of `code` are in the order of the header's GPUs.
    Module {
        /// One for each part.
        keys: List<Key>,
        kernels: List<Kernel>,
        variables: List<Variable>,
        code: List<Code>,
    }

    /// A fatbin's address if `bytes` is 0, else the [`content_hash`] of that many bytes.
    Key {
        value: Wide,
        bytes: u32,
        /// Names the module's whole source, in the cache and in a record of use.
        digest: Text,
    }

    Kernel {
        name: Text,
        part: u32,
        parameters: List<Parameter>,
        sm: u32,
        max_threads: u32,
        /// The only block allowed, as `x | y << 11 | z << 22`; or 0.
        required_block: u32,
        static_shared_bytes: u32,
        /// Not zero if it uses function pointers. Its code is then in the object that has the variables.
        is_with_variables: u32,
    }

    Parameter {
        offset: u32,
        size: u32,
    }

    Variable {
        name: Text,
        part: u32,
        symbol: Text,
        size: Wide,
        managed: u32,
        /// The start of a managed variable's first value.
        initial: List<u8>,
    }

    Code {
        /// Empty if the file holds none.
        object: List<u8>,
        /// One for each of the module's kernels.
        kernels: List<Outcome>,
    }

    /// A kernel's variants, or why it has none. With neither, it is compiled at its first use.
    Outcome {
        variants: List<Variant>,
        refusal: Text,
    }

    Variant {
        symbol: Text,
        max_threads: u32,
        max_dynamic_shared_bytes: u32,
        /// The bits of [`variant`].
        flags: u32,
        services: u32,
        fixed_stack_bytes: u32,
        static_slot_bytes: u32,
        /// It fits only a launch in which all of these point to the GPU's own memory.
        near_pointers: List<PointerParameter>,
    }

    PointerParameter {
        index: u32,
        offset: u32,
    }

    /// The last record of what the compiler leaves in the cache for a stub.
    Answer {
        /// A description of new code; or some of a module's kernels, with their code for one GPU.
        module: Module,
        /// The symbols of the variables that the code reaches through slots of the same names.
        borrowed: List<Text>,
        /// Why new code cannot be read.
        refusal: Text,
    }

    /// One of NVIDIA's functions, supported or not.
    Export {
        name: Text,
        /// The code offset of its entry point.
        entry: u32,
        /// The first CUDA version in which `cuGetProcAddress` gives this form of the function.
        since: u32,
    }

    /// In the stub's data, for a function that is not supported. Its name and any advice follow,
    /// each with a NUL.
    Refusal {
        /// One of [`answer`].
        answer: u32,
        value: u32,
        /// One of [`also`].
        also: u32,
        /// Set at run time.
        reported: u32,
    }
}

impl Wide {
    pub fn new(value: u64) -> Wide {
        Wide {
            low: value as u32,
            high: (value >> 32) as u32,
        }
    }

    pub fn value(&self) -> u64 {
        u64::from(self.high) << 32 | u64::from(self.low)
    }
}

pub mod variant {
    pub const WAVE_PER_WARP: u32 = 1;
    pub const SOFTWARE_SHARED: u32 = 2;
    pub const DYNAMIC_STACK: u32 = 4;
    /// Only for a block whose width is a multiple of 32, and under 2^31 threads along x.
    pub const WHOLE_WARPS: u32 = 8;
    /// Its kernel also has variants with near pointers, which come after all others.
    pub const MAY_BE_NEAR: u32 = 16;
}

/// What a function that is not supported returns.
pub mod answer {
    /// The refusal's value, as an `int`.
    pub const NUMBER: u32 = 0;
    /// The runtime's "not supported", which becomes the last error.
    pub const RUNTIME_ERROR: u32 = 1;
    pub const TEXT: u32 = 2;
    /// A pointer to zeros.
    pub const EMPTY_RECORD: u32 = 3;
}

/// What it stores through a parameter, for callers that do not look at the status.
pub mod also {
    pub const NOTHING: u32 = 0;
    pub const ZERO_IN_FIRST: u32 = 1;
    pub const ZERO_IN_SECOND: u32 = 2;
    pub const TEXT_IN_SECOND: u32 = 3;
    /// The first is a buffer for text, and the second its size.
    pub const EMPTY_BUFFER: u32 = 4;
}

/// The options of a declaration.
pub mod call {
    /// It waits for the device, so device output and errors are collected after it.
    pub const SYNC: u32 = 1;
    /// It works on a device that has a sticky error.
    pub const QUERY: u32 = 2;
    /// It works without HIP.
    pub const LOCAL: u32 = 4;
    /// It gives something back, so it succeeds with nothing to do once the process is exiting.
    pub const RELEASE: u32 = 8;
}

/// Recognises PTX text or a fatbin that was copied before it was loaded.
pub fn content_hash(bytes: &[u8]) -> u64 {
    let mix = |hash: u64, word: u64| {
        let product = u128::from(hash ^ word) * 0x9e37_79b9_7f4a_7c15;
        (product as u64 ^ (product >> 64) as u64).wrapping_add(hash.rotate_left(29))
    };
    let (words, rest) = bytes.as_chunks();
    let words = words.iter().map(|word| u64::from_le_bytes(*word));
    words
        .chain(rest.iter().map(|byte| u64::from(*byte)))
        .fold(!0, mix)
}

/// The name, in hexadecimal, of the answer to a question, which may be about an image.
pub fn answer_name(question: &[u8], image: &[u8]) -> u64 {
    content_hash(question) ^ content_hash(image).rotate_left(17)
}

/// Whether a file has a library's name, or that of a copy which a packager renamed with a hash:
/// `libcufft.so.11` or `libcufft-1a2b3c4d.so.11`, but not `libcufft-tools.so`.
pub fn is_library(file: &[u8], stem: &[u8]) -> bool {
    let Some(mut rest) = file.strip_prefix(stem) else {
        return false;
    };
    while let [b'.' | b'-', after @ ..] = rest {
        let digits = after
            .iter()
            .take_while(|byte| byte.is_ascii_hexdigit())
            .count();
        if digits < 6 {
            break;
        }
        rest = &after[digits..];
    }
    matches!(rest, b".so" | [b'.', b's', b'o', b'.', ..])
}

/// nvJitLink's functions also have names such as `__nvJitLinkCreate_12_9`.
pub fn without_release(function: &[u8]) -> &[u8] {
    match function.strip_prefix(b"__") {
        Some(rest) if rest.starts_with(b"nvJitLink") => {
            rest.split(|byte| *byte == b'_').next().unwrap_or(rest)
        }
        _ => function,
    }
}
