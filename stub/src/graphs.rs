//! Graph nodes' parameters, whose layouts differ, and the graph calls that CUDA 12 reshaped.

use crate::arrays::without_arrays;
use crate::copies::{Copy3d, DriverCopy3d};
use crate::format::variant::{SOFTWARE_SHARED, WAVE_PER_WARP};
use crate::heap::address;
use crate::launch_plan::{self, Configuration, Dim3, HipLaunch, Parameters, Storage};
use crate::modules::Symbol;
use crate::status::{
    INVALID_FUNCTION, INVALID_VALUE, NOT_SUPPORTED, Out, Result, Status, give, require,
};
use core::mem::MaybeUninit;

/// `cudaKernelNodeParams`, and the start of the driver's.
#[repr(C)]
struct KernelNode {
    function: usize,
    grid: Dim3,
    block: Dim3,
    shared: u32,
    pointers: *const usize,
    extra: *const usize,
}

/// `cudaMemsetParams` and `CUDA_MEMSET_NODE_PARAMS`.
#[repr(C)]
struct Fill {
    start: usize,
    pitch: usize,
    value: u32,
    element: u32,
    width: usize,
    height: usize,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct HipFill {
    start: usize,
    element: u32,
    height: usize,
    pitch: usize,
    value: u32,
    width: usize,
}

#[derive(Clone, Copy)]
#[repr(C)]
union HipParameters {
    kernel: HipLaunch,
    fill: HipFill,
    copy: Copy3d,
    copy_node: CopyNode,
    whole: [u64; 30],
}

/// `cudaMemcpyNodeParams`, which HIP shares.
#[derive(Clone, Copy)]
#[repr(C)]
struct CopyNode {
    flags: [u32; 4],
    copy: Copy3d,
}

/// `cudaGraphNodeParams` and `hipGraphNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Node {
    kind: u32,
    reserved: [u32; 3],
    parameters: HipParameters,
}

/// A struct argument in HIP's layout.
pub struct Converted {
    node: MaybeUninit<Node>,
    storage: Storage,
}

impl Converted {
    pub fn new() -> Converted {
        Converted {
            node: MaybeUninit::uninit(),
            storage: Storage::new(),
        }
    }

    /// Converts the struct at `given`, of the kind that a signature's letter names.
    #[inline(never)]
    pub fn fill(&mut self, letter: u8, given: usize) -> Result<usize> {
        require(given != 0, INVALID_VALUE)?;
        let node = self.node.as_mut_ptr();
        let out = unsafe { &raw mut (*node).parameters };
        match letter {
            b'k' => {
                let kernel = kernel(given, &mut self.storage)?;
                unsafe { (*out).kernel = kernel };
            }
            b'm' => {
                let &Fill {
                    start,
                    pitch,
                    value,
                    element,
                    width,
                    height,
                } = unsafe { &*(given as *const Fill) };
                unsafe {
                    (*out).fill = HipFill {
                        start,
                        element,
                        height,
                        pitch,
                        value,
                        width,
                    }
                };
            }
            // HIP's have reserved fields at their ends, which CUDA 11 and 12 lack.
            b'e' | b'u' | b'v' => unsafe {
                let words = 3 + usize::from(letter != b'v') + usize::from(letter == b'e');
                out.write_bytes(0, 1);
                out.cast::<u64>().copy_from(given as *const u64, words);
            },
            b'q' => unsafe { (*out).copy = without_arrays(*(given as *const Copy3d))? },
            b'r' => unsafe { (*out).copy = (*(given as *const DriverCopy3d)).converted()? },
            _ => {
                let given = unsafe { &*(given as *const Node) };
                self.node.write(*given);
                match given.kind {
                    0 => self.fill(b'k', address(&given.parameters))?,
                    2 => self.fill(b'm', address(&given.parameters))?,
                    1 => unsafe {
                        let copy = &mut (*out).copy_node.copy;
                        *copy = without_arrays(*copy)?;
                        0
                    },
                    3..=7 => 0,
                    _ => return Err(NOT_SUPPORTED),
                };
                return Ok(node as usize);
            }
        }
        Ok(out as usize)
    }
}

fn kernel(given: usize, storage: &mut Storage) -> Result<HipLaunch> {
    let &KernelNode {
        function,
        grid,
        block,
        shared,
        pointers,
        extra,
    } = unsafe { &*(given as *const KernelNode) };
    let configuration = Configuration {
        grid,
        block,
        shared: shared as usize,
        stream: 0,
    };
    launch_plan::prepare(
        function,
        &configuration,
        Parameters { pointers, extra },
        storage,
    )
}

/// Undoes what the variant did to the launch.
#[unsafe(no_mangle)]
extern "C" fn stub_kernel_node(node: usize, out: Out<KernelNode>) -> Status {
    let mut launch = MaybeUninit::<HipLaunch>::zeroed();
    hip!(hipGraphKernelNodeGetParams(node, launch.as_mut_ptr()))?;
    let HipLaunch {
        mut block,
        function: handle,
        grid,
        parameters,
        mut shared,
        ..
    } = unsafe { launch.assume_init() };
    // As in CUDA, for a node that a library such as hipBLAS made.
    let symbol = Symbol::registered(handle).ok_or(INVALID_FUNCTION)?;
    for function in symbol.functions.iter() {
        for (variant, _) in function
            .variants()
            .filter(|(_, slot)| slot.handle.get() == handle)
        {
            let appended = |index| unsafe {
                *(*parameters.add(function.kernel.parameters.len() + index) as *const u32)
            };
            if variant.is(WAVE_PER_WARP) {
                block = Dim3(
                    appended(0) & 1023,
                    appended(0) >> 10 & 1023,
                    appended(0) >> 20,
                );
            }
            if variant.is(SOFTWARE_SHARED) {
                shared = appended(variant.is(WAVE_PER_WARP).into());
            }
        }
    }
    let (function, extra) = (symbol.key.get(), core::ptr::null());
    give(
        out,
        KernelNode {
            function,
            grid,
            block,
            shared,
            pointers: parameters,
            extra,
        },
    )
}

#[unsafe(no_mangle)]
extern "C" fn stub_fill_node(node: usize, out: Out<Fill>) -> Status {
    let mut fill = MaybeUninit::<HipFill>::zeroed();
    hip!(hipGraphMemsetNodeGetParams(node, fill.as_mut_ptr()))?;
    let HipFill {
        start,
        element,
        height,
        pitch,
        value,
        width,
    } = unsafe { fill.assume_init() };
    give(
        out,
        Fill {
            start,
            pitch,
            value,
            element,
            width,
            height,
        },
    )
}

const UPLOAD: u64 = 2;

/// Of the flags, freeing on launch matters, launch from the device is refused, and the rest are hints.
#[unsafe(no_mangle)]
extern "C" fn stub_instantiate(out: *mut usize, graph: usize, flags: u64) -> Status {
    const FREE_ON_LAUNCH: u64 = 1;
    const DEVICE_LAUNCH: u64 = 4;
    require(flags < 16, INVALID_VALUE)?;
    require(flags & DEVICE_LAUNCH == 0, NOT_SUPPORTED)?;
    hip!(hipGraphInstantiateWithFlags(
        out,
        graph,
        flags & FREE_ON_LAUNCH
    ))
}

/// `cudaGraphInstantiateParams`.
#[repr(C)]
struct Instantiation {
    flags: u64,
    stream: usize,
    failed_node: usize,
    result: u32,
}

#[unsafe(no_mangle)]
extern "C" fn stub_instantiate_with(
    out: *mut usize,
    graph: usize,
    how: Out<Instantiation>,
    default_stream: usize,
) -> Status {
    let how = how.ok_or(INVALID_VALUE)?;
    let status = stub_instantiate(out, graph, how.flags);
    (how.failed_node, how.result) = (0, status.is_err().into());
    if status.is_err() || how.flags & UPLOAD == 0 {
        return status;
    }
    let executable = unsafe { *out };
    hip!(hipGraphUpload(
        executable,
        crate::streams::to_hip(how.stream, default_stream)
    ))
}

/// `cudaGraphExecUpdateResultInfo`.
#[repr(C)]
struct Update {
    result: u32,
    failed_node: usize,
    failed_from: usize,
}

#[unsafe(no_mangle)]
extern "C" fn stub_update_graph(executable: usize, graph: usize, out: Out<Update>) -> Status {
    let mut update = Update {
        result: 0,
        failed_node: 0,
        failed_from: 0,
    };
    let status = hip!(hipGraphExecUpdate(
        executable,
        graph,
        &mut update.failed_node,
        &mut update.result
    ));
    crate::status::offer(out, update);
    status
}

/// Accepts the attributes that are hints, and the defaults of the others.
#[unsafe(no_mangle)]
extern "C" fn stub_kernel_node_hint(attribute: u32, value: Option<&[u32; 3]>) -> Status {
    let &[x, y, z] = value.ok_or(INVALID_VALUE)?;
    let honoured = match attribute {
        1 | 5 | 8..=11 | 14 => true,
        4 => x | y | z <= 1,
        _ => x == 0,
    };
    require(honoured, NOT_SUPPORTED)
}

mirrors! { KernelNode = "struct cudaKernelNodeParams": grid "gridDim", block "blockDim",
shared "sharedMemBytes", pointers "kernelParams", extra "extra" }
mirrors! { KernelNode = "CUDA_KERNEL_NODE_PARAMS": grid "gridDimX", block "blockDimX",
shared "sharedMemBytes", pointers "kernelParams", extra "extra" }
mirrors! { Fill = "struct cudaMemsetParams": pitch "pitch", value "value", element "elementSize",
width "width", height "height" }
mirrors! { Fill = "CUDA_MEMSET_NODE_PARAMS": pitch "pitch", value "value", element "elementSize",
width "width", height "height" }
mirrors! { HipFill = "hipMemsetParams": pitch "pitch", value "value", element "elementSize",
width "width", height "height" }
mirrors! { Node = "struct cudaGraphNodeParams": parameters "kernel" }
mirrors! { Node = "hipGraphNodeParams": parameters "kernel" }
mirrors! { Instantiation = "cudaGraphInstantiateParams": stream "uploadStream",
failed_node "errNode_out", result "result_out" }
mirrors! { Instantiation = "CUDA_GRAPH_INSTANTIATE_PARAMS": stream "hUploadStream",
failed_node "hErrNode_out", result "result_out" }
mirrors! { Update = "cudaGraphExecUpdateResultInfo": failed_node "errorNode",
failed_from "errorFromNode" }
claims! {
    "sizeof(struct cudaGraphNodeParams)" => size_of::<Node>(),
    "sizeof(hipGraphNodeParams)" => size_of::<Node>(),
    "sizeof(struct cudaKernelNodeParams)" => size_of::<KernelNode>(),
    "sizeof(struct cudaMemsetParams)" => size_of::<Fill>(),
    "sizeof(hipMemsetParams)" => size_of::<HipFill>(),
}
claims! {
    "sizeof(struct cudaExternalMemoryHandleDesc)" => 5 * 8,
    "sizeof(struct cudaExternalSemaphoreHandleDesc)" => 4 * 8,
    "sizeof(struct cudaExternalMemoryBufferDesc)" => 3 * 8,
}
mirrors! { CopyNode = "struct cudaMemcpyNodeParams": copy "copyParams" }
