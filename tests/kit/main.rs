//! End-to-end tests, in one program so that it is linked once.

mod generated;
mod support;
