//! What each name stands for.
//!
//! Halide writes a user's names almost as they are, so one may be a word that C reserves, or the name
//! of one of Halide's own temporaries. The printer gives new names, so it is enough to tell them apart.

use super::{Lowering, Term};
use crate::ir::MemoryId;
use crate::repair_kind::RepairKind;
use crate::syntax::{Block, Declaration, Expr, ExprKind, StatementKind};
use crate::types::Numeric;
use crate::unsupported::{Result, Unsupported};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy)]
pub(super) enum Binding {
    /// Only its own block assigns to it, and each assignment binds it anew.
    Term(Term),
    /// An inner block assigns to it, so it lives in a private memory.
    Variable(MemoryId, Numeric),
    /// With the type that it is declared to hold.
    Memory(MemoryId, Numeric),
}

/// What a name is used as, which chooses among those that are spelled alike.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    Scalar,
    Vector,
    Memory,
}

impl Use {
    const COUNT: usize = 3;

    pub fn as_value(ty: Option<Numeric>) -> Use {
        if ty.is_some_and(Numeric::is_vector) { Use::Vector } else { Use::Scalar }
    }
}

pub(super) struct Names<'a> {
    /// The innermost comes last.
    bindings: FxHashMap<&'a str, Vec<(Use, Binding)>>,
    /// In the order of their declarations.
    declared: Vec<&'a str>,
    /// Where those declarations start whose name an inner block assigns to.
    variables: FxHashSet<usize>,
    /// The names that are assigned to, and that no declaration in the body stands for.
    changed_parameters: FxHashSet<&'a str>,
}

/// The name that `expr` assigns to, whole or in part.
fn assigned_name<'a>(expr: &Expr<'a>) -> Option<&'a str> {
    let target = match &*expr.kind {
        ExprKind::Assign { target, .. }
        | ExprKind::Unary { operator: "++" | "--", operand: target } => target,
        _ => return None,
    };
    match &*target.kind {
        ExprKind::Member { object, .. } => object.as_name(),
        _ => target.as_name(),
    }
}

impl<'a> Names<'a> {
    pub fn new(body: &Block<'a>) -> Names<'a> {
        let mut names = Names {
            bindings: FxHashMap::default(),
            declared: Vec::new(),
            variables: FxHashSet::default(),
            changed_parameters: FxHashSet::default(),
        };
        names.find_variables(body, &mut FxHashMap::default());
        names
    }

    /// `places` gives, for each name in scope, where its declarations and their blocks start.
    fn find_variables(
        &mut self,
        block: &Block<'a>,
        places: &mut FxHashMap<&'a str, Vec<[usize; 2]>>,
    ) {
        let mut own = Vec::new();
        for statement in &block.statements {
            if let StatementKind::Declaration(declared)
            | StatementKind::For { counter: declared, .. } = &statement.kind
            {
                places
                    .entry(declared.name)
                    .or_default()
                    .push([declared.span.start, block.span.start]);
                own.push(declared.name);
            } else if let StatementKind::Expr(expr) = &statement.kind
                && let Some(name) = assigned_name(expr)
            {
                match places.get(name).and_then(|places| places.last()) {
                    Some(&[_, home]) if home == block.span.start => false,
                    Some(&[declaration, _]) => self.variables.insert(declaration),
                    None => self.changed_parameters.insert(name),
                };
            }
            statement.blocks().for_each(|inner| self.find_variables(inner, places));
            if let StatementKind::For { counter, .. } = &statement.kind {
                places.entry(counter.name).or_default().pop();
                own.pop();
            }
        }
        for name in own {
            places.entry(name).or_default().pop();
        }
    }

    pub fn is_variable(&self, declared: &Declaration) -> bool {
        self.variables.contains(&declared.span.start)
    }

    pub fn is_declared(&self, name: &str) -> bool {
        self.bindings.get(name).is_some_and(|all| !all.is_empty())
    }

    /// A mark to which [`Self::leave`] goes back.
    pub fn enter(&self) -> usize {
        self.declared.len()
    }

    pub fn leave(&mut self, mark: usize) {
        for name in self.declared.drain(mark..) {
            self.bindings.entry(name).or_default().pop();
        }
    }

    /// Only Halide's own names can hide a user's. In any other case the innermost one counts.
    pub fn find(&mut self, name: &str, used_as: Use) -> Result<&mut Binding> {
        let all = self.bindings.get_mut(name).ok_or(Unsupported::NotUnderstood)?;
        let mut nearest = all.iter().enumerate().rev().take(Use::COUNT);
        let fitting =
            nearest.find(|(_, (kind, _))| *kind == used_as && is_temporary(name)).map(|(at, _)| at);
        let at = fitting.or(all.len().checked_sub(1)).ok_or(Unsupported::NotUnderstood)?;
        Ok(&mut all[at].1)
    }
}

/// Whether Halide makes up such names, as `_12` for a value and `_V0` for a gather.
fn is_temporary(name: &str) -> bool {
    let number = name.strip_prefix("_V").or(name.strip_prefix('_'));
    number.is_some_and(|number| !number.is_empty() && number.bytes().all(|c| c.is_ascii_digit()))
}

/// Whether a compiler may take the name for a number, a keyword or a macro of its own.
fn is_reserved(name: &str) -> bool {
    const KEYWORDS: &str = "_Accum _Alignas _Alignof _Atomic _BitInt _Bool _Complex _Decimal32 \
        _Decimal64 _Decimal128 _ExtInt _Float16 _Fract _Generic _Imaginary _Nonnull _Noreturn \
        _Null_unspecified _Nullable _Pragma _Sat _Static_assert _Thread_local";
    let Some(rest) = name.strip_prefix('_') else {
        return name.starts_with(|c: char| c.is_ascii_digit());
    };
    if rest.starts_with('_') {
        // Halide's own are `__shared`, and those of a loop that has no name.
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
            if self.names.bindings[name].iter().any(|&(kind, _)| kind == used_as) {
                return Err(Unsupported::AmbiguousName(name.into()));
            }
            self.repair(RepairKind::HiddenNames)?;
        }
        // Halide gives each of its loops a name of its own, but writes every character that C lacks as `___`.
        if self.is_halides()
            && used_as == Use::Scalar
            && name.contains("___")
            && self.names.is_declared(name)
        {
            return Err(Unsupported::AmbiguousName(name.into()));
        }
        self.names.bindings.entry(name).or_default().push((used_as, binding));
        self.names.declared.push(name);
        Ok(())
    }

    pub(super) fn declare_parameter(
        &mut self,
        declared: &Declaration<'a>,
        binding: Binding,
    ) -> Result<()> {
        let name = declared.name;
        let is_a_number = !declared.ty.is_pointer && super::expressions::is_literal(name);
        if self.is_halides() && (is_a_number || self.names.is_declared(name)) {
            return Err(Unsupported::AmbiguousName(name.into()));
        }
        if self.names.changed_parameters.contains(name) {
            return Err(Unsupported::Variable(name.into()));
        }
        self.declare(name, binding)
    }
}
