//! A plugin fails with the cause where an older host would ignore what it asks for.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::CStr;
use std::mem::{self, offset_of};

use scrutineer_sdk::abi::*;
use scrutineer_sdk::prelude::*;
use scrutineer_sdk::{CudaCode, IntoPlugin};

// SAFETY: the code is never run.
const PLAIN: CudaCode<'_> = unsafe { CudaCode::c("", "k") };

thread_local! {
    static CAUSE: RefCell<Option<String>> = const { RefCell::new(None) };
}

struct Launches(CudaCode<'static>, Threads);

impl Generator for Launches {
    fn declare(&self) -> Declaration {
        Declaration::new("launches")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        b.stream().launch(b.cuda::<(u32,)>(self.0)?, self.1, (1,))?;
        Ok(Instance::new(|_| Ok(())))
    }
}

/// A host from before `features`, which takes every kernel and launch and has no other function.
fn old_host() -> ScrHost {
    extern "C" fn missing() {
        std::process::abort();
    }
    unsafe extern "C" fn fail_with(failure: *const ScrFailure) {
        // SAFETY: the SDK passes a failure with a terminated message.
        let message = unsafe { CStr::from_ptr((*failure).message) };
        CAUSE.set(Some(message.to_string_lossy().into_owned()));
    }
    extern "C" fn kernel(_: *const ScrContext, _: ScrSite, _: *const ScrKernel) -> u64 {
        1
    }
    extern "C" fn launch(_: *const ScrContext, _: ScrSite, _: *const ScrLaunch) -> ScrStatus {
        SCR_OK
    }

    const WORDS: usize = size_of::<ScrHost>() / size_of::<usize>();
    // SAFETY: each field is an integer or a function.
    let rest = unsafe { mem::transmute::<[extern "C" fn(); WORDS], ScrHost>([missing; WORDS]) };
    let size = offset_of!(ScrHost, features);
    // What lies past its size must not count.
    ScrHost { size, features: u64::MAX, fail_with, kernel, launch, ..rest }
}

/// Why the plugin cannot be built on the old host, if it cannot.
fn failure_of(plugin: &Launches) -> Option<String> {
    let lowered = Lowered::new(plugin.into_plugin()).unwrap();
    let context = ScrContext { host: &old_host(), instance: 1, stream: 1, envs: 1 };
    // SAFETY: the host lasts for the call, and zeros are an instance with no methods.
    let status = unsafe {
        let mut instance = ScrInstance { size: size_of::<ScrInstance>(), ..mem::zeroed() };
        lowered.raw().build.unwrap()(lowered.raw().factory, &context, &mut instance)
    };
    (status != SCR_OK).then(|| CAUSE.take().expect("a failure has a cause"))
}

#[test]
fn only_what_an_old_host_would_ignore_fails() {
    let threads = Threads::per_env(1);
    assert_eq!(failure_of(&Launches(PLAIN, threads)), None);

    // SAFETY: the code is never run.
    let codes = unsafe {
        [CudaCode::file("k.cu", "k"), PLAIN.include_folders(&["include"]), PLAIN.defines(&["N"])]
    };
    for code in codes {
        let cause = failure_of(&Launches(code, threads)).unwrap();
        assert!(cause.contains("too old for a CUDA file"), "{cause}");
    }
    let cause = failure_of(&Launches(PLAIN, threads.shared_bytes(4))).unwrap();
    assert!(cause.contains("too old for dynamic shared memory"), "{cause}");
}
