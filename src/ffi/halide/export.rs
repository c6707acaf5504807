//! Exports a function under Halide's names for it. `exports/` lists the same names for the linker.

/// `export!(name | other_name = (arguments) -> result { body })`.
macro_rules! export {
    ($($name:ident)|+ = $arguments:tt -> $result:ty $body:block) => {$(
        const _: () = {
            #[unsafe(export_name = stringify!($name))]
            unsafe extern "C-unwind" fn exported $arguments -> $result $body
        };
    )+};
}

pub(super) use export;
