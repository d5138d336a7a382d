//! Declared exceptions, limits, and probes that are not live.

use std::process::Command;

use scrutineer::sdk::prelude::*;
use scrutineer::{Library, Report, Status};

use crate::support::*;

#[track_caller]
fn assert_said(report: &Report, check: &str, status: Status, message: &str) {
    assert_eq!(result(report, check).status, status, "{report}");
    assert_contains(&result(report, check).message, message);
}

/// A defect under another declaration.
fn redeclared(name: &str, declaration: Declaration) -> impl Generator {
    let twin = scrutineer_defects::named(name).faulty();
    Sketch(declaration, move |b: &mut Builder| Generator::build(&twin, b))
}

#[test]
fn float_atomics_pass_within_their_tolerance_unless_the_order_is_required() {
    let sums = |relative| {
        redeclared(
            "sums_floats_atomically",
            Declaration::new("sums").float_atomics().tolerance(0.0, relative),
        )
    };
    let report = kit().generator(&sums(1e-5)).unwrap();
    report.assert_ok();
    assert_said(&report, "kernel.order", Status::Skip, "declared float atomics");
    assert_said(
        &kit().require("kernel.order").generator(&sums(1e-5)).unwrap(),
        "kernel.order",
        Status::Fail,
        "required",
    );
    assert_said(&kit().generator(&sums(1e-9)).unwrap(), "kernel.order", Status::Fail, "it differs");
}

#[test]
fn a_declared_seed_width_excuses_only_the_bits_above_it() {
    let cast = |bits| {
        kit().only("seeds").generator(&redeclared(
            "casts_the_seed_to_32_bits",
            Declaration::new("cast").seed_bits(bits),
        ))
    };
    assert_said(&cast(32).unwrap(), "seeds.edges", Status::Pass, "bits of 32");
    assert_said(&cast(33).unwrap(), "seeds.edges", Status::Fail, "only in bit 32");
}

#[test]
fn a_one_off_allocation_is_noted() {
    let lazy = sketch(|b| {
        let (mut rest, mut log) = (mapping(b, |seed| seed)?, Vec::new());
        Ok(Instance::new(move |ctx| {
            log.push(1_u8);
            rest.generate(ctx)
        }))
    });
    let report = kit().only("hot_path.heap").generator(&lazy).unwrap();
    assert_contains(&result(&report, "hot_path.heap").message, "only a one-off `malloc`");
}

#[test]
fn refused_and_oversized_settings_are_counted_and_large_envs_limit_the_sizes() {
    let declaration = Declaration::new("wide").param(Param::int("len", 4).range(0, 1 << 30));
    let wide = Sketch(declaration, |b: &mut Builder| {
        let len = b.param("len")?;
        b.scratch::<u8>("room", if len > 0 { len } else { return Err(Error::refuse("empty")) })?;
        mapping(b, |seed| seed)
    });
    assert_said(
        &kit().generator(&wide).unwrap(),
        "params.sweep",
        Status::Pass,
        "1 setting; 1 refused, 2 too large",
    );
    let sizes = |len: usize| {
        kit().only("batch_independence.sizes").param("len", len).generator(&wide).unwrap()
    };
    assert_said(
        &sizes(1 << 20),
        "batch_independence.sizes",
        Status::Pass,
        "up to 257 envs; more would take",
    );
    assert_said(
        &sizes(1 << 25),
        "batch_independence.sizes",
        Status::Skip,
        "33 envs would take too much",
    );
}

#[test]
fn a_large_batch_that_is_refused_is_not_planned() {
    let modest = sketch(|b| {
        if b.envs() > 4096 { Err(Error::refuse("at most 4,096")) } else { mapping(b, |seed| seed) }
    });
    assert_said(
        &kit().generator(&modest).unwrap(),
        "kernel.launch_limits",
        Status::Skip,
        "65536 envs are refused",
    );
    let tiny = sketch(|b| {
        if b.envs() > 100 { Err(Error::refuse("at most 100")) } else { mapping(b, |seed| seed) }
    });
    let report = kit().generator(&tiny).unwrap();
    report.assert_ok();
    assert_said(&report, "batch_independence.sizes", Status::Pass, "up to 33 envs");
}

#[test]
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code, deprecated)]
fn a_linked_plugin_that_turns_on_flush_to_zero_fails() {
    use std::arch::x86_64::{_mm_getcsr, _mm_setcsr};
    let flushing = sketch(|b| {
        // SAFETY: only a thread that ends with the check is changed.
        unsafe { _mm_setcsr(_mm_getcsr() | 0x8000) };
        mapping(b, |seed| seed)
    });
    let report = std::thread::spawn(move || kit().only("process.state").generator(&flushing));
    assert_said(
        &report.join().unwrap().unwrap(),
        "process.state",
        Status::Fail,
        "turned flush-to-zero on",
    );
}

#[test]
#[allow(unsafe_code)]
fn with_no_worker_the_marks_find_stray_writes_and_the_symbol_stands_for_the_line() {
    let workshop = Workshop::new();
    let path = workshop.compile("plugins/defects/c/kernels.c", "kernels", &[]);
    succeed(Command::new("strip").arg("--strip-debug").arg(&path));
    let stripped =
        kit().subject("mallocs_for_each_env").library(&Library::open(&path).unwrap()).unwrap();
    assert_said(
        &stripped,
        "hot_path.heap",
        Status::Fail,
        "`malloc` in `mallocs_for_each_env`, in the launch of `draw` at",
    );
    assert_said(&stripped, "kernel.races", Status::Skip, "cannot be tracked");

    let find = |path: &std::path::Path, name: &str| {
        // SAFETY: their stray accesses stay within the kit's fences.
        let plugins = unsafe { scrutineer::host::load(path) }.unwrap();
        let plugin = plugins.into_iter().find(|it| it.declare().name == name).unwrap();
        kit().only("memory.bounds").plugin(plugin).unwrap()
    };
    assert_said(
        &find(&path, "writes_past_its_scratch"),
        "memory.bounds",
        Status::Fail,
        "wrote element 96 of `work`, which has 96",
    );
    assert_said(
        &find(&path, "overruns_for_one_seed"),
        "memory.bounds",
        Status::Fail,
        "with env 2 (seed 13) alone",
    );
    assert_said(
        &find(&path, "reads_past_its_scratch"),
        "memory.bounds",
        Status::Pass,
        "no guard pages",
    );
    let component = workshop.compile("plugins/defects/c/component.c", "component", &[]);
    assert_said(
        &find(&component, "looks_before_its_row"),
        "memory.bounds",
        Status::Fail,
        "so it reads outside one",
    );
}

#[test]
fn a_library_with_an_allocator_of_its_own_skips_the_heap() {
    let source = r#"
        use scrutineer_sdk::prelude::*;
        use std::alloc::{GlobalAlloc, Layout};
        use std::sync::atomic::{AtomicUsize, Ordering};

        static mut ARENA: [u8; 1 << 28] = [0; 1 << 28];
        struct Bump(AtomicUsize);
        unsafe impl GlobalAlloc for Bump {
            unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
                let start = self.0.fetch_add(layout.size() + layout.align(), Ordering::Relaxed);
                (&raw mut ARENA).cast::<u8>().wrapping_add(start).map_addr(|it| it.next_multiple_of(layout.align()))
            }
            unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
        }
        #[global_allocator]
        static BUMP: Bump = Bump(AtomicUsize::new(0));

        struct Copying;
        impl Generator for Copying {
            fn declare(&self) -> Declaration { Declaration::new("copying") }
            fn build(&self, b: &mut Builder) -> Result<Instance> {
                let (seeds, copy) = (b.seeds()?, b.output(Channel::new("copy"))?);
                Ok(Instance::new(move |ctx| ctx.copy(copy, std::hint::black_box(vec![seeds])[0])))
            }
        }
        scrutineer_sdk::export!(Copying);
    "#;
    succeed(&mut Project::new("bump", "", source).cargo("build"));
    let library =
        Library::open(Project::target().join("debug").join(library_file("bump"))).unwrap();
    let report = kit().library(&library).unwrap();
    for check in ["hot_path.heap", "memory.leaks"] {
        assert_said(&report, check, Status::Skip, "its allocator does not use `malloc`");
    }
}

#[test]
#[ignore = "needs Valgrind"]
fn under_valgrind_the_heap_is_not_passed_unseen() {
    let mut valgrind = Command::new("valgrind");
    valgrind
        .arg("-q")
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", "probes::a_one_off_allocation_is_noted"]);
    assert_contains(&Ran::of(&mut valgrind).stdout, "the kit's `malloc` is hidden or replaced");
}

#[test]
fn a_count_of_iterations_may_go_up_to_the_greatest_integer() {
    let declaration = Declaration::new("patient").param(Param::int("rounds", 4).range(1, i32::MAX));
    let patient = Sketch(declaration, |b: &mut Builder| {
        let rounds: u32 = b.param("rounds")?;
        mapping(b, move |seed| (0..rounds).fold(seed, |it, _| Rng::new(it).next_u64()))
    });
    let report = kit().only("params.sweep").generator(&patient).unwrap();
    assert_said(&report, "params.sweep", Status::Pass, "2 settings; 0 refused, 1 too large");
}

#[test]
fn a_build_that_needs_real_data_is_not_planned() {
    let curious = sketch(|b| match b.stream().read(b.seeds()?)?.iter().any(|&seed| seed > 0) {
        true => mapping(b, |seed| seed),
        false => Err(Error::fail("no seeds")),
    });
    assert_said(
        &kit().only("kernel.launch_limits").generator(&curious).unwrap(),
        "kernel.launch_limits",
        Status::Skip,
        "reads data back",
    );
}

#[test]
fn a_batch_past_the_hosts_own_limit_on_threads_is_no_fault_of_the_plugin() {
    let report = kit()
        .only("kernel.launch_limits")
        .param("side", 240)
        .generator(&scrutineer_examples::Terrain)
        .unwrap();
    assert_said(&report, "kernel.launch_limits", Status::Pass, "for 65536 envs");
}
