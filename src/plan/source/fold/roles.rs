//! Folding: each item of the device plays several of Halide's.
//!
//! The barriers, and the loops and branches round them, stay where they are and run once. OpenCL
//! requires the whole group to take those alike, so the first role decides for all. Each *stretch*
//! of statements between them goes into a loop over the roles. A variable that outlives its stretch
//! is *kept* in an array with one element for each role. A later stretch declares the name again
//! from that array, so the statements themselves need no change.

use super::uses::{BARRIER, LOCAL_ID, Obstacle};
use crate::plan::source::edit::{Edits, Span};
use crate::plan::source::syntax::{
    Block, Declaration, Expr, ExprKind, Function, Statement, StatementKind,
};
use crate::plan::source::types::Numeric;
use std::collections::{BTreeSet, HashMap};

/// Unrolled, the kept arrays have constant indices and can stay in registers. More roles than this
/// would not fit there anyway.
const MOST_ROLES_UNROLLED: u32 = 4;
const ROLE: &str = "halide_ze_role";

/// A name that is visible at a barrier.
#[derive(Clone, Copy, PartialEq)]
enum Variable {
    /// It has one value for the whole group, and stays outside the loops over roles.
    Uniform,
    /// An argument that points to memory, whose contents may change at any barrier.
    Memory,
    /// It is not used after its stretch.
    Passing,
    Kept(Numeric),
    KeptArray(Numeric),
}

/// Where in the text each name occurs.
#[derive(Default)]
struct Places<'a>(HashMap<&'a str, BTreeSet<usize>>);

impl<'a> Places<'a> {
    fn add(&mut self, name: &'a str, at: Span) {
        self.0.entry(name).or_default().insert(at.start);
    }

    fn has(&self, name: &str, within: Span) -> bool {
        let places = self.0.get(name);
        places.is_some_and(|places| places.range(within.start..within.end).next().is_some())
    }
}

/// The variable that `expr` assigns to, whole or in part, or takes the address of.
fn changed_variable<'a>(expr: &Expr<'a>) -> Option<&'a str> {
    let mut place = match &*expr.kind {
        ExprKind::Assign { target, .. } => target,
        ExprKind::Unary { operator: "++" | "--" | "&", operand } => operand,
        _ => return None,
    };
    while let ExprKind::Member { object, .. } = &*place.without_parentheses().kind {
        place = object;
    }
    place.as_name()
}

fn add_names<'a>(statement: &Statement<'a>, names: &mut BTreeSet<&'a str>) {
    for expression in statement.expressions() {
        expression.walk(&mut |expr| {
            if let ExprKind::Name(name) = *expr.kind {
                names.insert(name);
            }
        });
    }
}

fn kept_name(name: &str) -> String {
    format!("halide_ze_kept_{name}")
}

/// The text that goes round one stretch.
#[derive(Default)]
struct Wrapping {
    /// Before the loop: uniform variables, and the arrays of those that are kept.
    hoisted: String,
    /// At the start and at the end of each role's turn.
    loads: String,
    stores: String,
}

struct Folder<'f, 'a> {
    source: &'a str,
    roles: u32,
    barriers: &'f [Span],
    mentions: Places<'a>,
    changes: Places<'a>,
    visible: HashMap<&'a str, Variable>,
    edits: &'f mut Edits,
}

pub(super) fn rewrite<'a>(
    source: &'a str,
    kernel: &Function<'a>,
    body: &Block<'a>,
    barriers: &[Span],
    roles: u32,
    edits: &mut Edits,
) -> Result<(), Obstacle> {
    let mut mentions = Places::default();
    let mut changes = Places::default();
    body.walk_expressions(&mut |expr| {
        if let ExprKind::Name(name) = *expr.kind {
            mentions.add(name, expr.span);
        } else if let Some(name) = changed_variable(expr) {
            changes.add(name, expr.span);
        }
    });
    edits.insert(body.span.start + 1, "\n const uint halide_ze_item = get_local_id(0);\n");
    let visible = HashMap::new();
    let mut folder = Folder { source, roles, barriers, mentions, changes, visible, edits };
    for parameter in &kernel.parameters {
        let is_scalar = !parameter.ty.is_pointer && parameter.ty.numeric().is_some();
        let variable = if is_scalar { Variable::Uniform } else { Variable::Memory };
        folder.declare_unchanging(parameter.name, variable, body.span)?;
    }
    folder.block(body)
}

impl<'a> Folder<'_, 'a> {
    fn has_barrier(&self, span: Span) -> bool {
        let next = self.barriers.partition_point(|barrier| barrier.start < span.start);
        self.barriers.get(next).is_some_and(|barrier| barrier.start < span.end)
    }

    /// A name that hid another would clash with the declaration that loads the other.
    fn declare(&mut self, name: &'a str, variable: Variable) -> Result<(), Obstacle> {
        match self.visible.insert(name, variable) {
            None => Ok(()),
            Some(_) => Err(Obstacle::Variable(name.into())),
        }
    }

    /// Declares a variable that the roles share, so that none of them may change it.
    fn declare_unchanging(
        &mut self,
        name: &'a str,
        variable: Variable,
        scope: Span,
    ) -> Result<(), Obstacle> {
        if self.changes.has(name, scope) {
            return Err(Obstacle::Variable(name.into()));
        }
        self.declare(name, variable)
    }

    fn block(&mut self, block: &Block<'a>) -> Result<(), Obstacle> {
        let mut rest = &block.statements[..];
        while !rest.is_empty() {
            let length = rest.iter().take_while(|each| !self.has_barrier(each.span)).count();
            let (stretch, after) = rest.split_at(length);
            self.stretch(stretch, block.span.end)?;
            let Some((frame, after)) = after.split_first() else { break };
            self.frame(frame)?;
            rest = after;
        }
        for statement in &block.statements {
            if let StatementKind::Declaration(declared) = &statement.kind {
                self.visible.remove(declared.name);
            }
        }
        Ok(())
    }

    /// A barrier, or a statement with one inside.
    fn frame(&mut self, statement: &Statement<'a>) -> Result<(), Obstacle> {
        let is_barrier = |expr: &Expr| expr.as_call().is_some_and(|(name, _)| name == BARRIER);
        match &statement.kind {
            StatementKind::Expr(call) if is_barrier(call) => self.load_first_role(statement),
            StatementKind::Block(block) => self.block(block),
            _ if statement.expressions().any(|expr| self.has_barrier(expr.span)) => {
                Err(Obstacle::ForeignCall(BARRIER.into()))
            }
            StatementKind::If { .. } => {
                self.load_first_role(statement)?;
                statement.blocks().try_for_each(|block| self.block(block))
            }
            StatementKind::For { counter, body, .. } => {
                self.load_first_role(statement)?;
                self.declare_unchanging(counter.name, Variable::Uniform, body.span)?;
                self.block(body)?;
                self.visible.remove(counter.name);
                Ok(())
            }
            _ => Err(Obstacle::ForeignCall(BARRIER.into())),
        }
    }

    /// Gives the head of a loop or branch the first role's values. The loop's body must leave them
    /// alone, since they are loaded once.
    fn load_first_role(&mut self, statement: &Statement<'a>) -> Result<(), Obstacle> {
        let mut names = BTreeSet::new();
        add_names(statement, &mut names);
        let mut loads = String::new();
        for name in names {
            let Some(load) = self.load(name, "0") else { continue };
            let in_force = match statement.kind {
                StatementKind::If { ref condition, .. } => condition.span,
                _ => statement.span,
            };
            if self.changes.has(name, in_force) {
                return Err(Obstacle::Variable(name.into()));
            }
            loads += &load;
        }
        if !loads.is_empty() {
            self.edits.insert(statement.span.start, format!("{{\n{loads}"));
            self.edits.insert(statement.span.end, "\n}\n");
        }
        Ok(())
    }

    /// The declaration that gives a kept variable's name its meaning for one role.
    fn load(&self, name: &str, role: &str) -> Option<String> {
        let kept = kept_name(name);
        match self.visible.get(name)? {
            Variable::Kept(ty) => Some(format!("{ty} {name} = {kept}[{role}];\n")),
            Variable::KeptArray(ty) => Some(format!("__private {ty} *{name} = {kept}[{role}];\n")),
            _ => None,
        }
    }

    /// Statements with no barrier, in a block that ends at `scope_end`.
    fn stretch(&mut self, statements: &[Statement<'a>], scope_end: usize) -> Result<(), Obstacle> {
        let (Some(first), Some(last)) = (statements.first(), statements.last()) else {
            return Ok(());
        };
        let span = first.span.through(last.span);
        let mut wrapping = self.reload(statements, span);
        let mut has_work = false;
        for statement in statements {
            match &statement.kind {
                StatementKind::Directive => {}
                StatementKind::Declaration(declared) if self.is_uniform(declared, scope_end) => {
                    self.declare(declared.name, Variable::Uniform)?;
                    wrapping.hoisted += statement.span.text(self.source);
                    wrapping.hoisted += "\n";
                    self.edits.replace(statement.span, "");
                }
                StatementKind::Declaration(declared) => {
                    let later = Span { start: span.end, end: scope_end };
                    self.declare_for_each_role(statement, declared, later, &mut wrapping)?;
                    has_work = true;
                }
                _ => has_work = true,
            }
        }
        self.wrap(span, wrapping, has_work);
        Ok(())
    }

    /// Loads the kept variables that a stretch names, and stores those that it changes.
    fn reload(&self, statements: &[Statement<'a>], span: Span) -> Wrapping {
        let mut names = BTreeSet::new();
        for statement in statements {
            statement.walk(&mut |inner| add_names(inner, &mut names));
        }
        let mut wrapping = Wrapping::default();
        for name in names {
            wrapping.loads.extend(self.load(name, ROLE));
            let is_kept = matches!(self.visible.get(name), Some(Variable::Kept(_)));
            if is_kept && self.changes.has(name, span) {
                wrapping.stores += &format!("{}[{ROLE}] = {name};\n", kept_name(name));
            }
        }
        wrapping
    }

    /// Whether every item gives this variable the same value, wherever in its stretch that is done.
    fn is_uniform(&self, declared: &Declaration, scope_end: usize) -> bool {
        let (Some(value), None) = (&declared.value, &declared.length) else { return false };
        let scope = Span { start: declared.span.start, end: scope_end };
        let mut is_uniform = !declared.ty.is_pointer && !self.changes.has(declared.name, scope);
        value.walk(&mut |expr| {
            is_uniform &= match *expr.kind {
                ExprKind::Name(name) => {
                    self.visible.get(name).is_none_or(|&variable| variable == Variable::Uniform)
                }
                ExprKind::Call { function, .. } => function != LOCAL_ID,
                _ => true,
            }
        });
        is_uniform
    }

    fn declare_for_each_role(
        &mut self,
        statement: &Statement,
        declared: &Declaration<'a>,
        later: Span,
        wrapping: &mut Wrapping,
    ) -> Result<(), Obstacle> {
        let name = declared.name;
        let obstacle = || Obstacle::Variable(name.into());
        if declared.ty.is_local() {
            return Err(obstacle());
        }
        if !self.mentions.has(name, later) {
            return self.declare(name, Variable::Passing);
        }
        let ty = declared.ty.numeric().filter(|_| !declared.ty.is_pointer).ok_or_else(obstacle)?;
        let kept = kept_name(name);
        let roles = self.roles;
        let Some(length) = &declared.length else {
            wrapping.hoisted += &format!("{ty} {kept}[{roles}];\n");
            wrapping.stores += &format!("{kept}[{ROLE}] = {name};\n");
            return self.declare(name, Variable::Kept(ty));
        };
        let length = length.span.text(self.source).parse::<u32>().ok();
        let length = length.filter(|&n| n > 0 && declared.value.is_none()).ok_or_else(obstacle)?;
        // Halide reaches an array through pointers to vectors, so each role's row is aligned for the
        // widest that fits in it.
        let widest = 1 << length.ilog2().min(4);
        let row = (length as usize).next_multiple_of(widest);
        let alignment = widest * ty.size();
        wrapping.hoisted +=
            &format!("{ty} {kept}[{roles}][{row}] __attribute__((aligned({alignment})));\n");
        self.declare(name, Variable::KeptArray(ty))?;
        self.edits.replace(statement.span, self.load(name, ROLE).unwrap_or_default());
        Ok(())
    }

    fn wrap(&mut self, span: Span, wrapping: Wrapping, has_work: bool) {
        let Wrapping { hoisted, loads, stores } = wrapping;
        self.edits.insert(span.start, format!("\n{hoisted}"));
        if !has_work {
            return;
        }
        let roles = self.roles;
        let hint = if roles <= MOST_ROLES_UNROLLED { "#pragma unroll\n" } else { "" };
        let opening = format!(
            "{hint}for (uint {ROLE} = 0; {ROLE} < {roles}; {ROLE}++) {{\n\
             const uint halide_ze_item = {ROLE} * get_local_size(0) + get_local_id(0);\n\
             if (halide_ze_item < halide_ze_items) {{\n{loads}"
        );
        self.edits.insert(span.start, opening);
        self.edits.insert(span.end, format!("\n{stores}}}}}\n"));
    }
}
