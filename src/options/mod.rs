//! The options of a run, for the library, the command line and suite files alike.
//!
//! Each option is declared once, in the table below. Its field, its flag, its merging and its place
//! in repeat lines all come from there.

mod flag;
mod repeat;
mod replay;
mod shard;
mod validate;
mod value;

use std::collections::BTreeMap;
use std::path::PathBuf;

use scrutineer_checks::Selection;
use scrutineer_host::DeviceKind;
use serde::{Deserialize, Serialize};

pub(crate) use flag::{Commands, Flag, InRepeat, Syntax};
pub(crate) use repeat::{Origin, Repeat, repeat_inline_test};
pub(crate) use replay::replay_option;
pub use shard::Shard;
pub(crate) use validate::{Batches, MAX_ENVS, MIN_ENVS, STEPS};
pub(crate) use value::{OptionValue, TextValue, parse_count, read_texts};

/// Makes [`Options`] of a list of `field: type = flag;`.
macro_rules! declare_options {
    ($($(#[$attribute:meta])* $field:ident: $type:ty = $flag:expr;)*) => {
        /// The options of a run. [`Kit`](crate::Kit) has a method for each, and unset ones take
        /// defaults.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct Options {
            /// Which checks run, and what is expected of them.
            pub checks: Selection,
            $($(#[$attribute])* pub $field: $type,)*
        }

        impl Options {
            /// Every option, with its flag.
            pub(crate) fn each_mut(&mut self) -> Vec<(Flag, &mut dyn OptionValue)> {
                let mut all = selection_options(&mut self.checks);
                $(all.push(($flag, &mut self.$field));)*
                all
            }

            /// Takes from `weaker` what these options leave unset. Tables are joined key by key,
            /// and a check is required if either requires it.
            pub(crate) fn or(mut self, weaker: &Self) -> Self {
                inherit_selection(&mut self.checks, &weaker.checks);
                $(self.$field.inherit(&weaker.$field);)*
                self
            }
        }
    };
}

declare_options! {
    /// The plugins to check; all if empty.
    subjects: Vec<String> = Flag::new("subject", "NAME", "Use only this plugin of a library");

    /// The devices to check on. If empty: the CPU, any GPU, and for CUDA code the emulator.
    devices: Vec<DeviceKind> =
        Flag::new("device", "DEVICE", "Check only on this device [default: all that suit the plugin]")
            .syntax(Syntax::List)
            .choices(&["cpu", "cuda", "emulated"]);

    /// The size of a batch: 8, or the number of input files.
    envs: Option<usize> =
        Flag::new("envs", "N", "Envs in a batch [default: 8, or one for each input file]")
            .in_repeat(InRepeat::Always);

    /// The steps that a component is taken through: 32. For an environment, the most.
    steps: Option<usize> = Flag::new(
        "steps",
        "N",
        "Steps that a component is taken through, or the most for an environment \
         [default: 32, or until episodes end]",
    )
    .commands(Commands::CheckAndSoak)
    .in_repeat(InRepeat::Always);

    /// A seed and its actions, or `@` and a file that has them, for an environment to take in place
    /// of a search.
    replay: Option<String> = Flag::new(
        "replay",
        "SEED:ACTIONS",
        "Take an environment through these actions, or those in @FILE, in place of a search",
    )
    .commands(Commands::Check)
    .in_repeat(InRepeat::Always);

    /// The first seed of the first batch and, if given, of the second: 11 and 1009.
    seeds: Vec<u64> = Flag::new(
        "seed",
        "A[,B]",
        "The first seed of the first batch, and of the second [default: 11,1009]",
    )
    .syntax(Syntax::List)
    .in_repeat(InRepeat::Always);

    /// Parameter values, each for the plugins that have that parameter.
    #[serde(deserialize_with = "read_texts")]
    params: BTreeMap<String, String> = Flag::new(
        "param",
        "KEY=VALUE",
        "Set a parameter of the plugin, or as SLOT.NAME one of its pipeline",
    );

    /// Files and folders, for the plugins that read files.
    inputs: Vec<PathBuf> = Flag::new("input", "PATH", "An input file, or a folder of them");

    /// The plugins that take the place of the pipeline's defaults, or run before a component or a
    /// stage that has no pipeline.
    upstream: Vec<String> = Flag::new(
        "upstream",
        "NAME",
        "Put this plugin in the pipeline, or before a component or a stage that has none",
    )
    .syntax(Syntax::List)
    .alias("with");

    /// The channel that each of these ports of a plugin is connected to.
    ports: BTreeMap<String, String> = Flag::new(
        "port",
        "PORT=CHANNEL",
        "Connect an input of the plugin, or as NAME:PORT one of another, to this channel",
    );

    /// The domain whose pipeline is used. If unset, it is the one that the plugin declares.
    domain: Option<String> = Flag::new(
        "domain",
        "NAME",
        "Use this domain's pipeline [default: the one that the plugin declares]",
    )
    .method("in_domain");

    /// The seconds that one call into plugin code may take: 60.
    timeout: Option<f64> = Flag::new(
        "timeout",
        "SECONDS",
        "The time that one call into plugin code may take [default: 60]",
    );

    /// A file of [digests](crate::Digests) that the plugins must still match.
    against: Option<PathBuf> = Flag::new(
        "against",
        "FILE",
        "Also check that the seeds that `record` saved in this file still give the same",
    )
    .commands(Commands::Check);

    /// Whether only small batches are run, by default of 4 envs.
    quick: bool =
        Flag::switch("quick", "Run only small batches, and name the checks that this leaves out")
            .commands(Commands::Check);

    /// Whether a failure is reported as it was found, and not at its smallest.
    no_shrink: bool =
        Flag::switch("no-shrink", "Report a failure as it was found, and not at its smallest")
            .method("no_shrink")
            .commands(Commands::Check);

    /// Whether a library is loaded into this process, and not into workers.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    in_process: bool =
        Flag::switch("in-process", "Load libraries into this process, for a debugger or Valgrind")
            .method("in_process")
            .commands(Commands::Check);

    /// How many plugins are checked at once: one for each core.
    jobs: Option<usize> =
        Flag::new("jobs", "N", "Plugins to check at once [default: one for each core]")
            .short('j')
            .commands(Commands::CheckAndSoak)
            .in_repeat(InRepeat::Never);

    /// The part of the run to do; all if unset.
    shard: Option<Shard> =
        Flag::new("shard", "I/N", "Run only part I of N of the subjects, for `merge` to join")
            .commands(Commands::CheckAndSoak)
            .in_repeat(InRepeat::Never);
}

/// The options that are fields of a [`Selection`], each with its flag.
fn selection_options(selection: &mut Selection) -> Vec<(Flag, &mut dyn OptionValue)> {
    let Selection { only, skip, require, expect_failure } = selection;
    let only_flag = Flag::new("only", "PATTERN", "Run only these checks")
        .syntax(Syntax::List)
        .commands(Commands::CheckAndSoak)
        .in_repeat(InRepeat::Always);
    let skip_flag = Flag::new("skip", "PATTERN[=REASON]", "Report these checks as skipped")
        .syntax(Syntax::ListWithReason)
        .commands(Commands::CheckAndSoak);
    let require_flag = Flag::new("require", "PATTERN", "Fail these checks if they are skipped")
        .syntax(Syntax::List)
        .commands(Commands::CheckAndSoak);
    let expect_flag = Flag::new("expect-failure", "CHECK[=REASON]", "Expect this check to fail")
        .method("expect_failure")
        .syntax(Syntax::ListWithReason)
        .commands(Commands::Check);
    vec![
        (only_flag, only),
        (skip_flag, skip),
        (require_flag, require),
        (expect_flag, expect_failure),
    ]
}

fn inherit_selection(selection: &mut Selection, weaker: &Selection) {
    let Selection { only, skip, require, expect_failure } = selection;
    only.inherit(&weaker.only);
    skip.inherit(&weaker.skip);
    require.extend_from_slice(&weaker.require);
    expect_failure.inherit(&weaker.expect_failure);
}
