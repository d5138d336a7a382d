use crate::probes::row::{Row, number};
use crate::{Check, Finding, Outcome, Subject, Units, counted};

pub(crate) fn check() -> Check<Units> {
    Check::new("output.finite", run)
        .rule(
            "Every real element of a valid env is written, and is finite unless its channel \
             allows otherwise.",
        )
        .method(
            "Generates both batches and a regenerated one, each over two poisons. An element that \
             keeps both was never written. If no env is valid, that is an error.",
        )
        .cure(
            "Write the whole row on every call, and guard divisions and roots. To reject an env, \
             set a validity channel to 0.",
        )
}

fn run(subject: &Subject<'_>) -> Outcome {
    let (mut envs, mut elements) = (0, 0);
    for batch in subject.judged_batches() {
        let poisoned = subject.poisoned(batch)?;
        let snapshot = poisoned.snapshot();
        for env in (0..batch.envs()).filter(|&env| poisoned.is_valid(env)) {
            envs += 1;
            // Flags and counts have checks of their own.
            let is_count = |row: &Row<'_>| {
                snapshot
                    .layouts()
                    .flat_map(|it| &it.count)
                    .any(|count| count.channel == row.layout.name)
            };
            for row in snapshot.rows(env).filter(|row| !is_count(row)) {
                let real = row.head(snapshot.real_len(row.layout, env).unwrap_or(0));
                let fail = |fault: String| {
                    Err(Finding::Fail(subject.locate(batch, env, row.layout, &fault)))
                };
                if let Some(element) = poisoned.first_unwritten(subject, env, real, 0)? {
                    return fail(format!("{} is never written", real.place(element)));
                }
                if let Some(element) = first_non_finite(real) {
                    return fail(format!("{} is {}", real.place(element), real.value(element)));
                }
                elements += real.bytes.len() / real.layout.element.size();
            }
        }
    }
    if envs == 0 {
        return Err(Finding::Error(format!(
            "none of {} envs is valid, so no output could be judged: use more envs, or other seeds \
             or parameters",
            3 * subject.envs()
        )));
    }
    if elements == 0 {
        return Err(Finding::Error("every count is 0, so no output could be judged".to_owned()));
    }
    Ok(format!("{} in {}", counted(elements, "element"), counted(envs, "valid env")))
}

fn first_non_finite(row: Row<'_>) -> Option<usize> {
    let scalar = row.layout.element.scalar();
    if !scalar.is_float() || row.layout.allows_non_finite {
        return None;
    }
    row.lanes().position(|lane| !number(scalar, lane).is_finite()).map(|lane| row.element_of(lane))
}
