//! Checks that another thread, process or date gives the same bytes.

use std::sync::Arc;

use scrutineer_host::{DeviceKind, threads};

use crate::probes::admission::seeing;
use crate::probes::batches::usable_batches;
use crate::probes::compare::{
    REPEATS_BEFORE_BLAME, find_difference, in_situation, matches_baseline, require_repeatable,
    same_envs,
};
use crate::probes::fingerprint::{
    Reference, difference_in_new_process, exact_isolation, variation,
};
use crate::probes::long_runs::{long_variant, note_long_run};
use crate::probes::new_processes::{NewProcesses, PROCESSES, wanted_processes};
use crate::registry::{Check, Finding, Judgement, Pass, counted};
use crate::rules::Units;
use crate::rules::seeds::edges;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::config::Baseline;
use crate::subject::effort::Effort;
use crate::subject::process::Isolation;
use crate::subject::snapshot::Snapshot;
use crate::system::calls::Family;
use crate::system::clock::{self, LEAPS};

const CLOCK_AHEAD: &str = "with the clock years ahead";
/// The seeds that code takes for "none given", as each integer type has them.
const EDGE_SEEDS: [u64; 8] =
    [0, 1, i32::MAX as u64, 1 << 31, u32::MAX as u64, i64::MAX as u64, 1 << 63, u64::MAX];

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("determinism.process", run)
        .once_on(DeviceKind::Cpu)
        .by_results()
        .rule("Another thread or process, years later, gives the same bytes.")
        .method(
            "Runs a batch on fresh threads, each with the calendar moved far ahead for the \
             plugin's code. So it does with 0, -1 and other seeds at the edges of types, and with \
             a component's long run. A loaded plugin repeats all of these in a second process, and \
             one run in 12 more, each with a date and addresses of its own.",
        )
        .reach(
            "A valid env and the edge seeds, on 3 threads and in 13 processes, or on 12 threads if \
             the plugin is linked. For an environment, past the end of an episode. Python \
             code gets 7 processes, each with another hash seed, and no threads or dates.",
        )
        .cure(
            "Take nothing from the clock, a process or thread id, an address, or a `static` that \
             was filled from one of those. Sort what comes out of a hash table. Treat 0 and -1 as \
             seeds like any other.",
        )
        .cure_in_python(
            "Sort a `set` before going through it, and take nothing from `hash`, `id`, the clock \
             or a process id. Treat 0 as a seed like any other: write `if seed is not None`.",
        )
        .skipped(
            "When the plugin is linked and calls into the C library cannot be \
             seen.",
        )
}

/// One run in this process, which others must repeat.
struct Run<'s> {
    subject: &'s Subject<'s>,
    want: Arc<Baseline>,
    /// Whether `determinism` makes such a run too, and so reports it if it never repeats.
    is_judged_by_determinism: bool,
}

fn run(subject: &Subject<'_>) -> Judgement {
    let [batch, _] = usable_batches(subject)?;
    let isolation = exact_isolation(subject)?;
    let usual = Run::new(subject, batch)?;
    // With no new process, threads must show a salt that is drawn for each thread.
    let has_many_threads = isolation.is_none() && subject.effort == Effort::Full;
    // Code for an interpreter may well need the main thread, and its clock cannot be moved.
    let thread_count = match (subject.declaration().interpreted, has_many_threads) {
        (true, _) => 0,
        (false, true) => PROCESSES,
        (false, false) => LEAPS.len(),
    };
    for &leap in LEAPS.iter().cycle().take(thread_count) {
        usual.expect_same_on_new_thread(leap)?;
    }

    let long = long_variant(subject);
    let edges = match &long {
        // An environment may turn to its seed again at the end of an episode.
        Ok(Some(long)) if subject.declaration().is_environment => {
            Run::at_edges(long, &usual.want.snapshot)
        }
        _ => Run::at_edges(subject, &usual.want.snapshot),
    };
    let mut runs = vec![usual];
    // It comes before the edge seeds, so that a run which never repeats is left to `determinism`.
    if let Ok(Some(long)) = &long {
        runs.push(Run::new(long, &long.batches()[0])?);
    }
    let mut edge_seeds = 0;
    // What keeps a run from being made is reported only if the others agree.
    let mut obstacle = None;
    match edges {
        Ok(edges) => {
            edge_seeds = edges.as_ref().map_or(0, |edges| edges.batch().envs());
            runs.extend(edges);
        }
        Err(finding) => obstacle = Some(finding),
    }
    for run in runs[1..].iter().filter(|_| thread_count > 0) {
        run.expect_same_on_new_thread(LEAPS[0])?;
    }
    let processes = match isolation {
        Some(isolation) => expect_same_in_new_processes(subject, isolation, &runs)?,
        None => 0,
    };
    if let Some(obstacle) = obstacle {
        return Err(obstacle);
    }

    let pass = Pass::new(note(thread_count, processes, edge_seeds)?)
        .with_count("threads", thread_count)
        .with_count("processes", processes)
        .with_count("edge_seeds", edge_seeds);
    match &long {
        Ok(Some(long)) => note_long_run(subject, pass, long.envs(), long.schedule.steps),
        Ok(None) => Ok(pass),
        Err(finding) => Err(finding.clone()),
    }
}

fn note(threads: usize, processes: usize, edge_seeds: usize) -> Result<String, Finding> {
    if threads == 0 {
        if processes == 0 {
            return Err(Finding::unobserved("it needs new processes, and this run has only one"));
        }
        let processes = if processes == 1 {
            "another process".to_owned()
        } else {
            format!("{processes} processes")
        };
        return Ok(format!("in {processes}, with {}", counted(edge_seeds, "edge seed")));
    }
    let mut note = format!("on {}", counted(threads, "thread"));
    match processes {
        0 => {}
        1 => note += " and in another process",
        _ => note += &format!(" and in {processes} processes"),
    }
    if edge_seeds > 0 {
        note += &format!(", with {}", counted(edge_seeds, "edge seed"));
    }
    note += match (Family::Clock.require_live(), processes) {
        (Err(reason), 0) => {
            return Err(Finding::unobserved(format!("the clock could not be moved: {reason}")));
        }
        (Err(_), _) => "; the clock could not be moved",
        (Ok(()), 0) => ", at later dates; no second process",
        (Ok(()), _) => ", at later dates",
    };
    Ok(note)
}

/// Gives the number of processes that agreed.
fn expect_same_in_new_processes(
    subject: &Subject<'_>,
    isolation: &Isolation,
    runs: &[Run<'_>],
) -> Result<usize, Finding> {
    let references: Vec<_> =
        runs.iter().map(|run| Reference::new(run.subject, &run.want.snapshot)).collect();
    let found = difference_in_new_process(isolation, variation(subject, 0)?, &references)?;
    if let Some((index, difference)) = found {
        return Err(runs[index].blame(difference.when("in another process")));
    }
    if subject.effort != Effort::Full {
        return Ok(1);
    }
    match NewProcesses::of(subject, isolation)? {
        NewProcesses::Agree { processes, .. } => Ok(1 + processes),
        NewProcesses::Differ(difference) => Err(difference.clone()),
        // That is for `instances.isolated` to report.
        NewProcesses::DifferAfterAnother(_) => Ok(1 + wanted_processes(subject)),
    }
}

impl<'s> Run<'s> {
    fn new(subject: &'s Subject<'s>, batch: &Batch) -> Result<Self, Finding> {
        Ok(Self { subject, want: subject.baseline(batch)?, is_judged_by_determinism: true })
    }

    /// A run of the edge seeds, each with the input of an env that is valid in `usual`. There is
    /// none if the plugin takes no seeds, or refuses the batch.
    fn at_edges(subject: &'s Subject<'s>, usual: &Snapshot) -> Result<Option<Self>, Finding> {
        let plugin = subject.declaration();
        if !plugin.seeded {
            return Ok(None);
        }
        let greatest = u64::MAX >> (u64::BITS - plugin.seed_bits);
        let mut seeds = EDGE_SEEDS.map(|seed| seed & greatest).to_vec();
        seeds.sort_unstable();
        seeds.dedup();
        let sample = usual.batch().samples()[usual.valid_envs().next().unwrap_or(0)];
        let batch = Batch::new(seeds.clone()).with_samples(vec![sample; seeds.len()]);
        let has_check_of_edges = edges::check().applies_to(plugin);
        match subject.baseline(&batch) {
            Ok(want) => Ok(Some(Self { subject, want, is_judged_by_determinism: false })),
            Err(finding) if finding.is_refusal() => Ok(None),
            Err(finding) if finding.is_failure() && has_check_of_edges => {
                Err(Finding::blocked_by("seeds.edges", "it does not run with the edge seeds"))
            }
            Err(finding) => Err(finding.when("with the edge seeds")),
        }
    }

    fn batch(&self) -> &Batch {
        self.want.snapshot.batch()
    }

    /// Compares it with a run on a new thread whose clock is `leap` seconds ahead.
    fn expect_same_on_new_thread(&self, leap: i64) -> Result<(), Finding> {
        let got = in_situation(CLOCK_AHEAD, || self.on_new_thread(leap))?;
        let Some(difference) =
            find_difference(self.subject, &got, &self.want.snapshot, same_envs(&got))?
        else {
            return Ok(());
        };
        // A run with the true date tells the clock from the thread.
        let today = self.on_new_thread(0)?;
        let is_clock = matches_baseline(&today, &self.want);
        let cause = if is_clock { CLOCK_AHEAD } else { "on another thread" };
        Err(self.blame(difference.headed(format_args!("{cause}, it differs"))))
    }

    fn on_new_thread(&self, leap: i64) -> Result<Snapshot, Finding> {
        let device = self.subject.devices.kind()?;
        let generate = || clock::ahead(leap, || self.subject.generate(self.batch()));
        threads::on_new_thread(|| seeing(device, generate))
    }

    /// Gives `difference`, unless the run never repeats and `determinism` says so.
    fn blame(&self, difference: Finding) -> Finding {
        if !self.is_judged_by_determinism {
            return difference;
        }
        require_repeatable(self.subject, &self.want, REPEATS_BEFORE_BLAME)
            .err()
            .unwrap_or(difference)
    }
}
