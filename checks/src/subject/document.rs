//! A value of any shape, in which places are named by their paths.

use std::collections::BTreeMap;

use ciborium::Value;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::row::Fault;
use crate::registry::ElementIndex;

/// The most letters that a message shows of a value.
const MAX_LETTERS: usize = 60;
/// A map with more entries is taken for a table, and not for a struct.
const MAX_FIELDS: usize = 64;
/// A longer text is taken for an array, such as a map that is drawn in letters.
const MAX_NAME_BYTES: usize = 63;

/// A step from a value to a part of it.
#[derive(Clone, Copy)]
enum Step<'a> {
    Index(usize),
    Key(&'a Value),
}

/// How a path is written.
#[derive(Clone, Copy, PartialEq)]
enum Indices {
    /// As in `entities[3].x`.
    Shown,
    /// As in `entities[].x`.
    Hidden,
}

/// A plain value of a document. A long text gives one for each of its bytes.
pub(crate) struct Leaf {
    /// A hash of its path.
    pub(crate) key: u64,
    /// A hash of its path without the indices.
    pub(crate) series: u64,
    pub(crate) value: Plain,
}

/// The value of a leaf. A flag is an integer, and anything else that is no number is a text.
#[derive(Clone, Copy)]
pub(crate) enum Plain {
    Integer(i128),
    Float(f64),
    Text { digest: u64, last_number: Option<u64> },
}

impl Plain {
    fn of(value: &Value) -> Self {
        match value {
            Value::Integer(integer) => Self::Integer((*integer).into()),
            Value::Bool(flag) => Self::Integer((*flag).into()),
            Value::Float(float) => Self::Float(*float),
            _ => {
                let text = value.as_text().unwrap_or_default();
                let mut numbers = text.split(|letter: char| !letter.is_ascii_digit());
                let last_number = numbers.rfind(|digits| !digits.is_empty());
                let last_number = last_number.and_then(|digits| digits.parse().ok());
                Self::Text { digest: digest(value), last_number }
            }
        }
    }

    fn bits(self) -> u64 {
        match self {
            Self::Integer(integer) => integer as u64,
            Self::Float(float) => float.to_bits(),
            Self::Text { digest, .. } => digest,
        }
    }
}

/// The result of a `from_fn` for one env.
pub(crate) struct Document<'a> {
    channel: &'a str,
    root: Value,
}

impl<'a> Document<'a> {
    /// Gives `None` unless the bytes are CBOR, nested at most 256 deep.
    pub(super) fn parse(channel: &'a str, bytes: &[u8]) -> Option<Self> {
        let root = ciborium::from_reader(bytes).ok()?;
        Some(Self { channel, root })
    }

    /// Says where it first differs from `want`, as in "`entities[3].x` is 4, not 7".
    pub(crate) fn first_difference(&self, want: &Self) -> Option<Fault> {
        let mut path = Vec::new();
        let difference = differ(&self.root, &want.root, &mut path)?;
        Some(self.fault(&path, &difference))
    }

    /// The number of its plain values, or else the first that is not finite.
    pub(super) fn count_finite(&self, allows_non_finite: bool) -> Result<usize, Fault> {
        let mut count = 0;
        let mut first_fault = None;
        visit_leaves(&self.root, &mut Vec::new(), &mut |path, leaf| {
            count += 1;
            let is_non_finite = leaf.as_float().is_some_and(|number| !number.is_finite());
            if is_non_finite && !allows_non_finite && first_fault.is_none() {
                first_fault = Some(self.fault(path, &format!("is {}", show(leaf))));
            }
        });
        first_fault.map_or(Ok(count), Err)
    }

    /// The digests of its plain values in order, under their paths without indices.
    pub(crate) fn series(&self) -> BTreeMap<String, Vec<u64>> {
        let mut series = BTreeMap::<_, Vec<_>>::new();
        visit_leaves(&self.root, &mut Vec::new(), &mut |path, leaf| {
            series.entry(self.write_path(path, Indices::Hidden)).or_default().push(digest(leaf));
        });
        series
    }

    /// Its plain values in order.
    pub(crate) fn leaves(&self) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        visit_leaves(&self.root, &mut Vec::new(), &mut |path, value| {
            add_leaves(path, value, &mut leaves);
        });
        leaves
    }

    /// The path of the leaf that has this key.
    pub(crate) fn path_of(&self, key: u64) -> Option<String> {
        let mut found = None;
        visit_leaves(&self.root, &mut Vec::new(), &mut |path, value| {
            let mut leaves = Vec::new();
            add_leaves(path, value, &mut leaves);
            if leaves.iter().any(|leaf| leaf.key == key) {
                found = Some(self.write_path(path, Indices::Shown));
            }
        });
        found
    }

    /// A digest of all its leaves but those with these keys.
    pub(crate) fn digest_without(&self, keys: &[u64]) -> u64 {
        let others = self.leaves().into_iter().filter(|leaf| !keys.contains(&leaf.key));
        others.fold(0, |digest, leaf| chain(chain(digest, leaf.key), leaf.value.bits()))
    }

    /// The name and the digest of each field, if it has a few fields that all have names.
    pub(super) fn fields(&self) -> Option<Vec<(String, u64)>> {
        let fields = self.root.as_map()?;
        if !(1..=MAX_FIELDS).contains(&fields.len()) {
            return None;
        }
        fields.iter().map(|(key, value)| Some((key.as_text()?.to_owned(), digest(value)))).collect()
    }

    /// If it has a field `seed` and others, the digests of the others. That field would make the
    /// values of any two seeds differ.
    pub(super) fn digest_without_seed(&self) -> Option<Vec<u64>> {
        let fields = self.root.as_map()?;
        let is_seed = |key: &Value| key.as_text() == Some("seed");
        if fields.len() < 2 || !fields.iter().any(|(key, _)| is_seed(key)) {
            return None;
        }
        let others = fields.iter().filter(|(key, _)| !is_seed(key));
        Some(others.flat_map(|(key, value)| [digest(key), digest(value)]).collect())
    }

    /// The part at a path such as `entities[3].x`, which may start with the channel's name.
    pub(super) fn part(&self, path: &str) -> Option<&Value> {
        let names: Vec<_> = path
            .split(['.', '[', ']'])
            .filter(|name| !name.is_empty())
            .map(|name| name.trim_matches('"'))
            .collect();
        self.follow(&names).or_else(|| self.follow(names.strip_prefix(&[self.channel])?))
    }

    fn follow(&self, names: &[&str]) -> Option<&Value> {
        names.iter().try_fold(&self.root, |value, name| child(value, name))
    }

    /// The fault of the part at `path`. The `predicate` is the rest of a sentence.
    fn fault(&self, path: &[Step<'_>], predicate: &str) -> Fault {
        let path = self.write_path(path, Indices::Shown);
        Fault {
            text: format!("`{path}` {predicate}"),
            element: Some(ElementIndex::Path(path)),
            symptom: None,
        }
    }

    fn write_path(&self, path: &[Step<'_>], indices: Indices) -> String {
        let mut text = String::new();
        for step in path {
            match step {
                Step::Key(Value::Text(name)) if is_identifier(name) => {
                    text.push('.');
                    text.push_str(name);
                }
                _ if indices == Indices::Hidden => text.push_str("[]"),
                Step::Key(key) => text.push_str(&format!("[{}]", show(key))),
                Step::Index(index) => text.push_str(&format!("[{index}]")),
            }
        }
        match text.strip_prefix('.') {
            Some(from_field) => from_field.to_owned(),
            None => format!("{}{text}", self.channel),
        }
    }
}

/// Adds the leaves of the plain value at `path`.
fn add_leaves(path: &[Step<'_>], value: &Value, leaves: &mut Vec<Leaf>) {
    let mut key = 0;
    let mut series = 0;
    for step in path {
        let number = match step {
            Step::Index(index) => *index as u64,
            Step::Key(Value::Text(name)) => xxh3_64(name.as_bytes()),
            Step::Key(other) => digest(other),
        };
        key = chain(key, number);
        if matches!(step, Step::Key(Value::Text(_))) {
            series = chain(series, number);
        }
    }
    let bytes = match value {
        Value::Text(text) if text.len() > MAX_NAME_BYTES => text.as_bytes(),
        Value::Bytes(bytes) => bytes,
        _ => return leaves.push(Leaf { key, series, value: Plain::of(value) }),
    };
    for (index, &byte) in (0..).zip(bytes) {
        leaves.push(Leaf { key: chain(key, index), series, value: Plain::Integer(byte.into()) });
    }
}

/// A hash of `number` and of the hash of what came before it.
fn chain(earlier: u64, number: u64) -> u64 {
    xxh3_64_with_seed(&number.to_le_bytes(), earlier)
}

fn is_identifier(key: &str) -> bool {
    key.starts_with(|letter: char| !letter.is_numeric())
        && key.chars().all(|letter| letter == '_' || letter.is_alphanumeric())
}

/// The item or the entry of `value` that one name of a path selects.
fn child<'v>(value: &'v Value, name: &str) -> Option<&'v Value> {
    match value {
        Value::Array(items) => items.get(name.parse::<usize>().ok()?),
        Value::Map(entries) => {
            let has_name = |key: &Value| key.as_text() == Some(name) || show(key) == name;
            entries.iter().find(|(key, _)| has_name(key)).map(|(_, value)| value)
        }
        _ => None,
    }
}

/// Calls `visit` with the path and the value of each part that is neither an array nor a map.
fn visit_leaves<'v>(
    value: &'v Value,
    path: &mut Vec<Step<'v>>,
    visit: &mut impl FnMut(&[Step<'v>], &Value),
) {
    let parts: Vec<_> = match value {
        Value::Array(items) => (0..).map(Step::Index).zip(items).collect(),
        Value::Map(entries) => entries.iter().map(|(key, part)| (Step::Key(key), part)).collect(),
        _ => return visit(path, value),
    };
    for (step, part) in parts {
        path.push(step);
        visit_leaves(part, path, visit);
        path.pop();
    }
}

/// Says how two values first differ, and leaves `path` at that place.
fn differ<'v>(got: &'v Value, want: &'v Value, path: &mut Vec<Step<'v>>) -> Option<String> {
    match (got, want) {
        (Value::Array(got), Value::Array(want)) => (0..got.len().max(want.len()))
            .find_map(|index| differ_at(Step::Index(index), got.get(index), want.get(index), path)),
        (Value::Map(got), Value::Map(want)) => {
            let got_by_key = by_key_digest(got);
            let want_by_key = by_key_digest(want);
            got.iter().chain(want).find_map(|(key, _)| {
                let key_digest = digest(key);
                let got = got_by_key.get(&key_digest).copied();
                let want = want_by_key.get(&key_digest).copied();
                differ_at(Step::Key(key), got, want, path)
            })
        }
        _ if digest(got) == digest(want) => None,
        _ => Some(format!("is {}, not {}", show(got), show(want))),
    }
}

/// Says how the parts that `step` leads to first differ. Either may be absent.
fn differ_at<'v>(
    step: Step<'v>,
    got: Option<&'v Value>,
    want: Option<&'v Value>,
    path: &mut Vec<Step<'v>>,
) -> Option<String> {
    path.push(step);
    let difference = match (got, want) {
        (Some(got), Some(want)) => differ(got, want, path),
        (Some(got), None) => Some(format!("is {}, not absent", show(got))),
        (None, Some(want)) => Some(format!("is absent, not {}", show(want))),
        (None, None) => None,
    };
    if difference.is_none() {
        path.pop();
    }
    difference
}

fn by_key_digest(entries: &[(Value, Value)]) -> BTreeMap<u64, &Value> {
    entries.iter().map(|(key, value)| (digest(key), value)).collect()
}

/// Unlike `==`, a digest tells 0 from -0 and takes NaN for itself.
fn digest(value: &Value) -> u64 {
    let mut bytes = Vec::new();
    ciborium::into_writer(value, &mut bytes).expect("a vector takes any value");
    xxh3_64(&bytes)
}

/// Writes a value for a message, and cuts it short if it is long.
fn show(value: &Value) -> String {
    let text = match value {
        Value::Integer(number) => i128::from(*number).to_string(),
        Value::Float(number) if f64::from(*number as f32) == *number => {
            format!("{:?}", *number as f32)
        }
        Value::Float(number) => format!("{number:?}"),
        Value::Bool(flag) => flag.to_string(),
        Value::Text(text) => format!("{text:?}"),
        Value::Bytes(bytes) => format!("{bytes:?}"),
        Value::Tag(_, tagged) => show(tagged),
        Value::Array(items) => format!("[{}]", join_first(items.iter().map(show))),
        Value::Map(entries) => format!("{{{}}}", join_first(entries.iter().map(show_entry))),
        _ => "none".to_owned(),
    };
    match text.char_indices().nth(MAX_LETTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

fn show_entry((key, value): &(Value, Value)) -> String {
    format!("{}: {}", show(key), show(value))
}

/// Joins as many items as could be seen in a message.
fn join_first(items: impl Iterator<Item = String>) -> String {
    items.take(MAX_LETTERS).collect::<Vec<_>>().join(", ")
}
