//! What the lanes of a warp, and the warps of a block, do together.

use crate::rig::Kernel;

const MASKS: [u32; 4] = [u32::MAX, 0x0000_FFFF, 0xB5A5_5A76, 0x8000_0000];
const ABSENT: u32 = 0xDEAD;

/// What a lane brings. Some are negative, and some lanes agree.
fn input(lane: u32) -> u32 {
    (lane % 11).wrapping_mul(0x3456_789B)
}

fn lanes(mask: u32) -> impl Iterator<Item = u32> {
    (0..32).filter(move |lane| mask >> lane & 1 == 1)
}

fn mask_of(lanes: impl Iterator<Item = u32>) -> u32 {
    lanes.map(|lane| 1 << lane).sum()
}

/// Runs `code` in the lanes of each mask, which is in `%value`. It sets `%r1` from the input in `%r0`,
/// and `%p1` says if that is odd. `model` is given the mask and the lane, and may leave a result open.
#[track_caller]
fn check(code: &str, model: impl Fn(u32, u32) -> Option<u32>) {
    let body = format!(
        "rem.u32 %r0, %lane, 11;
        mul.lo.u32 %r0, %r0, 0x3456789B;
        and.b32 %r2, %r0, 1;
        setp.ne.u32 %p1, %r2, 0;
        mov.u32 %r1, {ABSENT};
        shr.u32 %r2, %value, %lane;
        and.b32 %r2, %r2, 1;
        setp.eq.u32 %p0, %r2, 0;
        @%p0 bra DONE;
        {code};
        DONE: st.global.u32 [%mine], %r1;"
    );
    let kernel = Kernel::new("", &body);
    for mask in MASKS {
        for (thread, actual) in kernel.run([1, 64], mask).into_iter().enumerate() {
            let lane = thread as u32 % 32;
            let expected = if mask >> lane & 1 == 1 { model(mask, lane) } else { Some(ABSENT) };
            assert_eq!(actual, expected.unwrap_or(actual), "{code}, in lane {lane} of {mask:x}");
        }
    }
}

/// The lane that a shuffle reads, unless that is out of range.
fn shuffle_source(mode: &str, lane: u32, b: u32, c: u32) -> Option<u32> {
    let (lane, b, clamp, segment) = (lane as i32, b as i32 & 31, c as i32 & 31, c as i32 >> 8 & 31);
    let bound = (lane & segment) | (clamp & !segment);
    let source = match mode {
        "up" => lane - b,
        "down" => lane + b,
        "bfly" => lane ^ b,
        _ => (lane & segment) | (b & !segment),
    };
    let is_in_range = if mode == "up" { source >= bound } else { source <= bound };
    is_in_range.then_some(source as u32)
}

#[test]
fn shuffles() {
    for mode in ["up", "down", "bfly", "idx"] {
        for b in [0, 1, 5, 16, 31, 35] {
            for c in [0, 31, 9, 0x1800, 0x181F, 0x101F] {
                let shuffle = format!("shfl.sync.{mode}.b32 %r1|%p2, %r0, {b}, {c}, %value");
                check(&shuffle, |mask, lane| {
                    let source = shuffle_source(mode, lane, b, c).unwrap_or(lane);
                    (mask >> source & 1 == 1).then(|| input(source))
                });
                check(&format!("{shuffle}; selp.u32 %r1, 1, 0, %p2"), |_, lane| {
                    Some(shuffle_source(mode, lane, b, c).is_some().into())
                });
            }
        }
    }
    let reverse =
        "sub.u32 %r3, 31, %lane; shfl.sync.idx.b32 %r0, %r0, %r3, 31, %value; mov.u32 %r1, %r0";
    check(reverse, |mask, lane| (mask >> (31 - lane) & 1 == 1).then(|| input(31 - lane)));
}

#[test]
fn votes() {
    for (negation, wanted) in [("", 1), ("!", 0)] {
        let ayes = |mask| mask_of(lanes(mask).filter(|&lane| input(lane) % 2 == wanted));
        check(&format!("vote.sync.ballot.b32 %r1, {negation}%p1, %value"), |mask, _| {
            Some(ayes(mask))
        });
        let vote = |mode| {
            format!("vote.sync.{mode}.pred %p2, {negation}%p1, %value; selp.u32 %r1, 1, 0, %p2")
        };
        check(&vote("all"), |mask, _| Some((ayes(mask) == mask).into()));
        check(&vote("any"), |mask, _| Some((ayes(mask) != 0).into()));
        check(&vote("uni"), |mask, _| Some([0, mask].contains(&ayes(mask)).into()));
    }
    check("bar.warp.sync %value; activemask.b32 %r1", |mask, _| Some(mask));
}

#[test]
fn matches() {
    let peers = |mask, lane| mask_of(lanes(mask).filter(|&other| input(other) == input(lane)));
    for (t, operand) in [("b32", "%r0"), ("b64", "%rd0")] {
        let widen = "mov.b64 %rd0, {%value, %r0}";
        check(&format!("{widen}; match.any.sync.{t} %r1, {operand}, %value"), |mask, lane| {
            Some(peers(mask, lane))
        });
        let all = format!("{widen}; match.all.sync.{t} %r1|%p2, {operand}, %value");
        check(&all, |mask, lane| Some(if peers(mask, lane) == mask { mask } else { 0 }));
        check(&format!("{all}; selp.u32 %r1, 1, 0, %p2"), |mask, lane| {
            Some((peers(mask, lane) == mask).into())
        });
    }
}

#[test]
fn reductions_need_compute_capability_8() {
    type Combine = fn(u32, u32) -> u32;
    let reductions: [(&str, Combine); 9] = [
        ("add.u32", u32::wrapping_add),
        ("add.s32", u32::wrapping_add),
        ("min.u32", u32::min),
        ("max.u32", u32::max),
        ("min.s32", |a, b| (a as i32).min(b as i32) as u32),
        ("max.s32", |a, b| (a as i32).max(b as i32) as u32),
        ("and.b32", |a, b| a & b),
        ("or.b32", |a, b| a | b),
        ("xor.b32", |a, b| a ^ b),
    ];
    for (name, combine) in reductions {
        check(&format!("redux.sync.{name} %r1, %r0, %value"), |mask, _| {
            lanes(mask).map(input).reduce(combine)
        });
    }
}

#[test]
fn masks_of_lanes() {
    type Relation = fn(&u32, &u32) -> bool;
    let relations: [(&str, Relation); 5] =
        [("eq", u32::eq), ("lt", u32::lt), ("le", u32::le), ("gt", u32::gt), ("ge", u32::ge)];
    for (name, holds) in relations {
        check(&format!("mov.u32 %r1, %lanemask_{name}"), |_, lane| {
            Some(mask_of((0..32).filter(|other| holds(other, &lane))))
        });
    }
}

#[test]
fn the_halves_of_a_warp_may_shuffle_apart_in_one_instruction() {
    let body = "setp.lt.u32 %p0, %lane, 16;
        selp.u32 %r0, 0xFFFF, 0xFFFF0000, %p0;
        shfl.sync.bfly.b32 %r1, %lane, 1, 31, %r0;
        vote.sync.ballot.b32 %r2, %p0, %r0;
        add.u32 %r1, %r1, %r2;
        st.global.u32 [%mine], %r1;";
    let expected = (0..32).map(|lane| (lane ^ 1) + if lane < 16 { 0xFFFF } else { 0 });
    assert_eq!(Kernel::new("", body).run([1, 32], 0), Vec::from_iter(expected));
}

#[test]
fn lanes_meet_at_shuffles_in_different_branches() {
    let body = "setp.lt.u32 %p0, %lane, 16;
        @%p0 bra LOW;
        add.u32 %r0, %lane, 100;
        shfl.sync.bfly.b32 %r1, %r0, 16, 31, -1;
        bra DONE;
        LOW: shfl.sync.bfly.b32 %r1, %lane, 16, 31, -1;
        DONE: st.global.u32 [%mine], %r1;";
    let expected = (0..32).map(|lane| if lane < 16 { lane + 116 } else { lane - 16 });
    assert_eq!(Kernel::new("", body).run([1, 32], 0), Vec::from_iter(expected));
}

#[test]
fn barriers_order_shared_memory() {
    for barrier in ["bar.sync 0", "barrier.sync 1", "barrier.sync.aligned 15", "bar.cta.sync 2, 96"]
    {
        let body = format!(
            ".shared .align 4 .u32 tile[96];
            mov.u32 %r0, tile;
            mad.lo.u32 %r1, %thread, 4, %r0;
            st.shared.u32 [%r1], %index;
            {barrier};
            mad.lo.s32 %r1, %thread, -4, %r0;
            ld.shared.u32 %r2, [%r1+380];
            st.global.u32 [%mine], %r2;"
        );
        let expected = (0..96).rev().chain((96..192).rev());
        assert_eq!(Kernel::new("", &body).run([2, 96], 0), Vec::from_iter(expected), "{barrier}");
    }
}

#[test]
fn barriers_reduce_over_a_block() {
    for opcode in ["bar.red", "barrier.red"] {
        let body = format!(
            "setp.lt.u32 %p0, %thread, %value;
            {opcode}.popc.u32 %r0, 0, %p0;
            {opcode}.and.pred %p1, 0, %p0;
            {opcode}.or.pred %p2, 1, !%p0;
            @%p1 add.u32 %r0, %r0, 1000;
            @%p2 add.u32 %r0, %r0, 2000;
            st.global.u32 [%mine], %r0;"
        );
        let kernel = Kernel::new("", &body);
        for (ayes, expected) in [(0, 2000), (41, 2041), (70, 1070)] {
            assert_eq!(kernel.run([2, 70], ayes), [expected; 140]);
        }
    }
}
