//! Blocks, statements and branches.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Arm, Block, Expr, ExprIf, ExprMatch, ExprReturn, Local, Pat, Result, Stmt};

use super::expr::{UNIT, is_compound_assignment, unwrapped};
use super::unsupported;
use super::writer::Writer;

/// The value of an expression that never finishes, such as `return`. It converts to any C++ type.
const NEVER: &str = "rs::Never{}";

/// Names an expression that a kernel cannot use, for an error message.
fn describe(expr: &Expr) -> &'static str {
    match expr {
        Expr::Closure(_) => "a closure: write a `#[device]` function",
        Expr::Let(_) => "`if let` or `while let`: use `match`",
        Expr::Range(_) => "a range outside `for` and indexing",
        Expr::Try(_) => "`?`",
        Expr::Unsafe(_) => "`unsafe`",
        Expr::Const(_) => "a `const` block: name the constant",
        _ => "this kind of expression",
    }
}

fn has_braces(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| {
        let TokenTree::Group(group) = token else { return false };
        group.delimiter() == Delimiter::Brace || has_braces(group.stream())
    })
}

impl Writer {
    /// Evaluates an expression that C++ can only write as a statement, and returns its value.
    pub(super) fn value_of_statement(&mut self, expr: &mut Expr) -> Result<String> {
        match expr {
            Expr::If(_) | Expr::Match(_) | Expr::Block(_) | Expr::Loop(_) => {
                self.typed(expr, |this, expr, c_type| {
                    let result = this.slot(c_type);
                    this.assign_to(expr, Some(&result))?;
                    Ok(result)
                })
            }
            Expr::Assign(_) | Expr::Binary(_) | Expr::While(_) | Expr::ForLoop(_) => {
                self.assign_to(expr, None)?;
                Ok(UNIT.to_owned())
            }
            Expr::Return(_) | Expr::Break(_) | Expr::Continue(_) | Expr::Macro(_) => {
                self.assign_to(expr, None)?;
                Ok(NEVER.to_owned())
            }
            _ => unsupported(expr, describe(expr)),
        }
    }

    /// Evaluates `expr` into the C++ variable `result`. With no `result`, only its effects remain.
    pub(super) fn assign_to(&mut self, expr: &mut Expr, result: Option<&str>) -> Result<()> {
        let expr = unwrapped(expr);
        match expr {
            Expr::Block(plain) if plain.label.is_none() => self.block(&mut plain.block, result),
            Expr::Block(labelled) => self.labelled_block(labelled, result),
            Expr::If(branch) => self.if_else(branch, result),
            Expr::Match(choice) => self.match_arms(choice, result),
            Expr::Loop(endless) => self.endless_loop(endless, result),
            Expr::While(while_loop) => self.while_loop(while_loop),
            Expr::ForLoop(for_loop) => self.for_loop(for_loop),
            Expr::Break(jump) => self.break_jump(jump),
            Expr::Continue(jump) => self.continue_jump(jump),
            Expr::Return(jump) => self.return_jump(jump),
            Expr::Assign(assignment) => {
                let value = self.value(&mut assignment.right)?;
                self.store(&mut assignment.left, &value)
            }
            Expr::Binary(binary) if is_compound_assignment(&binary.op) => {
                self.compound_assignment(binary)
            }
            Expr::Macro(call) => {
                *expr = self.assertion(&call.mac)?;
                Ok(())
            }
            _ => {
                let value = self.value(expr)?;
                if let Some(result) = result {
                    self.line(format!("{result} = {value};"));
                }
                Ok(())
            }
        }
    }

    /// Translates a block, and assigns its value to `result` if that is given.
    pub(super) fn block(&mut self, block: &mut Block, result: Option<&str>) -> Result<()> {
        let stmts = std::mem::take(&mut block.stmts);
        let count = stmts.len();
        self.scope("", |this| {
            for (index, mut stmt) in stmts.into_iter().enumerate() {
                let is_last = index + 1 == count;
                let ties = this.statement(&mut stmt, if is_last { result } else { None })?;
                block.stmts.push(stmt);
                block.stmts.extend(ties);
            }
            Ok(())
        })
    }

    /// Translates one statement, and returns the ties that must follow it in the probe. The value
    /// of an expression with no semicolon is assigned to `result`, if that is given.
    fn statement(&mut self, stmt: &mut Stmt, result: Option<&str>) -> Result<Vec<Stmt>> {
        match stmt {
            Stmt::Local(local) => return self.local_variable(local),
            // This is how a lone semicolon is parsed.
            Stmt::Expr(Expr::Verbatim(nothing), _) if nothing.is_empty() => {}
            Stmt::Expr(expr, None) => self.assign_to(expr, result)?,
            Stmt::Expr(expr, Some(_)) => self.assign_to(expr, None)?,
            Stmt::Macro(call) => *stmt = Stmt::Expr(self.assertion(&call.mac)?, call.semi_token),
            Stmt::Item(item) => {
                let what = "an item here: only `const` and `use`, in the outermost block";
                return unsupported(item, what);
            }
        }
        Ok(Vec::new())
    }

    /// Translates a `let`, and returns the ties of the variables that it binds.
    fn local_variable(&mut self, local: &mut Local) -> Result<Vec<Stmt>> {
        let Some(init) = &mut local.init else { return self.declare_unset(&mut local.pat) };
        if let Some((keyword, _)) = &init.diverge {
            return unsupported(keyword, "`let ... else`: use `match`");
        }
        let value = self.value(&mut init.expr)?;
        self.bind(&mut local.pat, &value)
    }

    fn return_jump(&mut self, jump: &mut ExprReturn) -> Result<()> {
        if let Some(value) = &mut jump.expr {
            self.assign_to(value, Some("result"))?;
        }
        self.line("return result;");
        Ok(())
    }

    fn if_else(&mut self, branch: &mut ExprIf, result: Option<&str>) -> Result<()> {
        let holds = self.value(&mut branch.cond)?;
        self.scope(format!("if ({holds}) "), |this| this.block(&mut branch.then_branch, result))?;
        if let Some((_, otherwise)) = &mut branch.else_branch {
            self.scope("else ", |this| this.assign_to(otherwise, result))?;
        }
        Ok(())
    }

    /// Translates a `match` to a chain of tests, since a `switch` can hold neither guards nor
    /// tuples.
    fn match_arms(&mut self, choice: &mut ExprMatch, result: Option<&str>) -> Result<()> {
        let value = self.value(&mut choice.expr)?;
        let end = self.fresh_name("matched");
        let value = self.temporary(value);
        for arm in &mut choice.arms {
            self.match_arm(arm, &value, result, &end)?;
        }
        self.line(format!("{end}:;"));
        Ok(())
    }

    /// Writes the code that tests `value` against one arm, runs the arm, and jumps to the label
    /// `end`.
    fn match_arm(
        &mut self,
        arm: &mut Arm,
        value: &str,
        result: Option<&str>,
        end: &str,
    ) -> Result<()> {
        let (pattern, guard) = match &mut arm.pat {
            Pat::Guard(guarded) => (&mut *guarded.pat, Some(&mut *guarded.guard)),
            pattern => (pattern, None),
        };
        // A block could have effects, which the C++ would not reproduce: Rust runs a guard once for
        // each alternative, and lets it change the matched place.
        if let Some(guard) = &guard
            && has_braces(guard.to_token_stream())
        {
            return unsupported(guard, "a block in a guard: compute it before the `match`");
        }
        let body = &mut *arm.body;
        let run_body = |this: &mut Self| {
            this.assign_to(body, result)?;
            this.line(format!("goto {end};"));
            Ok(())
        };
        let is_match = self.match_condition(pattern, value)?;
        let ties = self.scope(format!("if ({is_match}) "), |this| {
            let ties = this.bind(pattern, value)?;
            let guard_holds = match guard {
                Some(guard) => this.value(guard)?,
                None => "true".to_owned(),
            };
            this.scope(format!("if ({guard_holds}) "), run_body)?;
            Ok(ties)
        })?;
        *body = Expr::Verbatim(quote!({ #(#ties)* #body }));
        arm.comma.get_or_insert_default();
        Ok(())
    }
}
