//! Declares parameters and local names, and notes those that a compiler would misread.

use super::Lowering;
use super::expressions::is_literal;
use super::memory::stored;
use super::names::{Binding, Use, is_temporary};
use super::term::Term;
use crate::ir::{Memory, Op, Parameter, Space};
use crate::repair_kind::RepairKind;
use crate::syntax::{Base, Declaration};
use crate::types::Scalar;
use crate::unsupported::{Result, Unsupported};

/// Whether a compiler may take the name for a number, a keyword or a macro of its own.
fn is_reserved(name: &str) -> bool {
    const KEYWORDS: &str = "_Accum _Alignas _Alignof _Atomic _BitInt _Bool _Complex _Decimal32 \
        _Decimal64 _Decimal128 _ExtInt _Float16 _Fract _Generic _Imaginary _Nonnull _Noreturn \
        _Null_unspecified _Nullable _Pragma _Sat _Static_assert _Thread_local";
    let Some(rest) = name.strip_prefix('_') else {
        return name.starts_with(|c: char| c.is_ascii_digit());
    };
    if rest.starts_with('_') {
        // Halide itself generates `__shared`, and names that start with `___` for unnamed loops.
        return !["__shared", "___"].iter().any(|own| name.starts_with(own));
    }
    // PoCL renames its built-in functions, as `max` to `_cl_max`.
    if rest.starts_with("cl_") {
        return true;
    }
    let is_like_a_macro = rest.len() > 3 && !rest.contains(|c: char| c.is_ascii_lowercase());
    rest.starts_with(|c: char| c.is_ascii_uppercase())
        && !is_temporary(name)
        && (is_like_a_macro || KEYWORDS.split(' ').any(|keyword| keyword == name))
}

impl<'a> Lowering<'a> {
    pub(super) fn declare(&mut self, name: &'a str, binding: Binding) -> Result<()> {
        let used_as = match binding {
            Binding::Memory(..) => Use::Memory,
            Binding::Variable(_, ty) => Use::as_value(Some(ty)),
            Binding::Term(Term::Number(value) | Term::Mask(value, _)) => {
                Use::as_value(Some(self.ty(value)))
            }
        };
        if self.is_halides() && is_reserved(name) {
            self.repair(RepairKind::ReservedNames)?;
        }
        if self.is_halides() && is_temporary(name) && self.names.is_declared(name) {
            if self.names.is_declared_as(name, used_as) {
                return Err(Unsupported::AmbiguousName(name.into()));
            }
            self.repair(RepairKind::HiddenNames)?;
        }
        // Halide's loop names are unique, but it writes every character that C does not allow as
        // `___`, which can make two of them equal.
        if self.is_halides()
            && used_as == Use::Scalar
            && name.contains("___")
            && self.names.is_declared(name)
        {
            return Err(Unsupported::AmbiguousName(name.into()));
        }
        self.names.bind(name, used_as, binding);
        Ok(())
    }

    fn declare_parameter(&mut self, declared: &Declaration<'a>, binding: Binding) -> Result<()> {
        let name = declared.name;
        let is_a_number = !declared.ty.is_pointer && is_literal(name);
        if self.is_halides() && (is_a_number || self.names.is_declared(name)) {
            return Err(Unsupported::AmbiguousName(name.into()));
        }
        if self.names.is_changed_parameter(name) {
            return Err(Unsupported::Variable(name.into()));
        }
        self.declare(name, binding)
    }

    pub(super) fn parameter(&mut self, declared: &Declaration<'a>, is_shared: bool) -> Result<()> {
        let Declaration { ty, name, .. } = *declared;
        let is_halides = self.is_halides();
        let kernel = &mut self.builder.kernel;
        let (space, element) = match ty.base {
            Base::Image(rank) => (Space::Texture(rank), Scalar::Float),
            Base::Numeric(numeric) if ty.is_pointer => {
                (if is_shared { Space::Shared } else { Space::Global }, numeric.scalar)
            }
            Base::Numeric(numeric) => {
                let value = kernel.define(numeric, Op::Argument(kernel.parameters.len()));
                kernel.parameters.push(Parameter::Scalar(value));
                return self.declare_parameter(declared, Binding::Term(Term::Number(value)));
            }
            Base::Other => return Err(Unsupported::NotUnderstood),
        };
        let memory = kernel.add_memory(Memory {
            is_read_only: ty.is_read_only,
            is_write_only: ty.is_write_only,
            is_restricted: is_halides,
            ..Memory::new(name, space, stored(element))
        });
        kernel.parameters.push(Parameter::Memory(memory));
        let pointee = ty.numeric().unwrap_or(element.into());
        if space == Space::Shared && is_halides && self.names.is_declared(name) {
            return self.repair(RepairKind::ReservedNames);
        }
        self.declare_parameter(declared, Binding::Memory(memory, pointee))
    }
}
