//! The worker's own side.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::unix::net::UnixStream;

use scrutineer_checks::{Finding, Generators};
use scrutineer_host::device::Cuda;
use scrutineer_host::{ForeignGenerator, scope};
use scrutineer_sdk::Generator;
use serde::de::DeserializeOwned;

use super::{Answer, Source, breadcrumb, platform, send};
use crate::Options;
use crate::run::setup::{self, Unready};
use crate::target::builtins;

/// Answers requests until the kit hangs up.
pub(super) fn serve(socket: &UnixStream, trail: File) -> io::Result<()> {
    scope::listen(move |code| breadcrumb::leave(&trail, code), || answer(socket))
}

fn answer(socket: &UnixStream) -> io::Result<()> {
    let requests = &mut BufReader::new(socket);
    let loaded: Vec<ForeignGenerator<'_>>;
    let plugins: Vec<&dyn Generator> = match receive(requests)? {
        Source::Builtins => builtins().collect(),
        Source::File(path) => {
            loaded = match platform::load(path.as_ref()) {
                Ok(loaded) => loaded,
                Err(cause) => return send(socket, &Err::<(), _>(cause.to_string())),
            };
            loaded.iter().map(|plugin| plugin as _).collect()
        }
    };
    let declarations: Vec<_> = plugins.iter().map(|plugin| plugin.declare()).collect();
    send(socket, &Ok::<_, ()>(&declarations))?;

    let (name, options, device): (String, Options, _) = receive(requests)?;
    let gone = || Unready::Plugin(Finding::Error(format!("the library no longer holds `{name}`")));
    let index = declarations.iter().position(|plugin| plugin.name == name).ok_or_else(gone);
    let subject = index.and_then(|index| setup::subject(plugins[index], &options, device));
    send(socket, &subject.as_ref().map(drop))?;
    let Ok(subject) = subject else { return Ok(()) };

    let registry = Generators::registry();
    loop {
        let check = registry.get(&receive::<String>(requests)?).map_err(io::Error::other)?;
        send(socket, &Answer { outcome: check.run(&subject), lost_gpu: Cuda::is_lost() })?;
    }
}

fn receive<T: DeserializeOwned>(requests: &mut impl BufRead) -> io::Result<T> {
    let mut line = String::new();
    requests.read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
