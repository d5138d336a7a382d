//! The types that buffers hold.

use std::fmt::{self, Debug, Display};

use bytemuck::{CheckedBitPattern, NoUninit};

use super::{Vec2, Vec3};
use crate::raw::*;

mod sealed {
    #[allow(unreachable_pub)]
    pub trait Sealed {}
}

/// A type that a buffer can hold: a [`Scalar`], an array of 2 to 4 numbers, [`Vec2`] or [`Vec3`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an element of a buffer",
    note = "use `bool`, a fixed-width integer, `f32`, `f64`, an array of 2 to 4 numbers, `Vec2` or `Vec3`"
)]
pub trait Element:
    sealed::Sealed + NoUninit + CheckedBitPattern + Default + Debug + Send + Sync + 'static
{
    /// The type of each lane.
    type Lane: Scalar;
    /// The type as hosts know it.
    const TYPE: ElementType;

    /// The elements in `bytes`, or `None` if one is not a legal value.
    fn decode(bytes: &[u8]) -> Option<Vec<Self>> {
        let elements = bytes.chunks(size_of::<Self>());
        elements.map(|element| bytemuck::checked::try_pod_read_unaligned(element).ok()).collect()
    }
}

/// An element of one lane.
pub trait Scalar: Element<Lane = Self> {}

/// Defines [`ScalarType`] from rows of a Rust type, its variant and its code in the ABI.
macro_rules! scalars {
    ($($rust:ident $variant:ident $code:ident),*) => {
        /// A [`Scalar`], as a value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u32)]
        pub enum ScalarType {
            $(#[doc = concat!("`", stringify!($rust), "`")] $variant = $code),*
        }

        impl ScalarType {
            /// The size in bytes.
            pub const fn size(self) -> usize {
                match self { $(Self::$variant => size_of::<$rust>()),* }
            }

            /// The Rust name.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => stringify!($rust)),* }
            }

            const fn from_code(code: ScrType) -> Option<Self> {
                match code { $($code => Some(Self::$variant),)* _ => None }
            }
        }

        $(
            impl sealed::Sealed for $rust {}
            impl Scalar for $rust {}
            impl Element for $rust {
                type Lane = Self;
                const TYPE: ElementType = ElementType { scalar: ScalarType::$variant, lanes: 1 };
            }
        )*
    };
}

/// Makes elements of types that hold several lanes of one scalar.
macro_rules! vectors {
    ($lane:ty: $($vector:ty),*) => {$(
        impl sealed::Sealed for $vector {}
        impl Element for $vector {
            type Lane = $lane;
            const TYPE: ElementType = ElementType {
                scalar: <$lane>::TYPE.scalar,
                lanes: size_of::<$vector>() / size_of::<$lane>(),
            };
        }
    )*};
}

scalars!(
    bool Bool SCR_BOOL,
    u8 U8 SCR_U8,
    i8 I8 SCR_I8,
    u16 U16 SCR_U16,
    i16 I16 SCR_I16,
    u32 U32 SCR_U32,
    i32 I32 SCR_I32,
    u64 U64 SCR_U64,
    i64 I64 SCR_I64,
    f32 F32 SCR_F32,
    f64 F64 SCR_F64
);

macro_rules! arrays {
    ($($lane:ty),*) => { $(vectors!($lane: [$lane; 2], [$lane; 3], [$lane; 4]);)* };
}
arrays!(u8, i8, u16, i16, u32, i32, u64, i64, f32, f64);
vectors!(f32: Vec2, Vec3);

impl ScalarType {
    /// Whether this is `f32` or `f64`.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

/// An [`Element`], as a value. `Vec2` and `[f32; 2]` are the same type here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ElementType {
    scalar: ScalarType,
    lanes: usize,
}

/// What each lane after the first adds to a type's code in the ABI.
const LANE_STEP: ScrType = 256;

impl ElementType {
    /// `lanes` scalars side by side, if that is 1 to 4 numbers or one `bool`.
    fn new(scalar: ScalarType, lanes: usize) -> Option<Self> {
        let max_lanes = if scalar == ScalarType::Bool { 1 } else { 4 };
        (1..=max_lanes).contains(&lanes).then_some(Self { scalar, lanes })
    }

    /// The type that `code` names in the ABI, if any.
    pub fn from_code(code: ScrType) -> Option<Self> {
        let scalar = ScalarType::from_code(code % LANE_STEP)?;
        let lanes = (code / LANE_STEP) as usize + 1;
        Self::new(scalar, lanes)
    }

    /// The type's code in the ABI.
    pub const fn code(self) -> ScrType {
        self.scalar as ScrType + LANE_STEP * (self.lanes as ScrType - 1)
    }

    /// The type of each lane.
    pub const fn scalar(self) -> ScalarType {
        self.scalar
    }

    /// The number of lanes.
    pub const fn lanes(self) -> usize {
        self.lanes
    }

    /// The size in bytes.
    pub const fn size(self) -> usize {
        self.scalar.size() * self.lanes
    }
}

impl From<ScalarType> for ElementType {
    fn from(scalar: ScalarType) -> Self {
        Self { scalar, lanes: 1 }
    }
}

impl Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lanes {
            1 => f.write_str(self.scalar.name()),
            lanes => write!(f, "[{}; {lanes}]", self.scalar.name()),
        }
    }
}
