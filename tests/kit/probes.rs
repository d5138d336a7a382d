//! Declared exceptions, limits, and probes that are not live.

use std::path::Path;
use std::process::Command;

use scrutineer::sdk::prelude::*;
use scrutineer::{Library, Report, Status};

use crate::support::*;

#[track_caller]
fn assert_result(report: &Report, check: &str, status: Status, message: &str) {
    let found = result(report, check);
    assert_eq!(found.status, status, "{report}");
    assert_contains(&found.message, message);
}

/// A defect under another declaration.
fn redeclared(name: &str, declaration: Declaration) -> impl Generator {
    let twin = scrutineer_defects::named(name).faulty();
    Sketch(declaration, move |b: &mut Builder| Generator::build(&twin, b))
}

#[test]
fn float_atomics_pass_within_their_tolerance_unless_the_order_is_required() {
    let sums = |relative| {
        let declaration = Declaration::new("sums").float_atomics().tolerance(0.0, relative);
        redeclared("sums_floats_atomically", declaration)
    };
    let loose = kit().generator(&sums(1e-5)).unwrap();
    loose.assert_ok();
    assert_result(&loose, "kernel.order", Status::Skip, "declared float atomics");

    let required = kit().require("kernel.order").generator(&sums(1e-5)).unwrap();
    assert_result(&required, "kernel.order", Status::Fail, "required");

    let tight = kit().generator(&sums(1e-9)).unwrap();
    assert_result(&tight, "kernel.order", Status::Fail, "it differs");
}

#[test]
fn a_declared_seed_width_excuses_only_the_bits_above_it() {
    let report_for = |bits| {
        let declaration = Declaration::new("cast").seed_bits(bits);
        let plugin = redeclared("casts_the_seed_to_32_bits", declaration);
        kit().only("seeds").generator(&plugin).unwrap()
    };
    assert_result(&report_for(32), "seeds.edges", Status::Pass, "bits of 32");
    assert_result(&report_for(33), "seeds.edges", Status::Fail, "only in bit 32");
}

#[test]
fn a_one_off_allocation_is_noted() {
    let lazy = sketch(|b| {
        let mut rest = mapping(b, |seed| seed)?;
        let mut log = Vec::new();
        Ok(Instance::new(move |ctx| {
            log.push(1_u8);
            rest.generate(ctx)
        }))
    });
    let report = kit().only("hot_path.heap").generator(&lazy).unwrap();
    assert_contains(&result(&report, "hot_path.heap").message, "only a one-off `malloc`");
}

#[test]
fn refused_and_oversized_settings_are_counted_and_large_envs_get_every_seed() {
    let declaration = Declaration::new("wide").param(Param::int("len", 4).range(0, 1 << 30));
    let wide = Sketch(declaration, |b: &mut Builder| {
        let len: usize = b.param("len")?;
        if len == 0 {
            return Err(Error::refuse("empty"));
        }
        b.scratch::<u8>("room", len)?;
        mapping(b, |seed| seed)
    });
    let report = kit().generator(&wide).unwrap();
    assert_result(
        &report,
        "params.sweep",
        Status::Pass,
        "2 settings; 1 refused; only as far as `len=16384`",
    );

    let check = "batch_independence.sizes";
    let report_for = |len: usize| kit().only(check).param("len", len).generator(&wide).unwrap();
    assert_result(&report_for(1 << 20), check, Status::Pass, "1025 seeds; up to 4096 envs");
    assert_result(&report_for(1 << 25), check, Status::Pass, "1025 seeds; up to 1024 envs");
}

#[test]
fn a_plugin_that_refuses_large_batches_gets_the_largest_that_it_takes() {
    let modest = sketch(|b| {
        if b.envs() > 4096 { Err(Error::refuse("at most 4,096")) } else { mapping(b, |seed| seed) }
    });
    let report = kit().generator(&modest).unwrap();
    assert_result(&report, "kernel.launch_limits", Status::Pass, "for 4096 envs; more are refused");

    let tiny = sketch(|b| {
        if b.envs() > 100 { Err(Error::refuse("at most 100")) } else { mapping(b, |seed| seed) }
    });
    let report = kit().generator(&tiny).unwrap();
    report.assert_ok();
    assert_result(
        &report,
        "batch_independence.sizes",
        Status::Pass,
        "up to 100 envs, as more are refused",
    );
}

#[test]
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code, deprecated)]
fn a_linked_plugin_that_turns_on_flush_to_zero_fails() {
    use std::arch::x86_64::{_mm_getcsr, _mm_setcsr};
    const FLUSH_TO_ZERO: u32 = 0x8000;

    let flushing = sketch(|b| {
        // SAFETY: only a thread that ends with the check is changed.
        unsafe { _mm_setcsr(_mm_getcsr() | FLUSH_TO_ZERO) };
        mapping(b, |seed| seed)
    });
    let thread = std::thread::spawn(move || kit().only("process.state").generator(&flushing));
    let report = thread.join().unwrap().unwrap();
    assert_result(&report, "process.state", Status::Fail, "turned flush-to-zero on");
}

#[test]
#[allow(unsafe_code)]
fn with_no_worker_the_marks_find_stray_writes_and_the_symbol_stands_for_the_line() {
    let workshop = Workshop::new();
    let path = workshop.compile("plugins/defects/c/kernels.c", "kernels", &[]);
    succeed(Command::new("strip").arg("--strip-debug").arg(&path));
    let library = Library::open(&path).unwrap();
    let stripped = kit().subject("mallocs_for_each_env").library(&library).unwrap();
    assert_result(
        &stripped,
        "hot_path.heap",
        Status::Fail,
        "`malloc` in `mallocs_for_each_env`, in the launch of `draw` at",
    );
    assert_result(&stripped, "kernel.races", Status::Skip, "cannot be tracked");

    let check_in_process = |path: &Path, name: &str| {
        // SAFETY: the stray accesses of these plugins stay within the kit's fences.
        let plugins = unsafe { scrutineer::host::load(path) }.unwrap();
        let plugin = plugins.into_iter().find(|plugin| plugin.declare().name == name).unwrap();
        kit().only("memory.bounds").plugin(plugin).unwrap()
    };
    let report = check_in_process(&path, "writes_past_its_scratch");
    assert_result(
        &report,
        "memory.bounds",
        Status::Fail,
        "wrote element 96 of `work`, which has 96",
    );
    let report = check_in_process(&path, "overruns_for_one_seed");
    assert_result(&report, "memory.bounds", Status::Fail, "with env 2 (seed 13) alone");
    let report = check_in_process(&path, "reads_past_its_scratch");
    assert_result(&report, "memory.bounds", Status::Pass, "no guard pages");

    let component = workshop.compile("plugins/defects/c/component.c", "component", &[]);
    let report = check_in_process(&component, "looks_before_its_row");
    assert_result(&report, "memory.bounds", Status::Fail, "so it reads outside one");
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
                let unaligned = (&raw mut ARENA).cast::<u8>().wrapping_add(start);
                unaligned.map_addr(|address| address.next_multiple_of(layout.align()))
            }
            unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
        }
        #[global_allocator]
        static BUMP: Bump = Bump(AtomicUsize::new(0));

        struct Copying;
        impl Generator for Copying {
            fn declare(&self) -> Declaration { Declaration::new("copying") }
            fn build(&self, b: &mut Builder) -> Result<Instance> {
                let seeds = b.seeds()?;
                let copy = b.output(Channel::new("copy"))?;
                Ok(Instance::new(move |ctx| ctx.copy(copy, std::hint::black_box(vec![seeds])[0])))
            }
        }
        scrutineer_sdk::export!(Copying);
    "#;
    succeed(&mut Project::new("bump", "", source).cargo("build"));
    let path = Project::target().join("debug").join(library_file("bump"));
    let library = Library::open(path).unwrap();
    let report = kit().library(&library).unwrap();
    for check in ["hot_path.heap", "memory.leaks"] {
        assert_result(&report, check, Status::Skip, "its allocator does not use `malloc`");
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
        mapping(b, move |seed| (0..rounds).fold(seed, |state, _| Rng::new(state).next_u64()))
    });
    let report = kit().only("params.sweep").generator(&patient).unwrap();
    assert_result(
        &report,
        "params.sweep",
        Status::Pass,
        "3 settings; only as far as `rounds=16384`",
    );
}

#[test]
fn a_build_that_needs_real_data_is_not_planned() {
    let curious = sketch(|b| {
        let seeds = b.stream().read(b.seeds()?)?;
        if seeds.iter().any(|&seed| seed > 0) {
            mapping(b, |seed| seed)
        } else {
            Err(Error::fail("no seeds"))
        }
    });
    let report = kit().only("kernel.launch_limits").generator(&curious).unwrap();
    assert_result(&report, "kernel.launch_limits", Status::Skip, "reads data back");
}

#[test]
fn a_batch_past_the_hosts_own_limit_on_threads_is_no_fault_of_the_plugin() {
    let report = kit()
        .only("kernel.launch_limits")
        .param("side", 240)
        .generator(&scrutineer_examples::Terrain)
        .unwrap();
    assert_result(&report, "kernel.launch_limits", Status::Pass, "for 74565 envs");
}
