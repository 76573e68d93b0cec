//! Finds every ordering and fence in a source file, and puts each behind a switch.

use std::ops::Range;

use proc_macro2::{TokenStream, TokenTree};

/// One way to weaken one site.
pub struct Mutant {
    /// Relative to `src`.
    pub file: String,
    pub line: usize,
    /// File, function and change. It has no line number, so that it outlasts edits elsewhere.
    pub name: String,
    bytes: Range<usize>,
    replacement: String,
}

/// Adds the file's mutants to `all`, and returns its text with a switch for each: the one whose
/// index is in `LEAFCUTTER_MUTANT` takes effect.
pub fn instrument(file: &str, text: &str, all: &mut Vec<Mutant>) -> Result<String, String> {
    let tokens = text.parse().map_err(|error| format!("{file}: {error}"))?;
    let mut scan = Scan { file, function: String::new(), found: Vec::new() };
    scan.walk(tokens, false);

    let (mut switched, mut copied, mut index) = (String::new(), 0, all.len());
    for site in scan.found.chunk_by(|a, b| a.bytes == b.bytes) {
        let bytes = site[0].bytes.clone();
        switched += &text[copied..bytes.start];
        switched += "(";
        for Mutant { replacement, .. } in site {
            switched += &format!("if crate::sys::mutant::is({index}) {{ {replacement} }} else ");
            index += 1;
        }
        switched += &format!("{{ {} }})", &text[bytes.clone()]);
        copied = bytes.end;
    }
    all.extend(scan.found);
    Ok(switched + &text[copied..])
}

struct Scan<'a> {
    file: &'a str,
    function: String,
    found: Vec<Mutant>,
}

impl Scan<'_> {
    fn walk(&mut self, tokens: TokenStream, in_fence: bool) {
        // The path that ends at the current token, and where it starts.
        let (mut path, mut start) = (String::new(), 0);
        let mut tokens = tokens.into_iter();
        while let Some(token) = tokens.next() {
            match token {
                TokenTree::Ident(word) if word == "use" => {
                    // An import ends at its semicolon, and a `use<..>` bound at its bracket.
                    tokens.find(|token| matches!(token.to_string().as_str(), ";" | ">"));
                }
                TokenTree::Ident(word) => {
                    if path == "fn" {
                        self.function = word.to_string();
                    }
                    if !path.ends_with("::") {
                        (path, start) = (String::new(), word.span().byte_range().start);
                    }
                    path += &word.to_string();
                    let bytes = start..word.span().byte_range().end;
                    self.weaken(&path, in_fence, bytes, word.span().start().line);
                }
                TokenTree::Punct(mark) if mark.as_char() == ':' => path.push(':'),
                TokenTree::Group(group) => {
                    self.walk(group.stream(), std::mem::take(&mut path).ends_with("fence"));
                }
                _ => path.clear(),
            }
        }
    }

    fn weaken(&mut self, path: &str, in_fence: bool, bytes: Range<usize>, line: usize) {
        let mut segments = path.rsplit("::");
        let (last, parent) = (segments.next().unwrap_or(path), segments.next());
        let weaker: &[&str] = match (parent.unwrap_or("Ordering"), last) {
            ("Ordering", "SeqCst") if in_fence => &["AcqRel"],
            // Loom treats a `SeqCst` load or store almost as it does the next weaker one.
            ("Ordering", "SeqCst" | "Acquire" | "Release") => &["Relaxed"],
            ("Ordering", "AcqRel") => &["Acquire", "Release"],
            ("barrier", "light" | "heavy") => &["nothing"],
            _ => &[],
        };
        for &to in weaker {
            let replacement = match to {
                "nothing" => "|| ()".into(),
                order => format!("crate::sys::atomic::Ordering::{order}"),
            };
            let mut name = format!("{} {} {last}>{to}", self.file, self.function);
            let earlier = self.found.iter().filter(|other| other.name.starts_with(&name)).count();
            if earlier > 0 {
                name += &format!(" #{}", earlier + 1);
            }
            let (file, bytes) = (self.file.into(), bytes.clone());
            self.found.push(Mutant { file, line, name, bytes, replacement });
        }
    }
}
