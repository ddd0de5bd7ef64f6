//! What the translated files of one process share, and what each of its threads has.
//!
//! Stubs of different releases use these types together: changing one needs a new
//! `format::VERSION`. Nothing here may point into a file once that file is closed.

use crate::contexts::Context;
use crate::devices::Device;
use crate::file::{self, OWN};
use crate::heap::{self, Chain, Link, Lock, Word};
use crate::launch_plan::Configuration;
use crate::libc;
use crate::modules::Module;
use core::cell::Cell;
use core::mem::{MaybeUninit, transmute};

const BUCKETS: usize = 1 << 13;
/// How deep launches may nest in each other's arguments, and contexts be pushed.
const DEPTH: usize = 64;

#[repr(C)]
pub struct Process {
    thread_key: u32,
    get_specific: extern "C" fn(u32) -> Option<&'static Thread>,
    set_specific: extern "C" fn(u32, &Thread) -> i32,
    /// Guards the table and the lists of modules and symbols. Constructors take it under the
    /// loader's lock, so its holder may not load anything.
    pub registry: Lock,
    /// Guards the set-up of devices, code and services.
    pub loading: Lock,
    /// Guards the reading of device logs.
    pub output: Lock,
    /// Not zero once `exit` is about to destroy HIP.
    pub exiting: Word,
    /// The same for the maths libraries, which load later and so are destroyed sooner.
    pub maths_exiting: Word,
    /// Not zero once a kernel may have written to a mailbox.
    pub has_services: Word,
    pub devices: Link<Device>,
    pub device_count: Word,
    pub modules: Chain<Module>,
    /// The last cuFFT handle that was given out.
    pub last_plan: Word,
    buckets: [Chain<Entry>; BUCKETS],
}

/// Entries are reused, never freed, so that a launch can search without a lock.
#[repr(C)]
struct Entry {
    key: Word,
    value: Word,
}

/// A key of the table is an address, which gives a `Symbol`, or a handle plus one of these.
pub mod tag {
    pub const FFT_PLAN: usize = 1 << 60;
    pub const BLAS_MATH_MODE: usize = 2 << 60;
    pub const ARRAY: usize = 3 << 60;
    pub const TEXTURE: usize = 4 << 60;
    pub const ALLOCATION: usize = 5 << 60;
}

#[repr(C)]
pub struct Thread {
    pub last_error: Cell<u32>,
    pub configurations: Stack<Configuration>,
    pub contexts: Stack<Option<&'static Context>>,
}

#[repr(C)]
pub struct Stack<T> {
    depth: Cell<usize>,
    items: [Cell<T>; DEPTH],
}

impl<T: Copy> Stack<T> {
    pub fn push(&self, item: T) -> Option<()> {
        self.items.get(self.depth.get())?.set(item);
        self.depth.set(self.depth.get() + 1);
        Some(())
    }

    pub fn top(&self) -> Option<T> {
        self.items
            .get(self.depth.get().wrapping_sub(1))
            .map(Cell::get)
    }

    pub fn pop(&self) -> Option<T> {
        let item = self.top()?;
        self.depth.set(self.depth.get() - 1);
        Some(item)
    }
}

#[inline]
pub fn process() -> &'static Process {
    OWN.process.get().unwrap_or_else(join)
}

/// Finds the state that another file holds, or makes it.
#[cold]
#[inline(never)]
fn join() -> &'static Process {
    // Before glibc 2.34 the thread functions are in a library that may not be loaded yet.
    let threads = unsafe { libc::dlopen(c"libpthread.so.0".as_ptr(), libc::RTLD_NOW) };
    let names = [
        c"pthread_key_create",
        c"pthread_getspecific",
        c"pthread_setspecific",
    ];
    let functions = names.map(|name| unsafe { libc::dlsym(threads, name.as_ptr()) });
    // The outer visit holds the loader's lock, so that first calls cannot race.
    file::visit_loaded(&mut |_| {
        let mut found = None;
        file::visit_loaded(&mut |file| {
            found = file::anchor_of(file).and_then(|anchor| anchor.process.get());
            found.is_some()
        });
        OWN.process
            .set(Some(found.unwrap_or_else(|| create(functions))));
        true
    });
    OWN.process.get().unwrap()
}

fn create([create_key, get, set]: [usize; 3]) -> &'static Process {
    type CreateKey = extern "C" fn(&mut u32, usize) -> i32;
    let process = unsafe {
        let process = heap::zeroed::<MaybeUninit<Process>>(1)[0].as_mut_ptr();
        (&raw mut (*process).get_specific)
            .cast::<usize>()
            .write(get);
        (&raw mut (*process).set_specific)
            .cast::<usize>()
            .write(set);
        &mut *process
    };
    (process.registry, process.loading, process.output) = (Lock::new(), Lock::new(), Lock::new());
    let create_key = unsafe { transmute::<usize, CreateKey>(create_key) };
    let status = create_key(&mut process.thread_key, libc::free as *const () as usize);
    if status != 0 {
        say!("the process has run out of thread keys");
        unsafe { libc::abort() }
    }
    process
}

#[inline(never)]
pub fn thread() -> &'static Thread {
    thread_inline()
}

#[inline(always)]
pub fn thread_inline() -> &'static Thread {
    let process = process();
    (process.get_specific)(process.thread_key).unwrap_or_else(new_thread)
}

#[cold]
#[inline(never)]
fn new_thread() -> &'static Thread {
    let thread = unsafe { &heap::zeroed::<Thread>(1)[0] };
    (process().set_specific)(process().thread_key, thread);
    thread
}

impl Process {
    #[inline]
    fn entries(&self, key: usize) -> (&Chain<Entry>, impl Iterator<Item = &'static Entry>) {
        let hash = key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - BUCKETS.ilog2());
        let bucket = &self.buckets[hash];
        (
            bucket,
            bucket.iter().filter(move |entry| entry.key.get() == key),
        )
    }

    /// One of the values of a key. Values are never 0.
    #[inline(never)]
    pub fn find(&self, key: usize) -> Option<usize> {
        self.find_inline(key)
    }

    #[inline(always)]
    pub fn find_inline(&self, key: usize) -> Option<usize> {
        self.entries(key)
            .1
            .map(|entry| entry.value.get())
            .find(|value| *value != 0)
    }

    /// A key may have several values: each library that has a weak kernel registers it. A new
    /// value goes behind the others, so that the answer of `find` stays the same.
    #[inline(never)]
    pub fn insert(&self, key: usize, value: usize) {
        let _guard = self.registry.hold();
        let (bucket, same_key) = self.entries(key);
        let (start, unused) = (same_key.last(), |entry: &&Entry| entry.value.get() == 0);
        let mut later = bucket
            .iter()
            .skip_while(|entry| start.is_some_and(|start| !core::ptr::eq(*entry, start)));
        let entry = later.find(unused).unwrap_or_else(|| {
            bucket.append(Entry {
                key: Word::zero(),
                value: Word::zero(),
            })
        });
        entry.key.set(key);
        entry.value.set(value);
    }

    #[inline(never)]
    pub fn remove(&self, key: usize, value: usize) {
        let _guard = self.registry.hold();
        for entry in self
            .entries(key)
            .1
            .filter(|entry| entry.value.get() == value)
        {
            entry.key.set(0);
            entry.value.set(0);
        }
    }
}
