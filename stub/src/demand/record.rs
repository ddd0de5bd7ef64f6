//! `REFAT_RECORD`: notes what a job uses. `docs/binaries.md` gives the format.
//!
//! A note is a file that is named after its content, so any number of processes share a directory.

use crate::base::c::{Name, name};
use crate::base::environment;
use crate::base::heap::{self, Word};
use crate::base::libc;
use crate::format::{self, Text, content_hash};
use crate::state::process::process;

/// Without a kernel, it notes the use of the module's variables.
#[inline(never)]
pub fn note_use(digest: &Text, kernel: Name, is_larger: bool) {
    if let Some(directory) = directory() {
        let note = printed!("%s\n%u\n%s\n", digest.c(), u32::from(is_larger), kernel);
        let content = note.0.bytes();
        write(
            printed!("%s/%016lx.use", directory, content_hash(content)).0,
            content,
        );
    }
}

/// Keeps what the program gave the driver, for the file with this identity to embed.
pub fn note_image(identity: &Text, digest: &Text, image: &[u8]) {
    if let Some(directory) = directory() {
        write(
            printed!("%s/%s-%s.code", directory, identity.c(), digest.c()).0,
            image,
        );
    }
}

/// It is settled once, since a program may change its directory.
#[inline(never)]
fn directory() -> Option<Name> {
    let (given, known) = (environment::variable(c"REFAT_RECORD"), &process().record);
    if given.bytes().is_empty() {
        return None;
    }
    let _guard = process().compiling.hold();
    if !known.is_set() {
        let path = printed!("%s/%s/", given, name(format::RECORD));
        for (end, _) in path.0.bytes().iter().enumerate().filter(|it| *it.1 == b'/') {
            libc::mkdir(printed!("%.*s", end as i32, path.0).0, 0o777);
        }
        // SAFETY: zeros are valid bytes.
        let resolved = libc::realpath(path.0, unsafe { &mut heap::zeroed(1)[0] });
        known.set(
            if resolved.is_null() {
                printed!("%s", path.0).leak()
            } else {
                resolved
            }
            .cast(),
        );
    }
    Some(known.get().cast())
}

#[inline(never)]
fn write(path: Name, content: &[u8]) {
    static REPORTED: Word = Word::new(0);
    let _guard = process().compiling.hold();
    if libc::access(path, 0) == 0 {
        return;
    }
    let partial = printed!("%s.%d.%p", path, libc::getpid(), process());
    let stream = libc::fopen(partial.0, name(c"we"));
    // SAFETY: it reads no more than the slice's length, and the stream is ours.
    let is_written = !stream.is_null()
        && unsafe {
            (libc::fwrite(content.as_ptr(), 1, content.len(), stream) == content.len())
                & (libc::fclose(stream) == 0)
        };
    if !is_written || libc::rename(partial.0, path) != 0 {
        if REPORTED.first_time() {
            say!("the record of this run is incomplete: %s: %m", path);
        }
        libc::unlink(partial.0);
    }
}
