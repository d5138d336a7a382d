//! Keeps what each buffer held before and after each piece of a plugin's work.
//!
//! That is slow, so it is done only to explain a difference that has been found.

use std::cell::RefCell;
use std::rc::Rc;

use scrutineer_host::device::{Buffer, Op, Submission, observing};
use scrutineer_host::{Site, Stream};

/// A run that needs more is not explained.
const MAX_BYTES: usize = 128 << 20;
/// What an entry is taken to need beside its buffers' bytes.
const ENTRY_BYTES: usize = 512;

/// One launch, copy or fill.
pub(crate) struct Entry {
    pub(crate) device: u64,
    /// Its name in messages, with its line.
    pub(crate) name: String,
    pub(crate) kernel: Option<String>,
    pub(crate) site: Option<Site>,
    pub(crate) operands: Vec<Operand>,
}

/// A buffer that the work was given.
pub(crate) struct Operand {
    pub(crate) label: String,
    pub(crate) rows: usize,
    pub(crate) element_bytes: usize,
    pub(crate) before: Vec<u8>,
    /// This is `None` if the work may only read the buffer.
    pub(crate) after: Option<Vec<u8>>,
}

/// How far the log had got when a result was read from a device.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mark {
    pub(super) device: u64,
    pub(super) log_len: usize,
}

#[derive(Default)]
struct Log {
    entries: Vec<Entry>,
    bytes: usize,
}

thread_local! {
    static LOG: RefCell<Option<Rc<RefCell<Log>>>> = const { RefCell::new(None) };
}

/// Runs `body`, and gives all the work of its plugins on this thread's blocking devices.
pub(crate) fn keeping<T>(body: impl FnOnce() -> T) -> (T, Vec<Entry>) {
    let log = Rc::new(RefCell::new(Log::default()));
    let outer = LOG.replace(Some(Rc::clone(&log)));
    let _restore = scopeguard::guard(outer, |outer| LOG.set(outer));
    let shared = Rc::clone(&log);
    let result = observing(move |submission| shared.borrow_mut().run(submission), body);
    (result, log.take().entries)
}

pub(crate) fn is_kept() -> bool {
    LOG.with_borrow(Option::is_some)
}

/// The end of the log, if it is kept and has all work so far.
pub(super) fn mark(stream: &Stream) -> Option<Mark> {
    let log = LOG.with_borrow(Option::clone)?;
    let log = log.borrow();
    let mark = Mark { device: stream.device().id(), log_len: log.entries.len() };
    (log.bytes <= MAX_BYTES).then_some(mark)
}

impl Log {
    fn run(&mut self, submission: &Submission<'_>) -> scrutineer_host::Result<()> {
        let work = submission.work;
        let buffers: Vec<_> = work.op().buffers().collect();
        let buffer_bytes: usize = buffers.iter().map(|(buffer, _)| buffer.byte_len()).sum();
        self.bytes = self.bytes.saturating_add(2 * buffer_bytes + ENTRY_BYTES);
        if self.bytes > MAX_BYTES {
            return submission.run();
        }
        work.require_live()?;
        let mut operands = Vec::new();
        for (buffer, _) in &buffers {
            operands.push(Operand::before(submission, buffer)?);
        }
        submission.run()?;
        for (operand, (buffer, is_written)) in operands.iter_mut().zip(buffers) {
            operand.after = is_written.then(|| submission.read(buffer)).transpose()?;
        }
        let kernel = match work.op() {
            Op::Launch(launch) => Some(launch.kernel().name().to_owned()),
            Op::Copy(_) | Op::Fill(..) => None,
        };
        let name = work.to_string();
        let site = work.site().cloned();
        self.entries.push(Entry { device: submission.device, name, kernel, site, operands });
        Ok(())
    }
}

impl Operand {
    fn before(submission: &Submission<'_>, buffer: &Buffer) -> scrutineer_host::Result<Self> {
        Ok(Self {
            label: buffer.label().to_owned(),
            rows: buffer.rows(),
            element_bytes: buffer.element().size(),
            before: submission.read(buffer)?,
            after: None,
        })
    }
}
