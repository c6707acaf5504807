//! Faults in Halide's atomic updates. It writes an integer sum as `atomic_add(&f[i],n);`, and any
//! other update as a loop:
//!
//! ```text
//! do {
//!   old_val = ((space T *)f)[i];
//!   new_val = ...;
//! } while(atomic_cmpxchg((volatile space int*)&f[i], old_val, new_val) != old_val);
//! ```

use super::scope::Scope;
use crate::plan::source::edit::{Edits, Span};
use crate::plan::source::syntax::{Element, Expr, ExprKind, Statement, StatementKind};

/// The parts of such a loop.
struct Exchange<'t, 'a> {
    /// The element as the loop reads it.
    read: &'t Expr<'a>,
    /// The element whose address it exchanges.
    exchanged: &'t Expr<'a>,
    condition: Span,
    call: Span,
    /// `old_val` or `old_val.f`, as it is assigned.
    old: &'t Expr<'a>,
    bytes: usize,
}

fn pointee<'t, 'a>(address: &'t Expr<'a>) -> Option<&'t Expr<'a>> {
    match &*address.kind {
        ExprKind::Unary { operator: "&", operand } => Some(operand),
        _ => None,
    }
}

impl<'t, 'a> Exchange<'t, 'a> {
    fn of(statement: &'t Statement<'a>) -> Option<Self> {
        let StatementKind::DoWhile { body, condition } = &statement.kind else { return None };
        let ExprKind::Binary { left: call, .. } = &*condition.kind else { return None };
        let ("atomic_cmpxchg", [address, _, _]) = call.as_call()? else { return None };
        let ExprKind::Cast { ty, operand } = &*address.kind else { return None };
        let first = body.statements.first()?.expressions().next()?;
        let ExprKind::Assign { target: old, value: read, .. } = &*first.kind else { return None };
        Some(Exchange {
            read,
            exchanged: pointee(operand)?,
            condition: condition.span,
            call: call.span,
            old,
            bytes: ty.numeric()?.size(),
        })
    }
}

fn is_private(scope: &Scope, element: &Expr) -> bool {
    let declared = element.as_element().and_then(|element| scope.declaration(element.array));
    declared.is_some_and(|array| array.length.is_some())
}

/// `atomic_cmpxchg` takes 32 bits; the function for 64 is `atom_cmpxchg`.
pub fn wide(scope: &Scope, statement: &Statement, edits: &mut Edits) -> Option<()> {
    let exchange = Exchange::of(statement).filter(|exchange| !is_private(scope, exchange.read))?;
    let start = exchange.call.start;
    let name = Span { start, end: start + "atomic_cmpxchg".len() };
    (exchange.bytes == 8).then(|| edits.replace(name, "atom_cmpxchg"))
}

/// The exchange leaves out the cast that the read has. Shared memory is declared as `int16`, so it
/// exchanges some other element, or none of the allocation's.
pub fn shared(scope: &Scope, statement: &Statement, edits: &mut Edits) -> Option<()> {
    let exchange = Exchange::of(statement).filter(|exchange| !is_private(scope, exchange.read))?;
    let Element { array, cast, .. } = exchange.read.as_element()?;
    let stride = scope.declaration(array)?.ty.numeric()?.size();
    let lacks_cast = cast.is_some() && exchange.exchanged.as_element()?.cast.is_none();
    (lacks_cast && stride != exchange.bytes)
        .then(|| edits.replace(exchange.exchanged.span, scope.text(exchange.read)))
}

/// OpenCL has no atomics on private memory, where no other work-item could interfere.
pub fn private(scope: &Scope, statement: &Statement, edits: &mut Edits) -> Option<()> {
    if let Some(exchange) = Exchange::of(statement) {
        return is_private(scope, exchange.read).then(|| {
            let new = scope.text(exchange.old).replace("old_val", "new_val");
            edits.replace(exchange.condition, "0");
            edits.insert(statement.span.end, format!(" {} = {new};", scope.text(exchange.read)));
        });
    }
    let StatementKind::Expr(call) = &statement.kind else { return None };
    let ("atomic_add" | "atom_add", [address, amount]) = call.as_call()? else { return None };
    let element = pointee(address).filter(|element| is_private(scope, element))?;
    edits.replace(call.span, format!("{} += {}", scope.text(element), scope.text(amount)));
    Some(())
}
