//! Builds the C plugins that have a fault for each macro.

use std::fs;
use std::process::Command;

use scrutineer::{CheckResult, Report};

use crate::support::*;

/// A correct plugin, in which each macro plants a fault.
#[derive(Clone, Copy)]
pub(crate) struct Source(&'static str);

/// Among the flags of a build, it chooses the compiler for C++.
pub(crate) const AS_CPP: &str = "-std=c++20";

pub(crate) const CORRIDOR: Source = Source("corridor.c");
pub(crate) const HISTOGRAM: Source = Source("histogram.c");

impl Source {
    fn text(self) -> String {
        fs::read_to_string(root().join("plugins/defects/c").join(self.0)).unwrap()
    }

    /// The number of the line that has this fault.
    pub(crate) fn line_of(self, fault: &str) -> Option<u32> {
        self.line_where(|line| line.ends_with(&format!("// {fault}")))
    }

    pub(crate) fn line_where(self, is_it: impl Fn(&str) -> bool) -> Option<u32> {
        let text = self.text();
        let found = text.lines().zip(1..).find(|(line, _)| is_it(line));
        Some(found.expect("the source has the line").1)
    }

    /// A folder with the source, and with `case.so` as these flags build it.
    pub(crate) fn built(self, flags: &str) -> Workshop {
        let workshop = Workshop::new();
        workshop.write(self.0, self.text());
        let mut cc = Command::new(if flags.contains(AS_CPP) { "c++" } else { "cc" });
        cc.current_dir(workshop.path(""));
        cc.args(["-O1", "-g", "-shared", "-fPIC", "-I.", self.0, "-o", "case.so"]);
        succeed(cc.args(flags.split_whitespace()));
        workshop
    }

    /// The report on a build with these `flags`, in a run with these `options`.
    pub(crate) fn check(self, flags: &str, options: &str) -> Report {
        let words = format!("check case.so --device cpu --format json {options}");
        self.built(flags).cli(words.trim_end()).report()
    }
}

/// The one root finding of a report.
#[track_caller]
pub(crate) fn only_cause(report: &Report) -> &CheckResult {
    let roots: Vec<_> = report.failures().filter(|failure| failure.caused_by.is_none()).collect();
    assert_eq!(roots.len(), 1, "{report}");
    assert!(report.causes().eq(roots.iter().copied()));
    roots[0]
}
