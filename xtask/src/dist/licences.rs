//! The licences of refat, of the crates that are linked into it, and of the libraries beside it.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use xtask::process::{cargo, output, run};
use xtask::tools::BUNDLED;
use xtask::{Result, repository};

/// GCC's packages have only their exception to it.
const GPL: &str = "/usr/share/common-licenses/GPL-3";
const OF_LIBRARIES: &str = "\
lib/refat holds builds of conda-forge's, changed only by stripping them and setting their search path.
Each directory here is named for the package, version and build, whose recipe names its source.
libgcc and libstdcxx are under the GPL 3, with the exception in their directories.
";

pub fn collect(metadata: &Value, directory: &Path) -> Result {
    fs::create_dir_all(directory)?;
    for name in ["README.md", "LICENSE-APACHE", "LICENSE-MIT"] {
        fs::copy(repository().join(name), directory.join(name))?;
    }
    let libraries = directory.join("libraries");
    run(Command::new("cp")
        .arg("-r")
        .arg(BUNDLED.directory().join("licences"))
        .arg(&libraries))?;
    fs::copy(GPL, libraries.join("GPL-3")).map_err(|error| format!("{GPL}: {error}"))?;
    fs::write(libraries.join("README"), OF_LIBRARIES)?;
    Ok(fs::write(
        directory.join("crates.txt"),
        of_crates(metadata)?,
    )?)
}

fn of_crates(metadata: &Value) -> Result<String> {
    let tree = output(&mut cargo(&[
        "tree",
        "--locked",
        "-p=refat",
        "--edges=normal,no-proc-macro",
        "--prefix=none",
    ]))?;
    let linked = BTreeSet::from_iter(tree.lines().skip(1).map(|it| it.trim_end_matches(" (*)")));
    let mut text = String::from("Rust's standard library is under MIT OR Apache-2.0.\n");
    for package in metadata["packages"].as_array().into_iter().flatten() {
        let field = |name: &str| package[name].as_str().unwrap_or_default();
        let name = format!("{} v{}", field("name"), field("version"));
        if !linked.contains(&*name) {
            continue;
        }
        writeln!(
            text,
            "\n==== {name}: {} ({})",
            field("license"),
            field("repository")
        )?;
        // Those that build C code have its licence further down.
        for file in super::files(&Path::new(field("manifest_path")).with_file_name(""))? {
            let name = file
                .file_name()
                .unwrap_or_default()
                .display()
                .to_string()
                .to_uppercase();
            if ["LICEN", "UNLICEN", "NOTICE", "COPYRIGHT"]
                .iter()
                .any(|it| name.starts_with(it))
            {
                writeln!(text, "\n{}", String::from_utf8_lossy(&fs::read(file)?))?;
            }
        }
    }
    Ok(text)
}
