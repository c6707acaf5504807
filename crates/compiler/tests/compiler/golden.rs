//! Each file in `tests/golden` shows what the compiler makes of one kernel:
//!
//! ```text
//! // What to look for.
//! // form: fold2 unaligned          unless it is the plainest
//! the text before
//! // ======== after
//! // each repair, and the compiler's options
//! the text after
//! ```
//!
//! To write the second halves afresh: `UPDATE_GOLDEN=1 cargo test -p halide-ze-compiler golden`.

use crate::support::{ABLE, form, read, whole};
use halide_ze_compiler::{Form, read_back};
use std::path::{Path, PathBuf};
use std::{env, fs};

const DIVIDER: &str = "// ======== after\n";

pub struct Golden {
    path: PathBuf,
    /// Without the comment that opens the file.
    pub before: String,
    form: Form,
    first_half: String,
    after: String,
}

pub fn files() -> Vec<Golden> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden");
    let mut paths = Vec::from_iter(fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()));
    paths.sort();
    paths.into_iter().map(Golden::open).collect()
}

impl Golden {
    fn open(path: PathBuf) -> Golden {
        let text = fs::read_to_string(&path).unwrap();
        let (first_half, after) = text.split_once(DIVIDER).unwrap_or((&text, ""));
        let words = first_half.lines().find_map(|line| line.strip_prefix("// form:"));
        let lines = first_half.split_inclusive('\n');
        Golden {
            path,
            before: lines.skip_while(|line| line.starts_with("//")).collect(),
            form: form(words.unwrap_or_default()),
            first_half: first_half.into(),
            after: after.into(),
        }
    }

    fn compiled(&self) -> String {
        let source = read(&self.before);
        for at in 0..source.signatures().len() {
            if let Err(why) = source.kernel(at) {
                return format!("// not lowered: {why}\n");
            }
        }
        let module = whole(&source, &self.form, ABLE);
        assert_eq!(read_back(&module.text).err().filter(|_| module.text != self.before), None);
        let repairs = module.repairs.iter();
        let repairs = repairs.map(|each| format!("// repaired: {} ({}x)\n", each.kind, each.count));
        let options = module.options.iter().map(|option| format!("// option: {option}\n"));
        let text = match module.text.find("\n__") {
            Some(start) if module.text != self.before => module.text[start..].trim(),
            _ => "// unchanged",
        };
        repairs.chain(options).collect::<String>() + text + "\n"
    }
}

#[test]
fn each_golden_file_shows_what_the_compiler_does() {
    let files = files();
    assert!(files.len() > 20);
    for file in files {
        println!("{}", file.path.display());
        let compiled = file.compiled();
        if env::var_os("UPDATE_GOLDEN").is_some() {
            fs::write(&file.path, file.first_half + DIVIDER + &compiled).unwrap();
        } else {
            assert!(compiled == file.after, "{} now gives:\n{compiled}", file.path.display());
        }
    }
}
