//! Joins reports, and judges whether every shard of a run is among them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use super::shard::ShardRecord;
use super::{Builds, CheckResult, Narrowing, Report, Section};
use crate::error::Error;
use crate::files;
use crate::options::Shard;

const MAX_NAMED: usize = 16;

impl Report {
    /// Joins JSON reports, and those in folders. The shards of a run give what it would have given
    /// whole, in any order.
    ///
    /// A shard that is missing, repeated, cut short, or of another run or build is an `error`
    /// named `completeness`. Only a path that does not exist is an [`Error`].
    pub fn merge(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self, Error> {
        let mut merge = Merge::default();
        for path in files::walk(paths, &["json"])? {
            path.metadata().map_err(Error::path(&path))?;
            match Self::open(&path) {
                Ok(report) => merge.add(path, report),
                Err(cause) => merge.holes.push(cause.to_string()),
            }
        }
        Ok(merge.finish())
    }
}

#[derive(Default)]
struct Merge {
    sharded_runs: Vec<ShardedRun>,
    /// The results that belong to no sharded run.
    unsharded: Vec<CheckResult>,
    /// The files of unsharded reports, by a digest of what they hold.
    seen: BTreeMap<u64, PathBuf>,
    notes: Vec<String>,
    overview: Vec<Section>,
    narrowed: Narrowing,
    builds: Builds,
    /// Says what is missing or wrong, a sentence for each.
    holes: Vec<String>,
}

/// The shards of one run that have been read.
struct ShardedRun {
    /// The record of the first shard, which the others must fit.
    first: ShardRecord,
    /// The file of each shard, by its index.
    files: BTreeMap<usize, PathBuf>,
    /// The builds that each shard has judged, by its index.
    builds: BTreeMap<usize, Builds>,
    /// The results of each item, by its index in the whole run.
    items: BTreeMap<usize, Vec<CheckResult>>,
}

impl Merge {
    fn add(&mut self, path: PathBuf, report: Report) {
        self.notes.extend(report.given_notes());
        for section in report.overview {
            if !self.overview.contains(&section) {
                self.overview.push(section);
            }
        }
        self.narrowed += report.narrowed;
        self.builds += report.builds.clone();
        match report.shard {
            Some(record) => self.add_shard(path, &record, report.builds, report.results),
            None => self.add_whole(path, report.results),
        }
    }

    fn add_whole(&mut self, path: PathBuf, results: Vec<CheckResult>) {
        let name = path.display();
        let digest = xxh3_64(&serde_json::to_vec(&results).expect("results are plain data"));
        if results.is_empty() {
            self.holes.push(format!("{name} holds no results"));
        } else if let Some(first) = self.seen.get(&digest) {
            self.holes.push(format!("{name} repeats {}", first.display()));
        } else {
            self.unsharded.extend(results);
            self.seen.insert(digest, path);
        }
    }

    fn add_shard(
        &mut self,
        path: PathBuf,
        record: &ShardRecord,
        builds: Builds,
        results: Vec<CheckResult>,
    ) {
        let index = self.index_of_run(record);
        let run = &mut self.sharded_runs[index];
        let shard = record.shard;
        let name = path.display();
        if let Some(first) = run.files.get(&shard.index) {
            let first = first.display();
            self.holes.push(format!("shard {shard} is repeated: in {first} and in {name}"));
            return;
        }
        if let Some((other, file)) = run.other_build(&builds) {
            self.holes.push(format!(
                "{name} and {} are mismatched: they judged different builds of `{file}`. Run every \
                 shard on one build",
                other.display()
            ));
        }
        let items = shard.indices(record.total_items);
        let promised = record.result_counts.iter().copied().fold(0, usize::saturating_add);
        if promised != results.len() || items.len() != record.result_counts.len() {
            self.holes.push(format!(
                "shard {shard} in {name} is truncated or edited: its results are not those that \
                 it lists"
            ));
        }
        let mut results = results.into_iter();
        for (item, &count) in items.zip(&record.result_counts) {
            run.items.insert(item, results.by_ref().take(count).collect());
        }
        // An edited shard may hold more than it lists, and no result may be lost.
        self.unsharded.extend(results);
        run.files.insert(shard.index, path);
        run.builds.insert(shard.index, builds);
    }

    /// Finds the run that a shard belongs to, or adds it.
    fn index_of_run(&mut self, record: &ShardRecord) -> usize {
        if let Some(index) = self.sharded_runs.iter().position(|run| run.includes(record)) {
            return index;
        }
        let first = record.clone();
        self.sharded_runs.push(ShardedRun {
            first,
            files: BTreeMap::new(),
            builds: BTreeMap::new(),
            items: BTreeMap::new(),
        });
        self.sharded_runs.len() - 1
    }

    fn finish(mut self) -> Report {
        let has_several_runs = self.sharded_runs.len() > 1;
        let mut results = Vec::new();
        for run in self.sharded_runs {
            if let Some(mut hole) = run.missing_shards() {
                if has_several_runs {
                    hole += ". The other shards are mismatched: they have another version, \
                             plugins, suites, options, devices or number";
                }
                self.holes.push(hole);
            }
            results.extend(run.items.into_values().flatten());
        }
        results.extend(self.unsharded);
        if results.is_empty() && self.holes.is_empty() {
            self.holes.push("no shard holds a result".to_owned());
        }
        results.extend(self.holes.into_iter().map(|hole| CheckResult::incomplete("merge", hole)));
        let Self { overview, narrowed, builds, .. } = self;
        Report { overview, narrowed, builds, ..Report::new(results, self.notes) }
    }
}

impl ShardedRun {
    fn includes(&self, record: &ShardRecord) -> bool {
        self.first.run_digest == record.run_digest
            && self.first.shard.count == record.shard.count
            && self.first.total_items == record.total_items
    }

    /// Finds a shard that has judged another build. Gives its report, and the file that differs.
    fn other_build<'r>(&'r self, builds: &'r Builds) -> Option<(&'r Path, &'r str)> {
        self.builds.iter().find_map(|(index, judged)| {
            Some((self.files[index].as_path(), judged.difference(builds)?))
        })
    }

    /// Says which shards are missing, if any are.
    fn missing_shards(&self) -> Option<String> {
        let count = self.first.shard.count;
        let missing = (1..=count).filter(|index| !self.files.contains_key(index));
        let missing: Vec<_> = missing.map(|index| Shard { index, count }.to_string()).collect();
        let files: Vec<_> = self.files.values().map(|path| path.display().to_string()).collect();
        let shards = match missing.len() {
            0 => return None,
            1 => format!("shard {} is", missing[0]),
            _ => format!("shards {} are", list(&missing)),
        };
        Some(format!("{shards} missing from the run of {}", list(&files)))
    }
}

fn list(names: &[String]) -> String {
    if names.len() <= MAX_NAMED {
        return names.join(", ");
    }
    format!("{} and {} more", names[..MAX_NAMED].join(", "), names.len() - MAX_NAMED)
}
