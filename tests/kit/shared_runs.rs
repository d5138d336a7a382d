//! Runs of every check on the defects and their twins. Each is made once, for all tests that read it.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

use scrutineer::{Kit, Library, Report};
use scrutineer_defects::Needs;

use crate::expectations::CFile;
use crate::support::*;

/// A kit whose timeout is too long for a loaded machine to reach.
pub(crate) fn patient_kit() -> Kit {
    kit().timeout(Duration::from_secs(1800))
}

/// The names of the Rust defects that need this to be caught.
pub(crate) fn defects_that_need(needs: Needs) -> Vec<&'static str> {
    let defects = scrutineer_defects::all().filter(|defect| defect.needs == needs);
    defects.map(|defect| defect.name).collect()
}

/// Values by name, each made by the first test that asks for it.
struct Cache<T: 'static>(Mutex<BTreeMap<String, &'static OnceLock<T>>>);

impl<T> Cache<T> {
    const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    fn get(&self, name: &str, make: impl FnOnce() -> T) -> &'static T {
        let mut cells = self.0.lock().unwrap();
        let cell = *cells.entry(name.to_owned()).or_insert_with(|| Box::leak(Box::default()));
        drop(cells);
        cell.get_or_init(make)
    }
}

/// How many seconds the output of a defect stays the same, if it reads the calendar.
fn calendar_period(defect: &str) -> Option<u64> {
    match defect {
        "steered_by_the_minute" => Some(60),
        "changes_with_the_day" => Some(86_400),
        _ => None,
    }
}

/// Calls `run` so that the calendar looks still to a defect that reads it.
///
/// Such a defect really changes when its minute or day does, and the kit then rightly fails more
/// checks. So a run that spans a change is discarded unread. Any other defect runs exactly once.
pub(crate) fn with_a_still_calendar<T>(defect: &str, run: impl Fn() -> T) -> T {
    const MAX_ATTEMPTS: usize = 20;
    let Some(seconds) = calendar_period(defect) else {
        return run();
    };
    let period = || UNIX_EPOCH.elapsed().unwrap().as_secs() / seconds;
    for _ in 0..MAX_ATTEMPTS {
        let first_period = period();
        let outcome = run();
        if period() == first_period {
            return outcome;
        }
    }
    panic!("no run of `{defect}` fits in {seconds} seconds");
}

/// Checks a linked defect. Tests take turns with each, since some keep things in a `static`.
pub(crate) fn check_with(kit: &Kit, name: &str) -> Report {
    static TURNS: Cache<Mutex<()>> = Cache::new();
    let _turn = TURNS.get(name, Mutex::default).lock();
    let faulty = scrutineer_defects::named(name).faulty();
    with_a_still_calendar(name, || kit.plugin(faulty.plugin()).unwrap())
}

pub(crate) fn defect_library() -> &'static Library {
    static LIBRARY: LazyLock<Library> =
        LazyLock::new(|| Library::open(rust_library("scrutineer_defects")).unwrap());
    &LIBRARY
}

/// Checks one plugin of a library in a worker.
pub(crate) fn check_in_a_worker(kit: &Kit, library: &Library, name: &str) -> Report {
    let kit = kit.clone().subject(name);
    with_a_still_calendar(name, || kit.library(library).unwrap().of(name))
}

/// The report on a Rust defect that is linked.
pub(crate) fn linked(name: &str) -> &'static Report {
    static REPORTS: Cache<Report> = Cache::new();
    REPORTS.get(name, || check_with(&patient_kit(), name))
}

/// The report on a plugin of the library of Rust defects, which is loaded in a worker.
pub(crate) fn loaded(name: &str) -> &'static Report {
    static REPORTS: Cache<Report> = Cache::new();
    REPORTS.get(name, || check_in_a_worker(&patient_kit(), defect_library(), name))
}

/// The report on the mended twin of a Rust defect, which is linked.
pub(crate) fn mended(name: &str) -> &'static Report {
    static REPORTS: Cache<Report> = Cache::new();
    let twin = scrutineer_defects::named(name).mended();
    REPORTS.get(name, || patient_kit().plugin(twin.plugin()).unwrap())
}

/// The report on each plugin of a library, by the plugin's name.
pub(crate) type Reports = BTreeMap<String, Report>;

/// The reports on the defects of a C file.
pub(crate) fn faulty_c(file: &CFile) -> &'static Reports {
    static REPORTS: Cache<Reports> = Cache::new();
    REPORTS.get(file.name, || check_c_file(file, &[]))
}

/// The reports on the mended twins of a C file.
pub(crate) fn mended_c(file: &CFile) -> &'static Reports {
    static REPORTS: Cache<Reports> = Cache::new();
    REPORTS.get(file.name, || check_c_file(file, &["MENDED"]))
}

fn check_c_file(file: &CFile, defines: &[&str]) -> Reports {
    let workshop = Workshop::new();
    let path = workshop.compile(format!("plugins/defects/c/{}", file.name), "twins", defines);
    let library = Library::open(path).unwrap();
    let mut reports = Reports::new();
    for plugin in library.plugins() {
        let report = check_in_a_worker(&patient_kit(), &library, &plugin.name);
        reports.insert(plugin.name.clone(), report);
    }
    reports
}
