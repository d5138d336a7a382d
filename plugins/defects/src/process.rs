//! Plugins that depend on, or change, what the whole process shares.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, Once, OnceLock};
use std::time::SystemTime;

use scrutineer_sdk::prelude::*;

use crate::common::*;
use crate::defect::{Defect, Needs, defect};

pub(crate) const DEFECTS: &[Defect] = &[
    defect!(Generator, steered_by_the_minute),
    defect!(Generator, salted_with_the_thread),
    defect!(Generator, seeds_the_c_generator),
    defect!(Generator, salted_with_the_process_id).needing(Needs::Worker),
    defect!(Generator, sets_an_environment_variable).needing(Needs::Worker),
    defect!(Generator, installs_a_crash_handler).needing(Needs::Worker),
    defect!(Generator, second_instance_aborts).needing(Needs::Worker),
    defect!(Generator, keeps_the_first_settings).needing(Needs::Worker).declaring(theme_param),
    defect!(Generator, prints_from_a_kernel),
];

fn theme_param(declaration: Declaration, _faulty: bool) -> Declaration {
    declaration.param(Param::int("theme", 1))
}

fn steered_by_the_minute(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let since_epoch = SystemTime::UNIX_EPOCH.elapsed().map_err(Error::fail)?;
    let minutes = since_epoch.as_secs() / 60;
    let theme = if faulty { minutes % 3 } else { 0 };
    draw_with_key(b, move |seed| seed ^ (theme << 40))
}

fn salted_with_the_thread(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let thread_id = if faulty { Some(std::thread::current().id()) } else { None };
    let thread_salt = salt(&format!("{thread_id:?}"));
    draw_with_key(b, move |seed| seed ^ thread_salt)
}

/// The outputs repeat, because a lock makes the envs take turns with C's one generator.
fn seeds_the_c_generator(b: &mut Builder, faulty: bool) -> Result<Instance> {
    static TURN: Mutex<()> = Mutex::new(());
    draw_with_key(b, move |seed| {
        if !faulty {
            return seed;
        }
        let _turn = TURN.lock();
        // SAFETY: neither call has a precondition.
        unsafe {
            libc::srand(seed32(seed)); // Blamed
            libc::rand() as u64
        }
    })
}

fn salted_with_the_process_id(b: &mut Builder, faulty: bool) -> Result<Instance> {
    let process_id = if faulty { std::process::id() } else { 0 };
    draw_with_key(b, move |seed| seed ^ (u64::from(process_id) << 32))
}

fn sets_an_environment_variable(b: &mut Builder, faulty: bool) -> Result<Instance> {
    static INIT: Once = Once::new();
    if faulty {
        // SAFETY: this twin is only loaded in a worker, where no other thread reads the
        // environment.
        INIT.call_once(|| unsafe { std::env::set_var("OMP_NUM_THREADS", "1") });
    }
    draw_with_key(b, |seed| seed)
}

fn installs_a_crash_handler(b: &mut Builder, faulty: bool) -> Result<Instance> {
    extern "C" fn on_crash(_signal: libc::c_int) {
        std::process::abort();
    }
    if faulty {
        // SAFETY: the handler only aborts.
        unsafe { libc::signal(libc::SIGSEGV, on_crash as *const () as usize) };
    }
    draw_with_key(b, |seed| seed)
}

fn second_instance_aborts(b: &mut Builder, faulty: bool) -> Result<Instance> {
    static STARTED: AtomicBool = AtomicBool::new(false);
    if faulty {
        let was_started = STARTED.swap(true, Ordering::Relaxed);
        if was_started {
            eprintln!("the engine is already running");
            std::process::abort();
        }
    }
    draw_with_key(b, |seed| seed)
}

fn keeps_the_first_settings(b: &mut Builder, faulty: bool) -> Result<Instance> {
    static FIRST_THEME: OnceLock<u32> = OnceLock::new();
    let own_theme = b.param("theme")?;
    let theme = if faulty { *FIRST_THEME.get_or_init(|| own_theme) } else { own_theme };
    draw_with_key(b, move |seed| seed ^ (u64::from(theme) << 40))
}

fn prints_from_a_kernel(b: &mut Builder, faulty: bool) -> Result<Instance> {
    draw_with_key(b, move |seed| {
        if faulty && seed % 8 == 5 {
            eprintln!("took the slow path"); // Blamed
        }
        seed
    })
}
