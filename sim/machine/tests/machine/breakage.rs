//! Wrong results on purpose.

use refat_sim_machine::{Breakage, Generation::*};

use crate::support::devices;

#[test]
fn each_name_breaks_its_own_part_and_no_other() {
    let right_results = [0x3f80_0001, 16, 32, 4, 7];
    let all = Breakage::NAMES.join(",");
    for mut device in devices("breakage.c") {
        let gpu = device.gpu;
        for (kernel, right) in Breakage::NAMES.into_iter().zip(right_results) {
            if kernel == "matrix" && matches!(gpu.generation, Vega | Rdna1 | Rdna2) {
                continue;
            }
            let mut result = |breakage| {
                device.launch.breakage = breakage;
                let out = device.upload(&[0]);
                device.run(kernel, 1, gpu.wave_size, &[out]).unwrap();
                device.download(out, 1)[0]
            };
            let name = gpu.name;
            assert_eq!(result(Breakage::default()), right, "{kernel} on {name}");
            for list in Breakage::NAMES.into_iter().chain([all.as_str()]) {
                let is_wrong = result(Breakage::parse(list).unwrap()) != right;
                assert_eq!(
                    is_wrong,
                    list.contains(kernel),
                    "{kernel} on {name} with {list}"
                );
            }
        }
    }
    assert_eq!(Breakage::parse("stack,heap"), Err("heap"));
}
