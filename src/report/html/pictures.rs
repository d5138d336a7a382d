//! What differed in a failure.

use maud::{Markup, html};
use scrutineer_checks::Picture;

use crate::printable;

const SIDE: f32 = 280.0;

pub(super) fn draw(picture: &Picture) -> Markup {
    match picture {
        Picture::Map { channel, stride, envs } => map(channel, *stride, envs),
        Picture::Overlay { channel, got, want } => overlay(channel, got, want),
        _ => html! {},
    }
}

fn map(channel: &str, stride: usize, envs: &[(usize, String)]) -> Markup {
    let (left, height) = (56, 13);
    let columns = envs.iter().map(|it| it.1.len()).max().unwrap_or(0).max(1);
    let width = (512 / columns).clamp(1, 16);
    let cells = |flag: u8| {
        let cells = envs.iter().enumerate().flat_map(|(y, (_, row))| {
            row.bytes().enumerate().filter(move |it| it.1 == flag).map(move |(x, _)| (x, y))
        });
        String::from_iter(cells.map(|(x, y)| {
            format!(
                "M{} {}h{w}v{}h-{w}z",
                left + x * width,
                y * height,
                height - 1,
                w = width.max(2) - 1
            )
        }))
    };
    html! {
        figure {
            svg viewBox={ "0 0 " (left + columns * width) " " (envs.len() * height) } width=(left + columns * width) role="img" aria-label="Differences" {
                @for (y, (env, _)) in envs.iter().enumerate() { text x=(left - 6) y=(y * height + 10) text-anchor="end" { "env " (env) } }
                path.same d=(cells(b'.')) {}
                path.fail d=(cells(b'x')) {}
            }
            figcaption {
                code { (printable(channel)) } " by env and index, red where it differs."
                @if stride > 1 { " A column is " (stride) " elements." }
            }
        }
    }
}

fn overlay(channel: &str, got: &[[f32; 2]], want: &[[f32; 2]]) -> Markup {
    let end = |axis: usize, pick: fn(f32, f32) -> f32| {
        got.iter().chain(want).map(|it| it[axis]).reduce(pick).unwrap_or(0.0)
    };
    let [(left, right), (bottom, top)] =
        [0, 1].map(|axis| (end(axis, f32::min), end(axis, f32::max)));
    let scale = (SIDE - 16.0) / (right - left).max(top - bottom).max(f32::MIN_POSITIVE.sqrt());
    let line = |points: &[[f32; 2]]| {
        let place = |[x, y]: &[f32; 2]| {
            format!(
                "{:.1},{:.1} ",
                SIDE / 2.0 + (x - (left + right) / 2.0) * scale,
                SIDE / 2.0 - (y - (bottom + top) / 2.0) * scale
            )
        };
        String::from_iter(points.iter().map(place))
    };
    html! {
        figure {
            svg viewBox={ "0 0 " (SIDE) " " (SIDE) } width=(SIDE) role="img" aria-label="Overlay" {
                polyline.want.wide points=(line(want)) {}
                polyline.got points=(line(got)) {}
            }
            figcaption { code { (printable(channel)) } " from above: as it is in red, over what was expected in blue." }
        }
    }
}
