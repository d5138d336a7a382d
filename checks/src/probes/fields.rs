//! Says which fields a component reads and writes.

use scrutineer_host::ChannelLayout;

use crate::registry::Finding;
use crate::subject::course::player::Player;

/// The names of the fields that the component writes itself, which leaves out its aliases.
pub(crate) fn owned_fields(player: &Player<'_>) -> Result<Vec<String>, Finding> {
    let writable = player.result()?.iter().filter(|(_, buffer)| buffer.is_writable());
    Ok(writable.map(|(layout, _)| layout.name.clone()).collect())
}

/// The fields that the component reads from the producer, and not from another component.
pub(crate) fn produced_fields_read(player: &Player<'_>) -> Result<Vec<ChannelLayout>, Finding> {
    let source = player.course.source_of(player.name())?;
    let mut fields = Vec::new();
    for port in player.course.ports_of(player.name())? {
        // The source may lack a port that is optional.
        let Ok((_, buffer)) = source.get(port) else { continue };
        let produced = player.produced().iter().find(|(_, produced)| *produced == buffer);
        fields.extend(produced.map(|(layout, _)| layout.clone()));
    }
    Ok(fields)
}
