//! What differed in a failure.

use maud::{Markup, html};
use scrutineer_checks::Picture;

use crate::printable;

const LABEL_WIDTH: usize = 56;
const ROW_HEIGHT: usize = 13;
/// The width and height of an overlay.
const SIDE: f32 = 280.0;

pub(super) fn draw(picture: &Picture) -> Markup {
    match picture {
        Picture::Map { channel, stride, envs } => map(channel, *stride, envs),
        Picture::Overlay { channel, got, want } => overlay(channel, got, want),
        _ => html! {},
    }
}

/// Draws a row of cells for each env. A row's text has `x` where it differs and `.` elsewhere.
fn map(channel: &str, stride: usize, envs: &[(usize, String)]) -> Markup {
    let columns = envs.iter().map(|(_, row)| row.len()).max().unwrap_or(0).max(1);
    let column_width = (512 / columns).clamp(1, 16);
    let width = LABEL_WIDTH + columns * column_width;
    let height = envs.len() * ROW_HEIGHT;
    let view_box = format!("0 0 {width} {height}");
    html! {
        figure {
            svg viewBox=(view_box) width=(width) role="img" aria-label="Differences" {
                @for (index, (env, _)) in envs.iter().enumerate() {
                    text x=(LABEL_WIDTH - 6) y=(index * ROW_HEIGHT + 10) text-anchor="end" {
                        "env " (env)
                    }
                }
                path.same d=(cells(envs, b'.', column_width)) {}
                path.fail d=(cells(envs, b'x', column_width)) {}
            }
            figcaption {
                code { (printable(channel)) } " by env and index, red where it differs."
                @if stride > 1 { " A column is " (stride) " elements." }
            }
        }
    }
}

/// Returns an SVG path with a rectangle for each cell that has `mark`.
fn cells(envs: &[(usize, String)], mark: u8, column_width: usize) -> String {
    let width = column_width.max(2) - 1;
    let height = ROW_HEIGHT - 1;
    let mut path = String::new();
    for (index, (_, row)) in envs.iter().enumerate() {
        let top = index * ROW_HEIGHT;
        for (column, cell) in row.bytes().enumerate() {
            if cell == mark {
                let left = LABEL_WIDTH + column * column_width;
                path += &format!("M{left} {top}h{width}v{height}h-{width}z");
            }
        }
    }
    path
}

/// Draws one line of points over another.
fn overlay(channel: &str, got: &[[f32; 2]], want: &[[f32; 2]]) -> Markup {
    let view = View::around(&[got, want].concat());
    html! {
        figure {
            svg viewBox={ "0 0 " (SIDE) " " (SIDE) } width=(SIDE) role="img" aria-label="Overlay" {
                polyline.want.wide points=(view.polyline(want)) {}
                polyline.got points=(view.polyline(got)) {}
            }
            figcaption {
                code { (printable(channel)) }
                " from above: as it is in red, over what was expected in blue."
            }
        }
    }
}

/// Maps points to the pixels of an overlay.
struct View {
    centre_x: f32,
    centre_y: f32,
    scale: f32,
}

impl View {
    /// Returns the view that has all of `points` in it.
    fn around(points: &[[f32; 2]]) -> Self {
        let xs = points.iter().map(|&[x, _]| x);
        let left = xs.clone().reduce(f32::min).unwrap_or(0.0);
        let right = xs.reduce(f32::max).unwrap_or(0.0);
        let ys = points.iter().map(|&[_, y]| y);
        let bottom = ys.clone().reduce(f32::min).unwrap_or(0.0);
        let top = ys.reduce(f32::max).unwrap_or(0.0);
        // The lower bound keeps the scale finite when all of the points coincide.
        let extent = (right - left).max(top - bottom).max(f32::MIN_POSITIVE.sqrt());
        Self {
            centre_x: (left + right) / 2.0,
            centre_y: (bottom + top) / 2.0,
            scale: (SIDE - 16.0) / extent,
        }
    }

    fn polyline(&self, points: &[[f32; 2]]) -> String {
        let mut line = String::new();
        for [x, y] in points {
            let across = SIDE / 2.0 + (x - self.centre_x) * self.scale;
            let down = SIDE / 2.0 - (y - self.centre_y) * self.scale;
            line += &format!("{across:.1},{down:.1} ");
        }
        line
    }
}
