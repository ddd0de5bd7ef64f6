//! A wheel with no Python in it. pip puts its `scripts` in the prefix's `bin`, and its `data` in the prefix.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};
use xtask::{Result, repository};
use zip::write::SimpleFileOptions;

/// refat's own, and those of what it carries.
const LICENCES: &str = "(MIT OR Apache-2.0) AND Apache-2.0 WITH LLVM-exception AND BSD-3-Clause AND MIT AND Zlib \
    AND LGPL-2.1-only AND GPL-3.0-only WITH GCC-exception-3.1 AND bzip2-1.0.6";

pub fn write(package: &serde_json::Value, tree: &Path, directory: &Path) -> Result<PathBuf> {
    let field = |name: &str| package[name].as_str().unwrap_or_default();
    let (stem, tag) = (
        format!("refat-{}", field("version")),
        format!("py3-none-manylinux_2_{}_x86_64", super::GLIBC),
    );
    let mut members = Vec::new();
    for file in super::files(tree)? {
        let inside = file.strip_prefix(tree)?;
        let name = match inside.strip_prefix("bin") {
            Ok(script) => format!("{stem}.data/scripts/{}", script.display()),
            Err(_) => format!("{stem}.data/data/{}", inside.display()),
        };
        let runs = file.metadata()?.permissions().mode() & 0o100 != 0;
        members.push((name, runs, fs::read(&file)?));
    }
    let metadata = format!(
        "Metadata-Version: 2.4\nName: refat\nVersion: {}\nSummary: {}\nLicense-Expression: {LICENCES}\n\
         Description-Content-Type: text/markdown\n\n{}",
        field("version"),
        field("description"),
        fs::read_to_string(repository().join("README.md"))?
    );
    let about =
        format!("Wheel-Version: 1.0\nGenerator: xtask\nRoot-Is-Purelib: false\nTag: {tag}\n");
    let information =
        |name, text: String| (format!("{stem}.dist-info/{name}"), false, text.into_bytes());
    members.extend([
        information("METADATA", metadata),
        information("WHEEL", about),
    ]);
    let mut record = String::new();
    for (name, _, bytes) in &members {
        let hash = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(bytes));
        writeln!(record, "{name},sha256={hash},{}", bytes.len())?;
    }
    members.push(information(
        "RECORD",
        format!("{record}{stem}.dist-info/RECORD,,\n"),
    ));

    let path = directory.join(format!("{stem}-{tag}.whl"));
    let mut zip = zip::ZipWriter::new(File::create(&path)?);
    for (name, runs, bytes) in members {
        let options =
            SimpleFileOptions::default().compression_method(zip::CompressionMethod::Deflated);
        zip.start_file(
            name,
            options.unix_permissions(if runs { 0o755 } else { 0o644 }),
        )?;
        zip.write_all(&bytes)?;
    }
    zip.finish()?;
    Ok(path)
}
