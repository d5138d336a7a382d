//! Puts what a watch has seen into findings.

use crate::probes::sightings::locate_code;
use crate::registry::{Finding, Location, counted};
use crate::subject::heap_run::{DescribedBlock, ReportedFault};
use crate::system::heap::{BlockFacts, Fault, Misuse};
use crate::system::origin::Origin;

pub(crate) fn reported(fault: &Fault) -> ReportedFault {
    let block = &fault.block;
    let untraced_block = block.allocated.is_none().then_some(block.number);
    ReportedFault {
        finding: failure(fault),
        untraced_block,
        is_just_past_the_end: fault.is_just_past_the_end(),
    }
}

/// The failure for a misuse. It is located at the block's allocation or, if that is not in the
/// user's code, at the misuse.
fn failure(Fault { block, misuse }: &Fault) -> Finding {
    let (what, by) = match misuse {
        Misuse::Written { offset } => (format!("written {}", position(block, *offset)), None),
        Misuse::Touched { offset, by } => {
            (format!("touched {},{by}", position(block, *offset)), Some(by))
        }
        Misuse::FreedAgain { by } => (format!("freed a second time{by}"), Some(by)),
    };
    let mut message = format!("a heap block of {} is {what}", counted(block.size, "byte"));
    let described = describe_block(block);
    if !described.history.is_empty() {
        message += &format!(". It is {}", described.history);
    }
    let has_line = block.allocated.as_ref().is_some_and(|origin| origin.site().is_some());
    let mut at = by.filter(|_| !has_line).map_or(described.at, locate_origin);
    at.access = by.filter(|_| has_line).and_then(Origin::site);
    Finding::Fail(message).at(at).with_count("bytes", block.size)
}

fn position(block: &BlockFacts, offset: isize) -> String {
    let why_not = match usize::try_from(offset) {
        _ if block.is_freed => "after it was freed",
        Ok(_) => "past its end",
        Err(_) => "before its start",
    };
    format!("at byte {offset}, {why_not}")
}

pub(super) fn describe_block(block: &BlockFacts) -> DescribedBlock {
    let allocated = block.allocated.as_ref().map(|origin| format!("allocated{origin}"));
    let freed = block.freed.as_ref().map(|origin| format!("freed{origin}"));
    let events: Vec<_> = allocated.into_iter().chain(freed).collect();
    let at = block.allocated.as_ref().map(locate_origin).unwrap_or_default();
    DescribedBlock { size: block.size, history: events.join(", and "), at }
}

pub(crate) fn locate_origin(origin: &Origin) -> Location {
    locate_code(&origin.code, origin.site())
}
