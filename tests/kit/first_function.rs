use scrutineer::{check_generator, from_fn};

use crate::functions::{Config, generate};

#[test]
fn levels_conform() {
    let config = Config::default();
    check_generator(&from_fn(|seed| generate(&config, seed))).assert_ok();
}
