//! `scrutineer soak`

use std::ffi::OsString;
use std::path::PathBuf;

use super::flags::{FlagGroup, Flags, PATTERNS_HELP, help};
use super::output::{self, Output};
use super::{Verdict, progress};
use crate::options::{Commands, parse_count};
use crate::soak::{Local, Slurm, local_jobs};
use crate::{Error, Kit, Target};

/// Hunt rare failures over many seeds, here or on Slurm
#[derive(clap::Args)]
#[command(
    after_help = format!("If it is interrupted, the same command resumes it. {PATTERNS_HELP}"),
    mut_arg("envs", help("Envs in a batch [default: up to 4096, as time and memory allow]")),
    mut_arg("jobs", help("Tasks to run at once [default: one for each core, or all on Slurm]")),
    mut_arg("shard", help("Try only part I of N of the seeds, for `merge` to join"))
)]
pub(super) struct Soak {
    /// A built-in by name, or a library
    target: OsString,
    /// How many seeds to try
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = parse_count)]
    seeds: u64,
    /// Stop once the lowest N failing seeds are known [default: 5]
    #[arg(long, value_name = "N")]
    max_failures: Option<usize>,
    /// Where the tasks run
    #[arg(long, default_value = "local")]
    backend: BackendName,
    /// Pass an option to sbatch, as in --sbatch=--partition=short; may be repeated
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    sbatch: Vec<OsString>,
    /// The parts into which the seeds are cut [default: one for each core, or 16 on Slurm]
    #[arg(long, value_name = "N")]
    tasks: Option<usize>,
    /// Keep the progress in this folder [default: one here, until the soak is complete]
    #[arg(long, value_name = "FOLDER")]
    state: Option<PathBuf>,
    /// Cancel the tasks that the same command has submitted
    #[arg(long)]
    cancel: bool,
    #[command(flatten)]
    flags: Flags<Self>,
    #[command(flatten)]
    output: Output,
}

impl FlagGroup for Soak {
    const COMMANDS: Commands = Commands::CheckAndSoak;
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum BackendName {
    Local,
    Slurm,
}

impl Soak {
    pub(super) fn run(self) -> Result<Verdict, Error> {
        let targets = Target::resolve(&[&self.target])?;
        let [target] = targets.as_slice() else {
            return Err(Error::usage("a soak is of one plugin: name one library of the folder"));
        };
        let soak = self.soak()?;
        let inputs = output::files_read(&targets, &self.flags.options);
        let kit = Kit::from(self.flags.options);
        if self.cancel {
            return cancel(&kit, target, &soak);
        }
        let run_soak = |soak: &crate::Soak| kit.soak_target(target, soak);
        self.output.report(&inputs, || progress::of_soak(soak, run_soak))
    }

    fn soak(&self) -> Result<crate::Soak, Error> {
        let mut soak = crate::Soak::new(self.seeds);
        if let Some(count) = self.max_failures {
            soak = soak.max_failures(count);
        }
        if let Some(tasks) = self.tasks {
            soak = soak.tasks(tasks);
        }
        if let Some(folder) = &self.state {
            soak = soak.state(folder);
        }
        match self.backend {
            BackendName::Slurm => Ok(soak.backend(self.slurm())),
            BackendName::Local if self.sbatch.is_empty() => {
                Ok(soak.backend(Local::new().jobs(local_jobs(&self.flags.options))))
            }
            BackendName::Local => Err(Error::usage("--sbatch is for --backend slurm")),
        }
    }

    fn slurm(&self) -> Slurm {
        let slurm = self.sbatch.iter().fold(Slurm::new(), Slurm::sbatch);
        match self.flags.options.jobs {
            Some(jobs) => slurm.jobs(jobs),
            None => slurm,
        }
    }
}

fn cancel(kit: &Kit, target: &Target, soak: &crate::Soak) -> Result<Verdict, Error> {
    let had_tasks = kit.cancel_soak(target, soak)?;
    if !had_tasks {
        return Err(Error::usage("no such soak has tasks: give the arguments that started it"));
    }
    output::print("cancelled: run the soak again to resume it\n")?;
    Ok(Verdict::Held)
}
