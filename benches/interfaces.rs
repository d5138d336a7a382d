//! Times each feature through each interface, and the cases that have a target. Run it with
//! `cargo bench --bench interfaces`.

#[allow(dead_code, unreachable_pub, reason = "the tests use the rest")]
#[path = "../tests/kit/support.rs"]
mod support;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use scrutineer::sdk::{IntoPlugin, Plugin, Rng};
use scrutineer::{Kit, Library, Soak, Target, from_fn};
use scrutineer_examples::{Erosion, HeightSensor, Maze, Terrain, puck};
use support::*;

const RUNS: usize = 5;

/// The word on the command line, if there is one, selects the parts whose names contain it.
fn main() {
    let filter = match std::env::args().nth(1) {
        Some(word) if !word.starts_with('-') => word,
        _ => String::new(),
    };
    let parts: [(&str, fn()); 5] = [
        ("features", features),
        ("commands", commands),
        ("growth", growth),
        ("slow", slow_function),
        ("debug", debug_test),
    ];
    for (name, part) in parts {
        if name.contains(&filter) {
            println!("\n{name}");
            part();
        }
    }
}

fn median_time(mut work: impl FnMut()) -> Duration {
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let start = Instant::now();
        work();
        times.push(start.elapsed());
    }
    times.sort();
    times[RUNS / 2]
}

fn median_time_of_command(command: &mut Command) -> Duration {
    median_time(|| {
        succeed(command);
    })
}

/// Builds the example plugins for release, and returns the path of their library.
fn build_examples() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(root());
    cargo.args(["build", "--release", "-p", "scrutineer-examples", "--examples"]);
    cargo.arg("--target-dir").arg(Project::target());
    succeed(&mut cargo);
    Project::target().join("release/examples").join(library_file("example_plugins"))
}

/// Prepares `scrutineer VERB TARGET FLAGS` to run on the CPU, with its output discarded.
fn cpu_command(verb: &str, target: impl AsRef<Path>, flags: &str) -> Command {
    let mut scrutineer = command();
    scrutineer.arg(verb).arg(target.as_ref()).arg("--device=cpu").args(flags.split_whitespace());
    scrutineer.current_dir(std::env::temp_dir()).stdout(Stdio::null());
    scrutineer
}

/// Prints the times of one job with a linked plugin, with a loaded one, and through the command.
fn compare_interfaces(name: &str, linked: impl Fn(), loaded: impl Fn(), mut command: Command) {
    let times = [median_time(linked), median_time(loaded), median_time_of_command(&mut command)];
    println!("{name:<32} linked, loaded, command: {times:.0?}");
}

fn features() {
    let library = build_examples();
    time_checks(&library);
    time_recordings(&library);
    time_soaks(&library);
    time_scans();
}

fn time_checks(library: &Path) {
    let puck = puck();
    let plugins = [
        Plugin::Generator(&Maze),
        Plugin::Generator(&Terrain),
        Plugin::Stage(&Erosion),
        Plugin::Component(&HeightSensor),
        (&puck).into_plugin(),
    ];
    for plugin in plugins {
        let name = plugin.declare().name;
        for envs in [8, 200] {
            let kit = kit().subject(&name).envs(envs);
            compare_interfaces(
                &format!("check {name}, {envs} envs"),
                || kit.plugin(plugin).unwrap().assert_ok(),
                || kit.library(&Library::open(library).unwrap()).unwrap().assert_ok(),
                cpu_command("check", library, &format!("--subject {name} --envs {envs}")),
            );
        }
    }
}

fn time_recordings(library: &Path) {
    let targets = [Target::Library(library.to_owned())];
    let workshop = Workshop::new();
    let file = workshop.path("digests.json");
    for seeds in [100, 10_000] {
        let kit = Kit::new().subject("maze").envs(seeds);
        let mut record = cpu_command("record", library, &format!("--subject maze --envs {seeds}"));
        record.arg("--output").arg(&file);
        compare_interfaces(
            &format!("record maze, {seeds} seeds"),
            || kit.record(&Maze).unwrap().save(&file).unwrap(),
            || kit.record_targets(&targets).unwrap().save(&file).unwrap(),
            record,
        );
    }
}

fn time_soaks(library: &Path) {
    let target = Target::Library(library.to_owned());
    let kit = Kit::new().subject("maze");
    for seeds in [1_000, 100_000] {
        compare_interfaces(
            &format!("soak maze, {seeds} seeds"),
            || kit.soak(&Maze, &Soak::new(seeds)).unwrap().assert_ok(),
            || kit.soak_target(&target, &Soak::new(seeds)).unwrap().assert_ok(),
            cpu_command("soak", library, &format!("--subject maze --seeds {seeds}")),
        );
    }
}

fn time_scans() {
    for source in ["plugins/examples/src/maze.rs", "plugins/track/src"] {
        let source = root().join(source);
        let times = [
            median_time(|| scrutineer::scan([&source]).unwrap().assert_ok()),
            median_time_of_command(command().arg("scan").arg(&source)),
        ];
        let name = source.file_name().unwrap().display();
        println!("scan {name:<27} library, command: {times:.0?}");
    }
}

/// Returns the peak resident size of one process in KiB, or `None` if it has ended. Linux only.
fn own_peak_kib(process_id: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process_id}/status")).ok()?;
    let (_, after_label) = status.split_once("VmHWM:")?;
    after_label.split_whitespace().next()?.parse().ok()
}

/// Returns the sum of the peak resident sizes of a process and its descendants, in KiB. Linux only.
fn total_peak_kib(process_id: &str) -> u64 {
    let Ok(threads) = fs::read_dir(format!("/proc/{process_id}/task")) else { return 0 };
    let mut descendants = 0;
    for thread in threads.flatten() {
        let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        for child in children.split_whitespace() {
            descendants += total_peak_kib(child);
        }
    }
    descendants + own_peak_kib(process_id).unwrap_or(0)
}

fn print_time_and_memory(name: &str, mut command: Command) {
    let time = median_time_of_command(&mut command);
    // Memory is measured in a run of its own, so that the polling does not add to the time.
    let mut process = command.spawn().unwrap();
    let mut peak_kib = 0;
    while process.try_wait().unwrap().is_none() {
        peak_kib = peak_kib.max(total_peak_kib(&process.id().to_string()));
        std::thread::sleep(Duration::from_micros(500));
    }
    println!("{name:<32} {} ms, {} MiB", time.as_millis(), peak_kib / 1024);
}

fn commands() {
    for name in ["external", "polar", "bezier", "hull", "relax.xpbd"] {
        print_time_and_memory(name, cpu_command("check", name, ""));
    }
    let workshop = Workshop::new();
    print_time_and_memory("the C scatter", cpu_command("check", workshop.scatter(), ""));
    let case = root().join("plugins/defects/c/cases/time-limit-unflagged-for-survivor.c");
    let balance = workshop.compile(case, "balance", &["MENDED"]);
    print_time_and_memory("a C game of 250 steps", cpu_command("check", balance, ""));
    print_time_and_memory("the C grid game", cpu_command("check", workshop.grid(), ""));
}

/// Shows how the time of a check grows with the size of what is checked.
fn growth() {
    growth_with_cells();
    growth_with_values();
    growth_with_plugins();
}

fn growth_with_cells() {
    let library = build_examples();
    for side in [24, 76, 240] {
        let flags = format!("--subject terrain --param side={side}");
        let name = format!("{} cells", side * side);
        print_time_and_memory(&name, cpu_command("check", &library, &flags));
    }
}

fn growth_with_values() {
    for count in [10, 100, 1000] {
        let function = from_fn(|seed| -> Vec<f32> {
            (0..count).map(|index| Rng::new(seed).fork(index).uniform()).collect()
        });
        let time = median_time(|| kit().generator(&function).unwrap().assert_ok());
        let name = format!("a function of {count} floats");
        println!("{name:<32} {time:.0?}");
    }
}

fn growth_with_plugins() {
    let workshop = Workshop::new();
    assert_eq!(workshop.cli("new model --lang c").status, 0);
    let model = fs::read_to_string(workshop.path("model/plugin.c")).unwrap();
    for count in [10, 100] {
        let source = workshop.write("many.c", with_many_plugins(&model, count));
        let library = workshop.compile(source, &format!("many{count}"), &[]);
        print_time_and_memory(&format!("{count} plugins"), cpu_command("check", library, ""));
    }
}

/// Rewrites the C that `scrutineer new model` wrote, so that it exports `count` copies of its
/// plugin.
fn with_many_plugins(model: &str, count: usize) -> String {
    let (shared_code, rest) = model.split_once("static const ScrPlugin PLUGIN").unwrap();
    let (initializer, _) = rest.split_once("SCR_EXPORT").unwrap();
    let names: Vec<String> = (0..count).map(|index| format!("p{index}")).collect();
    let mut source = shared_code.to_owned();
    for name in &names {
        let initializer = initializer.replace("PLUGIN", name).replace("model", name);
        source += &format!("static const ScrPlugin {name}{initializer}");
    }
    source += &format!("SCR_EXPORT_PLUGINS(&{})\n", names.join(", &"));
    source
}

/// Compares the time of checking a slow function with the time that is spent inside the function.
fn slow_function() {
    const TIME_PER_CALL: Duration = Duration::from_millis(5);
    let calls = AtomicU32::new(0);
    let function = from_fn(|seed| -> [f32; 16] {
        let start = Instant::now();
        calls.fetch_add(1, Ordering::Relaxed);
        while start.elapsed() < TIME_PER_CALL {}
        let mut rng = Rng::new(seed);
        std::array::from_fn(|_| rng.uniform())
    });
    let start = Instant::now();
    kit().generator(&function).unwrap().assert_ok();
    let total = start.elapsed();

    let calls = calls.load(Ordering::Relaxed);
    let cores = std::thread::available_parallelism().unwrap().get() as u32;
    let inside = TIME_PER_CALL * calls / cores;
    let ratio = total.div_duration_f64(inside);
    println!("{calls} calls take {total:.1?}: {ratio:.2} times their {inside:.1?} on each core");
}

/// Times the test of the README's first plugin, in a project with no profile of its own.
fn debug_test() {
    let dependencies = format!("[dev-dependencies]\nscrutineer.path = {:?}", root());
    let source = include_str!("../tests/kit/first_plugin.rs");
    let project = Project::new("first", &dependencies, source);
    let build = succeed(project.cargo("test").arg("--no-run"));
    // Cargo's last line ends with the path of the test's executable, in parentheses.
    let log = String::from_utf8_lossy(&build.stderr);
    let (_, last_path) = log.rsplit_once('(').unwrap();
    let executable = last_path.trim_end().trim_end_matches(')');
    let time = median_time_of_command(&mut Command::new(executable));
    println!("the test's process takes {time:.0?}");
}
