//! Each item remembers its own first bad access, and one item reports its own at the kernel's end.
//!
//! The claim to the report is apart from the report, since the host reads that and some GPUs have no
//! atomics on host memory.

use super::variables::{load_word, place_at, store_word, variable};
use crate::ir::{Builder, Comparison, Extra, Id, MemoryId, Statement, Value};
use crate::types::Scalar;

/// The words of a report that tell the access. The rest tell the item.
const WORDS_OF_ACCESS: usize = 5;

/// Makes the variable that holds the item's first bad access, as the first words of a report.
pub fn no_fault_yet(builder: &mut Builder) -> MemoryId {
    let first_fault = variable(builder, Scalar::Long.times(WORDS_OF_ACCESS));
    let zero = builder.int(0);
    (0..WORDS_OF_ACCESS).for_each(|word| store_word(builder, first_fault, word, zero));
    first_fault
}

/// Remembers a bad access, unless the item has made one before.
pub fn note_fault(
    builder: &mut Builder,
    first_fault: MemoryId,
    words: impl Iterator<Item = Value>,
) {
    let is_first = compare_site(builder, first_fault, Comparison::Equal);
    builder.when(Some(is_first), |builder| {
        for (word, value) in words.enumerate() {
            store_word(builder, first_fault, word, value);
        }
    });
}

/// Compares the site of the item's first bad access with 0, which stands for none.
fn compare_site(builder: &mut Builder, first_fault: MemoryId, comparison: Comparison) -> Value {
    let (site, none) = (load_word(builder, first_fault, 0), builder.number(Scalar::Long, 0));
    builder.compare(comparison, site, none)
}

/// Appends the end of the kernel, where the first item to claim the report fills it in.
pub fn report_first_fault(builder: &mut Builder, first_fault: MemoryId) {
    let [claim, report] = [(Extra::Claim, Scalar::Int), (Extra::Report, Scalar::Long)]
        .map(|(extra, ty)| builder.kernel.extra_buffer(extra, ty));
    let token = builder.kernel.extra(Extra::Token, Scalar::Int);
    let has_failed = compare_site(builder, first_fault, Comparison::NotEqual);
    builder.when(Some(has_failed), |builder| {
        let (holder, old) = (variable(builder, Scalar::Long.into()), builder.bound(Scalar::Int));
        let body = builder.block(|builder| store_word(builder, holder, 0, old));
        let place = place_at(builder, claim, 0, Scalar::Int.into());
        builder.push(Statement::AtomicUpdate { place, old, body, new: token });
        let (holder, token) = (load_word(builder, holder, 0), builder.convert(token, Scalar::Long));
        let is_first = builder.compare(Comparison::NotEqual, holder, token);
        builder.when(Some(is_first), |builder| {
            let mut words = Vec::new();
            for word in 0..WORDS_OF_ACCESS {
                words.push(load_word(builder, first_fault, word));
            }
            for id in [Id::Local, Id::Group] {
                words.extend([0, 1, 2].map(|axis| builder.id(id, axis)));
            }
            words.push(builder.id(Id::LocalSize, 0));
            for (word, value) in words.into_iter().enumerate() {
                store_word(builder, report, word, value);
            }
        });
    });
}
