//! Plugins that lean on, or change, what the whole process shares.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, Once, OnceLock};
use std::time::SystemTime;

use scrutineer_sdk::prelude::*;

use crate::common::*;

crate::defects![
    steered_by_the_minute,
    salted_with_the_thread,
    seeds_the_c_generator,
    salted_with_the_process_id needs Worker,
    sets_an_environment_variable needs Worker,
    installs_a_crash_handler needs Worker,
    second_instance_aborts needs Worker,
    keeps_the_first_settings needs Worker with Param::int("theme", 1),
    prints_from_a_kernel,
];

fn steered_by_the_minute(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let minutes = SystemTime::UNIX_EPOCH.elapsed().map_err(Error::fail)?.as_secs() / 60;
    let theme = if faulty { minutes % 3 } else { 0 };
    keyed_by(b, move |seed| seed ^ theme << 40)
}

fn salted_with_the_thread(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let thread = salt(&format!("{:?}", faulty.then(|| std::thread::current().id())));
    keyed_by(b, move |seed| seed ^ thread)
}

/// It works while envs take turns.
fn seeds_the_c_generator(b: &mut Builder, faulty: bool) -> Result<Instance> {
    static TURN: Mutex<()> = Mutex::new(());
    keyed_by(b, move |seed| {
        let Some(_turn) = faulty.then(|| TURN.lock()) else { return seed };
        // SAFETY: neither call has any condition.
        unsafe {
            libc::srand(seed32(seed)); // Blamed
            libc::rand() as u64
        }
    })
}

fn salted_with_the_process_id(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let process = if faulty { std::process::id() } else { 0 };
    keyed_by(b, move |seed| seed ^ u64::from(process) << 32)
}

fn sets_an_environment_variable(b: &mut Builder, faulty: bool) -> Result<Instance> {
    static INIT: Once = Once::new();
    if faulty {
        // SAFETY: it is only ever loaded in a worker, where no other thread reads the environment.
        INIT.call_once(|| unsafe { std::env::set_var("OMP_NUM_THREADS", "1") });
    }
    keyed_by(b, |seed| seed)
}

fn installs_a_crash_handler(b: &mut Builder, faulty: bool) -> Result<Instance> {
    extern "C" fn report(_: libc::c_int) {
        std::process::abort();
    }
    if faulty {
        // SAFETY: the handler only aborts.
        unsafe { libc::signal(libc::SIGSEGV, report as *const () as usize) };
    }
    keyed_by(b, |seed| seed)
}

fn second_instance_aborts(b: &mut Builder, faulty: bool) -> Result<Instance> {
    static STARTED: AtomicBool = AtomicBool::new(false);
    if faulty && STARTED.swap(true, Ordering::Relaxed) {
        eprintln!("the engine is already running");
        std::process::abort();
    }
    keyed_by(b, |seed| seed)
}

fn keeps_the_first_settings(b: &mut Builder, faulty: bool) -> Result<Instance> {
    static THEME: OnceLock<u32> = OnceLock::new();
    let theme = b.param("theme")?;
    let theme = if faulty { *THEME.get_or_init(|| theme) } else { theme };
    keyed_by(b, move |seed| seed ^ u64::from(theme) << 40)
}

fn prints_from_a_kernel(b: &mut Builder, faulty: bool) -> Result<Instance> {
    keyed_by(b, move |seed| {
        if faulty && seed % 8 == 5 {
            eprintln!("took the slow path"); // Blamed
        }
        seed
    })
}
