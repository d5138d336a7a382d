//! The host functions that a plugin may call only during `build`.

use std::ffi::{c_char, c_void};

use scrutineer_sdk::abi::{ScrBuffer, ScrChannel, ScrChannelInfo, ScrStatus, ScrType};

use super::serve::{Caller, host_functions};
use crate::abi::buffers::{self, Owner};
use crate::abi::channel::{self, DeclaredChannel};
use crate::abi::{AllocateOutput, Provider, read};
use crate::device::{Purpose, Value};
use crate::{Buffer, ChannelLayout, Result};

impl Caller<'_> {
    /// Lends the plugin the buffer that `request` gets from the provider.
    fn provide(
        &self,
        owner: Owner,
        request: impl FnOnce(&mut dyn Provider) -> Result<Buffer>,
    ) -> Result<ScrBuffer> {
        let buffer = self.instance.with_provider(request)?;
        Ok(self.instance.lend(buffer, owner))
    }

    fn provide_output(
        &self,
        declared: DeclaredChannel,
        allocate: &AllocateOutput<'_>,
    ) -> Result<ScrBuffer> {
        self.provide(Owner::Host, |provider| {
            let count = declared.count_id.map(buffers::find).transpose()?;
            provider.output(declared.layout, count, allocate)
        })
    }
}

host_functions! {
    fn seeds(caller) -> ScrBuffer {
        caller.provide(Owner::Other, |provider| Ok(provider.seeds()))
    }

    fn param(caller, name: *const c_char, value: *mut f64) -> ScrStatus {
        let name = read::name(name, "parameter")?;
        let found = caller.instance.with_provider(|provider| provider.param(&name))?;
        read::write_back(value.cast(), &found.to_ne_bytes())
    }

    fn dynamic(caller, name: *const c_char, element: ScrType) -> ScrBuffer {
        let name = read::name(name, "parameter")?;
        let element = read::element(element)?;
        caller.provide(Owner::Host, |provider| provider.dynamic(&name, element))
    }

    fn input(caller, name: *const c_char, element: ScrType) -> ScrBuffer {
        let name = read::name(name, "input")?;
        let element = read::element(element)?;
        caller.provide(Owner::Host, |provider| provider.input(&name, element))
    }

    fn output(caller, raw: *const ScrChannel) -> ScrBuffer {
        // An output is the host's own allocation, so it is not marked with the plugin's line.
        let device = caller.instance.device();
        caller.provide_output(channel::read_channel(raw)?, &|layout, envs| {
            let ChannelLayout { name, element, .. } = layout;
            device.alloc_unwritten(name, *element, envs, layout.row_len(), Purpose::Output)
        })
    }

    fn adopt(caller, raw: *const ScrChannel, address: u64, is_output: bool) -> ScrBuffer {
        let declared = channel::read_channel(raw)?;
        let purpose = if is_output { Purpose::Output } else { Purpose::Scratch };
        let adopt = |layout: &ChannelLayout, envs: usize| {
            let shape = [envs, layout.row_len()];
            let buffer = caller.device.adopt(&layout.name, layout.element, shape, address)?;
            let zero = Value::from_lanes(layout.element, [0.0; 4]);
            caller.device.prepare(&buffer, purpose, Some(zero))?;
            Ok(buffer)
        };
        if is_output {
            caller.provide_output(declared, &adopt)
        } else {
            caller.provide(Owner::Host, |provider| adopt(&declared.layout, provider.envs()))
        }
    }

    fn scratch(caller, name: *const c_char, element: ScrType, row_len: usize) -> ScrBuffer {
        let name = read::name(name, "buffer")?;
        let element = read::element(element)?;
        caller.provide(Owner::Host, |provider| {
            let envs = provider.envs();
            caller.device.alloc_unwritten(&name, element, envs, row_len, Purpose::Scratch)
        })
    }

    fn table(
        caller,
        name: *const c_char,
        element: ScrType,
        data: *const c_void,
        len: usize,
    ) -> ScrBuffer {
        let name = read::name(name, "table")?;
        let element = read::element(element)?;
        caller.provide(Owner::Host, |_| {
            let table = caller.device.alloc(&name, element, 1, len)?;
            let stream = caller.stream()?;
            stream.upload_bytes(&table, read::bytes(data, table.byte_len())?)?;
            Ok(table.read_only())
        })
    }

    fn read_channel(caller, port: *const c_char, element: ScrType) -> ScrBuffer {
        let port = read::name(port, "port")?;
        let element = read::element(element)?;
        caller.provide(Owner::Other, |provider| provider.read(&port, element))
    }

    fn describe(caller, port: *const c_char, index: usize, info: *mut ScrChannelInfo) -> ScrStatus {
        let size = read::sized(info, "ScrChannelInfo")?.size;
        let found = caller.instance.with_provider(|provider| {
            let layout = match read::text(port) {
                Some(port) => provider.describe(&port),
                None => provider.readable().get(index).copied(),
            };
            layout.map_or(Ok(ScrChannelInfo::none()), channel::channel_info)
        })?;
        info.write_unaligned(ScrChannelInfo { size, ..found });
        Ok(())
    }

    fn bound_input(caller, raw: *const ScrChannel, fallback: *const c_void) -> ScrBuffer {
        let layout = channel::read_channel(raw)?.layout;
        let fallback = read::optional_value(fallback, layout.element.code())?;
        let (name, buffer) =
            caller.instance.with_provider(|provider| provider.bound_input(layout, fallback))?;
        Ok(caller.instance.lend_input(name, buffer))
    }

    fn alias(caller, name: *const c_char, port: *const c_char) -> ScrStatus {
        let name = read::name(name, "field")?;
        let port = read::name(port, "port")?;
        caller.instance.with_provider(|provider| provider.alias(name, &port))
    }

    fn gradient(caller, buffer: u64) -> ScrBuffer {
        caller.provide(Owner::Host, |provider| provider.gradient(&buffers::find(buffer)?))
    }

    fn fail_bit(caller, name: *const c_char) -> u32 {
        let name = read::name(name, "fail bit")?;
        caller.instance.with_provider(|provider| provider.fail_bit(&name))
    }
}
