//! Checks two examples and a built-in, with each check as a test of its own.

use std::process::ExitCode;

use scrutineer::{DeviceKind, Error, Harness, Kit, Target};
use scrutineer_examples::{Maze, Soften};

fn main() -> Result<ExitCode, Error> {
    let kit = Kit::new().device(DeviceKind::Cpu).skip("kernel.compiles", "it is tested elsewhere");
    let polar = kit.open(&Target::Builtin("polar".to_owned()))?;
    Harness::new(kit).plugin(&Maze).plugin(&Soften).library(polar).run()
}
