//! Paths as findings give them.

use std::env;
use std::path::{Component, Path, PathBuf};

/// Relative to the current folder, unless the path is absolute and lies outside that folder.
pub fn shown(path: &Path) -> String {
    let here = env::current_dir().unwrap_or_default();
    let full = absolute(path);
    let levels_up = here.ancestors().position(|folder| full.starts_with(folder)).unwrap_or_default();
    match here.ancestors().nth(levels_up).and_then(|folder| full.strip_prefix(folder).ok()) {
        Some(below) if levels_up == 0 || path.is_relative() => {
            format!("{}{}", "../".repeat(levels_up), below.display())
        }
        _ => full.display().to_string(),
    }
}

/// GitHub takes a path from the repository's root, even in a step that has a `working-directory`.
pub fn for_github(file: &str) -> String {
    let root = env::var_os("GITHUB_WORKSPACE").and_then(|root| Path::new(&root).canonicalize().ok());
    let full = absolute(Path::new(file));
    match root.and_then(|root| full.strip_prefix(root).ok()) {
        Some(below) => below.display().to_string(),
        None => shown(Path::new(file)),
    }
}

/// The result has no `.` or `..`, which CI systems do not resolve. Symbolic links are left as they are.
fn absolute(path: &Path) -> PathBuf {
    let mut full = PathBuf::new();
    for component in env::current_dir().unwrap_or_default().join(path).components() {
        match component {
            Component::ParentDir => _ = full.pop(),
            component => full.push(component),
        }
    }
    full
}
