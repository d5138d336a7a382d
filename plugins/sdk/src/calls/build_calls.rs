//! The calls into the host that only `build` may make. The note of [`handle`](super::handle) says
//! why they are sound.

use std::ffi::{CStr, c_void};
use std::ptr;

use super::handle::{check_buffer, check_status};
use super::{Builder, Handle};
use crate::data::{Buffer, Carry, Channel, ChannelInfo, Element, ElementType, Role};
use crate::error::{Error, Result};
use crate::ffi::{CText, c_string};
use crate::raw::{SCR_HAS_ROLES, ScrBuffer, ScrChannel, ScrChannelInfo, ScrSite};

impl Handle {
    #[track_caller]
    pub(super) fn seeds(&self) -> Result<ScrBuffer> {
        // SAFETY: see the module's note.
        check_buffer(unsafe { (self.host().seeds)(&self.raw, ScrSite::caller()) })
    }

    #[track_caller]
    pub(super) fn param(&self, name: &str) -> Result<f64> {
        let site = ScrSite::caller();
        let name = c_string(name)?;
        let mut value = 0.0;
        // SAFETY: see the module's note.
        check_status(unsafe { (self.host().param)(&self.raw, site, name.as_ptr(), &mut value) })?;
        Ok(value)
    }

    #[track_caller]
    pub(super) fn dynamic<T: Element>(&self, name: &str) -> Result<ScrBuffer> {
        let site = ScrSite::caller();
        let name = c_string(name)?;
        // SAFETY: see the module's note.
        check_buffer(unsafe {
            (self.host().dynamic)(&self.raw, site, name.as_ptr(), T::TYPE.code())
        })
    }

    #[track_caller]
    pub(super) fn input<T: Element>(&self, name: &str) -> Result<ScrBuffer> {
        let site = ScrSite::caller();
        let name = c_string(name)?;
        // SAFETY: see the module's note.
        check_buffer(unsafe { (self.host().input)(&self.raw, site, name.as_ptr(), T::TYPE.code()) })
    }

    #[track_caller]
    pub(super) fn fail_bit(&self, name: &str) -> Result<u32> {
        let site = ScrSite::caller();
        let name = c_string(name)?;
        // SAFETY: see the module's note.
        let mask = unsafe { (self.host().fail_bit)(&self.raw, site, name.as_ptr()) };
        if mask == 0 { Err(Error::Host) } else { Ok(mask) }
    }

    #[track_caller]
    pub(super) fn scratch<T: Element>(&self, name: &str, row_len: usize) -> Result<ScrBuffer> {
        let site = ScrSite::caller();
        let name = c_string(name)?;
        // SAFETY: see the module's note.
        check_buffer(unsafe {
            (self.host().scratch)(&self.raw, site, name.as_ptr(), T::TYPE.code(), row_len)
        })
    }

    #[track_caller]
    pub(super) fn table<T: Element>(&self, name: &str, values: &[T]) -> Result<ScrBuffer> {
        let site = ScrSite::caller();
        let name = c_string(name)?;
        let data = values.as_ptr().cast();
        // SAFETY: see the module's note.
        check_buffer(unsafe {
            (self.host().table)(&self.raw, site, name.as_ptr(), T::TYPE.code(), data, values.len())
        })
    }

    #[track_caller]
    pub(crate) fn output<T: Element>(
        &self,
        site: ScrSite,
        channel: &Channel<T>,
    ) -> Result<ScrBuffer> {
        // SAFETY: see the module's note.
        self.declare_channel(channel, |raw| unsafe { (self.host().output)(&self.raw, site, raw) })
    }

    #[track_caller]
    pub(crate) fn bound_input<T: Element>(
        &self,
        site: ScrSite,
        channel: &Channel<T>,
        fallback: Option<T>,
    ) -> Result<ScrBuffer> {
        // SAFETY: see the module's note.
        self.declare_channel(channel, |raw| unsafe {
            (self.host().bound_input)(&self.raw, site, raw, pointer_or_null(&fallback))
        })
    }

    #[track_caller]
    pub(super) fn gradient(&self, buffer: u64) -> Result<ScrBuffer> {
        // SAFETY: see the module's note.
        check_buffer(unsafe { (self.host().gradient)(&self.raw, ScrSite::caller(), buffer) })
    }

    #[track_caller]
    pub(super) fn alias(&self, name: &str, port: &str) -> Result<()> {
        let site = ScrSite::caller();
        let name = c_string(name)?;
        let port = c_string(port)?;
        // SAFETY: see the module's note.
        check_status(unsafe { (self.host().alias)(&self.raw, site, name.as_ptr(), port.as_ptr()) })
    }

    #[track_caller]
    pub(super) fn read_channel<T: Element>(&self, port: &str) -> Result<ScrBuffer> {
        let site = ScrSite::caller();
        let port = c_string(port)?;
        // SAFETY: see the module's note.
        check_buffer(unsafe {
            (self.host().read_channel)(&self.raw, site, port.as_ptr(), T::TYPE.code())
        })
    }

    /// Describes the channel that `port` leads to or, without a port, channel number `index`.
    #[track_caller]
    pub(super) fn describe(&self, port: Option<&str>, index: usize) -> Result<Option<ChannelInfo>> {
        let site = ScrSite::caller();
        let port = port.map(c_string).transpose()?;
        let port = port.as_ref().map_or(ptr::null(), CText::as_ptr);
        let mut info = ScrChannelInfo::none();
        // SAFETY: see the module's note.
        check_status(unsafe { (self.host().describe)(&self.raw, site, port, index, &mut info) })?;
        let Some(element) = ElementType::from_code(info.element) else { return Ok(None) };
        let name = CStr::from_bytes_until_nul(&info.name).unwrap_or_default();
        Ok(Some(ChannelInfo {
            name: name.to_string_lossy().into_owned(),
            element,
            shape: info.shape[..info.rank as usize].to_vec(),
            carry: Carry::from_code(info.carry),
            flags: info.flags,
        }))
    }

    /// # Safety
    /// `address` must be as [`Builder::adopt_output`] requires.
    #[track_caller]
    unsafe fn adopt<T: Element>(
        &self,
        channel: &Channel<T>,
        address: u64,
        is_output: bool,
    ) -> Result<ScrBuffer> {
        let site = ScrSite::caller();
        // SAFETY: see the module's note. The caller vouches for the address.
        self.declare_channel(channel, |raw| unsafe {
            (self.host().adopt)(&self.raw, site, raw, address, is_output)
        })
    }

    /// Lowers `channel` for the length of one call into the host, and checks the buffer that it
    /// gives.
    #[track_caller]
    fn declare_channel<T: Element>(
        &self,
        channel: &Channel<T>,
        call_host: impl FnOnce(&ScrChannel) -> ScrBuffer,
    ) -> Result<ScrBuffer> {
        // The ABI would read a greatest count of 0 as no bound at all.
        if channel.max_count == Some(0) {
            let name = &channel.name;
            return Err(Error::fail(format!("the counts of `{name}` leave it no element")));
        }
        let [lows, highs] = &channel.ranges;
        if channel.role.is_some() || !lows.is_empty() {
            self.require_feature(SCR_HAS_ROLES, "a role or a range for each element")?;
        }
        let name = c_string(&channel.name)?;
        let (role, about) = channel.role.as_ref().map_or((0, None), Role::code);
        let about = about.map(c_string).transpose()?;
        let raw = ScrChannel {
            size: size_of::<ScrChannel>(),
            name: name.as_ptr(),
            element: T::TYPE.code(),
            flags: channel.flags,
            shape: channel.shape.as_ptr(),
            rank: channel.shape.len(),
            count: channel.count,
            min_count: channel.min_count,
            max_count: channel.max_count.unwrap_or(0),
            padding: pointer_or_null(&channel.padding),
            carry: channel.carry.map_or(0, |carry| carry as u32),
            range: pointer_or_null(&channel.range),
            role,
            about: about.as_ref().map_or(ptr::null(), CText::as_ptr),
            lows: lows.as_ptr().cast(),
            highs: highs.as_ptr().cast(),
            range_count: lows.len(),
        };
        check_buffer(call_host(&raw))
    }
}

/// For code that allocates its own memory.
impl Builder {
    /// Declares an [output](Self::output) in memory of the plugin's own, which the kit can then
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
        // SAFETY: passed on from the caller.
        unsafe { self.handle.adopt(&channel, address, true) }.map(Buffer::new)
    }

    /// Declares [scratch](Self::scratch) in memory of the plugin's own, such as the buffer that the
    /// code reads its seeds from. What it held is lost.
    ///
    /// # Safety
    /// `address` must be as [`adopt_output`](Self::adopt_output) requires.
    #[track_caller]
    pub unsafe fn adopt_scratch<T: Element>(
        &self,
        name: &str,
        row_len: usize,
        address: u64,
    ) -> Result<Buffer<T>> {
        let channel = Channel::<T>::new(name).shape([row_len]);
        // SAFETY: passed on from the caller.
        unsafe { self.handle.adopt(&channel, address, false) }.map(Buffer::new)
    }
}

fn pointer_or_null<T>(value: &Option<T>) -> *const c_void {
    match value {
        Some(value) => ptr::from_ref(value).cast(),
        None => ptr::null(),
    }
}
