//! Checks that the host refuses to record a host-driven plugin.

use scrutineer_host::Program;
use scrutineer_sdk::Kind;

use crate::probes::refusal::{expect_capture_refused, expect_refusal, is_host_driven};
use crate::registry::{Check, Outcome};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;

pub(crate) fn check() -> Check<Units> {
    Check::new("host.require_caller_capturable", run)
        .only_for(|plugin| plugin.kind != Kind::Component)
        .rule(
            "A program that has to be recorded into a graph refuses a host-driven plugin, by \
             name.",
        )
        .method(
            "Builds the plugin with `require_capturable`, and without it tries to record a \
             generation.",
        )
        .reach("One build of a program that requires a capturable plugin.")
        .cure("This is a fault of the host and not of the plugin. Please report it.")
        .skipped("When the plugin is not declared host-driven.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    if !is_host_driven(subject) {
        skip!("not host-driven");
    }
    let device = subject.devices.late()?;
    let built = Program::builder(&device, subject.batches()[0].seeds())
        .unit(subject.unit().clone())
        .require_capturable()
        .build();
    expect_refusal(subject, built.err(), "building it for a graph")?;
    expect_capture_refused(subject)?;
    Ok("refused at build and at capture".to_owned())
}
