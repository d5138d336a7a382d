//! Soaks a linked plugin, on threads of this process.

use std::env;
use std::ops::Range;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rayon::prelude::*;
use scrutineer_checks::{Sifted, Suspicion};
use scrutineer_host::{DeviceKind, declaration_of};
use scrutineer_sdk::{IntoPlugin, Plugin};

use super::covered::{Covered, Seeds};
use super::hunt::{Ground, Hunt};
use super::order::Order;
use super::state::{Identity, SAVE_EVERY, Store, stamp};
use super::{Sifter, Soak};
use crate::run::watchdog::Watchdog;
use crate::run::{GPU, Origin, Run, devices, in_order};
use crate::{Error, Kit, Options, Report};

struct Linked<'a> {
    plugin: Plugin<'a>,
    order: &'a Order<'a>,
    sifter: Option<Sifter<'a>>,
    watchdog: Watchdog,
}

impl Ground for Linked<'_> {
    fn sift(&mut self, seeds: Range<u64>, _: Duration) -> Result<Result<Sifted, Suspicion>, Error> {
        let (Kit { options, checks, extras, .. }, device) = (&self.order.kit, self.order.device());
        let activity = format!(
            "the soak of seeds {} to {} of `{}`",
            seeds.start,
            seeds.end - 1,
            self.order.plugin.name
        );
        let _turn = (device == DeviceKind::Cuda).then(|| GPU.lock());
        self.watchdog.watch(&activity, || {
            let set_up = || Sifter::new(self.plugin, extras, checks, options, device);
            match self.sifter.take().map_or_else(set_up, Ok) {
                Ok(sifter) => Ok(self.sifter.insert(sifter).sift(seeds)),
                Err(unready) => Ok(Err(unready.blame()?.into())),
            }
        })
    }

    fn forget(&mut self) {
        self.sifter = None;
    }

    fn check(&self, run: &Run<'_>) -> Result<Report, Error> {
        run.linked(self.plugin)
    }
}

impl Kit {
    /// Soaks a linked plugin on this process's threads, with the kit's own checks and
    /// [invariants](Self::invariant) too.
    ///
    /// A [`state`](Soak::state) is resumed only by the same build of the program.
    pub fn soak<'a, W: ?Sized>(
        &self,
        plugin: impl IntoPlugin<'a, W>,
        soak: &Soak,
    ) -> Result<Report, Error> {
        if soak.backend.is_some() {
            return Err(Error::Usage("a linked plugin cannot reach a backend: export it from a library, and use `soak_target`".into()));
        }
        let plugin = plugin.into_plugin();
        let declaration = declaration_of(plugin).map_err(|it| Error::Usage(it.to_string()))?;
        self.options.require_subjects_among([&declaration])?;
        let order = Order::new(self, &declaration, soak)?;
        devices::choose(&order.kit.options.devices)?;
        let store = soak.state.as_deref().map(|folder| {
            Store::open(
                folder,
                Identity::of(&order, &[], stamp(&env::current_exe().map_err(Error::Worker)?)?)?,
            )
        });
        let covered = plugin.lend(|| hunt(plugin, &order, store.transpose()?))?;
        order.report(Origin::Linked, &covered, Vec::new())
    }
}

fn hunt(plugin: Plugin<'_>, order: &Order<'_>, store: Option<Store>) -> Result<Covered, Error> {
    let covered = store.as_ref().map(|it| it.state.covered.clone()).unwrap_or_default();
    let (parts, kit) = (order.parts(&covered, order.local_tasks()), &order.kit);
    let save = |store: &mut Option<Store>, covered: &Covered| {
        store.as_mut().map_or(Ok(()), |store| {
            store.state.covered.clone_from(covered);
            store.save()
        })
    };
    let shared = Mutex::new((covered, store, Instant::now()));
    let keep = |seeds: &Seeds, more| {
        let (covered, store, saved) = &mut *shared.lock();
        *covered += more;
        if saved.elapsed() >= SAVE_EVERY {
            *saved = Instant::now();
            save(store, covered)?;
        }
        order.tell(covered, order.soak.state.as_deref());
        Ok(!covered.remaining(seeds, order.soak.most_failures).is_empty())
    };
    let run_part = |seeds| {
        let watchdog = Watchdog::start(kit.options.timeout()?).map_err(Error::Worker)?;
        let ground = Linked { plugin, order, sifter: None, watchdog };
        Hunt { ground, kit, plugin: order.plugin, origin: Origin::Linked }
            .through(seeds, |more| keep(seeds, more))
    };
    let threads = Options { jobs: Some(order.local_tasks()), ..Options::default() }.pool()?;
    let ended = threads.install(|| in_order(parts.par_iter().with_max_len(1).map(run_part)));
    let (covered, mut store, _) = shared.into_inner();
    save(&mut store, &covered).and(ended).map(|_| covered)
}
