//! Checks the tables, and the stub's structs, against NVIDIA's and AMD's own headers.

use super::{Library, MAPS, MESSAGES, ROWS, Row, Target};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use xtask::tools::{self, Cuda};

/// Enums and flags that are passed on unchanged, by what follows `cuda` and `hip` in their names.
const SHARED_VALUES: &[&str] = &[
    "Error",
    "MemcpyHostTo",
    "MemcpyDeviceTo",
    "MemcpyDefault",
    "MemAdviseSet",
    "MemAdviseUnset",
    "MemRangeAttribute",
    "MemPoolAttr",
    "MemPoolReuse",
    "MemAttach",
    "MemAccessFlags",
    "MemAllocationType",
    "MemHandleType",
    "MemLocationType",
    "StreamCaptureMode",
    "StreamCaptureStatus",
    "StreamNonBlocking",
    "StreamAddCapture",
    "StreamSetCapture",
    "EventBlocking",
    "EventDisable",
    "EventInterprocess",
    "HostRegisterPortable",
    "HostRegisterMapped",
    "HostRegisterIo",
    "HostRegisterReadOnly",
    "DeviceSchedule",
    "DeviceMapHost",
    "GraphNodeTypeKernel",
    "GraphNodeTypeMem",
    "GraphNodeTypeHost",
    "GraphNodeTypeGraph",
    "GraphNodeTypeEmpty",
    "GraphNodeTypeWait",
    "GraphNodeTypeEvent",
    "GraphExecUpdateError",
    "GraphMemAttr",
    "GraphInstantiateFlagAuto",
    "UserObjectNo",
];

/// What a set of headers says of the names that the tables use.
struct Headers {
    values: BTreeMap<String, u32>,
    /// The words of `describe.h`.
    functions: BTreeMap<String, Vec<String>>,
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
}

fn constant_defined_by(line: &str) -> Option<&str> {
    let line = line.trim_start().trim_start_matches("#define ");
    let name = identifiers(line).next()?;
    let rest = line.strip_prefix(name)?.trim_start();
    rest.starts_with(['=', ',', '0']).then_some(name)
}

fn layout_claims() -> impl Iterator<Item = (&'static str, u32)> {
    let library = crate::stub::image::LIBRARY;
    let elf = goblin::elf::Elf::parse(library).unwrap();
    let section = elf
        .section_headers
        .iter()
        .find(|it| &elf.shdr_strtab[it.sh_name] == ".layouts");
    library[section.unwrap().file_range().unwrap()]
        .chunks(128)
        .map(|claim| {
            let (expression, value) = claim.split_at(120);
            let expression = str::from_utf8(expression).unwrap().trim_end_matches('\0');
            (
                expression,
                u32::from_le_bytes(*value.first_chunk().unwrap()),
            )
        })
}

/// Every C expression of the tables and the stub, with the value that it is taken to have.
fn claims() -> Vec<(String, u32)> {
    let pairs = MAPS.iter().flat_map(|map| &map.pairs);
    let constants = pairs
        .flat_map(|pair| [&pair.from, &pair.to])
        .map(|it| (it.name, it.value));
    let statuses = MESSAGES
        .iter()
        .map(|message| (message.name, message.status));
    let named = constants
        .chain(statuses)
        .chain(layout_claims())
        .filter(|(name, _)| *name != "-");
    let mut claims: Vec<_> = named
        .map(|(name, value)| (name.to_owned(), value))
        .collect();
    // The stub copies HIP's properties as CUDA 12's.
    let properties = claims
        .iter()
        .filter(|(name, _)| name.starts_with("offsetof(cudaDeviceProp,"));
    let in_hip = |name: &str| {
        name.replace("cudaDeviceProp", "hipDeviceProp_tR0600")
            .replace("Cuda", "Hip")
    };
    let copied: Vec<_> = properties
        .map(|(name, value)| (in_hip(name), *value))
        .collect();
    claims.extend(copied);
    claims
}

impl Headers {
    /// Reads the headers as C, which has no overloads, and then questions them in C++.
    fn read(
        directories: &[PathBuf],
        files: &[&str],
        stream: &str,
        expressions: &[String],
    ) -> Headers {
        let directory = tempfile::tempdir().unwrap();
        let write = |name: &str, text: String| {
            fs::write(directory.path().join(name), text).unwrap();
            directory.path().join(name)
        };
        let include = |files: &[&str]| {
            files
                .iter()
                .map(|file| format!("#include <{file}>\n"))
                .collect::<String>()
        };
        let system = [
            "limits.h",
            "math.h",
            "stdbool.h",
            "stddef.h",
            "stdint.h",
            "stdio.h",
            "stdlib.h",
            "string.h",
        ];
        let system = write("system.h", include(&system));
        let preprocess = |extra: &str, options: &[&str]| {
            let mut gcc = Command::new("gcc");
            gcc.args([
                "-E",
                "-P",
                "-w",
                "-D__HIP_PLATFORM_AMD__",
                "-DHIPBLAS_V2",
                "-imacros",
            ])
            .arg(&system);
            gcc.args(
                directories
                    .iter()
                    .flat_map(|directory| [Path::new("-I"), directory]),
            );
            output(
                gcc.args(options)
                    .arg(write("headers.c", include(files) + extra)),
            )
        };
        let with_macros = preprocess("", &["-dD"]);
        let declared: BTreeSet<_> = identifiers(&with_macros).collect();
        let is_shared = |name: &&str| {
            let rest = name.strip_prefix("cuda").or(name.strip_prefix("hip"));
            rest.is_some_and(|rest| SHARED_VALUES.iter().any(|prefix| rest.starts_with(prefix)))
        };
        let plain = preprocess("", &[]);
        let shared = with_macros
            .lines()
            .filter_map(constant_defined_by)
            .filter(is_shared)
            .map(str::to_owned);
        let is_known = |expression: &&String| {
            identifiers(expression).all(|word| {
                declared.contains(word)
                    || word.parse::<u32>().is_ok()
                    || matches!(word, "sizeof" | "offsetof")
            })
        };
        let expressions: Vec<_> = expressions
            .iter()
            .filter(is_known)
            .cloned()
            .chain(shared)
            .collect();
        let values = format!(
            "static const int values[] = {{ (int)({}) }};",
            expressions.join("),\n(int)(")
        );

        let before_parentheses = plain
            .split('(')
            .filter_map(|text| identifiers(text.rsplit(['\n', ';']).next()?).last());
        let callable: BTreeSet<_> = before_parentheses.collect();
        let wanted = ROWS
            .iter()
            .flat_map(|row| [row.name].into_iter().chain(amd_names(row)));
        let wanted: BTreeSet<_> = wanted.filter(|name| callable.contains(name)).collect();
        let describe =
            |name| format!("describe<h::{stream}>(\"{name}\", (decltype(&h::{name}))0);\n");
        let describe_type = |name| format!("describe<h::{stream}>(\"{name}\", (h::{name})0);\n");
        let types: BTreeSet<_> = identifiers(&plain)
            .filter(|name| name.starts_with("PFN_"))
            .collect();
        let program = format!(
            "#include \"system.h\"\n{}\n#define _Bool bool\n#define _Alignas alignas\nnamespace h {{\n{}\n}}\n\
             int main() {{\nfor (int value : h::values) printf(\"%u\\n\", value);\n{}}}",
            include_str!("describe.h"),
            preprocess(&values, &[]),
            wanted
                .iter()
                .map(describe)
                .chain(types.iter().map(describe_type))
                .collect::<String>(),
        );
        let executable = directory.path().join("ask");
        let mut compile = Command::new("g++");
        output(
            compile
                .args(["-std=c++17", "-w", "-fpermissive", "-o"])
                .arg(&executable)
                .arg(write("ask.cc", program)),
        );
        let answers = output(&mut Command::new(executable));
        let mut lines = answers.lines();
        let values = expressions
            .into_iter()
            .zip(&mut lines)
            .map(|(name, value)| (name, value.parse().unwrap()));
        let function = |line: &str| {
            let mut words = line.split(' ').map(str::to_owned);
            (words.next().unwrap(), words.collect())
        };
        Headers {
            values: values.collect(),
            functions: lines.map(function).collect(),
        }
    }
}

fn amd_names(row: &Row) -> impl Iterator<Item = &'static str> {
    let names = if let Target::Amd(names) = row.target {
        names
    } else {
        ""
    };
    names.split_terminator('|')
}

static CUDA: LazyLock<[(u32, Headers); 3]> = LazyLock::new(|| {
    let include = |cuda: Cuda| cuda.root().unwrap().join("include");
    let eleven = tools::CUDA_11_RUNTIME
        .require()
        .unwrap()
        .join("nvidia/cuda_runtime/include");
    let maths = tools::MATHS_HEADERS
        .require()
        .unwrap()
        .join("targets/x86_64-linux/include");
    let files = [
        "cuda_runtime_api.h",
        "cuda.h",
        "cublas_v2.h",
        "cublasLt.h",
        "cufft.h",
    ];
    let (newer, others): (Vec<_>, Vec<_>) = claims()
        .into_iter()
        .map(|claim| claim.0)
        .partition(|name| name.contains("v13::"));
    let others = others
        .iter()
        .map(|name| name.replace("(cudaDeviceProp", "(struct cudaDeviceProp"));
    let newer = newer.iter().map(|name| name.replace("v13::", "struct "));
    [
        // CUDA 11's runtime package lacks the compiler's `crt` headers.
        (
            11080,
            Headers::read(&[eleven, include(Cuda::V12)], &files[..2], "CUstream", &[]),
        ),
        (
            12090,
            Headers::read(
                &[include(Cuda::V12), maths],
                &files,
                "CUstream",
                &Vec::from_iter(others),
            ),
        ),
        (
            13000,
            Headers::read(
                &[include(Cuda::V13)],
                &[files[0], "cudaTypedefs.h"],
                "CUstream",
                &Vec::from_iter(newer),
            ),
        ),
    ]
});

fn amd_headers(directories: &[PathBuf], files: &[&str]) -> Headers {
    let expressions: Vec<_> = claims().into_iter().map(|claim| claim.0).collect();
    Headers::read(directories, files, "hipStream_t", &expressions)
}

static HIP: LazyLock<Headers> = LazyLock::new(|| {
    let include = tools::HIP_HEADERS
        .require()
        .unwrap()
        .join("triton/backends/amd/include");
    amd_headers(
        &[include],
        &[
            "hip/hip_runtime_api.h",
            "hip/library_types.h",
            "hipblas-common/hipblas-common.h",
        ],
    )
});

/// The claims that are wrong, and those that the headers do not cover.
fn check_values(amd: &Headers) -> (Vec<String>, Vec<String>) {
    let (mut wrong, mut uncovered) = (Vec::new(), Vec::new());
    for (name, claimed) in claims() {
        let cuda = &CUDA[if name.contains("v13::") { 2 } else { 1 }].1;
        let in_c = name
            .replace("v13::", "")
            .replace("(cudaDeviceProp", "(struct cudaDeviceProp");
        match cuda.values.get(&in_c).or(amd.values.get(&name)) {
            Some(value) if *value != claimed => {
                wrong.push(format!("{name} is {value}, not {claimed}"))
            }
            Some(_) => {}
            None => uncovered.push(name),
        }
    }
    (wrong, uncovered)
}

/// Whether a word of CUDA's can be given to AMD's function as it is.
fn passes(given: &str, taken: &str) -> bool {
    let is_opaque = |word: &str| matches!(word, "p0" | "p1" | "8");
    let is_pointer = |word: &str| word.starts_with('p') || word == "8";
    given.trim_start_matches('e') == taken.trim_start_matches('e')
        || (is_pointer(given) && is_pointer(taken) && (is_opaque(given) || is_opaque(taken)))
}

/// What is wrong with a row, given the words of CUDA's function and, if known, of AMD's.
fn check_row(row: &Row, cuda: &[String], amd: Option<&Vec<String>>) -> Option<String> {
    let (mut given, mut taken) = (cuda.iter(), amd.into_iter().flatten());
    for letter in row.signature.chars() {
        let adds = letter.is_ascii_digit() || "paw".contains(letter);
        let from = if adds {
            None
        } else {
            Some(given.next().map_or("nothing", String::as_str))
        };
        let to = if "xyz".contains(letter) {
            None
        } else {
            taken.next()
        };
        let sound = match (letter, from) {
            (_, Some("nothing")) => false,
            ('s' | 'n', from) => from == Some("s") && to.is_none_or(|to| to == "s"),
            ('_', Some("s")) => false,
            // The maths libraries number their enums differently, but for these.
            ('_', Some("e4")) if row.library == Library::Blas => ["Mode", "Status", "Property"]
                .iter()
                .any(|it| row.name.contains(it)),
            // Flags that must be 0, and a byte of which HIP also uses only 8 bits.
            ('_', Some("8" | "1")) if to.is_some_and(|to| to == "4") => {
                row.name.ends_with("ShareableHandle") || row.name.contains("MemsetD2D8")
            }
            // Descriptions that hipBLASLt made itself.
            ('_', Some("p64" | "p256")) if row.library == Library::BlasLt => true,
            ('_', Some(from)) => to.is_none_or(|to| passes(from, to)),
            ('A'..='Z' | 'y', Some(from)) => from.ends_with('4'),
            _ => true,
        };
        if !sound || (amd.is_some() && to.is_none() && !"xyz".contains(letter)) {
            return Some(format!(
                "{}: `{letter}` turns {from:?} into {to:?}",
                row.name
            ));
        }
    }
    let left = given.next().or(taken.next());
    left.map(|word| format!("{}: no letter for {word}", row.name))
}

/// The faults, and how many rows were compared with both sides' declarations.
fn check_rows(amd: &Headers) -> (BTreeSet<String>, usize) {
    let (mut faults, mut compared) = (BTreeSet::new(), BTreeSet::new());
    for (version, cuda) in &*CUDA {
        for row in ROWS
            .iter()
            .filter(|row| row.applies_to(*version))
            .filter(has_signature)
        {
            if let Some(words) = cuda.functions.get(row.name) {
                let target = amd_names(row).find_map(|name| amd.functions.get(name));
                faults.extend(check_row(row, words, target));
                compared.extend(target.map(|_| row.name));
            }
        }
    }
    (faults, compared.len())
}

fn has_signature(row: &&Row) -> bool {
    !matches!(row.target, Target::Direct(_) | Target::Handler("accept"))
}

#[test]
fn values_and_layouts_are_the_headers() {
    let (wrong, mut uncovered) = check_values(&HIP);
    assert_eq!(wrong, [""; 0]);
    uncovered.retain(|name| !name.starts_with("HIPBLAS"));
    assert_eq!(uncovered, [""; 0]);
}

#[test]
fn values_that_are_passed_on_are_equal() {
    let mut compared = 0;
    for (name, value) in &CUDA[2].1.values {
        let hip = HIP
            .values
            .get(&name.replacen("cuda", "hip", 1))
            .filter(|_| !name.contains('('));
        let converted = MAPS
            .iter()
            .flat_map(|map| &map.pairs)
            .any(|pair| pair.to.name == name);
        if let Some(hip) = hip.filter(|_| !converted && !name.ends_with("Max")) {
            assert_eq!(value, hip, "{name}");
            compared += 1;
        }
    }
    assert!(compared > 100, "only {compared} names are in both");
}

#[test]
fn signatures_are_the_headers() {
    let (faults, compared) = check_rows(&HIP);
    assert!(faults.is_empty(), "{faults:#?}");
    assert!(compared > 300, "only {compared} rows were compared");
}

/// For each version that changed a function, the form that `cuGetProcAddress` picks must fit.
#[test]
fn entry_points_have_the_form_of_their_version() {
    let (mut faults, mut compared) = (Vec::new(), 0);
    for (name, words) in &CUDA[2].1.functions {
        let Some((name, version)) = name
            .strip_prefix("PFN_")
            .and_then(|name| name.split_once("_v"))
        else {
            continue;
        };
        let version: u32 = version.split('_').next().unwrap().parse().unwrap();
        let forms = ROWS
            .iter()
            .filter(|row| row.name.split("_v").next() == Some(name));
        let form = forms
            .filter(|row| row.versions.start <= version)
            .max_by_key(|row| row.versions.start);
        if let Some(row) = form.filter(has_signature) {
            faults.extend(check_row(row, words, None).map(|fault| format!("{version}: {fault}")));
            compared += 1;
        }
    }
    assert!(
        faults.is_empty() && compared > 200,
        "{faults:#?} of {compared}"
    );
}

#[test]
#[ignore = "needs ROCm's maths headers, which no package registry has; reads $ROCM_PATH/include"]
fn the_maths_libraries_agree_with_rocm() {
    let root = std::env::var_os("ROCM_PATH").map_or("/opt/rocm".into(), PathBuf::from);
    let files = [
        "hip/hip_runtime_api.h",
        "hip/library_types.h",
        "hipblas/hipblas.h",
        "hipblaslt/hipblaslt.h",
        "hipfft/hipfft.h",
    ];
    // hipblaslt.h includes these for C++ alone.
    let empty = tempfile::tempdir().unwrap();
    fs::create_dir(empty.path().join("hip")).unwrap();
    for name in [
        "memory",
        "regex",
        "vector",
        "hip/hip_bfloat16.h",
        "hip/hip_fp8.h",
        "hip/hip_runtime.h",
    ] {
        fs::write(empty.path().join(name), "").unwrap();
    }
    let amd = amd_headers(&[empty.path().into(), root.join("include")], &files);
    assert_eq!(check_values(&amd), (Vec::new(), Vec::new()));
    let maths = ROWS
        .iter()
        .filter(|row| row.library > Library::Driver && amd_names(row).count() != 0);
    let undeclared =
        maths.filter(|row| !amd_names(row).any(|name| amd.functions.contains_key(name)));
    assert_eq!(Vec::from_iter(undeclared.map(|row| row.name)), [""; 0]);
    let (faults, _) = check_rows(&amd);
    assert!(faults.is_empty(), "{faults:#?}");
}
