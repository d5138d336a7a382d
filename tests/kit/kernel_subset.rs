//! What a kernel cannot do on a GPU is a compile error, on the line that does it.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::*;

#[test]
fn each_mistake_is_a_compile_error_on_its_own_line() {
    let source = include_str!("../fixtures/outside_the_subset.rs");
    let output = Project::new("subset", "", source)
        .cargo("check")
        .arg("--message-format=json")
        .output()
        .unwrap();
    let mut errors: BTreeMap<usize, String> = BTreeMap::new();
    for line in String::from_utf8(output.stdout).unwrap().lines() {
        let message = &serde_json::from_str::<Value>(line).unwrap()["message"];
        let mut spans = message["spans"].as_array().into_iter().flatten();
        if let Some(span) =
            spans.find(|span| span["is_primary"] == true && message["level"] == "error")
        {
            *errors.entry(span["line_start"].as_u64().unwrap() as usize).or_default() +=
                message["rendered"].as_str().unwrap();
        }
    }
    for (line, text) in (1..).zip(source.lines()).skip(1) {
        let found = errors.remove(&line).unwrap_or_default();
        let headlines: String = found.lines().filter(|line| line.starts_with("error")).collect();
        match text.split_once("//~ ") {
            Some((_, wanted)) => {
                assert!(headlines.contains(wanted), "line {line} should say {wanted:?}:\n{found}")
            }
            None => assert!(found.is_empty(), "line {line} is correct:\n{found}"),
        }
    }
}

#[test]
#[ignore = "checks the whole kit three times over, which is slow"]
fn a_project_with_its_own_cudarc_builds_with_the_kit() {
    for features in [
        r#""cuda-13000", "dynamic-loading""#,
        r#""cuda-11080", "dynamic-loading""#,
        r#""cuda-12080", "dynamic-linking""#,
    ] {
        let dependencies = format!(
            "scrutineer = {{ path = {:?}, default-features = false }}\n\
             cudarc = {{ version = \"0.19\", default-features = false, features = [\"std\", \"driver\", \"nvrtc\", {features}] }}",
            root()
        );
        let source = "pub use {cudarc::driver::CudaContext, scrutineer::check_generator};";
        succeed(&mut Project::new("own_cudarc", &dependencies, source).cargo("check"));
    }
}
