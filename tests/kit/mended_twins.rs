//! Each mended twin passes the very check that its defect fails. A skip would prove nothing.

use scrutineer::{Report, Status};

use crate::expectations::*;
use crate::shared_runs::*;
use crate::support::*;

/// Asserts that each twin, whose report `report_on` gives, is ok and passes its defect's check.
#[track_caller]
fn assert_twins_pass(expectations: &[Expectation], report_on: impl Fn(&str) -> &'static Report) {
    let mut unproven = Vec::new();
    for Expectation { defect, cause, .. } in expectations {
        let report = report_on(defect);
        report.assert_ok();
        match report.iter().find(|result| result.check == *cause) {
            Some(result) if result.status == Status::Pass => {}
            Some(result) => unproven.push(format!("{defect}: `{cause}`: {}", result.message)),
            None => unproven.push(format!("{defect}: `{cause}` does not apply")),
        }
    }
    assert!(unproven.is_empty(), "these twins do not pass:\n{}", unproven.join("\n"));
}

#[test]
fn each_rust_twin_passes_the_check_that_its_defect_fails() {
    assert_twins_pass(RUST, mended);
}

#[test]
fn the_twin_of_the_defect_that_rejects_every_env_is_judged() {
    assert_eq!(result(mended(ALL_REJECTED), "output.finite").status, Status::Pass);
}

#[test]
fn each_twin_of_a_defect_that_needs_a_worker_passes_linked() {
    assert_twins_pass(IN_A_WORKER, mended);
    for check in CHECKS_WITH_A_SECOND_INSTANCE {
        assert_eq!(result(mended(SECOND_INSTANCE_ABORTS), check).status, Status::Pass);
    }
}

/// Linked, even the faulty plugin of such a pair may pass, so only a worker tells the two apart.
#[test]
fn each_twin_of_a_defect_that_needs_a_worker_passes_in_one() {
    let loaded_twin = |defect: &str| {
        let twin = format!("{defect}.mended");
        let is_exported = defect_library().plugins().iter().any(|plugin| plugin.name == twin);
        assert!(is_exported, "the library of defects does not export `{twin}`");
        loaded(&twin)
    };
    assert_twins_pass(IN_A_WORKER, loaded_twin);
    for check in CHECKS_WITH_A_SECOND_INSTANCE {
        assert_eq!(result(loaded_twin(SECOND_INSTANCE_ABORTS), check).status, Status::Pass);
    }
}

#[test]
fn each_c_twin_passes_the_check_that_its_defect_fails() {
    for file in C_FILES {
        assert_twins_pass(file.expectations, |defect| &mended_c(file)[defect]);
    }
}
