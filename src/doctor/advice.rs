//! What is wrong with a set-up, and what to do about it.

use super::Diagnosis;
use crate::report::problem::{Kind, Problem, Severity};
use std::io;

const DRIVER: &str = "/dev/kfd";
const ROCM_6_2: u32 = 60_200_000;
const ROCM_6_4_1: u32 = 60_443_483;
const ROCM_7: u32 = 70_000_000;
const INSTALL: &str = "install ROCm 6.2 or later: AMD's package hip-runtime-amd, your distribution's, \
    or AMD's wheel rocm. If it is in an unusual place, set ROCM_PATH";

pub fn open_driver() -> io::Result<()> {
    let mut options = std::fs::OpenOptions::new();
    options.read(true).write(true).open(DRIVER).map(drop)
}

fn error(message: impl std::fmt::Display, help: impl std::fmt::Display) -> Problem {
    Problem::error(Kind::Setup, message).with_help(help)
}

/// Why HIP offers no GPU. There is always a reason.
pub fn without_gpus(found: &Diagnosis, driver: io::Result<()>) -> Vec<Problem> {
    let listed = found.driver_gpus.join(", ");
    let of_driver = match driver {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Some(error(
            format!("cannot open {DRIVER}: {cause}"),
            "join its group, usually with `sudo usermod -aG render,video $USER`, and log in again",
        )),
        Err(_) if !listed.is_empty() => Some(error(
            format!("this machine has a {listed}, but there is no {DRIVER}"),
            "give the container `--device /dev/kfd --device /dev/dri`",
        )),
        _ if listed.is_empty() => Some(error(
            "the kernel's driver lists no AMD GPU",
            "if there is one, load the amdgpu driver. Translating needs none: name the target with --arch",
        )),
        _ => None,
    };
    let mut settings = found.environment.keys();
    let of_runtime = match (&found.hip, settings.find(|name| name.contains("_DEVICE"))) {
        (None, _) => Some(error("no HIP runtime could be loaded", INSTALL)),
        (Some(hip), _) if hip.number < ROCM_6_2 => {
            Some(error(format!("HIP {} is too old", hip.version), INSTALL))
        }
        _ if of_driver.is_some() => None,
        (_, Some(name)) => Some(error(format!("{name} may hide every GPU"), "unset it")),
        _ => Some(error(
            format!("HIP cannot use this machine's {listed}"),
            "check that you may open /dev/dri/renderD*, and that this release of ROCm supports the GPU",
        )),
    };
    of_driver.into_iter().chain(of_runtime).collect()
}

pub fn with_gpus(found: &Diagnosis) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut add = |severity, message: String, help: &str| {
        problems.push(Problem::new(severity, Kind::Setup, message).with_help(help));
    };
    if let Some(hip) = &found.hip {
        if hip.number < ROCM_6_4_1 {
            let message = format!(
                "HIP {} limits a recursive kernel's stack to 16 KiB, so a launch that needs more fails",
                hip.version
            );
            add(Severity::Warning, message, "ROCm 6.4.1 cures it");
        }
        if hip.number < ROCM_7 {
            let message =
                "HIP 6 ends the process at an illegal memory access, where CUDA returns an error";
            add(Severity::Note, message.into(), "ROCm 7 returns the error");
        }
    }
    let missing = found.libraries.iter().filter(|it| it.path.is_none());
    let missing = Vec::from_iter(missing.map(|it| &*it.package)).join(", ");
    if !missing.is_empty() {
        let help = "if a program needs them, install ROCm's packages of those names, or with pip rocm[libraries]";
        add(
            Severity::Warning,
            format!("these libraries could not be loaded: {missing}"),
            help,
        );
    }
    let any_supported = found.gpus.iter().any(|gpu| gpu.arch.is_some());
    for gpu in &found.gpus {
        if gpu.arch.is_none() {
            let severity = if any_supported {
                Severity::Note
            } else {
                Severity::Error
            };
            let message = format!(
                "refat cannot generate code for GPU {}, a {}",
                gpu.number, gpu.target
            );
            add(severity, message, "`refat translate --help` lists the GPUs");
        } else if !gpu.target.contains("xnack+") {
            let message = format!(
                "GPU {} runs without XNACK, so managed memory stays in host RAM, which kernels reach slowly",
                gpu.number
            );
            let help = match gpu.target.contains("xnack-") {
                true => "for a program that uses managed memory, set HSA_XNACK=1",
                false => "this GPU has no XNACK; results are the same",
            };
            add(Severity::Note, message, help);
        }
    }
    problems
}

#[cfg(test)]
mod tests {
    use super::super::{Device, Hip};
    use super::*;

    fn machine(hip: u32) -> Diagnosis {
        Diagnosis {
            driver_gpus: vec!["gfx1100".into()],
            hip: Some(Hip::new(hip, "/opt/rocm/lib/libamdhip64.so")),
            ..Default::default()
        }
    }

    fn help(problems: Vec<Problem>) -> Vec<String> {
        Vec::from_iter(problems.into_iter().filter_map(|it| it.details.help))
    }

    #[test]
    fn each_cause_of_a_missing_gpu_has_its_own_advice() {
        use io::ErrorKind::{NotFound, PermissionDenied};
        let mut hidden = machine(ROCM_7);
        hidden.environment.insert("HIP_VISIBLE_DEVICES", "9".into());
        for (found, driver, advice) in [
            (machine(ROCM_7), Err(PermissionDenied.into()), "usermod"),
            (machine(ROCM_7), Err(NotFound.into()), "--device /dev/kfd"),
            (machine(60_100_000), Ok(()), "6.2 or later"),
            (hidden, Ok(()), "unset it"),
            (machine(ROCM_7), Ok(()), "renderD"),
        ] {
            let help = help(without_gpus(&found, driver));
            assert!(help.len() == 1 && help[0].contains(advice), "{help:?}");
        }
    }

    #[test]
    fn only_a_set_up_with_a_fault_gets_advice() {
        let advice = |hip, target| {
            let gpus = vec![Device::new(0, target, "")];
            help(with_gpus(&Diagnosis {
                gpus,
                ..machine(hip)
            }))
            .join("; ")
        };
        assert_eq!(advice(ROCM_7, "gfx942:sramecc+:xnack+"), "");
        assert!(advice(ROCM_7, "gfx942:sramecc+:xnack-").contains("HSA_XNACK=1"));
        assert!(advice(ROCM_6_4_1 - 1, "gfx90a:xnack+").contains("6.4.1"));
        assert!(advice(ROCM_7, "gfx803").contains("lists the GPUs"));
    }
}
