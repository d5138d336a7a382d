use crate::check::skip;
use crate::{Check, Finding, Outcome, Subject, Units, counted};

pub(crate) fn check() -> Check<Units> {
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
    for poisoned in subject.poisoned()? {
        let snapshot = poisoned.snapshot();
        for env in 0..subject.envs() {
            for row in snapshot.rows(env) {
                let Some(padding) = &row.layout.padding else { continue };
                declared = true;
                let Some(real) = snapshot.real_len(row.layout, env) else { continue };
                let fail = |fault: String| {
                    Err(Finding::Fail(subject.locate(snapshot, env, row.layout, &fault)))
                };
                if let Some(element) = poisoned.first_unwritten(subject, env, row, real)? {
                    return fail(format!("the padding at {} is never written", row.place(element)));
                }
                if let Some(element) = row.first_other(real, padding) {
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
