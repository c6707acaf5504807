//! What holds for any text. The golden files are the kernels that get damaged.

use crate::golden;
use crate::support::{ABLE, HALIDES, form, read, repaired, seeded, whole};
use halide_ze_compiler::ir::verify;
use halide_ze_compiler::{Abilities, Form, Launch, Mapping, Processor, Script, Source, read_back};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use std::ops::Range;
use std::sync::LazyLock;

static KERNELS: LazyLock<Vec<String>> =
    LazyLock::new(|| golden::files().into_iter().map(|file| file.before).collect());

/// The forms of a kernel that has a module to itself.
const FORMS: [&str; 7] = [
    "split",
    "split unaligned",
    "fold2",
    "fold8 unaligned",
    "split checked",
    "sliced spread0",
    "fold2 checked sliced",
];

/// One of the optimiser's forms, picked by `variety`.
fn tuned_form(source: &Source, at: usize, variety: usize) -> Option<Form> {
    let ints =
        source.signatures()[at].parameters.iter().filter(|it| it.is_int).map(|_| 5).collect();
    let sample = Launch { groups: [3, 2, 1], group: [8, 2, 1], local_bytes: 1024, ints };
    let processors = [Processor::Cpu { vector_bytes: 32 }, Processor::Gpu { largest_group: 256 }];
    let tuning = source.forced_tuning(at, &sample, processors[variety % 2], variety as u64)?;
    Some(Form {
        mapping: Mapping::Tuned(tuning.into()),
        unaligned: variety.is_multiple_of(3),
        checked: variety.is_multiple_of(5),
        ..Form::default()
    })
}

/// Runs everything that reads a text.
fn exercise(text: &str) -> Result<(), TestCaseError> {
    let source = read(text);
    let module = whole(&source, &Form::default(), Abilities { fp16: false, ..ABLE });
    let changes_text = module.repairs.iter().any(|each| each.kind.to_string() != "strict float");
    prop_assert_eq!(changes_text, module.text != text);
    let unaligned = |source: &Source| whole(source, &form("unaligned"), ABLE).text;
    let restored = Source::with_summary(text, source.summary().clone());
    prop_assert_eq!(unaligned(&restored), unaligned(&source));
    for at in 0..source.signatures().len() {
        let Ok(kernel) = source.kernel(at) else { continue };
        prop_assert_eq!(verify(kernel), Ok(()));
        prop_assert!(source.group_rewrite(at).is_ok() || kernel.items_cooperate());
        let script =
            Script { groups: [3, 2, 1], group: [4, 2, 1], shared_bytes: 9, arguments: vec![6; 9] };
        source.verdict(at, &script);
        source.habits(at, &script);
        let forms = FORMS.map(form).into_iter().chain(tuned_form(&source, at, text.len()));
        let modules = forms.filter_map(|form| source.module(&[at], &form, ABLE).ok());
        for printed in modules.map(|module| module.text).chain(source.canonical_text(at)) {
            let printed = &printed[printed.find("__kernel void halide_ze_kernel").unwrap()..];
            let again = read_back(printed).map_err(|why| why.to_string());
            prop_assert_eq!(again.and_then(|all| verify(&all[0])), Ok(()), "{}", printed);
        }
    }
    Ok(())
}

/// Where the words and signs of a kernel are, from its head on.
fn tokens(text: &str) -> Vec<Range<usize>> {
    let is_of_a_word = |c: u8| c.is_ascii_alphanumeric() || b"_:".contains(&c);
    let is_of_an_operator = |c: u8| b"<>=!&|+-/".contains(&c);
    let joins = |&a: &u8, &b: &u8| {
        is_of_a_word(a) && is_of_a_word(b) || is_of_an_operator(a) && is_of_an_operator(b)
    };
    let mut end = 0;
    let all = text.as_bytes().chunk_by(joins).map(|token| {
        end += token.len();
        end - token.len()..end
    });
    let start = text.find("__kernel").unwrap_or(0);
    all.filter(|token| token.start >= start && !text[token.clone()].trim().is_empty()).collect()
}

/// Tokens of one class can stand for each other, which mostly leaves a text that parses.
fn class(token: &str) -> u8 {
    match token.as_bytes()[0] {
        b'_' | b'0'..=b'9' => 0,
        _ if halide_ze_compiler::types::Numeric::named(token).is_some() => 1,
        b'a'..=b'z' => 2,
        b'(' | b')' | b'[' | b']' | b'{' | b'}' | b';' | b',' | b'.' => 3,
        _ => 4,
    }
}

#[test]
fn every_form_of_a_golden_kernel_is_read_back() {
    KERNELS.iter().for_each(|text| exercise(text).unwrap());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_is_read(text in "[ -~\né]{0,200}") {
        exercise(&format!("{HALIDES}kernel void k({text}"))?;
    }

    #[test]
    fn a_damaged_kernel_is_read(
        mut text in select(&KERNELS[..]),
        changes in prop::collection::vec((any::<Index>(), any::<Index>(), 0..3usize), 1..4),
    ) {
        for (place, replacement, copies) in changes {
            let tokens = tokens(&text);
            let new = format!("{} ", &text[replacement.get(&tokens).clone()]).repeat(copies);
            text.replace_range(place.get(&tokens).clone(), &new);
        }
        exercise(&text)?;
    }

    #[test]
    fn a_kernel_with_other_names_types_or_operators_is_read(
        mut text in select(&KERNELS[..]),
        other in select(&KERNELS[..]),
        changes in prop::collection::vec((any::<Index>(), any::<Index>()), 1..4),
    ) {
        for (place, replacement) in changes {
            let mut places = tokens(&text);
            places.retain(|place| class(&text[place.clone()]) != 3);
            let place = place.get(&places).clone();
            let both = [&text, &other].map(|it| tokens(it).into_iter().map(|token| &it[token]));
            let mut alike = Vec::from_iter(both.into_iter().flatten());
            alike.retain(|token| class(token) == class(&text[place.clone()]));
            let new = replacement.get(&alike).to_string();
            text.replace_range(place, &new);
        }
        exercise(&text)?;
    }

    #[test]
    fn comments_and_blanks_change_no_repair(
        place in any::<Index>(),
        filler in select(&[" ", "\n\t", "/* } */", "// ;\n"][..]),
    ) {
        let text = include_str!("../golden/many_repairs_at_once.cl");
        let text = &text[text.find(HALIDES).unwrap()..text.find("// ====").unwrap()];
        let at = place.get(&tokens(text)).start;
        let expected = repaired(text, ABLE).repairs;
        prop_assert!(expected.len() > 12);
        let padded = [&text[..at], filler, &text[at..]].concat();
        prop_assert_eq!(repaired(&padded, ABLE).repairs, expected);
    }
}
