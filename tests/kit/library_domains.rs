//! A library brings its own domain, and it works in a worker as a built-in one does.

use scrutineer::Status;

use crate::support::*;

fn workshop_with_dice() -> Workshop {
    let workshop = Workshop::new();
    workshop.compile("tests/fixtures/dice.c", "dice", &[]);
    workshop
}

#[test]
fn its_plugins_are_checked_in_its_pipeline() {
    let report = workshop_with_dice().cli("check libdice.so --device cpu --format json").report();
    report.assert_ok();
    // This check is skipped for a plugin whose domain is unknown.
    assert_eq!(result(&report.of("throw"), "output.accepted").status, Status::Pass);
    // The stage has no samples of its own, so only the pipeline can have fed it.
    assert_eq!(result(&report.of("bonus"), "determinism").status, Status::Pass);
}

#[test]
fn a_suite_sees_its_fields_and_sets_the_parameters_of_its_slots() {
    let workshop = workshop_with_dice();
    let suite = r#"
        format = 1
        libraries = ["libdice.so"]

        [[subject]]
        name = "throw"
        checks = false

        [[subject.test]]
        id = "with_a_bonus"
        params = { "modifier.amount" = 6 }

        [[subject.test.assert]]
        channel = "pips"
        reduce = "min"
        expected = 9.5
        tolerance = { abs = 2.5 }
    "#;
    workshop.write("dice.toml", suite);
    let report = workshop.cli("test dice.toml --device cpu --format json").report();
    assert_eq!(with_status(&report, Status::Pass), ["test.with_a_bonus.0"]);
}

#[test]
fn its_pipeline_is_generated_and_soaked() {
    let workshop = workshop_with_dice();
    let generated = workshop.cli("generate libdice.so --subject bonus -o dice.npz");
    assert_eq!(generated.stdout, "dice.npz: 16 of 16 envs valid\n");
    let soaked = workshop.cli("soak libdice.so --subject bonus --seeds 64 --format json").report();
    soaked.assert_ok();
    assert_eq!(result(&soaked, "yield").details["valid"], 64);
}

#[test]
fn a_built_in_with_default_wiring_is_generated_as_it_is_checked() {
    let generated = Workshop::new().cli("generate width.from_channel --envs 2 -o widths.svg");
    assert_eq!(generated.status, 0, "{generated:?}");
}

#[test]
fn a_rust_library_s_domain_is_drawn_as_it_says() {
    let project = Project::new("rings", "", include_str!("../fixtures/rings.rs"));
    succeed(&mut project.cargo("build"));
    let library = Project::target().join("debug").join(library_file("rings"));
    let sheet = project.path("rings.svg");
    let ran = Ran::of(command().arg("generate").arg(library).arg("--envs=3").arg("-o").arg(&sheet));
    assert_eq!(ran.status, 0, "{ran:?}");
    let bands = std::fs::read_to_string(sheet).unwrap().matches("evenodd").count();
    assert_eq!(bands, 3);
}
