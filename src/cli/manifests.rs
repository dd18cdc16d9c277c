//! The workloads of `check --manifests`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::input::{name, read_text};
use super::paths::shown;
use super::planned::PlannedCluster;
use crate::audit::{Audit, NOT_CHECKED};
use crate::domain::finding::{Finding, Place};
use crate::domain::fleet::Member;
use crate::domain::known::{CannotTell, Known};
use crate::domain::text::counted;
use crate::rules::Policy;
use crate::workloads::{self, InputError, MAX_BYTES, Nodes};

/// Places the workloads in `paths` on a cluster's groups, and adds the findings to `audit`.
pub fn assess(paths: &[PathBuf], cluster: &PlannedCluster, policy: &Policy, audit: &mut Audit) -> Result<(), String> {
    let files = paths.iter().map(|path| files_in(path)).collect::<Result<Vec<_>, _>>()?.concat();
    let texts = read_all(&files)?;
    let inventory =
        workloads::read(&Vec::from_iter(texts.iter().map(String::as_str))).map_err(|error| match error {
            InputError::Malformed { index, position, problem } => {
                format!("{}, {position}: {problem}", name(&files[index]))
            }
            error => error.to_string(),
        })?;
    let Ok(assessment) = nodes_of(cluster).and_then(|groups| workloads::assess(groups, &inventory)) else {
        let message = "Where the workloads run depends on values that are unknown until apply, or sensitive.";
        let finding = NOT_CHECKED.finding("manifests", message, "Check a plan that is made once those exist.");
        audit.findings.extend(policy.settle(finding));
        return Ok(());
    };
    // A `helm template` that fails leaves an empty file, which must not pass for workloads that all fit.
    if assessment.workloads.is_empty() {
        let finding = NOT_CHECKED.finding(
            "manifests",
            "They hold no workload.",
            "Check the command that wrote them, and the path.",
        );
        audit.findings.extend(policy.settle(finding));
    }
    audit.scope += &format!(", {}", counted(assessment.workloads.len(), "workload"));
    audit.summary.extend(workloads::summary(&assessment));
    let shown: Vec<Option<String>> = files.iter().map(|file| (file != Path::new("-")).then(|| shown(file))).collect();
    let placed = |finding: &Finding| {
        let source = assessment.workloads.get(&finding.subject).map(|outcome| outcome.source);
        let place = source.and_then(|(index, line)| Some(Place { file: shown[index].clone()?, line }));
        policy.settle(Finding { place, ..finding.clone() })
    };
    audit.findings.extend(assessment.findings().into_iter().filter_map(placed));
    Ok(())
}

/// Each group is named by its label, or by its address if another group has taken that label.
fn nodes_of(cluster: &PlannedCluster) -> Known<Vec<Nodes>> {
    let (mut taken, mut all) = (BTreeSet::new(), Vec::new());
    for planned in &cluster.resources {
        if planned.has_unknown_capacity {
            return Err(CannotTell::UnknownValue);
        }
        for config in &planned.configs {
            let half = if config.is_half { format!("/{}", config.half.block()) } else { String::new() };
            let short = format!("{}{half}", planned.label);
            let key = if taken.insert(short.clone()) { short } else { format!("{}{half}", config.key) };
            all.push(Nodes::of(key, &Member::new(config, None, &cluster.facts))?);
        }
    }
    Ok(all)
}

fn read_all(files: &[PathBuf]) -> Result<Vec<String>, String> {
    let (mut texts, mut size) = (Vec::new(), 0);
    for file in files {
        let text = read_text(file, MAX_BYTES)?;
        size += text.len();
        if size > MAX_BYTES {
            return Err(format!("The manifests are over the limit of {} MiB together.", MAX_BYTES >> 20));
        }
        texts.push(text);
    }
    Ok(texts)
}

/// A folder stands for the YAML and JSON files in and below it, without hidden files and Kustomize's own.
fn files_in(path: &Path) -> Result<Vec<PathBuf>, String> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let files =
        files_below(path, &mut BTreeSet::new()).map_err(|error| format!("Cannot read {}: {error}", path.display()))?;
    if files.is_empty() { Err(format!("{} holds no YAML or JSON file.", path.display())) } else { Ok(files) }
}

/// Symbolic links are followed, and `visited` keeps a circle of them from going on for ever.
fn files_below(folder: &Path, visited: &mut BTreeSet<PathBuf>) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    if !visited.insert(folder.canonicalize()?) {
        return Ok(files);
    }
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if name.starts_with('.') || name.starts_with("kustomization.") {
            continue;
        }
        let path = entry.path();
        if path.is_dir() {
            files.extend(files_below(&path, visited)?);
        } else if [".yaml", ".yml", ".json"].iter().any(|end| name.ends_with(end)) {
            files.push(path);
        }
    }
    Ok(files)
}
