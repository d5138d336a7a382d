//! The margins of a report, and how the errors of a sweep fall.

use std::collections::BTreeMap;

use maud::{Markup, html};
use scrutineer_checks::Comparison;

use crate::report::summary::{Compared, percent};
use crate::text::{one_line, shortened};
use crate::{CheckResult, printable};

/// A bar ends at this margin, however far past the limit it is.
const MAX_BAR_MARGIN: f64 = 1.2;
/// A margin above this is close to the limit.
const TIGHT_MARGIN: f64 = 0.75;
const BAR_LEFT: f64 = 390.0;
/// The length of a bar whose margin is at the limit.
const BAR_UNIT: f64 = 320.0;
const BAR_SPACING: usize = 20;

const X_AXIS: Axis = Axis { start: 76.0, end: 380.0 };
const Y_AXIS: Axis = Axis { start: 166.0, end: 26.0 };
/// How far along an axis NaN and infinity are drawn, which is past its end.
const OFF_SCALE: f64 = 1.12;
const MAX_X_LABELS: usize = 6;

/// Returns the class that colours a margin.
pub(super) fn grade(margin: f64) -> &'static str {
    match margin {
        ..=TIGHT_MARGIN => "pass",
        ..=1.0 => "tight",
        _ => "fail",
    }
}

/// Draws a bar for the margin of each row.
pub(super) fn margins(rows: &[Compared<'_>]) -> Markup {
    let height = rows.len() * BAR_SPACING + 4;
    let limit = BAR_LEFT + BAR_UNIT;
    html! {
        svg viewBox={ "0 0 860 " (height) } width="860" role="img" aria-label="Margins" {
            @for (index, row) in rows.iter().enumerate() { (bar(row, index * BAR_SPACING + 4)) }
            line.limit x1=(limit) x2=(limit) y2="100%" {}
        }
    }
}

fn bar(Compared { result, comparison }: &Compared<'_>, top: usize) -> Markup {
    let name = one_line(&format!("{}: {}", result.subject, result.check));
    let margin = comparison.margin;
    let length = (BAR_UNIT * margin.min(MAX_BAR_MARGIN)).max(1.0).round();
    let baseline = top + 11;
    html! {
        g {
            title { (name) " is " (comparison) }
            text x=(BAR_LEFT - 8.0) y=(baseline) text-anchor="end" { (shortened(&name, 52)) }
            rect class=(grade(margin)) x=(BAR_LEFT) y=(top) width=(length) height="13" {}
            text x=(BAR_LEFT + BAR_UNIT * MAX_BAR_MARGIN + 8.0) y=(baseline) { (percent(margin)) }
        }
    }
}

/// The pixels at which the lowest and the highest number of a plot are drawn.
struct Axis {
    start: f64,
    end: f64,
}

/// Places numbers along an axis, by their logarithms if they span a factor of 4.
struct Scale {
    axis: Axis,
    low: f64,
    high: f64,
}

impl Scale {
    fn new(axis: Axis, numbers: impl Iterator<Item = f64> + Clone) -> Self {
        let finite = numbers.filter(|number| number.is_finite());
        let low = finite.clone().reduce(f64::min).unwrap_or(0.0);
        let high = finite.reduce(f64::max).unwrap_or(0.0);
        Self { axis, low, high }
    }

    /// Returns the pixel at which `number` is drawn.
    fn place(&self, number: f64) -> f64 {
        let Axis { start, end } = self.axis;
        (start + (end - start) * self.share(number)).round()
    }

    /// Returns how far along the axis `number` is, where the ends are 0 and 1.
    fn share(&self, number: f64) -> f64 {
        let low = self.scaled(self.low);
        let high = self.scaled(self.high);
        let number = self.scaled(number);
        if high <= low && number.is_finite() {
            return 0.5;
        }
        let share = (number - low) / (high - low);
        if share.is_nan() || share == f64::INFINITY { OFF_SCALE } else { share.clamp(0.0, 1.0) }
    }

    fn scaled(&self, number: f64) -> f64 {
        let is_logarithmic = self.low > 0.0 && self.high >= 4.0 * self.low;
        if is_logarithmic { number.ln() } else { number }
    }
}

/// The comparison at one value of a swept parameter.
struct Point {
    value: f64,
    comparison: Comparison,
}

impl Point {
    fn error(&self) -> f64 {
        (self.comparison.got - self.comparison.want).abs()
    }

    fn allowed(&self) -> f64 {
        self.comparison.allowed()
    }
}

/// Draws a plot for each series of a sweep, on each device.
pub(super) fn convergence(results: &[&CheckResult]) -> Markup {
    let mut plots = BTreeMap::<_, Vec<Point>>::new();
    for result in results {
        if let Some(sweep) = &result.sweep
            && let Some(comparison) = result.comparison
        {
            let points = plots.entry((&sweep.series, result.device, &sweep.name)).or_default();
            points.push(Point { value: sweep.value, comparison });
        }
    }
    html! {
        @for ((series, device, parameter), points) in plots {
            @if points.len() > 1 { (plot(&format!("{series} on {device}"), parameter, points)) }
        }
    }
}

fn plot(title: &str, parameter: &str, mut points: Vec<Point>) -> Markup {
    points.sort_by(|a, b| a.value.total_cmp(&b.value));
    let x_scale = Scale::new(X_AXIS, points.iter().map(|point| point.value));
    let heights = points.iter().flat_map(|point| [point.error(), point.allowed()]);
    let y_scale = Scale::new(Y_AXIS, heights);

    let mut limit_line = String::new();
    let mut error_line = String::new();
    for point in &points {
        let x = x_scale.place(point.value);
        limit_line += &format!("{x},{} ", y_scale.place(point.allowed()));
        error_line += &format!("{x},{} ", y_scale.place(point.error()));
    }
    let points_per_label = points.len().div_ceil(MAX_X_LABELS);
    html! {
        figure {
            svg viewBox="0 0 400 212" width="400" role="img" aria-label="Convergence" {
                path.axis d="M66 8V176H392" {}
                @for end in [y_scale.low, y_scale.high] {
                    text x="60" y=(y_scale.place(end) + 4.0) text-anchor="end" {
                        (format!("{end:.1e}"))
                    }
                }
                polyline.limit points=(limit_line) {}
                polyline.want points=(error_line) {}
                @for (index, point) in points.iter().enumerate() {
                    @let x = x_scale.place(point.value);
                    @let y = y_scale.place(point.error());
                    circle class=(grade(point.comparison.margin)) cx=(x) cy=(y) r="4" {
                        title { (point.comparison) }
                    }
                    @if index % points_per_label == 0 {
                        text x=(x) y="191" text-anchor="middle" { (point.value) }
                    }
                }
                text x="228" y="208" text-anchor="middle" { (shortened(&one_line(parameter), 40)) }
            }
            figcaption {
                (printable(title)) ": the error, with the tolerance dashed."
                @if let Some(order) = order(&points) {
                    " From end to end it goes as the power " (format!("{order:.1}")) "."
                }
            }
        }
    }
}

/// Returns the power of the parameter that the error follows from the first point to the last,
/// unless it would be shown as 0 or is not finite.
fn order(points: &[Point]) -> Option<f64> {
    let first = points.first()?;
    let last = points.last()?;
    let order = (last.error() / first.error()).ln() / (last.value / first.value).ln();
    (order.is_finite() && order.abs() >= 0.05).then_some(order)
}
