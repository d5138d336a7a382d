//! Safe calls into the host for channels. The note of `handle` holds for every `unsafe` block here.

use std::ffi::{CStr, c_void};
use std::ptr;

use super::handle::{buffer, succeeded};
use super::*;
use crate::{Buffer, Carry, Channel, ChannelInfo, Element, ElementType, Error, Result};

impl ScrChannelInfo {
    /// The description of no channel.
    pub fn none() -> Self {
        let size = size_of::<Self>();
        Self { size, name: [0; _], element: 0, flags: 0, carry: 0, rank: 0, shape: [0; _] }
    }
}

fn address<T>(value: &Option<T>) -> *const c_void {
    value.as_ref().map_or(ptr::null(), |value| ptr::from_ref(value).cast())
}

impl<T: Element> Channel<T> {
    #[track_caller]
    fn hand_over(&self, declare: impl FnOnce(&ScrChannel) -> ScrBuffer) -> Result<ScrBuffer> {
        if self.max_count == Some(0) {
            return Err(Error::fail(format!("the counts of `{}` leave it no element", self.name)));
        }
        let name = c_string(&self.name)?;
        buffer(declare(&ScrChannel {
            size: size_of::<ScrChannel>(),
            name: name.as_ptr(),
            element: T::TYPE.code(),
            flags: self.flags,
            shape: self.shape.as_ptr(),
            rank: self.shape.len(),
            count: self.count,
            min_count: self.min_count,
            max_count: self.max_count.unwrap_or(0),
            padding: address(&self.padding),
            carry: self.carry.map_or(0, |carry| carry as u32),
            range: address(&self.range),
        }))
    }
}

impl Handle {
    #[track_caller]
    pub(crate) fn output<T: Element>(&self, channel: &Channel<T>) -> Result<ScrBuffer> {
        let site = ScrSite::caller();
        // SAFETY: see the module's note.
        channel.hand_over(|raw| unsafe { (self.host().output)(&self.0, site, raw) })
    }

    #[track_caller]
    pub(crate) fn bound_input<T: Element>(
        &self,
        channel: &Channel<T>,
        fallback: Option<T>,
    ) -> Result<ScrBuffer> {
        let (site, fallback) = (ScrSite::caller(), address(&fallback));
        // SAFETY: see the module's note.
        channel.hand_over(|raw| unsafe { (self.host().bound_input)(&self.0, site, raw, fallback) })
    }

    #[track_caller]
    pub(crate) fn gradient(&self, of: u64) -> Result<ScrBuffer> {
        // SAFETY: see the module's note.
        buffer(unsafe { (self.host().gradient)(&self.0, ScrSite::caller(), of) })
    }

    #[cfg(feature = "serde")]
    pub(crate) fn document(&self, bytes: &[u8]) -> u64 {
        // SAFETY: see the module's note.
        unsafe {
            (self.host().document)(&self.0, ScrSite::caller(), bytes.as_ptr().cast(), bytes.len())
        }
    }

    #[track_caller]
    pub(crate) fn alias(&self, name: &str, port: &str) -> Result<()> {
        let (name, port, site) = (c_string(name)?, c_string(port)?, ScrSite::caller());
        // SAFETY: see the module's note.
        succeeded(unsafe { (self.host().alias)(&self.0, site, name.as_ptr(), port.as_ptr()) })
    }

    #[track_caller]
    pub(crate) fn read_channel<T: Element>(&self, port: &str) -> Result<ScrBuffer> {
        let (port, site) = (c_string(port)?, ScrSite::caller());
        // SAFETY: see the module's note.
        buffer(unsafe { (self.host().read_channel)(&self.0, site, port.as_ptr(), T::TYPE.code()) })
    }

    #[track_caller]
    pub(crate) fn describe(&self, port: Option<&str>, index: usize) -> Result<Option<ChannelInfo>> {
        let (port, site) = (port.map(c_string).transpose()?, ScrSite::caller());
        let port = port.as_deref().map_or(ptr::null(), CStr::as_ptr);
        let mut raw = ScrChannelInfo::none();
        // SAFETY: see the module's note.
        succeeded(unsafe { (self.host().describe)(&self.0, site, port, index, &mut raw) })?;
        let name = CStr::from_bytes_until_nul(&raw.name).unwrap_or_default().to_string_lossy();
        Ok(ElementType::from_code(raw.element).map(|element| ChannelInfo {
            name: name.into_owned(),
            element,
            shape: raw.shape[..raw.rank as usize].to_vec(),
            carry: Carry::from_code(raw.carry),
            flags: raw.flags,
        }))
    }
}

/// For code that allocates its own memory.
impl crate::Builder {
    /// As [`output`](Self::output), but in memory of the plugin's own, which the kit can then
    /// poison and compare.
    ///
    /// # Safety
    /// `address` must be that of a row for each env on the instance's device: a `CUdeviceptr`, or
    /// on the CPU an exposed pointer that is aligned to 16. The memory must have no work pending,
    /// be adopted only once and last until the instance is dropped. From now on only work that the
    /// instance enqueues may touch it.
    #[track_caller]
    pub unsafe fn adopt_output<T: Element>(
        &self,
        channel: Channel<T>,
        address: u64,
    ) -> Result<Buffer<T>> {
        self.adopt(&channel, address, true)
    }

    /// The same for [`scratch`](Self::scratch), such as the buffer that the code reads its seeds
    /// from. What it held is lost.
    ///
    /// # Safety
    /// As for [`adopt_output`](Self::adopt_output).
    #[track_caller]
    pub unsafe fn adopt_scratch<T: Element>(
        &self,
        name: &str,
        row_len: usize,
        address: u64,
    ) -> Result<Buffer<T>> {
        self.adopt(&Channel::new(name).shape([row_len]), address, false)
    }

    #[track_caller]
    fn adopt<T: Element>(
        &self,
        channel: &Channel<T>,
        address: u64,
        is_output: bool,
    ) -> Result<Buffer<T>> {
        let (handle, site) = (self.0, ScrSite::caller());
        // SAFETY: see the module's note. Both callers vouch for the address.
        channel
            .hand_over(|raw| unsafe {
                (handle.host().adopt)(&handle.0, site, raw, address, is_output)
            })
            .map(Buffer::new)
    }
}
