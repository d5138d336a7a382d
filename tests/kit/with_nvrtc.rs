//! What the kit does with NVRTC and no GPU.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use scrutineer::{Library, Status};
use scrutineer_defects::Needs;

use crate::support::*;

fn compiles_polar(configure: impl FnOnce(&mut Command) -> &mut Command) -> (Status, String) {
    let mut command = command();
    let ran = Ran::of(configure(&mut command).args([
        "check",
        "polar",
        "--device=cpu",
        "--only=kernel.compiles",
        "--format=json",
    ]));
    let report = ran.report();
    (result(&report, "kernel.compiles").status, result(&report, "kernel.compiles").message.clone())
}

#[test]
fn without_a_usable_nvrtc_the_check_is_a_skip_that_says_why() {
    let workshop = Workshop::new();
    let (status, message) = compiles_polar(|it| it.env("SCRUTINEER_NVRTC", workshop.path("")));
    assert_eq!(status, Status::Skip);
    assert_contains(&message, "which SCRUTINEER_NVRTC names");
    let (status, message) = compiles_polar(|it| it.env("SCRUTINEER_NVRTC", workshop.scatter()));
    assert_eq!(status, Status::Skip);
    assert_contains(&message, "does not work");
}

#[test]
#[ignore = "needs NVRTC"]
fn every_built_in_and_example_kernel_compiles() {
    let workshop = Workshop::new();
    let built_ins = scrutineer::track::BUILTINS.iter().map(|plugin| plugin.declare().name.into());
    let targets = built_ins.chain([rust_library("example_plugins"), workshop.scatter()]);
    let report =
        Ran::of(command().arg("check").args(targets).args(["--device=cpu", "--format=json"]))
            .report();
    for result in report.iter().filter(|result| result.check == "kernel.compiles") {
        let wanted = if ["maze", "checkpoints.gates", "puck"].contains(&&*result.subject) {
            Status::Skip
        } else {
            Status::Pass
        };
        assert_eq!(result.status, wanted, "{result:?}");
    }
    assert_eq!(
        with_status(&report, Status::Pass)
            .iter()
            .filter(|check| **check == "kernel.compiles")
            .count(),
        scrutineer::track::BUILTINS.len() + 9
    );
}

#[test]
#[ignore = "needs NVRTC"]
fn mistakes_in_cuda_code_are_caught_with_no_gpu() {
    let loaded = kit()
        .only("kernel.compiles")
        .library(&Library::open(rust_library("scrutineer_defects")).unwrap())
        .unwrap();
    let causes = [
        "lift.cu(3): error: identifier \"threadIndex\" is undefined",
        "has no entry `lift`",
        "passes argument 1 as f32, of 4 bytes, but its CUDA entry takes 8",
        "takes 3 arguments, but its CUDA entry has 2 parameters",
    ];
    let defects: Vec<_> =
        scrutineer_defects::all().filter(|defect| defect.needs == Needs::Nvrtc).collect();
    assert_eq!(defects.len(), causes.len());
    for (defect, cause) in defects.into_iter().zip(causes) {
        let report = kit().generator(&defect.faulty()).unwrap();
        assert_eq!(with_status(&report, Status::Fail), ["kernel.compiles"]);
        let message = &result(&report, "kernel.compiles").message;
        assert_contains(message, cause);
        assert_contains(message, "as registered at plugins/defects/src/cuda.rs:");
        assert_eq!(&result(&loaded.of(defect.name), "kernel.compiles").message, message);
        kit().require("kernel.compiles").generator(&defect.mended()).unwrap().assert_ok();
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn the_cache_survives_concurrent_runs_damage_and_a_folder_that_cannot_be_made() {
    let cache = tempfile::tempdir().unwrap();
    let passes = |folder: &Path| {
        assert_eq!(compiles_polar(|it| it.env("SCRUTINEER_CACHE", folder)).0, Status::Pass)
    };
    let entries = || {
        let mut files: Vec<_> =
            fs::read_dir(cache.path()).unwrap().map(|file| file.unwrap().path()).collect();
        files.sort();
        files
            .into_iter()
            .map(|path| {
                (path.metadata().unwrap().modified().unwrap(), fs::read(&path).unwrap(), path)
            })
            .collect::<Vec<_>>()
    };
    std::thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(|| passes(cache.path()))));
    let first = entries();
    assert_eq!(first.len(), 4);
    passes(cache.path());
    assert_eq!(entries(), first, "a second run compiles nothing");

    fs::write(&first[0].2, &first[0].1[..100]).unwrap();
    fs::write(&first[1].2, "").unwrap();
    passes(cache.path());
    assert!(entries().iter().all(|entry| entry.1.len() > 1000));
    passes(&first[0].2.join("under a file"));
}

#[test]
#[ignore = "needs NVRTC, in the folder that SCRUTINEER_NVRTC names"]
fn nvrtc_is_found_in_a_toolkit_a_conda_prefix_or_a_virtual_environment() {
    let real =
        PathBuf::from(std::env::var_os("SCRUTINEER_NVRTC").expect("SCRUTINEER_NVRTC is set"));
    for (variable, folder) in [
        ("CUDA_HOME", "lib64"),
        ("CONDA_PREFIX", "lib"),
        ("VIRTUAL_ENV", "lib/python3.12/site-packages/nvidia/cu13/lib"),
        ("HOME", ".local/lib/python3.9/site-packages/nvidia/cuda_nvrtc/lib"),
    ] {
        let prefix = tempfile::Builder::new().prefix("a [prefix]").tempdir().unwrap();
        let folder = prefix.path().join(folder);
        fs::create_dir_all(folder.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(&real, folder).unwrap();
        let (status, message) =
            compiles_polar(|it| it.env_remove("SCRUTINEER_NVRTC").env(variable, prefix.path()));
        assert_eq!(status, Status::Pass, "{variable}: {message}");
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn recursion_through_methods_fails_to_compile() {
    use scrutineer::sdk::prelude::*;

    #[device]
    #[derive(Clone, Copy)]
    struct Countdown {
        left: u64,
    }

    #[device]
    impl Countdown {
        fn steps(self) -> u64 {
            if self.left == 0 { 0 } else { 1 + Countdown { left: self.left - 1 }.steps() }
        }
    }

    #[kernel]
    fn count(seed: &u64, steps: &mut u64) {
        *steps = Countdown { left: *seed % 8 }.steps();
    }

    let report = kit().only("kernel.compiles").generator(&sketch(|b| {
        let (kernel, args) = (b.kernel::<count>()?, (b.seeds()?, b.output(Channel::new("steps"))?));
        Ok(Instance::new(move |ctx| ctx.launch(kernel, Threads::per_env(1), args)))
    }));
    assert_contains(
        &result(&report.unwrap(), "kernel.compiles").message,
        "recursion, as steps does",
    );
}
