//! Looks at the buffers of a launch before and after it, to name the one that wrote where it must
//! not.

use super::{Buffer, Queue, Value, Work};
use crate::Result;

pub(super) fn submit(queue: &dyn Queue, work: Work) -> Result<()> {
    let contents = |buffer: &Buffer| {
        let mut bytes = vec![0; buffer.byte_len()];
        queue.read(buffer, &mut bytes).map(|()| bytes)
    };
    let is_written =
        |buffer: &Buffer| work.op().buffers().any(|(it, written)| written && it.overlaps(buffer));
    let read_only = Vec::from_iter(work.op().buffers().map(|it| it.0).filter(|it| !is_written(it)));
    let before = read_only.iter().map(|buffer| contents(buffer)).collect::<Result<Vec<_>>>()?;
    queue.submit(work.clone())?;
    queue.synchronize()?;
    for (buffer, _) in work.op().buffers() {
        if let Some(index) = buffer.first_overrun(queue)? {
            let (label, len) = (buffer.label(), buffer.rows() * buffer.row_len());
            let message = format!("{work} wrote element {index} of `{label}`, which has {len}");
            return Err(work.breach(message, buffer, None, usize::try_from(index).ok()));
        }
    }
    for (buffer, before) in read_only.into_iter().zip(before) {
        let (after, element) = (contents(buffer)?, buffer.element());
        if after == before {
            continue;
        }
        let mut elements =
            before.chunks(element.size()).zip(after.chunks(element.size())).enumerate();
        if let Some((index, (was, now))) = elements.find(|(_, (was, now))| was != now) {
            let (row, column, label) =
                (index / buffer.row_len(), index % buffer.row_len(), buffer.label());
            let [was, now] = [was, now].map(|bytes| Value::describe(element, bytes));
            let message = format!(
                "{work} may only read `{label}`, but changed element {column} of its row {row} from {was} to {now}"
            );
            return Err(work.breach(message, buffer, Some(row), Some(column)));
        }
    }
    Ok(())
}
