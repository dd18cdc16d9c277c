//! The manual's links, and its tutorial. `xtask docs` writes and checks its reference pages.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use regex_lite::Regex;
use serde_json::json;

use crate::plugin;
use crate::support::control_plane::ControlPlane;
use crate::support::process::spawn;
use crate::support::project::{Project, Run};
use crate::support::repository;
use crate::support::simulator::Simulator;

fn pages(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { pages(&path) } else { vec![path] }).collect()
}

/// Those of a page's headings, as GitHub makes them.
fn anchors(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    let outside_code = text.split("```").step_by(2).flat_map(str::lines);
    let headings = outside_code.filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches('#').trim());
    let is_dropped = |c: char| !c.is_alphanumeric() && c != '-' && c != '_';
    headings.map(|heading| heading.to_lowercase().replace(' ', "-").replace(is_dropped, "")).collect()
}

#[test]
fn every_link_leads_somewhere() {
    let link = Regex::new(r"\]\(([^)#:]*)(?:#([^)]+))?\)").unwrap();
    for page in pages(&repository("docs")).into_iter().chain(["README.md", "CHANGELOG.md"].map(repository)) {
        let text = fs::read_to_string(&page).unwrap();
        for found in link.captures_iter(&text) {
            let target = if found[1].is_empty() { page.clone() } else { page.parent().unwrap().join(&found[1]) };
            let has_anchor = |anchor: &str| anchors(&target).iter().any(|it| it == anchor);
            let is_sound = target.exists() && found.get(2).is_none_or(|anchor| has_anchor(anchor.as_str()));
            assert!(is_sound, "{} has the broken link {}", page.display(), &found[0]);
        }
    }
}

/// Does what the fenced blocks of one step say. A `text` block is the output of the `shell` block before it. Any other
/// block is a file, or a `diff` of one, and names it in a comment on its first line.
fn follow(project: &Project, step: &str) {
    let fenced = step.split("```").skip(1).step_by(2);
    let mut blocks = fenced.map(|block| block.split_once('\n').unwrap()).peekable();
    while let Some((language, body)) = blocks.next() {
        if language == "shell" {
            let shown = blocks.next_if(|(language, _)| *language == "text").map_or("", |(_, shown)| shown);
            run_commands(project, body, shown);
            continue;
        }
        let name = body.lines().next().and_then(|line| line.strip_prefix("# "));
        let name = name.unwrap_or_else(|| panic!("this block names no file:\n{body}"));
        let contents = match language {
            "diff" => patched(&fs::read_to_string(project.path(name)).unwrap(), body),
            _ => body.to_owned(),
        };
        project.file(name, contents);
    }
}

fn patched(contents: &str, diff: &str) -> String {
    let side = |sign: char| Vec::from_iter(diff.lines().filter_map(|line| line.strip_prefix(sign))).join("\n");
    let (old, new) = (side('-'), side('+'));
    assert_eq!(contents.matches(old.as_str()).count(), 1, "this diff does not apply:\n{diff}");
    contents.replace(old.as_str(), &new)
}

/// The output must hold `shown`, wherever its lines break. In that, `...` stands for anything.
fn run_commands(project: &Project, commands: &str, shown: &str) {
    let script = format!("exec 2>&1\n{commands}");
    let run = Run::of(spawn(&mut project.command_of(Path::new("bash"), &["-ec", script.as_str()])));
    let code = i32::from(shown.starts_with("NOT OK"));
    assert_eq!(run.code, Some(code), "{commands}\n{}", run.text);

    let flowing = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let output = flowing(&run.text);
    let mut rest = output.as_str();
    for part in shown.split("...").map(flowing) {
        let found = rest.split_once(part.as_str());
        rest = found.unwrap_or_else(|| panic!("{commands}\ndid not go on to print {part:?}:\n{}", run.text)).1;
    }
}

#[test]
fn the_tutorial_goes_as_it_says() {
    let aws = Simulator::start();
    let workers = json!({
        "instanceTypes": ["m5.large", "m5a.large", "m5.2xlarge"],
        "scalingConfig": {"minSize": 2, "desiredSize": 3, "maxSize": 6},
    });
    aws.world().add_group("workers", workers);
    // Long enough for the provider to log that it waits.
    aws.world().operation_time = Duration::from_millis(1500);
    let cluster = ControlPlane::start(&aws);

    let mut project = Project::mirrored("terraform", plugin(), &aws.url);
    let path = format!("{}:{}", plugin().parent().unwrap().display(), project.env["PATH"]);
    project.set_env("PATH", &path);
    project.set_env("KUBECONFIG", cluster.kubeconfig().to_str().unwrap());
    project.set_env("TF_CLI_ARGS", "-no-color");

    let page = fs::read_to_string(repository("docs/guides/tutorial.md")).unwrap();
    let steps = Vec::from_iter(page.split("\n## ").filter(|section| section.contains("```")));
    let [audit, create, deploy, change_types, clean_up] = steps[..] else { panic!("the tutorial has other steps") };

    follow(&project, audit);
    assert_eq!(aws.world().writes(), [""; 0]);

    follow(&project, create);
    assert_eq!(aws.world().names(), ["apps-on-demand-1", "apps-spot-1", "workers"]);

    follow(&project, deploy);
    cluster.await_ready("web", 4);
    assert_eq!(pods_on(&aws, &cluster, "apps-spot-1"), 4);

    follow(&project, change_types);
    assert_eq!(aws.world().names(), ["apps-on-demand-1", "apps-spot-2", "workers"]);
    assert_eq!((pods_on(&aws, &cluster, "apps-spot-2"), cluster.fewest_ready("web")), (4, 3));

    follow(&project, clean_up);
    assert_eq!(aws.world().names(), ["workers"]);
}

fn pods_on(aws: &Simulator, cluster: &ControlPlane, group: &str) -> usize {
    let instances = aws.world().group(group).instances.clone();
    let pods = cluster.api.list("pods");
    pods.iter().filter(|pod| instances.iter().any(|it| pod["spec"]["nodeName"] == it.node_name())).count()
}
