//! Finds every ordering, fence and step in a source file, and puts each behind a switch.

use std::ops::Range;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// A statement that calls one of these is a step of a protocol, and is left out. Most of the
/// permits' state lies under a lock, where no ordering could be weakened.
const STEPS: &[&str] = &[
    "await_permit",
    "await_places",
    "close_if_done",
    "expect_wake",
    "notify_everywhere",
    "notify_fork_of",
    "notify_forks",
    "notify_pending",
    "notify_waiters",
    "serve_ready",
    "set_wants_work",
    "start_searching",
    "stop_searching",
    "unpark",
    "wake_successors",
];

/// One way to weaken one site.
pub struct Mutant {
    pub line: usize,
    /// File, function and change. It has no line number, so that it outlasts edits elsewhere.
    pub name: String,
    bytes: Range<usize>,
    /// Empty for a step.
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
        let discard = if site[0].replacement.is_empty() { "_ = " } else { "" };
        switched += &format!("{{ {discard}{} }})", &text[bytes.clone()]);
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
        let (mut tokens, mut statement) = (tokens.into_iter(), Vec::new());
        while let Some(token) = tokens.next() {
            match &token {
                TokenTree::Punct(mark) if mark.as_char() == ';' => {
                    self.leave_out(&std::mem::take(&mut statement));
                }
                TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
                    statement.clear()
                }
                _ => statement.push(token.clone()),
            }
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
                    let outer = self.function.clone();
                    self.walk(group.stream(), std::mem::take(&mut path).ends_with("fence"));
                    self.function = outer;
                }
                _ => path.clear(),
            }
        }
    }

    fn leave_out(&mut self, statement: &[TokenTree]) {
        let words: Vec<_> = statement.iter().map(TokenTree::to_string).collect();
        let ([first @ TokenTree::Ident(_), .., last @ TokenTree::Group(_)], [.., called, _]) =
            (statement, words.as_slice())
        else {
            return;
        };
        let is_step = STEPS.contains(&called.as_str()) || words.concat() == "Permits::fence()";
        if is_step && !words.iter().any(|word| ["=", "return"].contains(&word.as_str())) {
            let bytes = first.span().byte_range().start..last.span().byte_range().end;
            self.add(&format!("{called}>nothing"), String::new(), bytes, first.span().start().line);
        }
    }

    fn add(&mut self, change: &str, replacement: String, bytes: Range<usize>, line: usize) {
        let mut name = format!("{} {} {change}", self.file, self.function);
        let earlier = self.found.iter().filter(|other| other.name.starts_with(&name)).count();
        if earlier > 0 {
            name += &format!(" #{}", earlier + 1);
        }
        self.found.push(Mutant { line, name, bytes, replacement });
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
            self.add(&format!("{last}>{to}"), replacement, bytes.clone(), line);
        }
    }
}
