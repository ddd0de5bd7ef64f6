use super::*;
use crate::amdgpu::Gpu;
use crate::files::spool::Spooled;
use crate::image::{DeviceCode, TranslatedModule};
use crate::stub::Builder;

const GPUS: [&str; 2] = ["gfx942", "gfx1100"];

fn settings() -> Settings {
    Settings {
        cuda_version: 12090,
        sm: 86,
        shared_memory: Some(100 << 10),
        gpus: GPUS.map(String::from).to_vec(),
    }
}

/// Each code object is its module's number and its GPU's name.
fn sample() -> crate::stub::Runtime {
    let mut builder = Builder::new(settings(), Provenance::default());
    for number in 0..3 {
        let code = GPUS.map(|gpu| DeviceCode {
            gpu: Gpu::named(gpu).unwrap(),
            code_object: Spooled::new(format!("{number}{gpu}").as_bytes()).ok(),
            kernels: Vec::new(),
        });
        let module = TranslatedModule {
            kernels: Vec::new(),
            variables: Vec::new(),
            code: code.into(),
        };
        builder.module(&[Key::Address(number)], "", &module);
    }
    builder.finish().unwrap()
}

#[test]
fn what_is_written_is_read_back() {
    let runtime = sample();
    let note = runtime.place(0x1000, 0x9_0000_0000, None).note;
    let place = locate(&note[12..18], 1, &note[20..]);
    assert_eq!(place, Some((0x9_0000_0000, runtime.manifest.size())));
    assert_eq!(locate(b"GNU\0", 1, &note[20..]), None);

    let manifest = runtime.manifest.to_vec();
    let contents = read(&manifest).unwrap();
    assert_eq!(contents.settings, settings());
    assert_eq!(contents.code_objects.len(), 6);
    for object in contents.code_objects {
        assert_eq!(
            object.bytes,
            format!("{}{}", object.module, object.gpu).as_bytes()
        );
    }
}

/// Laid out from `docs/binaries.md`. Files like this exist, so every release must read it.
#[test]
fn version_1_stays_readable() {
    let words = |words: &[u32]| {
        words
            .iter()
            .flat_map(|word| word.to_le_bytes())
            .collect::<Vec<_>>()
    };
    let manifest = [
        b"\x7frefat\0\0\x01\0\0\0gfx1100\0code".to_vec(),
        words(&[12, 7]),                      // 24: the GPU's name
        words(&[12, 4, 0, 0]),                // 32: its code
        words(&[0, 0, 0, 0, 0, 0, 40, 1]),    // 48: the module
        words(&[11080, 75, 0, 68, 1, 52, 1]), // 80: the header
        words(&[0; 9]),
    ]
    .concat();
    let contents = read(&manifest).unwrap();
    assert_eq!(
        (contents.settings.cuda_version, contents.settings.sm),
        (11080, 75)
    );
    assert_eq!(contents.settings.gpus, ["gfx1100"]);
    assert_eq!(contents.code_objects[0].bytes, b"code");
}

#[test]
fn a_later_version_is_named() {
    let mut manifest = sample().manifest.to_vec();
    manifest[8] = 9;
    assert_eq!(read(&manifest).err(), Some(Error::Newer(9)));
}

#[test]
fn damage_is_an_error_or_harmless() {
    let sound = sample().manifest.to_vec();
    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for _ in 0..5000 {
        let mut manifest = sound.clone();
        if random.bool() {
            manifest.truncate(random.usize(..sound.len()));
        } else {
            let at = [random.usize(..300), sound.len() - 1 - random.usize(..64)][random.usize(..2)];
            manifest[at] = random.u8(..);
        }
        match read(&manifest) {
            Ok(contents) => assert!(
                contents
                    .settings
                    .gpus
                    .iter()
                    .all(|gpu| !gpu.contains(['/', '.']))
            ),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 2000, "{refused}");
}

#[test]
fn text_is_known_without_its_padding() {
    let key = Key::content(b".version 8.0\n.target sm_80");
    assert_eq!(
        key,
        Key::content(b"\n.version 8.0\n.target sm_80\r\n\0junk")
    );
    assert_ne!(key, Key::content(b".version 8.0\n.target sm_86"));
}
