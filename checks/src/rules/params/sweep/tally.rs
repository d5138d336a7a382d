//! Counts what became of a sweep's settings.

use super::judge::Tried;
use super::setting::{Change, describe};
use crate::registry::{Finding, Judgement, Pass, counted};
use crate::skip;

const MAX_SETTINGS_SHOWN: usize = 3;

/// How many settings came to each end.
#[derive(Default)]
pub(super) struct Tally {
    held: usize,
    refused: usize,
    unsupported: usize,
    too_large: usize,
    /// The words for each setting that had no valid env.
    without_valid_env: Vec<String>,
    /// The words for each value that stood in for a bound.
    short_of_bound: Vec<String>,
}

impl Tally {
    pub(super) fn add(&mut self, setting: &[Change<'_>], tried: Tried) {
        match tried {
            Tried::Held => self.held += 1,
            Tried::NoValidEnv => self.without_valid_env.push(describe(setting)),
            Tried::Refused => self.refused += 1,
            Tried::Unsupported => self.unsupported += 1,
            Tried::TooLarge => self.too_large += 1,
        }
    }

    /// Notes that `change` is as near to a bound as the sweep went.
    pub(super) fn add_short_of_bound(&mut self, change: Change<'_>) {
        self.short_of_bound.push(describe(&[change]));
    }

    /// The result of a sweep of so many `parameters` and `pairs`, in which no rule was broken.
    pub(super) fn judgement(&self, parameters: usize, pairs: usize) -> Judgement {
        let settings = self.held + self.without_valid_env.len();
        if parameters == 0 {
            skip!("no parameter has a bound or a choice to try");
        }
        let counts = [
            ("parameters", parameters),
            ("pairs", pairs),
            ("settings", settings),
            ("refused", self.refused),
            ("unsupported", self.unsupported),
            ("too_large", self.too_large),
            ("without_valid_env", self.without_valid_env.len()),
            ("short_of_bound", self.short_of_bound.len()),
        ];
        let remarks = self.remarks();
        if settings > 0 {
            let mut note = counted(settings, "setting");
            if pairs > 0 {
                note += &format!(", for {}", counted(pairs, "pair"));
            }
            let pass = Pass::new(note + &remarks);
            return Ok(counts
                .iter()
                .fold(pass, |pass, &(name, count)| pass.with_count(name, count)));
        }
        let finding = if self.too_large > 0 {
            Finding::fell_short(format!("no setting ran{remarks}: refuse those that cannot run"))
        } else {
            Finding::Skip(format!("no setting ran{remarks}"))
        };
        Err(counts.iter().fold(finding, |finding, &(name, count)| finding.with_count(name, count)))
    }

    /// A clause to append for each way in which settings were not judged in full.
    fn remarks(&self) -> String {
        let mut remarks = String::new();
        let counts = [
            (self.refused, "refused"),
            (self.unsupported, "for another device"),
            (self.too_large, "too large"),
        ];
        for (count, what) in counts.into_iter().filter(|&(count, _)| count > 0) {
            remarks += &format!("; {count} {what}");
        }
        if !self.short_of_bound.is_empty() {
            remarks += &format!("; only as far as {}", list(&self.short_of_bound));
        }
        if !self.without_valid_env.is_empty() {
            remarks += &format!("; no valid env with {}", list(&self.without_valid_env));
        }
        remarks
    }
}

fn list(settings: &[String]) -> String {
    let shown = settings[..settings.len().min(MAX_SETTINGS_SHOWN)].join(", ");
    match settings.len().saturating_sub(MAX_SETTINGS_SHOWN) {
        0 => shown,
        more => format!("{shown}, or {more} more"),
    }
}
