//! The syntax tree. Each node knows its place in the source, and names borrow from it.
//!
//! The parser limits the depth of a tree, so code may walk one by recursion.

use super::span::Span;
use crate::types::Numeric;

#[derive(Debug)]
pub struct Module<'a> {
    pub source: &'a str,
    /// The preprocessor's lines outside functions.
    pub directives: Vec<Directive<'a>>,
    /// The functions that have a body, in order.
    pub functions: Vec<Function<'a>>,
}

impl<'a> Module<'a> {
    pub fn kernels(&self) -> impl Iterator<Item = &Function<'a>> {
        self.functions.iter().filter(|function| function.is_kernel)
    }
}

/// `#keyword name rest`, such as `#define __address_space__f __global`. Absent parts are empty.
#[derive(Debug)]
pub struct Directive<'a> {
    /// Without the newline that ends it.
    pub span: Span,
    pub keyword: &'a str,
    pub name: &'a str,
    pub rest: &'a str,
}

#[derive(Debug)]
pub struct Function<'a> {
    /// From its first word to its closing brace.
    pub span: Span,
    pub is_kernel: bool,
    pub name: &'a str,
    pub parameters: Vec<Declaration<'a>>,
    /// Absent where it is not understood: unknown syntax, a macro that may hide code, or nesting
    /// past the limits.
    pub body: Option<Block<'a>>,
    /// Whether it names these types anywhere. Known even where the body is not understood.
    pub uses_double: bool,
    pub uses_half: bool,
    /// The size of the widest vector that its body names a pointer to, or 0. Known likewise.
    pub widest_pointee: usize,
}

impl Function<'_> {
    /// Whether this parameter is the shared memory, which Halide puts last. Halide also declares a
    /// buffer `__local` by mistake if it has the same name.
    pub fn takes_shared_memory_at(&self, at: usize, is_halides: bool) -> bool {
        self.parameters[at].ty.is_local() && (at + 1 == self.parameters.len() || !is_halides)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Base {
    Numeric(Numeric),
    /// A texture with this many dimensions.
    Image(u8),
    /// A union, `void`, or a name that is not built in.
    Other,
}

#[derive(Clone, Copy, Debug)]
pub struct Type<'a> {
    /// With its qualifiers and star; for a union, with its members.
    pub span: Span,
    pub base: Base,
    /// The address space as written: `__local`, or a macro such as `__address_space__f`.
    pub space: Option<&'a str>,
    pub is_pointer: bool,
    /// `const`, `__constant`, or an image that is not declared writable.
    pub is_read_only: bool,
    /// Only an image can be write-only.
    pub is_write_only: bool,
    /// In bytes, where that is not the type's own. The printer names such a type as in `float4_a4`.
    pub alignment: Option<usize>,
}

impl Type<'_> {
    /// The built-in type that this is, or points to.
    pub fn numeric(&self) -> Option<Numeric> {
        match self.base {
            Base::Numeric(numeric) => Some(numeric),
            _ => None,
        }
    }

    pub fn is_local(&self) -> bool {
        matches!(self.space, Some("__local" | "local"))
    }
}

/// `ty name[length] = value`
#[derive(Debug)]
pub struct Declaration<'a> {
    /// Without the semicolon.
    pub span: Span,
    pub ty: Type<'a>,
    pub name: &'a str,
    pub length: Option<Expr<'a>>,
    pub value: Option<Expr<'a>>,
}

#[derive(Debug)]
pub struct Block<'a> {
    /// With its braces.
    pub span: Span,
    pub statements: Vec<Statement<'a>>,
}

#[derive(Debug)]
pub struct Statement<'a> {
    pub kind: StatementKind<'a>,
}

#[derive(Debug)]
pub enum StatementKind<'a> {
    Declaration(Box<Declaration<'a>>),
    /// An assignment, or a call such as `barrier(..)` or `vstore4(..)`.
    Expr(Expr<'a>),
    /// A `#define` or `#undef`, as Halide writes for each private array, or the printer's `typedef`.
    Directive,
    Block(Block<'a>),
    If {
        condition: Expr<'a>,
        then: Block<'a>,
        otherwise: Option<Block<'a>>,
    },
    For {
        counter: Box<Declaration<'a>>,
        condition: Expr<'a>,
        step: Expr<'a>,
        body: Block<'a>,
    },
    DoWhile {
        body: Block<'a>,
        condition: Expr<'a>,
    },
}

#[derive(Debug)]
pub struct Expr<'a> {
    pub span: Span,
    pub kind: Box<ExprKind<'a>>,
    /// The nodes on the longest path down from this one.
    pub(super) height: usize,
}

#[derive(Debug)]
pub enum ExprKind<'a> {
    Name(&'a str),
    Literal(&'a str),
    /// Parentheses and what they hold. A vector literal is a cast of a group of several.
    Group(Vec<Expr<'a>>),
    Cast {
        ty: Type<'a>,
        operand: Expr<'a>,
    },
    /// The function's name starts the expression's span.
    Call {
        function: &'a str,
        arguments: Vec<Expr<'a>>,
    },
    Index {
        array: Expr<'a>,
        index: Expr<'a>,
    },
    /// The member's name ends the expression's span.
    Member {
        object: Expr<'a>,
        member: &'a str,
    },
    /// A prefix operator, or `++` or `--` on either side.
    Unary {
        operator: &'a str,
        operand: Expr<'a>,
    },
    Binary {
        left: Expr<'a>,
        operator: &'a str,
        right: Expr<'a>,
    },
    /// `=`, or a compound such as `+=`.
    Assign {
        target: Expr<'a>,
        operator: &'a str,
        value: Expr<'a>,
    },
    Conditional {
        condition: Expr<'a>,
        then: Expr<'a>,
        otherwise: Expr<'a>,
    },
}

impl<'a> ExprKind<'a> {
    /// The operands, from left to right.
    pub fn children(&self) -> impl Iterator<Item = &Expr<'a>> {
        let (fixed, list): ([Option<&Expr<'a>>; 3], &[Expr<'a>]) = match self {
            Self::Name(_) | Self::Literal(_) => ([None; 3], &[]),
            Self::Group(list) | Self::Call { arguments: list, .. } => ([None; 3], list),
            Self::Cast { operand, .. }
            | Self::Unary { operand, .. }
            | Self::Member { object: operand, .. } => ([Some(operand), None, None], &[]),
            Self::Index { array: left, index: right }
            | Self::Binary { left, right, .. }
            | Self::Assign { target: left, value: right, .. } => {
                ([Some(left), Some(right), None], &[])
            }
            Self::Conditional { condition, then, otherwise } => {
                ([Some(condition), Some(then), Some(otherwise)], &[])
            }
        };
        fixed.into_iter().flatten().chain(list)
    }
}

/// `array[index]`, or `((cast)array)[index]`: the two ways in which Halide reaches memory.
pub struct Element<'t, 'a> {
    pub array: &'a str,
    pub cast: Option<&'t Type<'a>>,
    pub index: &'t Expr<'a>,
}

impl<'a> Expr<'a> {
    /// Visits this expression and then all inside it.
    pub fn walk<'t>(&'t self, visit: &mut impl FnMut(&'t Expr<'a>)) {
        visit(self);
        self.kind.children().for_each(|child| child.walk(visit));
    }

    pub fn without_parentheses(&self) -> &Expr<'a> {
        match &*self.kind {
            ExprKind::Group(list) if list.len() == 1 => list[0].without_parentheses(),
            _ => self,
        }
    }

    pub fn as_name(&self) -> Option<&'a str> {
        match *self.without_parentheses().kind {
            ExprKind::Name(name) => Some(name),
            _ => None,
        }
    }

    /// The name of an array, which in Halide's text may look like a number.
    pub fn as_array_name(&self) -> Option<&'a str> {
        match *self.without_parentheses().kind {
            ExprKind::Name(name) | ExprKind::Literal(name) => Some(name),
            _ => None,
        }
    }

    /// The function's name and its arguments.
    pub fn as_call(&self) -> Option<(&'a str, &[Expr<'a>])> {
        match &*self.kind {
            ExprKind::Call { function, arguments } => Some((function, arguments)),
            _ => None,
        }
    }

    pub fn as_element(&self) -> Option<Element<'_, 'a>> {
        let ExprKind::Index { array, index } = &*self.kind else { return None };
        match &*array.without_parentheses().kind {
            ExprKind::Cast { ty, operand } if ty.is_pointer => {
                Some(Element { array: operand.as_array_name()?, cast: Some(ty), index })
            }
            _ => Some(Element { array: array.as_array_name()?, cast: None, index }),
        }
    }
}

impl<'a> Statement<'a> {
    /// The blocks directly inside it.
    pub fn blocks(&self) -> impl Iterator<Item = &Block<'a>> {
        use StatementKind as S;
        let blocks = match &self.kind {
            S::Declaration(_) | S::Expr(_) | S::Directive => [None, None],
            S::Block(body) | S::For { body, .. } | S::DoWhile { body, .. } => [Some(body), None],
            S::If { then, otherwise, .. } => [Some(then), otherwise.as_ref()],
        };
        blocks.into_iter().flatten()
    }

    /// Its outermost expressions, without those of its blocks.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr<'a>> {
        use StatementKind as S;
        let expressions = match &self.kind {
            S::Directive | S::Block(_) => [None; 3],
            S::Declaration(declared) => [declared.length.as_ref(), declared.value.as_ref(), None],
            S::Expr(only) | S::If { condition: only, .. } | S::DoWhile { condition: only, .. } => {
                [Some(only), None, None]
            }
            S::For { counter, condition, step, .. } => {
                [counter.value.as_ref(), Some(condition), Some(step)]
            }
        };
        expressions.into_iter().flatten()
    }

    /// Visits this statement and then all inside it.
    pub fn walk<'t>(&'t self, visit: &mut impl FnMut(&'t Statement<'a>)) {
        visit(self);
        for block in self.blocks() {
            block.walk(visit);
        }
    }
}

impl<'a> Block<'a> {
    /// Visits the statements at every depth, in the order of the text.
    pub fn walk<'t>(&'t self, visit: &mut impl FnMut(&'t Statement<'a>)) {
        for statement in &self.statements {
            statement.walk(visit);
        }
    }

    /// Visits the expressions at every depth, each before its operands.
    pub fn walk_expressions<'t>(&'t self, visit: &mut impl FnMut(&'t Expr<'a>)) {
        self.walk(&mut |statement| statement.expressions().for_each(|expr| expr.walk(visit)));
    }
}
