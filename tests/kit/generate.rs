//! The command `scrutineer generate`, which saves a plugin's output as arrays or as a drawing.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use ndarray::{Array1, Array3, ArrayD};
use ndarray_npy::{NpzReader, ReadableElement};
use tempfile::TempDir;

use crate::support::*;

fn generate(folder: &TempDir, words: &str) -> Ran {
    Ran::of(command().current_dir(folder.path()).arg("generate").args(words.split(' ')))
}

fn array<T: ReadableElement>(file: &Path, name: &str) -> ArrayD<T> {
    NpzReader::new(File::open(file).unwrap()).unwrap().by_name(name).unwrap()
}

#[test]
fn an_npz_has_each_field_with_the_envs_first() {
    let folder = tempfile::tempdir().unwrap();
    let ran = generate(
        &folder,
        "polar -o a.npz --envs 5 --seed 7 --with elevation.noise --param half_width=0.09",
    );
    assert_eq!(ran.status, 0, "{ran:?}");
    assert_eq!(ran.stdout, "a.npz: 5 of 5 envs valid\n");
    let file = folder.path().join("a.npz");
    let center: Array3<f32> = array(&file, "center").into_dimensionality().unwrap();
    assert_eq!(center.dim(), (5, 384, 3));
    for (env, &count) in array::<i32>(&file, "count").iter().enumerate() {
        let count = count as usize;
        assert_ne!(center[[env, count - 1, 2]], 0.0);
        assert!(center[[env, count, 2]].is_nan());
    }
    let seeds: Array1<u64> = (7..12).collect();
    assert_eq!(array::<u64>(&file, "seed"), seeds.into_dyn());
    assert!(array::<bool>(&file, "valid").iter().all(|&valid| valid));
    assert_eq!(array::<u32>(&file, "fail_mask").sum(), 0);
    assert_eq!(array::<f32>(&file, "half_width")[[4, 0]], 0.09);
    assert_eq!(array::<f32>(&file, "winding").sum(), 5.0);

    let ran = generate(&folder, "polar -o a.npz --envs 12 --poison --param capacity=20");
    assert_contains(&ran.stdout, "0 of 12 envs valid\n  env 0 (seed 0): ");
    assert_contains(&ran.stdout, "truncation\n  and 2 more");
    assert!(array::<f32>(&file, "center").iter().all(|value| value.is_nan()));
    assert_eq!(array::<i32>(&file, "count").sum(), 0);
}

#[test]
fn an_npz_has_the_form_that_holds_an_array_over_4_gib() {
    const LENGTH_OF_NAME: usize = 26;
    const NAME: usize = 30;
    const ZIP64_FIELD: [u8; 2] = [1, 0];
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(generate(&folder, "polar -o a.npz --envs 2").status, 0);
    let archive = fs::read(folder.path().join("a.npz")).unwrap();
    let after_name = NAME + usize::from(archive[LENGTH_OF_NAME]);
    assert_eq!(archive[after_name..][..2], ZIP64_FIELD);
}

#[test]
fn widths_come_from_columns_that_are_named_so_unless_the_user_sets_them() {
    let folder = tempfile::tempdir().unwrap();
    let from_channel = " --with width.from_channel \
        --port width.from_channel:src=cl.half_width --param width.from_channel.gain=2";
    for (header, cells, options, half_width) in [
        ("x,y,w_right,w_left\n", "2,4", "", 3.0),
        ("x,y,wR,w_l\n", "2,4", "", 3.0),
        ("x,y,r\n", "2", "", 0.1),
        ("", "2,4", "", 3.0),
        ("", "2,-4", "", 0.1),
        ("x,y,car_width,Track Width (m)\n", "2,8", "", 4.0),
        ("x,y,halfWidth,speed\n", "2,8", "", 2.0),
        ("x,y,w\n", "5", "", 2.5),
        ("x,y,qz,w\n", "0,1", "", 0.1),
        ("x,y,wheel_speed_left,wheel_speed_right\n", "60,60", "", 0.1),
        ("x,y,width\n", "8", " --param half_width=0.5", 0.5),
        ("x,y,width\n", "8", from_channel, 8.0),
    ] {
        let rows = ["90,0", "0,90", "-90,0", "0,-90"].map(|xy| format!("{xy},{cells}\n")).concat();
        fs::write(folder.path().join("a.csv"), format!("{header}{rows}")).unwrap();
        let ran = generate(&folder, &format!("external --input a.csv -o a.npz{options}"));
        assert_eq!(ran.stderr, "");
        let half_widths = array::<f32>(&folder.path().join("a.npz"), "half_width");
        assert_eq!(half_widths[[0, 0]], half_width, "{header}");
    }
    fs::write(folder.path().join("b.csv"), "0,0\n1,0\n0,1\n").unwrap();
    assert_contains(
        &generate(&folder, "external --input . -o a.npz").stderr,
        "b.csv: it has no widths",
    );
    fs::write(folder.path().join("b.csv"), "x,y,width\n0,0,1\n1,0,0\n0,1,1\n").unwrap();
    assert_contains(
        &generate(&folder, "external --input . -o a.npz").stderr,
        "b.csv:3: the road has no width",
    );
}

#[test]
fn a_circuit_in_map_coordinates_gives_the_track_that_it_gives_at_the_origin() {
    const ORIGIN: [f64; 3] = [712_345.678, 5_591_234.567, 0.0];
    let folder = tempfile::tempdir().unwrap();
    for (name, [east, north, _]) in [("a.csv", [0.0; 3]), ("b.csv", ORIGIN)] {
        let row = |point: u32| {
            let (sin, cos) = (f64::from(point) * std::f64::consts::TAU / 300.0).sin_cos();
            format!("{:.3},{:.3},12\n", east + 400.0 * (cos - 1.0), north + 250.0 * sin)
        };
        let rows: String = (0..300).map(row).collect();
        fs::write(folder.path().join(name), format!("easting,northing,width\n{rows}")).unwrap();
    }
    assert_eq!(
        generate(&folder, "external --input . -o a.npz").stdout,
        "a.npz: 2 of 2 envs valid\n"
    );
    let file = folder.path().join("a.npz");
    assert_eq!(
        array::<f64>(&file, "external.origin"),
        ndarray::arr2(&[[0.0; 3], ORIGIN]).into_dyn()
    );
    let center = array::<f32>(&file, "center").mapv(f32::to_bits);
    let tracks: Vec<_> = center.outer_iter().collect();
    assert_eq!(tracks[0], tracks[1]);

    let check = cli(["check", "external", "--input", folder.path().to_str().unwrap()]);
    assert_eq!(check.status, 0, "{}", check.stdout);
}

#[test]
fn a_library_plugin_with_no_domain_saves_its_channels() {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(rust_library("example_plugins"), folder.path().join("lib.so")).unwrap();
    assert_eq!(generate(&folder, "lib.so --subject erosion --with terrain -o a.npz").status, 0);
    assert_eq!(array::<f32>(&folder.path().join("a.npz"), "height").shape(), [16, 24, 24]);
    assert_contains(&generate(&folder, "lib.so -o a.npz").stderr, "choose one subject from `maze`");
    assert_contains(
        &generate(&folder, "lib.so --subject maze -o a.svg").stderr,
        "only a plugin whose domain has a drawing",
    );
}

#[test]
fn a_failure_leaves_the_old_file_alone() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(generate(&folder, "polar --envs 1 -o a.svg").status, 0);
    let old = fs::read_to_string(folder.path().join("a.svg")).unwrap();
    fs::copy(rust_library("scrutineer_defects"), folder.path().join("lib.so")).unwrap();
    for (words, code, wanted) in [
        ("bezier -o a.png", 2, "must end in .npz or .svg"),
        ("bezier -o a.svg --envs 0", 2, "use from 1 to 1024 envs, not 0"),
        ("bezier -o a.npz --envs 1000000", 2, "the device's limit is 8192 MiB"),
        ("bezier -o a.svg --param sweps=3", 2, "did you mean `relax.sweeps`?"),
        ("bezier -o a.svg --input lib.so", 2, "nothing that runs with `bezier` reads files"),
        ("bezier -o a.svg --with hull", 2, "`hull` and another plugin want the same slot"),
        ("bezier -o missing/a.svg", 2, "cannot use missing/a.svg"),
        ("lib.so --subject launch_one_short -o a.svg", 1, "argument 2 (`value`) of `draw`"),
    ] {
        let ran = generate(&folder, words);
        assert_contains(&ran.stderr, wanted);
        assert_eq!(ran.status, code, "{words}");
    }
    assert_eq!(fs::read_to_string(folder.path().join("a.svg")).unwrap(), old);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn a_sheet_has_a_cell_for_each_env_and_keeps_names_as_text() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("<b>&.csv"), "0,0\n9,9\n9,0\n0,9\n").unwrap();
    assert_eq!(generate(&folder, "external --input . -o a.svg").status, 0);
    let sheet = fs::read_to_string(folder.path().join("a.svg")).unwrap();
    assert_contains(&sheet, "&lt;b&gt;&amp;.csv: turning");

    assert_eq!(generate(&folder, "gates.hull --envs 7 -o a.svg").status, 0);
    let sheet = fs::read_to_string(folder.path().join("a.svg")).unwrap();
    assert_eq!(sheet.matches("<circle").count(), 7);
}

#[test]
#[ignore = "needs Python with NumPy, as SCRUTINEER_PYTHON"]
fn numpy_opens_the_npz() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(generate(&folder, "bezier -o a.npz").status, 0);
    let script = "import numpy; z = numpy.load('a.npz'); \
        print(z['center'].shape, z['valid'].sum(), z['fail_mask'].dtype)";
    let mut python = std::process::Command::new(std::env::var_os("SCRUTINEER_PYTHON").unwrap());
    let ran = Ran::of(python.current_dir(folder.path()).args(["-c", script]));
    assert_eq!(ran.stdout, "(16, 384, 3) 16 uint32\n");
}

/// The CSV file of a real circuit.
struct Circuit {
    file_name: PathBuf,
    text: String,
}

fn circuits() -> Vec<Circuit> {
    let folder = PathBuf::from(std::env::var_os("SCRUTINEER_TEST_DATA").unwrap()).join("circuits");
    let files = scrutineer::host::files_in(&folder, "csv").unwrap();
    assert_eq!(files.len(), 25);
    files
        .into_iter()
        .map(|file| Circuit {
            file_name: file.file_name().unwrap().into(),
            text: fs::read_to_string(file).unwrap(),
        })
        .collect()
}

/// A change to how a CSV file is saved.
type Resave = fn(&str) -> String;

/// What the command makes of the circuits.
struct Generated {
    summary: String,
    folder: TempDir,
}

impl Generated {
    fn npz(&self) -> PathBuf {
        self.folder.path().join("a.npz")
    }
}

/// Saves each circuit anew with `resave`, and generates from them all.
fn saved_as(resave: Resave) -> Generated {
    let folder = tempfile::tempdir().unwrap();
    for circuit in circuits() {
        fs::write(folder.path().join(circuit.file_name), resave(&circuit.text)).unwrap();
    }
    let ran = generate(&folder, "external --input . -o a.npz");
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    Generated { summary: ran.stdout, folder }
}

fn parse_row(line: &str) -> Vec<f64> {
    line.split(',').map(|cell| cell.parse().unwrap()).collect()
}

#[test]
#[ignore = "needs the circuits, in SCRUTINEER_TEST_DATA"]
fn real_circuits_keep_their_length_and_winding() {
    let generated = saved_as(str::to_owned);
    // Shanghai's hairpin is tighter than the road is wide, in the file too.
    let rejected = "env 17 (Shanghai.csv): thickness\n  env 22 (Suzuka.csv): turning, thickness\n";
    assert_eq!(generated.summary, format!("a.npz: 23 of 25 envs valid\n  {rejected}"));
    let lengths = array::<f32>(&generated.npz(), "length");
    let windings = array::<f32>(&generated.npz(), "winding");
    let widths = array::<f32>(&generated.npz(), "half_width");
    for (env, circuit) in circuits().iter().enumerate() {
        let rows: Vec<_> = circuit.text.lines().skip(1).map(parse_row).collect();
        let edges = || rows.iter().zip(rows.iter().cycle().skip(1));
        let length: f64 = edges().map(|(a, b)| (b[0] - a[0]).hypot(b[1] - a[1])).sum();
        let area: f64 = edges().map(|(a, b)| a[0] * b[1] - a[1] * b[0]).sum();
        assert!((f64::from(lengths[env]) / length - 1.0).abs() < 0.005);
        assert_eq!(f64::from(windings[env]), area.signum());
        let half_width = (rows[0][2] + rows[0][3]) / 2.0;
        assert!((f64::from(widths[[env, 0]]) - half_width).abs() < 1e-5);
    }
}

#[test]
#[ignore = "needs the circuits, in SCRUTINEER_TEST_DATA"]
fn real_circuits_give_the_same_file_however_they_are_saved() {
    let resavers: [Resave; 11] = [
        |text| text.replace('\n', "\r\n"),
        |text| format!("\u{feff}{text}"),
        |text| text.replacen("# ", "", 1),
        |text| text.split_once('\n').unwrap().1.to_owned(),
        |text| text.replace(',', " ,  "),
        |text| text.replace(',', " "),
        |text| text.replace(',', ";").replace('.', ","),
        |text| text.replace(',', "\t"),
        |text| text.replace('\n', "\n\n,,,\n"),
        |text| format!("Grand Prix circuit, 2024 layout\n{text}"),
        |text| format!("{text}{}\n", text.lines().nth(1).unwrap()),
    ];
    let bytes = |resave: Resave| fs::read(saved_as(resave).npz()).unwrap();
    let clean = bytes(str::to_owned);
    for (i, resave) in resavers.into_iter().enumerate() {
        assert!(bytes(resave) == clean, "variant {i}");
    }
}
