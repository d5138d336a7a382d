//! The worker's own side.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::unix::net::UnixStream;
use std::time::Instant;

use scrutineer_checks::{Errand, Exhibit, Finding, Fingerprint, Isolation, ProcessState, Subject};
use scrutineer_host::device::Cuda;
use scrutineer_host::scope;
use scrutineer_track::BUILTINS;
use serde::de::DeserializeOwned;

use super::{Answer, Job, Source, Worker, breadcrumb, platform, send};
use crate::run::setup::{self, Extras, Unready};
use crate::soak::Sifter;
use crate::{Options, digests, generate};

/// Answers requests until the kit hangs up.
pub(super) fn serve(socket: &UnixStream, trail: File) -> io::Result<()> {
    scope::listen(move |code| breadcrumb::leave(&trail, code), || answer(socket))
}

fn answer(socket: &UnixStream) -> io::Result<()> {
    let requests = &mut BufReader::new(socket);
    let (source, before_loading) = (receive(requests)?, ProcessState::now());
    let plugins = match &source {
        Source::Builtins => BUILTINS.to_vec(),
        Source::File(path) => match platform::load(path.as_ref()) {
            Ok(loaded) => loaded,
            Err(cause) => return send(socket, &Err::<(), _>(cause.to_string())),
        },
    };
    let after_loading = ProcessState::now();
    let declarations: Vec<_> = plugins.iter().map(|plugin| plugin.declare()).collect();
    send(socket, &Ok::<_, ()>(&declarations))?;

    let (name, options, job): (String, Options, Job) = receive(requests)?;
    let gone = || Unready::Plugin(Finding::Error(format!("the library no longer holds `{name}`")));
    let index = declarations.iter().position(|plugin| plugin.name == name).ok_or_else(gone);
    let (plugin, extras) =
        (index.map(|index| plugins[index]), Extras { plugins, ..Extras::default() });
    let set_up = |device| setup::subject(plugin.clone()?, &extras, &options, device);
    let (subject, device) = match job {
        Job::Check(device, false) => (set_up(device), device),
        Job::Check(device, true) => (set_up(device).map(Subject::on_one_thread), device),
        Job::Fingerprint(device, errand) => {
            return send(
                socket,
                &set_up(device).and_then(|it| it.fingerprint(&errand).map_err(Unready::Plugin)),
            );
        }
        Job::Record => {
            return send(socket, &plugin.and_then(|it| digests::record(it, &extras, &options)));
        }
        Job::Soak(device) => {
            let sifter = plugin.and_then(|it| Sifter::new(it, &extras, &[], &options, device));
            send(socket, &sifter.as_ref().map(drop))?;
            let Ok(sifter) = sifter else { return Ok(()) };
            loop {
                send(socket, &sifter.sift(receive(requests)?))?;
            }
        }
        Job::Observe(request) => {
            return send(socket, &plugin.and_then(|it| request.observe(it, &extras, &options)));
        }
        Job::Generate(file) => {
            return send(
                socket,
                &plugin.and_then(|it| generate::save(it, &extras, &options, &file)),
            );
        }
    };
    send(socket, &subject.as_ref().map(drop))?;
    let Ok(subject) = subject else { return Ok(()) };

    let registry = crate::run::registry(&options).map_err(io::Error::other)?;
    let elsewhere = Box::new(move |errand: &Errand| {
        fingerprint_elsewhere(&source, &name, &options, Job::Fingerprint(device, errand.clone()))
    });
    let subject = subject.isolated(Isolation { before_loading, after_loading, elsewhere });
    loop {
        let check = registry.get(&receive::<String>(requests)?).map_err(io::Error::other)?;
        let start = Instant::now();
        let (outcome, exhibit) = Exhibit::during(|| check.run(&subject));
        send(
            socket,
            &Answer { outcome, exhibit, took: start.elapsed(), lost_gpu: Cuda::is_lost() },
        )?;
    }
}

fn fingerprint_elsewhere(
    source: &Source,
    plugin: &str,
    options: &Options,
    job: Job,
) -> Result<Fingerprint, Finding> {
    let unjudged = |cause: &dyn ToString| Finding::Error(cause.to_string());
    let worker = options
        .timeout()
        .and_then(|timeout| Worker::opened(source, timeout))
        .map_err(|it| unjudged(&it))?;
    worker
        .and_then(|mut it| it.assign(plugin, options, job))
        .map_err(|it| it.blame().unwrap_or_else(|it| unjudged(&it)))
}

fn receive<T: DeserializeOwned>(requests: &mut impl BufRead) -> io::Result<T> {
    let mut line = String::new();
    requests.read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
