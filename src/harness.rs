//! A test program in which each subject and check is a test of its own.

use std::process::ExitCode;

use libtest_mimic::{Arguments, Completion, Failed, Trial};
use scrutineer_checks::Status;
use scrutineer_host::declaration_of;
use scrutineer_sdk::{IntoPlugin, Plugin};

use crate::run::Run;
use crate::{Error, Kit, Library, Report};

/// The `main` of a test target with `harness = false`, for `cargo test` and `cargo nextest`.
///
/// Its tests are named `SUBJECT::CHECK`. A check that is skipped is ignored, with its reason.
#[derive(Debug, Default)]
#[must_use = "a harness runs nothing until `run` is called"]
pub struct Harness {
    kit: Kit,
    subjects: Vec<Subject>,
}

#[derive(Clone, Debug)]
enum Subject {
    Linked(Plugin<'static>),
    Loaded(Library),
}

impl Harness {
    /// With the options and checks of `kit`.
    pub fn new(kit: Kit) -> Self {
        Self { kit, subjects: Vec::new() }
    }

    /// Adds a linked plugin. Use `Box::leak` for one that is no constant.
    pub fn plugin<W: ?Sized>(mut self, plugin: impl IntoPlugin<'static, W>) -> Self {
        self.subjects.push(Subject::Linked(plugin.into_plugin()));
        self
    }

    /// Adds every plugin of a library.
    pub fn library(mut self, library: Library) -> Self {
        self.subjects.push(Subject::Loaded(library));
        self
    }

    /// Lists or runs the tests, as the command line says.
    pub fn run(self) -> Result<ExitCode, Error> {
        let (run, mut trials, mut all) = (Run::new(&self.kit)?, Vec::new(), Vec::new());
        for subject in &self.subjects {
            let mut plugins = match subject {
                Subject::Linked(plugin) => {
                    vec![declaration_of(*plugin).map_err(|it| Error::Usage(it.to_string()))?]
                }
                Subject::Loaded(library) => library.plugins().to_vec(),
            };
            plugins.retain(|plugin| run.selects(plugin));
            for plugin in &plugins {
                for check in run.checks_of(plugin) {
                    if let Some(reason) = run
                        .only(check)
                        .skip
                        .remove(check)
                        .filter(|_| run.only(check).require.is_empty())
                    {
                        trials.push(Trial::ignorable_test(
                            format!("{}::{check}", plugin.name),
                            || Ok(Completion::Ignored { reason: Some(reason) }),
                        ));
                        continue;
                    }
                    let mut kit =
                        Kit { options: self.kit.options.for_plugin(plugin), ..self.kit.clone() };
                    (kit.options.subjects, kit.options.checks) =
                        (vec![plugin.name.clone()], run.only(check));
                    let subject = subject.clone();
                    trials.push(Trial::ignorable_test(
                        format!("{}::{check}", plugin.name),
                        move || judge(&kit, &subject),
                    ));
                }
            }
            all.append(&mut plugins);
        }
        self.kit.options.validate_for(&Vec::from_iter(&all), true)?;
        if trials.is_empty() {
            return Err(Error::Usage("nothing is selected: the harness has no tests".to_owned()));
        }
        Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
    }
}

fn judge(kit: &Kit, subject: &Subject) -> Result<Completion, Failed> {
    let (run, check) = (Run::new(kit)?, &kit.options.checks.only[0]);
    let report = match subject {
        Subject::Linked(plugin) => run.linked(*plugin),
        Subject::Loaded(library) => run.library(library),
    }?;
    // One check may rightly be skipped, but a plugin that cannot even be built must not be green.
    let results = report.into_iter().filter(|it| it.check != "exercised" || check == "construct");
    let report = Report::new(results.collect(), Vec::new()).collected();
    if !report.is_ok() {
        return Err(report.to_string().into());
    }
    Ok(match report.iter().all(|it| it.status == Status::Skip) {
        true => Completion::Ignored {
            reason: report.iter().next().map(|it| crate::printable(&it.message)),
        },
        false => Completion::Completed,
    })
}
