use scrutineer_sdk::{Vec2, Vec3, vec2, vec3};
use scrutineer_track::{gates, track_gates};

use crate::*;

fn plan(point: Vec3) -> Vec2 {
    vec2(point.x, point.y)
}

fn rotated([x, y, z, w]: [f32; 4], v: Vec3) -> Vec3 {
    let cross = |a: Vec3, b: Vec3| {
        vec3(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)
    };
    v + cross(vec3(x, y, z), cross(vec3(x, y, z), v) + v * w) * 2.0
}

#[test]
fn gates_run_clockwise_stand_apart_and_face_along_the_course() {
    for (generator, pitched) in
        [("gates.bezier", "false"), ("gates.hull", "true"), ("gates.polar", "true")]
    {
        let params = [("radius", "0.06"), ("pitched", pitched)];
        let program = generate(&pipeline(gates(), &[generator, "elevation.noise"], &params), 256);
        let [position, tangent, forward, left, right] =
            ["position", "tangent", "forward", "left", "right"]
                .map(|it| rows::<Vec3>(&program, it));
        let (orientation, broken) = (rows::<[f32; 4]>(&program, "orientation"), broken(&program));
        assert!(broken.iter().filter(|rules| rules.is_empty()).count() > 230);
        for (env, at) in position.iter().enumerate().filter(|(env, _)| broken[*env].is_empty()) {
            let n = at.len();
            assert!(
                (9..=13).contains(&n)
                    && (0..n).map(|i| plan(at[i]).cross(plan(at[(i + 1) % n]))).sum::<f32>() < 0.0
            );
            for i in 0..n {
                let (chord, bar) =
                    (at[(i + 1) % n] - at[(i + n - 1) % n], left[env][i] - right[env][i]);
                let facing = if pitched == "true" { chord } else { vec3(chord.x, chord.y, 0.0) };
                for (got, want) in [
                    (tangent[env][i], chord / chord.length()),
                    (forward[env][i], facing / facing.length()),
                    (rotated(orientation[env][i], vec3(1.0, 0.0, 0.0)), forward[env][i]),
                    (rotated(orientation[env][i], vec3(0.0, 0.05, 0.0)), bar),
                ] {
                    assert!((got - want).length() < 1e-5, "{got:?} is not {want:?}");
                }
                assert!((0..i).all(|j| plan(at[i] - at[j]).length() > 0.1199));
            }
        }
    }
}

#[test]
fn each_rule_rejects_its_own_case() {
    for (params, rule) in [
        (&[("min_gates", "14")][..], "count"),
        (&[("half_size", "3")], "crossing"),
        (&[("radius", "1"), ("min_corners", "60"), ("max_corners", "60")], "spacing"),
        (&[("max_grade", "0.0001")], "grade"),
    ] {
        let program = generate(&pipeline(gates(), &["elevation.noise"], params), 8);
        assert!(broken(&program).iter().all(|rules| *rules == [rule]), "{:?}", broken(&program));
    }
}

#[test]
fn stations_lie_evenly_along_the_loop_that_they_name() {
    for (stations, channel) in [("stations.raw", "raw.xy"), ("stations.relaxed", "cl.xy")] {
        let program = generate(&pipeline(track_gates(), &["polar", stations], &[]), 8);
        let (loops, anchors) = (
            program.tap::<Vec2>(channel, None).unwrap(),
            program.tap::<Vec2>("anchors.xy", None).unwrap(),
        );
        for (points, anchors) in loops.axis_iter(Axis(0)).zip(anchors.axis_iter(Axis(0))) {
            let points: Vec<_> = points.iter().filter(|point| point.is_finite()).collect();
            for (k, &anchor) in anchors.iter().enumerate() {
                assert!((*points[k * points.len() / 12] - anchor).length() < 0.12);
            }
        }
    }
    let truncated = generate(&pipeline(track_gates(), &[], &[("capacity", "20")]), 2);
    assert_eq!(broken(&truncated), [["count"]; 2]);
}
