//! The `scrutineer` command.

fn main() -> std::process::ExitCode {
    scrutineer::cli::main()
}
