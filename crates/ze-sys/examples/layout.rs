//! Prints C assertions that hold when these bindings agree with `level_zero/ze_ddi.h`.
//!
//! The first argument is the minor API version of those headers; later additions are left out.

use ze_sys::*;

/// Structures that are newer than API 1.4, with the minor version that added each.
const RECENT: &[(&str, u32)] = &[
    ("ze_init_driver_type_desc_t", 10),
    ("ze_external_memmap_sysmem_ext_desc_t", 14),
    ("ze_relaxed_allocation_limits_ext_desc_t", 17),
];

fn assert_equal(left: &str, right: usize) {
    println!("_Static_assert({left} == {right}, \"{left}\");");
}

fn snake_case(name: &str) -> String {
    name.chars()
        .map(|c| if c.is_uppercase() { format!("_{}", c.to_lowercase()) } else { c.to_string() })
        .collect()
}

fn main() {
    let minor: u32 = std::env::args().nth(1).and_then(|m| m.parse().ok()).expect("a minor version");
    println!("#include <level_zero/ze_ddi.h>\n#include <stddef.h>");
    for Layout { name, size, stype, fields } in LAYOUTS {
        if RECENT.iter().any(|(recent, since)| recent == name && *since > minor) {
            continue;
        }
        assert_equal(&format!("sizeof({name})"), *size);
        if let Some(stype) = stype {
            let stem = name["ze_".len()..name.len() - "_t".len()].to_uppercase();
            assert_equal(&format!("ZE_STRUCTURE_TYPE_{stem}"), *stype as usize);
        }
        for (field, offset, size) in *fields {
            let field = field.trim_start_matches("r#");
            assert_equal(&format!("offsetof({name}, {field})"), *offset);
            assert_equal(&format!("sizeof((({name} *)0)->{field})"), *size);
        }
    }
    assert_equal("ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2", DEVICE_PROPERTIES_1_2 as usize);
    for (name, value) in STATUS_NAMES {
        assert_equal(&format!("ZE_RESULT_{name}"), *value as usize);
    }
    for (name, value) in CONSTANTS {
        let since = match *name {
            "ZE_COMMAND_QUEUE_FLAG_IN_ORDER" | "ZE_COMMAND_LIST_FLAG_IN_ORDER" => 7,
            "ZE_INIT_DRIVER_TYPE_FLAG_GPU" => 10,
            _ => 0,
        };
        if since <= minor {
            assert_equal(name, *value as usize);
        }
    }
    for slot in SLOTS.iter().filter(|slot| slot.since <= api_version(minor)) {
        let member = slot.name["ze".len()..].trim_start_matches(slot.table);
        let table = snake_case(slot.table);
        assert_equal(&format!("offsetof(ze{table}_dditable_t, pfn{member})"), slot.index * 8);
    }
}
