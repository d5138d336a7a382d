//! Circuit files, as people really save them.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use scrutineer_sdk::{Vec2, vec2};
use scrutineer_track::Circuit;

/// Reads a file with these bytes. An error's text leaves out the path.
fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<Vec2>, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    match Circuit::read(file.path()) {
        Ok(circuit) => Ok(circuit.points),
        Err(error) => Err(error.to_string().replace(file.path().to_str().unwrap(), "")),
    }
}

#[test]
fn every_spelling_gives_the_same_loop() {
    let want = Ok(vec![vec2(-0.5, 2.0), vec2(1500.0, 0.25), vec2(3.0, -4.0)]);
    for text in [
        "-0.5,2\n1500,0.25\n3,-4",
        "# x_m,y_m,w_tr_right_m,w_tr_left_m\n-0.5,2,7,7\n1500,0.25,7,7\n3,-4,7,7\n",
        "\u{feff}x,y\r\n-0.5,2\r\n1500,0.25\r\n3,-4\r\n",
        "x,y\r-0.5,2\r1500,0.25\r3,-4\r",
        "Spa, as driven\n\nx ; y\n -0.5 ; 2\n;\n1.5e3;+.25\n\n3;-4;\n",
        "X (m);Y (m)\n-0,5;2\n1500;0,25\n3;\u{2212}4\n",
        "\"x\",\"y\"\n\"-0,5\",\"2\"\n\"1500\",\"0,25\"\n\"3\",\"-4\"\n",
        "x\ty\n-0.5\t2\n1500\t0.25\n3\t-4\n",
        "# x y\n  -0.5     2\n1500  0.25\n# a note\n   3    -4\n",
        ",y,x,name\n0,2,-0.5,start\n1,0.25,1500,\n2,-4,3,hairpin\n",
        "t,posX,posY\n0,-0.5,2\n1,1500,0.25\n2,3,-4\n",
        "id,easting,northing\n7,-0.5,2\n1,1500,0.25\n9,3,-4\n",
        "sep=;\nx;y\n-0.5;2\n1500;0.25\n3;-4\n-0.5;2\n",
        "Exported,2024,12\nx,y\n-0.5,2\n1500,0.25\n3,-4\n",
        "x,y\n# metres\n-0.5,2\n1500,0.25\nx,y\n3,-4\n",
        "name,x,y\nstart,-0.5,2\nmax,1500,0.25\nMax Corner,3,-4\n",
        "name,x,y\na,-0.5,2\nb,1500,0.25\nc,3,-4\nTotal,1502.5,-1.75\n",
        "a,-0.5,2\nb,1500,0.25\nc,3,-4\nTOTAL:,1502.5,-1.75\nMean,500,-0.6\n",
        "x,y,note\n-0.5,2\n1500,0.25\n3,-4\n1502.5,-1.75,Grand total\n",
        "x;y\n-0.5;2\n1500;0.25\n3;-4\nTotal length (m);3001\n",
        "# a \"quote\n# b,\"quote\n-0.5,2\n1500,0.25\n3,-4\n",
    ] {
        assert_eq!(read(text), want, "{text}");
    }
    let text = "\u{feff}x\ty\r\n-0.5\t2\r\n1500\t0.25\r\n3\t-4\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(utf16), want);
    assert_eq!(read(b"N\xfcrburgring\n-0.5,2\n1500,0.25\n3,-4"), want);
}

#[test]
fn a_wrong_or_ambiguous_file_is_refused_with_its_line() {
    for (text, cause) in [
        ("", ": no line holds two numbers"),
        ("0,0\n1,1\n0,0\n", ": a loop needs 3 points, and this has 2"),
        ("x,y\n0,0\n\n\n1,l\n2,0\n", ":5: column 2 is `l`"),
        ("0,O\n1,1\n2,0\n3,3\n", ":1: "),
        ("x,y\n0,\n1,1\n2,0\n3,3\n", ":2: column 2 is empty"),
        ("0,0\n1,1\n2,0\n3\n", ":4: column 2 is empty"),
        ("x,y,w\n0,0,1\n1,1,1\n2,0,1\n3,0.5", ":5: this row has 2 cells, not 3"),
        ("0,0\n1,nan\n2,0\n", ":2: column 2 is `nan`"),
        ("0,0\n#N/A,1\n2,0\n3,3\n", ":2: column 1 is `#N/A`"),
        ("x,y\n#DIV/0!,1\n0,0\n2,0\n3,3\n", ":2: column 1 is `#DIV/0!`"),
        ("id,a,b\n7,0,0\n2,1,0\n9,0,1\n", ":2: the header does not say which columns"),
        ("0,5,5\n0,6,5\n1,7,6\n", ":1: the first column only rises"),
        ("1.0m,2.0m\n0,0\n1,1\n2,0\n", ":1: this is neither a header nor a point"),
        ("N/A,N/A\n0,0\n1,1\n2,0\n", ":1: this is neither a header nor a point"),
        (
            "5.97001,50.43701\n5.97002,50.43703\n5.97,50.43704\n",
            ": the loop is so small and so far",
        ),
        ("id,x,y\n1,0,0\n2,1,1\n3,2,0\nYhteensä,3,1\n", ":5: the last row has `Yhteensä`"),
        ("id,x,y\n1,0,0\n2,1,1\n3,2,0\n,3,1\n", ":5: the last row has nothing"),
        ("name,x,y\na,0,0\nb,1,1\nTotal,1,1\nc,2,0\n", ":4: this row is a total"),
        ("0,0\n1,1e39\n2,0\n", ":2: column 2 is `1e39`"),
        ("0,0\n1,1\n2,0\nTotal,3\n", ":4: column 1 is `Total`"),
        ("x,y\n0,5,1,5\n2,5,3,5\n4,5,0,5\n", ":2: this row has 4 cells, not 2"),
        ("1,500;0\n2,250;7\n9;3,125\n", ":1: the comma in `1,500` may mark decimals or thousands"),
        ("0.5;0\n\"1,500.5\";7\n9;3\n", ":2: the comma in `1,500.5`"),
        ("0,5,5\n1,6,5\n2,7,6\n3,6,7\n4,5,6\n", ":1: the first column only rises"),
    ] {
        let error = read(text).expect_err(text);
        assert!(error.starts_with(cause), "{text:?} gave {error:?}");
    }
}

#[test]
fn only_a_loop_that_is_far_from_the_origin_is_moved() {
    for (text, origin, second) in [
        ("0,5400000.1\n1,5400000.35\n0,5400001.2\n", [0.0, 5_400_000.1], vec2(1.0, 0.25)),
        ("-8e6,4e6\n-7999000,4e6\n-8e6,4001000\n", [-8e6, 4e6], vec2(1000.0, 0.0)),
        ("2000,3000\n2100,3000\n2000,3100\n", [0.0; 2], vec2(2100.0, 3000.0)),
        ("5e5,0\n0,5e5\n-5e5,0\n", [0.0; 2], vec2(0.0, 5e5)),
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let circuit = Circuit::read(file.path()).unwrap();
        assert_eq!((circuit.origin, circuit.points[1]), (origin, second), "{text}");
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    assert!(read("1,2\n".repeat(200_000)).unwrap_err().contains("limit of 100000 points"));
    assert!(Circuit::read("/dev/zero".as_ref()).unwrap_err().cause.contains("limit of 16 MiB"));
}

const DELIMITERS: &[&str] = &[",", ", ", ";", "\t", " ", "   ", "|"];
const NEWLINES: &[&str] = &["\n", "\r\n", "\r", "\n\n"];
const HEADERS: &[&[&str]] = &[&[], &["x", "y"], &["# x_m", "y_m"], &["east", "north"]];
/// Matches a jumble of digits, delimiters, other characters and well-formed rows.
const JUMBLE: &str = "([0-9]{1,4}|[,;\\t\\n\\r \"#.xy-]|\\PC|\\n1,2\\n|\u{feff}){0,60}";

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn any_loop_survives_any_layout(
        points in prop::collection::vec((-1e4..1e4_f32, -1e4..1e4_f32), 3..40),
        delimiter in prop::sample::select(DELIMITERS),
        newline in prop::sample::select(NEWLINES),
        header in prop::sample::select(HEADERS),
        repeats_first: bool,
    ) {
        let points: Vec<_> = points.into_iter().map(|(x, y)| vec2(x, y)).collect();
        let mut lines = vec![header.join(delimiter)];
        for point in &points {
            lines.push(format!("{}{delimiter}{}", point.x, point.y));
        }
        if repeats_first {
            lines.push(lines[1].clone());
        }
        prop_assert_eq!(read(lines.join(newline)), Ok(points));
    }

    #[test]
    fn any_text_gives_a_finite_loop_or_an_error(text in JUMBLE) {
        if let Ok(points) = read(text) {
            prop_assert!(points.len() >= 3);
            prop_assert!(points.iter().all(|point| point.is_finite()));
        }
    }
}
