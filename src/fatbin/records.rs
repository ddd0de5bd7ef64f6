//! The records of a fatbin, as nvcc writes them.
//!
//! NVIDIA documents none of this: it comes from nvcc's output and published packages. A wrapper's
//! addresses are in its relocations, in place, or both, depending on the linker.

use binrw::BinRead;
use std::io::Cursor;

pub const WRAPPER_MAGIC: [u8; 4] = 0x4662_43b1_u32.to_le_bytes();
/// With the version and the header's size, which never vary.
pub const HEADER_MAGIC: [u8; 8] = *b"\x50\xed\x55\xba\x01\x00\x10\x00";

/// What host code passes to `__cudaRegisterFatBinary`.
#[derive(BinRead, Clone, Copy, Debug)]
#[br(little, magic = 0x4662_43b1_u32)]
pub struct Wrapper {
    #[br(map = |version: u32| version == 2)]
    pub is_device_link: bool,
}

impl Wrapper {
    /// The addresses are the caller's to read, since relocations may hold them.
    pub const FATBIN_OFFSET: u64 = 8;
    /// For a device link, where the addresses of its parts go at run time.
    pub const PART_LIST_OFFSET: u64 = 16;

    pub fn parse(bytes: &[u8]) -> Option<Wrapper> {
        Wrapper::read(&mut Cursor::new(bytes)).ok()
    }
}

#[derive(BinRead)]
#[br(little, magic = b"\x50\xed\x55\xba\x01\x00\x10\x00")]
pub struct Header {
    pub entry_bytes: u64,
}

pub const HEADER_BYTES: usize = 16;

/// Offsets count from the start of the entry.
#[derive(BinRead, Clone, Copy, Debug)]
#[br(little)]
pub struct EntryHeader {
    #[br(pad_after = 2)]
    pub kind: u16,
    pub header_bytes: u32,
    pub payload_bytes: u64,
    pub compressed_bytes: u32,
    /// The offset of a [`Span`], or 0.
    pub options: u32,
    #[br(pad_before = 2)]
    pub major_version: u16,
    pub sm: u32,
    #[br(pad_before = 8, pad_after = 8)]
    pub flags: u64,
    pub uncompressed_bytes: u64,
}

pub const ENTRY_HEADER_BYTES: usize = 64;

#[derive(BinRead)]
#[br(little)]
pub struct Span {
    pub offset: u32,
    pub len: u32,
}

pub mod kind {
    pub const PTX: u16 = 1;
    pub const CUBIN: u16 = 2;
    pub const LTO_IR: u16 = 8;
}

pub mod flag {
    /// The scheme of CUDA 8 and before.
    pub const OLD_COMPRESSION: u64 = 0x1000;
    pub const LZ4: u64 = 0x2000;
    pub const ZSTD: u64 = 0x8000;
    /// An `a` target, such as sm_90a.
    pub const ARCHITECTURE_SPECIFIC: u64 = 0x10_0000;
    /// An `f` target, such as sm_100f.
    pub const FAMILY_SPECIFIC: u64 = 0x20_0000;
}
