//! `dist`: an archive and a wheel that need neither LLVM nor Rust. Both hold one tree, with `refat` in
//! `bin` and all that it runs and loads in `lib/refat`.

mod licences;
mod wheel;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use xtask::process::{cargo, output, run as run_step};
use xtask::simulator::{self, Simulator};
use xtask::tools::{BUNDLED, OLD_GLIBC};
use xtask::{Result, target_dir};

use crate::setup;

const TARGET: &str = "x86_64-unknown-linux-gnu";
/// The minor version of the oldest glibc that they run on.
const GLIBC: u32 = 17;
const LLVM: &str = "libLLVM.so.22.1";
const PARTS_OF_GLIBC: [&str; 6] = [
    "ld-linux-x86-64",
    "libc",
    "libdl",
    "libm",
    "libpthread",
    "librt",
];

pub fn run() -> Result {
    setup::system_packages()?;
    [BUNDLED, OLD_GLIBC].iter().try_for_each(setup::install)?;
    let metadata = output(
        cargo(&["metadata", "--locked", "--format-version=1"]).args(["--filter-platform", TARGET]),
    )?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let package = packages
        .find(|it| it["name"] == "refat")
        .ok_or("no package is called refat")?;
    let name = format!(
        "refat-{}-x86_64-linux",
        package["version"].as_str().unwrap_or_default()
    );

    let (directory, scratch) = (
        target_dir().join("dist"),
        tempfile::tempdir_in(target_dir())?,
    );
    let tree = scratch.path().join(&name);
    assemble(&build()?, &tree)?;
    licences::collect(&metadata, &tree.join("share/doc/refat"))?;
    check(&tree)?;

    fs::create_dir_all(&directory)?;
    let archive = directory.join(format!("{name}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.args([
        "--sort=name",
        "--mtime=2000-01-01Z",
        "--owner=0",
        "--group=0",
        "--mode=go=u-w",
        "-czf",
    ]);
    run_step(tar.arg(&archive).arg("-C").arg(scratch.path()).arg(name))?;
    for file in [archive, wheel::write(package, &tree, &directory)?] {
        println!(
            "{}: {} MB",
            file.display(),
            file.metadata()?.len() / 1_000_000
        );
    }
    Ok(())
}

fn build() -> Result<PathBuf> {
    let sysroot = OLD_GLIBC.directory().join("x86_64-conda-linux-gnu/sysroot");
    let (root, bundled) = (sysroot.display(), BUNDLED.directory().join("lib"));
    let for_linker = [
        format!("--sysroot={root}"),
        format!("-B{root}/usr/lib64"),
        format!("-L{root}/usr/lib64"),
        format!("-L{root}/lib64"),
        format!("-L{}", bundled.display()),
    ];
    let mut flags = Vec::from(for_linker.map(|it| format!("-Clink-arg={it}")));
    flags.push(format!("-Lnative={}", bundled.display()));
    // Messages of panics would name the builder's directories.
    flags.extend(std::env::home_dir().map(|it| format!("--remap-path-prefix={}=", it.display())));
    let mut build = cargo(&[
        "build",
        "--locked",
        "--profile=release-lto",
        "--bin=refat",
        "--target",
        TARGET,
    ]);
    build.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    run_step(build.env("CFLAGS", format!("--sysroot={root}")))?;
    Ok(target_dir().join(TARGET).join("release-lto/refat"))
}

fn assemble(built: &Path, tree: &Path) -> Result {
    let [refat, private, manual] =
        ["bin/refat", "lib/refat", "share/man/man1"].map(|it| tree.join(it));
    for directory in [&tree.join("bin"), &private, &manual] {
        fs::create_dir_all(directory)?;
    }
    let bundled = BUNDLED.directory();
    let mut pending = vec![
        (built.to_owned(), refat.clone(), "$ORIGIN/../lib/refat"),
        (
            bundled.join("bin/ld.lld"),
            private.join("ld.lld"),
            "$ORIGIN",
        ),
    ];
    while let Some((from, to, search_path)) = pending.pop() {
        if to.exists() {
            continue;
        }
        let mut strip = Command::new("objcopy");
        if to.ends_with(LLVM) {
            strip.arg(format!(
                "--add-section=.note.gnu.build-id={}",
                build_id(&from, tree)?.display()
            ));
        }
        run_step(strip.arg("--strip-unneeded").arg(&from).arg(&to))?;
        // Unlike a RUNPATH, this comes before the LD_LIBRARY_PATH of a program that runs refat.
        run_step(
            Command::new("patchelf")
                .args(["--force-rpath", "--set-rpath", search_path])
                .arg(&to),
        )?;
        let needed = output(Command::new("patchelf").arg("--print-needed").arg(&to))?;
        let is_glibc =
            |name: &str| PARTS_OF_GLIBC.contains(&name.split('.').next().unwrap_or(name));
        let needed = needed.lines().filter(|name| !is_glibc(name));
        pending.extend(needed.map(|name| {
            (
                bundled.join("lib").join(name),
                private.join(name),
                "$ORIGIN",
            )
        }));
    }
    Ok(fs::write(
        manual.join("refat.1"),
        output(Command::new(refat).arg("man"))?,
    )?)
}

/// The cache tells builds of LLVM apart by this note, and without it would read the whole library.
fn build_id(library: &Path, tree: &Path) -> Result<PathBuf> {
    use sha2::Digest;
    let header = [4_u32, 32, 3].map(u32::to_le_bytes).concat();
    let path = tree.with_file_name("build-id");
    fs::write(
        &path,
        [
            &header[..],
            b"GNU\0",
            &sha2::Sha256::digest(fs::read(library)?),
        ]
        .concat(),
    )?;
    Ok(path)
}

fn files(tree: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(tree).sort_by_file_name() {
        found.extend(Some(entry?.into_path()).filter(|path| path.is_file()));
    }
    Ok(found)
}

/// That nothing needs a later glibc, and that the tree alone can translate.
fn check(tree: &Path) -> Result {
    for file in [files(&tree.join("bin"))?, files(&tree.join("lib"))?].concat() {
        let symbols = output(Command::new("objdump").arg("-p").arg(&file))?;
        let minor = |word: &str| {
            word.strip_prefix("GLIBC_2.")?
                .split('.')
                .next()?
                .parse::<u32>()
                .ok()
        };
        if let Some(late) = symbols
            .split_whitespace()
            .filter_map(minor)
            .find(|&it| it > GLIBC)
        {
            return Err(format!("{} needs glibc 2.{late}", file.display()).into());
        }
    }
    let simulator = Simulator::new(&simulator::library()?, 7)?;
    let mut doctor = Command::new(tree.join("bin/refat"));
    doctor
        .args(["doctor", "--quiet"])
        .env_clear()
        .env("PATH", "/nonexistent");
    simulator.attach(&mut doctor, "gfx1100,gfx942", &[])?;
    run_step(&mut doctor)
}
