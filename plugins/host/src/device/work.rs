//! The work that a stream runs and a graph records.

use std::fmt;
use std::sync::Arc;

use scrutineer_sdk::Element;

use super::event::write_located;
use super::{Buffer, Launch, Value};
use crate::error::require;
use crate::scope::{Code, ToCode};
use crate::{Error, Place, Result, Site};

/// A copy between two buffers that is known to fit.
#[derive(Clone, Debug, PartialEq)]
pub struct Transfer {
    to: Buffer,
    from: Buffer,
    mask: Option<Buffer>,
}

impl Transfer {
    /// Copies `from` to `to`; with a `mask` of one `bool` for each row, only the rows that it sets.
    /// With a mask, `from` may also be one row for them all.
    pub fn new(to: &Buffer, from: &Buffer, mask: Option<&Buffer>) -> Result<Self> {
        to.require_writable()?;
        to.require_element(from.element())?;
        let is_one_row = mask.is_some() && from.byte_len() == to.row_bytes();
        require!(to.byte_len() == from.byte_len() || is_one_row, "{from:?} does not fit {to:?}");
        require!(!to.overlaps(from), "cannot copy `{}` onto itself", to.label());
        if let Some(mask) = mask {
            mask.require_element(bool::TYPE)?;
            let fits = mask.byte_len() == to.rows() && !mask.overlaps(to);
            require!(fits, "{mask:?} cannot select the rows of {to:?}");
        }
        Ok(Self { to: to.clone(), from: from.clone(), mask: mask.cloned() })
    }

    /// The buffer that is written.
    pub fn to(&self) -> &Buffer {
        &self.to
    }

    /// The buffer that is read.
    pub fn from(&self) -> &Buffer {
        &self.from
    }

    /// The flags that select rows, if not all are copied.
    pub fn mask(&self) -> Option<&Buffer> {
        self.mask.as_ref()
    }
}

/// One step of device work.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// Runs a kernel.
    Launch(Arc<Launch>),
    /// Copies rows.
    Copy(Transfer),
    /// Sets every element.
    Fill(Buffer, Value),
}

impl Op {
    /// The buffers that the step uses, each with whether it may be written.
    pub fn buffers(&self) -> impl Iterator<Item = (&Buffer, bool)> {
        (0..self.operand_count()).filter_map(|index| self.operand(index))
    }

    fn operand_count(&self) -> usize {
        match self {
            Self::Launch(launch) => launch.args().len(),
            Self::Copy(_) => 3,
            Self::Fill(..) => 1,
        }
    }

    /// The operand at `index` and whether it may be written, if it is a buffer.
    fn operand(&self, index: usize) -> Option<(&Buffer, bool)> {
        match (self, index) {
            (Self::Launch(launch), _) => launch.buffer(index),
            (Self::Copy(copy), 0) => Some((&copy.to, true)),
            (Self::Copy(copy), 1) => Some((&copy.from, false)),
            (Self::Copy(copy), _) => Some((copy.mask()?, false)),
            (Self::Fill(buffer, _), _) => Some((buffer, true)),
        }
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Launch(launch) => write!(f, "the launch of `{}`", launch.kernel().name()),
            Self::Copy(copy) => {
                write!(f, "the copy of `{}` to `{}`", copy.from.label(), copy.to.label())
            }
            Self::Fill(buffer, _) => write!(f, "the fill of `{}`", buffer.label()),
        }
    }
}

/// An [`Op`] that is known to be well formed, with the plugin's line that enqueued it.
#[derive(Clone, Debug)]
pub struct Work {
    op: Op,
    site: Option<Site>,
}

impl Work {
    /// Checks what the types of `op` do not promise.
    pub fn new(op: Op, site: Option<Site>) -> Result<Self> {
        if let Op::Fill(buffer, value) = &op {
            buffer.require_writable()?;
            buffer.require_element(value.element())?;
        }
        Ok(Self { op, site })
    }

    /// What to do.
    pub fn op(&self) -> &Op {
        &self.op
    }

    /// The plugin's line that enqueued it.
    pub fn site(&self) -> Option<&Site> {
        self.site.as_ref()
    }

    /// The error for a rule that this work broke in `buffer`. If that has a row for each env, `row`
    /// names the env.
    pub(super) fn breach(
        &self,
        message: String,
        buffer: &Buffer,
        row: Option<usize>,
        element: Option<usize>,
    ) -> Error {
        let has_row_per_env =
            matches!(&self.op, Op::Launch(launch) if launch.shape().envs == buffer.rows());
        let place = Place {
            env: if has_row_per_env { row } else { None },
            buffer: Some(buffer.label().to_owned()),
            element,
            ..self.to_code().place()
        };
        Error::Breach { message, place: Box::new(place) }
    }

    /// For backends: fails if one of the work's buffers has been freed.
    pub fn require_live(&self) -> Result<()> {
        self.op.buffers().try_for_each(|(buffer, _)| buffer.require_live(self))
    }
}

impl ToCode for Work {
    fn to_code(&self) -> Code {
        let mut code = Code { name: self.to_string(), site: self.site.clone(), ..Code::default() };
        if let Op::Launch(launch) = &self.op {
            code.kernel = Some(launch.kernel().name().to_owned());
            code.unit = launch.kernel().unit().map(str::to_owned);
        }
        code
    }
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_located(f, &self.op, self.site.as_ref())
    }
}
