//! The deepest text that is understood, and the stack that it needs.

use crate::support::{ABLE, HALIDES, form, read};
use halide_ze_compiler::Unsupported;
use std::thread;

const BLOCKS: usize = 256;
const OPERATIONS: usize = 32;
/// `docs/kernels.md` promises the first. Code that is not optimised has larger frames.
const STACK_BYTES: usize = if cfg!(debug_assertions) { 2 << 20 } else { 256 << 10 };

const OPENINGS: [&str; 3] = ["if (_n) {", "for (int _i = 0; _i < _n; _i++) {", "{"];

/// So many blocks, the kernel's own included, round an expression of that depth that needs a repair.
fn nested(opening: &str, blocks: usize, operations: usize, inside: &str) -> String {
    let value = "max(_n, ".repeat(operations - 2) + "_n % _n" + &")".repeat(operations - 2);
    let (before, after) = (opening.repeat(blocks - 1), "}".repeat(blocks - 1));
    format!(
        "{HALIDES}__kernel void k(__global uint *_f, __read_write image1d_t _t, const uint _n)
         {{ {before} uint _1 = {value}; _f[0] = _1; {inside} {after} }}"
    )
}

#[test]
fn the_deepest_kernel_fits_the_stack_in_every_form() {
    let compile_all = || {
        for (opening, inside) in OPENINGS.into_iter().flat_map(|it| [(it, ""), (it, "barrier(0);")])
        {
            let source = read(&nested(opening, BLOCKS, OPERATIONS, inside));
            for words in ["", "unaligned", "split", "fold2"] {
                let module = source.module(&[0], &form(words), ABLE).unwrap();
                assert_eq!(module.repairs.len(), 1);
            }
        }
    };
    thread::Builder::new().stack_size(STACK_BYTES).spawn(compile_all).unwrap().join().unwrap();
}

#[test]
fn a_deeper_kernel_passes_through() {
    for (blocks, operations) in [(BLOCKS + 1, 2), (2, OPERATIONS + 1), (5_000, 5_000)] {
        let text = nested(OPENINGS[0], blocks, operations, "");
        let source = read(&text);
        assert_eq!(source.kernel(0).err(), Some(Unsupported::NotUnderstood));
        assert_eq!(source.module(&[0], &form(""), ABLE).unwrap().text, text);
    }
}
