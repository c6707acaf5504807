//! Each kernel's parameter kinds from SPIR-V, for which OpenCL offers no argument information.

use super::kind;
use std::collections::BTreeMap;

const HEADER_WORDS: usize = 5;
const OP_ENTRY_POINT: u32 = 15;
const OP_TYPE_IMAGE: u32 = 25;
const OP_TYPE_POINTER: u32 = 32;
const OP_FUNCTION: u32 = 54;
const OP_FUNCTION_PARAMETER: u32 = 55;
const UNIFORM_CONSTANT: u32 = 0;
const WORKGROUP: u32 = 4;
const CROSS_WORKGROUP: u32 = 5;
const READ_ONLY: u32 = 0;

/// SPIR-V does not keep `const`, so every global pointer counts as written.
pub fn parameters(module: &[u8]) -> Option<BTreeMap<String, String>> {
    let words: Vec<_> = module.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let mut kinds = BTreeMap::new();
    let mut kernels = BTreeMap::new();
    let mut function = 0;
    let mut rest = words.get(HEADER_WORDS..)?;
    while let Some(&first) = rest.first() {
        let (instruction, later) = rest.split_at_checked((first >> 16) as usize)?;
        rest = later;
        match (first & 0xffff, instruction.get(1..)?) {
            (OP_ENTRY_POINT, &[_, id, ref name @ ..]) => {
                let name = name.iter().flat_map(|word| word.to_le_bytes()).take_while(|&c| c != 0);
                kernels.insert(id, (name.map(char::from).collect(), String::new()));
            }
            (OP_TYPE_POINTER, &[id, UNIFORM_CONSTANT, _]) => {
                _ = kinds.insert(id, kind::READ_POINTER)
            }
            (OP_TYPE_POINTER, &[id, WORKGROUP, _]) => _ = kinds.insert(id, kind::LOCAL),
            (OP_TYPE_POINTER, &[id, CROSS_WORKGROUP, _]) => {
                _ = kinds.insert(id, kind::WRITE_POINTER)
            }
            (OP_TYPE_IMAGE, &[id, .., READ_ONLY]) => _ = kinds.insert(id, kind::READ_IMAGE),
            (OP_TYPE_IMAGE, &[id, ..]) => _ = kinds.insert(id, kind::WRITE_IMAGE),
            (OP_FUNCTION, &[_, id, ..]) => function = id,
            (OP_FUNCTION_PARAMETER, &[of_type, _]) => {
                if let Some((_, listed)) = kernels.get_mut(&function) {
                    listed.push(kinds.get(&of_type).copied().unwrap_or(kind::VALUE).into());
                }
            }
            _ => {}
        }
    }
    Some(kernels.into_values().collect())
}
