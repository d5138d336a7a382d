//! Draws the envs of a batch side by side, as their domain says.

use std::error::Error;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use ndarray::{ArrayD, Axis};
use scrutineer_host::Program;
use scrutineer_sdk::{Drawing, DrawingStyle, Vec2, Vec3, vec2};
use svg::node::element::{Circle, Group, Path as Shape, Rectangle, Text};
use svg::{Document, Node};

use super::EnvLabel;
use crate::text::printable;

pub(super) const MAX_ENVS: usize = 1024;
/// The side of the square in which an env is drawn.
const CELL: f32 = 200.0;
const MARGIN: f32 = 12.0;
const CAPTION_HEIGHT: f32 = 18.0;
const MAX_CAPTION_LETTERS: usize = 34;
/// The sheet has about this many columns for each row.
const ASPECT: f32 = 1.5;
const SHEET_START: &str = r#"<svg font-family="sans-serif" font-size="11" height=""#;

struct Colours {
    ink: &'static str,
    tint: &'static str,
}

const VALID: Colours = Colours { ink: "#263238", tint: "#cfd8dc" };
const INVALID: Colours = Colours { ink: "#c62828", tint: "#f6c9c9" };
const START_COLOUR: &str = "#1565c0";

/// One env's middle line and its two sides, seen from above.
type Lines = [Vec<Vec2>; 3];

/// Whether a file starts as [`blank_sheet`] makes it, which other drawings do not.
pub(super) fn is_sheet(path: &Path) -> bool {
    let mut start = [0; SHEET_START.len()];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == SHEET_START.as_bytes()
}

pub(super) fn write(
    program: &Program,
    drawing: Option<&Drawing>,
    envs: &[EnvLabel],
    path: &Path,
) -> Result<(), Box<dyn Error>> {
    let drawing = drawing
        .ok_or("only a plugin whose domain has a drawing can be drawn: save this batch as .npz")?;
    let fields = [
        program.read::<Vec3>(&drawing.middle)?,
        program.read::<Vec3>(&drawing.sides[0])?,
        program.read::<Vec3>(&drawing.sides[1])?,
    ];
    let wanted_rows = (envs.len() as f32 / ASPECT).sqrt().ceil() as usize;
    let columns = envs.len().div_ceil(wanted_rows);
    let mut sheet = blank_sheet(columns, envs.len().div_ceil(columns));
    for (env, label) in envs.iter().enumerate() {
        let lines = fit_to_cell(fields.each_ref().map(|field| seen_from_above(field, env)));
        let left = (env % columns) as f32 * CELL;
        let top = (env / columns) as f32 * (CELL + CAPTION_HEIGHT);
        let cell = draw_cell(label, &lines, drawing.style);
        sheet.append(cell.set("transform", format!("translate({left} {top})")));
    }
    Ok(svg::save(path, &sheet)?)
}

fn blank_sheet(columns: usize, rows: usize) -> Document {
    let width = columns as f32 * CELL;
    let height = rows as f32 * (CELL + CAPTION_HEIGHT);
    let paper = Rectangle::new().set("width", width).set("height", height).set("fill", "white");
    Document::new()
        .set("viewBox", (0, 0, width, height))
        .set("width", width)
        .set("height", height)
        .set("font-family", "sans-serif")
        .set("font-size", 11)
        .set("stroke-linejoin", "round")
        .add(paper)
}

/// Leaves out the padding, which is NaN.
fn seen_from_above(field: &ArrayD<Vec3>, env: usize) -> Vec<Vec2> {
    let row = field.index_axis(Axis(0), env);
    row.iter().map(|point| vec2(point.x, -point.y)).filter(|point| point.is_finite()).collect()
}

fn fit_to_cell(lines: Lines) -> Lines {
    let mut low = Vec2::NAN;
    let mut high = Vec2::NAN;
    for &point in lines.iter().flatten() {
        low = low.min(point);
        high = high.max(point);
    }
    let extent = (high.x - low.x).max(high.y - low.y).max(f32::EPSILON);
    let scale = (CELL - 2.0 * MARGIN) / extent;
    let centre = low.lerp(high, 0.5);
    let place = |point: Vec2| (point - centre) * scale + vec2(CELL, CELL) * 0.5;
    lines.map(|line| line.into_iter().map(place).collect())
}

/// The data of a closed SVG path through `points`.
fn closed_path(points: &[Vec2]) -> String {
    if points.is_empty() {
        return String::new();
    }
    let points: Vec<_> =
        points.iter().map(|point| format!("{:.1} {:.1}", point.x, point.y)).collect();
    format!("M{}Z", points.join(" "))
}

fn stroke(data: String, colour: &str) -> Shape {
    Shape::new().set("d", data).set("fill", "none").set("stroke", colour)
}

fn draw_cell(label: &EnvLabel, lines: &Lines, style: DrawingStyle) -> Group {
    let [middle, one_side, other_side] = lines;
    let colours = if label.broken_rules.is_some() { INVALID } else { VALID };
    let mut cell = Group::new();
    if style == DrawingStyle::Bars {
        let ends = one_side.iter().zip(other_side);
        let bars = ends.map(|(&one, &other)| closed_path(&[one, other])).collect();
        cell.append(stroke(closed_path(middle), colours.tint));
        cell.append(stroke(bars, colours.ink).set("stroke-width", 2));
    } else {
        let edges = closed_path(one_side) + &closed_path(other_side);
        let band = stroke(edges, colours.ink).set("stroke-width", 0.7);
        cell.append(band.set("fill", colours.tint).set("fill-rule", "evenodd"));
    }
    if let Some(start) = middle.first() {
        let dot = Circle::new().set("cx", start.x.round()).set("cy", start.y.round());
        cell.append(dot.set("r", 2.5).set("fill", START_COLOUR));
    }
    cell.add(caption(label).set("fill", colours.ink))
}

fn caption(label: &EnvLabel) -> Text {
    let text = match &label.broken_rules {
        Some(rules) => format!("{}: {rules}", label.name),
        None => label.name.clone(),
    };
    let text: String = printable(&text).chars().take(MAX_CAPTION_LETTERS).collect();
    Text::new(text).set("x", CELL / 2.0).set("y", CELL + 6.0).set("text-anchor", "middle")
}
