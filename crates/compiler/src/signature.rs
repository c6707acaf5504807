//! What each kernel takes, and what it does with each buffer.
//!
//! Level Zero tells neither. The runtime needs both, to check arguments, to let readers of one
//! buffer run together, and to know which pointers a kernel assumes to be aligned.

use crate::outline::halide_target;
use crate::syntax::{Base, Block, Declaration, Expr, ExprKind, Function, Module};
use crate::types::{Numeric, Scalar};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::ffi::CString;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    /// A scalar, with its size if the type is a built-in one.
    Scalar(Option<usize>),
    Buffer,
    /// A texture with this many dimensions.
    Image(u8),
    Local,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub kind: Kind,
    /// Whether it is a scalar `int`, as sizes, strides and offsets are.
    pub is_int: bool,
    /// Whether it is or points to a type of float.
    pub is_float: bool,
    pub reads: bool,
    pub writes: bool,
    /// The alignment that the kernel assumes of a buffer, and the one that its elements need.
    pub alignment: usize,
    pub element: usize,
}

impl Parameter {
    /// The name without Halide's prefix.
    pub fn user_name(&self) -> &str {
        crate::ir::user_name(&self.name)
    }
}

/// What the runtime must check before it launches the kernel.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Concerns {
    /// Whether the kernel could be lowered. If not, only the default and the unaligned forms exist.
    pub is_lowered: bool,
    /// Whether some launch may have a [verdict](crate::Source::verdict) that is not the default.
    pub needs_rehearsal: bool,
    /// The bits of a float to which Halide seems to have rounded a `double` constant.
    pub rounded_double: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Signature {
    pub name: CString,
    /// The parameters, without the `__local` one that Halide adds last.
    pub parameters: Vec<Parameter>,
    pub has_local: bool,
    /// The positions of the buffers and images.
    pub memory: Vec<usize>,
    pub uses_double: bool,
    pub uses_half: bool,
    pub concerns: Concerns,
}

impl Signature {
    /// Whether it moves vectors that need more alignment than a buffer's elements have.
    pub fn assumes_alignment(&self) -> bool {
        self.parameters.iter().any(|each| each.alignment > each.element)
    }
}

/// What a body does with one name.
#[derive(Clone, Copy, Default)]
struct NameUsage {
    mentions: usize,
    /// How many of the mentions are only the target of a store.
    stores: usize,
    /// Whether it is changed in place, as by `+=` or an atomic function.
    is_updated: bool,
    /// The size of the widest type through which its elements are reached.
    widest: usize,
}

/// The array that an element, an address or a lane belongs to.
fn array_of<'a>(place: &Expr<'a>) -> Option<&'a str> {
    match &*place.without_parentheses().kind {
        ExprKind::Name(name) | ExprKind::Literal(name) => Some(name),
        ExprKind::Index { array: inner, .. }
        | ExprKind::Member { object: inner, .. }
        | ExprKind::Cast { operand: inner, .. }
        | ExprKind::Unary { operand: inner, operator: "&" | "*" }
        | ExprKind::Binary { left: inner, operator: "+", .. } => array_of(inner),
        _ => None,
    }
}

/// Where `expr` stores a value without reading the one that was there.
fn stored_place<'t, 'a>(expr: &'t Expr<'a>) -> Option<&'t Expr<'a>> {
    match &*expr.kind {
        ExprKind::Assign { target, operator: "=", .. } => Some(target),
        ExprKind::Call { function, arguments } if function.starts_with("vstore") => {
            arguments.last()
        }
        ExprKind::Call { function, arguments } if function.starts_with("write_image") => {
            arguments.first()
        }
        _ => None,
    }
}

fn updated_place<'t, 'a>(expr: &'t Expr<'a>) -> Option<&'t Expr<'a>> {
    match &*expr.kind {
        ExprKind::Assign { target, .. } => Some(target),
        ExprKind::Unary { operator: "++" | "--", operand } => Some(operand),
        ExprKind::Call { function, arguments } if function.starts_with("atom") => arguments.first(),
        _ => None,
    }
}

fn usages<'a>(body: &Block<'a>) -> HashMap<&'a str, NameUsage> {
    let mut usages: HashMap<&str, NameUsage> = HashMap::new();
    body.walk_expressions(&mut |expr| {
        if let ExprKind::Name(name) | ExprKind::Literal(name) = *expr.kind {
            usages.entry(name).or_default().mentions += 1;
        } else if let Some(array) = stored_place(expr).and_then(array_of) {
            usages.entry(array).or_default().stores += 1;
        } else if let Some(array) = updated_place(expr).and_then(array_of) {
            usages.entry(array).or_default().is_updated = true;
        } else if let Some(element) = expr.as_element()
            && let Some(vector) = element.cast.and_then(|cast| cast.numeric())
            && vector.is_vector()
        {
            let usage = usages.entry(element.array).or_default();
            usage.widest = usage.widest.max(vector.size());
        }
    });
    usages
}

fn parameter(declared: &Declaration, usage: NameUsage, is_shared: bool) -> Parameter {
    let ty = &declared.ty;
    let size = ty.numeric().map(Numeric::size);
    let kind = match ty.base {
        Base::Image(rank) => Kind::Image(rank),
        _ if is_shared => Kind::Local,
        _ if ty.is_pointer => Kind::Buffer,
        _ => Kind::Scalar(size),
    };
    let writes = match kind {
        // A cast can remove `const`, but nothing changes an image's access.
        Kind::Buffer => !ty.is_read_only || usage.stores > 0 || usage.is_updated,
        Kind::Image(_) => !ty.is_read_only,
        Kind::Scalar(_) | Kind::Local => false,
    };
    let element = size.unwrap_or(1);
    Parameter {
        name: declared.name.into(),
        kind,
        is_int: !ty.is_pointer && ty.numeric() == Some(Scalar::Int.into()),
        is_float: ty.numeric().is_some_and(|ty| ty.scalar.is_float()),
        reads: !writes || usage.is_updated || usage.mentions > usage.stores,
        writes,
        alignment: element.max(usage.widest),
        element,
    }
}

fn signature(kernel: &Function, is_halides: bool) -> Option<Signature> {
    let usages = kernel.body.as_ref().map(usages);
    let usage_of = |name| match &usages {
        Some(usages) => usages.get(name).copied().unwrap_or_default(),
        // A body that is not understood may do anything with any buffer.
        None => {
            NameUsage { is_updated: true, widest: kernel.widest_pointee, ..NameUsage::default() }
        }
    };
    let mut parameters: Vec<_> = kernel
        .parameters
        .iter()
        .enumerate()
        .map(|(at, each)| {
            parameter(each, usage_of(each.name), kernel.takes_shared_memory_at(at, is_halides))
        })
        .collect();
    let has_local = parameters.pop_if(|last| last.kind == Kind::Local).is_some();
    let is_memory = |&at: &usize| matches!(parameters[at].kind, Kind::Buffer | Kind::Image(_));
    let memory = (0..parameters.len()).filter(is_memory).collect();
    Some(Signature {
        name: CString::new(kernel.name).ok()?,
        parameters,
        has_local,
        memory,
        uses_double: kernel.uses_double,
        uses_half: kernel.uses_half,
        concerns: Concerns::default(),
    })
}

/// One for each of the module's kernels, in order.
pub(crate) fn signatures(module: &Module) -> Vec<Signature> {
    let is_halides = halide_target(module.source).is_some();
    module.kernels().filter_map(|kernel| signature(kernel, is_halides)).collect()
}
