//! What each name stands for.
//!
//! Halide writes a user's names almost as they are, so one may be a word that C reserves, or the name
//! of one of Halide's own temporaries. The printer gives new names, so it is enough to tell them apart.

use super::term::Term;
use crate::ir::MemoryId;
use crate::syntax::{Block, Declaration, Expr, ExprKind, StatementKind};
use crate::types::Numeric;
use crate::unsupported::{Result, Unsupported};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy)]
pub(super) enum Binding {
    /// A value that is assigned only in its own block. Each assignment binds the name anew.
    Term(Term),
    /// An inner block assigns to it, so it lives in a private memory.
    Variable(MemoryId, Numeric),
    /// A buffer or an array, with its declared element type.
    Memory(MemoryId, Numeric),
}

/// How a name is being used, which decides between declarations that have the same spelling.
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
    /// The source offsets of the declarations whose names are assigned in an inner block.
    variables: FxHashSet<usize>,
    /// The names that are assigned but not declared in the body, and so are parameters.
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

    pub fn is_declared_as(&self, name: &str, used_as: Use) -> bool {
        self.bindings.get(name).is_some_and(|all| all.iter().any(|&(kind, _)| kind == used_as))
    }

    pub fn is_changed_parameter(&self, name: &str) -> bool {
        self.changed_parameters.contains(name)
    }

    pub fn bind(&mut self, name: &'a str, used_as: Use, binding: Binding) {
        self.bindings.entry(name).or_default().push((used_as, binding));
        self.declared.push(name);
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

    /// Looks a name up. If it is spelled like one of Halide's temporaries, the nearest declaration
    /// of the matching use wins. Otherwise the innermost one does.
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
pub(super) fn is_temporary(name: &str) -> bool {
    let number = name.strip_prefix("_V").or(name.strip_prefix('_'));
    number.is_some_and(|number| !number.is_empty() && number.bytes().all(|c| c.is_ascii_digit()))
}
