//! A result as text, JSON, SARIF or GitHub's annotations.

use std::collections::BTreeMap;

use clap::builder::styling::{AnsiColor, Style};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value as Json, json};

use super::arguments::{Format, Output};
use super::paths::for_github;
use crate::audit::Audit;
use crate::domain::finding::{Finding, Level, Place};
use crate::domain::text::printable;
use crate::report::Detail;
use crate::rules;

const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// SARIF points at `plan` for a finding that has no file, since code scanning refuses a result without one.
pub fn write(audit: Audit, output: &Output, plan: Option<&str>) -> String {
    match output.format {
        Format::Text => {
            let mut report = audit.report(output.detail());
            if output.detail() == Detail::Brief && (report.contains("\n  Likewise: ") || report.contains("\n  and ")) {
                report += "\n--all gives each one in full.\n";
            }
            report.lines().map(|line| coloured(line) + "\n").collect()
        }
        Format::Json => format!("{:#}\n", json!(audit.into_answer(output.detail()))),
        Format::Sarif => format!("{:#}\n", sarif(&audit.ranked(), plan)),
        Format::Github => {
            let verdict = audit.report(Detail::Brief).lines().next().unwrap_or_default().to_owned();
            audit.ranked().into_iter().map(annotation).chain([verdict]).map(|line| line + "\n").collect()
        }
    }
}

fn coloured(line: &str) -> String {
    let colours = [
        ("NOT OK", AnsiColor::Red),
        ("OK", AnsiColor::Green),
        ("error", AnsiColor::Red),
        ("warning", AnsiColor::Yellow),
        ("note", AnsiColor::Cyan),
    ];
    let paint = |(word, colour): (&str, AnsiColor)| {
        let rest = line.strip_prefix(word).filter(|rest| rest.starts_with(": ") || rest.starts_with(" ["))?;
        let (bright, bold) = (colour.on_default().bold(), Style::new().bold());
        Some(format!("{bright}{word}{bright:#}{bold}{rest}{bold:#}"))
    };
    colours.into_iter().find_map(paint).unwrap_or_else(|| line.to_owned())
}

fn in_full(finding: &Finding) -> String {
    let fix = Some(finding.fix.to_string()).filter(|fix| !fix.is_empty()).map(|fix| format!("\n\n{fix}"));
    format!("{}\n\n{}{}", finding.subject, finding.message, fix.unwrap_or_default())
}

/// A workflow command of GitHub Actions.
fn annotation(finding: &Finding) -> String {
    let escaped =
        |text: &str| Vec::from_iter(text.split('\n').map(|line| printable(line).replace('%', "%25"))).join("%0A");
    let property = |text: &str| escaped(text).replace(':', "%3A").replace(',', "%2C");
    let place =
        finding.place.as_ref().map(|Place { file, line }| format!("file={},line={line},", property(&for_github(file))));
    format!(
        "::{} {}title={}::{}",
        if finding.level == Level::Note { "notice".to_owned() } else { finding.level.to_string() },
        place.unwrap_or_default(),
        property(&format!("[{}] {}", finding.code, finding.title)),
        escaped(&in_full(finding))
    )
}

/// A log in SARIF 2.1.0.
fn sarif(findings: &[&Finding], plan: Option<&str>) -> Json {
    let rule = |finding: &&Finding| {
        // The title of a rule's finding names one group, so it cannot describe the rule. Other titles are general.
        let (short, full) = rules::find(finding.code)
            .map_or((finding.title.as_str(), finding.title.as_str()), |rule| (rule.code, rule.explanation));
        (
            finding.code,
            json!({"id": finding.code, "shortDescription": {"text": short}, "fullDescription": {"text": full}}),
        )
    };
    let rules: BTreeMap<&str, Json> = findings.iter().map(rule).collect();
    let result = |finding: &&Finding| {
        let mut location = json!({"logicalLocations": [{"fullyQualifiedName": finding.subject, "kind": "resource"}]});
        if let Some((file, line)) = finding.place.as_ref().map(|it| (it.file.as_str(), it.line)).or(plan.zip(Some(1))) {
            location["physicalLocation"] =
                json!({"artifactLocation": {"uri": uri(file)}, "region": {"startLine": line}});
        }
        // In a message, braces mark placeholders and brackets mark links.
        let text = format!("{}: {}", finding.title, in_full(finding));
        let text = text.replace('{', "{{").replace('}', "}}").replace("](", "] (");
        json!({"ruleId": finding.code, "level": finding.level, "message": {"text": text}, "locations": [location]})
    };
    let driver =
        json!({"name": "eksspot", "version": env!("CARGO_PKG_VERSION"), "rules": Vec::from_iter(rules.into_values())});
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": Vec::from_iter(findings.iter().map(result))}],
    })
}

fn uri(file: &str) -> String {
    let path = for_github(file);
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    format!("{scheme}{}", utf8_percent_encode(&path, ESCAPED_IN_PATHS))
}
