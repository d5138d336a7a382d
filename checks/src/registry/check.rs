//! One rule, with its manual entry, its tags and its body.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use scrutineer_host::DeviceKind;
use scrutineer_sdk::abi::panic_message;
use scrutineer_sdk::{Declaration, Kind};
use serde::Serialize;

use super::{Consequence, Judgement, Outcome, Pass};
use crate::{fail, skip};

/// A kind of subject that checks can be written for.
pub trait Contract: 'static {
    /// What a check's body is given.
    type Subject<'a>;

    /// What the subject says about itself, if it is a plugin. See [`Check::only_for`].
    fn declaration<'s>(_subject: &'s Self::Subject<'_>) -> Option<&'s Declaration> {
        None
    }
}

/// A check's manual entry.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct About {
    /// Dots separate a group from its members, as in `hot_path.stream`.
    pub name: String,
    /// What must hold, in a sentence.
    pub rule: String,
    /// How the check finds out.
    pub method: String,
    /// What the check must get to before it can pass.
    pub reach: String,
    /// The usual cause of a failure, and what to do.
    pub cure: String,
    /// The cure in C or C++, if it has other words than in Rust.
    pub cure_in_c: String,
    /// The cure in Python, if it has other words than in Rust.
    pub cure_in_python: String,
    /// When there is nothing to exercise.
    pub skipped: String,
}

/// The language that a plugin is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AuthorLanguage {
    /// Rust.
    Rust,
    /// C, C++, or another language that goes by `scrutineer.h`.
    C,
    /// Python.
    Python,
}

impl About {
    /// The parts that have text, each with its heading.
    pub fn sections(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let sections = [
            ("Rule", self.rule.as_str()),
            ("Method", self.method.as_str()),
            ("Reach", self.reach.as_str()),
            ("Cure", self.cure.as_str()),
            ("Cure in C", self.cure_in_c.as_str()),
            ("Cure in Python", self.cure_in_python.as_str()),
            ("Skipped", self.skipped.as_str()),
        ];
        sections.into_iter().filter(|(_, text)| !text.is_empty())
    }

    /// The cure for a plugin in `language`.
    pub fn cure_for(&self, language: AuthorLanguage) -> &str {
        let own = match language {
            AuthorLanguage::Rust => &self.cure,
            AuthorLanguage::C => &self.cure_in_c,
            AuthorLanguage::Python => &self.cure_in_python,
        };
        if own.is_empty() { &self.cure } else { own }
    }
}

/// The part that a check has in a soak, which runs each batch twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SoakRole {
    /// It holds for a batch whose two runs end without an accident.
    Runs,
    /// It runs on each batch, and reads the two runs.
    Judge,
    /// It holds for a batch whose two runs give the same bytes.
    Compared,
    /// It runs only on the seeds of a batch that has failed, to name the cause.
    Explainer,
}

/// What a check judges when `params.sweep` and its like run it on many settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SweepRole {
    /// The values that the subject gives.
    Values,
    /// What the subject's code does on the way.
    Work,
}

/// Why a check runs on the emulator even beside a GPU.
#[derive(Clone, Copy, PartialEq, Eq)]
enum EmulatorRole {
    /// It sees more there than on other devices.
    Also,
    /// It sees nothing on other devices.
    Only,
}

type Body<C> = dyn for<'a> Fn(&<C as Contract>::Subject<'a>) -> Judgement + Send + Sync;

/// Runs a check's body, perhaps on variants of the subject or more than once.
type Wrapper<C> = for<'a> fn(
    &<C as Contract>::Subject<'a>,
    &dyn for<'b> Fn(&<C as Contract>::Subject<'b>) -> Judgement,
) -> Judgement;

/// One rule of the contract `C`.
pub struct Check<C: Contract> {
    about: About,
    tags: Tags,
    body: Arc<Body<C>>,
    consequences: Vec<Consequence>,
    /// The check of the same name that interpreted plugins get in its place.
    stand_in: Option<Box<Self>>,
}

/// What says where and when a check runs.
#[derive(Clone, Copy)]
struct Tags {
    is_prerequisite: bool,
    runs_subject: bool,
    is_lengthy: bool,
    makes_survey: bool,
    needs_poison: bool,
    explains_crashes: bool,
    only_device: Option<DeviceKind>,
    emulator_role: Option<EmulatorRole>,
    soak_role: Option<SoakRole>,
    sweep_role: Option<SweepRole>,
    applies: fn(&Declaration) -> bool,
    /// Which interpreted plugins it means something for, if that has been said.
    suits_interpreted: Option<fn(&Declaration) -> bool>,
}

impl<C: Contract> Check<C> {
    /// A check called `name`. A panic in its body, such as a failed `assert!`, is a failure.
    pub fn new(
        name: impl Into<String>,
        body: impl for<'a> Fn(&C::Subject<'a>) -> Outcome + Send + Sync + 'static,
    ) -> Self {
        Self::with_evidence(name, move |subject| body(subject).map(Pass::new))
    }

    /// A check whose [`Pass`] carries numbers for the report, beside its note.
    pub fn with_evidence(
        name: impl Into<String>,
        body: impl for<'a> Fn(&C::Subject<'a>) -> Judgement + Send + Sync + 'static,
    ) -> Self {
        let about = About { name: name.into(), ..About::default() };
        let tags = Tags {
            is_prerequisite: false,
            runs_subject: true,
            is_lengthy: false,
            makes_survey: false,
            needs_poison: false,
            explains_crashes: false,
            only_device: None,
            emulator_role: None,
            soak_role: None,
            sweep_role: None,
            applies: |_| true,
            suits_interpreted: None,
        };
        Self { about, tags, body: Arc::new(body), consequences: Vec::new(), stand_in: None }
    }

    /// Says what must hold. A failure shows it.
    pub fn rule(mut self, text: impl Into<String>) -> Self {
        self.about.rule = text.into();
        self
    }

    /// Says how the check finds out.
    pub fn method(mut self, text: impl Into<String>) -> Self {
        self.about.method = text.into();
        self
    }

    /// Says what the check must get to before it can pass. A check that does not get there gives
    /// [`Finding::fell_short`](super::Finding::fell_short).
    pub fn reach(mut self, text: impl Into<String>) -> Self {
        self.about.reach = text.into();
        self
    }

    /// Gives the usual cause of a failure and what to do. A failure shows it.
    pub fn cure(mut self, text: impl Into<String>) -> Self {
        self.about.cure = text.into();
        self
    }

    /// Gives the cure for a plugin in C, where the usual one speaks of Rust.
    pub fn cure_in_c(mut self, text: impl Into<String>) -> Self {
        self.about.cure_in_c = text.into();
        self
    }

    /// Gives the cure for Python code, where the usual one speaks of Rust.
    pub fn cure_in_python(mut self, text: impl Into<String>) -> Self {
        self.about.cure_in_python = text.into();
        self
    }

    /// Says that a failure of this check makes others fail, so that reports list those under it.
    pub fn explains(mut self, consequence: Consequence) -> Self {
        self.consequences.push(consequence);
        self
    }

    /// The failures that can follow from one of this check.
    #[doc(hidden)]
    pub fn consequences(&self) -> &[Consequence] {
        &self.consequences
    }

    /// Says when there is nothing to exercise.
    pub fn skipped(mut self, text: impl Into<String>) -> Self {
        self.about.skipped = text.into();
        self
    }

    /// Says that the checks after this one are not run unless it holds.
    pub fn prerequisite(mut self) -> Self {
        self.tags.is_prerequisite = true;
        self
    }

    /// Says that the check judges the subject's code and not its behaviour. Beside checks that were
    /// all skipped, its pass does not count as having exercised the subject.
    pub fn without_running(mut self) -> Self {
        self.tags.runs_subject = false;
        self
    }

    /// Runs the check once for a subject, not on each device: on `device` if the run has it.
    pub fn once_on(mut self, device: DeviceKind) -> Self {
        self.tags.only_device = Some(device);
        self
    }

    /// Limits the check to some plugins, such as those of one domain. Reports of other plugins
    /// leave it out.
    pub fn only_for(mut self, applies: fn(&Declaration) -> bool) -> Self {
        self.tags.applies = applies;
        self
    }

    /// Gives the check a part in soaks. One that is added with `Kit::check` is always a judge.
    pub fn in_soak(mut self, role: SoakRole) -> Self {
        self.tags.soak_role = Some(role);
        self
    }

    /// Says that the check goes by results alone, so that interpreted plugins get it too.
    pub(crate) fn by_results(self) -> Self {
        self.by_results_of(|_| true)
    }

    /// As [`by_results`](Self::by_results), but only for some interpreted plugins.
    pub(crate) fn by_results_of(mut self, suits: fn(&Declaration) -> bool) -> Self {
        self.tags.suits_interpreted = Some(suits);
        self
    }

    /// Keeps the check from interpreted plugins, unless it goes by results.
    pub(crate) fn native_by_default(mut self) -> Self {
        self.tags.suits_interpreted.get_or_insert(|_| false);
        self
    }

    pub(super) fn set_stand_in(&mut self, mut check: Self) {
        check.consequences.extend_from_slice(&self.consequences);
        self.stand_in = Some(Box::new(check));
    }

    /// The form of the check that `plugin` gets.
    #[doc(hidden)]
    pub fn for_plugin(&self, plugin: &Declaration) -> &Self {
        self.stand_in.as_deref().filter(|check| check.applies_to(plugin)).unwrap_or(self)
    }

    /// Says that the check sees more of CUDA code on the emulator than on a GPU. It runs there
    /// as well as where [`once_on`](Self::once_on) puts it.
    pub(crate) fn on_emulator(mut self) -> Self {
        self.tags.emulator_role = Some(EmulatorRole::Also);
        self
    }

    /// Says that only the emulator can make the check. It has no result on other devices.
    pub(crate) fn only_on_emulator(mut self) -> Self {
        self.tags.emulator_role = Some(EmulatorRole::Only);
        self
    }

    /// Says that the check reads outputs that were filled with markers before they were written.
    pub(crate) fn over_poison(mut self) -> Self {
        self.tags.needs_poison = true;
        self
    }

    /// Says that the check may name the cause of a crash, and so runs when others no longer do.
    pub(crate) fn explaining_crashes(mut self) -> Self {
        self.tags.explains_crashes = true;
        self
    }

    pub(super) fn explains_crashes(&self) -> bool {
        self.tags.explains_crashes
    }

    /// Says that the check is cheap enough to run on each of many settings.
    pub(crate) fn in_sweep(mut self, role: SweepRole) -> Self {
        self.tags.sweep_role = Some(role);
        self
    }

    /// Says that the check takes so long that it is worth a worker of its own.
    #[doc(hidden)]
    pub fn lengthy(mut self) -> Self {
        self.tags.is_lengthy = true;
        self
    }

    /// Says that the check runs the consecutive seeds that a lengthy one needs too.
    pub(crate) fn surveying(mut self) -> Self {
        self.tags.makes_survey = true;
        self
    }

    /// Lets `wrapper` run the body.
    pub(crate) fn wrapped(self, wrapper: Wrapper<C>) -> Self {
        let body = self.body;
        Self { body: Arc::new(move |subject| wrapper(subject, &*body)), ..self }
    }

    /// The check's name.
    pub fn name(&self) -> &str {
        &self.about.name
    }

    /// The check's manual entry.
    pub fn about(&self) -> &About {
        &self.about
    }

    /// Whether the check is meant for this plugin.
    pub fn applies_to(&self, plugin: &Declaration) -> bool {
        let suits = self.tags.suits_interpreted.filter(|_| plugin.interpreted);
        (self.tags.applies)(plugin) && suits.is_none_or(|suits| suits(plugin))
    }

    /// Whether the check belongs on `device`, in a run that has all its checks on `devices`.
    #[doc(hidden)]
    pub fn belongs_on(&self, device: DeviceKind, devices: &[DeviceKind]) -> bool {
        match (self.tags.emulator_role, self.tags.only_device) {
            (Some(_), _) if device == DeviceKind::Emulated => true,
            (Some(EmulatorRole::Only), _) => false,
            (_, None) => devices.contains(&device),
            (_, Some(wanted)) => nearest_to(wanted, devices) == Some(device),
        }
    }

    /// Whether the check takes so long that it is worth a worker of its own.
    #[doc(hidden)]
    pub fn is_lengthy(&self) -> bool {
        self.tags.is_lengthy
    }

    /// Whether the check of `plugin` is best run by the worker that has the lengthy ones.
    #[doc(hidden)]
    pub fn goes_with_lengthy(&self, plugin: &Declaration) -> bool {
        // The checks of a component share its long runs, and not its survey.
        self.is_lengthy() || (self.tags.makes_survey && plugin.kind != Kind::Component)
    }

    /// The check's part in a soak, if it has one.
    pub fn soak_role(&self) -> Option<SoakRole> {
        self.tags.soak_role
    }

    pub(crate) fn needs_poison(&self) -> bool {
        self.tags.needs_poison
    }

    pub(crate) fn sweep_role(&self) -> Option<SweepRole> {
        self.tags.sweep_role
    }

    pub(super) fn is_prerequisite(&self) -> bool {
        self.tags.is_prerequisite
    }

    pub(super) fn runs_subject(&self) -> bool {
        self.tags.runs_subject
    }

    /// Runs the body.
    pub fn run(&self, subject: &C::Subject<'_>) -> Judgement {
        if let Some(plugin) = C::declaration(subject)
            && !self.applies_to(plugin)
        {
            skip!("it does not apply to this {}", plugin.kind);
        }
        match panic::catch_unwind(AssertUnwindSafe(|| (self.body)(subject))) {
            Ok(judgement) => judgement.map_err(|finding| finding.found_by(self.name())),
            Err(panic) => fail!("the check panicked: {}", panic_message(&*panic)),
        }
    }
}

/// The one of `devices` that takes the checks which are meant for `wanted`.
fn nearest_to(wanted: DeviceKind, devices: &[DeviceKind]) -> Option<DeviceKind> {
    let same = devices.iter().find(|&&device| device == wanted);
    let alike = devices.iter().find(|device| device.runs_cuda() && wanted.runs_cuda());
    same.or(alike).or(devices.first()).copied()
}

impl<C: Contract> Clone for Check<C> {
    fn clone(&self) -> Self {
        let Self { about, tags, body, consequences, stand_in } = self;
        Self {
            about: about.clone(),
            tags: *tags,
            body: Arc::clone(body),
            consequences: consequences.clone(),
            stand_in: stand_in.clone(),
        }
    }
}

impl<C: Contract> fmt::Debug for Check<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Check").field(&self.about.name).finish()
    }
}
