//! Recovers the names that the user wrote from those that Halide derives from them.

/// The stage of a kernel such as `_kernel_hist_s1_r_x_block_id_x`, which is `hist (update 0)`.
///
/// Halide names a kernel after its outermost loop: the `Func`, the number of the definition and the
/// variables, with `_` for each dot and `__` for each `$`. Any other name is left as it is.
pub fn stage_of(kernel: &str) -> String {
    let split = kernel.strip_prefix("_kernel_").and_then(|loop_name| {
        loop_name.rmatch_indices("_s").find_map(|(at, _)| {
            let (number, _variables) = loop_name[at + 2..].split_once('_')?;
            Some((&loop_name[..at], number.parse::<u32>().ok()?))
        })
    });
    let Some((func, definition)) = split else { return kernel.into() };
    let func = match func.rsplit_once("__") {
        Some((name, copy)) if copy.parse::<u32>().is_ok() => format!("{name}${copy}"),
        _ => func.into(),
    };
    match definition {
        0 => func,
        _ => format!("{func} (update {})", definition - 1),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn stages() {
        for (kernel, stage) in [
            ("_kernel_blur_y_s0_y_y_block_id_y", "blur_y"),
            ("_kernel_blur_y_s0_y_y___block_id_y", "blur_y"),
            ("_kernel_hist_s1_r6__y_block_id_y", "hist (update 0)"),
            ("_kernel_hist_s12_x_x_block_id_x__3", "hist (update 11)"),
            ("_kernel_sum_scaled_s0_sx_sx_block_id_x", "sum_scaled"),
            ("_kernel_level_s2_s0_x_x_block_id_x", "level_s2"),
            ("_kernel_blur__2_s0_x_x_block_id_x", "blur$2"),
            ("_kernel_s0", "_kernel_s0"),
            ("my_own_s1_kernel", "my_own_s1_kernel"),
        ] {
            assert_eq!(super::stage_of(kernel), stage);
        }
    }
}
