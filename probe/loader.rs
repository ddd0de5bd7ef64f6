//! Calling the functions of shared libraries by name.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::null;

const RTLD_NOW: c_int = 2;
const RTLD_DI_LINKMAP: c_int = 2;

#[repr(C)]
struct LinkMap {
    address: usize,
    name: *const c_char,
    dynamic: usize,
    next: *const LinkMap,
}

unsafe extern "C" {
    fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dlinfo(library: *mut c_void, request: c_int, answer: &mut *const LinkMap) -> c_int;
    safe fn dlerror() -> *const c_char;
}

pub struct Library(*mut c_void);

/// An address that a callee may write through.
pub fn at<T: ?Sized>(place: &mut T) -> usize {
    std::ptr::from_mut(place).expose_provenance()
}

/// # Safety
/// `text` is null or a C string.
pub unsafe fn text(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    text.unwrap_or_default().to_string_lossy().into()
}

impl Library {
    pub fn open(name: &CStr) -> Result<Library, String> {
        // SAFETY: the name is a C string, and so is the loader's message.
        unsafe {
            let library = dlopen(name.as_ptr(), RTLD_NOW);
            (!library.is_null())
                .then_some(Library(library))
                .ok_or_else(|| text(dlerror()))
        }
    }

    /// Gives the function's status, or `u32::MAX` if there is no such function.
    ///
    /// # Safety
    /// The arguments are the integers and addresses that the function takes.
    pub unsafe fn call(&self, name: &CStr, arguments: &[usize]) -> u32 {
        type W = usize;
        type Function = extern "C" fn(W, W, W, W, W, W, W, W, W, W, W) -> u32;
        let [a, b, c, d, e, f, g, h, i, j, k] =
            std::array::from_fn(|at| arguments.get(at).copied().unwrap_or(0));
        // SAFETY: on x86-64 a C function ignores the arguments past its own.
        let function: Option<Function> =
            unsafe { std::mem::transmute(dlsym(self.0, name.as_ptr())) };
        function.map_or(u32::MAX, |function| {
            function(a, b, c, d, e, f, g, h, i, j, k)
        })
    }
}

/// The path of a library that is loaded, by the start of its file's name.
pub fn loaded(stem: &str) -> Option<CString> {
    let mut map = null();
    // SAFETY: the loader's list stays as it is, since only this thread loads libraries.
    unsafe {
        dlinfo(dlopen(null(), RTLD_NOW), RTLD_DI_LINKMAP, &mut map);
        let all = std::iter::successors(map.as_ref(), |map| map.next.as_ref());
        let mut paths = all.map(|map| CStr::from_ptr(map.name));
        let path = paths.find(|path| path.to_string_lossy().contains(&format!("/lib{stem}.so")));
        path.map(CString::from)
    }
}
