//! Rules that the host enforces for every plugin, tested against hosts that do not.

use scrutineer_checks::{Finding, FindingKind, Judgement, Subject, Units};
use scrutineer_host::device::{Backend, Cpu, Handle, Op, Order, Queue, Transfer, Unseen, Work};
use scrutineer_host::{Buffer, DeviceKind, Result, Unit};
use scrutineer_sdk::prelude::{Builder, Channel, Declaration, Generator, Instance, Threads};

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    CopiesIgnoreTheMask,
    MaskedCopiesAreLost,
    GraphsDoNotRun,
    HidesItsCapture,
}

/// A backend or a queue that works like `inner`, except for its fault.
struct Faulty<T> {
    inner: T,
    fault: Fault,
}

impl Backend for Faulty<Cpu> {
    fn kind(&self) -> DeviceKind {
        self.inner.kind()
    }

    fn alloc(&self, bytes: usize) -> Result<Option<Handle>> {
        self.inner.alloc(bytes)
    }

    fn queue(&self, blocking: bool) -> Result<Box<dyn Queue>> {
        Ok(Box::new(Faulty { inner: self.inner.queue(blocking)?, fault: self.fault }))
    }
}

impl Queue for Faulty<Box<dyn Queue>> {
    fn submit(&self, work: Work) -> Result<()> {
        let Op::Copy(copy) = work.op() else { return self.inner.submit(work) };
        match self.fault {
            Fault::CopiesIgnoreTheMask => {
                let unmasked = Transfer::new(copy.to(), copy.from(), None)?;
                self.inner.submit(Work::new(Op::Copy(unmasked), None)?)
            }
            Fault::MaskedCopiesAreLost if copy.mask().is_some() => Ok(()),
            _ => self.inner.submit(work),
        }
    }

    fn launch_graph(&self, graph: &Handle) -> Result<()> {
        if self.fault == Fault::GraphsDoNotRun { Ok(()) } else { self.inner.launch_graph(graph) }
    }

    fn is_capturing(&self) -> Result<bool> {
        Ok(self.inner.is_capturing()? && self.fault != Fault::HidesItsCapture)
    }

    fn upload(&self, to: &Buffer, bytes: &[u8]) -> Result<()> {
        self.inner.upload(to, bytes)
    }

    fn read(&self, from: &Buffer, bytes: &mut [u8]) -> Result<()> {
        self.inner.read(from, bytes)
    }

    fn synchronize(&self) -> Result<()> {
        self.inner.synchronize()
    }

    fn capture(&self, body: &mut dyn FnMut() -> Result<()>) -> Result<(Handle, Vec<Unseen>)> {
        self.inner.capture(body)
    }

    fn skip_unless(&self, flag: &Buffer, body: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.inner.skip_unless(flag, body)
    }
}

/// A correct generator, which gives each env its seed.
struct Echo {
    is_host_driven: bool,
}

const CAPTURABLE: Echo = Echo { is_host_driven: false };
const HOST_DRIVEN: Echo = Echo { is_host_driven: true };

#[scrutineer_sdk::kernel]
fn echo(seed: &u64, value: &mut u64) {
    *value = *seed;
}

impl Generator for Echo {
    fn declare(&self) -> Declaration {
        let declaration = Declaration::new("echo");
        if self.is_host_driven { declaration.host_driven() } else { declaration }
    }

    fn build(&self, b: &mut Builder) -> scrutineer_sdk::Result<Instance> {
        let kernel = b.kernel::<echo>()?;
        let seeds = b.seeds()?;
        let value = b.output(Channel::new("value"))?;
        Ok(Instance::new(move |ctx| ctx.launch(kernel, Threads::per_env(1), (seeds, value))))
    }
}

fn run(check: &str, plugin: &Echo, fault: Fault) -> Judgement {
    let backend = move || -> Result<Box<dyn Backend>> {
        Ok(Box::new(Faulty { inner: Cpu::checking(Order::Forwards), fault }))
    };
    let subject = Subject::new(Unit::new(plugin).unwrap(), &backend, 4, [1, 100]);
    Units::registry().get(check).unwrap().run(&subject)
}

/// Asserts that `check` passes on a sound host, and says `wanted` on one that has `fault`.
#[track_caller]
fn assert_finds(check: &str, plugin: &Echo, fault: Fault, wanted: &str) -> Finding {
    run(check, plugin, Fault::None).unwrap();
    let finding = run(check, plugin, fault).unwrap_err();
    assert_eq!(finding.kind, FindingKind::BrokeRule);
    assert!(finding.message.contains(wanted), "{finding:?}");
    finding
}

#[test]
fn a_copy_that_ignores_its_mask_rewrites_an_env_that_was_not_selected() {
    let wanted = "env 1 was not selected, but was rewritten";
    let finding =
        assert_finds("regenerate.masked", &CAPTURABLE, Fault::CopiesIgnoreTheMask, wanted);
    assert_eq!(finding.at.env, Some(1));
    assert_eq!(finding.at.seed, Some(2));
    assert_eq!(finding.at.channel.as_deref(), Some("value"));
}

#[test]
fn a_masked_copy_that_is_lost_leaves_a_selected_env_wrong() {
    let wanted = "regenerated envs differ";
    assert_finds("regenerate.masked", &CAPTURABLE, Fault::MaskedCopiesAreLost, wanted);
}

#[test]
fn a_graph_that_does_not_run_fails_both_capture_checks() {
    for check in ["capture.caller", "capture.self_graph"] {
        assert_finds(check, &CAPTURABLE, Fault::GraphsDoNotRun, "a replay differs");
    }
}

#[test]
fn a_hidden_capture_lets_a_host_driven_plugin_be_recorded() {
    let check = "host.require_caller_capturable";
    assert_finds(check, &HOST_DRIVEN, Fault::HidesItsCapture, "was not refused");
}

#[test]
fn a_pass_on_a_sound_host_has_the_counts_of_its_note() {
    let pass = run("regenerate.masked", &CAPTURABLE, Fault::None).unwrap();
    assert_eq!(pass.note, "4 envs changed under 3 masks");
    assert_eq!(pass.evidence.details["envs"], 4);
    assert_eq!(pass.evidence.details["masks"], 3);
}
