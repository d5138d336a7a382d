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

fn main() {
    let wanted = std::env::args().nth(1).filter(|it| !it.starts_with('-')).unwrap_or_default();
    let parts: [(_, fn()); 5] = [
        ("features", features),
        ("commands", commands),
        ("growth", growth),
        ("slow", slow_function),
        ("debug", debug_test),
    ];
    for (name, part) in parts.into_iter().filter(|(name, _)| name.contains(&wanted)) {
        println!("\n{name}");
        part();
    }
}

/// The median.
fn time(mut work: impl FnMut()) -> Duration {
    let mut times = [(); RUNS].map(|()| {
        let start = Instant::now();
        work();
        start.elapsed()
    });
    times.sort();
    times[RUNS / 2]
}

fn examples() -> PathBuf {
    let build = ["build", "--release", "-p", "scrutineer-examples", "--examples", "--target-dir"];
    succeed(Command::new(env!("CARGO")).current_dir(root()).args(build).arg(Project::target()));
    Project::target().join("release/examples").join(library_file("example_plugins"))
}

fn run(verb: &str, target: impl AsRef<Path>, words: &str) -> Command {
    let mut run = command();
    run.arg(verb).arg(target.as_ref()).arg("--device=cpu").args(words.split_whitespace());
    run.current_dir(std::env::temp_dir()).stdout(Stdio::null());
    run
}

fn features() {
    let (library, workshop, puck) = (examples(), Workshop::new(), puck());
    let target = Target::Library(library.clone());
    let row = |name: String, linked: &dyn Fn(), loaded: &dyn Fn(), mut command: Command| {
        let times = [time(linked), time(loaded), time(|| drop(succeed(&mut command)))];
        println!("{name:<32} linked, loaded, command: {times:.0?}");
    };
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
            row(
                format!("check {name}, {envs} envs"),
                &|| kit.plugin(plugin).unwrap().assert_ok(),
                &|| kit.library(&Library::open(&library).unwrap()).unwrap().assert_ok(),
                run("check", &library, &format!("--subject {name} --envs {envs}")),
            );
        }
    }
    let maze = Kit::new().subject("maze");
    for seeds in [100, 10_000] {
        let (kit, file) = (maze.clone().envs(seeds), workshop.path("digests.json"));
        let mut record =
            run("record", &library, &format!("--subject maze --envs {seeds} --output"));
        record.arg(&file);
        row(
            format!("record maze, {seeds} seeds"),
            &|| kit.record(&Maze).unwrap().save(&file).unwrap(),
            &|| kit.record_targets(std::slice::from_ref(&target)).unwrap().save(&file).unwrap(),
            record,
        );
    }
    for seeds in [1_000, 100_000] {
        row(
            format!("soak maze, {seeds} seeds"),
            &|| maze.soak(&Maze, &Soak::new(seeds)).unwrap().assert_ok(),
            &|| maze.soak_target(&target, &Soak::new(seeds)).unwrap().assert_ok(),
            run("soak", &library, &format!("--subject maze --seeds {seeds}")),
        );
    }
    for source in [root().join("plugins/examples/src/maze.rs"), root().join("plugins/track/src")] {
        let times = [
            time(|| scrutineer::scan([&source]).unwrap().assert_ok()),
            time(|| drop(succeed(command().arg("scan").arg(&source)))),
        ];
        println!(
            "scan {:<27} library, command: {times:.0?}",
            source.file_name().unwrap().display()
        );
    }
}

/// The sum of the peak resident sizes of a process and of those under it, in KiB. Linux only.
fn resident(process: &str) -> u64 {
    let read = |path: PathBuf| fs::read_to_string(path).unwrap_or_default();
    let (folder, mut kib) = (Path::new("/proc").join(process), 0);
    for thread in fs::read_dir(folder.join("task")).into_iter().flatten().flatten() {
        kib += read(thread.path().join("children")).split_whitespace().map(resident).sum::<u64>();
    }
    let status = read(folder.join("status"));
    kib + status
        .split_once("VmHWM:")
        .and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok())
        .unwrap_or(0)
}

fn time_and_memory(name: &str, mut command: Command) {
    let (took, mut running, mut kib) =
        (time(|| drop(succeed(&mut command))), command.spawn().unwrap(), 0);
    while running.try_wait().unwrap().is_none() {
        kib = kib.max(resident(&running.id().to_string()));
        std::thread::sleep(Duration::from_micros(500));
    }
    println!("{name:<32} {} ms, {} MiB", took.as_millis(), kib >> 10);
}

fn commands() {
    for name in ["external", "polar", "bezier", "hull", "relax.xpbd"] {
        time_and_memory(name, run("check", name, ""));
    }
    let workshop = Workshop::new();
    time_and_memory("the C scatter", run("check", workshop.scatter(), ""));
    time_and_memory("the C grid game", run("check", workshop.grid(), ""));
}

fn growth() {
    let (library, workshop) = (examples(), Workshop::new());
    for side in [24, 76, 240] {
        let words = format!("--subject terrain --param side={side}");
        time_and_memory(&format!("{} cells", side * side), run("check", &library, &words));
    }
    for values in [10, 100, 1000] {
        let function =
            from_fn(|seed| Vec::from_iter((0..values).map(|i| Rng::new(seed).fork(i).uniform())));
        println!(
            "{:<32} {:.0?}",
            format!("a function of {values} floats"),
            time(|| kit().generator(&function).unwrap().assert_ok())
        );
    }
    assert_eq!(workshop.cli("new model --lang c").status, 0);
    let model = fs::read_to_string(workshop.path("model/plugin.c")).unwrap();
    let (code, plugin) = model.split_once("static const ScrPlugin PLUGIN").unwrap();
    let plugin = plugin.split_once("SCR_EXPORT").unwrap().0;
    for count in [10, 100] {
        let names = Vec::from_iter((0..count).map(|index| format!("p{index}")));
        let named = |name: &String| {
            format!(
                "static const ScrPlugin {name}{}",
                plugin.replace("PLUGIN", name).replace("model", name)
            )
        };
        let source = format!(
            "{code}{}SCR_EXPORT_PLUGINS(&{})\n",
            String::from_iter(names.iter().map(named)),
            names.join(", &")
        );
        let library =
            workshop.compile(workshop.write("many.c", source), &format!("many{count}"), &[]);
        time_and_memory(&format!("{count} plugins"), run("check", library, ""));
    }
}

fn slow_function() {
    const EACH: Duration = Duration::from_millis(5);
    let calls = AtomicU32::new(0);
    let function = from_fn(|seed| {
        let (start, mut rng) = (Instant::now(), Rng::new(seed));
        calls.fetch_add(1, Ordering::Relaxed);
        while start.elapsed() < EACH {}
        [(); 16].map(|()| rng.uniform())
    });
    let start = Instant::now();
    kit().generator(&function).unwrap().assert_ok();
    let (took, calls) = (start.elapsed(), calls.load(Ordering::Relaxed));
    let inside = EACH * calls / std::thread::available_parallelism().unwrap().get() as u32;
    println!(
        "{calls} calls take {took:.1?}: {:.2} times their {inside:.1?} on each core",
        took.div_duration_f64(inside)
    );
}

/// The README's first plugin, in a project with no profile of its own.
fn debug_test() {
    let kit = format!("[dev-dependencies]\nscrutineer.path = {:?}", root());
    let project = Project::new("first", &kit, include_str!("../tests/kit/first_plugin.rs"));
    let built = succeed(project.cargo("test").arg("--no-run")).stderr;
    let built = String::from_utf8_lossy(&built);
    let test = built.rsplit_once('(').unwrap().1.trim_end().trim_end_matches(')');
    println!("the test's process takes {:.0?}", time(|| drop(succeed(&mut Command::new(test)))));
}
