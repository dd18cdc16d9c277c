//! Findings as text for a person: the verdict first, and then each kind of finding once, the worst first.

use std::collections::BTreeSet;

use crate::domain::finding::{Finding, Level};
use crate::domain::text::{abridged, counted, indent, join, printable};

const WIDTH: usize = 110;
/// A brief report goes on giving errors of one kind in full until that kind has taken this many lines.
const LINES_FOR_ERRORS: usize = 8;
const MOST_NAMES: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// The first finding of each kind, and the names of the others.
    Brief,
    Full,
}

impl Detail {
    /// The limit on the length of a list: `most` in a brief report, and none in a full one.
    pub fn at_most(self, most: usize) -> usize {
        if self == Detail::Brief { most } else { usize::MAX }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verdict {
    errors: usize,
    warnings: usize,
}

impl Verdict {
    pub fn of<'a>(findings: impl Iterator<Item = &'a Finding> + Clone) -> Verdict {
        let count = |level| findings.clone().filter(|finding| finding.level == level).count();
        Verdict { errors: count(Level::Error), warnings: count(Level::Warning) }
    }

    pub fn is_ok(self) -> bool {
        self.errors == 0
    }

    pub fn is_clean(self) -> bool {
        self.is_ok() && self.warnings == 0
    }
}

/// `scope` says what was looked at, and the paragraphs of `summary` follow the verdict. Kinds of one level keep the
/// order in which they first come.
pub fn report(scope: &str, summary: &[String], findings: &[&Finding], detail: Detail) -> String {
    let verdict = Verdict::of(findings.iter().copied());
    let (errors, warnings) = (counted(verdict.errors, "error"), counted(verdict.warnings, "warning"));
    let headline = format!("{}: {scope}, {errors}, {warnings}.", if verdict.is_ok() { "OK" } else { "NOT OK" });

    let mut kinds: Vec<Vec<&Finding>> = Vec::new();
    for finding in findings {
        match kinds.iter_mut().find(|kind| (kind[0].level, kind[0].code) == (finding.level, finding.code)) {
            Some(kind) => kind.push(finding),
            None => kinds.push(vec![finding]),
        }
    }
    kinds.sort_by_key(|kind| kind[0].level);
    let opening = [headline].into_iter().chain(summary.iter().map(|paragraph| wrapped(paragraph, WIDTH)));
    let paragraphs: Vec<String> = opening.chain(kinds.iter().map(|kind| of_one_kind(kind, detail))).collect();
    paragraphs.join("\n\n").lines().map(|line| harmless(line) + "\n").collect()
}

fn of_one_kind(findings: &[&Finding], detail: Detail) -> String {
    let first = findings[0];
    let mut text = format!("{} [{}] {}", first.level, first.code, printable(&first.title));
    let (mut said, mut others) = (BTreeSet::new(), Vec::new());
    for finding in findings {
        let has_room = first.level == Level::Error && text.lines().take(LINES_FOR_ERRORS).count() < LINES_FOR_ERRORS;
        if detail == Detail::Full || said.is_empty() || (has_room && !said.contains(&finding.message)) {
            said.insert(&finding.message);
            text += &format!("\n  {}\n{}", whereabouts(finding), indent(&indent(&in_full(finding))));
        } else {
            others.push(finding);
        }
    }
    if !others.is_empty() {
        others.dedup_by_key(|finding| &finding.subject);
        let names = join(abridged(others.into_iter().map(|finding| printable(&finding.subject)), MOST_NAMES));
        text += &format!("\n{}", indent(&wrapped(&format!("Likewise: {names}"), WIDTH - 2)));
    }
    text
}

fn whereabouts(Finding { subject, place, .. }: &Finding) -> String {
    printable(&place.as_ref().map_or(subject.clone(), |place| format!("{subject} ({}:{})", place.file, place.line)))
}

fn in_full(finding: &Finding) -> String {
    let fix = Some(finding.fix.to_string()).filter(|fix| !fix.is_empty()).map(|fix| format!("\nFix: {fix}"));
    wrapped(&format!("{}{}", finding.message, fix.unwrap_or_default()), WIDTH - 4)
}

/// Indented lines are tables or code, and stay whole. Names stay whole too, so that they can be searched for.
fn wrapped(text: &str, width: usize) -> String {
    let options = textwrap::Options::new(width).break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
    let wrap = |line: &str| if line.starts_with(' ') { line.to_owned() } else { textwrap::fill(line, &options) };
    let mut lines: Vec<String> = Vec::new();
    for line in text.lines() {
        // An empty line is kept only inside code, where it may mean something.
        let is_in_code =
            lines.iter().rfind(|it| !it.is_empty()).is_some_and(|it| it.starts_with(' ')) && line.starts_with(' ');
        if !line.is_empty() && !is_in_code {
            lines.pop_if(|last| last.is_empty());
        }
        lines.push(wrap(line));
    }
    lines.join("\n")
}

/// Changes a line so that neither a terminal nor a CI runner takes users' text in it for a command.
pub fn harmless(line: &str) -> String {
    let line = printable(line).replace("##[", "## [").replace("##vso[", "## vso[");
    if line.trim_start().starts_with("::") { line.replacen("::", ": :", 1) } else { line }
}
