//! Wheels, checked with Python's own tools.

use super::*;
use std::io::Write;
use zip::write::SimpleFileOptions;

const WHEEL: &str = "squares-1.0-py3-none-linux_x86_64.whl";
const MODULE: &str = "import ctypes, os
library = ctypes.CDLL(os.path.join(os.path.dirname(__file__), 'library.so'))
";

fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let time = zip::DateTime::from_date_and_time(2020, 1, 2, 3, 4, 6).unwrap();
    for (name, content) in members {
        let options = SimpleFileOptions::default()
            .unix_permissions(0o751)
            .last_modified_time(time);
        writer.start_file(*name, options).unwrap();
        writer.write_all(content).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn wheel(binary: &Path, more: &[(&str, &[u8])]) -> Vec<u8> {
    let binary = fs::read(binary).unwrap();
    let members: [(&str, &[u8]); 5] = [
        ("squares/__init__.py", MODULE.as_bytes()),
        ("squares/library.so", &binary),
        (
            "squares-1.0.dist-info/METADATA",
            b"Metadata-Version: 2.1\nName: squares\nVersion: 1.0\n",
        ),
        (
            "squares-1.0.dist-info/WHEEL",
            b"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-linux_x86_64\n",
        ),
        (
            "squares-1.0.dist-info/RECORD",
            b"squares/library.so,sha256=old,1\nsquares-1.0.dist-info/RECORD,,\n",
        ),
    ];
    zip(&[&members, more].concat())
}

/// Each member's name, time and mode, after checking the library against `RECORD`.
fn listing(place: &Place, wheel: &str) -> String {
    let program = "import base64, hashlib, sys, zipfile
wheel = zipfile.ZipFile(sys.argv[1])
assert wheel.testzip() is None
library = wheel.read('squares/library.so')
digest = base64.urlsafe_b64encode(hashlib.sha256(library).digest()).rstrip(b'=').decode()
assert f'squares/library.so,sha256={digest},{len(library)}' in wheel.read('squares-1.0.dist-info/RECORD').decode()
for member in wheel.infolist():
    print(member.filename, member.date_time, oct(member.external_attr >> 16))";
    let outcome = capture(
        Command::new("python3")
            .args(["-c", program])
            .arg(place.path(wheel)),
    );
    outcome.assert_success().stdout.clone()
}

#[test]
fn a_translated_wheel_installs_and_runs() {
    let place = Place::new();
    place.write(WHEEL, wheel(&library(), &[]));
    let outcome = place.refat(&format!(
        "translate {WHEEL} -o amd/ --arch {} --json",
        gpu()
    ));
    assert_eq!(
        statuses(outcome.assert_success()),
        [format!("{WHEEL}/squares/library.so translated")]
    );
    place
        .shell(&format!(
            "python3 -m pip install --quiet --no-index --no-deps --target site amd/{WHEEL}"
        ))
        .assert_success();
    Run::new(Path::new("python3"), gpu())
        .env("PYTHONPATH", place.path("site"))
        .arg("-c")
        .arg("import squares; print(squares.library.sum_of_squares(10))")
        .outcome()
        .assert_stdout_has("385")
        .assert_launched();
}

#[test]
fn members_keep_their_times_unless_source_date_epoch_is_set() {
    let place = Place::new();
    place.write(
        WHEEL,
        wheel(&library(), &[("squares-1.0.dist-info/RECORD.jws", b"{}")]),
    );
    let translate = format!("\"$REFAT\" translate {WHEEL} --arch gfx1100");
    place
        .shell(&format!("{translate} -o kept.whl"))
        .assert_success()
        .assert_stderr_has("signature");
    assert_eq!(
        listing(&place, "kept.whl")
            .matches("(2020, 1, 2, 3, 4, 6) 0o100751")
            .count(),
        5
    );

    place
        .shell(&format!(
            "SOURCE_DATE_EPOCH=1700000000 TZ=Asia/Tokyo {translate} -o dated.whl"
        ))
        .assert_success();
    assert_eq!(
        listing(&place, "dated.whl")
            .matches("(2023, 11, 14, 22, 13, 20) 0o100751")
            .count(),
        5
    );
    place
        .shell(&format!("SOURCE_DATE_EPOCH=soon {translate} -o bad.whl"))
        .assert_code(2);
    place
        .shell(&format!(
            "SOURCE_DATE_EPOCH=1700000000 {translate} --in-place -j 1 --no-cache"
        ))
        .assert_success();
    assert!(place.read(WHEEL) == place.read("dated.whl"));
}

#[test]
fn a_wheel_with_a_failed_member_is_not_written() {
    let place = Place::new();
    place.write(
        "in.whl",
        wheel(
            &library(),
            &[("squares/app", &fs::read(partial()).unwrap())],
        ),
    );
    let outcome = place.refat("translate in.whl -o out.whl --arch gfx1100 --json");
    assert_eq!(
        statuses(outcome.assert_code(1)),
        [
            "in.whl/squares/library.so translatable",
            "in.whl/squares/app failed",
            "in.whl failed"
        ]
    );
    assert!(!place.path("out.whl").exists());
}

#[test]
fn a_wheel_without_cuda_passes_through() {
    let place = Place::new();
    place.write("in.whl", wheel(Path::new("/bin/true"), &[]));
    place
        .refat("translate in.whl -o out.whl --arch gfx1100")
        .assert_success()
        .assert_stderr_has("no CUDA code");
    assert!(place.read("in.whl") == place.read("out.whl"));
}

#[track_caller]
fn check_refused(wheel: &[u8], words: &str) {
    let place = Place::new();
    let before = place.write("a/b/in.whl", wheel).snapshot(".");
    for command in [
        "translate in.whl -o out.whl --arch gfx1100",
        "extract in.whl -o out",
        "scan in.whl",
    ] {
        let outcome = place.shell(&format!(
            "cd a/b && ulimit -v 2097152 && \"$REFAT\" {command} -j 2"
        ));
        outcome.assert_code(1).assert_stderr_has(words);
        assert_eq!(place.snapshot("."), before);
    }
}

#[test]
fn member_names_cannot_lead_outside() {
    let binary = fs::read(library()).unwrap();
    for name in [
        "../../up.so",
        "squares/../../up.so",
        "/absent/root.so",
        "..\\up.so",
    ] {
        check_refused(
            &wheel(&library(), &[(name, &binary)]),
            "would be installed outside",
        );
    }
}

#[test]
fn damaged_and_oversized_wheels_are_refused() {
    let sound = wheel(&library(), &[]);
    check_refused(&sound[..sound.len() / 2], "damaged");
    check_refused(&zip(&[("a.py", b"")]), "no .dist-info/RECORD");

    // The library's row in the central directory has its unpacked size at offset 24.
    let row = memchr::memmem::find_iter(&sound, b"PK\x01\x02").collect::<Vec<_>>();
    let size = row[row.len() - 4] + 24;
    for (claimed, words) in [
        (0xf000_0000_u32, "over a limit"),
        (100, "squares/library.so"),
    ] {
        let mut lying = sound.clone();
        lying[size..size + 4].copy_from_slice(&claimed.to_le_bytes());
        check_refused(&lying, words);
    }
}

#[test]
fn wheels_may_use_bzip2_or_lzma() {
    for method in ["ZIP_BZIP2", "ZIP_LZMA"] {
        let place = Place::new();
        let script = format!(
            "python3 \"$ARCHIVES\" recompress a.whl {method} && \"$REFAT\" translate a.whl -o b.whl --arch gfx1100"
        );
        place
            .write("a.whl", wheel(&library(), &[]))
            .shell(&script)
            .assert_success();
        assert_eq!(listing(&place, "b.whl").lines().count(), 5);
    }
}

#[test]
fn a_wheel_of_more_libraries_than_descriptors_is_translated() {
    let place = Place::new();
    let script = "echo 'int cudaFree(); int f() { return cudaFree(0); }' | gcc -shared -fPIC -s -xc - -o a.so -Wl,-z,noseparate-code";
    place.shell(script).assert_success();
    // Each differs from the others, so that none shares another's output.
    let libraries: Vec<_> = (0..100)
        .map(|n| {
            (
                format!("squares/{n}.so"),
                [place.read("a.so"), vec![n]].concat(),
            )
        })
        .collect();
    let members: Vec<_> = libraries
        .iter()
        .map(|(name, bytes)| (name.as_str(), bytes.as_slice()))
        .collect();
    place
        .write("a.whl", wheel(&library(), &members))
        .shell("ulimit -n 48 && \"$REFAT\" translate a.whl -o b.whl --arch gfx1100 -j 2")
        .assert_success()
        .assert_stderr_has("101 files translated");
}

#[test]
fn the_recipe_of_the_docs_replaces_an_installed_wheel() {
    let docs = fs::read_to_string(xtask::repository().join("docs/guide/packages.md")).unwrap();
    let install = docs
        .lines()
        .find(|line| line.starts_with("pip install"))
        .unwrap();
    let place = Place::new();
    let script = format!(
        "export PYTHONUSERBASE=$PWD/user PIP_USER=1 PIP_BREAK_SYSTEM_PACKAGES=1 PIP_NO_INDEX=1 PIP_DISABLE_PIP_VERSION_CHECK=1 &&
        python3 -m pip install cuda/*.whl && \"$REFAT\" translate cuda/ -o amd/ --arch gfx1100 && python3 -m {install} && \"$REFAT\" scan user"
    );
    place
        .write(&format!("cuda/{WHEEL}"), wheel(&library(), &[]))
        .shell(&script)
        .assert_success()
        .assert_stdout_has("library.so: already translated");
}
