//! Saves a batch for NumPy.

use std::error::Error;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use ndarray::ArrayView1;
use ndarray_npy::{NpzReader, NpzWriter};
use scrutineer_host::Program;
use scrutineer_sdk::ScalarType;
use zip::CompressionMethod;
use zip::write::SimpleFileOptions;

/// The name of the array of seeds. A channel with this name takes its place.
const SEEDS: &str = "seed";

/// Whether a file is an archive of arrays with seeds among them, as every saved batch is.
pub(super) fn is_saved_batch(path: &Path) -> bool {
    let Ok(file) = File::open(path) else { return false };
    let names = NpzReader::new(file).and_then(|mut npz| npz.names());
    names.is_ok_and(|names| names.iter().any(|name| name == SEEDS))
}

pub(super) fn write(program: &Program, seeds: &[u64], path: &Path) -> Result<(), Box<dyn Error>> {
    // An array over 4 GiB needs the ZIP64 form, which NumPy itself always writes.
    let options =
        SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    let mut npz = NpzWriter::new_with_options(BufWriter::new(File::create(path)?), options);
    for (layout, _) in program.outputs().iter() {
        let name = &layout.name;
        match layout.element.scalar() {
            ScalarType::Bool => npz.add_array(name, &program.read::<bool>(name)?)?,
            ScalarType::U8 => npz.add_array(name, &program.read::<u8>(name)?)?,
            ScalarType::I8 => npz.add_array(name, &program.read::<i8>(name)?)?,
            ScalarType::U16 => npz.add_array(name, &program.read::<u16>(name)?)?,
            ScalarType::I16 => npz.add_array(name, &program.read::<i16>(name)?)?,
            ScalarType::U32 => npz.add_array(name, &program.read::<u32>(name)?)?,
            ScalarType::I32 => npz.add_array(name, &program.read::<i32>(name)?)?,
            ScalarType::U64 => npz.add_array(name, &program.read::<u64>(name)?)?,
            ScalarType::I64 => npz.add_array(name, &program.read::<i64>(name)?)?,
            ScalarType::F32 => npz.add_array(name, &program.read::<f32>(name)?)?,
            ScalarType::F64 => npz.add_array(name, &program.read::<f64>(name)?)?,
        }
    }
    if program.outputs().get(SEEDS).is_err() {
        npz.add_array(SEEDS, &ArrayView1::from(seeds))?;
    }
    npz.finish()?.flush()?;
    Ok(())
}
