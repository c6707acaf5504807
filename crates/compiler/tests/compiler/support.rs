//! What the tests share.

use halide_ze_compiler::ir::MemoryId;
use halide_ze_compiler::types::Numeric;
use halide_ze_compiler::{Abilities, Form, Liberty, Mapping, ModuleText, Source, Storage};
use proptest::test_runner::{Config, RngSeed};
use std::sync::Arc;

pub const ABLE: Abilities = Abilities { fp16: true, fp64: true, correct_rounding: true };

/// The line by which a text is known as Halide's.
pub const HALIDES: &str = "/*OpenCL C x86-64-linux-opencl*/\n";

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make a longer run, or another one.
pub fn seeded() -> Config {
    let default = Config::default();
    let rng_seed = match default.rng_seed {
        RngSeed::Random => RngSeed::Fixed(1),
        chosen => chosen,
    };
    Config { rng_seed, failure_persistence: None, ..default }
}

pub fn read(text: &str) -> Source {
    Source::new(text, Liberty::Repair)
}

/// The module of all its kernels.
pub fn whole(source: &Source, form: &Form, abilities: Abilities) -> ModuleText {
    source.module(&Vec::from_iter(0..source.signatures().len()), form, abilities).unwrap()
}

pub fn repaired(text: &str, abilities: Abilities) -> ModuleText {
    whole(&read(text), &Form::default(), abilities)
}

/// The form with these [words](Form::words), with blanks between them. A tuning is in JSON.
pub fn form(words: &str) -> Form {
    let mut form = Form::default();
    for word in words.split_whitespace() {
        match (word, word.strip_prefix("fold")) {
            ("unaligned", _) => form.unaligned = true,
            ("split", _) => form.mapping = Mapping::Split,
            (_, Some(roles)) => form.mapping = Mapping::Fold { roles: roles.parse().unwrap() },
            _ if word.starts_with('{') => {
                form.mapping = Mapping::Tuned(Arc::new(serde_json::from_str(word).unwrap()));
            }
            ("checked", _) => form.checked = true,
            _ => add_storage(word, &mut form.storage)
                .unwrap_or_else(|| panic!("no form is called {word}")),
        }
    }
    form
}

fn add_storage(word: &str, storage: &mut Storage) -> Option<()> {
    let name = word.trim_end_matches(|c: char| c.is_ascii_digit());
    match (name, word[name.len()..].parse::<usize>()) {
        ("sliced", _) => storage.in_slices = true,
        ("shared", Ok(array)) => storage.shared_arrays.push(MemoryId::from_index(array as u32)),
        ("spread", at) => storage.spread_heap = at.ok(),
        (_, at) => {
            let element = Numeric::named(name.strip_suffix("-buffer")?)?;
            storage.dense_textures.push((at.ok()?, element.scalar));
        }
    }
    Some(())
}
