//! The example plugins conform, do their work, and build outside the workspace.

use std::fs;
use std::process::Command;

use ndarray::{Axis, s};
use scrutineer::checks::Batch;
use scrutineer::host::{self, Device, Generation, Program, Unit};
use scrutineer::sdk::{Generator, Vec2};
use scrutineer::{Check, Finding, Library, Report, Status, Subject};
use scrutineer_examples::{Bits, Maze, Pebbles, Ripples, Terrain};

use crate::support::*;

/// Runs `plugin` once on the CPU, with the seeds 0 to 15.
fn generated(plugin: &dyn Generator) -> Program {
    let seeds: Vec<_> = (0..16).collect();
    let mut program =
        Program::builder(&Device::cpu(), &seeds).unit(Unit::new(plugin).unwrap()).build().unwrap();
    program.generate(Generation::REPEAT).unwrap();
    program
}

/// The checks whose messages say what a linked plugin hides from them.
const WORDED_DIFFERENTLY_WHEN_LINKED: [&str; 6] = [
    "process.state",
    "determinism.process",
    "instances.isolated",
    "memory.bounds",
    "memory.uninitialized",
    "hot_path.blocking",
];

/// The part of a result that must not depend on whether its plugin is linked or loaded.
#[derive(Debug, PartialEq)]
struct Verdict {
    check: String,
    status: Status,
    message: Option<String>,
}

fn verdicts(report: Report) -> Vec<Verdict> {
    let mut verdicts = Vec::new();
    for result in report {
        let may_differ = WORDED_DIFFERENTLY_WHEN_LINKED.contains(&result.check.as_str());
        let message = if may_differ { None } else { Some(result.message) };
        verdicts.push(Verdict { check: result.check, status: result.status, message });
    }
    verdicts
}

#[test]
fn the_rust_examples_pass_alike_linked_and_loaded() {
    let library = Library::open(rust_library("example_plugins")).unwrap();
    let loaded = kit().library(&library).unwrap();
    loaded.assert_ok();
    for plugin in [&Maze as &dyn Generator, &Terrain, &Ripples, &Bits, &Pebbles] {
        let linked = kit().generator(plugin).unwrap();
        assert_eq!(verdicts(linked), verdicts(loaded.of(&plugin.declare().name)));
    }
}

#[test]
fn the_c_example_exercises_every_check_that_it_can() {
    let cannot_apply = |check: &str| {
        ["kernel.", "device.", "bounded.", "host."].iter().any(|group| check.starts_with(group))
    };
    let workshop = Workshop::new();
    let library = Library::open(workshop.scatter()).unwrap();
    let report = kit().library(&library).unwrap();
    for result in &report {
        assert!(result.status == Status::Pass || cannot_apply(&result.check), "{report}");
    }
}

#[test]
fn the_maze_is_a_tree_and_its_way_leads_through_it() {
    let program = generated(&Maze);
    let tiles = program.read::<u8>("tiles").unwrap();
    let steps = program.read::<u32>("steps").unwrap();
    let ways = program.read::<[i16; 2]>("way").unwrap();
    for (env, tiles) in tiles.axis_iter(Axis(0)).enumerate() {
        // The open tiles are 64 rooms and the 63 doors of a spanning tree.
        assert_eq!(tiles.iter().filter(|&&tile| tile == 0).count(), 64 + 63);
        let way = ways.slice(s![env, ..steps[env] as usize]).to_vec();
        assert_eq!(way[0], [1, 1]);
        assert_eq!(way[way.len() - 1], [15, 15]);
        for pair in way.windows(2) {
            let [row, column] = pair[0];
            let [next_row, next_column] = pair[1];
            assert_eq!(row.abs_diff(next_row) + column.abs_diff(next_column), 2);
            let door = [(row + next_row) as usize / 2, (column + next_column) as usize / 2];
            assert_eq!(tiles[door], 0);
        }
    }
}

#[test]
fn the_terrain_is_bounded_and_its_slopes_are_those_of_its_heights() {
    let program = generated(&Terrain);
    let heights = program.read::<f32>("height").unwrap();
    let slopes = program.read::<f32>("slope").unwrap();
    assert!(heights.iter().all(|height| height.abs() <= 1.0));
    assert!(heights.std(0.0) > 0.1);
    let across = (&heights.slice(s![.., 1..23, 2..]) - &heights.slice(s![.., 1..23, ..-2])) / 2.0;
    let along = (&heights.slice(s![.., 2.., 1..23]) - &heights.slice(s![.., ..-2, 1..23])) / 2.0;
    let errors = (across.pow2() + along.pow2()).sqrt() - slopes.slice(s![.., 1..23, 1..23]);
    assert!(errors.iter().all(|error| error.abs() < 1e-6));
}

/// The index of the first point that is nearer to an earlier one than the default spacing.
fn first_crowded(points: &[Vec2]) -> Option<usize> {
    (0..points.len())
        .find(|&i| points[..i].iter().any(|&other| (points[i] - other).length() < 0.1499))
}

#[test]
#[allow(unsafe_code, reason = "the loader runs the library in this process")]
fn a_check_of_ones_own_reaches_a_loaded_plugin_through_the_loader() {
    let workshop = Workshop::new();
    // SAFETY: the library is the example, built just now.
    let plugins = unsafe { host::load(workshop.scatter()) }.unwrap();
    let spaced = Check::new("scatter.spaced", |subject: &Subject<'_>| {
        let points = subject.generate(&Batch::consecutive(0, 50))?.array::<Vec2>("points")?;
        for row in points.axis_iter(Axis(0)) {
            let points_of_env: Vec<_> = row.iter().copied().collect();
            if let Some(point) = first_crowded(&points_of_env) {
                return Err(Finding::Fail(format!("point {point} is too close")));
            }
        }
        Ok("50 envs".to_owned())
    });
    let kit = kit().check(spaced);
    kit.plugin(plugins[0]).unwrap().assert_ok();
    let crowded = kit.param("spacing", 0.05).plugin(plugins[0]).unwrap();
    assert_eq!(with_status(&crowded, Status::Fail), ["scatter.spaced"]);
}

#[test]
fn the_rust_examples_build_outside_the_workspace() {
    let dependencies = r#"rand = { version = "0.10", default-features = false, features = ["alloc"] }
        rand_chacha = "0.10""#;
    let source =
        "mod maze;\nmod terrain;\nscrutineer_sdk::export!(maze::Maze, terrain::Terrain);\n";
    let project = Project::new("outside", dependencies, source);
    for file in ["maze.rs", "terrain.rs"] {
        let original = root().join("plugins/examples/src").join(file);
        fs::copy(original, project.path("src").join(file)).unwrap();
    }
    succeed(&mut project.cargo("build"));

    let library =
        Library::open(Project::target().join("debug").join(library_file("outside"))).unwrap();
    assert_eq!(library.plugins().len(), 2);
    kit().library(&library).unwrap().assert_ok();
    let lock = fs::read_to_string(project.path("Cargo.lock")).unwrap();
    for heavy in ["scrutineer-host", "scrutineer-checks", "cudarc", "ndarray"] {
        assert!(!lock.contains(heavy), "{heavy}");
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn the_header_compiles_pedantically_as_c_and_as_cpp() {
    let workshop = Workshop::new();
    let source = workshop.path("uses.c");
    let uses = "#include \"scrutineer.h\"\n#include \"scrutineer.h\"\nextern const ScrPlugin plugin;\n\
        void launch(const ScrContext *ctx) { SCR_LAUNCH(ctx, 1, 1, scr_buffer(SCR_SEEDS(ctx))); }\n\
        SCR_EXPORT_PLUGINS(&plugin)\n";
    fs::write(&source, uses).unwrap();
    for (language, standard) in
        [("c", "-std=c11"), ("c", "-std=c17"), ("c++", "-std=c++11"), ("c++", "-std=c++20")]
    {
        let strict =
            ["-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror", standard, "-x", language];
        succeed(Command::new("cc").args(strict).arg(&source));
    }
}
