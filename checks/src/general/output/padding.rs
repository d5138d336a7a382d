use scrutineer_host::device::Value;

use crate::check::skip;
use crate::probes::row::{Row, number};
use crate::{Check, Finding, Generators, Outcome, Subject, counted};

pub(crate) fn check() -> Check<Generators> {
    Check::new("output.padding", run)
        .rule("In every env, the slots past a channel's count hold its declared padding.")
        .method("Reads those slots in the batches of `output.finite`. Any NaN equals any NaN.")
        .cure(
            "Write the padding on every call, for rejected envs too: the last generation may have \
             had a higher count.",
        )
        .skipped("When no channel declares padding, or every row is full.")
}

fn run(subject: &Subject<'_>) -> Outcome {
    let (mut declared, mut slots) = (false, 0);
    for batch in subject.judged_batches() {
        let poisoned = subject.poisoned(batch)?;
        let snapshot = poisoned.snapshot();
        for env in 0..batch.envs() {
            for row in snapshot.rows(env) {
                let Some(padding) = &row.layout.padding else { continue };
                declared = true;
                let Some(real) = snapshot.real_len(row.layout, env) else { continue };
                let fail = |fault: String| {
                    Err(Finding::Fail(subject.locate(batch, env, row.layout, &fault)))
                };
                if let Some(element) = poisoned.first_unwritten(subject, env, row, real)? {
                    return fail(format!("the padding at {} is never written", row.place(element)));
                }
                if let Some(element) = first_other(row, real, padding) {
                    let (place, value) = (row.place(element), row.value(element));
                    return fail(format!(
                        "{place} is past the count, but is {value}, not {padding:?}"
                    ));
                }
                slots += row.layout.row_len() - real;
            }
        }
    }
    match (declared, slots) {
        (false, _) => skip!("no channel declares padding"),
        (true, 0) => skip!("no row has slots past its count"),
        (true, _) => Ok(counted(slots, "padded slot")),
    }
}

/// The first element from `start` on that is not `padding`.
fn first_other(row: Row<'_>, start: usize, padding: &Value) -> Option<usize> {
    let (element, scalar) = (row.layout.element, row.layout.element.scalar());
    let same_lane = |(got, want): (&[u8], &[u8])| {
        got == want || number(scalar, got).is_nan() && number(scalar, want).is_nan()
    };
    let is_padding = |got: &[u8]| {
        let want = padding.bytes();
        got == want || got.chunks(scalar.size()).zip(want.chunks(scalar.size())).all(same_lane)
    };
    let mut tail = row.bytes[start * element.size()..].chunks_exact(element.size());
    tail.position(|got| !is_padding(got)).map(|offset| start + offset)
}
