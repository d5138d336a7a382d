//! Loops and labelled blocks. C++ has no labelled `break` or `continue`, so both become `goto`.

use quote::ToTokens;
use syn::{ExprBlock, ExprBreak, ExprContinue, ExprForLoop, ExprLoop, ExprWhile};
use syn::{Label, Lifetime, Result};

use super::unsupported;
use super::writer::{Exit, Writer};

impl Writer {
    pub(super) fn labelled_block(
        &mut self,
        labelled: &mut ExprBlock,
        result: Option<&str>,
    ) -> Result<()> {
        let body = |this: &mut Self| this.block(&mut labelled.block, result);
        self.breakable(labelled.label.as_ref(), None, result, body)
    }

    pub(super) fn endless_loop(
        &mut self,
        endless: &mut ExprLoop,
        result: Option<&str>,
    ) -> Result<()> {
        let turn = |this: &mut Self| this.block(&mut endless.body, None);
        self.c_loop("for (;;) ", endless.label.as_ref(), result, turn)
    }

    pub(super) fn while_loop(&mut self, while_loop: &mut ExprWhile) -> Result<()> {
        self.c_loop("for (;;) ", while_loop.label.as_ref(), None, |this| {
            let holds = this.value(&mut while_loop.cond)?;
            this.line(format!("if (!{holds}) break;"));
            this.block(&mut while_loop.body, None)
        })
    }

    pub(super) fn for_loop(&mut self, for_loop: &mut ExprForLoop) -> Result<()> {
        let sequence = self.sequence(&mut for_loop.expr)?;
        let index = self.fresh_name("i");
        let head = format!("for (u64 {index} = 0; {index} < {sequence}.len; ++{index}) ");
        self.c_loop(&head, for_loop.label.as_ref(), None, |this| {
            let item = this.temporary(format!("{sequence}.get({index})"));
            let ties = this.bind(&mut for_loop.pat, &item)?;
            this.block(&mut for_loop.body, None)?;
            for_loop.body.stmts.splice(..0, ties);
            Ok(())
        })
    }

    pub(super) fn break_jump(&mut self, jump: &mut ExprBreak) -> Result<()> {
        let exit = self.find_exit(jump.label.as_ref(), &jump.break_token)?;
        let end = exit.end.clone();
        let result = exit.result.clone();
        if let Some(value) = &mut jump.expr {
            self.assign_to(value, result.as_deref())?;
        }
        self.line(format!("goto {end};"));
        Ok(())
    }

    pub(super) fn continue_jump(&mut self, jump: &ExprContinue) -> Result<()> {
        let exit = self.find_exit(jump.label.as_ref(), &jump.continue_token)?;
        // A block has no such label, but rustc itself refuses a `continue` that names a block.
        let next = exit.next.clone().unwrap_or_default();
        self.line(format!("goto {next};"));
        Ok(())
    }

    /// Writes a C++ loop that starts with `head`. `turn` writes the statements of one turn.
    fn c_loop(
        &mut self,
        head: &str,
        label: Option<&Label>,
        result: Option<&str>,
        turn: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let next = self.fresh_name("next");
        let body = |this: &mut Self| {
            // The turn has braces of its own, because a `goto` may not jump past a declaration.
            this.scope("", turn)?;
            this.line(format!("{next}:;"));
            Ok(())
        };
        self.breakable(label, Some(next.clone()), result, |this| this.scope(head, body))
    }

    /// Writes `body` and then the label that `break` goes to. `next` is the label that `continue`
    /// goes to, and `result` is the variable that takes the value of `break`.
    fn breakable(
        &mut self,
        label: Option<&Label>,
        next: Option<String>,
        result: Option<&str>,
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let end = self.fresh_name("end");
        let label = label.map(|label| label.name.to_string());
        self.exits.push(Exit { label, next, end: end.clone(), result: result.map(str::to_owned) });
        body(self)?;
        self.exits.pop();
        self.line(format!("{end}:;"));
        Ok(())
    }

    /// Returns the innermost loop or block with this label. With no label, returns the innermost
    /// loop.
    fn find_exit(&self, label: Option<&Lifetime>, keyword: &impl ToTokens) -> Result<&Exit> {
        for exit in self.exits.iter().rev() {
            let is_target = match label {
                Some(label) => exit.label == Some(label.to_string()),
                None => exit.next.is_some(),
            };
            if is_target {
                return Ok(exit);
            }
        }
        unsupported(keyword, "this outside a loop")
    }
}
