//! `scrutineer soak`

use std::ffi::OsString;
use std::path::PathBuf;

use scrutineer::soak::{Local, Slurm};
use scrutineer::{DeviceKind, Error, Kit, Shard, Target};

use super::output::{self, Output};
use super::run::{PATTERNS, Patterns};
use super::setup::{Setup, device};
use super::{Verdict, progress};

/// Hunt rare failures over many seeds, here or on Slurm
#[derive(clap::Args)]
#[command(after_help = format!("If it is interrupted, the same command resumes it. {PATTERNS}"))]
pub(crate) struct Soak {
    /// A built-in by name, or a library
    target: OsString,
    /// How many seeds to try
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = count)]
    seeds: u64,
    /// The first of them [default: 0]
    #[arg(long, allow_negative_numbers = true, value_parser = count)]
    seed: Option<u64>,
    /// Stop once the lowest N failing seeds are known [default: 5]
    #[arg(long, value_name = "N")]
    max_failures: Option<usize>,
    /// Where the tasks run
    #[arg(long, default_value = "local")]
    backend: Backend,
    /// Pass an option to sbatch, as in --sbatch=--partition=short; may be repeated
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    sbatch: Vec<OsString>,
    /// The parts into which the seeds are cut [default: one for each core, or 16 on Slurm]
    #[arg(long, value_name = "N")]
    tasks: Option<usize>,
    /// Tasks to run at once on this machine [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<usize>,
    /// Keep the progress in this folder [default: one here, until the soak is complete]
    #[arg(long, value_name = "FOLDER")]
    state: Option<PathBuf>,
    /// Cancel the tasks that the same command has submitted
    #[arg(long)]
    cancel: bool,
    #[command(flatten)]
    patterns: Patterns,
    /// The device to run on [default: cpu]
    #[arg(long, value_parser = device())]
    device: Option<DeviceKind>,
    /// Envs in a batch [default: up to 4096, as time and memory allow]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    envs: Option<usize>,
    /// Steps that a component is taken through, or the most for an environment
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    steps: Option<usize>,
    #[command(flatten)]
    setup: Setup,
    /// Try only part I of N of the seeds, for `merge` to join
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Backend {
    Local,
    Slurm,
}

fn count(text: &str) -> Result<u64, &'static str> {
    text.replace('_', "").parse().map_err(|_| "write a whole number, such as 1000000 or 1_000_000")
}

impl Soak {
    pub(super) fn run(self) -> Result<Verdict, Error> {
        let targets = Target::resolve(&[&self.target])?;
        let [target] = &targets[..] else {
            return Err(Error::Usage(
                "a soak is of one plugin: name one library of the folder".to_owned(),
            ));
        };
        let (soak, inputs, mut options) =
            (self.soak()?, self.setup.input.clone(), self.setup.options());
        options.checks = self.patterns.selection();
        (options.seeds, options.devices) = (Vec::from_iter(self.seed), Vec::from_iter(self.device));
        (options.envs, options.steps, options.jobs, options.shard) =
            (self.envs, self.steps, self.jobs, self.shard);
        let kit = Kit::from(options);
        if self.cancel {
            return match kit.cancel_soak(target, &soak)? {
                true => output::print("cancelled: run the soak again to resume it\n")
                    .map(|()| Verdict::Held),
                false => Err(Error::Usage(
                    "no such soak has tasks: give the arguments that started it".to_owned(),
                )),
            };
        }
        self.output.report(&targets, &inputs, || {
            progress::of_soak(soak, |soak| kit.soak_target(target, soak))
        })
    }

    fn soak(&self) -> Result<scrutineer::Soak, Error> {
        let mut soak = scrutineer::Soak::new(self.seeds);
        soak = self.max_failures.into_iter().fold(soak, scrutineer::Soak::max_failures);
        soak = self.tasks.into_iter().fold(soak, scrutineer::Soak::tasks);
        soak = self.state.iter().fold(soak, scrutineer::Soak::state);
        match self.backend {
            Backend::Slurm => {
                Ok(soak.backend(self.sbatch.iter().fold(Slurm::new(), Slurm::sbatch)))
            }
            Backend::Local if self.sbatch.is_empty() => {
                let jobs = self.jobs.or((self.device == Some(DeviceKind::Cuda)).then_some(1));
                Ok(soak.backend(jobs.into_iter().fold(Local::new(), Local::jobs)))
            }
            Backend::Local => Err(Error::Usage("--sbatch is for --backend slurm".to_owned())),
        }
    }
}
