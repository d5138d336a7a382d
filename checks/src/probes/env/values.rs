//! Finds a value of an environment that is not finite, or not in its range.

use scrutineer_sdk::Role;

use super::referee::{Breach, Referee, Rule};
use super::terms::Terms;
use crate::probes::locate::bad_value_in;
use crate::subject::row::Row;
use crate::subject::snapshot::Snapshot;

/// The first bad value of an env that anyone would read. `referee` has followed `frame`.
pub(super) fn bad_value(
    terms: &Terms,
    referee: &Referee,
    frame: &Snapshot,
    env: usize,
) -> Option<Breach> {
    let flags = terms.roles().flags(frame, env);
    for (field, row) in frame.specified(env).enumerate() {
        let Some(first_fault) = bad_value_in(frame, env, row) else { continue };
        let is_read = |index: usize| {
            let agent = &referee.agents[index];
            match row.layout.role {
                Some(Role::PolicyFor(_)) => false,
                Some(Role::FinalOf(_)) => agent.has_acted && flags.has_ended(index),
                // There is no reward without an action.
                _ if terms.roles().reward == Some(field) => agent.has_acted,
                _ => agent.has_acted || agent.is_alive,
            }
        };
        let mut readers = (0..terms.roles().agents).filter(|&agent| is_read(agent));
        let fault = if terms.roles().owners_of(row.layout) == 1 || row.layout.count.is_some() {
            readers.next().map(|_| first_fault)
        } else {
            readers.find_map(|agent| row.first_bad_value(elements_of(terms, agent, row)))
        };
        if let Some(fault) = fault {
            return Some(Breach { rule: Rule::Bounds, field, fault });
        }
    }
    None
}

fn elements_of(terms: &Terms, agent: usize, row: Row<'_>) -> std::ops::Range<usize> {
    terms.part_of(agent, row.layout, row.layout.row_len())
}
