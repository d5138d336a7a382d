//! Libraries that bring domains, and libraries from before they could.

use std::fs;
use std::path::Path;
use std::process::Command;

use scrutineer_host::{Device, Generation, LoadedLibrary, Pipeline, Program, Unit, load_library};
use scrutineer_sdk::prelude::*;
use scrutineer_sdk::{C_HEADER, Domain, Drawing, Slot};

use crate::support::assert_refused;

const STRICT: [&str; 4] = ["-Wall", "-Wextra", "-pedantic", "-Werror"];

/// Compiles C source, with the header already included, and loads it.
fn load_c(source: &str) -> scrutineer_host::Result<LoadedLibrary> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("scrutineer.h"), C_HEADER).unwrap();
    fs::write(folder.path().join("library.c"), source).unwrap();
    let mut compiler = Command::new("cc");
    compiler.current_dir(folder.path()).args(STRICT).args(["-std=c11", "-shared", "-fPIC"]);
    compiler.args(["-include", "scrutineer.h", "library.c", "-o", "library.so"]);
    let output = compiler.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    // SAFETY: the tests' libraries are sound, and their pointers are null or valid.
    #[allow(unsafe_code)]
    unsafe {
        load_library(folder.path().join("library.so"))
    }
}

fn dice_source() -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/dice.c");
    fs::read_to_string(path).unwrap()
}

/// Loads the dice library with one piece of its source replaced.
fn load_dice_with(old: &str, new: &str) -> scrutineer_host::Result<LoadedLibrary> {
    let source = dice_source();
    assert!(source.contains(old), "dice.c lacks {old:?}");
    load_c(&source.replacen(old, new, 1))
}

const DICE_EXPORT: &str = "SCR_EXPORT_DOMAIN(&DICE_DOMAIN, &THROW, &BONUS)";

fn plugin_names(library: &LoadedLibrary) -> Vec<String> {
    library.plugins.iter().map(|plugin| plugin.declare().name).collect()
}

fn pips(pipeline: &Pipeline<'_>) -> Vec<u32> {
    let mut program = Program::builder(&Device::cpu(), &[1, 2]).pipeline(pipeline).build().unwrap();
    program.generate(Generation::REPEAT).unwrap();
    program.read::<u32>("pips").unwrap().into_iter().collect()
}

#[test]
fn a_c_library_brings_a_domain_whose_pipeline_runs() {
    let library = load_c(&dice_source()).unwrap();
    assert_eq!(plugin_names(&library), ["throw", "bonus"]);
    assert_eq!(library.domains.len(), 1);

    let mut pipeline = Pipeline::new(library.domains[0].clone()).unwrap();
    let thrown = pips(&pipeline);
    assert_eq!(thrown.len(), 12);
    assert!(thrown.iter().all(|die| (1..=6).contains(die)));

    pipeline.set_param("modifier.amount", "2").unwrap();
    let raised: Vec<_> = thrown.iter().map(|die| die + 2).collect();
    assert_eq!(pips(&pipeline), raised);
}

#[test]
fn a_library_of_the_shorter_layout_has_no_domains() {
    // What follows the library's four fields would be a malformed list of domains.
    let entry = "SCR_ENTRY const ScrLibrary *scrutineer_entry(const ScrHost *host) {
        static const ScrPlugin *const plugins[] = {&THROW};
        static const ScrLibrary library =
            {SCR_ABI_VERSION, offsetof(ScrLibrary, domains), plugins, 1, NULL, SIZE_MAX};
        (void)host, (void)DICE_DOMAIN;
        return &library;
    }";
    let library = load_dice_with(DICE_EXPORT, entry).unwrap();
    assert_eq!(plugin_names(&library), ["throw"]);
    assert!(library.domains.is_empty());
}

#[test]
fn an_initialiser_that_leaves_out_the_domains_compiles_and_loads() {
    let entry = "SCR_ENTRY const ScrLibrary *scrutineer_entry(const ScrHost *host) {
        static const ScrPlugin *const plugins[] = {&THROW};
        static const ScrLibrary library = {SCR_ABI_VERSION, sizeof library, plugins, 1};
        (void)host, (void)DICE_DOMAIN;
        return &library;
    }";
    assert!(load_dice_with(DICE_EXPORT, entry).unwrap().domains.is_empty());
}

#[test]
fn a_malformed_domain_is_a_load_error_that_names_the_cause() {
    let twice = "static const ScrPlugin *const PLUGINS[] = {&THROW};
        static const ScrDomain *const DOMAINS[] = {&DICE_DOMAIN, &DICE_DOMAIN};
        SCR_EXPORT_LIBRARY(PLUGINS, DOMAINS)";
    let name = r#".name = "dice","#;
    let slot_count = ".slot_count = SCR_LEN(SLOTS)";
    let cases = [
        (name, "", "a domain has no name"),
        (DICE_EXPORT, twice, "two domains are called `dice`"),
        ("sizeof(ScrDomain)", "8", "the ScrDomain gives its `size` as 8"),
        (
            name,
            r#".name = "dice", .fail_bits = {ONLY_PIPS, 17},"#,
            "17 fail bits are past the limit",
        ),
        (slot_count, ".slot_count = 0", "domain `dice`: it has no slots"),
        (slot_count, ".slot_count = 99999", "99999 slots are past the limit of 1024"),
        (r#".name = "modifier","#, "", "domain `dice`: a slot has no name"),
        (r#".name = "modifier","#, r#".name = "generator","#, "two slots are called `generator`"),
        (".default_plugin = &BONUS,", "", "slot `modifier`: it has no default"),
        (".neutral_plugin = &BONUS,", ".flags = 2,", "the flags 0x2 are unknown"),
        (r#", .channel = "dice.pips""#, "", "field `pips`: a channel has no name"),
        (r#"{{"dice.pips", SCR_U32}}"#, r#"{{"dice.pips", 99}}"#, "99 is no element type"),
    ];
    for (old, new, cause) in cases {
        assert_refused(load_dice_with(old, new), cause);
    }
}

/// A plugin that is only declared. Its summary tells two of one name apart.
struct Sketch {
    name: &'static str,
    summary: &'static str,
}

impl Stage for Sketch {
    fn declare(&self) -> Declaration {
        Declaration::new(self.name).summary(self.summary)
    }

    fn build(&self, _: &mut Builder) -> Result<Instance> {
        Err(Error::refuse("it is only declared"))
    }
}

fn domain_with_every_field() -> Domain {
    let slot = Slot::new("smooth", &Sketch { name: "blur", summary: "default" }, &["a.*", "b"])
        .neutral(&Sketch { name: "keep", summary: "neutral" })
        .eased_by("smooth.radius", "0.5")
        .wire("from", "a.points")
        .wire("to", "b")
        .provides("b")
        .judges();
    Domain::new("full")
        .channels::<Vec3>(&["a.points", "b"])
        .channels::<u32>(&["a.fail"])
        .shaped_like("a.points", &["b"])
        .slot(slot)
        .slot(Slot::new("last", &Sketch { name: "end", summary: "" }, &[]))
        .field("points", "a.points")
        .diagnostic("fail_mask", "a.fail")
        .fail_bits(&["too_short", "too_long"])
        .drawn_as(Drawing::bars("points", "left", "right"))
}

fn small_domain() -> Domain {
    Domain::new("small")
        .slot(Slot::new("only", &Sketch { name: "blur", summary: "" }, &[]))
        .drawn_as(Drawing::band("middle", "outer", "inner"))
}

scrutineer_sdk::export!(
    Sketch { name: "blur", summary: "exported" };
    domains: domain_with_every_field(), small_domain()
);

#[test]
fn a_rust_domain_crosses_the_abi_whole() {
    // This program is no shared library, so one in C forwards to its entry point.
    let address = (scrutineer_entry as *const ()).expose_provenance();
    let forwarder = format!(
        "SCR_ENTRY const ScrLibrary *scrutineer_entry(const ScrHost *host) {{
            return ((const ScrLibrary *(*)(const ScrHost *))(uintptr_t){address}u)(host);
        }}"
    );
    let library = load_c(&forwarder).unwrap();

    let exported = [domain_with_every_field(), small_domain()];
    assert_eq!(format!("{:#?}", library.domains), format!("{exported:#?}"));
    assert_eq!(plugin_names(&library), ["blur"]);
    assert_eq!(library.plugins[0].declare().summary, "exported");
    assert_eq!(library.domains[0].slots[0].default.declare().summary, "default");
}

/// A plugin whose kernel writes 7. Its structs claim these sizes, and hold garbage beyond them.
fn run_with_sizes(kernel_size: &str, launch_size: &str) -> scrutineer_host::Result<Vec<u32>> {
    let source = "
        static ScrBuffer out;
        static uint64_t id;
        static ScrStatus seven(const void *data, const ScrRun *run) {
          (void)data;
          *SCR_ROW(uint32_t, run, 0, 0) = 7;
          return SCR_OK;
        }
        static ScrStatus generate(void *state, const ScrContext *ctx) {
          const ScrArg arg = scr_buffer(out);
          const ScrLaunch launch = {LAUNCH_SIZE, id, 1, 1, {0}, {0}, &arg, 1, SIZE_MAX};
          (void)state;
          return SCR_CALL(ctx, launch, &launch);
        }
        static ScrStatus build(const void *factory, const ScrContext *ctx, ScrInstance *instance) {
          const ScrSlot slot = {NULL, SCR_U32, SCR_WRITE_ONE};
          const ScrChannel channel = {sizeof channel, \"out\", SCR_U32};
          const ScrKernel kernel = {KERNEL_SIZE, \"seven\", &slot, 1, .run = seven,
              .cuda_language = SCR_CUDA_C, .cuda_source = \"\", .cuda_entry = \"seven\",
              .cuda_defines = {NULL, SIZE_MAX}};
          (void)factory;
          if (!scr_host_has(ctx->host, SCR_HAS_CUDA_OPTIONS)) return SCR_FAILED;
          out = SCR_CALL(ctx, output, &channel);
          id = SCR_CALL(ctx, kernel, &kernel);
          instance->generate = generate;
          return SCR_OK;
        }
        static const ScrPlugin PLUGIN =
            {.size = sizeof PLUGIN, .kind = SCR_GENERATOR, .name = \"sevens\", .build = build};
        SCR_EXPORT_PLUGINS(&PLUGIN)";
    let source = source.replace("KERNEL_SIZE", kernel_size).replace("LAUNCH_SIZE", launch_size);
    let library = load_c(&source)?;
    let unit = Unit::new(library.plugins[0])?;
    let mut program = Program::builder(&Device::cpu(), &[1]).unit(unit).build()?;
    program.generate(Generation::REPEAT)?;
    Ok(program.read::<u32>("out")?.into_iter().collect())
}

#[test]
fn kernels_and_launches_of_each_earlier_layout_run() {
    let first_launch = "offsetof(ScrLaunch, shared_bytes)";
    for first_new_field in ["make_cuda_source", "cuda_file"] {
        let kernel = format!("offsetof(ScrKernel, {first_new_field})");
        assert_eq!(run_with_sizes(&kernel, first_launch).unwrap(), [7]);
        assert_refused(run_with_sizes(&kernel, "sizeof(ScrLaunch)"), "bytes of shared memory");
    }
    assert_refused(run_with_sizes("sizeof(ScrKernel)", first_launch), "defines are past the limit");
}
