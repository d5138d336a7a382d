//! Rules that the host enforces for every plugin, tested against hosts that do not.

use scrutineer_checks::{FindingKind, Judgement, Subject, Units};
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

struct Faulty<T>(T, Fault);

impl Backend for Faulty<Cpu> {
    fn kind(&self) -> DeviceKind {
        self.0.kind()
    }

    fn alloc(&self, bytes: usize) -> Result<Option<Handle>> {
        self.0.alloc(bytes)
    }

    fn queue(&self, blocking: bool) -> Result<Box<dyn Queue>> {
        Ok(Box::new(Faulty(self.0.queue(blocking)?, self.1)))
    }
}

impl Queue for Faulty<Box<dyn Queue>> {
    fn submit(&self, work: Work) -> Result<()> {
        match (work.op(), self.1) {
            (Op::Copy(copy), Fault::CopiesIgnoreTheMask) => self
                .0
                .submit(Work::new(Op::Copy(Transfer::new(copy.to(), copy.from(), None)?), None)?),
            (Op::Copy(copy), Fault::MaskedCopiesAreLost) if copy.mask().is_some() => Ok(()),
            _ => self.0.submit(work),
        }
    }

    fn launch_graph(&self, graph: &Handle) -> Result<()> {
        if self.1 == Fault::GraphsDoNotRun { Ok(()) } else { self.0.launch_graph(graph) }
    }

    fn is_capturing(&self) -> Result<bool> {
        Ok(self.0.is_capturing()? && self.1 != Fault::HidesItsCapture)
    }

    fn upload(&self, to: &Buffer, bytes: &[u8]) -> Result<()> {
        self.0.upload(to, bytes)
    }

    fn read(&self, from: &Buffer, bytes: &mut [u8]) -> Result<()> {
        self.0.read(from, bytes)
    }

    fn synchronize(&self) -> Result<()> {
        self.0.synchronize()
    }

    fn capture(&self, body: &mut dyn FnMut() -> Result<()>) -> Result<(Handle, Vec<Unseen>)> {
        self.0.capture(body)
    }

    fn skip_unless(&self, flag: &Buffer, body: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.0.skip_unless(flag, body)
    }
}

/// Declared host-driven if the flag is set.
struct Echo(bool);

#[scrutineer_sdk::kernel]
fn echo(seed: &u64, value: &mut u64) {
    *value = *seed;
}

impl Generator for Echo {
    fn declare(&self) -> Declaration {
        if self.0 { Declaration::new("echo").host_driven() } else { Declaration::new("echo") }
    }

    fn build(&self, b: &mut Builder) -> scrutineer_sdk::Result<Instance> {
        let kernel = b.kernel::<echo>()?;
        let args = (b.seeds()?, b.output(Channel::new("value"))?);
        Ok(Instance::new(move |ctx| ctx.launch(kernel, Threads::per_env(1), args)))
    }
}

fn run(check: &str, fault: Fault) -> Judgement {
    let backend =
        move || Ok(Box::new(Faulty(Cpu::checking(Order::Forwards), fault)) as Box<dyn Backend>);
    let plugin = Echo(check.starts_with("host."));
    let subject = Subject::new(Unit::new(&plugin).unwrap(), &backend, 4, [1, 100]);
    Units::registry().get(check).unwrap().run(&subject)
}

#[test]
fn each_host_fault_fails_its_check() {
    for (check, fault, wanted) in [
        (
            "regenerate.masked",
            Fault::CopiesIgnoreTheMask,
            "env 1 was not selected, but was rewritten",
        ),
        ("regenerate.masked", Fault::MaskedCopiesAreLost, "regenerated envs differ"),
        ("capture.caller", Fault::GraphsDoNotRun, "a replay differs"),
        ("capture.self_graph", Fault::GraphsDoNotRun, "a replay differs"),
        ("host.require_caller_capturable", Fault::HidesItsCapture, "was not refused"),
    ] {
        assert!(run(check, Fault::None).is_ok());
        let finding = run(check, fault).unwrap_err();
        assert_eq!(finding.kind, FindingKind::BrokeRule);
        assert!(finding.message.contains(wanted), "{finding:?}");
    }
}
