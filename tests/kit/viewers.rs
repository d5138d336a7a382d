//! Other people's programs read the reports.

use std::fs;
use std::process::Command;

use scrutineer::{Report, Status};

use crate::formats::{NASTY, failing, passing};
use crate::support::*;

fn output(command: &mut Command) -> String {
    String::from_utf8_lossy(&succeed(command).stdout).into_owned()
}

#[test]
#[ignore = "needs Python with junitparser, as SCRUTINEER_PYTHON"]
fn an_outside_reader_parses_the_junit() {
    let (workshop, report) = (Workshop::new(), failing());
    report.save(workshop.path("r.xml")).unwrap();
    let script = "import json, sys, junitparser; x = junitparser.JUnitXml.fromfile(sys.argv[1]); cases = [c for s in x for c in s]\n\
        print(json.dumps([x.tests, x.failures, sum(c.is_skipped for c in cases), cases[-1].name]))";
    let read = output(
        Command::new(std::env::var_os("SCRUTINEER_PYTHON").unwrap())
            .args(["-c", script])
            .arg(workshop.path("r.xml")),
    );
    let [failed, skipped] = [Status::Fail, Status::Skip].map(|it| with_status(&report, it).len());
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
        let log = Ran::of(Command::new("pdflatex").current_dir(workshop.path("")).args([
            "-halt-on-error",
            "-interaction=nonstopmode",
            "r.tex",
        ]));
        assert_contains(&log.stdout, "Output written on r.pdf");
    }
}

/// The page once `script` has run in it.
fn browse(report: &Report, is_dark: bool, script: &str) -> String {
    let workshop = Workshop::new();
    report.save(workshop.path("r.html")).unwrap();
    let page = fs::read_to_string(workshop.path("r.html"))
        .unwrap()
        .replace("</body>", &format!("<script>{script}</script></body>"));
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
    chromium.arg(format!("--blink-settings=preferredColorScheme={}", u8::from(!is_dark)));
    chromium.arg(format!("--user-data-dir={}", workshop.path("profile").display()));
    if output(Command::new("id").arg("-u")).trim() == "0" {
        chromium.arg("--no-sandbox");
    }
    output(chromium.arg(workshop.write("probed.html", page)))
}

#[test]
#[ignore = "needs Chromium"]
fn chromium_shows_the_page_offline_in_light_and_dark_and_filters_it() {
    let script = "const seen = () => [...document.querySelectorAll('tr[data-status]')].filter(row => row.offsetHeight).length;
        const counts = [seen()];
        document.querySelector('[value=pass]').click(); counts.push(seen());
        form.words.value = 'SKETCH alone'; form.dispatchEvent(new Event('input')); counts.push(seen());
        document.title = `${counts} ${getComputedStyle(document.body).backgroundColor} ${document.scripts.length}`;";
    for (report, matching) in [(passing(), 0), (failing(), 1)] {
        let (all, passed) = (report.iter().len(), with_status(&report, Status::Pass).len());
        for (is_dark, paper) in [(false, "255, 255, 255"), (true, "13, 17, 23")] {
            assert_contains(
                &browse(&report, is_dark, script),
                &format!("<title>{all},{},{matching} rgb({paper}) 2</title>", all - passed),
            );
        }
    }
}
