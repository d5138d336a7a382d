//! The `width.from_channel` stage.

use scrutineer_sdk::prelude::*;

use super::stage;
use crate::channels::HALF_WIDTH;
use crate::names::TRACK;
use crate::points::Points;
use crate::polyline::real_count;

pub(crate) struct WidthFromChannel;

#[kernel]
fn scale_and_clamp(
    thread: Thread,
    gain: &f32,
    min_width: &f32,
    max_width: &f32,
    count: &i32,
    source: &[f32],
    width: &mut f32,
) {
    let is_real = thread.index < real_count(*count, thread.count);
    let scaled = if is_real { source[thread.index] * *gain } else { f32::NAN };
    if scaled.is_nan() {
        // A NaN is kept, so that the validity stage rejects the env.
        *width = scaled;
    } else {
        *width = math::min(math::max(scaled, *min_width), *max_width);
    }
}

impl Stage for WidthFromChannel {
    fn declare(&self) -> Declaration {
        let param = |name, default, doc| Param::float(name, default).at_least(0).dynamic().doc(doc);
        stage(TRACK, "width.from_channel", "Takes the half-width from the channel wired to `src`")
            .after_slot(TRACK, "width")
            .param(param("gain", 1.0, "Multiplies the channel"))
            .param(param("least", 0.0, "The least half-width"))
            .param(param("most", 1e9, "The greatest half-width"))
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let points = Points::centerline(b)?;
        let source = b.read::<f32>("src")?;
        let old_widths = b.read::<f32>(HALF_WIDTH)?;
        if source.row_len() != old_widths.row_len() {
            let cure = "wire `src` to a channel with a value for each centerline point";
            return Err(Error::refuse(cure));
        }
        let widths = b.output(points.channel(HALF_WIDTH))?;
        let kernel = b.kernel::<scale_and_clamp>()?;
        let gain = b.dynamic("gain")?;
        let min_width = b.dynamic("least")?;
        let max_width = b.dynamic("most")?;
        let args = (gain, min_width, max_width, points.count, source, widths);
        Ok(Instance::new(move |ctx| ctx.launch(kernel, points.threads(), args)))
    }
}
