//! A C library over the host that makes tracks in memory of the caller's, for `train.py`.
//!
//! A function that fails returns null or `false`, and `tracks_error` says why.

#![allow(unsafe_code, reason = "it is called from C")]

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::{CString, c_char, c_void};

use scrutineer_host::{
    Buffer, ChannelLayout, Device, Generation, Pipeline, Program, Result, Stream,
};

/// A batch of tracks.
pub struct Tracks {
    program: Program,
    fields: CString,
    mask: Buffer,
    streams: HashMap<*mut c_void, Stream>,
}

thread_local! {
    static ERROR: RefCell<CString> = RefCell::default();
}

/// Turns an error into `None`, and keeps its message for `tracks_error`.
fn record_error<T>(result: Result<T>) -> Option<T> {
    if let Err(error) = &result {
        ERROR.set(CString::new(error.to_string()).unwrap_or_default());
    }
    result.ok()
}

/// Why this thread's last call failed.
#[unsafe(no_mangle)]
pub extern "C" fn tracks_error() -> *const c_char {
    ERROR.with_borrow(|error| error.as_ptr())
}

/// `envs` tracks with seeds from `first_seed`, on the GPU with this ordinal or, for -1, on the CPU.
#[unsafe(no_mangle)]
pub extern "C" fn tracks_create(gpu: i32, envs: u64, first_seed: u64) -> Option<Box<Tracks>> {
    record_error(create(gpu, envs, first_seed)).map(Box::new)
}

fn create(gpu: i32, envs: u64, first_seed: u64) -> Result<Tracks> {
    let device = if gpu < 0 { Device::cpu() } else { Device::cuda(gpu as usize)? };
    let seeds: Vec<u64> = (0..envs).map(|env| first_seed.wrapping_add(env)).collect();
    let pipeline = Pipeline::new(scrutineer_track::track())?;
    let program = Program::builder(&device, &seeds).pipeline(&pipeline).build()?;
    let lines: String = program.outputs().iter().map(|(layout, _)| describe(layout)).collect();
    let fields = CString::new(lines).unwrap_or_default();
    let mask = program.mask().clone();
    Ok(Tracks { program, fields, mask, streams: HashMap::new() })
}

/// One field's line for `tracks_fields`. The lanes of a vector are its last axis.
fn describe(layout: &ChannelLayout) -> String {
    let mut line = format!("{} {:?}", layout.name, layout.element.scalar());
    for axis in &layout.shape {
        line += &format!(" {axis}");
    }
    let lanes = layout.element.lanes();
    if lanes > 1 {
        line += &format!(" {lanes}");
    }
    line + "\n"
}

/// A line for each field: its name, its type, and the shape of one env's array.
#[unsafe(no_mangle)]
pub extern "C" fn tracks_fields(tracks: &Tracks) -> *const c_char {
    tracks.fields.as_ptr()
}

/// Takes the caller's arrays, fills them with the first tracks, and waits.
///
/// # Safety
/// `fields` holds the address of a contiguous array for each field, and `mask` is that of a `bool`
/// for each env. They are on the batch's device, have no work pending, and outlive it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tracks_bind(tracks: &mut Tracks, fields: *const u64, mask: u64) -> bool {
    // SAFETY: the caller vouches for `fields` and `mask`.
    record_error(unsafe { bind(tracks, fields, mask) }).is_some()
}

/// # Safety
/// The addresses are as [`tracks_bind`] requires.
unsafe fn bind(tracks: &mut Tracks, fields: *const u64, mask: u64) -> Result<()> {
    let program = &mut tracks.program;
    let device = program.stream().device().clone();
    let mut outputs = Vec::new();
    for (index, (layout, buffer)) in program.outputs().iter().enumerate() {
        // SAFETY: `fields` holds, for each field, the address of an array of that field's shape.
        let adopted = unsafe { adopt_like(&device, buffer, *fields.add(index)) }?;
        outputs.push((layout.clone(), adopted));
    }
    // SAFETY: `mask` is the address of a `bool` for each env, as the program's own mask has.
    let mask = unsafe { adopt_like(&device, program.mask(), mask) }?;
    program.set_outputs(outputs.into_iter().collect())?;
    program.generate(Generation::REPEAT)?;
    tracks.mask = mask;
    Ok(())
}

/// Makes a buffer of the caller's memory, with the label, type and shape of `model`.
///
/// # Safety
/// `address` is that of such an array on `device`, which has no work pending and outlives the
/// buffer.
unsafe fn adopt_like(device: &Device, model: &Buffer, address: u64) -> Result<Buffer> {
    // SAFETY: the caller vouches for `address`.
    unsafe {
        device.adopt(model.label(), model.element(), [model.rows(), model.row_len()], address)
    }
}

/// Gives the envs that the mask selects their next tracks. With a null `stream` it waits for them.
///
/// # Safety
/// Any other `stream` is a `CUstream` of the batch's GPU that outlives the batch. It may be
/// capturing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tracks_regenerate(tracks: &mut Tracks, stream: *mut c_void) -> bool {
    // SAFETY: the caller vouches for `stream`.
    record_error(unsafe { regenerate(tracks, stream) }).is_some()
}

/// # Safety
/// `handle` is a stream as [`tracks_regenerate`] requires.
unsafe fn regenerate(tracks: &mut Tracks, handle: *mut c_void) -> Result<()> {
    let Tracks { program, mask, streams, .. } = tracks;
    let own = program.stream().clone();
    let stream = match streams.entry(handle) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(new) if handle.is_null() => new.insert(own),
        // SAFETY: a handle that is not null is a `CUstream` that outlives the batch.
        Entry::Vacant(new) => new.insert(unsafe { own.device().wrap_cuda_stream(handle) }?),
    };
    if mask != program.mask() {
        stream.copy(program.mask(), mask, None)?;
    }
    program.enqueue(stream, Generation::ADVANCE.masked())?;
    if handle.is_null() {
        stream.synchronize()?;
    }
    Ok(())
}

/// Frees the batch. No graph that holds its work may be replayed afterwards.
#[unsafe(no_mangle)]
pub extern "C" fn tracks_destroy(tracks: Option<Box<Tracks>>) {
    drop(tracks);
}
