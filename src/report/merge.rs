//! Joins reports, and judges whether every shard of a run is among them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{CheckResult, Report, Shard};
use crate::{Error, files};

const MOST_NAMED: usize = 16;

/// The shards of one run that have been read.
struct Run {
    plan: (String, usize, usize),
    /// The file of each, by its index.
    files: BTreeMap<usize, PathBuf>,
    units: BTreeMap<usize, Vec<CheckResult>>,
}

#[derive(Default)]
struct Merge {
    runs: Vec<Run>,
    whole: Vec<CheckResult>,
    /// The files of unsharded reports, by a digest of what they hold.
    seen: BTreeMap<u64, PathBuf>,
    holes: Vec<String>,
}

impl Report {
    /// Joins JSON reports, and those in folders. The shards of a run give what it would have given
    /// whole, in any order.
    ///
    /// A shard that is missing, repeated, cut short or of another run is an `error` named
    /// `completeness`. Only a path that does not exist is an [`Error`].
    pub fn merge(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self, Error> {
        let (mut merge, mut notes, mut overview) = (Merge::default(), Vec::new(), Vec::new());
        for path in files::walk(paths, &["json"])? {
            path.metadata().map_err(Error::path(&path))?;
            match Self::open(&path) {
                Ok(mut report) => {
                    notes.append(&mut report.notes);
                    report.overview.retain(|section| !overview.contains(section));
                    overview.append(&mut report.overview);
                    merge.add(path, report);
                }
                Err(cause) => merge.holes.push(cause.to_string()),
            }
        }
        Ok(Self { overview, ..Self::new(merge.finish(), notes) })
    }
}

impl Merge {
    fn add(&mut self, path: PathBuf, Report { results, shard, .. }: Report) {
        let name = path.display();
        let Some(share) = shard else {
            let digest = xxhash_rust::xxh3::xxh3_64(
                &serde_json::to_vec(&results).expect("results are plain data"),
            );
            match self.seen.get(&digest) {
                _ if results.is_empty() => self.holes.push(format!("{name} holds no results")),
                Some(first) => self.holes.push(format!("{name} repeats {}", first.display())),
                None => self.whole.extend(results),
            }
            self.seen.entry(digest).or_insert(path);
            return;
        };
        let (shard, plan) = (share.shard, (share.plan, share.shard.count, share.units));
        let place = self.runs.iter().position(|run| run.plan == plan).unwrap_or_else(|| {
            self.runs.push(Run { plan, files: BTreeMap::new(), units: BTreeMap::new() });
            self.runs.len() - 1
        });
        let run = &mut self.runs[place];
        if let Some(first) = run.files.get(&shard.index) {
            return self
                .holes
                .push(format!("shard {shard} is repeated: in {} and in {name}", first.display()));
        }
        let promised = share.results.iter().fold(0, |sum: usize, &it| sum.saturating_add(it));
        if promised != results.len() || shard.places(share.units).len() != share.results.len() {
            self.holes.push(format!("shard {shard} in {name} is truncated or edited: its results are not those that it lists"));
        }
        let mut results = results.into_iter();
        for (place, &count) in shard.places(share.units).zip(&share.results) {
            run.units.insert(place, results.by_ref().take(count).collect());
        }
        self.whole.extend(results);
        run.files.insert(shard.index, path);
    }

    fn finish(mut self) -> Vec<CheckResult> {
        let has_strangers = self.runs.len() > 1;
        for run in &self.runs {
            let (count, files) =
                (run.plan.1, Vec::from_iter(run.files.values().map(|it| it.display().to_string())));
            let missing = Vec::from_iter(
                (1..=count)
                    .filter(|it| !run.files.contains_key(it))
                    .map(|index| Shard { index, count }.to_string()),
            );
            if !missing.is_empty() {
                let verb = if missing.len() > 1 { "shards {} are" } else { "shard {} is" }
                    .replace("{}", &list(&missing));
                let mismatch = if has_strangers {
                    ". The other shards are mismatched: they have another version, plugins, suites, options, devices or number"
                } else {
                    ""
                };
                self.holes
                    .push(format!("{verb} missing from the run of {}{mismatch}", list(&files)));
            }
        }
        let mut results = Vec::from_iter(
            self.runs
                .into_iter()
                .flat_map(|run| run.units.into_values())
                .flatten()
                .chain(self.whole),
        );
        if results.is_empty() && self.holes.is_empty() {
            self.holes.push("no shard holds a result".to_owned());
        }
        results.extend(self.holes.iter().map(|hole| CheckResult::hole("merge", hole)));
        results
    }
}

fn list(names: &[String]) -> String {
    let more = names.len().saturating_sub(MOST_NAMED);
    names[..names.len() - more].join(", ")
        + &if more > 0 { format!(" and {more} more") } else { String::new() }
}
