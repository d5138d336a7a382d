//! Looks at the buffers of a launch before and after it, to name the one that wrote where it must
//! not.

use super::{Buffer, Op, Queue, Value, Work};
use crate::Result;

/// Runs `work` at once. Fails if it wrote outside a buffer, or to one that it may only read.
pub(super) fn submit(queue: &dyn Queue, work: Work) -> Result<()> {
    let read_only = read_only_buffers(work.op());
    let before: Vec<_> =
        read_only.iter().map(|buffer| contents(queue, buffer)).collect::<Result<_>>()?;
    queue.submit(work.clone())?;
    queue.synchronize()?;
    for (buffer, _) in work.op().buffers() {
        require_no_overrun(queue, &work, buffer)?;
    }
    for (buffer, before) in read_only.into_iter().zip(before) {
        require_unchanged(&work, buffer, &before, &contents(queue, buffer)?)?;
    }
    Ok(())
}

/// The buffers of `op` that share no memory with one that it may write.
fn read_only_buffers(op: &Op) -> Vec<&Buffer> {
    let may_be_written = |buffer: &Buffer| {
        op.buffers().any(|(other, is_written)| is_written && other.overlaps(buffer))
    };
    op.buffers().map(|(buffer, _)| buffer).filter(|buffer| !may_be_written(buffer)).collect()
}

fn contents(queue: &dyn Queue, buffer: &Buffer) -> Result<Vec<u8>> {
    let mut bytes = vec![0; buffer.byte_len()];
    queue.read(buffer, &mut bytes)?;
    Ok(bytes)
}

fn require_no_overrun(queue: &dyn Queue, work: &Work, buffer: &Buffer) -> Result<()> {
    let Some(index) = buffer.first_overrun(queue)? else { return Ok(()) };
    let len = buffer.rows() * buffer.row_len();
    let message = format!("{work} wrote element {index} of `{}`, which has {len}", buffer.label());
    Err(work.breach(message, buffer, None, usize::try_from(index).ok()))
}

fn require_unchanged(work: &Work, buffer: &Buffer, before: &[u8], after: &[u8]) -> Result<()> {
    // Comparing whole slices is much faster than the search below.
    if before == after {
        return Ok(());
    }
    let element = buffer.element();
    let pairs = before.chunks(element.size()).zip(after.chunks(element.size()));
    let Some((index, (old, new))) = pairs.enumerate().find(|(_, (old, new))| old != new) else {
        return Ok(());
    };
    let row = index / buffer.row_len();
    let column = index % buffer.row_len();
    let message = format!(
        "{work} may only read `{}`, but changed element {column} of its row {row} from {} to {}",
        buffer.label(),
        Value::describe(element, old),
        Value::describe(element, new)
    );
    Err(work.breach(message, buffer, Some(row), Some(column)))
}
