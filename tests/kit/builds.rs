//! A report knows the build that it judged, so that two builds are never taken for one.

use std::process::Command;

use scrutineer::{Report, from_fn};
use serde_json::Value;

use crate::support::*;

/// Two generators that add the `offset` of another library to their seeds. With `OPENED` defined,
/// each build opens and closes that library.
const PLUGINS: &str = r#"
    #include <dlfcn.h>
    #include <stdlib.h>
    #include "scrutineer.h"

    typedef struct { ScrBuffer seeds, values; uint64_t kernel, offset; } State;
    static const ScrSlot SLOTS[] = {{"seed", SCR_U64, SCR_READ_ONE}, {"value", SCR_U64, SCR_WRITE_ONE}};

    static uint64_t read_offset(void) {
    #ifdef OPENED
      void *library = dlopen("./liboffset.so", RTLD_NOW);
      uint64_t offset = *(const uint64_t *)dlsym(library, "offset");
      dlclose(library);
    #else
      extern const uint64_t offset;
    #endif
      return offset;
    }

    static ScrStatus run(const void *data, const ScrRun *run) {
      for (uint64_t env = run->first; env < run->first + run->count; env++)
        *SCR_ROW(uint64_t, run, 1, env) = *SCR_ROW(uint64_t, run, 0, env) + ((const State *)data)->offset;
      return SCR_OK;
    }

    static ScrStatus generate(void *state, const ScrContext *ctx) {
      const State *s = state;
      SCR_LAUNCH(ctx, s->kernel, 1, scr_buffer(s->seeds), scr_buffer(s->values));
      return SCR_OK;
    }

    static ScrStatus drop(void *state, const ScrContext *ctx) {
      free(state);
      return SCR_OK;
    }

    static ScrStatus build(const void *factory, const ScrContext *ctx, ScrInstance *instance) {
      State *s = calloc(1, sizeof *s);
      ScrChannel channel = {.size = sizeof channel, .name = "value", .element = SCR_U64};
      ScrKernel code = {.size = sizeof code, .name = "add", .slots = SLOTS, .slot_count = 2, .data = s, .run = run};
      s->offset = read_offset();
      s->seeds = SCR_SEEDS(ctx);
      s->values = SCR_CALL(ctx, output, &channel);
      s->kernel = SCR_CALL(ctx, kernel, &code);
      instance->state = s, instance->generate = generate, instance->drop = drop;
      return SCR_OK;
    }

    #define PLUGIN(title) {.size = sizeof(ScrPlugin), .kind = SCR_GENERATOR, .flags = SCR_NO_CUDA, .name = title, .build = build}
    static const ScrPlugin ONE = PLUGIN("one"), TWO = PLUGIN("two");
    SCR_EXPORT_PLUGINS(&ONE, &TWO)
"#;

fn build_offset(workshop: &Workshop, offset: u64) {
    let source = format!("#include <stdint.h>\nconst uint64_t offset = {offset};\n");
    workshop.compile(workshop.write("offset.c", source), "offset", &[]);
}

/// A workshop for each way in which `libplugins.so` can reach `liboffset.so`.
fn workshops() -> [Workshop; 2] {
    [&["-L.", "-loffset", "-Wl,-rpath,$ORIGIN"][..], &["-DOPENED", "-ldl"]].map(|flags| {
        let workshop = Workshop::new();
        build_offset(&workshop, 1);
        workshop.write("plugins.c", PLUGINS);
        let mut cc = Command::new("cc");
        cc.current_dir(workshop.path("")).args(["-shared", "-fPIC", "-I.", "plugins.c"]);
        succeed(cc.args(flags).args(["-o", "libplugins.so"]));
        workshop
    })
}

/// The names of the files of one build in `report`.
fn files_of(report: &Report, library: &str) -> Vec<String> {
    let json: Value = serde_json::from_str(&report.to_json()).unwrap();
    let files = json["builds"][library].as_array().unwrap().iter();
    files.map(|file| file["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_report_lists_the_libraries_that_are_not_the_systems() {
    for workshop in workshops() {
        let report = workshop.cli("check libplugins.so --only construct --format json").report();
        assert_eq!(files_of(&report, "libplugins.so"), ["liboffset.so", "libplugins.so"]);
    }
}

#[test]
fn a_report_of_a_linked_plugin_lists_the_program() {
    let report = kit().only("construct").generator(&from_fn(|seed| seed)).unwrap();
    assert!(files_of(&report, "program").contains(&"program".to_owned()));
}

#[test]
fn shards_of_two_builds_do_not_merge() {
    for workshop in workshops() {
        let run_shard = |index: usize| {
            let words = format!("check libplugins.so --only construct --shard {index}/2");
            assert_eq!(workshop.cli(&format!("{words} -o {index}.json")).status, 0);
        };
        run_shard(1);
        // The same bytes are the same build, whenever they were made.
        build_offset(&workshop, 1);
        run_shard(2);
        assert_eq!(workshop.cli("merge 1.json 2.json").status, 0);

        build_offset(&workshop, 2);
        run_shard(2);
        let merged = workshop.cli("merge 1.json 2.json --format json").report();
        assert!(!merged.is_ok());
        let hole = result(&merged, "completeness");
        assert_contains(&hole.message, "different builds of `liboffset.so`");
    }
}

#[test]
fn a_soak_does_not_resume_across_a_rebuilt_dependency() {
    for workshop in workshops() {
        let words = "soak libplugins.so --subject one --seeds 40 --state kept";
        assert_eq!(workshop.cli(words).status, 0);
        assert_eq!(workshop.cli(words).status, 0);
        build_offset(&workshop, 2);
        let ran = workshop.cli(words);
        assert_eq!(ran.status, 2);
        assert_contains(&ran.stderr, "another build of `liboffset.so`");
    }
}

#[test]
fn a_library_that_is_replaced_after_it_was_opened_is_not_green() {
    let [workshop, _] = workshops();
    let library = scrutineer::Library::open(workshop.path("libplugins.so")).unwrap();
    build_offset(&workshop, 2);
    let report = kit().only("construct").library(&library).unwrap();
    assert!(!report.is_ok());
    assert_contains(&result(&report, "completeness").message, "liboffset.so has been replaced");
}
