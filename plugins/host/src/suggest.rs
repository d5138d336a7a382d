//! The error for a name that does not exist.

use std::fmt;

use strsim::normalized_damerau_levenshtein;

const MAX_LISTED: usize = 24;

/// How alike a known name must be, from 0 to 1, to be suggested.
const MIN_LIKENESS: f64 = 0.5;
/// A name may have been given without its prefix, though that is the less likely.
const WITHOUT_PREFIX_WEIGHT: f64 = 0.8;
/// The likeness of a known name that contains the wanted one.
const SUBSTRING_LIKENESS: f64 = 0.6;
const MIN_SUBSTRING_LEN: usize = 3;

/// A name that matches nothing, with the nearest that does or else the choices.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Unknown {
    what: &'static str,
    name: String,
    known: Vec<String>,
}

impl Unknown {
    /// There is no `what` called `name` among `known`.
    pub fn new<S: AsRef<str>>(
        what: &'static str,
        name: &str,
        known: impl IntoIterator<Item = S>,
    ) -> Self {
        let mut known: Vec<_> = known.into_iter().map(|name| name.as_ref().to_owned()).collect();
        known.sort();
        known.dedup();
        Self { what, name: name.to_owned(), known }
    }

    /// The known name that is most like the wanted one. Of equals, it is the first.
    fn nearest(&self) -> Option<&String> {
        let wanted = self.name.to_lowercase();
        let mut nearest = None;
        let mut best = 0.0;
        for known in &self.known {
            let likeness = likeness(&wanted, known);
            if likeness >= MIN_LIKENESS && likeness > best {
                nearest = Some(known);
                best = likeness;
            }
        }
        nearest
    }
}

fn likeness(wanted: &str, known: &str) -> f64 {
    let mut likeness = normalized_damerau_levenshtein(wanted, known);
    if let Some((_prefix, last)) = known.rsplit_once('.') {
        likeness =
            likeness.max(WITHOUT_PREFIX_WEIGHT * normalized_damerau_levenshtein(wanted, last));
    }
    if wanted.len() >= MIN_SUBSTRING_LEN && known.contains(wanted) {
        likeness = likeness.max(SUBSTRING_LIKENESS);
    }
    likeness
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "there is no {} `{}`", self.what, self.name)?;
        match (self.nearest(), self.known.len()) {
            (Some(nearest), _) => write!(f, ": did you mean `{nearest}`?"),
            (None, 0) => f.write_str(", nor any other"),
            (None, 1..=MAX_LISTED) => write!(f, ": choose from `{}`", self.known.join("`, `")),
            (None, _) => f.write_str(": `scrutineer list` shows the names"),
        }
    }
}
