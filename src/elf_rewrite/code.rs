//! The host's machine code: its functions, and the addresses that each one uses.

use super::file::{Elf, Record, Region};
use goblin::elf::program_header::PT_GNU_EH_FRAME;
use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind};

/// The start of an `.eh_frame_hdr` whose table has 32-bit offsets, as every linker writes it.
const SEARCH_TABLE_FORMAT: [u8; 4] = [1, 0x1b, 0x03, 0x3b];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Call,
    Jump,
    /// Its address is taken.
    Address,
    /// Memory is read or written there.
    Access,
}

/// An instruction's use of an address outside its own function.
#[derive(Clone, Copy, Debug)]
pub struct Reference {
    pub kind: Use,
    pub target: u64,
}

pub struct Code<'a> {
    /// In address order. Each runs up to the next, so code without unwind tables is covered too.
    pub functions: Vec<Region<'a>>,
    has_fixed_addresses: bool,
}

impl<'a> Code<'a> {
    /// Takes the starts of functions from the unwind tables, which survive `strip`.
    pub fn new(elf: &Elf<'a>, more_starts: impl Iterator<Item = u64>) -> Code<'a> {
        let mut starts = unwind_starts(elf).unwrap_or_default();
        starts.extend(more_starts);
        starts.sort_unstable();
        starts.dedup();
        let mut sections = elf.code();
        sections.sort_by_key(|section| section.address);
        let mut starts = starts.into_iter().peekable();
        let mut functions = Vec::new();
        for mut rest in sections {
            while let Some(start) = starts.next_if(|start| *start < rest.addresses().end) {
                if start > rest.address {
                    let (bytes, later) = rest.bytes.split_at((start - rest.address) as usize);
                    functions.push(Region { bytes, ..rest });
                    rest = Region {
                        address: start,
                        bytes: later,
                    };
                }
            }
            functions.push(rest);
        }
        Code {
            functions,
            has_fixed_addresses: elf.has_fixed_addresses(),
        }
    }

    /// The index of the function that starts at an address.
    pub fn function_at(&self, address: u64) -> Option<usize> {
        let found = self
            .functions
            .binary_search_by_key(&address, |it| it.address);
        found.ok()
    }

    pub fn instructions(&self, function: usize) -> impl Iterator<Item = Instruction> + use<'a> {
        decoder(self.functions[function]).into_iter()
    }

    pub fn references(&self, function: usize) -> impl Iterator<Item = Reference> {
        let region = self.functions[function];
        let mut decoder = decoder(region);
        // Decoding in place saves copying each instruction, of millions.
        let mut instruction = Instruction::default();
        std::iter::from_fn(move || {
            while decoder.can_decode() {
                decoder.decode_out(&mut instruction);
                let reference = self.reference(&instruction);
                if reference.is_some_and(|it| !region.addresses().contains(&it.target)) {
                    return reference;
                }
            }
            None
        })
    }

    #[inline]
    pub fn reference(&self, instruction: &Instruction) -> Option<Reference> {
        let mnemonic = instruction.mnemonic();
        let (kind, target) = if instruction.op0_kind() == OpKind::NearBranch64 {
            let kind = if mnemonic == Mnemonic::Call {
                Use::Call
            } else {
                Use::Jump
            };
            (kind, instruction.near_branch64())
        } else if instruction.is_ip_rel_memory_operand() {
            let kind = if mnemonic == Mnemonic::Lea {
                Use::Address
            } else {
                Use::Access
            };
            (kind, instruction.ip_rel_memory_address())
        } else if self.has_fixed_addresses && mnemonic == Mnemonic::Mov {
            (Use::Address, instruction.try_immediate(1).ok()?)
        } else {
            return None;
        };
        Some(Reference { kind, target })
    }

    /// The functions that one calls or jumps to, in the order of its code.
    pub fn callees(&self, function: usize) -> impl Iterator<Item = usize> {
        let references = self.references(function);
        let branches = references.filter(|it| matches!(it.kind, Use::Call | Use::Jump));
        branches.filter_map(|branch| self.function_at(branch.target))
    }

    pub fn first_call(&self, function: usize) -> Option<u64> {
        let call = self.references(function).find(|it| it.kind == Use::Call);
        call.map(|call| call.target)
    }
}

fn decoder(code: Region<'_>) -> Decoder<'_> {
    Decoder::with_ip(64, code.bytes, code.address, DecoderOptions::NONE)
}

fn unwind_starts(elf: &Elf<'_>) -> Option<Vec<u64>> {
    let segment = elf.segment(PT_GNU_EH_FRAME)?;
    let table = elf
        .segment_content(segment)
        .strip_prefix(&SEARCH_TABLE_FORMAT)?;
    let offsets = i32::all(table.get(8..)?).step_by(2);
    let starts = offsets.take(u32::at(table, 4)? as usize);
    Some(
        starts
            .map(|offset| segment.p_vaddr.wrapping_add_signed(offset.into()))
            .collect(),
    )
}
