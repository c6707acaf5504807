//! One piece of advice.

pub struct Advice {
    /// For programs to match on.
    pub kind: &'static str,
    pub text: String,
}
