//! A C library over the host that makes tracks in memory of the caller's, for `train.py`.
//!
//! A function that fails returns null or `false`, and `tracks_error` says why.

#![allow(unsafe_code, reason = "it is called from C")]

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::{CString, c_char, c_void};

use scrutineer_host::{Buffer, Device, Generation, Pipeline, Program, Result, Stream};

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

fn noted<T>(body: impl FnOnce() -> Result<T>) -> Option<T> {
    body().map_err(|error| ERROR.set(CString::new(error.to_string()).unwrap_or_default())).ok()
}

/// Why this thread's last call failed.
#[unsafe(no_mangle)]
pub extern "C" fn tracks_error() -> *const c_char {
    ERROR.with_borrow(|error| error.as_ptr())
}

/// `envs` tracks with seeds from `first_seed`, on the GPU with this ordinal or, for -1, on the CPU.
#[unsafe(no_mangle)]
pub extern "C" fn tracks_create(gpu: i32, envs: u64, first_seed: u64) -> Option<Box<Tracks>> {
    noted(|| {
        let device = usize::try_from(gpu).map_or_else(|_| Ok(Device::cpu()), Device::cuda)?;
        let seeds = Vec::from_iter((0..envs).map(|env| first_seed.wrapping_add(env)));
        let program = Program::builder(&device, &seeds)
            .pipeline(&Pipeline::new(scrutineer_track::track())?)
            .build()?;
        let lines = program.outputs().iter().map(|(it, _)| {
            let lanes = Some(it.element.lanes()).filter(|&lanes| lanes > 1);
            let shape: String =
                it.shape.iter().chain(&lanes).map(|axis| format!(" {axis}")).collect();
            format!("{} {:?}{shape}\n", it.name, it.element.scalar())
        });
        let fields = CString::new(lines.collect::<String>()).unwrap_or_default();
        Ok(Box::new(Tracks {
            mask: program.mask().clone(),
            program,
            fields,
            streams: HashMap::new(),
        }))
    })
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
    let Tracks { program, .. } = tracks;
    let device = program.stream().device().clone();
    // SAFETY: passed on from the caller.
    let adopt = |like: &Buffer, address| unsafe {
        device.adopt(like.label(), like.element(), [like.rows(), like.row_len()], address)
    };
    let bound = noted(|| {
        let fields = program.outputs().iter().enumerate().map(|(i, (layout, buffer))| {
            // SAFETY: as above.
            Ok((layout.clone(), adopt(buffer, unsafe { *fields.add(i) })?))
        });
        let (fields, mask) = (fields.collect::<Result<_>>()?, adopt(program.mask(), mask)?);
        program.set_outputs(fields)?;
        program.generate(Generation::REPEAT).map(|()| mask)
    });
    bound.map(|mask| tracks.mask = mask).is_some()
}

/// Gives the envs that the mask selects their next tracks. With a null `stream` it waits for them.
///
/// # Safety
/// Any other `stream` is a `CUstream` of the batch's GPU that outlives the batch. It may be
/// capturing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tracks_regenerate(tracks: &mut Tracks, stream: *mut c_void) -> bool {
    let Tracks { program, mask, streams, .. } = tracks;
    let regenerate = || {
        let own = program.stream().clone();
        let on = match streams.entry(stream) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) if stream.is_null() => new.insert(own),
            // SAFETY: passed on from the caller.
            Entry::Vacant(new) => new.insert(unsafe { own.device().wrap_cuda_stream(stream) }?),
        };
        if mask != program.mask() {
            on.copy(program.mask(), mask, None)?;
        }
        program.enqueue(on, Generation::ADVANCE.masked())?;
        if stream.is_null() { on.synchronize() } else { Ok(()) }
    };
    noted(regenerate).is_some()
}

/// Frees the batch. No graph that holds its work may be replayed afterwards.
#[unsafe(no_mangle)]
pub extern "C" fn tracks_destroy(tracks: Option<Box<Tracks>>) {
    drop(tracks);
}
