//! A value of any shape, in which places are named by their paths.

use std::collections::BTreeMap;
use std::fmt::Write;

use ciborium::Value;
use xxhash_rust::xxh3::xxh3_64;

const MOST_LETTERS: usize = 60;

/// A step from a value to a part of it.
#[derive(Clone, Copy)]
enum Step<'a> {
    Index(usize),
    Key(&'a Value),
}

pub(crate) struct Document<'a> {
    channel: &'a str,
    root: Value,
}

impl<'a> Document<'a> {
    /// `None` unless it is CBOR, nested at most 256 deep.
    pub(crate) fn parse(channel: &'a str, bytes: &[u8]) -> Option<Self> {
        ciborium::from_reader(bytes).ok().map(|root| Self { channel, root })
    }

    /// "`entities[3].x` is 4, not 7"
    pub(crate) fn first_difference(&self, want: &Self) -> Option<String> {
        let mut path = Vec::new();
        let fault = differ(&self.root, &want.root, &mut path)?;
        Some(format!("`{}` {fault}", self.spell(&path, true)))
    }

    /// The number of its plain values, or else the first that is not finite.
    pub(crate) fn count_finite(&self, allows_any: bool) -> Result<usize, String> {
        let (mut count, mut fault) = (0, None);
        visit(&self.root, &mut Vec::new(), &mut |path, leaf| {
            count += 1;
            if !allows_any && leaf.as_float().is_some_and(|it| !it.is_finite()) {
                fault.get_or_insert_with(|| {
                    format!("`{}` is {}", self.spell(path, true), show(leaf))
                });
            }
        });
        fault.map_or(Ok(count), Err)
    }

    /// Its plain values in order, each as a number, under their paths without indices.
    pub(crate) fn series(&self) -> BTreeMap<String, Vec<u64>> {
        let mut series = BTreeMap::<_, Vec<_>>::new();
        visit(&self.root, &mut Vec::new(), &mut |path, leaf| {
            series.entry(self.spell(path, false)).or_default().push(digest(leaf));
        });
        series
    }

    /// A digest of each field, if it has a few with names.
    pub(crate) fn fields(&self) -> Option<Vec<(String, u64)>> {
        let fields = self.root.as_map().filter(|it| (1..=64).contains(&it.len()))?;
        fields.iter().map(|(key, value)| Some((key.as_text()?.to_owned(), digest(value)))).collect()
    }

    /// A digest of all but a field called `seed`, which would make any two seeds' values differ.
    pub(crate) fn digest_without_seed(&self) -> Option<Vec<u64>> {
        let (fields, is_seed) = (self.root.as_map()?, |key: &Value| key.as_text() == Some("seed"));
        let rest = fields.iter().filter(|(key, _)| !is_seed(key)).flat_map(|(key, it)| [key, it]);
        (fields.len() > 1 && fields.iter().any(|(key, _)| is_seed(key)))
            .then(|| rest.map(digest).collect())
    }

    /// The part at a path such as `entities[3].x`.
    pub(crate) fn part(&self, path: &str) -> Option<&Value> {
        let names =
            path.split(['.', '[', ']']).filter(|it| !it.is_empty()).map(|it| it.trim_matches('"'));
        let from_root = |skipped| {
            names.clone().skip(skipped).try_fold(&self.root, |value, name| match value {
                Value::Array(items) => items.get(name.parse::<usize>().ok()?),
                Value::Map(entries) => entries
                    .iter()
                    .find(|(key, _)| key.as_text() == Some(name) || show(key) == name)
                    .map(|it| &it.1),
                _ => None,
            })
        };
        from_root(0).or_else(|| from_root(1).filter(|_| names.clone().next() == Some(self.channel)))
    }

    fn spell(&self, path: &[Step<'_>], with_indices: bool) -> String {
        let is_name = |key: &str| {
            key.starts_with(|it: char| !it.is_numeric())
                && key.chars().all(|it| it == '_' || it.is_alphanumeric())
        };
        let mut text = String::new();
        for step in path {
            let _ = match step {
                Step::Key(Value::Text(name)) if is_name(name) => write!(text, ".{name}"),
                _ if !with_indices => write!(text, "[]"),
                Step::Key(key) => write!(text, "[{}]", show(key)),
                Step::Index(index) => write!(text, "[{index}]"),
            };
        }
        text.strip_prefix('.').map_or_else(|| format!("{}{text}", self.channel), str::to_owned)
    }
}

fn visit<'v>(
    value: &'v Value,
    path: &mut Vec<Step<'v>>,
    leaf: &mut impl FnMut(&[Step<'v>], &Value),
) {
    let parts: Vec<_> = match value {
        Value::Array(items) => (0..).map(Step::Index).zip(items).collect(),
        Value::Map(entries) => entries.iter().map(|(key, it)| (Step::Key(key), it)).collect(),
        _ => return leaf(path, value),
    };
    for (step, part) in parts {
        path.push(step);
        visit(part, path, leaf);
        path.pop();
    }
}

/// Leaves `path` at the first difference, and says what it is.
fn differ<'v>(got: &'v Value, want: &'v Value, path: &mut Vec<Step<'v>>) -> Option<String> {
    let mut within = |step, got: Option<&'v Value>, want: Option<&'v Value>| {
        path.push(step);
        let fault = match (got, want) {
            (Some(got), Some(want)) => differ(got, want, path),
            (Some(got), None) => Some(format!("is {}, not absent", show(got))),
            (None, want) => want.map(|want| format!("is absent, not {}", show(want))),
        };
        fault.or_else(|| path.pop().and(None))
    };
    match (got, want) {
        (Value::Array(got), Value::Array(want)) => (0..got.len().max(want.len()))
            .find_map(|i| within(Step::Index(i), got.get(i), want.get(i))),
        (Value::Map(got), Value::Map(want)) => {
            let by_key = |entries: &'v [(Value, Value)]| {
                BTreeMap::from_iter(entries.iter().map(|(key, it)| (digest(key), it)))
            };
            let (ours, theirs) = (by_key(got), by_key(want));
            got.iter().chain(want).find_map(|(key, _)| {
                let [got, want] = [&ours, &theirs].map(|it| it.get(&digest(key)).copied());
                within(Step::Key(key), got, want)
            })
        }
        _ => (digest(got) != digest(want)).then(|| format!("is {}, not {}", show(got), show(want))),
    }
}

/// Unlike `==`, it tells 0 from -0 and takes NaN for itself.
fn digest(value: &Value) -> u64 {
    let mut bytes = Vec::new();
    ciborium::into_writer(value, &mut bytes).expect("a vector takes any value");
    xxh3_64(&bytes)
}

fn show(value: &Value) -> String {
    let list = |items: &mut dyn Iterator<Item = String>| {
        Vec::from_iter(items.take(MOST_LETTERS)).join(", ")
    };
    let text = match value {
        Value::Integer(it) => i128::from(*it).to_string(),
        Value::Float(it) if f64::from(*it as f32) == *it => format!("{:?}", *it as f32),
        Value::Float(it) => format!("{it:?}"),
        Value::Bool(it) => it.to_string(),
        Value::Text(it) => format!("{it:?}"),
        Value::Bytes(it) => format!("{it:?}"),
        Value::Tag(_, it) => show(it),
        Value::Array(items) => format!("[{}]", list(&mut items.iter().map(show))),
        Value::Map(entries) => format!(
            "{{{}}}",
            list(&mut entries.iter().map(|(key, it)| format!("{}: {}", show(key), show(it))))
        ),
        _ => "none".to_owned(),
    };
    match text.char_indices().nth(MOST_LETTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
