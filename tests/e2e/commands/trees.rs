//! Directory trees.

use super::*;

fn inode(place: &Place, name: &str) -> u64 {
    place.path(name).metadata().unwrap().ino()
}

/// A tree with one of everything. `lib/a.so`, `lib/copy.so` and `hard.so` have CUDA code.
fn tree() -> Place {
    let place = Place::new();
    place
        .copy("in/lib/a.so", &library())
        .copy("in/lib/copy.so", &library());
    place
        .copy("in/bin/true", Path::new("/bin/true"))
        .write("in/locked/notes é.txt", "notes");
    place.copy(
        "in/lib/libcudart-1a2b.so.13",
        &Cuda::V13.root().unwrap().join("lib/libcudart.so.13"),
    );
    place.write("outside/secret", "not part of the tree");
    let script = "cd in && mkdir empty && mkfifo pipe && ln lib/a.so hard.so && ln bin/true bin/also &&
        ln -s a.so lib/link.so && ln -s ../outside away && ln -s nowhere dangling && ln -s . loop &&
        touch $'odd\\xff\\nname' && touch -d 2001-02-03 bin/true && chmod 750 lib/a.so && chmod 400 locked/* && chmod 550 locked";
    place.shell(script).assert_success();
    place
}

#[test]
fn the_output_mirrors_the_input() {
    let place = tree();
    let input = place.snapshot("in");
    for _rerun in 0..2 {
        let outcome = place.refat("translate in -o out --arch gfx1100 --json");
        assert_eq!(
            statuses(outcome.assert_success()),
            [
                "in/hard.so translated",
                "in/lib/a.so translated",
                "in/lib/copy.so translated",
                "in/lib/libcudart-1a2b.so.13 nvidia-library"
            ]
        );
        let mut expected = input.clone();
        let translated = blake3::hash(&place.read("out/lib/a.so"));
        for name in ["hard.so", "lib/a.so", "lib/copy.so"] {
            let content = &mut expected.get_mut(Path::new(name)).unwrap().1;
            assert_ne!(std::mem::replace(content, translated), translated);
        }
        assert_eq!(place.snapshot("out"), expected);
        assert_eq!(inode(&place, "out/hard.so"), inode(&place, "out/lib/a.so"));
        assert_eq!(inode(&place, "out/bin/also"), inode(&place, "out/bin/true"));
        assert_ne!(
            inode(&place, "out/lib/copy.so"),
            inode(&place, "out/lib/a.so")
        );
        let time = |name| place.path(name).metadata().unwrap().mtime();
        assert_eq!(time("out/bin/true"), time("in/bin/true"));
    }
    assert_eq!(place.snapshot("in"), input);
    place.shell("chmod u+w */locked").assert_success();
}

#[test]
fn refat_may_be_installed_in_the_tree() {
    let place = Place::new();
    let script = "mkdir env && strip -o env/refat \"$REFAT\" && cp env/refat before &&
        env/refat translate --in-place env --arch gfx1100 --deny-warnings && cmp env/refat before";
    place.shell(script).assert_success();
}

#[test]
fn in_place_changes_only_the_cuda_files() {
    let place = tree();
    // As conda's package cache has it: a link from outside must keep the original.
    place
        .shell("ln in/lib/a.so outside/cached.so")
        .assert_success();
    place
        .refat("translate in -o out --arch gfx1100")
        .assert_success();
    let untouched = inode(&place, "in/bin/true");
    place
        .refat("translate in in/lib/link.so --in-place --arch gfx1100")
        .assert_success();
    assert_eq!(place.snapshot("in"), place.snapshot("out"));
    assert_eq!(inode(&place, "in/hard.so"), inode(&place, "in/lib/a.so"));
    assert_eq!(inode(&place, "in/bin/true"), untouched);
    assert!(place.read("outside/cached.so") == fs::read(library()).unwrap());

    let translated = inode(&place, "in/lib/a.so");
    place
        .refat("translate in --in-place --arch gfx1100")
        .assert_success()
        .assert_stderr_has("3 already translated");
    assert_eq!(inode(&place, "in/lib/a.so"), translated);
    place.shell("chmod u+w */locked").assert_success();
}

#[test]
fn identical_files_are_translated_once_even_without_a_cache() {
    let place = Place::new();
    for name in ["in/a.so", "in/b.so", "in/c/d.so"] {
        place.copy(name, &library());
    }
    let outcome = place.refat_with_linker(
        "echo >> links",
        "translate in -o out --arch gfx1100 --no-cache",
    );
    outcome
        .assert_success()
        .assert_stderr_has("3 files translated");
    assert_eq!(place.read("links"), b"\n");
}

#[test]
fn one_bad_file_does_not_stop_the_rest() {
    let place = Place::new();
    place
        .write("in/a.so", &fs::read(library()).unwrap()[..5000])
        .copy("in/b", &partial());
    place
        .write("in/c.whl", "no zip")
        .copy("in/d.so", &library())
        .write("in/e.txt", "text");
    let outcome = place.refat("translate in -o out --arch gfx1100 --json");
    outcome
        .assert_code(1)
        .assert_stderr_has("1 file translated, 3 failed, 1 without CUDA code");
    assert_eq!(
        statuses(&outcome),
        [
            "in/a.so failed",
            "in/b failed",
            "in/c.whl failed",
            "in/d.so translated"
        ]
    );
    assert_eq!(
        place.snapshot("out").into_keys().collect::<Vec<_>>(),
        ["d.so", "e.txt"].map(PathBuf::from)
    );
    place
        .refat("scan in")
        .assert_code(1)
        .assert_stdout_has("in/d.so: ready; 1 of 1 kernel");
}

#[test]
fn device_code_outside_a_binary_is_copied_with_a_warning() {
    let place = Place::new();
    place.write("in/k.ptx", module(&[]));
    let outcome = place.refat("translate in -o out --arch gfx1100 --json");
    outcome
        .assert_success()
        .assert_stderr_has("warning: device code outside a binary");
    assert_eq!(statuses(&outcome), ["in/k.ptx unchanged"]);
    assert_eq!(place.snapshot("out"), place.snapshot("in"));
}

#[test]
fn only_a_new_output_directory_gets_the_mode_of_the_input() {
    let place = Place::new();
    place
        .shell("mkdir -m 700 in && mkdir -m 755 old")
        .assert_success();
    for (output, mode) in [("old", 0o755), ("new", 0o700)] {
        place
            .refat(&format!("translate in -o {output} --arch gfx1100"))
            .assert_success();
        assert_eq!(place.path(output).metadata().unwrap().mode() & 0o777, mode);
    }
}

#[test]
fn several_inputs_go_into_a_directory() {
    let place = Place::new();
    place.copy("x/a.so", &library()).copy("y/b.so", &library());
    place
        .refat("translate x/a.so y/ -o new/out --arch gfx1100")
        .assert_success();
    assert_eq!(
        place.snapshot("new/out").into_keys().collect::<Vec<_>>(),
        ["a.so", "y", "y/b.so"].map(PathBuf::from)
    );
}

#[test]
fn lists_of_hashes_are_refreshed_also_after_an_interrupted_run() {
    let place = Place::new();
    let conda = r#"{"paths": [{"_path": "site/p/a.so", "sha256": "0", "size_in_bytes": 1},
        {"_path": "link.so", "sha256": "0"}, {"_path": "site/p/b.py", "sha256": "kept"}]}"#;
    place
        .copy("in/site/p/a.so", &library())
        .write("in/site/p/b.py", "")
        .write("in/info/paths.json", conda);
    place.write(
        "in/site/p-1.dist-info/RECORD",
        "p/a.so,sha256=0,1\np/b.py,sha256=kept,0\n",
    );
    place.shell("ln -s site/p/a.so in/link.so").assert_success();
    place
        .refat("translate in -o out --arch gfx1100")
        .assert_success();

    let hash = place.shell("sha256sum out/link.so | head -c 64").stdout;
    let base64 = place.shell("sha256sum out/link.so | head -c 64 | tr a-f A-F | basenc -d --base16 | basenc --base64url | head -c 43").stdout;
    let size = place.read("out/link.so").len();
    let record = String::from_utf8(place.read("out/site/p-1.dist-info/RECORD")).unwrap();
    assert_eq!(
        record,
        format!("p/a.so,sha256={base64},{size}\np/b.py,sha256=kept,0\n")
    );
    assert_eq!(
        serde_json::from_slice::<Value>(&place.read("out/info/paths.json")).unwrap()["paths"],
        serde_json::json!([
            {"_path": "site/p/a.so", "sha256": hash, "size_in_bytes": size},
            {"_path": "link.so", "sha256": hash},
            {"_path": "site/p/b.py", "sha256": "kept"},
        ])
    );

    place
        .refat("translate in/site/p/a.so --in-place --arch gfx1100")
        .assert_success();
    place
        .refat("translate in --in-place --arch gfx1100")
        .assert_success();
    assert_eq!(place.snapshot("in"), place.snapshot("out"));
}
