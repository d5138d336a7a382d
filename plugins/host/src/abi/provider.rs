//! What the ABI needs from a program while a plugin builds.

use std::any::Any;

use scrutineer_sdk::ElementType;

use super::Looper;
use crate::device::Value;
use crate::{Buffer, ChannelLayout, Result};

/// Makes the buffer of an output, given its final layout and the number of envs.
pub(crate) type AllocateOutput<'a> = dyn Fn(&ChannelLayout, usize) -> Result<Buffer> + 'a;

/// Answers the calls that a plugin may make only during `build`.
pub(crate) trait Provider: Any + Send {
    /// The name of the unit that is being built.
    fn unit(&self) -> &str;

    /// The number of envs in the batch.
    fn envs(&self) -> usize;

    /// Runs the plugin's bounded loops, if it declares any.
    fn looper(&self) -> Option<&Looper>;

    /// Each env's seed.
    fn seeds(&self) -> Buffer;

    /// The value of a static parameter.
    fn param(&self, name: &str) -> Result<f64>;

    /// Each env's value of a dynamic parameter.
    fn dynamic(&self, name: &str, element: ElementType) -> Result<Buffer>;

    /// Each env's row of an input.
    fn input(&mut self, name: &str, element: ElementType) -> Result<Buffer>;

    /// Declares an output channel, which the buffer `count` counts if there is one.
    fn output(
        &mut self,
        layout: ChannelLayout,
        count: Option<Buffer>,
        allocate: &AllocateOutput<'_>,
    ) -> Result<Buffer>;

    /// The channel that `port` leads to, read-only.
    fn read(&mut self, port: &str, element: ElementType) -> Result<Buffer>;

    /// The layout of the channel that `port` leads to, if there is one.
    fn describe(&mut self, port: &str) -> Option<&ChannelLayout>;

    /// The layouts of all channels that the plugin could read.
    fn readable(&self) -> Vec<&ChannelLayout>;

    /// Declares an input that the simulator binds. Returns its name in the course, and its buffer.
    fn bound_input(
        &mut self,
        layout: ChannelLayout,
        fallback: Option<Value>,
    ) -> Result<(String, Buffer)>;

    /// Puts the source's field `port` in a component's result as `name`.
    fn alias(&mut self, name: String, port: &str) -> Result<()>;

    /// The buffer that holds the gradient of `buffer`.
    fn gradient(&mut self, buffer: &Buffer) -> Result<Buffer>;

    /// Claims a bit of the fail mask, and returns it as a mask.
    fn fail_bit(&mut self, name: &str) -> Result<u32>;
}
