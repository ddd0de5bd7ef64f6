//! The pinned development tools. `cargo xtask setup` installs them.

use std::path::PathBuf;

use crate::Result;

pub enum Source {
    /// From PyPI, exactly the packages listed.
    Pip,
    /// From conda-forge, exactly the packages listed.
    Conda,
    /// From conda-forge, with all that they depend on.
    CondaWithDependencies,
    /// As `Conda`, with each package's licences in `licences/NAME-VERSION-BUILD`.
    CondaWithLicences,
}

/// Packages that are installed together in a directory of their own.
pub struct Tool {
    pub name: &'static str,
    pub source: Source,
    pub pins: &'static [&'static str],
}

pub const CUDA_13: Tool = Tool {
    name: "cuda-13",
    source: Source::Pip,
    pins: &[
        "nvidia-cuda-cccl==13.3.5.0.6",
        "nvidia-cuda-crt==13.5.37",
        "nvidia-cuda-cuobjdump==13.5.37",
        "nvidia-cuda-nvcc==13.5.37",
        "nvidia-cuda-runtime==13.5.37",
        "nvidia-nvvm==13.5.37",
    ],
};

/// PyPI's CUDA 12 has `ptxas` but no `nvcc`.
pub const CUDA_12: Tool = Tool {
    name: "cuda-12",
    source: Source::Conda,
    pins: &[
        "cuda-cccl_linux-64=12.9.27",
        "cuda-crt-dev_linux-64=12.9.86",
        "cuda-crt-tools=12.9.86",
        "cuda-cudart-dev_linux-64=12.9.79",
        "cuda-cudart-static_linux-64=12.9.79",
        "cuda-cudart_linux-64=12.9.79",
        "cuda-driver-dev_linux-64=12.9.79",
        "cuda-nvcc-dev_linux-64=12.9.86",
        "cuda-nvvm-dev_linux-64=12.9.86",
        "cuda-nvcc-tools=12.9.86",
        "cuda-nvvm-impl=12.9.86",
        "cuda-nvvm-tools=12.9.86",
    ],
};

/// AMD's real runtime and `comgr`, in `lib`.
pub const HIP_6: Tool = Tool {
    name: "hip-6",
    source: Source::CondaWithDependencies,
    pins: &["hip-runtime-amd=6.3.3"],
};

/// HIP 7.1's headers, in `triton/backends/amd/include`. AMD's own packages on these registries
/// have none.
pub const HIP_HEADERS: Tool = Tool {
    name: "hip-headers",
    source: Source::Pip,
    pins: &["triton==3.9.0"],
};

/// AMD's maths library as bitcode, in `lib/amdgcn`, for the benchmark's native kernels.
pub const DEVICE_LIBRARIES: Tool = Tool {
    name: "device-libraries",
    source: Source::Conda,
    pins: &["rocm-device-libs=6.4.3"],
};

/// CUDA 11's headers and shared runtime, in `nvidia/cuda_runtime`. It has no compiler.
pub const CUDA_11_RUNTIME: Tool = Tool {
    name: "cuda-11-runtime",
    source: Source::Pip,
    pins: &["nvidia-cuda-runtime-cu11==11.8.89"],
};

/// The headers of cuBLAS, cuFFT and nvJitLink, in `targets/x86_64-linux/include`, without the libraries.
pub const MATHS_HEADERS: Tool = Tool {
    name: "maths-headers",
    source: Source::Conda,
    pins: &[
        "libcublas-dev=12.9.2.10",
        "libcufft-dev=11.4.1.4",
        "libnvjitlink-dev=12.9.86",
    ],
};

/// The same for cuSOLVER, cuSPARSE, cuRAND and NVML.
pub const SOLVER_HEADERS: Tool = Tool {
    name: "solver-headers",
    source: Source::Conda,
    pins: &[
        "cuda-nvml-dev=12.9.79",
        "libcurand-dev=10.3.10.19",
        "libcusolver-dev=11.7.5.82",
        "libcusparse-dev=12.5.10.65",
    ],
};

/// NCCL's header, in `nvidia/nccl/include`. No package has it without the library.
pub const NCCL: Tool = Tool {
    name: "nccl",
    source: Source::Pip,
    pins: &["nvidia-nccl-cu12==2.28.9"],
};

/// NVRTC and its header, in `nvidia/cuda_nvrtc`.
pub const NVRTC: Tool = Tool {
    name: "nvrtc",
    source: Source::Pip,
    pins: &["nvidia-cuda-nvrtc-cu12==12.9.86"],
};

/// AMD's declarations of its maths libraries, as `.pxd` files, and Cython to read them. The values
/// of enums are only in the compiled modules.
pub const ROCM_DECLARATIONS: Tool = Tool {
    name: "rocm-bindings",
    source: Source::Pip,
    pins: &[
        "cython==3.3.1",
        "rocm-bindings-core==10.0.0.0.1.2",
        "rocm-bindings-hip==10.0.0.0.1.2",
        "rocm-bindings-libraries==10.0.0.0.1.2",
        "rocm-bindings-systems==10.0.0.0.1.2",
    ],
};

/// ruff and mypy, and NumPy for its types.
pub const PYTHON_LINTERS: Tool = Tool {
    name: "python-linters",
    source: Source::Pip,
    pins: &[
        "ast_serialize==0.13.1",
        "librt==0.17.0",
        "mypy==2.5.0",
        "mypy_extensions==1.2.0",
        "numpy==2.4.6",
        "pathspec==1.1.1",
        "ruff==0.17.8",
        "typing_extensions==4.16.0",
    ],
};

/// A conda client, for machines without micromamba.
pub const RATTLER: Tool = Tool {
    name: "rattler",
    source: Source::Pip,
    pins: &["py-rattler==0.28.0"],
};

/// What the applications' jobs run in. Two of the wheels are for CPython 3.12 alone.
pub const APPS_PYTHON: Tool = Tool {
    name: "apps-python",
    source: Source::CondaWithDependencies,
    pins: &[
        "cuda-nvtx=12.9.79",
        "gguf=0.17.1",
        "huggingface_hub=1.32.0",
        "libgomp=16.2.0",
        "libstdcxx=16.2.0",
        "numpy=2.5.4",
        "openfst=1.8.4",
        "python=3.12.15",
        "scipy=1.18.1",
    ],
};

/// PyTorch, and the packages that make their kernels as they run. `apps` translates it in place.
pub const ON_DEMAND_PYTHON: Tool = Tool {
    name: "on-demand-python",
    source: Source::CondaWithDependencies,
    pins: &[
        "cuda-nvvm-impl=12.9.86",
        "cupy=13.4.1",
        "libtorch=2.10.0=cuda129_mkl_hd6d2a1f_303",
        "numba-cuda=0.5.0",
        "numba=0.68.0",
        "numpy=2.4.6",
        "openmm=8.5.0",
        "pytorch=2.10.0=cuda129_mkl_py313_h623d66f_303",
        "scipy=1.18.1",
        "transformers=5.9.0",
    ],
};

/// An extension of PyTorch that has only CUDA kernels, and what the operator database imports.
pub const ON_DEMAND_WHEELS: Tool = Tool {
    name: "on-demand-wheels",
    source: Source::Pip,
    pins: &["expecttest==0.3.0", "xformers==0.0.35"],
};

/// What the wheel and the archive carry, built for glibc 2.17. This libxml2 needs no ICU.
pub const BUNDLED: Tool = Tool {
    name: "bundled",
    source: Source::CondaWithLicences,
    pins: &[
        "libgcc=16.2.0",
        "libiconv=1.18",
        "libllvm22=22.1.8",
        "libstdcxx=16.2.0",
        "libxml2-16=2.15.4=hbdfff7e_1",
        "libzlib=1.3.2",
        "lld=22.1.6",
        "zstd=1.5.7",
    ],
};

/// The C library that they are linked against, in `x86_64-conda-linux-gnu/sysroot`.
pub const OLD_GLIBC: Tool = Tool {
    name: "old-glibc",
    source: Source::Conda,
    pins: &["kernel-headers_linux-64=3.10.0", "sysroot_linux-64=2.17"],
};

/// What the tests need.
pub const FOR_TESTS: &[Tool] = &[
    CUDA_13,
    CUDA_12,
    HIP_6,
    HIP_HEADERS,
    CUDA_11_RUNTIME,
    MATHS_HEADERS,
    SOLVER_HEADERS,
    NCCL,
    NVRTC,
    ROCM_DECLARATIONS,
    PYTHON_LINTERS,
];

/// Holds the tools, the corpus and nvcc's outputs, for every checkout.
pub fn cache_dir() -> PathBuf {
    let home = || std::env::home_dir().expect("HOME is set");
    std::env::var_os("REFAT_DEV_DIR").map_or_else(|| home().join(".cache/refat-dev"), PathBuf::from)
}

impl Tool {
    pub fn directory(&self) -> PathBuf {
        cache_dir().join(self.name)
    }

    /// Lists the pins. It is written last, so an interrupted installation is started again.
    pub fn receipt(&self) -> PathBuf {
        self.directory().join(".pins")
    }

    pub fn is_installed(&self) -> bool {
        std::fs::read_to_string(self.receipt())
            .is_ok_and(|receipt| receipt.lines().eq(self.pins.iter().copied()))
    }

    /// The directory, or an error that says how to fill it.
    pub fn require(&self) -> Result<PathBuf> {
        if !self.is_installed() {
            return Err(format!("{} is not installed: run `cargo xtask setup`", self.name).into());
        }
        Ok(self.directory())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cuda {
    V12,
    V13,
}

impl Cuda {
    pub fn tool(self) -> Tool {
        match self {
            Cuda::V12 => CUDA_12,
            Cuda::V13 => CUDA_13,
        }
    }

    /// The directory that holds `include`, `lib` and `nvvm`.
    pub fn root(self) -> Result<PathBuf> {
        Ok(self.tool().require()?.join(match self {
            Cuda::V12 => "targets/x86_64-linux",
            Cuda::V13 => "nvidia/cu13",
        }))
    }

    /// `nvcc`, `ptxas`, `fatbinary` or, in CUDA 13, `cuobjdump`.
    pub fn program(self, name: &str) -> Result<PathBuf> {
        let prefix = match self {
            Cuda::V12 => CUDA_12.require()?,
            Cuda::V13 => self.root()?,
        };
        Ok(prefix.join("bin").join(name))
    }
}
