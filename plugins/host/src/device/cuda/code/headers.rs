//! The headers that the host gives to CUDA code, since NVRTC has no standard library.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use scrutineer_sdk::C_HEADER;

/// The headers of C's that device code commonly includes. NVRTC knows their functions already.
const STANDARD: [&str; 16] = [
    "assert.h", "cassert", "float.h", "cfloat", "limits.h", "climits", "math.h", "cmath",
    "stddef.h", "cstddef", "stdint.h", "cstdint", "stdio.h", "cstdio", "stdlib.h", "cstdlib",
];

static ALL: LazyLock<Vec<(&str, String)>> = LazyLock::new(|| {
    let mut headers = vec![("scrutineer_standard.cuh", include_str!("standard.cuh").to_owned())];
    for name in STANDARD {
        headers.push((name, "#include <scrutineer_standard.cuh>\n".to_owned()));
    }
    headers.push(("cub/cub.cuh", include_str!("cub.cuh").to_owned()));
    headers.push(("scrutineer.h", launch_structs()));
    headers
});

/// The name and the text of each header, apart from standard ones for which the code has files of
/// its `own`, such as a `"math.h"` beside it. NVRTC would prefer the host's.
pub(super) fn apart_from(own: &BTreeSet<String>) -> Vec<(&'static str, &'static str)> {
    let is_replaced = |name| STANDARD.contains(&name) && own.contains(name);
    let all = ALL.iter().map(|(name, text)| (*name, text.as_str()));
    all.filter(|(name, _)| !is_replaced(name)).collect()
}

/// The part of the ABI's header that a kernel can use.
fn launch_structs() -> String {
    let mut text = "#pragma once\n#include <stdint.h>\n".to_owned();
    for name in ["ScrCudaLaunch", "ScrCudaExtent", "ScrCudaFault"] {
        let start = format!("typedef struct {name} {{");
        let (_, rest) = C_HEADER.split_once(&start).expect("the header defines it");
        let (fields, _) = rest.split_once(&format!("}} {name};")).expect("its definition ends");
        text += &format!("struct {name} {{{fields}}};\n");
    }
    text
}
