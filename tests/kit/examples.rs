//! The example plugins conform, do their work, and build outside the workspace.

use std::fs;
use std::process::Command;

use ndarray::{Axis, s};
use scrutineer::checks::Batch;
use scrutineer::host::{self, Device, Generation, Program, Unit};
use scrutineer::sdk::{Generator, Vec2};
use scrutineer::{Check, Finding, Library, Status};
use scrutineer_examples::{Bits, Maze, Pebbles, Ripples, Terrain};

use crate::support::*;

fn generated(plugin: &dyn Generator) -> Program {
    let seeds: Vec<_> = (0..16).collect();
    let mut program =
        Program::builder(&Device::cpu(), &seeds).unit(Unit::new(plugin).unwrap()).build().unwrap();
    program.generate(Generation::REPEAT).unwrap();
    program
}

#[test]
fn the_rust_examples_pass_alike_linked_and_loaded() {
    let loaded = kit().library(&Library::open(rust_library("example_plugins")).unwrap()).unwrap();
    loaded.assert_ok();
    for plugin in [&Maze as &dyn Generator, &Terrain, &Ripples, &Bits, &Pebbles] {
        let verdicts = |report: scrutineer::Report| -> Vec<_> {
            // These say what a linked plugin hides from them.
            let tells = |check: &str| {
                ["process.state", "determinism.process", "memory.bounds"].contains(&check)
            };
            report
                .into_iter()
                .map(|it| ((!tells(&it.check)).then_some(it.message), it.check, it.status))
                .collect()
        };
        assert_eq!(
            verdicts(kit().generator(plugin).unwrap()),
            verdicts(loaded.of(&plugin.declare().name))
        );
    }
}

#[test]
fn the_c_example_exercises_every_check_that_it_can() {
    let cannot_apply = |check: &str| {
        ["kernel.", "device.", "bounded.", "host."].iter().any(|group| check.starts_with(group))
    };
    let workshop = Workshop::new();
    let report = kit().library(&Library::open(workshop.scatter()).unwrap()).unwrap();
    assert!(
        report.iter().all(|it| it.status == Status::Pass || cannot_apply(&it.check)),
        "{report}"
    );
}

#[test]
fn the_maze_is_a_tree_and_its_way_leads_through_it() {
    let program = generated(&Maze);
    let (tiles, steps) =
        (program.read::<u8>("tiles").unwrap(), program.read::<u32>("steps").unwrap());
    let ways = program.read::<[i16; 2]>("way").unwrap();
    for (env, tiles) in tiles.axis_iter(Axis(0)).enumerate() {
        // 64 rooms, and the 63 doors of a spanning tree.
        assert_eq!(tiles.iter().filter(|&&tile| tile == 0).count(), 64 + 63);
        let way = ways.slice(s![env, ..steps[env] as usize]).to_vec();
        assert_eq!((way[0], way[way.len() - 1]), ([1, 1], [15, 15]));
        for pair in way.windows(2) {
            let [[row, column], [next_row, next_column]] = [pair[0], pair[1]];
            assert_eq!(row.abs_diff(next_row) + column.abs_diff(next_column), 2);
            assert_eq!(
                tiles[[(row + next_row) as usize / 2, (column + next_column) as usize / 2]],
                0
            );
        }
    }
}

#[test]
fn the_terrain_is_bounded_and_its_slopes_are_those_of_its_heights() {
    let program = generated(&Terrain);
    let (heights, slopes) =
        (program.read::<f32>("height").unwrap(), program.read::<f32>("slope").unwrap());
    assert!(heights.iter().all(|height| height.abs() <= 1.0) && heights.std(0.0) > 0.1);
    let across = (&heights.slice(s![.., 1..23, 2..]) - &heights.slice(s![.., 1..23, ..-2])) / 2.0;
    let along = (&heights.slice(s![.., 2.., 1..23]) - &heights.slice(s![.., ..-2, 1..23])) / 2.0;
    let errors = (across.pow2() + along.pow2()).sqrt() - slopes.slice(s![.., 1..23, 1..23]);
    assert!(errors.iter().all(|error| error.abs() < 1e-6));
}

#[test]
#[allow(unsafe_code, reason = "the loader runs the library in this process")]
fn a_check_of_ones_own_reaches_a_loaded_plugin_through_the_loader() {
    let workshop = Workshop::new();
    // SAFETY: the library is the example, built just now.
    let plugins = unsafe { host::load(workshop.scatter()) }.unwrap();
    let spaced = Check::new("scatter.spaced", |subject: &scrutineer::Subject<'_>| {
        let points = subject.generate(&Batch::consecutive(0, 50))?.array::<Vec2>("points")?;
        for points in points.axis_iter(Axis(0)).map(|row| row.iter().copied().collect::<Vec<_>>()) {
            let too_close =
                |i: usize| points[..i].iter().any(|&other| (points[i] - other).length() < 0.1499);
            if let Some(point) = (0..points.len()).find(|&i| too_close(i)) {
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
    let library =
        "mod maze;\nmod terrain;\nscrutineer_sdk::export!(maze::Maze, terrain::Terrain);\n";
    let project = Project::new("outside", dependencies, library);
    for file in ["maze.rs", "terrain.rs"] {
        fs::copy(root().join("plugins/examples/src").join(file), project.path("src").join(file))
            .unwrap();
    }
    succeed(&mut project.cargo("build"));

    let library =
        Library::open(Project::target().join("debug").join(library_file("outside"))).unwrap();
    assert_eq!(library.plugins().len(), 2);
    kit().library(&library).unwrap().assert_ok();
    let lock = fs::read_to_string(project.path("Cargo.lock")).unwrap();
    assert!(
        ["scrutineer-host", "scrutineer-checks", "cudarc", "ndarray"]
            .iter()
            .all(|heavy| !lock.contains(heavy))
    );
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
