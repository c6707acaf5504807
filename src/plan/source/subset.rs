//! A module with only some of its kernels.

use super::edit::Edits;
use super::parser;
use std::borrow::Cow;

/// The source without the kernels whose position `keep` rejects. All else stays as it is.
pub fn retain_kernels(source: &str, keep: impl Fn(usize) -> bool) -> Cow<'_, str> {
    let module = parser::parse(source);
    let mut edits = Edits::default();
    for (_, kernel) in module.kernels().enumerate().filter(|&(at, _)| !keep(at)) {
        edits.replace(kernel.span, "");
    }
    edits.apply(source)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "inline int one() { return 1; }
#define SPACE __global
__kernel void a(SPACE double *v) { while (v[0]) { v[0]--; } } // kernel a
#undef SPACE
__kernel void b(int x) { }
";

    #[test]
    fn only_the_rejected_kernel_goes() {
        let expected = "inline int one() { return 1; }
#define SPACE __global
 // kernel a
#undef SPACE
__kernel void b(int x) { }
";
        assert_eq!(retain_kernels(SOURCE, |at| at == 1), expected);
        assert!(matches!(retain_kernels(SOURCE, |_| true), Cow::Borrowed(SOURCE)));
    }
}
