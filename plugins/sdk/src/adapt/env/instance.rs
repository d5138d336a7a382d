//! Makes an instance of a batch of envs.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use super::builder::{DeclaredPart, Purpose, SourceLine};
use super::episodes::{Batch, Method};
use super::{EnvBuilder, EpisodeRules, RawEnv};
use crate::calls::Context;
use crate::data::{Buffer, Element};
use crate::declaration::Declaration;
use crate::error::{Error, Result};
use crate::kernel::{Registration, Rows, Threads};
use crate::plugin::Instance;
use crate::raw::{SCR_READ_ONE, SCR_READ_ROW, SCR_WRITE_ROW, ScrArg, ScrSite};

/// The most arguments of a kernel.
const MAX_ARGUMENTS: usize = 64;

/// What a kernel takes between the fields and the seeds.
#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Actions,
    Mask,
}

impl EnvBuilder<'_> {
    /// For hosts: the instance that has an env from `init` for each of the batch.
    #[doc(hidden)]
    pub fn finish<E: RawEnv>(
        &self,
        declaration: &Declaration,
        rules: EpisodeRules,
        init: impl Fn() -> Result<E>,
    ) -> Result<Instance> {
        self.require_complete()?;
        let envs: Vec<E> = (0..self.builder.envs()).map(|_| init()).collect::<Result<_>>()?;
        let functions = envs.first().map(E::functions).unwrap_or_default();
        let batch = Arc::new(Batch::new(self, envs, rules, declaration.seed_mask()));
        let step = self.register(&batch, "step", Batch::step, functions.step, Takes::Actions)?;
        let reset = self.register(&batch, "reset", Batch::reset, functions.reset, Takes::Mask)?;
        let reset = Launcher { line: self.line_of_reset, ..reset };
        let instance = Instance::new(move |ctx| step.launch(ctx, None));
        let instance = instance.with_reset(move |ctx, mask| reset.launch(ctx, Some(mask)));
        if !self.can_save {
            return Ok(instance);
        }
        let save = self.register(&batch, "save", Batch::save, functions.save, Takes::Mask)?;
        let restore =
            self.register(&batch, "restore", Batch::restore, functions.restore, Takes::Mask)?;
        Ok(instance.with_saving(
            move |ctx, mask| save.launch(ctx, Some(mask)),
            move |ctx, mask| restore.launch(ctx, Some(mask)),
        ))
    }

    fn require_complete(&self) -> Result<()> {
        let needed = [
            (Purpose::Action, "action"),
            (Purpose::Reward, "reward"),
            (Purpose::Terminal, "terminal"),
        ];
        for (purpose, method) in needed {
            if self.parts.iter().all(|part| part.purpose != purpose) {
                return Err(Error::Failed(format!(
                    "it has no {method}: declare one with `{method}`"
                )));
            }
        }
        // Each kernel has the seeds too.
        let most = MAX_ARGUMENTS - 1;
        if self.parts.len() > most {
            return Err(Error::Failed(format!("it has more than {most} buffers: join some")));
        }
        Ok(())
    }

    fn register<E: RawEnv>(
        &self,
        batch: &Arc<Batch<E>>,
        name: &str,
        method: Method<E>,
        function: *const c_void,
        takes: Takes,
    ) -> Result<Launcher> {
        let (actions, fields): (Vec<&DeclaredPart>, Vec<_>) =
            self.parts.iter().partition(|part| part.purpose == Purpose::Action);
        let mut slots = Vec::new();
        let mut buffers = Vec::new();
        for field in fields {
            slots.push((&*field.name, field.element, SCR_WRITE_ROW));
            buffers.push(Some(field.buffer.id));
        }
        if takes == Takes::Actions {
            for action in actions {
                slots.push((&action.name, action.element, SCR_READ_ROW));
                buffers.push(Some(action.buffer.id));
            }
        } else {
            slots.push(("selected", bool::TYPE, SCR_READ_ONE));
            buffers.push(None);
        }
        slots.push(("seed", u64::TYPE, SCR_READ_ONE));
        buffers.push(Some(self.builder.seeds()?.raw.id));

        let batch = Arc::clone(batch);
        let body = move |rows: &mut Rows<'_>| {
            if takes != Takes::Actions && !batch.is_selected(rows) {
                return Ok(());
            }
            batch.call(method, rows)
        };
        let registration = Registration::over_bytes(name, &slots, E::KEEPS_TO_ITS_BUFFERS, body)?;
        let kernel = self.builder.handle.kernel::<()>(registration.standing_for(function))?;
        Ok(Launcher { kernel: kernel.id, buffers, line: self.line })
    }
}

/// A registered kernel, with all that its launch needs but a mask.
struct Launcher {
    kernel: u64,
    /// The id of each argument's buffer, or `None` for the mask.
    buffers: Vec<Option<u64>>,
    line: SourceLine,
}

impl Launcher {
    fn launch(&self, ctx: &Context, mask: Option<Buffer<bool>>) -> Result<()> {
        let mask = mask.map_or(0, |mask| mask.raw.id);
        // Hot code must keep off the heap.
        let mut args = [ScrArg { buffer: 0, value: ptr::null(), element: 0 }; MAX_ARGUMENTS];
        for (arg, buffer) in args.iter_mut().zip(&self.buffers) {
            arg.buffer = buffer.unwrap_or(mask);
        }
        let (file, line) = self.line;
        let site = ScrSite::at(file, line);
        let args = &args[..self.buffers.len()];
        ctx.handle.launch_untyped(site, self.kernel, Threads::per_env(1), args)
    }
}
