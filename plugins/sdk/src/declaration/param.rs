//! Parameters, and the types that they are read as.

/// The kind of a parameter's value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "lowercase"))]
pub enum ParamKind {
    /// A whole number of magnitude at most 2<sup>53</sup>.
    Int,
    /// A finite number.
    Float,
    /// True or false.
    Flag,
    /// One of these names.
    Choice(Vec<String>),
}

/// A parameter that users and the kit can set.
///
/// Values are held as `f64`: a flag is 0 or 1, and a choice is its index.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Param {
    /// The parameter's name, which is unique in its plugin and has no `=`.
    pub name: String,
    /// What the parameter does.
    pub doc: String,
    /// The kind of the parameter's value.
    pub kind: ParamKind,
    /// The value unless the user sets another.
    pub default: f64,
    /// The least value.
    pub min: Option<f64>,
    /// The greatest value.
    pub max: Option<f64>,
    /// Whether each env has its own value, which may change between calls.
    pub dynamic: bool,
    /// Whether it is the room in a component's rows, to which each env must be clamped.
    pub is_capacity: bool,
    /// Whether it is the most steps in an environment's episode.
    pub is_step_limit: bool,
}

impl Param {
    /// A static parameter with no bounds.
    pub fn new(name: impl Into<String>, kind: ParamKind, default: f64) -> Self {
        Self {
            name: name.into(),
            doc: String::new(),
            kind,
            default,
            min: None,
            max: None,
            dynamic: false,
            is_capacity: false,
            is_step_limit: false,
        }
    }

    /// A whole number.
    pub fn int(name: impl Into<String>, default: i64) -> Self {
        Self::new(name, ParamKind::Int, default as f64)
    }

    /// A finite number.
    pub fn float(name: impl Into<String>, default: f64) -> Self {
        Self::new(name, ParamKind::Float, default)
    }

    /// True or false.
    pub fn flag(name: impl Into<String>, default: bool) -> Self {
        Self::new(name, ParamKind::Flag, default.into())
    }

    /// One of `choices`, the first by default. Plugins read it as an index.
    pub fn choice(name: impl Into<String>, choices: &[&str]) -> Self {
        let choices = choices.iter().map(|&choice| choice.to_owned()).collect();
        Self::new(name, ParamKind::Choice(choices), 0.0)
    }

    /// Sets both bounds, which are inclusive.
    pub fn range(self, min: impl Into<f64>, max: impl Into<f64>) -> Self {
        self.at_least(min).at_most(max)
    }

    /// Sets the least value.
    pub fn at_least(mut self, min: impl Into<f64>) -> Self {
        self.min = Some(min.into());
        self
    }

    /// Sets the greatest value.
    pub fn at_most(mut self, max: impl Into<f64>) -> Self {
        self.max = Some(max.into());
        self
    }

    /// Gives each env its own value, read with [`Builder::dynamic`](crate::Builder::dynamic).
    pub fn dynamic(mut self) -> Self {
        self.dynamic = true;
        self
    }

    /// Says that this whole number is the room in a component's rows. An env that needs more must
    /// be clamped to it, and should say so in a `bool` field called `truncated`.
    pub fn capacity(mut self) -> Self {
        self.is_capacity = true;
        self
    }

    /// Says that this whole number is the most steps in an environment's episode, in place of any
    /// limit that is declared.
    pub fn step_limit(mut self) -> Self {
        self.is_step_limit = true;
        self
    }

    /// Says what the parameter does.
    pub fn doc(mut self, doc: impl Into<String>) -> Self {
        self.doc = doc.into();
        self
    }
}

/// A type that a static parameter can be read as.
pub trait ParamValue: Sized {
    /// The value as this type, if it fits.
    fn from_param(value: f64) -> Option<Self>;
}

macro_rules! integer_param_values {
    ($($int:ty),*) => {$(
        impl ParamValue for $int {
            fn from_param(value: f64) -> Option<Self> {
                if value.fract() != 0.0 {
                    return None;
                }
                Self::try_from(value as i64).ok()
            }
        }
    )*};
}
integer_param_values!(u8, i8, u16, i16, u32, i32, u64, i64, usize);

impl ParamValue for f64 {
    fn from_param(value: f64) -> Option<Self> {
        Some(value)
    }
}

impl ParamValue for f32 {
    fn from_param(value: f64) -> Option<Self> {
        let narrowed = value as f32;
        narrowed.is_finite().then_some(narrowed)
    }
}

impl ParamValue for bool {
    fn from_param(value: f64) -> Option<Self> {
        match u8::from_param(value)? {
            0 => Some(false),
            1 => Some(true),
            _ => None,
        }
    }
}
