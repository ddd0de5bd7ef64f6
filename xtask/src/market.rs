//! `market`: checks `scan`'s verdict on popular packages that do not simply work.

use std::path::PathBuf;
use std::process::Command;

use xtask::{Result, tools};

use crate::arguments::select;
use crate::packages::{self, Package, Pin};
use crate::setup;

/// Of standard output and standard error together.
const MOST_LINES: usize = 40;

/// Each with the verdict and the causes that the answer must have.
const MARKET: &[(Package, &[&str])] = &[
    (
        Package {
            name: "libtorch",
            pin: Pin::Conda("libtorch=2.10.0=cuda129_mkl_hd6d2a1f_303"),
            sha256: "6e6a0d47573bf30ccbab013ba89c00b80fbe8bf86d07aaa7f96e040f98b77e69",
            binaries: &[],
        },
        &[
            ": blocked",
            "lacks libraries",
            "needs run-time code",
            "cluster",
            "multimem",
        ],
    ),
    (
        Package {
            name: "pytorch",
            pin: Pin::Conda("pytorch=2.10.0=cuda129_mkl_py313_h623d66f_303"),
            sha256: "734fa787d761af32d67b3b4fe9c18b9420d3214a72acc6aac6b087703a69590f",
            binaries: &[],
        },
        &[": incomplete", "lacks libraries", "libcudnn"],
    ),
    (
        Package {
            name: "libmagma",
            pin: Pin::Conda("libmagma=2.9.0=ha7672b3_6"),
            sha256: "3a3a7ab6cdafb434157cff2eca6d0ee282b0fcf57ccf618e2c98b4d4fbe43236",
            binaries: &[],
        },
        &[": ready", "libcusparse"],
    ),
    (
        Package {
            name: "openmm-cuda-12",
            pin: Pin::Wheel("openmm-cuda-12==8.6.1"),
            sha256: "7338c20f052bff983da8715a740b8191502283cbc7020382c1c60b4c572b7da8",
            binaries: &[],
        },
        &[": incomplete", "needs run-time code", "NVRTC"],
    ),
    (
        Package {
            name: "jax-cuda12-plugin",
            pin: Pin::Wheel("jax-cuda12-plugin==0.12.0.1"),
            sha256: "61dc67a8341ad6a0bb59631307914581ad16055f6c5635a2b7e57dfffb77e466",
            binaries: &[],
        },
        &[": incomplete", "needs run-time code", "libnvJitLink"],
    ),
    (
        Package {
            name: "qiskit-aer-gpu",
            pin: Pin::Wheel("qiskit-aer-gpu==0.18.2"),
            sha256: "174e18e674d0e6e3c249b94db51653995342a17e7a826eb598f1041eab7d89db",
            binaries: &[],
        },
        &[
            ": incomplete",
            "lacks libraries",
            "libcustatevec",
            "libcutensornet",
        ],
    ),
    (
        Package {
            name: "kaldi",
            pin: Pin::Conda("kaldi=5.5.1172=cuda129hd86434a_3"),
            sha256: "65b6ed53b2241408c9e00e525c87373e111555e43c8ad3f0e7de21aa4635ab63",
            binaries: &[],
        },
        &[": incomplete", "lacks libraries", "libnvtx3interop"],
    ),
    (
        Package {
            name: "xformers",
            pin: Pin::Wheel("xformers==0.0.35"),
            sha256: "ccc73c7db9890224ab05f5fb60e2034f9e6c8672a10be0cf00e95cbbae3eda7c",
            binaries: &[],
        },
        &["50 of 50 kernels", "libtorch"],
    ),
    (
        Package {
            name: "onnxruntime-gpu",
            pin: Pin::Wheel("onnxruntime-gpu==1.31.1"),
            sha256: "05d548956197b9d01f59b625de740e0d6be3593f874e241a12dc0362650ecdf7",
            binaries: &[],
        },
        &[": blocked", "machine code only"],
    ),
];

pub fn packages() -> impl Iterator<Item = &'static Package> {
    MARKET.iter().map(|(package, _)| package)
}

pub fn run(names: &[String]) -> Result {
    let chosen = select(MARKET, |(package, _)| package.name, names)?;
    setup::system_packages()?;
    let refat = packages::refat()?;
    let default = || tools::cache_dir().join("market");
    let directory = std::env::var_os("REFAT_MARKET_DIR").map_or_else(default, PathBuf::from);

    let mut faults = Vec::new();
    for (package, expected) in chosen {
        let root = package.fetch_into(&directory.join(package.name))?;
        let scan = Command::new(&refat)
            .args(["scan", "."])
            .current_dir(root)
            .output()?;
        let answer = String::from_utf8(scan.stdout)?;
        let lines = answer.lines().count() + String::from_utf8(scan.stderr)?.lines().count();
        println!("{}, in {lines} lines:\n{answer}", package.name);
        let absent = expected.iter().filter(|words| !answer.contains(*words));
        faults.extend(absent.map(|words| format!("{} lacks {words:?}", package.name)));
        faults.extend((lines > MOST_LINES).then(|| format!("{} has too many lines", package.name)));
    }
    match faults.is_empty() {
        true => Ok(()),
        false => Err(faults.join("; ").into()),
    }
}
