//! Saves a batch for NumPy.

use std::error::Error;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use ndarray::ArrayView1;
use ndarray_npy::NpzWriter;
use scrutineer_host::Program;
use scrutineer_sdk::ScalarType;

const SEEDS: &str = "seed";

pub(super) fn write(program: &Program, seeds: &[u64], path: &Path) -> Result<(), Box<dyn Error>> {
    let mut npz = NpzWriter::new(BufWriter::new(File::create(path)?));
    for (layout, _) in program.outputs().iter() {
        macro_rules! add_as {
            ($($scalar:ident $type:ty),*) => {
                match layout.element.scalar() {
                    $(ScalarType::$scalar => npz.add_array(&layout.name, &program.read::<$type>(&layout.name)?)?,)*
                }
            };
        }
        add_as!(Bool bool, U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64, F32 f32, F64 f64);
    }
    if program.outputs().get(SEEDS).is_err() {
        npz.add_array(SEEDS, &ArrayView1::from(seeds))?;
    }
    Ok(npz.finish()?.flush()?)
}
