//! The workloads of `check --manifests`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::input::{name, read_text};
use super::planned::PlannedCluster;
use super::sources::shown;
use crate::audit::{Audit, NOT_CHECKED};
use crate::domain::finding::{Finding, Place};
use crate::domain::fleet::Member;
use crate::domain::known::{CannotTell, Known};
use crate::domain::text::counted;
use crate::rules::Policy;
use crate::workloads::{self, InputError, MAX_BYTES, Nodes};

/// Adds where they would run on a cluster's groups.
pub fn assess(paths: &[PathBuf], cluster: &PlannedCluster, policy: &Policy, audit: &mut Audit) -> Result<(), String> {
    let files = paths.iter().map(|path| files_in(path)).collect::<Result<Vec<_>, _>>()?.concat();
    let (mut texts, mut size) = (Vec::new(), 0);
    for file in &files {
        let text = read_text(file, MAX_BYTES)?;
        size += text.len();
        if size > MAX_BYTES {
            return Err(format!("The manifests are over the limit of {} MiB together.", MAX_BYTES >> 20));
        }
        texts.push(text);
    }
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

/// Groups go by what their owner calls them, or by address where that would not tell them apart.
fn nodes_of(cluster: &PlannedCluster) -> Known<Vec<Nodes>> {
    let (mut taken, mut all) = (BTreeSet::new(), Vec::new());
    for planned in &cluster.resources {
        if planned.is_either {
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

/// A folder stands for the YAML and JSON files in and below it, less what is hidden and Kustomize's own.
fn files_in(path: &Path) -> Result<Vec<PathBuf>, String> {
    fn below(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().to_lowercase();
            let is_manifest = [".yaml", ".yml", ".json"].iter().any(|end| name.ends_with(end));
            match entry.file_type()?.is_dir() {
                _ if name.starts_with('.') || name.starts_with("kustomization.") => {}
                true => files.extend(below(&entry.path())?),
                false => files.extend(is_manifest.then(|| entry.path())),
            }
        }
        files.sort();
        Ok(files)
    }
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let files = below(path).map_err(|error| format!("Cannot read {}: {error}", path.display()))?;
    if files.is_empty() { Err(format!("{} holds no YAML or JSON file.", path.display())) } else { Ok(files) }
}
