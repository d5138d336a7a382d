//! Every format shows the same report, and users' text stays text in it.

use pulldown_cmark::{Event, Options, Parser, Tag};
use scrutineer::sdk::prelude::*;
use scrutineer::{Compare, Format, Report, printable, run_inline_tests};

use crate::suites::{run, suite};
use crate::support::*;

/// Text that would be markup, or a control character, in one format or another.
pub(crate) const NASTY: &str = "<script>alert(1)</script>]]>&amp; a|b\\|c `` ``` *x* [l](http://a.b) \\input{x} %$#_^~{} !` é漢 \u{1b}[31m\u{0}\u{FFFF}\u{202E} \"'";

fn joined(reports: impl IntoIterator<Item = Report>) -> Report {
    let workshop = Workshop::new();
    let mut files = Vec::new();
    for (index, report) in reports.into_iter().enumerate() {
        files.push(workshop.write(&format!("{index}.json"), report.to_json()));
    }
    Report::merge(files).unwrap()
}

/// The integral of `x * x` from 0 to 1, by the midpoint rule.
fn midpoint_integral(cells: u32) -> f64 {
    let midpoints = (0..cells).map(|i| (f64::from(i) + 0.5) / f64::from(cells));
    midpoints.map(|x| x * x / f64::from(cells)).sum()
}

/// A report that passes, with a suite, a sweep and an overview.
pub(crate) fn passing() -> Report {
    let sweep = [4, 8, 16, 32].map(|cells| {
        let comparison = Compare::new("midpoint rule", midpoint_integral(cells), 1.0 / 3.0);
        comparison.abs(0.006).at("cells", cells).report()
    });
    let suite = run_inline_tests([root().join("plugins/examples/suites")]).unwrap();
    joined([suite].into_iter().chain(sweep)).with_overview("Build", || Ok([("commit", "4f2a9c1")]))
}

/// A generator of a loop whose shape wrongly depends on the number of envs.
fn wobbly() -> impl Generator {
    sketch(|b| {
        let args = (b.seeds()?, b.output(Channel::new("loop").shape([90]))?);
        let envs = b.envs() as f32;
        let draw = b.per_env("draw", move |_: &u64, points: &mut [Vec2]| {
            for (index, point) in points.iter_mut().enumerate() {
                let angle = index as f32 * 0.07;
                let wobble = 1.0 + 0.03 * envs * (3.0 * angle).sin();
                *point = vec2(1.4 * angle.cos(), angle.sin()) * wobble;
            }
        })?;
        Ok(Instance::new(move |ctx| ctx.launch(draw, Threads::per_env(1), args)))
    })
}

/// A report that fails, with every kind of picture, and [`NASTY`] wherever a user can put text.
pub(crate) fn failing() -> Report {
    let refusing = Sketch(Declaration::new("<b>x</b> | `y`"), |_: &mut Builder| {
        Err(Error::Failed(format!("{NASTY}\n# {NASTY}")))
    });
    let norm = "channel = 'grid', reduce = 'linf_error', \
        reference = 'seed + 10*i + min(j, 20)', tolerance.abs = 1";
    let text = suite("ramp", "seeds = [2, 3, 7]\nsweep.columns = [8, 16, 24]", &[norm]);
    let inline = run(&Workshop::new(), &text).unwrap();
    let compared = Compare::new(NASTY, 1, 2)
        .evidence(NASTY, NASTY)
        .report()
        .with_overview(NASTY, || Ok([(NASTY, NASTY)]));
    let refused = kit().only("construct").only("determinism").generator(&refusing).unwrap();
    let wobbled = kit().only("batch_independence").generator(&wobbly()).unwrap();
    joined([refused, wobbled, inline, compared])
}

#[test]
fn no_format_holds_a_control_character_and_each_has_the_failures() {
    let report = failing();
    for format in [Format::Table, Format::Junit, Format::Html, Format::Markdown, Format::Latex] {
        let text = report.render(format);
        assert_eq!(printable(&text), text, "{format:?}");
        assert_contains(&text, "run alone, not among 8 envs");
    }
}

#[test]
fn junit_has_nothing_that_jenkins_refuses() {
    let xml = failing().render(Format::Junit);
    let tag = |name: &str| xml.lines().find(|line| line.trim_start().starts_with(name)).unwrap();
    assert!(!tag("<testsuites ").contains("skipped"), "{xml}");
    assert_contains(tag("<testsuite "), " skipped=\"1\"");
    for case in xml.split("<testcase ").skip(1) {
        let (inside, _) = case.split_once("</testcase>").unwrap();
        assert!(!inside.contains("<properties"), "{inside}");
    }
    assert_contains(&xml, "\ngot: 1.0\nwant: 2.0\nmargin: ");
}

#[test]
fn html_and_latex_hold_no_markup_of_the_users() {
    let report = failing();
    let page = report.render(Format::Html);
    assert_eq!(page.matches("<script").count(), 1);
    for markup in ["<b>", "src=", "<link"] {
        assert!(!page.contains(markup), "{markup}");
    }
    for picture in ["Margins", "Convergence", "Differences", "Overlay"] {
        assert_contains(&page, &format!("aria-label=\"{picture}\""));
    }
    let document = report.render(Format::Latex);
    assert!(document.is_ascii());
    assert!(!document.contains("\\input"));
}

#[test]
fn a_markdown_reader_finds_the_users_text_as_it_was() {
    let markdown = failing().render(Format::Markdown);
    let options =
        Options::all() - Options::ENABLE_SMART_PUNCTUATION - Options::ENABLE_HEADING_ATTRIBUTES;
    let mut text = String::new();
    for event in Parser::new_ext(&markdown, options) {
        match event {
            Event::Text(part) | Event::Code(part) => text += &part,
            Event::Start(
                Tag::Heading { .. }
                | Tag::Paragraph
                | Tag::Strong
                | Tag::BlockQuote(_)
                | Tag::CodeBlock(_),
            ) => text += "\n",
            Event::Start(Tag::Table(_) | Tag::TableHead | Tag::TableRow | Tag::TableCell)
            | Event::End(_) => text += "\t",
            other => panic!("{other:?} in\n{markdown}"),
        }
    }
    assert_contains(&text, &format!("\t{0}\t\t{0}\t", printable(NASTY)));
    assert_contains(&text, &format!("\n# {}", &NASTY[..60]));
}
