//! The error for a name that does not exist.

use std::fmt;

const MOST_LISTED: usize = 24;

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

    fn nearest(&self) -> Option<&String> {
        let wanted = self.name.to_lowercase();
        let likeness = |known: &str| {
            let alike = |text| strsim::normalized_damerau_levenshtein(&wanted, text);
            // A name may have been given without its prefix, though that is the less likely.
            let whole =
                alike(known).max(known.rsplit_once('.').map_or(0.0, |(_, last)| 0.8 * alike(last)));
            let part = wanted.len() >= 3 && known.contains(&wanted);
            if part { whole.max(0.6) } else { whole }
        };
        (self.known.iter().rev())
            .map(|known| (likeness(known), known))
            .filter(|(likeness, _)| *likeness >= 0.5)
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, known)| known)
    }
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "there is no {} `{}`", self.what, self.name)?;
        match (self.nearest(), self.known.len()) {
            (Some(nearest), _) => write!(f, ": did you mean `{nearest}`?"),
            (None, 0) => f.write_str(", nor any other"),
            (None, 1..=MOST_LISTED) => write!(f, ": choose from `{}`", self.known.join("`, `")),
            (None, _) => f.write_str(": `scrutineer list` shows the names"),
        }
    }
}
