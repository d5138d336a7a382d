//! A file in which a worker keeps its progress, and what plugin code it is running.
//!
//! The file outlives any kind of death. The activity changes with every call into plugin code, so it
//! is written to mapped memory, as plain fields. A crash appends its calls, if it gets to.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::time::Duration;

use scrutineer_host::Site;
use scrutineer_host::scope::{Activity, Code, Reading};

/// The progress comes first, and the activity fills the rest.
pub(super) const PROGRESS_BYTES: usize = 16;
pub(super) const BYTES: usize = 16 << 10;
/// Longer texts are cut, so that all the fields fit.
const MAX_TEXT_BYTES: usize = 2 << 10;
const MAX_CALLS_BYTES: usize = 1 << 20;

/// Makes the file, with no progress and no activity in it.
pub(super) fn create() -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    // On a full disk, a write to a mapped hole would crash the worker.
    file.write_all(&[0; BYTES])?;
    Ok(file)
}

pub(super) fn write_progress(file: &File, progress: Reading) {
    let mut bytes = [0; PROGRESS_BYTES];
    let mut fields = Writer(&mut bytes);
    fields.number(progress.steps);
    fields.number(progress.extra_time.as_nanos() as u64);
    let _ = file.write_all_at(&bytes, 0);
}

pub(super) fn read_progress(file: &File) -> Reading {
    let mut bytes = [0; PROGRESS_BYTES];
    let _ = file.read_at(&mut bytes, 0);
    Reader(&bytes).progress().unwrap_or_default()
}

/// Gives a listener that keeps each activity in `memory`, over the one before.
pub(super) fn activity_writer(memory: &mut [u8]) -> impl FnMut(&Activity) {
    move |activity| Writer(memory).activity(activity)
}

/// What the worker was doing last. It is empty if that was no plugin code.
pub(super) fn read_activity(file: &File) -> Activity {
    let mut bytes = vec![0; BYTES - PROGRESS_BYTES];
    let _ = file.read_at(&mut bytes, PROGRESS_BYTES as u64);
    // A stray write of the plugin's may have spoilt it. The death is then reported less exactly.
    Reader(&bytes).activity().unwrap_or_default()
}

/// The records of calls that follow the activity.
pub(super) fn read_calls(file: &File) -> Vec<u8> {
    let mut bytes = vec![0; MAX_CALLS_BYTES];
    let len = file.read_at(&mut bytes, BYTES as u64).unwrap_or(0);
    bytes.truncate(len);
    bytes
}

/// The memory that is left to write to.
struct Writer<'m>(&'m mut [u8]);

impl Writer<'_> {
    fn activity(&mut self, activity: &Activity) {
        self.optional(activity.code.as_ref(), Self::code);
        self.optional(activity.env.map(|env| env as u64), Self::number);
        self.optional(activity.seed, Self::number);
        self.optional(activity.step.map(|step| step as u64), Self::number);
        self.flag(activity.is_spread);
        self.optional(activity.situation.as_deref(), Self::text);
    }

    fn code(&mut self, code: &Code) {
        self.text(&code.name);
        self.optional(code.unit.as_deref(), Self::text);
        self.optional(code.method.as_deref(), Self::text);
        self.optional(code.kernel.as_deref(), Self::text);
        self.optional(code.site.as_ref(), Self::site);
    }

    fn site(&mut self, site: &Site) {
        self.text(&site.file);
        self.number(site.line.into());
    }

    fn optional<T>(&mut self, value: Option<T>, write: fn(&mut Self, T)) {
        self.flag(value.is_some());
        if let Some(value) = value {
            write(self, value);
        }
    }

    fn text(&mut self, text: &str) {
        let len = text.len().min(MAX_TEXT_BYTES);
        self.number(len as u64);
        self.bytes(&text.as_bytes()[..len]);
    }

    fn flag(&mut self, flag: bool) {
        self.bytes(&[flag.into()]);
    }

    fn number(&mut self, number: u64) {
        self.bytes(&number.to_ne_bytes());
    }

    fn bytes(&mut self, bytes: &[u8]) {
        let _ = self.0.write(bytes);
    }
}

/// The bytes that are left to read. Each method gives `None` if they end too soon.
struct Reader<'b>(&'b [u8]);

impl Reader<'_> {
    fn progress(&mut self) -> Option<Reading> {
        Some(Reading { steps: self.number()?, extra_time: Duration::from_nanos(self.number()?) })
    }

    fn activity(&mut self) -> Option<Activity> {
        Some(Activity {
            code: self.optional(Self::code)?,
            env: self.optional(Self::number)?.map(|env| env as usize),
            seed: self.optional(Self::number)?,
            step: self.optional(Self::number)?.map(|step| step as usize),
            is_spread: self.flag()?,
            situation: self.optional(Self::text)?,
        })
    }

    fn code(&mut self) -> Option<Code> {
        Some(Code {
            name: self.text()?,
            unit: self.optional(Self::text)?,
            method: self.optional(Self::text)?,
            kernel: self.optional(Self::text)?,
            site: self.optional(Self::site)?,
        })
    }

    fn site(&mut self) -> Option<Site> {
        Some(Site { file: self.text()?.into(), line: self.number()? as u32 })
    }

    fn optional<T>(&mut self, read: fn(&mut Self) -> Option<T>) -> Option<Option<T>> {
        if self.flag()? { read(self).map(Some) } else { Some(None) }
    }

    fn text(&mut self) -> Option<String> {
        let len = self.number()? as usize;
        Some(String::from_utf8_lossy(self.0.split_off(..len)?).into_owned())
    }

    fn flag(&mut self) -> Option<bool> {
        Some(*self.0.split_off_first()? != 0)
    }

    fn number(&mut self) -> Option<u64> {
        let bytes = self.0.split_off(..size_of::<u64>())?;
        Some(u64::from_ne_bytes(bytes.try_into().ok()?))
    }
}
