//! Installs what is missing: Debian's packages, then the pinned tools.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use xtask::process::{run, succeeds};
use xtask::tools::{self, Source, Tool};
use xtask::{Result, python_dir};

const DEBIAN_PACKAGES: &[&str] = &[
    "binutils",
    "bzip2",
    "ca-certificates",
    "clang-22",
    "g++",
    "gdb",
    "liblapack3",
    "lld-22",
    "llvm-22-dev",
    "make",
    "patchelf",
    "python3-clang-22",
    "python3-pip",
    "time",
    "xz-utils",
    "zstd",
];

pub fn for_tests() -> Result {
    system_packages()?;
    for component in ["clippy", "fmt"] {
        if !succeeds(&mut xtask::process::cargo(&[component, "--version"])) {
            run(Command::new("rustup").args(["component", "add", "clippy", "rustfmt"]))?;
        }
    }
    tools::FOR_TESTS.iter().try_for_each(install)
}

pub fn system_packages() -> Result {
    if !succeeds(Command::new("apt-get").arg("--version")) {
        eprintln!(
            "note: without apt-get, you must install the counterparts of these Debian packages: {}",
            DEBIAN_PACKAGES.join(" ")
        );
        return Ok(());
    }
    let status = Command::new("dpkg-query")
        .args(["--show", "--showformat=${Package} ${db:Status-Status}\n"])
        .args(DEBIAN_PACKAGES)
        .output()?;
    let status = String::from_utf8_lossy(&status.stdout);
    let mut missing = DEBIAN_PACKAGES.to_vec();
    missing.retain(|package| {
        !status
            .lines()
            .any(|line| line == format!("{package} installed"))
    });
    if missing.is_empty() {
        return Ok(());
    }
    eprintln!("Installing {}", missing.join(", "));
    run(apt_get()?.arg("update"))?;
    run(apt_get()?
        .args(["install", "--yes", "--no-install-recommends"])
        .args(missing))
}

fn apt_get() -> Result<Command> {
    let is_root = xtask::process::output(Command::new("id").arg("-u"))?.trim() == "0";
    let mut command = Command::new(if is_root { "env" } else { "sudo" });
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]);
    Ok(command)
}

pub fn install(tool: &Tool) -> Result {
    fs::create_dir_all(tools::cache_dir())?;
    let lock = File::create(tools::cache_dir().join(format!(".{}.lock", tool.name)))?;
    lock.lock()?;
    if tool.is_installed() {
        return Ok(());
    }
    let directory = tool.directory();
    eprintln!("Installing {} in {}", tool.name, directory.display());
    if directory.exists() {
        fs::remove_dir_all(&directory)?;
    }
    match tool.source {
        Source::Pip => run(pip("install")
            .args(["--no-compile", "--root-user-action=ignore", "--target"])
            .arg(&directory)
            .args(tool.pins))?,
        Source::Conda => conda_create(&directory, &["--no-deps"], tool.pins).map(drop)?,
        Source::CondaWithDependencies => conda_create(&directory, &[], tool.pins).map(drop)?,
        Source::CondaWithLicences => {
            let _downloads = conda_create(&directory, &["--no-deps"], tool.pins)?;
            keep_licences(&directory)?;
        }
    }
    if tool.name == tools::CUDA_13.name {
        // Wheels hold no links, and `-cudart shared` needs this one.
        let link = directory.join("nvidia/cu13/lib/libcudart.so");
        std::os::unix::fs::symlink("libcudart.so.13", link)?;
    }
    Ok(fs::write(tool.receipt(), tool.pins.join("\n"))?)
}

/// pip, for exactly the wheels that are named.
pub fn pip(verb: &str) -> Command {
    let mut command = Command::new("python3");
    command.args(["-m", "pip", verb, "--quiet", "--disable-pip-version-check"]);
    command.args(["--no-deps", "--only-binary=:all:"]);
    command
}

/// Installs packages of conda-forge in `prefix`. Debian has no conda client, so where micromamba
/// is missing, PyPI's library for conda does the same job. It gives the unpacked downloads.
pub fn conda_create(prefix: &Path, options: &[&str], pins: &[&str]) -> Result<tempfile::TempDir> {
    let downloads = tempfile::tempdir_in(tools::cache_dir())?;
    let mut command = Command::new("micromamba");
    if succeeds(Command::new("micromamba").arg("--version")) {
        command.args(["create", "--quiet", "--yes", "--override-channels"]);
        command.args(["--channel", "conda-forge"]);
    } else {
        install(&tools::RATTLER)?;
        command = Command::new("python3");
        command.arg(python_dir().join("conda_create.py"));
        command.env("PYTHONPATH", tools::RATTLER.directory());
    }
    command.arg("--prefix").arg(prefix).args(options).args(pins);
    // Packages built for CUDA are offered only to a machine that claims a driver.
    command.env("CONDA_OVERRIDE_CUDA", "13.4");
    run(command.env("CONDA_PKGS_DIRS", downloads.path())).map(|()| downloads)
}

/// conda installs a package without its licences.
fn keep_licences(prefix: &Path) -> Result {
    for record in fs::read_dir(prefix.join("conda-meta"))? {
        let record = record?.path();
        if record.extension().is_some_and(|it| it == "json") {
            let package: serde_json::Value = serde_json::from_slice(&fs::read(&record)?)?;
            let unpacked = Path::new(
                package["extracted_package_dir"]
                    .as_str()
                    .unwrap_or_default(),
            );
            let texts = ["info/licenses", "share/licenses"].map(|it| unpacked.join(it));
            let texts = texts.iter().find(|it| it.exists());
            let kept = prefix.join("licences");
            fs::create_dir_all(&kept)?;
            run(Command::new("cp")
                .arg("-rL")
                .arg(texts.ok_or(format!("{} has no licence", record.display()))?)
                .arg(kept.join(record.file_stem().unwrap_or_default())))?;
        }
    }
    Ok(())
}
