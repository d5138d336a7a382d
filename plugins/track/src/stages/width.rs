//! The `width.from_channel` stage.

use scrutineer_sdk::prelude::*;

use super::stage;
use crate::channels::HALF_WIDTH;
use crate::polyline::real;
use crate::{Points, TRACK};

pub(crate) struct WidthFromChannel;

#[kernel]
fn scale_and_clamp(
    thread: Thread,
    gain: &f32,
    least: &f32,
    most: &f32,
    count: &i32,
    source: &[f32],
    width: &mut f32,
) {
    *width = if thread.index < real(*count, thread.count) {
        source[thread.index] * *gain
    } else {
        f32::NAN
    };
    // A NaN is kept, so that the validity stage rejects the env.
    if !(*width).is_nan() {
        *width = math::min(math::max(*width, *least), *most);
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
        let (points, source) = (Points::centerline(b)?, b.read::<f32>("src")?);
        if source.row_len() != b.read::<f32>(HALF_WIDTH)?.row_len() {
            return Err(Error::refuse(
                "wire `src` to a channel with a value for each centerline point",
            ));
        }
        let (widths, fit) = (b.output(points.channel(HALF_WIDTH))?, b.kernel::<scale_and_clamp>()?);
        let args = (
            b.dynamic("gain")?,
            b.dynamic("least")?,
            b.dynamic("most")?,
            points.count,
            source,
            widths,
        );
        Ok(Instance::new(move |ctx| ctx.launch(fit, points.threads(), args)))
    }
}
