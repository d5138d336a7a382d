//! What a kernel cannot do on a GPU is a compile error, on the line that does it.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::*;

/// The compiler's errors in Cargo's JSON messages, as they are rendered, by their line of source.
fn errors_by_line(messages: &str) -> BTreeMap<u64, String> {
    let mut errors: BTreeMap<u64, String> = BTreeMap::new();
    for json in messages.lines() {
        let record: Value = serde_json::from_str(json).unwrap();
        let message = &record["message"];
        if message["level"] != "error" {
            continue;
        }
        let Some(spans) = message["spans"].as_array() else { continue };
        let Some(primary) = spans.iter().find(|span| span["is_primary"] == true) else { continue };
        let line = primary["line_start"].as_u64().unwrap();
        errors.entry(line).or_default().push_str(message["rendered"].as_str().unwrap());
    }
    errors
}

#[test]
fn each_mistake_is_a_compile_error_on_its_own_line() {
    let source = include_str!("../fixtures/outside_the_subset.rs");
    let project = Project::new("subset", "", source);
    let output = project.cargo("check").arg("--message-format=json").output().unwrap();
    let mut errors = errors_by_line(&String::from_utf8(output.stdout).unwrap());
    for (line, text) in (1..).zip(source.lines()).skip(1) {
        let found = errors.remove(&line).unwrap_or_default();
        if let Some((_, wanted)) = text.split_once("//~ ") {
            let headlines: String =
                found.lines().filter(|line| line.starts_with("error")).collect();
            assert!(headlines.contains(wanted), "line {line} should say {wanted:?}:\n{found}");
        } else {
            assert!(found.is_empty(), "line {line} is correct:\n{found}");
        }
    }
}

#[test]
#[ignore = "checks the whole kit three times over, which is slow"]
fn at_length_a_project_with_its_own_cudarc_builds_with_the_kit() {
    for features in [
        r#""cuda-13000", "dynamic-loading""#,
        r#""cuda-11080", "dynamic-loading""#,
        r#""cuda-12080", "dynamic-linking""#,
    ] {
        let dependencies = format!(
            "scrutineer = {{ path = {:?}, default-features = false }}\n\
             cudarc = {{ version = \"0.19\", default-features = false, \
             features = [\"std\", \"driver\", \"nvrtc\", {features}] }}",
            root()
        );
        let source = "pub use {cudarc::driver::CudaContext, scrutineer::check_generator};";
        succeed(&mut Project::new("own_cudarc", &dependencies, source).cargo("check"));
    }
}
