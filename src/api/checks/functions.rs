use super::*;
use crate::api::parse::{
    Argument, Callee, Conversion, DECLARATIONS, Declaration, Parameter, SOURCES, TYPES,
};
use crate::api::{BY_NAME, Library, library_of_function, refusal};
use crate::manifest::format::answer;
use std::collections::BTreeSet;
use xtask::tools::{self, Cuda};
use xtask::vendors::{Function, Shape};

/// NVIDIA's declarations of a function, in each version that has it with this meaning.
pub fn nvidias_forms(declaration: &Declaration) -> Vec<(&'static Function, &'static Declarations)> {
    let is_driver = SOURCES[declaration.source].title == "Driver";
    let sets = [(11080, &*CUDA_11), (12090, &*CUDA_12), (13000, &*CUDA_13)];
    let sets = sets
        .iter()
        .filter(|(version, _)| is_driver || declaration.versions.contains(version));
    let forms = |name: &String| {
        let form = |set: &'static Declarations| {
            // Its plain names are inline functions, which the library has too.
            let of_jit_link = || set.functions.get(&format!("__{name}_12_9"));
            Some((set.functions.get(name).or_else(of_jit_link)?, set))
        };
        let current: Vec<_> = sets.clone().filter_map(|(_, set)| form(set)).collect();
        if current.is_empty() {
            Vec::from_iter(form(&CUDA_12_EARLIER))
        } else {
            current
        }
    };
    declaration.names.iter().flat_map(forms).collect()
}

pub fn amds(names: &[String]) -> &'static Function {
    let found = names.iter().find_map(|name| AMD.functions.get(name));
    found.unwrap_or_else(|| panic!("AMD does not declare {names:?}"))
}

/// Whether C passes a value of this type as it does one of ours.
fn fits(kind: &str, shape: &Shape) -> bool {
    let size = TYPES.iter().find(|known| known.0 == kind).unwrap().2;
    let kinds: &[&str] = match kind {
        // The driver's addresses and some handles are integers.
        "ptr" => &["pointer", "integer"],
        "struct" | "text" => &["pointer"],
        "f32" | "f64" => &["float"],
        _ if kind.starts_with(char::is_uppercase) => &["struct"],
        _ => &["integer", "enum"],
    };
    size == shape.size && kinds.contains(&shape.kind.as_str())
}

fn conversion_name(parameter: &Parameter) -> &str {
    match &parameter.conversion {
        Some(Conversion::Function(function, _)) => &function.names[0],
        Some(Conversion::Values(values)) => values.name,
        None => "",
    }
}

/// How a declaration differs from NVIDIA's.
fn against_nvidia(declaration: &Declaration, nvidia: &Function, set: &Declarations) -> Vec<String> {
    let mut faults = Vec::new();
    if !fits(declaration.result.unwrap_or("u32"), &nvidia.result) {
        faults.push(format!("the result is {:?}", nvidia.result));
    }
    let Some(parameters) = &declaration.parameters else {
        return faults;
    };
    if parameters.len() != nvidia.parameters.len() {
        faults.push(format!("it has {} parameters", nvidia.parameters.len()));
    }
    for (parameter, shape) in parameters.iter().zip(&nvidia.parameters) {
        let is_stream = shape.name == "struct CUstream_st" || shape.name == "CUstream_st";
        let is_sound = match &parameter.conversion {
            Some(Conversion::Values(values)) if shape.kind == "enum" => {
                let members = set
                    .enums
                    .get(&shape.name)
                    .or(CUDA_12.enums.get(&shape.name))
                    .unwrap();
                let is_driver = SOURCES[declaration.source].title == "Driver";
                is_driver
                    || values
                        .pairs
                        .iter()
                        .any(|[from, _]| members.contains_key(from.name))
            }
            _ => is_stream == conversion_name(parameter).ends_with("stream"),
        };
        if !is_sound || !fits(parameter.kind, shape) {
            faults.push(format!("`{}` is {shape:?}", parameter.name));
        }
    }
    faults
}

/// Whether a parameter can be given to AMD's function, where NVIDIA declares it as `given`.
fn passes(parameter: &Parameter, given: &Shape, taken: &Shape, is_maths: bool) -> bool {
    let is_opaque = |shape: &Shape| shape.pointee <= 1;
    fits(parameter.converted_kind(), taken)
        && match &parameter.conversion {
            Some(Conversion::Values(values)) => AMD.enums.get(&taken.name).is_none_or(|members| {
                values
                    .pairs
                    .iter()
                    .all(|[_, to]| members.contains_key(to.name))
            }),
            Some(Conversion::Function(..)) => true,
            // The maths libraries number their enums differently.
            None if taken.kind == "enum" => !is_maths || given.name == taken.name,
            None if taken.name.contains("ihipStream_t") && is_opaque(taken) => false,
            // It starts with its size.
            None if given.name.contains("ncclConfig") => true,
            None => is_opaque(given) || is_opaque(taken) || given.pointee == taken.pointee,
        }
}

/// How a call of AMD's function differs from AMD's declaration.
fn against_amd(
    declaration: &Declaration,
    arguments: &[Argument],
    nvidia: &Function,
    amd: &Function,
) -> Vec<String> {
    let mut faults = Vec::new();
    if arguments.len() != amd.parameters.len() || amd.result.kind != "enum" {
        faults.push(format!(
            "AMD's has {} parameters, and gives {}",
            amd.parameters.len(),
            amd.result.name
        ));
    }
    let is_maths = !SOURCES[declaration.source].has_per_thread_forms;
    let named = |name: &str| {
        declaration
            .parameters()
            .iter()
            .position(|it| it.name.eq_ignore_ascii_case(name))
    };
    for (argument, taken) in arguments.iter().zip(&amd.parameters) {
        let is_sound = match argument {
            Argument::Converted(name) => {
                let index = declaration
                    .parameters()
                    .iter()
                    .position(|it| it.name == *name)
                    .unwrap();
                // Where both vendors use a name, it is the same parameter. But the `m` and `n` of
                // `hemm` are AMD's `n` and `k`.
                let is_in_order = declaration.names[0].contains("hemm")
                    || name.eq_ignore_ascii_case(&taken.parameter)
                    || named(&taken.parameter).is_none();
                is_in_order
                    && passes(
                        declaration.parameter(name),
                        &nvidia.parameters[index],
                        taken,
                        is_maths,
                    )
            }
            Argument::Number(_) => fits("u32", taken),
            Argument::Null => fits("ptr", taken),
            Argument::DefaultStream => taken.name.contains("ihipStream_t"),
            Argument::Given(_) | Argument::Bool(_) => false,
        };
        if !is_sound {
            faults.push(format!("{argument:?} goes to {taken:?}"));
        }
    }
    faults
}

#[test]
fn every_declaration_agrees_with_both_vendors() {
    let (mut faults, mut undeclared) = (BTreeSet::new(), Vec::new());
    for declaration in &*DECLARATIONS {
        let (name, forms) = (&declaration.names[0], nvidias_forms(declaration));
        if forms.is_empty() && !name.starts_with("__cuda") {
            undeclared.push(name);
        }
        for (nvidia, set) in forms {
            let mut found = against_nvidia(declaration, nvidia, set);
            for step in declaration
                .steps
                .iter()
                .filter(|_| found.is_empty())
                .collect::<Vec<_>>()
            {
                if let Callee::Amd(names) = &step.callee {
                    found.extend(against_amd(
                        declaration,
                        &step.arguments,
                        nvidia,
                        amds(names),
                    ));
                }
            }
            faults.extend(found.iter().map(|fault| format!("{name}: {fault}")));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
    // Their headers are in a package of their own, and they have no parameters.
    assert_eq!(undeclared, ["cudaProfilerStart", "cuProfilerStart"]);
}

/// For each version that changed a function, the form that `cuGetProcAddress` picks must fit.
#[test]
fn entry_points_have_the_form_of_their_version() {
    let (mut faults, mut compared) = (Vec::new(), 0);
    for (name, function) in &CUDA_13.functions {
        let Some((name, version)) = name
            .strip_prefix("PFN_")
            .and_then(|name| name.split_once("_v"))
        else {
            continue;
        };
        let version: u32 = version.split('_').next().unwrap().parse().unwrap();
        let forms = DECLARATIONS.iter().filter(|it| {
            it.names
                .iter()
                .any(|it| it.split("_v").next() == Some(name))
        });
        if let Some(form) = forms
            .filter(|it| it.versions.start <= version)
            .max_by_key(|it| it.versions.start)
        {
            let found = against_nvidia(form, function, &CUDA_13);
            faults.extend(
                found
                    .iter()
                    .map(|fault| format!("{name} in {version}: {fault}")),
            );
            compared += 1;
        }
    }
    assert!(
        faults.is_empty() && compared > 200,
        "{faults:#?} of {compared}"
    );
}

/// The name and the parameters' shapes of each function that the stub calls itself.
fn prototypes() -> Vec<(String, Vec<u32>)> {
    let prototype = |bytes: &[u8]| {
        let shapes = bytes[56..]
            .as_chunks()
            .0
            .iter()
            .map(|word| u32::from_le_bytes(*word));
        (
            padded_text(&bytes[..56]),
            shapes.take_while(|shape| *shape != 0).collect(),
        )
    };
    OBJECT
        .section(".prototypes")
        .chunks(128)
        .map(prototype)
        .collect()
}

#[test]
fn the_stubs_own_calls_agree_with_amd() {
    let mut faults = Vec::new();
    for (name, shapes) in prototypes() {
        let amd = amds(std::slice::from_ref(&name));
        let agrees = |(shape, taken): (&u32, &Shape)| {
            let (size, pointee) = (*shape as usize & 255, *shape as usize >> 8);
            let is_opaque = pointee == 1 || taken.pointee <= 1;
            match taken.kind.as_str() {
                "pointer" => pointee != 0 && (is_opaque || pointee == taken.pointee),
                kind => pointee == 0 && size == taken.size && kind != "float",
            }
        };
        if shapes.len() != amd.parameters.len() || !shapes.iter().zip(&amd.parameters).all(agrees) {
            faults.push(format!("{name} takes {:?}", amd.parameters));
        }
    }
    assert!(faults.is_empty() && prototypes().len() > 70, "{faults:#?}");
}

fn exports(path: std::path::PathBuf) -> BTreeSet<String> {
    let library = std::fs::read(path).unwrap();
    let elf = goblin::elf::Elf::parse(&library).unwrap();
    let defined = elf.dynsyms.iter().filter(|symbol| !symbol.is_import());
    defined
        .map(|symbol| elf.dynstrtab[symbol.st_name].to_owned())
        .collect()
}

/// Against AMD's real runtime, of ROCm 6.3.
#[test]
fn every_hip_name_resolves() {
    let exports = exports(tools::HIP_6.require().unwrap().join("lib/libamdhip64.so.6"));
    let forwarded = DECLARATIONS
        .iter()
        .flat_map(|it| &it.steps)
        .filter_map(|step| match &step.callee {
            Callee::Amd(names) => Some(names[0].clone()),
            Callee::Stub(_) => None,
        });
    let all = forwarded.chain(prototypes().into_iter().map(|it| it.0));
    let is_hips = |name: &String| name[3..].starts_with(char::is_uppercase);
    let missing: BTreeSet<_> = all
        .filter(|name| is_hips(name) && !exports.contains(name))
        .collect();
    assert_eq!(
        Vec::from_iter(missing),
        ["hipGraphNodeSetParams", "hipStreamGetId"]
    );
}

#[test]
fn the_other_names_are_those_of_nvidias_libraries() {
    let per_thread = read(Vendor::Cuda13PerThread, [].into_iter());
    let sets = [&*CUDA_11, &CUDA_12, &CUDA_12_EARLIER, &CUDA_13, &per_thread];
    let mut names: BTreeSet<_> = sets
        .iter()
        .flat_map(|set| set.functions.keys().cloned())
        .collect();
    for library in [
        tools::CUDA_11_RUNTIME
            .require()
            .unwrap()
            .join("nvidia/cuda_runtime/lib/libcudart.so.11.0"),
        Cuda::V12.root().unwrap().join("lib/libcudart.so"),
        Cuda::V12.root().unwrap().join("lib/stubs/libcuda.so"),
        Cuda::V13.root().unwrap().join("lib/libcudart.so"),
    ] {
        names.extend(exports(library));
    }
    names.retain(|name| {
        library_of_function(name).is_some_and(|it| it != Library::Other)
            && !BY_NAME.contains_key(name.as_str())
    });
    let text: String = names.iter().map(|name| format!("{name}\n")).collect();
    xtask::assert_current("src/api/other_names.txt", &text);

    for (name, function) in sets
        .iter()
        .flat_map(|set| &set.functions)
        .filter(|it| names.contains(it.0))
    {
        let refusal = refusal(name);
        let is_sound = match function.result.kind.as_str() {
            "pointer" => refusal.answer == answer::TEXT,
            "integer" => (refusal.answer, refusal.value) == (answer::NUMBER, 0),
            _ => refusal.answer != answer::TEXT,
        };
        assert!(is_sound, "{name} gives {:?}", function.result);
    }
}
