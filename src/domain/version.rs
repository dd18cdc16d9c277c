//! Kubernetes versions, and the releases of EKS's images.

use std::fmt;

/// The N of Kubernetes 1.N.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Minor(pub u32);

impl Minor {
    pub fn parse(version: &str) -> Option<Minor> {
        let minor = Minor(version.strip_prefix("1.")?.parse().ok()?);
        (minor.to_string() == version).then_some(minor)
    }

    /// The version in a release. Bottlerocket's is a version of the OS, and names none.
    pub fn of_release(release: &str) -> Option<Minor> {
        ReleaseForm::of(release).filter(|form| *form != ReleaseForm::Bottlerocket)?;
        release.strip_prefix("1.")?.split(['.', '-']).next()?.parse().ok().map(Minor)
    }
}

impl fmt::Display for Minor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}

/// How a family of images names its releases. [`ReleaseForm::example`] shows each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReleaseForm {
    AmazonLinux,
    Bottlerocket,
    Windows,
}

impl ReleaseForm {
    pub const ALL: [ReleaseForm; 3] = [ReleaseForm::AmazonLinux, ReleaseForm::Bottlerocket, ReleaseForm::Windows];

    pub fn of(release: &str) -> Option<ReleaseForm> {
        let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
        let is_date = |date: &str| date.len() == 8 && date.starts_with("20") && is_number(date);
        let (version, build) = release.split_once('-').filter(|(version, _)| version.split('.').all(is_number))?;
        match version.split('.').count() {
            3 if is_date(build) => Some(ReleaseForm::AmazonLinux),
            3 if build.len() == 8 && build.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                Some(ReleaseForm::Bottlerocket)
            }
            2 if build.contains('.') && is_date(&build.replace('.', "")) => Some(ReleaseForm::Windows),
            _ => None,
        }
    }

    pub fn example(self) -> &'static str {
        match self {
            ReleaseForm::AmazonLinux => "1.31.3-20250103",
            ReleaseForm::Bottlerocket => "1.34.0-18d04e52",
            ReleaseForm::Windows => "1.31-2025.01.15",
        }
    }
}

impl fmt::Display for ReleaseForm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            ReleaseForm::AmazonLinux => "Amazon Linux",
            ReleaseForm::Bottlerocket => "Bottlerocket",
            ReleaseForm::Windows => "Windows",
        })
    }
}
