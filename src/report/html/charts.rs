//! The margins of a report, and how the errors of a sweep fall.

use std::collections::BTreeMap;

use maud::{Markup, html};
use scrutineer_checks::Comparison;

use crate::report::summary::percent;
use crate::report::text::{one_line, shortened};
use crate::{CheckResult, printable};

/// A bar ends here, however far past the limit it is.
const LONGEST_BAR: f64 = 1.2;
const TIGHT: f64 = 0.75;

/// The class that colours a margin.
pub(super) fn grade(margin: f64) -> &'static str {
    match margin {
        ..=TIGHT => "pass",
        ..=1.0 => "tight",
        _ => "fail",
    }
}

pub(super) fn margins(rows: &[(&CheckResult, Comparison)]) -> Markup {
    let (left, unit, step) = (390.0, 320.0, 20);
    html! {
        svg viewBox={ "0 0 860 " (rows.len() * step + 4) } width="860" role="img" aria-label="Margins" {
            @for (index, (result, it)) in rows.iter().enumerate() {
                @let (y, length) = (index * step + 4, (unit * it.margin.min(LONGEST_BAR)).max(1.0).round());
                @let name = one_line(&format!("{}: {}", result.subject, result.check));
                g {
                    title { (name) " is " (it) }
                    text x=(left - 8.0) y=(y + 11) text-anchor="end" { (shortened(&name, 52)) }
                    rect class=(grade(it.margin)) x=(left) y=(y) width=(length) height="13" {}
                    text x=(left + unit * LONGEST_BAR + 8.0) y=(y + 11) { (percent(it.margin)) }
                }
            }
            line.limit x1=(left + unit) x2=(left + unit) y2="100%" {}
        }
    }
}

/// Places numbers along a side of a plot, by their logarithms if they span a factor of 4.
struct Scale {
    ends: [f64; 2],
    is_logarithmic: bool,
}

impl Scale {
    fn over(numbers: impl Iterator<Item = f64> + Clone) -> Self {
        let numbers = numbers.filter(|it| it.is_finite());
        let ends = [f64::min, f64::max].map(|pick| numbers.clone().reduce(pick).unwrap_or(0.0));
        Self { ends, is_logarithmic: ends[0] > 0.0 && ends[1] >= 4.0 * ends[0] }
    }

    /// What is not finite goes past the far end.
    fn place(&self, number: f64, [from, to]: [f64; 2]) -> f64 {
        let [low, high, number] = [self.ends[0], self.ends[1], number]
            .map(|it| if self.is_logarithmic { it.ln() } else { it });
        let share =
            if high > low || !number.is_finite() { (number - low) / (high - low) } else { 0.5 };
        (from
            + (to - from)
                * if share.is_nan() || share == f64::INFINITY {
                    1.12
                } else {
                    share.clamp(0.0, 1.0)
                })
        .round()
    }
}

/// A plot for each series of a sweep, on each device.
pub(super) fn convergence(results: &[&CheckResult]) -> Markup {
    let mut series = BTreeMap::<_, Vec<_>>::new();
    for result in results {
        let Some((point, numbers)) = result.sweep.as_ref().zip(result.comparison) else { continue };
        series
            .entry((&point.series, result.device, &point.name))
            .or_default()
            .push((point.value, numbers));
    }
    html! {
        @for ((title, device, name), points) in series.into_iter().filter(|it| it.1.len() > 1) {
            (plot(&format!("{title} on {device}"), name, points))
        }
    }
}

fn plot(title: &str, name: &str, mut points: Vec<(f64, Comparison)>) -> Markup {
    const ACROSS: [f64; 2] = [76.0, 380.0];
    const UP: [f64; 2] = [166.0, 26.0];
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    let error = |it: &Comparison| (it.got - it.want).abs();
    let across = Scale::over(points.iter().map(|it| it.0));
    let up = Scale::over(points.iter().flat_map(|(_, it)| [error(it), it.allowed()]));
    let line =
        |height: &dyn Fn(&Comparison) -> f64| {
            String::from_iter(points.iter().map(|(x, it)| {
                format!("{},{} ", across.place(*x, ACROSS), up.place(height(it), UP))
            }))
        };
    let ((first, early), (last, late)) = (points[0], points[points.len() - 1]);
    let order = (error(&late) / error(&early)).ln() / (last / first).ln();
    html! {
        figure {
            svg viewBox="0 0 400 212" width="400" role="img" aria-label="Convergence" {
                path.axis d="M66 8V176H392" {}
                @for end in up.ends { text x="60" y=(up.place(end, UP) + 4.0) text-anchor="end" { (format!("{end:.1e}")) } }
                polyline.limit points=(line(&Comparison::allowed)) {}
                polyline.want points=(line(&error)) {}
                @for (index, (x, it)) in points.iter().enumerate() {
                    circle class=(grade(it.margin)) cx=(across.place(*x, ACROSS)) cy=(up.place(error(it), UP)) r="4" { title { (it) } }
                    @if index % points.len().div_ceil(6) == 0 { text x=(across.place(*x, ACROSS)) y="191" text-anchor="middle" { (x) } }
                }
                text x="228" y="208" text-anchor="middle" { (shortened(&one_line(name), 40)) }
            }
            figcaption {
                (printable(title)) ": the error, with the tolerance dashed."
                @if order.is_finite() && order.abs() >= 0.05 { " From end to end it goes as the power " (format!("{order:.1}")) "." }
            }
        }
    }
}
