//! Finding the file and line of an argument. A plan has neither, so the configuration's own files are parsed.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use hcl_edit::Span;
use hcl_edit::structure::{Body, Structure};
use serde_json::value::RawValue;

use super::input::read_text;
use super::paths::shown;
use super::planned::Planned;
use crate::domain::field::{Origin, PathStep};
use crate::domain::finding::Place;

const MOST_BYTES: usize = 64 << 20;
const ENDINGS: [&str; 4] = [".tf", ".tofu", ".tf.json", ".tofu.json"];
/// How far JSON is outlined: from `resource` down to an argument of a block in a block.
const DEEPEST: usize = 6;

/// Each folder is read when a finding first points into it.
pub struct Sources {
    root: PathBuf,
    folders: HashMap<PathBuf, Vec<(String, Outline)>>,
}

/// Blocks and arguments by name. A block's labels are levels of their own, as they are in JSON.
#[derive(Default)]
struct Outline {
    line: u64,
    occurrences: usize,
    members: HashMap<String, Outline>,
}

impl Sources {
    pub fn new(root: PathBuf) -> Sources {
        Sources { root, folders: HashMap::new() }
    }

    /// For a resource in a remote module, the call of that module. `None` if the files are not at hand.
    pub fn place(&mut self, planned: &Planned, origin: &Origin) -> Option<Place> {
        let mut folder = self.root.clone();
        for step in &planned.declaration.as_ref()?.path {
            let source = step.call.source.replace('\\', "/");
            if !source.starts_with("./") && !source.starts_with("../") {
                return self.find(&folder, &["module", step.name], &[]);
            }
            folder.push(source);
        }
        let arguments =
            origin.0.iter().filter_map(|step| if let PathStep::Argument(name) = step { Some(*name) } else { None });
        self.find(&folder, &["resource", planned.resource.kind, &planned.resource.name], &Vec::from_iter(arguments))
    }

    /// The line of the innermost of `arguments` that can be found in a block, or else of the block itself.
    fn find(&mut self, folder: &Path, block: &[&str], arguments: &[&str]) -> Option<Place> {
        let files = self.folders.entry(folder.to_owned()).or_insert_with(|| outlines(folder));
        files.iter().find_map(|(file, outline)| {
            let mut nearest = block.iter().try_fold(outline, |outline, name| outline.members.get(*name))?;
            for name in arguments {
                let Some(inner) = nearest.only(name) else { break };
                nearest = inner;
            }
            Some(Place { file: file.clone(), line: nearest.line })
        })
    }
}

/// The files that the CLI reads in a folder. Override files come last, so that a resource's own file is found first.
pub fn configuration_files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.retain(|name| !name.starts_with('.') && ENDINGS.iter().any(|end| name.ends_with(end)));
    names.sort_by_cached_key(|name| (name.contains("override."), name.clone()));
    names.into_iter().map(|name| folder.join(name)).collect()
}

/// A file that cannot be parsed is skipped, and findings about its resources then have no file and line.
fn outlines(folder: &Path) -> Vec<(String, Outline)> {
    let read = |path: PathBuf| {
        let (text, mut outline) = (read_text(&path, MOST_BYTES).ok()?, Outline::default());
        let breaks: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
        let line_of = |offset: usize| breaks.partition_point(|at| *at < offset) as u64 + 1;
        match path.extension()?.to_str()? {
            "json" => outline.add_json(&text, &|part| line_of(part.as_ptr().addr() - text.as_ptr().addr()), 0),
            _ => outline.add_hcl(&text.parse().ok()?, &line_of),
        }
        Some((shown(&path), outline))
    };
    configuration_files(folder).into_iter().filter_map(read).collect()
}

impl Outline {
    /// Notes one more occurrence of a name. The first gives the line.
    fn member(&mut self, name: &str, line: u64) -> &mut Outline {
        let member = self.members.entry(name.to_owned()).or_insert_with(|| Outline { line, ..Outline::default() });
        member.occurrences += 1;
        member
    }

    /// `None` for a repeated block too. A plan sorts `taint` blocks, so their order does not say which one is meant.
    fn only(&self, name: &str) -> Option<&Outline> {
        let dynamic = self.members.get("dynamic").and_then(|it| it.members.get(name));
        match (self.members.get(name), dynamic) {
            (Some(only), None) | (None, Some(only)) if only.occurrences == 1 => Some(only),
            _ => None,
        }
    }

    fn add_hcl(&mut self, body: &Body, line_of: &dyn Fn(usize) -> u64) {
        for structure in body {
            let line = line_of(structure.span().unwrap_or_default().start);
            match structure {
                Structure::Attribute(attribute) => _ = self.member(&attribute.key, line),
                Structure::Block(block) => {
                    let labels = block.labels.iter().map(|label| label.as_str());
                    let inner =
                        labels.fold(self.member(&block.ident, line), |outline, label| outline.member(label, line));
                    inner.add_hcl(&block.body, line_of);
                }
            }
        }
    }

    /// In Terraform's JSON syntax, a list of objects may stand wherever an object may.
    fn add_json(&mut self, text: &str, line_of: &dyn Fn(&str) -> u64, depth: usize) {
        if depth > DEEPEST {
            return;
        }
        for (name, value) in serde_json::from_str::<HashMap<String, &RawValue>>(text).unwrap_or_default() {
            self.member(&name, line_of(value.get())).add_json(value.get(), line_of, depth + 1);
        }
        for element in serde_json::from_str::<Vec<&RawValue>>(text).unwrap_or_default() {
            self.add_json(element.get(), line_of, depth + 1);
        }
    }
}
