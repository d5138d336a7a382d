//! The options of a run, which `check` and `test` share.

use std::path::PathBuf;

use scrutineer::checks::Selection;
use scrutineer::{DeviceKind, Options, Shard};

use super::setup::{Setup, device};

pub(super) const PATTERNS: &str =
    "A PATTERN is a check's exact name, or a group such as `hot_path` or `determinism.*`.";

/// The choice of checks, which `soak` has too.
#[derive(clap::Args)]
pub(super) struct Patterns {
    /// Run only these checks
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    only: Vec<String>,
    /// Report these checks as skipped
    #[arg(long, value_name = "PATTERN[=REASON]")]
    skip: Vec<String>,
    /// Fail these checks if they are skipped
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    require: Vec<String>,
}

impl Patterns {
    pub(super) fn selection(self) -> Selection {
        let (only, skip, require) = (self.only, with_reasons(&self.skip).collect(), self.require);
        Selection { only, skip, require, ..Selection::default() }
    }
}

#[derive(clap::Args)]
pub(super) struct Run {
    #[command(flatten)]
    patterns: Patterns,
    /// Expect this check to fail
    #[arg(long, value_name = "CHECK[=REASON]")]
    expect_failure: Vec<String>,
    /// Check only on this device [default: all that are present]
    #[arg(long, value_delimiter = ',', value_parser = device())]
    device: Vec<DeviceKind>,
    /// Envs in a batch [default: 8, or one for each input file]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    envs: Option<usize>,
    /// Steps that a component is taken through, or the most for an environment [default: 32, or
    /// until episodes end]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    steps: Option<usize>,
    /// The first seed of the first batch, and of the second [default: 11,1009]
    #[arg(long, value_name = "A[,B]", value_delimiter = ',', allow_negative_numbers = true)]
    seed: Vec<u64>,
    #[command(flatten)]
    setup: Setup,
    /// Report a failure as it was found, and not at its smallest
    #[arg(long)]
    no_shrink: bool,
    /// Run only small batches, and name the checks that this leaves out
    #[arg(long)]
    quick: bool,
    /// Also check that the seeds that `record` saved in this file still give the same
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    /// Plugins to check at once [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<usize>,
    /// Run only part I of N of the subjects, for `merge` to join
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

/// Each of the names before an `=`, with the reason after it.
fn with_reasons(entries: &[String]) -> impl Iterator<Item = (String, String)> {
    entries.iter().flat_map(|entry| {
        let (names, reason) = entry.split_once('=').unwrap_or((entry, ""));
        names.split(',').map(|name| (name.to_owned(), reason.to_owned()))
    })
}

impl Run {
    pub(super) fn options(self) -> Options {
        let mut options = self.setup.options();
        options.checks = self.patterns.selection();
        options.checks.expect_failure = with_reasons(&self.expect_failure).collect();
        options.devices = self.device;
        options.envs = self.envs;
        options.steps = self.steps;
        options.seeds = self.seed;
        options.no_shrink = self.no_shrink;
        options.quick = self.quick;
        options.against = self.against;
        options.shard = self.shard;
        options.jobs = self.jobs;
        options
    }
}
