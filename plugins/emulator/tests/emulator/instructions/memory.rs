//! Loads, stores and addresses in each state space.

use super::form::check_forms;
use super::types::Type::*;
use crate::rig::Kernel;

const SPACES: [&str; 3] = ["global", "shared", "local"];

#[test]
fn scalars_in_each_space() {
    check_forms(|forms| {
        for space in SPACES {
            for t in [U(8), S(8), B(8), U(16), S(16), U(32), S(32), B(32), U(64), S(64)] {
                let place = format!("[%{space}+8]");
                let round_trip = format!("st.{space}.{t} {place}, %a; ld.{space}.{t} %d, {place}");
                for register in [t.register(), B(64)] {
                    forms
                        .code(&round_trip, register, [register], |[a]| register.wrap(t.integer(a)));
                }
                // A narrow store leaves the bytes beside it alone.
                let beside = format!(
                    "st.{space}.b64 {place}, %a; st.{space}.{t} {place}, %b; ld.{space}.b64 %d, {place}"
                );
                forms.code(&beside, B(64), [B(64), t], |[a, b]| a & !t.wrap(-1) | b);
            }
            for t in [F32, F64] {
                let code = format!("st.{space}.{t} [%{space}], %a; ld.{space}.{t} %d, [%{space}]");
                forms.code(&code, t.register(), [t], |[a]| a);
            }
        }
    });
}

#[test]
fn vectors_in_each_space() {
    check_forms(|forms| {
        for space in SPACES {
            for t in [U(8), S(16), U(32), F32, U(64), F64] {
                let (bits, bytes) = (t.register(), t.bits() / 8);
                for count in [2, 4].into_iter().filter(|count| count * bytes <= 16) {
                    let sources = ["%a", "%b", "%c", "%e"][..count as usize].join(", ");
                    let store = format!("st.{space}.v{count}.{t} [%{space}+16], {{{sources}}}");
                    for index in [0, count - 1] {
                        let scalar =
                            format!("ld.{space}.{t} %d, [%{space}+{}]", 16 + index * bytes);
                        let mut targets = vec![format!("%t{}", bits.bits()); count as usize];
                        targets[index as usize] = "%d".to_owned();
                        let vector = format!(
                            "ld.{space}.v{count}.{t} {{{}}}, [%{space}+16]",
                            targets.join(", ")
                        );
                        for load in [scalar, vector] {
                            forms.code(&format!("{store}; {load}"), bits, [t; 4], |values| {
                                values[index as usize]
                            });
                        }
                    }
                }
            }
        }
    });
}

#[test]
fn generic_addresses_reach_each_space() {
    check_forms(|forms| {
        for space in SPACES {
            let generic = format!("cvta.{space}.u64 %t64, %{space}");
            let codes = [
                format!("{generic}; st.u32 [%t64+4], %a; ld.{space}.u32 %d, [%{space}+4]"),
                format!(
                    "{generic}; st.{space}.u32 [%{space}], %a; add.u64 %t64, %t64, 8; ld.u32 %d, [%t64+-8]"
                ),
                format!(
                    "{generic}; st.u32 [%t64], %a; cvta.to.{space}.u64 %u64, %t64; ld.{space}.u32 %d, [%u64]"
                ),
            ];
            for code in codes {
                forms.code(&code, U(32), [U(32)], |[a]| a);
            }
            for asked in SPACES {
                forms.code(&format!("{generic}; isspacep.{asked} %d, %t64"), Pred, [Pred], |_| {
                    asked == space
                });
            }
        }
        let narrow =
            "cvt.u32.u64 %t32, %shared; st.shared.u32 [%t32+4], %a; ld.shared.u32 %d, [%shared+4]";
        forms.code(narrow, U(32), [U(32)], |[a]| a);
        let mixed = "cvta.shared.u64 %t64, %shared; cvta.local.u64 %u64, %local; selp.b64 %t64, %t64, %u64, %b; \
            cvta.global.u64 %u64, %global; selp.b64 %t64, %t64, %u64, %c; st.u32 [%t64], %a; ld.u32 %d, [%t64]";
        forms.code(mixed, U(32), [U(32), Pred, Pred], |[a, _, _]| a);
    });
}

#[test]
fn hints_and_orderings_leave_values_alone() {
    let stores = ["volatile", "weak", "relaxed.gpu", "release.cta", "wb", "cg", "cs", "wt"];
    let loads = ["volatile", "weak", "relaxed.sys", "acquire.gpu", "ca", "cg", "cs", "cv"];
    let between = [
        "membar.cta",
        "membar.gl",
        "membar.sys",
        "fence.sc.gpu",
        "fence.acq_rel.cta",
        "nanosleep.u32 1",
    ];
    let qualified = |name: &str| {
        if name.len() == 2 { format!("global.{name}") } else { format!("{name}.global") }
    };
    check_forms(|forms| {
        for (store, load) in stores.map(qualified).iter().zip(loads.map(qualified)) {
            forms.code(
                &format!("st.{store}.u32 [%global], %a; ld.{load}.u32 %d, [%global]"),
                U(32),
                [U(32)],
                |[a]| a,
            );
        }
        for statement in between {
            let code =
                format!("st.global.u32 [%global], %a; {statement}; ld.global.u32 %d, [%global]");
            forms.code(&code, U(32), [U(32)], |[a]| a);
        }
        forms.code("ld.global.nc.u32 %d, [%mine]", U(32), [U(32)], |[a]| a);
    });
}

#[test]
fn variables_start_with_their_initialisers() {
    let kernel = Kernel::new(
        ".const .align 8 .u32 primes[4] = {2, 3, 5, 7};
        .global .align 4 .b8 bytes[8] = {1, 2};
        .global .align 4 .f32 half = 0f3F000000;
        .global .align 8 .u64 pointer = generic(half);",
        "mov.u64 %rd0, primes;
        mad.wide.u32 %rd0, %thread, 4, %rd0;
        ld.const.u32 %r0, [%rd0];
        ld.const.v2.u32 {%r1, %r2}, [primes+8];
        mad.lo.u32 %r0, %r1, %r2, %r0;
        ld.global.u32 %r1, [bytes];
        ld.global.u32 %r2, [bytes+4];
        add.u32 %r0, %r0, %r1;
        add.u32 %r0, %r0, %r2;
        ld.global.u64 %rd1, [pointer];
        ld.u32 %r1, [%rd1];
        add.u32 %r0, %r0, %r1;
        st.global.u32 [%mine], %r0;",
    );
    assert_eq!(kernel.run([1, 4], 0), [2, 3, 5, 7].map(|prime| prime + 35 + 0x0201 + 0x3F00_0000));
}

#[test]
fn a_kernel_may_take_the_address_of_a_parameter() {
    let body = "mov.u64 %rd0, value; ld.param.u8 %r0, [%rd0+1]; st.global.u32 [%mine], %r0;";
    assert_eq!(Kernel::new("", body).run([1, 2], 0x1234), [0x12; 2]);
}
