//! Keeps NVIDIA's assembler from miscompiling the PTX that its OpenCL compiler writes.
//!
//! For Hopper, ptxas 13.0 joins two integer minima or maxima into one instruction, `VIMNMX3`, and loses
//! the sign of an operand that is a negation. Halide's loop bounds are full of both.

use std::collections::HashSet;

/// The assembler sees through a move, so one may lead to a minimum too.
const ENDANGERED: [&str; 7] =
    ["min.s32", "max.s32", "min.u32", "max.u32", "mov.s32", "mov.u32", "mov.b32"];

/// The operation and the operands of a line, of which the first is the result.
fn words(line: &str) -> Vec<&str> {
    let is_between = |it: char| it.is_whitespace() || it == ',' || it == ';';
    line.split(is_between).filter(|word| !word.is_empty()).collect()
}

/// Turns each negation that may meet that fault into a subtraction from a zero which the assembler
/// cannot know. Gives nothing if there is none.
pub fn hide_negations(ptx: &str) -> Option<String> {
    let lines = ptx.lines().map(words);
    let endangered = lines.filter(|line| line.first().is_some_and(|it| ENDANGERED.contains(it)));
    let operands: HashSet<&str> = endangered.flat_map(|line| line.into_iter().skip(2)).collect();
    let mend = |line: &str| match words(line)[..] {
        ["neg.s32", result, value] if operands.contains(result) => format!(
            "{{ .reg .b32 zero; mov.u32 zero, %dynamic_smem_size; shr.u32 zero, zero, 31; \
             sub.s32 {result}, zero, {value}; }}\n"
        ),
        _ => line.to_owned(),
    };
    Some(ptx.split_inclusive('\n').map(mend).collect()).filter(|mended| mended != ptx)
}

#[cfg(test)]
mod tests {
    use super::hide_negations;

    #[test]
    fn only_a_negation_that_a_minimum_reads_is_hidden() {
        let harmless =
            "\tneg.s32 \t%r5, %r1;\n\tadd.s32 \t%r6, %r5, 1;\n\tmin.s32 \t%r7, %r6, %r55;\n";
        assert_eq!(hide_negations(harmless), None);

        let minimum = "\tmin.s32 \t%r8, %r7, %r2;\n\0";
        let mended =
            hide_negations(&format!("{harmless}\tneg.s32 \t%r2, %r9;\n{minimum}")).unwrap();
        let line = mended.strip_prefix(harmless).and_then(|rest| rest.strip_suffix(minimum));
        assert!(line.unwrap().ends_with("sub.s32 %r2, zero, %r9; }\n"));
        assert_eq!(hide_negations(&mended), None);
    }
}
