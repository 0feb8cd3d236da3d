//! Rules that the library's own source keeps: the order of its modules, and how it names options.

use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

const LIB: &str = include_str!("../../src/lib.rs");
/// Any module may use these.
const LOWEST: [&str; 3] = ["Error", "Result", "Message"];

/// The path from `src` and the text of each file of the library, but for `lib.rs`.
fn sources() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = Vec::new();
    let mut pending = vec![root.clone()];
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension() == Some("rs".as_ref()) && path != root.join("lib.rs") {
            let text = fs::read_to_string(&path).unwrap();
            sources.push((path.strip_prefix(&root).unwrap().to_owned(), text));
        }
    }
    assert!(sources.len() > modules().len());
    sources
}

fn tokens(stream: TokenStream) -> Vec<TokenTree> {
    stream.into_iter().collect()
}

/// Whether a token is this word or punctuation mark.
fn is(token: &TokenTree, text: &str) -> bool {
    match token {
        TokenTree::Ident(word) => word == text,
        TokenTree::Punct(mark) => text.chars().eq([mark.as_char()]),
        _ => false,
    }
}

/// The modules of `lib.rs`, in order.
fn modules() -> Vec<String> {
    let lib = tokens(LIB.parse().unwrap());
    lib.windows(2).filter(|pair| is(&pair[0], "mod")).map(|pair| pair[1].to_string()).collect()
}

/// The module or crate that `crate::name` comes from.
fn home_of(name: &str) -> String {
    if modules().iter().any(|module| module == name) {
        return name.to_owned();
    }
    for export in LIB.split("pub use ").skip(1) {
        let (path, _) = export.split_once(';').unwrap();
        let words: Vec<_> = path.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        if words.contains(&name) {
            return words[0].to_owned();
        }
    }
    panic!("`crate::{name}` is no module or export of lib.rs");
}

/// Adds the names that a path takes from the crate's root, if it starts `depth` modules below that.
fn follow_path(path: &[TokenTree], depth: usize, names: &mut Vec<String>) {
    match path {
        [TokenTree::Group(group), ..] if group.delimiter() == Delimiter::Brace => {
            for branch in tokens(group.stream()).split(|token| is(token, ",")) {
                follow_path(branch, depth, names);
            }
        }
        [word, colon, _, rest @ ..] if is(word, "crate") && is(colon, ":") => {
            follow_path(rest, 0, names);
        }
        [word, colon, _, rest @ ..] if is(word, "super") && is(colon, ":") => {
            follow_path(rest, depth - 1, names);
        }
        [name, ..] if depth == 0 => names.push(name.to_string()),
        _ => {}
    }
}

/// Adds the names that some code, `depth` modules below the crate's root, takes from there.
fn find_root_names(code: &[TokenTree], depth: usize, names: &mut Vec<String>) {
    for (at, token) in code.iter().enumerate() {
        if let TokenTree::Group(group) = token {
            let is_module = at >= 2 && is(&code[at - 2], "mod");
            find_root_names(&tokens(group.stream()), depth + usize::from(is_module), names);
        } else if is(token, "crate") || is(token, "super") {
            follow_path(&code[at..], depth, names);
        }
    }
}

/// The names that the file at `path` takes from modules that come after its own.
fn later_imports(path: &Path, text: &str) -> Vec<String> {
    let module_path = path.with_extension("");
    let parts: Vec<_> = module_path.iter().filter(|&part| part != "mod").collect();
    let modules = modules();
    let own = modules.iter().position(|module| parts[0] == module.as_str()).unwrap();
    let later = &modules[own + 1..];

    let mut names = Vec::new();
    find_root_names(&tokens(text.parse().unwrap()), parts.len(), &mut names);
    names.retain(|name| !LOWEST.contains(&name.as_str()) && later.contains(&home_of(name)));
    names
}

#[test]
fn a_module_imports_only_from_those_before_it() {
    for (path, text) in sources() {
        let names = later_imports(&path, &text);
        assert!(names.is_empty(), "{} imports {names:?} from a later module", path.display());
    }
}

#[test]
fn every_way_to_import_from_a_later_module_is_found() {
    let cases: [(&str, &str, &[&str]); 9] = [
        ("table/a.rs", "use crate::read::Data;", &["read"]),
        (
            "table/a.rs",
            "use crate::{Error, text::quoted, Data, model::{a, b}};",
            &["Data", "model"],
        ),
        ("table/a.rs", "fn f() { g(crate::Training::default()) }", &["Training"]),
        ("table/a.rs", "use super::super::Schema;", &["Schema"]),
        ("table/mod.rs", "use super::{text, train};", &["train"]),
        ("table/mod.rs", "mod tests { use super::*; use super::super::read; }", &["read"]),
        ("table/a.rs", "use super::Matrix; pub(crate) use super::read;", &[]),
        ("text.rs", "use crate::{Error, Message, Result};", &[]),
        ("text.rs", "/// See [`crate::Model`].\nfn f() {}", &[]),
    ];
    for (path, text, expected) in cases {
        assert_eq!(later_imports(Path::new(path), text), expected, "{text}");
    }
}

/// The strings in some code that have two dashes before a letter or a placeholder.
fn spelled_options(code: TokenStream) -> Vec<String> {
    let mut found = Vec::new();
    for token in code {
        match token {
            TokenTree::Group(group) => {
                let is_doc = tokens(group.stream()).first().is_some_and(|first| is(first, "doc"));
                if !is_doc {
                    found.extend(spelled_options(group.stream()));
                }
            }
            TokenTree::Literal(literal) => {
                let text = literal.to_string();
                let starts_name = |c: char| c.is_ascii_alphabetic() || c == '{';
                if text.split("--").skip(1).any(|rest| rest.starts_with(starts_name)) {
                    found.push(text);
                }
            }
            _ => {}
        }
    }
    found
}

#[test]
fn only_the_flag_module_spells_an_option() {
    for (path, text) in sources() {
        let found = spelled_options(text.parse().unwrap());
        assert_eq!(
            !found.is_empty(),
            path == Path::new("flag.rs"),
            "{}: {found:?}",
            path.display()
        );
    }
}

#[test]
fn a_spelled_option_is_found_in_strings_and_not_in_comments() {
    let count = |code: &str| spelled_options(code.parse().unwrap()).len();
    assert_eq!(count(r#"fn f() { fail("add --shuffle"); format!("--{name}"); }"#), 2);
    assert_eq!(count("/// As with `--shuffle`.\nfn f() { \"a -- b\" } // --shuffle"), 0);
}
