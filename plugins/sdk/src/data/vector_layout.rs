//! The small vectors as plain bytes, and as types of translated kernels.

use bytemuck::{Pod, Zeroable};

use super::{Vec2, Vec3};
use crate::translate::{Data, Operand, Source, Type};

macro_rules! vector_layout {
    ($name:ident: $($lane:ident),+) => {
        // SAFETY: it is a `repr(C)` struct of floats, so zeros are a value.
        unsafe impl Zeroable for $name {}
        // SAFETY: it is a `repr(C)` struct of floats with no padding, so any bytes are a value.
        unsafe impl Pod for $name {}

        // SAFETY: the prelude defines a struct of this name and layout.
        unsafe impl Type for $name {
            fn name(_: &mut Source) -> String {
                stringify!($name).to_owned()
            }
        }

        // SAFETY: the literal lists the lanes in the order of the prelude's struct.
        unsafe impl Data for $name {
            fn literal(&self, source: &mut Source) -> String {
                let lanes = [$(self.$lane.literal(source)),+];
                source.aggregate::<Self>(&lanes)
            }
        }

        impl Operand for $name {}
    };
}

vector_layout!(Vec2: x, y);
vector_layout!(Vec3: x, y, z);
