//! Other people's programs read the reports.

use std::fs;
use std::process::Command;

use scrutineer::{Report, Status};

use crate::formats::{NASTY, failing, passing};
use crate::support::*;

fn stdout_of(command: &mut Command) -> String {
    String::from_utf8_lossy(&succeed(command).stdout).into_owned()
}

#[test]
#[ignore = "needs Python with junitparser, as SCRUTINEER_PYTHON"]
fn an_outside_reader_parses_the_junit() {
    let workshop = Workshop::new();
    let report = failing();
    report.save(workshop.path("r.xml")).unwrap();
    let script = "import json, sys, junitparser\n\
        xml = junitparser.JUnitXml.fromfile(sys.argv[1])\n\
        cases = [case for suite in xml for case in suite]\n\
        skipped = sum(case.is_skipped for case in cases)\n\
        print(json.dumps([xml.tests, xml.failures, skipped, cases[-1].name]))";
    let mut python = Command::new(std::env::var_os("SCRUTINEER_PYTHON").unwrap());
    let read = stdout_of(python.args(["-c", script]).arg(workshop.path("r.xml")));
    let failed = with_status(&report, Status::Fail).len();
    let skipped = with_status(&report, Status::Skip).len();
    let wanted = serde_json::json!([
        report.iter().len(),
        failed,
        skipped,
        format!("{} on cpu", scrutineer::printable(NASTY))
    ]);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&read).unwrap(), wanted);
}

#[test]
#[ignore = "needs pdflatex"]
fn pdflatex_builds_the_document() {
    for report in [passing(), failing()] {
        let workshop = Workshop::new();
        report.save(workshop.path("r.tex")).unwrap();
        let mut pdflatex = Command::new("pdflatex");
        pdflatex.current_dir(workshop.path(""));
        pdflatex.args(["-halt-on-error", "-interaction=nonstopmode", "r.tex"]);
        assert_contains(&Ran::of(&mut pdflatex).stdout, "Output written on r.pdf");
    }
}

/// The report's HTML page, as Chromium has it once `script` has run in it.
fn browse(report: &Report, is_dark: bool, script: &str) -> String {
    let workshop = Workshop::new();
    report.save(workshop.path("r.html")).unwrap();
    let page = fs::read_to_string(workshop.path("r.html")).unwrap();
    let page = page.replace("</body>", &format!("<script>{script}</script></body>"));
    let mut chromium = Command::new("chromium");
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--dump-dom",
    ]);
    let color_scheme = if is_dark { 0 } else { 1 };
    chromium.arg(format!("--blink-settings=preferredColorScheme={color_scheme}"));
    chromium.arg(format!("--user-data-dir={}", workshop.path("profile").display()));
    let is_root = stdout_of(Command::new("id").arg("-u")).trim() == "0";
    if is_root {
        chromium.arg("--no-sandbox");
    }
    stdout_of(chromium.arg(workshop.write("probed.html", page)))
}

#[test]
#[ignore = "needs Chromium"]
fn chromium_shows_the_page_offline_in_light_and_dark_and_filters_it() {
    let script = "const rows = () => [...document.querySelectorAll('tr[data-status]')];
        const seen = () => rows().filter(row => row.offsetHeight).length;
        const counts = [seen()];
        document.querySelector('[value=pass]').click();
        counts.push(seen());
        form.words.value = 'SKETCH alone';
        form.dispatchEvent(new Event('input'));
        counts.push(seen());
        const background = getComputedStyle(document.body).backgroundColor;
        document.title = `${counts} ${background} ${document.scripts.length}`;";
    for (report, matching) in [(passing(), 0), (failing(), 1)] {
        let all = report.iter().len();
        let not_passed = all - with_status(&report, Status::Pass).len();
        for (is_dark, background) in [(false, "255, 255, 255"), (true, "13, 17, 23")] {
            let title = format!("<title>{all},{not_passed},{matching} rgb({background}) 2</title>");
            assert_contains(&browse(&report, is_dark, script), &title);
        }
    }
}
