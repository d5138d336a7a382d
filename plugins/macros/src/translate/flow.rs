//! Statements, branches and loops.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Arm, Block, Expr, ExprForLoop, ExprIf, Label, Lifetime, Local, Pat, Result, Stmt};

use super::expr::{UNIT, operator, unwrapped};
use super::unsupported;
use super::writer::{Exit, Writer};

/// Converts to any type. Control never reaches its use.
const NEVER: &str = "rs::Never{}";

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
        matches!(token, TokenTree::Group(it) if it.delimiter() == Delimiter::Brace || has_braces(it.stream()))
    })
}

impl Writer {
    /// The value of what C++ can only write as a statement.
    pub(super) fn value_of_statement(&mut self, expr: &mut Expr) -> Result<String> {
        match expr {
            Expr::If(_) | Expr::Match(_) | Expr::Block(_) | Expr::Loop(_) => {
                self.typed(expr, |this, expr, c_type| {
                    let result = this.slot(c_type);
                    this.assign_to(expr, Some(&result)).map(|()| result)
                })
            }
            Expr::Assign(_) | Expr::Binary(_) | Expr::While(_) | Expr::ForLoop(_) => {
                self.assign_to(expr, None).map(|()| UNIT.to_owned())
            }
            Expr::Return(_) | Expr::Break(_) | Expr::Continue(_) | Expr::Macro(_) => {
                self.assign_to(expr, None).map(|()| NEVER.to_owned())
            }
            _ => unsupported(expr, describe(expr)),
        }
    }

    /// Evaluates `expr` into the variable `result`, or for its effects alone.
    pub(super) fn assign_to(&mut self, expr: &mut Expr, result: Option<&str>) -> Result<()> {
        let expr = unwrapped(expr);
        match expr {
            Expr::Block(it) if it.label.is_none() => self.block(&mut it.block, result),
            Expr::Block(it) => {
                self.exit_scope(&it.label, false, result, |this| this.block(&mut it.block, result))
            }
            Expr::If(it) => self.branch(it, result),
            Expr::Match(it) => self.choose(&mut it.expr, &mut it.arms, result),
            Expr::Loop(it) => self.exit_scope(&it.label, true, result, |this| {
                this.scope("for (;;) ", |this| this.turn(|this| this.block(&mut it.body, None)))
            }),
            Expr::While(it) => self.exit_scope(&it.label, true, None, |this| {
                this.scope("for (;;) ", |this| {
                    this.turn(|this| {
                        let holds = this.value(&mut it.cond)?;
                        this.line(format!("if (!{holds}) break;"));
                        this.block(&mut it.body, None)
                    })
                })
            }),
            Expr::ForLoop(it) => self.for_loop(it),
            Expr::Break(it) => {
                let exit = self.exit(it.label.as_ref(), &it.break_token)?;
                let (end, result) = (exit.end.clone(), exit.result.clone());
                it.expr
                    .iter_mut()
                    .try_for_each(|value| self.assign_to(value, result.as_deref()))?;
                self.line(format!("goto {end};"));
                Ok(())
            }
            Expr::Continue(it) => {
                let next = self
                    .exit(it.label.as_ref(), &it.continue_token)?
                    .next
                    .clone()
                    .unwrap_or_default();
                self.line(format!("goto {next};"));
                Ok(())
            }
            Expr::Return(it) => {
                it.expr.iter_mut().try_for_each(|value| self.assign_to(value, Some("result")))?;
                self.line("return result;");
                Ok(())
            }
            Expr::Assign(it) => {
                let value = self.value(&mut it.right)?;
                self.store(&mut it.left, &value)
            }
            Expr::Binary(it) if operator(&it.op)?.1 => self.update(it),
            Expr::Macro(it) => self.assertion(&it.mac).map(|probe| *expr = probe),
            _ => {
                let value = self.value(expr)?;
                result.iter().for_each(|result| self.line(format!("{result} = {value};")));
                Ok(())
            }
        }
    }

    pub(super) fn block(&mut self, block: &mut Block, result: Option<&str>) -> Result<()> {
        self.scope("", |this| {
            let mut rest = std::mem::take(&mut block.stmts).into_iter();
            while let Some(mut stmt) = rest.next() {
                let mut ties = Vec::new();
                match &mut stmt {
                    Stmt::Local(local) => ties = this.local_variable(local)?,
                    Stmt::Expr(Expr::Verbatim(nothing), _) if nothing.is_empty() => {}
                    Stmt::Expr(tail, None) if rest.len() == 0 => this.assign_to(tail, result)?,
                    Stmt::Expr(expr, _) => this.assign_to(expr, None)?,
                    Stmt::Macro(it) => stmt = Stmt::Expr(this.assertion(&it.mac)?, it.semi_token),
                    Stmt::Item(item) => {
                        return unsupported(
                            item,
                            "an item here: only `const` and `use`, in the outermost block",
                        );
                    }
                }
                block.stmts.extend([stmt].into_iter().chain(ties));
            }
            Ok(())
        })
    }

    fn local_variable(&mut self, local: &mut Local) -> Result<Vec<Stmt>> {
        let Some(init) = &mut local.init else { return self.declare_unset(&mut local.pat) };
        if let Some((keyword, _)) = &init.diverge {
            return unsupported(keyword, "`let ... else`: use `match`");
        }
        let value = self.value(&mut init.expr)?;
        self.bind(&mut local.pat, &value)
    }

    fn branch(&mut self, branch: &mut ExprIf, result: Option<&str>) -> Result<()> {
        let holds = self.value(&mut branch.cond)?;
        self.scope(format!("if ({holds}) "), |this| this.block(&mut branch.then_branch, result))?;
        (branch.else_branch.iter_mut())
            .try_for_each(|(_, other)| self.scope("else ", |this| this.assign_to(other, result)))
    }

    /// A `match` is a chain of tests, since a `switch` could hold neither guards nor tuples.
    fn choose(
        &mut self,
        scrutinee: &mut Expr,
        arms: &mut [Arm],
        result: Option<&str>,
    ) -> Result<()> {
        let (value, end) = (self.value(scrutinee)?, self.fresh("matched"));
        let value = self.temporary(value);
        for arm in arms {
            let (pattern, guard) = match &mut arm.pat {
                Pat::Guard(it) => (&mut *it.pat, Some(&mut *it.guard)),
                pattern => (pattern, None),
            };
            // Rust runs a guard once for each alternative, and lets it change the matched place.
            if let Some(guard) = guard.as_ref().filter(|guard| has_braces(guard.to_token_stream()))
            {
                return unsupported(guard, "a block in a guard: compute it before the `match`");
            }
            let test = self.test(pattern, &value)?;
            self.scope(format!("if ({test}) "), |this| {
                let (ties, body) = (this.bind(pattern, &value)?, &mut *arm.body);
                let holds = guard.map_or(Ok("true".to_owned()), |guard| this.value(guard))?;
                this.scope(format!("if ({holds}) "), |this| {
                    this.assign_to(body, result)?;
                    this.line(format!("goto {end};"));
                    Ok(())
                })?;
                *body = Expr::Verbatim(quote::quote!({ #(#ties)* #body }));
                Ok(())
            })?;
            arm.comma.get_or_insert_default();
        }
        self.line(format!("{end}:;"));
        Ok(())
    }

    fn for_loop(&mut self, it: &mut ExprForLoop) -> Result<()> {
        let (sequence, index) = (self.sequence(&mut it.expr)?, self.fresh("i"));
        self.exit_scope(&it.label, true, None, |this| {
            this.scope(
                format!("for (u64 {index} = 0; {index} < {sequence}.len; ++{index}) "),
                |this| {
                    this.turn(|this| {
                        let item = this.temporary(format!("{sequence}.get({index})"));
                        let ties = this.bind(&mut it.pat, &item)?;
                        this.block(&mut it.body, None)?;
                        it.body.stmts.splice(..0, ties);
                        Ok(())
                    })
                },
            )
        })
    }

    /// One turn of the innermost loop. Its label follows the braces, as no jump may pass a declaration.
    fn turn(&mut self, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.scope("", body)?;
        let next = self.exits.last().and_then(|exit| exit.next.clone()).unwrap_or_default();
        self.line(format!("{next}:;"));
        Ok(())
    }

    fn exit_scope(
        &mut self,
        label: &Option<Label>,
        is_loop: bool,
        result: Option<&str>,
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let (next, end) = (is_loop.then(|| self.fresh("next")), self.fresh("end"));
        let label = label.as_ref().map(|label| label.name.to_string());
        self.exits.push(Exit { label, next, end: end.clone(), result: result.map(str::to_owned) });
        body(self)?;
        self.exits.pop();
        self.line(format!("{end}:;"));
        Ok(())
    }

    fn exit(&self, label: Option<&Lifetime>, keyword: &impl ToTokens) -> Result<&Exit> {
        let is_target = |exit: &&Exit| match label {
            Some(label) => exit.label == Some(label.to_string()),
            None => exit.next.is_some(),
        };
        self.exits
            .iter()
            .rev()
            .find(is_target)
            .map_or_else(|| unsupported(keyword, "this outside a loop"), Ok)
    }
}
