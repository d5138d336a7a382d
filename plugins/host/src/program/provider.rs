//! Lets an [`Assembly`] answer a plugin's calls during `build`.

use scrutineer_sdk::ElementType;

use super::Assembly;
use crate::abi::{AllocateOutput, Looper, Provider};
use crate::device::Value;
use crate::{Buffer, ChannelLayout, Result};

impl Provider for Assembly {
    fn unit(&self) -> &str {
        self.plan.building_name()
    }

    fn envs(&self) -> usize {
        Assembly::envs(self)
    }

    fn looper(&self) -> Option<&Looper> {
        self.looper.as_ref()
    }

    fn seeds(&self) -> Buffer {
        Assembly::seeds(self)
    }

    fn param(&self, name: &str) -> Result<f64> {
        Assembly::param(self, name)
    }

    fn dynamic(&self, name: &str, element: ElementType) -> Result<Buffer> {
        Assembly::dynamic(self, name, element)
    }

    fn input(&mut self, name: &str, element: ElementType) -> Result<Buffer> {
        Assembly::input(self, name, element)
    }

    fn output(
        &mut self,
        layout: ChannelLayout,
        count: Option<Buffer>,
        allocate: &AllocateOutput<'_>,
    ) -> Result<Buffer> {
        Assembly::output(self, layout, count, allocate)
    }

    fn read(&mut self, port: &str, element: ElementType) -> Result<Buffer> {
        Assembly::read(self, port, element)
    }

    fn describe(&mut self, port: &str) -> Option<&ChannelLayout> {
        Assembly::describe(self, port)
    }

    fn readable(&self) -> Vec<&ChannelLayout> {
        Assembly::readable(self)
    }

    fn bound_input(
        &mut self,
        layout: ChannelLayout,
        fallback: Option<Value>,
    ) -> Result<(String, Buffer)> {
        Assembly::bound_input(self, layout, fallback)
    }

    fn alias(&mut self, name: String, port: &str) -> Result<()> {
        Assembly::alias(self, name, port)
    }

    fn gradient(&mut self, buffer: &Buffer) -> Result<Buffer> {
        Assembly::gradient(self, buffer)
    }

    fn fail_bit(&mut self, name: &str) -> Result<u32> {
        Assembly::fail_bit(self, name)
    }
}
