//! The `pairnet` command.

fn main() -> std::process::ExitCode {
    pairnet_cli::run(std::env::args_os()).into()
}
