//! Draws tracks or gate courses side by side.

use std::error::Error;
use std::path::Path;

use ndarray::{ArrayD, Axis};
use scrutineer_host::Program;
use scrutineer_sdk::{Vec2, Vec3, vec2};
use svg::node::element::{Circle, Group, Path as Shape, Rectangle, Text};
use svg::{Document, Node};

use super::Env;
use crate::printable;

pub(super) const MAX_ENVS: usize = 1024;
const CELL: f32 = 200.0;
const MARGIN: f32 = 12.0;
const CAPTION: f32 = 18.0;
const CAPTION_LETTERS: usize = 34;

/// The fields that are drawn: the middle of the course, and its two sides.
const ROAD: [&str; 3] = ["center", "outer", "inner"];
const GATES: [&str; 3] = ["position", "left", "right"];

pub(super) fn write(program: &Program, envs: &[Env], path: &Path) -> Result<(), Box<dyn Error>> {
    let has = |fields: &[&str; 3]| fields.iter().all(|field| program.outputs().get(field).is_ok());
    let fields = [ROAD, GATES]
        .into_iter()
        .find(has)
        .ok_or("only tracks and gate courses can be drawn: save this batch as .npz")?;
    let [middle, one_side, other_side] = fields.map(|field| program.read::<Vec3>(field));
    let arrays = [middle?, one_side?, other_side?];
    let rows = (envs.len() as f32 / 1.5).sqrt().ceil() as usize;
    let columns = envs.len().div_ceil(rows);
    let (width, height) =
        (columns as f32 * CELL, envs.len().div_ceil(columns) as f32 * (CELL + CAPTION));
    let mut sheet = (Document::new()
        .set("viewBox", (0, 0, width, height))
        .set("width", width)
        .set("height", height))
    .set("font-family", "sans-serif")
    .set("font-size", 11)
    .set("stroke-linejoin", "round")
    .add(Rectangle::new().set("width", width).set("height", height).set("fill", "white"));
    for (i, env) in envs.iter().enumerate() {
        let corner = format!(
            "translate({} {})",
            (i % columns) as f32 * CELL,
            (i / columns) as f32 * (CELL + CAPTION)
        );
        let lines = fitted(arrays.each_ref().map(|array| plan_view(array, i)));
        sheet.append(cell(env, &lines, fields == GATES).set("transform", corner));
    }
    Ok(svg::save(path, &sheet)?)
}

/// Without the padding, which is NaN.
fn plan_view(array: &ArrayD<Vec3>, env: usize) -> Vec<Vec2> {
    array
        .index_axis(Axis(0), env)
        .iter()
        .map(|point| vec2(point.x, -point.y))
        .filter(|it| it.is_finite())
        .collect()
}

fn fitted(lines: [Vec<Vec2>; 3]) -> [Vec<Vec2>; 3] {
    let bounds = |(low, high): (Vec2, Vec2), &point: &Vec2| (low.min(point), high.max(point));
    let (low, high) = lines.iter().flatten().fold((Vec2::NAN, Vec2::NAN), bounds);
    let scale = (CELL - 2.0 * MARGIN) / (high.x - low.x).max(high.y - low.y).max(f32::EPSILON);
    let place = |point: Vec2| (point - low.lerp(high, 0.5)) * scale + vec2(CELL, CELL) * 0.5;
    lines.map(|line| line.into_iter().map(place).collect())
}

fn outline(points: &[Vec2]) -> String {
    let points: Vec<_> =
        points.iter().map(|point| format!("{:.1} {:.1}", point.x, point.y)).collect();
    if points.is_empty() { String::new() } else { format!("M{}Z", points.join(" ")) }
}

fn cell(env: &Env, [middle, one_side, other_side]: &[Vec<Vec2>; 3], is_gates: bool) -> Group {
    let (ink, tint) =
        if env.broke.is_some() { ("#c62828", "#f6c9c9") } else { ("#263238", "#cfd8dc") };
    let line = |data: String, colour| {
        Shape::new().set("d", data).set("fill", "none").set("stroke", colour)
    };
    let mut cell = Group::new();
    if is_gates {
        let bars = one_side.iter().zip(other_side).map(|(&left, &right)| outline(&[left, right]));
        cell = cell
            .add(line(outline(middle), tint))
            .add(line(bars.collect(), ink).set("stroke-width", 2));
    } else {
        let road = line(outline(one_side) + &outline(other_side), ink).set("stroke-width", 0.7);
        cell.append(road.set("fill", tint).set("fill-rule", "evenodd"));
    }
    if let Some(start) = middle.first() {
        cell.append(
            Circle::new()
                .set("cx", start.x.round())
                .set("cy", start.y.round())
                .set("r", 2.5)
                .set("fill", "#1565c0"),
        );
    }
    let caption =
        env.broke.as_ref().map_or(env.label.clone(), |rules| format!("{}: {rules}", env.label));
    let caption: String = printable(&caption).chars().take(CAPTION_LETTERS).collect();
    cell.add(
        Text::new(caption)
            .set("x", CELL / 2.0)
            .set("y", CELL + 6.0)
            .set("text-anchor", "middle")
            .set("fill", ink),
    )
}
