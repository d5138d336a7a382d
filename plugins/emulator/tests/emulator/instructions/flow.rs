//! Branches, calls, scopes and a thread's place in the grid.

use crate::rig::{Buffer, Kernel, ok};

#[track_caller]
fn check(declarations: &str, body: &str, model: impl Fn(u32) -> u32) {
    let kernel = Kernel::new(declarations, &format!("{body}\nst.global.u32 [%mine], %r0;"));
    assert_eq!(kernel.run([2, 45], 0), Vec::from_iter((0..90).map(model)));
}

#[test]
fn each_lane_loops_as_often_as_it_needs() {
    let collatz = "add.u32 %r1, %index, 1;
        mov.u32 %r0, 0;
        LOOP: setp.eq.u32 %p0, %r1, 1;
        @%p0 bra DONE;
        add.u32 %r0, %r0, 1;
        and.b32 %r2, %r1, 1;
        setp.eq.u32 %p1, %r2, 0;
        @%p1 bra EVEN;
        mad.lo.u32 %r1, %r1, 3, 1;
        bra.uni LOOP;
        EVEN: shr.u32 %r1, %r1, 1;
        bra LOOP;
        DONE:";
    let next = |&n: &u32| (n > 1).then(|| if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
    check("", collatz, |index| std::iter::successors(Some(index + 1), next).count() as u32 - 1);
}

#[test]
fn an_indexed_branch_picks_a_target_for_each_lane() {
    let body = "rem.u32 %r1, %index, 4;
        mov.u32 %r0, 0;
        table: .branchtargets TWO, ONE, DONE, TWO;
        brx.idx %r1, table;
        ONE: add.u32 %r0, %r0, 1;
        TWO: add.u32 %r0, %r0, 10;
        DONE:";
    check("", body, |index| [10, 11, 0, 10][index as usize % 4]);
}

#[test]
fn threads_may_leave_early() {
    for leave in ["ret", "exit"] {
        let body = format!("setp.gt.u32 %p0, %lane, 4; @%p0 {leave}; mov.u32 %r0, 7;");
        check("", &body, |index| if index % 45 % 32 > 4 { 0 } else { 7 });
    }
}

#[test]
fn an_inner_scope_hides_a_name() {
    let body = ".reg .b32 x; mov.u32 x, 1;
        { .reg .b32 x; mov.u32 x, 20; bra SKIP; mov.u32 x, 0; SKIP: mov.u32 %r0, x; }
        { .reg .b32 y; mov.u32 y, 300; bra SKIP; mov.u32 y, 0; SKIP: add.u32 %r0, %r0, y; }
        add.u32 %r0, %r0, x;";
    check("", body, |_| 321);
}

/// `capped(x)` is `min(x, 50)`, and `sum(pair)` is `capped(pair[0]) + capped(pair[1])`.
const FUNCTIONS: &str = "
    .func (.param .b32 out) capped(.param .b32 x)
    {
        .reg .b32 %x;
        .reg .pred %small;
        ld.param.b32 %x, [x];
        st.param.b32 [out], %x;
        setp.lt.u32 %small, %x, 50;
        @%small ret;
        st.param.b32 [out], 50;
        ret;
    }
    .func (.param .b32 out) sum(.param .align 8 .b8 pair[8])
    {
        .local .align 4 .b8 depot[4];
        .reg .b32 %x<3>;
        ld.param.v2.b32 {%x0, %x1}, [pair];
        { .param .b32 x; .param .b32 y; st.param.b32 [x], %x0; call (y), capped, (x); ld.param.b32 %x2, [y]; }
        st.local.b32 [depot], %x2;
        { .param .b32 x; .param .b32 y; st.param.b32 [x], %x1; call (y), capped, (x); ld.param.b32 %x2, [y]; }
        ld.local.b32 %x0, [depot];
        add.u32 %x0, %x0, %x2;
        st.param.b32 [out], %x0;
        ret;
    }";

#[test]
fn calls_nest_and_return_early() {
    let body = "mul.lo.u32 %r1, %index, 3;
        mov.u32 %r0, 999;
        setp.eq.u32 %p0, %lane, 3;
        @%p0 bra DONE;
        {
            .param .align 8 .b8 pair[8];
            .param .b32 out;
            st.param.b32 [pair], %index;
            st.param.b32 [pair+4], %r1;
            call (out), sum, (pair);
            ld.param.b32 %r0, [out];
        }
        DONE:";
    check(FUNCTIONS, body, |index| {
        if index % 45 % 32 == 3 { 999 } else { index.min(50) + (3 * index).min(50) }
    });
}

#[test]
fn a_call_may_pass_registers_and_have_a_guard() {
    let double = ".func (.reg .b32 %out) double(.reg .b32 %x) { add.u32 %out, %x, %x; ret; }";
    let body = "mov.u32 %r0, 1; setp.lt.u32 %p0, %index, 20; @%p0 call (%r0), double, (%index);";
    check(double, body, |index| if index < 20 { 2 * index } else { 1 });
}

#[test]
fn a_function_may_write_to_its_callers_local_memory() {
    let set = ".func set(.param .b64 place) {
        .local .align 4 .b8 own[4];
        .reg .b64 %place;
        st.local.u32 [own], 1;
        ld.param.b64 %place, [place];
        st.u32 [%place], 77;
        ret;
    }";
    let body = ".local .align 4 .b8 depot[8];
        st.local.u32 [depot], %index;
        mov.u64 %rd0, depot;
        cvta.local.u64 %rd0, %rd0;
        add.u64 %rd0, %rd0, 4;
        { .param .b64 place; st.param.b64 [place], %rd0; call.uni set, (place); }
        ld.local.u32 %r0, [depot];
        ld.local.u32 %r1, [depot+4];
        add.u32 %r0, %r0, %r1;";
    check(set, body, |index| index + 77);
}

#[test]
fn each_thread_knows_its_place_in_three_dimensions() {
    let mut body = "mov.u32 %r0, 0;\n".to_owned();
    for (place, size) in [("ctaid", "nctaid"), ("tid", "ntid")] {
        for axis in ["z", "y", "x"] {
            body += &format!(
                "mov.u32 %r1, %{place}.{axis}; mov.u32 %r2, %{size}.{axis}; mad.lo.u32 %r0, %r0, %r2, %r1;\n"
            );
        }
    }
    body += "mad.wide.u32 %mine, %r0, 4, %data; mad.lo.u32 %r0, %r0, 100, %lane; st.global.u32 [%mine], %r0;";
    let buffer = Buffer::zeros(24 * 105);
    let kernel = Kernel::new("", &body);
    ok(kernel.launch_shaped([2, 3, 4], [3, 5, 7], 0, (buffer.address, 0), buffer.stream));
    assert_eq!(
        buffer.read::<u32>(),
        Vec::from_iter((0..24 * 105).map(|index| 100 * index + index % 105 % 32))
    );
}

#[test]
fn a_kernel_goes_on_after_printing() {
    let declarations =
        ".extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);
        .global .b8 empty[1];";
    let body = "cvta.global.u64 %rd0, empty;
        {
            .param .b64 format;
            .param .b64 values;
            .param .b32 count;
            st.param.b64 [format], %rd0;
            st.param.b64 [values], 0;
            call.uni (count), vprintf, (format, values);
            ld.param.b32 %r0, [count];
        }
        add.u32 %r0, %r0, %index;";
    check(declarations, body, |index| index);
}
