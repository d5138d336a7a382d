//! `atom` and `red`.

use super::float::Finish;
use super::form::{Forms, check_forms};
use super::types::Type::{self, *};
use crate::rig::Kernel;

/// Checks what an operation stores and what it gives back, with each way to name its place.
fn check(forms: &mut Forms, op: &str, t: Type, model: impl Fn(&str, u64, u64) -> u64) {
    for (space, is_generic) in
        [("global", false), ("shared", false), ("global", true), ("shared", true)]
    {
        let (qualifier, place) = if is_generic {
            (String::new(), "[%u64]".to_owned())
        } else {
            (format!(".{space}"), format!("[%{space}]"))
        };
        let before = format!("cvta.{space}.u64 %u64, %{space}; st.{space}.{t} [%{space}], %a");
        let after = format!("ld.{space}.{t} %d, [%{space}]");
        let atom = format!("{before}; atom{qualifier}.{op}.{t} %d, {place}, %b");
        forms.code(&atom, t, [t, t], |[old, _]| old);
        forms.code(&format!("{atom}; {after}"), t, [t, t], |[old, b]| model(space, old, b));
        if op != "exch" {
            let red = format!("{before}; red{qualifier}.{op}.{t} {place}, %b; {after}");
            forms.code(&red, t, [t, t], |[old, b]| model(space, old, b));
        }
    }
}

#[test]
fn arithmetic() {
    check_forms(|forms| {
        for t in [U(32), S(32), U(64)] {
            check(forms, "add", t, |_, old, b| t.wrap(t.integer(old) + t.integer(b)));
        }
        for t in [U(32), S(32), U(64), S(64)] {
            check(forms, "min", t, |_, old, b| t.wrap(t.integer(old).min(t.integer(b))));
            check(forms, "max", t, |_, old, b| t.wrap(t.integer(old).max(t.integer(b))));
        }
        check(forms, "inc", U(32), |_, old, b| if old >= b { 0 } else { old + 1 });
        check(forms, "dec", U(32), |_, old, b| if old == 0 || old > b { b } else { old - 1 });
    });
}

#[test]
fn sums_of_floats() {
    check_forms(|forms| {
        for t in [F32, F64] {
            check(forms, "add", t, |space, old, b| {
                // Only in global memory does an `f32` lose its subnormal values.
                let finish = Finish { flushes: space == "global", saturates: false };
                finish.result(t, t.nearest(finish.operand(t, old) + finish.operand(t, b)))
            });
        }
    });
}

#[test]
fn logic_and_exchanges() {
    check_forms(|forms| {
        for t in [B(32), B(64)] {
            check(forms, "and", t, |_, old, b| old & b);
            check(forms, "or", t, |_, old, b| old | b);
            check(forms, "xor", t, |_, old, b| old ^ b);
            check(forms, "exch", t, |_, _, b| b);
        }
        for t in [B(16), B(32), B(64)] {
            for (order, space) in [
                ("", "global"),
                ("", "shared"),
                (".acq_rel.gpu", "global"),
                (".relaxed.cta", "shared"),
            ] {
                let swap = format!(
                    "st.{space}.{t} [%{space}], %a; atom{order}.{space}.cas.{t} %d, [%{space}], %b, %c"
                );
                forms.code(&swap, t, [t; 3], |[old, _, _]| old);
                forms.code(
                    &format!("{swap}; ld.{space}.{t} %d, [%{space}]"),
                    t,
                    [t; 3],
                    |[old, b, c]| if old == b { c } else { old },
                );
            }
        }
    });
}

#[test]
fn threads_that_contend_each_get_a_ticket_of_their_own() {
    let body = "atom.global.add.u32 %r0, [counter], 1; st.global.u32 [%mine], %r0;";
    let mut tickets = Kernel::new(".global .u32 counter;", body).run([3, 70], 0);
    tickets.sort_unstable();
    assert_eq!(tickets, Vec::from_iter(0..210));
}
