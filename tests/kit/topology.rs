//! Only a refusal counts as one when a component meets an open path.

use scrutineer::Status;
use scrutineer::sdk::prelude::*;

use crate::support::*;

/// The status of a component that gives `error` for an open path, before the host can refuse it.
fn status_with(error: Error) -> Status {
    let component = part(Declaration::new("loops_only").optional(&["center"]), |b| {
        if b.channel("center")?.is_some_and(|center| center.is_open()) {
            return Err(error.clone());
        }
        let value = b.output(Channel::new("value"))?;
        Ok(Instance::new(move |ctx| ctx.fill(value, 1_u8)))
    });
    result(&kit().only("topology").component(&component).unwrap(), "topology").status
}

#[test]
fn a_component_may_refuse_an_open_path_but_not_fail_on_it() {
    assert_eq!(status_with(Error::refuse("give a closed loop")), Status::Pass);
    assert_eq!(status_with(Error::fail("no last edge")), Status::Fail);
}
