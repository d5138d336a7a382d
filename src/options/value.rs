//! What each type of option does: how it is read, merged and written.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use scrutineer_host::DeviceKind;
use serde::{Deserialize, Deserializer};

use super::Shard;

/// One use of an option, as each interface writes it.
pub(crate) struct Written {
    /// What follows the flag. A switch has nothing.
    pub(super) word: Option<String>,
    /// The call of a `Kit` method.
    pub(super) call: String,
}

/// The value of one option.
pub(crate) trait OptionValue {
    /// Whether its flag may be given more than once.
    fn is_repeatable(&self) -> bool;

    /// Takes one value from the command line, or says what is wrong with it.
    fn read(&mut self, word: &OsStr) -> Result<(), String>;

    /// The uses that would set it to this value, where `method` is the `Kit` method that does so.
    fn write(&self, method: &str) -> Vec<Written>;

    /// Takes from `weaker` what is unset here.
    fn inherit(&mut self, weaker: &Self)
    where
        Self: Sized;
}

impl OptionValue for bool {
    fn is_repeatable(&self) -> bool {
        false
    }

    fn read(&mut self, _: &OsStr) -> Result<(), String> {
        *self = true;
        Ok(())
    }

    fn write(&self, method: &str) -> Vec<Written> {
        if *self { vec![Written { word: None, call: format!("{method}()") }] } else { Vec::new() }
    }

    fn inherit(&mut self, weaker: &Self) {
        *self |= weaker;
    }
}

impl<T: Item> OptionValue for Option<T> {
    fn is_repeatable(&self) -> bool {
        false
    }

    fn read(&mut self, word: &OsStr) -> Result<(), String> {
        *self = Some(T::parse(word)?);
        Ok(())
    }

    fn write(&self, method: &str) -> Vec<Written> {
        T::write_all(self.as_slice(), method)
    }

    fn inherit(&mut self, weaker: &Self) {
        if self.is_none() {
            self.clone_from(weaker);
        }
    }
}

impl<T: Item> OptionValue for Vec<T> {
    fn is_repeatable(&self) -> bool {
        true
    }

    fn read(&mut self, word: &OsStr) -> Result<(), String> {
        self.push(T::parse(word)?);
        Ok(())
    }

    fn write(&self, method: &str) -> Vec<Written> {
        T::write_all(self, method)
    }

    fn inherit(&mut self, weaker: &Self) {
        if self.is_empty() {
            self.clone_from(weaker);
        }
    }
}

impl OptionValue for BTreeMap<String, String> {
    fn is_repeatable(&self) -> bool {
        true
    }

    fn read(&mut self, word: &OsStr) -> Result<(), String> {
        let (key, value) = as_text(word)?.split_once('=').ok_or("write it as KEY=VALUE")?;
        self.insert(key.trim().to_owned(), value.to_owned());
        Ok(())
    }

    fn write(&self, method: &str) -> Vec<Written> {
        let write = |(key, value)| Written {
            word: Some(format!("{key}={value}")),
            call: format!("{method}({key:?}, {value:?})"),
        };
        self.iter().map(write).collect()
    }

    fn inherit(&mut self, weaker: &Self) {
        for (key, value) in weaker {
            self.entry(key.clone()).or_insert_with(|| value.clone());
        }
    }
}

/// A single value, of which an option holds one or a list.
trait Item: Clone {
    fn parse(word: &OsStr) -> Result<Self, String>;

    /// The value on a command line.
    fn word(&self) -> String;

    /// The value as an argument in Rust.
    fn argument(&self) -> String {
        self.word()
    }

    fn write_all(items: &[Self], method: &str) -> Vec<Written> {
        let write = |item: &Self| Written {
            word: Some(item.word()),
            call: format!("{method}({})", item.argument()),
        };
        items.iter().map(write).collect()
    }
}

fn as_text(word: &OsStr) -> Result<&str, String> {
    word.to_str().ok_or_else(|| "it is not UTF-8".to_owned())
}

fn parse_text<T: FromStr<Err: fmt::Display>>(word: &OsStr) -> Result<T, String> {
    as_text(word)?.parse().map_err(|cause: T::Err| cause.to_string())
}

impl Item for String {
    fn parse(word: &OsStr) -> Result<Self, String> {
        parse_text(word)
    }

    fn word(&self) -> String {
        self.clone()
    }

    fn argument(&self) -> String {
        format!("{self:?}")
    }
}

impl Item for PathBuf {
    fn parse(word: &OsStr) -> Result<Self, String> {
        if word.is_empty() {
            return Err("the path is empty".to_owned());
        }
        Ok(word.into())
    }

    fn word(&self) -> String {
        self.display().to_string()
    }

    fn argument(&self) -> String {
        format!("{self:?}")
    }
}

impl Item for usize {
    fn parse(word: &OsStr) -> Result<Self, String> {
        parse_text(word)
    }

    fn word(&self) -> String {
        self.to_string()
    }
}

/// Reads a whole number, in which underscores may group the digits.
pub(crate) fn parse_count(text: &str) -> Result<u64, String> {
    let number = text.replace('_', "").parse();
    number.map_err(|_| "write a whole number, such as 1000000 or 1_000_000".to_owned())
}

/// A seed.
impl Item for u64 {
    fn parse(word: &OsStr) -> Result<Self, String> {
        parse_count(as_text(word)?)
    }

    fn word(&self) -> String {
        self.to_string()
    }

    /// Two seeds are set together, by `Kit::seeds`.
    fn write_all(seeds: &[Self], method: &str) -> Vec<Written> {
        let words: Vec<_> = seeds.iter().map(Self::word).collect();
        let call = match seeds.len() {
            0 => return Vec::new(),
            1 => format!("{method}({})", words[0]),
            _ => format!("{method}s({})", words.join(", ")),
        };
        vec![Written { word: Some(words.join(",")), call }]
    }
}

/// A time in seconds.
impl Item for f64 {
    fn parse(word: &OsStr) -> Result<Self, String> {
        parse_text(word)
    }

    fn word(&self) -> String {
        self.to_string()
    }

    fn argument(&self) -> String {
        format!("std::time::Duration::from_secs_f64({self:?})")
    }
}

impl Item for DeviceKind {
    fn parse(word: &OsStr) -> Result<Self, String> {
        serde_json::from_value(as_text(word)?.into()).map_err(|cause| cause.to_string())
    }

    fn word(&self) -> String {
        self.to_string()
    }

    fn argument(&self) -> String {
        format!("scrutineer::DeviceKind::{self:?}")
    }
}

impl Item for Shard {
    fn parse(word: &OsStr) -> Result<Self, String> {
        parse_text(word)
    }

    fn word(&self) -> String {
        self.to_string()
    }
}

/// A number, a `bool` or a string in a file. It displays as the text that `--param` would take.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number, a bool or a string. Quote a name that has a dot")]
pub(crate) enum TextValue {
    Flag(bool),
    Whole(i64),
    Number(f64),
    Words(String),
}

impl fmt::Display for TextValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(flag) => flag.fmt(f),
            Self::Whole(number) => number.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Words(words) => words.fmt(f),
        }
    }
}

/// Reads a table whose values are numbers, `bool`s or strings, and makes text of each.
pub(crate) fn read_texts<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    let table = BTreeMap::<String, TextValue>::deserialize(deserializer)?;
    Ok(table.into_iter().map(|(name, value)| (name, value.to_string())).collect())
}
