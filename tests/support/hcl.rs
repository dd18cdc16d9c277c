//! A sound pair, and edits to it.

use std::fmt;

pub const REQUIREMENT: &str =
    "terraform {\n  required_providers {\n    eksspot = { source = \"terraform.local/eksspot/eksspot\" }\n  }\n}\n";
pub const ADDRESS: &str = "eksspot_node_group_pair.main";
pub const ROLE: &str = "arn:aws:iam::111122223333:role/nodes";

/// The pair that most tests begin with. It draws no finding from any rule.
pub fn pair() -> PairHcl {
    PairHcl::default()
        .with(&format!(
            "cluster_name = \"shop\"; name = \"apps\"; node_role_arn = \"{ROLE}\"; subnet_ids = [\"subnet-0a\", \
             \"subnet-0b\"]"
        ))
        .on_demand(r#"instance_types = ["t3.medium"]; min_size = 2; max_size = 3"#)
        .spot(
            r#"instance_types = ["m5.large", "m5a.large", "m6i.large"]; min_size = 0; desired_size = 2; max_size = 6"#,
        )
        .spot(r#"labels = { workload = "spot" }; taint { key = "workload"; value = "spot"; effect = "NO_SCHEDULE" }"#)
}

/// Each edit replaces the arguments and blocks that it names. `; ` stands for a line break.
#[derive(Clone, Default)]
pub struct PairHcl {
    top: Body,
    on_demand: Body,
    spot: Body,
}

#[derive(Clone, Default)]
struct Body(Vec<String>);

impl PairHcl {
    /// Edits the top level. A half's block replaces that half, unless it holds `# ...` as the rules' examples do.
    pub fn with(mut self, text: &str) -> Self {
        let (halves, rest): (Vec<_>, Vec<_>) =
            statements(text).into_iter().partition(|it| ["on_demand", "spot"].contains(&name_of(it)));
        self.top.merge(rest);
        for block in halves {
            let half = if name_of(&block) == "spot" { &mut self.spot } else { &mut self.on_demand };
            if !block.contains("# ...") {
                half.0.clear();
            }
            half.merge(statements(&block[block.find('{').unwrap() + 1..block.rfind('}').unwrap()]));
        }
        self
    }

    pub fn on_demand(mut self, text: &str) -> Self {
        self.on_demand.merge(statements(text));
        self
    }

    pub fn spot(mut self, text: &str) -> Self {
        self.spot.merge(statements(text));
        self
    }

    pub fn spot_without(mut self, name: &str) -> Self {
        self.spot.0.retain(|statement| name_of(statement) != name);
        self
    }

    pub fn spot_only(self) -> Self {
        PairHcl { on_demand: Body::default(), ..self }
    }

    pub fn on_demand_only(self) -> Self {
        PairHcl { spot: Body::default(), ..self }
    }

    pub fn undrained(self) -> Self {
        self.with("drain { enabled = false }")
    }

    /// The resource, followed by other blocks.
    pub fn and(&self, text: &str) -> String {
        format!("{self}\n{}\n", statements(text).join("\n"))
    }

    pub fn named(&self, label: &str) -> String {
        let block = |name: &str, Body(body): &Body| {
            if body.is_empty() { String::new() } else { format!("{name} {{\n{}\n}}\n", body.join("\n")) }
        };
        format!(
            "resource \"eksspot_node_group_pair\" \"{label}\" {{\n{}\n{}{}}}\n",
            self.top.0.join("\n"),
            block("on_demand", &self.on_demand),
            block("spot", &self.spot)
        )
    }
}

impl fmt::Display for PairHcl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.named("main"))
    }
}

impl Body {
    fn merge(&mut self, statements: Vec<String>) {
        self.0.retain(|old| !statements.iter().any(|new| name_of(new) == name_of(old)));
        self.0.extend(statements);
    }
}

fn name_of(statement: &str) -> &str {
    statement.split_whitespace().next().unwrap_or_default()
}

/// Splits text into whole arguments and blocks, with every brace ending or starting a line.
pub fn statements(text: &str) -> Vec<String> {
    let mut statements = Vec::new();
    let mut current = String::new();
    let mut depth = 0;
    for line in text
        .replace("; ", "\n")
        .replace("{ ", "{\n")
        .replace(" }", "\n}")
        .lines()
        .filter(|line| !line.trim().is_empty())
    {
        current += line;
        depth += line.matches(['{', '[', '(']).count() as i32 - line.matches(['}', ']', ')']).count() as i32;
        if depth == 0 {
            statements.push(std::mem::take(&mut current));
        } else {
            current.push('\n');
        }
    }
    statements
}
