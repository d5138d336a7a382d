//! Every format shows the same report, and users' text stays text in it.

use pulldown_cmark::{Event, Options, Parser, Tag};
use scrutineer::sdk::prelude::*;
use scrutineer::{Compare, Format, Report, printable, run_inline_tests};

use crate::suites::{run, suite};
use crate::support::*;

pub(crate) const NASTY: &str = "<script>alert(1)</script>]]>&amp; a|b\\|c `` ``` *x* [l](http://a.b) \\input{x} %$#_^~{} !` é漢 \u{1b}[31m\u{0}\u{FFFF}\u{202E} \"'";

fn joined(reports: impl IntoIterator<Item = Report>) -> Report {
    let workshop = Workshop::new();
    let files = reports
        .into_iter()
        .enumerate()
        .map(|(index, it)| workshop.write(&format!("{index}.json"), it.to_json()));
    Report::merge(Vec::from_iter(files)).unwrap()
}

pub(crate) fn passing() -> Report {
    let midpoints = |n: u32| {
        (0..n)
            .map(|i| (f64::from(i) + 0.5) / f64::from(n))
            .map(|x| x * x / f64::from(n))
            .sum::<f64>()
    };
    let sweep = [4, 8, 16, 32].map(|n| {
        Compare::new("midpoint rule", midpoints(n), 1.0 / 3.0).abs(0.006).at("cells", n).report()
    });
    let suite = run_inline_tests([root().join("plugins/examples/suites")]).unwrap();
    joined([suite].into_iter().chain(sweep)).with_overview("Build", || Ok([("commit", "4f2a9c1")]))
}

pub(crate) fn failing() -> Report {
    let refusing = Sketch(Declaration::new("<b>x</b> | `y`"), |_: &mut Builder| {
        Err(Error::Failed(format!("{NASTY}\n# {NASTY}")))
    });
    let wobbly = sketch(|b| {
        let (args, envs) =
            ((b.seeds()?, b.output(Channel::new("loop").shape([90]))?), b.envs() as f32);
        let draw = b.per_env("draw", move |_: &u64, points: &mut [Vec2]| {
            for (point, angle) in points.iter_mut().zip((0..).map(|it| it as f32 * 0.07)) {
                *point = vec2(1.4 * angle.cos(), angle.sin())
                    * (1.0 + 0.03 * envs * (3.0 * angle).sin());
            }
        })?;
        Ok(Instance::new(move |ctx| ctx.launch(draw, Threads::per_env(1), args)))
    });
    let norm = "channel = 'grid', reduce = 'linf_error', reference = 'seed + 10*i + min(j, 20)', tolerance.abs = 1";
    let inline = run(
        &Workshop::new(),
        &suite("ramp", "seeds = [2, 3, 7]\nsweep.columns = [8, 16, 24]", &[norm]),
    )
    .unwrap();
    let compared = Compare::new(NASTY, 1, 2)
        .evidence(NASTY, NASTY)
        .report()
        .with_overview(NASTY, || Ok([(NASTY, NASTY)]));
    let checked = [
        kit().only("construct").only("determinism").generator(&refusing),
        kit().only("batch_independence").generator(&wobbly),
    ];
    joined(checked.map(Result::unwrap).into_iter().chain([inline, compared]))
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
fn html_and_latex_hold_no_markup_of_the_users() {
    let report = failing();
    let (page, document) = (report.render(Format::Html), report.render(Format::Latex));
    assert_eq!(page.matches("<script").count(), 1);
    assert!(!page.contains("<b>") && !page.contains("src=") && !page.contains("<link"));
    for picture in ["Margins", "Convergence", "Differences", "Overlay"] {
        assert_contains(&page, &format!("aria-label=\"{picture}\""));
    }
    assert!(document.is_ascii() && !document.contains("\\input"));
}

#[test]
fn a_markdown_reader_finds_the_users_text_as_it_was() {
    let (markdown, mut text) = (failing().render(Format::Markdown), String::new());
    for event in Parser::new_ext(
        &markdown,
        Options::all() - Options::ENABLE_SMART_PUNCTUATION - Options::ENABLE_HEADING_ATTRIBUTES,
    ) {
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
