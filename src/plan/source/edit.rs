//! Places in a text, and changes to them.

use std::borrow::Cow;

/// A range of bytes in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn text(self, source: &str) -> &str {
        &source[self.start..self.end]
    }

    /// From the start of this span to the end of `last`.
    pub fn through(self, last: Span) -> Span {
        Span { start: self.start, end: last.end }
    }
}

/// Changes to one text, which may be made in any order.
#[derive(Default)]
pub struct Edits(Vec<(Span, String)>);

impl Edits {
    pub fn replace(&mut self, span: Span, text: impl Into<String>) {
        self.0.push((span, text.into()));
    }

    /// Insertions at one place keep their order, and come before a replacement that starts there.
    pub fn insert(&mut self, at: usize, text: impl Into<String>) {
        self.replace(Span { start: at, end: at }, text);
    }

    /// Replaces what `outer` has on either side of `inner`, which stays open to other edits.
    pub fn surround(&mut self, outer: Span, inner: Span, before: &str, after: &str) {
        self.replace(Span { start: outer.start, end: inner.start }, before);
        self.replace(Span { start: inner.end, end: outer.end }, after);
    }

    /// The changed text. An edit that starts inside text that another replaces goes with that text.
    pub fn apply(mut self, source: &str) -> Cow<'_, str> {
        if self.0.is_empty() {
            return Cow::Borrowed(source);
        }
        self.0.sort_by_key(|(span, _)| (span.start, span.end > span.start));
        let mut changed = String::with_capacity(source.len());
        let mut copied = 0;
        for (span, text) in &self.0 {
            if span.start >= copied {
                changed.push_str(&source[copied..span.start]);
                changed.push_str(text);
                copied = span.end;
            }
        }
        changed.push_str(&source[copied..]);
        Cow::Owned(changed)
    }
}
