use super::*;
use crate::mutation::check_damaged;

const TEXT: &[u8] = b".version 8.0\n.target sm_80\n.entry kernel() { ret; ret; ret; ret; }\n";
const OPTIONS: &str = "--fmad false";

/// Lays an entry out field by field, as nvcc does.
fn entry(kind: u16, sm: u32, flags: u64) -> Vec<u8> {
    let text = [TEXT, b"\0"].concat();
    let mut payload = match flags & 0xf000 {
        0x2000 => lz4_flex::block::compress(&text),
        0x8000 => zstd::bulk::compress(&text, 3).unwrap(),
        _ => text.clone(),
    };
    let sizes = match flags & 0xf000 {
        0 => [0, 0],
        _ => [payload.len() as u64, text.len() as u64],
    };
    payload.resize(payload.len().next_multiple_of(8), 0);
    let mut header = vec![0; 88];
    let mut put = |at: usize, bytes: &[u8]| header[at..][..bytes.len()].copy_from_slice(bytes);
    put(0, &kind.to_le_bytes());
    put(4, &88_u32.to_le_bytes());
    put(8, &(payload.len() as u64).to_le_bytes());
    put(16, &(sizes[0] as u32).to_le_bytes());
    put(20, &64_u32.to_le_bytes());
    put(28, &sm.to_le_bytes());
    put(40, &(flags | 0x11).to_le_bytes());
    put(56, &sizes[1].to_le_bytes());
    put(64, &[72, 0, 0, 0, OPTIONS.len() as u8]);
    put(72, OPTIONS.as_bytes());
    [header, payload].concat()
}

fn fatbin(entries: &[Vec<u8>]) -> Vec<u8> {
    let entries = entries.concat();
    [
        &HEADER_MAGIC[..],
        &(entries.len() as u64).to_le_bytes(),
        &entries,
    ]
    .concat()
}

fn text(bytes: &[u8]) -> Result<Vec<u8>, Error> {
    let ptx = Fatbin::parse(bytes)?.choose_ptx(1, None)?;
    Ok(ptx
        .map(|it| it.text())
        .transpose()?
        .unwrap_or_default()
        .into_owned())
}

#[test]
fn reads_each_compression_and_the_options() {
    for flags in [0, 0x2000, 0x8000] {
        let bytes = fatbin(&[entry(2, 80, 0), entry(1, 80, flags)]);
        assert_eq!(text(&bytes).unwrap(), TEXT);
        let ptx = Fatbin::parse(&bytes).unwrap().choose_ptx(1, None).unwrap();
        assert_eq!(ptx.unwrap().ptxas_options, OPTIONS);
    }
}

#[test]
fn chooses_the_highest_target_up_to_the_limit_or_else_the_lowest() {
    let chosen = |targets: &[(u32, u64)], sm| {
        let mut entries: Vec<_> = targets
            .iter()
            .map(|&(sm, flags)| entry(1, sm, flags))
            .collect();
        entries.push(entry(2, 89, 0));
        let bytes = fatbin(&entries);
        let ptx = Fatbin::parse(&bytes).unwrap().choose_ptx(1, sm).unwrap();
        ptx.map_or(String::new(), |ptx| ptx.target)
    };
    let usual = [(120, 0), (50, 0), (86, 0), (90, 0)];
    assert_eq!(chosen(&usual, None), "sm_86");
    assert_eq!(chosen(&usual, Some(100)), "sm_90");
    assert_eq!(chosen(&usual, Some(35)), "sm_50");
    assert_eq!(chosen(&[(120, 0), (100, 0x20_0000)], None), "sm_100f");
    assert_eq!(chosen(&[(90, 0x10_0000), (90, 0)], None), "sm_90");
    assert_eq!(chosen(&[(90, 0x10_0000)], None), "sm_90a");
    assert_eq!(chosen(&[], None), "");
}

#[test]
fn a_false_size_is_refused() {
    for flags in [0x2000, 0x8000] {
        let claiming = |size: u64| {
            let mut entry = entry(1, 80, flags);
            entry[56..64].copy_from_slice(&size.to_le_bytes());
            text(&fatbin(&[entry]))
        };
        assert_eq!(
            claiming(MAX_MODULE_BYTES + 1),
            Err(Error::TooLarge(MAX_MODULE_BYTES + 1))
        );
        for size in [0, 10, 100, MAX_MODULE_BYTES] {
            assert_eq!(
                claiming(size),
                Err(Error::Damaged("compressed data does not decode"))
            );
        }
    }
}

#[test]
fn an_unknown_compression_is_named() {
    let bytes = fatbin(&[entry(1, 30, 0x1000)]);
    assert_eq!(text(&bytes), Err(Error::UnknownCompression(0x1011)));
}

#[test]
fn damage_gives_an_error_or_text_of_the_stated_size() {
    for flags in [0, 0x2000, 0x8000] {
        let bytes = fatbin(&[entry(1, 80, flags), entry(2, 80, flags), entry(8, 90, 0)]);
        check_damaged(&bytes, &[0..120, 0..bytes.len()], 1, |bytes| {
            let Ok(fatbin) = Fatbin::parse(bytes) else {
                return;
            };
            assert!(bytes.starts_with(fatbin.bytes));
            if let Some(Ok(cubin)) = fatbin.smallest_cubin() {
                assert!(
                    cubin
                        .bytes()
                        .ok()
                        .is_none_or(|it| it.len() as u64 == cubin.size)
                );
            }
            if let Ok(Some(ptx)) = fatbin.choose_ptx(1, None) {
                let text = ptx.text().unwrap_or_default();
                assert!(text.len() as u64 <= ptx.size && ptx.size <= MAX_MODULE_BYTES);
                assert!(!text.contains(&0));
            }
        });
    }
}
