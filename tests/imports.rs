//! In every crate, the modules import one way: in no circle, and never from a layer above their own.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Within each folder, from the bottom up. A module may import only from the rows before its own, so
/// those that share a row do not know each other. A module in no row is checked for circles only.
type Layers = &'static [(&'static str, &'static [&'static [&'static str]])];

const LIBRARY: Layers = &[
    ("", &[&["abi"], &["error"], &["plan"], &["ze"], &["runtime"], &["ffi"]]),
    (
        "runtime",
        &[
            &["state", "handles"],
            &["diagnostics"],
            &["submit"],
            &["memory"],
            &["kernel"],
            &["tuner"],
            &["reports"],
            &["device"],
            &["pinned"],
            &["transfer"],
            &["buffer"],
            &["pipeline"],
            &["lifecycle"],
        ],
    ),
    ("ffi", &[&["common"], &["halide", "cl", "api"]]),
];

const BRIDGE: Layers =
    &[("", &[&["argument"], &["cl", "checks"], &["objects"], &["engine"], &["api"], &["testing"]])];

/// A module's path from the crate's root.
type Module = Vec<String>;

/// Stands for the items in a folder's own `mod.rs`.
const OWN_ITEMS: &str = "mod.rs";

#[derive(Default)]
struct File {
    /// Every path in the file, as it is written.
    paths: Vec<Vec<String>>,
    /// The paths of its `pub use` declarations.
    exports: Vec<Vec<String>>,
}

fn is_word(token: Option<&TokenTree>, word: &str) -> bool {
    matches!(token, Some(TokenTree::Ident(ident)) if ident == word)
}

fn is_mark(token: Option<&TokenTree>, mark: char) -> bool {
    matches!(token, Some(TokenTree::Punct(punct)) if punct.as_char() == mark)
}

/// The paths that start at the first token, with braces multiplied out, and how many tokens they take.
fn paths_at(tokens: &[TokenTree]) -> (Vec<Vec<String>>, usize) {
    match tokens {
        [TokenTree::Ident(name), rest @ ..] => {
            let continues = is_mark(rest.first(), ':') && is_mark(rest.get(1), ':');
            if !continues {
                return (vec![vec![name.to_string()]], 1);
            }
            let (mut paths, taken) = paths_at(&rest[2..]);
            paths.iter_mut().for_each(|path| path.insert(0, name.to_string()));
            (paths, taken + 3)
        }
        [TokenTree::Group(group), ..] if group.delimiter() == Delimiter::Brace => {
            let inner: Vec<_> = group.stream().into_iter().collect();
            let items = inner.split(|token| is_mark(Some(token), ','));
            (items.filter(|item| !item.is_empty()).flat_map(|item| paths_at(item).0).collect(), 1)
        }
        _ => (vec![vec!["*".into()]], 0),
    }
}

impl File {
    /// Reads tokens, not syntax, so that it sees into macros too.
    fn scan(&mut self, stream: TokenStream) {
        let tokens: Vec<_> = stream.into_iter().collect();
        let before = |at: usize, steps: usize| tokens.get(at.checked_sub(steps)?);
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            let mut taken = 1;
            match token {
                TokenTree::Group(_) if is_word(before(at, 2), "mod") => {}
                TokenTree::Group(group) => self.scan(group.stream()),
                TokenTree::Ident(_) => {
                    let paths;
                    (paths, taken) = paths_at(&tokens[at..]);
                    let public = is_word(before(at, 2), "pub") || is_word(before(at, 3), "pub");
                    let exported = public && is_word(before(at, 1), "use");
                    let list = if exported { &mut self.exports } else { &mut self.paths };
                    list.extend(paths.into_iter().filter(|path| path.len() > 1));
                }
                _ => {}
            }
            at += taken;
        }
    }
}

#[derive(Default)]
struct Crate(BTreeMap<Module, File>);

impl Crate {
    fn add(&mut self, module: &str, source: &str) {
        let mut file = File::default();
        file.scan(source.parse().expect("Rust source"));
        self.0.insert(module.split_terminator('/').map(String::from).collect(), file);
    }

    /// Tests may import what they like, so they are left out.
    fn add_folder(&mut self, folder: &Path, prefix: &str) {
        for entry in folder.read_dir().unwrap() {
            let path = entry.unwrap().path();
            let name = path.file_stem().unwrap().to_str().unwrap();
            if name == "tests" {
                continue;
            }
            if path.is_dir() {
                self.add_folder(&path, &format!("{prefix}{name}/"));
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let own = if ["mod", "lib", "main"].contains(&name) { "" } else { name };
                self.add(&format!("{prefix}{own}"), &std::fs::read_to_string(&path).unwrap());
            }
        }
    }

    /// The module of this crate that defines what `path` names, if any.
    fn resolve(&self, from: &Module, path: &[String]) -> Option<Module> {
        let mut module = from.clone();
        for (at, name) in path.iter().enumerate() {
            let child = [&module[..], std::slice::from_ref(name)].concat();
            match name.as_str() {
                "crate" => module.clear(),
                "super" => _ = module.pop(),
                "self" => {}
                _ if self.0.contains_key(&child) => module = child,
                _ if at == 0 => return None,
                _ => {
                    let export = self.0[&module].exports.iter().find(|it| it.last() == Some(name));
                    return export.and_then(|path| self.resolve(&module, path)).or(Some(module));
                }
            }
        }
        Some(module)
    }

    /// Each import, as one between two parts of the innermost folder that holds both of its ends.
    fn imports(&self) -> BTreeSet<Import> {
        let mut imports = BTreeSet::new();
        for (from, file) in &self.0 {
            let used = file.paths.iter().filter_map(|path| self.resolve(from, path));
            // A folder that passes on its own parts' items does not depend on them.
            let passed_on = file.exports.iter().filter_map(|path| self.resolve(from, path));
            for to in used.chain(passed_on.filter(|to| !to.starts_with(from))) {
                let depth = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
                let part = |module: &Module| module.get(depth).cloned().unwrap_or(OWN_ITEMS.into());
                let folder = from[..depth].join("/");
                imports.insert(Import { folder, from: part(from), to: part(&to) });
            }
        }
        imports.retain(|import| import.from != import.to);
        imports
    }

    fn faults(&self, layers: Layers) -> Vec<String> {
        let imports = self.imports();
        let fault = |import: &Import| {
            let why = match import {
                _ if import.crosses_layers(layers) => "which is not in a layer below it",
                _ if import.leads_back(&imports) => "in a circle",
                _ => return None,
            };
            Some(format!("in src/{}, {} imports {}, {why}", import.folder, import.from, import.to))
        };
        imports.iter().filter_map(fault).collect()
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Import {
    folder: String,
    from: String,
    to: String,
}

impl Import {
    fn crosses_layers(&self, layers: Layers) -> bool {
        let row = |name: &str| {
            let (_, rows) = layers.iter().find(|(folder, _)| *folder == self.folder)?;
            rows.iter().position(|row| row.contains(&name))
        };
        row(&self.from).zip(row(&self.to)).is_some_and(|(from, to)| to >= from)
    }

    fn leads_back(&self, all: &BTreeSet<Import>) -> bool {
        let mut reached = BTreeSet::new();
        let mut unvisited = vec![&self.to];
        while let Some(part) = unvisited.pop() {
            if reached.insert(part) {
                let onward = all.iter().filter(|it| it.folder == self.folder && it.from == *part);
                unvisited.extend(onward.map(|import| &import.to));
            }
        }
        reached.contains(&self.from)
    }
}

fn faults_of(package: &Path, layers: Layers) -> Vec<String> {
    let mut found = Crate::default();
    found.add_folder(&package.join("src"), "");
    for (folder, rows) in layers {
        for name in rows.concat() {
            let module: Module =
                folder.split_terminator('/').chain([name]).map(Into::into).collect();
            assert!(found.0.contains_key(&module), "a layer names {module:?}, which is no module");
        }
    }
    found.faults(layers).iter().map(|fault| format!("{}: {fault}", package.display())).collect()
}

#[test]
fn imports_run_one_way() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut faults = faults_of(root, LIBRARY);
    for entry in root.join("crates").read_dir().unwrap() {
        let package = entry.unwrap().path();
        faults.extend(faults_of(&package, if package.ends_with("bridge") { BRIDGE } else { &[] }));
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn circles_and_upward_imports_are_found() {
    let mut sample = Crate::default();
    sample.add("", "");
    sample.add("plan", "pub use a::First; pub(crate) use b::Second;");
    sample.add("plan/a", "use super::{Second, c};");
    sample.add("plan/b", "macro_rules! first { () => { $crate::plan::a::First }; }");
    sample.add("plan/c", "fn f() { crate::ze::call() } // super::a\nmod tests { use super::a; }");
    sample.add("ze", "");
    let expected = [
        "in src/, plan imports ze, which is not in a layer below it",
        "in src/plan, a imports b, in a circle",
        "in src/plan, b imports a, in a circle",
    ];
    assert_eq!(sample.faults(LIBRARY), expected);
}
