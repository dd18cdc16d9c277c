//! From the command line to an exit code.

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;
use tokio::runtime::Runtime;

use super::arguments::{Arguments, Command};
use super::{audit, check, formats};
use crate::report::harmless;

const FOUND_ERRORS: u8 = 1;
/// clap exits with the same code for a wrong command line.
const COULD_NOT_RUN: u8 = 2;

pub fn run(runtime: fn() -> io::Result<Runtime>) -> ExitCode {
    let command = Arguments::parse().command;
    let (result, output, plan) = match &command {
        Command::Check(it) => (check::check(it), &it.output, it.plan.to_str().filter(|path| *path != "-")),
        Command::Audit(it) => {
            (runtime().map_err(|error| error.to_string()).and_then(|on| audit::audit(it, on)), &it.output, None)
        }
    };
    let written = result.and_then(|audit| {
        let is_ok = audit.verdict().is_ok();
        // anstream strips the colours unless standard output is a terminal and NO_COLOR is unset.
        match anstream::stdout().write_all(formats::write(audit, output, plan).as_bytes()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(format!("Cannot write the result: {error}")),
            _ => Ok(is_ok),
        }
    });
    match written {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(FOUND_ERRORS),
        Err(problem) => {
            // `eprintln!` would panic, and so change the exit code, if standard error cannot be written.
            _ = writeln!(io::stderr(), "error: {}", Vec::from_iter(problem.lines().map(harmless)).join("\n"));
            ExitCode::from(COULD_NOT_RUN)
        }
    }
}
